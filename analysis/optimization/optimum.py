"""The best settings for several fitted responses."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from analysis.optimization.desirability import Aim, Goal, compromise, extreme, keeping, overall, safest
from analysis.optimization.edges import Edges, edges_of
from analysis.optimization.pareto import pareto_front
from analysis.optimization.search import Search
from analysis.optimization.space import Space
from analysis.optimization.surface import Surface
from analysis.prediction.forecast import limits_in
from analysis.prediction.formula import AnyPredictor, Formula
from analysis.prediction.studied import Studied
from studyspec.arrays import Array, BoolArray
from studyspec.constraints import Rule
from studyspec.errors import DoeplanError
from studyspec.expressions import Expression
from studyspec.notices import Notice
from studyspec.region import Region
from studyspec.responses import Response
from studyspec.runs import Runs

FLAT = 1e-11  # a range this small beside the values is rounding error
SAFETY_WORTH = 0.05  # the share of the desirability that is given up for limits that are safer than they need be
SPREAD_WORTH = 3  # one SD sent on by the noise factors costs as much as this many units of the mean


@dataclass(frozen=True, kw_only=True, eq=False)
class BestSettings:
    search: Search
    goals: dict[str, Goal]  # of each response that has one
    steadiness: dict[str, Goal]  # for the SD over the noise, of each response where the controls can change it
    reach: dict[str, tuple[float, float]]  # the least and the most mean in the region
    anchors: dict[int, Array]  # for each output that the settings can move, the point that serves it best
    aim: Aim
    point: Array

    def counts(self, response: str) -> bool:
        """A response that no setting moves has no desirability, unless it has limits, which it may be missing."""
        moves = self.search.surface.column("mean", response) in self.anchors
        return moves or bool(np.isfinite(self.goals[response].limits).any())

    def desirability(self, points: Array) -> Array:
        """Overall; NaN if no goal counts."""
        surface, goals = self.search.surface, {name: goal for name, goal in self.goals.items() if self.counts(name)}
        if not (counted := _by_output(surface, goals, self.steadiness)):
            return np.full(len(points), np.nan)
        return overall(list(counted.values()), surface(points)[:, list(counted)])

    def spreads(self, points: Array) -> dict[str, Array]:
        """The SD that noise factors and scattering settings cause, where the controls can change it."""
        outputs = self.search.surface(points)
        return {name: outputs[:, self.search.surface.column("spread", name)] for name in self.steadiness}

    def steadiest(self, response: str) -> Array:
        return self.anchors[self.search.surface.column("spread", response)]

    @cached_property
    def front(self) -> Array:
        """The Pareto front, which holds `point`; empty unless there are several things to trade."""
        if len(self.anchors) < 2:
            return np.empty((0, len(self.point)))
        surface, known = self.search.surface, np.array([self.point, *self.anchors.values()])
        goals = _by_output(surface, self.goals, self.steadiness)
        return pareto_front(
            self.search, [goals[at] for at in self.anchors], list(self.anchors), known, surface.safeties
        )

    def edges(self, clear: Collection[str]) -> Edges:
        """`clear` names the factors whose effects are sure enough to follow out of the region."""
        sure = np.array([name in clear for name in self.search.surface.factors])
        return edges_of(self.search, self.aim, self.point, sure)


def best_settings(
    predictors: Mapping[str, AnyPredictor],
    wanted: Mapping[str, Response],
    runs: Runs,
    studied: Studied,
    fixed: Mapping[str, float],
    noise: Sequence[str] = (),
    undecided: Collection[str] = (),
    steadying: Collection[str] | None = None,
) -> BestSettings:
    """Maximizes the overall desirability of the responses with a goal in `wanted`, and keeps the others' limits.

    The `undecided` factors show no effect on the goals, and so make the chance of keeping those limits as high as they
    can, unless the goals are expected to suffer all the same.
    The SD over the noise is one more goal for the responses in `steadying`; by default, for all with a goal.
    Where settings scatter in use, the limits of responses with a goal are kept too, so that the settings are capable.
    """
    aimed = [name for name in predictors if wanted[name].goal]
    surface = Surface(predictors, runs.study.factors, noise, runs.points.mean(axis=0))
    search = _search(surface, runs, studied, fixed)
    ranges, tops = _ranges(search, wanted, aimed if steadying is None else steadying)
    reach = {name: ranges[surface.column("mean", name)] for name in predictors}
    goals = {name: Goal.of(wanted[name], *reach[name], _resolution(predictors[name], runs)) for name in aimed}
    steadiness = {}
    for name, goal in goals.items():
        if (output := surface.column("spread", name)) in tops:
            least, most = ranges[output]
            width = max(most - least, (goal.high - goal.low) / SPREAD_WORTH / (2 if goal.kind == "target" else 1))
            steadiness[name] = Goal(kind="minimize", low=least, high=least + width, weight=goal.weight)
    moved = {output: goal for output, goal in _by_output(surface, goals, steadiness).items() if output in tops}
    limits = limits_in({name: wanted[name] for name in predictors})
    if kept := {name: ends for name, ends in limits.items() if name not in aimed or surface.scatter}:
        search = replace(search, surface=surface.keeping(kept, reach))
    safeties = search.surface.safeties
    aim = desirability = compromise(list(moved.values()), list(moved))
    if len(moved) == 1 and (own := tops[next(iter(moved))][0]):
        aim = own  # on the link's scale, where the top is never flat
    aim = safest(safeties) if kept and not moved else keeping(aim, safeties)
    point = search.thoroughly(aim, np.array([search.sample[0], *(top for _, top in tops.values())]))
    if point is None:
        raise _no_room(fixed)
    if kept and moved:
        safer = _safer(search, aim, point, np.array([name in undecided for name in runs.study.factors]))
        here, there = desirability.score(search.surface(np.array([point, safer])))
        point = safer if here - there <= SAFETY_WORTH else point
    anchors = {output: tops[output][1] for output in moved}
    for output, goal in moved.items() if len(moved) > 1 else ():
        if goal.target is not None or kept:
            own = keeping(tops[output][0] or compromise([goal], [output]), safeties)
            found = search.refined(own, search.quickly([own], point[None])[0])
            anchors[output] = point if found is None else found
    point = _at_rest(search, point)
    return BestSettings(
        search=search, goals=goals, steadiness=steadiness, reach=reach, anchors=anchors, aim=aim, point=point
    )


def _resolution(predictor: AnyPredictor, runs: Runs) -> float:
    """The least difference that the runs could show plainly: twice the width of a usual confidence interval."""
    widths = np.ptp(predictor.at(runs.points[:: 1 + len(runs) // 200]).confidence, axis=1)
    return float(np.nan_to_num(2 * np.median(widths), posinf=0))


def _safer(search: Search, aim: Aim, point: Array, undecided: BoolArray) -> Array:
    """Moves the undecided factors to where the limits are safest, and then lets the others follow."""
    for held, own in ((~undecided, safest(search.surface.safeties)), (undecided, aim)) if undecided.any() else ():
        space = search.space.holding(point, np.flatnonzero(held))
        part = Search(space, search.surface, np.vstack([point, space.sample(point[None])]))
        found = part.refined(own, part.quickly([own], point[None])[0])
        if found is not None:
            point = max(point, found, key=lambda end: float(own.score(search.surface(end))))
    return point


def _by_output(surface: Surface, goals: Mapping[str, Goal], steadiness: Mapping[str, Goal]) -> dict[int, Goal]:
    means = {surface.column("mean", name): goal for name, goal in goals.items()}
    return means | {surface.column("spread", name): goal for name, goal in steadiness.items()}


def _search(surface: Surface, runs: Runs, studied: Studied, fixed: Mapping[str, float]) -> Search:
    region = Region(runs.study)
    held = {list(runs.study.factors).index(name): value for name, value in fixed.items()}
    table = _table(runs, studied, held)
    on_table = np.zeros_like(surface.active) if table is None else ~np.isnan(table[0])
    # A factor fixed outside the studied region leaves nothing inside it; the caller warns of the extrapolation.
    for limits in (studied, replace(studied, weights=studied.weights[:0], bounds=studied.bounds[:0], gaps=())):
        space = Space.of(region, limits, held, surface.active | on_table)
        if table is not None:
            space = space.on_table(table)
        sample = space.sample(runs.points)
        if undefined := list(_undefined(surface, sample)):
            space = replace(space, curves=[*space.curves, *undefined])
            sample = sample[space.excess(sample) == 0]
        if len(sample):
            return Search(space, surface, sample)
    raise _no_room(fixed)


def _table(runs: Runs, studied: Studied, held: Mapping[int, float]) -> Array | None:
    """The study's candidates and runs, at labels that were run. None where the fixed factors leave that list."""
    if (candidates := runs.study.candidate_table()) is None:
        return None
    done = runs.points[Region(runs.study).contains(runs.points)]
    table = np.vstack([candidates.points, np.where(candidates.fixed, done, np.nan)])
    for column, levels in studied.levels.items():
        table = table[np.isin(table[:, column], levels) | np.isnan(table[:, column]) | (column in held)]
    for column, value in held.items():
        table = table[(table[:, column] == value) | np.isnan(table[:, column])]
    given = ~np.isnan(table).all(axis=0)
    return table[np.unique(table[:, given], axis=0, return_index=True)[1]] if given.any() else None


