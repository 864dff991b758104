"""Points that lie far apart: Latin hypercubes for a box, and a choice among candidates for any other region."""

import math
from collections.abc import Sequence

import numpy as np

from studyspec.arrays import Array, BoolArray, IntArray
from studyspec.progress import Progress

MOST_SWAPPED_RUNS = 2000  # above this the lattice stands as it is
LATTICE_CELLS = 2_000_000
SWAP_CELLS = 6000
LEAST_STEPS = 250


def latin_hypercube(settings: Sequence[Array], rng: np.random.Generator, progress: Progress) -> IntArray:
    """For each factor, an order of its `settings` (one for each run, from 0 to 1) that keeps the runs far apart."""
    table = np.column_stack(settings)
    n_runs, count = table.shape
    ranks = rng.permuted(np.tile(np.arange(n_runs), (count, 1)), axis=1).T
    if count == 1:
        return ranks
    if n_runs >= 8 * count**2 or n_runs > MOST_SWAPPED_RUNS:  # with fewer runs, swaps from a random start do better
        ranks = _lattice(n_runs, count, rng)
    return _swapped(table, ranks, rng, progress) if n_runs <= MOST_SWAPPED_RUNS else ranks


def _lattice(n_runs: int, count: int, rng: np.random.Generator) -> IntArray:
    """The best of many good-lattice-point sets, by the least distance around the torus, shifted at random."""
    turn = np.arange(n_runs)
    units = turn[np.gcd(turn, n_runs) == 1]
    generators = rng.choice(units, (min(400, max(4, LATTICE_CELLS // (n_runs * count))), count))
    gaps = turn[1 : n_runs // 2 + 1, None, None] * generators % n_runs
    least = (np.minimum(gaps, n_runs - gaps) ** 2).sum(axis=2).min(axis=0)
    return np.asarray((turn[:, None] * generators[least.argmax()] + rng.integers(n_runs, size=count)) % n_runs)


def _swapped(table: Array, ranks: IntArray, rng: np.random.Generator, progress: Progress) -> IntArray:
    """Lowers the sum of distance^−16 (Morris and Mitchell, 1995) by swaps between a crowded run and the others."""
    n_runs, count = table.shape
    points = np.take_along_axis(table, ranks, axis=0)
    lengths = (points**2).sum(axis=1)
    squared = lengths[:, None] + lengths - 2 * points @ points.T
    np.fill_diagonal(squared, np.inf)
    typical = max(float(np.median(squared.min(axis=1))), 1e-6)

    def energy(values: Array) -> Array:
        near = typical / np.maximum(values, 1e-3 * typical)
        for _ in range(3):
            near *= near
        return near

    crowding = energy(squared).sum(axis=1)
    width = min(n_runs, max(12, SWAP_CELLS // n_runs))
    steps = LEAST_STEPS + min(n_runs * math.isqrt(4 * count), 4000)
    for step, (chance, column) in enumerate(zip(rng.random(steps), rng.integers(count, size=steps), strict=True)):
        if step % 1000 == 999:
            progress("Spreading the runs", step / steps)
        weights = np.cumsum(crowding * crowding)
        run = int(weights.searchsorted(chance * weights[-1]))
        # Swaps with near neighbours in this factor disturb least; small designs can afford to try them all.
        values = points[:, column]
        others = np.argpartition(np.abs(ranks[:, column] - ranks[run, column]), width - 1)[:width]
        shift = (values[others, None] - values) ** 2 - (values[run] - values) ** 2
        shift[np.arange(width), others] = shift[:, run] = 0
        mine, theirs = squared[run] + shift, squared[others] - shift
        change = (energy(mine) + energy(theirs)).sum(axis=1) - crowding[others] - crowding[run]
        change[others == run] = np.inf
        if change[best := change.argmin()] < 0.2 * crowding.mean() * (1 - 1.5 * step / steps) * (1.5 * step < steps):
            pair, rows = [run, others[best]], np.array([mine[best], theirs[best]])
            after = energy(rows)
            crowding += (after - energy(squared[pair])).sum(axis=0)
            crowding[pair] = after.sum(axis=1)
            squared[pair], squared[:, pair] = rows, rows.T
            points[pair, column], ranks[pair, column] = points[pair[::-1], column], ranks[pair[::-1], column]
    return ranks


def farthest_points(candidates: Array, count: int, ranges: BoolArray) -> list[int]:
    """Rows that lie far apart and share no value of the `ranges`; fewer if the candidates run out.

    In the other columns, a level that is already ahead makes a row count as nearer than it is.
    """
    distance = ((candidates - candidates.mean(axis=0)) ** 2).sum(axis=1) + 1
    uses = np.zeros((len(candidates), np.count_nonzero(~ranges)))
    chosen: list[int] = []
    while len(chosen) < count and distance.any():
        ahead = (uses - uses.min(axis=0)).sum(axis=1)
        row = int((distance / (1 + ahead) ** 2).argmax())
        gaps = candidates - candidates[row]
        to_new = np.einsum("ij,ij->i", gaps, gaps) * gaps[:, ranges].all(axis=1)
        distance = np.minimum(distance, to_new) if chosen else to_new
        uses += gaps[:, ~ranges] == 0
        chosen.append(row)
    return chosen
