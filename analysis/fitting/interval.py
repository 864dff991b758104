"""How a family gets from a linear predictor and its standard error to a mean and its limits, stated as plain numbers.

Every family declares one `IntervalForm`. Python evaluates it here, the report in static/model.js, and the results
workbook in its calculator's formulas.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import expit, stdtrit

from studyspec.arrays import Array

LARGEST_ETA = 300.0  # so that a mean and its square stay finite however far one extrapolates


@dataclass(frozen=True, kw_only=True, eq=False)
class Baseline:
    """A survival curve in steps. The mean is the area under exp(−hazard × exp(eta)), and so falls as eta rises."""

    hazards: Array  # cumulative, over each span of time
    spans: Array
    variances: Array  # of the log of each hazard

    def mean(self, eta: Array) -> Array:
        parts = np.array_split(np.ravel(eta), 1 + np.size(eta) * len(self.spans) // 2_000_000)
        areas = [np.exp(-np.outer(np.exp(part), self.hazards)) @ self.spans for part in parts]
        return np.concatenate(areas).reshape(np.shape(eta))

    def variance(self, eta: Array) -> Array:
        """What the curve's own error adds to that of eta, taken at the median time."""
        place = np.searchsorted(self.hazards, math.log(2) * np.exp(-eta))
        return np.asarray(self.variances[np.minimum(place, len(self.variances) - 1)])


@dataclass(frozen=True, kw_only=True, eq=False)
class IntervalForm:
    """The mean is `factor` × the inverse link of eta. Its limits are the mean at

        eta ± t(df) × √((inflation × standard error)² + variance_per_df / df),

    widened on the log scale by t × √factor_variance.
    """

    link: Literal["identity", "log", "logit"]
    df: float | Array  # an array gives each row its own
    factor: float = 1.0
    inflation: float = 1.0
    variance_per_df: float = 0.0
    factor_variance: float = 0.0  # of the log of `factor`, where that was estimated too
    run_variance: float | None = None  # where one run is normal about eta on the scale of the link; else None
    baseline: Baseline | None = None  # takes the place of the link
    group_sd: float = 0.0  # the mean is averaged over groups that shift eta by so much

    @cached_property
    def groups(self) -> tuple[Array, Array]:
        """Shifts of eta that stand for all groups, and their shares: the trapezoid rule, good to five digits."""
        step = 0.8 / max(self.group_sd, 1)
        count = math.ceil(5 / step) if self.group_sd else 0
        places = step * np.arange(-count, count + 1)
        shares = np.exp(-(places**2) / 2)
        return self.group_sd * places, shares / shares.sum()

    def mean(self, eta: Array) -> Array:
        if self.link == "identity":
            return eta
        if not self.group_sd:
            return self._mean_in_group(eta)
        return np.asarray(self._mean_in_group(np.add.outer(eta, self.groups[0])) @ self.groups[1])

    def _mean_in_group(self, eta: Array) -> Array:
        eta = np.clip(eta, -LARGEST_ETA, LARGEST_ETA)
        if self.baseline is not None:
            return self.baseline.mean(eta)
        return np.asarray(self.factor * (np.exp(eta) if self.link == "log" else expit(eta)))

    def limit(self, share: float, eta: Array, std_error: Array) -> Array:
        """A confidence limit of the mean: the shares 0.025 and 0.975 give the 95% interval."""
        return self.at_errors(stdtrit(self.df, share), eta, std_error)

    def at_errors(self, t: Array | float, eta: Array, std_error: Array) -> Array:
        """The limit that lies `t` standard errors above the mean."""
        with np.errstate(all="ignore"):
            variance = (self.inflation * std_error) ** 2 + np.divide(self.variance_per_df, self.df)
            if self.baseline is not None:
                own = self.baseline.variance(np.clip(eta, -LARGEST_ETA, LARGEST_ETA))
                return self.mean(eta - t * np.sqrt(variance + own))
            limit = self.mean(eta + t * np.sqrt(variance))
            if not self.factor_variance:
                return limit
            mean = self.mean(eta)
            limit = mean * np.exp(np.sign(t) * np.sqrt(np.log(limit / mean) ** 2 + t * t * self.factor_variance))
            return np.asarray(np.minimum(limit, 1) if self.link == "logit" else limit)


class ByIntervalForm(ABC):
    """A distribution whose mean and confidence limits are those of the form that it declares."""

    @property
    @abstractmethod
    def interval(self) -> IntervalForm: ...

    def mean(self, eta: Array) -> Array:
        return self.interval.mean(eta)

    def mean_quantile(self, share: float, eta: Array, std_error: Array) -> Array:
        return self.interval.limit(share, eta, std_error)
