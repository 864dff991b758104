"""What requests may ask. These models publish the options; the Python API judges their values."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from doeplan.web.records.store import LATEST
from doeplan.web.refusals import Refusal
from studyspec.errors import DoeplanError
from studyspec.schema import Name, Spec, Whole, problems_of

Count = Annotated[int, Field(ge=0, le=LATEST)]
Decimal = Literal["point", "comma"]
Model = TypeVar("Model", bound=BaseModel)


class Given(Spec, defer_build=False):  # FastAPI warns of a model that is not yet built
    def given(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)


class ModelChoices(Given):
    """The options of `doeplan analyze`."""

    response: tuple[str, ...] = ()
    log_sd: tuple[str, ...] = ()
    model: str | None = None
    select: str | None = None
    criterion: str | None = None
    heredity: str | None = None
    alpha: float | None = None
    force: tuple[str, ...] = ()
    step: int | None = None
    penalty: float | None = None
    l1_ratio: float | None = None
    distribution: str | None = None
    quantile: float | None = None
    exclude: tuple[Count, ...] = ()
    transform: tuple[str, ...] = ()
    importance: str | None = None


class GoalChoices(ModelChoices):
    """The options of `doeplan optimize`. Those with a value are written as in `target=Gloss=60`."""

    maximize: tuple[str, ...] = ()
    minimize: tuple[str, ...] = ()
    target: tuple[str, ...] = ()
    low: tuple[str, ...] = ()
    high: tuple[str, ...] = ()
    weight: tuple[str, ...] = ()
    fix: tuple[str, ...] = ()
    noise: tuple[str, ...] = ()


class ConfirmationChoices(GoalChoices):
    runs: Annotated[int, Field(ge=1, le=1000)] | None = None
    revision: Count | None = Field(None, description="Take the settings that were best at this revision.")


class ComparisonChoices(Given):
    runs: str | None = Field(None, description='A budget, or a range such as "12..48".')
    power: float | None = None
    effect_size: float | None = None


class AugmentChoices(Given):
    """The options of `doeplan augment`."""

    runs: Whole | None = None
    aim: str | None = None
    model: str | None = None
    focus: tuple[str, ...] = ()
    hold: tuple[str, ...] = ()
    fold: tuple[str, ...] = ()
    alpha: float | None = None
    criterion: str | None = None
    blocks: int | None = None
    whole_plots: int | None = None
    effort: float | None = None
    seed: int | None = None
    revision: Count | None = Field(None, description="Choose the runs from the results as they were then.")


class Sourced(Given):
    source: Name = Field("API", description="Who or what made the change, for the history.")


class EntryChoices(Sourced):
    repeat: Count = Field(0, description="Which repeat of the run. One more than there are adds a repeat.")
    revision: Count | None = Field(None, description="Refuse to replace anything entered after this revision.")


class FileChoices(Given):
    name: Name = Field("The sheet", description="The file's name, for messages and the history.")
    tab: str | None = None
    decimal: Decimal | None = None
    preview: bool = Field(False, description="Only say what would happen.")


class UploadChoices(FileChoices):
    conflicts: Literal["refuse", "keep", "replace"] = Field("refuse", description="For cells changed on both sides.")
    erase: bool = Field(False, description="Let a cell that was emptied in the sheet erase its entry.")


class TableChoices(FileChoices):
    """The options of `doeplan read`, the study's title, and its goals."""

    title: Name | None = None
    response: tuple[str, ...] = ()
    factor: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    block: tuple[str, ...] = ()
    whole_plot: str | None = None
    trials: tuple[str, ...] = ()
    upper: tuple[str, ...] = ()
    maximize: tuple[str, ...] = ()
    minimize: tuple[str, ...] = ()


class CellEntry(Spec):
    run: Count
    repeat: Count = 0
    column: str
    value: Any


class CellEntries(Sourced):
    revision: Count = Field(description="Nothing entered after this revision is replaced.")
    download: Name | None = Field(None, description="From the preview of the workbook that the cells come from.")
    cells: list[CellEntry]


class Undo(Sourced):
    revision: Annotated[int, Field(ge=1, le=LATEST)]
    change: Count | None = Field(None, description="Undo only this one of the revision's changes.")


class Shelving(Spec):
    archived: bool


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
