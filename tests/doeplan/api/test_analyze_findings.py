"""What the findings tell the user, on simulated studies whose truth is known."""

import json
import re
from itertools import product

import numpy as np
import pandas as pd
import pytest

import doeplan
from doeplan import DoeplanError


def cube(names, centres=0):
    return pd.DataFrame([*product((-1, 1), repeat=len(names)), *[[0] * len(names)] * centres], columns=list(names))


def noise(table, seed=0):
    return np.random.default_rng(seed).normal(size=len(table))


def found_in(table, **options):
    """The JSON, the finding's sentences and the next step's."""
    analysis = doeplan.analyze(table, response="y", **options)
    finding, *_, next_step = analysis.findings()
    return analysis.to_dict()["responses"]["y"], " ".join(finding.text), " ".join(map(str, next_step.text))


def test_large_effects_that_hide_each_other_in_eight_runs_are_nearly_always_named_with_their_sizes():
    x, told = cube("ABC"), 0
    for seed in range(20):
        found, said, _ = found_in(x.assign(y=3 * (x.A + x.B + x.A * x.B) + noise(x, seed)))
        named = {*found["clear_terms"], *found["possible_terms"]}
        told += {"A", "B", "A*B"} <= named and "A: going from -1 to 1 raises y by" in said
    assert told >= 18


@pytest.mark.parametrize("select", ["forward", "none", "lasso"])
def test_a_process_factors_plain_effect_on_a_mixture_is_its_own_and_no_products(select):
    blends = np.repeat([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.5, 0.5, 0], [0.5, 0, 0.5], [0, 0.5, 0.5]], 4, axis=0)
    x = pd.DataFrame(blends, columns=list("ABC")).assign(Cure=[120, 160] * 12)
    factors = {name: {"low": 0, "high": 1, "mixture": True} for name in "ABC"} | {"Cure": {"low": 120, "high": 160}}
    x["y"] = 50 - 0.2 * x.Cure + noise(x)
    found, said, _ = found_in(x, study={"factors": factors, "responses": {"y": {}}}, select=select)
    assert found["process_effects"] == ["Cure"]
    assert [term for term in found["clear_terms"] + found["possible_terms"] if "Cure" in term] == ["Cure"]
    size = float(re.search(r"Cure: going from 120 to 160 lowers y by (\S+)", said)[1])
    assert size == pytest.approx(-x.groupby("Cure").y.mean().diff().iloc[-1], abs=0.15)


def test_effects_are_quoted_only_at_combinations_that_were_run():
    dosed = pd.DataFrame([("control", 0)] * 4 + [*product("PQ", (1, 2, 3))] * 3, columns=["Product", "Dose"])
    dosed = dosed.sample(frac=1, random_state=0)
    growth = 10 + dosed.Dose * np.where(dosed.Product == "Q", 3, 1) + 0.3 * noise(dosed)
    _, said, _ = found_in(dosed.assign(y=growth))
    assert "taking Dose from 1 to 3 raises y by 2." in said and "control" not in said

    star = pd.concat([cube("AB", centres=4), pd.DataFrame({"A": [-2, 2, 0, 0], "B": [0, 0, -2, 2]})]).sample(
        frac=1, random_state=0
    )
    _, said, _ = found_in(star.assign(y=4 * star.A + 3 * star.B + 5 * star.A * star.B + 0.2 * noise(star)))
    assert "taking A from -1 to 1" in said and "when B is 1" in said and "when B is 2" not in said


def test_a_factor_that_is_lost_to_the_blocks_gets_no_bound_and_is_not_free():
    x = cube("ABCD").assign(Day=lambda x: x.A)
    x["y"] = 6 * x.B + 0.2 * noise(x)
    _, said, _ = found_in(x, block="Day")
    assert "C and D hardly matter" in said and " A " not in said
    assert doeplan.optimize(x, maximize="y", block="Day").free == ["C", "D"]


