"""What every way of fitting returns, and what searches and the profiler may ask of it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from analysis.dataset import Dataset
from studyspec.arrays import Array
from studyspec.model import Model
from studyspec.runs import Results
from studyspec.terms import Term

Link = Literal["identity", "log", "logit"]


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
class Fit:
    """A fitted model. Coefficients are coded, in the order of `Dataset.design`: the model's columns, then blocks."""

    model: Model
    distribution: Distribution
    score: Score
    coefficients: Array
    covariance: Array  # NaN where there is no estimate of the noise
    df: float  # of t intervals for a prediction; infinite for likelihood families
    eta: Array  # the linear predictor of each row, blocks included
    residuals: Array  # standard normal if the model holds: studentized, or randomized quantile residuals
    leverage: Array
    sure_residuals: Array | None = None  # where those are randomized: the nearest to 0 that each result allows
    coefficient_df: Array | None = None  # where each coefficient has its own, as under Satterthwaite's method
    variance_components: Mapping[str, float] = field(default_factory=dict)
    cautions: tuple[str, ...] = ()


class Fitter(Protocol):
    """Fits models to one dataset: by least squares, by likelihood or by REML. Searches see nothing else.

    A fitter may remember its last model, so that a neighbouring one is quick.
    """

    @property
    def data(self) -> Dataset: ...

    def score(self, terms: Sequence[Term]) -> Score: ...

    def entry(self, terms: Sequence[Term], candidates: Sequence[Term]) -> Array:
        """ln p for adding each candidate alone to `terms`; NaN for one that cannot be estimated or tested."""

    def tests(self, terms: Sequence[Term]) -> dict[str, TermTest]:
        """Type III tests of each blocking and each term, by name."""

    def fit(self, terms: Sequence[Term]) -> Fit: ...
