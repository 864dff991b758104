import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import qmc

from studyspec.errors import DoeplanError

SHARE = {"low": 0, "high": 1, "mixture": True}


def alpha_of(points):
    moved = np.count_nonzero(points, axis=1)
    return np.abs(points[moved == 1]).max() / np.abs(points[moved > 1]).max()


def second_order_means(measure, design):
    blocks = measure.blocks(design)
    return np.array([np.hstack([block, measure.products(block), block**2]).mean(axis=0) for block in blocks])


def rows(points):
    return np.unique(np.round(points, 2) + 0.0, axis=0)


@pytest.mark.parametrize(("count", "cube"), [(2, 4), (3, 8), (4, 16), (5, 16), (6, 32), (7, 64), (8, 64), (10, 128)])
def test_default_composite_is_rotatable_and_inscribed(planned, count, cube):
    points = planned(count, "central-composite").runs.points
    assert points.any(axis=1).sum() == cube + 2 * count
    assert np.abs(points).max() == 1
    # Box and Hunter (1957): the pure fourth moment is three times the mixed one.
    assert (points[:, 0] ** 4).sum() == pytest.approx(3 * (points[:, 0] ** 2 @ points[:, 1] ** 2), rel=0.01)


def test_small_designs_are_those_of_pydoe3(planned):
    pydoe = pytest.importorskip("pyDOE3")
    for count in (3, 4, 5):
        assert np.array_equal(rows(planned(count, "box-behnken").runs.points), rows(pydoe.bbdesign(count)))
    beyond = planned(3, "central-composite", inscribed=False).runs.points
    assert np.array_equal(rows(beyond), rows(pydoe.ccdesign(3, alpha="rotatable")))
    assert np.array_equal(rows(planned([3, 2, 4], "factorial").runs.points), rows(pydoe.fullfact([3, 2, 4])))


def test_uncorrelated_squares(planned):
    points = planned(2, "central-composite", alpha="uncorrelated", center_points=5).runs.points
    assert alpha_of(points) == pytest.approx(1.2671, abs=0.002)
    assert np.corrcoef((points**2).T)[0, 1] == pytest.approx(0, abs=0.002)


def test_orthogonal_alpha_without_blocks_says_which_orthogonality(planned):
    design = planned(2, "central-composite", alpha="orthogonal", center_points=5)
    assert alpha_of(design.runs.points) == pytest.approx(1.2671, abs=0.002)
    assert any("squared terms are uncorrelated" in remark for remark in design.remarks)


def test_blocks_that_cannot_be_orthogonal_are_refused_with_those_that_can(planned):
    with pytest.raises(DoeplanError, match="blocks = 2 or 3;"):
        planned(4, "central-composite", alpha="orthogonal", blocks=5)


def test_runs_pick_the_cube(planned):
    assert alpha_of(planned(5, "central-composite", runs=42).runs.points) == pytest.approx(32**0.25, abs=0.005)
    with pytest.raises(DoeplanError, match="26 or 42 runs"):
        planned(5, "central-composite", runs=30, center_points=4)


@pytest.mark.parametrize(
    ("count", "kind", "runs", "centres"),
    [(3, "box-behnken", 15, 3), (5, "box-behnken", 46, 6), (3, "central-composite", 20, 6)],
)
def test_a_published_size_counts_its_centre_points(planned, count, kind, runs, centres):
    points = planned(count, kind, runs=runs).runs.points
    assert (len(points), (~points.any(axis=1)).sum()) == (runs, centres)


@pytest.mark.parametrize(
    ("count", "kind", "design"),
    [
        (2, "central-composite", {"blocks": 2}),
        (3, "central-composite", {"blocks": 3, "center_points": 7}),
        (3, "central-composite", {"blocks": 6, "replicates": 2}),
        (5, "central-composite", {"blocks": 5}),
        (4, "central-composite", {"blocks": 3, "alpha": "rotatable"}),
        (4, "box-behnken", {"blocks": 3}),
        (5, "box-behnken", {"blocks": 2, "model": "quadratic"}),
        (6, "box-behnken", {"blocks": 2}),
        (7, "box-behnken", {"blocks": 2}),
    ],
)
def test_blocks_are_orthogonal_to_the_quadratic_model(planned, measure, count, kind, design):
    assert np.ptp(second_order_means(measure, planned(count, kind, **design)), axis=0).max() < 0.002


