"""Definitive screening designs (Jones and Nachtsheim, 2011) from conference matrices (Xiao, Lin and Bai, 2012).

They take 3 factors or more. An odd number uses the design of the next even one, and 21 or 22 that of 24. The design has
one centre run, or two with two-level factors; the study's centre points come on top.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from planner.classical.building.assembly import Base, chosen_size, smallest
from planner.classical.building.settings import LEEWAY, placed
from planner.classical.combinatorics.matrices import LARGEST_ORDER, conference
from planner.layout import Layout, Promise
from studyspec.arrays import Array, BoolArray
from studyspec.progress import Progress
from studyspec.schema import key_error
from studyspec.study import Study
from studyspec.wording import listing

LEAST_FACTORS = 3


def definitive_screening(study: Study, rng: np.random.Generator, progress: Progress) -> Layout:
    two_level = _two_level(study)
    n_centre, asked = 2 if two_level.any() else 1, study.design.runs
    matrices = _conferences(len(two_level))
    if asked:
        order = min((asked - n_centre) // 2, LARGEST_ORDER)
        near = list(islice(_conferences(max(len(two_level), order - 4)), 5))
        sizes = sorted({2 * len(matrix) + n_centre for matrix in [next(matrices), *near]})
        chosen_size(study, f"definitive screening of these {len(two_level)} factors", sizes)
        matrices = islice(_conferences(order), 1)
    return smallest(study, rng, (_base(study, matrix, two_level, n_centre) for matrix in matrices))


def _conferences(least: int) -> Iterator[Array]:
    """Matrices of rising order. The unused columns of a larger one give the extra runs."""
    return (matrix for order in range(least, LARGEST_ORDER + 1) if (matrix := conference(order)) is not None)


def _base(study: Study, matrix: Array, two_level: BoolArray, n_centre: int) -> Base:
    order, count = len(matrix), len(two_level)
    half = np.vstack([matrix[:, :count], np.zeros(count)])
    _fill_zeros(half, two_level)
    coded = np.vstack([half, -half[: order + n_centre - 1]])
    remarks = ["Main effects are clear of all two-factor interactions and of curvature."]
    if names := [name for name, flag in zip(study.factors, two_level, strict=True) if flag]:
        remarks.append(f"With only two levels of {listing(names)}, the main effects are slightly correlated.")
    if order < count + 2:
        larger = 2 * len(next(_conferences(order + 1))) + n_centre
        remarks.append(f"runs = {larger} would measure the noise, and make it easier to tell what is real.")
    if (n_blocks := study.design.n_blocks or 1) > 1 and not study.design.center_points:
        remarks.append(f"center_points = {n_blocks - 1} would keep a difference between blocks apart from curvature.")
    return Base(
        title=f"Definitive screening, {count} factors",
        points=placed(study, coded),
        remarks=remarks,
        units=np.arange(len(coded)) % (order + 1),  # mirror images in one block keep it off the main effects
        promises=(_definitive(len(coded), ~two_level),),
    )


def _two_level(study: Study) -> BoolArray:
    for name, factor in study.factors.items():
        if factor.categorical and len(factor.levels) > 2:
            raise key_error(
                f"factors.{name}.levels",
                f"definitive screening takes two labels at most, and {name} has "
                f'{len(factor.levels)}. Use type = "optimal" or "orthogonal-array".',
            )
    two_level = np.array([factor.n_settings == 2 for factor in study.factors.values()])
    if len(two_level) < LEAST_FACTORS or two_level.all():
        raise key_error(
            "design.type",
            f"definitive screening needs {LEAST_FACTORS} factors or more, and one of them with a middle "
            'setting. Use type = "factorial", "fractional" or "central-composite".',
        )
    return two_level


def _fill_zeros(half: Array, two_level: BoolArray) -> None:
    """Gives two-level factors signs for their zeros, to the largest determinant (Jones and Nachtsheim, 2013)."""
    cells = np.argwhere((half == 0) & two_level)
    half[(half == 0) & two_level] = 1
    improved = bool(len(cells))
    while improved:
        improved, inverse = False, np.linalg.inv(half.T @ half)
        for row, column in cells:
            old, new = half[row], half[row] * np.where(np.arange(half.shape[1]) == column, -1, 1)
            ratio = (1 + new @ inverse @ new) * (1 - old @ inverse @ old) + (new @ inverse @ old) ** 2
            if ratio > 1 + 1e-9:
                half[row] = new
                improved, inverse = True, np.linalg.inv(half.T @ half)


def _definitive(n_runs: int, three_level: BoolArray) -> Promise:
    """Runs in mirror pairs clear the main effects of every second-order term."""

    def holds(layout: Layout) -> bool:
        factors = layout.model.factors.values()
        coded = np.hstack([f.code(values) for f, values in zip(factors, layout.points[:n_runs].T, strict=True)])
        coded = 2 * (coded - coded.min(axis=0)) / np.ptp(coded, axis=0) - 1
        mirrored = coded[: n_runs // 2] + coded[-(n_runs // 2) :]
        products = coded[:, three_level].T @ coded[:, three_level]
        return bool(np.abs(mirrored).max() <= 2 * LEEWAY and np.abs(np.triu(products, 1)).max() <= LEEWAY)

    return Promise("main effects are clear of each other and of second-order effects", holds)
