from itertools import product

import numpy as np
import pytest

from studyspec.terms import Term


def chains(quality):
    return [[term.name for term in chain] for chain in quality.overlap.chains]


@pytest.fixture
def twelve_runs():
    """Plackett and Burman (1946)."""
    first = [1, 1, -1, 1, 1, 1, -1, -1, -1, 1, -1]
    return np.vstack([*(np.roll(first, shift) for shift in range(11)), -np.ones(11)])


def test_the_saturated_fraction_has_the_hamming_codes_words(judge, cube):
    quality = judge(cube(3, "AB", "AC", "BC", "ABC"))
    assert quality.resolution == 3
    assert quality.words.lengths == {3: 7, 4: 7, 5: 0, 6: 0, 7: 1}
    assert chains(quality)[0] == ["A", "B*D", "C*E", "F*G"]


@pytest.mark.parametrize("generator", ["ABC", "-ABC"])
@pytest.mark.parametrize(("copies", "centres"), [(1, 0), (2, 0), (1, 3), (1, 4), (3, 2)])
def test_signs_replicates_and_centre_points_leave_the_aliasing_alone(judge, cube, generator, copies, centres):
    quality = judge(np.vstack([np.tile(cube(3, generator), (copies, 1)), np.zeros((centres, 4))]))
    assert (quality.resolution, quality.words.lengths) == (4, {3: 0, 4: 1})
    assert chains(quality) == [["A*B", "C*D"], ["A*C", "B*D"], ["A*D", "B*C"]]
    assert quality.overlap.largest == 0


def test_centre_points_at_each_label_leave_the_resolution_alone(judge, cube):
    points = np.vstack([cube(3, "ABC"), [[0, 0, 0, -1], [0, 0, 0, 1], [0, 0, 0, 1]]])
    points[:, 3] = points[:, 3] > 0
    assert judge(points, levels={"D": 2}).resolution == 4


def test_a_full_factorial_has_no_words(judge, cube):
    quality = judge(cube(3))
    assert (quality.resolution, quality.words.lengths, chains(quality)) == (None, {3: 0}, [])


@pytest.mark.parametrize("centres", [0, 2])
def test_a_three_level_word_counts_twice(judge, centres):
    points = [[a - 1, b - 1, c - 1, (a + b + c + 1) % 3 - 1] for a, b, c in product(range(3), repeat=3)]
    quality = judge(points + [[0, 0, 0, 0]] * centres)
    assert (quality.resolution, quality.words.lengths) == (4, {3: 0, 4: 2})


def test_twelve_runs_alias_everything_by_a_third(judge, twelve_runs):
    quality = judge(twelve_runs)
    assert quality.resolution == 3
    assert quality.words.lengths[3] == pytest.approx(165 / 9)  # each of the 165 triples has a correlation of 1/3
    assert (chains(quality), quality.overlap.largest) == ([], pytest.approx(1 / 3))


def test_folding_over_gives_resolution_four(judge, twelve_runs):
    assert judge(np.vstack([twelve_runs, -twelve_runs])).resolution == 4


def test_a_lost_run_leaves_no_resolution_and_a_repeated_column_gives_two(judge, cube):
    assert judge(cube(4, "ABCD")[1:]).resolution is None
    assert judge(cube(3, "-A")).resolution == 2


def test_long_words_in_thousands_of_runs(judge, cube):
    assert judge(cube(11, "ABCDEFGHIJK")).resolution == 12


def test_a_latin_square_hides_each_factor_in_the_others_interaction(judge):
    quality = judge([[a, b, (a + b) % 4] for a, b in product(range(4), repeat=2)], levels=dict.fromkeys("ABC", 4))
    assert quality.overlap.worst_partners[Term.of("C")] == (Term.of("A", "B"), 1)


def test_whole_and_partial_confounding_with_blocks(judge, cube):
    points = np.tile(cube(3), (2, 1))
    on_ab, on_abc = points[:, :2].prod(axis=1) > 0, points.prod(axis=1) > 0
    assert judge(points, block=on_ab).overlap.lost_to_blocks == {"Block": {Term.of("A", "B"): 1}}
    in_one_replicate = np.concatenate([on_ab[:8], 2 + on_abc[8:]])
    assert judge(points, block=in_one_replicate).overlap.lost_to_blocks == {"Block": {Term.of("A", "B"): 0.5}}


def test_the_correlation_map_holds_absolute_correlations(judge):
    points = np.random.default_rng(0).uniform(-1, 1, (15, 2))
    expected = np.abs(np.corrcoef([*points.T, points.prod(axis=1)]))
    assert judge(points).overlap.correlations(3) == pytest.approx(expected, abs=1e-8)
