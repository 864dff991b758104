"""What a fit predicts at given settings, with blocks averaged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
from scipy.special import expit

from analysis.fitting.covariance import variances
from analysis.fitting.fit import Distribution, Fit, Link
from analysis.fitting.interval import LARGEST_ETA
from analysis.fitting.normal import Normal
from analysis.prediction.level_noise import LevelNoise
from analysis.prediction.polynomial import Polynomial
from analysis.prediction.sampling import conditions_of
from studyspec.absorbing import dense
from studyspec.arrays import Array

TAILS = (0.025, 0.975)
NUDGE = 1e-5


@dataclass(frozen=True, kw_only=True, eq=False)
class Predicted:
    """An entry, or a row of (low, high), for each point. NaN where the fit cannot say."""

    centre: Array  # the linear predictor of the mean
    error: Array  # its standard error
    average: Distribution  # which turns those into the mean and its limits
    eta: Array  # the linear predictor of a future run; it differs from `centre` only where factors vary
    future_error: Array  # of that: the estimate's, a new whole plot's or block's, and the varying factors'
    future: Distribution  # of a future run about it
    transmitted: Array  # the SD that the varying factors cause in the mean

    @cached_property
    def mean(self) -> Array:
        return self.average.interval.mean(self.centre)

    @cached_property
    def std_error(self) -> Array:
        """Of the mean, by the delta method."""
        form = self.average.interval
        if form.link == "identity":
            return self.error
        return self.error * np.abs(form.mean(self.centre + NUDGE) - form.mean(self.centre - NUDGE)) / (2 * NUDGE)

    @cached_property
    def confidence(self) -> Array:
        return np.column_stack([self.average.interval.limit(share, self.centre, self.error) for share in TAILS])

    @cached_property
    def prediction(self) -> Array:
        """The interval for one run, which some families must search for."""
        with np.errstate(all="ignore"):
            return np.column_stack([self.future.future_quantile(share, self.eta, self.future_error) for share in TAILS])


class Predictor:
    """The exported form of a fit: all that Python, the report's scripts and the workbook's calculator evaluate.

    The linear predictor is the sum of `coefficients` × `polynomial.products`, its variance follows from `covariance`,
    and `interval` turns both into a mean with limits. Blocks sum to zero, so leaving them out averages over them.
    """

    def __init__(self, fit: Fit, level_noise: LevelNoise | None = None) -> None:
        width, self.level_noise = fit.model.width, level_noise
        self.fit, self.polynomial, self.interval = fit, Polynomial(fit.model), fit.distribution.interval
        self.coefficients, self.covariance = fit.coefficients[:width], fit.covariance[:width, :width]
        self.slopes = None if fit.variance_error is None else fit.variance_error.slopes[:, :width, :width]
        self.shared_variance = sum(size for part, size in fit.variance_components.items() if part != "residual")
        # The linear predictor of a mean lies above that of a run by this share of `level_variance`.
        self.lift = 0.5 if self.interval.link == "log" and isinstance(fit.covariance, np.ndarray) else 0.0
        self._conditions: dict[tuple[str, ...], tuple[Array, Array]] = {}
        self._etas: dict[tuple[str, ...], Callable[[Array], Array]] = {}

    @cached_property
    def depends_on(self) -> tuple[str, ...]:
        """The factors in its terms."""
        return tuple(dict.fromkeys(name for term in self.fit.model.terms for name in term))

    def eta_at(self, points: Array, varying: Sequence[str] = ()) -> Array:
        """The `eta` of `at`, for far less than that costs."""
        return self._mean_eta(points, varying) - self.lift * self.level_variance(points, varying)

    def _mean_eta(self, points: Array, varying: Sequence[str] = ()) -> Array:
        if (key := tuple(varying)) not in self._etas:
            conditions, shares = self.conditions(varying)
            self._etas[key] = self.polynomial.times((shares @ conditions * self.coefficients)[:, None])
        return self._etas[key](self.polynomial.coded(points, varying))[:, 0]

    def means(self, points: Array) -> Array:
        return self.interval.mean(self._mean_eta(points))

    def at(self, points: Array, varying: Sequence[str] = ()) -> Predicted:
        """Means with 95% intervals at `points` (rows of settings). The `varying` factors run over their ranges."""
        controls = self.polynomial.weights(self.polynomial.coded(points, varying))
        (conditions, shares), link = self.conditions(varying), self.interval.link
        etas = controls @ (conditions * self.coefficients).T
        with np.errstate(all="ignore"):
            centre, rows = eta_of_average(link, etas, shares), controls
            if len(shares) > 1:  # the delta method, through the average
                rows = dense(controls) * ((shares * _slope(link, etas)) @ conditions) / _slope(link, centre)[:, None]
            error, future, further = self.error_of(rows), self.fit.distribution_at(rows, future=True), 0 * centre
            if (noise := self.level_noise) is not None:
                further, df = noise.at(points, noise.factor in varying)
                future = cast("Normal", future).with_df(df)
            return Predicted(
                centre=centre,
                error=error,
                average=self.fit.distribution_at(rows),
                eta=etas @ shares - self.lift * further,
                future_error=np.sqrt(error**2 + variance(etas, shares) + self.shared_variance + further),
                future=future,
                transmitted=np.sqrt(variance(self.interval.mean(etas), shares)) if len(shares) > 1 else 0 * centre,
            )

    def level_variance(self, points: Array, varying: Sequence[str] = ()) -> Array:
        """What a run's own level adds to its noise, where levels scatter unequally."""
        noise = self.level_noise
        return np.zeros(len(points)) if noise is None else noise.at(points, noise.factor in varying)[0]

    def rows(self, points: Array) -> Array:
        """Of the model matrix."""
        return self.polynomial.columns(self.polynomial.coded(points))

    def error_of(self, rows: Array) -> Array:
        """The standard error of each row of weights on the coefficients."""
        return np.asarray(np.sqrt(np.maximum(variances(self.covariance, rows), 0)))

    def conditions(self, varying: Sequence[str]) -> tuple[Array, Array]:
        """The varying factors' part of each column, a row for each of their conditions, and each condition's share."""
        if (key := tuple(varying)) not in self._conditions:
            model = self.fit.model
            degrees = {name: max((term.count(name) for term in model.terms), default=0) for name in varying}
            given, shares = conditions_of(model.factors, {name: own + 1 for name, own in degrees.items() if own})
            points = np.column_stack([given.get(name, 0 * shares) for name in model.factors])
            coded = self.polynomial.coded(points, model.factors.keys() - given.keys())
            self._conditions[key] = self.polynomial.columns(coded), shares
        return self._conditions[key]


def predict(fit: Fit, points: Array, varying: Sequence[str] = ()) -> Predicted:
    """`Predictor.at`, for a fit that is asked only once."""
    return Predictor(fit).at(points, varying)


def eta_of_average(link: Link, etas: Array, shares: Array) -> Array:
    """The linear predictor whose mean is the average of the means in each row of `etas`."""
    if link == "identity" or len(shares) == 1:
        return etas @ shares
    etas = etas.clip(-LARGEST_ETA, LARGEST_ETA)
    if link == "log":
        return np.asarray(np.log(np.exp(etas) @ shares))
    return np.asarray(np.log(expit(etas) @ shares) - np.log(expit(-etas) @ shares))


def variance(values: Array, shares: Array) -> Array:
    """Of each row, whose entries have these probabilities."""
    return np.asarray((values - (values @ shares)[:, None]) ** 2 @ shares)


def _slope(link: Link, eta: Array) -> Array:
    if link == "identity":
        return np.ones_like(eta)
    return np.asarray(np.exp(eta.clip(max=LARGEST_ETA)) if link == "log" else expit(eta) * expit(-eta))
