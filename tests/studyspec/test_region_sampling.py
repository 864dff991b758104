import numpy as np
import pytest

from studyspec.region import Region
from studyspec.sampling import halton
from studyspec.study import parse_study


def region(factors, *constraints):
    return Region(parse_study({"factors": factors, "constraints": constraints}))


def test_halton_starts_with_van_der_corput_and_continues_where_it_left_off():
    assert halton(0, 8, 1)[:, 0].tolist() == [0, 1 / 2, 1 / 4, 3 / 4, 1 / 8, 5 / 8, 3 / 8, 7 / 8]
    assert np.array_equal(halton(50, 30, 6), halton(0, 80, 6)[50:])


@pytest.mark.parametrize("size", [2, 6, 12])
def test_a_simplex_is_sampled_uniformly_however_small_a_part_of_the_box_it_is(size):
    names = [f"X{n}" for n in range(size)]
    points = region({name: {"low": 0, "high": 1} for name in names}, " + ".join(names) + " <= 1").sample(4000)
    assert points.mean(axis=0) == pytest.approx(1 / (size + 1), rel=0.1)  # each is Beta(1, size)
    assert points.var(axis=0).mean() == pytest.approx(size / (size + 1) ** 2 / (size + 2), rel=0.05)


def test_the_moments_of_a_mixture_are_dirichlets():
    blend = region({name: {"low": 0, "high": 1, "mixture": True} for name in "ABC"})
    assert blend.moments(blend.study.model("main")) == pytest.approx((1 + np.eye(3)) / 12, rel=2e-3)


def test_settings_are_found_where_a_sliver_crosses_coarse_steps():
    sliver = region({"A": {"low": 0, "high": 9, "step": 3}, "B": {"low": 0, "high": 10}}, "9.999 <= A + B <= 10.001")
    points = sliver.settings(200)
    assert set(points[:, 0]) == {0, 3, 6, 9}
    assert np.abs(points.sum(axis=1) - 10).max() <= 0.001 + 1e-9
    assert np.array_equal(sliver.round(points), points)


def test_settings_of_a_mixture_with_unlike_steps_add_up_to_1():
    steps = {"A": 0.05, "B": 0.02, "C": 0.01}
    points = region(
        {name: {"low": 0, "high": 1, "step": step, "mixture": True} for name, step in steps.items()}
    ).settings(99)
    assert points.sum(axis=1) == pytest.approx(1)
    assert points / list(steps.values()) == pytest.approx(np.round(points / list(steps.values())))
