"""What the parts of a study have in common: frozen, strict about keys, and lenient about spelling."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from studyspec.errors import DoeplanError, Problem, resolve, suggestion

LONGEST_NAME = 200
LARGEST_NUMBER = 1e100  # so that products and sums of squares stay finite


def _no_booleans(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number, not true or false.")
    return value


Number = Annotated[float, Field(ge=-LARGEST_NUMBER, le=LARGEST_NUMBER), BeforeValidator(_no_booleans)]
Positive = Annotated[float, Field(gt=0, le=LARGEST_NUMBER), BeforeValidator(_no_booleans)]
Whole = Annotated[int, BeforeValidator(_no_booleans)]
Name = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME)]


def choice(word: str, choices: Any, kind: str) -> Any:
    """The member of the Literal `choices` that `word` spells, in any case, with spaces, "_" or "-"."""
    spelt = word.strip().replace("_", "-").replace(" ", "-").lower().replace("imise", "imize")
    return resolve(spelt, get_args(choices), kind)


def one_of(choices: Any, kind: str) -> BeforeValidator:
    return BeforeValidator(lambda word: choice(word, choices, kind) if isinstance(word, str) else word)


class Spec(BaseModel):
    """A table of a study file."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and (unknown := [str(key) for key in given if key not in cls.model_fields]):
            hints = [Problem(key, f"is not a known key. {suggestion(key, cls.model_fields)}") for key in unknown]
            raise DoeplanError("Unknown keys.", hints)
        return given


def fault(key: str, message: str) -> DoeplanError:
    """For validators: a fault at `key`, counted from the table being checked."""
    return DoeplanError(message, [Problem(key, message)])


def problems_of(error: ValidationError) -> Iterator[Problem]:
    """Pydantic's findings in our words, each under its dotted key."""
    for finding in error.errors():
        path = [str(part) for part in finding["loc"] if part != "[key]"]
        cause = finding.get("ctx", {}).get("error")
        if isinstance(cause, DoeplanError) and cause.problems:
            found = [([*path, str(problem.place)], problem.message) for problem in cause.problems]
        elif cause is not None:
            found = [(path, str(cause))]
        elif finding["type"] == "missing":
            found = [(path, "is missing. Add it.")]
        else:
            found = [(path, f"{_expected(finding['type'], finding['msg'])}, not {finding['input']!r:.60}.")]
        for parts, message in found:
            key = ".".join(parts) or "study"
            yield Problem(key, f"{key}: {message}")


def _expected(kind: str, message: str) -> str:
    if kind in ("model_type", "dict_type"):
        return "should be a table of keys, as in { key = value }"
    if kind == "tuple_type":
        return "should be a list in square brackets"
    if kind.startswith("int_"):
        return "should be a whole number"
    if kind == "too_short":
        return "needs at least one entry"
    wanted = re.sub(r"^.*?should |valid |, unable.*| after validation.*", "", message)
    return f"should {wanted}"
