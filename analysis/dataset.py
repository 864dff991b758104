"""One response's complete rows, with the columns that may explain them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from studyspec.aliasing import estimable_terms
from studyspec.arrays import Array, IntArray
from studyspec.errors import DoeplanError
from studyspec.model import Model
from studyspec.runs import Results, Runs
from studyspec.terms import Term


class CannotFit(DoeplanError):
    """One response's results, though rightly entered, allow no fit. That need not hold up the other responses."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    response: str
    runs: Runs  # only the rows that have this response and are not excluded
    rows: IntArray  # where they stand among all the runs, from 0
    candidates: Model
    untried: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # levels with no result, which `runs` lacks

    def __len__(self) -> int:
        return len(self.runs)

    @property
    def results(self) -> Results:
        return self.runs.results[self.response]

    @cached_property
    def matrix(self) -> Array:
        """The intercept and every candidate's columns, placed as `candidates.slices` says."""
        return self.candidates.matrix(self.runs.points)

    @cached_property
    def nuisance(self) -> dict[str, Array]:
        """The columns of each blocking, which are in every model."""
        return self.runs.nuisance()

    @cached_property
    def rounding_variance(self) -> float:
        """Of exact results, from their last digit: the largest power of ten by whose multiples they all differ."""
        gaps = self.results.low - self.results.low.min()
        units = 10.0 ** (np.floor(np.log10(max(gaps.max(), 1e-100))) - np.arange(9))
        steps = gaps[:, None] / units
        return float(units[(np.abs(steps - steps.round()) < 1e-6).all(axis=0)].max(initial=units[-1] / 10)) ** 2 / 12

    def columns(self, terms: Iterable[Term]) -> list[int]:
        """Where the intercept and these terms, in this order, stand in `matrix`."""
        slices = self.candidates.slices
        own = (column for term in terms for column in range(slices[term].start, slices[term].stop))
        return [*range(self.candidates.intercept), *own]

    def design(self, terms: Sequence[Term]) -> Array:
        """The columns behind `Fit.coefficients`: the intercept, these terms in this order, then the blocks."""
        return np.hstack([self.matrix[:, self.columns(terms)], *self.nuisance.values()])

    def estimable(self, first: Sequence[Term] = ()) -> tuple[Term, ...]:
        """The largest model that these runs can estimate: `first`, then the candidates in order."""
        model = self.candidates.with_terms(dict.fromkeys([*first, *self.candidates.terms]))
        return estimable_terms(model, self.runs.points, self.runs.nuisance_matrix())

    def estimable_of(self, terms: Iterable[Term]) -> tuple[Term, ...]:
        """These terms, candidates or not, less each that adds nothing to the blocks and the terms before it."""
        return self.with_candidates(dict.fromkeys(terms)).estimable()

    def with_candidates(self, terms: Iterable[Term]) -> "Dataset":
        return replace(self, candidates=self.candidates.with_terms(terms))

    def take(self, rows: IntArray) -> "Dataset":
        return replace(self, runs=self.runs.take(rows), rows=self.rows[rows])
