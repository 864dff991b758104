"""Where the search for the best settings may go: the study's region, less what was not studied or is held fixed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, log10, prod

import numpy as np

from analysis.prediction.sampling import unit_points
from analysis.prediction.studied import Studied
from studyspec.arrays import Array, BoolArray, IntArray
from studyspec.constraints import Exclusion, Rule, Sum, imbalances
from studyspec.factors import DIAL_MARKS, TOLERANCE
from studyspec.projection import Faces, project
from studyspec.region import Region

FEW_STEPS = 12  # a factor with no more steps than this is searched like one with levels
MOST_LISTED = 200_000  # combinations; up to this many are all tried
SAMPLE = 2048
MOST_APART = 8  # limits that a projection meets each by itself
FARTHEST = 10.0  # lengths of a direction, where nothing stops it
INSIDE = 1e-10  # of its spread: how far within a curved limit a point is put, to be clear of rounding


@dataclass(frozen=True, kw_only=True, eq=False)
class Space:
    """A factor is held (low equals high), listed (it takes one of a few settings), or slides along its range."""

    region: Region
    low: Array
    high: Array
    listed: Mapping[int, Array]
    weights: Array  # weights · settings ≤ bounds, scaled so that the slack is a share of the ranges
    bounds: Array
    sums: tuple[Sum, ...]
    exclusions: Sequence[Exclusion]  # the study's, and what was never run together
    curves: Sequence[Rule]
    table: Array | None = None  # rows of settings, one of which a point must match; NaN in the columns left open

    @classmethod
    def of(cls, region: Region, studied: Studied, fixed: Mapping[int, float], active: BoolArray) -> "Space":
        """Factors that are not `active` rest at their middle, unless a constraint ties them to others."""
        weights, bounds = np.vstack([region.weights, studied.weights]), np.append(region.bounds, studied.bounds)
        scale = np.abs(weights) @ (region.high - region.low)
        low, high, listed = studied.low.copy(), studied.high.copy(), {}
        space = cls(
            region=region,
            low=low,
            high=high,
            listed={},
            weights=weights / scale[:, None],
            bounds=bounds / scale,
            sums=region.sums + studied.sums,
            exclusions=[*region.exclusions, *studied.gaps],
            curves=region.curves,
        )
        for column, factor in enumerate(region.factors):
            if column in fixed or low[column] == high[column]:
                low[column] = high[column] = fixed.get(column, low[column])
            elif factor.n_settings <= MOST_LISTED and not factor.continuous:
                grid = studied.levels.get(column, factor.grid(int(2 * factor.n_settings)))
                inside = grid[(low[column] <= grid) & (grid <= high[column])]
                listed[column] = inside if len(inside) else factor.round(low[[column]])
                low[column], high[column] = listed[column][[0, -1]]
            elif factor.step:
                high[column] = factor.round(high[[column]])[0]
        for column in np.flatnonzero(~active & ~space.tied & (low < high)).tolist():
            low[column] = high[column] = space.middle[column]
        listed = {column: grid for column, grid in listed.items() if low[column] < high[column]}
        if len(listed) < (low < high).sum() or prod(map(len, listed.values())) > MOST_LISTED:
            named = {column for exclusion in space.exclusions for column in exclusion.settings}
            listed = {
                column: grid
                for column, grid in listed.items()
                if region.factors[column].levels
                or (not space.balanced[column] and (len(grid) <= FEW_STEPS or column in named))
            }
        return replace(space, listed=listed)

    def on_table(self, table: Array) -> "Space":
        """Kept to the rows of a table that agree with the factors that are held."""
        low, high, listed = self.low.copy(), self.high.copy(), dict(self.listed)
        for column in np.flatnonzero(~np.isnan(table[0]) & (low < high)).tolist():
            listed[column] = np.unique(table[:, column])
            low[column], high[column] = listed[column][[0, -1]]
        return replace(self, low=low, high=high, listed=listed, table=table)

    def holding(self, point: Array, columns: IntArray) -> "Space":
        low, high = self.low.copy(), self.high.copy()
        low[columns] = high[columns] = point[columns]
        listed = {column: grid for column, grid in self.listed.items() if column not in columns}
        return replace(self, low=low, high=high, listed=listed)

    @cached_property
    def spans(self) -> Array:
        return np.asarray(self.region.high - self.region.low)

    def scales(self, points: Array) -> Array:
        """Each factor's range as it appears at these points: a log or root factor moves slowly near its low end."""
        scales = np.broadcast_to(self.spans, points.shape).copy()
        for column in self.bent:
            factor = self.region.factors[column]
            values = np.maximum(points[..., column], 1e-4 * self.high[column] * (factor.transform == "sqrt"))
            scales[..., column] = 2 * factor.scaling[1] * (values if factor.transform == "log" else 2 * np.sqrt(values))
        return scales

    @cached_property
    def bent(self) -> list[int]:
        return [column for column in self.sliding.tolist() if self.region.factors[column].transform]

    @cached_property
    def sliding(self) -> IntArray:
        return np.array([c for c in np.flatnonzero(self.low < self.high) if c not in self.listed], dtype=np.int64)

    @cached_property
    def summed(self) -> BoolArray:
        return np.asarray(np.any([np.zeros(len(self.low), dtype=bool), *(columns for columns, _ in self.sums)], axis=0))

    @cached_property
    def tied(self) -> BoolArray:
        tied = self.balanced | self.weights.any(axis=0) | self.named_in(self.curves)
        for exclusion in self.exclusions:
            tied[[*exclusion.settings, *exclusion.intervals]] = True
        for rule in self.region.at_most:
            tied[list(rule.columns)] = True
        return np.asarray(tied | self.tabled)

    @cached_property
    def tabled(self) -> BoolArray:
        return np.zeros(len(self.low), dtype=bool) if self.table is None else np.asarray(~np.isnan(self.table[0]))

    @cached_property
    def _table_rows(self) -> set[tuple[float, ...]]:
        return set() if self.table is None else set(map(tuple, self.table[:, self.tabled].tolist()))

    @cached_property
    def balanced(self) -> BoolArray:
        """The factors in a sum or an equation, none of which can move alone."""
        return self.summed | self.named_in(self.region.equations)

    @cached_property
    def faces(self) -> Faces:
        return Faces(self.region.factors, self.region.at_most, self.region.exclusions)

    @property
    def straight(self) -> bool:
        """Whether a move along a line that keeps the linear limits and the sums needs no mending."""
        return not (self.curves or self.region.equations or self.faces)

    def named_in(self, rules: Sequence[Rule]) -> BoolArray:
        names = {name for rule in rules for name in rule.excess.names}
        return np.array([name in names for name in self.region.study.factors])

    @cached_property
    def middle(self) -> Array:
        """A setting near the middle of each range, and a categorical factor's first level."""
        middle = self.low.copy()
        for column, factor in enumerate(self.region.factors):
            if self.low[column] < self.high[column] and not factor.categorical:
                low, high = self.low[[column]], self.high[[column]]
                if factor.continuous and not factor.logarithmic:
                    middle[column] = ((low + high) / 2).round(ceil(-log10((high - low)[0] / DIAL_MARKS)))[0]
                else:
                    middle[column] = factor.round(np.sqrt(low * high) if factor.logarithmic else (low + high) / 2)[0]
        return middle

    @property
    def enumerable(self) -> bool:
        if self.table is not None:
            return not (~self.tabled & (self.low < self.high)).any()
        return not len(self.sliding) and prod(map(len, self.listed.values())) <= MOST_LISTED

    def excess(self, points: Array) -> Array:
        """How far each point is beyond the limits that tie factors together; 0 where it keeps them."""
        excess = np.maximum(points @ self.weights.T - self.bounds - TOLERANCE / 2, 0).sum(axis=-1)
        for columns, total in self.sums:
            excess += np.maximum(np.abs(points @ columns / total - 1) - TOLERANCE / 2, 0)
        rows = points.reshape(-1, len(self.low))
        broken = [exclusion.matches(rows).astype(float) for exclusion in self.exclusions]
        for rule in (*self.curves, *self.region.equations):
            values = np.abs(rule.values(rows)) if rule.equation else rule.values(rows)
            broken.append(np.where(np.isfinite(values), np.maximum(values - rule.slack / 2, 0) / rule.scale, 1))
        for limit in self.region.at_most:
            shares = rows[:, limit.columns] / self.spans[list(limit.columns)]
            broken.append(np.sort(shares, axis=1)[:, : -limit.count].sum(axis=1))
        if self.table is not None:
            broken.append(np.array([tuple(row) not in self._table_rows for row in rows[:, self.tabled].tolist()]) + 0.0)
        return np.asarray(excess + np.sum(broken, axis=0).reshape(excess.shape) if broken else excess)

    def imbalances(self, points: Array) -> Array:
        return imbalances(points, self.region.equations, self.sums)

    def overshoots(self, points: Array) -> Array:
        """A column for each curved limit, which is above 0 beyond it."""
        return np.column_stack([points[:, :0], *(rule.values(points) / rule.scale + INSIDE for rule in self.curves)])

    def sample(self, runs: Array) -> Array:
        """Feasible points to start from: all of them where they can be listed, and none if there is none."""
        if self.table is not None:
            return self._on_rows(self.table)
        if self.enumerable:
            points = np.tile(self.low, (prod(map(len, self.listed.values())), 1))
            for column, values in zip(self.listed, np.meshgrid(*self.listed.values(), indexing="ij"), strict=True):
                points[:, column] = values.ravel()
            return np.vstack([part[self.excess(part) == 0] for part in np.array_split(points, 16)])
        count = SAMPLE if len(self.bounds) < 200 else SAMPLE // 8
        unit = unit_points(count, len(self.low))
        points = self.low + (self.high - self.low) * unit
        for column in self.bent:
            points[1::2, column] = self.region.factors[column].decode(2 * unit[1::2, column] - 1)
        points[::4] = np.where(unit[::4] > 0.5, self.high, self.low)  # optima favour corners
        for column, grid in self.listed.items():
            points[:, column] = grid[(unit[:, column] * len(grid)).astype(np.int64)]
        # The runs are feasible however thin the region, and so is what lies between them.
        first, second = runs[np.random.default_rng(0).integers(len(runs), size=(2, count // 8))]
        first[::2, self.sliding] = (first + second)[::2, self.sliding] / 2
        if not self.straight:  # the region knows how to reach its own thin parts
            own = self.region.sample(count // 4)
            points = np.vstack([points[: count // 2], self._on_lists(own.clip(self.low, self.high))])
        return self.repaired(np.vstack([points, self._on_lists(first).clip(self.low, self.high)]))

    def settled(self, points: Array) -> Array:
        """The points moved onto the equations, within the curved limits, and rid of their surplus ingredients.

        One that cannot get there ends anywhere, so the caller checks its `excess`.
        """
        points, astray = points.copy(), self.excess(points) > 0
        if astray.any():
            moved, pinned = self.pinned(points[astray])
            free = np.isin(np.arange(len(self.low)), self.sliding) & self.tied & ~pinned
            moved = self._with_sums(moved.clip(self.low, self.high), free & (moved > 0))
            points[astray] = project(self._residuals, moved, free, self.low, self.high)
        return points

    def pinned(self, points: Array) -> tuple[Array, BoolArray]:
        """The points without the smallest of their surplus ingredients; and the settings that must so stay."""
        kept = (self.low > 0) | (self.low == self.high)
        return self.faces.pinned(points, np.where(kept, np.inf, points / self.spans))

    def repaired(self, points: Array) -> Array:
        """Those points that sliding can make feasible, by projecting on the worst broken limit again and again."""
        if not self.straight:
            points = self.settled(points.clip(self.low, self.high))
            return np.asarray(points[self.excess(points) == 0])
        movable = np.isin(np.arange(len(self.low)), self.sliding)
        ways = self.weights * self.spans**2 * movable
        for columns, _ in self.sums:
            if (inside := columns & movable).any():
                ways[:, inside] = self.weights[:, inside] * self.spans[inside].mean() ** 2
                ways[:, inside] -= ways[:, inside].mean(axis=1, keepdims=True)
        ways /= np.maximum((ways * self.weights).sum(axis=1, keepdims=True), 1e-12)
        found, wanted = [points[:0]], len(points) // 2
        for turn in range(300):
            points = self._with_sums(points.clip(self.low, self.high), movable)
            kept = self.excess(points) == 0
            found.append(points[kept])
            points, total = points[~kept], sum(map(len, found))
            if not len(points) or not len(self.bounds) or (turn >= 4 and total * (turn - 3) >= wanted):
                break
            beyond = points @ self.weights.T - self.bounds
            points = (
                points - (1.5 if turn % 3 else 1.0) * beyond.max(axis=1).clip(0)[:, None] * ways[beyond.argmax(axis=1)]
            )
        return np.vstack(found)

    def reach(self, points: Array, directions: Array) -> tuple[Array, Array]:
        """How far each point can go against and along its direction."""
        moving = np.flatnonzero(directions.any(axis=0))
        rates = np.hstack([directions @ self.weights.T, directions[:, moving], -directions[:, moving]])
        room = np.hstack(
            [self.bounds - points @ self.weights.T, (self.high - points)[:, moving], (points - self.low)[:, moving]]
        )
        scale = np.concatenate([np.ones(len(self.bounds)), self.spans[moving], self.spans[moving]]) * 1e-12
        steps = np.maximum(room, 0) / np.where(rates == 0, 1, rates)
        back = np.where(rates < -scale, steps, -FARTHEST).max(axis=1, initial=-FARTHEST)
        return back, np.where(rates > scale, steps, FARTHEST).min(axis=1, initial=FARTHEST)

    def _on_rows(self, table: Array) -> Array:
        """Each row of the table, with spread settings of the factors that it leaves open."""
        left_open = (~self.tabled & (self.low < self.high)).any()
        count = len(table) * (max(4 * SAMPLE // len(table), 8) if left_open else 1)
        unit = np.random.default_rng(0).random((count, len(self.low)))
        points = self.low + (self.high - self.low) * unit
        for column, grid in self.listed.items():
            points[:, column] = grid[(unit[:, column] * len(grid)).astype(np.int64)]
        points = np.where(self.tabled, np.resize(table, points.shape), points)
        return self.repaired(points[(points == points.clip(self.low, self.high))[:, self.tabled].all(axis=1)])

    def _on_lists(self, points: Array) -> Array:
        for column, grid in self.listed.items():
            points[:, column] = grid[np.searchsorted((grid[1:] + grid[:-1]) / 2, points[:, column])]
        return points

    def _residuals(self, points: Array) -> Array:
        beyond = np.hstack([points @ self.weights.T - self.bounds, self.overshoots(points)])
        # Their length stands for all the limits, of which a studied region may have hundreds.
        if beyond.shape[1] > MOST_APART:
            beyond = np.linalg.norm(beyond.clip(0), axis=1, keepdims=True)
        return np.hstack([self.imbalances(points), beyond.clip(0)])

    def _with_sums(self, points: Array, movable: BoolArray) -> Array:
        """Shares out each sum's gap in proportion to the room that each component has."""
        for columns, total in self.sums:
            gap = (total - points @ columns)[:, None]
            room = np.where(gap > 0, self.high - points, points - self.low) * (columns & movable)
            points = points + room * (gap / np.maximum(room.sum(axis=1, keepdims=True), 1e-300)).clip(-1, 1)
        return points
