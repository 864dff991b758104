"""Regular designs as columns in GF(p)^n: their words, and the split into groups that confounds least."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from planner.classical.combinatorics.galois import Space
from studyspec.arrays import IntArray

BEAM_CELLS = 2**17
LONGEST_WEIGHED = 6


@dataclass(frozen=True, eq=False)
class Regular:
    """A fraction, or the part of a full factorial that belongs to one prime."""

    space: Space
    columns: Sequence[Sequence[int]]  # by factor: one vector, two for four levels, none for levels of another prime
    place: IntArray  # each run's vector

    @classmethod
    def fraction(cls, space: Space, columns: Sequence[int]) -> "Regular":
        return cls(space, [[column] for column in columns], space.vectors)

    @cached_property
    def main_effects(self) -> list[IntArray]:
        return [self.space.span(own)[1:] for own in self.columns]

    def effects(self, factors: Collection[int]) -> IntArray:
        """The vectors that make up the interaction of these factors."""
        parts = np.array(list(product(*(self.main_effects[factor] for factor in factors))), dtype=np.int64)
        return self.space.number(self.space.digits[parts.reshape(-1, len(factors))].sum(axis=1))

    def alias_counts(self, longest: int) -> IntArray:
        """Orders by vectors: how many effects of 0, 1, 2, ... factors lie on each. Those on vector 0 are the words."""
        counts = np.zeros((longest + 1, self.space.size), dtype=np.int64)
        counts[0, 0] = 1
        for own in self.main_effects:
            counts[1:] += counts[:-1, self.space.add(own[:, None], self.space.vectors[None])].sum(axis=1)
        return counts

    @cached_property
    def resolution(self) -> int | None:
        """The length of the shortest word; None for a full factorial."""
        if len(self.columns) > self.space.dimension:
            for longest in (4, self.space.dimension + 1):
                if (words := self.alias_counts(longest)[1:, 0]).any():
                    return int(np.flatnonzero(words)[0]) + 1
        return None

    def shortest_effects(self, vectors: Sequence[int]) -> list[tuple[int, ...]]:
        """For each vector, the factors of the lowest interaction that lies on it."""
        space = self.space
        lengths, moves = np.where(space.vectors == 0, 0, space.size), []
        for own in self.main_effects:
            steps = np.append(0, own)
            trials = lengths[space.add(steps[:, None], space.vectors[None])] + (steps > 0)[:, None]
            lengths = trials.min(axis=0)
            moves.append(steps[trials.argmin(axis=0)])
        left, used = np.array(vectors), []
        for move in reversed(moves):
            used.append(move[left] > 0)
            left = space.add(left, move[left])
        return [tuple(np.flatnonzero(factors).tolist()) for factors in np.array(used[::-1]).T]

    def groups(self, generators: Sequence[int]) -> IntArray:
        """Each run's group: its levels in these independent columns."""
        levels = self.space.levels(np.array(generators, dtype=np.int64))
        return np.asarray((levels @ self.space.units[: len(generators)])[self.place])

    def least_confounding(
        self, count: int, protected: Sequence[Collection[int]], given: Sequence[int] = ()
    ) -> list[int] | None:
        """`count` more generators beside those `given`, or None if they would confound a further main effect.

        They spare the `protected` interactions, and then as many as can be of order 2, 3, ... (Sun, Wu and Chen, 1997).
        A beam search: each state holds, for every vector, the cost of confounding it along with those chosen so far.
        """
        space = self.space
        if count + len(given) >= space.dimension:
            return None if count else []
        costs, forbidden = self._costs(protected)
        if count + 1 == space.dimension:  # blocks this small leave no choice, and a greedy start would miss them
            varied = np.flatnonzero(space.levels(np.concatenate(self.main_effects)).all(axis=1))
            return space.basis(np.flatnonzero(space.levels(varied[:1]) == 0)) if len(varied) else None
        states = costs[space.add(space.span(given)[:, None], space.vectors[None])].sum(axis=0)[None]
        states[0, space.span(given)] = forbidden
        chosen, totals = np.empty((1, 0), dtype=np.int64), np.zeros(1, dtype=np.int64)
        width = max(BEAM_CELLS // space.size, 4 * space.dimension)
        for _ in range(count):
            states = np.minimum(states, forbidden)
            parents, vectors = _best_moves(states[:, space.directions], totals, forbidden, width)
            if not len(parents):
                return None
            vectors = space.directions[vectors]
            totals = totals[parents] + states[parents, vectors]
            shifts = space.add(space.multiples(vectors)[1:, :, None], space.vectors[None, None])
            states = np.minimum(states[parents] + states[parents[:, None], shifts].sum(axis=0), forbidden)
            np.put_along_axis(states, space.multiples(vectors).T, forbidden, axis=1)
            # States with the same costs in another order are alike in all but the factors' names.
            prints = ((states ^ states >> 17) * 0x5851F42D4C957F2D >> 13).sum(axis=1) + totals
            kept = np.sort(np.unique(prints, return_index=True)[1])
            states, totals, chosen = states[kept], totals[kept], np.column_stack([chosen[parents], vectors])[kept]
        return list(chosen[0].tolist())

    def _costs(self, protected: Sequence[Collection[int]]) -> tuple[IntArray, int]:
        """The cost of each vector, such that one loss outweighs all lesser ones together; and that of a main effect."""
        counts = self.alias_counts(LONGEST_WEIGHED)
        asked = np.zeros(self.space.size, dtype=np.int64)
        for factors in protected:
            asked[self.effects(factors)] = 1
        ranks = [asked, *counts[2:]]
        while math.prod(int(rank.sum()) + 1 for rank in ranks) * self.space.size >= 2**62:
            ranks.pop()
        costs, weight = np.zeros_like(asked), 1
        for rank in reversed(ranks):
            costs += weight * rank
            weight *= int(rank.sum()) + 1
        return np.where(counts[1] > 0, weight, costs), weight


def _best_moves(costs: IntArray, totals: IntArray, forbidden: int, width: int) -> tuple[IntArray, IntArray]:
    """The cheapest pairs of a state and a column. Where there are too many, equally costly ones take turns."""
    parents, columns = np.nonzero(costs < forbidden)
    reached = totals[parents] + costs[parents, columns]
    order = np.argsort(reached, kind="stable")
    if len(order) > width:
        turn = np.arange(len(order))
        fresh = np.append(True, (np.diff(reached[order]) != 0) | (np.diff(parents[order]) != 0))
        repeat = turn - np.maximum.accumulate(np.where(fresh, turn, 0))
        order = order[np.sort(np.argsort(repeat, kind="stable")[:width])]
    return parents[order], columns[order]
