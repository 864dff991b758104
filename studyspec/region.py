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
from studyspec.sampling import Limits, halton
from studyspec.study import Study
from studyspec.wording import listing

MOMENT_POINTS = 2**14
THIN = 0.04  # the share of drawn points that must land inside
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
        if self._swarm is not None:
            copies = np.resize(rng.permutation(self._swarm), (max(count, SWARM), len(self.factors)))
            return self._limits.walk(copies, 0, 2, rng)[:count]
        found, drawn, shift = np.empty((0, len(self.factors))), 0, rng.random(len(self.factors))
        while len(found) < count:
            batch = math.ceil(1.1 * (count - len(found)) * (drawn / max(len(found), 1) or 1)) + 64
            points = self._drawn(drawn, batch, shift)
            found, drawn = np.vstack([found, points[self._limits.excess(points) <= 0]]), drawn + batch
        return found[:count]

    def settings(self, count: int, seed: int = 0) -> Array:
        """Up to `count` points spread over the region that can be dialled as they are. Refuses if there is none."""
        for draws in (count, max(4 * count, 8 * SWARM)):
            sample = self.sample(draws, seed)
            points = self.on_dial(sample)
            if self.inequalities and (astray := ~self.contains(points)).any():
                points[astray] = self.on_dial(self._onto_steps(sample[astray]))
            points = points[self.contains(points)]
            if 2 * len(points) >= count:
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
        for column in sorted(
            np.flatnonzero(self.mixture).tolist(), key=lambda column: -(self.factors[column].step or 0)
        ):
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
                finest = np.clip(gap / 50, 1e-7 * span, span / (5 * DIAL_MARKS))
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

    def _onto_steps(self, points: Array) -> Array:
        """Rounds the coarsest steps first, while the finer factors make up for it in every constraint."""
        spans = self.high - self.low
        limits = np.vstack([self.weights, self.mixture]) * spans
        loose = np.array([not factor.levels for factor in self.factors])
        for column in np.argsort([factor.n_settings for factor in self.factors], kind="stable"):
            if self.factors[column].step:
                loose[column] = False
                change = self.factors[column].round(points[:, column]) - points[:, column]
                amends = -np.linalg.pinv(limits * loose) @ limits[:, column] * spans / spans[column]
                points = points + np.outer(change, np.where(loose, amends, np.arange(len(spans)) == column))
        return points

    def _drawn(self, start: int, count: int, shift: Array) -> Array:
        unit = halton(start, count, len(self.factors)) + shift
        return self.from_unit(unit - np.floor(unit))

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
        return Limits(self.factors, self.weights, self.bounds, self.exclusions)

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
