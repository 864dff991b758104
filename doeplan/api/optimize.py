"""`optimize`: the best settings, and the tradeoffs between responses."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

from analysis.optimization.recommendation import recommend, steered_by
from doeplan.api.analyze import Analysis, analysis_of, checked_targets, settable_profile
from doeplan.api.command import command
from doeplan.api.confirmation import check_sheet_named, confirmation_plan
from doeplan.api.options.analyzing import AnalysisOptions, GoalOptions, ModelOptions, OptimizeOptions
from doeplan.api.options.reading import TableOptions
from doeplan.api.result import Result
from doeplan.api.settings import named_responses, noise_factors, settings_in, wanted_in
from doeplan.api.sheets import Sheet, SheetSource, load_sheet, save_plan, write_output
from doeplan.api.threads import one_blas_thread
from doeplan.results.optimum import OptimumData
from doeplan.text.decisions import optimum as wording
from doeplan.text.decisions.confirmation import sheet_summary
from studyspec.declarations import part_of
from studyspec.errors import DoeplanError
from studyspec.notices import Notice, Option, Remedy, Text
from studyspec.progress import Progress, silent
from studyspec.sections import Section
from studyspec.wording import listing

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure


class Optimum(Result, OptimumData):
    """What `optimize` returns: `settings`, `trusted`, `chance`, `free`, `table` and `pareto_table`."""

    def sections(self) -> list[Section]:
        return wording.sections(self)

    def tables(self) -> dict[str, "pd.DataFrame"]:
        """Every table of `details` as a DataFrame, by its title."""
        return Result.tables(replace(self, details=True))

    @one_blas_thread()
    def figures(self) -> dict[str, "Figure"]:
        """The profiler at these settings and the tradeoffs as Plotly figures, by title."""
        from doeplan.report.figures import optimum_figures

        return optimum_figures(self)

    @one_blas_thread()
    def report(self) -> str:
        """The interactive report, opening on these settings."""
        from doeplan.report.analysis_page import analysis_page

        return analysis_page(self.analysis, self)

    @one_blas_thread()
    def workbook(self) -> bytes:
        """The results workbook, with its calculator at these settings."""
        from doeplan.report.results_workbook import results_workbook

        return results_workbook(self.analysis, self)

    def _cautions(self) -> Sequence[Text]:
        return wording.warnings(self)

    def _brief(self) -> str:
        return listing((f"{name} = {value}" for name, value in self.settings.items()), most=4)

    def _json(self) -> Mapping[str, Any]:
        return wording.json_of(self)


@command
def optimize(
    source: SheetSource | Analysis, *, progress: Progress = silent, **options: Unpack[OptimizeOptions]
) -> Optimum:
    """Find the most desirable settings, within the constraints and the region that was studied.

    Goals and limits given here replace the study's. A response with limits and no goal is kept within them, with a
    chance of 95% where that can be had.

    Parameters
    ----------
    source : path, DataFrame, dict, Sheet or Analysis
        A filled run sheet or any table of runs; or an analysis, which is used as it is.

    Returns
    -------
    Optimum
        Its `settings` are only a guess unless it is `trusted`.

    Examples
    --------
    >>> runs = {"Heat": [1, 1, 1, 2, 2, 2], "Yield": [60.2, 59.1, 60.9, 70.4, 71.3, 69.8]}
    >>> doeplan.optimize(runs, maximize="Yield").settings
    {'Heat': 2}
    """
    check_sheet_named(options)
    analysis, made_with = analysis_for_goals(source, progress, options)
    targets, profile = checked_targets(analysis.sheet, options), settable_profile(analysis)
    wanted = wanted_in(profile.specs, options)
    if not steered_by(wanted):
        raise _no_goal(f"There is no goal for {listing(wanted, 'or')}, so no settings are best.", next(iter(wanted)))
    found = recommend(profile, wanted, settings_in(profile, options.get("fix"), "fix"), noise_factors(profile, options))
    optimum = Optimum(
        analysis=analysis,
        forecast=found.forecast,
        recommendation=found,
        details=options["details"],
        options=made_with,
        asked=part_of(GoalOptions, options),
    )
    if path := targets.get("output"):
        plan = confirmation_plan(optimum, options.get("runs"))
        save_plan(plan, sheet_summary(optimum, path), path, overwrite=options["overwrite"])
    if path := targets.get("report"):
        write_output(path, optimum.report().encode())
    if path := targets.get("results"):
        write_output(path, optimum.workbook())
    return replace(optimum, written=targets)


def analysis_for_goals(
    source: SheetSource | Analysis, progress: Progress, options: Mapping[str, Any]
) -> tuple[Analysis, dict[str, Any] | None]:
    """The analysis, and the options that made it unless it was given."""
    if isinstance(source, Analysis):
        return analysis_of(source, progress, options), None
    sheet, reading = with_goal_columns(source, options)
    return analysis_of(sheet, progress, part_of(AnalysisOptions, options)), part_of(ModelOptions, options) | reading


def with_goal_columns(source: SheetSource, options: Mapping[str, Any]) -> tuple[Sheet, dict[str, Any]]:
    """The sheet, and the options that read it. In a plain table, a column with a goal need not be named twice."""
    reading, named = part_of(TableOptions, options), options.get("response", [])
    further = [word for word in named_responses(options) if word.casefold() not in map(str.casefold, named)]
    if further and "study" not in options:
        widened: dict[str, Any] = reading | {"response": [*named, *further]}
        sheet = load_sheet(source, **widened)
        if sheet.plan is None or named:  # a study knows its own responses
            return sheet, widened
    sheet = load_sheet(source, **reading)
    if not sheet.runs.results:
        raise _no_goal(f"{sheet.name} names no response or goal.", next(iter(sheet.offered), None))
    return sheet, reading


def _no_goal(fault: str, response: str | None) -> DoeplanError:
    goals = [Remedy(**{goal: [response]}) if response else Option(goal, "COL") for goal in ("maximize", "minimize")]
    choices = [*goals, Option("target", {response or "COL": "VALUE"})]
    return DoeplanError(Notice("no-goal", "{fault} Add {choices:or}.", fault=fault, choices=choices))
