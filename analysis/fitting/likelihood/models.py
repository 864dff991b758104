"""What the fitters that maximize share: solved models are kept, and neighbours are solved together from them."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import chdtrc

from analysis.dataset import Dataset
from analysis.fitting.fit import Capabilities, Fit, Score, Scored, TermTest
from analysis.fitting.likelihood.calibration import Calibration, log_chi2_tail
from analysis.fitting.likelihood.newton import Peaks
from analysis.fitting.linear.factorization import independent
from studyspec.arrays import Array, BoolArray, IntArray
from studyspec.errors import DoeplanError
from studyspec.notices import Notice, Remedy
from studyspec.span import Span
from studyspec.terms import Term
from studyspec.wording import counted

MOST_CELLS = 2_000_000  # in one stack of designs
WIDEST_RESTARTED = 12  # or a third of the runs: no criterion picks a wider model, so a warm start will do
NOTHING = 1e-7  # a likelihood ratio below this is rounding
quietly = np.errstate(all="ignore")  # a trial step may overflow; what is not finite is rejected

Columns = tuple[int, ...]  # places among all the dataset's columns, in rising order
Fault = Literal["", "inestimable", "unbounded", "unconverged"]
REMARKS: dict[Fault, str] = {
    "inestimable": "cannot be estimated",
    "unbounded": "the likelihood has no maximum",
    "unconverged": "did not converge",
}


@dataclass(frozen=True, eq=False)
class Solved:
    columns: Columns
    parameters: Array  # a coefficient for each column, then the shapes
    value: float  # the log-likelihood; minus infinity after a fault
    fault: Fault = ""

    @property
    def coefficients(self) -> Array:
        return self.parameters[: len(self.columns)]

    @property
    def shape(self) -> Array:
        return self.parameters[len(self.columns) :]


class ModelFitter(ABC):
    """A `Fitter`, given a way to climb. Designs here are columns by rows, the transpose of `Dataset.design`."""

    n_shape: int  # what the count of parameters adds to the count of columns
    capabilities: Capabilities
    rugged = False  # whether a warm start alone may end on a lesser peak

    def __init__(self, data: Dataset, name: str, informative: BoolArray, most_coefficients: int) -> None:
        self.data, self.name, self._most = data, name, most_coefficients
        self._most_entering = most_coefficients
        self._columns = np.ascontiguousarray(np.hstack([data.matrix, *data.nuisance.values()]).T)
        self._informative = self._columns[:, informative]
        self._own = {term: tuple(range(at.start, at.stop)) for term, at in data.candidates.slices.items()}
        self._intercept = (0,) * data.candidates.intercept
        self._blocks = tuple(range(data.candidates.width, len(self._columns)))
        self._fixed = self._independent((*self._intercept, *self._blocks))
        self._solved: dict[Columns, Solved] = {}

    @abstractmethod
    def _climb(self, designs: Array, starts: Array, race: bool) -> Peaks: ...

    @abstractmethod
    def _cold_starts(self, designs: Array) -> Array:
        """Models by starts by parameters."""

    @abstractmethod
    def _calibration(self, solved: Solved) -> Calibration: ...

    @abstractmethod
    def fit(self, terms: Sequence[Term]) -> Fit: ...

    def _warm_starts(self, top: Solved, models: Sequence[Columns]) -> Array | None:
        """Starts for models within `top`."""
        return None

    def _unbounded(self, width: int, parameters: Array) -> bool:
        return False

    def _remark(self, solved: Solved) -> str:
        return ""

    def _ratio(self, top: Solved, gain: Array) -> Array:
        """The χ² statistic for these gains in log-likelihood."""
        return np.where(gain < NOTHING, 0, 2 * gain)

    @quietly
    def score(self, terms: Sequence[Term]) -> Score:
        solved = self._solution(terms)
        return Score(
            log_likelihood=solved.value,
            n_runs=len(self.data),
            n_parameters=len(solved.columns) + self.n_shape,
            remark=REMARKS[solved.fault] if solved.fault else self._remark(solved),
        )

    @quietly
    def entry(self, terms: Sequence[Term], candidates: Sequence[Term]) -> Array:
        """Exact for the best candidate and its near rivals; the rest are left at their first estimates."""
        base, gain = self._solution(terms), np.full(len(candidates), np.nan)
        if base.fault:
            return gain
        widths = np.array([len(self._own[term]) for term in candidates])
        for width in set(widths[widths <= self._most_entering - len(base.columns)].tolist()):
            places = np.flatnonzero(widths == width)
            own = np.array([self._own[candidates[place]] for place in places.tolist()])
            free = self._estimable_beside(base.columns, own)
            for part in self._stacks(int(free.sum()), len(base.columns) + width):
                gain[places[free][part]] = self._race(base, own[free][part]) - base.value
        if np.isposinf(gain).any():  # the term that should come next has no fit, so the path ends here
            gain[:] = np.nan
        return log_chi2_tail(self._ratio(base, gain), widths)

    @quietly
    def tests(self, terms: Sequence[Term]) -> dict[str, TermTest]:
        """A model without a fit gives NaN, so that a backward search can go on to a smaller one."""
        top = self._solution(terms)
        models = self._without_each(top.columns, terms)
        df, ratio = self._drops(top, list(models.values()))
        rows = zip(models, df.tolist(), ratio.tolist(), chdtrc(df, ratio).tolist(), strict=True)
        return {name: TermTest(df=df, den_df=None, statistic=ratio, p_value=p) for name, df, ratio, p in rows}

    @quietly
    def calibrated_tests(self, terms: Sequence[Term]) -> dict[str, TermTest]:
        """Like `tests`, but with p-values that hold in small, censored and overdispersed studies."""
        top = self._solution(terms)
        models = self._without_each(top.columns, terms)
        df, ratio = self._drops(top, list(models.values()))
        p_values = np.exp(self._calibrated(top, list(models.values())))
        den_df = 0 if top.fault else self._calibration(top).df
        rows = zip(models, df.tolist(), (ratio / df).tolist(), p_values.tolist(), strict=True)
        return {name: TermTest(df=df, den_df=den_df, statistic=f, p_value=p) for name, df, f, p in rows}

    @quietly
    def calibrated_log_p(self, terms: Sequence[Term], smaller: Sequence[Scored]) -> Array:
        """The same, as ln p, for dropping from `terms` to each smaller model."""
        return self._calibrated(self._solution(terms), [self._columns_of(step.terms) for step in smaller])

    @quietly
    def error_df(self, terms: Sequence[Term]) -> float:
        """Of those tests: what the results are worth in whole observations, less the coefficients."""
        solved = self._solution(terms)
        return 0.0 if solved.fault else self._calibration(solved).df

    def _calibrated(self, top: Solved, models: Sequence[Columns]) -> Array:
        df, ratio = self._drops(top, models)
        return ratio if top.fault else self._calibration(top).log_p(ratio, df)

    def _design(self, columns: Columns) -> Array:
        return self._columns[list(columns)]

    def _columns_of(self, terms: Sequence[Term]) -> Columns:
        return tuple(sorted([*self._fixed, *(column for term in terms for column in self._own[term])]))

    def _places(self, terms: Sequence[Term], solved: Solved) -> Array:
        """The matrix that puts solved coefficients in the order of `Dataset.design`. Redundant blocks get 0."""
        order = [*self._intercept, *(column for term in terms for column in self._own[term]), *self._blocks]
        return np.equal.outer(order, solved.columns).astype(float)

    def _independent(self, columns: Columns) -> Columns:
        return tuple(columns[place] for place in independent(self._informative[list(columns)].T))

    def _estimable_beside(self, columns: Columns, own: IntArray) -> BoolArray:
        added = self._informative[own.ravel()]
        left = Span(self._informative[list(columns)].T).remainder(added.T).T.reshape(*own.shape, -1)
        least = (left**2).sum(axis=(1, 2)) if own.shape[1] == 1 else np.linalg.svd(left, compute_uv=False)[:, -1] ** 2
        return np.asarray(least > 1e-12 * np.maximum((added**2).reshape(len(own), -1).sum(axis=1), 1e-6))

    def _stacks(self, count: int, width: int) -> Iterator[slice]:
        size = max(1, MOST_CELLS // max(width * len(self.data), 1))
        return (slice(start, start + size) for start in range(0, count, size))

    def _race(self, base: Solved, own: IntArray) -> Array:
        """The log-likelihood with each row of `own` added: NaN if not found, and infinite if it has no maximum."""
        known = len(base.columns)
        width = known + own.shape[1]
        columns = np.empty((len(own), width), dtype=np.int64)
        columns[:, :known], columns[:, known:] = base.columns, own
        starts = np.zeros((len(own), width + len(base.shape)))
        starts[:, :known], starts[:, width:] = base.coefficients, base.shape
        peaks = self._climb(self._columns[columns], starts, True)
        values = np.where(peaks.converged | peaks.dropped, peaks.value, np.nan)
        best = int(peaks.value.argmax())
        order = columns[best].argsort()
        model = tuple(columns[best, order].tolist())
        parameters = np.concatenate([peaks.parameters[best, order], peaks.parameters[best, width:]])
        restart = self.rugged and width <= max(WIDEST_RESTARTED, len(self.data) / 3)
        if self._unbounded(width, parameters) or (peaks.converged[best] and not restart):
            self._keep(model, parameters, peaks.value[best], peaks.converged[best])
        elif model not in self._solved:
            self._solve([model], parameters[None])
        solved = self._solved[model]
        values[best] = math.inf if solved.fault else solved.value
        return values

    def _keep(self, columns: Columns, parameters: Array, value: float, converged: bool) -> None:
        fault: Fault = "unbounded" if self._unbounded(len(columns), parameters) else "" if converged else "unconverged"
        self._solved.setdefault(columns, Solved(columns, parameters, -math.inf if fault else float(value), fault))

    def _solve(self, models: Sequence[Columns], warm: Array | None = None) -> None:
        """Models of one width. Cold starts serve where warm ones are missing, have failed or may mislead."""
        designs = self._columns[np.array(models, dtype=np.int64)]
        if warm is not None and not self.rugged:
            peaks = self._climb(designs, warm, False)
            for at in np.flatnonzero(peaks.converged).tolist():
                self._keep(models[at], peaks.parameters[at], peaks.value[at], True)
            if peaks.converged.all():
                return
            models, designs = [m for m in models if m not in self._solved], designs[~peaks.converged]
            warm = peaks.parameters[~peaks.converged]
        starts = self._cold_starts(designs)
        if warm is not None:
            starts = np.concatenate([starts, warm[:, None]], axis=1)
        tries = starts.shape[1]
        peaks = self._climb(designs.repeat(tries, axis=0), starts.reshape(len(models) * tries, -1), len(models) == 1)
        merit = (peaks.value + 1e-6 * peaks.converged - 1e6 * peaks.dropped).reshape(-1, tries)
        for model, at in zip(models, merit.argmax(axis=1) + tries * np.arange(len(models)), strict=True):
            self._keep(model, peaks.parameters[at], peaks.value[at], peaks.converged[at])

    def _solution(self, terms: Sequence[Term]) -> Solved:
        return self._solution_of(self._columns_of(terms))

    def _solution_of(self, columns: Columns) -> Solved:
        if columns not in self._solved:
            if Span(self._informative[list(columns)].T).rank < len(columns):
                return Solved(columns, np.zeros(0), -math.inf, "inestimable")
            if len(columns) > self._most:
                return Solved(columns, np.zeros(0), -math.inf, "unbounded")
            self._solve([columns])
        return self._solved[columns]

    def _without_each(self, columns: Columns, terms: Sequence[Term]) -> dict[str, Columns]:
        """The model less each blocking and each term in turn."""
        models, start = {}, self.data.candidates.width
        for name, contrasts in self.data.nuisance.items():
            mine = range(start, start := start + contrasts.shape[1])
            others = self._independent((*self._intercept, *(c for c in self._blocks if c not in mine)))
            models[name] = tuple(sorted({*others, *set(columns).difference(self._blocks)}))
        for term in terms:
            own = self._own[term]
            models[term.name] = tuple(column for column in columns if column not in own)
        return models

    def _drops(self, top: Solved, models: Sequence[Columns]) -> tuple[IntArray, Array]:
        """The degrees of freedom and the likelihood ratio of `top` against each smaller model."""
        df = np.array([len(top.columns) - len(model) for model in models], dtype=np.int64)
        if top.fault:
            return df, np.full(len(models), np.nan)
        by_width: dict[int, list[Columns]] = defaultdict(list)
        for model in dict.fromkeys(models):
            if model not in self._solved:
                by_width[len(model)].append(model)
        for width, unsolved in by_width.items():
            for part in self._stacks(len(unsolved), 4 * width):
                self._solve(unsolved[part], self._warm_starts(top, unsolved[part]))
        values = np.array([self._solved[model].value for model in models])
        return df, self._ratio(top, np.where(np.isfinite(values), top.value - values, np.nan))

    def _sound(self, terms: Sequence[Term]) -> Solved:
        """The solution, or a refusal that says why there is none."""
        solved = self._solution(terms)
        if not solved.fault:
            return solved
        size = counted(len(solved.columns), "coefficient")
        cause = {
            "inestimable": "the runs that tell about its size cannot separate those. A level or a corner whose results "
            "are all 0, or all censored early, is the usual cause",
            "unbounded": "so many of the results can be fitted exactly that their scatter cannot be estimated",
            "unconverged": "the fit did not converge",
        }[solved.fault]
        smaller = Notice(
            "smaller-model",
            "Use a smaller {option.model}, let {search} choose the terms, add runs, or try",
            search=Remedy(select="forward"),
        )
        raise DoeplanError(
            Notice(
                "no-fit",
                "{response} has no {family} fit with {size}: {cause}. {mend} another {option.distribution}.",
                response=self.data.response,
                family=self.name,
                size=size,
                cause=cause,
                mend=smaller if terms else "Try",
            )
        )
