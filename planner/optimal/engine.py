"""One problem, bound to the compiled search."""

from collections.abc import Callable

import numpy as np

from planner.optimal import kernel
from planner.optimal.arrays import Chain
from planner.optimal.encoding import coding_of, dial_of, space_of, units_of
from planner.optimal.problem import Problem
from planner.optimal.stages import Stage
from studyspec.arrays import Array

CHUNK_WORK = 3e7  # a few hundredths of a second between returns to Python


class Engine:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self.problem = problem
        self.active = np.isin(problem.plots, problem.plots[problem.movable])  # the others only add to the prior
        self.coding, self.space = coding_of(problem), space_of(problem, rng)
        self.units = units_of(problem, self.active)
        self._anywhere = np.where(problem.movable[:, None], problem.pool[0], problem.given)
        self._settled = problem.information(self._anywhere, ~self.active)
        self.tries = min(2 * self.space.n_easy, 4 * len(problem.region.factors))
        self.mixes = len(set(self.units.block.tolist())) > 1 or problem.plot is not None

    @property
    def sweep_work(self) -> float:
        """What a sweep costs, in units of roughly a nanosecond. It is a count, so that no result depends on a clock."""
        width, touched = self.problem.width, self.coding.n_touched[:-1].mean()
        matrices, limits = 1 + (self.problem.criterion != "D"), len(self.space.limits) * len(self.space.dial)
        if self.space.members.shape[1] > 1:
            touched *= 1.5
        move = 35 + 1.5 * limits + 3 * touched + matrices * (0.3 * touched**2 + 0.012 * width**2)
        visit = 40 + matrices * (1 + 2 * self.mixes) * (4 * width + 0.25 * width**2)
        return float(self.active.sum() * (visit + self.tries * move))

    def random_start(self, rng: np.random.Generator) -> Array:
        """Feasible points. Each plot takes the hard settings of its fixed run, or else of its first."""
        problem, hard = self.problem, self.space.hard
        points = np.where(problem.movable[:, None], rng.choice(problem.pool, len(problem.given)), problem.given)
        if hard.any():
            order = np.lexsort((problem.movable, problem.plots))
            leaders = points[order[np.searchsorted(problem.plots, problem.plots)]]
            mixed = np.where(hard, leaders, points)
            mixed = np.where(problem.region.permits(mixed)[:, None], mixed, leaders)
            points = np.where(problem.movable[:, None], mixed, points)
        return points

    def run(self, start: Array, stages: list[Stage], seed: int, tick: Callable[[float], None]) -> Array:
        """Each stage starts from the best points of the one before. `tick` hears of the sweeps done, and may raise."""
        points, chain = start.copy(), self._chain(start, seed)
        for stage in stages:
            space = self.space if np.isinf(stage.marks) else self.space._replace(dial=self.dial(stage.marks))
            prior = self._settled + stage.ridge * self.problem.typical
            schedule, chunk = self._schedule(stage), max(1, int(CHUNK_WORK / self.sweep_work))
            chain.numbers[kernel.LOWEST] = np.inf
            for first in range(0, stage.sweeps, chunk):
                kernel.anneal(chain, self.coding, space, self.units, prior, schedule[first : first + chunk])
                tick(min(chunk, stage.sweeps - first))
            chain.points[:] = chain.best
        points[self.active] = chain.points
        return np.where(self.problem.movable[:, None], self.problem.region.on_dial(points), points)

    def dial(self, marks: float) -> Array:
        return dial_of(self.problem.region, marks)

    def _schedule(self, stage: Stage) -> Array:
        schedule = np.zeros((stage.sweeps, kernel.N_COLUMNS))
        share = np.arange(stage.sweeps) / max(stage.sweeps - 1, 1)
        for column, (first, last) in ((kernel.HEAT, stage.heat), (kernel.REACH, stage.reach)):
            schedule[:, column] = first * (last / first) ** share if first else 0
        schedule[:, kernel.FINE] = stage.fine
        if stage.only_swaps:
            schedule[:, kernel.SWAPS] = 1
        else:
            schedule[:, kernel.TRIES] = self.tries
            schedule[:, kernel.PLOT_MOVES] = TUNE["plot"] if stage.heat[0] else 2
            schedule[:, kernel.SWAPS] = TUNE["swap"] * self.mixes
            schedule[:, kernel.JUMPS] = TUNE["jump"] * (not self.problem.region.is_box and np.isinf(stage.marks))
        return schedule

    def _chain(self, start: Array, seed: int) -> Chain:
        points, width = np.ascontiguousarray(start[self.active]), self.problem.width
        largest = max(2, int(np.diff(self.units.plot_start).max()))
        rows = np.zeros((len(points), width))
        rows[:, self.problem.model.width :] = self.problem.nuisance[self.active]
        numbers = np.zeros(kernel.N_NUMBERS)
        numbers[kernel.TEMPERATURE] = 0.05 * width / self.problem.copies.sum()
        return Chain(
            points=points,
            rows=rows,
            best=points.copy(),
            matrices=np.zeros((4, width, width)),
            vectors=np.zeros((kernel.N_VECTORS, width)),
            numbers=numbers,
            trial=np.zeros(points.shape[1]),
            atoms=np.ones(self.coding.first_atom[-1]),
            changed=np.zeros(width, dtype=np.uint64),
            saved_points=np.zeros((largest, points.shape[1])),
            saved_rows=np.zeros((largest, width)),
            together=np.zeros(largest, dtype=np.int64),
            random=np.array([seed], dtype=np.uint64),
        )


TUNE = {"plot": 0.5, "swap": 0.3, "jump": 0.2}
