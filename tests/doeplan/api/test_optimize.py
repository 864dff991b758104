import itertools
import shlex
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import stats

import doeplan
from doeplan import DoeplanError
from doeplan.text.flags import Flags
from studyspec.notices import worded_in

GOALS = {"maximize": "Yield", "minimize": "Haze"}


def process(table, seed=0, shift=0):
    """Simulated: Yield peaks at Time 50 and Heat 130, and Haze is least at Time 20. Their noise is correlated."""
    first, second = np.random.default_rng(seed).normal(size=(2, len(table))) * 0.2
    time, heat = (table.Time - 40) / 20, (table.Heat - 125) / 25
    return table.assign(
        Yield=85 - 6 * (time - 0.5) ** 2 - 8 * (heat - 0.2) ** 2 + first + shift,
        Haze=5 + 2 * time + 0.8 * first + 0.6 * second,
    )


@pytest.fixture(scope="module")
def table():
    rows = itertools.product([20, 40, 60], [100, 125, 150], [0.5, 2, 3.5])
    return process(pd.DataFrame(rows, columns=["Time", "Heat", "Stir"]))


@pytest.fixture(scope="module")
def analysis(table):
    model = "Time + Heat + Time*Time + Heat*Heat"
    return doeplan.analyze(table, response=["Yield", "Haze"], model=model, select="none")


def test_goal_names_the_response_and_the_peak_is_found(table):
    optimum = doeplan.optimize(table.drop(columns="Haze"), maximize="yield")
    assert [optimum.settings["Time"], optimum.settings["Heat"]] == pytest.approx([50, 130], abs=0.6)
    assert optimum.trusted and optimum.pareto == [] and optimum.desirability == pytest.approx(1)


def test_predictions_are_those_of_predict_and_the_answer_repeats(analysis):
    optimum = doeplan.optimize(analysis, **GOALS)
    assert optimum.to_dict()["responses"] == doeplan.predict(analysis, optimum.settings).to_dict()["responses"]
    assert optimum.to_dict() == doeplan.optimize(analysis, **GOALS).to_dict()
    front = optimum.pareto_table
    assert front.Yield.is_monotonic_decreasing and front.Haze.is_monotonic_decreasing and len(front) > 5
    assert front.desirability.max() == optimum.desirability
    assert [row.settings for row in optimum.pareto if row.recommended] == [optimum.settings]


def test_idle_factor_edge_and_direction_are_told(analysis):
    optimum = doeplan.optimize(analysis, minimize="Haze", fix={"Heat": 110})
    text = " ".join(str(optimum).split())
    assert optimum.settings == {"Time": 20, "Heat": 110, "Stir": 2}
    assert "leaves out Stir" in text and "at lower Time" in text and optimum.free == []
    assert set(optimum.to_dict()["responses"]) == {"Yield", "Haze"}


def test_a_factor_is_free_only_on_evidence_that_it_moves_the_response_little(table):
    precise = doeplan.optimize(process(table, seed=1).drop(columns="Yield"), minimize="Haze")
    assert precise.free == ["Heat", "Stir"] and precise.sections()[0].text[0] == "Set Time = 20."
    x = pd.DataFrame(itertools.product([-1, 1], repeat=3), columns=list("ABC"))
    rough = doeplan.optimize(
        x.assign(Y=6 * x.A + 0.8 * x.B + [1.3, -0.4, -1.1, 0.2, -1.2, 0.3, 1.4, -0.5]), maximize="Y"
    )
    assert "B" in rough.guessed and rough.settings["B"] == 1
    assert rough.to_dict()["could_move"]["B"]["Y"] > 1.6 and "could move Y by up to" in str(rough)


@pytest.mark.parametrize("family", ["normal", "gamma"])
def test_limits_without_a_goal_are_kept_with_a_margin_against_the_goal(table, family):
    optimum = doeplan.optimize(table, maximize="Yield", high={"Haze": 5}, distribution=family)
    # Haze is 5 at Time 40, rises by 0.1 a minute and has an SD of 0.2: 95% is 1.645 SDs lower, at Time 36.7.
    assert 34.5 < optimum.settings["Time"] < 39 and 0.95 <= optimum.chance < 0.96


