"""The options of `analyze`, `predict`, `optimize` and `window`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, TypedDict, Union

from analysis.options import FitOptions, Inputs
from doeplan.api.options.comparing import ComparisonOptions
from doeplan.api.options.reading import TableOptions
from studyspec.declarations import About, Assignments, FilePath, Names

if TYPE_CHECKING:
    import pandas as pd


class AnalysisOptions(FitOptions, total=False):
    """How to model runs that have been read."""

    transform: Annotated[
        Names | Mapping[str, str] | None,
        About("Model a factor by its log or sqrt.", metavar="FACTOR=log", example="Time=log"),
    ]
    importance: Annotated[
        Inputs | None, About("How the factors vary for their importance.", metavar="INPUTS", usual="region")
    ]


class ModelOptions(TableOptions, AnalysisOptions, total=False):
    """What `analyze`, `predict` and `optimize` share: how to read the table, and how to choose the model."""


class PageOptions(TypedDict, total=False):
    report: Annotated[FilePath | None, About("Write the interactive report.", metavar="FILE.html")]
    overwrite: Annotated[
        bool, About("Replace a file that was changed by hand, or an unfilled confirmation sheet.", default=False)
    ]


class ReportOptions(PageOptions, total=False):
    results: Annotated[FilePath | None, About("Write the results workbook, with its calculator.", metavar="FILE.xlsx")]


class DetailOptions(TypedDict, total=False):
    details: Annotated[bool, About("Show the tables too.", default=False)]


class NoiseOptions(TypedDict, total=False):
    noise: Annotated[Names | None, About("A factor that varies in use, and so cannot be set.", metavar="FACTOR")]


class AnalyzeOptions(ComparisonOptions, NoiseOptions, DetailOptions, ReportOptions, ModelOptions, total=False):
    pass


class LimitOptions(TypedDict, total=False):
    low: Annotated[
        Assignments | None,
        About(
            "The least acceptable result; when minimizing, what is low enough.",
            label="Lowest acceptable",
            metavar="COL=VALUE",
        ),
    ]
    high: Annotated[
        Assignments | None,
        About(
            "The most acceptable result; when maximizing, what is high enough.",
            label="Highest acceptable",
            metavar="COL=VALUE",
        ),
    ]


At = Annotated[Union[Assignments, "pd.DataFrame", None], About("The setting of a factor.", metavar="FACTOR=VALUE")]
AtTable = Annotated[
    Union[FilePath, "object", None], About("Predict at each row of this table of settings.", metavar="FILE")
]
Confirm = Annotated[
    Union[FilePath, "object", None],
    About("Judge the new runs in this sheet against their predictions.", metavar="FILE"),
]


class PredictKeywords(NoiseOptions, LimitOptions, ModelOptions, total=False):
    """Those that `predict` does not name itself: `at` may be positional, and the others decide the result's type."""


class PredictOptions(PredictKeywords, total=False):
    at: At
    at_table: AtTable
    confirm: Confirm


class FixOptions(TypedDict, total=False):
    fix: Annotated[Assignments | None, About("Hold a factor at this setting.", label="Hold", metavar="FACTOR=VALUE")]


class GoalOptions(NoiseOptions, LimitOptions, FixOptions, total=False):
    """What is wanted of the responses, and which factors are free."""

    maximize: Annotated[Names | None, About("A response to make as large as possible.", metavar="COL")]
    minimize: Annotated[Names | None, About("A response to make as small as possible.", metavar="COL")]
    target: Annotated[Assignments | None, About("A response to bring to this value.", metavar="COL=VALUE")]
    weight: Annotated[
        Assignments | None,
        About("A response's importance beside the others.", label="Importance", metavar="COL=VALUE", usual="1"),
    ]


class ConfirmationOptions(TypedDict, total=False):
    runs: Annotated[int | None, About("How many confirmation runs.", usual="4", least=1, most=1000)]


class OptimizeOptions(GoalOptions, ConfirmationOptions, DetailOptions, ReportOptions, ModelOptions, total=False):
    output: Annotated[FilePath | None, About("Write a sheet of confirmation runs.", metavar="FILE")]


class RangeOptions(NoiseOptions, LimitOptions, FixOptions, total=False):
    """What is asked of a window."""

    assurance: Annotated[
        float,
        About(
            "The least chance that one run meets every limit.",
            label="Chance asked for",
            default=0.95,
            least=0.5,
            most=0.99999,
        ),
    ]
    range: Annotated[
        Mapping[str, str | float | Sequence[str | float]] | Names | None,
        About(
            "Test this range of a factor, or these levels with commas between.",
            label="Range to test",
            metavar="FACTOR=LOW..HIGH",
        ),
    ]
    width: Annotated[
        Assignments | None,
        About("The least width of a factor's range.", label="Least width", metavar="FACTOR=VALUE"),
    ]
    at: Annotated[
        Assignments | None,
        About("A set point that the range must hold.", label="Set point", metavar="FACTOR=VALUE", usual="its middle"),
    ]


class WindowOptions(RangeOptions, ConfirmationOptions, PageOptions, ModelOptions, total=False):
    output: Annotated[
        FilePath | None, About("Write a sheet of confirmation runs at the worst settings.", metavar="FILE")
    ]
