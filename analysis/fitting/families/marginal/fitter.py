"""What the fitters by marginal likelihood share.

Estimates and scores are the marginal likelihood's. With few groups that puts their variance too low, and a likelihood
ratio is far from χ². Both are mended as they would be exactly for a normal response, in the linear model that
approximates the likelihood at its peak.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from analysis.fitting.families.cox import CoxFitter
from analysis.fitting.families.fitter import FamilyFitter
from analysis.fitting.families.marginal.distribution import over_groups
from analysis.fitting.families.marginal.laplace import LEAST_SPREAD, MarginalSurface
from analysis.fitting.fit import Distribution, Fit, Score
from analysis.fitting.likelihood.fitter import NewtonFitter
from analysis.fitting.likelihood.models import Columns, Solved, quietly
from analysis.fitting.mixed.components import RESIDUAL, unknown_terms, variance_error
from analysis.fitting.mixed.condensed import Condensed
from analysis.fitting.mixed.fitter import Linearized, MixedFitter
from analysis.fitting.mixed.groups import Conditional
from analysis.fitting.mixed.strata import KNOWN, Doubt, Local, stratum_axes
from analysis.fitting.tails import log_f_tail
from studyspec.arrays import Array
from studyspec.notices import Text
from studyspec.terms import Term

LEAST_WEIGHT = 1e-4  # of the mean weight, so that rows fitted with certainty leave the design whole
FIRST_SPREAD = 1.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Working:
    """The linear model at a peak. Its residual variance is 1."""

    eta: Array  # with each group's likeliest effect
    weights: Array
    variances: Array
    table: Condensed  # its last column is the constant
    columns: Columns  # in `table`
    absent: Columns  # those of them that the likelihood is free of, as a restricted one is of all
    evidence: float  # the whole observations that measure the scale; `KNOWN` where the family fixes it

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def n_estimated(self) -> int:
        """The coefficients for which the likelihood makes no allowance."""
        return self.width - len(self.absent)

    def at(self, variances: Array) -> Local:
        columns = np.array([[*self.columns, -1]])
        return Local.at(self.table, self.table.triangles(columns), np.arange(1), variances[None], 1.0)

    @cached_property
    def local(self) -> Local:
        """Its restricted likelihood is the model's."""
        return self.at(self.variances)

    @cached_property
    def maximized(self) -> Local:
        """Its restricted likelihood stands for the one that was maximized."""
        return replace(self, columns=self.absent).local

    @cached_property
    def df(self) -> float:
        """Censoring costs the stratum within the groups its df, though never the last one."""
        between = float(self.local.information(KNOWN, True)[1].sum())
        return max(self.evidence - self.width, between + 0.5)

    @cached_property
    def doubts(self) -> tuple[Doubt, Doubt]:
        """Under the restricted likelihood, and under the maximized one."""
        return self.local.expected(self.df), self.maximized.expected(self.df + self.n_estimated)

    @cached_property
    def estimates(self) -> tuple[Array, Array, Array]:
        return self.local.estimates(self.width)

    @cached_property
    def spent(self) -> float:
        """The df that the coefficients and the groups' effects take between them."""
        return min(self.width + self.local.groups_df, len(self.eta) - 0.5)


class Within(NamedTuple):
    """How the results scatter within their groups."""

    distribution: Distribution
    residuals: tuple[Array, Array]  # as `quantile_residuals` gives them
    cautions: Sequence[Text]
    variance: float | None = None  # where they are normal on the scale of the link
    overdispersion: float = 1.0


