"""Linear constraints and disallowed combinations, from the user's words to arrays."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from studyspec.arrays import Array, BoolArray
from studyspec.errors import DoeplanError, resolve
from studyspec.factors import Factor

MOST_TOKENS = 400
_TOKEN = re.compile(
    r"`(?P<quoted>[^`]*)`|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|(?P<name>\w+)|(?P<sign>[<>=]=|\S)"
)
_SIGNS = {sign: sign for sign in ("<=", ">=", "+", "-", "*", "/", "(", ")")} | {
    "≤": "<=",
    "≥": ">=",
    "−": "-",
    "×": "*",
}
_EXAMPLE = 'Write it as in "Temperature + 20 * Time <= 260", with backticks around a name that has spaces.'


@dataclass(frozen=True)
class Inequality:
    """weights · settings ≤ bound, in natural units."""

    text: str
    weights: Array
    bound: float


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


def parse_constraint(text: str, factors: Mapping[str, Factor]) -> list[Inequality]:
    """One inequality for each comparison in `text`, so two for "1 <= A + B <= 2"."""
    try:
        tree = ast.parse(_as_python(text, factors), mode="eval").body
    except SyntaxError:
        raise DoeplanError(f"it cannot be read. {_EXAMPLE}") from None
    if not isinstance(tree, ast.Compare):
        raise DoeplanError(f"it needs <= or >=. {_EXAMPLE}")
    inequalities = []
    with np.errstate(all="ignore"):
        sides = [_linear(side, len(factors)) for side in (tree.left, *tree.comparators)]
        for (left, right), sign in zip(pairwise(sides), tree.ops, strict=True):
            excess = left - right if isinstance(sign, ast.LtE) else right - left
            if not (np.abs(excess) < 1e100).all():
                raise DoeplanError("it divides by zero or its numbers are too large. Correct them.")
            if not excess[:-1].any():
                raise DoeplanError(f"it does not depend on any factor. {_EXAMPLE}")
            inequalities.append(Inequality(text, excess[:-1], float(-excess[-1])))
    return inequalities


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


def _as_python(text: str, factors: Mapping[str, Factor]) -> str:
    """The text with each factor as `x<column>`. Only numbers, names and arithmetic get through, and it is never run."""
    words: list[str] = []
    for token in _TOKEN.finditer(text):
        word = token[token.lastgroup or 0]
        if len(words) == MOST_TOKENS:
            raise DoeplanError(f"it has over {MOST_TOKENS} names, numbers and signs. Shorten it.")
        if token.lastgroup == "number":
            words.append(repr(min(float(word), 1e200)))
        elif token.lastgroup != "sign":
            words.append(f"x{_column(word, factors)}")
        elif word in ("<", ">"):
            raise DoeplanError(f"write {word}= for {word}: runs may lie on the limit.")
        elif word in ("=", "=="):
            raise DoeplanError("an equation leaves a factor no room to vary. Use <= or >=, or mixture components.")
        elif word in _SIGNS:
            words.append(_SIGNS[word])
        else:
            raise DoeplanError(f'"{word}" has no meaning here. {_EXAMPLE}')
    return " ".join(words)


def _column(word: str, factors: Mapping[str, Factor]) -> int:
    if word not in factors and (spaced := [name for name in factors if " " in name and word in name.split()]):
        raise DoeplanError(f"a name with spaces needs backticks: `{spaced[0]}`.")
    name = resolve(word, factors, "factor")
    if factors[name].categorical:
        raise DoeplanError(f"{name} has labels, not numbers. List the combinations to avoid under disallowed.")
    return list(factors).index(name)


def _linear(node: ast.expr, size: int) -> Array:
    """The weight of each factor, then the constant."""
    match node:
        case ast.Name(id=name):
            return np.eye(1, size + 1, int(name[1:])).ravel()
        case ast.Constant(value=float(number)):
            return number * np.eye(1, size + 1, size).ravel()
        case ast.UnaryOp(op=sign, operand=operand):
            return _linear(operand, size) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(op=sign):
            left, right = _linear(node.left, size), _linear(node.right, size)
            if isinstance(sign, ast.Add | ast.Sub):
                return left + right if isinstance(sign, ast.Add) else left - right
            if not right[:-1].any():
                return left * float(right[-1]) if isinstance(sign, ast.Mult) else left / float(right[-1])
            if isinstance(sign, ast.Mult) and not left[:-1].any():
                return right * float(left[-1])
            raise DoeplanError('it is not linear. Multiply factors by numbers only: "A / B <= 2" is "A <= 2 * B".')
    raise DoeplanError(f"it cannot be read. {_EXAMPLE}")
