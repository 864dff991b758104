"""The chance that the analysis will call a main effect clear, for planning. It simulates the verdict's own rule."""

from functools import cache, lru_cache
from math import comb
from typing import NamedTuple

import numpy as np
from scipy import special

from studyspec.arrays import Array, IntArray
from studyspec.multiplicity import FEWEST_DF, LEVEL, SEARCH_SHARE, WEIGHTS, log_shares, planned_share

DRAWS = 1000
MOST_ACTIVE = 4


class Stratum(NamedTuple):
    """The factors that are tested against one error, such as that between whole plots."""

    n_factors: int
    den_df: float  # under the model of all main effects. It may be 0 or fractional
    crossed: bool = False  # whether its groups cut across those of the first stratum, as strips do


def n_active(n_factors: int) -> int:
    """How many factors are taken to act, all as much: half of them, but from 2 to `MOST_ACTIVE`."""
    return min(max(n_factors // 2, 2), MOST_ACTIVE, n_factors)


def chance_clear(noncentrality: float, df: int, strata: tuple[Stratum, ...], place: int = 0) -> float:
    """For one of `n_active` equal main effects, in a design that is about orthogonal.

    Effects that are missed count as noise and so hide the others. That is why no single test's power will do.

    Args:
        noncentrality: Of the effect's F test: (effect / standard error)² for one df.
        df: The effect's own degrees of freedom.
        strata: From the largest groups to the single runs. A product belongs to the last stratum among its factors,
            or to the single runs if those are crossed.
        place: The effect's own among them.
    """
    counts = tuple(stratum.n_factors for stratum in strata)
    layout = tuple(stratum._replace(den_df=0) for stratum in strata)
    active = min(n_active(sum(counts)), counts[place])
    pooled_df = strata[place].den_df + (counts[place] - active) * df
    n_planned, left = _planned(strata, df)
    planned_df = left[place]
    normals = _normals()
    squares = (normals[:active] + np.sqrt(noncentrality)) ** 2 + _chi2(df - 1, normals[MOST_ACTIVE:][:active])
    squares = -np.sort(-squares, axis=0)
    error = _chi2(planned_df, normals[-1])
    rest = error + _chi2(pooled_df - planned_df, normals[-2])
    found = _searched(squares, rest, df, pooled_df, layout, place, LEVEL * (SEARCH_SHARE if n_planned else 1))
    for rank in range(active if n_planned and planned_df > 0 else 0):
        limit = special.fdtri(df, planned_df, 1 - LEVEL * planned_share(n_planned) / (n_planned - rank))
        found += (found == rank) & (squares[rank] / df > limit * error / planned_df)
    return float(found.mean() / active)


def _planned(strata: tuple[Stratum, ...], df: int) -> tuple[int, list[float]]:
    """The terms of the planned test, 0 if there is none, and each stratum's error df beside them.

    A stratum has its products among them if they leave it enough df. Where even the main effects crowd one stratum,
    the others must make up for that.
    """
    products = [round(_offered(0, strata, place)[1:].sum()) for place in range(len(strata))]
    n_factors = sum(stratum.n_factors for stratum in strata)
    elsewhere = comb(n_factors, 2) - sum(products)  # among the single runs, where no factor is
    errors = np.array([stratum.den_df for stratum in strata])
    fitting = np.where(errors - np.multiply(products, df**2) >= FEWEST_DF, products, 0)
    for taken in (fitting, 0 * fitting):
        left = errors - taken * df**2
        if left.min() >= FEWEST_DF or left.sum() >= 2 * FEWEST_DF:
            return n_factors + int(taken.sum()) + elsewhere * (taken is fitting), left.tolist()
    return 0, errors.tolist()


def _searched(
    squares: Array, rest: Array, df: int, rest_df: float, strata: tuple[Stratum, ...], place: int, level: float
) -> IntArray:
    """How many of the effects, the largest first, stand the search test in each draw."""
    standing, n_factors = np.zeros(DRAWS, dtype=np.int64), sum(stratum.n_factors for stratum in strata)
    for size in range(1, len(squares) + 1):
        if (den_df := rest_df + (len(squares) - size) * df) > 0:
            tails = np.arange(1, size + 1)[:, None]
            ratios = squares[:size][::-1].cumsum(axis=0) / (tails * df) / ((rest + squares[size:].sum(axis=0)) / den_df)
            shares = _shares(size, strata, place, min(round(den_df), n_factors**2))[:, None]
            passed = ratios > special.fdtri(tails * df, den_df, 1 - level * shares)
            standing[(passed | (tails > size - standing)).all(axis=0)] = size
    return standing


@lru_cache(maxsize=256)
def _shares(size: int, strata: tuple[Stratum, ...], place: int, spare_df: int) -> Array:
    """Of the r weakest in a model of `size` main effects, for each r. Their stratum takes the weight of its terms."""
    offered, every = _offered(size, strata, place), _kinds(size, sum(stratum.n_factors for stratum in strata))
    taken = np.outer(np.arange(1.0, size + 1), np.eye(5)[0])
    own = log_shares(taken, taken + offered - taken[-1], spare_df)
    return np.asarray(np.exp(own) * (offered @ WEIGHTS) / (every @ WEIGHTS))


def _offered(n_present: int, strata: tuple[Stratum, ...], place: int) -> Array:
    """The `_kinds` of the terms in one stratum, beside so many of its main effects."""
    own, before = strata[place], strata[:place]
    if own.crossed:
        return _kinds(n_present, own.n_factors)
    nested = sum(stratum.n_factors for stratum in before if not stratum.crossed)
    taken = _kinds(0, nested) + sum(_kinds(0, stratum.n_factors) for stratum in before if stratum.crossed)
    return np.asarray(_kinds(n_present, own.n_factors + sum(stratum.n_factors for stratum in before)) - taken)


def _kinds(n_present: int, n_factors: int) -> Array:
    """How many main effects and products of two there are of each kind in `WEIGHTS`, beside so many main effects."""
    idle = n_factors - n_present
    return np.array([n_factors, comb(n_present, 2), n_present * idle, comb(idle, 2), 0.0])


@cache
def _normals() -> Array:
    """A Latin hypercube, the same in every call, so that the chance rises smoothly with the runs."""
    quantiles = special.ndtri((np.arange(DRAWS) + 0.5) / DRAWS)
    return np.random.default_rng(0).permuted(np.tile(quantiles, (2 * MOST_ACTIVE + 2, 1)), axis=1)


def _chi2(df: float, normals: Array) -> Array:
    """χ² values at the same quantiles as these normal ones."""
    if df <= 0:
        return np.zeros_like(normals)
    knots = np.linspace(-3.4, 3.4, 35)
    roots = np.cbrt(2 * special.gammaincinv(df / 2, special.ndtr(knots)))
    return np.asarray(np.interp(normals, knots, roots) ** 3)
