"""What the search is asked: a model, a region, a criterion, and the structure of the runs."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from studyspec.aliasing import new_directions
from studyspec.arrays import Array, BoolArray, IntArray
from studyspec.model import Model
from studyspec.options import Optimality
from studyspec.region import Region

RECODING_POINTS = 256


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """A unit is one run, or several identical runs that stay together. A whole plot's units are consecutive."""

    model: Model
    region: Region
    criterion: Optimality
    given: Array  # by unit: its settings where they are fixed, else NaN
    copies: IntArray  # by unit
    block: IntArray  # by unit
    nuisance: Array  # by unit: the columns of fixed effects that are no part of the criterion
    plot: IntArray | None = None  # by unit, from 0 and rising
    variance_ratio: float = 1

    @cached_property
    def movable(self) -> BoolArray:
        return np.isnan(self.given[:, 0])

    @property
    def width(self) -> int:
        return self.model.width + int(self.nuisance.shape[1])

    @cached_property
    def plots(self) -> IntArray:
        return np.arange(len(self.given)) if self.plot is None else self.plot

    @cached_property
    def shrink(self) -> Array:
        """By plot, the c in V⁻¹ = I − c·11'."""
        ratio = 0.0 if self.plot is None else self.variance_ratio
        return np.asarray(ratio / (1 + ratio * np.bincount(self.plots, self.copies)), dtype=float)

    @cached_property
    def pool(self) -> Array:
        """Feasible, dialable points all over the region."""
        return self.region.settings(max(RECODING_POINTS, 4 * self.model.width))

    @cached_property
    def scaling(self) -> Array:
        """By factor, the centre and half-range by which the search codes it.

        Narrow components make X'X nearly singular, so they become pseudo-components if that is the same model.
        """
        scaling = np.array([factor.scaling for factor in self.region.factors])
        if self.region.mixture.any():
            shifted, lows = scaling.copy(), self.region.low[self.region.mixture]
            shifted[self.region.mixture] = np.column_stack([lows, np.full(len(lows), 1 - lows.sum())])
            basis = new_directions(self._columns(self.pool, shifted), np.empty((len(self.pool), 0)))
            if not new_directions(self.model.matrix(self.pool), basis).size:
                return shifted
        return scaling

    def rows(self, points: Array) -> Array:
        return np.hstack([self._columns(points, self.scaling), self.nuisance])

    def information(self, points: Array, units: BoolArray | None = None) -> Array:
        """X'V⁻¹X, from all units or from these, which make up entire plots."""
        rows = self.rows(points)
        weighted = rows * (self.copies if units is None else self.copies * units)[:, None]
        totals = np.add.reduceat(weighted, np.flatnonzero(np.diff(self.plots, prepend=-1)))
        return np.asarray(weighted.T @ rows - totals.T @ (self.shrink[:, None] * totals))

    @cached_property
    def typical(self) -> Array:
        """The information in one random run. A little of it lets the search work its way out of a singular start."""
        columns, typical = self._columns(self.pool, self.scaling), np.eye(self.width)
        gram = columns.T @ columns / len(columns)
        typical[: len(gram), : len(gram)] = gram + 1e-9 * np.diag(gram.diagonal())
        return typical

    @cached_property
    def weights(self) -> Array:
        """L, where the I and A criteria are trace(L·M⁻¹). Empty for D."""
        if self.criterion == "D":
            return np.empty((0, 0))
        own = self.region.moments(self.model) if self.criterion == "I" else np.eye(self.model.width)
        if self.region.mixture.any():
            columns = self.model.matrix(self.pool)
            lengths = np.linalg.norm(columns, axis=0)
            change = np.linalg.lstsq(columns / lengths, self._columns(self.pool, self.scaling))[0] / lengths[:, None]
            own = change.T @ own @ change
        return np.pad(own, (0, self.nuisance.shape[1]))

    def loss(self, points: Array) -> float:
        """The log of the criterion, lower being better: 0.01 apart is 1% in efficiency. Infinite if singular."""
        information = self.information(points)
        scale = np.sqrt(np.maximum(information.diagonal(), 1e-200))
        values, vectors = np.linalg.eigh(information / np.outer(scale, scale))
        if values[0] <= 1e-13 * values[-1] or (information.diagonal() <= 1e-20 * self.typical.diagonal()).any():
            return math.inf
        if self.criterion == "D":
            return float(-(np.log(values).sum() + 2 * np.log(scale).sum()) / self.model.width)
        root = vectors / np.sqrt(values) / scale[:, None]
        return math.log((root * (self.weights @ root)).sum())

    def _columns(self, points: Array, scaling: Array) -> Array:
        coded = {
            name: ((values - centre) / half)[:, None] if factor.mixture else factor.code(values)
            for (name, factor), values, (centre, half) in zip(
                self.model.factors.items(), points.T, scaling, strict=True
            )
        }
        return self.model.products(coded, len(points))
