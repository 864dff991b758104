"""Two-level screening designs in any multiple of four runs (Plackett and Burman, 1946).

Every such size up to 100 is built but 92, and most beyond. No main effect is wholly aliased with an interaction, except
where it must be: 3 factors in 4 runs, 5 to 7 in 8, and 15 in 16.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from planner.classical.building.assembly import Base, smallest, wrong_runs
from planner.classical.building.models import asked_model
from planner.classical.building.settings import at_levels
from planner.classical.combinatorics.matrices import LARGEST_ORDER, hadamard
from planner.classical.combinatorics.projection import least_aliased
from planner.layout import Layout
from planner.verification import balanced_in_pairs
from studyspec.arrays import IntArray
from studyspec.progress import Progress
from studyspec.study import Study

MOST_CHECKED_FACTORS = 130


def plackett_burman(study: Study, rng: np.random.Generator, progress: Progress) -> Layout:
    count, asked = len(study.factors), study.design.runs

    def sizes(least: int) -> Iterator[int]:
        first = max(least, count + 1)
        return (size for size in range(first + -first % 4, LARGEST_ORDER + 1, 4) if hadamard(size) is not None)

    if asked and asked != next(sizes(asked), None):
        near = islice(sizes(min(asked, LARGEST_ORDER) - 8), 5)
        raise wrong_runs(study, f"a Plackett-Burman design for {count} factors", sorted({next(sizes(0)), *near}))
    model = asked_model(study)
    least = model.width if model and model.width <= LARGEST_ORDER else 0
    return smallest(study, rng, (_base(study, size) for size in ([asked] if asked else sizes(least))))


def _base(study: Study, n_runs: int) -> Base:
    levels = screening_array(n_runs, len(study.factors))
    return Base(
        title=f"Plackett-Burman, {n_runs}-run array",
        points=at_levels(study, levels),
        remarks=_remarks(levels),
        promises=(balanced_in_pairs(n_runs),),
    )


def screening_array(n_runs: int, count: int) -> IntArray:
    """Columns of a Hadamard matrix. Where half the runs would do, their fold-over frees the main effects."""
    if count <= n_runs // 2 and (half := hadamard(n_runs // 2)) is not None:
        signs = np.vstack([half, -half])
    elif (matrix := hadamard(n_runs)) is not None:
        signs = matrix[:, 1 : 15 if n_runs == 16 and count < 15 else None]
    else:
        raise ValueError(f"No Hadamard matrix of order {n_runs} is known here.")
    return least_aliased((signs > 0).astype(np.int64), [2] * count)[0]


def _remarks(levels: IntArray) -> list[str]:
    if not 3 <= levels.shape[1] <= MOST_CHECKED_FACTORS:
        return []
    signs = 2.0 * levels - 1
    largest = max(np.abs((signs.T * column) @ signs).max() for column in signs.T) / len(signs)
    if largest == 0:
        return ["Main effects are clear of each other and of all two-factor interactions."]
    if largest == 1:
        return [
            "In so few runs, some main effects cannot be told from two-factor interactions. "
            f"With runs = {len(signs) + (8 if len(signs) == 4 else 4)}, none would be wholly confounded."
        ]
    return [
        "This design screens for main effects. A two-factor interaction can leak into other factors' effects, "
        f"by at most {largest:.0%} of its size, so confirm what it finds."
    ]
