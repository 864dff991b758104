"""Evaluating a design, beside process-improve; and the tradeoff study, which no open tool does."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import doeplan
from benchmarks.measure import Row, in_peer_python, timed

# Only the figures that doeplan gives too, and from as many points of the region.
PEER = """
import time, warnings
import pandas as pd
from process_improve.experiments import evaluate_design
warnings.simplefilter("ignore")
table, seconds = pd.DataFrame(given["table"]), []
figures = ["d_efficiency", "average_prediction_variance", "g_efficiency", "a_optimality", "vif", "power", "fds",
           "alias_matrix"]
for _ in range(3):
    start = time.process_time()
    found = evaluate_design(table, model=given["model"], metric=figures, effect_size=1, sigma=1, n_samples=4096)
    seconds.append(time.process_time() - start)
answer = {"seconds": min(seconds), "variance": found["average_prediction_variance"]}
"""


def _evaluation(table: dict[str, list[float]], model: str) -> dict[str, Any]:
    return doeplan.evaluate(table, model=model).to_dict()


def _comparison(count: int) -> dict[str, Any]:
    return doeplan.compare(factor=[f"X{number}=0..1" for number in range(count)], seed=1).to_dict()


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(1)
    for count, runs, model in ((4, 30, "quadratic"), (9, 90, "quadratic"), (14, 2000, "interactions")):
        table = {f"X{number}": rng.choice([-1.0, 0.0, 1.0], runs).tolist() for number in range(count)}
        seconds, ours = timed(partial(_evaluation, table, model))
        peer = in_peer_python(PEER, {"table": table, "model": model})
        yield Row(
            job=f"Evaluate {runs:,} runs of {count} factors, {model}",
            seconds=seconds,
            peer="process-improve",
            peer_seconds=peer["seconds"],
            quality=f"average variance {ours['average_variance']:.4g} (exact) against {peer['variance']:.4g} (sampled)",
        )
    for count in (4, 10):
        seconds, answer = timed(partial(_comparison, count))
        yield Row(job=f"Compare {len(answer['designs'])} designs for {count} factors", seconds=seconds)