class MarginalFitter(NewtonFitter, MixedFitter):
    """Comes before the class of `within` among a fitter's bases, and turns that into one with random terms."""

    surface: MarginalSurface
    within: FamilyFitter | CoxFitter  # the same likelihood without random terms
    absent: Columns = ()  # as in `Working`
    _last_fitted: Solved  # what the last `fit` rests on, which under separation is not the peak

    @abstractmethod
    def _rows_at(self, solved: Solved, eta: Array) -> tuple[Array, float, float]:
        """At an eta that holds the groups' effects: the rows' weights, their unit, and `Working.evidence`."""

    @abstractmethod
    def _within_groups(self, solved: Solved, leverage: Array) -> Within: ...

    def _restricted_covariance(self, solved: Solved, linear: Array) -> Array:
        """Of the coefficients, from that in the linear model."""
        return linear

    def quadratic_at(self, eta: Array) -> tuple[Array, Array]:
        """Given the random effects, which `eta` holds."""
        return self.within.quadratic_at(eta)

    @quietly
    def linearized(self, terms: Sequence[Term]) -> Linearized:
        fit = self.fit(terms)
        working = self._working(self._last_fitted)
        slope, weights = self.quadratic_at(working.eta)
        values = working.eta + slope / np.maximum(weights, working.weights)
        return Linearized(
            fit=fit,
            groups=self.groups,
            eta=working.eta,
            values=values,
            weights=working.weights,
            variances=working.variances,
            scaled=False,
        )

    def _table(self) -> Condensed:
        return self._unweighted

    @cached_property
    def _unweighted(self) -> Condensed:
        return self._condensed(self._columns, np.ones(len(self.data)))

    def _condensed(self, design: Array, weights: Array) -> Condensed:
        return Condensed(self.groups, np.column_stack([design.T, np.ones(len(weights))]), weights)

    def _cold_starts(self, designs: Array) -> Array:
        starts = self.within._cold_starts(designs)[:, : None if self.rugged else 1]
        return np.concatenate([starts, np.full((*starts.shape[:2], len(self.groups)), FIRST_SPREAD)], axis=2)

    @cached_property
    def _working(self) -> Callable[[Solved], Working]:
        return lru_cache(8)(self._working_at)

    def _working_at(self, solved: Solved) -> Working:
        design, shapes = self._design(solved.columns), solved.shape[None]
        eta = solved.coefficients @ design
        eta = eta + self.surface.mode(eta[None], shapes).effects[0]
        weights, unit, evidence = self._rows_at(solved, eta)
        weights = np.maximum(weights, LEAST_WEIGHT * max(weights.mean(), LEAST_WEIGHT * unit))
        return Working(
            eta=eta,
            weights=weights,
            variances=self.surface.variances(shapes)[0] * (solved.shape[self.surface.n_own :] > 1.001 * LEAST_SPREAD),
            table=self._condensed(design, weights),
            columns=tuple(range(len(design))),
            absent=self.absent,
            evidence=evidence,
        )

    def _calibrated(self, top: Solved, models: Sequence[Columns]) -> Array:
        """Within a stratum of N units that leaves ν df, a normal likelihood ratio is N·ln(1 + df·F/ν). So solved, F
        serves any family."""
        df, ratio = self._drops(top, models)
        if top.fault:
            return ratio
        # With equal weights: rows that this model fits with certainty have none, yet they tell against the others.
        peak, log_p = self._working(top), np.full(len(models), np.nan)
        working = replace(
            peak, table=self._unweighted, columns=top.columns, variances=peak.variances * peak.weights.mean()
        )
        _, covariance, slopes = working.estimates
        for at, model in enumerate(models):
            if own := [place for place, column in enumerate(top.columns) if column not in model]:
                block = covariance[:, own][:, :, own], slopes[:, :, own][..., own]
                left, units = (doubt.df_along(stratum_axes(*block), *block) for doubt in working.doubts)
                den_df = 1 / np.mean(1 / left)
                growth = np.expm1(np.minimum(ratio[at] / den_df / np.mean(np.fmax(units / left, 1)), 600))
                log_p[at] = log_f_tail(growth * den_df / df[at], df[at], den_df)
        return log_p

    def _restricted(self, solved: Solved) -> tuple[float, Array]:
        """The scale and the ratios after one step of Fisher's scoring from this peak to the restricted likelihood's."""
        working = self._working(solved)
        local, (doubt, _), width = working.local, working.doubts, working.n_estimated
        slopes, full = (own.information(KNOWN, True)[1][0] for own in (local, working.maximized))
        gradient = self.surface.expand(self._design(solved.columns)[None], solved.parameters[None]).gradient[0]
        at_zero = 2 * np.minimum(gradient[-len(slopes) :], 0) * (working.variances == 0)
        root = doubt.root[0] * ~unknown_terms(doubt)[:, None]
        step = root @ root.T @ (full - slopes + at_zero - slopes * width / doubt.df)
        step = np.maximum(step, -working.variances / local.units[0])
        scale = max(1 + (width - float(slopes @ step)) / doubt.df, 1.0)
        return scale, np.maximum(working.variances + local.units[0] * step / scale, working.variances / scale)

    def _leverages(self, solved: Solved) -> tuple[Array, Array]:
        """Of each row: on the coefficients, and on those and the groups' effects together."""
        working, design = self._working(solved), self._design(solved.columns).T
        given = Conditional(self.groups, working.weights[None], working.variances[None])
        left = design - given.times((design * working.weights[:, None])[None])[0]
        reach = left @ working.estimates[1][0] * working.weights[:, None]
        whole = (reach * left).sum(axis=1) + given.diagonal[0] * working.weights
        return (reach * design).sum(axis=1).clip(0, 1), np.minimum(whole, 1)

    def _finished(self, terms: Sequence[Term], solved: Solved, score: Score) -> Fit:
        self._last_fitted = solved
        working, places = self._working(solved), self._places(terms, solved)
        (scale, ratios), (leverage, whole) = self._restricted(solved), self._leverages(solved)
        within, df = self._within_groups(solved, whole), working.df
        if (extra := within.overdispersion) > 1:  # it lies within the groups, so what they vary in all stays as it was
            ratios = np.maximum(ratios - (extra - 1) * working.table.units(0 * ratios), 0) / extra
            scale, df = extra, max(len(self.data) - working.width, 1)
        local = working.at(ratios)
        doubt = local.expected(df)
        covariance = self._restricted_covariance(solved, scale * local.estimates(working.width)[1][0])

        sizes = np.where(unknown_terms(doubt), np.nan, working.variances)
        components = dict(zip(self.random, sizes.tolist(), strict=True))
        error = variance_error(local, scale, doubt, doubt, places, False)
        in_units = np.append(np.ones(len(ratios)), within.variance or 1 / working.weights.mean())
        error = replace(
            error, components=error.components * in_units, component_root=error.component_root * in_units[:, None]
        )
        fit = Fit(
            model=self.data.candidates.with_terms(terms),
            distribution=within.distribution,
            score=score,
            coefficients=places @ solved.coefficients,
            covariance=places @ covariance @ places.T,
            df=doubt.df,
            eta=solved.coefficients @ self._design(solved.columns),
            residuals=within.residuals[0],
            sure_residuals=within.residuals[1],
            leverage=leverage,
            variance_components=components | ({} if within.variance is None else {RESIDUAL: within.variance}),
            variance_error=error,
            cautions=(*within.cautions, *self._variance_cautions(terms, components)),
        )
        df = float(np.fmin(fit.df_of(self.data.design(terms).mean(axis=0, keepdims=True))[0], len(self.data)))
        variance = float(working.variances.sum())
        return over_groups(replace(fit, df=df), variance, df, further=max(scale * float(ratios.sum()) - variance, 0.0))
