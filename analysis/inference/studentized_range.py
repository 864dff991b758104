"""The tail of the studentized range, by quadrature: scipy.stats is slow to import and takes one value at a time."""

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special

from analysis.tails import t_tail
from studyspec.arrays import Array

WIDEST = 30.0  # a range of standard normals passes this with a chance of about 1e-100


def range_tail(statistic: Array, n_means: int, df: float) -> Array:
    """P(Q > statistic), where Q is the range of `n_means` standard normals over an estimate of their SD."""
    if n_means == 2 or not df > 0:
        return t_tail(statistic / np.sqrt(2), df)
    log_tail = Chebyshev.interpolate(_log_normal_range_tail, 128, domain=(0, WIDEST), args=(n_means,))
    scales, weights = np.ones(1), np.ones(1)
    if df < 1e7:  # the trapezoid rule in ln s, which converges geometrically for so smooth an integrand
        low, high = np.log(2 * special.gammaincinv(df / 2, [1e-16, 1 - 1e-16]) / df) / 2
        logs = np.linspace(low, high, 64 + int(640 / max(df, 0.5)))
        scales, weights = np.exp(logs), np.exp(df * (logs - np.expm1(2 * logs) / 2))
    tails = np.exp(log_tail(np.minimum(statistic[:, None] * scales, WIDEST)))
    return np.asarray(np.minimum(tails @ weights / weights.sum(), 1))


def _log_normal_range_tail(widths: Array, n_means: int) -> Array:
    """ln of k ∫ φ(z) [Φ(z)^(k−1) − (Φ(z) − Φ(z − w))^(k−1)] dz, arranged so that nothing cancels."""
    step = 0.125
    z = np.arange(-8, WIDEST / 2 + 8, step)
    largest = n_means * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) * special.ndtr(z) ** (n_means - 1)
    below = np.minimum(special.ndtr(z - widths[:, None]) / special.ndtr(z), 1 - 1e-16)
    return np.asarray(np.log(-np.expm1((n_means - 1) * np.log1p(-below)) @ largest * step))
