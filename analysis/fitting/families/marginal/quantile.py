"""Quantile regression with random intercepts.

The check loss, smoothed as in Fasiolo and others (2021), serves as a likelihood: it scores each model and places its
groups. No results truly follow it, so it says nothing sound of errors or variances. Those come from REML on Huber's
(1973) pseudo-observations, in which each result has moved to where least squares weighs it as that loss does. So each
stratum has its own error, whatever the shape of the noise.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.special import betainc, betaln, expit, log_expit, ndtri

from analysis.dataset import Dataset
from analysis.fitting.families.continuous import LocationScale
from analysis.fitting.families.family import Shapes, Support
from analysis.fitting.families.marginal.distribution import over_groups
from analysis.fitting.families.marginal.rows import GroupedFamilyFitter
from analysis.fitting.families.quantile import Empirical, extreme_quantile
from analysis.fitting.families.special import Curve
from analysis.fitting.fit import Fit, Link, Score, Scored, TermTest
from analysis.fitting.likelihood.models import quietly
from analysis.fitting.mixed import Reml
from analysis.fitting.mixed.components import RESIDUAL
from analysis.fitting.mixed.condensed import Condensed
from analysis.fitting.mixed.fitter import Linearized, MixedFitter
from studyspec.arrays import Array
from studyspec.runs import Results
from studyspec.terms import Term

# See `_smoothing`. Set by benchmarks/random_error_rates.py.
BY_SHARE_SPENT, BY_ROUNDING, LEAST_SMOOTHING = 0.45, 1.5, 0.15


class SmoothedCheck(LocationScale):
    """The generalized logistic whose tails are the asymmetric Laplace's. Its scale is about the SD of normal noise."""

    name = "quantile"
    link: Link = "identity"
    support: Support = "real"

    def __init__(self, results: Results, quantile: float, smoothing: float) -> None:
        super().__init__(results)
        self._width, self._rate = smoothing, smoothing / _normal_density_at(quantile)
        self._above, self._below = quantile * self._rate, (1 - quantile) * self._rate  # the tails' rates

    def standard(self, z: Array) -> Curve:
        u, constant = z / self._width, betaln(self._above, self._below) + math.log(self._width)
        pull = self._rate * expit(-u)
        value = self._rate * log_expit(u) - self._above * u - constant
        return value, (pull - self._above) / self._width, -pull * expit(u) / self._width**2

    def log_tails(self, residual: Array, shape: Shapes) -> tuple[Array, Array]:
        u, rates = residual / self.unit(shape) / self._width, (self._below, self._above)
        return np.log(betainc(*rates, expit(u))), np.log(betainc(*rates[::-1], expit(-u)))

    def weight(self, results: Results, eta: Array, shape: Shapes) -> Array:
        """The expected curvature, since the observed one is all in the few runs near the quantile."""
        return np.ones(np.shape(eta)) / self.unit(shape) ** 2


class _Likelihood(GroupedFamilyFitter):
    @quietly
    def pseudo_results(self, terms: Sequence[Term]) -> Array:
        """The results themselves, where the model has no fit."""
        if (solved := self._solution(terms)).fault:
            return self.data.results.low
        working = self._working(solved)
        return working.eta + self.pseudo_residuals(working.eta, self._at(solved)[1], working.spent)

    def pseudo_residuals(self, eta: Array, shape: Shapes, spent: float) -> Array:
        """The `spent` df draw results to where the loss bends. Huber's factor allows for that once in the slopes, and
        is taken once more for the mean bend."""
        _, (slope, *_), ((bend, *_), *_) = self.family.slopes(self.data.results, eta, shape)
        return np.asarray(slope / -bend.mean() * (1 + spent / len(eta) * bend.var() / bend.mean() ** 2) ** 2)

    @quietly
    def placed(self, terms: Sequence[Term]) -> tuple[Array, float]:
        """The fit with each group's likeliest effect, and the df that it spends."""
        working = self._working(self._sound(terms))
        return working.eta, working.spent

    @quietly
    def quadratic_at(self, eta: Array) -> tuple[Array, Array]:
        residuals = self.pseudo_residuals(eta, list(self.within._best_shape(eta)[1]), 0)
        weight = 1 / max(float(residuals.var()), 1e-200)
        return weight * residuals, np.full(len(eta), weight)


