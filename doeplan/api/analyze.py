"""`analyze`: what matters for each response of a filled sheet."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from analysis.dataset import CannotFit
from analysis.optimization.recommendation import recommend, steered_by
from analysis.options import FitOptions, Settings, SignalToNoiseKind, needless
from analysis.prediction.importance import inputs_for
from analysis.prediction.profile import Profile
from analysis.response import ResponseAnalysis, analyze_response
from analysis.significance.signal_to_noise import signal_to_noise
from doeplan.api.command import command
from doeplan.api.options.analyzing import AnalyzeOptions, ModelOptions, NoiseOptions
from doeplan.api.options.assignments import assigned
from doeplan.api.options.comparing import ComparisonOptions
from doeplan.api.options.reading import TableOptions
from doeplan.api.result import Result
from doeplan.api.settings import noise_factors, number_in, refusal
from doeplan.api.sheets import SheetSource, check_output, load_sheet, write_output
from doeplan.api.threads import one_blas_thread
from doeplan.results.analysis import AnalysisData
from doeplan.results.optimum import OptimumData
from doeplan.results.sheet import SheetData
from doeplan.text.analysis import summary
from doeplan.text.analysis.as_json import response_json
from doeplan.text.analysis.quantities import is_share
from doeplan.text.decisions.canonical import shape_json, shape_section
from doeplan.text.reading.sheet import no_response
from studyspec.declarations import Assignments, part_of, several
from studyspec.errors import DoeplanError, Problem, resolve
from studyspec.moves import with_ranges_run, without_stray_ends
from studyspec.notices import Notice, Option, Remedy, Text
from studyspec.progress import Progress, silent
from studyspec.runs import CONFIRMATION, Runs
from studyspec.sections import Section
from studyspec.study import parse_study
from studyspec.wording import counted, listing

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

SUFFIXES = {"output": (".xlsx", ".csv"), "report": (".html", ".htm"), "results": (".xlsx",)}


class Analysis(Result, AnalysisData):
    """What `analyze` returns. `predict` and `optimize` take it in place of the sheet, and then fit nothing again.

    `coefficients`, `coded_coefficients`, `tests`, `path` and `residuals` are DataFrames of the effects model, and
    `means` and `comparisons` those of each categorical factor's levels.
    `effects(response)` and `importance(response)` come from the averaged fit, as every prediction does.
    """

    @one_blas_thread()
    def report(self) -> str:
        """The interactive report, as one HTML page that works offline."""
        from doeplan.report.analysis_page import analysis_page

        return analysis_page(self, self._by_own_goals)

    @one_blas_thread()
    def workbook(self) -> bytes:
        """The findings and tables as an Excel file, with a prediction calculator."""
        from doeplan.report.results_workbook import results_workbook

        return results_workbook(self, self._by_own_goals)

    @one_blas_thread()
    def figures(self) -> dict[str, "Figure"]:
        """The report's plots as Plotly figures, by title."""
        from doeplan.report.figures import analysis_figures

        return analysis_figures(self)

    def tables(self) -> dict[str, "pd.DataFrame"]:
        """Every table of `details` as a DataFrame, by its title."""
        return Result.tables(replace(self, details=True))

    def sections(self) -> list[Section]:
        return summary.sections(self, [shape_section(self.profile, name) for name in self.responses if self.details])

    def findings(self) -> list[Section]:
        """In plain words, and with no tables: what matters, what to take care of, and the next step."""
        return summary.findings(self)

    def _cautions(self) -> Sequence[Text]:
        return summary.warnings(self)

    def _brief(self) -> str:
        return f"{listing(self.responses, most=3)}, {counted(len(self.sheet.runs), 'run')}"

    def _json(self) -> Mapping[str, Any]:
        found = {name: response_json(of, self.importance(name)) for name, of in self.responses.items()}
        for name, own in found.items():
            own |= {"canonical": shape} if (shape := shape_json(self.profile, name)) else {}
        return {"responses": found}

    @cached_property
    def _by_own_goals(self) -> OptimumData | Text | None:
        """The best settings by the study's goals and limits, or why there are none; None if it has neither."""
        wanted = self.profile.specs
        if not steered_by(wanted):
            return None
        try:
            found = recommend(self.profile, wanted, {}, noise_factors(self.profile, {}))
        except DoeplanError as error:  # a report or workbook is still worth having
            return error.notice
        return OptimumData(analysis=self, forecast=found.forecast, recommendation=found)


