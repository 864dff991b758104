"""The search for a window: where to start, which levels to allow, and ends that can be dialled."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from analysis.optimization.desirability import ASSURANCE
from analysis.optimization.window.frame import Box, Frame
from analysis.optimization.window.growing import grown
from analysis.optimization.window.margins import Margins, Probe
from analysis.prediction.conformance import Conformance
from analysis.prediction.profile import Profile
from studyspec.arrays import Array, BoolArray, IntArray

SAMPLE, CLIMBERS, CLIMBS = 768, 96, 8
MOST_STARTS, MOST_LEVEL_TRIALS, MOST_BALANCES = 3, 8, 3
COARSE = 60  # a factor with no more settings than this is put on them first, and the others then make the most of it
SHRINKING = (1, 0.995, 0.985, 0.96, 0.92, 0.85, 0.7, 0.5, 0.25, 0)
GENTLY = 0.95  # down to this share, an end at the edge of what was studied stays there
NEARLY_WHOLE, WHOLE_WORTH = 0.08, 0.02  # a share of a range, and one of the volume
HOPELESS = 0.5  # a box that was grown and still falls this short of a margin is as near as any comes
EXACT_POINTS = 6  # of the worst by the quick chance, which are then worked out exactly


@dataclass(frozen=True, kw_only=True)
class Demands:
    """What the user asks of a window. Factors are given by their column."""

    assurance: float = ASSURANCE
    ranges: Mapping[int, tuple[float, float]] = field(default_factory=dict)  # the user's own; a held factor has one too
    levels: Mapping[int, tuple[float, ...]] = field(default_factory=dict)  # likewise, of categorical factors
    widths: Mapping[int, float] = field(default_factory=dict)
    set_points: Mapping[int, float] = field(default_factory=dict)  # which the window must hold

    @classmethod
    def holding(cls, profile: Profile, fixed: Mapping[str, float]) -> "Demands":
        """The usual chance, with these factors held."""
        held = {list(profile.factors).index(name): value for name, value in fixed.items()}
        levels = {column: (value,) for column, value in held.items() if column in profile.studied.levels}
        return cls(ranges={at: (value, value) for at, value in held.items() if at not in levels}, levels=levels)

    def gives(self, column: int) -> bool:
        return column in self.ranges or column in self.levels


@dataclass(frozen=True, kw_only=True, eq=False)
class Candidate:
    """A box as judged. `worst` is the point at which its `chance` is least."""

    margins: Margins
    box: Box
    probe: Probe
    worst: Array
    chance: float

    @property
    def broken(self) -> list[tuple[str, str]]:
        """The rules of the frame that some point breaks."""
        least = self.probe.margins[:, self.margins.first_rule :].min(axis=0)
        return [rule for rule, margin in zip(self.margins.frame.rules, least, strict=True) if margin < 0]


@dataclass(frozen=True, eq=False)
class Search:
    conformance: Conformance
    demands: Demands

    def best(self) -> Candidate | None:
        """The largest box that holds; else the one that comes nearest; None if no setting keeps the rules."""
        found: list[Candidate] = []
        for seed in self._seeds():
            for following in self._followers(seed):
                found.append(self._from(seed, following))
        return max(found, key=self._rank, default=None)

    def holds(self, found: Candidate) -> bool:
        box, widths = found.box, self.demands.widths
        wide = all(box.high[column] - box.low[column] >= width * (1 - 1e-9) for column, width in widths.items())
        return bool(wide and found.chance >= self.demands.assurance and not found.broken)

    def judged(self, margins: Margins, box: Box) -> Candidate:
        """Where the user gave every component a range, each takes its turn at making up the total."""
        if margins.only_within is None:
            probe = margins.probe(box, thorough=True)
        else:
            frames = [replace(margins.frame, following=own) for own in self._turns(margins.frame.following)]
            probes = [
                replace(margins, frame=own).probe(_collapsed(box, own.following), thorough=True) for own in frames
            ]
            probe = Probe(
                *(np.vstack([getattr(own, key) for own in probes]) for key in ("places", "points", "margins"))
            )
        order = np.argsort(probe.margins[:, : margins.first_rule].min(axis=1))[:EXACT_POINTS]
        order = np.union1d(order, np.argsort(probe.margins[:, 0])[:EXACT_POINTS])
        points = probe.points[order[probe.margins[order, 0] < 1e6]]
        with np.errstate(all="ignore"):
            chances = np.nan_to_num(self.conformance.at(points).chance)
        return Candidate(margins=margins, box=box, probe=probe, worst=points[chances.argmin()], chance=chances.min())

    def climbed(self, score: Callable[[Array], Array]) -> Array:
        """The point that keeps the rules and scores best, by a random search that closes in on it."""
        best = self.sample[np.nan_to_num(score(self.sample), nan=-np.inf).argmax()]
        frame, rng = self.frame, np.random.default_rng(0)
        for turn in range(CLIMBS):
            steps = rng.normal(0, 0.2 * 0.6**turn, (CLIMBERS, len(best))) * self._movable(best[None])
            trials = np.where(steps == 0, best, frame.natural(frame.scaled(best) + steps).clip(*self._ends))
            trials = np.vstack([best, self._allowed(trials)])
            best = trials[np.nan_to_num(score(trials), nan=-np.inf).argmax()]
        return np.asarray(best)

    @cached_property
    def frame(self) -> Frame:
        """With no followers. Limits of the studied region that the user's own ranges overstep are let go."""
        profile = self.conformance.profile
        studied, (low, high) = profile.studied, self._ends
        given = np.array([self.demands.gives(column) or low[column] == high[column] for column in range(len(low))])
        ends = np.sort([studied.weights * low, studied.weights * high], axis=0)
        kept = np.where(given, ends[1], ends[0]).sum(axis=1) <= studied.bounds
        gaps = tuple(gap for gap in studied.gaps if not given[[*gap.settings, *gap.intervals]].all())
        weights, bounds = studied.weights[kept], studied.bounds[kept]
        guarded = replace(studied, low=low, high=high, weights=weights, bounds=bounds, gaps=gaps)
        return Frame(region=profile.region, studied=guarded)

    @cached_property
    def sample(self) -> Array:
        """Points that keep the rules and the user's ranges, among them what lies between the runs."""
        frame, runs, (low, high) = self.frame, self.conformance.profile.runs.points, self._ends
        rng = np.random.default_rng(0)
        first, second = runs[rng.integers(len(runs), size=(2, SAMPLE // 4))]
        points = np.vstack([frame.region.sample(SAMPLE), np.where(frame.labelled, first, (first + second) / 2)])
        points = np.where((low <= points) & (points <= high), points, low + rng.random(points.shape) * (high - low))
        for column, levels in self._levels.items():
            points[:, column] = np.where(
                np.isin(points[:, column], levels), points[:, column], rng.choice(levels, len(points))
            )
        return self._allowed(points)

    @cached_property
    def margins(self) -> Margins:
        return Margins(frame=self.frame, conformance=self.conformance, assurance=self.demands.assurance)

    @cached_property
    def _ends(self) -> tuple[Array, Array]:
        """What was studied, but for the user's own ranges. A factor that varies in use stands at its middle."""
        profile = self.conformance.profile
        low, high = profile.studied.low.copy(), profile.studied.high.copy()
        for column, name in enumerate(profile.factors):
            if name in self.conformance.varying:
                low[column] = high[column] = np.sort(profile.runs.points[:, column])[len(profile.runs) // 2]
            low[column], high[column] = self.demands.ranges.get(column, (low[column], high[column]))
            if column in self.demands.set_points:
                at = self.demands.set_points[column]
                low[column], high[column] = min(low[column], at), max(high[column], at)
        return low, high

    @cached_property
    def _levels(self) -> dict[int, tuple[float, ...]]:
        low, high = self._ends
        tried = self.conformance.profile.studied.levels
        levels = {at: tuple(own[(low[at] <= own) & (own <= high[at])].tolist()) for at, own in tried.items()}
        return levels | dict(self.demands.levels)

    def _movable(self, points: Array) -> BoolArray:
        """An ingredient that is left out under a limit on their number stays out."""
        low, high = self._ends
        counted = np.isin(np.arange(len(low)), [at for rule in self.frame.region.at_most for at in rule.columns])
        return np.asarray((low < high) & ~self.frame.labelled & ~(counted & (np.abs(points) <= 1e-9 * high)))

    def _allowed(self, points: Array) -> Array:
        points = self.frame.settled(points, self._movable(points))
        return np.asarray(points[(self.frame.room(points) >= 0).all(axis=1) & self.frame.balanced(points)])

    def _seeds(self) -> Iterator[Array]:
        """The good point that is furthest from any bad one; then the same in each region that lies apart."""
        if not len(points := self.sample):
            return
        frame, wanted = self.frame, self.demands.set_points
        good = self.margins(points).min(axis=1) >= 0
        if wanted or not good.any():
            held = replace(self.demands, ranges={**self.demands.ranges, **{at: (v, v) for at, v in wanted.items()}})
            if len((search := Search(self.conformance, held) if wanted else self).sample):
                yield search.climbed(lambda points: self.margins(points)[:, 0])
            return
        scaled = frame.scaled(points)
        scaled[:, frame.labelled] = points[:, frame.labelled]
        gaps = np.zeros((good.sum(), (~good).sum()))
        for own, others in zip(scaled[good].T, scaled[~good].T, strict=True):
            gaps = np.maximum(gaps, np.abs(own[:, None] - others))
        inside = np.minimum(scaled, 1 - scaled)[good][:, ~frame.labelled].sum(axis=1)
        depths = gaps.min(axis=1, initial=1) + 0.05 * inside + self._movable(points[good]).sum(axis=1)
        left = points[good][np.argsort(-depths)][: max(good.sum() // 2, 1)]
        for _ in range(MOST_STARTS if len(frame.factors) < 7 else 1):
            yield left[0]
            between = np.where(frame.labelled, left, (left + left[0]) / 2)
            apart = self.margins(between).min(axis=1) < 0
            apart |= (left != left[0])[:, frame.labelled].any(axis=1) & (len(self._levels) < 3)
            if not len(left := left[apart]):
                return

    def _followers(self, seed: Array) -> list[tuple[int, ...]]:
        """Each way worth trying of letting one factor solve each equation and one make up each total."""
        frame, demands, (low, high) = self.frame, self.demands, self._ends
        names, movable = list(frame.region.study.factors), self._movable(seed[None])[0]

        def choices(columns: list[int]) -> list[int]:
            def cost(at: int) -> tuple[bool, bool, bool, float]:
                asked = at in demands.widths or at in demands.set_points
                return not movable[at], demands.gives(at), asked, low[at] - high[at]

            ranked = sorted(columns, key=cost)
            return [at for at in ranked if cost(at)[:3] == cost(ranked[0])[:3]]

        solved: list[int] = []
        for rule in frame.region.equations:
            named = [names.index(name) for name in rule.excess.names if not frame.factors[names.index(name)].levels]
            own = sorted(choices([at for at in named if at not in solved]), key=named.index)
            solved += sorted(own, key=lambda at: names[at] not in frame.region.followers)[:1]
        ways = [tuple(solved)]
        for columns, _ in frame.sums:
            own = choices([at for at in np.flatnonzero(columns).tolist() if at not in solved])
            ways = [
                (*way, at)
                for way in ways
                for at in own[: 1 if demands.gives(own[0]) or len(names) > 6 else MOST_BALANCES]
            ]
        return ways

    def _turns(self, following: tuple[int, ...]) -> list[tuple[int, ...]]:
        columns = np.flatnonzero(self.frame.sums[-1][0]).tolist()
        return [(*following[:-1], at) for at in columns if at not in following[:-1]]

    def _from(self, seed: Array, following: tuple[int, ...]) -> Candidate:
        demands, (low, high) = self.demands, self._ends
        margins = replace(self.margins, frame=replace(self.frame, following=following))
        levels = {at: demands.levels.get(at, (float(seed[at]),)) for at in self._levels}
        box = Box(seed.copy(), seed.copy(), levels)
        for column, ends in demands.ranges.items():
            box = box.with_range(column, *ends)
        if self.frame.sums and demands.gives(following[-1]):
            margins = replace(margins, only_within=Box(low, high, {}))
        movable = self._movable(seed[None])[0]
        free = np.flatnonzero([own and not demands.gives(at) and at not in following for at, own in enumerate(movable)])
        if margins.only_within is None:
            box = _collapsed(box, following, seed)
        box = self._with_more_levels(margins, self._grown(margins, box, free), free)
        box = self._with_whole_ends(margins, box, free)
        if self.conformance.scatter and len(free):  # the quick chance is a little off where the surface bends
            rough = self.judged(margins, box)
            with np.errstate(all="ignore"):
                gap = ndtri(self.conformance.at(rough.worst[None], quick=True).chance[0]) - ndtri(rough.chance)
            if 0.004 < abs(gap) < 2:
                margins = replace(margins, assurance=float(ndtr(ndtri(demands.assurance) + gap)))
                box = self._with_whole_ends(margins, self._grown(margins, box, free), free)
        return max(self._dialled(margins, box, free), key=self._rank)

    def _grown(self, margins: Margins, box: Box, free: IntArray, stay: BoolArray | None = None) -> Box:
        """`stay` marks the low ends, and then the high ones, that are held at the edge of what was studied."""
        low, high = self._ends
        at_low, at_high = np.zeros((2, len(low)), dtype=bool) if stay is None else stay
        core = Box(np.where(at_low, low, high), np.where(at_high, high, low), {})
        for column, at in self.demands.set_points.items():
            core = core.with_range(column, min(core.low[column], at), max(core.high[column], at))
        return grown(margins, box, free, self.demands.widths, core)

    def _with_whole_ends(self, margins: Margins, box: Box, free: IntArray) -> Box:
        """Takes the ends that all but reach the edge of what was studied to that edge, where it costs next to nothing.

        A range of "206 to 400" in a study from 200 to 400 would be filed as if something happened at 206.
        """
        frame, edges = margins.frame, np.array(self._ends)
        gaps = np.abs(frame.scaled(np.array([box.low, box.high])) - frame.scaled(edges))
        near = (gaps < NEARLY_WHOLE) & np.isin(np.arange(len(box.low)), free)
        if not (gaps[near] > 1e-4).any():
            return box
        low, high = np.where(near, edges, [box.low, box.high])
        whole = self._grown(margins, replace(box, low=low, high=high), free, near)
        cheap = self._volume(frame, whole) > self._volume(frame, box) - WHOLE_WORTH
        return whole if cheap and _kept(margins, whole) else box

    def _with_more_levels(self, margins: Margins, box: Box, free: IntArray) -> Box:
        """Allows each further level that costs nothing, or less than it adds."""
        trials = 0
        for column in (at for at in self._levels if not self.demands.gives(at)):
            places = margins.probe(box).places
            others = [level for level in self._levels[column] if level not in box.levels[column]]
            least = {}
            for level in others:
                places[:, column] = level
                least[level] = margins(margins.frame.completed(margins.frame.points(box, places))).min()
            easy = [level for level in others if least[level] > -0.01]
            if easy and _kept(margins, wider := box.with_levels(column, [*box.levels[column], *easy])):
                box, others = wider, [level for level in others if level not in easy]
            for level in sorted(others, key=lambda level: -least[level]):
                if (trials := trials + 1) > MOST_LEVEL_TRIALS:
                    break
                wider = self._grown(margins, box.with_levels(column, [*box.levels[column], level]), free)
                if not _kept(margins, wider):
                    break
                if self._volume(margins.frame, wider) > self._volume(margins.frame, box):
                    box = wider
        return box

    def _dialled(self, margins: Margins, box: Box, free: IntArray) -> Iterator[Candidate]:
        """Coarse factors go inward or to their nearest settings; the others grow again, and then go inward."""
        frame = margins.frame
        coarse = [at for at in free.tolist() if frame.factors[at].n_settings <= COARSE or at in self.demands.widths]
        fine, inner, nearest = free[~np.isin(free, coarse)], box, box
        for column in coarse:
            ends = np.array([box.low[column], box.high[column]])
            inner = inner.with_range(column, *self._wide_enough(box, column, *frame.inward(column, *ends)))
            nearest = nearest.with_range(column, *self._wide_enough(box, column, *frame.factors[column].round(ends)))
        same = np.array_equal([inner.low, inner.high], [nearest.low, nearest.high])
        for start in (inner,) if same else (inner, nearest):
            found = self._shrunk(margins, self._grown(margins, start, fine) if coarse else start, fine)
            for column in coarse if self.holds(found) else ():
                for mark in self._one_mark_wider(found.box, column):
                    wider = found.box.with_range(
                        column, min(found.box.low[column], mark), max(found.box.high[column], mark)
                    )
                    if _kept(margins, wider, found.probe.places) and self.holds(trial := self.judged(margins, wider)):
                        found = trial
            yield found

    def _one_mark_wider(self, box: Box, column: int) -> list[float]:
        low, high = box.low[column], box.high[column]
        below, above = self.frame.marks(column, low), self.frame.marks(column, high)
        marks = [*below[below < low][-1:], *above[above > high][:1]]
        return [float(mark) for mark in marks if self._ends[0][column] <= mark <= self._ends[1][column]]

    def _wide_enough(self, ideal: Box, column: int, low: float, high: float) -> tuple[float, float]:
        """Widened mark by mark, on the side where it passes the `ideal` range least."""
        while high - low < self.demands.widths.get(column, 0) * (1 - 1e-9):
            if not (marks := self._one_mark_wider(ideal.with_range(column, low, high), column)):
                break
            mark = min(marks, key=lambda mark: max(ideal.low[column] - mark, mark - ideal.high[column]))
            low, high = min(low, mark), max(high, mark)
        return low, high

    def _shrunk(self, margins: Margins, box: Box, fine: IntArray) -> Candidate:
        """On the dial, and drawn in towards the set point or the middle until it holds by the exact chance."""
        first = None
        for share in SHRINKING if len(fine) else SHRINKING[:1]:
            smaller = box
            for column in fine.tolist():
                ends = np.array([box.low[column], box.high[column]])
                centre = self.demands.set_points.get(column, ends.mean())
                stay = np.isclose(ends, np.array(self._ends)[:, column], rtol=1e-9, atol=1e-4 * np.ptp(ends))
                shares = np.where(stay & (share > GENTLY), 1, share)
                low, high = margins.frame.inward(column, *(centre + shares * (ends - centre)))
                if column in self.demands.set_points:
                    low, high = min(low, centre), max(high, centre)
                smaller = smaller.with_range(column, low, high)
            if self.holds(found := self.judged(margins, smaller)):
                return found
            first = first or found
            if first.probe.margins[:, 1:].min() < -HOPELESS:
                break
        assert first is not None
        return first

    def _volume(self, frame: Frame, box: Box) -> float:
        """Its log. A range counts one mark more than its width, so that a single setting is not nothing."""
        shares = frame.scaled(box.high) - frame.scaled(box.low)
        marks = np.array([1 / min(factor.n_settings, 200) for factor in frame.factors])
        sides = [len(box.levels[at]) if at in box.levels else own for at, own in enumerate(shares + marks)]
        spans = np.where(frame.region.mixture, frame.region.high - frame.region.low, 1)
        return float(np.log(np.delete(sides * spans, frame.following)).sum())

    def _rank(self, found: Candidate) -> tuple[bool, bool, float]:
        holds = self.holds(found)
        size = self._volume(found.margins.frame, found.box) if holds else found.chance
        return holds, not found.broken, size if math.isfinite(size) else -math.inf


def _kept(margins: Margins, box: Box, known: Array | None = None) -> bool:
    return bool(margins.probe(box, known).margins.min() > -0.01)


def _collapsed(box: Box, columns: tuple[int, ...], point: Array | None = None) -> Box:
    """A follower has no range of its own: the box only holds a first guess at it."""
    for column in columns:
        box = box.with_range(column, *[(box.low if point is None else point)[column]] * 2)
    return box
