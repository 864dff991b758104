"""A factor: what can be set, and how its settings are coded and rounded.

In arrays, a numeric setting is in natural units and a categorical one is the index of its level.
"""

import math
from decimal import Decimal
from typing import Annotated, Any, Literal, Self, cast

import numpy as np
from pydantic import Field, PrivateAttr, field_validator, model_validator

from studyspec.absorbing import GroupColumns
from studyspec.arrays import Array, BoolArray
from studyspec.errors import DoeplanError, resolve
from studyspec.schema import LARGEST_NUMBER, LONGEST_NAME, Name, Number, Positive, Spec, fault, one_of
from studyspec.wording import plain

MOST_LEVELS = 1000
DIAL_MARKS = 200  # a continuous factor is rounded to at least this many settings across its range
TOLERANCE = 1e-9

Transform = Literal["log", "sqrt"]


class Factor(Spec):
    """Either a range (`low`, `high`, perhaps a `step`) or a list of `levels`: all numbers, or else labels."""

    low: Number | None = None
    high: Number | None = None
    step: Positive | None = None
    levels: tuple[float, ...] | tuple[str, ...] = ()
    unit: Name | None = None
    safe_low: Number | None = None  # how far beyond low and high later rounds may follow a gain
    safe_high: Number | None = None
    hard_to_change: bool | Literal["very"] = False  # "very": it changes less often still, as in a split-split plot
    mixture: bool = False
    noise: bool = False
    change_cost: Annotated[Number, Field(ge=0)] = 0
    change_time: Annotated[Number, Field(ge=0)] = 0  # in hours
    production_sd: Positive | None = None  # how the setting scatters in use, in its own unit
    transform: Annotated[Transform | None, one_of(Transform, "transform")] = None
    _total: float = PrivateAttr(1.0)  # of the components that vary, which the study gives to each of them

    @field_validator("levels", mode="before")
    @classmethod
    def _numbers_or_labels(cls, given: Any) -> tuple[float, ...] | tuple[str, ...]:
        if not isinstance(given, list | tuple) or not all(isinstance(level, str | int | float) for level in given):
            raise ValueError('should be a list of numbers or of quoted labels, as in [10, 12] or ["North", "South"].')
        if len(given) == 1 or len(given) > MOST_LEVELS:
            raise ValueError(f"should list from 2 to {MOST_LEVELS} levels, not {len(given)}.")
        if any(isinstance(level, str | bool) for level in given):
            labels = tuple(str(level).strip() for level in given)
            if not all(0 < len(label) <= LONGEST_NAME for label in labels):
                raise ValueError(f"each label needs from 1 to {LONGEST_NAME} characters.")
            return _distinct(labels)
        if not all(abs(level) <= LARGEST_NUMBER for level in given):
            raise ValueError("should hold ordinary, finite numbers.")
        return _distinct(tuple(float(level) + 0.0 for level in given))

    @field_validator("hard_to_change", mode="before")
    @classmethod
    def _flag_or_very(cls, given: Any) -> Any:
        if given not in (True, False, "very"):
            raise ValueError('should be true, false or "very".')
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.levels:
            for key in ("low", "high", "step"):
                if getattr(self, key) is not None:
                    raise fault(key, "cannot stand beside levels. Give either levels, or low and high.")
            if self.mixture:
                raise fault("levels", "a mixture component takes low and high, and a step if you need one.")
        elif self.low is None or self.high is None:
            raise fault("low" if self.low is None else "high", "is missing. Give low and high, or levels.")
        elif self.high - self.low <= 1e-12 * max(abs(self.low), abs(self.high), 1 / LARGEST_NUMBER):
            raise fault("low", f"{plain(self.low)} should be below high ({plain(self.high)}). Swap or correct them.")
        elif self.step and not 1e-9 <= self.step / (self.high - self.low) <= 1 + TOLERANCE:
            raise fault("step", f"{plain(self.step)} does not suit the range from low to high. Correct or remove it.")
        elif self.mixture and self.low < 0:
            raise fault("low", "a component is an amount of 0 or more. Correct it.")
        if self.transform and (self.categorical or self.mixture):
            raise fault("transform", "suits only a numeric factor outside the mixture. Remove it.")
        if self.transform and (self.bounds[0] < 0 or (self.bounds[0] == 0 and self.transform == "log")):
            raise fault("transform", f"{self.transform} is not defined at {plain(self.bounds[0])}. Remove it.")
        if self.production_sd and self.categorical:
            raise fault("production_sd", "suits only a numeric factor. Remove it.")
        return self

    @model_validator(mode="after")
    def _safe_limits_hold_the_range(self) -> Self:
        low, high = self.bounds
        for key, limit in (("safe_low", self.safe_low), ("safe_high", self.safe_high)):
            if limit is None:
                continue
            if self.levels:
                raise fault(key, "suits only a factor with low and high. Remove it, and add levels as you need them.")
            if limit > low if key == "safe_low" else limit < high:
                inside = f"{plain(limit)} lies within the range of {plain(low)} to {plain(high)}."
                raise fault(key, f"{inside} Widen the safe limits, or narrow the range.")
            if (limit < 0 and (self.transform or self.mixture)) or (limit == 0 and self.transform == "log"):
                raise fault(key, f"this factor cannot be set to {plain(limit)}. Raise it.")
        return self

    def within(self, total: float) -> "Factor":
        """This component, in a mixture whose varying parts add up to `total`."""
        component = self.model_copy()
        component._total = total
        return component

    @property
    def logarithmic(self) -> bool:
        """Whether its range is gridded and sampled on the log."""
        return self.transform == "log" and not self.levels

    @property
    def categorical(self) -> bool:
        return bool(self.levels) and isinstance(self.levels[0], str)

    @property
    def continuous(self) -> bool:
        return not self.levels and self.step is None

    @property
    def width(self) -> int:
        """The number of model columns."""
        return len(self.levels) - 1 if self.categorical else 1

    @property
    def bounds(self) -> tuple[float, float]:
        if self.categorical:
            return 0.0, len(self.levels) - 1.0
        numbers = cast("tuple[float, ...]", self.levels or (self.low, self.high))
        return min(numbers), max(numbers)

    @property
    def safe_bounds(self) -> tuple[float, float]:
        """The limits that no run may pass: the range itself, unless wider ones are stated."""
        low, high = self.bounds
        return low if self.safe_low is None else self.safe_low, high if self.safe_high is None else self.safe_high

    @property
    def n_settings(self) -> float:
        """How many settings are allowed; infinite for a continuous factor."""
        low, high = self.bounds
        return math.floor((high - low) / self.step + TOLERANCE) + 1 if self.step else len(self.levels) or math.inf

    @property
    def decimals(self) -> int:
        """Decimal places that show every planned setting. A continuous factor's ends and middle are always exact."""
        low, high = self.bounds
        if self.levels:
            return 0 if self.categorical else max(_decimals(float(level)) for level in self.levels)
        if self.step:
            return max(_decimals(low), _decimals(self.step))
        if self.logarithmic:
            return max(self.digits() - 1 - math.floor(math.log10(low)), _decimals(low), _decimals(high))
        dial = math.ceil(-math.log10((high - low) / DIAL_MARKS) - TOLERANCE)
        middle = float((Decimal(str(plain(low))) + Decimal(str(plain(high)))) / 2)
        return max(dial, _decimals(low), _decimals(high), _decimals(middle), _decimals(self._total))

    def digits(self, marks: float = DIAL_MARKS) -> int:
        """The significant digits that give a log-scaled range at least so many settings."""
        low, high = self.bounds
        return max(1 + math.ceil(math.log10(marks / math.log(high / low)) - TOLERANCE), 1)

    def to_digits(self, values: Array, digits: int) -> Array:
        """To so many significant digits, or to an end of the range where that is as near."""
        places = digits - 1 - np.floor(np.log10(np.maximum(np.abs(values), 1 / LARGEST_NUMBER)))
        up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)  # both exact
        rounded = np.round(values * up / down) * down / up
        for end in self.bounds:
            rounded = np.where(np.abs(values - end) <= np.abs(values - rounded) + 1e-14 * end, end, rounded)
        low, high = self.bounds
        return np.asarray(np.where((low <= values) & (values <= high), rounded.clip(low, high), rounded))

    def grid(self, most: int = 21) -> Array:
        """All levels in rising order, or up to `most` evenly spread settings of a range, on its log if it has that."""
        if self.levels:
            return np.arange(len(self.levels), dtype=float) if self.categorical else np.sort(self.levels).astype(float)
        spread: Array = np.geomspace(*self.bounds, most) if self.logarithmic else np.linspace(*self.bounds, most)
        return np.unique(self.round(spread))

    def round(self, values: Array) -> Array:
        """The nearest settings that an operator can dial: a level, a step, `decimals` places, or `digits` on a log."""
        low, high = self.bounds
        if self.levels:
            grid = self.grid()
            halfway = np.sqrt(grid[1:] * grid[:-1]) if self.transform == "log" else (grid[1:] + grid[:-1]) / 2
            return np.asarray(grid[np.searchsorted(halfway, values)])
        if self.logarithmic and not self.step:
            return self.to_digits(values, self.digits())
        if self.step:
            values = low + self.step * np.clip(np.round((values - low) / self.step), 0, self.n_settings - 1)
        else:  # about the middle, so that a symmetric design stays symmetric
            middle = (low + high) / 2
            values = middle + np.round(values - middle, self.decimals)
        return np.round(values, self.decimals) + 0.0

    def allows(self, values: Array) -> BoolArray:
        low, high = self.bounds
        nearest = np.clip(values, low, high) if self.continuous else self.round(values)
        return np.abs(values - nearest) <= TOLERANCE * (high - low)

    def transformed(self, values: Array) -> Array:
        """Settings on the scale on which the factor enters a model."""
        return {"log": np.log, "sqrt": np.sqrt}[self.transform](values) if self.transform else values

    @property
    def scaling(self) -> tuple[float, float]:
        """The centre and half-range in coded = (transformed − centre) / half-range. Components become proportions."""
        if self.mixture or self.categorical:
            return 0.0, self._total if self.mixture else 1.0
        low, high = self.transformed(np.array(self.bounds)).tolist()
        return (low + high) / 2, (high - low) / 2

    def code(self, values: Array) -> Array:
        """Model columns, a row for each value: −1 to 1 over the range, a proportion, or sum-to-zero contrasts."""
        if self.categorical:
            return np.asarray(GroupColumns(values.astype(np.int64), len(self.levels)))
        centre, half = self.scaling
        return ((self.transformed(values) - centre) / half)[:, None]

    def decode(self, coded: Array) -> Array:
        """The natural settings of a numeric factor at these coded values, not rounded."""
        centre, half = self.scaling
        values = centre + half * coded
        return {"log": np.exp, "sqrt": np.square}[self.transform](values) if self.transform else values

    def shown(self, value: float) -> str | int | float:
        """One setting as the user knows it."""
        return self.levels[int(value)] if self.categorical else plain(value)

    def parse(self, given: str | float, name: str) -> float:
        """The reverse of `shown`, for a setting given in an option or a study. `name` is for the message."""
        if self.categorical:
            labels = [str(level) for level in self.levels]
            word = str(plain(given)) if isinstance(given, float) else str(given)
            return float(labels.index(resolve(word, labels, f"{name} level")))
        try:
            value = float(given.strip().removesuffix(self.unit or "") if isinstance(given, str) else given)
        except (ValueError, TypeError, OverflowError):
            value = math.nan
        if not abs(value) <= LARGEST_NUMBER:
            raise DoeplanError(f'{name} takes a number, such as {plain(self.bounds[0])}, not "{given!s:.60}".')
        return value


class FixedPart(Spec):
    """A component whose low is its high: it is in every recipe, and in no model."""

    low: Positive
    high: Positive
    step: Positive | None = None
    unit: Name | None = None
    mixture: Literal[True]

    @property
    def amount(self) -> float:
        return self.low


def contrasts(n_levels: int) -> Array:
    """Sum-to-zero coding: a row for each level, and the last level is minus the sum of the others."""
    return np.asarray(GroupColumns(np.arange(n_levels), n_levels))


def _decimals(value: float) -> int:
    return max(0, -int(Decimal(str(plain(value))).as_tuple().exponent))


def _distinct(levels: tuple[float, ...] | tuple[str, ...]) -> tuple[float, ...] | tuple[str, ...]:
    if len(set(levels)) < len(levels):
        twice = next(level for index, level in enumerate(levels) if level in levels[:index])
        raise ValueError(f"lists {twice!r} twice. Give each level once; use replicates to repeat runs.")
    return levels