def test_a_factor_that_no_goal_decides_makes_the_limits_safest(table):
    hard = table.assign(Haze=10 * table.Stir + np.random.default_rng(3).normal(size=len(table)))
    optimum = doeplan.optimize(hard, maximize="Yield", low={"Haze": 12}, high={"Haze": 22})
    assert optimum.settings["Stir"] == pytest.approx(1.7, abs=0.1) and optimum.chance > 0.99
    assert optimum.settings["Time"] == pytest.approx(50, abs=1.5) and "Stir" not in optimum.free


def test_limits_too_narrow_for_the_noise_get_the_highest_chance_and_need_no_goal(table):
    optimum = doeplan.optimize(table.drop(columns="Yield"), low={"Haze": 5.8}, high={"Haze": 6.2})
    assert optimum.settings["Time"] == pytest.approx(50, abs=1) and 0.5 < optimum.chance < 0.85
    assert "cannot be kept within its limits in 95% of runs" in optimum.warnings[0]


def test_factor_that_may_cause_the_curvature_is_not_called_free():
    a, b = np.array([*itertools.product([-1, 1], repeat=2)] * 3 + [(0, 0)] * 4).T
    optimum = doeplan.optimize({"A": a, "B": b, "Y": 3 * a - 6 * b * b + np.sin(np.arange(16) ** 2) / 3}, maximize="Y")
    text = " ".join(str(optimum).split())
    assert optimum.to_dict()["free"] == [] and optimum.settings["A"] > 0
    assert "which factors curve" in text and "beyond" not in text


def test_limits_that_cannot_be_met_are_told(analysis):
    optimum = doeplan.optimize(analysis, **GOALS, low="Yield=90")
    assert optimum.to_dict()["limits_met"] is False and optimum.desirability == 0
    assert optimum.warnings[0] == "No settings in the studied region meet all the limits."
    assert optimum.settings["Time"] == pytest.approx(50, abs=1)
    assert "out of reach" in doeplan.optimize(analysis, target={"Yield": 99}).warnings[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no goal for Yield or Haze.*maximize="),
        ({"maximize": "Yeild"}, '^`maximize`: .*Did you mean "Yield"'),
        ({"maximize": "Yield", "minimize": "Yield"}, "two goals"),
        ({"target": "Yield=high"}, "takes a number"),
        ({"target": "Yield=80", "low": "Yield=82"}, "between low and high"),
        ({"maximize": "Yield", "weight": "Yield=0"}, "weight"),
        ({"maximize": "Yield", "weight": "Haze=2"}, "no goal to weigh"),
        ({"maximize": "Yield", "fix": "Tim=30"}, '^`fix`: .*Did you mean "Time"'),
        ({"maximize": "Yield", "runs": 3}, 'output="confirm.xlsx"'),
        ({"maximize": "Yield", "results": "results.txt"}, "end in .xlsx"),
        ({"maximize": "Yield", "results": "same.xlsx", "output": "same.xlsx"}, "same file"),
    ],
)
def test_faulty_options_are_refused(analysis, options, message):
    with pytest.raises(DoeplanError, match=message):
        doeplan.optimize(analysis, **options)


def test_plain_table_without_a_goal_is_refused(table):
    with pytest.raises(DoeplanError, match=r"no response or goal.*maximize="):
        doeplan.optimize(table)


def test_pure_noise_gives_no_recommendation(table):
    noises = np.random.default_rng(0).normal(size=(12, len(table)))
    optima = [doeplan.optimize(table[["Time", "Heat", "Stir"]].assign(Y=noise), maximize="Y") for noise in noises]
    doubted = [optimum.sections()[0].text[0] for optimum in optima if not optimum.trusted]
    assert len(doubted) >= 10  # one study of noise in twenty shows a clear effect by chance
    assert all(text.startswith("No settings can be recommended") for text in doubted)
    guess = next(optimum for optimum in optima if not optimum.trusted)
    assert "Expect" not in str(guess) and "Intervals" not in guess.tables()


def test_response_of_pure_noise_does_not_pull_a_real_one_off_its_peak(table):
    noises = np.random.default_rng(1).normal(size=(5, len(table)))
    optima = [doeplan.optimize(table.assign(Haze=noise), **GOALS) for noise in noises]
    peak = process(pd.DataFrame([{"Time": 50, "Heat": 130}])).Yield[0]
    losses = [peak - process(pd.DataFrame([optimum.settings])).Yield[0] for optimum in optima]
    assert np.mean(losses) < 0.25  # a hundredth of the range of Yield
    assert "Nothing has a clear effect on Haze" in " ".join(optima[0].warnings)


