"""The form for a study, to a `Study` and back. Every key has a field, so nothing is lost.

A form holds text as typed, and true or false for a tick. Its factors, responses, covariates, causes and
restrictions are lists of rows, and a fault's place counts them from 0, as in `factors.2.low`.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from doeplan.api.sheets import Upload, load_rows
from doeplan.api.study_options import study_from, with_candidates
from doeplan.web.pages.restrictions import as_rows, with_rows
from doeplan.web.pages.typed_values import table_text, text_of, value_of
from doeplan.web.parameters import parsed
from doeplan.web.refusals import fault_of
from studyspec.causes import Cause
from studyspec.errors import DoeplanError, Problem
from studyspec.responses import Response
from studyspec.study import Study, parse_study

Fields = dict[str, str | bool]
Question = Literal["screen", "optimize", "compare", "recipe", "window"]

_NAMED = ("factors", "responses", "covariates")
_PRESET = {"goal", "mixture", "role"}  # a row with only these is empty
_LISTED = ("labels", "numbers")
_MODELS = ("main", "interactions", "quadratic", "special-cubic", "cubic")  # any other stands under "terms"
_IN_TURN = "balanced-order"
_NO_BRANCH = "Other"


class Form(BaseModel, extra="forbid"):
    question: Question | Literal[""] = ""
    name: str = ""
    seed: str = ""
    mixture_total: str = ""
    constraints: str = ""
    disallowed: str = ""
    candidates: str = ""
    factors: list[Fields] = []
    responses: list[Fields] = []
    covariates: list[Fields] = []
    causes: list[Fields] = []
    at_most: list[Fields] = []
    never: list[Fields] = []
    bounds: list[Fields] = []
    design: Fields = {}


def question_of(study: Study) -> Question:
    """The one that a study's keys point to."""
    factors = study.factors.values()
    if study.components:
        return "recipe"
    if all(factor.categorical for factor in factors):
        return "compare"
    if any(factor.production_sd for factor in factors) and _has_limits(study):
        return "window"
    return "optimize" if any(response.goal for response in study.responses.values()) else "screen"


def form_of(study: Study) -> dict[str, Any]:
    given = study.to_dict()
    design = given.pop("design", {})
    rows = {table: [{"name": name, **_fields(keys)} for name, keys in given.pop(table, {}).items()] for table in _NAMED}
    rows["factors"] = [_factor_row(row, study) for row in rows["factors"]]
    rows["at_most"] = [_fields(keys) for keys in given.pop("at_most", [])]
    rows["causes"] = [
        {"name": name, "branch": branch, "role": "held", **_fields(keys)}
        for branch, causes in given.pop("causes", {}).items()
        for name, keys in causes.items()
    ]
    restrictions = as_rows(study)
    rows |= {table: restrictions.pop(table) for table in ("never", "bounds")}
    given |= restrictions
    if "candidates" in given:
        given["candidates"] = table_text(given["candidates"])
    if "matrix" in design:
        design["matrix"] = table_text([dict(zip(study.factors, run, strict=False)) for run in design["matrix"]])
    if design.get("model", "main") not in _MODELS:
        design["terms"] = design.pop("model")
    if design.get("type") == _IN_TURN:
        design["in_turn"] = bool(design.pop("type"))
    return {"question": question_of(study), "design": _fields(design), **_fields(given), **rows}


def study_of(given: Mapping[str, Any]) -> Study:
    """A checked study, or a refusal with each fault at its field."""
    form, problems = parsed(Form, given), list[Problem]()
    single = {"name", "seed", "mixture_total", "constraints", "disallowed"}
    study = _keys(form.model_dump(include=single), "", problems)
    study["design"] = _design(form.design, problems)
    places: dict[str, str] = {}  # of each row in the form, by its key in the study
    for table in _NAMED:
        study[table] = {}
        for place, name, keys in _named_rows(form, table, problems):
            study[table][name], places[f"{table}.{name}"] = keys, place
        if table != "covariates" and not study[table] and not any(str(p.place).startswith(table) for p in problems):
            problems.append(Problem(f"{table}.0.name", f"Name at least one {table[:-1]}."))
    for place, name, keys in _named_rows(form, "causes", problems):
        branch = keys.pop("branch", _NO_BRANCH)
        study.setdefault("causes", {}).setdefault(branch, {})[name], places[f"causes.{branch}.{name}"] = keys, place
    study["at_most"] = [keys for row in form.at_most if (keys := _keys(row, "at_most.0.", problems))]
    try:
        checked = _with_tables(with_rows(parse_study(study), form.never, form.bounds), form)
    except DoeplanError as error:
        problems += [each for each in _at_fields(error, places, form) if each.place not in {p.place for p in problems}]
    else:
        if form.question == "window" and not _has_limits(checked):
            problems.append(Problem("responses.0.low", "A window needs a limit: the lowest or highest acceptable."))
    if problems:
        raise DoeplanError("Some fields need mending.", problems)
    return checked


def causes_of(given: Mapping[str, Any]) -> Study:
    """Only the causes that are complete, and the responses' names: enough for the diagram of an unfinished form."""
    form, causes = parsed(Form, given), dict[str, dict[str, Cause]]()
    for _, name, keys in _named_rows(form, "causes", []):
        branch = keys.pop("branch", _NO_BRANCH)
        with suppress(ValidationError):
            cause = Cause.model_validate(keys)
            causes.setdefault(branch, {})[name] = cause
    responses = {name: Response() for _, name, _ in _named_rows(form, "responses", [])}
    return Study.model_construct(factors={}, causes=causes, responses=responses or {"Result": Response()})


