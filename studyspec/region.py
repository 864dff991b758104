"""The feasible region of a study: ranges and levels, constraints, disallowed combinations and the mixture sum."""

from functools import cached_property
from itertools import islice, product

import numpy as np

from studyspec.arrays import Array, BoolArray
from studyspec.constraints import parse_constraint, parse_exclusion
from studyspec.errors import DoeplanError
from studyspec.factors import TOLERANCE
from studyspec.model import Model
from studyspec.study import Study

MOMENT_POINTS = 2**14
MOST_DRAWS = 2**19


class Region:
    """Points are rows of settings, one column a factor, as in `Runs.points`."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.factors = list(study.factors.values())
        self.low, self.high = np.array([factor.bounds for factor in self.factors]).T
        self.mixture = np.array([factor.mixture for factor in self.factors])
        self.inequalities = [row for text in study.constraints for row in parse_constraint(text, study.factors)]
        self.exclusions = [parse_exclusion(parts, study.factors) for parts in study.disallowed]
        self.weights = np.array([row.weights for row in self.inequalities]).reshape(-1, len(self.factors))
        self.bounds = np.array([row.bound for row in self.inequalities])

    @property
    def is_box(self) -> bool:
        """Whether each factor can be set without regard to the others."""
        return not (self.inequalities or self.exclusions or self.mixture.any())

    def permits(self, points: Array) -> BoolArray:
        """Whether the constraints, the disallowed combinations and the mixture sum are kept. Ranges are not checked."""
        slack = TOLERANCE * np.abs(self.weights) @ (self.high - self.low)
        kept = np.asarray((points @ self.weights.T <= self.bounds + slack).all(axis=1))
        if self.mixture.any():
            kept &= np.abs(points[:, self.mixture].sum(axis=1) - 1) <= TOLERANCE
        for exclusion in self.exclusions:
            kept &= ~exclusion.matches(points)
        return kept

    def contains(self, points: Array) -> BoolArray:
        """Whether each point can be run: permitted, in range, and on its levels and steps."""
        kept = self.permits(points)
        for factor, values in zip(self.factors, points.T, strict=True):
            kept &= factor.allows(values)
        return kept

    def from_unit(self, unit: Array) -> Array:
        """Uniform points of the unit cube as uniform settings with the mixture sum kept. Steps are ignored."""
        low, high = self._extent
        points = low + unit * (high - low)
        for column, factor in enumerate(self.factors):
            if factor.levels:
                points[:, column] = factor.grid()[(unit[:, column] * len(factor.levels)).astype(np.int64)]
        if self.mixture.any():
            columns = np.flatnonzero(self.mixture)
            widths, rest = (high - low)[columns], 1 - low[columns].sum()
            widest = columns[widths.argmax()]
            simplex_volume = np.prod(rest / np.arange(1, len(columns)))
            if simplex_volume < widths.prod() / max(widths.max(), TOLERANCE):  # take the shape that wastes fewer
                cuts = np.sort(unit[:, columns[:-1]], axis=1)
                points[:, columns] = low[columns] + rest * np.diff(cuts, axis=1, prepend=0, append=1)
            else:
                points[:, widest] += 1 - points[:, columns].sum(axis=1)
        return np.asarray(points)

    def sample(self, count: int, seed: int = 0) -> Array:
        """Points spread uniformly over the region, not rounded to steps. Refuses a region that is empty."""
        rng = np.random.default_rng(seed)
        if self.is_box:
            return self.from_unit(rng.random((count, len(self.factors))))
        from scipy.stats import qmc

        engine = qmc.Sobol(len(self.factors), rng=rng)
        found = np.empty((0, len(self.factors)))
        while len(found) < count and engine.num_generated < max(MOST_DRAWS, 4 * count):
            points = self.from_unit(engine.random(engine.num_generated or 1 << count.bit_length()))
            found = np.vstack([found, points[self._inside(points)]])
        if not len(found):
            raise self._empty()
        return found[:count] if len(found) >= count else self._walk(found[np.arange(count) % len(found)], rng)

    def moments(self, model: Model) -> Array:
        """The average of f(x)·f(x)' over the region, where f(x) is a row of the model matrix. Exact on a box."""
        if not self.is_box:
            columns = model.matrix(self.sample(MOMENT_POINTS))
            return columns.T @ columns / len(columns)
        moments = np.ones((model.width, model.width))
        for name in self.study.factors:
            columns, shares = self.factor_columns(model, name)
            moments *= columns.T @ (shares[:, None] * columns)
        return moments

    def factor_columns(self, model: Model, name: str) -> tuple[Array, Array]:
        """One factor's part of each model column at its levels or quadrature nodes, and the weight of each node."""
        factor = self.study.factors[name]
        if factor.levels:
            values, shares = factor.grid(), np.full(len(factor.levels), 1 / len(factor.levels))
        else:
            degree = max((term.count(name) for term in model.terms), default=0)
            nodes, weights = np.polynomial.legendre.leggauss(40 if factor.transform else degree + 1)
            values, shares = np.interp(nodes, (-1, 1), factor.bounds), weights / 2
        columns = np.ones((len(values), model.width))
        own = model.with_terms(term for term in model.terms if name in term)
        ones = {other: np.ones((len(values), spec.width)) for other, spec in model.factors.items()}
        products = own.products(ones | {name: factor.code(values)}, len(values))
        for term, where in own.slices.items():
            columns[:, model.slices[term]] = products[:, where]
        return columns, shares

    def round(self, points: Array) -> Array:
        """Settings that an operator can dial, kept feasible. A point with no such neighbour comes back as it was."""
        rounded = np.column_stack([factor.round(values) for factor, values in zip(self.factors, points.T, strict=True)])
        for row in np.flatnonzero(~self.contains(rounded)):
            rounded[row] = self._feasible_neighbour(points[row], rounded[row])
        return rounded

    def _feasible_neighbour(self, point: Array, nearest: Array) -> Array:
        """Tries rounding up and down, and then finer decimals where a factor is continuous."""
        shared = min((factor.decimals for factor in self.factors if factor.mixture and factor.continuous), default=0)
        for finer in range(8):
            choices = []
            for factor, value, near in zip(self.factors, point, nearest, strict=True):
                places = (shared if factor.mixture else factor.decimals) + finer  # shares must add up to 1
                shift = np.array([-0.499, 0.499]) * (factor.step or 10.0**-places)
                around = np.round(value + shift, places) if factor.continuous else factor.round(value + shift)
                choices.append([near] if factor.levels else np.unique(around).tolist())
            trials = np.array(list(islice(product(*choices), 4096))) + 0.0
            if len(trials := trials[self.contains(trials)]):
                return np.asarray(trials[(((trials - point) / (self.high - self.low)) ** 2).sum(axis=1).argmin()])
        return point

    def _inside(self, points: Array) -> BoolArray:
        return np.asarray(self.permits(points) & ((self.low <= points) & (points <= self.high)).all(axis=1))

    def _walk(self, points: Array, rng: np.random.Generator) -> Array:
        """Spreads copies of a few points over a thin region: a Metropolis walk along differences of the points."""
        ranges = np.array([not factor.levels for factor in self.factors])
        for _ in range(60):
            steps = (rng.permutation(points) - rng.permutation(points)) * ranges
            trials = points + steps * rng.uniform(-1, 1, (len(points), 1))
            points = np.where(self._inside(trials)[:, None], trials, points)
        return points

    @cached_property
    def _extent(self) -> tuple[Array, Array]:
        """The smallest box around the region, so that sampling wastes few points."""
        if not self.inequalities:
            return self.low, self.high
        from scipy.optimize import linprog

        total = {"A_eq": self.mixture[None].astype(float), "b_eq": [1.0]} if self.mixture.any() else {}
        extent, ranges = np.array([self.low, self.high]), np.column_stack([self.low, self.high])
        for end, column in product((0, 1), np.flatnonzero(self.weights.any(axis=0) | self.mixture)):
            direction = np.eye(1, len(self.factors), int(column))[0] * (1, -1)[end]
            solution = linprog(direction, self.weights, self.bounds, bounds=ranges, **total)
            if not solution.success:
                raise self._empty()
            extent[end, column] = solution.x[column]
        return extent[0], extent[1]

    def _empty(self) -> DoeplanError:
        named = [*(f'"{text}"' for text in self.study.constraints), *["disallowed"] * bool(self.exclusions)]
        return DoeplanError(
            f"The constraints ({', '.join(named)}) leave no room to vary the factors within their ranges. "
            "Loosen a constraint, or widen a factor's low and high."
        )