def test_chance_follows_students_t_and_the_correlation(analysis):
    limits = {"low": {"Yield": 83.3}, "high": {"Haze": 5.0}}
    optimum = doeplan.optimize(analysis, **GOALS, **limits, fix={"Time": 40, "Heat": 130})
    margins = {}
    for name, limit, sign in [("Yield", 83.3, 1), ("Haze", 5.0, -1)]:
        predicted, df = optimum.expected[name], 22
        sd = np.ptp(predicted.prediction) / 2 / stats.t.ppf(0.975, df)
        margins[name] = stats.t.cdf(sign * (predicted.mean[0] - limit) / sd, df)
    assert {name: own[0] for name, own in optimum.forecast.chances.items()} == pytest.approx(margins)
    correlation = -np.corrcoef([response.fit.residuals for response in analysis.responses.values()])[0, 1]
    both = stats.multivariate_normal(cov=[[1, correlation], [correlation, 1]]).cdf(stats.norm.ppf([*margins.values()]))
    assert optimum.chance == pytest.approx(both, abs=0.003)


def test_count_on_its_limit_meets_it():
    counts = np.random.default_rng(0).poisson(np.tile([2, 9], 1000))
    options = {"distribution": "poisson", "model": "main", "low": "Y=9"}
    optimum = doeplan.optimize({"A": [0, 1] * 1000, "Y": counts}, maximize="Y", **options)
    assert optimum.chance == pytest.approx(stats.poisson.sf(8, counts[1::2].mean()), abs=0.003)


def test_limits_on_successes_may_be_counts():
    table = {"A": [0, 1, 2, 3] * 2, "N": [20] * 8, "Y": [2, 7, 13, 18, 3, 6, 14, 19]}
    found = [doeplan.optimize(table, target={"Y": value}, trials="N").settings for value in (10, 0.5)]
    assert found[0] == found[1] and 1 < found[0]["A"] < 2


def test_longest_life_is_the_least_hazard():
    stress = np.tile([0, 1], 20)
    life = np.random.default_rng(0).exponential(np.exp(3 - 2 * stress))
    optimum = doeplan.optimize({"Stress": stress, "Life": life}, maximize="Life", distribution="cox")
    assert optimum.settings == {"Stress": 0}
    assert optimum.to_dict()["responses"]["Life"]["relative_hazard"] < 1 and "relative hazard" in str(optimum)


def test_plain_table_stays_where_its_runs_are():
    a = np.linspace(0, 10, 21)
    b = a + np.resize([1, -1, 0], 21)
    table = {"A": a, "B": b, "Y": 3 * (a - b) + 0.01 * np.cos(7 * a)}
    optimum = doeplan.optimize(table, maximize="Y", model="main")
    assert optimum.settings["A"] - optimum.settings["B"] == pytest.approx(1, abs=0.06)
    assert "edge of the combinations of A and B" in str(optimum)


def test_undeclared_mixture_keeps_its_total():
    a, b, c = 25 * np.array([blend for blend in itertools.product(range(5), repeat=3) if sum(blend) == 4]).T
    table = {"A": a, "B": b, "C": c, "Y": 100 - ((a - 30) ** 2 + (b - 45) ** 2) / 100}
    assert doeplan.optimize(table, maximize="Y", select="none").settings == {"A": 30, "B": 45, "C": 25}


def test_noise_factor_is_not_set_and_the_response_is_held_steady():
    a, b, n = np.array(list(itertools.product([-1, 0, 1], repeat=3))).T
    table = {"A": a, "B": b, "N": n, "Y": 10 + 2 * b + 3 * (a - 0.5) * n + 0.01 * np.sin(np.arange(27) ** 2)}
    optimum = doeplan.optimize(table, target="Y=11", noise="N")
    assert optimum.settings == pytest.approx({"A": 0.5, "B": 0.5}, abs=0.02)
    again = doeplan.predict(table, optimum.settings, noise="N", response="Y")
    assert again.to_dict()["responses"] == optimum.to_dict()["responses"]


