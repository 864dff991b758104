"""Families of measured results."""

import math
from abc import abstractmethod

import numpy as np
from scipy.special import betainc, digamma, expit, gammainc, gammaincc, gammaln, log_ndtr, logit

from analysis.fitting.families.family import Family, Shape, Shapes, Slopes, Support, linked, log_spread
from analysis.fitting.families.special import Curve, gamma_constant, trigamma
from analysis.fitting.fit import Link
from studyspec.arrays import Array
from studyspec.runs import Results

FINEST = 20  # a scale e^20 times below the spread of the results is an exact fit


class Located(Family):
    """A family in which eta only shifts the result, or its logarithm. These can be censored."""

    def __init__(self, results: Results) -> None:
        positions = self.rough_eta(results)
        self.spread = float(np.ptp(positions[np.isfinite(positions)])) or 1.0
        self.reach = self.spread if self.link == "identity" else 1.0

    def position(self, value: Array) -> Array:
        return linked(self.link, value)

    def rough_eta(self, results: Results) -> Array:
        low, high = self.position(results.low), self.position(results.high)
        return np.where(np.isinf(low), high, np.where(np.isinf(high), low, (low + high) / 2))

    def cdf(self, value: Array, eta: Array, shape: Shapes, trials: Array) -> Array:
        return np.exp(self.log_tails(self.position(value) - eta, shape)[0])

    def slopes(self, results: Results, eta: Array, shape: Shapes) -> Slopes:
        position = self.position(results.low)
        slopes = self.density(position - eta, shape)
        return slopes if self.link == "identity" else slopes._replace(value=slopes.value - position)

    @abstractmethod
    def density(self, residual: Array, shape: Shapes) -> Slopes:
        """The log density of position − eta."""

    @abstractmethod
    def log_tails(self, residual: Array, shape: Shapes) -> tuple[Array, Array]:
        """The logs of the chances of less and of more."""


class LocationScale(Located):
    """position = eta + σ·z, with ln σ as the shape."""

    scale_name = "sigma"

    def __init__(self, results: Results) -> None:
        super().__init__(results)
        self.shapes = (Shape(math.log(self.spread) - FINEST, math.log(self.spread) + 8, widening=0.5),)

    @abstractmethod
    def standard(self, z: Array) -> Curve:
        """The log density of z."""

    def unit(self, shape: Shapes) -> Array:
        return np.exp(shape[0])

    def density(self, residual: Array, shape: Shapes) -> Slopes:
        sigma = np.exp(shape[0])
        z = residual / sigma
        value, slope, bend = self.standard(z)
        mixed = slope + z * bend
        return Slopes(
            value - shape[0], [-slope / sigma, -1 - z * slope], [[bend / sigma**2], [mixed / sigma, z * mixed]]
        )

    def rough_shape(self, results: Results, eta: Array) -> list[float]:
        # Censored results share their limit, which a model may pass through exactly.
        least = math.log(self.spread / 20) if results.censored.any() else -math.inf
        return [max(log_spread(self.rough_eta(results) - eta), least)]

    def parameters(self, shape: Shapes) -> dict[str, float]:
        return {self.scale_name: math.exp(shape[0])}


class Normal(LocationScale):
    name = "normal"
    gaussian = True
    link: Link = "identity"
    support: Support = "real"

    def standard(self, z: Array) -> Curve:
        return -(z * z + math.log(2 * math.pi)) / 2, -z, np.full_like(z, -1)

    def log_tails(self, residual: Array, shape: Shapes) -> tuple[Array, Array]:
        z = residual / self.unit(shape)
        return log_ndtr(z), log_ndtr(-z)


class Lognormal(Normal):
    name, link, support = "lognormal", "log", "positive"
    scale_name = "sigma of the logs"

    def mean_factor(self, shape: Shapes) -> float:
        return float(np.exp(np.exp(2 * shape[0]) / 2))


class Weibull(LocationScale):
    """eta is the log of the characteristic life, and σ is 1 over Weibull's shape."""

    name, link, support = "weibull", "log", "positive"

    def standard(self, z: Array) -> Curve:
        hazard = np.exp(z)
        return z - hazard, 1 - hazard, -hazard

    def log_tails(self, residual: Array, shape: Shapes) -> tuple[Array, Array]:
        z = residual / self.unit(shape)
        hazard = np.exp(z)
        return np.where(z < -40, z, np.log(-np.expm1(-hazard))), -hazard

    def mean_factor(self, shape: Shapes) -> float:
        return float(np.exp(gammaln(1 + np.exp(shape[0]))))

    def parameters(self, shape: Shapes) -> dict[str, float]:
        return {"shape": math.exp(-shape[0])}


class Exponential(Located):
    """The Weibull whose shape is 1."""

    name, link, support = "exponential", "log", "positive"
    wider: Weibull

    def __init__(self, results: Results) -> None:
        super().__init__(results)
        self.wider = Weibull(results)

    def density(self, residual: Array, shape: Shapes) -> Slopes:
        value, slope, bend = self.wider.standard(residual)
        return Slopes(value, [-slope], [[bend]])

    def log_tails(self, residual: Array, shape: Shapes) -> tuple[Array, Array]:
        return self.wider.log_tails(residual, [np.zeros(1)])

    def pearson(self, results: Results, eta: Array, shape: Shapes) -> Array:
        """From the deviance: Pearson's residual is bounded below here, which hides too much scatter."""
        residual = self.rough_eta(results) - eta
        return (np.expm1(residual) - residual) / np.euler_gamma


