from itertools import product

import numpy as np
import pytest
from statsmodels.stats.outliers_influence import variance_inflation_factor


def test_a_two_level_factorial_is_fully_efficient(judge, cube):
    quality = judge(cube(3), "interactions")
    assert [quality.d_efficiency, quality.a_efficiency, quality.g_efficiency] == pytest.approx([1, 1, 1])
    assert quality.average_variance == pytest.approx((1 + 3 / 3 + 3 / 9) / 8)


def test_three_points_for_a_parabola(judge):
    # The variance is 1 − 1.5x² + 1.5x⁴, and det(X'X) = 4.
    quality = judge([[-1], [0], [1]], "quadratic")
    assert quality.d_efficiency == pytest.approx(4 ** (1 / 3) / 3)
    assert (quality.average_variance, quality.g_efficiency) == pytest.approx((0.8, 1))


def test_the_design_space_curve_of_a_line(judge):
    # The variance is (1 + x²) / 2, and a fraction f of the range has |x| < f.
    assert judge([[-1], [1]]).precision.curve == pytest.approx((1 + np.linspace(0, 1, 51) ** 2) / 2, abs=0.02)


def test_the_worst_corner_is_found_among_many_factors(judge):
    points = np.random.default_rng(4).choice([-1.0, 1.0], (18, 13))
    x, corners = np.column_stack([np.ones(18), points]), np.array(list(product([1], *[(-1, 1)] * 13)))
    worst = ((corners @ np.linalg.inv(x.T @ x)) * corners).sum(axis=1).max()
    assert judge(points).precision.largest == pytest.approx(worst)


def test_the_worst_blend_is_a_vertex(judge):
    factors = {name: {"low": 0, "high": 1, "mixture": True} for name in "ABC"}
    points = np.eye(3) / 2 + 1 / 6
    worst = np.linalg.inv(points.T @ points).diagonal().max()
    assert judge(points, study={"factors": factors}).precision.largest == pytest.approx(worst)


def test_balanced_levels_reach_the_ceiling_of_d_efficiency(judge):
    quality = judge(list(product(range(3), range(4), (-1, 1))), "interactions", levels={"A": 3, "B": 4})
    assert quality.d_efficiency == pytest.approx(quality.d_ceiling)
    assert list(quality.vif.values()) == pytest.approx([1] * 6)


def test_vifs_agree_with_statsmodels(judge):
    points = np.random.default_rng(5).uniform(-1, 1, (12, 3))
    x = np.column_stack([np.ones(12), points])
    assert list(judge(points).vif.values()) == pytest.approx([variance_inflation_factor(x, at) for at in (1, 2, 3)])


@pytest.mark.parametrize("split", [False, True])
def test_efficiency_after_uneven_blocks_and_whole_plots(judge, split):
    points, plot = np.random.default_rng(6).uniform(-1, 1, (14, 2)), np.arange(14) // 2
    block = plot % 3
    x = np.column_stack([np.ones(14), points, np.array([[1, 0], [0, 1], [-1, -1]])[block]])
    covariance = np.linalg.inv(x.T @ np.linalg.solve(np.eye(14) + split * (plot[:, None] == plot), x))[:3, :3]
    quality = judge(points, block=block, plot=plot if split else None)
    assert quality.d_efficiency == pytest.approx(np.linalg.det(covariance) ** (-1 / 3) / 14)
    assert quality.average_variance == pytest.approx(covariance.diagonal() @ [1, 1 / 3, 1 / 3])
    assert quality.error_df == 9
