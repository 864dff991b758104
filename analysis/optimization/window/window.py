"""A window with all that may be claimed about it; or, where there is none, what stands in its way."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from analysis.optimization.window.frame import Box
from analysis.optimization.window.search import Candidate, Demands, Search
from analysis.prediction.conformance import Conformance
from analysis.prediction.forecast import Forecast, limits_in
from analysis.prediction.profile import Profile, Shown
from studyspec.arrays import Array, BoolArray
from studyspec.errors import DoeplanError
from studyspec.notices import Notice, Option
from studyspec.responses import Response

Range = list[str | int | float]  # [low, high], or the levels of a factor that has only those
PLACES, FINER = 41, 33  # along a factor for its proven acceptable range, and then across each of its ends


@dataclass(frozen=True, kw_only=True)
class Miss:
    """One limit, and the chance that a run at some point misses it."""

    response: str
    side: Literal["low", "high"]
    limit: float
    chance: float


@dataclass(frozen=True, kw_only=True)
class Obstacle:
    """Why there is no window. The chances are the best that the user's demands leave, by these suppositions."""

    conflict: bool  # each response's limits could be kept by themselves, but not at the same settings
    if_known: float  # the models are exactly right
    if_lucky: float  # more runs show the means and the noise at the good ends of what the data allow
    if_steady: float | None  # no setting scatters; None where none does
    at_one_setting: float  # with no demand on the ranges


