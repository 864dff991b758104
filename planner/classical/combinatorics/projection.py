"""Choosing, from an orthogonal array with columns to spare, those with the least aliasing."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from studyspec.arrays import Array, IntArray

MOST_CELLS = 2_000_000


def least_aliased(array: IntArray, counts: Sequence[int]) -> tuple[IntArray, tuple[float, ...]]:
    """A column for each of these numbers of levels, and a score that sorts such choices by generalized aberration.

    Columns are added one at a time, or dropped where that takes fewer steps, by the power sums of the runs'
    weighted coincidences (Xu, 2003).
    """
    sizes = array.max(axis=0) + 1
    array, sizes = array[:, np.isin(sizes, counts)], sizes[np.isin(sizes, counts)]
    wanted = Counter(counts)
    taken = np.ones(len(sizes), dtype=bool)
    score: tuple[float, ...] = ()
    if len(array) ** 2 * len(sizes) <= 2 * MOST_CELLS:
        first, second = np.triu_indices(len(array), 1)
        alike = np.ascontiguousarray((array[first] == array[second]).T, dtype=float)
        adding = 2 * len(counts) <= len(sizes)
        taken[:], change = not adding, 1 if adding else -1
        coincidences = (sizes * taken) @ alike - len(counts)
        for size in sorted(wanted, reverse=True):
            while np.count_nonzero(taken & (sizes == size)) != wanted[size]:
                gains = (_powers(coincidences + change * size) - _powers(coincidences)) @ alike.T
                candidates = np.flatnonzero((taken != adding) & (sizes == size))
                column = candidates[np.lexsort(gains[::-1, candidates])[0]]
                taken[column] = adding
                coincidences += change * size * alike[column]
        score = tuple(_powers(coincidences).sum(axis=1).tolist())
    columns = {size: iter(np.flatnonzero(taken & (sizes == size))) for size in wanted}
    return array[:, [next(columns[size]) for size in counts]], score


def _powers(values: Array) -> Array:
    cubes = values * values * values
    return np.array([cubes, cubes * values, cubes * values * values])
