"""Random terms for the families whose rows are independent: counts, proportions, lifetimes and censored results.

One term is integrated out by adaptive Gauss-Hermite quadrature (Liu and Pierce 1994), and several by Laplace's method.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from analysis.dataset import Dataset
from analysis.fitting.families.distribution import FamilyDistribution
from analysis.fitting.families.family import Family
from analysis.fitting.families.fitter import FamilyFitter
from analysis.fitting.families.marginal.fitter import MarginalFitter, Within
from analysis.fitting.families.marginal.laplace import Curvature, MarginalSurface, Mode
from analysis.fitting.families.rows import RowSurface
from analysis.fitting.likelihood.models import Columns, Solved, quietly
from analysis.fitting.likelihood.newton import predictors
from analysis.fitting.mixed.condensed import Condensed
from analysis.fitting.mixed.groups import Conditional, Groups
from analysis.fitting.mixed.model import LinearModel
from analysis.fitting.mixed.strata import KNOWN
from analysis.fitting.tails import log_f_tail
from studyspec.arrays import Array
from studyspec.multiplicity import LEVEL
from studyspec.runs import Results

NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(11)
NUDGE = 1e-5  # of eta, in the family's unit


class GroupedRows(MarginalSurface):
    depth = len(NODES)

    def __init__(self, family: Family, results: Results, groups: Groups) -> None:
        self.family, self.results, self.reach = family, results, family.reach
        plain, rough = RowSurface(family, results), family.rough_eta(results)
        shape = list(np.clip(family.rough_shape(results, 0 * rough + rough.mean()), plain.low, plain.high)[:, None])
        weight = float(np.mean(family.weight(results, rough, shape) * family.unit(shape) ** 2))
        super().__init__(groups, weight, plain.low, plain.high, unitless=family.discrete)

    def own(self, shapes: Array) -> list[Array]:
        """The family's shapes, as its methods take them."""
        return list(shapes[:, : self.n_own].T[:, :, None])

    def variances(self, shapes: Array) -> Array:
        return np.asarray(super().variances(shapes) * self.family.unit(self.own(shapes)) ** 2)

    def given_effects(self, eta: Array, shapes: Array, variances: Array) -> tuple[Array, Array, Curvature]:
        """A model whose curvatures leave the effects no peak takes the family's positive stand-ins."""
        shape = self.own(shapes)
        value, (slope, *_), ((bend, *_), *_) = self.family.slopes(self.results, eta, shape)
        curvature = Curvature(self.groups, -bend, variances)
        if (lost := np.isnan(curvature.log_size)).any():
            weights = np.where(lost[:, None], self.family.weight(self.results, eta, shape), -bend)
            curvature = Curvature(self.groups, weights, variances)
        return value.sum(axis=1), slope, curvature

    def _integrate(self, eta: Array, shapes: Array, start: Mode) -> tuple[Array, Array]:
        family, shape, variances = self.family, self.own(shapes), self.variances(shapes)
        effects, pull = self.mode(eta, shapes, start)
        at, nudge = eta + effects, NUDGE * family.unit(shape)
        value, slope, curvature = self.given_effects(at, shapes, variances)
        weights, nudged = family.weight(self.results, np.stack([at, at + nudge]), shape)
        same = np.array_equal(weights, curvature.weights)
        given = curvature.given if same else Conditional(self.groups, weights, variances)
        narrowing = -given.diagonal * (nudged - weights) / nudge / 2  # the slope of the log of the effects' SD
        if len(self.groups) > 1:
            total = value - (effects * pull).sum(axis=1) / 2 - given.log_size / 2
            return total, slope + curvature.shift(narrowing).pull

        level = self.groups.levels[0]
        group, sizes = level.cluster, np.bincount(level.cluster)
        means = level.sums(np.stack([effects, np.sqrt(given.diagonal)], axis=2)) / sizes[:, None]
        offsets = means[..., 1:] * NODES  # models by groups by nodes
        places = means[..., :1] + offsets
        rows = family.slopes(self.results, eta + places[:, group].transpose(2, 0, 1), shape)
        values, slopes = rows.value.transpose(1, 2, 0), rows.first[0].transpose(1, 2, 0)
        possible = np.isfinite(values + slopes)
        values, slopes = np.where(possible, values, -1e200), np.where(possible, slopes, 0)
        logs = level.sums(values) - places**2 / variances[..., None] / 2 + NODES**2 / 2
        top = logs.max(axis=2, keepdims=True)
        shares = np.exp(logs - top) * NODE_WEIGHTS / NODE_WEIGHTS.sum()
        total = (top[..., 0] + np.log(shares.sum(axis=2))).sum(axis=1) - given.log_size / 2
        shares /= shares.sum(axis=2, keepdims=True)
        # What moving and widening the nodes does. Both are 0 where the quadrature is exact.
        tilt = shares * (level.sums(slopes) - places / variances[..., None])
        shift, widening = (tilt.sum(axis=2) / sizes)[:, group], (1 + (tilt * offsets).sum(axis=2))[:, group]
        moved = curvature.shift(narrowing * widening + shift).pull - shift
        return total, (shares[:, group] * slopes).sum(axis=2) + moved