@command
def analyze(source: SheetSource, *, progress: Progress = silent, **options: Unpack[AnalyzeOptions]) -> Analysis:
    """Say which effects on each response are clear, and how large they are.

    Sizes and predictions come from a fit that averages over models. With `select`, `criterion` or `step`, they are
    the textbook figures of that one model.

    Parameters
    ----------
    source : path, DataFrame, dict or Sheet
        A filled run sheet, or any table with a row for each run.

    Returns
    -------
    Analysis
        Print it for the findings. It also has the tables as DataFrames, the figures and the report.

    Examples
    --------
    >>> runs = {"Heat": [1, 1, 1, 2, 2, 2], "Yield": [60.2, 59.1, 60.9, 70.4, 71.3, 69.8]}
    >>> doeplan.analyze(runs, response="Yield").to_dict()["responses"]["Yield"]["clear_terms"]
    ['Heat']
    """
    settings = Settings(**part_of(FitOptions, options))
    sheet = load_sheet(source, **part_of(TableOptions, options))
    if sheet.plan is not None and sheet.plan.title == CONFIRMATION:
        template = (
            "{name} holds confirmation runs, which try one choice of settings and so cannot show what matters. "
            "Judge them against the study that they came from: {call}"
        )
        call = Option("confirm", sheet.name)
        how = Notice("judge-runs", "give its sheet to {command.predict}, with {confirm}.", confirm=call)
        raise DoeplanError(Notice("confirmation-runs", template, name=sheet.name, call=how))
    targets = checked_targets(sheet, options)
    runs = _transformed(with_ranges_run(sheet.runs), options.get("transform") or ())
    if sheet.plan is None:
        runs = without_stray_ends(runs, runs.left_out | np.isin(runs.number, settings.exclude))
    runs = _with_margins(runs, options.get("margin"))
    if sheet.plan is not None:
        settings = replace(settings, planned=tuple(term.text for term in sheet.plan.model.terms))
    inputs = inputs_for(runs, options.get("importance"))
    responses, skipped = _analyze_each(sheet, runs, settings, progress)
    predicted = {response.fit.distribution.capabilities.predicts for response in responses.values()}
    if settings.quantile is not None and "quantile" not in predicted:
        raise needless("quantile", Remedy(distribution="quantile"))
    # A composite design leaves the corners of its box empty. The average allows for that, and one model does not.
    averaged = not settings.one_model
    covering = sheet.plan is not None and (averaged or sheet.plan.type != "central-composite")
    stated = averaged and sheet.came_with_study
    profile = Profile(
        all_runs=runs,
        responses=responses,
        covering=covering,
        stated=stated,
        one_model=not averaged,
        inputs=inputs,
    )
    _check_margins(responses, asked="margin" in options)
    if kind := options.get("signal_to_noise"):
        profile, refused = _with_ratios(profile, kind, noise_factors(profile, options))
        skipped += refused
    elif "noise" in options:
        raise needless("noise", Remedy(signal_to_noise="auto"))
    given = {**part_of(ModelOptions, options), **part_of(ComparisonOptions, options), **part_of(NoiseOptions, options)}
    analysis = Analysis(sheet=sheet, profile=profile, skipped=skipped, details=options["details"], options=given)
    if path := targets.get("report"):
        write_output(path, analysis.report().encode())
    if path := targets.get("results"):
        write_output(path, analysis.workbook())
    return replace(analysis, written=tuple(targets.values()))


def analysis_of(source: SheetSource | Analysis, progress: Progress, options: Mapping[str, Any]) -> Analysis:
    """`source` if it is an analysis already, or else its analysis with those of the options that bear on that."""
    own = part_of(ModelOptions, options)
    if not isinstance(source, Analysis):
        return analyze(source, progress=progress, **own)
    if own:
        template = "An analysis is already fitted, so {given} cannot apply. Give that to {command.analyze}."
        raise DoeplanError(Notice("already-fitted", template, given=[Option(name) for name in own]))
    return source


def settable_profile(analysis: Analysis) -> Profile:
    """Refuses an analysis of lots and boxes alone, which has no settings to predict at or to choose."""
    if not analysis.profile.factors:
        template = (
            "{name} has no factor, so there is nothing to set. Name the columns that were set with {option.factor}."
        )
        raise DoeplanError(Notice("no-factor", template, name=analysis.sheet.name))
    return analysis.profile


