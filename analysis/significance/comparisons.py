"""A categorical factor's adjusted means, and each difference between them with its interval.

Intervals and p-values allow for comparing every pair: Tukey and Kramer's, or Games and Howell's (1976) where each
group has its own variance.
"""

import math
from dataclasses import dataclass, replace
from itertools import count, product
from string import ascii_lowercase
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from analysis.dataset import Dataset
from analysis.fitting.covariance import through
from analysis.fitting.fit import Fit
from analysis.significance.coefficients import Contrasts, allowing_for_dispersion, contrasts, model_rows
from analysis.significance.scatter import Scatter
from analysis.significance.studentized_range import range_quantile, range_tail
from studyspec.absorbing import dense
from studyspec.arrays import Array, IntArray
from studyspec.equivalence import runs_to_settle
from studyspec.multiplicity import LEVEL

MOST_LEVELS = 100  # 4,950 pairs; more levels are each compared with the highest
MOST_GROWTH = 50  # times the present runs: a difference that needs more lies too near the margin to be settled

Standing = Literal["equivalent", "different", "cannot tell yet"]


@dataclass(frozen=True, kw_only=True)
class Pair:
    """Level `a` less level `b`.

    Attributes:
        difference: On the scale of the link, with 95% limits `low` and `high`.
        gap: Between the two means on the response's own scale, with its 95% limits.
        standing: Against the margin, if there is one: the gap is shown to be inside it, shown to be beyond it, or
            neither. It goes by the pair's own 90% limits, which is two one-sided tests at 5%.
    """

    a: str
    b: str
    difference: float
    low: float
    high: float
    p_value: float
    gap: float
    gap_low: float
    gap_high: float
    standing: Standing | None = None


@dataclass(frozen=True, kw_only=True)
class LevelMean:
    level: str
    n: int
    mean: float  # on the response's scale, like the 95% limits
    low: float
    high: float
    letters: str  # levels that share a letter do not differ at 5%


@dataclass(frozen=True, kw_only=True)
class Comparisons:
    """One factor's levels.

    Attributes:
        means: The highest first.
        pooled: Whether all runs are taken to scatter alike.
        more_runs: How many would settle every pair that is still open, if the gaps are as estimated. None if no pair
            is open, or a gap is too near the margin.
    """

    means: list[LevelMean]
    pairs: list[Pair]
    pooled: bool = True
    margin: float | None = None
    more_runs: int | None = None

    @property
    def standing(self) -> Standing | None:
        """Of all the levels together: equivalent if every pair is, and different if any is."""
        found = {pair.standing for pair in self.pairs}
        order: tuple[Standing, ...] = ("different", "cannot tell yet", "equivalent")
        return next((standing for standing in order if standing in found), None)


def compare_levels(
    data: Dataset, fit: Fit, name: str, scatter: Scatter | None = None, margin: float | None = None
) -> Comparisons:
    """Numeric factors are held at their means, and other labels and the blocks are averaged with equal weight.

    `scatter`, if given, must be of a fit of the same terms.
    """
    labels = [str(level) for level in fit.model.factors[name].levels]
    levels, size = _Levels(data, fit, name, scatter), len(labels)
    order = np.argsort(-levels.means, kind="stable")
    first, second = np.triu_indices(size, 1) if size <= MOST_LEVELS else (np.full(size - 1, order[0]), order[1:])
    found = levels.differences(first, second)
    ranges = np.sqrt(2) * np.abs(found.estimates) / np.where(found.errors > 0, found.errors, np.nan)
    p_values = np.where((found.errors == 0) & (found.estimates != 0), 0, range_tail(ranges, size, found.df))
    t = range_quantile(LEVEL, size, found.df) / np.sqrt(2)
    gaps, limits = levels.means[first] - levels.means[second], levels.gap_limits(first, second, found, t)
    standings: list[Standing | None] = [None] * len(first)
    more_runs = None
    if margin is not None:
        low, high = levels.gap_limits(first, second, found, stdtrit(found.df, 1 - LEVEL))
        inside, beyond = (-margin < low) & (high < margin), (low > margin) | (high < -margin)
        standings = np.select([inside, beyond], ["equivalent", "different"], "cannot tell yet").tolist()
        errors, still_open = (high - low) / 2 / stdtrit(found.df, 1 - LEVEL), ~inside & ~beyond
        more_runs = _more_runs(len(data), size, margin, gaps[still_open], errors[still_open], found.df[still_open])
    letters = [""] * size
    if size <= MOST_LEVELS and not np.isnan(p_values).any():
        place, apart = order.argsort(), p_values < LEVEL
        letters = letters_for(size, list(zip(place[first[apart]].tolist(), place[second[apart]].tolist(), strict=True)))
    own = np.column_stack([levels.means, *levels.mean_limits]).tolist()
    counts = np.bincount(levels.index, minlength=size).tolist()
    ends = found.estimates - t * found.errors, found.estimates + t * found.errors
    figures = np.column_stack([found.estimates, *ends, p_values, gaps, *limits]).tolist()
    keys = "difference", "low", "high", "p_value", "gap", "gap_low", "gap_high"
    return Comparisons(
        means=[
            LevelMean(level=labels[at], n=counts[at], mean=own[at][0], low=own[at][1], high=own[at][2], letters=word)
            for at, word in zip(order.tolist(), letters, strict=True)
        ],
        pairs=[
            Pair(a=labels[a], b=labels[b], standing=standing, **dict(zip(keys, row, strict=True)))
            for a, b, standing, row in zip(first.tolist(), second.tolist(), standings, figures, strict=True)
        ],
        pooled=scatter is None,
        margin=margin,
        more_runs=more_runs,
    )


