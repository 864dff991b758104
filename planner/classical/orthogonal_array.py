"""The smallest orthogonal array for a study's factors; with noise factors, an inner and an outer array.

Arrays are built to fit the factors' levels, up to 256 runs. They include L8(2^4 × 4), L12(2^4 × 3), L16(4^5) and its
mixed forms, L18(2 × 3^7), L18(3^6 × 6), L25, L27, L32(2 × 4^9), L36(2^11 × 3^12), L36(2^3 × 3^13), L50 and L54.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, combinations, islice, product

import numpy as np

from planner.classical.building.assembly import Base, smallest, wrong_runs
from planner.classical.building.settings import all_combinations, at_levels, crossed, level_counts, part_of
from planner.classical.combinatorics.aberration import space_of, tabled
from planner.classical.combinatorics.arrays import holds, known_arrays
from planner.classical.combinatorics.galois import prime_factors
from planner.classical.combinatorics.matrices import hadamard
from planner.classical.combinatorics.projection import least_aliased
from planner.classical.factorial import notation
from planner.classical.plackett_burman import screening_array
from planner.layout import Layout, noise_terms
from planner.verification import balanced_in_pairs
from studyspec.arrays import Array, IntArray
from studyspec.options import MOST_RUNS
from studyspec.progress import Progress
from studyspec.schema import key_error
from studyspec.study import Study

LARGEST_SEARCHED = 256
MOST_SIZES_OFFERED = 4
LEVELS_OF_A_RANGE = (2, 3, 5)  # the fewest that make an array of the runs asked for, such as L9 or L25


def orthogonal_array(study: Study, rng: np.random.Generator, progress: Progress) -> Layout:
    for of_ranges in LEVELS_OF_A_RANGE if study.design.runs else LEVELS_OF_A_RANGE[:1]:
        designs = _designs(study, study.design.runs, of_ranges)
        if first := next(designs, None):
            return smallest(study, rng, (_base(study, *design) for design in chain([first], designs)))
    if sizes := sorted({len(points) for points, _ in islice(_designs(study, None, 2), MOST_SIZES_OFFERED)}):
        raise wrong_runs(study, "an orthogonal array for these factors", sizes)
    raise key_error(
        "design.type",
        f"doeplan knows no orthogonal array for {notation(level_counts(study))} levels in up to "
        f'{LARGEST_SEARCHED} runs. Use type = "optimal".',
    )


def _base(study: Study, points: Array, title: str) -> Base:
    remarks = ["Any two factors meet equally often in each pair of levels, so main effects are clear of each other."]
    if noise_terms(study):
        remarks.append("Each run of the control factors is repeated at each run of the noise factors.")
    elif len(points) % math.prod(len(np.unique(values)) for values in points.T):
        remarks.append("Interactions can leak into the main effects, so confirm what this array finds.")
    return Base(title=title, points=points, remarks=remarks, promises=(balanced_in_pairs(len(points)),))


def _designs(study: Study, n_runs: int | None, of_ranges: int) -> Iterator[tuple[Array, str]]:
    """Runs and titles in that many runs, or of every size from the smallest."""
    counts = dict(zip(study.factors, level_counts(study, of_ranges), strict=True))
    if not noise_terms(study):
        for levels in _arrays(list(counts.values()), n_runs):
            yield at_levels(study, levels), f"Orthogonal array {_name(levels)}"
        return
    control, noise = ([name for name, f in study.factors.items() if f.noise == flag] for flag in (False, True))
    choices = [islice(_arrays([counts[name] for name in names], None), 4) for names in (control, noise)]
    for inner, outer in sorted(product(*choices), key=lambda pair: len(pair[0]) * len(pair[1])):
        if n_runs in (None, len(inner) * len(outer)):
            parts = at_levels(part_of(study, control), inner), at_levels(part_of(study, noise), outer)
            yield crossed(study, control, *parts), f"Inner array {_name(inner)} by outer array {_name(outer)}"


def _name(levels: IntArray) -> str:
    return f"L{len(levels)}({notation((levels.max(axis=0) + 1).tolist())})"


def _arrays(counts: Sequence[int], n_runs: int | None) -> Iterator[IntArray]:
    unit = math.lcm(*counts, *{a * b for a, b in combinations(counts, 2)})
    full, least = math.prod(counts), 1 + sum(count - 1 for count in counts)
    sizes = sorted({*range(unit, LARGEST_SEARCHED + 1, unit), full}) if n_runs is None else [n_runs]
    for size in sizes:
        if size % unit == 0 and least <= size <= MOST_RUNS and (levels := _best_array(counts, size)) is not None:
            yield levels


def _best_array(counts: Sequence[int], n_runs: int) -> IntArray | None:
    if n_runs % math.prod(counts) == 0:
        return np.resize(all_combinations(counts), (n_runs, len(counts)))
    prime, dimension = next(iter(prime_factors(n_runs).items()))
    if set(counts) == {prime} and prime**dimension == n_runs:
        space = space_of(prime, dimension)
        if columns := tabled(space, len(counts)):
            return space.levels(np.array(columns))
    if set(counts) == {2}:
        return None if hadamard(n_runs) is None else screening_array(n_runs, len(counts))
    if n_runs > LARGEST_SEARCHED:
        return None
    choices = [
        least_aliased(array, counts) for array in known_arrays(n_runs, frozenset(counts)) if holds(array, counts)
    ]
    return min(choices, key=lambda choice: choice[1])[0] if choices else None
