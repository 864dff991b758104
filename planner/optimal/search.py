"""The search's strategy: how its effort is spent, on which starts, and how the winner is finished."""

import math
from typing import TYPE_CHECKING

import numpy as np

from planner.optimal.problem import Problem
from planner.optimal.stages import Stage
from studyspec.arrays import Array
from studyspec.progress import Progress

if TYPE_CHECKING:
    pass


def best_points(problem: Problem, rng: np.random.Generator, effort: float, progress: Progress) -> Array | None:
    """The best settings found for each unit, or None if no design was found that estimates the model."""
    if not problem.movable.any():
        return problem.given if math.isfinite(problem.loss(problem.given)) else None
    from planner.optimal.engine import Engine

    engine = Engine(problem, rng)
    fine = 0 if problem.criterion == "D" and problem.region.is_box else 0.4
    sweeps = int(effort * (4e7 / engine.sweep_work + 50)) + 5
    stages = [
        Stage(sweeps=3, ridge=1e-2),
        Stage(sweeps=sweeps, heat=(0.015, 0.004), fine=fine),
        Stage(sweeps=30, fine=0.8, reach=(0.4, 0.02)),
    ]
    found = [engine.run(engine.random_start(rng), stages, int(rng.integers(2**62)), lambda _: None) for _ in range(2)]
    best = min(found, key=problem.loss)
    return best if math.isfinite(problem.loss(best)) else None


def best_blocks(
    problem: Problem, points: Array, rng: np.random.Generator, effort: float, progress: Progress
) -> Array | None:
    return points
