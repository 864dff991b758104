import numpy as np
import pytest

from planner.classical.combinatorics.galois import field
from planner.classical.combinatorics.matrices import conference, hadamard
from studyspec.errors import DoeplanError


@pytest.mark.parametrize("order", [2, 3, 4, 8, 9, 25, 27, 49])
def test_fields_are_distributive_and_have_inverses(order):
    sums, products = field(order)
    assert (products[:, sums] == sums[products[:, :, None], products[:, None, :]]).all()
    assert (np.sort(products[1:], axis=1) == np.arange(order)).all()


def test_no_matrix_is_offered_where_none_exists():
    assert [conference(order) for order in (7, 22, 34)] == [None] * 3
    assert [hadamard(order) for order in (0, 6, 10)] == [None] * 3


@pytest.mark.parametrize("runs", [runs for runs in range(12, 101, 4) if runs != 92])
def test_plackett_burman_is_orthogonal_without_full_aliasing(planned, measure, runs):
    count = 14 if runs == 16 else runs - 1  # every 16-run array with 15 columns has a three-letter word
    points = planned(count, "plackett-burman").runs.points
    with_mean = np.column_stack([np.ones(runs), points])
    assert np.array_equal(with_mean.T @ with_mean, runs * np.eye(count + 1))
    assert np.abs(points.T @ measure.products(points)).max() < runs


def test_twelve_runs_have_the_published_correlation_of_a_third(planned, measure):
    points = planned(11, "plackett-burman").runs.points
    assert set(np.abs(points.T @ measure.products(points)).ravel()) == {0, 4}


def test_spare_runs_go_to_clearing_the_main_effects(planned, measure):
    points = planned(12, "plackett-burman", runs=24).runs.points
    assert not (points.T @ measure.products(points)).any()


@pytest.mark.parametrize("count", range(3, 31))
def test_definitive_screening_keeps_its_definition(planned, measure, count):
    points = planned(count, "definitive-screening").runs.points
    order = 24 if count in (21, 22) else count + count % 2
    second = np.column_stack([measure.products(points), points**2])
    assert len(points) == 2 * order + 1
    assert np.array_equal(points.T @ points, 2 * (order - 1) * np.eye(count))
    assert not (points.T @ second).any()
    assert np.abs(np.triu(np.corrcoef(second.T), 1)).max() < 0.99


def test_definitive_screening_with_labels_has_two_centre_runs(planned, measure):
    design = planned([{}] * 4 + [2, 2], "definitive-screening")
    coded = design.model.matrix(design.runs.points)[:, 1:]
    assert len(coded) == 14
    assert (~coded[:, :4].any(axis=1)).sum() == 2
    assert not (coded.T @ measure.products(coded)).any()


def test_blocks_of_definitive_screening_leave_the_main_effects_alone(planned, measure):
    blocks = measure.blocks(planned(6, "definitive-screening", runs=17, blocks=3, center_points=1))
    assert [len(block) for block in blocks] == [6, 6, 6]
    assert not any(block.sum(axis=0).any() for block in blocks)


@pytest.mark.parametrize(
    ("runs", "levels"),
    [
        (4, [2] * 3), (8, [4] + [2] * 4), (9, [3] * 4), (12, [2] * 11), (12, [3] + [2] * 4), (12, [6, 2, 2]),
        (16, [4] * 5), (16, [4] * 4 + [2] * 3), (16, [2] * 9 + [4] * 2), (16, [8] + [2] * 8), (18, [2] + [3] * 7),
        (18, [6] + [3] * 6), (20, [5] + [2] * 8), (24, [3] + [2] * 16), (24, [6, 4] + [2] * 11), (25, [5] * 6),
        (27, [3] * 13), (27, [9] + [3] * 9), (28, [7] + [2] * 11), (32, [2] + [4] * 9), (36, [2] * 11 + [3] * 12),
        (36, [2] * 3 + [3] * 13), (36, [6] * 3), (36, [6, 6] + [2] * 10), (50, [2] + [5] * 11), (54, [2] + [3] * 25),
    ],
)  # fmt: skip
def test_orthogonal_arrays_have_their_published_sizes(planned, measure, runs, levels):
    points = planned(levels, "orthogonal-array").runs.points
    assert len(points) == runs
    assert [len(set(column)) for column in points.T] == levels
    assert measure.words(points, 2) == [0, 0]


def test_noise_factors_get_an_outer_array(planned, measure):
    design = planned([3] * 4 + [{"noise": True}] * 3, "orthogonal-array")
    assert len(design.runs) == 9 * 4
    assert len(design.model.terms) == 7 + 4 * 3
    assert measure.full_rank(design)


@pytest.mark.parametrize(
    ("kind", "needed"), [("plackett-burman", 12), ("definitive-screening", 21), ("orthogonal-array", 12)]
)
def test_too_few_runs_are_refused_with_the_number_needed(planned, kind, needed):
    with pytest.raises(DoeplanError, match=f"design.runs.*needs at least {needed} runs, not 8"):
        planned(9, kind, runs=8)


@pytest.mark.parametrize(("count", "runs", "levels"), [(4, 9, 3), (7, 18, 3), (6, 25, 5), (4, 12, 2)])
def test_ranges_take_the_levels_of_the_array_asked_for(planned, measure, count, runs, levels):
    points = planned(count, "orthogonal-array", runs=runs).runs.points
    assert [len(set(column)) for column in points.T] == [levels] * count
    assert measure.words(points, 2) == [0, 0]