@pytest.mark.parametrize(("count", "edges"), [(3, 12), (4, 24), (5, 40), (6, 48), (7, 56)])
def test_box_behnken_has_its_published_size(planned, measure, count, edges):
    design = planned(count, "box-behnken")
    assert design.runs.points.any(axis=1).sum() == edges
    assert design.model.width == (count + 1) * (count + 2) / 2
    assert measure.full_rank(design)


def test_a_coarse_step_gives_a_face_centred_composite_unless_alpha_forbids_it(planned):
    factors = [{"low": 140, "high": 180, "step": 10}, {}]
    assert set(planned(factors, "central-composite").runs.points[:, 0]) == {140, 160, 180}
    with pytest.raises(DoeplanError, match=r'factors.A.step.*"optimal"'):
        planned(factors, "central-composite", alpha="rotatable")


def test_a_labelled_factor_gets_the_whole_surface_at_each_level(planned):
    points = planned([{}, 2, {}], "central-composite").runs.points
    assert np.array_equal(
        np.sort(points[points[:, 1] == 0, ::2], axis=0), np.sort(points[points[:, 1] == 1, ::2], axis=0)
    )


@pytest.mark.parametrize(("count", "runs", "shares"), [(3, None, 2), (4, 10, 2), (3, 15, 4)])
def test_simplex_lattice(planned, count, runs, shares):
    points = planned([SHARE] * count, "mixture", runs=runs).runs.points
    assert len(np.unique(points, axis=0)) == (runs or 6)
    assert set(points.ravel() * shares) == set(range(shares + 1))


def test_centroid_is_chosen_for_a_special_cubic_and_its_thirds_add_up(planned):
    points = planned([SHARE] * 3, "mixture", model="quadratic + A*B*C").runs.points
    assert sorted(np.count_nonzero(points, axis=1)) == [1, 1, 1, 2, 2, 2, 3]
    assert points.sum(axis=1) == pytest.approx(1, abs=1e-12)


def test_lower_bounds_give_pseudo_components(planned):
    points = planned([SHARE | {"low": 0.2}, SHARE | {"low": 0.15}, SHARE], "mixture").runs.points
    assert set(points[:, 0]) == {0.2, 0.525, 0.85}


@pytest.mark.parametrize(("high", "runs"), [(0.5, 10), (1, 8)])
def test_blends_that_no_lattice_fits_are_searched_for(planned, measure, high, runs):
    design = planned([SHARE | {"high": high}, SHARE, SHARE], "mixture", runs=runs)
    assert (len(design.runs), design.model.width, design.runs.points[:, 0].max()) == (runs, 6, high)
    assert design.runs.points.sum(axis=1) == pytest.approx(1)
    assert measure.full_rank(design)
    assert "searched for" in design.remarks[0]


@pytest.mark.parametrize(("count", "runs"), [(2, 12), (2, 40), (4, 25), (6, 15)])
def test_space_filling_beats_scipy(planned, count, runs):
    points = planned(count, "space-filling", runs=runs).runs.points / 2
    rivals = [qmc.LatinHypercube(count, optimization="random-cd", rng=seed).random(runs) for seed in range(2)]
    assert pdist(points).min() > max(pdist(rival).min() for rival in rivals)
    assert np.diff(np.sort(points, axis=0), axis=0) == pytest.approx(1 / (runs - 1), abs=0.002)


def test_a_large_hypercube_repeats_no_setting_after_rounding(planned):
    points = planned(3, "space-filling", runs=5000).runs.points
    assert [len(set(column)) for column in points.T] == [5000] * 3


def test_space_filling_keeps_to_constraints_and_mixtures_and_uses_every_label(planned):
    points = planned([SHARE] * 3 + [3], "space-filling", runs=24, constraints=["A + 2 * B <= 1"]).runs.points
    assert points[:, :3].sum(axis=1) == pytest.approx(1)
    assert (points[:, 0] + 2 * points[:, 1] <= 1 + 1e-9).all()
    assert [len(set(column)) for column in points.T] == [24, 24, 24, 3]
    assert np.bincount(points[:, 3].astype(int)).min() >= 7
