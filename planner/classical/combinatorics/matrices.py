"""Hadamard and conference matrices, by the constructions of Paley (1933) and by doubling."""

from functools import cache

import numpy as np

from planner.classical.combinatorics.galois import field, is_prime_power
from studyspec.arrays import Array

LARGEST_ORDER = 1024


def conference(order: int) -> Array | None:
    """C with a zero diagonal, ±1 elsewhere and C'C = (order − 1)·I, or None where no construction is known here.

    It is antisymmetric when 4 divides the order, and else symmetric. None exists for an odd order, 22 or 34.
    """
    if order % 2 or not 2 <= order <= LARGEST_ORDER:
        return None
    if order == 2:
        return np.array([[0.0, 1.0], [1.0, 0.0]])
    if is_prime_power(order - 1):
        return _paley(order - 1).copy()
    if order % 8 == 0 and (half := conference(order // 2)) is not None:
        identity = np.eye(order // 2)
        return np.block([[half, half + identity], [half - identity, 0 - half]])
    return None


def hadamard(order: int) -> Array | None:
    """H of ±1 with H'H = order·I and a first column of ones, or None where no construction is known here.

    From 20 runs up, no column is the product of two others.
    """
    if order in (1, 2):
        return np.array([[1.0, 1.0], [1.0, -1.0]])[:order, :order]
    if order % 4 or not 4 <= order <= LARGEST_ORDER:
        return None
    half = order // 2
    if is_prime_power(order - 1):
        matrix = _paley(order - 1) + np.eye(order)
    elif half % 4 == 2 and is_prime_power(half - 1):
        matrix = np.kron(_paley(half - 1), [[1, 1], [1, -1]]) + np.kron(np.eye(half), [[1, -1], [-1, -1]])
    elif (small := hadamard(half)) is None:
        return None
    elif order == 16:  # the halves share no word, so all three-letter words hold the last column
        other = small[:, [0, 7, 6, 5, 4, 3, 2, 1]]
        matrix = np.block([[small, small[:, ::-1]], [other, -other[:, ::-1]]])
    else:  # plain doubling would alias each column with the product of its twin and the column that halves the runs
        other = np.random.default_rng(0).permutation(small)
        matrix = np.block([[small, other], [small, -other]])
    return np.asarray(matrix * matrix[:, :1])


@cache
def _paley(order: int) -> Array:
    """The conference matrix that borders the quadratic character of the differences in GF(order)."""
    sums, products = field(order)
    character = np.full(order, -1.0)
    character[products.diagonal()] = 1
    character[0] = 0
    matrix = np.zeros((order + 1, order + 1))
    matrix[0, 1:] = 1
    matrix[1:, 0] = 1 if order % 4 == 1 else -1
    matrix[1:, 1:] = character[sums[:, sums.argmin(axis=1)]]
    return matrix
