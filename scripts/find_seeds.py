"""Finds the small combinatorial objects that have no simple formula, and writes them to the seed table.

Run `python scripts/find_seeds.py`; it takes under a minute. Every search is a depth-first one over a list of
candidates, with a limit on its steps. Whatever is built from a seed is verified again when it is planned.
"""

import math
from collections.abc import Callable, Iterator
from itertools import combinations, count, islice, permutations, product
from pathlib import Path

import numpy as np

from studyspec.arrays import BoolArray, IntArray

TABLE = Path(__file__).parents[1] / "planner" / "classical" / "combinatorics" / "seed_table.py"
HEADER = '"""Seeds of arrays, squares and block designs. Written by scripts/find_seeds.py: do not edit."""\n\n'
rng = np.random.default_rng(0)


def clique(candidates: IntArray, agrees: Callable[[IntArray, IntArray], BoolArray], size: int) -> list[IntArray]:
    """The most rows found, up to `size`, that all agree with each other."""

    def grown(chosen: list[IntArray], rest: IntArray) -> Iterator[list[IntArray]]:
        yield chosen
        for at in range(len(rest) + len(chosen) + 1 - size):
            yield from grown([*chosen, rest[at]], rest[at + 1 :][agrees(rest[at + 1 :], rest[at])])

    best: list[IntArray] = []
    for _ in range(40):
        for found in islice(grown([], rng.permutation(candidates)), 3000):
            if len(found) == size:
                return found
            best = max(best, found, key=len)
    return best


def digits(rows: list[IntArray]) -> str:
    return " ".join("".join(map(str, row)) for row in rows)


