"""Troubles of studies in a plant: a pinch of one ingredient, a cost, a goal in doubt, and passes out of 50."""

import itertools
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

import doeplan
from analysis.campaign.belief import Belief

MORTAR = {"Cement": (400, 650), "Water": (220, 300), "Additive": (1, 5), "Sand": (1045, 1379)}


def cube(*names, copies=2):
    return pd.DataFrame(list(itertools.product((-1, 1), repeat=len(names))) * copies, columns=names)


@pytest.fixture(scope="module")
def mortar():
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({name: rng.uniform(*MORTAR[name], 30).round(1) for name in list(MORTAR)[:3]})
    runs["Sand"] = 2000 - runs.sum(axis=1)
    runs["Flow"] = 0.7 * runs.Water + 8 * runs.Additive - 0.05 * runs.Cement + rng.normal(0, 3, 30)
    factors = {name: {"low": low, "high": high, "mixture": True} for name, (low, high) in MORTAR.items()}
    return doeplan.analyze(runs, study={"mixture_total": 2000, "factors": factors, "responses": {"Flow": {}}})


def test_the_next_runs_for_a_recipe_with_a_minor_ingredient_count_all_that_is_unknown(mortar):
    belief = Belief(mortar.responses["Flow"], mortar.profile.factors, np.random.default_rng(0))
    points = mortar.profile.runs.points
    rows = belief.predictor.rows(points)
    variances = np.einsum("ij,jk,ik->i", rows, belief.predictor.covariance, rows)
    assert (belief.at(points).root ** 2).sum(axis=1) == pytest.approx(variances, rel=0.01)


def test_a_goal_whose_effect_is_only_possible_is_not_given_up_for_a_limit_that_is_safe_anyway():
    runs, rng = cube("Heat", "Feed", "Air"), np.random.default_rng(0)
    noise = rng.normal(0, 3, 8)
    runs["Yield"] = 70 - 1.5 * runs.Heat + np.append(noise, -noise)
    runs["Damp"] = 4 - 0.3 * runs.Heat + rng.normal(0, 0.2, 16)
    best = doeplan.optimize(runs, response=["Yield", "Damp"], maximize="Yield", high={"Damp": 5})
    assert not best.analysis.responses["Yield"].verdict.clear
    assert best.settings["Heat"] == -1
    assert best.chance > 0.99


@pytest.fixture(scope="module")
def dosing():
    """Haze stays under its limit up to a Dose of 2.5, which is one step from the low end."""
    runs = pd.DataFrame({"Dose": [2, 3, 4, 6] * 4})
    runs["Haze"] = runs.Dose + np.random.default_rng(0).normal(0, 0.03, 16)
    responses = {"Haze": {"high": 2.75}, "Cost": {"formula": "10 * Dose", "goal": "minimize", "unit": "€"}}
    return doeplan.analyze(
        runs, study={"factors": {"Dose": {"low": 2, "high": 6, "step": 0.5}}, "responses": responses}
    )


def test_a_proven_range_holds_a_set_point_at_the_low_end(dosing):
    assert doeplan.window(dosing, at={"Dose": 2}).proven_ranges == {"Dose": [2, 2.5]}


def test_a_window_says_what_becomes_of_a_goal_that_has_no_limit(dosing, tmp_path):
    said = " ".join(str(doeplan.window(dosing, at={"Dose": 2.5}, output=tmp_path / "runs.xlsx")).split())
    assert "Cost has no limit, so the ranges take no account of it: at the set points it is about 25 €" in said
    assert "has no limit" not in str(doeplan.window(dosing, high={"Cost": 30}))

    summary = openpyxl.load_workbook(tmp_path / "runs.xlsx")["Summary"]
    assert max(column.width for column in summary.column_dimensions.values()) <= 60  # or it is cut off in print


