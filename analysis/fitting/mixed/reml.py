"""The fitter for an uncensored normal response with random terms."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from analysis.dataset import Dataset
from analysis.fitting.fit import Fit, Score, Scored, TermTest
from analysis.fitting.mixed.components import RESIDUAL, unknown_terms, variance_error
from analysis.fitting.mixed.condensed import Condensed
from analysis.fitting.mixed.fitter import Linearized, MixedFitter
from analysis.fitting.mixed.groups import Conditional, Groups
from analysis.fitting.mixed.model import LinearModel
from analysis.fitting.normal import Normal
from analysis.fitting.tails import log_f_tail
from studyspec.arrays import Array
from studyspec.terms import Term

REMEMBERED = 128  # models


class Reml(MixedFitter):
    """Estimates and tests are by REML. Scores are by full likelihood, since only that compares models."""

    capabilities = Normal.capabilities

    def __init__(self, data: Dataset, values: Array | None = None, groups: Groups | None = None) -> None:
        """`values` take the place of the results, and `groups` spares working those out again."""
        self.data, self._values = data, (values := data.results.low if values is None else values)
        if groups is not None:
            self.groups = groups
        self._centre = float(values.mean()) if data.candidates.intercept else 0.0
        centred = values - self._centre
        nothing = max(float(1e-20 * centred @ centred + 1e-29 * values @ values), 1e-200)
        columns = np.column_stack([data.matrix, data.nuisance_matrix, centred])
        self._condensed = table = Condensed(self.groups, columns, np.ones(len(data)))
        start = np.ones(len(self.groups))
        self._model_of = lru_cache(REMEMBERED)(lambda own: LinearModel(table, own, len(data), start, nothing))

    def score(self, terms: Sequence[Term]) -> Score:
        model = self.model(terms)
        count = len(model.columns) + len(self.groups) + 1
        return Score(log_likelihood=model.log_likelihood, n_runs=len(self.data), n_parameters=count)

    def entry(self, terms: Sequence[Term], candidates: Sequence[Term]) -> Array:
        model, log_p = self.model(terms), np.full(len(candidates), np.nan)
        slices = [self.data.candidates.slices[term] for term in candidates]
        starts, widths = np.array([(where.start, where.stop - where.start) for where in slices]).T
        for width in set(widths.tolist()):
            log_p[widths == width] = model.entry(starts[widths == width, None] + np.arange(width))
        return log_p

    def tests(self, terms: Sequence[Term]) -> dict[str, TermTest]:
        return self._tests(terms, by_strata=False)

    def calibrated_tests(self, terms: Sequence[Term]) -> dict[str, TermTest]:
        """With the df of each term's own stratum, even where a variance comes out as 0."""
        return self._tests(terms, by_strata=True)

    def calibrated_log_p(self, terms: Sequence[Term], smaller: Sequence[Scored]) -> Array:
        """The joint F test of what is dropped, which for terms of one stratum is that stratum's own."""
        dropped = {str(at): self.data.columns(set(terms) - set(step.terms)) for at, step in enumerate(smaller)}
        skip = self.data.candidates.intercept
        tests = self._joint_tests(terms, {name: own[skip:] for name, own in dropped.items()}, by_strata=True)
        statistic, df, den_df = np.array([(test.statistic, test.df, test.den_df) for test in tests.values()]).T
        return np.nan_to_num(log_f_tail(statistic, df, den_df), nan=0.0)

    def fit(self, terms: Sequence[Term], residual: bool = True) -> Fit:
        """`residual` says whether the residual variance is among the components."""
        data, model = self.data, self.model(terms)
        order = [*data.columns(terms), *range(data.candidates.width, model.table.plain.shape[1] - 1)]
        places, design = np.equal.outer(order, model.columns).astype(float), data.design(terms)
        coefficients, covariance = places @ model.estimates[0][0], places @ model.estimates[1][0] @ places.T
        coefficients[: data.candidates.intercept] += self._centre
        variance, ratios, eta = model.residual_variance, model.best.variances, design @ coefficients

        # Residuals are taken about each group's own predicted level, and studentized.
        given = Conditional(self.groups, np.ones((1, len(data))), ratios)
        columns = np.column_stack([design, self._values - eta])
        weighted, residuals = np.hsplit(columns - given.times(columns[None])[0], [-1])
        reach = weighted @ covariance
        left = 1 - given.diagonal[0] - np.einsum("ij,ij->i", reach, weighted)
        scatter = np.sqrt(np.where((left > 1e-9) & (variance > 0), variance * left, np.nan))

        sizes = np.where(unknown_terms(model.expected), np.nan, ratios[0] * variance)
        components = dict(zip(self.random, sizes.tolist(), strict=True))
        noisy = variance > 0
        fit = Fit(
            model=data.candidates.with_terms(terms),
            distribution=Normal(math.sqrt(variance), model.df),
            score=self.score(terms),
            coefficients=coefficients,
            covariance=variance * covariance,
            df=model.df,
            eta=eta,
            residuals=residuals[:, 0] / scatter,
            leverage=np.einsum("ij,ij->i", reach, design),
            variance_components=components | ({RESIDUAL: variance} if residual else {}),
            variance_error=variance_error(model.best, variance, model.observed, model.expected, places, residual)
            if noisy
            else None,
            cautions=tuple(self._variance_cautions(terms, components)) if noisy else (),
        )
        mean_df = float(np.fmin(fit.df_of(design.mean(axis=0, keepdims=True))[0], model.df))
        return replace(fit, df=mean_df, distribution=Normal(math.sqrt(variance), mean_df))

    def linearized(self, terms: Sequence[Term]) -> Linearized:
        return Linearized(
            fit=self.fit(terms),
            groups=self.groups,
            eta=self._values,
            values=self._values,
            weights=np.ones(len(self.data)),
            variances=self.model(terms).best.variances[0],
            scaled=True,
        )

    def _table(self) -> Condensed:
        return self._condensed

    def model(self, terms: Sequence[Term]) -> LinearModel:
        return self._model_of(tuple(self._all_columns(terms)))

    def _tests(self, terms: Sequence[Term], by_strata: bool) -> dict[str, TermTest]:
        sets, start, slices = {}, self.data.candidates.width, self.data.candidates.slices
        for name, contrasts in self.data.nuisance.items():
            sets[name] = range(start, start := start + contrasts.shape[1])
        sets |= {term.name: range(slices[term].start, slices[term].stop) for term in terms}
        return self._joint_tests(terms, sets, by_strata)

    def _joint_tests(
        self, terms: Sequence[Term], sets: Mapping[str, Sequence[int]], by_strata: bool
    ) -> dict[str, TermTest]:
        """A test of each named set of the table's columns. Sets of one size are tested together."""
        model, tests = self.model(terms), dict[str, TermTest]()
        place = {column: at for at, column in enumerate(model.columns)}
        own = {name: [place[column] for column in columns if column in place] for name, columns in sets.items()}
        for width in set(map(len, own.values())):
            names = [name for name in own if len(own[name]) == width]
            statistic, den_df = model.test(np.array([own[name] for name in names]), by_strata)
            p_values = np.exp(log_f_tail(statistic, width, den_df))
            rows = zip(names, statistic.tolist(), den_df.tolist(), p_values.tolist(), strict=True)
            tests |= {name: TermTest(df=width, den_df=df, statistic=f, p_value=p) for name, f, df, p in rows}
        return {name: tests[name] for name in sets}
