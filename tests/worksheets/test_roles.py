"""Roles from a table's structure. Each table is simulated, so what its columns are is known."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import qmc

from doeplan.api.sheets import load_sheet
from studyspec.errors import DoeplanError


def full(copies=1, **levels):
    return pd.DataFrame(list(itertools.product(*levels.values())) * copies, columns=list(levels))


def noise(size, sd=1.0, seed=7):
    return np.random.default_rng(seed).normal(0, sd, size).round(3)


def moulding(copies=2):
    table = full(copies, Melt=(210, 240), Hold=(4, 9), Gate=("pin", "fan"))
    return table.assign(Warp=table.Melt / 20 - table.Hold / 3 + noise(len(table), 0.2))


def factors(table, **options):
    return list(load_sheet(table, **{"response": "Warp", **options}).runs.study.factors)


def readings(table, code, **options):
    """The sheet under each remedy of the question that the table raises."""
    with pytest.raises(DoeplanError) as caught:
        load_sheet(table, **options)
    assert caught.value.notice.code == code
    return [load_sheet(table, **{**options, **remedy.options}) for remedy in caught.value.remedies]


def codes(sheet):
    return [notice.code for notice in sheet.assumptions]


MOULDING = ["Melt", "Hold", "Gate"]


@pytest.mark.parametrize("header", ["Lp.", "Koe", "№", "Essai n°"])
@pytest.mark.parametrize(
    "numbers", [np.arange(1, 17), np.random.default_rng(1).permutation(16), np.arange(301, 333, 2)]
)
def test_a_counter_under_any_name(header, numbers):
    table = moulding()
    table.insert(0, header, numbers)
    assert factors(table) == MOULDING
    assert factors(table, continuous=header) == [header, *MOULDING]


def test_columns_that_count_up_and_are_factors():
    x = np.arange(1, 9)
    assert factors({"Dips": x, "Warp": x + noise(8)}) == ["Dips"]
    assert factors({"Soak (h)": x, "Gate": ["pin", "fan"] * 4, "Warp": noise(8)}) == ["Soak", "Gate"]
    assert factors({"u": x, "v": x * 2 % 9, "w": x * 4 % 9, "Warp": noise(8)}) == ["u", "v", "w"]  # a uniform design
    assert factors({"No": x, "Dips": x, "Warp": noise(8)}) == ["Dips"]


@pytest.mark.parametrize("order", list(itertools.permutations(["Warp", "Mass", "Sheen"])))
@pytest.mark.parametrize("results_first", [False, True])
def test_other_results_on_either_side(order, results_first):
    table = moulding().assign(Mass=lambda t: 3 * t.Warp + noise(16, 0.1, 2), Sheen=noise(16, seed=3)).drop(index=5)
    table = table[[*order, *MOULDING] if results_first else [*MOULDING, *order]]
    assert factors(table) == MOULDING
    assert load_sheet(table).offered == order


def test_other_results_with_gaps_bounds_and_verdicts():
    table = moulding().assign(
        Ash=["<0.1", None, *noise(14) + 9], Score=[3, 3, 4, 3, 5, 3, 3, 3] * 2, Ok=["no"] + ["yes"] * 15
    )
    sheet = load_sheet(table, response="Warp")
    assert (list(sheet.runs.study.factors), len(sheet.runs), codes(sheet)) == (MOULDING, 16, ["assumed-results"])


def test_a_condition_that_drives_the_result_is_asked_about():
    table = moulding()
    table.insert(3, "Damp", 40 + noise(16, 9, seed=4))
    found = readings(table.assign(Warp=table.Warp + table.Damp / 5), "ambiguous-results", response="Warp")
    assert [list(sheet.runs.study.factors) for sheet in found] == [MOULDING, [*MOULDING, "Damp"], MOULDING]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 10**6), st.integers(12, 80), st.integers(1, 5), st.sampled_from(["random", "latin", "levels"]))
def test_clean_tables_keep_every_factor(seed, size, width, kind):
    rng = np.random.default_rng(seed)
    x = qmc.LatinHypercube(width, rng=rng).random(size) if kind == "latin" else rng.random((size, width))
    x = rng.permuted(np.resize([10.0, 15, 20], (width, size)), axis=1).T if kind == "levels" else x
    table = pd.DataFrame(x, columns=list("pqrst"[:width])).assign(Gate=rng.permutation(np.resize(["pin", "fan"], size)))
    assert factors(table.assign(Warp=x.sum(axis=1) + rng.normal(0, 0.1, size))) == list(table)


def test_a_sweep_with_two_results():
    table = {
        "Temp": np.arange(200, 280, 10),
        "Mass": np.arange(8) + noise(8, 0.2),
        "Warp": np.arange(8) + noise(8, 0.2, 2),
    }
    found = readings(table, "ambiguous-results", response="Warp")
    assert [list(sheet.runs.study.factors) for sheet in found] == [["Temp"], ["Temp", "Mass"], ["Temp"]]


def test_a_latin_hypercube_with_two_results():
    x = qmc.LatinHypercube(2, rng=1).random(20)
    table = {"Gate": ["pin", "fan"] * 10, "p": x[:, 0], "q": x[:, 1], "Mass": np.exp(x @ [2, 1]), "Warp": x @ [1, 3]}
    assert factors(table) == ["Gate", "p", "q"]


def test_coded_copies_and_products():
    table = full(2, x1=(-1, 0, 1), x2=(-1, 1))
    table = table.assign(x1x2=table.x1 * table.x2, Melt=225 + 15 * table.x1, Gate=table.x2.map({-1: "pin", 1: "fan"}))
    table = table.assign(Sign=table.x2.map({-1: "−", 1: "+"}), Warp=noise(12))
    assert factors(table) == ["Melt", "Gate"]
    assert factors(moulding().assign(Yates=["(1)", "c", "b", "bc", "a", "ac", "ab", "abc"] * 2)) == MOULDING
    assert factors(moulding().assign(M=np.resize(np.repeat(["Low", "High"], 4), 16))) == MOULDING
    half = full(A=(-1, 1), B=(-1, 1)).assign(C=lambda t: t.A * t.B, Warp=noise(4))
    assert factors(half) == ["A", "B", "C"]
    assert factors(moulding().assign(Cool=lambda t: t.Melt / 3)[["Cool", *MOULDING, "Warp"]]) == ["Cool", *MOULDING]


@pytest.mark.parametrize(
    ("header", "role", "levels"),
    [
        ("Wdh.", "block", None),
        ("Repetição", "block", None),
        ("Prüfer", "factor", ("1", "2", "3")),
        ("Coats", "factor", ()),
    ],
)
def test_header_words_break_the_tie_between_codes_and_amounts(header, role, levels):
    sheet = load_sheet(full(**{header: (1, 2, 3), "Melt": (210, 240)}).assign(Warp=noise(6)), response="Warp")
    factor = sheet.runs.study.factors.get(header)
    assert (sheet.roles[header], factor and factor.levels, factor and factor.step) == (role, levels, None)


def test_codes_under_an_unknown_header():
    table = full(3, Kone=(1, 2, 3, 4, 5))
    smooth = load_sheet(table.assign(Warp=np.log(table.Kone) + noise(15, 0.02)), response="Warp")
    assert (smooth.runs.study.factors["Kone"].step, codes(smooth)) == (1, ["assumed-whole-numbers"])
    table = table.assign(Melt=np.repeat([210, 225, 240], 5), Warp=np.tile([3, 9, 2, 8, 4], 3) + noise(15, 0.3))
    labels, block, amounts = readings(table, "ambiguous-codes", response="Warp")
    assert labels.runs.study.factors["Kone"].categorical
    assert list(block.runs.blocks) == ["Kone"]
    assert amounts.runs.study.factors["Kone"].continuous


def measured_thrice(header, between):
    table = moulding(1).assign(**{header: range(1, 9)}, Warp=lambda t: t.Melt / 20 + noise(8, between))
    table = table.loc[table.index.repeat(3), [header, *MOULDING, "Warp"]]
    return table.assign(Warp=table.Warp + noise(24, 0.05, 2))


@pytest.mark.parametrize("header", ["Run", "Versuch", "Exp. no."])
def test_rows_with_one_run_number_are_its_readings(header):
    table = measured_thrice(header, between=1)
    sheet = load_sheet(table, response="Warp", log_sd="Warp")
    by_run = table.groupby(header).Warp
    assert sheet.runs.results["Warp"].low == pytest.approx(by_run.mean())
    assert sheet.runs.results["Warp log SD"].low == pytest.approx(np.log(by_run.std()))
    assert len(load_sheet(table, response="Warp", factor=MOULDING).runs) == 8
    assert len(load_sheet(table, response="Warp", repeats="runs").runs) == 24
    counts = load_sheet(table.assign(Warp=["pass", "fail", "pass"] * 8), response="Warp").runs.results["Warp"]
    assert (counts.low.tolist(), counts.trials.tolist()) == ([2] * 8, [3] * 8)


def test_counts_and_rows_that_differ_are_not_averaged():
    table = measured_thrice("Run", between=1)
    counts = load_sheet(table.assign(Warp=np.arange(24) % 5), response="Warp").runs
    cavities = load_sheet(table.assign(Cavity=list("xyz") * 8), response="Warp", factor=MOULDING).runs
    assert [(len(runs), len(runs.whole_plot.labels)) for runs in (counts, cavities)] == [(24, 8)] * 2
    lots = load_sheet(table.rename(columns={"Run": "Lot"}), response="Warp", factor=MOULDING)
    assert (len(lots.runs), lots.roles["Lot"]) == (24, "not used")


def test_codes_among_amounts_are_in_doubt_only_at_a_peak():
    table = full(2, Melt=(210, 225, 240), Kone=(1, 2, 3))
    for effect, step in [(table.Kone, None), (table.Kone % 2, 1)]:
        sheet = load_sheet(table.assign(Warp=effect + noise(18, 0.1)), response="Warp")
        assert sheet.runs.study.factors["Kone"].step == step


def test_repeats_are_asked_about_only_where_it_matters():
    for header, more in [("Koe", {}), ("Run", {"Rep": [1, 2, 3] * 8})]:
        found = readings(measured_thrice(header, between=2).assign(**more), "ambiguous-repeats", response="Warp")
        assert [len(sheet.runs) for sheet in found] == [8, 24]
        assert len(load_sheet(measured_thrice(header, between=0).assign(**more), response="Warp").runs) == 24


@pytest.mark.parametrize("form", ["Warp {}", "Warp_{} (mm)", "Warp{}", "Warp ({})", "Warp rep {}"])
def test_numbered_columns(form):
    values = noise((8, 3)) + 5
    table = moulding(1)[MOULDING].assign(**{form.format(n + 1): values[:, n] for n in range(3)})
    assert load_sheet(table).offered == ("Warp",)
    assert load_sheet(table, response="Warp").runs.results["Warp"].low == pytest.approx(values.mean(axis=1))
    assert load_sheet(table, response="Warp", repeats="runs").runs.results["Warp"].low == pytest.approx(values.ravel())


@pytest.mark.parametrize("header", ["WP", "Plot", "Parcela"])
def test_plots_numbered_within_blocks(header):
    table = full(**{"Block": (1, 2, 3), header: (1, 2), "Hold": (4, 9)})
    table = table.assign(Melt=180 + 30 * table[header], Warp=noise(12))
    assert load_sheet(table, response="Warp").runs.whole_plot.index.tolist() == np.arange(6).repeat(2).tolist()


def test_lots_numbered_within_resins():
    table = full(Resin=("K", "L", "M"), Lot=("a", "b", "c"), copy=(1, 2)).drop(columns="copy")
    table = table.assign(Warp=noise(9, 3).repeat(2) + noise(18, 0.2))
    nested, crossed = readings(table, "ambiguous-nesting", response="Warp")
    assert (len(nested.runs.whole_plot.labels), list(crossed.runs.blocks)) == (9, ["Lot"])
    assert len(load_sheet(table, response="Warp", whole_plot="Lot").runs.whole_plot.labels) == 9
    shuffled = table.sample(frac=1, random_state=1)
    assert (
        len(readings(shuffled, "ambiguous-nesting", response="Warp", whole_plot="Lot")[0].runs.whole_plot.labels) == 9
    )


def test_random_blocks_are_not_nested():
    table = moulding(3).assign(Day=np.repeat([1, 2, 3], 8))
    assert len(load_sheet(table, response="Warp", whole_plot="Day").runs.whole_plot.labels) == 3


def test_rows_and_columns_of_a_latin_square():
    table = full(Row=(1, 2, 3, 4), Col=(1, 2, 3, 4))
    table = table.assign(Gate=[list("wxyz")[turn] for turn in (table.Row + table.Col) % 4], Warp=noise(16))
    assert list(load_sheet(table, response="Warp").runs.blocks) == ["Row", "Col"]


RUNS = "210,4,1.5\n240,4,2.5\n210,9,3.5\n240,9,4.5\n"


@pytest.mark.parametrize(
    "text",
    [
        "Melt,Hold,Warp\nT,t,w\n°C,s,mm\n" + RUNS,
        "Melt,Hold,Warp\n(°C),(s),(mm)\nX1,X2,Y\n" + RUNS,
        "Melt,Hold,Warp\n-,-,-\n" + RUNS,
        "Factors,,Warp\nMelt,Hold,\n" + RUNS,
        "Melt,Hold,Warp,,Level,Mean\n210,4,1.5,,210,2.5\n240,4,2.5,,240,3.5\n210,9,3.5,,,\n240,9,4.5,,,\n,,,,,\n,,,,All,3\n",
        "Melt,Hold,,Warp\n210,4,,1.5\n240,4,,2.5\n210,9,,3.5\n240,9,,4.5\n",
        "Melt,Hold,Warp,\n,,1,2\n210,4,1,2\n240,4,2,3\n210,9,3,4\n240,9,4,5\n",
        "Melt,Hold,Warp\n210,4,1.5\n,9,3.5\n240,4,2.5\n,9,4.5\n",
        "Melt,Hold,Warp\n210 (−1),-1 (4),1.5 ± 0.1\n240 (+1),-1 (4),2.5±0.2\n"
        "210 (−1),1 (9),3.5 ± 0.1\n240 (+1),1 (9),4.5 ± 0\n",
        "Melt,Hold,Warp\n" + RUNS + "\nANOVA\nSource,SS,df\nMelt,1,1\nHold,4,1\n",
        "Melt \\ Hold,4,9\n210,1.5,3.5\n240,2.5,4.5\n",
        "Melt,Hold=4,Hold=9,Mean\n210,1.5,3.5,2.5\n240,2.5,4.5,3.5\n",
        ",Hold,\nMelt,4 s,9 s\n210,1.5,3.5\n240,2.5,4.5\n",
    ],
)
def test_layouts(read_text, text):
    table = pd.DataFrame(read_text(text, response="Warp").runs.columns()).sort_values("Warp")
    assert table.drop(columns="run").to_csv(index=False, lineterminator="\n") == "Melt,Hold,Warp\n" + RUNS


def test_a_column_for_each_treatment(read_text):
    table = {"Melt": [210, 225, 240], "Pin": [1.1, 1.4, 1.2], "Fan": [2.3, 2.1, 2.6]}
    stacked, separate = readings(table, "ambiguous-grid", response="Warp")
    assert stacked.runs.columns()["Column"] == ["Pin", "Fan"] * 3
    assert list(separate.runs.results) == ["Pin", "Fan"]
    with pytest.raises(DoeplanError, match="C3"):
        read_text("Melt,4,9\n210,1.5,3.5\n240,2.5,4.x\n260,2,4\n", response="Warp")


def test_names_that_differ_in_case_or_unit(read_text):
    text = "T (°C),t (s),Warp (mm),Warp (%)\n210,4,1.5,1\n240,4,2.5,3\n210,9,3.5,7\n240,9,4.5,8\n"
    runs = read_text(text, response=["Warp (mm)", "Warp (%)"]).runs
    assert (list(runs.study.factors), list(runs.results)) == (["T", "t"], ["Warp (mm)", "Warp (%)"])
    runs = read_text("Skew,Warp\n-0.0,1\n0.0,2\n5,3\n", response="Warp", categorical="Skew").runs
    assert runs.study.factors["Skew"].levels == ("0.0", "5")


def test_a_second_result_of_lots_and_boxes_is_no_factor():
    lots = full(4, Lot=range(1, 7))
    lots = lots.assign(Warp=noise(7)[lots.Lot] + noise(24, 0.3, 1), Shrink=noise(7)[lots.Lot] + noise(24, 0.3, 2))
    assert factors(lots, random="Lot") == []
    before = load_sheet(lots, response="Shrink", random="Lot")  # there it may well be a condition, so that is said
    (said,) = before.assumptions
    assert not load_sheet(lots, random="Lot", **said.remedies[0].options).runs.study.factors
