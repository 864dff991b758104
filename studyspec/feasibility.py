"""Where a study's runs may lie: its ranges and levels, the mixture's total, and every rule on combinations."""

import math
from functools import cached_property

import numpy as np

from studyspec.arrays import Array, BoolArray
from studyspec.constraints import (
    AtMost,
    Inequality,
    Rule,
    Sum,
    imbalances,
    parse_at_most,
    parse_constraint,
    parse_exclusion,
)
from studyspec.errors import DoeplanError
from studyspec.factors import TOLERANCE
from studyspec.model import Model
from studyspec.projection import Faces, project
from studyspec.sampling import Limits, halton
from studyspec.study import Study
from studyspec.wording import listing, plain

MOMENT_POINTS = 2**14
THIN = 0.04  # the share of drawn points that must land inside
SWARM = 2048


class FeasibleSet:
    """Points are rows of settings, one column a factor, as in `Runs.points`.

    A constraint is among the `inequalities` if it is linear, the `equations` if it has =, and else the `curves`.
    """

    def __init__(self, study: Study) -> None:
        self.study = study
        self.factors = list(study.factors.values())
        self.low, self.high = np.array([factor.bounds for factor in self.factors]).T
        self.mixture = np.array([factor.mixture for factor in self.factors])
        self.total = study.blend_total
        self.sums: tuple[Sum, ...] = ((self.mixture, self.total),) if self.mixture.any() else ()
        parsed = [
            row for text in study.constraints for row in parse_constraint(text, study.factors, study.fixed_amounts)
        ]
        self.inequalities = [row for row in parsed if isinstance(row, Inequality)]
        self.curves = [rule for rule in parsed if isinstance(rule, Rule) and not rule.equation]
        self.equations = [rule for rule in parsed if isinstance(rule, Rule) and rule.equation]
        self.at_most = [parse_at_most(limit, study.factors) for limit in study.at_most]
        self.exclusions = [parse_exclusion(parts, study.factors) for parts in study.disallowed]
        self.weights = np.array([row.weights for row in self.inequalities]).reshape(-1, len(self.factors))
        self.bounds = np.array([row.bound for row in self.inequalities])

    @property
    def is_box(self) -> bool:
        """Whether each factor can be set without regard to the others."""
        return not (self.study.constraints or self.exclusions or self.at_most or self.mixture.any())

    @property
    def rules(self) -> list[Rule | AtMost]:
        """Those beside the `inequalities` and `exclusions`. Each has a `text`, and says where it `holds`."""
        return [*self.curves, *self.equations, *self.at_most]

    def permits(self, points: Array) -> BoolArray:
        """Whether the mixture's total and every rule on combinations are kept. Ranges are not checked."""
        slack = TOLERANCE * np.abs(self.weights) @ (self.high - self.low)
        kept = np.asarray((points @ self.weights.T <= self.bounds + slack).all(axis=1))
        for curve in self.curves:
            kept &= curve.holds(points)
        return np.asarray(kept & ~self._barred(points))

    def from_unit(self, unit: Array) -> Array:
        """Uniform points of the unit cube as uniform settings, on any log scale, with the mixture's total kept."""
        low, high = self._extent
        points = low + unit * (high - low)
        for column, factor in enumerate(self.factors):
            if factor.levels:
                points[:, column] = factor.grid()[(unit[:, column] * len(factor.levels)).astype(np.int64)]
            elif factor.logarithmic:
                points[:, column] = low[column] * (high[column] / low[column]) ** unit[:, column]
        if self.mixture.any():
            columns = np.flatnonzero(self.mixture)
            widths, rest = (high - low)[columns], self.total - low[columns].sum()
            widest = columns[widths.argmax()]
            simplex_volume = np.prod(rest / np.arange(1, len(columns)))
            if simplex_volume < widths.prod() / max(widths.max(), TOLERANCE):  # take the shape that wastes fewer
                cuts = np.sort(unit[:, columns[:-1]], axis=1)
                points[:, columns] = low[columns] + rest * np.diff(cuts, axis=1, prepend=0, append=1)
            else:
                points[:, widest] += self.total - points[:, columns].sum(axis=1)
        return np.asarray(points)

    def sample(self, count: int, seed: int = 0) -> Array:
        """Points spread uniformly over the region, not rounded to steps. Refuses a region that is empty."""
        rng = np.random.default_rng(seed)
        if self.is_box:
            return self.from_unit(rng.random((count, len(self.factors))))
        if self._swarm is not None:
            copies = np.resize(rng.permutation(self._swarm), (max(count, SWARM), len(self.factors)))
            return self._limits.walk(copies, 0, 2, rng)[:count]
        found, drawn, shift = np.empty((0, len(self.factors))), 0, rng.random(len(self.factors))
        while len(found) < count:
            batch = math.ceil(1.1 * (count - len(found)) * (drawn / max(len(found), 1) or 1)) + 64
            points = self._drawn(drawn, batch, shift)
            found, drawn = np.vstack([found, points[self._limits.excess(points) <= 0]]), drawn + batch
        return found[:count]

    def nearest(self, points: Array, free: BoolArray) -> Array:
        """The points moved, in their `free` settings, until they keep the constraints and the total, where they can."""
        scale = np.abs(self.weights) @ (self.high - self.low)

        def residuals(points: Array) -> Array:
            beyond = [
                (points @ self.weights.T - self.bounds) / scale,
                *(c.values(points) / c.scale for c in self.curves),
            ]
            return np.column_stack([self.imbalances(points), np.maximum(np.column_stack(beyond), 0)])

        return project(residuals, points, free, self.low, self.high)

    def moments(self, model: Model, basis: Array | None = None) -> Array:
        """The average of f(x)·f(x)' over the region, where f(x) is a row of the model matrix. Exact on a box.

        With a `basis`, f(x) is that row times it, which keeps more digits than transforming the average would.
        """
        if not self.is_box:
            columns = model.matrix(self.sample(MOMENT_POINTS))
            columns = columns if basis is None else columns @ basis
            return columns.T @ columns / len(columns)
        moments = np.ones((model.width, model.width))
        for name in self.study.factors:
            columns, shares = self.factor_columns(model, name)
            moments *= columns.T @ (shares[:, None] * columns)
        return moments if basis is None else basis.T @ moments @ basis

    def factor_columns(self, model: Model, name: str) -> tuple[Array, Array]:
        """One factor's part of each model column at its levels or quadrature nodes, and the weight of each node."""
        factor = self.study.factors[name]
        if factor.levels:
            values, shares = factor.grid(), np.full(len(factor.levels), 1 / len(factor.levels))
        else:
            degree = max((term.count(name) for term in model.terms), default=0)
            nodes, weights = np.polynomial.legendre.leggauss(40 if factor.transform else degree + 1)
            values = factor.decode(nodes) if factor.logarithmic else np.interp(nodes, (-1, 1), factor.bounds)
            shares = weights / 2
        columns = np.ones((len(values), model.width))
        own = model.with_terms(term for term in model.terms if name in term)
        ones = {other: np.ones((len(values), spec.width)) for other, spec in model.factors.items()}
        products = own.products(ones | {name: factor.code(values)}, len(values))
        for term, where in own.slices.items():
            columns[:, model.slices[term]] = products[:, where]
        return columns, shares

    def excesses(self, points: Array) -> Array:
        """A column for each curve, which is above 0 where the point is beyond it."""
        return np.column_stack([points[:, :0], *(curve.values(points) for curve in self.curves)])

    def imbalances(self, points: Array) -> Array:
        """How far each equation, and then the mixture's total, is from being kept."""
        return imbalances(points, self.equations, self.sums)

    def _drawn(self, start: int, count: int, shift: Array) -> Array:
        unit = halton(start, count, len(self.factors)) + shift
        points = self.from_unit(unit - np.floor(unit))
        if self._faces or self.equations:
            return self._settled(points, np.random.default_rng(start).random(points.shape))
        return points

    def _settled(self, points: Array, priority: Array | None = None) -> Array:
        """On the faces and equations. Unless told otherwise, the smallest ingredients are the ones left out."""
        points, pinned = self._faces.pinned(points, points / (self.high - self.low) if priority is None else priority)
        if self.mixture.any():  # the other components make up the total, in proportion
            above = (points - self.low) * (self.mixture & ~pinned)
            rest = self.total - points[:, self.mixture].sum(axis=1, keepdims=True)
            points = points + rest * above / above.sum(axis=1, keepdims=True).clip(TOLERANCE * self.total)
        if self.equations:
            free = ~pinned & [not factor.levels for factor in self.factors]
            points = project(self.imbalances, points, free, self.low, self.high)
        return points

    def _barred(self, points: Array) -> BoolArray:
        """Whether each point breaks the total, an equation, a limit on ingredients or a disallowed combination."""
        barred = np.zeros(len(points), dtype=bool)
        if self.mixture.any():
            barred |= ~(np.abs(points[:, self.mixture].sum(axis=1) / self.total - 1) <= TOLERANCE)
        for rule in self.rules[len(self.curves) :]:
            barred |= ~rule.holds(points)
        for exclusion in self.exclusions:
            barred |= exclusion.matches(points)
        return barred

    @cached_property
    def _faces(self) -> Faces:
        return Faces(self.factors, self.at_most, self.exclusions)

    @cached_property
    def _swarm(self) -> Array | None:
        """Points spread over a region that is too thin for drawing and rejecting; None for any other."""
        rng = np.random.default_rng(0)
        for count in (SWARM, 32 * SWARM):
            points = self._drawn(0, count, rng.random(len(self.factors)))
            found = points[self._limits.excess(points) <= 0]
            if len(found) >= THIN * count:
                return None
        if len(found) < SWARM // 32:
            found = self._limits.close_in(np.vstack([found, points[:SWARM]]), rng)
        if not len(found):
            raise self._empty()
        return self._limits.walk(np.resize(found, (max(len(found), SWARM), len(self.factors))), 0, 16, rng)

    @cached_property
    def _limits(self) -> Limits:
        barred = self._barred if self.exclusions or self.equations or self.at_most else None
        settled = self._settled if self._faces or self.equations else None
        return Limits(self.factors, self.weights, self.bounds, self.curves, barred, settled)

    @cached_property
    def _extent(self) -> tuple[Array, Array]:
        """A tighter box around the region, so that sampling wastes few points: each limit narrows each range."""
        low, high = self.low.copy(), self.high.copy()
        limits = list(zip(self.weights, self.bounds, strict=True))
        limits += [(sign * columns, sign * total) for columns, total in self.sums for sign in (1.0, -1.0)]
        for weights, bound in limits * 3:
            room = bound - np.minimum(weights * low, weights * high).sum()
            if room < -TOLERANCE * np.abs(weights) @ (self.high - self.low):
                raise self._empty()
            reach = np.divide(max(room, 0), np.abs(weights), out=np.full(len(low), np.inf), where=weights != 0)
            rising, falling = weights > 0, weights < 0
            high[rising] = np.minimum(high, low + reach)[rising]
            low[falling] = np.maximum(low, high - reach)[falling]
        return low, high

    @property
    def _rules(self) -> str:
        named = [f'"{text}"' for text in self.study.constraints]
        named += ["disallowed"] * bool(self.exclusions) + [rule.text for rule in self.at_most]
        named += [f"the mixture's total of {plain(self.study.mixture_total)}"] * bool(self.mixture.any())
        return f"the constraints ({listing(named)})"

    def _empty(self) -> DoeplanError:
        return DoeplanError(
            f"No settings within the factors' ranges meet {self._rules}. "
            "Loosen a constraint, or widen a factor's low and high."
        )