def _undefined(surface: Surface, sample: Array) -> Iterator[Rule]:
    """For each formula that has no value somewhere, a rule that holds only where it has one."""
    for name, own in surface.predictors.items():
        if isinstance(own, Formula) and np.isnan(own.means(sample)).any():
            excess = Expression(("-", ("*", 0.0, own.expression.tree), 1.0))
            yield Rule(f"{name} has a value", excess, False, 1.0, surface.factors)


def _ranges(
    search: Search, wanted: Mapping[str, Response], steadying: Collection[str]
) -> tuple[dict[int, tuple[float, float]], dict[int, tuple[Aim | None, Array]]]:
    """The least and most of each mean and spread; and for those that move, the aim and the point of the good end."""
    surface, sampled = search.surface, search.outputs
    least, most = sampled.min(axis=0), sampled.max(axis=0)
    aims: dict[tuple[int, bool], Aim] = {}  # by output, and whether it seeks the most
    good = set()
    for name in surface.predictors:
        eta, mean, spread = surface.column("eta", name), surface.column("mean", name), surface.column("spread", name)
        size = np.abs(sampled[:, mean]).max()
        if most[mean] - least[mean] > FLAT * size:
            bottom, top = sampled[[sampled[:, mean].argmin(), sampled[:, mean].argmax()], eta]
            aims[mean, True], aims[mean, False] = extreme(eta, bottom, top), extreme(eta, top, bottom)
            if wanted[name].goal:
                good.add((mean, wanted[name].goal != "minimize"))
        if name in steadying and most[spread] - least[spread] > 1e-7 * most[spread] + FLAT * size:
            aims[spread, True] = extreme(spread, least[spread], most[spread])
            aims[spread, False] = extreme(spread, most[spread], least[spread])
            good.add((spread, False))
    targeted = {surface.column("mean", name) for name in surface.predictors if wanted[name].goal == "target"}
    tops: dict[int, tuple[Aim | None, Array]] = {}
    for (output, rising), point in zip(aims, search.quickly(list(aims.values())) if aims else (), strict=True):
        found = search.refined(aims[output, rising], point)
        point = point if found is None else found
        (most if rising else least)[output] = surface(point)[output]
        if (output, rising) in good:
            tops[output] = (None if output in targeted else aims[output, rising], point)
    return dict(enumerate(zip(least.tolist(), most.tolist(), strict=True))), tops


def _at_rest(search: Search, point: Array) -> Array:
    """Brings each factor that no model holds as near to its middle as the constraints let it."""
    space, point = search.space, point.copy()
    for column in np.flatnonzero(~search.surface.active & ~space.balanced & (space.low < space.high)).tolist():
        values = space.listed.get(column, space.region.factors[column].grid(201))
        trials = np.tile(point, (len(values) + 1, 1))
        trials[1:, column] = values.clip(space.low[column], space.high[column])
        trials = trials[space.excess(trials) == 0]
        point = trials[np.abs(trials[:, column] - space.middle[column]).argmin()]
    return point


def _no_room(fixed: Mapping[str, float]) -> DoeplanError:
    if fixed:
        return DoeplanError(
            Notice(
                "fixed-outside-region",
                "With {names} fixed there, no settings keep to the constraints, steps and mixture total. "
                "Change or remove {option.fix}.",
                names=list(fixed),
            )
        )
    return DoeplanError("No settings among those studied keep to the constraints and steps. Loosen one of them.")
