"""Work in rounds, on processes whose truth is known."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

import doeplan
from doeplan.api.sheets import load_sheet
from doeplan.report.charts.rounds import progress_charts
from studyspec.errors import DoeplanError
from studyspec.region import Region

RANGE = {"low": 0, "high": 10}
GOAL = {"Y": {"goal": "maximize"}}


def hill(runs):
    return 80 - (runs.A - 7) ** 2 - 0.5 * (runs.B - 3) ** 2


def study_of(responses=GOAL, **more):
    factors = {"A": RANGE, "B": RANGE} | more.pop("factors", {})
    return {"seed": 1, "factors": factors, "responses": responses, **more}


def filled(runs, noise=1.0, **truths):
    """With results for the runs that have none."""
    rng = np.random.default_rng(len(runs))
    for name, truth in (truths or {"Y": hill}).items():
        new = truth(runs) + rng.normal(0, noise, len(runs))
        runs = runs.assign(**{name: pd.to_numeric(runs[name]).fillna(new) if name in runs else new})
    return runs


def started(study, count=10, **truths):
    return filled(doeplan.design(study, runs=count).runs, **truths)


def played(study, sizes, **truths):
    runs = started(study, sizes[0], **truths)
    for size in sizes[1:]:
        runs = filled(doeplan.augment(runs, study=study, runs=size).runs, **truths)
    return runs


def fill_workbook(path, truth=hill):
    results = filled(doeplan.read(path).runs, Y=truth).Y
    book = openpyxl.load_workbook(path)
    header = next(cell for row in book["Runs"].iter_rows(max_row=6) for cell in row if cell.value == "Y")
    for row, value in enumerate(results, header.row + 1):
        book["Runs"].cell(row, header.column, round(value, 2))
    book.save(path)
    return path


@pytest.fixture
def workbook(tmp_path):
    study = study_of(factors={"Tool": {"levels": ["T1", "T2"]}})
    return fill_workbook(doeplan.design(study, runs=12).save(tmp_path / "first.xlsx"))


def test_rounds_find_the_top_of_a_hill_and_say_when_to_stop():
    runs = played(study := study_of(), (4, 4, 4, 4, 4))
    assert hill(pd.Series(doeplan.optimize(runs, study=study).settings)) > 79.5
    more = doeplan.augment(runs, study=study, runs=1)
    assert (more.aim, len(more.new_runs), more.prospect.stop) == ("optimum", 1, True)
    assert [one.runs for one in more.rounds] == [4, 8, 12, 16, 20]
    last = more.rounds[-1].responses["Y"]
    assert last.best_result == runs.Y.max()
    assert last.low < 80 < last.high + 0.5
    assert more.figures()["Y, round by round"].data[1].y[-1] == runs.Y.max()
    assert list(progress_charts(doeplan.optimize(runs, study=study))) == ["Y, round by round"]
    assert not doeplan.augment(runs[:4], study=study).prospect.stop


def test_the_same_sheet_gives_the_same_runs_whatever_the_unit_or_direction():
    runs, lower = started(study_of()), study_of({"Y": {"goal": "minimize"}})
    first, again = (doeplan.augment(runs, study=study_of(), runs=4) for _ in range(2))
    assert first.new_runs.equals(again.new_runs)
    mirrored = doeplan.augment(runs.assign(Y=-1000 * runs.Y), study=lower, runs=4).prospect
    assert mirrored.gained == pytest.approx(1000 * first.prospect.gained, rel=0.1)


def test_a_target_is_sought_under_a_limit_and_a_computed_cost():
    wanted = {
        "Y": {"goal": "target", "target": 30, "low": 26, "high": 34},
        "Z": {"high": 6},
        "Cost": {"formula": "A", "goal": "minimize"},
    }
    truths = {"Y": lambda runs: 3 * runs.A + 3 * runs.B, "Z": lambda runs: 2.0 * runs.B - 8}
    runs = played(study := study_of(wanted), (6, 4, 4), **truths)
    assert abs(truths["Y"](runs[6:]).median() - 30) < 8
    best = pd.Series(doeplan.optimize(runs, study=study).settings)
    assert truths["Y"](best) == pytest.approx(30, abs=2)
    assert truths["Z"](best) < 6


@pytest.mark.parametrize(
    "more",
    [
        {"constraints": ["A + B <= 9"], "factors": {"A": RANGE | {"step": 2}, "C": {"levels": ["x", "y", "z"]}}},
        {
            "constraints": ["A^2 + B^2 <= 49"],
            "disallowed": [{"C": 1, "A": {"above": 3}}],
            "factors": {"C": {"levels": [1, 2]}},
        },
        {"mixture_total": 12, "factors": dict.fromkeys("ABC", RANGE | {"mixture": True, "step": 0.5})},
        {"constraints": ["A * B = 4 * C"], "factors": {"C": {"low": 1, "high": 9}}},
        {"factors": {"C": {"low": 0.01, "high": 10, "transform": "log"}, "D": RANGE | {"noise": True}}},
    ],
)
def test_new_runs_keep_to_the_region(more):
    added = doeplan.augment(started(study := study_of(**more), 12), study=study, runs=5)
    assert added.aim == "optimum"
    assert Region(added.study).contains(added.added.points).all()
    assert len(added.to_dict()["reasons"]) == 5


@pytest.mark.parametrize("hardness", [{"A": True}, {"A": "very", "B": True}])
def test_hard_factors_stay_put_in_their_plots(hardness):
    factors = {"C": RANGE} | {name: RANGE | {"hard_to_change": how} for name, how in hardness.items()}
    study = study_of(factors=factors)
    new = doeplan.augment(started(study, 24), study=study, runs=8, whole_plots=2, hold={"C": 4}).new_runs
    assert new.groupby("whole_plot").A.nunique().tolist() == [1, 1]
    assert "subplot" not in new or (new.groupby("subplot").B.nunique() == 1).all()
    assert (new.C == 4).all()


def test_units_are_used_once():
    units = [{"Unit": f"U{n}", "Weight": 10 + n % 7} for n in range(16)]
    study = study_of(covariates={"Weight": {}}, candidates=units)
    runs = doeplan.design(study, runs=10).plan.runs
    table = filled(pd.DataFrame(runs.columns()))
    assert doeplan.augment(table, study=study, runs=6).runs.Unit.nunique() == 16


@pytest.mark.parametrize(
    ("response", "draw"),
    [
        ({"distribution": "poisson"}, lambda rng, eta: rng.poisson(np.exp(3 + eta))),
        ({"distribution": "binomial", "trials": 40}, lambda rng, eta: rng.binomial(40, 1 / (1 + np.exp(-eta)))),
        ({"distribution": "lognormal"}, lambda rng, eta: rng.lognormal(eta, 0.2)),
        ({"distribution": "weibull", "low": 1}, lambda rng, eta: np.exp(eta) * rng.weibull(5, len(eta))),
        ({"distribution": "cox"}, lambda rng, eta: np.exp(eta) * rng.weibull(5, len(eta))),
    ],
)
def test_any_family_leads_uphill(response, draw):
    study = study_of({"Y": GOAL["Y"] | response})
    runs = doeplan.design(study, runs=14).runs
    more = doeplan.augment(runs.assign(Y=draw(np.random.default_rng(1), 0.3 * runs.A - 1.5)), study=study, runs=6)
    assert more.new_runs.A.median() >= 7
    assert 0 <= more.prospect.planned <= more.prospect.remaining < more.prospect.gained


def test_a_screen_repeats_neither_a_run_that_is_done_nor_one_that_is_planned():
    labels = {name: {"levels": list("pqrs")} for name in "ABC"}
    study, table = study_of(factors=labels), np.random.default_rng(0).normal(0, 5, (4, 4, 4))

    def truth(runs):
        return 6.0 * (runs.A == "p") + table[tuple(runs[name].map("pqrs".index) for name in "ABC")]

    runs = doeplan.augment(started(study, 12, Y=truth), study=study, runs=3).runs
    runs.loc[12, "Y"] = 3
    more = doeplan.augment(runs, study=study, runs=3)
    assert not more.runs.duplicated(list("ABC"))[12:].any()
    assert "2 runs still to be done: 14 and 15" in " ".join(more.plan.remarks)


def test_a_screen_of_labels_and_listed_numbers_runs_its_best_combinations():
    factors = {"A": {"levels": list("pqrs")}, "B": {"levels": list("uvwxy")}, "Heat": {"levels": [20, 40, 60, 80, 100]}}
    study = study_of(factors=factors)

    def truth(runs):
        return 5.0 * runs.A.map("pqrs".index) + 3.0 * runs.B.map("uvwxy".index) - ((runs.Heat - 60) / 10) ** 2

    new = doeplan.augment(started(study, 16, Y=truth), study=study, runs=6).new_runs
    assert truth(new).max() == 27  # the best of the 100 combinations


def test_results_that_do_not_differ_lead_to_new_ground():
    runs = doeplan.design(study := study_of(), type="factorial").runs.assign(Y=0)
    more = doeplan.augment(runs, study=study, runs=3)
    assert more.prospect is None
    assert not more.runs.duplicated(["A", "B"]).any()


def test_a_first_round_may_be_smaller_than_the_main_effects():
    study = study_of(factors=dict.fromkeys("CDEFGH", RANGE))
    first = doeplan.design(study, runs=5)
    assert doeplan.design(first.study).runs.equals(first.runs)
    assert (first.runs[list("ABCDEFGH")].nunique() > 1).all()
    assert hill(pd.Series(doeplan.optimize(played(study, (5, 8, 8)), study=study).settings)) > 76
    with pytest.raises(DoeplanError):
        doeplan.design(study | {"responses": {"Y": {}}}, runs=5)


def test_runs_follow_a_gain_up_to_the_safe_limits_and_no_further():
    narrow = {"low": 1, "high": 3}
    study = study_of(factors={"A": narrow | {"safe_low": 0, "safe_high": 6}})
    runs = played(study, (10, 4, 4))
    assert runs.A.max() == 6
    assert doeplan.optimize(runs, study=study).settings["A"] > 5
    bound = doeplan.augment(played(plain := study_of(factors={"A": narrow}), (10, 4)), study=plain)
    assert bound.new_runs.A.max() <= 3
    assert "gain-beyond-range" in [notice.code for notice in bound.extension.advice]


def test_the_path_of_steepest_ascent_is_the_textbook_one():
    # After the example in Montgomery's Design and Analysis of Experiments: steps of 5 minutes and about 2 °F.
    runs = {
        "Time": [30, 30, 40, 40, 35, 35, 35, 35, 35],
        "Heat": [150, 160, 150, 160, 155, 155, 155, 155, 155],
        "Yield": [39.3, 40.0, 40.9, 41.5, 40.3, 40.5, 40.7, 40.2, 40.6],
    }
    path = doeplan.augment(runs, maximize="Yield", aim="ascent", runs=5, safe=["Time=..100", "Heat=..161"]).new_runs
    assert path.Time.tolist() == [35, 40, 45, 50, 55]
    assert path.Heat.tolist() == pytest.approx([155, 157.1, 159.2, 161, 161], abs=0.02)
    down = doeplan.augment(runs, minimize="Yield", aim="ascent", runs=3).new_runs
    assert down.Time.tolist() == [35, 32.5, 30]


def test_the_study_moves_and_every_result_stays(workbook, tmp_path):
    before = doeplan.read(workbook).runs
    moves = {"change": "A=4..12", "add_level": "Tool=T3", "add_factor": "Speed=100..300", "was": "Speed=200"}
    more = doeplan.augment(
        workbook, **moves, add_response="Wear=minimize", exclude=3, runs=8, output=tmp_path / "b.xlsx"
    )
    assert "T3" in set(more.new_runs.Tool)
    assert more.new_runs.Speed.nunique() > 1
    assert more.new_runs.A.between(4, 12).all()
    assert "no account of Wear" in " ".join(more.warnings)

    second = fill_workbook(tmp_path / "b.xlsx")
    third = doeplan.augment(second, drop="Speed", change="Tool=T2,T3", runs=4, output=tmp_path / "c.xlsx")
    assert "T1" not in set(third.new_runs.Tool)
    sheet = load_sheet(tmp_path / "c.xlsx")
    assert sheet.plan.rounds == (12, 20)
    assert sheet.runs.number[sheet.runs.left_out].tolist() == [3]
    assert sheet.runs.notes[-4:] == list(third.reasons.values())
    after = pd.DataFrame(sheet.runs.columns())
    assert after[list(before)][:12].astype(before.dtypes).equals(before)
    assert after.Speed[0] == "200"
    assert 3 not in third.profile.runs.number


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"add_factor": "Speed=1..2"}, "setting that it had"),
        ({"add_factor": "a=1..2"}, "already"),
        ({"add_level": "A=3"}, "has a range"),
        ({"safe": "A=2..20"}, "lies within the range"),
        ({"safe": "A=20"}, "as in 100..220"),
        ({"was": "A=2"}, "already says"),
        ({"change": "Tool=1..2"}, "do not fit"),
        ({"exclude": 99}, "no run has that number"),
        ({"runs": 401}, "smaller rounds"),
        ({"aim": "optimum", "model": "main"}, "has no part"),
    ],
)
def test_what_cannot_be_done_is_refused(workbook, options, words):
    with pytest.raises(DoeplanError, match=words):
        doeplan.augment(workbook, **options)


def test_a_run_stays_excluded_in_a_data_frame_too():
    runs = filled(doeplan.augment(started(study := study_of()), study=study, runs=2, exclude=4).runs)
    assert doeplan.analyze(runs, study=study).profile.runs.number.tolist() == [1, 2, 3, *range(5, 13)]


def test_dropping_a_factor_that_matters_is_cautioned(workbook):
    assert [notice.code for notice in doeplan.augment(workbook, drop="A").doubts] == ["dropped-factor-matters"]


def test_budgets_stand_side_by_side_with_their_time():
    study = study_of(factors={"C": RANGE, "D": RANGE}, design={"run_cost": 10, "run_time": 2, "round_time": 24})
    found = doeplan.compare(study, runs="12,20,30")
    assert found.designs.runs.tolist() == [12, 20, 30]
    table = found.budgets
    assert table.cost.tolist() == [120, 120, 200, 200, 300, 300]
    assert table.hours.tolist() == [48, 96, 64, 112, 84, 132]
    assert table.rounds.map(sum).tolist() == table.budget.tolist()
    assert table.share_of_gain.between(0.5, 1).all()
    assert table.share_of_gain[5] > table.share_of_gain[4] > table.share_of_gain[0]
    with pytest.raises(DoeplanError, match="12,20,30"):
        doeplan.compare(study, runs="12,x")


def test_a_mistyped_setting_that_is_left_out_draws_no_runs():
    runs = pd.DataFrame({"A": [10, 20, 10, 20, 15, 200], "Y": [1.1, 2.0, 0.9, 2.1, 1.5, 2.0]})
    assert doeplan.augment(runs, maximize="Y", exclude=[6], runs=3).runs.A.iloc[6:].between(10, 20).all()


def test_a_new_label_that_no_candidate_has_is_pointed_out():
    study = {"factors": {"L": {"levels": ["a", "b"]}, "A": RANGE}, "responses": GOAL}
    study["candidates"] = [{"L": label, "A": setting} for label in "ab" for setting in (0, 5, 10)]
    runs = filled(pd.DataFrame(study["candidates"]), Y=lambda runs: runs.A)
    assert "No candidate has L = c" in str(doeplan.augment(runs, study=study, add_level="L=c", runs=2))


def test_a_best_result_under_a_detection_limit_is_shown_as_it_was_entered():
    study = study_of({"Y": {"goal": "minimize"}})
    runs = started(study, 12, Y=lambda runs: 1 + runs.A + runs.B / 2)
    runs["Y"] = ["<3" if y < 3 else y for y in runs.Y]
    assert doeplan.augment(runs, study=study, runs=2).tables()["Round by round"]["Best result"].tolist() == ["<3"]


def test_runs_that_would_mostly_miss_the_curvature_say_so():
    runs = doeplan.design(study := study_of(), type="factorial", replicates=2, center_points=0).runs
    few, many = (doeplan.augment(filled(runs), study=study, model="quadratic", runs=count) for count in (4, 30))
    assert "more often miss" in str(few)
    assert "more often miss" not in str(many)
