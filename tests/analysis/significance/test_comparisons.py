"""Differences between levels, equivalence and unequal scatter, against SciPy, statsmodels, R and published figures."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.oneway import anova_oneway
from statsmodels.stats.weightstats import ttost_ind

import doeplan
from analysis.significance.studentized_range import range_quantile
from studyspec.equivalence import equivalence_power, runs_to_settle
from studyspec.errors import DoeplanError


def groups_of(sizes, sds, means=0, seed=0):
    rng = np.random.default_rng(seed)
    return [10 + rng.normal(mean, sd, size) for size, sd, mean in np.broadcast(sizes, sds, means)]


def analysis_of(groups, **options):
    labels = np.repeat(list("abcdef")[: len(groups)], [len(group) for group in groups])
    return doeplan.analyze({"G": labels.tolist(), "Y": np.concatenate(groups)}, response="Y", **options)


def found_in(analysis):
    return analysis.to_dict()["responses"]["Y"]


@pytest.mark.parametrize(("n_means", "df"), [(2, 7), (3, 1), (3, 12), (10, 30.5), (100, 200)])
def test_the_range_quantile_is_scipys(n_means, df):
    expected = stats.studentized_range.ppf(0.95, n_means, df)
    assert range_quantile(0.05, n_means, np.array([df], float))[0] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("sizes", "sds", "pooled"), [([6, 6, 7], 1, True), ([30, 12, 8], [1, 1, 5], False)])
def test_idle_levels_get_the_limits_of_tukey_or_of_games_and_howell(sizes, sds, pooled):
    groups = groups_of(sizes, sds, seed=2)
    found, expected = found_in(analysis_of(groups)), stats.tukey_hsd(*groups, equal_var=pooled)
    assert found["clear_terms"] == []
    limits = expected.confidence_interval()
    for pair in found["comparisons"]["G"]:
        at = "abc".index(pair["a"]), "abc".index(pair["b"])
        own = [pair["low"], pair["high"], pair["p_value"]]
        assert own == pytest.approx([limits.low[at], limits.high[at], expected.pvalue[at]], abs=1e-3)


def test_unequal_scatter_is_told_and_tested_as_welch_does():
    groups = groups_of([30, 12, 8], [1, 1, 5])
    analysis = analysis_of(groups)
    scatter, welch = analysis.responses["Y"].evidence.scatter, anova_oneway(groups, use_var="unequal")
    test = scatter.test(("G",))
    assert [test.statistic, test.den_df, test.p_value] == pytest.approx([welch.statistic, welch.df[1], welch.pvalue])
    assert scatter.p_value == pytest.approx(max(stats.bartlett(*groups).pvalue, stats.levene(*groups).pvalue))
    assert "The scatter itself differs with G" in str(analysis)
    assert not [notice for notice in analysis.notices if getattr(notice, "code", "") == "outlier"]


def test_a_small_wild_group_is_rarely_a_clear_difference(analyzed):
    labels = {"G": ["a"] * 30 + ["b"] * 6}
    clear = [analyzed(labels, np.concatenate(groups_of([30, 6], [1, 3], seed=seed))).clear_terms for seed in range(150)]
    assert np.mean([*map(bool, clear)]) < 0.1


def test_a_large_wild_group_does_not_hide_a_difference():
    groups = groups_of([40, 8], [5, 0.5], [0, 2.5], seed=1)
    assert stats.ttest_ind(*groups).pvalue > 0.1 and stats.ttest_ind(*groups, equal_var=False).pvalue < 0.01
    assert found_in(analysis_of(groups))["clear_terms"] == ["G"]


def test_one_wild_run_is_still_an_outlier():
    groups = groups_of([30, 8], 1)
    groups[1][0] += 15
    assert [run.index for run in analysis_of(groups).responses["Y"].checks.outliers] == [30]


@pytest.mark.parametrize("margin", [0.2, 0.6, 0.9, 1.2, 2])
def test_equivalence_is_two_one_sided_tests(margin):
    groups = groups_of([15, 15], 0.5, [0, 0.8])
    (pair,) = found_in(analysis_of(groups, margin={"Y": margin}))["comparisons"]["G"]
    assert pair["equivalent"] == (ttost_ind(*groups, -margin, margin)[0] < 0.05)
    beyond = stats.ttest_ind(groups[1] - margin, groups[0], alternative="greater").pvalue < 0.05
    assert (pair["standing"] == "different") == beyond


def test_the_runs_that_settle_equivalence_do_so_four_times_in_five():
    total = runs_to_settle(20, 18, margin=2, difference=0.5, most=1000)
    first, second = np.random.default_rng(0).normal(0, 5**0.5, (2, total // 2, 4000))  # 20 runs have an error of 1
    low, high = stats.ttest_ind(first + 0.5, second).confidence_interval(0.9)
    assert np.mean((low > -2) & (high < 2)) == pytest.approx(0.8, abs=0.03)
    assert runs_to_settle(20, 18, margin=2, difference=1.98, most=1000) is None
    assert equivalence_power(np.inf, 3) == pytest.approx(2 * stats.norm.cdf(3 - 1.6448536) - 1)


@pytest.mark.parametrize(
    ("passed", "trials", "limits"),
    [
        ([56, 48], [70, 80], [0.0524, 0.3339]),
        ([5, 0], [56, 29], [-0.0381, 0.1926]),
        ([9, 3], [10, 10], [0.1705, 0.809]),
    ],
)
def test_two_rates_get_newcombes_interval(passed, trials, limits):
    # Newcombe (1998), Statistics in Medicine 17, table II, method 10.
    analysis = doeplan.analyze({"G": ["a", "b"], "Y": passed, "N": trials}, response="Y", trials="N")
    (pair,) = found_in(analysis)["comparisons"]["G"]
    assert [pair["gap_low"], pair["gap_high"]] == pytest.approx(limits, abs=1e-4)
    words = np.repeat(["pass", "fail"] * 2, [passed[0], trials[0] - passed[0], passed[1], trials[1] - passed[1]])
    each = doeplan.analyze({"G": np.repeat(["a", "b"], trials), "Y": words}, response="Y").comparisons.iloc[0]
    assert [each.gap_low, each.gap_high] == pytest.approx(limits, abs=1e-4)


def test_pairs_get_the_interval_of_the_paired_t_test():
    # R: t.test(Pair(extra[1:10], extra[11:20]) ~ 1, data = sleep), from Student (1908).
    extra = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0, 2, 1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]
    table = {"Drug": ["a"] * 10 + ["b"] * 10, "Patient": [*range(10)] * 2, "Y": extra}
    pair = doeplan.analyze(table, response="Y", block="Patient").comparisons.iloc[0]
    assert [pair.low, pair.high, pair.p_value] == pytest.approx([-2.4598858, -0.7001142, 0.00283289])


def test_a_crossover_is_adjusted_for_its_periods_even_where_they_are_not_clear():
    rng, order = np.random.default_rng(4), ["a", "b"] * 7 + ["b", "a"] * 4
    table = pd.DataFrame({"Subject": np.arange(11).repeat(2), "Period": ["p", "q"] * 11, "Drug": order})
    table["Y"] = 30 + rng.normal(0, 4, 11).repeat(2) + rng.normal(0, 1, 22)
    halves = (table.Y[::2].to_numpy() - table.Y[1::2].to_numpy()) / 2  # Hills and Armitage (1979)
    (pair,) = found_in(doeplan.analyze(table, response="Y", block="Subject"))["comparisons"]["Drug"]
    assert [pair["low"], pair["high"]] == pytest.approx(stats.ttest_ind(halves[:7], halves[7:]).confidence_interval())


def test_very_many_labels_are_each_compared_with_the_highest():
    table = {"G": [f"L{at}" for at in range(120)] * 2, "Y": groups_of([240], 1)[0]}
    found = found_in(doeplan.analyze(table, response="Y", factor="G"))
    assert len(found["means"]["G"]) == 120
    assert [pair["a"] for pair in found["comparisons"]["G"]] == [found["means"]["G"][0]["level"]] * 119


def test_a_plain_comparison_leads_with_its_standing_and_ends_with_the_runs_to_add():
    finding, *_, step = analysis_of(groups_of([8, 8], 1), margin="Y=0.8").findings()
    assert finding.text[0].startswith("Cannot tell yet whether")
    assert [notice.code for notice in step.text] == ["settle-equivalence"]


@pytest.mark.parametrize(("margin", "said"), [("Y=0", "above 0"), ("Y=wide", "takes a number"), ("Z=1", "Z")])
def test_a_bad_margin_is_refused(margin, said):
    with pytest.raises(DoeplanError, match=said):
        analysis_of(groups_of([4, 4], 1), margin=margin)


def test_a_second_factor_does_not_double_the_false_findings_in_a_small_noisy_group():
    rng, group = np.random.default_rng(5), np.repeat(["a", "b"], [24, 6])
    table = {"G": group, "T": np.arange(30) % 2}
    results = (rng.normal(size=(400, 30)) * np.where(group == "b", 3, 1)).round(3)
    found = (doeplan.analyze(table | {"Y": own}, response="Y", factor=["G", "T"]) for own in results)
    assert sum(bool(own.responses["Y"].verdict.clear) for own in found) <= 28  # 5% of 400, and 1.8 standard errors


def test_a_small_group_gets_welchs_interval_even_where_it_seems_to_scatter_alike():
    large, small = (stats.norm.ppf((np.arange(size) + 0.5) / size) for size in (30, 6))
    found = found_in(analysis_of([large + 1, small]))
    expected = stats.ttest_ind(large + 1, small, equal_var=False)
    assert stats.ttest_ind(large + 1, small).pvalue < 0.05 < expected.pvalue
    assert found["comparisons"]["G"][0]["p_value"] == pytest.approx(expected.pvalue, abs=1e-3)
    assert (found["clear_terms"], found["possible_terms"]) == ([], ["G"])


def test_each_level_predicts_with_its_own_scatter():
    groups = groups_of([30, 10], [1, 6], seed=3)
    analysis = analysis_of([groups[0], groups[1] + 40])
    for label, own in zip("ab", groups, strict=True):
        found, t = doeplan.predict(analysis, {"G": label}).to_dict()["responses"]["Y"], stats.t.ppf(0.975, len(own) - 1)
        assert np.ptp(found["confidence"]) / 2 == pytest.approx(t * stats.sem(own), rel=0.1)
        assert np.ptp(found["prediction"]) / 2 == pytest.approx(t * stats.sem(own) * np.sqrt(len(own) + 1), rel=0.02)


def test_a_level_whose_logs_scatter_more_has_the_higher_mean():
    scores = stats.norm.ppf((np.arange(200) + 0.5) / 200)
    table = {"G": ["a"] * 200 + ["b"] * 200, "Y": np.exp(np.r_[0.1 * scores, scores])}
    analysis = doeplan.analyze(table, response="Y", distribution="lognormal")
    for label, sd in (("a", 0.1), ("b", 1)):
        found = doeplan.predict(analysis, {"G": label}).to_dict()["responses"]["Y"]
        assert found["mean"] == pytest.approx(np.exp(sd**2 / 2), rel=0.01)
        assert np.log(found["prediction"]) == pytest.approx([-1.98 * sd, 1.98 * sd], rel=0.02)
