"""What every way of fitting returns, and what searches and the profiler may ask of it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, cast, runtime_checkable

import numpy as np

from analysis.dataset import Dataset
from analysis.fitting.covariance import Covariance, variances
from analysis.fitting.interval import IntervalForm
from studyspec.absorbing import dense
from studyspec.arrays import Array
from studyspec.model import Model
from studyspec.notices import Text
from studyspec.runs import Results
from studyspec.terms import Term

Link = Literal["identity", "log", "logit"]


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """What a family declares of itself, so that nothing else need know its name."""

    predicts: Literal["mean", "quantile", "hazard"] = "mean"  # under "hazard" a baseline takes the intercept's place
    resists_outliers: bool = False  # far-out results are expected, and are no fault
    multimodal: bool = False  # its likelihood can have several peaks
    fixes_variance: bool = False  # it has no scale of its own to estimate


@dataclass(frozen=True, kw_only=True)
class Score:
    """All that a criterion needs to know of a model."""

    log_likelihood: float  # in full, for the response in its own units
    n_runs: int
    n_parameters: float  # counts scale and shape; effective, so fractional, under a ridge penalty
    rss: float | None = None  # least squares only
    remark: str = ""  # for the path's table, as where no finite estimate exists

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def aicc(self) -> float:
        k, spare = self.n_parameters, self.n_runs - self.n_parameters - 1
        return self.aic + 2 * k * (k + 1) / spare if spare > 0 else math.inf

    @property
    def bic(self) -> float:
        return self.n_parameters * math.log(self.n_runs) - 2 * self.log_likelihood


class Scored(Protocol):
    """A model with its score, such as a step of a path."""

    @property
    def terms(self) -> tuple[Term, ...]: ...

    @property
    def score(self) -> Score: ...


@dataclass(frozen=True, kw_only=True)
class TermTest:
    """F where `den_df` is given, else a likelihood-ratio χ²."""

    df: int
    den_df: float | None
    statistic: float
    p_value: float


class Distribution(Protocol):
    """A family with its fitted shape: how results scatter at a linear predictor `eta`."""

    @property
    def name(self) -> str: ...

    @property
    def link(self) -> Link: ...

    @property
    def capabilities(self) -> Capabilities: ...

    @property
    def interval(self) -> IntervalForm:
        """How `mean` and `mean_quantile` are formed."""

    def with_trials(self, trials: float) -> "Distribution":
        """For a future run of so many trials, where the family has any."""

    @property
    def mean_factor(self) -> float:
        """mean = mean_factor × inverse link of eta: exp(σ²/2) for the lognormal, 1 − π under zero inflation."""

    @property
    def parameters(self) -> Mapping[str, float]:
        """Scale and shape, by the names that the report prints."""

    def mean(self, eta: Array) -> Array:
        """The fitted or predicted value on the response's own scale."""

    def mean_quantile(self, share: float, eta: Array, std_error: Array) -> Array:
        """A confidence limit of `mean`: the shares 0.025 and 0.975 give the 95% interval."""

    def log_likelihood(self, results: Results, eta: Array) -> float:
        """Of other rows than those fitted, for cross-validation."""

    def future_cdf(self, value: Array, eta: Array, std_error: Array) -> Array:
        """The chance that a future result is at most `value`, allowing for the standard error of eta."""

    def future_quantile(self, share: float, eta: Array, std_error: Array) -> Array:
        """The reverse of `future_cdf`, on the scale of the mean. NaN where the family cannot say."""


@dataclass(frozen=True, kw_only=True, eq=False)
class VarianceError:
    """How unsure the variance components are, from which Satterthwaite's method gives any contrast its df.

    The slopes are along independent directions in the ratios of those variances, scaled so that a variance v of
    slopes s has 1/df = 1/residual_df + Σ(s/v)².
    """

    residual_df: float
    slopes: Array  # of `Fit.covariance`
    future_slopes: Array  # of the variance of a new run in new groups
    components: Array  # unbiased estimates of each random term's variance, and last the residual's
    component_root: Array  # times its transpose, the covariance of those

    def through(self, weights: Array) -> "VarianceError":
        """For new coefficients, which are these rows of weights on the first ones."""
        own, weights = slice(weights.shape[1]), dense(weights)
        return replace(self, slopes=weights @ self.slopes[:, own, own] @ weights.T)


