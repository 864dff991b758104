"""What a family is: a log-likelihood with its derivatives, a range and a distribution function."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import expit, logit

from analysis.fitting.fit import Capabilities, Link
from studyspec.arrays import Array, BoolArray
from studyspec.runs import Results

Support = Literal["real", "positive", "nonnegative", "proportion", "count", "successes"]
Shapes = Sequence[Array]  # one value of each shape parameter for each model, to broadcast against eta


class Slopes(NamedTuple):
    """Each row's log-likelihood, and its derivatives by eta and then by each shape parameter."""

    value: Array
    first: list[Array]
    second: list[list[Array]]  # the lower triangle


@dataclass(frozen=True)
class Shape:
    """A scale or shape parameter as the solver sees it, mostly a logarithm."""

    low: float
    high: float
    widening: float = 0  # its change when the variance of the results grows e-fold
    simpler: str = ""  # what a fit at `low` means, where that is a model in its own right


class Family(ABC):
    """Knows nothing of solvers, selection or reports. Log-likelihoods keep their constants, so that AICc compares."""

    name: str
    link: Link
    support: Support
    shapes: tuple[Shape, ...] = ()
    reach = 1.0  # a change in eta that is large but not absurd
    rugged = False  # whether the likelihood can have several peaks
    wider: "Family | None" = None  # the same with room for more scatter, where this family fixes its variance
    heavy_tailed = False
    gaussian = False  # whether results are normal on the scale of the link, with `unit` as their SD

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(
            resists_outliers=self.heavy_tailed,
            multimodal=self.rugged,
            fixes_variance=self.wider is not None or not self.shapes,
        )

    @abstractmethod
    def slopes(self, results: Results, eta: Array, shape: Shapes) -> Slopes: ...

    @abstractmethod
    def cdf(self, value: Array, eta: Array, shape: Shapes, trials: Array) -> Array: ...

    @abstractmethod
    def rough_eta(self, results: Results) -> Array:
        """Each result on the scale of the link, finite, for a least-squares start."""

    def rough_shape(self, results: Results, eta: Array) -> list[float]:
        return []

    def weight(self, results: Results, eta: Array, shape: Shapes) -> Array:
        """Each row's curvature in eta. A family whose log-likelihood is not concave gives a positive stand-in."""
        return np.maximum(-self.slopes(results, eta, shape).second[0][0], 0)

    def unit(self, shape: Shapes) -> Array:
        """About the standard deviation of one result on the scale of eta, where the shape sets that."""
        return np.ones(1)

    def mean_factor(self, shape: Shapes) -> float:
        return 1.0

    def parameters(self, shape: Shapes) -> dict[str, float]:
        return {}

    def informative(self, results: Results) -> BoolArray:
        """The rows whose likelihood depends on eta."""
        return results.present

    def evidence(self, results: Results, eta: Array, shape: Shapes) -> Array:
        """How much of a whole observation each row is, from 0 to 1, in counting degrees of freedom."""
        return self.informative(results).astype(float)

    def most_coefficients(self, results: Results) -> int:
        """With more, the model can pass through enough results for the likelihood to have no maximum."""
        return int(self.informative(results).sum()) - (not self.discrete and bool(self.shapes))

    def pearson(self, results: Results, eta: Array, shape: Shapes) -> Array:
        """Each row's squared residual over the variance that the family allows. Needed only with `wider`."""
        raise NotImplementedError

    @property
    def discrete(self) -> bool:
        return self.support in ("count", "successes")


def linked(link: Link, values: Array) -> Array:
    """On the scale of the linear predictor. What no mean can reach is infinitely far off."""
    if link == "identity":
        return values
    with np.errstate(all="ignore"):
        return np.asarray(np.log(np.maximum(values, 0)) if link == "log" else logit(np.clip(values, 0, 1)))


def unlinked(link: Link, eta: Array) -> Array:
    mean: Array = eta if link == "identity" else np.exp(eta) if link == "log" else expit(eta)
    return mean


def trials_of(results: Results) -> Array:
    return np.ones(len(results.low)) if results.trials is None else results.trials


def log_spread(residuals: Array) -> float:
    """The log of a standard deviation that leaves no residual far out in a tail."""
    return math.log(max(math.sqrt(np.mean(residuals**2)), np.abs(residuals).max() / 4, 1e-150))
