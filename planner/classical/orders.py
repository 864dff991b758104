"""Every treatment in every block, in orders that are balanced for position and for carry-over (Williams, 1949).

Full balance takes a multiple of the number of treatments, or of twice that number when it is odd. Each consecutive set
of blocks balances the positions by itself, so a steady drift cancels too.
"""

from itertools import combinations

import numpy as np

from planner.classical.building.treatments import asked_blocks, in_blocks, treatments_by_block, treatments_of
from planner.layout import Layout, Promise
from studyspec.arrays import IntArray
from studyspec.progress import Progress
from studyspec.schema import key_error
from studyspec.study import Study
from studyspec.wording import listing

MOST_TREATMENTS = 100
MOST_SEARCHED_TREATMENTS = 15
SEARCH_STEPS = 300


def balanced_order(study: Study, rng: np.random.Generator, progress: Progress) -> Layout:
    count = len(treatments_of(study))
    if count > MOST_TREATMENTS or study.design.block_size not in (None, count):
        raise key_error(
            f"design.{'block_size' if study.design.block_size else 'type'}",
            f"balanced orders put all {count} treatments "
            f'in every block, and take {MOST_TREATMENTS} at most. For smaller blocks use type = "incomplete-block".',
        )
    cycle = count * (1 + count % 2)
    n_blocks = asked_blocks(study, count, cycle, complete=True)
    if n_blocks < 2:
        raise key_error(
            "design.blocks",
            f"one block cannot tell the treatments from their positions. At least 2 blocks "
            f"({2 * count} runs) are needed, and {cycle} balance.",
        )
    whole, rest = divmod(n_blocks, cycle)
    sets = [williams_orders(count)] * whole
    if rest:
        sets.append(_nearly_balanced(count, rest))
    squares = []
    for orders in sets:  # one Latin square after another, so that the positions balance early too
        labels = rng.permutation(count)
        squares += [rng.permutation(labels[square]) for square in np.split(orders, [count]) if len(square)]

    def balanced(layout: Layout) -> bool:
        orders = treatments_by_block(layout, count)
        positions, follows = _tallies(orders, count)
        complete = (np.sort(orders, axis=1) == np.arange(count)).all()
        return bool(complete and np.ptp(positions) <= bool(n_blocks % count) and (rest or not np.ptp(follows)))

    return in_blocks(
        study,
        f"{'Williams' if count > 2 else 'Balanced'} orders of {count} treatments",
        np.vstack(squares),
        _remarks(study, count, n_blocks, cycle),
        Promise("the orders are balanced for position and carry-over", balanced),
        ordered=True,
    )


def williams_orders(count: int) -> IntArray:
    """The shifts of 0, 1, −1, 2, −2, ...; for an odd count, their mirror images too."""
    turn = np.arange(count)
    square = (turn[:, None] + (turn + 1) // 2 * (-1) ** (turn + 1)) % count
    return np.vstack([square, square[:, ::-1]]) if count % 2 else square


def _nearly_balanced(count: int, n_blocks: int) -> IntArray:
    """Part of a cycle: positions as even as can be, and then carry-over as even as a short search finds."""
    orders = williams_orders(count)[:n_blocks]
    if count % 2 == 0 or count > MOST_SEARCHED_TREATMENTS:  # for an even count, no pair follows twice as it is
        return orders
    rng, places = np.random.default_rng(0), list(combinations(range(count), 2))
    best, least = orders, _unevenness(orders, count)
    cost = least
    for _ in range(SEARCH_STEPS):
        if least[0] <= 1:
            break
        # Swapping two positions in a chain of orders, within one Latin rectangle, keeps the positions balanced.
        trial, row = orders.copy(), int(rng.integers(n_blocks))
        first, second = places[rng.integers(len(places))]
        start = row // count * count
        chain = [row]
        for near, far in ((first, second), (second, first)):
            at = row
            while len(hits := np.flatnonzero(orders[start : start + count, near] == orders[at, far])):
                if (at := start + int(hits[0])) in chain:
                    break
                chain.append(at)
        trial[np.ix_(chain, [first, second])] = orders[np.ix_(chain, [second, first])]
        if (found := _unevenness(trial, count))[1] <= cost[1] + 2:
            orders, cost = trial, found
        if found < least:
            best, least = trial, found
    return best


def _unevenness(orders: IntArray, count: int) -> tuple[int, int]:
    follows = _tallies(orders, count)[1]
    return int(np.ptp(follows)), int((follows**2).sum())


def _tallies(orders: IntArray, count: int) -> tuple[IntArray, IntArray]:
    """How often each treatment takes each position, and how often each follows each other one."""
    positions = np.bincount((orders * count + np.arange(count)).ravel(), minlength=count**2)
    follows = np.bincount((orders[:, :-1] * count + orders[:, 1:]).ravel(), minlength=count**2)
    return positions, np.delete(follows, np.arange(count) * (count + 1))


def _remarks(study: Study, count: int, n_blocks: int, cycle: int) -> list[str]:
    name = study.design.block_name
    through_time = (
        f"The positions also balance within {name} 1 to {count}, {count + 1} to {2 * count} and so on, "
        "so a steady drift cancels. Keep to the order of the sheet."
    )
    if n_blocks % cycle == 0:
        balance = "Each treatment takes each position equally often, and directly follows each other one equally often."
    else:
        below = n_blocks // cycle * cycle
        exact = "positions balance, but not which treatment follows which" if n_blocks % count == 0 else ""
        balance = (
            f"In {n_blocks} blocks the {exact or 'orders cannot be balanced exactly; these come close'}. "
            f"Any multiple of {cycle} would balance, such as {listing(filter(None, (below, below + cycle)), 'or')}."
        )
    return [balance, through_time] if n_blocks >= 2 * count else [balance]
