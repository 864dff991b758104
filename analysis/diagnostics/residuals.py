"""Checks of a fit: unusual runs, collinearity, drift over the run order, and a better scale for the response."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from analysis.dataset import Dataset
from analysis.fitting.covariance import completed
from analysis.fitting.fit import Fit
from analysis.fitting.tails import t_tail
from studyspec.span import Span, cross_products

POWERS = np.linspace(-3, 3, 121)


@dataclass(frozen=True, kw_only=True)
class UnusualRun:
    index: int  # among the dataset's rows
    flags: tuple[str, ...]  # R: a standardized residual beyond 2; X: leverage above 3p/n
    residual: float
    leverage: float
    cooks_distance: float
    p_value: float  # that any run lies so far out, by Bonferroni's bound


@dataclass(frozen=True, kw_only=True)
class Drift:
    change: float  # from the first run to the last, in noise SDs of the present model
    shift: float | None  # the same on the scale of the link; None where only residuals of a likelihood show it
    p_value: float


@dataclass(frozen=True, kw_only=True)
class BoxCox:
    power: float  # 0 is the logarithm
    low: float  # the 95% interval
    high: float
    p_value: float  # against leaving the response as it is


def unusual_runs(data: Dataset, fit: Fit) -> list[UnusualRun]:
    n, p = len(fit.eta), max(round(float(np.nansum(fit.leverage)), 6), 1)
    residuals = fit.residuals if fit.sure_residuals is None else fit.sure_residuals
    far, remote = np.abs(residuals) > 2 + 1e-9, fit.leverage > 3 * p / n + 1e-9
    with np.errstate(all="ignore"):
        cooks = residuals**2 * fit.leverage / (p * (1 - fit.leverage))
        if fit.score.rss is None:
            p_values = n * t_tail(residuals, math.inf)
        else:  # studentized without the run itself; the others may fit exactly only because they are rounded
            variance = np.divide(fit.score.rss, fit.df)
            others = np.maximum(variance * (fit.df - residuals**2) / (fit.df - 1), data.rounding_variance)
            p_values = n * t_tail(residuals * np.sqrt(variance / others), fit.df - 1)
    return [
        UnusualRun(
            index=row,
            flags=tuple(flag for flag, raised in (("R", far), ("X", remote)) if raised[row]),
            residual=float(residuals[row]),
            leverage=float(fit.leverage[row]),
            cooks_distance=float(cooks[row]),
            p_value=float(np.minimum(p_values[row], 1)),
        )
        for row in np.flatnonzero(far | remote).tolist()
    ]


def variance_inflation(data: Dataset, fit: Fit) -> dict[str, float]:
    """By coded column. A mixture has none, since its components are bound together by their sum."""
    if not fit.model.intercept or not fit.model.terms:
        return {}
    matrix = data.model_matrix(fit.model.terms)
    within, squares = matrix.within, matrix.plain.var(axis=0) * len(data)
    lengths = np.maximum(np.linalg.norm(within, axis=0), 1e-150)
    ridge = 1e-14 * np.eye(len(lengths))  # blockings may repeat each other
    inverse = np.linalg.inv(cross_products(within / lengths) + ridge) / lengths / lengths[:, None]
    if matrix.absorbed:
        sizes, last = matrix.absorbed.sizes[:-1], matrix.absorbed.sizes[-1]
        squares = np.insert(squares, matrix.start, sizes + last - (sizes - last) ** 2 / len(data))
    factors = (completed(matrix, inverse, 1.0).diagonal() * squares)[1:]
    return {
        name: vif for name, vif in zip(fit.model.column_names[1:], factors.tolist(), strict=False) if 0 < vif < 1e12
    }


def drift(data: Dataset, fit: Fit) -> Drift | None:
    """Tests a straight line over the run numbers as one more term. Exact for least squares."""
    span = Span(data.model_matrix(fit.model.terms))
    order, df = data.runs.number.astype(float), len(data) - span.rank - 1
    trend = span.remainder(order)
    errors = np.nan_to_num(fit.residuals * np.sqrt(np.maximum(1 - fit.leverage, 0)))
    if df < 2 or trend @ trend < 1e-9 * len(data) or not errors.any():
        return None
    slope = float(trend @ errors / (trend @ trend))
    noise = max(float(np.sum((errors - slope * trend) ** 2)) / df, 1e-300)
    change, sigma = slope * float(np.ptp(order)), fit.distribution.parameters.get("sigma")
    p_value = float(t_tail(slope * math.sqrt(trend @ trend / noise), df))
    return Drift(change=change, shift=sigma and change * sigma, p_value=p_value)


def box_cox(data: Dataset, fit: Fit) -> BoxCox | None:
    """The power of a positive response that suits this model best (Box and Cox 1964)."""
    values = data.results.low
    if values.min() <= 0 or not 1.5 < values.max() / values.min() < 1e30 or not fit.score.rss or fit.df < 4:
        return None
    span = Span(data.model_matrix(fit.model.terms))
    scaled = special.boxcox((values / np.exp(np.log(values).mean()))[:, None], POWERS)
    rss = np.maximum((span.remainder(scaled) ** 2).sum(axis=0), 1e-300)
    ratios = (rss / rss.min() - 1) * (fit.df - 1)  # F for the power as one more parameter
    p_values = special.fdtrc(1, fit.df - 1, ratios)
    inside = POWERS[p_values >= 0.05].round(2) + 0.0
    best, unchanged = round(float(POWERS[rss.argmin()]), 2) + 0.0, float(p_values[np.abs(POWERS - 1).argmin()])
    return BoxCox(power=best, low=float(inside[0]), high=float(inside[-1]), p_value=unchanged)
