"""Confirmation runs: what their sheet says, and the verdict on them in sentences, a table and JSON."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from analysis.prediction.forecast import extrapolations
from doeplan.results.optimum import OptimumData
from doeplan.results.prediction import JUDGED, ConfirmationData
from doeplan.results.window import WindowData
from doeplan.text.analysis.quantities import is_share
from doeplan.text.decisions.capability import limit_figure
from doeplan.text.decisions.prediction import care, extrapolation, intervals_table, result_cell
from studyspec.notices import Notice, Remedy, Text
from studyspec.runs import CONFIRMATION
from studyspec.sections import Section, Value
from studyspec.wording import counted, listing, number, quantity


def sheet_summary(optimum: OptimumData, path: Path) -> list[Section]:
    promise = [intervals_table(optimum, "What to expect")] if optimum.trusted else []
    return [_instructions("the settings that were recommended", optimum, path), *promise]


def window_sheet_summary(found: WindowData, path: Path) -> list[Section]:
    return [_instructions("the worst settings of the window that was found", found, path)]


def _instructions(tried: str, found: OptimumData | WindowData, path: Path) -> Section:
    text = [
        f"These runs try {tried} from {found.analysis.sheet.name}. Set each run up afresh, as a real one would be. "
        "If a setting has to differ, type in the one that was used.",
        "Then judge the results against the predictions:",
    ]
    return Section(title=CONFIRMATION, text=text, code=judging_command(found, path))


def judging_command(found: OptimumData | WindowData, path: Path) -> str:
    """With the options that give the same models again, or in Python where no command could."""
    name, options = ("optimum", found.options) if isinstance(found, OptimumData) else ("window", found.made_with)
    source = found.analysis.sheet.path
    if source is None or options is None or not isinstance(options.get("study", ""), str | Path):
        return f"doeplan.predict({name}.analysis, confirm={str(path)!r})"
    return str(Notice("judge-runs", "{call}", call=Remedy("predict", source=source, confirm=path, **options)))


def sections(judged: ConfirmationData) -> list[Section]:
    text: list[Text] = [" ".join([_verdict(judged, name), *_limits(judged, name)]) for name in judged.agreements]
    if judged.confirmed is False:
        template = (
            "Check the settings, materials and measurement of these runs. If they hold, the model is missing "
            "something here, such as curvature or a change since the study: add runs with {command.augment}."
        )
        text.append(Notice("not-confirmed", template))
    faults = ["NOT confirmed"] * (judged.confirmed is False) + ["limits NOT met"] * (judged.limits_met is False)
    return [
        Section(title=f"Confirmation: {listing(faults)}" if faults else "Confirmation", text=text, failed=bool(faults)),
        *care(warnings(judged)),
        Section(
            title="New runs against their predictions",
            columns=JUDGED,
            rows=[row for name in judged.agreements for row in _rows(judged, name)],
            hint="Each run is judged at its own settings. One in twenty falls outside its 95% interval by chance.",
        ),
    ]


def warnings(judged: ConfirmationData) -> list[Text]:
    points = np.unique(judged.new.runs.points, axis=0)[:20]
    outside = [text for found in extrapolations(judged.analysis.profile, points) for text in extrapolation(found)]
    waiting = [name for name in judged.analysis.responses if name not in judged.runs]
    unjudged = [f"{name} has no new results, so it is not judged." for name in waiting]
    return [*dict.fromkeys(outside), *unjudged, *(problem.notice for problem in judged.new.problems[:10])]


def json_of(judged: ConfirmationData) -> Mapping[str, Any]:
    responses = {}
    for name, found in judged.agreements.items():
        runs = judged.runs[name]
        columns = runs.number, runs.results[name].shown(), found.predicted.mean, found.intervals, found.p_values
        responses[name] = {
            "confirmed": found.confirmed,
            "limits_met": None if found.within_limits is None else found.within_limits.all(),
            "together": {"statistic": found.shift, "p_value": found.shift_p_value},
            "average": found.average and vars(found.average),
            "runs": [
                dict(zip(("run", "result", "mean", "prediction", "p_value"), row, strict=True))
                for row in zip(*columns, strict=True)
            ],
        }
    verdicts = {"confirmed": judged.confirmed, "limits_met": judged.limits_met}
    return verdicts | {"responses": responses, "warnings": warnings(judged)}


def _verdict(judged: ConfirmationData, name: str) -> str:
    found, unit = judged.agreements[name], judged.analysis.responses[name].spec.unit
    if found.confirmed is None:
        return f"{name} cannot be judged: its model gives no interval for a new run."
    outside, count = int(found.outside.sum()), len(found.outside)
    detail = f"{outside or 'none'} of {counted(count, 'run')} fell outside the interval"
    if count == 1:
        detail = f"the run fell {'outside' if outside else 'within'} its interval"
    if outside:
        detail += " (further than chance explains)" if found.stray else " (as can happen by chance)"
    if average := found.average:
        low, high = map(number, average.interval)
        kind = "geometric mean" if found.predicted.future.link == "log" else "average"
        detail += f", and their {kind} is {quantity(average.result, unit)} where {low} to {high} was expected"
    elif found.shifted:
        detail += f", and together they lie {'higher' if found.shift > 0 else 'lower'} than chance explains"
    return f"{name} is {'' if found.confirmed else 'NOT '}confirmed: {detail}."


def _limits(judged: ConfirmationData, name: str) -> Iterator[str]:
    if (within := judged.agreements[name].within_limits) is None:
        return
    ends, profile = zip(("at least", "at most"), judged.limits[name], strict=True), judged.analysis.profile
    limit = " and ".join(f"{words} {limit_figure(profile, name, end)}" for words, end in ends if np.isfinite(end))
    if within.all():
        yield f"{'The run' if len(within) == 1 else 'Every run'} met the limit of {limit}."
    else:
        yield f"{(~within).sum()} of {counted(len(within), 'run')} did NOT meet the limit of {limit}."


def _rows(judged: ConfirmationData, name: str) -> Iterator[list[Value]]:
    found, heading = judged.agreements[name], judged.analysis.profile.heading(name)
    runs = judged.runs[name]
    trials = runs.results[name].trials if is_share(judged.analysis.responses[name]) else None
    figures = np.column_stack([found.low, found.high, found.predicted.mean, found.intervals])
    if trials is not None:  # as counts, which is how they were typed
        figures = (figures * trials[:, None]).round(9)
    for run, (low, high, *expected), place in zip(runs.number.tolist(), figures.tolist(), found.places, strict=True):
        yield [heading, run, result_cell(low, high), *expected, place]
