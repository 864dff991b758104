"""Reports of simulated studies, opened in Chromium."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import doeplan
from doeplan.api.sheets import Sheet
from studyspec.runs import Results

# As strict as the web app, so that a need for eval or for another file shows as an error in the console.
POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"


@pytest.fixture
def opened(browser, tmp_path):
    """Opens HTML from a file, and fails the test on any other request or any error in the console."""
    context, faults, path = browser.new_context(viewport={"width": 1280, "height": 800}), [], tmp_path / "report.html"

    def open_page(html):
        guard = f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
        path.write_text(re.sub("(?=<title>)", guard, html, count=1), encoding="utf-8")
        page = context.new_page()
        page.on("request", lambda r: r.url.startswith((path.as_uri(), "data:", "blob:")) or faults.append(r.url))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert faults == []


def simulated(study, results):
    plan = doeplan.design(study | {"seed": 1}).plan
    table, rng = pd.DataFrame(plan.runs.columns()), np.random.default_rng(0)
    found = results(table, lambda sd: rng.normal(0, sd, len(table)))
    runs = replace(plan.runs, results={name: Results.exact(np.array(values)) for name, values in found.items()})
    return doeplan.analyze(Sheet(name="runs.xlsx", runs=runs, plan=replace(plan, runs=runs)))


@pytest.fixture(scope="session")
def coating():
    """Two competing normal responses, in blocks, with a labelled factor, a step and a constraint."""
    study = {
        "factors": {
            "Heat": {"low": 140, "high": 180, "step": 5},
            "Time": {"low": 2, "high": 5},
            "Tool": {"levels": ["T1", "T2", "T3"]},
        },
        "constraints": ["Heat + 20 * Time <= 260"],
        "responses": {"Yield": {"goal": "maximize", "low": 66}, "Impurity": {"goal": "minimize", "high": 6}},
        "design": {"type": "optimal", "model": "quadratic", "runs": 30, "blocks": 2, "effort": 0.1},
    }

    def results(table, noise):
        heat, time = (table.Heat - 160) / 20, (table.Time - 3.5) / 1.5
        good = 72 + 6 * heat + 4 * time - 3 * heat**2 + 3 * (table.Tool == "T2") * (1 + time) + table.block
        return {"Yield": good + noise(0.7), "Impurity": 5 + 2 * heat + 1.2 * time + noise(0.2)}

    return simulated(study, results)


@pytest.fixture(scope="session")
def adhesive():
    ranges = {"Resin": (0.2, 0.7), "Filler": (0, 0.5), "Solvent": (0.1, 0.6)}
    study = {
        "factors": {name: {"low": low, "high": high, "mixture": True} for name, (low, high) in ranges.items()},
        "responses": {"Strength": {}},
        "design": {"type": "optimal", "model": "quadratic", "runs": 14, "effort": 0.1},
    }
    return simulated(
        study, lambda t, noise: {"Strength": 12 * t.Resin + 8 * t.Filler + 30 * t.Resin * t.Filler + noise(0.2)}
    )
