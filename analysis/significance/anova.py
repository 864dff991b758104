"""Sums of squares: the summary of a least-squares fit, lack of fit against pure error, and the curvature test."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analysis.dataset import Dataset
from analysis.fitting.fit import Fit, Fitter, TermTest
from analysis.fitting.tails import log_f_tail
from studyspec.terms import Term


@dataclass(frozen=True, kw_only=True)
class Variation:
    """Totals are about the mean, also for a mixture model, whose linear terms hold the mean."""

    n_runs: int
    total: float
    rss: float
    df: float  # of the residual
    press: float  # NaN where some run alone fixes a coefficient

    @property
    def rmse(self) -> float:
        return math.sqrt(self.rss / self.df) if self.df > 0 else math.nan

    @property
    def r2(self) -> float:
        return 1 - self.rss / self.total if self.total else math.nan

    @property
    def r2_adj(self) -> float:
        return 1 - self.rmse**2 * (self.n_runs - 1) / self.total if self.total else math.nan

    @property
    def r2_predicted(self) -> float:
        return 1 - self.press / self.total if self.total else math.nan

    @property
    def test(self) -> TermTest:
        """Of the whole model, blocks included, against the mean."""
        return f_test(self.total - self.rss, round(self.n_runs - 1 - self.df), self.rss, self.df)


@dataclass(frozen=True, kw_only=True)
class LackOfFit:
    squares: float
    pure_error: float
    test: TermTest


@dataclass(frozen=True, kw_only=True)
class Curvature:
    factors: tuple[str, ...]  # any of them may be the cause
    centre: float  # the mean at the centre, on the response's scale
    corners: float
    test: TermTest


def f_test(squares: float, df: int, error: float, den_df: float) -> TermTest:
    ratio = squares / df / (error / den_df) if df > 0 and den_df > 0 and error > 0 else math.nan
    return TermTest(df=df, den_df=den_df, statistic=ratio, p_value=float(np.exp(log_f_tail(ratio, df, den_df))))


def variation(data: Dataset, fit: Fit) -> Variation:
    values = data.results.low
    deleted = (values - fit.eta) / np.where(fit.leverage < 1 - 1e-9, 1 - fit.leverage, np.nan)
    return Variation(
        n_runs=len(data),
        total=float(values.var() * len(values)) if np.ptp(values) else 0.0,
        rss=float(np.sum((values - fit.eta) ** 2)) if fit.score.rss is None else fit.score.rss,
        df=len(data) + 1 - fit.score.n_parameters,
        press=float(deleted @ deleted),
    )


def lack_of_fit(data: Dataset, fit: Fit) -> LackOfFit | None:
    """Against the model with a mean for each setting that was run, and the blocks. None without repeated settings."""
    pure_error, pure_df = data.pure_error
    if not fit.score.rss:
        return None
    if pure_df <= 0 or fit.df <= pure_df or pure_error <= 1e-20 * fit.score.rss:
        return None
    squares = max(fit.score.rss - pure_error, 0.0)
    test = f_test(squares, round(fit.df - pure_df), pure_error, pure_df)
    return LackOfFit(squares=squares, pure_error=pure_error, test=test)


def curvature(fitter: Fitter, squares: Sequence[Term], chosen: Sequence[Term]) -> Curvature | None:
    """Tests the one column that `squares` share: beside all candidates where that leaves an error to test against."""
    data, square = fitter.data, min(squares)
    terms = data.estimable_of([square, *(term for term in data.candidates.terms if len(term) < 3)])
    if data.residual_df(terms) < 2:
        terms = data.estimable_of([square, *chosen])
    if square not in terms or math.isnan((test := fitter.calibrated_tests(terms)[square.name]).p_value):
        return None
    fit = fitter.fit(terms)
    bend = fit.coefficients[fit.model.slices[square].start]
    centre = np.mean(fit.eta - bend * data.all_columns.take([data.candidates.slices[square]]).plain[:, 0])
    at_centre, at_corners = fit.distribution.mean(np.array([centre, centre + bend])).tolist()
    return Curvature(factors=tuple(term[0] for term in squares), centre=at_centre, corners=at_corners, test=test)
