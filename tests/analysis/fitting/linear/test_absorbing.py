"""Hundreds of blocks or labels, which take no columns. Expected values are statsmodels', on a column for each."""

import re
import tracemalloc
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import load_workbook
from scipy.special import expit

import doeplan
from studyspec.absorbing import GroupColumns, ModelMatrix

GROUPS = 260


def table(n_groups=GROUPS, n_runs=800):
    """Groups of unequal size, some of one run."""
    rng = np.random.default_rng(1)
    group = np.r_[np.arange(n_groups), rng.integers(n_groups, size=n_runs - n_groups)]
    a, b = rng.choice([-1.0, 1.0], n_runs), rng.choice([-1.0, 0.0, 1.0], n_runs)
    y = 20 + a + b / 2 + rng.normal(size=n_groups)[group] + rng.normal(size=n_runs)
    return pd.DataFrame({"A": a, "G": [f"g{at:04}" for at in group], "B": b, "Y": y})


@pytest.fixture(scope="module")
def reference():
    return smf.ols("Y ~ A + B + C(G, Sum)", table()).fit()


@pytest.mark.parametrize("roles", [{"block": "G"}, {"factor": ["A", "G", "B"]}])
def test_the_fit_and_its_tests_are_those_of_a_column_for_each_group(reference, roles):
    found = doeplan.analyze(table(), response="Y", model="main", select="none", **roles).responses["Y"]
    groups = [name for name in reference.params.index if "G" in name]
    names = ["Intercept", "A", "B", *groups] if "block" in roles else ["Intercept", "A", *groups, "B"]
    assert found.data.all_columns.absorbed
    assert found.fit.coefficients == pytest.approx(reference.params[names].to_numpy())
    assert np.allclose(found.fit.covariance, reference.cov_params().loc[names, names], rtol=1e-8, atol=1e-12)
    assert found.fit.leverage == pytest.approx(reference.get_influence().hat_matrix_diag)
    assert found.fit.score.log_likelihood == pytest.approx(reference.llf)
    ratio, p_value, df = reference.compare_f_test(smf.ols("Y ~ A + B", table()).fit())
    test = found.tests["G"]
    assert (test.statistic, test.p_value, test.df, test.den_df) == pytest.approx(
        (ratio, p_value, df, reference.df_resid)
    )
    assert found.checks.vif["A"] == pytest.approx(1 / (1 - smf.ols("A ~ B + C(G)", table()).fit().rsquared))


@pytest.mark.parametrize("label", ["g0003", f"g{GROUPS - 1:04}"])
def test_a_prediction_at_one_of_many_labels_is_the_textbooks(reference, label):
    at = {"A": 1, "G": label, "B": 0.5}
    options = {"response": "Y", "factor": ["A", "G", "B"], "model": "main", "select": "none"}
    found = doeplan.predict(table(), at, **options).table.iloc[0]
    expected = reference.get_prediction(pd.DataFrame([at])).summary_frame().iloc[0]
    assert [found["Predicted"], found["Std error"]] == pytest.approx([expected["mean"], expected["mean_se"]])


def test_many_labels_whose_interactions_are_candidates_are_sized_too():
    analysis = doeplan.analyze(table().drop(columns="B"), response="Y", factor=["A", "G"])
    (slope,) = (effect for effect in analysis.effects("Y").clear if effect.term.name == "A")
    assert slope.changes[0].shift == pytest.approx(2, abs=0.3)


def test_the_report_and_the_calculator_take_a_covariance_that_is_kept_in_factors():
    analysis = doeplan.analyze(table(), response="Y", factor=["A", "G", "B"], model="main")
    assert not isinstance(analysis.profile.predictors["Y"].covariance, np.ndarray)
    assert "g0259" in analysis.report()
    assert "Calculator" in load_workbook(BytesIO(analysis.workbook()), read_only=True).sheetnames


def test_pure_error_is_taken_beside_many_blocks():
    cells = smf.ols("Y ~ C(A) * C(B) + C(G)", table()).fit()
    data = doeplan.analyze(table(), response="Y", block="G").responses["Y"].data
    assert data.pure_error == pytest.approx((cells.ssr, cells.df_resid))


@pytest.mark.parametrize(("n_groups", "roles"), [(3000, {"block": "G"}), (1000, {"factor": ["A", "G", "B"]})])
def test_no_step_forms_a_column_for_each_group(n_groups, roles):
    runs = table(n_groups, 6000)
    tracemalloc.start()
    try:
        analysis = doeplan.analyze(runs, response="Y", **roles)
        assert "A: going from -1 to 1 raises Y" in str(analysis)
        assert analysis.to_dict()["responses"]
        assert doeplan.predict(analysis, runs.iloc[0].drop(["Y", *roles.get("block", "")]).to_dict()).to_dict()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * n_groups * len(runs)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(2, 12), st.integers(1, 4), st.integers(0, 1000))
def test_stand_ins_leave_the_same_residuals(n_groups, width, seed):
    rng = np.random.default_rng(seed)
    groups = GroupColumns(np.r_[np.arange(n_groups), rng.integers(n_groups, size=20)], n_groups)
    others = rng.normal(size=(groups.shape[0], width + 1))

    def residuals(columns):
        return columns[:, -1] - columns[:, :-1] @ np.linalg.lstsq(columns[:, :-1], columns[:, -1])[0]

    condensed = ModelMatrix.of([groups, others]).condensed().columns
    assert residuals(condensed) == pytest.approx(residuals(np.hstack([groups, others])))


def pairs(n_pairs):
    """Passes and failures, with a logit that rises by 1 for each coded unit of A."""
    rng = np.random.default_rng(0)
    pair, a = np.arange(2 * n_pairs) // 2, np.tile([-1, 1], n_pairs)
    passed = rng.binomial(1, expit(a + rng.normal(size=n_pairs)[pair]))
    return pd.DataFrame({"Pair": [f"p{at}" for at in pair], "A": a, "Y": passed})


def test_many_small_blocks_do_not_double_the_effect_on_a_pass_rate():
    analysis = doeplan.analyze(pairs(150), response="Y", block="Pair", distribution="binomial")
    assert analysis.profile.averaged("Y").coefficients[1] == pytest.approx(1, abs=0.35)


def test_a_crowd_of_blocks_under_a_likelihood_is_taken_as_random():
    analysis = doeplan.analyze(pairs(1001), response="Y", block="Pair", distribution="binomial")
    assert [term.name for term in analysis.responses["Y"].clear_terms] == ["A"]
    assert any("1,001 blocks of Pair" in line for line in analysis.warnings)


def test_paired_passes_and_fails_agree_with_mcnemar_and_raise_no_alarm():
    before, after = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [6, 17, 7, 10], axis=1)  # χ² = (17 − 7)² / 24, p = 0.041
    results = np.where(np.r_[before, after], "pass", "fail")
    table = pd.DataFrame({"Part": np.tile(np.arange(40), 2), "Gauge": np.repeat(["old", "new"], 40), "Y": results})
    analysis = doeplan.analyze(table, response="Y", block="Part")
    assert re.search(r"new is 25 points above old \(\d to \d\d\)", str(analysis))
    assert not any("separation" in line for line in analysis.warnings)
