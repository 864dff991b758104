import numpy as np
import pytest
from scipy import stats

import doeplan
from analysis.fitting.families.marginal import cox
from studyspec.runs import Results

MAINS = {"factor": ["A", "B"], "model": "main", "select": "none"}


def frailty_fit(strips, random):
    times = strips.y + np.arange(len(strips)) * 1e-4  # coxme's curvature differs a little under ties
    table = strips.assign(Life=[">11" if time > 11 else time for time in times])
    return doeplan.analyze(table, response="Life", random=random, distribution="cox", **MAINS).responses["Life"]


@pytest.mark.parametrize(
    ("random", "coefficients", "variances", "log_likelihood"),
    [
        (["Row"], [-2.0279412, -1.1651565], [3.6811336], -99.1307610),
        (["Row", "Col"], [-2.8520567, -1.7606764], [6.0646700, 1.8965899], -95.6048472),
    ],
)
def test_the_frailty_likelihood_is_coxmes(strips, random, coefficients, variances, log_likelihood):
    # R: coxme(Surv(time, event) ~ A + B + (1 | Row) + (1 | Col)). Its coefficients leave the determinant out,
    # so its likelihood is a little under the peak.
    found = frailty_fit(strips, random)
    design = found.data.design(found.terms)
    surface, eta = found.fitter.surface, design[:, 1:] @ coefficients
    eta, shapes = (eta - eta.mean())[None], np.log1p(np.array([variances]) * surface._sizes)
    assert surface.expand(eta[None], np.c_[1, shapes]).value[0] == pytest.approx(log_likelihood, abs=1e-4)
    assert 0 < found.fit.score.log_likelihood - log_likelihood < 0.05
    assert list(found.fit.variance_components.values()) == pytest.approx(variances, rel=0.01)


def test_the_frailty_likelihoods_slopes_are_its_own(strips):
    found = frailty_fit(strips, ["Row", "Col"])
    design, point = found.data.design(found.terms).T[None], np.array([[0.3, -1, -0.5, 2, 1]])
    expand = found.fitter.surface.expand
    slopes = [
        (expand(design, point + by).value - expand(design, point - by).value)[0] / 2e-4 for by in 1e-4 * np.eye(5)
    ]
    assert expand(design, point).gradient[0] == pytest.approx(slopes, abs=1e-5)


def test_a_few_polynomials_in_time_give_nearly_the_exact_frailty_fit(strips, monkeypatch):
    exact = frailty_fit(strips, ["Row"]).fit
    monkeypatch.setattr(cox, "CELLS", 1)
    rough = frailty_fit(strips, ["Row"]).fit
    assert rough.coefficients == pytest.approx(exact.coefficients, rel=0.02)
    assert rough.covariance.diagonal() == pytest.approx(exact.covariance.diagonal(), rel=0.1)


@pytest.mark.parametrize("options", [{}, {"select": "none"}], ids=["averaged", "one model"])
def test_cox_predicts_the_mean_time_over_all_groups(options):
    rng, lot = np.random.default_rng(0), np.arange(400) // 4
    x, shifts = np.resize([-1, 1], 400), stats.norm.ppf((np.arange(100) + 0.5) / 100) * 1.5
    life = rng.exponential(np.exp(x + shifts[lot]))
    table = {"Lot": lot, "x": x, "y": [">5" if time > 5 else time for time in life]}
    analysis = doeplan.analyze(table, response="y", random="Lot", distribution="cox", **options)
    means = np.exp(shifts - 1)  # a middling lot lasts 0.37
    mean = doeplan.predict(analysis, at={"x": -1}).to_dict()["responses"]["y"]["mean"]
    assert mean == pytest.approx(np.mean(means * -np.expm1(-5 / means)), rel=0.12)


def test_a_quantile_is_that_over_all_groups_and_follows_the_scatter():
    rng, lot = np.random.default_rng(1), np.arange(1200) // 8
    x, shifts = np.resize([-1, 1], 1200), stats.norm.ppf((np.arange(150) + 0.5) / 150)
    table = {"Lot": lot, "x": x, "y": shifts[lot] + rng.normal(0, 2 + x)}  # the mean is the same throughout
    analysis = doeplan.analyze(table, response="y", random="Lot", distribution="quantile", quantile=0.9)
    found = analysis.to_dict()["responses"]["y"]
    assert found["clear_terms"] == ["x"]
    assert found["variance_components"]["Lot"] == pytest.approx(1, abs=0.5)  # two standard errors
    for at, variance in ((-1, 2), (1, 10)):
        predicted = doeplan.predict(analysis, at={"x": at}).to_dict()["responses"]["y"]["mean"]
        assert stats.norm.cdf(predicted / variance**0.5) == pytest.approx(0.9, abs=0.035)


def test_a_wild_result_does_not_hide_effects_on_the_median(eight_plots):
    rng = np.random.default_rng(2)
    y = 2 * eight_plots.A + 0.8 * eight_plots.B + rng.normal(0, 0.5, 8).repeat(4) + rng.normal(0, 0.3, 32)
    y[5] += 30
    analysis = doeplan.analyze(eight_plots.assign(y=y), response="y", whole_plot="Plot", distribution="quantile")
    found = analysis.responses["y"]
    assert [term.name for term in found.clear_terms] == ["A", "B"]
    assert found.coded_coefficients["B"].estimate == pytest.approx(0.8, abs=0.2)
    assert found.fitter.calibrated_tests(found.terms)["A"].den_df == pytest.approx(6, abs=0.1)


def test_a_held_out_row_adds_its_own_part_to_the_partial_likelihood(strips):
    survival, etas = frailty_fit(strips, ["Row"]).fit.distribution.within, np.array([[-1.0, 0.5], [2.0, 0.0]])
    held = Results(np.array([9.3, 8.8]), np.array([9.3, np.inf]))
    each = [[survival.log_likelihood(held.take(np.array([row])), own[[row]]) for row in (0, 1)] for own in etas]
    assert survival.of_each_row(held, etas) == pytest.approx(np.array(each))
