"""Whole commands from a fresh process, in wall seconds, on a simulated quadratic study and on ten times its runs.
The yardstick is the import of pandas, scipy.linalg, scipy.special, openpyxl, typer and pydantic."""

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
ON_A_STUDY = (
    "design study.toml -o new.xlsx --overwrite",
    "evaluate runs.xlsx",
    "read runs.xlsx",
    "analyze runs.xlsx",
    "analyze runs.xlsx --report report.html --results results.xlsx",
    "predict runs.xlsx " + " ".join(f"--at {name}=4" for name in FACTORS),
    "optimize runs.xlsx",
    "augment runs.xlsx --runs 8",
)


def _seconds(words: list[str], folder: str) -> float:
    times = []
    for _ in range(4):  # the first may compile
        start = time.perf_counter()
        subprocess.run([sys.executable, *words], cwd=folder, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return min(times)


def _write_study(folder: str, n_runs: int) -> None:
    study = {
        "seed": n_runs,
        "factors": {name: {"low": 0, "high": 10} for name in FACTORS},
        "responses": {"Yield": {"goal": "maximize"}, "Cost": {"goal": "minimize"}},
    }
    plan, rng = doeplan.design(study, type="optimal", model="quadratic", runs=n_runs).plan, np.random.default_rng(0)
    matrix = plan.model.matrix(plan.runs.points)
    effects = rng.normal(size=(2, matrix.shape[1])) * (rng.random((2, matrix.shape[1])) < 0.4)
    values = np.round(50 + 3 * effects @ matrix.T + rng.normal(size=(2, n_runs)), 2)
    results = {name: Results.exact(column) for name, column in zip(plan.study.responses, values, strict=True)}
    Path(folder, "study.toml").write_text(study_to_toml(plan.study), "utf-8")
    doeplan.Design(replace(plan, runs=replace(plan.runs, results=results))).save(Path(folder, "runs.xlsx"))


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        doeplan.example("reactor", folder=folder)
        imports = _seconds(["-c", YARDSTICK], folder)
        ten = " ".join(f"--factor X{at}=0..10" for at in range(10))
        for job, line in (("--help", "--help"), ("analyze --json, the reactor", "analyze reactor.xlsx --json")):
            seconds = _seconds(["-m", "doeplan", *line.split()], folder)
            yield Row(job=job, seconds=seconds, peer="the imports", peer_seconds=imports)
        yield Row(job="compare, 10 factors", seconds=_seconds(["-m", "doeplan", "compare", *ten.split()], folder))
    for n_runs in (40, 400):
        with tempfile.TemporaryDirectory() as folder:
            _write_study(folder, n_runs)
            for line in ON_A_STUDY:
                name = line.split()[0] + (" with both files" if "--report" in line else "")
                seconds = _seconds(["-m", "doeplan", *line.split()], folder)
                yield Row(job=f"{name}, 6 factors, {n_runs} runs", seconds=seconds)
