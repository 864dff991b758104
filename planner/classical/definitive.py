"""Definitive screening designs (Jones and Nachtsheim, 2011) from conference matrices (Xiao, Lin and Bai, 2012)."""

import numpy as np

from planner.classical.assembly import Base, assemble, wrong_runs
from planner.classical.matrices import LARGEST_ORDER, conference
from planner.classical.settings import LEEWAY, placed
from planner.layout import Layout, Promise
from studyspec.arrays import Array, BoolArray
from studyspec.errors import DoeplanError
from studyspec.progress import Progress
from studyspec.study import Study
from studyspec.wording import listing

LEAST_FACTORS = 3


def definitive_screening(study: Study, rng: np.random.Generator, progress: Progress) -> Layout:
    two_level = _two_level(study)
    count, n_centre = len(two_level), 2 if two_level.any() else 1
    matrix = _conference(study, n_centre)
    order = len(matrix)
    # The conference matrix's first column has all one sign, which is harmless once it is folded over.
    half = np.vstack([matrix[:, :count], np.zeros(count)])
    _fill_zeros(half, two_level)
    coded = np.vstack([half, -half[: order + n_centre - 1]])
    remarks = [
        "Main effects are clear of all two-factor interactions and of curvature, and each factor's curvature shows."
    ]
    if names := [name for name, flag in zip(study.factors, two_level, strict=True) if flag]:
        remarks.append(f"With only two levels of {listing(names)}, the main effects are very slightly correlated.")
    if order < count + 2:
        larger = next(size for size in range(order + 2, 2 * order + 4, 2) if conference(size) is not None)
        remarks.append(
            f"runs = {2 * larger + n_centre} would measure the noise, and make it easier to tell what is real."
        )
    base = Base(
        title=f"Definitive screening, {count} factors in {len(coded)} runs",
        points=placed(study, coded),
        remarks=remarks,
        units=np.arange(len(coded)) % (order + 1),  # mirror images in one block keep it off the main effects
        promises=(_definitive(len(coded), ~two_level),),
    )
    return assemble(study, rng, base)


def _two_level(study: Study) -> BoolArray:
    for name, factor in study.factors.items():
        if factor.categorical and len(factor.levels) > 2:
            raise DoeplanError(
                f"factors.{name}.levels: definitive screening takes two labels at most, and {name} has "
                f'{len(factor.levels)}. Use type = "optimal" or "orthogonal-array".'
            )
    two_level = np.array([factor.n_settings == 2 for factor in study.factors.values()])
    if len(two_level) < LEAST_FACTORS or two_level.all():
        raise DoeplanError(
            f"design.type: definitive screening needs {LEAST_FACTORS} factors or more, and one of them with a middle "
            'setting. Use type = "factorial", "fractional" or "central-composite".'
        )
    return two_level


def _conference(study: Study, n_centre: int) -> Array:
    """The smallest matrix, or the larger one that `runs` asks for: its unused columns give the extra runs."""
    count, asked = len(study.factors), study.design.runs
    least = next(matrix for order in range(count, LARGEST_ORDER) if (matrix := conference(order)) is not None)
    if asked is None:
        return least
    order, odd = divmod(asked - n_centre, 2)
    if odd or order < count or (matrix := conference(order)) is None:
        near = [size for size in range(max(count, order - 6), order + 7) if conference(size) is not None]
        sizes = [2 * size + n_centre for size in sorted({len(least), *near})]
        raise wrong_runs(study, f"definitive screening of these {count} factors", sizes)
    return matrix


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
