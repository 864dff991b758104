"""A family's distribution where groups differ: it predicts over all groups, and not for a middling one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, cast

import numpy as np
from scipy.special import ndtri, stdtrit

from analysis.fitting.families.cox import Survival
from analysis.fitting.families.distribution import quadrature
from analysis.fitting.fit import Capabilities, Distribution, Fit, Link
from analysis.fitting.interval import ByIntervalForm, IntervalForm
from studyspec.arrays import Array
from studyspec.runs import Results


class InGroup(Distribution, Protocol):
    """The distribution of a result in a given group."""

    def with_trials(self, trials: float) -> "InGroup": ...

    def of_each_row(self, results: Results, etas: Array) -> Array:
        """The log-likelihood of each of the results, at each row of `etas`."""


def over_groups(fit: Fit, variance: float, group_df: float, further: float = 0.0, design: Array | None = None) -> Fit:
    """The fit that predicts over all groups, from that for a middling one. See `OverGroups` for the arguments.

    A quantile lies further out over all groups, so its coefficients move along the constant of their `design`.
    """
    within, sd = cast("InGroup", fit.distribution), math.sqrt(variance)
    within = within.levelled(fit.eta, sd) if isinstance(within, Survival) else within
    over = OverGroups(within=within, variance=variance, group_df=group_df, df=fit.df, further=further)
    if design is None or over.capabilities.predicts != "quantile":
        return replace(fit, distribution=over)
    share, zero = over.parameters["quantile"], np.zeros(1)
    shift, own = (float(within.future_quantile(share, zero, zero + error)[0]) for error in (sd, 0))
    constant = np.linalg.lstsq(design, np.ones(len(design)))[0]
    return replace(
        fit,
        distribution=replace(over, shift=shift),
        coefficients=fit.coefficients + shift * constant,
        covariance=fit.covariance + 2 * (shift - own) ** 2 / group_df * np.outer(constant, constant),
        eta=fit.eta + shift,
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class OverGroups(ByIntervalForm):
    """Under a log link the groups' variance raises the mean by a factor. A share or a survival time has no such rule,
    and is averaged over the groups.

    Attributes:
        within: Of a result in a given group.
        variance: Of the sum of the random effects.
        group_df: With which that is known.
        df: Of a prediction's standard error; an array gives each row its own.
        further: The variance of a new group beyond what the fit's components say, which are estimated too low.
        shift: What eta holds beyond a middling group's linear predictor.
    """

    within: InGroup
    variance: float
    group_df: float
    df: float | Array
    further: float = 0.0
    shift: float = 0.0

    @property
    def name(self) -> str:
        return self.within.name

    @property
    def link(self) -> Link:
        return self.within.link

    @property
    def capabilities(self) -> Capabilities:
        return self.within.capabilities

    @property
    def parameters(self) -> Mapping[str, float]:
        return self.within.parameters

    @property
    def mean_factor(self) -> float:
        return self.interval.factor

    @cached_property
    def interval(self) -> IntervalForm:
        own = replace(self.within.interval, df=self.df)
        if own.link == "logit" or own.baseline is not None:
            return replace(own, group_sd=math.sqrt(self.variance))
        log_factor = min(self.variance / 2, 100) if own.link == "log" else 0.0
        doubt = own.factor_variance + 2 * log_factor**2 / self.group_df
        return replace(own, factor=own.factor * math.exp(log_factor), factor_variance=doubt)

    def with_df(self, df: Array) -> "OverGroups":
        return replace(self, df=df)

    def with_trials(self, trials: float) -> "OverGroups":
        return replace(self, within=self.within.with_trials(trials))

    def log_likelihood(self, results: Results, eta: Array) -> float:
        """Each row in a group of its own."""
        etas, weights = quadrature(eta - self.shift, np.sqrt(self.variance))
        logs = self.within.of_each_row(results, etas.T)
        return float(np.logaddexp.reduce(logs + np.log(weights)[:, None]).sum())

    def future_cdf(self, value: Array, eta: Array, std_error: Array) -> Array:
        return self.within.future_cdf(value, eta - self.shift, self._widened(std_error))

    def future_quantile(self, share: float, eta: Array, std_error: Array) -> Array:
        return self.within.future_quantile(share, eta - self.shift, self._widened(std_error))

    def _widened(self, std_error: Array) -> Array:
        """A normal error with the 95% limits of Student's."""
        return np.asarray(np.sqrt(std_error**2 + self.further) * stdtrit(self.df, 0.975) / ndtri(0.975))
