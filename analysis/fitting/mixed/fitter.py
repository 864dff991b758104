"""What the fitters with random terms share, and what the searches and the verdict may ask of them besides."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from analysis.dataset import Dataset
from analysis.fitting.fit import Fit
from analysis.fitting.mixed import cautions
from analysis.fitting.mixed.condensed import Condensed
from analysis.fitting.mixed.groups import Groups, random_terms
from analysis.fitting.mixed.model import LinearModel
from studyspec.arrays import Array, IntArray
from studyspec.notices import Text
from studyspec.terms import Term

AMPLE_RATIO = 100.0  # of each term's variance to the residual's: so large that the strata stand apart


@dataclass(frozen=True, kw_only=True, eq=False)
class Linearized:
    """A fit as weighted least squares under its own variances: exact for a normal response."""

    fit: Fit
    groups: Groups
    eta: Array  # where the likelihood was expanded, with the groups' own effects; the results, if it is quadratic
    values: Array
    weights: Array
    variances: Array
    scaled: bool  # whether the likelihood goes by the log of the sum of squares, its scale being estimated

    def whitened(self, columns: Array) -> Array:
        """The columns as ordinary least squares may use them."""
        return np.asarray(self.groups.whiten(columns, self.weights, self.variances[None])[0][0])

    @cached_property
    def _rss(self) -> float:
        return max(float(np.square(self.whitened((self.values - self.fit.eta)[:, None])).sum()), 1e-200)

    def log_likelihood(self, rss: float) -> float:
        """Of other coefficients, which leave this whitened sum of squares."""
        loss = len(self.values) * math.log(max(rss / self._rss, 1e-12)) if self.scaled else rss - self._rss
        return self.fit.score.log_likelihood - loss / 2


class MixedFitter(ABC):
    """A `Fitter` for runs that have random terms."""

    data: Dataset

    @abstractmethod
    def linearized(self, terms: Sequence[Term]) -> Linearized: ...

    @abstractmethod
    def _table(self) -> Condensed:
        """The candidates' columns, the blocks' and one more, with equal weights."""

    @cached_property
    def random(self) -> dict[str, IntArray]:
        return random_terms(self.data)

    @cached_property
    def groups(self) -> Groups:
        return Groups(list(self.random.values()))

    def stratum_df(self, terms: Sequence[Term]) -> dict[Term, float]:
        """The error df that the design leaves each of these terms in its own stratum, whatever the results."""
        return self._stratum_df(tuple(terms))

    @cached_property
    def _stratum_df(self) -> Callable[[tuple[Term, ...]], dict[Term, float]]:
        return cache(self._strata_of)

    def _strata_of(self, terms: Sequence[Term]) -> dict[Term, float]:
        data, variances = self.data, np.full(len(self.groups), AMPLE_RATIO)
        model = LinearModel(self._table(), self._all_columns(terms), len(data), variances, 1.0)
        if not model.df or not terms:
            return dict.fromkeys(terms, 0.0)
        local = model.at(variances)
        _, covariance, slopes = local.estimates(len(model.columns))
        each = np.nan_to_num(local.expected(model.df).df_along(np.eye(len(model.columns))[None], covariance, slopes)[0])
        df = np.zeros(data.candidates.width + data.nuisance_matrix.shape[1])
        df[model.columns] = each
        return {term: float(df[data.candidates.slices[term]].min().round(3)) for term in terms}

    def untestable(self, terms: Sequence[Term]) -> list[Term]:
        """The main effects that, beside `terms`, the runs can estimate but have no error to judge by."""
        data, found = self.data, list[Term]()
        own = self.stratum_df(terms)
        for main in (term for term in data.candidates.terms if len(term) == 1):
            if main in own:
                found += [main] * (not own[main])
            elif self._is_held(main) and main in data.estimable_of([*terms, main]):
                found += [main] * (not self.stratum_df([*terms, main])[main])
        return found

    def _is_held(self, main: Term) -> bool:
        """Whether the factor has one setting throughout each group of some term."""
        values = self.data.runs.settings(main[0])
        firsts = (np.unique(index, return_index=True)[1][index] for index in self.groups.indices)
        return any(np.allclose(values, values[first]) for first in firsts)

    def _all_columns(self, terms: Sequence[Term]) -> list[int]:
        """The intercept, the blocks and then the terms, which so give way to those where they repeat them."""
        candidates, own = self.data.candidates, self.data.columns(terms)
        blocks = range(candidates.width, candidates.width + self.data.nuisance_matrix.shape[1])
        return [*own[: candidates.intercept], *blocks, *sorted(own[candidates.intercept :])]

    def _variance_cautions(self, terms: Sequence[Term], variances: dict[str, float]) -> Iterator[Text]:
        starved = [term for term, df in self.stratum_df(terms).items() if not df]
        untested = dict.fromkeys(term.name for term in (*starved, *self.untestable(terms)))
        return cautions.of_variances(self.data.response, self.random, variances, list(untested))
