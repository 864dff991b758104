"""Confirmation runs: their plan, and their results judged against what was predicted for their actual settings."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from analysis.prediction.confirmation import agreement
from analysis.prediction.covariates import covariate_shifts
from analysis.prediction.forecast import limits_in
from analysis.prediction.profile import Profile
from doeplan.api.result import Result
from doeplan.api.settings import check_settings, refusal, wanted_in
from doeplan.api.sheets import Sheet, SheetSource, load_sheet
from doeplan.results.analysis import AnalysisData
from doeplan.results.optimum import OptimumData
from doeplan.results.prediction import ConfirmationData
from doeplan.results.window import WindowData
from doeplan.text.decisions import confirmation as wording
from studyspec.arrays import Array
from studyspec.errors import DoeplanError
from studyspec.model import Model
from studyspec.multiplicity import LEVEL
from studyspec.notices import Notice, Remedy, Text
from studyspec.options import DesignOptions
from studyspec.responses import Response
from studyspec.runs import CONFIRMATION, Plan, Runs
from studyspec.sections import Section
from studyspec.study import Study
from studyspec.wording import listing

USUAL_RUNS = 4


class Confirmation(Result, ConfirmationData):
    """What `predict` returns for confirmation runs: `confirmed`, `limits_met` and `table`."""

    def sections(self) -> list[Section]:
        return wording.sections(self)

    def _cautions(self) -> Sequence[Text]:
        return wording.warnings(self)

    def _brief(self) -> str:
        return {True: "confirmed", False: "not confirmed", None: "cannot be judged"}[self.confirmed]

    def _json(self) -> Mapping[str, Any]:
        return wording.json_of(self)


def check_sheet_named(options: Mapping[str, Any]) -> None:
    """Refuses a number of confirmation runs that would go nowhere."""
    if "runs" in options and "output" not in options:
        template = "{option.runs} is for the confirmation sheet. Name that too, with {mend}."
        raise DoeplanError(Notice("runs-without-sheet", template, mend=Remedy(output="confirm.xlsx")))


def confirmation_plan(found: OptimumData | WindowData, count: int | None = None) -> Plan:
    """Repeats of the best settings, or of a window's worst settings for each limit."""
    if isinstance(found, OptimumData):
        return _repeats(
            found.profile, found.recommendation.wanted, found.point[None], found.recommendation.noise, count
        )
    window = found.window
    if not window.found:
        template = "There is no window to confirm. {command.window} alone says what stands in its way."
        raise DoeplanError(Notice("no-window-to-confirm", template))
    return _repeats(found.profile, window.wanted, window.worst_points, window.conformance.varying, count)


def _repeats(
    profile: Profile, wanted: Mapping[str, Response], settings: Array, noise: Sequence[str], count: int | None
) -> Plan:
    """The runs are shared among the settings. Noise factors go from end to end, so that the steadiness is tried too."""
    study, count = _confirmation_study(profile, wanted), count or max(USUAL_RUNS, len(settings))
    turns = np.arange(count)
    steady = settings[turns * min(len(settings), count) // count]
    points = steady.copy()
    for place, name in enumerate(noise):
        ends = study.factors[name].grid(2)
        pattern = turns if len(ends) > 2 else np.bitwise_count(turns & (place % max(count - 1, 1) + 1))
        points[:, list(study.factors).index(name)] = ends[pattern % len(ends)]
    runs = Runs(study=study, points=np.where(profile.region.permits(points)[:, None], points, steady), number=turns + 1)
    return Plan(type="optimal", title=CONFIRMATION, runs=runs, model=Model(study.factors, ()))


def judge(analysis: AnalysisData, source: SheetSource, options: Mapping[str, Any]) -> Confirmation:
    """The limits are those of the options, else those that a confirmation sheet was written for, else the study's."""
    profile = analysis.profile
    stated = {name: response.spec for name, response in profile.responses.items()}
    sheet = _new_runs(_confirmation_study(profile, stated), source, options)
    if sheet.path and analysis.sheet.path and sheet.path.resolve() == analysis.sheet.path.resolve():
        raise refusal("confirm", f"the model was fitted to these very runs, in {sheet.name}. Give a sheet of new ones.")
    filled = {
        name: sheet.runs.take(np.flatnonzero(results.present))
        for name, results in sheet.runs.results.items()
        if name in stated and results.present.any()
    }
    if not filled:
        raise DoeplanError(f"{sheet.name} has no results for {listing(stated, 'or')} yet. Fill them in, and save it.")
    for name, values in zip(profile.factors, np.vstack([runs.points for runs in filled.values()]).T, strict=True):
        check_settings(profile, name, values, "confirm")
    if sheet.plan is not None and sheet.plan.title == CONFIRMATION:
        stated = {name: sheet.plan.study.responses.get(name, spec) for name, spec in stated.items()}
    wanted = wanted_in(stated, options)
    limits = limits_in({name: profile.on_predicted_scale(name, wanted[name]) for name in filled})
    level = LEVEL / len(filled)  # so that more responses raise no more false alarms
    agreements = {}
    for name, runs in filled.items():
        shifts = covariate_shifts(profile.responses[name], runs.covariates)
        predictor = (profile.for_new_runs if shifts is None else profile.for_new_blocks)[name]
        agreements[name] = agreement(predictor, runs.points, runs.results[name], level, limits.get(name), shifts)
    return Confirmation(analysis=analysis, new=sheet, runs=filled, agreements=agreements, limits=limits)


def _confirmation_study(profile: Profile, wanted: Mapping[str, Response]) -> Study:
    """The study with only the analyzed responses, and their usual number of trials."""
    study, responses = profile.runs.study, {}
    for name, response in profile.responses.items():
        trials = response.data.results.trials
        usual = None if trials is None else response.spec.trials or int(np.median(trials))
        responses[name] = wanted[name].model_copy(update={"trials": usual})
    changes = {"name": f"{study.name[:180]}: confirmation", "responses": responses, "design": DesignOptions()}
    return study.model_copy(update=changes)


def _new_runs(study: Study, source: SheetSource, options: Mapping[str, Any]) -> Sheet:
    """A table laid out like the first one may have its columns of trials or bounds; a confirmation sheet has not."""
    reading: dict[str, Any] = {"study": study, "response": list(study.responses), "decimal": options.get("decimal")}
    if extra := {key: options[key] for key in ("trials", "upper") if options.get(key)}:
        with suppress(DoeplanError):
            return load_sheet(source, **reading, **extra)
    return load_sheet(source, **reading)
