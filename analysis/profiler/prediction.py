"""What a fitted model says at given settings, with blocks averaged."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, stdtrit

from analysis.fit import Fit, Link
from analysis.profiler.noise import control_columns, noise_columns
from studyspec.arrays import Array

TAIL = 0.025  # of a 95% interval
LARGEST_EXPONENT = 300.0  # so that a mean and its square stay finite however far one extrapolates


@dataclass(frozen=True, kw_only=True, eq=False)
class Predicted:
    """An entry, or a row of (low, high), for each point. NaN where the fit cannot say."""

    mean: Array
    std_error: Array
    confidence: Array
    prediction: Array
    eta: Array  # the linear predictor
    future_error: Array  # of a future run's eta: the estimate's error, a new whole plot and the noise factors
    transmitted: Array  # the SD that the noise factors cause in the mean


def inverse_link(link: Link, eta: Array) -> Array:
    if link == "log":
        return np.exp(np.clip(eta, -LARGEST_EXPONENT, LARGEST_EXPONENT))
    return np.asarray(expit(eta)) if link == "logit" else eta


def mean_of(fit: Fit, eta: Array) -> Array:
    return fit.distribution.mean_factor * inverse_link(fit.distribution.link, eta)


def mean_at(fit: Fit, points: Array) -> Array:
    """The mean alone. Blocks sum to zero, so leaving their columns out averages over them."""
    return mean_of(fit, fit.model.matrix(points) @ fit.coefficients[: fit.model.width])


def predict(fit: Fit, points: Array, noise: Sequence[str] = ()) -> Predicted:
    """Means with 95% intervals at `points` (rows of settings). The factors in `noise` vary over their ranges."""
    width, link = fit.model.width, fit.distribution.link
    controls = control_columns(fit.model, points, noise)
    conditions, shares = noise_columns(fit.model, noise)
    etas = controls @ (conditions * fit.coefficients[:width]).T
    means = inverse_link(link, etas)
    eta = etas @ shares
    with np.errstate(all="ignore"):
        if len(shares) == 1 or link == "identity":
            centre, rows = eta, controls * (shares @ conditions)
        else:  # the interval is that of the link of the average mean, by the delta method
            centre = np.log(means @ shares) if link == "log" else logit(means @ shares)
            rows = controls * ((_slope(link, etas) * shares) @ conditions) / _slope(link, centre)[:, None]
        error = np.sqrt(np.maximum(((rows @ fit.covariance[:width, :width]) * rows).sum(axis=1), 0))
        future_error = np.sqrt(error**2 + variance(etas, shares) + _whole_plot_variance(fit))
        margin = stdtrit(fit.df, 1 - TAIL) * error
        ends = [fit.distribution.future_quantile(share, eta, future_error) for share in (TAIL, 1 - TAIL)]
        return Predicted(
            mean=mean_of(fit, centre),
            std_error=fit.distribution.mean_factor * _slope(link, centre) * error,
            confidence=mean_of(fit, np.column_stack([centre - margin, centre + margin])),
            prediction=np.column_stack(ends),
            eta=eta,
            future_error=future_error,
            transmitted=fit.distribution.mean_factor * np.sqrt(variance(means, shares)),
        )


def variance(values: Array, shares: Array) -> Array:
    """Of each row, whose entries have these probabilities."""
    return np.asarray((values - (values @ shares)[:, None]) ** 2 @ shares)


def _whole_plot_variance(fit: Fit) -> float:
    return fit.variance_components.get("whole_plot", 0.0)


def _slope(link: Link, eta: Array) -> Array:
    if link == "identity":
        return np.ones_like(eta)
    return inverse_link(link, eta) * (expit(-eta) if link == "logit" else 1.0)
