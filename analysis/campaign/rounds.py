"""How far a study had got after each of its rounds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from analysis.fitting.families.ranges import as_typed
from analysis.optimization.recommendation import recommend
from analysis.prediction.profile import Profile, Shown
from analysis.response import analyze_response
from studyspec.errors import DoeplanError
from studyspec.responses import Response

MOST_ROUNDS = 12  # each takes a fit, so of more only some are shown


@dataclass(frozen=True, kw_only=True)
class Standing:
    """One response after one round."""

    best_result: float  # by its own goal, of all the runs so far
    best_run: int
    censored: str | None  # that result as it was entered, where `best_result` is only its limit
    expected: float  # at the settings that were best then, for all goals together
    low: float  # the 95% interval of that
    high: float


@dataclass(frozen=True, kw_only=True)
class Round:
    number: int
    runs: int  # with results so far
    settings: Shown
    responses: Mapping[str, Standing]  # those that have a goal


def rounds_of(
    profile: Profile,
    wanted: Mapping[str, Response],
    ends: Sequence[int],
    fixed: Mapping[str, float] | None = None,
    noise: Sequence[str] = (),
) -> list[Round]:
    """Each round as the results up to then showed it. `ends` are the last run numbers of all but the latest."""
    numbers, found = profile.runs.number, []
    lasts = np.unique([numbers[numbers <= end].max() for end in (*ends, numbers.max()) if end >= numbers.min()])
    for place in np.unique(np.linspace(0, len(lasts) - 1, MOST_ROUNDS).round().astype(np.int64)).tolist():
        then = profile if place == len(lasts) - 1 else _up_to(profile, int(lasts[place]))
        if then is None or not (aimed := [name for name in then.responses if name in wanted and wanted[name].goal]):
            continue
        try:
            best = recommend(
                then, {name: wanted[name] for name in then.responses if name in wanted}, fixed or {}, noise
            )
        except DoeplanError:
            continue
        standings = {}
        for name in aimed:
            data, spec, predicted = then.responses[name].data, best.wanted[name], best.forecast.responses[name]
            results = data.rough_results
            misses = {"maximize": -results, "minimize": results}.get(
                spec.goal or "", np.abs(results - (spec.target or 0))
            )
            low, high = predicted.confidence[0].tolist()
            row = int(misses.argmin())
            standings[name] = Standing(
                best_result=float(results[row]),
                best_run=int(data.runs.number[row]),
                censored=as_typed(data.results, row) if data.results.censored[row] else None,
                expected=float(predicted.mean[0]),
                low=low,
                high=high,
            )
        found.append(Round(number=place + 1, runs=len(then.runs), settings=best.settings, responses=standings))
    return found


def _up_to(profile: Profile, last: int) -> Profile | None:
    """The analysis of the runs up to this one, with the same settings. None if they allow no fit."""
    runs, responses = profile.all_runs.take(np.flatnonzero(profile.all_runs.number <= last)), {}
    for name, response in profile.responses.items():
        changes: dict[str, Any] = {"step": None, "exclude": [run for run in response.settings.exclude if run <= last]}
        settings = replace(response.settings, **changes)
        try:
            responses[name] = analyze_response(runs, name, settings)
        except DoeplanError:
            continue
    return replace(profile, all_runs=runs, responses=responses) if responses else None
