"""A family with its fitted shape: means, intervals and residuals on the response's own scale."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from analysis.dataset import Dataset
from analysis.fitting.families.censoring import Censored
from analysis.fitting.families.continuous import Located
from analysis.fitting.families.family import Family, Shapes, trials_of, unlinked
from analysis.fitting.families.residuals import quantile_residuals
from analysis.fitting.fit import Capabilities, Link
from analysis.fitting.interval import ByIntervalForm, IntervalForm
from analysis.fitting.likelihood.models import quietly
from studyspec.arrays import Array
from studyspec.runs import Results

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
LARGEST_EXPONENT = 300.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Scatter:
    """How a future result scatters: often a little more than the fit says, which has used up degrees of freedom."""

    family: Family
    shape: Shapes
    df: float = math.inf  # of the estimated scale
    inflation: float = 1.0  # of standard errors, under overdispersion


@dataclass(frozen=True, kw_only=True, eq=False)
class FamilyDistribution(ByIntervalForm):
    family: Family
    shape: Shapes
    scatter: Scatter
    trials: float = 1.0  # of a future run
    factor_variance: float = 0.0  # what estimating `mean_factor` adds to the variance of the log of a mean

    @property
    def name(self) -> str:
        return self.family.name

    @property
    def link(self) -> Link:
        return self.family.link

    @property
    def mean_factor(self) -> float:
        return self.family.mean_factor(self.shape)

    @property
    def parameters(self) -> dict[str, float]:
        return self.family.parameters(self.shape)

    @property
    def capabilities(self) -> Capabilities:
        return self.family.capabilities

    @property
    def interval(self) -> IntervalForm:
        return IntervalForm(
            link=self.link,
            df=self.scatter.df,
            factor=self.mean_factor,
            inflation=self.scatter.inflation,
            factor_variance=self.factor_variance,
        )

    def with_trials(self, trials: float) -> "FamilyDistribution":
        return replace(self, trials=trials) if self.family.support == "successes" else self

    def log_likelihood(self, results: Results, eta: Array) -> float:
        return float(self.of_each_row(results, eta[None]).sum())

    @quietly
    def of_each_row(self, results: Results, etas: Array) -> Array:
        family = Censored(self.family) if isinstance(self.family, Located) and results.censored.any() else self.family
        return np.fmax(family.slopes(results, self._tame(etas), self.shape).value, -1e100)

    @quietly
    def future_cdf(self, value: Array, eta: Array, std_error: Array) -> Array:
        if self.family.support == "successes":
            value = value * self.trials + 1e-9
        chance = self._mixed_cdf(value, eta, std_error)
        return chance if math.isinf(self._tail_df) else np.asarray(stdtr(self._tail_df, ndtri(chance)))

    @quietly
    def future_quantile(self, share: float, eta: Array, std_error: Array) -> Array:
        share = float(ndtr(stdtrit(self._tail_df, share)))
        eta, std_error = np.broadcast_arrays(self._tame(eta), std_error)
        if self.family.discrete:
            value = self._least_count(share, eta, std_error) / self.trials
        else:
            width = np.hypot(self.scatter.family.unit(self.scatter.shape), std_error)
            whole = self.mean_factor if self.link == "logit" else 1
            low, high = np.full(eta.shape, -12.0), np.full(eta.shape, 12.0)
            for _ in range(32):
                middle = (low + high) / 2
                value = whole * unlinked(self.link, self._tame(eta + width * np.sinh(middle)))
                short = self._mixed_cdf(value, eta, std_error) < share
                low, high = np.where(short, middle, low), np.where(short, high, middle)
            if self.family.support == "nonnegative":
                value = np.where(low == -12, 0, value)
        return np.where(np.isfinite(eta + std_error), value, np.nan)

    @quietly
    def residuals(self, data: Dataset, eta: Array, leverage: Array) -> tuple[Array, Array]:
        """As `quantile_residuals` gives them; those of exact measurements are studentized too."""
        results, family = data.results, self.scatter.family
        shape = self.shape if family is self.family and (family.discrete or family.rugged) else self.scatter.shape
        under = np.where(results.low == 0, -1, results.low) if family.support == "nonnegative" else results.low
        ends = (family.cdf(end, eta, shape, trials_of(results)) for end in (under - family.discrete, results.high))
        drawn, sure = quantile_residuals(data, *ends)
        measured = ~results.censored & (family.support in ("real", "positive", "proportion") and not family.rugged)
        spread = np.where(measured, np.sqrt(np.where(leverage < 1 - 1e-9, 1 - leverage, np.nan)), 1)
        return drawn / spread, sure / spread

    @cached_property
    def _tail_df(self) -> float:
        """An estimated scale makes tails heavier, as t is to the normal. The Cauchy's are heavy enough."""
        return math.inf if self.capabilities.resists_outliers else max(self.scatter.df, 2)

    def _tame(self, eta: Array) -> Array:
        return eta if self.link == "identity" else np.clip(eta, -LARGEST_EXPONENT, LARGEST_EXPONENT)

    def _mixed_cdf(self, value: Array, eta: Array, std_error: Array) -> Array:
        etas, weights = quadrature(eta, self.scatter.inflation * std_error)
        arguments = np.asarray(value)[..., None], self._tame(etas), self.scatter.shape, np.array(self.trials)
        return np.asarray((self.scatter.family.cdf(*arguments) @ weights).clip(0, 1))

    def _least_count(self, share: float, eta: Array, std_error: Array) -> Array:
        """Bisection on a log scale, which takes as few steps for millions as for tens."""
        most = self.trials if self.family.support == "successes" else 1e15
        low, high = np.full(eta.shape, -1.0), np.full(eta.shape, most)
        while (wide := high - low > 1 + 1e-9 * high).any():
            middle = np.floor(np.sqrt((low + 2) * (high + 2)) - 2).clip(low + wide, high - 1)
            short = self._mixed_cdf(middle, eta, std_error) < share
            low, high = np.where(short & wide, middle, low), np.where(~short & wide, middle, high)
        return high


def quadrature(eta: Array, std_error: Array | float) -> tuple[Array, Array]:
    """Where eta may truly lie, on a new last axis, and the weights of those places."""
    return np.asarray(eta)[..., None] + np.asarray(std_error)[..., None] * NODES, WEIGHTS / WEIGHTS.sum()
