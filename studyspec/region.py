"""The feasible region of a study: ranges and levels, constraints, disallowed combinations and the mixture sum."""

import itertools
import math
from functools import cached_property

import numpy as np

from studyspec.arrays import Array, BoolArray
from studyspec.constraints import parse_constraint, parse_exclusion
from studyspec.errors import DoeplanError
from studyspec.factors import DIAL_MARKS, TOLERANCE
from studyspec.model import Model
from studyspec.study import Study
from studyspec.wording import listing

MOMENT_POINTS = 2**14
MOST_BATCHES = 16
SWARM = 2048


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
        batch, shift = max(2 * count, SWARM), rng.random(len(self.factors))
        found, drawn = np.empty((0, len(self.factors))), 0
        while True:
            points = self.from_unit((_halton(drawn, batch, len(self.factors)) + shift) % 1)
            found, drawn = np.vstack([found, points[self._inside(points)]]), drawn + batch
            if len(found) >= count:
                return found[:count]
            if len(found) * MOST_BATCHES * batch < count * drawn:  # too thin for drawing and rejecting
                break
        if len(found) < SWARM // 8:
            found = self._close_in(points[:SWARM], rng)
        return self._walk(found[np.arange(max(count, len(found))) % len(found)], 0.0, 60, rng)[:count]

    def settings(self, count: int, seed: int = 0) -> Array:
        """Up to `count` points spread over the region that can be dialled as they are. Refuses if there is none."""
        for draws in (count, 32 * count):
            points = self.on_dial(self.sample(draws, seed))
            points = points[self.contains(points)]
            if 4 * len(points) >= count:
                break
        if not len(points):
            raise DoeplanError(
                f"No settings on the factors' steps and levels meet {self._rules}. "
                "Use a finer step, or loosen a constraint."
            )
        return points[:count]

    def on_dial(self, points: Array) -> Array:
        """Each setting at its nearest level, step or last decimal, with the mixture sum kept where it can be."""

        def nearest(column: int, values: Array) -> Array:
            if not self.factors[column].continuous:
                return self.factors[column].round(values)
            return np.clip(np.round(values, self.decimals[column]), self.low[column], self.high[column]) + 0.0

        dialled = np.column_stack([nearest(column, values) for column, values in enumerate(points.T)])
        for column in sorted(np.flatnonzero(self.mixture), key=lambda column: -(self.factors[column].step or 0)):
            dialled[:, column] = nearest(column, dialled[:, column] + 1 - dialled[:, self.mixture].sum(axis=1))
        return dialled

    @cached_property
    def decimals(self) -> list[int]:
        """The most decimal places that each factor may need: its own, or more to get close to a constraint."""
        places = np.array([factor.decimals for factor in self.factors])
        continuous = np.array([factor.continuous for factor in self.factors])
        if self.inequalities:
            points = self.sample(256)
            room = np.maximum(self.bounds - points @ self.weights.T, 0)
            for column in np.flatnonzero(self.weights.any(axis=0) & continuous):
                slopes = np.abs(self.weights[:, column])
                gap = np.median((room[:, slopes > 0] / slopes[slopes > 0]).min(axis=1))
                span = self.high[column] - self.low[column]
                finest = np.clip(gap / 50, 1e-9 * span, span / (5 * DIAL_MARKS))
                places[column] = max(places[column], math.ceil(-math.log10(finest) - TOLERANCE))
        places[self.mixture & continuous] = places[self.mixture].max(initial=0)  # shares must add up to 1
        return list(places.tolist())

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
        if not self.is_box:
            dialled = self.on_dial(points)
            ready = (np.abs(dialled - points) <= 1e-12 * (self.high - self.low)).all(axis=1) & self.contains(dialled)
            rounded[ready] = dialled[ready]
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
            trials = np.array(list(itertools.islice(itertools.product(*choices), 4096))) + 0.0
            if len(trials := trials[self.contains(trials)]):
                return np.asarray(trials[(((trials - point) / (self.high - self.low)) ** 2).sum(axis=1).argmin()])
        return point

    def _inside(self, points: Array) -> BoolArray:
        return self._excess(points) <= 0

    def _excess(self, points: Array) -> Array:
        """How far each point is beyond its worst limit, as a share of the ranges; at most 0 inside the region."""
        spans = self.high - self.low
        beyond = (points @ self.weights.T - self.bounds) / (np.abs(self.weights) @ spans) - TOLERANCE / 2
        outside = (np.maximum(self.low - points, points - self.high) / spans).max(axis=1)
        excess = np.maximum(beyond.max(axis=1, initial=0), outside)
        for exclusion in self.exclusions:
            excess[exclusion.matches(points)] = np.inf
        return np.asarray(excess)

    def _close_in(self, points: Array, rng: np.random.Generator) -> Array:
        """Finds a region too small to hit by chance: the swarm's nearest quarter breeds and spreads, again and again.

        This is Au and Beck's subset simulation. Unlike a linear programme, it copes with levels and exclusions.
        """
        previous = np.inf
        while np.isfinite(excess := self._excess(points)).any():
            level = np.sort(excess[np.isfinite(excess)])[np.isfinite(excess).sum() // 4]
            if level <= 0 or level > 0.999 * previous:
                break
            parents, previous = points[excess <= level], level
            points = self._walk(parents[np.arange(len(points)) % len(parents)], level, 12, rng)
        if not (excess <= 0).any():
            raise self._empty()
        return np.asarray(points[excess <= 0])

    def _walk(self, points: Array, level: float, steps: int, rng: np.random.Generator) -> Array:
        """A Metropolis walk along differences of the points (ter Braak, 2006), which suits a region of any shape."""
        listed = np.array([bool(factor.levels) for factor in self.factors])
        for step in range(steps):
            shifts = (rng.permutation(points) - rng.permutation(points)) * ~listed
            trials = points + shifts * rng.random((len(points), 1)) ** 2
            if listed.any() and step % 4 == 3:
                column = rng.choice(np.flatnonzero(listed))
                trials = points.copy()
                trials[:, column] = rng.choice(self.factors[column].grid(), len(points))
            points = np.where((self._excess(trials) <= level)[:, None], trials, points)
        return points

    @cached_property
    def _extent(self) -> tuple[Array, Array]:
        """A tighter box around the region, so that sampling wastes few points: each limit narrows each range."""
        low, high = self.low.copy(), self.high.copy()
        limits = list(zip(self.weights, self.bounds, strict=True))
        limits += [(sign * self.mixture, sign) for sign in (1.0, -1.0) if self.mixture.any()]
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
        named += ["disallowed"] * bool(self.exclusions) + ["the mixture's sum of 1"] * bool(self.mixture.any())
        return f"the constraints ({listing(named)})"

    def _empty(self) -> DoeplanError:
        return DoeplanError(
            f"No settings within the factors' ranges meet {self._rules}. "
            "Loosen a constraint, or widen a factor's low and high."
        )


def _halton(start: int, count: int, dimensions: int) -> Array:
    """Part of Halton's sequence, with digits permuted so that large bases do not run in step.

    It is written out because importing scipy.stats takes longer than most designs do.
    """
    rng = np.random.default_rng(0)
    primes = (number for number in itertools.count(2) if all(number % d for d in range(2, math.isqrt(number) + 1)))
    points = np.empty((count, dimensions), order="F")
    for column, base in enumerate(itertools.islice(primes, dimensions)):
        digits, values, scale = np.append(0, 1 + rng.permutation(base - 1)), np.zeros(1), 1.0
        while len(values) < start + count:
            scale /= base
            values = (scale * digits[: -(-(start + count) // len(values)), None] + values).ravel()
        points[:, column] = values[start : start + count]
    return points
