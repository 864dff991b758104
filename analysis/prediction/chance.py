"""The chance that one future run meets its limits."""

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtr, ndtri

from analysis.fitting.fit import Distribution
from analysis.prediction.sampling import unit_points
from studyspec.arrays import Array, IntArray

FEWEST_SHARED_RUNS = 8  # fewer say too little about how two responses scatter together
DRAWS, TINY = 512, 1e-300
NEGLIGIBLE = 1e-5  # of the likeliest miss at a point: a rarer one is taken to be independent of the others

Limits = tuple[float, float]  # an open end is infinite


def band_at(family: Distribution, limits: Limits, eta: Array, error: Array) -> Array:
    """Two rows: the chance of a result below the lower limit, and of one at or below the upper.

    A result on a limit meets it.
    """
    low, high = (
        np.full(eta.shape, end + side * (1e-12 * abs(end) + 1e-200)) for end, side in zip(limits, (-1, 1), strict=True)
    )
    return np.array([chance_below(family, low, eta, error), chance_at_most(family, high, eta, error)])


def chance_at_most(family: Distribution, values: Array, eta: Array, error: Array) -> Array:
    if not (finite := np.isfinite(values)).any():
        return (values > 0).astype(float)
    with np.errstate(all="ignore"):
        return np.where(finite, family.future_cdf(np.where(finite, values, 0), eta, error), values > 0)


def chance_below(family: Distribution, values: Array, eta: Array, error: Array) -> Array:
    """Leaves out the value itself, which matters for counts and for shares of a number of trials."""
    size = np.abs(np.nan_to_num(values, posinf=0, neginf=0))
    gap = np.where(size < 1e-150, 1e-6, 1e-8 * size)
    return chance_at_most(family, values - gap * (family.link != "identity"), eta, error)


def any_missed(tails: Array, correlation: Array, draws: int = DRAWS) -> Array:
    """At each point, the chance that some result misses its limits, under a Gaussian copula.

    `tails` is responses × (below, above) × points, and `correlation` is one matrix or one for each point. The sum is
    over which response is the first to miss, each part by Genz's (1992) method, so that parts per million come out as
    well as halves do. scipy.stats has this integral, but for one point at a time and to an absolute error.
    """
    misses = tails.sum(axis=1)
    total = misses[0].copy()
    for last in range(1, len(tails)):
        share = 1 - total.clip(0, 1)
        if (points := misses[last] > NEGLIGIBLE * misses.max(axis=0)).any():
            own = correlation if correlation.ndim == 2 else correlation[points]
            order = [last, *range(last)]
            share[points] = _others_met(tails[order][..., points], own[..., order, :][..., order], draws)
        total += misses[last] * share
    return np.asarray(total.clip(misses.max(axis=0), 1))


def _others_met(tails: Array, correlation: Array, draws: int) -> Array:
    """The chance that the other results meet their limits, given that the first misses its own."""
    count, ends = len(tails), ndtri(tails.clip(TINY, 1 - 1e-16))[..., None]
    unit, root = unit_points(draws, count).T, np.linalg.cholesky(correlation)
    below, place = tails[0, 0, :, None], (np.arange(draws) + 0.5) / draws * tails[0].sum(axis=0)[:, None]
    scores, met = np.empty((len(place), count, draws)), np.ones_like(place)
    scores[:, 0] = np.where(place < below, 1, -1) * ndtri(
        np.abs(place - below * (place >= below)).clip(TINY, 1 - 1e-16)
    )
    for at in range(1, count):
        centre, spread = (root[..., at, None, :at] @ scores[:, :at])[:, 0], root[..., at, at, None]
        low = ndtr((ends[at, 0] - centre) / spread) if tails[at, 0].any() else 0.0
        high = ndtr((-ends[at, 1] - centre) / spread) if tails[at, 1].any() else 1.0
        met *= high - low
        if at < count - 1:
            scores[:, at] = ndtri(np.clip(low + unit[at] * (high - low), 1e-15, 1 - 1e-15))
    return np.asarray(met.mean(axis=1))


def residual_correlation(residuals: Mapping[str, Array], rows: Mapping[str, IntArray]) -> Array:
    """How the responses scatter together, from the runs that have them all."""
    shared = sorted(set.intersection(*(set(rows[name].tolist()) for name in residuals)))
    table = np.array([own[np.isin(rows[name], shared)] for name, own in residuals.items()])
    table = table[:, np.isfinite(table).all(axis=0)]
    lengths = np.linalg.norm(table, axis=1, keepdims=True)
    if table.shape[1] < FEWEST_SHARED_RUNS or not lengths.all():
        return np.eye(len(residuals))
    return np.asarray(0.999 * (table / lengths) @ (table / lengths).T + 0.001 * np.eye(len(residuals)))
