"""Space-filling designs, for computer experiments and for surfaces of unknown shape.

In a box, it is a Latin hypercube whose runs are pushed apart. Under constraints or in a mixture, each run is the
feasible point farthest from those before it. No range repeats a setting, and listed levels are used evenly.
"""

import numpy as np

from planner.classical.building.assembly import Base, assemble
from planner.classical.building.models import asked_model
from planner.classical.building.settings import spread
from planner.classical.combinatorics.maximin import farthest_points, latin_hypercube
from planner.layout import Layout, Promise
from studyspec.arrays import Array, BoolArray
from studyspec.factors import Factor
from studyspec.progress import Progress
from studyspec.region import Region
from studyspec.schema import key_error
from studyspec.study import Study
from studyspec.wording import listing

RUNS_PER_FACTOR = 10  # Loeppky, Sacks and Welch (2009)
MOST_IRREGULAR_RUNS = 2000
MOST_CELLS = 5_000_000


def space_filling(study: Study, rng: np.random.Generator, progress: Progress) -> Layout:
    n_runs, region = _size(study), Region(study)
    ranges = np.array([not factor.levels for factor in study.factors.values()])
    ranges[[column for rule in region.at_most for column in rule.columns]] = False  # those repeat their 0
    remarks = ["The runs lie as far apart as the search could put them, and no range repeats a setting."]
    if region.is_box:
        settings = [_settings(name, factor, n_runs) for name, factor in study.factors.items()]
        ranks = latin_hypercube(list(_scaled(study, np.column_stack(settings), n_runs).T), rng, progress)
        points = np.take_along_axis(np.column_stack(settings), ranks, axis=0)
        if listed := [name for name, factor in study.factors.items() if 0 < len(factor.levels) < n_runs]:
            remarks.append(f"The levels of {listing(listed)} are used as evenly as the runs allow.")
    else:
        points = _within(region, n_runs, ranges, rng)

    def unrepeated(layout: Layout) -> bool:
        return bool(np.diff(np.sort(layout.points[:n_runs, ranges], axis=0), axis=0).all())

    base = Base(
        title=f"Space filling, {'maximin Latin hypercube' if region.is_box else 'spread over the feasible region'}",
        points=points,
        richest_model="quadratic",
        remarks=remarks,
        promises=(Promise("no setting of a range repeats", unrepeated),),
    )
    return assemble(study, rng, base)


def _size(study: Study) -> int:
    least = (asked_model(study) or study.model("main")).width
    coarsest = min((int(f.n_settings) for f in study.factors.values() if f.step), default=MOST_CELLS)
    usual = RUNS_PER_FACTOR * len(study.factors)
    n_runs = study.design.runs or max(min(usual, coarsest), usual // 2, least + 1)
    if n_runs < least:
        raise key_error("design.runs", f"these factors and their model need at least {least} runs, not {n_runs}.")
    if n_runs * len(study.factors) > MOST_CELLS:
        raise key_error("design.runs", f"runs times factors is over the limit of {MOST_CELLS:,}. Use fewer runs.")
    if all(factor.levels and len(factor.levels) < n_runs for factor in study.factors.values()):
        raise key_error(
            "design.type",
            'space filling needs a factor with low and high. Use type = "orthogonal-array" or "optimal".',
        )
    for name, factor in study.factors.items():
        if factor.step and factor.n_settings < n_runs:
            raise key_error(
                f"factors.{name}.step",
                f"leaves {factor.n_settings} settings, and space filling repeats none in its "
                f"{n_runs} runs. Use a finer step, list the settings as levels so that they may repeat, or use "
                'type = "optimal".',
            )
    return n_runs


def _settings(name: str, factor: Factor, n_runs: int) -> Array:
    if factor.n_settings >= n_runs:
        return spread(factor, n_runs, name)
    return factor.grid()[np.arange(n_runs) * len(factor.levels) // n_runs]


def _scaled(study: Study, points: Array, n_runs: int) -> Array:
    """Each numeric factor from 0 to 1, on the scale on which it is modelled.

    A change of label counts about as much as the gap between neighbouring runs, so that the runs lie far apart both
    under each label and taken together.
    """
    numeric = sum(not factor.categorical for factor in study.factors.values())
    columns = []
    for factor, values in zip(study.factors.values(), points.T, strict=True):
        low, high = factor.transformed(np.array(factor.bounds))
        weight = 0.7 * n_runs ** (-1 / max(numeric, 1)) if factor.categorical else 1
        columns.append(weight * (factor.transformed(values) - low) / (high - low))
    return np.column_stack(columns)


def _within(region: Region, n_runs: int, ranges: BoolArray, rng: np.random.Generator) -> Array:
    if n_runs > MOST_IRREGULAR_RUNS:
        raise key_error(
            "design.runs",
            f"under constraints or in a mixture, space filling takes up to {MOST_IRREGULAR_RUNS:,} runs. Use fewer.",
        )
    points = region.sample(2000 + 10 * n_runs, seed=int(rng.integers(2**32)))
    points = region.on_dial(points, finer=len(str(n_runs)) - 1)  # more runs need a finer dial
    points = points[region.contains(points)]
    rows = farthest_points(_scaled(region.study, points, n_runs), n_runs, ranges) if len(points) else []
    if len(rows) < n_runs:
        raise key_error(
            "design.runs",
            f"the constraints and steps leave room for about {len(rows)} runs that repeat no setting, "
            f'not {n_runs}. Use fewer runs or finer steps, or type = "optimal".',
        )
    return points[rows]
