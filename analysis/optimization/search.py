"""The global search: many starts climb together along lines, and the best distinct ones are polished and dialled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np

from analysis.optimization.desirability import Aim
from analysis.optimization.dialling import GAIN, dialled
from analysis.optimization.refinement import polished
from analysis.optimization.space import Space
from analysis.optimization.surface import Surface
from studyspec.arrays import Array, IntArray

STRIDES = np.array([-1, -0.45, -0.15, 0.15, 0.45, 1])
NEARBY = 1024  # points tried on the steps around the tops
SWEEP_CELLS = 1_000_000  # very large models get fewer starts, so that their search still takes seconds
HILLY = range(5, 31)  # sliding factors: with fewer the first climb finds every hill, and more would take too long
LONERS, EXACT_TOPS = 400, 5
WITHIN_REACH = 0.03  # of an output's range: the most that polishing adds to a climb along lines
APART = 0.2  # of a range: starts that end closer than this are on the same hill


@dataclass(frozen=True, eq=False)
class Search:
    space: Space
    surface: Surface
    sample: Array  # feasible points

    @cached_property
    def outputs(self) -> Array:
        return self.surface(self.sample)

    @cached_property
    def rough(self) -> Surface:
        """Good enough to climb on, where polishing will follow."""
        return (
            self.surface.roughly(self.sample[:: 1 + len(self.sample) // 64])
            if len(self.space.sliding)
            else self.surface
        )

    def quickly(self, aims: Sequence[Aim], known: Array | None = None) -> list[Array]:
        """A good point for each aim, not yet refined. `known` points are tried as starts too."""
        starts = [self._starts(aim, 6, known) for aim in aims]
        ends = self._climbed(self.space, aims, starts, sweeps=3)
        return [points[aim.score(self.surface(points)).argmax()] for aim, points in zip(aims, ends, strict=True)]

    def refined(self, aim: Aim, point: Array) -> Array | None:
        """The top of this point's hill, at settings that can be dialled; None if no such setting is near."""
        return dialled(self.space, self.surface, aim, polished(self.space, self.surface, aim, point, precision=1e-7))

    def thoroughly(self, aim: Aim, known: Array | None = None) -> Array | None:
        """The best settings that can be dialled."""
        space, surface = self.space, self.surface
        size = min(len(space.sliding) + 2 * len(space.listed), 12)
        sweep = (len(space.sliding) + len(space.listed)) * (surface.cost + len(space.bounds) // 4) or 1
        count = min(32 + 2 * size**2, max(24, SWEEP_CELLS // sweep))
        (ends,) = self._climbed(space, [aim], [self._starts(aim, count, known)], sweeps=6)
        tops: list[Array] = []
        wanted = min(4 + 2 * size, count // 5) if len(aim.outputs) > 1 else 4
        for point in self._distinct(aim, ends, wanted):
            if (
                tops
                and len(aim.outputs) == 1
                and np.diff(aim.score(surface(np.array([point, tops[0]])))) > WITHIN_REACH
            ):
                break
            tops.append(polished(space, surface, aim, point))
            if len(tops) >= 3 and aim.score(surface(np.array(tops))).max() >= aim.enough:
                break
        tops = self._with_other_levels(aim, self._with_narrow_hills(aim, tops))
        candidates = self._distinct(aim, np.array(tops), 3)
        candidates += self._on_steps(aim, candidates)
        found = [end for point in candidates if (end := dialled(space, surface, aim, point)) is not None]
        if not found:
            trials = (dialled(space, surface, aim, point) for point in self._starts(aim, 32, None))
            found = [point for point in trials if point is not None]
        return self._distinct(aim, np.array(found), 1)[0] if found else None

    def _with_narrow_hills(self, aim: Aim, tops: list[Array]) -> list[Array]:
        """Climbers who follow each other all end on the broad hills, so a second party climbs alone, and not far."""
        hilly = len(self.space.sliding) in HILLY and self.surface.curved
        if not hilly or aim.score(self.surface(np.array(tops))).max() >= aim.enough:
            return tops
        # One output has no ridges to stall on, so fewer climbers do, and those far below the top stay there.
        smooth = len(aim.outputs) == 1
        party = self.sample[: LONERS // 4 if smooth else LONERS]
        (ends,) = self._climbed(self.space, [aim], [party], sweeps=3, following=False)
        if smooth:
            ends = ends[aim.score(self.surface(ends)) > aim.score(self.surface(np.array(tops))).max() - WITHIN_REACH]
        starts = self._distinct(aim, ends, 3 * min(len(self.space.sliding), 12))
        if self.surface.limits and starts:  # their chances cost most, so only the best few tops get the exact ones
            ends = np.array([polished(self.space, self.rough, aim, start, 1e-4) for start in starts])
            starts = self._distinct(aim, ends, EXACT_TOPS)
        return [*tops, *(polished(self.space, self.surface, aim, start, 1e-6) for start in starts)]

    def _with_other_levels(self, aim: Aim, tops: list[Array]) -> list[Array]:
        """On a ridge, another level pays only once the sliding factors have followed it."""
        space, reached = self.space, -np.inf
        for _ in range(len(space.listed) if len(space.sliding) else 0):
            (best,) = self._distinct(aim, np.array(tops), 1)
            previous, reached = reached, float(aim.score(self.surface(best)))
            if reached >= aim.enough or reached <= previous + 1e-6:
                break
            others = space.repaired(np.vstack([_switched(best[None], *item)[0] for item in space.listed.items()]))
            if len(others := others[(others != best).any(axis=1)]):
                (ends,) = self._climbed(space, [aim], [others], sweeps=3, switching=False)
                tops = [*tops, *(polished(space, self.surface, aim, end) for end in self._distinct(aim, ends, 4))]
        return tops

    def _on_steps(self, aim: Aim, tops: list[Array]) -> list[Array]:
        """The best step is not always the one nearest a top, least of all under a constraint or a target."""
        space, region = self.space, self.space.region
        stepped = [column for column in space.sliding.tolist() if region.factors[column].step]
        if not stepped:
            return []
        shifts = np.zeros((NEARBY, len(space.low)))
        shifts[:, stepped] = np.random.default_rng(0).normal(size=(NEARBY, len(stepped)))
        shifts *= [1.5 * (factor.step or 0) for factor in region.factors]
        points = np.vstack([self.sample, space.repaired(np.resize(tops, shifts.shape) + shifts)])
        points[:, stepped] = region.on_dial(points)[:, stepped].clip(space.low[stepped], space.high[stepped])
        rest = replace(space, listed={**space.listed, **dict.fromkeys(stepped, np.empty(0))})
        if not len(points := rest.repaired(points)):
            return []
        points = points[np.argsort(-aim.score(self.surface(points)), kind="stable")]
        firsts = np.sort(np.unique(points[:, list(rest.listed)], axis=0, return_index=True)[1])
        (ends,) = self._climbed(rest, [aim], [points[firsts[: NEARBY // 4]]], sweeps=4, switching=False)
        best = np.argsort(-aim.score(self.surface(ends)), kind="stable")[:4]
        return [polished(rest, self.surface, aim, point) for point in ends[best]]

    def _starts(self, aim: Aim, count: int, known: Array | None) -> Array:
        """The best of the sample, and as many spread over its ranking."""
        order = np.argsort(-aim.score(self.outputs), kind="stable")
        spread = np.linspace(count // 2, len(order) - 1, count // 2).astype(np.int64) % len(order)
        starts = self.sample[np.append(order[: count // 2], order[spread])]
        if known is None:
            return starts
        return np.vstack([starts, known[np.argsort(-aim.score(self.surface(known)), kind="stable")[:2]]])

    def _distinct(self, aim: Aim, points: Array, count: int) -> list[Array]:
        points = points[np.argsort(-aim.score(self.surface(points)), kind="stable")]
        near = np.where(self.surface.active, APART * self.space.spans, np.inf)
        near[list(self.space.listed)] *= 1e-9
        chosen: list[Array] = []
        while len(points) and len(chosen) < count:
            chosen.append(points[0])
            points = points[(np.abs(points - points[0]) > near).any(axis=1)]
        return chosen

    def _climbed(
        self,
        space: Space,
        aims: Sequence[Aim],
        starts: Sequence[Array],
        sweeps: int,
        switching: bool = True,
        following: bool = True,
    ) -> list[Array]:
        """Every start of every aim takes the best of a few trials along each line in turn.

        The best starts are returned as well, since a climb on softened kinks may have left them for worse.
        """
        if space.enumerable:
            return list(starts)
        groups = [slice(*ends) for ends in pairwise(np.cumsum([0, *map(len, starts)]))]
        points, rng = np.vstack(starts), np.random.default_rng(0)

        def scores(trials: Array) -> Array:
            outputs = self.rough(trials)
            return np.concatenate(
                [aim.score(outputs[group], softness) for aim, group in zip(aims, groups, strict=True)]
            )

        def take_best(trials: Array, check: bool) -> None:
            if check and not space.straight:
                trials = space.settled(trials.reshape(-1, trials.shape[-1])).reshape(trials.shape)
            found = np.where(space.excess(trials) == 0, scores(trials), -np.inf) if check else scores(trials)
            better = np.flatnonzero(found.max(axis=1) > heights + GAIN)
            points[better], heights[better] = trials[better, found[better].argmax(axis=1)], found[better].max(axis=1)

        for sweep in range(sweeps):
            softness = (1 if following else 0.3) * 0.6**sweep if len(space.sliding) and switching else 0.0
            heights = scores(points)
            before = heights.copy()
            for column, grid in space.listed.items() if switching else ():
                take_best(_switched(points, column, grid), bool(space.tied[column]))
            for directions in _lines(space, points, groups if following else (), rng):
                back, ahead = space.reach(points, directions)
                steps = np.column_stack(
                    [back, ahead, (0.6 * 0.45**sweep * STRIDES).clip(back[:, None], ahead[:, None])]
                )
                trials = points[:, None] + steps[..., None] * directions[:, None]
                take_best(trials.clip(space.low, space.high), bool(space.exclusions) or not space.straight)
            if np.array_equal(before, heights):
                break
        return [np.vstack([points[group], own[:1], own[-2:]]) for group, own in zip(groups, starts, strict=True)]


def _switched(points: Array, column: int, grid: Array) -> Array:
    trials = np.repeat(points[:, None], len(grid), axis=1)
    trials[..., column] = grid
    return trials


def _lines(space: Space, points: Array, groups: Sequence[slice], rng: np.random.Generator) -> Iterator[Array]:
    """A direction for each point: one factor, one component against another, then towards a fellow climber."""
    axes = np.eye(len(space.low))
    for column in space.sliding[~space.summed[space.sliding]]:
        yield axes[column] * space.scales(points)
    for columns, _ in space.sums:
        members: IntArray = rng.permutation(space.sliding[columns[space.sliding]])
        for first, second in combinations(members, 2) if len(members) < 6 else pairwise([*members, members[0]]):
            yield np.broadcast_to((axes[first] - axes[second]) * space.spans[[first, second]].min(), points.shape)
    if groups and len(space.sliding) > 1:  # two points on one ridge or wall show the way along it
        for _ in range(2):
            directions = np.vstack([rng.permutation(points[group]) for group in groups]) - points
            yield directions * axes[space.sliding].sum(axis=0)
