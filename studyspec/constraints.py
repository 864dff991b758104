"""Constraints, disallowed combinations and limits on the number of ingredients, from the user's words to arrays."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import Field

from studyspec.arrays import Array, BoolArray
from studyspec.errors import DoeplanError, resolve
from studyspec.expressions import Expression, Scope, Tree, parse_comparisons
from studyspec.factors import TOLERANCE, Factor
from studyspec.schema import LARGEST_NUMBER, Name, Spec, Whole

EQUATION_TOLERANCE = 1e-5  # settings have only so many decimals
PROBES = 256

Sum: TypeAlias = tuple[BoolArray, float]  # the columns that add up, and their total


@dataclass(frozen=True)
class Inequality:
    """weights · settings ≤ bound, in natural units."""

    text: str
    weights: Array
    bound: float


@dataclass(frozen=True)
class Rule:
    """A constraint that is no `Inequality`: excess ≤ 0, or for an equation excess = 0, each to within `slack`."""

    text: str
    excess: Expression  # of the factors, in natural units
    equation: bool
    scale: float  # about how much the excess varies: over the ranges for an equation, and else near the limit
    factors: Mapping[str, Factor]  # a point's columns

    @property
    def slack(self) -> float:
        return self.scale * (EQUATION_TOLERANCE if self.equation else TOLERANCE)

    def values(self, points: Array) -> Array:
        return self.excess(dict(zip(self.factors, points.T, strict=True)))

    def holds(self, points: Array) -> BoolArray:
        """False where the excess is not defined."""
        values = self.values(points)
        held = np.isfinite(values) & ((np.abs(values) if self.equation else values) <= self.slack)
        if self.equation and held.any():
            held[held] = np.abs(values[held]) <= self._play(points[held], values[held])
        return held

    def _play(self, points: Array, values: Array) -> Array:
        """How far the settings' last digits move the excess: far less than `slack` at the low end of a log scale."""
        settings, play = dict(zip(self.factors, points.T, strict=True)), np.zeros(len(points))
        for name in self.excess.names:
            factor = self.factors[name]
            nudge = 10 * EQUATION_TOLERANCE * (settings[name] if factor.logarithmic else np.ptp(factor.bounds))
            play += np.abs(self.excess(settings | {name: settings[name] + nudge}) - values)
        return np.where(np.isnan(play), np.inf, play)


class AtMostSpec(Spec):
    """An entry of a study's `at_most`."""

    count: Annotated[Whole, Field(ge=1)]
    of: Annotated[tuple[Name, ...], Field(min_length=1, max_length=500)]


@dataclass(frozen=True)
class AtMost:
    """No more than `count` of the factors in these columns are above 0."""

    text: str
    count: int
    columns: tuple[int, ...]

    def holds(self, points: Array) -> BoolArray:
        return np.asarray((points[:, self.columns] > 0).sum(axis=1) <= self.count)


@dataclass(frozen=True)
class Exclusion:
    """A disallowed combination. Factors are given by their column; a run is excluded when every part holds."""

    settings: Mapping[int, tuple[float, ...]]  # the factor is at one of these
    intervals: Mapping[int, tuple[float, float]]  # the factor lies strictly between these

    def matches(self, points: Array) -> BoolArray:
        hit = np.ones(len(points), dtype=bool)
        for column, values in self.settings.items():
            hit &= np.isclose(points[:, column, None], values, rtol=1e-12, atol=0).any(axis=1)
        for column, (above, below) in self.intervals.items():
            hit &= (above < points[:, column]) & (points[:, column] < below)
        return hit


def imbalances(points: Array, equations: Iterable[Rule], sums: Iterable[Sum] = ()) -> Array:
    """A column for each equation and then each sum, which is 0 where it is kept."""
    unsolved = (rule.values(points) / rule.scale for rule in equations)
    return np.column_stack([points[:, :0], *unsolved, *(points @ columns / total - 1 for columns, total in sums)])


def scope_of(factors: Mapping[str, Factor], constants: Mapping[str, float] | None = None) -> Scope:
    own: Scope = {name: tuple(map(str, f.levels)) if f.categorical else Expression(name) for name, f in factors.items()}
    return {**own, **{name: Expression(value) for name, value in (constants or {}).items()}}


def parse_constraint(
    text: str, factors: Mapping[str, Factor], constants: Mapping[str, float] | None = None
) -> list[Inequality | Rule]:
    """One for each comparison in `text`. `constants` are further names, such as a recipe's fixed parts."""
    parsed: list[Inequality | Rule] = []
    for left, sign, right in parse_comparisons(text, scope_of(factors, constants)):
        lesser, greater = (right, left) if sign == ">=" else (left, right)
        excess = Expression(("-", lesser.tree, greater.tree))
        spread, near_limit = _spreads(excess, factors)
        with np.errstate(all="ignore"):
            row = _linear_excess(lesser.tree, greater.tree, factors)
        if row is not None and not row[:-1].any():
            raise DoeplanError('it does not depend on any factor. Write it as in "Temperature + 20 * Time <= 260".')
        if row is None or sign == "=":
            parsed.append(Rule(text, excess, sign == "=", spread if sign == "=" else near_limit, factors))
        else:
            parsed.append(Inequality(text, row[:-1] + 0.0, float(-row[-1])))
    return parsed


