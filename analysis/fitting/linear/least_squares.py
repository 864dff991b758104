"""The fitter for an uncensored normal response. It scores all candidates at once and never refits for one."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from analysis.dataset import Dataset
from analysis.fitting.covariance import completed
from analysis.fitting.fit import Fit, Score, Scored, TermTest
from analysis.fitting.linear.factorization import Remainders, Solution, compress, independent
from analysis.fitting.normal import Normal
from analysis.fitting.tails import log_f_tail
from studyspec.absorbing import ModelMatrix
from studyspec.arrays import Array, IntArray
from studyspec.span import MANY, for_products
from studyspec.terms import Term

LACK_OF_FIT = 0.01  # the p-value below which the residuals are more than noise
TIE = 1e-9  # statistics this close differ only by rounding


class LeastSquares:
    """Keeps one factorization for models that grow and one for models that shrink, each updated from the last call.

    A crowd of blocks or labels has a few stand-ins among the columns, so a term may have more df than columns here.
    """

    capabilities = Normal.capabilities

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self._response = data.results.low
        # Centring spares the digits that all results share.
        self._centre = float(self._response.mean()) if data.candidates.intercept else 0.0
        centred = self._response - self._centre
        self._nothing = max(float(1e-23 * centred @ centred + 1e-29 * self._response @ self._response), 1e-200)
        condensed = ModelMatrix.of([data.all_columns, centred[:, None]]).condensed()
        self._columns, self._hidden = compress(condensed.columns), condensed.hidden
        slices, absorbed = data.candidates.slices, data.all_columns.where
        self._slices = {term: condensed.at(where) for term, where in slices.items()}
        self._crowd = next((term for term, where in slices.items() if where == absorbed), None)
        self._place = {term: place for place, term in enumerate(slices)}
        self._starts = np.array([where.start for where in self._slices.values()], dtype=np.int64)
        self._widths = np.array([where.stop - where.start for where in self._slices.values()], dtype=np.int64)
        self._df = np.array([where.stop - where.start for where in slices.values()], dtype=np.int64)
        self._all_single = bool((self._df == 1).all())
        self._intercept = [0] * data.candidates.intercept
        self._nuisance = {name: condensed.at(where) for name, where in data.nuisance_slices.items()}
        self._crowd_name = next((name for name, where in data.nuisance_slices.items() if where == absorbed), None)
        self._blocks = [column for where in self._nuisance.values() for column in range(where.start, where.stop)]
        self._scores: dict[frozenset[Term], Score] = {}
        self._grown: tuple[tuple[Term, ...], Remainders] | None = None
        self._shrunk: tuple[tuple[Term, ...], Solution] | None = None
        self._solved_at = np.zeros(len(slices), dtype=np.int64)  # each term's first column in that solution

    def score(self, terms: Sequence[Term]) -> Score:
        if (key := frozenset(terms)) not in self._scores:
            state = self._shrink_to(tuple(terms)) or self._remainders(terms)
            self._scores[key] = self.score_of(state.rss, self._rank(state, terms))
        return self._scores[key]

    def entry(self, terms: Sequence[Term], candidates: Sequence[Term]) -> Array:
        return log_f_tail(*self._entry_statistics(terms, self._places(candidates)))

    def joint_entry(self, terms: Sequence[Term], sets: Sequence[Sequence[Term]]) -> Array:
        """ln p for adding each set of terms as a whole. It goes by cross-products, and so serves only to rank them."""
        state, own = self._remainders(terms), [self._own_columns(added) for added in sets]
        df = np.array([len(columns) for columns in own])
        places = np.array([[*columns, *[-2] * (df.max() - len(columns))] for columns in own])
        rest = np.insert(state.rest / np.maximum(np.linalg.norm(self._columns, axis=0), 1e-300), -1, 0, axis=1)
        products = rest.T @ rest
        gram, crosses = products[places[:, :, None], places[:, None]] + 1e-10 * np.eye(df.max()), products[places, -1]
        gains = (np.linalg.solve(gram, crosses[..., None])[..., 0] * crosses).sum(axis=1)
        den_df = len(self.data) - self._rank(state, terms) - df
        return log_f_tail(gains / df * den_df / np.maximum(products[-1, -1] - gains, 1e-300), df, den_df)

    def strongest(self, terms: Sequence[Term], places: IntArray) -> tuple[int, float] | None:
        """The place among the candidates and ln p of the best of `places` to add. Only the leaders get a p-value."""
        statistic, df, den_df = self._entry_statistics(terms, places)
        if self._all_single:
            if not (top := np.fmax.reduce(statistic)) >= 0:
                return None
            best = int((statistic >= top * (1 - TIE) - TIE**2).argmax())
            return int(places[best]), float(log_f_tail(top, 1, den_df[best]))
        return first_least(log_f_tail(statistic, df, den_df), places)

    def weakest(self, terms: Sequence[Term], places: IntArray) -> tuple[int, float] | None:
        """The same for removal. A saturated model has no p-values, and loses its least mean square."""
        solution, df = self._solution(terms), self._df[places]
        squares = self._real(self._by_width(solution.losses, self._solved_at, places)) / df
        den_df = len(self.data) - self._rank(solution, terms)
        statistic = squares / self._mean_square(solution.rss, den_df)
        if den_df > 0 and not self._all_single:
            found = first_least(-log_f_tail(statistic, df, den_df), places)
            return found and (found[0], -found[1])
        least = int((squares <= squares.min() * (1 + TIE)).argmax())
        return int(places[least]), float(log_f_tail(statistic[least], 1, den_df))

    def estimable(self, first: Sequence[Term]) -> tuple[Term, ...]:
        """As `Dataset.estimable`, but on the compressed rows."""
        kept: tuple[Term, ...] = ()
        for term in dict.fromkeys([*first, *self._place]):
            place = self._places([term])
            if not np.isnan(self._remainders(kept).gains(self._starts[place], int(self._widths[place[0]]))[0]):
                kept = (*kept, term)
        return kept

    def tests(self, terms: Sequence[Term]) -> dict[str, TermTest]:
        solution = self._solution(terms)
        den_df = len(self.data) - self._rank(solution, terms)
        return self._tests(terms, self._mean_square(solution.rss, den_df), den_df)

    def _tests(self, terms: Sequence[Term], noise: float, den_df: float) -> dict[str, TermTest]:
        solution, places = self._solution(terms), self._places(terms)
        df = self._df[places]
        names, losses = [term.name for term in terms], self._by_width(solution.losses, self._solved_at, places)
        if blocks := self._block_losses(terms):
            names, (block_df, block_losses) = [*blocks, *names], zip(*blocks.values(), strict=True)
            df, losses = np.concatenate([block_df, df]), np.concatenate([block_losses, losses])
        with np.errstate(invalid="ignore"):
            statistic = self._real(losses) / np.where(df > 0, df, np.nan) / noise  # one blocking may hold another
        rows = zip(
            names, df.tolist(), statistic.tolist(), np.exp(log_f_tail(statistic, df, den_df)).tolist(), strict=True
        )
        return {name: TermTest(df=df, den_df=den_df, statistic=ratio, p_value=p) for name, df, ratio, p in rows}

    def calibrated_tests(self, terms: Sequence[Term]) -> dict[str, TermTest]:
        solution = self._solution(terms)
        return self._tests(terms, *self._noise(solution.rss, len(self.data) - self._rank(solution, terms)))

    def calibrated_log_p(self, terms: Sequence[Term], smaller: Sequence[Scored]) -> Array:
        top = self.score(terms)
        rss = top.rss or 0.0
        noise, den_df = self._noise(rss, top.n_runs + 1 - top.n_parameters)
        df = np.array([top.n_parameters - step.score.n_parameters for step in smaller])
        losses = np.maximum([(step.score.rss or 0) - rss for step in smaller], 0)
        return log_f_tail(losses / df / noise, df, den_df)

    def _noise(self, rss: float, df: float) -> tuple[float, float]:
        """The variance to judge terms by, and its df: the residual's, or the pure error if the model lacks fit.

        Rounded results, which can fit by luck, never hold less noise than their rounding.
        """
        floor, (pure, pure_df) = max(self.data.rounding_variance, self._nothing), self.data.pure_error
        if 0 < pure_df < df and pure > self._nothing:
            noise = max(pure / pure_df, floor)
            if log_f_tail(max(rss - pure, 0) / (df - pure_df) / noise, df - pure_df, pure_df) < math.log(LACK_OF_FIT):
                return noise, pure_df
        return max(rss / max(df, 1), floor), df

    def compressed(self, forced: Sequence[Term], free: Sequence[Term]) -> tuple[Array, Array, Array]:
        """`data.design(forced)`, the columns of `free` and the response, in few rows with the same cross-products."""
        if self._hidden:
            fixed, own = self.data.design(forced), self.data.columns(free)[len(self._intercept) :]
            columns = compress(np.column_stack([fixed, self.data.matrix[:, own], self._response]))
            return columns[:, : fixed.shape[1]], columns[:, fixed.shape[1] : -1], columns[:, -1]
        fixed = self._columns[:, [*self._intercept, *self._own_columns(forced), *self._blocks]]
        response = self._columns[:, -1] + self._centre * self._columns[:, 0]
        return fixed, self._columns[:, self._own_columns(free)], response

    def coefficients(self, terms: Sequence[Term]) -> Array:
        """Of the intercept and the terms alone, which is far quicker than a whole fit."""
        if self._crowd in terms:
            return self.fit(terms).coefficients[: len(self.data.columns(terms))]
        own = [*self._intercept, *self._own_columns(terms)]
        found = Solution(self._columns[:, [*own, *self._free_blocks]], self._columns[:, -1]).coefficients[: len(own)]
        found[: len(self._intercept)] += self._centre
        return found

    def fit(self, terms: Sequence[Term]) -> Fit:
        return self.fit_at(terms, None)

    def fit_at(self, terms: Sequence[Term], coefficients: Array | None) -> Fit:
        """The fit at these coded coefficients, or else at the least-squares ones."""
        if coefficients is None:
            matrix, own = self.data.model_matrix(terms), self._own_columns(terms)
            design, solved = matrix.within, [*self._intercept, *own, *self._free_blocks]
            solution = Solution(self._columns[:, solved], self._columns[:, -1])
            plain = [column for column in (*self._intercept, *own, *self._blocks) if column not in self._stand_ins]
            places = np.full(self._columns.shape[1], -1)  # a block that repeats the others gets 0
            places[solved] = np.arange(len(solved))
            root = np.pad(solution.root, [(0, 0), (0, 1)])[:, places[plain]]
            coefficients = np.append(solution.coefficients, 0)[places[plain]]
            centred = self._response - self._centre
            residuals = centred - matrix @ matrix.completed(coefficients, centred)
            coefficients += root.T @ (root @ (residuals @ design))  # one round of refinement, for ill-scaled columns
            coefficients = matrix.completed(coefficients, centred)
            coefficients[: len(self._intercept)] += self._centre
            rss, rank = solution.rss, self._rank(solution, terms)
        else:  # a penalized model may have more columns than rows
            matrix = ModelMatrix(design := self.data.design(terms))
            _, sizes, directions = np.linalg.svd(design, full_matrices=False)
            rank = int((sizes > 1e-9 * sizes[:1]).sum())
            root = directions[:rank] / sizes[:rank, None]
            rss = float(np.sum((self._response - design @ coefficients) ** 2))
        eta, df = matrix @ coefficients, len(design) - rank
        variance = math.nan if df <= 0 else rss / df if rss > self._nothing else 0.0
        whitened = for_products(design) @ root.T
        leverage = np.einsum("ij,ij->i", whitened, whitened) + (matrix.absorbed.leverage if matrix.absorbed else 0)
        leverage = np.minimum(leverage, 1.0)
        spread = np.sqrt(variance * (1 - leverage))
        return Fit(
            model=self.data.candidates.with_terms(terms),
            distribution=Normal(math.sqrt(variance), df),
            score=self.score_of(rss, rank),
            coefficients=coefficients,
            covariance=completed(matrix, variance * (root.T @ root), variance),
            df=df,
            eta=eta,
            residuals=(self._response - eta) / np.where((leverage < 1 - 1e-9) & (spread > 0), spread, np.nan),
            leverage=leverage,
        )

    @cached_property
    def _fixed(self) -> list[int]:
        """The intercept and the block columns, less any that repeat the others, as nested blockings do."""
        crowd_first = sorted(self._blocks, key=lambda column: column not in self._stand_ins)
        return self._independent([*self._intercept, *crowd_first])

    @cached_property
    def _stand_ins(self) -> range:
        where = self.data.all_columns.where
        return range(where.start, where.stop - self._hidden)

    def _rank(self, state: Remainders | Solution, terms: Sequence[Term]) -> int:
        """With the df that the stand-ins hide, if the model holds the crowd."""
        return state.rank + (self._hidden if self._crowd is None or self._crowd in terms else 0)

    @property
    def _free_blocks(self) -> list[int]:
        return self._fixed[len(self._intercept) :]

    def _independent(self, columns: list[int]) -> list[int]:
        return [columns[place] for place in independent(self._columns[:, columns])]

    def _block_losses(self, terms: Sequence[Term]) -> dict[str, tuple[int, float]]:
        """The df and sum of squares of each blocking, after everything else."""
        found = {}
        for name, where in self._nuisance.items():
            mine = range(where.start, where.stop)
            others = [*self._intercept, *self._own_columns(terms), *(c for c in self._blocks if c not in mine)]
            without, full = (
                Solution(self._columns[:, self._independent(others)], self._columns[:, -1]),
                self._solution(terms),
            )
            found[name] = full.rank - without.rank + self._hidden * (name == self._crowd_name), without.rss - full.rss
        return found

    def score_of(self, rss: float, rank: int) -> Score:
        """All perfect fits get one likelihood, so that the smallest of them wins and rounding error decides nothing."""
        n = len(self.data)
        log_likelihood = -n / 2 * (math.log(2 * math.pi * max(rss, self._nothing) / n) + 1)
        return Score(log_likelihood=log_likelihood, n_runs=n, n_parameters=rank + 1, rss=rss * (rss > self._nothing))

    def _mean_square(self, rss: float, df: int) -> float:
        return max(rss, self._nothing) / df if df > 0 else math.nan

    def _real(self, squares: Array) -> Array:
        return squares * (squares > self._nothing)

    def _entry_statistics(self, terms: Sequence[Term], places: IntArray) -> tuple[Array, IntArray, IntArray]:
        state, df = self._remainders(terms), self._df[places]
        rss, den_df = state.rss, len(self.data) - self._rank(state, terms) - df
        gains = self._by_width(state.gains, self._starts, places)
        statistic = gains / df * den_df / np.maximum(rss - gains, max(self._nothing, 1e-15 * rss))
        return np.where((den_df > 0) & (rss > self._nothing), statistic, np.nan), df, den_df

    def _by_width(self, measure: Callable[[IntArray, int], Array], starts: IntArray, places: IntArray) -> Array:
        if self._all_single:
            return measure(starts[places], 1)
        values, starts, widths = np.empty(len(places)), starts[places], self._widths[places]
        for width in set(widths.tolist()):
            values[widths == width] = measure(starts[widths == width], width)
        return values

    def _places(self, terms: Sequence[Term]) -> IntArray:
        return np.array([self._place[term] for term in terms], dtype=np.int64)

    def _own_columns(self, terms: Sequence[Term]) -> list[int]:
        slices = self._slices
        return [column for term in terms for column in range(slices[term].start, slices[term].stop)]

    def _remainders(self, terms: Sequence[Term]) -> Remainders:
        terms = tuple(terms)
        if self._grown and terms[: len(self._grown[0])] == self._grown[0]:
            state, columns = self._grown[1], self._own_columns(terms[len(self._grown[0]) :])
        else:
            state, columns = Remainders(self._columns), [*self._fixed, *self._own_columns(terms)]
        state.take_out_all(columns)
        self._grown = terms, state
        return state

    def _solution(self, terms: Sequence[Term]) -> Solution:
        if solution := self._shrink_to(tuple(terms)):
            return solution
        places = self._places(terms)
        self._solved_at[places] = len(self._fixed) + np.cumsum(self._widths[places]) - self._widths[places]
        solution = Solution(self._columns[:, [*self._fixed, *self._own_columns(terms)]], self._columns[:, -1])
        self._shrunk = tuple(terms), solution
        return solution

    def _shrink_to(self, terms: tuple[Term, ...]) -> Solution | None:
        """The last solution, if these are its terms or all but one that has few columns."""
        if self._shrunk is None:
            return None
        last, solution = self._shrunk
        if len(last) == len(terms) + 1:
            gone = bisect_left(range(len(terms)), True, key=lambda at: terms[at] != last[at])
            place = self._place[last[gone]]
            if last[:gone] + last[gone + 1 :] == terms and self._widths[place] < MANY:
                for column in range(self._solved_at[place], self._solved_at[place] + self._widths[place]):
                    solution.remove(column)
                self._shrunk = terms, solution
        return solution if self._shrunk[0] == terms else None


def first_least(values: Array, places: IntArray) -> tuple[int, float] | None:
    """The place of the least value that is not NaN, and that value. Ties go to the earlier place."""
    if math.isnan(least := float(np.fmin.reduce(values, initial=np.nan))):
        return None
    slack = TIE * (1 + abs(least)) if math.isfinite(least) else 0
    return int(places[(values <= least + slack).argmax()]), least