def checked_targets(sheet: SheetData, options: Mapping[str, Any]) -> dict[str, Path]:
    """The files to write, by option. All are checked before any is written."""
    targets = {option: Path(options[option]) for option in SUFFIXES if option in options}
    if len({path.resolve() for path in targets.values()}) < len(targets):
        template = "{given} name the same file. Give each its own."
        raise DoeplanError(Notice("same-file", template, given=[Option(option) for option in targets]))
    for option, path in targets.items():
        check_output(path, sheet, overwrite=options["overwrite"])
        if path.suffix.lower() not in SUFFIXES[option]:
            raise refusal(option, f"{path.name} should end in {SUFFIXES[option][0]}. Rename it.")
    return targets


def _analyze_each(
    sheet: SheetData, runs: Runs, settings: Settings, progress: Progress
) -> tuple[dict[str, ResponseAnalysis], list[Text]]:
    """A response with nothing in it yet, or that allows no fit, does not hold up the others."""
    if not (results := runs.results):
        raise DoeplanError(no_response(sheet))
    if not any(found.present.any() for found in results.values()):
        raise DoeplanError(f"{sheet.name} has no results for {listing(results, 'or')} yet. Fill them in, and save it.")
    responses, refused = {}, {}
    for name, found in results.items():
        try:
            responses[name] = analyze_response(runs, name, settings, progress)
        except DoeplanError as error:
            varies = len(np.unique(found.low[found.present])) > 1 and not found.censored[found.present].all()
            if varies and not isinstance(error, CannotFit):
                raise
            refused[str(error)] = error
    if not responses:
        first, *others = refused.values()
        raise DoeplanError(first.notice, [*first.problems, *(Problem(None, error.notice) for error in others)])
    return responses, [error.notice for error in refused.values()]


def _with_margins(runs: Runs, given: Assignments | None) -> Runs:
    responses = dict(runs.study.responses)
    for name, value in assigned(given, "margin", runs.results, "response").items():
        if (margin := number_in(value, "margin", name, responses[name].unit)) <= 0:
            raise refusal("margin", f"{name} needs a margin above 0: the largest difference that does not matter.")
        responses[name] = responses[name].model_copy(update={"margin": margin})
    return replace(runs, study=runs.study.model_copy(update={"responses": responses})) if given else runs


def _check_margins(responses: Mapping[str, ResponseAnalysis], asked: bool) -> None:
    for name, response in responses.items():
        if asked and not any(factor.categorical for factor in response.data.candidates.factors.values()):
            template = "{option.margin} compares labels, and no factor has any. Name one with {option.categorical}."
            raise DoeplanError(Notice("nothing-to-compare", template))
        if is_share(response) and (response.spec.margin or 0) >= 1:
            raise refusal("margin", f"{name} is a rate. Give a share, such as 0.02 for 2 percentage points.")


def _with_ratios(profile: Profile, kind: SignalToNoiseKind, noise: Sequence[str]) -> tuple[Profile, list[Text]]:
    """With Taguchi's ratios for each response that has them, and why the others have none."""
    responses, refused = dict(profile.responses), []
    for name, response in responses.items():
        try:
            responses[name] = replace(response, signal_to_noise=signal_to_noise(response.data, kind, noise))
        except DoeplanError as error:
            refused.append(error.notice)
    if len(refused) == len(responses):
        raise DoeplanError(refused[0])
    return replace(profile, responses=responses), refused


def _transformed(runs: Runs, given: str | Sequence[str] | Mapping[str, str]) -> Runs:
    pairs = given.items() if isinstance(given, Mapping) else [str(text).rpartition("=")[::2] for text in several(given)]
    if not pairs:
        return runs
    study = runs.study.to_dict()
    for written, transform in pairs:
        if not written:
            raise refusal("transform", f'"{transform:.60}" cannot be read. Write it as in Time=log or Dose=sqrt.')
        name = resolve(written, runs.study.factors, "factor")
        study["factors"][name]["transform"] = transform = resolve(str(transform), ("log", "sqrt"), "transform")
        least = runs.points[:, list(runs.study.factors).index(name)].min()
        if not runs.study.factors[name].categorical and (least < 0 or (least == 0 and transform == "log")):
            raise refusal("transform", f"{name} was run at {least:g}, where {transform} is not defined. Leave it out.")
    return replace(runs, study=parse_study(study, "The transform"))
