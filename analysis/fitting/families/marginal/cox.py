"""Cox's model with Gaussian frailties, by Laplace's method on the partial likelihood (Ripatti and Palmgren 2000).

The curvature in eta is diagonal less M'M, where each event's row of M holds the shares of those at risk. Those rows
change smoothly, so a few polynomials in time stand for them all, and the cost is linear in the runs and groups.
"""

from functools import cached_property

import numpy as np

from analysis.dataset import Dataset
from analysis.fitting.families.cox import CoxFitter, PartialLikelihood, Survival
from analysis.fitting.families.marginal.fitter import MarginalFitter, Within
from analysis.fitting.families.marginal.laplace import Curvature, MarginalSurface, Mode
from analysis.fitting.likelihood.models import Solved
from analysis.fitting.likelihood.newton import Expansion, positive_inverse, predictors
from analysis.fitting.mixed.groups import Groups
from studyspec.arrays import Array

# Polynomials times runs: up to 64 runs there is one for each event, which is exact. Eight keep errors within 2%.
CELLS, FEWEST_POLYNOMIALS = 4096, 8


class RiskSets(Curvature):
    """The partial likelihood's curvature, by Woodbury's identity. `basis` has orthonormal rows over the events."""

    def __init__(
        self, groups: Groups, partial: PartialLikelihood, basis: Array, risks: tuple[Array, Array], variances: Array
    ) -> None:
        self._partial, self._basis, (self._risk, self._totals) = partial, basis, risks
        super().__init__(groups, self._risk * partial.exposure(1 / self._totals), variances)
        self._shares = self._risk[:, None] * partial.exposure(basis / self._totals[:, None])
        self._covered = self.given.times(self._shares.mT)
        left = np.eye(len(basis)) - self._shares @ self._covered
        sign, log_size = np.linalg.slogdet(left)
        sound = np.isfinite(log_size) & (sign > 0)
        self._inverse = np.linalg.inv(np.where(sound[:, None, None], left, np.eye(len(basis))))
        self.log_size = np.where(sound, self.log_size + log_size, np.nan)

    def bend(self, columns: Array) -> Array:
        return np.asarray(super().bend(columns) - self._shares.mT @ (self._shares @ columns))

    def cover(self, columns: Array) -> Array:
        return np.asarray(super().cover(columns) + self._covered @ (self._inverse @ (self._covered.mT @ columns)))

    def narrowing(self) -> Array:
        """The slope of −`log_size`/2 by each row's eta."""
        partial, risk, totals = self._partial, self._risk, self._totals
        reach = self._inverse @ self._covered.mT  # M times the covariance
        variances = self.given.diagonal + (reach * self._covered.mT).sum(axis=1)
        crossed = (self._basis * partial.risk_sums(reach * risk[:, None])).sum(axis=1)
        through_totals = risk * partial.exposure((crossed - partial.risk_sums(variances * risk) / 2) / totals**2)
        return np.asarray((reach * self._shares).sum(axis=1) - variances * self.weights / 2 - through_totals)

    def exact_pull(self, slopes: Array) -> Array:
        """The pull of `shift`, mended by a step or two for what the polynomials leave out of the curvature."""
        partial, risk, totals = self._partial, self._risk, self._totals
        effects, pull = self.shift(slopes)
        for _ in range(2 * (len(self._basis) < totals.shape[1])):
            bent = self.weights * effects - risk * partial.exposure(partial.risk_sums(risk * effects) / totals**2)
            more = self.shift(slopes - pull - bent)
            effects, pull = effects + more.effects, pull + more.pull
        return pull


class Frailty(MarginalSurface):
    """The mean of eta is pinned as in `PartialLikelihood`."""

    def __init__(self, partial: PartialLikelihood, groups: Groups) -> None:
        super().__init__(groups, float(partial.died.mean()), partial.low, partial.high, unitless=True)
        self.partial, self.reach = partial, partial.reach
        self._basis = _polynomials(partial, max(CELLS // groups.n_rows, FEWEST_POLYNOMIALS))
        self.depth = len(self._basis)

    def given_effects(self, eta: Array, shapes: Array, variances: Array) -> tuple[Array, Array, RiskSets]:
        value, risk, totals = self.partial.at(eta)
        curvature = RiskSets(self.groups, self.partial, self._basis, (risk, totals), variances)
        return value, self.partial.died - curvature.weights, curvature

    def _integrate(self, eta: Array, shapes: Array, start: Mode) -> tuple[Array, Array]:
        (effects, pull), level = self.mode(eta, shapes, start), eta.mean(axis=1)
        value, slope, curvature = self.given_effects(eta + effects, shapes, self.variances(shapes))
        total = value - ((effects * pull).sum(axis=1) + curvature.log_size + level**2) / 2
        return total, slope + curvature.exact_pull(curvature.narrowing()) - level[:, None] / eta.shape[1]

    def expand(self, designs: Array, parameters: Array) -> Expansion:
        found, width = super().expand(designs, parameters), designs.shape[1]
        found.information[:, :width, :width] += _pin(designs)
        return found


def _polynomials(partial: PartialLikelihood, count: int) -> Array:
    """Orthonormal polynomials over the events, in the root of the number at risk: rows change faster as that falls."""
    place = np.sqrt(partial.risk_sums(np.ones(len(partial.order))))
    place = 2 * (place - place.min()) / max(np.ptp(place), 1e-9) - 1
    return np.asarray(np.linalg.qr(np.polynomial.chebyshev.chebvander(place, min(count, len(place)) - 1))[0].T)


def _pin(designs: Array) -> Array:
    centre = designs.mean(axis=2)
    return np.asarray(centre[:, :, None] * centre[:, None])


class FrailtyFitter(MarginalFitter, CoxFitter):
    surface: Frailty
    within: CoxFitter
    absent = (-1,)  # the constant

    def __init__(self, data: Dataset) -> None:
        super().__init__(data)
        self.within, self.surface = CoxFitter(data), Frailty(self.partial, self.groups)
        self.n_shape += len(self.groups)

    def _information(self, designs: Array, parameters: Array) -> Array:
        eta, shapes = predictors(designs, parameters), parameters[:, designs.shape[1] :]
        eta = eta + self.surface.mode(eta, shapes).effects
        curvature = self.surface.given_effects(eta, shapes, self.surface.variances(shapes))[2]
        return curvature.information(designs) + _pin(designs)

    def _rows_at(self, solved: Solved, eta: Array) -> tuple[Array, float, float]:
        return self.quadratic_at(eta)[1], 1.0, self._n_events

    @cached_property
    def _n_events(self) -> float:
        return float(self.partial.died.sum())

    def _restricted_covariance(self, solved: Solved, linear: Array) -> Array:
        """The linear model takes the baseline's shape for known, and holds the error in its level, which `Survival`
        adds for itself."""
        working, design = self._working(solved), self._design(solved.columns)
        constant = positive_inverse(design @ design.T) @ design.sum(axis=1)
        centring = np.eye(len(design)) - np.outer(constant, design.mean(axis=1))
        values, vectors = np.linalg.eigh(self._covariance(solved) - centring @ working.estimates[1][0] @ centring.T)
        further = vectors * values.clip(0) @ vectors.T
        return np.asarray(linear + further - np.outer(constant, constant) / working.weights.sum())

    def _within_groups(self, solved: Solved, leverage: Array) -> Within:
        survival = Survival(self.data.results, self._working(solved).eta)
        return Within(distribution=survival, residuals=survival.residuals(self.data), cautions=self._cautions())