def test_passes_are_told_as_they_were_typed(tmp_path):
    study = {"factors": {"Dwell": {"low": -1, "high": 1}}, "responses": {"Tight": {"trials": 50, "low": 45}}}
    runs = cube("Dwell", copies=6).assign(Tight=[30, 49, 28, 49, 32, 48, 31, 50, 29, 49, 30, 49])
    analysis = doeplan.analyze(runs, study=study)
    assert "Tight at least 45 of 50" in " ".join(str(doeplan.window(analysis)).split())
    assert "about 30 of 50 (60%)" in str(doeplan.predict(runs, {"Dwell": -1}, study=study, select="none"))
    judged = doeplan.predict(analysis, confirm={"Dwell": [1, 1], "Tight": [49, 48]})
    assert "met the limit of at least 45 of 50" in " ".join(str(judged).split())
    assert judged.tables()["New runs against their predictions"]["Result"].tolist() == [49, 48]

    doeplan.design(study, output=tmp_path / "runs.xlsx")
    points = [str(row[0]) for row in openpyxl.load_workbook(tmp_path / "runs.xlsx")["Summary"].values]
    assert any("For Tight, try 50 in each run" in point for point in points)


def test_means_side_by_side_end_at_one_place():
    runs = pd.DataFrame({"Carrier": list("abc") * 4, "Heat": np.repeat([1, 2], 6)})
    runs["Yield"] = np.tile([78.93, 84.14, 76.27], 4) + np.repeat([0.01, -0.01] * 2, 3)
    assert "(a: 78.9, b: 84.1, c: 76.3)" in " ".join(str(doeplan.analyze(runs, response="Yield")).split())


@pytest.fixture
def drying():
    """Simulated, with 8 between the best Carrier and the worst."""
    signs = {
        "Inlet": "--+-+--+-+++-+",
        "Feed": "-+-+-+-+-+-+-+",
        "Solids": "+-++---++---++",
        "Air": "----++--++--++",
    }
    runs = pd.DataFrame({name: [float(f"{sign}1") for sign in own] for name, own in signs.items()})
    runs["Carrier"], runs["Nozzle"] = list("MMGGGGSSSSMMMM"), list("WFWFFWWFWFFWFW")
    runs["Damp"] = [53, 40, 46, 52, 44, 55, 44, 48, 28, 47, 67, 66, 46, 51]
    runs["Yield"] = [67, 55.7, 79.1, 61.1, 74.5, 56.6, 60.4, 69.6, 65.4, 64.4, 63.7, 64.1, 65.2, 68.7]
    return runs


def test_a_goal_is_not_given_up_for_more_safety_where_its_effect_is_not_even_named(drying):
    drying["Moisture"] = [4.51, 5.3, 3.14, 5.22, 3.09, 5.89, 4.65, 3.97, 3.83, 4.25, 3.68, 5.08, 4.02, 4.14]
    goals = {"maximize": "Yield", "high": {"Moisture": 4.5}}
    best = doeplan.optimize(drying, response=["Yield", "Moisture"], covariate="Damp", **goals)
    assert best.settings["Carrier"] == "G"


def test_a_factor_that_is_named_only_in_a_rival_still_gets_its_bound(drying):
    said = " ".join(str(doeplan.analyze(drying, response="Yield", covariate="Damp")).split())
    assert "Feed*Carrier could explain" in said
    assert float(re.search(r"Carrier shows, but one of them could still move Yield by up to (\d+)", said)[1]) >= 8


def test_a_pair_that_is_still_open_is_named_and_the_study_is_not_called_finished():
    runs = pd.DataFrame({"Tip": ["Old", "New", "Cheap"] * 4})
    runs["Volume"] = np.tile([100.2, 100, 95], 4) + np.repeat([0.3, -0.3] * 2, 3)
    said = " ".join(str(doeplan.analyze(runs, response="Volume", margin={"Volume": 0.5})).split())
    assert "would settle whether swapping New for Old changes Volume by under 0.5" in said
    assert "No more runs" not in said
