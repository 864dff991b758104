import math
from itertools import combinations, product

import numpy as np
import pytest

from studyspec.errors import DoeplanError

HARD = {"hard_to_change": True}


def lost_pairs(measure, design):
    """The interactions that are constant in every block."""
    return int(np.all([np.ptp(measure.products(block), axis=0) == 0 for block in measure.blocks(design)], axis=0).sum())


def whole_plots(design):
    index = design.runs.whole_plot.index
    assert (np.diff(index) >= 0).all()
    return np.split(design.runs.points, np.flatnonzero(np.diff(index)) + 1)


@pytest.mark.parametrize("count", range(3, 10))
def test_blocked_factorial_loses_the_fewest_interactions(planned, measure, count):
    # A block of 2^r runs has 2^r − 1 contrasts; two factors on the same one lose their interaction.
    for power in range(1, count):
        design = planned(count, "factorial", block_size=2**power)
        each, over = divmod(count, 2**power - 1)
        assert lost_pairs(measure, design) == (2**power - 1) * math.comb(each, 2) + over * each
        assert all(len(block) == 2**power and not block.sum(axis=0).any() for block in measure.blocks(design))


@pytest.mark.parametrize(("count", "runs"), [(6, 16), (7, 32), (8, 32), (9, 32), (12, 32), (10, 64)])
def test_four_blocks_of_a_fraction_match_an_exhaustive_search(planned, measure, count, runs):
    design = planned(count, "fractional", runs=runs, blocks=4)
    points = design.runs.points
    contrasts = {tuple(points[:, list(chosen)].prod(axis=1)) for chosen in product((False, True), repeat=count)}
    contrasts = [np.array(contrast) for contrast in contrasts if len(set(contrast)) > 1]
    trios = np.array([(a, b, a * b) for a, b in combinations(contrasts, 2)])
    harmless = trios[~(trios @ points).any(axis=(1, 2))]
    assert lost_pairs(measure, design) == np.abs(harmless @ measure.products(points)).sum(axis=(1, 2)).min() / runs


def test_remarks_name_what_the_blocks_confound(planned):
    assert "A*B*C*D" in planned(4, "factorial", blocks=2).remarks[0]
    assert "A*B, A*C and B*C are confounded" in " ".join(planned(3, "factorial", blocks=4).remarks)


def test_as_many_blocks_as_replicates_are_complete_and_keep_their_names(planned, measure):
    design = planned([3, 2], "factorial", replicates=3, blocks=["Mon", "Tue", "Wed"], block_name="Day")
    assert design.runs.columns()["block"] == ["Mon"] * 6 + ["Tue"] * 6 + ["Wed"] * 6
    assert all(len(np.unique(block, axis=0)) == 6 for block in measure.blocks(design))


def test_replicates_give_up_different_interactions(planned, measure):
    assert lost_pairs(measure, planned(4, "factorial", blocks=4)) == 1
    assert lost_pairs(measure, planned(4, "factorial", blocks=8, replicates=2)) == 0


def test_blocks_spare_the_interactions_in_the_model(planned, measure):
    design = planned(4, "factorial", blocks=4, model="main + A*B + A*C + A*D + B*C + B*D")
    assert all(
        (np.ptp(measure.products(block), axis=0) == [2, 2, 2, 2, 2, 0]).all() for block in measure.blocks(design)
    )


def test_a_model_that_regular_blocks_would_spoil_is_only_partly_confounded(planned, measure):
    design = planned(5, "factorial", blocks=8, model="interactions")
    assert measure.full_rank(design)
    assert not any(block.sum(axis=0).any() for block in measure.blocks(design))


@pytest.mark.parametrize(
    ("levels", "count"), [([3, 3, 3], 3), ([3, 2, 4], 2), ([4, 4, 2], 4), ([6, 6], 6), ([2, 3, 6], 6)]
)
def test_mixed_levels_are_balanced_in_every_block(planned, measure, levels, count):
    for block in measure.blocks(planned(levels, "factorial", blocks=count)):
        for column, size in zip(block.T, levels, strict=True):
            assert np.ptp(np.bincount(column.astype(int), minlength=size)) == 0


def test_centre_points_are_shared_among_the_blocks(planned, measure):
    blocks = measure.blocks(planned(3, "factorial", blocks=2, center_points=4))
    assert [(~block.any(axis=1)).sum() for block in blocks] == [2, 2]


def test_a_saturated_fraction_grows_to_make_room_for_blocks(planned):
    assert len(planned(7, "fractional", blocks=2).runs) == 16
    with pytest.raises(DoeplanError, match="needs at least 9 runs"):
        planned(7, "fractional", blocks=2, runs=8)


def test_blocks_and_block_size_must_agree(planned):
    with pytest.raises(DoeplanError, match=r"design.block_size: 16 runs in blocks of 4 make 4 blocks"):
        planned(4, "factorial", blocks=2, block_size=4)


def test_split_plot_sets_the_hard_factor_often_enough_to_test_it(planned):
    plots = whole_plots(planned([HARD, {}, {}, {}], "factorial"))
    assert sorted(plot[0, 0] for plot in plots) == [-1, -1, 1, 1]
    assert all(np.ptp(plot[:, 0]) == 0 and not plot[:, 1:].sum(axis=0).any() for plot in plots)


@pytest.mark.parametrize(
    ("hard", "easy", "runs", "count"), [(1, 4, 16, 4), (3, 4, 16, 4), (4, 3, 32, 8), (2, 7, 32, 4)]
)
def test_easy_factors_of_a_fraction_vary_within_every_whole_plot(planned, hard, easy, runs, count):
    plots = whole_plots(planned([{}] * easy + [HARD] * hard, "fractional", runs=runs, whole_plots=count))
    assert [len(plot) for plot in plots] == [runs // count] * count
    assert all(not np.ptp(plot[:, easy:], axis=0).any() and not plot[:, :easy].sum(axis=0).any() for plot in plots)


def test_whole_plots_lie_within_blocks(planned, measure):
    design = planned([HARD, HARD, {}, {}], "factorial", blocks=2, center_points=8)
    assert len(set(zip(design.runs.whole_plot.index, design.runs.blocks["Block"].index, strict=True))) == 8
    assert [len(plot) for plot in whole_plots(design)] == [3] * 8
    assert not any(block.sum(axis=0).any() for block in measure.blocks(design))


def test_whole_plots_that_cannot_hold_the_settings_are_refused(planned):
    with pytest.raises(DoeplanError, match=r"design.whole_plots.*Use 4, 8 or 16"):
        planned([HARD, HARD, {}, {}], "factorial", whole_plots=6)
