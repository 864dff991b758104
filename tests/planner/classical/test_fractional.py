import re

import numpy as np
import pytest

from studyspec.errors import DoeplanError

# (A3, A4, A5) of Chen, Sun and Wu (1993) and (A4, A5, A6) of Xu (2009), by runs and factors.
CHEN_SUN_WU = {
    16: {5: (0, 0, 1), 6: (0, 3, 0), 7: (0, 7, 0), 8: (0, 14, 0), 9: (4, 14, 8), 10: (8, 18, 16), 12: (16, 39, 48)},
    32: {7: (0, 1, 2), 8: (0, 3, 4), 9: (0, 6, 8), 10: (0, 10, 16), 11: (0, 25, 0), 14: (0, 77, 0), 17: (8, 140, 112),
         19: (24, 164, 344), 21: (40, 220, 641), 22: (48, 263, 832), 25: (76, 442, 1656), 28: (112, 707, 3024)},
    64: {8: (0, 0, 2), 9: (0, 1, 4), 10: (0, 2, 8), 11: (0, 4, 14), 12: (0, 6, 24), 13: (0, 14, 28), 14: (0, 22, 40),
         15: (0, 30, 60), 16: (0, 43, 81), 17: (0, 59, 108)},
}  # fmt: skip
XU = {
    9: (0, 0, 3), 10: (0, 3, 3), 11: (0, 6, 6), 12: (1, 8, 12), 13: (2, 16, 18), 14: (3, 24, 36), 15: (7, 32, 52),
    16: (10, 48, 72), 17: (15, 60, 130), 18: (20, 80, 200), 19: (27, 120, 235), 20: (36, 152, 340),
    21: (51, 200, 414), 22: (65, 248, 572), 23: (83, 316, 744), 24: (102, 384, 992), 25: (124, 482, 1312),
    26: (152, 568, 1704), 27: (180, 690, 2200), 28: (210, 840, 2800), 29: (266, 945, 3472), 30: (335, 972, 4662),
    31: (391, 1134, 5826), 32: (452, 1322, 7219), 33: (518, 1543, 8863), 34: (589, 1800), 35: (665, 2100),
    36: (756, 2401), 37: (854, 2744), 38: (959, 3136), 39: (1071, 3584), 40: (1190, 4096),
}  # fmt: skip


@pytest.mark.parametrize("runs", CHEN_SUN_WU)
def test_aberration_is_that_of_chen_sun_and_wu(planned, measure, runs):
    for count, pattern in CHEN_SUN_WU[runs].items():
        assert measure.words(planned(count, "fractional", runs=runs).runs.points, 5) == [0, 0, *pattern]


def test_aberration_in_128_runs_is_that_of_xu(planned, measure):
    for count, pattern in XU.items():
        points = planned(count, "fractional", runs=128).runs.points
        assert measure.words(points, 3 + len(pattern)) == [0, 0, 0, *pattern]


@pytest.mark.parametrize(("count", "runs"), [(3, 4), (7, 8), (15, 16), (63, 64), (127, 128)])
def test_saturated_fraction_is_the_dual_of_the_hamming_code(planned, measure, count, runs):
    points = planned(count, "fractional").runs.points
    assert len(points) == runs
    assert measure.words(points, 3) == [0, 0, count * (count - 1) / 6]


@pytest.mark.parametrize(
    ("count", "resolution", "runs"), [(6, 6, 32), (11, 4, 32), (11, 5, 128), (12, 5, 256), (4, 9, 16), (21, 5, 512)]
)
def test_resolution_takes_the_fewest_runs(planned, measure, count, resolution, runs):
    points = planned(count, "fractional", resolution=resolution).runs.points
    assert len(points) == runs
    assert not any(measure.words(points, resolution - 1))


@pytest.mark.parametrize(("count", "runs", "resolution"), [(4, 9, 3), (4, 27, 4), (10, 81, 4), (11, 243, 5)])
def test_three_levels_reach_the_known_caps_and_the_golay_code(planned, measure, count, runs, resolution):
    words = measure.words(planned([3] * count, "fractional", runs=runs).runs.points, resolution)
    assert words[-1] > 0
    assert not any(words[:-1])


def test_ranges_take_three_levels_when_the_runs_are_a_power_of_three(planned):
    assert np.unique(planned(4, "fractional", runs=27).runs.points).tolist() == [-1, 0, 1]


@pytest.mark.parametrize(("text", "sign"), [("D = A*B*C", 1), ("D=-ABC", -1), ("A = −`B` * c * D", -1)])
def test_generator_gives_the_half_with_its_sign(planned, text, sign):
    points = planned(4, "fractional", generators=[text]).runs.points
    assert len(np.unique(points, axis=0)) == 8
    assert (points.prod(axis=1) == sign).all()


@pytest.mark.parametrize(("factors", "runs"), [(9, 32), ([3] * 6, 27)])
def test_stated_generators_rebuild_the_same_runs(planned, factors, runs):
    design = planned(factors, "fractional", runs=runs)
    stated = re.findall(r"\w = [\w*]+", next(remark for remark in design.remarks if remark.startswith("Generators")))
    again = planned(factors, "fractional", generators=stated)
    assert np.array_equal(np.unique(design.runs.points, axis=0), np.unique(again.runs.points, axis=0))


@pytest.mark.parametrize(
    ("generators", "words"),
    [
        (["D = A*B", "E = -A*B"], "E and D would always change together"),
        (["E = A*A"], "would never change"),
        (["E = A*D", "D = B*E"], "circle"),
        (["E = A*B", "E = A*C"], "two generators"),
        (["E = A*Q"], 'no factor "Q"'),
        (["ABCDE"], "cannot be read"),
    ],
)
def test_faulty_generators_are_refused(planned, generators, words):
    with pytest.raises(DoeplanError, match=f"design.generators.*{words}"):
        planned(5, "fractional", generators=generators)


@pytest.mark.parametrize(
    ("design", "needed"),
    [({"runs": 8}, 16), ({"runs": 16, "resolution": 4}, 32), ({"runs": 32, "model": "interactions"}, 128)],
)
def test_too_few_runs_are_refused_with_the_number_needed(planned, design, needed):
    with pytest.raises(DoeplanError, match=rf"design.runs.*needs (at least )?{needed} runs"):
        planned(9, "fractional", **design)


def test_named_interactions_get_columns_of_their_own(planned, measure):
    design = planned(8, "fractional", model="main + A*B + C*D + E*F + G*H + A*H")
    assert len(design.runs) == 16
    assert measure.full_rank(design)


@pytest.mark.parametrize(("control", "noise", "runs"), [(3, 1, 8), (3, 3, 16), (4, 2, 32), (7, 3, 32)])
def test_every_control_by_noise_interaction_is_estimable(planned, control, noise, runs):
    points = planned([{}] * control + [{"noise": True}] * noise, "fractional").runs.points
    crossed = [points[:, c] * points[:, control + n] for c in range(control) for n in range(noise)]
    columns = np.column_stack([np.ones(len(points)), points, *crossed])
    assert len(points) == runs
    assert np.array_equal(columns.T @ columns, runs * np.eye(columns.shape[1]))


def test_a_fraction_beyond_the_table_is_the_extended_golay_code(planned):
    design = planned(24, "fractional", runs=4096)
    weights = (design.runs.points != design.runs.points[0]).sum(axis=1)
    assert np.unique(weights).tolist() == [0, 8, 12, 16, 24]
    assert "resolution VIII" in design.title