class _Levels:
    """The adjusted means of one factor's levels."""

    def __init__(self, data: Dataset, fit: Fit, name: str, scatter: Scatter | None) -> None:
        self.fit, self.scatter, self.index = fit, scatter, data.runs.settings(name).astype(np.int64)
        self.rows = model_rows(data, fit.model, {name: fit.model.factors[name].grid()}, at_means=True)
        self.size = self.rows.shape[0]
        self.covariance = through(fit.covariance, self.rows)
        plain = contrasts(replace(fit, overdispersion=1), self.rows)  # the distribution's own limits allow for it
        self.own = plain if scatter is None else scatter.contrasts(dense(self.rows), np.arange(self.size))
        self.form = fit.distribution_at(self.rows).interval
        if scatter is not None:
            self.form = replace(self.form, df=self.own.df)
        self.counted = self._plain_counts(data, name)
        self.means = self.form.mean(self.own.estimates) if self.counted is None else np.divide(*self.counted)

    @property
    def mean_limits(self) -> tuple[Array, Array]:
        every = np.arange(self.size)
        return self._limits(every, stdtrit(np.broadcast_to(self.form.df, len(every)), 1 - LEVEL / 2))

    def differences(self, first: IntArray, second: IntArray) -> Contrasts:
        if self.scatter is not None:
            return self.scatter.contrasts(dense(self.rows), first, second)
        firsts, places = np.unique(first, return_inverse=True)
        shared = (self.covariance @ np.equal.outer(np.arange(self.size), firsts).astype(float))[second, places]
        own = self.covariance.diagonal()
        plain = Contrasts(
            estimates=self.own.estimates[first] - self.own.estimates[second],
            errors=np.sqrt(np.maximum(own[first] + own[second] - 2 * shared, 0)),
            df=self.fit.df_of(self.rows[first] - self.rows[second]) if self.fit.variance_error else self.own.df[first],
        )
        return allowing_for_dispersion(self.fit, plain)

    def gap_limits(self, first: IntArray, second: IntArray, found: Contrasts, t: Array) -> tuple[Array, Array]:
        """At `t` standard errors. Under a link, they are recovered from the two means' own limits (Zou and Donner
        2008), which for two plain rates is Newcombe's (1998) score interval."""
        gaps = self.means[first] - self.means[second]
        if self.form.link == "identity":
            return gaps - t * found.errors, gaps + t * found.errors
        (under_a, over_a), (under_b, over_b) = (np.abs(self._limits(at, t) - self.means[at]) for at in (first, second))
        a, b = self.form.inflation * self.own.errors[first], self.form.inflation * self.own.errors[second]
        tie = ((a**2 + b**2 - found.errors**2) / np.maximum(2 * a * b, 1e-300)).clip(-1, 1) * (self.counted is None)

        def reach(one: Array, other: Array) -> Array:
            return np.asarray(np.sqrt(np.maximum(one**2 + other**2 - 2 * tie * one * other, 0)))

        return gaps - reach(under_a, over_b), gaps + reach(over_a, under_b)

    def _limits(self, at: IntArray, t: Array) -> tuple[Array, Array]:
        """Of these levels' means: Wilson's (1927) for plain rates, which hold for a count of 0 too."""
        if self.counted is not None:
            passed, trials = (each[at] for each in self.counted)
            middle, reach = passed + t**2 / 2, t * np.sqrt(passed * (trials - passed) / trials + t**2 / 4)
            return np.maximum(middle - reach, 0) / (trials + t**2), (middle + reach) / (trials + t**2)
        form = replace(self.form, df=np.broadcast_to(self.form.df, self.size)[at])
        eta, errors = self.own.estimates[at], self.own.errors[at]
        return form.at_errors(-t, eta, errors), form.at_errors(t, eta, errors)

    def _plain_counts(self, data: Dataset, name: str) -> tuple[Array, Array] | None:
        """Each level's successes and trials, where the binomial holds and there is nothing to adjust for."""
        fit, results = self.fit, data.results
        alone = fit.model.terms == ((name,),) and not data.nuisance and not data.runs.random_terms
        binomial = self.form.link == "logit" and not fit.distribution.parameters and fit.overdispersion == 1
        if not (alone and binomial):
            return None
        trials = np.ones(len(data)) if results.trials is None else results.trials
        return np.bincount(self.index, results.low).astype(float), np.bincount(self.index, trials).astype(float)


def _more_runs(n_runs: int, n_levels: int, margin: float, gaps: Array, errors: Array, df: Array) -> int | None:
    """For the pair that is hardest to settle, and the same number for every level."""
    if not len(gaps) or not (errors > 0).all():
        return None
    at = int(np.argmin(np.abs(margin - np.abs(gaps)) / errors))
    total = runs_to_settle(n_runs, df[at], margin / errors[at], gaps[at] / errors[at], MOST_GROWTH * n_runs)
    return total and n_levels * math.ceil((total - n_runs) / n_levels)


def letters_for(n_levels: int, apart: list[tuple[int, int]]) -> list[str]:
    """Letters that two levels share unless they are `apart`: Piepho's (2004) insert-and-absorb method."""
    groups = [frozenset(range(n_levels))]
    for a, b in apart:
        kept = [group for group in groups if not (a in group and b in group)]
        halves = {group - {gone} for group in groups if a in group and b in group for gone in (a, b)}
        groups = kept + [half for half in halves if not any(half < other or half in kept for other in [*kept, *halves])]
    names = ("".join(word) for length in count(1) for word in product(ascii_lowercase, repeat=length))
    named = list(zip(names, sorted(groups, key=sorted), strict=False))
    joiner = " " if len(groups) > len(ascii_lowercase) else ""
    return [joiner.join(name for name, group in named if level in group) for level in range(n_levels)]
