import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logsumexp

import doeplan

MAINS = {"factor": ["A", "B"], "model": "main", "select": "none"}


def estimates(found):
    return [row["estimate"] for row in found["coded_coefficients"].values()]


def test_one_term_matches_glmer_by_quadrature(strips):
    # R: glmer(cbind(passed, tried - passed) ~ A + B + (1 | Row), family = binomial, nAGQ = 25)
    found = doeplan.analyze(strips, response="passed", trials="tried", random="Row", **MAINS).to_dict()
    assert estimates(found["responses"]["passed"]) == pytest.approx([-0.695738, 0.620724, 0.261839], abs=1e-4)
    assert found["responses"]["passed"]["variance_components"] == pytest.approx({"Row": 0.227674}, rel=1e-3)


def test_crossed_terms_match_glmer_by_laplace(strips):
    # R: glmer(count ~ A + B + (1 | Field) + (1 | Row) + (1 | Col), family = poisson)
    options = {"random": ["Field", "Row", "Col"], "distribution": "poisson"}
    found = doeplan.analyze(strips, response="count", **options, **MAINS).to_dict()["responses"]["count"]
    assert found["loglik"] == pytest.approx(-107.30312, abs=1e-3)
    assert estimates(found) == pytest.approx([1.045876, 0.426952, 0.534324], abs=1e-4)
    assert found["variance_components"] == pytest.approx({"Field": 0, "Row": 0.394171, "Col": 0.102391}, abs=2e-4)


def test_censored_lifetimes_peak_where_the_likelihood_on_a_fine_grid_does(eight_plots):
    rng, design = np.random.default_rng(3), np.c_[np.ones(32), eight_plots.A, eight_plots.B]
    life = np.exp(design @ [0, 0.5, 0.3] + rng.normal(0, 0.6, 8).repeat(4)) * rng.weibull(2, 32)
    table = eight_plots.assign(y=[value if value < 1.5 else ">1.5" for value in life])
    analysis = doeplan.analyze(table, response="y", whole_plot="Plot", distribution="weibull", **MAINS)
    found, grid = analysis.to_dict()["responses"]["y"], np.linspace(-5, 5, 1001)[:, None]

    def log_likelihood(parameters):
        own = stats.weibull_min(parameters[3], scale=np.exp(design @ parameters[:3] + grid))
        rows = np.where(life < 1.5, own.logpdf(life), own.logsf(1.5)).reshape(-1, 8, 4).sum(axis=2)
        return logsumexp(rows + stats.norm.logpdf(grid, 0, np.sqrt(parameters[4])), b=0.01, axis=0).sum()

    best = np.array([*estimates(found), found["parameters"]["shape"], found["variance_components"]["whole_plot"]])
    assert found["loglik"] == pytest.approx(log_likelihood(best), abs=2e-3)
    assert max(log_likelihood(best + step) for step in 0.02 * np.r_[np.eye(5), -np.eye(5)]) < log_likelihood(best)


def test_a_whole_plot_term_gets_the_test_of_its_plots_where_the_results_are_nearly_normal(eight_plots):
    rng = np.random.default_rng(4)
    y = rng.poisson(np.exp(9 + 0.3 * eight_plots.A + rng.normal(0, 0.3, 8).repeat(4)))
    found = doeplan.analyze(eight_plots.assign(y=y), response="y", whole_plot="Plot", distribution="poisson", **MAINS)
    response, logs = found.responses["y"], np.log(y.reshape(8, 4).mean(axis=1))
    exact = stats.ttest_ind(logs[1::2], logs[::2])
    assert response.fitter.calibrated_tests(response.terms)["A"].p_value == pytest.approx(exact.pvalue, rel=0.01)
    assert response.coded_coefficients["A"].p_value == pytest.approx(exact.pvalue, rel=0.01)


@pytest.mark.parametrize(("family", "select"), [("poisson", None), ("binomial", None), ("binomial", "none")])
def test_the_predicted_mean_is_that_over_all_groups(family, select):
    rng, group = np.random.default_rng(0), np.arange(600) // 3
    x, shifts = group % 2 * 2 - 1, stats.norm.ppf((np.arange(200) // 2 + 0.5) / 100) * 1.2
    eta = 1 + x + shifts[group]
    table = {"Lot": group, "x": x, "y": rng.poisson(np.exp(eta))}
    options = {"distribution": "poisson"}
    if family == "binomial":
        table, options = table | {"y": rng.binomial(20, expit(eta)), "N": np.full(600, 20)}, {"trials": "N"}
    analysis = doeplan.analyze(table, response="y", random="Lot", select=select, **options)
    mean = doeplan.predict(analysis, at={"x": 1}).to_dict()["responses"]["y"]["mean"]
    if family == "poisson":  # a middling lot has half as many
        assert mean == pytest.approx(np.exp(2 + 1.2**2 / 2), rel=0.1)
    else:  # and a share of 0.88
        assert mean == pytest.approx(expit(2 + shifts).mean(), abs=0.012)


def test_plots_that_never_fail_give_finite_estimates_and_a_clear_effect(eight_plots):
    table = eight_plots.assign(N=20, y=np.where(eight_plots.A > 0, 0, np.random.default_rng(0).binomial(20, 0.5, 32)))
    analysis = doeplan.analyze(table, response="y", trials="N", whole_plot="Plot")
    assert analysis.to_dict()["responses"]["y"]["clear_terms"] == ["A"]
    found = analysis.responses["y"]  # six df are all that eight plots can give, however sure the counts are
    ratio = found.tests["A"].statistic
    assert found.fitter.calibrated_tests(found.terms)["A"].p_value == pytest.approx(
        stats.f.sf(6 * np.expm1(ratio / 8), 1, 6), rel=0.02
    )
    assert doeplan.predict(analysis, at={"A": 1, "B": 1, "C": 1}).to_dict()["responses"]["y"]["mean"] < 0.05


def test_the_groups_own_variation_is_not_called_overdispersion(eight_plots):
    def cautions(run_sd):
        rng = np.random.default_rng(5)
        y = rng.poisson(np.exp(3 + rng.normal(0, 0.5, 8).repeat(4) + rng.normal(0, run_sd, 32)))
        table = eight_plots.assign(y=y)
        return str(doeplan.analyze(table, response="y", whole_plot="Plot", distribution="poisson", **MAINS).warnings)

    assert "overdispersed" not in cautions(0.1)
    assert "overdispersed" in cautions(0.5)
