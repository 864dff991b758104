"""Quantile regression (Koenker and Bassett 1978), scored as the asymmetric Laplace likelihood with its best scale."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import ndtri

from analysis.dataset import Dataset
from analysis.fitting.families.distribution import quadrature
from analysis.fitting.fit import Capabilities, Fit, Link
from analysis.fitting.interval import ByIntervalForm, IntervalForm
from analysis.fitting.likelihood.calibration import Calibration
from analysis.fitting.likelihood.interior import check_loss, least_check_loss
from analysis.fitting.likelihood.models import NOTHING, ModelFitter, Solved, quietly
from analysis.fitting.likelihood.newton import Peaks, leverages, positive_inverse
from studyspec.arrays import Array
from studyspec.notices import Notice
from studyspec.runs import Results
from studyspec.terms import Term

ZERO = 1e-8  # of the spread of the results: a residual this small is one that the fit passes through
FEWEST_BEYOND = 3  # runs expected past the quantile, for it to be more than the extreme result


@dataclass(frozen=True, kw_only=True, eq=False)
class Empirical(ByIntervalForm):
    """Future results scatter as the residuals did."""

    quantile: float
    loss: float  # the mean check loss, which is the Laplace scale
    residuals: Array  # sorted, and without those that the fit passes through
    df: float

    name: ClassVar[str] = "quantile"
    link: ClassVar[Link] = "identity"
    mean_factor: ClassVar[float] = 1.0
    capabilities: ClassVar[Capabilities] = Capabilities(predicts="quantile", resists_outliers=True)

    @classmethod
    def of(cls, residuals: Array, quantile: float, df: float, least_loss: float = 1e-100) -> "Empirical":
        loss = max(float(check_loss(residuals, quantile)) / len(residuals), least_loss)
        return cls(quantile=quantile, loss=loss, residuals=np.sort(residuals), df=df)

    def standardized(self, residuals: Array) -> Array:
        """No distribution is assumed, so they are scaled by the quartiles, as if the middle half were normal."""
        lower, middle, upper = np.quantile(self.residuals, [0.25, 0.5, 0.75])
        return np.asarray((residuals - middle) / max((upper - lower) / (2 * ndtri(0.75)), self.loss))

    @property
    def parameters(self) -> dict[str, float]:
        return {"quantile": self.quantile}

    @property
    def interval(self) -> IntervalForm:
        return IntervalForm(link="identity", df=self.df)

    def with_trials(self, trials: float) -> "Empirical":
        return self

    def log_likelihood(self, results: Results, eta: Array) -> float:
        return float(self.of_each_row(results, eta).sum())

    def of_each_row(self, results: Results, etas: Array) -> Array:
        constant = math.log(self.quantile * (1 - self.quantile) / self.loss)
        return constant - check_loss((results.low - etas)[..., None], self.quantile) / self.loss

    def _curve(self) -> tuple[Array, Array]:
        """The distribution function, carried past the extreme residuals by exponential tails."""
        count, beyond = len(self.residuals), np.arange(1, 13)
        scale = np.abs(self.residuals - np.median(self.residuals)).mean() + self.loss / count
        tail = np.exp(-beyond) / (count + 1)
        values = [self.residuals[0] - scale * beyond[::-1], self.residuals, self.residuals[-1] + scale * beyond]
        return np.concatenate(values), np.concatenate([tail[::-1], np.arange(1, count + 1) / (count + 1), 1 - tail])

    def future_cdf(self, value: Array, eta: Array, std_error: Array) -> Array:
        etas, weights = quadrature(eta, std_error)
        return np.asarray(np.interp(np.asarray(value)[..., None] - etas, *self._curve()) @ weights)

    def future_quantile(self, share: float, eta: Array, std_error: Array) -> Array:
        values = self._curve()[0]
        low, high = eta + values[0] - 8 * std_error, eta + values[-1] + 8 * std_error
        for _ in range(40):
            middle = (low + high) / 2
            short = self.future_cdf(middle, eta, std_error) < share
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return np.asarray(high)


class QuantileFitter(ModelFitter):
    n_shape = 1
    capabilities = Empirical.capabilities

    def __init__(self, data: Dataset, quantile: float) -> None:
        super().__init__(data, "quantile", data.results.present, len(data) - 1)
        self.quantile, self._results = quantile, data.results.low
        self._spread = float(np.abs(self._results - np.median(self._results)).mean())

    def _cold_starts(self, designs: Array) -> Array:
        return np.zeros((len(designs), 1, designs.shape[1]))

    def _climb(self, designs: Array, starts: Array, race: bool) -> Peaks:
        peaks, n = least_check_loss(designs, self._results, self.quantile, race), len(self.data)
        loss = np.maximum(peaks.value / n, ZERO * self._spread)
        return peaks._replace(value=n * (np.log(self.quantile * (1 - self.quantile) / loss) - 1))

    def _loss(self, solved: Solved) -> float:
        return self.quantile * (1 - self.quantile) * math.exp(-solved.value / len(self.data) - 1)

    def _residuals(self, solved: Solved) -> Array:
        residuals = self._results - solved.coefficients @ self._design(solved.columns)
        return np.where(np.abs(residuals) < ZERO * self._spread, 0, residuals)

    def _free_residuals(self, solved: Solved) -> Array:
        """Sorted, and less one zero for each coefficient but the first, since a fit passes through that many."""
        residuals = self._residuals(solved)
        return np.sort(residuals[np.abs(residuals).argsort()[max(len(solved.columns) - 1, 0) :]])

    def _sparsity(self, residuals: Array, loss: float) -> float:
        """The slope of the residuals' quantile function at the quantile, with Hall and Sheather's (1988) bandwidth."""
        z = ndtri(self.quantile)
        width = (1.96**2 * 1.5 * math.exp(-z * z) / (2 * math.pi) / (2 * z * z + 1) / len(residuals)) ** (1 / 3)
        low, high = max(self.quantile - width, 0), min(self.quantile + width, 1)
        slope = float(np.diff(np.quantile(residuals, [low, high]))[0]) / (high - low)
        return max(slope, loss / (self.quantile * (1 - self.quantile)))  # ties; the Laplace's own

    def _ratio(self, top: Solved, gain: Array) -> Array:
        """Koenker and Bassett's (1982) statistic, which is χ² whatever the distribution of the noise."""
        saved = len(self.data) * self._loss(top) * np.expm1(gain / len(self.data))
        sparsity = self._sparsity(self._free_residuals(top), self._loss(top))
        return np.where(gain < NOTHING, 0, 2 * saved / (self.quantile * (1 - self.quantile) * sparsity))

    def quadratic_at(self, eta: Array) -> tuple[Array, Array]:
        """Each row's slope and expected curvature at `eta`, of a likelihood that gives the large-sample covariance."""
        scatter = self.distribution_at(eta, 0)
        sparsity, share = self._sparsity(scatter.residuals, scatter.loss), self.quantile * (1 - self.quantile)
        slope = (self.quantile - (self._results < eta)) / (share * sparsity)
        return slope, np.full(len(eta), 1 / (share * sparsity**2))

    def distribution_at(self, eta: Array, n_coefficients: float) -> Empirical:
        """The scatter about `eta`, widened for the coefficients that were spent on it."""
        df = max(len(eta) - n_coefficients, 1)
        return Empirical.of((self._results - eta) * math.sqrt(len(eta) / df), self.quantile, df, ZERO * self._spread)

    def _calibration(self, solved: Solved) -> Calibration:
        return Calibration(len(self.data), len(solved.columns), dispersion=1)

    @quietly
    def fit(self, terms: Sequence[Term]) -> Fit:
        solved, n = self._sound(terms), len(self.data)
        design, places, residuals = self._design(solved.columns), self._places(terms, solved), self._residuals(solved)
        variance = (
            self.quantile * (1 - self.quantile) * self._sparsity(self._free_residuals(solved), self._loss(solved)) ** 2
        )
        df = n - len(design)
        scatter = Empirical(
            quantile=self.quantile, loss=self._loss(solved), residuals=self._free_residuals(solved), df=df
        )
        return Fit(
            model=self.data.candidates.with_terms(terms),
            distribution=scatter,
            score=self.score(terms),
            coefficients=places @ solved.coefficients,
            covariance=variance * places @ positive_inverse(design @ design.T) @ places.T,
            df=df,
            eta=solved.coefficients @ design,
            residuals=scatter.standardized(residuals),
            leverage=leverages(design),
            cautions=tuple(extreme_quantile(self.data, self.quantile)),
        )


def extreme_quantile(data: Dataset, quantile: float) -> Iterator[Notice]:
    """The caution for a quantile that has hardly a run beyond it."""
    if len(data) * min(quantile, 1 - quantile) < FEWEST_BEYOND:
        yield Notice(
            "extreme-quantile",
            "{count} runs are too few to place the {share:g} quantile of {response}: the fit only follows "
            "the most extreme results. Add runs, or set {option.quantile} nearer 0.5.",
            count=len(data),
            share=quantile,
            response=data.response,
        )
