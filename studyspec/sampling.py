"""Spreading points evenly: over the unit cube, and over a region that is too thin to hit by chance."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from studyspec.arrays import Array, BoolArray
from studyspec.constraints import Rule
from studyspec.factors import TOLERANCE, Factor


def halton(start: int, count: int, dimensions: int) -> Array:
    """Part of Halton's sequence, with digits permuted so that large bases do not run in step.

    It is written out because importing scipy.stats.qmc takes 0.4 s, which is longer than most designs do.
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


class Limits:
    """A region's ranges and linear constraints as rows of weights · settings ≤ bound, each scaled to the ranges.

    `barred` tells the points that break a rule which has no degrees, and `settled` moves points onto the region's
    equations and faces. Each is None where there is no such rule.
    """

    def __init__(
        self,
        factors: Sequence[Factor],
        weights: Array,
        bounds: Array,
        curves: Sequence[Rule],
        barred: Callable[[Array], BoolArray] | None,
        settled: Callable[[Array], Array] | None,
    ) -> None:
        self.factors, self.curves, self.barred, self.settled = factors, curves, barred, settled
        self.logarithmic = np.array([factor.logarithmic for factor in factors])
        low, high = np.array([factor.bounds for factor in factors]).T
        self.spans = high - low
        self.mixture = np.array([factor.mixture for factor in factors])
        self.ranged = np.array([not factor.levels for factor in factors])
        rows = np.vstack([weights, np.eye(len(low)), -np.eye(len(low))])
        scale = np.abs(rows) @ (high - low)
        self.weights = rows / scale[:, None]
        self.bounds = np.concatenate([bounds, high, -low]) / scale + TOLERANCE / 2 * (
            np.arange(len(rows)) < len(bounds)
        )
        self.breakable = np.concatenate([np.ones(len(bounds)), self.mixture, self.mixture])  # by a drawn point

    def excess(self, points: Array) -> Array:
        """How far each point is beyond its worst limit; 0 inside the region, and infinite where it is disallowed."""
        rows = self.breakable > 0
        excess = (self.weights[rows] @ points.T - self.bounds[rows, None]).max(axis=0, initial=0)
        for curve in self.curves:
            values = curve.values(points)
            excess = np.maximum(excess, np.where(np.isfinite(values), (values - curve.slack / 2) / curve.scale, np.inf))
        return np.where(self.barred(points), np.inf, excess) if self.barred else np.asarray(excess)

    def close_in(self, points: Array, rng: np.random.Generator) -> Array:
        """Points inside the region, or none: the nearest quarter breeds and spreads, again and again.

        This is Au and Beck's subset simulation. Unlike a linear programme, it copes with levels and exclusions.
        """
        previous = np.inf
        while (allowed := np.isfinite(excess := self.excess(points))).any():
            level = np.sort(excess)[allowed.sum() // 4]
            if level <= 0 or level > 0.999 * previous:
                break
            points, previous = self.walk(np.resize(points[excess <= level], points.shape), level, 2, rng), level
        return np.asarray(points[excess <= 0])

    def walk(self, points: Array, level: float, rounds: int, rng: np.random.Generator) -> Array:
        """Hit and run (Smith, 1984) among the points whose excess is at most `level`, which keeps them uniform."""
        bounds = self.bounds + level * self.breakable
        for _ in range(rounds):
            for directions in self._directions(points, rng):
                slopes = self.weights @ directions.T
                rows = slopes.any(axis=1)
                room = np.maximum(bounds[rows, None] - self.weights[rows] @ points.T, 1e-200)
                closing = slopes[rows] / room
                back, forth = 1 / closing.min(axis=0, initial=-1e-9), 1 / closing.max(axis=0, initial=1e-9)
                trials = points + (back + (forth - back) * rng.random(len(points)))[:, None] * directions
                if self.logarithmic.any():  # Metropolis's rule, for a density that is even in the log
                    odds = (points[:, self.logarithmic] / trials[:, self.logarithmic]).prod(axis=1)
                    trials = np.where((rng.random(len(points)) < odds)[:, None], trials, points)
                points = self._kept(trials, points, level) if self.barred or self.curves else trials
            for column in np.flatnonzero(~self.ranged).tolist():
                trials = points.copy()
                trials[:, column] = rng.choice(self.factors[column].grid(), len(points))
                points = self._kept(trials, points, level)
        return points

    def _kept(self, trials: Array, points: Array, level: float) -> Array:
        trials = self.settled(trials) if self.settled else trials
        return np.where((self.excess(trials) <= level)[:, None], trials, points)

    def _directions(self, points: Array, rng: np.random.Generator) -> Iterator[Array]:
        """The axes get out of corners, and differences of the points (ter Braak, 2006) run along a slanted sliver."""
        axes, components = np.diag(self.spans), rng.permutation(np.flatnonzero(self.mixture))
        yield from axes[self.ranged & ~self.mixture, None]
        yield from np.sign(axes[components] - axes[np.roll(components, 1)])[:, None]
        for _ in range(3):
            one, other = points.take(rng.integers(len(points), size=(2, len(points))), axis=0)
            differences = (one - other) * self.ranged
            yield (
                differences * (np.abs(differences) @ (1 / self.spans) > 1e-5)[:, None]
            )  # less is mostly rounding error
