"""Three studies from the question to confirmed settings, on simulated processes whose truth is known."""

import json
import math
import shlex
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from typer.testing import CliRunner

import doeplan
from doeplan.cli import load_app


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(line):
    done = CliRunner().invoke(load_app(), [*shlex.split(line), "--json"], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def do_the_runs(path, process, lost=()):
    """Fills the empty result cells, as the lab would. `process` gives a run's results from its row."""
    book = openpyxl.load_workbook(path)
    header, *rows = book["Runs"].iter_rows()
    names = [cell.value.split(" (")[0] for cell in header]
    for cells in (dict(zip(names, row, strict=True)) for row in rows):
        run = {name: cell.value for name, cell in cells.items()}
        if isinstance(run["Run"], int):
            for name, result in process(run).items():
                if cells[name].value is None:
                    cells[name].value = "n/a" if run["Run"] in lost else result
    book.save(path)


def noisy(truth, seed, **sds):
    rng = np.random.default_rng(seed)
    return lambda run: {name: round(value + sds[name] * rng.normal(), 2) for name, value in truth(run).items()}


def is_confirmed(sheet, process):
    do_the_runs("confirm.xlsx", process)
    return command(f"predict {sheet} --confirm confirm.xlsx")["confirmed"]


SCREENING = """
seed = 3
[factors]
Heat = { low = 140, high = 180, unit = "°C" }
Time = { low = 20, high = 60, unit = "min" }
Catalyst = { low = 1, high = 3, unit = "%" }
Stir = { low = 100, high = 300 }
Feed = { low = 5, high = 15 }
Pressure = { low = 1, high = 4 }
pH = { low = 5, high = 8 }
Water = { low = 0, high = 2 }
Purge = { low = 10, high = 30 }
[responses]
Yield = { goal = "maximize", unit = "%", low = 70 }
Impurity = { goal = "minimize", unit = "%", high = 5 }
[design]
type = "fractional"
resolution = 4
center_points = 4
"""


def synthesis(run):
    heat, time, catalyst = (run["Heat"] - 160) / 20, (run["Time"] - 40) / 20, run["Catalyst"] - 2
    return {
        "Yield": 78 + 6 * heat + 4 * time + 3 * catalyst - 3 * heat * time - 5 * heat**2 - 3 * time**2,
        "Impurity": 4 + 1.2 * heat + 0.8 * catalyst + 0.6 * heat * catalyst,
    }


def test_screening_nine_factors_then_a_response_surface():
    Path("study.toml").write_text(SCREENING, "utf-8")
    process = noisy(synthesis, 1, Yield=1.0, Impurity=0.2)
    command("design study.toml -o runs.xlsx")
    do_the_runs("runs.xlsx", process)
    found = command("analyze runs.xlsx")["responses"]
    assert {term for term in found["Yield"]["clear_terms"] if "*" not in term} == {"Heat", "Time", "Catalyst"}

    command("augment runs.xlsx -o more.xlsx")
    do_the_runs("more.xlsx", process)
    command("augment runs.xlsx --aim model -o surface.xlsx")
    do_the_runs("surface.xlsx", noisy(synthesis, 2, Yield=1.0, Impurity=0.2))
    found = command("analyze surface.xlsx")["responses"]
    assert {"Heat*Heat", "Time*Time", "Heat*Time"} <= set(found["Yield"]["clear_terms"])

    best = command("optimize more.xlsx -o confirm.xlsx")
    for name, truth in synthesis(best["settings"]).items():
        assert best["expected"][name]["prediction"][0] < truth < best["expected"][name]["prediction"][1]
    assert synthesis(best["settings"])["Yield"] > 74
    assert synthesis(best["settings"])["Impurity"] < 4
    assert is_confirmed("more.xlsx", process)


COATING = """
seed = 5
constraints = ["Pigment + Filler <= 0.45"]
[factors]
Resin = { low = 0.3, high = 0.7, mixture = true }
Pigment = { low = 0.1, high = 0.35, mixture = true }
Filler = { low = 0.05, high = 0.25, mixture = true }
Solvent = { low = 0.1, high = 0.3, mixture = true }
Cure = { low = 120, high = 160, step = 5, unit = "°C" }
[responses]
Hardness = { goal = "maximize" }
Emission = { goal = "minimize", high = 3, detection_limit = 1.0, distribution = "lognormal" }
[design]
runs = 28
model = "quadratic"
"""


def coating(run):
    cure = (run["Cure"] - 140) / 20
    blend = 60 * run["Resin"] + 40 * run["Pigment"] + 80 * run["Filler"] + 10 * run["Solvent"]
    return {
        "Hardness": blend + 150 * run["Resin"] * run["Pigment"] + 8 * run["Resin"] * cure,
        "Emission": math.exp(-1.2 + 10 * run["Solvent"] - 0.6 * cure),
    }


def test_a_constrained_mixture_with_a_process_factor_and_a_detection_limit():
    Path("study.toml").write_text(COATING, "utf-8")
    rng = np.random.default_rng(2)

    def process(run):
        emission = coating(run)["Emission"] * math.exp(0.15 * rng.normal())
        hardness = round(coating(run)["Hardness"] + 0.7 * rng.normal(), 1)
        return {"Hardness": hardness, "Emission": round(emission, 2) if emission >= 1 else "ND"}

    command("design study.toml -o runs.xlsx")
    do_the_runs("runs.xlsx", process)
    assert {"low": None, "high": 1} in [run["Emission"] for run in command("read runs.xlsx")["runs"]]

    settings = command("optimize runs.xlsx -o confirm.xlsx")["settings"]
    assert sum(settings.values()) - settings["Cure"] == pytest.approx(1)
    assert settings["Pigment"] + settings["Filler"] <= 0.45 + 1e-9
    assert (settings["Solvent"], settings["Cure"]) == pytest.approx((0.1, 160), abs=0.02)
    assert coating(settings)["Hardness"] > 77  # the true best is 78.2
    assert is_confirmed("runs.xlsx", process)


BAKING = """
seed = 8
[factors]
Oven = { low = 170, high = 210, unit = "°C", hard_to_change = true }
Flour = { levels = ["Wheat", "Spelt", "Rye"] }
Yeast = { low = 1, high = 3, unit = "%" }
[responses]
Volume = { goal = "maximize", unit = "mL" }
[design]
type = "factorial"
replicates = 4
"""


def loaf(run):
    oven, yeast = (run["Oven"] - 190) / 20, run["Yeast"] - 2
    flour = {"Wheat": 20, "Spelt": 40, "Rye": -60}[run["Flour"]]
    return {"Volume": 900 - 50 * oven + flour + 25 * yeast - 15 * oven * yeast}


def baking_process():
    loads, process = np.random.default_rng(4).normal(0, 20, 99), noisy(loaf, 6, Volume=10)
    return lambda run: {"Volume": round(process(run)["Volume"] + loads[run.get("Whole plot") or 50 + run["Run"]])}


def test_a_split_plot_with_a_categorical_factor_and_two_lost_runs():
    Path("study.toml").write_text(BAKING, "utf-8")
    process = baking_process()
    command("design study.toml -o runs.xlsx")
    do_the_runs("runs.xlsx", process, lost=(7, 30))
    found = command("analyze runs.xlsx")["responses"]["Volume"]
    assert found["n"] == 46
    assert set(found["clear_terms"]) == {"Oven", "Flour", "Yeast", "Oven*Yeast"}
    assert found["tests"]["Oven"]["den_df"] == pytest.approx(6, abs=0.2)  # 8 loads, less the mean and the oven

    assert command("optimize runs.xlsx -o confirm.xlsx")["settings"] == {"Oven": 170, "Flour": "Spelt", "Yeast": 3}
    assert is_confirmed("runs.xlsx", process)


def test_the_split_plot_through_python_with_the_lost_runs_made_up():
    Path("study.toml").write_text(BAKING, "utf-8")
    process = baking_process()
    doeplan.design("study.toml", output="runs.xlsx")
    do_the_runs("runs.xlsx", process, lost=(7, 30))
    more = doeplan.augment("runs.xlsx", runs=6, output="more.xlsx")
    assert more.runs["Volume"].count() == 46
    do_the_runs("more.xlsx", process)

    optimum = doeplan.optimize(doeplan.analyze("more.xlsx"), output="confirm.xlsx")
    assert optimum.settings == {"Oven": 170, "Flour": "Spelt", "Yeast": 3}
    low, high = optimum.to_dict()["expected"]["Volume"]["confidence"]
    assert low < loaf(optimum.settings)["Volume"] < high
    do_the_runs("confirm.xlsx", process)
    assert doeplan.predict(optimum.analysis, confirm="confirm.xlsx").confirmed
