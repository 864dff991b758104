"""One response's complete rows, with the columns that may explain them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from studyspec.absorbing import ModelMatrix, Part, beyond_groups
from studyspec.aliasing import estimable_terms
from studyspec.arrays import Array, IntArray, distinct_rows
from studyspec.errors import DoeplanError
from studyspec.groups import between_groups
from studyspec.model import Model
from studyspec.runs import Results, Runs
from studyspec.span import Span
from studyspec.terms import Term

RUN_ORDER = "Run order"


class CannotFit(DoeplanError):
    """One response's results, though rightly entered, allow no fit. That need not hold up the other responses."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    response: str
    runs: Runs  # only the rows that have this response and are not excluded
    rows: IntArray  # where they stand among all the runs, from 0
    candidates: Model
    untried: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # levels with no result, which `runs` lacks
    excluded: tuple[int, ...] = ()  # the numbers of the runs that the options leave out
    set_aside: tuple[tuple[int, str], ...] = ()  # each row that the sheet itself leaves out: its run, and why
    unmeasured: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # by covariate, the runs that lack it
    logged: tuple[str, ...] = ()  # factors that `runs` has on a log scale, though the study did not ask for that
    pooled_blocks: tuple[str, ...] = ()  # blockings that `runs` has as random terms, though they were given as fixed
    drift: bool = False  # whether a straight line over the run order is among the nuisance columns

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
    def nuisance(self) -> dict[str, Part]:
        """The columns that are in every model: the blockings, the covariates, and last the drift, which rises by 1."""
        return self.runs.nuisance() | ({RUN_ORDER: self.run_order[:, None]} if self.drift else {})

    @cached_property
    def nuisance_matrix(self) -> Array:
        return np.hstack([np.empty((len(self), 0)), *self.nuisance.values()])

    @cached_property
    def nuisance_columns(self) -> ModelMatrix:
        """The same, with a crowd of blocks absorbed."""
        return ModelMatrix.of([np.empty((len(self), 0)), *self.nuisance.values()])

    @cached_property
    def nuisance_slices(self) -> dict[str, slice]:
        """Where each stands in `all_columns`."""
        ends = accumulate((part.shape[1] for part in self.nuisance.values()), initial=self.candidates.width)
        return {name: slice(*own) for name, own in zip(self.nuisance, pairwise(ends), strict=True)}

    @cached_property
    def all_columns(self) -> ModelMatrix:
        """`matrix` and then `nuisance_matrix`, with the largest crowd of labels or blocks absorbed."""
        parts = self.candidates.parts(self.runs.points) if self.candidates.crowded else [self.matrix]
        return ModelMatrix.of([*parts, self.nuisance_columns])

    @property
    def covariates(self) -> list[str]:
        """Those that are adjusted for: every run here has them, and they vary."""
        return [name for name in self.runs.covariates if name in self.nuisance]

    @property
    def run_order(self) -> Array:
        """The run numbers about their mean, in units of their whole span."""
        number = self.runs.number
        return np.asarray((number - number.mean()) / max(np.ptp(number), 1))

    @cached_property
    def pure_error(self) -> tuple[float, int]:
        """The sum of squares and df of exact results about the mean of their setting, beside the nuisance columns."""
        first, setting = distinct_rows(self.runs.points)
        counts = np.bincount(setting)
        if len(counts) == len(self):
            return 0.0, 0
        nuisance = self.nuisance_columns
        columns = np.column_stack([nuisance.plain, self.results.low])
        columns -= columns[first[setting]]  # what is constant at each setting so becomes exactly 0
        if nuisance.absorbed:
            columns, rank = beyond_groups((setting, nuisance.absorbed.index), columns)
        else:
            columns, rank = columns - between_groups(columns, setting), len(counts)
        span = Span(columns[:, :-1])
        return float(np.sum(span.remainder(columns[:, -1]) ** 2)), len(self) - rank - span.rank

    @property
    def rough_results(self) -> Array:
        """A finite number for each result, to screen by: a censored one's limit, or the share of successes."""
        results = self.results
        values = np.nan_to_num(np.where(np.isfinite(results.low), results.low, results.high), posinf=0)
        return np.asarray(values / (1 if results.trials is None else np.maximum(results.trials, 1)))

    @cached_property
    def rounding_variance(self) -> float:
        """Of exact results, from their last digit: the largest power of ten by whose multiples they all differ."""
        gaps = self.results.low - self.results.low.min()
        units = 10.0 ** (np.floor(np.log10(max(gaps.max(), 1e-100))) - np.arange(9))
        steps = gaps[:, None] / units
        return float(units[(np.abs(steps - steps.round()) < 1e-6).all(axis=0)].max(initial=units[-1] / 10)) ** 2 / 12

    def columns(self, terms: Iterable[Term]) -> list[int]:
        """Where the intercept and these terms, in this order, stand in `matrix`."""
        return [*range(self.candidates.intercept), *self.candidates.columns(terms).tolist()]

    def design(self, terms: Sequence[Term]) -> Array:
        """The columns behind `Fit.coefficients`: the intercept, these terms in this order, then the blocks."""
        return np.hstack([self.matrix[:, self.columns(terms)], *self.nuisance.values()])

    def model_matrix(self, terms: Sequence[Term]) -> ModelMatrix:
        """The same columns, of which a crowd takes no room."""
        own = [slice(0, int(self.candidates.intercept)), *(self.candidates.slices[term] for term in terms)]
        return self.all_columns.take([*own, *self.nuisance_slices.values()])

    def residual_df(self, terms: Iterable[Term]) -> int:
        """The runs less the columns of these terms, candidates or not, and of the intercept and the nuisance."""
        return len(self) - self.candidates.with_terms(terms).width - self.nuisance_columns.width

    def estimable(self, first: Sequence[Term] = ()) -> tuple[Term, ...]:
        """The largest model that these runs can estimate: `first`, then the candidates in order."""
        model = self.candidates.with_terms(dict.fromkeys([*first, *self.candidates.terms]))
        return estimable_terms(model, self.runs.points, self.nuisance_columns)

    def estimable_of(self, terms: Iterable[Term]) -> tuple[Term, ...]:
        """These terms, candidates or not, less each that adds nothing to the blocks and the terms before it."""
        return self.with_candidates(dict.fromkeys(terms)).estimable()

    def with_candidates(self, terms: Iterable[Term]) -> "Dataset":
        other = replace(self, candidates=self.candidates.with_terms(terms))
        shared = vars(self).keys() & {"nuisance", "nuisance_matrix", "nuisance_columns", "pure_error"}
        vars(other).update({name: vars(self)[name] for name in shared})
        return other

    def take(self, rows: IntArray) -> "Dataset":
        return replace(self, runs=self.runs.take(rows), rows=self.rows[rows])
