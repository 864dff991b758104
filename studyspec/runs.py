"""The one table of runs: `planner` makes it, `worksheets` carries it and `analysis` takes it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, overload

import numpy as np

from studyspec.absorbing import Part, group_columns
from studyspec.arrays import Array, BoolArray, IntArray
from studyspec.choices import DesignType
from studyspec.model import Model
from studyspec.study import Study
from studyspec.wording import plain

POSITION = "Position"
NOUNS = {"whole_plot": "whole plot", "subplot": "subplot", "strip": "strip"}  # of the terms that a plan may have
CONFIRMATION = "Confirmation runs"  # the title by which a stored plan of such runs is known


@dataclass(frozen=True, eq=False)
class Grouping:
    """Runs sorted into blocks, whole plots or other groups: `index` gives each run's place in `labels`."""

    index: IntArray
    labels: tuple[str, ...]

    @classmethod
    def numbered(cls, index: IntArray) -> "Grouping":
        """Groups 0, 1, ... under the labels 1, 2, ..."""
        return cls(index, tuple(str(group + 1) for group in range(int(index.max(initial=-1)) + 1)))

    def take(self, rows: IntArray) -> "Grouping":
        """These runs, and only the groups that they use."""
        kept, index = np.unique(self.index[rows], return_inverse=True)
        return Grouping(index.astype(np.int64), tuple(self.labels[group] for group in kept))

    def crossed(self, other: "Grouping") -> "Grouping":
        """A group for each pair of labels that occurs, as for boxes that are numbered afresh in each lot."""
        pairs, index = np.unique(self.index * len(other.labels) + other.index, return_inverse=True)
        places = (divmod(pair, len(other.labels)) for pair in pairs.tolist())
        return Grouping(index.astype(np.int64), tuple(f"{self.labels[a]}*{other.labels[b]}" for a, b in places))

    def contrasts(self) -> Part:
        return group_columns(self.index, len(self.labels))

    def shown(self) -> list[str | int]:
        labels = [int(label) if label.isdecimal() and str(int(label)) == label else label for label in self.labels]
        return [labels[group] for group in self.index.tolist()]


@dataclass(frozen=True, eq=False)
class Cells(Sequence[str]):
    """Addresses down one column, spelt out only when a message needs one."""

    prefix: str  # as in "Runs!F"
    rows: IntArray  # from 1

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice | IntArray) -> "Cells": ...
    def __getitem__(self, index: int | slice | IntArray) -> "str | Cells":
        if isinstance(index, slice | np.ndarray):
            return Cells(self.prefix, self.rows[index])
        return f"{self.prefix}{self.rows[index]}"


@dataclass(frozen=True, eq=False)
class Results:
    """One response's result for each run, as bounds.

    An exact result has low == high, an open end is infinite, and a missing result is NaN in both.
    """

    low: Array
    high: Array
    trials: Array | None = None  # the number of trials behind each count of successes
    cells: Sequence[str] | None = None  # where each result stands, as in "Runs!F12", for messages
    outcomes: tuple[str, str] | None = None  # the words behind 0 and 1, where results were typed as pass or fail
    readings: tuple["Results", ...] | None = None  # the repeat readings that these are the means of, a column each
    lost: BoolArray | None = None  # where a missing result is said to be lost, so that no one waits for it

    @classmethod
    def exact(cls, values: Array) -> "Results":
        return cls(values, values)

    @classmethod
    def missing(cls, n_runs: int) -> "Results":
        return cls.exact(np.full(n_runs, np.nan))

    @classmethod
    def mean_of(cls, readings: Sequence["Results"]) -> "Results":
        """Each run's mean over the readings that it has. A censored reading makes the mean censored too."""
        count = np.sum([reading.present for reading in readings], axis=0)
        divisor = np.where(count > 0, count, np.nan)
        low = np.nansum([reading.low for reading in readings], axis=0) / divisor
        high = np.nansum([reading.high for reading in readings], axis=0) / divisor
        marks = [reading.lost for reading in readings if reading.lost is not None]
        lost = np.any(marks, axis=0) & (count == 0) if marks else None
        return cls(low, high, cells=readings[0].cells, readings=tuple(readings), lost=lost)

    @property
    def present(self) -> BoolArray:
        return ~np.isnan(self.low)

    @property
    def censored(self) -> BoolArray:
        return self.low < self.high

    def take(self, rows: IntArray) -> "Results":
        trials = None if self.trials is None else self.trials[rows]
        readings = self.readings and tuple(reading.take(rows) for reading in self.readings)
        if isinstance(self.cells, Cells):
            cells: Sequence[str] | None = self.cells[rows]
        else:
            cells = None if self.cells is None else [self.cells[row] for row in rows.tolist()]
        lost = None if self.lost is None else self.lost[rows]
        return Results(self.low[rows], self.high[rows], trials, cells, self.outcomes, readings, lost)

    def padded(self, n_new: int) -> "Results":
        """These results, then those of `n_new` runs that are still to be done."""
        blank = np.full(n_new, np.nan)
        trials = None if self.trials is None else np.r_[self.trials, blank]
        readings = self.readings and tuple(reading.padded(n_new) for reading in self.readings)
        lost = None if self.lost is None else np.r_[self.lost, np.zeros(n_new, bool)]
        return Results(np.r_[self.low, blank], np.r_[self.high, blank], trials, None, self.outcomes, readings, lost)

    def shown(self) -> list[Any]:
        """For JSON: a number, None, or {"low", "high"} with None for an open end."""

        def end(value: float) -> float | None:
            return plain(value) if math.isfinite(value) else None

        pairs = zip(self.low.tolist(), self.high.tolist(), strict=True)
        return [{"low": end(low), "high": end(high)} if low < high else end(low) for low, high in pairs]