class GroupedFamilyFitter(MarginalFitter, FamilyFitter):
    surface: GroupedRows
    within: FamilyFitter

    @quietly
    def __init__(self, data: Dataset, family: Family) -> None:
        super().__init__(data, family)
        self.within, self.surface = FamilyFitter(data, family), GroupedRows(family, data.results, self.groups)
        self.n_shape += len(self.groups)

    def distribution_at(self, eta: Array, n_coefficients: float) -> FamilyDistribution:
        """Within a group."""
        return self.within.distribution_at(eta, n_coefficients)

    def _at(self, solved: Solved) -> tuple[Array, list[Array]]:
        eta, shape = super()._at(solved)
        bounds = zip(shape, self.surface.low, self.family.shapes, strict=False)
        return eta, [np.asarray(kind.low) if value <= low else value for value, low, kind in bounds]

    def _collapsed(self, shape: Array) -> bool:
        return super()._collapsed(shape[: self.surface.n_own])

    def _information(self, designs: Array, parameters: Array) -> Array:
        shapes = parameters[:, designs.shape[1] :]
        weights = self.family.weight(self.data.results, predictors(designs, parameters), self.surface.own(shapes))
        unit = np.reshape(self.family.unit(self.surface.own(shapes)), (-1, 1, 1))
        return Curvature(self.groups, weights, self.surface.variances(shapes)).information(designs) * unit**2

    def _rows_at(self, solved: Solved, eta: Array) -> tuple[Array, float, float]:
        family, arguments = self.family, (self.data.results, eta, self._at(solved)[1])
        scaled = family.wider is None  # pass or fail too, whose likelihood ratio is as eager as under a scale
        evidence = float(family.evidence(*arguments).sum()) if scaled else KNOWN
        return np.nan_to_num(family.weight(*arguments)), family.unit(arguments[2]).item() ** -2, evidence

    def _calibrated(self, top: Solved, models: Sequence[Columns]) -> Array:
        """A family that fixes its variance needs a second test to agree: the wider family's, if runs scatter more.

        Single passes and fails have no wider family. A crowded model nearly separates them, where the likelihood ratio
        is too eager, so theirs is the F test of the results as numbers, which is close to a permutation test.
        """
        log_p = super()._calibrated(top, models)
        doubtful = np.flatnonzero(log_p <= math.log(LEVEL)).tolist()
        if doubtful and self.family.wider is not None and self._dispersion(top) > 1:
            wider = self._wider._calibrated(self._wider._solution_of(top.columns), [models[at] for at in doubtful])
            log_p[doubtful] = np.fmax(log_p[doubtful], wider)
        elif doubtful and self.family.discrete and self.family.wider is None and not self.family.shapes:
            log_p[doubtful] = np.fmax(log_p[doubtful], self._as_numbers(top, [models[at] for at in doubtful]))
        return log_p

    def _as_numbers(self, top: Solved, models: Sequence[Columns]) -> list[float]:
        """ln p for dropping to each of the models, by REML."""
        linear, log_p = LinearModel(self._numbers, top.columns, len(self.data), np.ones(len(self.groups)), 1e-20), []
        for model in models:
            own = [place for place, column in enumerate(linear.columns) if column not in model]
            statistic, den_df = linear.test(np.array([own]), by_strata=True)
            log_p.append(float(log_f_tail(statistic, len(own), den_df)[0]))
        return log_p

    @cached_property
    def _numbers(self) -> Condensed:
        return Condensed(
            self.groups, np.column_stack([self._columns.T, self.data.results.low]), np.ones(len(self.data))
        )

    @cached_property
    def _wider(self) -> "GroupedFamilyFitter":
        return GroupedFamilyFitter(self.data, self.family.wider or self.family)

    def _dispersion(self, solved: Solved) -> float:
        """The scatter within the groups, over what the family allows."""
        working = self._working(solved)
        squares = self.family.pearson(self.data.results, working.eta, self._at(solved)[1])
        return float(squares.sum()) / (len(self.data) - working.spent)

    def _within_groups(self, solved: Solved, leverage: Array) -> Within:
        working, shape = self._working(solved), self._at(solved)[1]
        within = replace(self.distribution_at(working.eta, working.spent), shape=shape)
        extra = 1.0 if within.scatter.family is self.family else max(self._dispersion(solved), 1.0)
        plain = replace(solved, parameters=np.append(solved.coefficients, shape))
        return Within(
            distribution=within,
            residuals=within.residuals(self.data, working.eta, leverage),
            cautions=list(
                self._cautions(plain, within.scatter, self._calibration_at(working.eta, shape, working.spent))
            ),
            variance=self.family.unit(shape).item() ** 2 if self.family.gaussian else None,
            overdispersion=extra,
        )
