"""Taguchi's signal-to-noise ratios and response tables, for static problems (Phadke 1989).

A ratio is worked out for each setting of the control factors, over all its results: the runs of an outer array of
noise factors, plain replicates and repeat readings alike. Higher is always better.

In decibels, "larger" is −10·log₁₀ of the mean of 1/y², "smaller" is −10·log₁₀ of the mean of y², "nominal" is
10·log₁₀(mean² / variance), and "variance" is −10·log₁₀ of the variance.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from analysis.dataset import Dataset
from analysis.options import SignalToNoiseKind
from studyspec.arrays import Array, BoolArray, IntArray, distinct_rows
from studyspec.errors import DoeplanError
from studyspec.notices import Notice, Remedy, Text

MOST_LEVELS = 12
BY_GOAL: dict[str | None, SignalToNoiseKind] = {"maximize": "larger", "minimize": "smaller", "target": "nominal"}


@dataclass(frozen=True, kw_only=True, eq=False)
class ResponseTable:
    """A figure's plain average at each level of one factor, in the order of `SignalToNoise.levels`."""

    averages: Array
    delta: float  # the highest less the lowest
    rank: int  # of that among the factors, from 1


@dataclass(frozen=True, kw_only=True, eq=False)
class SignalToNoise:
    """The ratios of one response, in decibels.

    Attributes:
        settings: By control factor, its setting in each row of the inner array, as `Runs.points` holds them. The
            `counts`, `means`, `sds` and `ratios` go by those rows.
        levels: By control factor, its distinct settings.
        balanced: Whether every two factors are orthogonal. If not, a response table mixes their effects.
    """

    kind: SignalToNoiseKind
    settings: dict[str, Array]
    counts: IntArray
    means: Array
    sds: Array
    ratios: Array
    levels: dict[str, Array]
    ratio_tables: dict[str, ResponseTable]
    mean_tables: dict[str, ResponseTable]
    balanced: bool

    @property
    def best(self) -> dict[str, float]:
        """Each factor's level with the highest average ratio."""
        return {name: float(self.levels[name][own.averages.argmax()]) for name, own in self.ratio_tables.items()}

    @property
    def best_ratio(self) -> float:
        """At `best`, if the factors' effects simply add."""
        mean = self.ratios.mean()
        return float(mean + sum(own.averages.max() - mean for own in self.ratio_tables.values()))


def signal_to_noise(data: Dataset, kind: SignalToNoiseKind, noise: Collection[str]) -> SignalToNoise:
    """Refuses where a ratio is not defined. The kind "auto" goes by the response's goal."""
    runs, name = data.runs, data.response
    if kind == "auto":
        if (goal := runs.study.responses[name].goal) is None:
            mends = [Remedy(signal_to_noise=own) for own in BY_GOAL.values()]
            raise _refusal(data, Notice("no-goal", "it has no goal. Use {mends:or}.", mends=mends))
        kind = BY_GOAL[goal]
    control = {own: runs.settings(own) for own in runs.study.factors if own not in noise and np.ptp(runs.settings(own))}
    levels = {own: np.unique(values) for own, values in control.items()}
    if not control:
        raise _refusal(data, "no control factor was varied.")
    if crowded := [own for own in control if len(levels[own]) > MOST_LEVELS]:
        template = "{name} has over {most} settings, too many for a response table. If it is noise, add {mend}."
        mend = Remedy(noise=[*noise, crowded[0]])
        raise _refusal(data, Notice("too-many-levels", template, name=crowded[0], most=MOST_LEVELS, mend=mend))
    first, row = distinct_rows(np.column_stack(list(control.values())))
    first, row = np.sort(first), first.argsort().argsort()[row]
    values, row = _single_results(data, row)
    counts = np.bincount(row)
    means = np.bincount(row, values) / counts
    with np.errstate(all="ignore"):
        variances = np.bincount(row, (values - means[row]) ** 2) / (counts - 1)
        variances[variances <= 1e-28 * means**2] = 0
        squares = np.bincount(row, values ** (-2 if kind == "larger" else 2)) / counts
        ratios = -10 * np.log10({"nominal": variances / means**2, "variance": variances}.get(kind, squares))
    _check(data, kind, values, counts, np.isfinite(ratios), first)
    places = {own: np.searchsorted(levels[own], column[first]) for own, column in control.items()}
    return SignalToNoise(
        kind=kind,
        settings={own: column[first] for own, column in control.items()},
        counts=counts,
        means=means,
        sds=np.sqrt(variances),
        ratios=ratios,
        levels=levels,
        ratio_tables=_response_tables(places, ratios),
        mean_tables=_response_tables(places, means),
        balanced=_orthogonal(places.values()),
    )


def _single_results(data: Dataset, row: IntArray) -> tuple[Array, IntArray]:
    """Every reading by itself, with its row of the inner array."""
    results = data.results
    if results.censored.any() or results.trials is not None or results.outcomes:
        raise _refusal(data, "they need measured values, and these are censored or are counts of successes.")
    table = np.column_stack([own.low for own in results.readings or [results]])
    present = ~np.isnan(table)
    return table[present], row[present.nonzero()[0]]


def _check(data: Dataset, kind: str, values: Array, counts: IntArray, defined: BoolArray, first: IntArray) -> None:
    if kind in ("nominal", "variance") and counts.min() < 2:
        template = (
            "the setting of run {run} has one result, and so no scatter. Repeat it, or name the factors of the outer "
            "array with {option.noise}."
        )
        raise _refusal(data, Notice("no-repeats", template, run=int(data.runs.number[first[counts.argmin()]])))
    if kind != "variance" and (values.min() < 0 or (kind == "larger" and values.min() == 0)):
        template = "this ratio is for positive results, and one is {least:g}. For a target, use {mend}."
        raise _refusal(
            data, Notice("not-positive", template, least=values.min(), mend=Remedy(signal_to_noise="variance"))
        )
    if not defined.all():
        template = (
            "the results at the setting of run {run} are all the same, so its ratio is infinite. Record more digits."
        )
        raise _refusal(data, Notice("no-scatter", template, run=int(data.runs.number[first[defined.argmin()]])))


def _refusal(data: Dataset, why: Text) -> DoeplanError:
    template = "{response} has no signal-to-noise ratios: {why}"
    return DoeplanError(Notice("no-signal-to-noise", template, response=data.response, why=why))


def _response_tables(places: dict[str, IntArray], figures: Array) -> dict[str, ResponseTable]:
    averages = {name: np.bincount(place, figures) / np.bincount(place) for name, place in places.items()}
    ranked = sorted(averages, key=lambda name: -np.ptp(averages[name]))
    return {
        name: ResponseTable(averages=own, delta=float(np.ptp(own)), rank=ranked.index(name) + 1)
        for name, own in averages.items()
    }


def _orthogonal(places: Collection[IntArray]) -> bool:
    """Whether the levels of every two factors meet in proportion to their own counts."""
    indicators = np.hstack([np.eye(place.max() + 1)[place] for place in places])
    owners = np.repeat(np.arange(len(places)), [place.max() + 1 for place in places])
    return bool(np.abs(np.cov(indicators.T)[owners[:, None] != owners]).max(initial=0) < 1e-9)
