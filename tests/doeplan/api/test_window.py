"""The operating window, against algebra and against `predict` on dense samples of its own ranges."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import doeplan
from studyspec.runs import Results

UNIT = {"low": -1, "high": 1}


def grid(count, **ranges):
    axes = [np.linspace(*ends, count) if isinstance(ends, tuple) else ends for ends in ranges.values()]
    return pd.DataFrame(itertools.product(*axes), columns=list(ranges))


def noise(table, sd, seed=0):
    return np.random.default_rng(seed).normal(0, sd, len(table))


def study_of(factors, **responses):
    return {"factors": factors, "responses": responses}


def least_chance(found, count=5, labelled=(), **options):
    ranges = {name: own if name in labelled else tuple(own) for name, own in found.ranges.items()}
    return doeplan.predict(found.analysis, at=grid(count, **ranges), **options).forecast.chance.min()


@pytest.fixture(scope="module")
def plane():
    """Y = A + 2 B, all but exactly known, with noise 0.1."""
    runs = pd.concat([grid(5, A=(-1, 1), B=(-1, 1))] * 16, ignore_index=True)
    runs["Y"] = runs.A + 2 * runs.B + noise(runs, 0.1)
    return doeplan.analyze(runs, study=study_of({"A": UNIT, "B": UNIT}, Y={"high": -1 + 0.1645}))


def test_largest_box_under_a_plane(plane):
    # Widths a and b from the low corner with a + 2 b = 2 have the largest product at a = 1 and b = 1/2.
    found = doeplan.window(plane)
    assert found.ranges["A"] == pytest.approx([-1, 0], abs=0.03)
    assert found.ranges["B"] == pytest.approx([-1, -0.5], abs=0.03)
    assert 0.95 <= found.chance == pytest.approx(least_chance(found), abs=1e-6)
    assert found.proven_ranges["A"][1] == pytest.approx(0.5, abs=0.04)  # with B at -0.75


@pytest.mark.parametrize(
    ("options", "ranges"),
    [
        ({"fix": {"B": -0.75}}, {"A": [-1, 0.5], "B": [-0.75, -0.75]}),
        ({"width": {"A": 1.6}}, {"A": [-1, 0.6], "B": [-1, -0.8]}),
        ({"range": "B=-0.9..-0.2"}, {"A": [-1, -0.6], "B": [-0.9, -0.2]}),
        ({"range": "B=-0.9 to -0.2"}, {"A": [-1, -0.6], "B": [-0.9, -0.2]}),
        ({"at": {"B": -0.25}}, {"A": [-1, -0.5], "B": [-1, -0.25]}),
        ({"range": {"A": (-1, -0.5), "B": [-1, -0.5]}}, {"A": [-1, -0.5], "B": [-1, -0.5]}),
    ],
)
def test_demands_shape_the_window(plane, options, ranges):
    found = doeplan.window(plane, **options).ranges
    assert found == {name: pytest.approx(ends, abs=0.04) for name, ends in ranges.items()}
    assert np.ptp(found["A"]) >= options.get("width", {}).get("A", 0) - 1e-9


def test_ranges_that_fail_get_their_true_chance(plane):
    found = doeplan.window(plane, range={"A": (-1, 0.1645), "B": (-1, -0.5)})
    assert found.ranges is None
    assert found.chance == pytest.approx(0.5, abs=0.08)  # the worst corner's mean is on the limit
    assert found.sections()[0].failed
    assert "ranges-too-wide" in [notice.code for notice in found.notices]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"range": "A=1..0"}, "low end and then"),
        ({"range": "A=wide"}, "takes a number"),
        ({"width": "A=3"}, "studied over 2"),
        ({"fix": "A=0", "range": "A=0..1"}, "both say"),
        ({"range": "A=0..1", "at": "A=-1"}, "outside the range"),
        ({"assurance": 95}, "from 0.5 to"),
    ],
)
def test_bad_demands_are_refused(plane, options, words):
    with pytest.raises(doeplan.DoeplanError, match=words):
        doeplan.window(plane, **options)


def test_without_limits_it_asks_for_one():
    with pytest.raises(doeplan.DoeplanError, match="needs limits"):
        doeplan.window({"A": [0, 0, 1, 1], "Y": [1, 2, 5, 6]}, response="Y")


def test_square_in_a_circle_and_the_wider_of_two_regions():
    runs = grid(9, A=(-1, 1), B=(-1, 1))
    bowl = runs.assign(Y=runs.A**2 + runs.B**2 + noise(runs, 0.002))
    found = doeplan.window(bowl, study=study_of({"A": UNIT, "B": UNIT}, Y={"high": 0.5}))
    assert [*found.ranges["A"], *found.ranges["B"]] == pytest.approx([-0.5, 0.5] * 2, abs=0.025)
    trough = runs.assign(Y=(runs.A + 0.2) ** 2 + noise(runs, 0.002))
    found = doeplan.window(trough, study=study_of({"A": UNIT, "B": UNIT}, Y={"low": 0.25}))
    assert found.ranges == {"A": pytest.approx([0.3, 1], abs=0.02), "B": [-1, 1]}


def test_steps_levels_labels_and_logs():
    factors = {
        "Heat": {"low": 100, "high": 200, "step": 10},
        "Dose": {"low": 0.01, "high": 100, "transform": "log"},
        "Mesh": {"levels": [20, 40, 80]},
        "Tool": {"levels": ["T1", "T2", "T3"]},
    }
    runs = grid(3, Heat=(100, 200), Dose=np.geomspace(0.01, 100, 5), Mesh=[20, 40, 80], Tool=["T1", "T2", "T3"])
    runs["Y"] = (runs.Heat - 100) / 50 + np.log10(runs.Dose) / 2 + 9 * (runs.Tool == "T2") + noise(runs, 0.05)
    found = doeplan.window(runs, study=study_of(factors, Y={"high": 1.1}))
    assert found.ranges["Tool"] == ["T1", "T3"]
    assert found.ranges["Mesh"] == [20, 40, 80]
    assert found.ranges["Heat"] == [100, 150]  # half of each range is best
    assert found.ranges["Dose"] == pytest.approx([0.01, 1], rel=0.15)
    assert least_chance(found, 3, labelled=("Tool", "Mesh")) >= 0.95
    assert doeplan.window(found.analysis, range="Tool=T1,T2").ranges is None


@pytest.mark.parametrize(
    ("rules", "area"),
    [
        ({"constraints": ["A + B <= 0"]}, 1),
        ({"constraints": ["A^2 + B^2 <= 1"]}, 2),
        ({"disallowed": [{"A": {"above": 0}, "B": {"above": 0.5}}]}, 3),
    ],
)
def test_window_keeps_to_the_region(rules, area):
    study = study_of({"A": UNIT, "B": UNIT}, Y={"low": -9}) | rules
    design = doeplan.design(study | {"seed": 1, "design": {"type": "optimal", "runs": 16, "effort": 0.1}})
    plan = design.plan
    results = {"Y": Results.exact(plan.runs.points[:, 0] + noise(plan.runs, 0.1))}
    found = doeplan.window(replace(plan, runs=replace(plan.runs, results=results)))
    assert np.prod([np.ptp(own) for own in found.ranges.values()]) == pytest.approx(area, rel=0.04)
    assert found.profile.region.permits(grid(9, **{k: tuple(own) for k, own in found.ranges.items()}).values).all()
    outside = doeplan.window(found.analysis, range={"A": (-1, 1), "B": (-1, 1)})
    assert outside.ranges is None
    assert "do NOT keep to the study's region" in str(outside)


def test_recipe_in_percent_with_a_computed_cost(tmp_path):
    found = doeplan.example("tablet", folder=tmp_path).window
    ranges = {name: tuple(own) for name, own in found.ranges.items()}
    points = grid(5, **{name: ranges[name] for name in ("Binder", "Disintegrant", "Force")})
    points["Filler"] = 75 - points.Binder - points.Disintegrant
    assert ranges["Filler"] == pytest.approx((points.Filler.min(), points.Filler.max()))
    assert (20 + 0.25 * points.Binder + 0.4 * points.Disintegrant + 0.02 * points.Filler).max() <= 25.2
    chances = doeplan.predict(found.analysis, at=points).forecast.chance
    assert 0.95 <= chances.min() == pytest.approx(found.chance, abs=0.002)
    assert doeplan.window(found.analysis, range=ranges).chance == pytest.approx(found.chance, abs=0.002)
    narrower = doeplan.window(found.analysis, range=ranges | {"Filler": (66, 66.5)})
    assert narrower.chance > found.chance


def test_factor_that_follows_from_an_equation():
    factors = {"Flow": {"low": 1, "high": 4}, "Time": {"low": 2, "high": 8}, "Heat": UNIT}
    runs = grid(7, Time=(2, 8), Heat=(-1, 1)).assign(Flow=lambda table: 8 / table.Time)
    runs["Y"] = runs.Time + noise(runs, 0.01)
    study = study_of(factors, Y={"low": 3.98, "high": 5.02}) | {"constraints": ["Flow * Time = 8"]}
    found = doeplan.window(runs, study=study)
    assert found.ranges["Time"] == pytest.approx([4, 5], abs=0.04)
    assert found.ranges["Flow"] == pytest.approx([1.6, 2], abs=0.02)
    assert len(str(found.set_points["Flow"])) < 10


@pytest.mark.parametrize(
    ("copies", "limits", "code"),
    [(3, {"low": -2.6, "high": 2.6}, "more-runs-help"), (40, {"low": -1, "high": 1}, "more-runs-no-help")],
)
def test_says_whether_more_runs_could_help(copies, limits, code):
    # With noise 1 known exactly, ±2.6 holds 99% and ±1 holds 68%.
    runs = grid(3, A=(-1, 1), Copy=range(copies))[["A"]]
    scores = stats.norm.ppf((np.arange(copies) + 0.5) / copies)
    runs["Y"] = 5 * runs.A + np.tile(scores / scores.std(ddof=1), 3)
    found = doeplan.window(runs, study=study_of({"A": UNIT}, Y=limits))
    assert found.to_dict()["ranges"] is None
    assert code in [notice.code for notice in found.notices]


def test_names_the_limits_that_conflict():
    runs = grid(3, A=(-1, 1), Copy=range(6))[["A"]]
    runs = runs.assign(Y=5 * runs.A + noise(runs, 0.5), Z=5 * runs.A + noise(runs, 0.5, 1), Far=noise(runs, 1, 2))
    found = doeplan.window(runs, study=study_of({"A": UNIT}, Y={"low": 0}, Z={"high": 0}, Far={"high": 50}))
    said = " ".join(map(str, found.sections()[0].text))
    assert found.window.obstacle.conflict
    assert "Y below 0" in said
    assert "Z above 0" in said
    assert "Far above" not in said


def test_a_limit_on_the_number_of_ingredients_leaves_one_out():
    parts = {name: {"low": 0, "high": 100, "mixture": True} for name in "PQRS"}
    study = study_of(parts, Y={"low": 3}) | {"mixture_total": 100, "at_most": [{"count": 2, "of": list("QRS")}]}
    plan = doeplan.design(study | {"seed": 1, "design": {"type": "optimal", "runs": 20, "effort": 0.1}}).plan
    results = {"Y": Results.exact(plan.runs.points @ [0.1, 0.03, 0, 0.05] + noise(plan.runs, 0.2))}
    ranges = doeplan.window(replace(plan, runs=replace(plan.runs, results=results))).ranges
    assert sorted(np.ptp(ranges[name]) > 20 for name in "QRS") == [False, True, True]
    assert [0, 0] in ranges.values()


def test_it_ends_with_the_report_that_it_wrote(plane, tmp_path):
    path = tmp_path / "window.html"
    assert doeplan.window(plane, report=path).sections()[-1].text == [f"Wrote {path}."]
    assert path.exists()


def test_confirmation_runs_go_to_the_worst_corner_for_each_limit(plane, tmp_path):
    # Y = A + 2 B is least at the low corner, and greatest at the high one.
    asked = {"low": {"Y": -2.5}, "range": {"A": (-0.5, 0), "B": (-0.8, -0.6)}}
    found = doeplan.window(plane, **asked, output=(path := tmp_path / "confirm.xlsx"), runs=6)
    sheet = doeplan.read(path).runs
    assert sorted(zip(sheet.A, sheet.B, strict=True)) == [(-0.5, -0.8)] * 3 + [(0, -0.6)] * 3
    assert "confirm=" in str(found)
    with pytest.raises(doeplan.DoeplanError, match="no window to confirm"):
        doeplan.window(plane, high={"Y": -9}, output=tmp_path / "none.xlsx")