def test_labels_keep_one_direction_in_every_sentence():
    x = pd.concat([cube("AB")] * 4).assign(A=lambda x: np.where(x.A < 0, "new", "old"))
    _, said, _ = found_in(x.assign(y=np.where(x.A == "old", -5 - 3 * x.B, 0) + 0.3 * noise(x)))
    assert said.count("from new to old lowers") == 2 and "from old to new" not in said


def test_three_responses_fit_on_about_one_screen():
    x = cube("ABCDE")
    signal = 5 * x.A + 4 * x.B + 3 * x.C + 3 * x.A * x.B + 2 * x.B * x.C
    results = {name: signal + noise(x, seed) for seed, name in enumerate("xyz")}
    text = str(doeplan.analyze(x.assign(**results), response=list(results)))
    assert len(text.split()) < 500 and text.count("1 study in 20") == 1 and "p-value" not in text


def test_curvature_asks_for_more_runs_and_not_yet_for_an_optimum():
    x = cube("ABC", centres=4)
    _, said, advice = found_in(x.assign(y=5 * x.A - 8 * x.B**2 + noise(x)))
    assert "There is curvature" in said
    assert "augment" in advice
    assert "doeplan.optimize" not in advice


def test_only_a_chosen_criterion_leaves_a_clear_effect_out_and_that_is_told():
    x = pd.DataFrame({"Day": [1, 1, 2, 2, 3, 3], "A": [-1, 1] * 3, "y": [10.0, 20.1, 11.2, 21.0, 9.1, 19.2]})
    assert found_in(x, block="Day")[0]["terms"] == ["A"]
    bare = doeplan.analyze(x, response="y", block="Day", criterion="aicc")  # with A, n − k − 1 = 0
    assert bare.to_dict()["responses"]["y"]["overlooked_terms"] == ["A"]
    (notice,) = (notice for notice in bare.notices if notice.code == "clear-terms-left-out")
    assert notice.remedies[0].options == {"criterion": None}


def test_a_cauchy_fit_does_not_take_a_whole_corner_for_outliers():
    x = cube("ABCDE")
    for seed in range(3):
        y = 3 * (x.A + x.B + x.A * x.B) + 0.5 * np.random.default_rng(seed).standard_cauchy(32)
        found, *_ = found_in(x.assign(y=y), distribution="cauchy")
        assert {"A", "B", "A*B"} <= {*found["clear_terms"], *found["overlooked_terms"]}


def test_comparisons_of_overdispersed_counts_allow_for_it():
    x = pd.DataFrame({"Tool": np.repeat(list("pqr"), 4), "y": [5, 60, 20, 95, 10, 120, 40, 90, 2, 70, 15, 50]})
    found, *_ = found_in(x, distribution="poisson", select="none")
    assert found["tests"]["Tool"]["p_value"] < 1e-6  # the plain Poisson's
    assert min(pair["p_value"] for pair in found["comparisons"]["Tool"]) > 0.3


def test_a_block_may_be_named_in_the_model_but_has_no_interactions():
    x = cube("ABC").rename(columns={"C": "Block"})
    x["y"] = 4 * x.A + noise(x)
    assert found_in(x, block="Block", model="Block + A", select="none")[0]["terms"] == ["A"]
    with pytest.raises(DoeplanError, match="factor"):
        found_in(x, block="Block", model="A + Block*A")


def test_a_confirmation_sheet_is_sent_on_to_predict(tmp_path):
    x = cube("ABCD")
    doeplan.optimize(x.assign(y=4 * x.A + noise(x)), response="y", maximize="y", output=tmp_path / "confirm.xlsx")
    with pytest.raises(DoeplanError, match=r'doeplan.predict.* confirm="confirm.xlsx"'):
        doeplan.analyze(tmp_path / "confirm.xlsx")