class GroupedQuantileFitter(MixedFitter):
    """Its fits are of the quantile over all groups."""

    capabilities = Empirical.capabilities

    def __init__(self, data: Dataset, quantile: float) -> None:
        self.data, self.quantile = data, quantile
        smoothing = _smoothing(Reml(data, groups=self.groups), quantile)
        self._likelihood = _Likelihood(data, SmoothedCheck(data.results, quantile, smoothing))
        self.quadratic_at, self._reml_of = self._likelihood.quadratic_at, lru_cache(16)(self._new_reml)

    def score(self, terms: Sequence[Term]) -> Score:
        return self._likelihood.score(terms)

    def entry(self, terms: Sequence[Term], candidates: Sequence[Term]) -> Array:
        return self._reml(terms).entry(terms, candidates)

    def tests(self, terms: Sequence[Term]) -> dict[str, TermTest]:
        return self._reml(terms).tests(terms)

    def calibrated_tests(self, terms: Sequence[Term]) -> dict[str, TermTest]:
        return self._reml(terms).calibrated_tests(terms)

    def calibrated_log_p(self, terms: Sequence[Term], smaller: Sequence[Scored]) -> Array:
        return self._reml(terms).calibrated_log_p(terms, smaller)

    def distribution_at(self, eta: Array, n_coefficients: float) -> Empirical:
        """Within a group. The df that were spent have drawn the results towards their middle, not to the quantile."""
        residuals, df = self.data.results.low - eta, max(len(eta) - n_coefficients, 1)
        middle = np.median(residuals)
        return Empirical.of(middle + (residuals - middle) * math.sqrt(len(eta) / df), self.quantile, df)

    @quietly
    def fit(self, terms: Sequence[Term]) -> Fit:
        eta, spent = self._likelihood.placed(terms)
        linear, within = self._reml(terms).fit(terms, residual=False), self.distribution_at(eta, spent)
        fit = replace(
            linear,
            distribution=within,
            score=self.score(terms),
            residuals=within.standardized(self.data.results.low - eta),
            cautions=(*extreme_quantile(self.data, self.quantile), *linear.cautions),
        )
        variance = float(np.nansum(list(fit.variance_components.values())))
        return over_groups(fit, variance, fit.df, design=self.data.design(terms))

    def linearized(self, terms: Sequence[Term]) -> Linearized:
        fit, linear = self.fit(terms), self._reml(terms).linearized(terms)
        noise = max(linear.fit.variance_components[RESIDUAL], 1e-200)
        return replace(
            linear,
            fit=fit,
            eta=self._likelihood.placed(terms)[0],
            values=linear.values + fit.eta - linear.fit.eta,
            weights=linear.weights / noise,
            variances=linear.variances * noise,
            scaled=False,
        )

    def _table(self) -> Condensed:
        return self._likelihood._table()

    def _reml(self, terms: Sequence[Term]) -> Reml:
        return self._reml_of(frozenset(terms))

    def _new_reml(self, terms: frozenset[Term]) -> Reml:
        return Reml(self.data, self._likelihood.pseudo_results(list(terms)), self.groups)


def _smoothing(pilot: Reml, quantile: float) -> float:
    """The scale, in SDs, of the logistic noise that smooths the loss. Less follows the quantile more closely. But a fit
    that spends a large share of its runs draws them to a sharp bend, as rounding does, and then seems too sure."""
    data = pilot.data
    model = pilot.model(data.estimable_of(term for term in data.candidates.terms if len(term) == 1))
    spent = 2 * len(model.columns) - 1 + model.best.groups_df  # with as many further terms as main effects
    rounded = data.rounding_variance / np.fmax(model.residual_variance, data.rounding_variance)
    sharpest = max(BY_SHARE_SPENT * min(spent / len(data), 1) / _normal_density_at(quantile), LEAST_SMOOTHING)
    return math.hypot(sharpest, BY_ROUNDING * math.sqrt(rounded))


def _normal_density_at(quantile: float) -> float:
    return math.exp(-(ndtri(quantile) ** 2) / 2) / math.sqrt(2 * math.pi)