def fill(path, **shift):
    book = openpyxl.load_workbook(path)
    header, *rows = book["Runs"].iter_rows()
    names = [cell.value for cell in header]
    rows = [row for row in rows if isinstance(row[0].value, int)]
    results = process(pd.DataFrame([[cell.value for cell in row] for row in rows], columns=names), seed=5, **shift)
    for row, (_, result) in zip(rows, results.iterrows(), strict=True):
        for name in ("Yield", "Haze"):
            row[names.index(name)].value = result[name]
    book.save(path)


def test_confirmation_sheet_goes_out_and_is_judged_on_its_return(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.to_csv("my runs.csv", index=False)
    with worded_in(Flags()):
        optimum = doeplan.optimize("my runs.csv", **GOALS, low="Yield=83", output="confirm.xlsx", runs=3)
        (code,) = (section.code for section in optimum.sections() if section.code)
    with pytest.raises(DoeplanError, match="no results"):
        doeplan.predict(optimum.analysis, confirm="confirm.xlsx")
    fill("confirm.xlsx")
    command = [sys.executable, "-m", *shlex.split(code)]
    said = " ".join(subprocess.run(command, capture_output=True, encoding="utf-8").stdout.split())
    assert "Yield is confirmed" in said and "Every run met the limit of at least 83" in said
    fill("confirm.xlsx", shift=-2.5)
    judged = doeplan.predict(optimum.analysis, confirm="confirm.xlsx").to_dict()
    assert [judged["confirmed"], *(own["confirmed"] for own in judged["responses"].values())] == [False, False, True]
    assert judged["limits_met"] is False
    for target in ("confirm.xlsx", "my runs.csv"):
        with pytest.raises(DoeplanError, match=target):
            doeplan.optimize("my runs.csv", **GOALS, output=target, overwrite=True)


def test_average_of_new_runs_shows_a_shift_that_no_single_run_does(analysis):
    at = {"Time": 45, "Heat": 120, "Stir": 2}
    predicted = doeplan.predict(analysis, at).predictions["Yield"]
    sd, error = analysis.to_dict()["responses"]["Yield"]["rmse"], predicted.std_error[0]
    new = [at | {"Yield": predicted.mean[0] + 1.8 * sd, "Haze": None}] * 6
    judged = doeplan.predict(analysis, confirm=new)
    margin = stats.t.ppf(0.98, 22) * np.sqrt(error**2 + sd**2 / 6)  # single runs get the other 1%
    assert judged.agreements["Yield"].average.interval == pytest.approx(predicted.mean + np.array([-margin, margin]))
    assert set(judged.table.Remark) == {"within"} and judged.confirmed is False


@pytest.mark.parametrize("family", ["poisson", "gamma", "weibull"])
def test_new_runs_are_judged_together_in_every_family(family):
    rng, a = np.random.default_rng(0), np.tile([0, 1], 100)
    analysis = doeplan.analyze({"A": a, "Y": rng.poisson(30 + 20 * a)}, response="Y", distribution=family)
    sound, shifted = (
        doeplan.predict(analysis, confirm={"A": [1] * 12, "Y": level + np.resize([-4, 0, 4], 12)}) for level in (50, 57)
    )
    assert sound.confirmed and set(shifted.table.Remark) == {"within"}
    assert shifted.confirmed is False and "together they lie higher" in " ".join(str(shifted).split())


def test_censored_new_result_agrees_if_its_bounds_do(analysis):
    def confirmed(entry):
        return doeplan.predict(analysis, confirm=[{"Time": 40, "Heat": 125, "Stir": 2, "Yield": None, "Haze": entry}])

    assert confirmed("<9").confirmed and not confirmed("<3").confirmed


@pytest.mark.parametrize("sign", [1, -1])
def test_settings_hold_whichever_aliased_interaction_is_the_real_one(sign):
    table = pd.DataFrame(itertools.product([-1, 1], repeat=3), columns=list("ABC"))
    table["D"] = sign * table.A * table.B * table.C
    table = pd.concat([table, table], ignore_index=True)
    noise = np.random.default_rng(0).normal(0, 0.1, 16)
    table["y"] = 10 + 3 * table.A + 2 * table.B + 1.5 * table.C * table.D + noise

    optimum = doeplan.optimize(table, maximize="y")

    a, b, c, d = optimum.settings.values()
    assert 10 + 3 * a + 2 * b + 1.5 * c * d == pytest.approx(16.5) and "A*B or C*D" in " ".join(optimum.warnings)
    assert optimum.to_dict()["free"] == []


def test_a_response_that_cannot_be_fitted_holds_up_no_other_and_its_goal_is_not_dropped_in_silence():
    study = {
        "seed": 1,
        "factors": {"Oven": {"low": 0, "high": 1, "hard_to_change": True}, "Time": {"low": 0, "high": 1}},
        "responses": {"Yield": {"goal": "maximize"}, "Haze": {"goal": "minimize", "detection_limit": 1}},
        "design": {"type": "factorial", "replicates": 4},
    }
    design = doeplan.design(study)
    runs = design.runs.rename(columns={"whole_plot": "Plot"})
    runs["Yield"] = 5 * runs.Time + np.random.default_rng(0).normal(0, 0.2, 16)
    runs["Haze"] = "<1"

    optimum = doeplan.optimize(runs, study=study, whole_plot="Plot")

    assert optimum.settings["Time"] == 1
    assert optimum.warnings[0] == "These settings take no account of Haze, which could not be analyzed."
    assert [str(reason) for reason in optimum.analysis.skipped if str(reason) in optimum.warnings]


def test_the_best_settings_come_with_the_doubts_about_the_results():
    table = pd.DataFrame(itertools.product([20, 40, 60], [100, 125, 150], [0, 1]), columns=["Time", "Heat", "copy"])
    table = process(table.drop(columns="copy")).drop(columns="Haze")
    table.loc[4, "Yield"] += 30  # a slip of the pen

    warnings = doeplan.optimize(table, maximize="Yield").warnings

    assert any(warning.startswith("Run 5 is far higher in Yield") for warning in warnings)


def test_an_impossible_prediction_is_named_beside_the_advice_on_the_family():
    counts = {"Speed": np.repeat([1, 2, 3, 4], 6), "Defects": np.repeat([1, 3, 12, 50], 6) * np.tile([0, 1, 3], 8)}

    warnings = doeplan.predict(counts, response="Defects", model="main", select="none", at={"Speed": 1}).warnings

    assert any("Use distribution=" in warning and "looks like counts" in warning for warning in warnings)
    assert any(warning.endswith("below 0.") for warning in warnings)


def test_nothing_is_recommended_where_every_factor_is_noise(table):
    assert not doeplan.optimize(table[["Time", "Haze"]], minimize="Haze", noise="Time").trusted


@pytest.mark.parametrize("controls", [1, 4])
def test_a_label_is_not_recommended_with_a_number_that_it_was_never_run_with(controls):
    rows = [("None", 0)] * controls + [*itertools.product("PQ", (1, 2, 3))] * 3
    table = pd.DataFrame(rows, columns=["Product", "Dose"])
    # P's line, carried on to a dose of 0, would pass below every result.
    table["Rot"] = table.Product.map({"None": 9, "P": 4, "Q": 7}) + table.Dose
    table["Rot"] += np.random.default_rng(0).normal(0, 0.1, len(table))
    optimum = doeplan.optimize(table, minimize="Rot")
    assert optimum.settings == {"Product": "P", "Dose": 1}
    for at in ({"Product": "P", "Dose": 0}, {"Product": "None", "Dose": 2}):
        assert "never combined Product and Dose" in doeplan.predict(optimum.analysis, at).warnings[0]


def test_holding_every_factor_that_matters_still_gives_a_prediction_to_confirm():
    table = pd.DataFrame([*itertools.product([0, 1], repeat=3)] * 2, columns=list("ABC"))
    table["Y"] = 5 * table.A + 3 * table.B + np.random.default_rng(0).normal(0, 0.2, 16)
    optimum = doeplan.optimize(table, maximize="Y", fix={"A": 1, "B": 0}, low={"Y": 7})
    assert optimum.trusted and not optimum.limits_met
    assert optimum.predictions["Y"].mean[0] == pytest.approx(5, abs=0.3)


def test_settings_in_grams_are_completed_from_the_total_and_the_equations():
    part = {"low": 0, "high": 40, "mixture": True}
    factors = dict.fromkeys("ABC", part) | {"Water": part | {"low": 60, "high": 60}}
    factors |= {"Flow": {"low": 1, "high": 4}, "Time": {"low": 2, "high": 8}}
    study = {"seed": 1, "mixture_total": 100, "factors": factors, "constraints": ["Flow * Time = 8"]}
    runs = doeplan.design(study | {"design": {"model": "A + B + C + A*Time", "runs": 12, "effort": 0.05}}).runs
    runs["Response"] = runs.A * runs.Time / 10 + runs.B + np.random.default_rng(0).normal(0, 0.1, 12)
    analysis = doeplan.analyze(runs, study=study)

    found = doeplan.predict(analysis, {"A": 10, "B": 5, "Water": 60, "Time": 5})

    assert found.settings == {"A": 10, "B": 5, "C": 25, "Flow": 1.6, "Time": 5}
    with pytest.raises(DoeplanError, match="add up to 45, but 40 is left beside Water"):
        doeplan.predict(analysis, {"A": 10, "B": 5, "C": 30, "Time": 5})
    with pytest.raises(DoeplanError, match="Water was 60 in every recipe"):
        doeplan.predict(analysis, {"A": 10, "B": 5, "Water": 50, "Time": 5})


def test_a_table_of_lots_alone_has_a_workbook_and_figures_but_nothing_to_set():
    table = pd.DataFrame({"Lot": np.repeat(list("abcde"), 4), "Y": np.random.default_rng(0).normal(size=20)})
    analysis = doeplan.analyze(table, response="Y", random="Lot")
    assert analysis.workbook() and analysis.figures()
    with pytest.raises(DoeplanError, match="no factor"):
        doeplan.optimize(analysis, maximize="Y")


def test_a_factor_outside_the_only_goals_formula_is_free():
    table = pd.DataFrame([*itertools.product([0, 1], repeat=2)] * 2, columns=list("AB")).assign(Y=range(8))
    factors = {name: {"low": 0, "high": 1} for name in "AB"}
    study = {"factors": factors, "responses": {"Y": {}, "Cost": {"formula": "3 - A"}}}
    optimum = doeplan.optimize(table, study=study, minimize="Cost")
    assert (optimum.settings["A"], optimum.free, optimum.trusted) == (1, ["B"], True)
    assert "Cost is 2, by its formula." in str(optimum)


def test_a_stated_corner_that_spread_runs_miss_by_chance_is_still_open():
    study = {
        "seed": 3,
        "factors": {name: {"low": 0, "high": 1} for name in "ABC"},
        "responses": {"Y": {"goal": "maximize"}},
    }
    rng = np.random.default_rng(3)
    runs = pd.DataFrame(rng.random((30, 3)).round(2), columns=list("ABC"))
    runs["Y"] = 10 * runs.sum(axis=1) + rng.normal(0, 0.3, 30)
    assert doeplan.optimize(runs, study=study).settings == {"A": 1, "B": 1, "C": 1}
    avoiding = runs[runs.A + runs.B < 1.1]
    settings = doeplan.optimize(avoiding, study=study).settings
    assert settings["A"] + settings["B"] < 1.3


def test_a_composites_empty_corner_is_open_to_the_average_and_not_to_one_model(tmp_path):
    study = {
        "seed": 1,
        "factors": {name: {"low": 0, "high": 1} for name in "ABC"},
        "responses": {"Y": {"goal": "maximize"}},
    }
    design = doeplan.design(study, type="central-composite", alpha="rotatable", output=tmp_path / "runs.xlsx")
    results = 10 * design.runs[list("ABC")].sum(axis=1) + np.random.default_rng(0).normal(0, 0.2, len(design.runs))
    book = openpyxl.load_workbook(tmp_path / "runs.xlsx")
    header = next(cell for row in book["Runs"].iter_rows() for cell in row if cell.value == "Y")
    for row, result in enumerate(results, header.row + 1):
        book["Runs"].cell(row, header.column, result)
    book.save(tmp_path / "runs.xlsx")
    assert doeplan.optimize(tmp_path / "runs.xlsx").settings == {"A": 1, "B": 1, "C": 1}
    assert sum(doeplan.optimize(tmp_path / "runs.xlsx", criterion="aicc").settings.values()) < 2.6
