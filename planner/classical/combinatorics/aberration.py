"""Choosing the columns of a regular fraction: from the table, or by a search where the study asks for more.

The table has every number of factors in 4 to 128 runs and in 9 to 243, up to 40 factors in 256 runs, and up to 20 in
512. Named interactions, noise factors, whole plots or very small blocks may need other columns, and so a search.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import product

import numpy as np

from planner.classical.combinatorics.fraction_table import FRACTIONS
from planner.classical.combinatorics.galois import Space
from studyspec.arrays import Array, BoolArray, IntArray

MOST_SEARCHED_RUNS = 1024
MOST_IMPROVED_FACTORS = 128
MOST_STEPS = 400  # of one search; a count and no clock, so that the answer is the same on every machine
UNPLACED = 0

space_of = cache(Space)


def tabled(space: Space, n_factors: int) -> list[int] | None:
    """The columns of the fraction of least aberration, independent ones first, where they are known."""
    extra, units = n_factors - space.dimension, space.units.tolist()
    if extra <= 1:
        return [*units, sum(units)][:n_factors] if extra >= 0 else None
    words = FRACTIONS.get(space.size, "").split()
    if extra > len(words):
        return None
    bits = int(words[extra - 1], 16)
    columns = [column for bit, column in enumerate(space.directions.tolist()) if bits >> bit & 1]
    return list(dict.fromkeys([*space.basis(columns), *columns]))


def best_columns(space: Space, n_factors: int) -> list[int]:
    """The table's fraction; beyond the table, the best found at the highest resolution that a lexicode reaches."""
    if columns := tabled(space, n_factors):
        return columns
    for resolution in range(space.dimension + 1, 2, -1):
        columns = _lexicode(space, n_factors, resolution)
        if len(columns) == n_factors:
            search = ColumnSearch(space, n_factors, resolution=resolution)
            return (n_factors <= MOST_IMPROVED_FACTORS and search.columns(None)) or columns
    raise ValueError(f"{space.size} runs cannot hold {n_factors} factors.")


def _lexicode(space: Space, n_factors: int, resolution: int) -> list[int]:
    """After the independent columns, each time the lowest that makes no shorter word, while there is one."""
    columns, fewest = space.units.tolist(), np.count_nonzero(space.digits, axis=1)  # columns that add up to each vector
    while len(columns) < n_factors and fewest[column := int((fewest >= resolution - 1).argmax())]:
        columns.append(column)
        fewest = np.minimum(fewest, 1 + fewest[space.add(space.multiples(column)[1:, None], space.vectors)].min(axis=0))
    return list(columns)