def parse_at_most(given: AtMostSpec, factors: Mapping[str, Factor]) -> AtMost:
    names = list(dict.fromkeys(resolve(word, factors, "factor") for word in given.of))
    for name in names:
        if factors[name].categorical or factors[name].bounds[0] != 0:
            raise DoeplanError(f"{name} cannot be left out, as its lowest setting is not 0. Change that, or remove it.")
    if given.count >= len(names):
        raise DoeplanError(f"a count of {given.count} among {len(names)} limits nothing. Lower it, or list more.")
    text = f"at most {given.count} of {', '.join(names)}"
    return AtMost(text, given.count, tuple(map(list(factors).index, names)))


def parse_exclusion(parts: Mapping[str, Any], factors: Mapping[str, Factor]) -> Exclusion:
    """Each part is a level, a list of levels, or `{ above = x, below = y }` for a numeric factor."""
    if not parts:
        raise DoeplanError('it is empty. Write it as in { Supplier = "North", Tool = "T2" }.')
    settings, intervals = {}, {}
    for word, given in parts.items():
        name = resolve(word, factors, "factor")
        factor, column = factors[name], list(factors).index(name)
        if isinstance(given, Mapping) and not factor.categorical:
            ends = {resolve(str(key), ("above", "below"), "key"): factor.parse(end, name) for key, end in given.items()}
            intervals[column] = (ends.get("above", -np.inf), ends.get("below", np.inf))
            if not ends or intervals[column][0] >= intervals[column][1]:
                raise DoeplanError(f"no setting of {name} is meant. Write it as in {name} = {{ above = 170 }}.")
        elif factor.continuous:
            raise DoeplanError(f"{name} is continuous, so give a range, as in {name} = {{ above = 170 }}.")
        else:
            values = [factor.parse(value, name) for value in (given if isinstance(given, list | tuple) else [given])]
            if not values or not factor.allows(np.array(values)).all():
                raise DoeplanError(f"{given!r:.60} is not among the settings of {name}. Correct it.")
            settings[column] = tuple(values)
    return Exclusion(settings, intervals)


def _spreads(excess: Expression, factors: Mapping[str, Factor]) -> tuple[float, float]:
    """Over the middle of its values, since a ratio may have none that is largest; and judged by those nearest to 0.

    The second is the smaller where the excess spans decades, as a power or an exponential does.
    """
    rng = np.random.default_rng(0)
    probes = {name: rng.choice(factors[name].grid(), PROBES) for name in excess.names}
    values = excess(probes).ravel()
    defined = np.abs(values) < LARGEST_NUMBER
    if not defined.any():
        raise DoeplanError("it divides by zero, has no value within the ranges, or is too large. Correct it.")
    spread = float(np.ptp(np.quantile(values[defined], [0.05, 0.95])) or np.ptp(values[defined]) or 1)
    rounding = 1e-12 * sum(np.abs(Expression(term)(probes)) for term in _summands(excess.tree))
    distances = np.abs(values[defined & (np.abs(values) > rounding)])
    return spread, min(spread, 50 * float(np.quantile(distances, 0.1))) if len(distances) else spread


def _summands(tree: Tree) -> list[Tree]:
    return [*_summands(tree[1]), *_summands(tree[2])] if isinstance(tree, tuple) and tree[0] in ("+", "-") else [tree]


def _linear_excess(lesser: Tree, greater: Tree, factors: Mapping[str, Factor]) -> Array | None:
    """As `_linear` gives it. A ratio's limit is linear too, once multiplied by a divisor that is always positive."""
    names, ends = list(factors), np.array([*(factor.bounds for factor in factors.values()), (1, 1)]).T
    for ratio, limit, sign in ((lesser, greater, 1), (greater, lesser, -1)):
        if isinstance(ratio, tuple) and ratio[0] == "/" and not Expression(limit).names:
            top, divisor = (_linear(part, names) for part in ratio[1:])
            if top is not None and divisor is not None and divisor[:-1].any() and (divisor * ends).min(0).sum() > 0:
                return sign * (top - Expression(limit)({}) * divisor)
    return _linear(("-", lesser, greater), names)


def _linear(tree: Tree, names: list[str]) -> Array | None:
    """The weight of each factor, then the constant; None if it is not linear."""
    if isinstance(tree, str):
        return np.eye(1, len(names) + 1, names.index(tree)).ravel()
    if not isinstance(tree, tuple) or not Expression(tree).names:
        return np.append(np.zeros(len(names)), Expression(tree)({}))
    if tree[0] not in ("+", "-", "*", "/", "negate"):
        return None
    left = _linear(tree[1], names)
    if left is None or tree[0] == "negate":
        return None if left is None else -left
    if (right := _linear(tree[2], names)) is None:
        return None
    if tree[0] in "+-":
        return left + right if tree[0] == "+" else left - right
    if not right[:-1].any():
        return left * float(right[-1]) if tree[0] == "*" else left / float(right[-1])
    return right * float(left[-1]) if tree[0] == "*" and not left[:-1].any() else None