@dataclass(frozen=True, kw_only=True, eq=False)
class OperatingWindow:
    """`nearest` is the window if that is `found`, and else the box that comes closest to being one."""

    search: Search
    nearest: Candidate
    wanted: Mapping[str, Response]

    @property
    def conformance(self) -> Conformance:
        return self.search.conformance

    @property
    def profile(self) -> Profile:
        return self.conformance.profile

    @property
    def demands(self) -> Demands:
        return self.search.demands

    @property
    def found(self) -> bool:
        return self.search.holds(self.nearest)

    @property
    def followers(self) -> list[str]:
        """The factors that are not set by themselves: they make up a total or solve an equation."""
        names = list(self.profile.factors)
        following = self.nearest.margins.frame.following
        return [names[column] for column in following[: len(following) - bool(self.nearest.margins.only_within)]]

    @cached_property
    def box(self) -> Box:
        """With the range that each follower comes to."""
        box, frame, points = self.nearest.box, self.nearest.margins.frame, self.nearest.probe.points
        for column in map(list(self.profile.factors).index, self.followers):
            scale = 10.0 ** frame.region.decimals[column]
            ends = np.floor(points[:, column].min() * scale + 1e-6), np.ceil(points[:, column].max() * scale - 1e-6)
            box = box.with_range(column, *(np.array(ends) / scale))
        return box

    @cached_property
    def ranges(self) -> dict[str, Range]:
        """Of every factor that can be set."""
        return self._shown(self.box)

    @cached_property
    def set_point(self) -> Array:
        """The middle of the ranges, at the levels with the best chance; or where the user put it."""
        box, frame = self.nearest.box, self.nearest.margins.frame
        if self.nearest.margins.only_within is not None:
            probe = self.nearest.probe
            point = np.where(frame.labelled, self.nearest.worst, probe.points[probe.margins[:, 0] < 1e6].mean(axis=0))
        else:
            point = np.where(
                frame.labelled,
                self.nearest.worst,
                frame.natural(frame.scaled(np.array([box.low, box.high])).mean(axis=0)),
            )
        for column, factor in enumerate(frame.factors):
            if not factor.categorical:
                point[column] = np.clip(factor.round(point[[column]])[0], box.low[column], box.high[column])
            point[column] = self.demands.set_points.get(column, point[column])
        for column, levels in box.levels.items():
            if column not in self.demands.set_points:
                chances = self.conformance.at(self._along(point, column, np.array(levels)), quick=True).chance
                point[column] = levels[int(chances.argmax())]
        return np.asarray(np.round(frame.completed(point[None])[0], 12))

    @cached_property
    def forecast(self) -> Forecast:
        """At the set point."""
        varying = [name in self.conformance.varying for name in self.profile.factors]
        return Forecast(
            profile=self.profile, points=np.where(varying, np.nan, self.set_point[None]), wanted=self.wanted
        )

    @cached_property
    def proven(self) -> dict[str, Range]:
        """How far each factor may go with the others at their set points: ICH Q8's proven acceptable range."""
        box, studied = self.box, self.profile.studied
        for column, name in enumerate(self.profile.factors):
            if column in studied.levels:
                levels = studied.levels[column]
                box = box.with_levels(column, {*levels[self._passing(column, levels)].tolist(), *box.levels[column]})
            elif column not in self.nearest.margins.frame.following and name not in self.conformance.varying:
                ends = (studied.low, self.box.low), (studied.high, self.box.high)
                box = box.with_range(column, *(self._reach(column, end[column], own[column]) for end, own in ends))
        following = [list(self.profile.factors)[column] for column in self.nearest.margins.frame.following]
        return {name: own for name, own in self._shown(box).items() if name not in following}

    @cached_property
    def misses(self) -> list[Miss]:
        """At the worst point of the ranges, the likeliest first."""
        with np.errstate(all="ignore"):
            tails = self.conformance.at(self.nearest.worst[None]).tails[..., 0]
        sides: tuple[Literal["low", "high"], ...] = ("low", "high")
        found = [
            Miss(response=name, side=side, limit=limit, chance=float(chance))
            for (name, limits), own in zip(self.conformance.limits.items(), tails, strict=True)
            for side, limit, chance in zip(sides, limits, own, strict=True)
            if np.isfinite(limit)
        ]
        return sorted(found, key=lambda miss: -miss.chance)

    @cached_property
    def worst_points(self) -> Array:
        """For each limit, the settings within the ranges that come closest to missing it; the closest first."""
        probe = self.nearest.probe
        own = probe.margins[:, 1 : self.nearest.margins.first_rule]
        points = probe.points[own.argmin(axis=0)[np.argsort(own.min(axis=0))]]
        points = self.nearest.margins.frame.completed(np.array(list(map(self._dialled, points)))).round(12)
        return np.asarray(points[np.sort(np.unique(points, axis=0, return_index=True)[1])])

    @cached_property
    def obstacle(self) -> Obstacle:
        own, demands = self.conformance, self.demands
        held = {column: ends for column, ends in demands.ranges.items() if ends[0] == ends[1]}
        levels = {column: levels for column, levels in demands.levels.items() if len(levels) == 1}
        loose = Search(own, Demands(assurance=demands.assurance, ranges=held, levels=levels))
        ranged = bool(demands.widths or demands.set_points) or (held, levels) != (demands.ranges, demands.levels)

        def at_best(conformance: Conformance) -> float:
            with np.errstate(all="ignore"):
                best = loose.climbed(lambda points: conformance.at(points, quick=True).chance)
                return float(conformance.at(np.array([best, self.nearest.worst])).chance.max())

        def chance(conformance: Conformance) -> float:
            with np.errstate(all="ignore"):
                points = self.nearest.probe.points[self.nearest.probe.margins[:, 0] < 1e6]
                return float(conformance.at(points).chance.min()) if ranged else at_best(conformance)

        def alone(name: str) -> bool:
            return chance(replace(own, limits={name: own.limits[name]})) >= demands.assurance

        return Obstacle(
            conflict=not ranged and len(own.limits) > 1 and all(map(alone, own.limits)),
            if_known=chance(replace(own, knowledge="full")),
            if_lucky=chance(replace(own, knowledge="lucky")),
            if_steady=chance(replace(own, steady=tuple(own.scatter.names))) if own.scatter else None,
            at_one_setting=at_best(own) if ranged and len(loose.sample) else self.nearest.chance,
        )

    def settings_at(self, point: Array) -> Shown:
        """As they would be dialled, without the noise factors."""
        return self.profile.shown(self._dialled(point), self.conformance.varying)

    def _dialled(self, point: Array) -> Array:
        """The ends of the user's own ranges stay as they are."""
        region, box = self.profile.region, self.box
        dialled = np.array(list(map(round, point.tolist(), region.decimals)))
        given = [self.demands.set_points.get(column) for column in range(len(point))]
        exact = (point == box.low) | (point == box.high) | (point == np.array(given, dtype=float))
        return np.where(exact, point, dialled)

    def _along(self, point: Array, column: int, values: Array) -> Array:
        points = np.tile(point, (len(values), 1))
        points[:, column] = values
        return self.nearest.margins.frame.completed(points)

    def _passing(self, column: int, values: Array) -> BoolArray:
        points, frame = self._along(self.set_point, column, values), self.nearest.margins.frame
        with np.errstate(all="ignore"):
            passing = self.conformance.at(points, quick=True).chance >= self.nearest.margins.assurance
        studied = self.profile.studied.contains(points)
        return np.asarray(passing & (frame.room(points) >= 0).all(axis=1) & studied)

    def _reach(self, column: int, end: float, own: float) -> float:
        """The last setting that passes on the way from the set point to this end, and at least the window's `own`."""
        factor, good = self.nearest.margins.frame.factors[column], float(self.set_point[column])
        if self.nearest.margins.only_within is None:
            good = float(own)
        if (end - good) * (end - self.set_point[column]) <= 0:
            return good
        for count in (PLACES, FINER):
            spread = np.geomspace if factor.transform == "log" else np.linspace
            values = factor.round(spread(good, end, count)).clip(min(good, end), max(good, end))
            passing = np.append(self._passing(column, values) | (values == good), False)
            first = max(int(passing.argmin()), 1)
            good, end = float(values[first - 1]), float(values[min(first, count - 1)])
        if not self.conformance.scatter:
            return good
        for value in factor.round(np.linspace(good, own, 17)[[0, 1, 2, 4, 8]]):  # the quick chance may be a little high
            exact = self.conformance.at(self._along(self.set_point, column, value[None])).chance[0]
            if exact >= self.demands.assurance:
                return float(value)
        return float(own)

    def _shown(self, box: Box) -> dict[str, Range]:
        found = {}
        for column, (name, factor) in enumerate(self.profile.factors.items()):
            values = box.levels.get(column, (box.low[column], box.high[column]))
            if factor.levels and not factor.categorical:
                values = tuple(level for level in factor.grid() if values[0] <= level <= values[1]) or values
            if name not in self.conformance.varying:
                found[name] = [factor.shown(float(value)) for value in values]
        return found


def operating_window(
    profile: Profile, wanted: Mapping[str, Response], demands: Demands, noise: tuple[str, ...] = ()
) -> OperatingWindow:
    """The largest box that meets the demands. `wanted` must hold a limit, on the scale of the predictions."""
    conformance = Conformance(profile=profile, limits=limits_in(wanted), varying=noise)
    with np.errstate(all="ignore"):
        chances = conformance.at(profile.runs.points[:1], quick=True).chances
    if unknown := [name for name, chance in chances.items() if np.isnan(chance[0])]:
        template = (
            "The model of {names} leaves nothing to measure the noise by, so no chance can be given. Use a smaller "
            "model, or add runs with {command.augment}."
        )
        raise DoeplanError(Notice("no-chance", template, names=unknown))
    search = Search(conformance, demands)
    if (nearest := search.best()) is None:
        template = "No settings keep to the constraints and the mixture's total there. Change {given:or}."
        given = [Option(name) for name in ("fix", "range", "at")]
        raise DoeplanError(Notice("fixed-outside-region", template, given=given))
    return OperatingWindow(search=search, nearest=nearest, wanted=wanted)
