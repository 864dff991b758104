"""The report as a record, and failures that look like failures."""

import hashlib
import html
import itertools
import re
import shlex
import tomllib

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.anova import anova_lm
from typer.testing import CliRunner

import doeplan
from doeplan.cli.app import load_app
from doeplan.report.page import as_html
from doeplan.text import record
from doeplan.text.flags import Flags
from doeplan.text.record import variance_table
from studyspec.notices import worded_in


@pytest.fixture
def sheet(tmp_path):
    runs = pd.DataFrame(list(itertools.product([-1, 0, 1], repeat=2)) * 2, columns=["A", "B"])
    runs["Y"] = (10 + 3 * runs.A + 2 * runs.A * runs.B + np.random.default_rng(0).normal(0, 0.4, 18)).round(2)
    runs["Left out because"] = ["", "", "pump <b>failed</b>", *[""] * 15]
    runs.loc[6, "Y"] = np.nan
    runs.to_csv(path := tmp_path / "my runs.csv", index=False)
    return path


def without_date(page):
    return re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d", "", page[page.index("<main>") :])


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("analyze", {}),
        ("optimize", {"maximize": "Y", "fix": {"B": 1}}),
        ("window", {"low": {"Y": 8}, "range": {"B": (0, 1)}}),
    ],
)
def test_its_command_writes_it_again(sheet, command, options, monkeypatch):
    with worded_in(Flags()):
        page = getattr(doeplan, command)(sheet, response="Y", exclude=5, **options).report()
    assert hashlib.sha256(sheet.read_bytes()).hexdigest() in page
    assert f"doeplan {doeplan.__version__}" in page
    assert str(sheet.parent) not in page
    words = shlex.split(html.unescape(re.search(r"again:</p><pre>(.*?)</pre>", page)[1]))
    monkeypatch.chdir(sheet.parent)
    assert CliRunner().invoke(load_app(), words[1:]).exit_code == 0
    again = (sheet.parent / "report.html").read_text("utf-8")
    assert re.findall("<td.*?</tbody>", without_date(again)) == re.findall("<td.*?</tbody>", without_date(page))


def test_left_out_runs_data_and_study(sheet):
    analysis = doeplan.analyze(sheet, response="Y", exclude=5)
    reasons = {run: why for run, _, why in record.left_out(analysis).rows}
    assert reasons == {3: "pump <b>failed</b>", 5: "left out on request; no reason was given", 7: "no result"}
    assert "<b>failed</b>" not in analysis.report()
    assert len(record.data_table(analysis).rows) == 18
    study = doeplan.load_study(tomllib.loads(record.study_section(analysis).code))
    assert study.factors == analysis.sheet.runs.study.factors


def test_sums_of_squares_are_those_of_statsmodels(sheet):
    analysis = doeplan.analyze(sheet, response="Y", model="interactions", select="none")
    table = anova_lm(smf.ols("Y ~ A * B", pd.read_csv(sheet).drop(2)).fit(), typ=3).sum_sq
    rows = {row[0].removeprefix("– "): row[2] for row in record.variance_table(analysis.responses["Y"]).rows}
    assert [rows[name] for name in ("A", "B", "A*B", "Error")] == pytest.approx(table.iloc[1:].tolist())


def test_failures_are_marked(sheet):
    analysis = doeplan.analyze(sheet, response="Y")
    assert "advice failed" in doeplan.optimize(analysis, low={"Y": 30}).report()
    assert "advice failed" not in doeplan.optimize(analysis, low={"Y": 8}).report()
    for results, failed in (([15.1, 14.8], False), ([9.0, 9.2], True)):
        judged = doeplan.predict(analysis, confirm={"A": [1, 1], "B": [1, 1], "Y": results})
        assert ("<section class=failed>" in as_html(judged.sections())) == failed
    assert doeplan.predict(analysis, {"A": -1, "B": 1}, low={"Y": 8}).sections()[0].failed


def test_a_component_that_follows_from_another_takes_no_degree_of_freedom():
    factors = {name: {"low": 0, "high": 40, "mixture": True} for name in "ABCD"}
    study = {"mixture_total": 40, "constraints": ["A = 2 * D"], "factors": factors, "responses": {"Y": {}}}
    runs = doeplan.design(study, type="optimal", model="quadratic", runs=10, seed=1).runs
    runs["Y"] = runs.A + 2 * runs.B + np.random.default_rng(0).normal(size=10)
    table = variance_table(doeplan.analyze(runs, study=study).responses["Y"])
    assert next(row[1] for row in table.rows if "Linear blending" in row[0]) == 2


def test_a_covariate_that_repeats_the_blocks_has_no_row_of_its_own():
    runs = {"Lot": np.repeat(list("abc"), 4), "A": [1, 2] * 6, "Damp": np.repeat([40, 55, 48], 4)}
    runs["Y"] = np.tile([1, 5], 6) + np.random.default_rng(0).normal(size=12)
    table = variance_table(doeplan.analyze(runs, response="Y", block="Lot", covariate="Damp").responses["Y"])
    assert [row[0] for row in table.rows if row[0] in ("– A", "– Damp")] == ["– A"]


def test_a_bounded_result_stands_in_the_data_as_it_was_typed():
    found = doeplan.analyze({"A": [1, 1, 1, 2, 2, 2], "Y": ["<1", 1.5, 2, 5, 6.25, ">7"]}, response="Y")
    assert [row[-1] for row in record.data_table(found).rows] == ["<1", 1.5, 2, 5, 6.25, ">7"]
