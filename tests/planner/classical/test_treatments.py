from collections import Counter
from itertools import combinations, pairwise

import numpy as np
import pytest

from planner.classical.combinatorics.seed_table import BLOCK_DESIGNS
from studyspec.errors import DoeplanError

# The fewest blocks that the counting conditions and Fisher's inequality allow; (15, 5) in 21 blocks does not exist.
SMALLEST = {
    (4, 2): 6, (5, 3): 10, (6, 3): 10, (6, 4): 15, (7, 3): 7, (7, 4): 7, (8, 4): 14, (9, 3): 12, (9, 4): 18, (9, 6): 12,
    (10, 3): 30, (10, 4): 15, (10, 5): 18, (11, 5): 11, (12, 6): 22, (13, 3): 26, (13, 4): 13, (15, 3): 35,
    (15, 5): 42, (16, 4): 20, (16, 6): 16, (19, 9): 19, (21, 5): 21, (25, 4): 50, (31, 6): 31, (49, 7): 56,
}  # fmt: skip


def orders(measure, design):
    return [block[:, 0].astype(int).tolist() for block in measure.blocks(design)]


@pytest.mark.parametrize(
    ("count", "order"), [(3, 2), (3, 6), *((4, n) for n in (3, 4, 5, 8, 9, 10, 12, 14, 18, 22, 26))]
)
def test_any_two_factors_of_a_square_meet_once(planned, count, order):
    points = planned([order] * count, "latin-square").runs.points
    assert len(points) == order**2
    assert all(len(set(zip(a, b, strict=True))) == order**2 for a, b in combinations(points.T, 2))


def test_eulers_officers_are_refused(planned):
    with pytest.raises(DoeplanError, match="none exists of order 6"):
        planned([6] * 4, "latin-square")


@pytest.mark.parametrize(("count", "size"), sorted({*SMALLEST, *BLOCK_DESIGNS}))
def test_each_pair_of_treatments_meets_equally_often(planned, measure, count, size):
    blocks = orders(measure, planned([count], "incomplete-block", block_size=size))
    meetings = Counter(pair for block in blocks for pair in combinations(sorted(set(block)), 2))
    assert set(meetings.values()) == {len(blocks) * size * (size - 1) / (count * (count - 1))}
    assert len(blocks) == SMALLEST.get((count, size), len(blocks))


def test_blocks_that_cannot_balance_come_close_and_say_which_can(planned, measure):
    design = planned([7], "incomplete-block", block_size=3, blocks=8)
    incidence = np.array([np.bincount(block[:, 0].astype(int), minlength=7) for block in measure.blocks(design)])
    assert set((incidence.T @ incidence)[np.triu_indices(7, 1)]) == {1, 2}  # 24 meetings of 21 pairs
    assert "7, 14 or 21 blocks" in design.remarks[0]


def test_typing_orders_balance_within_each_pair_of_manuscripts(planned, measure):
    drawn = set()
    for seed in range(60):
        first = [order[0] for order in orders(measure, planned([2], "balanced-order", blocks=6, seed=seed))]
        assert np.reshape(first, (3, 2)).sum(axis=1).tolist() == [1, 1, 1]
        drawn.add(tuple(first))
    assert len(drawn) == 2**3


@pytest.mark.parametrize(("count", "n_blocks"), [(3, 6), (4, 4), (4, 12), (5, 10), (6, 6), (7, 14)])
def test_williams_orders_balance_position_and_carry_over(planned, measure, count, n_blocks):
    design = planned([count], "balanced-order", blocks=n_blocks)
    table = np.array(orders(measure, design))
    assert design.runs.position.tolist() == list(range(1, count + 1)) * n_blocks
    assert (np.sort(table.reshape(-1, count, count), axis=1) == np.arange(count)[:, None]).all()
    follows = Counter(pair for order in table.tolist() for pair in pairwise(order))
    assert list(follows.values()) == [n_blocks // count] * count * (count - 1)


@pytest.mark.parametrize(
    ("count", "n_blocks", "advice"), [(2, 5, "4 or 6"), (4, 6, "4 or 8"), (5, 7, "10"), (3, 11, "6 or 12")]
)
def test_other_numbers_of_blocks_come_within_one_of_balance(planned, measure, count, n_blocks, advice):
    design = planned([count], "balanced-order", blocks=n_blocks)
    table = orders(measure, design)
    assert all(np.ptp(np.bincount(column, minlength=count)) <= 1 for column in np.transpose(table))
    assert max(Counter(pair for order in table for pair in pairwise(order)).values()) == n_blocks // count + 1
    assert f"such as {advice}." in design.remarks[0]