@dataclass(frozen=True, kw_only=True, eq=False)
class Fit:
    """A fitted model. Coefficients are coded, in the order of `Dataset.design`: the model's columns, then blocks."""

    model: Model
    distribution: Distribution
    score: Score
    coefficients: Array
    covariance: Covariance  # NaN where there is no estimate of the noise
    df: float  # of the error, infinite where the family fixes it; with random terms, the mean's: see `df_of`
    eta: Array  # the linear predictor of each row, blocks included
    residuals: Array  # standard normal if the model holds: studentized, or randomized quantile residuals
    leverage: Array
    sure_residuals: Array | None = None  # where those are randomized: the nearest to 0 that each result allows
    variance_components: Mapping[str, float] = field(default_factory=dict)
    variance_error: VarianceError | None = None
    overdispersion: float = 1.0  # the variance beyond what the family allows, which `covariance` leaves out
    cautions: tuple[Text, ...] = ()

    def df_of(self, weights: Array, *, future: bool = False) -> Array:
        """The t degrees of freedom for each row of weights on the first coefficients; NaN where there are none.

        With `future`, they are those of a new run at that row, in groups of its own.
        """
        if (error := self.variance_error) is None:
            return np.full(weights.shape[0], float(self.df))
        own, weights = slice(weights.shape[1]), dense(weights)
        variance = variances(self.covariance, weights)
        slopes = ((weights @ error.slopes[:, own, own]) * weights).sum(axis=2)
        if future:
            variance, slopes = variance + sum(self.variance_components.values()), slopes + error.future_slopes[:, None]
        df = 1 / (1 / error.residual_df + ((slopes / np.maximum(variance, 1e-300)) ** 2).sum(axis=0))
        return np.where(df > 0.01, df, np.nan)

    def distribution_at(self, weights: Array, *, future: bool = False) -> Distribution:
        """`distribution` for predictions at these rows, each with its own `df_of`."""
        if self.variance_error is None:
            return self.distribution
        return cast("Distribution", cast("Any", self.distribution).with_df(self.df_of(weights, future=future)))


class Fitter(Protocol):
    """Fits models to one dataset: by least squares, by likelihood or by REML. Searches see nothing else.

    A fitter may remember its last model, so that a neighbouring one is quick.
    """

    @property
    def data(self) -> Dataset: ...

    @property
    def capabilities(self) -> Capabilities: ...

    def score(self, terms: Sequence[Term]) -> Score: ...

    def entry(self, terms: Sequence[Term], candidates: Sequence[Term]) -> Array:
        """ln p for adding each candidate alone to `terms`; NaN for one that cannot be estimated or tested."""

    def tests(self, terms: Sequence[Term]) -> dict[str, TermTest]:
        """Type III tests of each blocking and each term, by name."""

    def calibrated_tests(self, terms: Sequence[Term]) -> dict[str, TermTest]:
        """The same as F tests that hold in small studies, where a likelihood ratio is too eager. For the verdict."""

    def calibrated_log_p(self, terms: Sequence[Term], smaller: Sequence[Scored]) -> Array:
        """ln p of such a test for dropping from `terms` to each of these scored models."""

    def fit(self, terms: Sequence[Term]) -> Fit: ...


@runtime_checkable
class OnLogs(Protocol):
    """A fitter that is another one on the logarithms of the results, as for an uncensored lognormal."""

    logs: Fitter


def plain_fitter(fitter: Fitter) -> Fitter:
    """One that ranks and tests models alike, by least squares where that is possible."""
    return fitter.logs if isinstance(fitter, OnLogs) else fitter
