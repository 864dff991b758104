"""The simplex lattices and centroids of Scheffé (1958, 1963), in pseudo-components above the lower bounds.

The study's runs pick a lattice, the centroid, or the {q,2} lattice with the centroid and perhaps the axial blends.
Where an upper bound cuts the simplex, or no such design has those runs, the optimal search finds the blends.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from planner.classical.building.assembly import Base, nearest_sizes, smallest
from planner.classical.building.settings import LEEWAY, all_combinations, at_levels, crossed, level_counts, part_of
from planner.layout import Layout, Search
from planner.verification import all_different
from studyspec.arrays import Array
from studyspec.factors import TOLERANCE
from studyspec.options import MOST_RUNS
from studyspec.progress import Progress
from studyspec.region import Region
from studyspec.schema import key_error
from studyspec.study import Study
from studyspec.wording import listing, number

HIGHEST_DEGREE = 20


def mixture(study: Study, rng: np.random.Generator, progress: Progress) -> Layout | Search:
    names, asked = study.components, study.design.runs
    if not names:
        raise key_error(
            "design.type", '"mixture" needs components. Mark them with mixture = true, or use type = "optimal".'
        )
    if not fills_simplex(study):
        why = "The components' highs cut corners off the simplex, so no lattice fits and the blends were searched for."
        return Search(study, why)
    blend, process = part_of(study, names), part_of(study, [name for name in study.factors if name not in names])
    lows = np.array([factor.bounds[0] for factor in blend.factors.values()])
    room = float(study.blend_total - lows.sum())
    counts = dict(zip(study.factors, level_counts(study), strict=True))
    outer = at_levels(process, all_combinations([counts[name] for name in process.factors]))
    designs = {size * len(outer): design for size, design in sorted(_designs(len(names)).items())}
    if asked and asked not in designs:
        near = listing(nearest_sizes(list(designs), asked), "or")
        why = f"Lattice and centroid designs come in {near} runs, so these {asked} blends were searched for."
        return Search(study, why)
    remarks = [f"Every blend is repeated at each setting of {listing(process.factors)}."] if process.factors else []
    if lows.any():
        remarks.append(f"Each component stays at or above its low; the design shares out the remaining {number(room)}.")
    centre = np.zeros(len(study.factors))
    if study.design.center_points:
        centre[np.isin(list(study.factors), names)] = _dialled(blend, (lows + room / len(names))[None], room)[0]

    def base(size: int) -> Base:
        title, build = designs[size]
        return Base(
            title=title,
            points=crossed(study, names, _dialled(blend, lows + room * build(), room), outer),
            richest_model="quadratic",
            remarks=remarks,
            centre=centre,
            promises=(all_different(size),),
        )

    # The pure components alone show no blending, so they are the choice only for a model that asks no more.
    sizes = list(designs)[study.design.model is None :] or list(designs)
    return smallest(study, rng, map(base, [asked] if asked else sizes))


def fills_simplex(study: Study) -> bool:
    """Whether each component's high lets it take all that the others' lows leave, as a lattice needs."""
    lows, highs = np.array([study.factors[name].bounds for name in study.components]).T
    return bool((highs >= lows + study.blend_total * (1 - TOLERANCE) - lows.sum()).all())


def _designs(count: int) -> dict[int, tuple[str, Callable[[], Array]]]:
    """By number of blends. A lattice goes before another design of its size."""
    designs: dict[int, tuple[str, Callable[[], Array]]] = {}
    for degree in range(1, HIGHEST_DEGREE + 1):
        designs[math.comb(count + degree - 1, degree)] = (
            f"Simplex lattice {{{count},{degree}}}",
            partial(_lattice, count, degree),
        )
    designs.setdefault(2**count - 1, (f"Simplex centroid, {count} components", partial(_centroid, count)))
    pairs, title = math.comb(count + 1, 2), f"Simplex lattice {{{count},2}} with the centroid"
    designs.setdefault(pairs + 1, (title, lambda: _augmented(count)[: pairs + 1]))
    designs.setdefault(pairs + 1 + count, (f"{title} and axial blends", partial(_augmented, count)))
    return {size: design for size, design in designs.items() if size <= MOST_RUNS}


def _lattice(count: int, degree: int) -> Array:
    parts = np.array(list(combinations_with_replacement(range(count), degree)))
    return np.asarray((parts[:, :, None] == np.arange(count)).mean(axis=1))


def _centroid(count: int) -> Array:
    present = all_combinations([2] * count)[1:]
    return np.asarray(present / present.sum(axis=1, keepdims=True))


def _augmented(count: int) -> Array:
    return np.vstack([_lattice(count, 2), np.full(count, 1 / count), (np.eye(count) + 1 / count) / 2])


def _dialled(blend: Study, shares: Array, room: float) -> Array:
    """Amounts that can be weighed out and still add up to the total."""
    stepped = [name for name, factor in blend.factors.items() if factor.step]
    if not stepped:
        places = 1 + max(*(factor.decimals for factor in blend.factors.values()), math.ceil(1 - math.log10(room)))
        whole, part = np.divmod(np.round(shares * 10**places, 6), 1)
        rank = np.argsort(np.argsort(-part, axis=1, kind="stable"), axis=1)  # the largest remainders are rounded up
        return np.asarray((whole + (rank < part.sum(axis=1, keepdims=True).round())) / 10**places)
    region = Region(blend)
    rounded = region.round(shares)
    if not region.contains(rounded).all() or np.abs(rounded - shares).max() > LEEWAY * room:
        raise key_error(
            f"factors.{stepped[0]}.step",
            'the blends of this design do not lie on the components\' steps. Use finer steps, or type = "optimal".',
        )
    return rounded
