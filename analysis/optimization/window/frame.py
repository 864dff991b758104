"""Where a window may lie: boxes of settings, the factors that follow from the others, and room to every rule."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from analysis.prediction.studied import Studied
from studyspec.arrays import Array, BoolArray
from studyspec.constraints import Exclusion, Sum, imbalances
from studyspec.factors import Factor
from studyspec.projection import project
from studyspec.region import Region

ROOM = 10.0  # a tenth of the ranges counts as much as one SD of a response
GRACE = 1e-9


@dataclass(frozen=True, eq=False)
class Box:
    """In natural units. A categorical column has its `levels` in place of a range."""

    low: Array
    high: Array
    levels: Mapping[int, tuple[float, ...]]

    def with_range(self, column: int, low: float, high: float) -> "Box":
        box = replace(self, low=self.low.copy(), high=self.high.copy())
        box.low[column], box.high[column] = low, high
        return box

    def with_levels(self, column: int, levels: Collection[float]) -> "Box":
        return replace(self, levels={**self.levels, column: tuple(sorted(levels))})


@dataclass(frozen=True, kw_only=True, eq=False)
class Frame:
    """A place is a point given by its share of the way across a box, on a factor's log if it has that.

    In a categorical column, a place holds the level itself.
    """

    region: Region
    studied: Studied  # less the limits that the user's own ranges overrule
    following: tuple[int, ...] = ()  # the columns that make up a total or solve an equation

    @property
    def factors(self) -> list[Factor]:
        return self.region.factors

    @cached_property
    def labelled(self) -> BoolArray:
        return np.array([factor.categorical for factor in self.factors])

    @property
    def sums(self) -> tuple[Sum, ...]:
        return self.region.sums + self.studied.sums

    @property
    def exclusions(self) -> list[Exclusion]:
        """The study's own, and then what was never run together."""
        return [*self.region.exclusions, *self.studied.gaps]

    def scaled(self, points: Array) -> Array:
        """From 0 to 1 over each factor's range."""
        low, high = self._ends
        return np.asarray((self._logged(points) - low) / (high - low))

    def natural(self, scaled: Array) -> Array:
        low, high = self._ends
        points = low + scaled * (high - low)
        points[..., self._logs] = np.exp(points[..., self._logs])
        return points

    def points(self, box: Box, places: Array) -> Array:
        """The settings at these places, with the followers left at the box's own."""
        low, high = self.scaled(box.low), self.scaled(box.high)
        points = self.natural(low + places * (high - low)).clip(box.low, box.high)
        return np.where(self.labelled, places, np.where(places == 1, box.high, np.where(places == 0, box.low, points)))

    def completed(self, points: Array) -> Array:
        """With the followers worked out, even past their ranges, so that the search sees how far."""
        if not self.following:
            return points
        free, points = np.isin(np.arange(points.shape[1]), self.following), points.copy()
        if self.region.equations:
            low, high = self.region.low, self.region.high
            least = np.where([bool(factor.transform) for factor in self.factors], low / 10, 2 * low - high)
            return np.where(free, project(self._imbalances, points, free, least, 2 * high - low), points)
        for columns, total in self.sums:
            points[:, columns & free] += (total - points @ columns)[:, None]
        return points

    def settled(self, points: Array, free: BoolArray) -> Array:
        """Moved in their `free` settings onto the totals and equations, as far as the ranges allow."""
        if not (self.sums or self.region.equations):
            return points
        ranged = np.array([not factor.levels for factor in self.factors])
        low, high = self.studied.low, self.studied.high
        return project(self._imbalances, points, free & ranged, low, np.maximum(high, low + 1e-300))

    def balanced(self, points: Array) -> BoolArray:
        """Whether each point keeps the totals."""
        return np.asarray((np.abs(imbalances(points, (), self.sums)) < 1e-7).all(axis=1))

    def room(self, points: Array) -> Array:
        """A column for each of `rules`, which is below 0 where a point breaks it."""
        region, studied, following = self.region, self.studied, list(self.following)
        spans = region.high - region.low
        weights, bounds = np.vstack([region.weights, studied.weights]), np.append(region.bounds, studied.bounds)
        columns = [
            (bounds - points @ weights.T) / (np.abs(weights) @ spans),
            *(np.nan_to_num(-curve.values(points) / curve.scale, nan=-1).clip(-9, 9) for curve in region.curves),
            *(np.where(rule.holds(points), 1, -np.abs(rule.values(points)) / rule.scale) for rule in region.equations),
            *(self._distance(exclusion, points) for exclusion in self.exclusions),
            *(np.where(rule.holds(points), 1.0, -1.0) for rule in region.at_most),
            ((points - studied.low) / spans)[:, following],
            ((studied.high - points) / spans)[:, following],
        ]
        return np.asarray(ROOM * (np.nan_to_num(np.column_stack(columns), nan=-1) + GRACE))

    @cached_property
    def rules(self) -> list[tuple[str, str]]:
        """The kind of each, and the constraint as written or the factor's name."""
        region, names = self.region, list(self.region.study.factors)
        return [
            *(("constraint", rule.text) for rule in region.inequalities),
            *[("unstudied", "")] * len(self.studied.bounds),
            *(("constraint", rule.text) for rule in (*region.curves, *region.equations)),
            *[("disallowed", "")] * len(region.exclusions),
            *[("unstudied", "")] * len(self.studied.gaps),
            *(("constraint", rule.text) for rule in region.at_most),
            *[("range", names[column]) for column in self.following] * 2,
        ]

    def nearest_excluded(self, box: Box) -> Array:
        """For each of the `exclusions`, the place in the box that comes closest."""
        middle = np.full(len(box.low), 0.5)
        middle[list(box.levels)] = [own[0] for own in box.levels.values()]
        places = np.tile(middle, (len(self.exclusions), 1))
        low, high = self.scaled(box.low), self.scaled(box.high)
        for place, exclusion in zip(places, self.exclusions, strict=True):
            aims = {at: (np.clip(ends, *self.factors[at].bounds).mean(),) for at, ends in exclusion.intervals.items()}
            for column, values in {**aims, **exclusion.settings}.items():
                if column in box.levels:
                    place[column] = next((own for own in values if own in box.levels[column]), place[column])
                else:
                    point = box.low.copy()
                    point[column] = min(values, key=lambda own: abs(2 * own - box.low[column] - box.high[column]))
                    share = (self.scaled(point) - low)[column] / max(high[column] - low[column], 1e-300)
                    place[column] = np.clip(share, 0, 1)
        return places

    def marks(self, column: int, value: float) -> Array:
        """Settings that can be dialled on both sides of this one, in rising order."""
        factor = self.factors[column]
        if factor.levels:
            return factor.grid()
        mark = factor.step or (value * 10.0 ** (1 - factor.digits()) if factor.logarithmic else 10.0**-factor.decimals)
        marks = np.unique(factor.round(value + mark * np.linspace(-1.5, 1.5, 61)))
        return marks if factor.step else np.unique(marks.clip(*factor.bounds))

    def inward(self, column: int, low: float, high: float) -> tuple[float, float]:
        """The widest range inside this one that can be dialled; else the one setting nearest to its middle."""
        grace = 1e-4 * (high - low) + 1e-12 * abs(high)
        above, below = self.marks(column, low), self.marks(column, high)
        least = above[above >= low - grace].min(initial=np.inf)
        most = below[below <= high + grace].max(initial=-np.inf)
        if least > most:
            least = most = self.factors[column].round(np.array([(low + high) / 2]))[0]
        return float(least), float(most)

    def _distance(self, exclusion: Exclusion, points: Array) -> Array:
        """From an excluded combination, in the factor that is furthest from it."""
        gaps = []
        for column, values in exclusion.settings.items():
            factor, span = self.factors[column], self.region.high[column] - self.region.low[column]
            gap = np.abs(points[:, [column]] - values).min(axis=1)
            mark = np.diff(self.marks(column, values[0])).min()
            gaps.append(np.where(gap > 0, 1.0, -1.0) if factor.categorical else (gap - mark / 2) / span)
        for column, (above, below) in exclusion.intervals.items():
            gap = np.maximum(above - points[:, column], points[:, column] - below)
            gaps.append(gap / (self.region.high - self.region.low)[column])
        return np.asarray(np.max(gaps, axis=0))

    def _imbalances(self, points: Array) -> Array:
        return imbalances(points, self.region.equations, self.sums)

    @cached_property
    def _logs(self) -> BoolArray:
        return np.array([factor.transform == "log" for factor in self.factors])

    @cached_property
    def _ends(self) -> tuple[Array, Array]:
        return self._logged(self.region.low), self._logged(self.region.high)

    def _logged(self, points: Array) -> Array:
        points = np.array(points, dtype=float)
        points[..., self._logs] = np.log(np.maximum(points[..., self._logs], 1e-300))
        return points