def difference_scheme(rows: int, levels: int) -> str:
    """Columns whose differences take each value modulo `levels` equally often; the first is all zeros."""

    def even(rest: IntArray, column: IntArray) -> BoolArray:
        differences = (rest - column) % levels
        return np.asarray(((differences[:, :, None] == np.arange(levels)).sum(axis=1) == rows // levels).all(axis=1))

    columns = np.zeros((1, 1), dtype=np.int64)
    for _ in range(rows - 1):
        columns = np.vstack([np.insert(columns, columns.shape[1], value, axis=1) for value in range(levels)])
        columns = columns[(columns == columns[:, -1:]).sum(axis=1) <= rows // levels]
    return digits([np.zeros(rows, dtype=int), *clique(columns, even, rows - 1)])


def two_level_columns(first: int, second: int, crossed: bool, size: int) -> str:
    """Columns orthogonal to each other and to a factor of `first` levels, and to one of `second` if `crossed`."""
    halves = np.array([row for row in product((0, 1), repeat=second) if sum(row) == second // 2], dtype=np.int8)
    columns = halves[halves[:, 0] == 0]
    for done in range(2, first + 1):
        columns = np.hstack([np.repeat(columns, len(halves), axis=0), np.tile(halves, (len(columns), 1))])
        if crossed:
            ones = columns.reshape(-1, done, second).sum(axis=1)
            columns = columns[(np.maximum(ones, done - ones) <= first // 2).all(axis=1)]
    return digits(clique(columns, lambda rest, column: (rest != column).sum(axis=1) * 2 == len(column), size))


def quasi_difference(order: int) -> str:
    """Base columns of a quasi-difference matrix modulo order − 3, whose four rows are taken in every rotation.

    Each column is 0 and three more entries, or two and a blank.
    """
    modulus = order - 3
    pools = {}
    for length in (2, 3):
        entries = np.array(list(permutations(range(1, modulus), length)))
        full = np.insert(entries, 0, 0, axis=1)
        beside = (np.roll(full, -1, axis=1) - full)[:, : 2 * length - 2] % modulus
        across = (full[:, 2:] - full[:, :-2]) % modulus
        masks = (1 << np.hstack([beside, modulus + np.minimum(across, modulus - across)])).sum(axis=1)
        distinct = np.bitwise_count(masks) == 3 * (length - 1)
        pools[length] = np.column_stack([masks, entries])[distinct]
    while True:
        chosen, used = [], 0
        for length in [3] * ((modulus - 7) // 4) + [2] * 3:
            if not len(fitting := pools[length][pools[length][:, 0] & used == 0]):
                break
            mask, *entries = rng.choice(fitting)
            chosen.append(",".join(map(str, entries)))
            used |= mask
        else:
            return " ".join(chosen)


def base_blocks(treatments: int, size: int, meetings: int, cycle: int) -> list[int] | None:
    """Blocks, as bit masks, whose orbits under cycles of that length make a balanced design (Kramer and Mesner)."""
    moved = treatments // cycle * cycle
    image = np.array([at // cycle * cycle + (at + 1) % cycle if at < moved else at for at in range(treatments)])

    def orbits(length: int) -> tuple[IntArray, IntArray]:
        sets, masks = np.array(list(combinations(range(treatments), length))), []
        for _ in range(cycle):
            masks.append((1 << sets).sum(axis=1))
            sets = image[sets]
        return np.min(masks, axis=0), cycle // (np.array(masks) == masks[0]).sum(axis=0)

    pair_orbit, pair_length = orbits(2)
    blocks, first = np.unique((found := orbits(size))[0], return_index=True)
    pairs = np.array([(1 << a) + (1 << b) for a, b in combinations(range(treatments), 2)])
    kinds = pair_orbit[:, None] == np.unique(pair_orbit)
    covers = (blocks[:, None] & pairs == pairs) @ (kinds / pair_length[:, None]) * found[1][first, None]
    covers, first = np.unique(covers.round().astype(np.int8), axis=0, return_index=True)

    def completed(chosen: list[int], left: IntArray, rest: IntArray) -> Iterator[list[int] | None]:
        yield None if left.any() else chosen
        rest = rest[(covers[rest] <= left).all(axis=1)]
        ways = np.where(left > 0, np.count_nonzero(covers[rest], axis=0), len(rest) + 1)
        for at in rest[covers[rest, ways.argmin()] > 0]:
            yield from completed([*chosen, int(blocks[first[at]])], left - covers[at], rest)

    for _ in range(30):
        start = completed([], np.full(covers.shape[1], meetings, dtype=np.int8), rng.permutation(len(covers)))
        if solution := next(filter(None, islice(start, 400)), None):
            return solution
    return None


def block_design(treatments: int, size: int) -> str | None:
    """The cycle length and the base blocks of the smallest design found."""
    for meetings in islice(count(1), 120):
        repeats, left = divmod(meetings * (treatments - 1), size - 1)
        n_blocks, over = divmod(repeats * treatments, size)
        if n_blocks >= min(math.comb(treatments, size), 500):
            break
        if not (left or over or n_blocks < treatments):
            for cycle in range(treatments, 1, -1):
                if treatments % cycle <= 3 and (found := base_blocks(treatments, size, meetings, cycle)):
                    return " ".join([str(cycle), *(f"{block:x}" for block in found)])
    return None


def main() -> None:
    sizes = [(v, k) for v in range(6, 26) for k in range(3, 1 + (v // 2 if v <= 16 else 5))]
    mixed = [(3, 4, False, 4), (5, 4, False, 8), (7, 4, False, 11), (6, 4, True, 11), (6, 6, True, 10)]
    tables: dict[str, dict[object, str]] = {
        "By rows and levels: the columns of a difference scheme.\nDIFFERENCE_SCHEMES": {
            shape: difference_scheme(*shape) for shape in [(6, 3), (12, 3), (10, 5)]
        },
        "By runs and the levels of one or two crossed factors: two-level columns that go with them.\nMIXED_ARRAYS": {
            (a * b, (a, b)[: 1 + crossed]): two_level_columns(a, b, crossed, size) for a, b, crossed, size in mixed
        },
        "By order: base columns of a quasi-difference matrix, without their leading 0.\nQUASI_DIFFERENCES": {
            order: quasi_difference(order) for order in (10, 14, 18, 22, 26)
        },
        "By treatments and block size: the cycle length, then the base blocks as hexadecimal masks.\nBLOCK_DESIGNS": {
            size: found for size in sizes if (found := block_design(*size))
        },
    }
    parts = [
        f"# {title} = {{\n" + "".join(f'    {key}: "{value}",\n' for key, value in table.items()) + "}\n"
        for title, table in tables.items()
    ]
    TABLE.write_text(HEADER + "# ruff: noqa: E501\n\n" + "\n".join(parts), encoding="utf-8")


if __name__ == "__main__":
    main()