@dataclass(frozen=True, kw_only=True, eq=False)
class Runs:
    """Runs with their settings and whatever results there are. A plain table gets a study drawn from its columns."""

    study: Study
    points: Array  # runs by the study's factors: natural units, or the index of a categorical level; never NaN
    number: IntArray  # the run numbers; a repeated run keeps its number
    order_known: bool = True  # whether `number` is the order in which the runs were done, or only names them
    blocks: Mapping[str, Grouping] = field(default_factory=dict)  # by name; a plan has 0 or 1
    whole_plot: Grouping | None = None
    random: Mapping[str, Grouping] = field(default_factory=dict)  # further ones: "subplot", "strip", or a table's own
    position: IntArray | None = None  # the place within the block, from 1, where the order was balanced
    results: Mapping[str, Results] = field(default_factory=dict)
    notes: Sequence[str] | None = None
    excluded: Sequence[str] | None = None  # why each row is left out of every analysis; "" for one that counts
    covariates: Mapping[str, Array] = field(default_factory=dict)  # of the study's; NaN where not measured
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)  # carried along from the candidates

    def __len__(self) -> int:
        return len(self.points)

    @property
    def left_out(self) -> BoolArray:
        """The rows that have a reason in `excluded`."""
        return np.zeros(len(self), bool) if self.excluded is None else np.array([*map(bool, self.excluded)], bool)

    def settings(self, factor: str) -> Array:
        """The factor's column of `points`."""
        return self.points[:, list(self.study.factors).index(factor)]

    def take(self, rows: IntArray) -> "Runs":
        return replace(
            self,
            points=self.points[rows],
            number=self.number[rows],
            blocks={name: grouping.take(rows) for name, grouping in self.blocks.items()},
            whole_plot=None if self.whole_plot is None else self.whole_plot.take(rows),
            random={name: grouping.take(rows) for name, grouping in self.random.items()},
            position=None if self.position is None else self.position[rows],
            results={name: results.take(rows) for name, results in self.results.items()},
            notes=None if self.notes is None else [self.notes[row] for row in rows.tolist()],
            excluded=None if self.excluded is None else [self.excluded[row] for row in rows.tolist()],
            covariates={name: values[rows] for name, values in self.covariates.items()},
            labels={name: [texts[row] for row in rows.tolist()] for name, texts in self.labels.items()},
        )

    @property
    def fixed_blocks(self) -> dict[str, Grouping]:
        """The blockings that have columns in the model: all but the planned one, if that is random."""
        design = self.study.design
        return {
            name: each for name, each in self.blocks.items() if not design.random_blocks or name != design.block_name
        }

    @property
    def random_terms(self) -> dict[str, Grouping]:
        """Every grouping that adds a variance of its own, by the name of that variance: random blocks come first."""
        fixed = self.fixed_blocks
        blocks = {name: grouping for name, grouping in self.blocks.items() if name not in fixed}
        return blocks | ({} if self.whole_plot is None else {"whole_plot": self.whole_plot}) | dict(self.random)

    def nuisance(self) -> dict[str, Part]:
        """Sum-to-zero columns of what is always in the model: each fixed blocking, the position, and the covariates.

        A covariate counts once every run has it.
        """
        groupings = self.fixed_blocks
        if self.position is not None:
            groupings[POSITION] = Grouping.numbered(self.position - 1)
        used = {name: grouping.take(np.arange(len(self))) for name, grouping in groupings.items()}
        columns = {name: grouping.contrasts() for name, grouping in used.items() if len(grouping.labels) > 1}
        for name, values in self.covariates.items():
            if len(values) and np.ptp(values) > 0:
                columns[name] = self.study.covariates[name].code(values)
        return columns

    def nuisance_matrix(self) -> Array:
        return np.hstack([np.empty((len(self), 0)), *self.nuisance().values()])

    def columns(self) -> dict[str, list[Any]]:
        """The table as users see it, under the keys of the JSON output. Further blockings keep their own names."""
        table: dict[str, list[Any]] = {"run": self.number.tolist()}
        for order, (name, grouping) in enumerate(self.blocks.items()):
            table[name if order else "block"] = grouping.shown()
        if self.whole_plot is not None:
            table["whole_plot"] = self.whole_plot.shown()
        table |= {name: grouping.shown() for name, grouping in self.random.items() if name not in self.study.factors}
        if self.position is not None:
            table["position"] = self.position.tolist()
        table |= {name: list(texts) for name, texts in self.labels.items()}
        for (name, factor), values in zip(self.study.factors.items(), self.points.T, strict=True):
            settings, index = np.unique(values, return_inverse=True)
            shown = [factor.shown(setting) for setting in settings.tolist()]
            table[name] = [shown[setting] for setting in index.tolist()]
        table |= {name: [plain(amount)] * len(self) for name, amount in self.study.fixed_amounts.items()}
        table |= {name: self.study.covariates[name].shown(values) for name, values in self.covariates.items()}
        return table | {name: results.shown() for name, results in self.results.items()}

    def records(self) -> list[dict[str, Any]]:
        table = self.columns()
        return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


@dataclass(frozen=True, kw_only=True, eq=False)
class Plan:
    """A finished design: rounded, verified and in run order. Its study holds the seed that was used."""

    type: DesignType  # never "auto"
    title: str  # as in "Half fraction, 2^(5-1), resolution V"
    runs: Runs
    model: Model  # what it was planned to estimate
    remarks: tuple[str, ...] = ()  # sentences for the user: what is confounded, why this design
    rounds: tuple[int, ...] = ()  # the last run number of each earlier round; empty for a first design

    @property
    def study(self) -> Study:
        return self.runs.study
