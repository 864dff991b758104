"""Finds the regular fractions of least aberration, and writes planner/classical/combinatorics/fraction_table.py.

Run `python scripts/find_fractions.py`; it takes under a minute.

A fraction is a set of directions in GF(s)^n. Sequentially minimizing the power sums of its runs' coincidences is
the same as minimizing aberration (Xu, 2003). A beam of the best sets is grown a column at a time and then shrunk
again, several times over. The beam is seeded with the designs whose projections are known to be best over
long ranges: the even design and the doubles of the 2^(5-1) (Butler, 2003; Xu and Cheng, 2008).
This is a search, not a proof.
"""

import textwrap
from pathlib import Path

import numpy as np

from planner.classical.combinatorics.galois import Space
from studyspec.arrays import Array, IntArray

TABLE = Path(__file__).parents[1] / "planner" / "classical" / "combinatorics" / "fraction_table.py"
MOST_FACTORS = {(2, 8): 40, (2, 9): 20}  # all other sizes go up to saturation
SIZES = [*((2, n) for n in range(2, 10)), *((3, n) for n in range(2, 6))]
BEAM = 400
SWEEPS = 3
HEADER = '''"""Regular fractions of least aberration. Written by scripts/find_fractions.py: do not edit.

For each number of runs s^n, one word for each number of factors from n + 1 up. Bit i of a word says that
`Space(s, n).directions[i]` is a column.
"""

# ruff: noqa: E501

FRACTIONS = {
'''


class Search:
    def __init__(self, space: Space) -> None:
        self.space = space
        self.zeros = space.zeros[np.ix_(space.directions, space.directions)]
        self.most = MOST_FACTORS.get((space.prime, space.dimension), len(self.zeros))
        self.rng = np.random.default_rng(0)
        self.beams: dict[int, Array] = {}
        for seed in self.seeds():
            self.beams[len(seed)] = np.isin(space.directions, seed)[None].astype(float)

    def seeds(self) -> list[IntArray]:
        space, vectors = self.space, self.space.vectors
        seeds = [space.directions]
        if space.prime == 2:
            seeds.append(vectors[space.digits.sum(axis=1) % 2 == 1])
            if space.dimension > 4:
                seeds.append(vectors[np.isin(vectors % 16, [1, 2, 4, 8, 15])])
        return [*seeds, space.units]

    def step(self, count: int, change: int) -> None:
        """Offers each design of `count` columns, with one column more or less, to the next beam."""
        designs, target = self.beams[count], count + change
        coincidences = (designs @ self.zeros).astype(int)
        centred = np.arange(-1, count + 2) - target // self.space.prime  # keeps the powers exact
        scores = np.array([*(centred**power for power in range(3, 8)), self.rng.integers(2**40, size=count + 3)], float)
        before, after = scores[:, coincidences + 1], scores[:, coincidences + 1 + change]
        parents, columns = np.nonzero(designs == (change < 0))
        keys = (before.sum(axis=2, keepdims=True) + (after - before) @ self.zeros)[:, parents, columns]
        found = designs[parents[kept := self.best(keys)]]
        found[np.arange(len(kept)), columns[kept]] += change
        found = np.vstack([found, self.beams.get(target, found[:0])])
        self.beams[target] = found[self.best(scores[:, (found @ self.zeros).astype(int) + 1].sum(axis=2))]

    def best(self, keys: Array) -> IntArray:
        """The best designs, a random one for each word-length pattern. The last key is the pattern's fingerprint."""
        order = self.rng.permutation(keys.shape[1])
        order = order[np.unique(keys[-1, order], return_index=True)[1]]
        return order[np.lexsort(keys[::-1, order])[:BEAM]]

    def words(self) -> list[str]:
        least = self.space.dimension
        for _ in range(SWEEPS):
            for count in range(least, self.most):
                self.step(count, 1)
            for count in range(max(size for size in self.beams if size <= 2 * self.most), least, -1):
                self.step(count, -1)
        designs = [min(self.beams[count][:40], key=self.power_sums) for count in range(least + 1, self.most + 1)]
        return [f"{sum(1 << int(bit) for bit in np.flatnonzero(design)):x}" for design in designs]

    def power_sums(self, design: Array) -> list[int]:
        coincidences = (design @ self.zeros).astype(int).tolist()
        return [sum(value**power for value in coincidences) for power in range(3, 16)]


def main() -> None:
    text = HEADER
    for prime, dimension in SIZES:
        words = " ".join(Search(Space(prime, dimension)).words())
        lines = textwrap.wrap(words, 120, initial_indent=" " * 8, subsequent_indent=" " * 8, break_long_words=False)
        text += "\n".join([f'    {prime**dimension}: """', *lines, '    """,\n'])
    TABLE.write_text(text + "}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