def _has_limits(study: Study) -> bool:
    return any(response.low is not None or response.high is not None for response in study.responses.values())


def _design(fields: Fields, problems: list[Problem]) -> dict[str, Any]:
    keys = _keys({key: typed for key, typed in fields.items() if key != "matrix"}, "design.", problems)
    if "terms" in keys:
        keys["model"] = keys.pop("terms")
    if keys.pop("in_turn", False) and keys.setdefault("type", _IN_TURN) != _IN_TURN:
        problems.append(Problem("design.type", "Treatments that follow each other get a balanced order. Drop one."))
    return keys


def _with_tables(study: Study, form: Form) -> Study:
    """Tables are read last, since the factors say which of their columns hold numbers."""
    place = "candidates"
    try:
        if form.candidates.strip():
            study = with_candidates(study, Upload("The list", form.candidates.encode()), None)
        place = "design.matrix"
        if (matrix := str(form.design.get("matrix", ""))).strip():
            rows = load_rows(Upload("The design", matrix.encode()), dict.fromkeys(study.factors))
            columns = {name: [row.get(name) for row in rows] for name in dict.fromkeys(n for row in rows for n in row)}
            study = study_from(study, {"matrix": columns})
    except DoeplanError as error:
        faults = " ".join(str(fault_of(problem.notice)) for problem in error.problems[:3])
        raise DoeplanError(error.notice, [Problem(place, faults or error.notice)]) from None
    return study


def _named_rows(form: Form, table: str, problems: list[Problem]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """The place, name and keys of each row that is filled in."""
    taken: set[str] = set()
    for index, row in enumerate(getattr(form, table)):
        place = f"{table}.{index}"
        keys = _keys(_in_use(table, row), f"{place}.", problems)
        if not (name := str(keys.pop("name", ""))):
            problems += [Problem(f"{place}.name", "Give it a name.")] * bool(keys.keys() - _PRESET)
        elif name in taken:
            problems.append(Problem(f"{place}.name", "That name is taken. Give it another."))
        else:
            taken.add(name)
            yield place, name, keys


def _in_use(table: str, row: Fields) -> Fields:
    """As the study's keys, and without the fields that a factor's kind hides."""
    kind = row.get("kind", "labels" if table == "covariates" else "range")
    if table not in ("factors", "covariates"):
        return row
    if kind == "fixed":
        amount = {"low": row.get("amount", ""), "high": row.get("amount", ""), "mixture": True}
        return {key: row.get(key, "") for key in ("name", "unit", "step")} | amount
    hidden = ("low", "high", "step") if kind in _LISTED else ("levels",)
    fields = {key: value for key, value in row.items() if key not in (*hidden, "kind", "amount")}
    if kind == "labels":
        fields["labels"] = fields.pop("levels", "")
    if fields.get("hard_to_change") == "hard":
        fields["hard_to_change"] = True
    return fields | {"mixture": kind == "mixture"}


def _factor_row(row: Fields, study: Study) -> Fields:
    name = str(row["name"])
    if row.get("hard_to_change") is True:
        row["hard_to_change"] = "hard"
    if name in study.fixed_parts:
        return {key: row[key] for key in ("name", "unit", "step") if key in row} | {
            "kind": "fixed",
            "amount": row["low"],
        }
    kind = "range" if "levels" not in row else "labels" if study.factors[name].categorical else "numbers"
    row["kind"] = "mixture" if row.pop("mixture", False) else kind
    return row


def _keys(fields: Mapping[str, str | bool], prefix: str, problems: list[Problem]) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for key, typed in fields.items():
        name = "levels" if key == "labels" else key
        try:
            if isinstance(typed, bool):
                keys |= {key: typed} if typed != (key == "inscribed") else {}
            elif typed.strip():
                keys[name] = value_of(key, typed.strip())
        except ValueError as error:
            problems.append(Problem(prefix + name, str(error)))
    return keys


def _at_fields(error: DoeplanError, places: Mapping[str, str], form: Form) -> Iterator[Problem]:
    for problem in error.problems:
        place, message = str(problem.place), str(fault_of(problem.notice))
        if place.startswith("fixed_parts."):
            place = place.replace("fixed_parts", "factors", 1)
        row, _, key = (place, "", "name") if place in places else place.rpartition(".")
        if place == "design.model" and form.design.get("terms"):
            place = "design.terms"
        if place == "factors":
            continue
        if row in places:
            table, index = places[row].split(".")
            key, mend = _instead(table, getattr(form, table)[int(index)], key, form)
            place, message = key if key == "mixture_total" else f"{places[row]}.{key}", mend or message
        yield Problem(place, message[0].upper() + message[1:])


def _instead(table: str, row: Fields, key: str, form: Form) -> tuple[str, str]:
    """The field that stands for a row's faulty key and, where it was left empty, what to enter there."""
    kind = row.get("kind", "range")
    if table == "causes" and key == "held":
        return key, "" if row.get(key) else "Enter the value at which it is held."
    if table != "factors" or key not in ("low", "high"):
        return key, ""
    if kind in _LISTED:
        return "levels", "List two levels or more."
    if kind == "fixed":
        return "amount", "" if row.get("amount") else "Enter its amount."
    if not str(row.get(key, "")).strip():
        return key, f"Enter the {key}est setting to try."
    if kind == "mixture" and key == "high" and not form.mixture_total.strip():
        return "mixture_total", "Enter what the ingredients add up to, such as 100."
    return key, ""


def _fields(keys: Mapping[str, Any]) -> Fields:
    return {key: value if isinstance(value, bool) else text_of(key, value) for key, value in keys.items()}