@dataclass(frozen=True, eq=False)
class ColumnSearch:
    """Gives each factor a column, so that the main effects and the `interactions` all lie on different ones.

    The backtracking of Franklin and Bailey (1977), first among the columns of the best fraction, then among all.
    """

    space: Space
    n_factors: int
    interactions: Sequence[Sequence[int]] = ()
    resolution: int = 3
    hard: Sequence[int] = ()  # their columns span at most `most_plots` vectors, and no other factor's lies there
    most_plots: int = 0
    n_blocks: int = 1  # the vectors below this power of the prime are kept for the blocks

    def columns(self, best: Sequence[int] | None) -> list[int] | None:
        """None where the search finds no such fraction."""
        space = self.space
        if space.size > MOST_SEARCHED_RUNS or len(self._effects) + self.n_blocks > space.size:
            return None
        pool = np.array(best or [], dtype=np.int64)
        for order in (pool, pool[::-1]) if best and self.n_blocks == 1 else ():
            if (found := self._backtrack(partial(_among, order))) is not None:
                return list(found.tolist())
        trials = [self._backtrack(choices) for choices in (self._least_aberration_first, self._lowest_first)]
        polished = [self._polish(found) for found in trials if found is not None]
        whole = [found for found in polished if len(space.basis(found)) == space.dimension]
        if not whole:
            return None
        return list(min(whole, key=lambda found: self._moments(found[:-1], found[-1:]).ravel().tolist()).tolist())

    @cached_property
    def _effects(self) -> IntArray:
        """Effects by factors: the multiple of each factor's column that the effect takes."""
        rows = []
        for term in [*([factor] for factor in range(self.n_factors)), *self.interactions]:
            for multiples in product(range(1, self.space.prime), repeat=len(term)):
                rows.append(np.zeros(self.n_factors, dtype=np.int64))
                rows[-1][list(term)] = multiples
        return np.array(rows)

    @cached_property
    def _order(self) -> list[int]:
        """The most constrained factors first."""
        demands = np.count_nonzero(self._effects, axis=0)
        return sorted(range(self.n_factors), key=lambda factor: (factor not in self.hard, -demands[factor]))

    def _free(self, columns: IntArray, factor: int) -> BoolArray:
        """Which vectors the factor can take, given the columns of the others that have one."""
        space, waiting = self.space, columns == UNPLACED
        waiting[factor] = False
        effects = self._effects[~self._effects[:, waiting].any(axis=1)]
        others = np.where(np.arange(self.n_factors) == factor, UNPLACED, columns)
        vectors = space.number(effects @ space.digits[others])
        taken = space.vectors < self.n_blocks
        taken[vectors[effects[:, factor] == 0]] = True
        offsets = vectors[effects[:, factor] == 1]
        free = np.asarray(~taken[space.add(offsets[:, None], space.vectors[None])].any(axis=0))
        if len(set(offsets.tolist())) < len(offsets):
            free[:] = False
        near = space.vectors == 0
        for _ in range(self.resolution - 2 if self.resolution > 3 else 0):
            near[space.add(np.flatnonzero(near)[:, None], space.multiples(others).reshape(1, -1))] = True
        free &= ~near
        if self.hard:
            plots = space.span(others[list(self.hard)])
            inside = np.zeros_like(free)
            inside[plots] = True
            if factor not in self.hard:
                free &= ~inside
            elif len(plots) * space.prime > self.most_plots:
                free &= inside
        return np.asarray(free)

    def _backtrack(self, choices: Callable[[IntArray, BoolArray], IntArray]) -> IntArray | None:
        columns = np.full(self.n_factors, UNPLACED)
        stack: list[Iterator[int]] = []
        for _ in range(MOST_STEPS + self.n_factors):
            if len(stack) == self.n_factors:
                return columns
            open_now = choices(columns, self._free(columns, self._order[len(stack)]))
            stack.append(iter(open_now.tolist()))
            while stack:
                columns[self._order[len(stack) - 1]] = column = next(stack[-1], UNPLACED)
                if column != UNPLACED:
                    break
                stack.pop()
            else:
                break
        return None

    def _lowest_first(self, columns: IntArray, free: BoolArray) -> IntArray:
        """Packs the columns tightly, which finds product arrays and lexicodes. All new dimensions are alike."""
        directions = self.space.directions
        used = self.space.units <= max(columns.max(), self.n_blocks - 1)
        beyond = self.space.prime ** np.count_nonzero(used)
        return directions[free[directions] & (directions <= beyond)]

    def _least_aberration_first(self, columns: IntArray, free: BoolArray) -> IntArray:
        candidates = self._lowest_first(columns, free)
        return candidates[np.lexsort(self._moments(columns[columns != UNPLACED], candidates)[::-1])]

    def _moments(self, columns: IntArray, candidates: IntArray) -> Array:
        """Powers by candidates. Sorting by these power sums of coincidences is sorting by aberration (Xu, 2003)."""
        zeros = self.space.zeros
        highest = int((52 - np.log2(self.space.size)) / np.log2(self.n_factors + 1))
        powers = np.arange(3, highest + 1)[:, None]
        coincidences = zeros[columns].sum(axis=0)
        before = coincidences**powers
        return np.asarray(before.sum(axis=1)[:, None] + ((coincidences + 1) ** powers - before) @ zeros[candidates].T)

    def _polish(self, columns: IntArray) -> IntArray:
        """Moves each factor in turn to the column of least aberration that is open to it."""
        directions = self.space.directions
        for _ in range(3):
            before = columns.copy()
            for factor in reversed(self._order[len(self.hard) :]):
                candidates = np.append(columns[factor], directions[self._free(columns, factor)[directions]])
                columns[factor] = candidates[np.lexsort(self._moments(np.delete(columns, factor), candidates)[::-1])[0]]
            if (columns == before).all():
                break
        return columns


def _among(pool: IntArray, columns: IntArray, free: BoolArray) -> IntArray:
    return pool[free[pool]]
