"""Each job through Python, text included, at the usual size and far beyond it. All results are simulated."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import doeplan
from benchmarks.measure import Row, timed

SIZES = [(30, 4, 2), (300, 4, 2), (300, 40, 2), (30, 4, 20)]  # runs, factors, responses
CROWDS = [(4_000, 1_000, "block"), (20_000, 5_000, "block"), (1_000, 260, "label"), (4_000, 1_000, "label")]


def rows() -> Iterator[Row]:
    for n_runs, n_factors, n_responses in SIZES:
        size = f"{n_runs} runs, {n_factors} factors, {n_responses} responses"
        for job, call in _jobs(_study(n_runs, n_factors, n_responses)).items():
            yield Row(job=f"{job}, {size}", seconds=timed(partial(_shown, call), 1)[0])
    for n_runs, n_groups, kind in CROWDS:
        roles = {"block": "Group"} if kind == "block" else {"categorical": "Group"}
        yield _whole(f"{n_groups:,} {kind}s in {n_runs:,} runs", _study(n_runs, 3, 1, n_groups), **roles)
    yield _whole("190 factors in 200 runs", _study(200, 190, 1))
    yield _whole("best subsets of 77 candidates in 40 runs", _study(40, 11, 1), select="best-subset")


def _study(n_runs: int, n_factors: int, n_responses: int, n_groups: int = 0) -> pd.DataFrame:
    """Each response has a slope, a curve and an interaction in three factors of its own."""
    rng = np.random.default_rng(5)
    x = rng.choice([-1, -0.5, 0, 0.5, 1], (n_runs, n_factors))
    table = pd.DataFrame(x, columns=[f"X{at}" for at in range(n_factors)])
    shifts = np.zeros(n_runs)
    if n_groups:
        group = np.arange(n_runs) % n_groups
        table["Group"], shifts = [f"g{at}" for at in group], rng.normal(size=n_groups)[group]
    for response in range(n_responses):
        a, b, c = x[:, rng.choice(n_factors, 3, replace=False)].T
        table[f"Y{response}"] = (50 + 3 * a - 2 * b**2 + c + 2 * a * c + shifts + rng.normal(0, 0.7, n_runs)).round(2)
    return table


def _jobs(table: pd.DataFrame) -> dict[str, Callable[[], doeplan.Result]]:
    responses, settings = list(table.filter(like="Y")), table.filter(like="X")
    analyze = partial(doeplan.analyze, table, response=responses, factor=list(settings))
    analysis, low = analyze(), {name: float(table[name].quantile(0.5 / len(responses)) - 2) for name in responses}
    return {
        "analyze": analyze,
        "predict": lambda: doeplan.predict(analysis, settings.iloc[0].to_dict()),
        "optimize under limits": lambda: doeplan.optimize(analysis, maximize=responses[0], low=low),
        "window": lambda: doeplan.window(analysis, low=low),
        "confirm": lambda: doeplan.predict(analysis, confirm=table.iloc[:10]),
    }


def _whole(job: str, table: pd.DataFrame, **options: Any) -> Row:
    seconds, _ = timed(lambda: _shown(partial(doeplan.analyze, table, response="Y0", **options)), 1)
    return Row(job=f"analyze, {job}", seconds=seconds)


def _shown(call: Callable[[], doeplan.Result]) -> object:
    result = call()
    return str(result), result.to_dict()