@pytest.mark.parametrize("select", ["forward", "backward", "stepwise", "best-subset", "lasso", "elastic-net"])
@pytest.mark.parametrize("family", ["normal", "gamma"])
def test_every_search_finds_a_large_effect_among_aliased_terms_and_labels(select, family):
    x = pd.concat([cube("ABC")] * 3, ignore_index=True).assign(T=np.repeat(list("pqr"), 8), D=lambda x: x.B * x.C)
    criterion = "cv" if family == "normal" else None
    x["y"] = np.exp(x.A + 0.1 * noise(x))
    found, *_ = found_in(x, select=select, distribution=family, criterion=criterion)
    assert "A" in found["clear_terms"]
    assert json.loads(json.dumps(found, allow_nan=False)) == found


def test_a_dose_response_is_sized_by_its_own_curve_and_raises_no_lack_of_fit():
    dose = np.tile([0.001, 0.01, 0.1, 1, 10, 100], 3)
    runs = {"Dose": dose, "Y": 100 / (1 + 1 / dose) + np.random.default_rng(0).normal(0, 3, 18)}
    analysis = doeplan.analyze(runs, response="Y")
    main, square = analysis.effects("Y").clear
    assert main.changes[0].shift == pytest.approx(99, abs=7)
    assert not square.bend.turns
    assert "lack of fit" not in str(analysis)


def test_a_decay_does_not_bottom_out_between_its_settings():
    runs = {"Time": [0, 5, 10] * 3, "Y": np.tile([50, 5, 0.6], 3) + np.random.default_rng(0).normal(0, 0.2, 9)}
    bend = doeplan.analyze(runs, response="Y").effects("Y").clear[1].bend
    assert (bend.turns, bend.settings) == (False, (0, 5, 10))


def test_a_covariate_or_a_random_term_may_be_named_in_the_model_as_textbooks_do():
    table = pd.concat([cube("AB")] * 6, ignore_index=True).assign(Lot=np.repeat(list("pqrstu"), 4))
    table["Damp"] = 50 + 5 * noise(table, 1)
    table["Y"] = 2 * table.A + 0.3 * table.Damp + 0.3 * noise(table)
    roles = {"response": "Y", "covariate": "Damp", "random": "Lot"}
    named = doeplan.analyze(table, model="A + B + Damp + Lot", **roles)
    assert named.to_dict()["responses"] == doeplan.analyze(table, model="A + B", **roles).to_dict()["responses"]
    with pytest.raises(DoeplanError, match="a covariate only shifts the results"):
        doeplan.analyze(table, model="A + A*Damp", **roles)


def test_a_clear_effect_is_never_given_a_margin_that_reaches_zero():
    table = cube("AB").assign(Y=[10, 20, 30.1, 39.9])
    for seed in range(6):
        text = " ".join(str(doeplan.analyze(table.assign(Y=table.Y + noise(table, seed) / 3), response="Y")).split())
        assert all(float(margin) <= float(size) for size, margin in re.findall(r"by ([\d.]+) ± ([\d.]*\d)", text))


@pytest.mark.parametrize("seed", range(3))
def test_a_curve_is_sized_rightly_where_later_runs_crowd_one_end_of_the_ranges(seed):
    rng = np.random.default_rng(seed)
    first = [(a, b, c, a * b * c) for a, b, c in product((-1, 1), repeat=3)] * 2
    table = pd.DataFrame(np.vstack([first, rng.choice([0, 0.5, 0.6, 0.7, 1], (12, 4))]), columns=list("ABCD"))

    def truth(a, b, c):
        return 70 + 3 * a - 8 * a**2 + 2 * b - 6 * b**2 + 3 * a * b + 2 * c

    table["Y"] = truth(table.A, table.B, table.C) + rng.normal(0, 1, len(table))
    clear = doeplan.analyze(table, response="Y").effects("Y").clear
    bend = next(effect.bend for effect in clear if effect.term.name == "A*A")
    assert bend.means == pytest.approx(truth(np.array(bend.settings), table.B.mean(), table.C.mean()), abs=2)
