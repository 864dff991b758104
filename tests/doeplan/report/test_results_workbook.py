"""LibreOffice recalculates each calculator at typed settings, and must agree with `predict`."""

import io
import itertools
import shutil
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest

import doeplan

LEVELS = ["=1+1", "007", "a*"]
EXACT = {"select": "none", "response": "Y"}
PLAIN = EXACT | {"factor": ["Heat", "Dose"], "model": "quadratic"}
AT = {"Heat": -3.5, "Dose": 4}
BLENDS = {"factors": {name: {"low": 0, "high": 1, "mixture": True} for name in "ABC"}, "responses": {"Y": {}}}
FENCED = {
    "factors": {"Heat": {"low": -10, "high": 10}, "Dose": {"levels": [1, 3, 9]}, "Tool": {"levels": LEVELS}},
    "responses": {"Y": {}},
    "constraints": ["Heat + Dose <= 18"],
    "disallowed": [{"Tool": "007", "Dose": [3, 9], "Heat": {"above": 9}}],
}
GRAMS = {
    "mixture_total": 500,
    "factors": {name: {"low": 0, "high": 400, "mixture": True} for name in ("Oil", "Wax", "Gum")}
    | {"Water": {"low": 100, "high": 100, "mixture": True}, "Tool": {"levels": LEVELS}},
    "responses": {"Y": {}, "Cost": {"formula": "-Oil^2 / 100 + sqrt(Wax) + 0.5 * Water + 7 * Tool[a*]"}},
}
RULED = {
    "factors": {"Heat": {"low": -10, "high": 10}} | {name: {"low": 0, "high": 1} for name in "ABC"},
    "responses": {"Y": {}},
    "constraints": ["Heat^2 * A <= 90", "A + B + C = 1"],
    "at_most": [{"count": 2, "of": list("ABC")}],
}
CASES = {
    "grams": ({"study": GRAMS, "select": "none"}, {"Oil": 100, "Wax": 225, "Gum": 75, "Tool": "a*"}),
    "rules kept": ({"study": RULED, "select": "none"}, {"Heat": 5, "A": 0.3, "B": 0.7, "C": 0}),
    "rules broken": ({"study": RULED, "select": "none"}, {"Heat": -10, "A": 0.95, "B": 0.2, "C": 0.2}),
    "bad total": ({"study": GRAMS, "select": "none"}, {"Oil": 100, "Wax": 225, "Gum": 70}),
    "normal": (PLAIN | {"block": "Day"}, AT),
    "categorical": (
        EXACT | {"factor": ["Heat", "Tool", "Day"], "model": "interactions"},
        {"Heat": 3, "Tool": "007", "Day": "tue"},
    ),
    "averaged": ({"response": "Y", "factor": ["Heat", "Dose", "Tool"], "block": "Day"}, AT | {"Tool": "007"}),
    "averaged gamma": ({"response": "Y", "factor": ["Heat", "Dose"], "distribution": "gamma"}, AT),
    "last level": (EXACT | {"factor": "Tool"}, {"Tool": "a*"}),
    "transformed": (PLAIN | {"transform": "Dose=log"}, AT),
    "whole plots": (PLAIN | {"whole_plot": "Plot"}, AT),
    "lognormal in whole plots": (PLAIN | {"whole_plot": "Plot", "distribution": "lognormal"}, AT),
    "lognormal": (PLAIN | {"distribution": "lognormal"}, AT),
    "weibull": (PLAIN | {"distribution": "weibull"}, AT),
    "cox": (PLAIN | {"distribution": "cox"}, AT),
    "poisson": (PLAIN | {"response": "Count", "distribution": "poisson"}, AT),
    "binomial": (PLAIN | {"response": "Count", "trials": "N"}, AT),
    "cox in whole plots": (PLAIN | {"whole_plot": "Plot", "distribution": "cox"}, AT),
    "binomial in whole plots": (PLAIN | {"whole_plot": "Plot", "response": "Passed", "trials": "N"}, AT),
    "unequal labels": ({"response": "Wild", "factor": ["Heat", "Tool"]}, {"Heat": 3, "Tool": "007"}),
    "unequal settings": (
        {"response": "Wilder", "factor": ["Heat", "Speed"], "distribution": "lognormal"},
        {"Heat": 3, "Speed": 1.3},
    ),
    "mixture": (
        {"study": BLENDS | {"constraints": ["A + 2*B <= 2"]}, "select": "none"},
        {"A": 0.2, "B": 0.45, "C": 0.35},
    ),
    "unknown level": (EXACT | {"factor": "Tool"}, {"Tool": "ab"}),
    "bad sum": ({"study": BLENDS}, {"A": 0.2, "B": 0.2, "C": 0.2}),
    "forbidden": ({"study": FENCED, "select": "none"}, {"Heat": 9.5, "Dose": 9, "Tool": "007"}),
    "allowed": ({"study": FENCED, "select": "none"}, {"Heat": 9.5, "Dose": 3, "Tool": "a*"}),
    "outside": (PLAIN, {"Heat": 11, "Dose": 4}),
}
REFUSED = {"unknown level": "Pick a level", "bad sum": "add up to 0.6", "bad total": "add up to 495, not to 500"}


