"""Classical designs beside pyDOE3 and scipy. Our time is for the whole plan, theirs for the bare matrix."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.measure import Row, timed
from planner.catalogue import plan
from studyspec.arrays import Array
from studyspec.study import parse_study

FRESH_PROCESS = "import time; {}; print(time.process_time())"
OURS_FRESH = (
    "from planner.catalogue import plan; from studyspec.study import parse_study; "
    "plan(parse_study({'factors': {n: {'low': 0, 'high': 1} for n in 'ABCDE'}, 'design': {'type': 'box-behnken'}}))"
)


def planned(count: int, kind: str, **design: Any) -> Array:
    factors = {f"X{at}": {"low": 0, "high": 1} for at in range(count)}
    return plan(parse_study({"seed": 1, "factors": factors, "design": {"type": kind, **design}})).runs.points


def short_words(points: Array) -> str:
    signs = np.sign(points - points.mean(axis=0))
    third = np.einsum("ri,rj,rk->ijk", signs, signs, signs) / len(signs)
    return f"{(np.abs(third) == 1).sum() // 6} three-letter words"


def runs_off_centre(points: Array) -> str:
    return f"{(points != points.mean(axis=0)).any(axis=1).sum()} edge runs"


def least_distance(points: Array) -> str:
    from scipy.spatial.distance import pdist

    return f"least distance {pdist(points).min():.3f}"


def beside(
    job: str, ours: Callable[[], Array], peer: str, theirs: Callable[[], Array], judge: Callable[[Array], str]
) -> Row:
    (seconds, points), (peer_seconds, peer_points) = timed(ours), timed(theirs, repeats=1)
    quality = f"{judge(points)}; {peer}: {judge(peer_points)}"
    return Row(job=job, seconds=seconds, peer=peer, peer_seconds=peer_seconds, quality=quality)


def fresh(code: str) -> float:
    command = [sys.executable, "-c", FRESH_PROCESS.format(code)]
    return min(float(subprocess.run(command, capture_output=True, check=True).stdout) for _ in range(2))


def rows() -> Iterator[Row]:
    import pyDOE3
    from scipy.stats import qmc

    def best_fraction(count: int, extra: int) -> Array:
        return np.asarray(pyDOE3.fracfact(pyDOE3.fracfact_opt(count, extra)[0]))

    def hypercube(count: int, runs: int) -> Array:
        return np.asarray(qmc.LatinHypercube(count, optimization="random-cd", rng=1).random(runs))

    yield Row(
        job="Box-Behnken, 5 factors, from a fresh process",
        seconds=fresh(OURS_FRESH),
        peer="pyDOE3",
        peer_seconds=fresh("import pyDOE3; pyDOE3.bbdesign(5)"),
    )
    for count, extra in ((7, 3), (8, 3)):
        runs = 2 ** (count - extra)
        job, ours = f"Best fraction, {count} factors in {runs} runs", partial(planned, count, "fractional", runs=runs)
        yield beside(job, ours, "pyDOE3", partial(best_fraction, count, extra), short_words)
    ours, theirs = partial(planned, 22, "plackett-burman"), partial(pyDOE3.pbdesign, 22)
    yield beside("Plackett-Burman, 22 factors", ours, "pyDOE3", theirs, short_words)
    ours, theirs = partial(planned, 7, "box-behnken"), partial(pyDOE3.bbdesign, 7)
    yield beside("Box-Behnken, 7 factors", ours, "pyDOE3", theirs, runs_off_centre)
    for count, runs in ((4, 30), (6, 120), (8, 600)):
        job, ours = (
            f"Space filling, {count} factors in {runs} runs",
            partial(planned, count, "space-filling", runs=runs),
        )
        yield beside(job, ours, "scipy", partial(hypercube, count, runs), least_distance)
    seconds, _ = timed(partial(planned, 24, "fractional", runs=128, blocks=8))
    yield Row(job="Best fraction, 24 factors in 128 runs and 8 blocks", seconds=seconds)
