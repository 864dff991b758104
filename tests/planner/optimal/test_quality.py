"""The search reaches optima that are known from theory, or from trying every design."""

from itertools import combinations_with_replacement, product

import numpy as np
import pytest

from studyspec.region import Region

BLEND = {name: {"low": 0, "high": 1, "mixture": True} for name in "ABC"}


@pytest.mark.parametrize("runs", [8, 12, 20, 24])
def test_a_saturated_screening_design_is_a_hadamard_matrix(planned, information, runs):
    assert np.array_equal(information(planned(runs - 1, runs=runs, model="main")), runs * np.eye(runs))


@pytest.mark.parametrize("runs", [6, 10, 14, 18, 26])
def test_4m_plus_2_runs_reach_the_bound_of_ehlich_and_wojtas(planned, information, runs):
    determinant = np.linalg.det(information(planned(runs - 1, runs=runs, model="main", effort=0.05)))
    assert determinant**0.5 == pytest.approx((2 * runs - 2) * (runs - 2) ** (runs / 2 - 1))


def test_13_runs_reach_the_bound_of_barba(planned, information):
    assert np.linalg.det(information(planned(12, runs=13, model="main"))) == pytest.approx(25 * 12**12)


def test_an_orthogonal_design_also_keeps_interactions_off_main_effects_where_it_can(planned):
    points = planned(4, runs=8, model="main").runs.points
    assert not np.einsum("ri,rj,rk->ijk", points, points, points).any()


def test_13_three_level_factors_in_27_runs_are_an_orthogonal_array(planned):
    points = planned(
        {f"X{n}": {"levels": ["a", "b", "c"]} for n in range(13)}, runs=27, model="main", effort=0.1
    ).runs.points
    assert all(len(np.unique(points[:, [one, other]], axis=0)) == 9 for one in range(13) for other in range(one))


def test_a_cubic_takes_the_roots_of_the_legendre_derivative(planned):
    points = planned(1, runs=4, model="A + A*A + A*A*A", criterion="D").runs.points  # Guest (1958): ±1 and ±1/√5
    assert np.sort(points[:, 0]) == pytest.approx([-1, -(5**-0.5), 5**-0.5, 1], abs=0.011)


def test_six_runs_in_two_factors_match_box_and_draper(planned, information):
    a = 0.1315  # Box and Draper (1971)
    x, y = np.array([[-1, -1], [1, -1], [-1, 1], [-a, -a], [1, 3 * a], [3 * a, 1]]).T
    published = np.linalg.det(np.column_stack([x**0, x, y, x * y, x**2, y**2])) ** 2
    found = np.linalg.det(information(planned(2, runs=6, model="quadratic", criterion="D")))
    assert (found / published) ** (1 / 6) > 0.9995


@pytest.mark.parametrize("criterion", ["I", "A"])
def test_one_curved_factor_gets_half_of_its_runs_at_the_centre(planned, criterion):
    points = planned(1, runs=8, model="quadratic", criterion=criterion).runs.points
    assert sorted(points[:, 0]) == [-1, -1, 0, 0, 0, 0, 1, 1]


def test_a_transformed_factor_is_centred_on_its_own_scale(planned):
    made = planned({"Dose": {"low": 1, "high": 100, "transform": "log"}}, runs=3, model="quadratic", criterion="D")
    assert sorted(made.runs.points[:, 0]) == [1, 10, 100]


def test_a_quadratic_mixture_is_the_simplex_lattice(planned):
    points = planned(BLEND, runs=6, model="quadratic", criterion="D").runs.points  # Kiefer (1961)
    assert sorted(map(tuple, points)) == [p for p in product((0, 0.5, 1), repeat=3) if sum(p) == 1]


def test_a_sliver_is_searched_to_its_corners(planned):
    made = planned(2, constraints=["-0.001 <= A + B <= 0.001"], runs=4, model="main", criterion="D")
    assert np.abs(made.runs.points.sum(axis=1)) == pytest.approx(0.001, abs=2e-5)
    assert np.abs(made.runs.points[:, 0]) == pytest.approx(1, abs=0.002)


@pytest.mark.parametrize("criterion", ["D", "I", "A"])
def test_no_design_on_a_small_constrained_grid_is_better(planned, information, criterion):
    factors = {"A": {"levels": [0, 1, 3]}, "B": {"low": 0, "high": 3, "step": 1}}
    made = planned(factors, constraints=["A + B <= 5"], runs=7, model="quadratic", criterion=criterion)
    rows = made.model.matrix(np.array([p for p in product((0.0, 1, 3), range(4)) if sum(p) <= 5]))
    designs = rows[np.array(list(combinations_with_replacement(range(len(rows)), 7)))]
    matrices = np.vstack([information(made)[None], designs.transpose(0, 2, 1) @ designs])
    matrices = matrices[np.linalg.det(matrices) > 1e-9]
    weights = Region(made.study).moments(made.model) if criterion == "I" else np.eye(6)
    traces = np.einsum("nij,ji->n", np.linalg.inv(matrices), weights)
    losses = 1 / np.linalg.det(matrices) if criterion == "D" else traces
    assert losses[0] == pytest.approx(losses.min())


def test_blocks_cost_nothing_where_they_can_be_orthogonal(planned, information):
    assert information(planned(4, runs=16, blocks=2, model="interactions", effort=0.2)) == pytest.approx(
        16 * np.eye(11)
    )


def test_a_split_plot_is_the_crossed_factorial(planned, information):
    factors = {name: {"low": -1, "high": 1, "hard_to_change": name == "A"} for name in "ABC"}
    made = planned(factors, runs=16, whole_plots=4, model="interactions", effort=0.2)
    # Effects between plots of 4 keep 1 / (1 + 4·ratio) of their information, and the others all of it.
    assert information(made) == pytest.approx(np.diag([3.2, 3.2, 16, 16, 16, 16, 16]))


@pytest.mark.parametrize("seed", range(8))
def test_three_factors_in_14_runs_always_have_full_rank(planned, information, seed):
    made = planned(3, seed=seed, runs=14, model="quadratic", criterion="I", effort=0.01)
    assert np.linalg.matrix_rank(information(made)) == 10


def test_three_components_and_a_supplier_have_rank_9_without_an_intercept(planned, information):
    made = planned(BLEND | {"Supplier": {"levels": ["N", "S"]}}, runs=9, model="quadratic", effort=0.1)
    assert not made.model.intercept
    assert information(made).shape == (9, 9)
    assert np.linalg.matrix_rank(information(made)) == 9