class Cauchy(LocationScale):
    name, link, support = "cauchy", "identity", "real"
    scale_name = "scale"
    rugged = heavy_tailed = True

    def __init__(self, results: Results) -> None:
        super().__init__(results)
        # The outliers that this family is for must not set the finest scale.
        gaps = np.diff(np.unique(results.low))
        finest = math.log(np.median(gaps) if len(gaps) else 1) - FINEST
        self.shapes = (Shape(finest, self.shapes[0].high, widening=1),)

    def standard(self, z: Array) -> Curve:
        inverse = 1 / (1 + z * z)
        return np.log(inverse / math.pi), -2 * z * inverse, 2 * inverse * (1 - 2 * inverse)

    def log_tails(self, residual: Array, shape: Shapes) -> tuple[Array, Array]:
        sigma = self.unit(shape)
        return np.log(np.arctan2(sigma, -residual) / math.pi), np.log(np.arctan2(sigma, residual) / math.pi)

    def weight(self, results: Results, eta: Array, shape: Shapes) -> Array:
        return 2 / (self.unit(shape) ** 2 + (results.low - eta) ** 2)

    def rough_shape(self, results: Results, eta: Array) -> list[float]:
        return [math.log(max(np.quantile(np.abs(results.low - eta), 0.6), 1e-150))]

    def evidence(self, results: Results, eta: Array, shape: Shapes) -> Array:
        return np.full(len(results.low), 0.5)

    def most_coefficients(self, results: Results) -> int:
        return (len(results.low) - 1) // 2


class Gamma(Located):
    """Variance mean² / k, with ln k as the shape."""

    name, link, support = "gamma", "log", "positive"
    shapes = (Shape(-8, 2 * FINEST, widening=-1),)

    def unit(self, shape: Shapes) -> Array:
        return np.exp(-shape[0] / 2)

    def density(self, residual: Array, shape: Shapes) -> Slopes:
        k = np.exp(shape[0])
        constant, slope, bend = gamma_constant(k)
        score = k * np.expm1(residual)
        misfit = k * residual - score
        return Slopes(constant + misfit, [score, slope + misfit], [[-score - k], [score, bend + misfit]])

    def log_tails(self, residual: Array, shape: Shapes) -> tuple[Array, Array]:
        k = np.exp(shape[0])
        scaled = k * np.exp(residual)
        less, more = np.log(gammainc(k, scaled)), np.log(gammaincc(k, scaled))
        if (far := (np.minimum(less, more) < -600) & np.isfinite(residual)).any():
            # Past underflow, Laplace's expansion of the tail.
            slopes = self.density(residual, shape)
            tail = slopes.value - np.log(np.abs(slopes.first[0] - slopes.second[0][0] / slopes.first[0]))
            less, more = np.where(far & (residual < 0), tail, less), np.where(far & (residual > 0), tail, more)
        return less, more

    def rough_shape(self, results: Results, eta: Array) -> list[float]:
        least = math.log(self.spread / 20) if results.censored.any() else -math.inf
        return [-2 * max(log_spread(self.rough_eta(results) - eta), least)]

    def parameters(self, shape: Shapes) -> dict[str, float]:
        return {"shape": math.exp(shape[0])}


class Beta(Family):
    """Ferrari and Cribari-Neto's form: variance mean·(1 − mean) / (1 + φ), with ln φ as the shape."""

    name, link, support = "beta", "logit", "proportion"
    shapes = (Shape(-8, 24, widening=-1),)

    def __init__(self, whole: float = 1) -> None:
        self.whole = whole  # 100 for percentages

    def slopes(self, results: Results, eta: Array, shape: Shapes) -> Slopes:
        share, phi, mean, rest = results.low / self.whole, np.exp(shape[0]), expit(eta), expit(-eta)
        a, b, change = phi * mean, phi * rest, phi * mean * rest
        log_a, log_b = np.log(share), np.log1p(-share)
        value = gammaln(phi) - gammaln(a) - gammaln(b) + (a - 1) * log_a + (b - 1) * log_b - math.log(self.whole)
        miss_a, miss_b, bend_a, bend_b = log_a - digamma(a), log_b - digamma(b), trigamma(a), trigamma(b)
        score, by_shape = change * (miss_a - miss_b), phi * digamma(phi) + a * miss_a + b * miss_b
        second = [
            [score * (rest - mean) - change**2 * (bend_a + bend_b)],
            [
                score - change * (a * bend_a - b * bend_b),
                by_shape + phi**2 * trigamma(phi) - a * a * bend_a - b * b * bend_b,
            ],
        ]
        return Slopes(value, [score, by_shape], second)

    def weight(self, results: Results, eta: Array, shape: Shapes) -> Array:
        a, b = np.exp(shape[0]) * expit(eta), np.exp(shape[0]) * expit(-eta)
        weight: Array = (a * b / (a + b)) ** 2 * (trigamma(a) + trigamma(b))
        return weight

    def unit(self, shape: Shapes) -> Array:
        return np.asarray(2 / np.sqrt(1 + np.exp(shape[0])))

    def cdf(self, value: Array, eta: Array, shape: Shapes, trials: Array) -> Array:
        phi = np.exp(shape[0])
        chance: Array = betainc(phi * expit(eta), phi * expit(-eta), np.clip(value / self.whole, 0, 1))
        return chance

    def rough_eta(self, results: Results) -> Array:
        eta: Array = logit(results.low / self.whole)
        return eta

    def rough_shape(self, results: Results, eta: Array) -> list[float]:
        mean = expit(eta)
        return [-2 * min(log_spread((results.low / self.whole - mean) / np.sqrt(mean * expit(-eta))), 0)]

    def mean_factor(self, shape: Shapes) -> float:
        return self.whole

    def parameters(self, shape: Shapes) -> dict[str, float]:
        return {"precision": math.exp(shape[0])}
