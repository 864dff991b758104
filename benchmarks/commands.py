"""Whole commands from a fresh process, and the planning functions in a running Python, in wall seconds with the
machine's default threads. Each runs at a usual size, and at ten times the runs or the factors.
The yardstick is the import of pandas, scipy.linalg, scipy.special, openpyxl, typer and pydantic."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import doeplan
from benchmarks.measure import Row
from doeplan.api.studies import study_to_toml
from studyspec.runs import Results

YARDSTICK = "import pandas, scipy.linalg, scipy.special, openpyxl, typer, pydantic"
FACTORS = "ABCDEF"
NOT_AT_A_USERS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PYTHONDONTWRITEBYTECODE")
ALONE = {
    "--help": "--help",
    "example reactor": "example reactor",
    "analyze --json, the reactor": "analyze reactor.xlsx --json",
}
# Each job as a command line, and for the planning ones as a call.
BY_RUNS = {
    "design": ("design study.toml -o new.xlsx --overwrite", "design('study.toml')"),
    "evaluate": ("evaluate runs.xlsx", "evaluate('runs.xlsx')"),
    "read": ("read runs.xlsx", ""),
    "analyze": ("analyze runs.xlsx", ""),
    "analyze with both files": ("analyze runs.xlsx --report report.html --results results.xlsx", ""),
    "predict": ("predict runs.xlsx " + " ".join(f"--at {name}=4" for name in FACTORS), ""),
    "optimize": ("optimize runs.xlsx", ""),
    "window": ("window runs.xlsx", ""),
    "augment for the optimum": ("augment runs.xlsx --runs 8", "augment('runs.xlsx', runs=8)"),
    "augment for the model": ("augment runs.xlsx --runs 8 --aim model", "augment('runs.xlsx', runs=8, aim='model')"),
}
BY_FACTORS = {
    "compare": ("compare screen.toml", "compare('screen.toml')"),
    "design, type chosen": ("design screen.toml -o screen.xlsx --overwrite", "design('screen.toml')"),
    "evaluate": ("evaluate screen.xlsx", "evaluate('screen.xlsx')"),
}


def _python(words: list[str], folder: str) -> str:
    environment = {name: value for name, value in os.environ.items() if name not in NOT_AT_A_USERS}
    command = [sys.executable, *words]
    return subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True).stdout.decode("latin")


def _seconds(words: list[str], folder: str) -> float:
    times = []
    for _ in range(4):  # the first may compile
        start = time.perf_counter()
        _python(words, folder)
        times.append(time.perf_counter() - start)
    return min(times)


def _call_seconds(call: str, folder: str) -> float:
    """With its text, since results work their numbers out only when asked."""
    program = f"import doeplan, timeit; print(min(timeit.repeat(lambda: str(doeplan.{call}), number=1, repeat=3)))"
    return float(_python(["-c", program], folder))


def _timed(jobs: dict[str, tuple[str, str]], size: str, folder: str) -> Iterator[Row]:
    for job, (line, call) in jobs.items():
        yield Row(job=f"{job}, {size}", seconds=_seconds(["-m", "doeplan", *line.split()], folder))
        if call:
            yield Row(job=f"{job}, {size}, in Python", seconds=_call_seconds(call, folder))


def _write_study(folder: str, n_runs: int) -> None:
    study = {
        "seed": n_runs,
        "factors": {name: {"low": 0, "high": 10} for name in FACTORS},
        "responses": {"Yield": {"goal": "maximize", "low": 48}, "Cost": {"goal": "minimize", "high": 52}},
    }
    plan, rng = doeplan.design(study, type="optimal", model="quadratic", runs=n_runs).plan, np.random.default_rng(0)
    matrix = plan.model.matrix(plan.runs.points)
    effects = rng.normal(size=(2, matrix.shape[1])) * (rng.random((2, matrix.shape[1])) < 0.4)
    values = np.round(50 + 3 * effects @ matrix.T + rng.normal(size=(2, n_runs)), 2)
    results = {name: Results.exact(column) for name, column in zip(plan.study.responses, values, strict=True)}
    Path(folder, "study.toml").write_text(study_to_toml(plan.study), "utf-8")
    doeplan.Design(replace(plan, runs=replace(plan.runs, results=results))).save(Path(folder, "runs.xlsx"))


def _write_screen(folder: str, n_factors: int) -> None:
    factors = [f"X{number} = {{ low = 0, high = 10 }}" for number in range(n_factors)]
    Path(folder, "screen.toml").write_text("\n".join(["seed = 1", "[factors]", *factors]), "utf-8")


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        imports = _seconds(["-c", YARDSTICK], folder)
        for job, line in ALONE.items():
            seconds = _seconds(["-m", "doeplan", *line.split()], folder)
            yield Row(job=job, seconds=seconds, peer="the imports", peer_seconds=imports)
    for n_runs in (40, 400):
        with tempfile.TemporaryDirectory() as folder:
            _write_study(folder, n_runs)
            yield from _timed(BY_RUNS, f"6 factors, {n_runs} runs", folder)
    for n_factors in (6, 60):
        with tempfile.TemporaryDirectory() as folder:
            _write_screen(folder, n_factors)
            yield from _timed(BY_FACTORS, f"{n_factors} factors", folder)
