"""What requests may ask. The options of the commands come from their declarations, and are checked as in Python."""

from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, Field, ValidationError, WithJsonSchema, create_model

from doeplan.api.options import analyzing, comparing, planning, reading
from doeplan.web.records.store import LATEST
from doeplan.web.refusals import Refusal
from studyspec.declarations import Declaration, declarations
from studyspec.errors import DoeplanError
from studyspec.schema import Name, Spec, problems_of

Count = Annotated[int, Field(ge=0, le=LATEST)]
Model = TypeVar("Model", bound=BaseModel)
Parameters = TypeVar("Parameters", bound="Given")


class Given(Spec, defer_build=False):  # FastAPI warns of a model that is not yet built
    declared: ClassVar[Mapping[str, Declaration]] = {}

    def given(self) -> dict[str, Any]:
        given = self.model_dump(exclude_defaults=True)
        options = [option for name, option in self.declared.items() if name in given]
        return given | {option.name: option.checked(option.from_text(given[option.name])) for option in options}


def with_options(
    *groups: type, only: tuple[str, ...] = (), but: tuple[str, ...] = ()
) -> Callable[[type[Parameters]], type[Parameters]]:
    """Adds a field for each option of these groups. None that names a file, which would be the server's."""
    options = {
        name: option
        for group in groups
        for name, option in declarations(group).items()
        if option.can_be_typed and not option.is_path and name not in but and (name in only or not only)
    }

    def extended(model: type[Parameters]) -> type[Parameters]:
        fields: dict[str, Any] = {name: _field(option) for name, option in options.items()}
        whole = create_model(model.__name__, __base__=model, __doc__=model.__doc__, __module__=__name__, **fields)
        whole.declared = {**model.declared, **options}
        return whole

    return extended


def _field(option: Declaration) -> tuple[Any, Any]:
    about = option.about
    kinds = {"boolean": bool, "string": str, "number": float, "integer": int}
    schema: dict[str, Any] = {"type": next((name for name, kind in kinds.items() if option.takes(kind)), "string")}
    limits = {
        "minimum": about.least,
        "maximum": about.most,
        "exclusiveMinimum": about.above,
        "exclusiveMaximum": about.below,
    }
    schema |= {key: limit for key, limit in limits.items() if limit is not None}
    if option.choices:
        schema["enum"] = list(option.choices)
    one: Any = Annotated[bool if option.takes(bool) else Any, WithJsonSchema(schema)]
    described = Field(() if option.repeats else None, title=option.label, description=option.help)
    return tuple[one, ...] if option.repeats else one, described


@with_options(reading.ResponseOptions, analyzing.AnalysisOptions)
class ModelParameters(Given):
    """The options of an analysis."""


@with_options(analyzing.GoalOptions)
class GoalParameters(ModelParameters):
    """The options of the best settings. Those with a value are written as in `target=Gloss=60`."""


@with_options(comparing.ComparisonOptions)
class AnalysisParameters(ModelParameters):
    """Those of the model, and how to compare levels."""


@with_options(comparing.ComparisonOptions)
class ReportParameters(GoalParameters):
    """The options of an analysis. With goals, the report leads with their best settings."""


@with_options(analyzing.RangeOptions)
class WindowParameters(GoalParameters):
    """What is asked of a window. Only limits count, so goals and weights change nothing."""


@with_options(analyzing.ConfirmationOptions)
class ConfirmationParameters(GoalParameters):
    revision: Count | None = Field(None, description="Take the settings that were best at this revision.")


@with_options(analyzing.RangeOptions)
class WindowConfirmationParameters(ConfirmationParameters):
    """The window, and how many runs are to confirm it."""


@with_options(planning.BudgetOptions)
class ComparisonParameters(Given):
    """What the designs are compared for."""


@with_options(planning.NextRunsOptions)
class NextRunsParameters(Given):
    """Which runs to add."""

    revision: Count | None = Field(None, description="Choose the runs from the results as they were then.")


@with_options(analyzing.GoalOptions)
class AugmentParameters(NextRunsParameters):
    """Which runs to add. Goals and limits that are given replace the study's own, and stay with it."""


@with_options(reading.FileOptions)
class FileParameters(Given):
    name: Name = Field("The sheet", description="The file's name, for messages and the history.")
    preview: bool = Field(False, description="Only say what would happen.")


@with_options(reading.TableOptions, but=("log_sd",))
@with_options(analyzing.GoalOptions, only=("maximize", "minimize"))
class TableParameters(FileParameters):
    """How to read the table, the study's title, and its goals."""

    title: Name | None = None


def parsed(model: type[Model], given: Mapping[str, Any]) -> Model:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise Refusal.of(DoeplanError("The request cannot be used as it is:", list(problems_of(error)))) from None


def invalid(findings: Any) -> Refusal:
    """For what FastAPI finds wrong in an address or a query."""
    sentences = []
    for finding in findings:
        cause = finding.get("ctx", {}).get("error")
        if isinstance(cause, DoeplanError):
            sentences += [f'"{problem.place:.60}" {problem.message}' for problem in cause.problems]
        else:
            sentences.append(f"{'.'.join(map(str, finding['loc'][1:2]))}: {finding['msg']}.")
    in_path = any(finding["loc"][0] == "path" for finding in findings)
    return Refusal(HTTPStatus.NOT_FOUND if in_path else HTTPStatus.UNPROCESSABLE_ENTITY, " ".join(sentences))
