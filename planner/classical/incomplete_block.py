"""Balanced incomplete blocks: each pair of treatments shares a block equally often.

Designs are known here for any block size up to 16 treatments, for nearly all blocks of 3 to 5 up to 25 treatments, and
for the planes and Hadamard designs beyond. The optimal search brings any other number of blocks near to balance.
"""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from planner.classical.building.treatments import asked_blocks, in_blocks, treatments_by_block, treatments_of
from planner.classical.combinatorics.galois import field, is_prime_power
from planner.classical.combinatorics.matrices import hadamard
from planner.classical.combinatorics.seed_table import BLOCK_DESIGNS
from planner.layout import Layout, Promise, Search
from studyspec.arrays import BoolArray
from studyspec.options import MOST_RUNS
from studyspec.progress import Progress
from studyspec.schema import key_error
from studyspec.study import Study
from studyspec.wording import counted, listing

MOST_TREATMENTS = 1000


def incomplete_block(study: Study, rng: np.random.Generator, progress: Progress) -> Layout | Search:
    count = len(treatments_of(study))
    size = _block_size(study, count)
    known = sorted(balanced_designs(count, size), key=len) if count <= MOST_TREATMENTS else []
    if not known and not (study.design.blocks or study.design.runs):
        raise key_error(
            "design.block_size",
            f"doeplan knows no balanced design of a workable size for {count} treatments in blocks "
            f"of {size}. Try another block_size, or give the number of blocks, to come as near to balance as can be.",
        )
    n_blocks = asked_blocks(study, size, len(known[0]) if known else count)
    design = next((design for design in reversed(known) if n_blocks % len(design) == 0), None)
    if design is None:
        why = f"{count} treatments in {n_blocks} blocks of {size} are not balanced exactly; these blocks come close."
        if sizes := sorted({len(design) * times for design in known for times in (1, 2, 3)})[:3]:
            why += f" {listing(sizes, 'or')} blocks would balance."
        model = study.design.model or "interactions"
        sized = study.with_design(runs=n_blocks * size, replicates=1, block_size=size, model=model, criterion="D")
        return Search(sized, why)
    members = np.nonzero(design)[1].reshape(-1, size)
    blocks = np.vstack([rng.permutation(count)[rng.permutation(members)] for _ in range(n_blocks // len(design))])
    repeats = n_blocks * size // count
    meetings = repeats * (size - 1) // (count - 1)
    remark = (
        f"Each treatment is run {repeats} times, and each pair shares a block {counted(meetings, 'time')}, "
        "so all comparisons are equally precise."
    )

    def balanced(layout: Layout) -> bool:
        incidence = np.zeros((n_blocks, count))
        np.put_along_axis(incidence, treatments_by_block(layout, size), 1, axis=1)
        return bool((incidence.T @ incidence == meetings + (repeats - meetings) * np.eye(count)).all())

    title = f"Balanced incomplete blocks, {count} treatments taken {size} at a time"
    return in_blocks(study, title, blocks, [remark], Promise("each pair shares a block equally often", balanced))


def _block_size(study: Study, count: int) -> int:
    design = study.design
    size, over = design.block_size, 0
    if size is None and design.runs and design.n_blocks:
        size, over = divmod(design.runs * design.replicates, design.n_blocks)
    if size is None or over:
        raise key_error("design.block_size", "is missing. Say how many runs fit in one block, as in block_size = 3.")
    if size >= count:
        raise key_error(
            "design.block_size",
            f"a block of {size} has room for all {count} treatments. Use type = "
            '"factorial" with as many replicates as blocks, or "balanced-order".',
        )
    if size < 2:
        raise key_error("design.block_size", "a block needs 2 runs to compare anything. Use 2 or more.")
    return size


def balanced_designs(count: int, size: int) -> Iterator[BoolArray]:
    """The designs known here, each as blocks by treatments."""
    if 2 * size > count:
        yield from (~design for design in balanced_designs(count, count - size))
        return
    if math.comb(count, size) * size <= MOST_RUNS:
        design = np.zeros((math.comb(count, size), count), dtype=bool)
        np.put_along_axis(design, np.array(list(combinations(range(count), size))), True, axis=1)
        yield design
    if (count, size) in BLOCK_DESIGNS:
        yield _developed(count, BLOCK_DESIGNS[count, size])
    if count == size**2 and is_prime_power(size):
        yield _affine_plane(size)
    if count == size**2 - size + 1 and is_prime_power(size - 1):  # parallel lines meet in a new point each
        horizon = np.repeat(np.eye(size, dtype=bool), size - 1, axis=0)
        yield np.vstack([np.hstack([_affine_plane(size - 1), horizon]), np.arange(count) >= count - size])
    if count == 2 * size + 1 > 3 and (signs := hadamard(count + 1)) is not None:
        yield (signs * signs[0])[1:, 1:] > 0
    if count == 2 * size > 2 and (signs := hadamard(count)) is not None:
        yield np.vstack([signs.T[1:] > 0, signs.T[1:] < 0])


def _developed(count: int, seed: str) -> BoolArray:
    """The orbits of the base blocks, where the treatments turn in cycles and the few left over stay."""
    length, *masks = seed.split()
    cycle, turn = int(length), np.arange(count)
    image = np.where(turn < count // cycle * cycle, turn // cycle * cycle + (turn + 1) % cycle, turn)
    blocks = []
    for mask in masks:
        orbit = [int(mask, 16) >> turn & 1 == 1]
        while ((following := orbit[-1][image]) != orbit[0]).any():
            orbit.append(following)
        blocks += orbit
    return np.array(blocks)


def _affine_plane(order: int) -> BoolArray:
    """The lines y = mx + c and x = c, with parallel ones next to each other."""
    sums, products = field(order)
    x, y = np.divmod(np.arange(order**2), order)
    intercepts = np.vstack([sums[products[:, x], y], x])
    return np.asarray(intercepts[:, None] == np.arange(order)[:, None]).reshape(-1, order**2)
