"""The region of a study: its feasible set, and the settings in it that an operator can dial."""

import itertools
import math
from functools import cached_property

import numpy as np

from studyspec.arrays import Array, BoolArray
from studyspec.candidates import Candidates
from studyspec.constraints import (
    EQUATION_TOLERANCE,
)
from studyspec.errors import DoeplanError
from studyspec.factors import DIAL_MARKS, TOLERANCE
from studyspec.feasibility import SWARM, FeasibleSet
from studyspec.projection import jacobian, project
from studyspec.schema import key_error


class Region(FeasibleSet):
    """Adds the factors' steps and decimals, and the study's candidates, to the feasible set."""

    def contains(self, points: Array) -> BoolArray:
        """Whether each point can be run: permitted, in range, and on its levels and steps."""
        kept = self.permits(points)
        for factor, values in zip(self.factors, points.T, strict=True):
            kept &= factor.allows(values)
        return kept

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

    def extremes(self, count: int, seed: int = 0, given: Array | None = None) -> Array:
        """Up to `count` points that can be dialled, at or near the region's corners and the middles of its sides.

        `given` has rows of settings to keep, in turn, with NaN for the others.
        """
        rng = np.random.default_rng(seed)
        points = np.column_stack([rng.choice(factor.grid(3), count) for factor in self.factors])
        kept = np.resize(np.nan if given is None else given, points.shape)
        points, pinned = self._faces.pinned(np.where(np.isnan(kept), points, kept), rng.random(points.shape))
        free = np.isnan(kept) & ~pinned & [not factor.levels for factor in self.factors]
        points = self.on_dial(self.nearest(points, free))
        return np.asarray(points[self.contains(points) & ((points == kept) | np.isnan(kept)).all(axis=1)])

    def on_dial(self, points: Array, finer: int = 0) -> Array:
        """Each setting at its nearest level, step or last decimal, keeping the total and equations if it can.

        A continuous factor gets `finer` more decimals.
        """

        def nearest(column: int, values: Array) -> Array:
            factor = self.factors[column]
            if not factor.continuous:
                return factor.round(values)
            if factor.logarithmic:
                return factor.to_digits(values.clip(*factor.bounds), self.digits(column) + finer)
            return np.clip(np.round(values, self.decimals[column] + finer), self.low[column], self.high[column]) + 0.0

        dialled = np.column_stack([nearest(column, values) for column, values in enumerate(points.T)])
        balancing = self.mixture
        if self.equations:
            solved = np.isin(np.arange(len(self.factors)), self._solved_for)
            dialled, balancing = project(self.imbalances, dialled, solved, self.low, self.high), balancing & solved
            for column in self._solved_for:
                dialled[:, column] = nearest(column, dialled[:, column])
        for column in sorted(np.flatnonzero(balancing).tolist(), key=lambda column: -(self.factors[column].step or 0)):
            rest = self.total - dialled[:, self.mixture].sum(axis=1)
            left_out = (dialled[:, column] == self.low[column]) & bool(self._faces)
            dialled[:, column] = nearest(column, dialled[:, column] + rest * ~left_out)
        return dialled

    @cached_property
    def decimals(self) -> list[int]:
        """The most decimal places that each factor may need: its own, or more to get close to a constraint."""
        places, spans = np.array([factor.decimals for factor in self.factors]), self.high - self.low
        continuous = np.array([factor.continuous for factor in self.factors])
        if self.inequalities or self.curves:
            points = self.sample(256)
            room = np.column_stack([self.bounds - points @ self.weights.T, -self.excesses(points)])
            tilts = jacobian(self.excesses, points, spans, continuous)
            rows = np.vstack([self.weights, np.abs(tilts).mean(axis=0) / spans])
            for column in np.flatnonzero(rows.any(axis=0) & continuous).tolist():
                slopes = np.abs(rows[:, column])
                gap = np.median((np.maximum(room, 0)[:, slopes > 0] / slopes[slopes > 0]).min(axis=1))
                finest = np.clip(gap / 50, 1e-7 * spans[column], spans[column] / (5 * DIAL_MARKS))
                places[column] = max(places[column], math.ceil(-math.log10(finest) - TOLERANCE))
        shared = places[self.mixture].max(initial=0)  # components must add up to the total
        places[self.mixture & continuous] = shared
        for column in self._solved_for:
            if continuous[column]:
                slope = max(np.quantile(np.abs(self._slopes[:, :, column]), 0.9, axis=0).max(), 1)
                finest = EQUATION_TOLERANCE * spans[column] / slope / len(self._solved_for)
                places[column] = max(places[column], math.ceil(-math.log10(finest)))
        return list(places.tolist())

    def digits(self, column: int) -> int:
        """What takes the place of `decimals` for a continuous factor on a log scale."""
        factor = self.factors[column]
        if column in self._solved_for:
            return factor.digits(1 / EQUATION_TOLERANCE) + 1
        return factor.digits() + self.decimals[column] - factor.decimals

    @cached_property
    def followers(self) -> list[str]:
        """The factors whose settings follow from the others' by the equations."""
        names, own = list(self.study.factors), self._solved_for[: len(self.equations)]
        if not own or len(own) < len(self.equations):
            return []
        signs = np.sign(np.linalg.det(self._slopes[:, :, self._solved_for][:, : len(self._solved_for)]))
        return [names[column] for column in own] if abs(signs.mean()) > 0.99 else []  # else there are two solutions

    @cached_property
    def candidates(self) -> Candidates | None:
        """The rows of the study's table that can be run. They bind the design, and are no part of `permits`."""
        if (table := self.study.candidate_table()) is None:
            return None
        usable = np.zeros(len(table), dtype=bool)
        for others in table.points[:1] if table.fixed.all() else self.settings(64):
            usable[~usable] = self.contains(self.completed(table.points[~usable], others))
        if not usable.any():
            raise key_error(
                "candidates",
                "no row keeps to the factors' ranges, steps and levels and to the constraints. "
                "Correct the table, or widen the study.",
            )
        return table.take(np.flatnonzero(usable))

    def completed(self, given: Array, others: Array) -> Array:
        """The `given` settings, with those of `others` where they are NaN, and the equations solved again."""
        free = np.isnan(given)
        points = np.where(free, others, given)
        if self.equations and free.any() and not free.all():
            points = np.where(free, self.on_dial(points.reshape(-1, len(self.factors))).reshape(points.shape), given)
        return points

    def runnable(self, count: int) -> Array:
        """As `settings`, but taken from the candidates if there are any."""
        if (table := self.candidates) is None:
            return self.settings(count)
        if table.fixed.all():
            return np.resize(table.points, (max(count, len(table)), len(self.factors)))
        shape = (max(count, len(table)), len(self.factors))
        points = self.completed(np.resize(table.points, shape), np.resize(self.settings(count), shape))
        return np.asarray(points[self.contains(points)])

    def round(self, points: Array) -> Array:
        """Settings that an operator can dial, kept feasible. A point with no such neighbour comes back as it was."""
        rounded = np.column_stack([factor.round(values) for factor, values in zip(self.factors, points.T, strict=True)])
        if not self.is_box:
            dialled = self.on_dial(points)
            ready = (np.abs(dialled - points) <= 1e-12 * (self.high - self.low)).all(axis=1) & self.contains(dialled)
            if self.equations:
                ready = self.contains(dialled)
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
                places = (shared if factor.mixture else factor.decimals) + finer  # so that components add up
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

    @cached_property
    def _slopes(self) -> Array:
        ranged = np.array([not factor.levels for factor in self.factors])
        return jacobian(self.imbalances, self.sample(256), self.high - self.low, ranged)

    @cached_property
    def _solved_for(self) -> list[int]:
        """A column for each equation and then for the total: the first named that is free, continuous and easy."""
        names = list(self.study.factors)
        chosen: list[int] = []
        if not self.equations:
            return []
        listed = table.fixed.tolist() if (table := self.study.candidate_table()) else [False] * len(names)
        for owners in [*(rule.excess.names for rule in self.equations), self.study.components]:
            columns = [names.index(name) for name in owners]
            for column in sorted(
                columns, key=lambda at: (listed[at], bool(self.factors[at].step), bool(self.factors[at].hard_to_change))
            ):
                sizes = np.linalg.svdvals(self._slopes[:, :, [*chosen, column]])
                if np.median(sizes[:, -1]) > 1e-5:
                    chosen.append(column)
                    break
        return chosen