@pytest.fixture(scope="module")
def table():
    rows = itertools.product([-10, 0, 10], [1, 3, 9], LEVELS, ["Mon", "Tue"])
    table, rng = pd.DataFrame(rows, columns=["Heat", "Dose", "Tool", "Day"]), np.random.default_rng(0)
    table[["A", "B", "C"]] = rng.multinomial(10, [1 / 3] * 3, len(table)) / 10
    table[["Oil", "Wax", "Gum"]], table["Water"] = (table[["A", "B", "C"]] * 400).round(), 100
    table["Plot"], table["N"] = np.arange(len(table)) // 3, 20
    table["Y"] = np.exp(2 + table.Heat / 20 + table.A + rng.normal(0, 0.3, 18)[table.Plot] + rng.normal(0, 0.1, 54))
    table["Speed"], noise = 1 + (table.Day == "Mon"), np.random.default_rng(1).normal(size=54)
    table["Wild"], table["Wilder"] = (
        table.Heat + noise * (1 + 9 * (table.Tool == "007")),
        np.exp(noise * table.Speed**3 / 9),
    )
    table["Passed"] = (table.Y * 0.7).round().clip(0, 20).where(table.Plot % 2 == 0, 3)
    return table.assign(Count=rng.binomial(20, 0.3 + table.Heat / 50)).sample(frac=1, random_state=0)


@pytest.fixture(scope="module")
def recalculated(table, tmp_path_factory):
    """Each case's analysis, and the rows of its calculator once its settings are typed in."""
    if not (office := shutil.which("soffice")):
        pytest.skip("LibreOffice (soffice) is not installed, so formulas cannot be recalculated.")
    folder, analyses = tmp_path_factory.mktemp("calculators"), {}
    for name, (options, at) in CASES.items():
        analyses[name] = doeplan.analyze(table, **options)
        book = openpyxl.load_workbook(io.BytesIO(analyses[name].workbook()))
        for label, entry, *_ in book["Calculator"].iter_rows():
            if label.value in at:
                entry.value = at[label.value]
        book.save(folder / f"{name}.xlsx")
    command = [office, f"-env:UserInstallation={(folder / 'profile').as_uri()}", "--headless", "--convert-to", "xlsx"]
    subprocess.run([*command, "--outdir", folder / "out", *folder.glob("*.xlsx")], check=True, capture_output=True)
    books = {name: openpyxl.load_workbook(folder / "out" / f"{name}.xlsx", data_only=True) for name in CASES}
    return {name: (analyses[name], list(books[name]["Calculator"].values)) for name in CASES}


@pytest.mark.parametrize("case", CASES)
def test_calculator_agrees_with_predict(recalculated, case):
    analysis, rows = recalculated[case]
    (name,) = analysis.responses
    cells, text = next(row for row in rows if row[0] == name)[1:6], str(rows)
    assert "#" not in text and "Err:" not in text
    if case in REFUSED:
        assert not any(cells) and REFUSED[case] in text
        return
    found = doeplan.predict(analysis, CASES[case][1]).to_dict()["expected"][name]
    count = 3 if {"gamma", "cox", "weibull", "poisson", "binomial"} & set(case.split()) else 5
    assert cells[:count] == pytest.approx([found["mean"], *found["confidence"], *found["prediction"]][:count], rel=1e-7)
    assert not any(cells[count:])
    assert ("Extrapolation: outside" in text) == (case == "outside")
    assert ("disallows" in text) == (case == "forbidden")
    assert text.count("breaks the constraint") == {"forbidden": 1, "rules broken": 3}.get(case, 0)


def test_calculator_works_out_a_formula_and_lists_the_fixed_part(recalculated):
    rows = {row[0]: row[1] for row in recalculated["grams"][1]}
    assert (rows["Water"], rows["Cost"]) == (100, pytest.approx(-100 + 15 + 50 + 7))


def test_workbook_holds_the_tables_and_keeps_text_as_text(table, tmp_path):
    named = table[["Heat", "Tool", "Y"]].rename(columns={"Heat": '=HYPERLINK("x")'})
    optimum = doeplan.optimize(named, maximize="Y", model="main", select="none", results=tmp_path / "results.xlsx")
    book = openpyxl.load_workbook(tmp_path / "results.xlsx")
    assert book.sheetnames == [
        "Findings",
        "Best settings",
        "Calculator",
        "Coefficients",
        "Tests",
        "Residuals",
        "Workings",
    ]
    formulas = [cell.value for tab in book for row in tab.iter_rows() for cell in row if cell.data_type == "f"]
    assert formulas and not any("HYPERLINK" in formula or formula == "=1+1" for formula in formulas)
    assert [book["Calculator"][cell].value for cell in ("B5", "B6")] == list(optimum.settings.values())
    residuals = np.array([row[3:6] for row in book["Residuals"].values if isinstance(row[0], int)])
    assert residuals[:, 0] == pytest.approx(table.Y.to_numpy()) and residuals[:, 0] == pytest.approx(
        residuals[:, 1:].sum(axis=1)
    )
