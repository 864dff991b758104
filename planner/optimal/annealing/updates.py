"""The compiled algebra: what changing one run does to the criterion, and to the inverse of the information.

With M = X'WX, adding d to row i of X gives M + U·C·U', where U = [u, d], u = (WX)ᵢ and C = [[0, 1], [1, Wᵢᵢ]]
(Arnouts and Goos, 2010). A chain holds A = M⁻¹ and, for the I and A criteria, B = A·L·A. A move is scored from
their entries in the few columns where d is not zero (Meyer and Nachtsheim, 1995). The energy to be lowered is
−log det M, or p·log trace(L·A), which has the same scale.
"""

import math

from planner.optimal.annealing.arrays import (
    AD,
    AU,
    BD,
    BU,
    DAD,
    DBD,
    NEW_TRACE,
    P1,
    P2,
    Q1,
    Q2,
    RATIO,
    TRACE,
    UAD,
    UAU,
    UBD,
    UBU,
    A,
    B,
    D,
    Index,
    U,
    W,
)
from studyspec.arrays import Array
from studyspec.compiling import inlined, shared

LEAST_RATIO = 1e-4  # a move that keeps less of the determinant would spoil the updates


@shared
def multiply(rows: Array, given: Array, out: Array) -> float:
    """Sets `out` to v'·S, and returns v'·S·v. Taking four rows at a time saves most of the stores."""
    p = len(given)
    for j in range(p):
        out[j] = 0.0
    for i in range(0, p, 4):
        a, b, c, d = given[i], given[i + 1], given[i + 2], given[i + 3]
        for j in range(p):
            out[j] += (a * rows[i, j] + b * rows[i + 1, j]) + (c * rows[i + 2, j] + d * rows[i + 3, j])
    total = 0.0
    for j in range(p):
        total += out[j] * given[j]
    return total


@inlined
def energy_rise(matrices: Array, vectors: Array, numbers: Array, changed: Index, count: int, width: int) -> float:
    """What d would add to the energy. `width` is p for a trace criterion, and 0 for D."""
    for matrix in range(1 + (width > 0)):
        mixed = square = 0.0
        for i in range(count):
            row, value = changed[i], vectors[D, i]
            inner = 0.5 * value * matrices[matrix, row, row]
            for j in range(i):
                inner += vectors[D, j] * matrices[matrix, row, changed[j]]
            square += value * inner
            mixed += value * vectors[AU + matrix, row]
        numbers[UAD + matrix], numbers[DAD + matrix] = mixed, 2 * square
    gain, spare = 1 + numbers[UAD], numbers[W] - numbers[UAU]
    ratio = numbers[RATIO] = gain * gain + numbers[DAD] * spare
    if not ratio > LEAST_RATIO:
        return math.inf
    if not width:
        return -math.log(ratio)
    change = (numbers[DAD] * numbers[UBU] - 2 * gain * numbers[UBD] - spare * numbers[DBD]) / ratio
    numbers[NEW_TRACE] = numbers[TRACE] + change
    return width * math.log(numbers[NEW_TRACE] / numbers[TRACE]) if numbers[NEW_TRACE] > 0 else math.inf


@shared
def update(matrices: Array, vectors: Array, numbers: Array, changed: Index, count: int, with_b: bool) -> None:
    """Woodbury's identity. With K = C⁻¹ + U'AU and P = AU·K⁻¹, A loses P·(AU)', and B loses P·Q' + Q·P'.

    The run stays in focus: its new u is u + Wᵢᵢ·d, and its new A·u is P's second column.
    """
    p = vectors.shape[1]
    for matrix in range(1 + with_b):
        for j in range(p):
            vectors[AD + matrix, j] = 0.0
        for i in range(count):
            value, column = vectors[D, i], changed[i]
            for j in range(p):
                vectors[AD + matrix, j] += value * matrices[matrix, column, j]
    for i in range(count):
        vectors[U, changed[i]] += numbers[W] * vectors[D, i]
    k11, k12 = -numbers[DAD] / numbers[RATIO], (1 + numbers[UAD]) / numbers[RATIO]
    k22 = (numbers[W] - numbers[UAU]) / numbers[RATIO]
    uau = ubu = 0.0
    for j in range(p):
        p1, p2 = k11 * vectors[AU, j] + k12 * vectors[AD, j], k12 * vectors[AU, j] + k22 * vectors[AD, j]
        first, second = p1 * numbers[UBU] + p2 * numbers[UBD], p1 * numbers[UBD] + p2 * numbers[DBD]
        vectors[P1, j], vectors[Q1, j] = p1, vectors[BU, j] - first / 2
        vectors[P2, j], vectors[Q2, j] = p2, vectors[BD, j] - second / 2
        vectors[BU, j] = k12 * (vectors[BU, j] - first) + k22 * (vectors[BD, j] - second)
        uau, ubu = uau + vectors[U, j] * p2, ubu + vectors[U, j] * vectors[BU, j]
    numbers[UAU], numbers[UBU], numbers[TRACE] = uau, ubu, numbers[NEW_TRACE]
    for i in range(p):
        a, b = vectors[P1, i], vectors[P2, i]
        for j in range(p):
            matrices[A, i, j] -= a * vectors[AU, j] + b * vectors[AD, j]
    for i in range(p * with_b):
        a, b, c, d = vectors[P1, i], vectors[P2, i], vectors[Q1, i], vectors[Q2, i]
        for j in range(p):
            matrices[B, i, j] -= (a * vectors[Q1, j] + c * vectors[P1, j]) + (b * vectors[Q2, j] + d * vectors[P2, j])
    for j in range(p):
        vectors[AU, j] = vectors[P2, j]
