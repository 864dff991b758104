"""The three-level designs of Box and Behnken (1960), for 3 to 7 factors, with their orthogonal blocks.

They have 12, 24, 40, 48 and 56 runs. The blocks are 3 for four factors, and 2 for five to seven.
"""

from itertools import combinations

import numpy as np

from planner.classical.building.assembly import Base, assemble, centres_within_runs, chosen_size
from planner.classical.building.settings import all_combinations
from planner.classical.building.surface import Surface
from planner.layout import Layout
from studyspec.arrays import Array, IntArray
from studyspec.progress import Progress
from studyspec.schema import key_error
from studyspec.study import Study

CENTRE_POINTS = {3: 3, 4: 3, 5: 6, 6: 6, 7: 6}
ORTHOGONAL_BLOCKS = {4: 3, 5: 2, 6: 2, 7: 2}


def box_behnken(study: Study, rng: np.random.Generator, progress: Progress) -> Layout:
    surface = Surface(study)
    count, copies = len(surface.names), len(surface.outer)
    if count not in CENTRE_POINTS:
        raise key_error(
            "design.type",
            f"a Box-Behnken design takes 3 to 7 numeric factors with a middle setting, and there are "
            f'{count}. Use type = "central-composite" or "optimal".',
        )
    coded, block = _edges(count)
    study = centres_within_runs(study, [len(coded) * copies])
    chosen_size(study, f"a Box-Behnken design in {count} factors", [len(coded) * copies])
    if study.design.center_points == 0 and study.design.model is None:
        raise key_error(
            "design.center_points",
            "without a centre point, a Box-Behnken design cannot measure curvature. Use 1 or more, or remove this key.",
        )
    remarks = ["No run has all factors at their extremes, so predictions in the corners are the least sure."]
    if count in ORTHOGONAL_BLOCKS and ORTHOGONAL_BLOCKS[count] * study.design.replicates % (study.design.n_blocks or 1):
        remarks.append(f"With blocks = {ORTHOGONAL_BLOCKS[count]}, the blocks would be clear of every effect.")
    base = Base(
        title=f"Box-Behnken, {count} factors",
        points=surface.points(coded),
        richest_model="quadratic",
        remarks=[*remarks, *surface.remarks],
        published_blocks=lambda parts: np.tile(block, copies) if parts == ORTHOGONAL_BLOCKS.get(count) else None,
        centre_points=-(-CENTRE_POINTS[count] // copies) * copies,
        promises=(surface.symmetric(len(coded) * copies),),
    )
    return assemble(study, rng, base)


def _edges(count: int) -> tuple[Array, IntArray]:
    """A two-level factorial in each small group of factors, with the others at 0; and each run's block."""
    cyclic = [tuple((start + shift) % count for shift in (0, 1, 3)) for start in range(count)]
    groups = cyclic if count > 5 else list(combinations(range(count), 2))
    signs = 2.0 * all_combinations([2] * len(groups[0])) - 1
    coded = np.zeros((len(groups), len(signs), count))
    for runs, group in zip(coded, groups, strict=True):
        runs[:, group] = signs
    if count > 5:  # half fractions of each group
        block = np.tile(signs.prod(axis=1) > 0, len(groups)).astype(np.int64)
    else:  # each block holds each factor equally often
        block = np.repeat([(a ^ b) - 1 if count == 4 else int(b - a in (2, 3)) for a, b in groups], len(signs))
    return coded.reshape(-1, count), block
