"""How the verdict shares its 5% among the terms. The analysis judges by it, and the planner sizes studies by it."""

import numpy as np
from scipy.special import digamma, gammaln

from studyspec.arrays import Array

LEVEL = 0.05
# The shares pass 1 in all, because a false term that passes one test mostly passes another too.
# benchmarks/verdict.py set them, and measures the rate that results.
PLANNED_SHARE, SEARCH_SHARE = 0.75, 0.5  # of the level, where there is a planned test
SINGLES, SETS = 0.62, 0.62  # of the search's level: for single terms, and for sets of 2, 3, ... together
FEWEST_DF = 3  # for a planned test to be worth its share
# Kinds of term: a main effect, then a product with 0, 1, 2 or more strikes against it. Each factor without a main
# effect is one, and so is a third factor (effect heredity and hierarchy: Wu and Hamada 2009).
WEIGHTS = np.array([1, 1, 1 / 3, 1 / 9, 1 / 27])
CLUSTERING = 3.0  # the lower, the more a set of terms is expected to be all of one kind


def planned_share(n_terms: int) -> float:
    """The planned test's share of the level. For a lone term the two tests are one, and it takes all."""
    return PLANNED_SHARE + (1 - PLANNED_SHARE) / max(n_terms, 1)


def log_shares(taken: Array, offered: Array, spare_df: float) -> Array:
    """ln of the share of the search's level that goes to one set of terms, for each row.

    The level is split by the size r of the set, as 1/r, then by how many terms of each kind it has, as a Pólya urn
    would draw them, and last evenly among the sets of that make-up. A single term's share so goes by its weight,
    while a set such as all the main effects is not lost among the many mixed sets of its size.

    Args:
        taken: Sets by kinds: how many terms of each kind the set holds.
        offered: How many it could have held.
        spare_df: Of the error beside the sets, which bounds how large they could have been.
    """
    sizes, choices = taken.sum(axis=1), offered.sum(axis=1)
    urn = np.maximum(CLUSTERING * offered * WEIGHTS / (offered @ WEIGHTS)[:, None], 1e-300)
    totals = [_all_draws(own, limits, int(size)) for own, limits, size in zip(urn, offered, sizes, strict=True)]
    make_up = (gammaln(urn + taken) - gammaln(urn) - gammaln(taken + 1)).sum(axis=1) - np.log(totals)
    sets = (gammaln(offered + 1) - gammaln(taken + 1) - gammaln(offered - taken + 1)).sum(axis=1)
    largest = np.maximum(np.minimum(choices, sizes + spare_df - 1), 2)
    harmonic = digamma(largest + 1) - digamma(2)  # 1/2 + 1/3 + ... + 1/largest
    by_size = np.where(sizes == 1, SINGLES + (1 - SINGLES) / choices, SETS / sizes / harmonic)
    return np.asarray(np.log(by_size) + make_up - sets)


def _all_draws(urn: Array, offered: Array, size: int) -> float:
    """The urn's weight of every make-up of this size that takes no more of a kind than is offered."""
    counts = np.arange(size)
    draws = np.ones((len(urn), size + 1))
    np.cumprod((urn[:, None] + counts) / (counts + 1), axis=1, out=draws[:, 1:])
    total = np.ones(1)
    for own, most in zip(draws, offered.tolist(), strict=True):
        if most:
            total = np.convolve(total, own[: int(most) + 1])[: size + 1]
    return float(total[size])
