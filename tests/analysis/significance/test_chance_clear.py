"""What the planner promises is what the verdict gives."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import doeplan
from analysis.response import analyze_response
from planner.catalogue import plan
from studyspec.clear import Stratum, chance_clear, n_active
from studyspec.runs import Results
from studyspec.study import parse_study


@pytest.mark.parametrize(
    ("n_factors", "design", "effect"),
    [
        (3, {"type": "factorial"}, 4),
        (4, {"type": "factorial"}, 2),
        (3, {"type": "factorial", "replicates": 2}, 2),
        (8, {"type": "fractional", "runs": 16}, 2.4),
        (7, {"type": "plackett-burman", "runs": 12}, 3.5),
    ],
)
def test_the_promised_chance_is_the_share_found_clear(n_factors, design, effect):
    factors = {name: {"low": -1, "high": 1} for name in "ABCDEFGH"[:n_factors]}
    runs = plan(parse_study({"seed": 1, "factors": factors, "responses": {"y": {}}, "design": design})).runs
    rng, active, n, found = np.random.default_rng(0), n_active(n_factors), len(runs), []
    for _ in range(100):
        y = runs.points[:, :active] @ rng.choice([-effect / 2, effect / 2], active) + rng.normal(size=n)
        clear = analyze_response(replace(runs, results={"y": Results.exact(y)}), "y").clear_terms
        found += [(name,) in clear for name in list(factors)[:active]]
    promised = chance_clear(n * effect**2 / 4, 1, (Stratum(n_factors, n - 1 - n_factors),))
    assert 0.4 < promised < 0.92
    assert np.mean(found) == pytest.approx(promised, abs=0.08)


@pytest.mark.parametrize("df", [1, 3])
def test_with_one_factor_it_is_the_power_of_the_f_test(df):
    assert chance_clear(9, df, (Stratum(1, 10),)) == pytest.approx(
        stats.ncf.sf(stats.f.isf(0.05, df, 10), df, 10, 9), abs=0.025
    )


@pytest.mark.parametrize(("n_hard", "active", "effect"), [(1, "A", 11), (2, "CD", 2)])
def test_in_a_split_plot_each_stratum_keeps_its_promise(n_hard, active, effect):
    factors = {name: {"low": -1, "high": 1, "hard_to_change": at < n_hard} for at, name in enumerate("ABCD")}
    study = {"seed": 1, "factors": factors, "responses": {"y": {"effect": effect, "noise_sd": 1}}}
    design = doeplan.design(study | {"design": {"type": "factorial", "whole_plots": 4}})
    runs, rng, found = design.plan.runs, np.random.default_rng(0), []
    signal = sum(runs.settings(name) for name in active) * effect / 2
    for _ in range(100):
        y = signal + rng.normal(size=4)[runs.whole_plot.index] + rng.normal(size=16)
        clear = analyze_response(replace(runs, results={"y": Results.exact(y)}), "y").clear_terms
        found += [(name,) in clear for name in active]
    promised = design.to_dict()["evaluation"]["chance_clear"][active[0]]
    assert 0.4 < promised < 0.8
    assert np.mean(found) == pytest.approx(promised, abs=0.08)


def test_a_strip_plot_treats_its_rows_and_columns_alike():
    # In 100 simulated studies each, two such effects were clear in 62% on the whole plots and 54% on the strips.
    hard = dict(zip("ABCD", ("very", "very", True, True), strict=True))
    study = {
        "factors": {name: {"low": -1, "high": 1, "hard_to_change": how} for name, how in hard.items()},
        "responses": {"y": {"effect": 4.5, "noise_sd": 1}},
        "design": {"type": "factorial", "replicates": 2, "whole_plots": 8, "strips": 8},
    }
    promised = doeplan.design(study | {"seed": 1}).to_dict()["evaluation"]["chance_clear"]
    assert promised["C"] == promised["A"] == pytest.approx(0.58, abs=0.06)
