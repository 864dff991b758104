"""Design types × blocks and whole plots × families × searches × commands: each works, or is refused with the reason."""

import json
import re
from contextlib import nullcontext
from typing import get_args

import numpy as np
import openpyxl
import pytest
from scipy.special import expit

import doeplan
from doeplan import DoeplanError
from studyspec.options import DesignType
from studyspec.responses import SUCCESSES, DistributionName
from studyspec.study import parse_study

pytestmark = pytest.mark.filterwarnings("error")

RANGE, LABELS, SHARE = {"low": 10, "high": 30}, {"levels": ["p", "q", "r"]}, {"low": 0.1, "high": 0.8, "mixture": True}
THREE, FIVE, BLEND = dict.fromkeys("ABC", RANGE), dict.fromkeys("ABCDE", RANGE), dict.fromkeys("ABC", SHARE)
QUICK = {"type": "optimal", "model": "quadratic", "runs": 24, "effort": 0.05}
DESIGNS = {
    "auto": (THREE, {"runs": 16}),
    "factorial": ({"A": RANGE, "B": RANGE, "C": LABELS}, {"replicates": 2}),
    "fractional": (FIVE, {"runs": 16, "center_points": 4}),
    "plackett-burman": (FIVE, {"runs": 12}),
    "definitive-screening": (FIVE, {}),
    "central-composite": (THREE, {}),
    "box-behnken": (THREE, {}),
    "orthogonal-array": ({"A": {"levels": [1, 2, 4]}, "B": LABELS, "C": LABELS}, {"runs": 18}),
    "latin-square": ({name: {"levels": list("pqrs")} for name in "ABC"}, {}),
    "incomplete-block": ({"A": {"levels": list("pqrstuv")}}, {"block_size": 3}),
    "balanced-order": ({"A": LABELS}, {"blocks": 6}),
    "mixture": (BLEND, {"replicates": 2}),
    "space-filling": (THREE, {"runs": 20}),
    "optimal": ({"A": RANGE | {"step": 5}, "B": RANGE, "C": LABELS}, QUICK),
    "mixture and process": (BLEND | {"D": RANGE}, QUICK),
    "noise factor": ({"A": RANGE, "B": RANGE, "C": RANGE | {"noise": True}}, {"type": "factorial", "replicates": 3}),
    "generalized-subset": ({"A": {"levels": [1, 2, 4, 5]}, "B": LABELS, "C": LABELS}, {"runs": 18}),
}
STRUCTURES = ("plain", "blocks", "whole plots")
FAMILIES = (*get_args(DistributionName), "censored normal", "censored lognormal", "censored weibull", "censored cox")
PENALIZED = ("lasso", "elastic-net", "ridge")
SEARCHES = ("forward", "backward", "stepwise", "best-subset", *PENALIZED, "none")
WITH_WHOLE_PLOTS = ("auto", "factorial", "fractional", "optimal", "mixture and process", "noise factor")


def study_of(design, structure, family):
    factors, options = DESIGNS[design]
    options = (
        {"type": design} | options | ({"blocks": 2} if structure == "blocks" and "block" not in str(options) else {})
    )
    if structure == "whole plots":
        name = next((name for name, factor in factors.items() if "mixture" not in factor), "A")
        factors = factors | {name: factors[name] | {"hard_to_change": True}}
    response = {"goal": "maximize", "distribution": family.split()[-1]} | (
        {"trials": 20} if family in SUCCESSES else {}
    )
    responses = {"Y": response, "Cost": {"goal": "minimize", "high": 12}}
    return {"seed": 1, "factors": factors, "responses": responses, "design": options}


def result_of(family, signal, rng):
    """Of the family's own kind, as it would be typed."""
    kind = family.split()[-1].removeprefix("zi-")
    if family.startswith("zi-") and rng.random() < 0.2:
        return 0
    if kind.endswith("binomial") and kind != "negative-binomial":
        return int(rng.binomial(20, expit(signal + rng.normal(0, 0.3))))
    if kind in ("poisson", "negative-binomial"):
        return int(rng.poisson(8 * np.exp(signal + rng.normal(0, 0.2))))
    value = round(
        expit(signal + rng.normal(0, 0.3)) if kind == "beta" else 8 * np.exp(signal / 2 + rng.normal(0, 0.1)), 4
    )
    if family.startswith("censored") and kind in ("weibull", "cox"):
        return ">12" if value > 12 else value
    return "<5.5" if family.startswith("censored") and value < 5.5 else value


def do_the_runs(path, study, family, rng, lost=0):
    book = openpyxl.load_workbook(path)
    header, *rows = book["Runs"].iter_rows()
    rows = [dict(zip((str(cell.value).removesuffix(" (g)") for cell in header), row, strict=True)) for row in rows]
    rows = [row for row in rows if isinstance(row["Run"].value, int) and row["Y"].value is None]
    for place, row in enumerate(rows):
        signal = 0.2 * sum(np.sin(row[key].value * 5) for key in ("Whole plot", "Block") if key in row)
        for size, (name, factor) in zip((1, -0.5), study["factors"].items(), strict=False):
            value, ends = row[name].value, (factor.get("low"), factor.get("high"))
            signal += size * (
                np.cos(factor["levels"].index(value) * 2) if "levels" in factor else np.interp(value, ends, (-1, 1))
            )
        for name in study.get("covariates", ()):
            row[name].value = round(rng.normal(50, 10))
            signal += (row[name].value - 50) / 30
        row["Y"].value = "n/a" if place < lost else result_of(family, signal, rng)
        row["Cost"].value = round(10 + 2 * signal + rng.normal(0, 0.5), 2)
    book.save(path)


def told(result):
    """The result, once its JSON has proved strict and its text free of what no user should see."""
    json.dumps(result.to_dict(), allow_nan=False)
    sections = result.sections()
    cells = [cell for section in sections for row in section.rows for cell in row if isinstance(cell, str)]
    lines = [*result.warnings, *cells, *(line for section in sections for line in (*section.text, section.hint))]
    assert not [line for line in lines if re.search(r"(?<!=)\b(nan|inf|None|np\.\w+)\b", str(line))]
    return result


def journey(folder, design, structure, family, search, seed=0, files=True):
    """Yields each command that works, until one is refused."""
    study, rng = study_of(design, structure, family), np.random.default_rng(seed)
    sheet, confirm, more = (folder / f"{name}.xlsx" for name in ("runs", "confirm", "more"))
    told(doeplan.design(study, output=sheet))
    yield "design"
    do_the_runs(sheet, study, family, rng, lost=seed % 3)
    told(doeplan.evaluate(sheet))
    told(doeplan.read(sheet))
    yield "read"
    analysis = told(doeplan.analyze(sheet, select=None if search == "forward" else search, details=True))
    if analysis.skipped:  # refused for one response, while the other goes on
        raise doeplan.DoeplanError(analysis.skipped[0])
    yield "analyze"
    written = {"report": folder / "report.html", "results": folder / "results.xlsx"} if files else {}
    optimum = told(doeplan.optimize(analysis, output=confirm, details=True, **written))
    assert told(doeplan.predict(analysis, optimum.settings)).to_dict()["responses"] == optimum.to_dict()["responses"]
    yield "optimize"
    limit = float(np.quantile(analysis.sheet.runs.results["Cost"].low, 0.75))
    window = told(doeplan.window(analysis, high={"Cost": limit}))
    assert window.ranges is None or window.chance >= 0.95
    yield "window"
    do_the_runs(confirm, study, family, rng)
    told(doeplan.predict(analysis, confirm=confirm))
    yield "confirm"
    added = told(
        doeplan.augment(
            sheet, runs=6 if design in ("balanced-order", "incomplete-block") else 8, effort=0.05, output=more
        )
    )
    do_the_runs(more, study, family, rng)
    yield "augment"
    again = told(doeplan.analyze(more, select=search))
    assert len(again.responses["Cost"].data) == len(analysis.responses["Cost"].data) + len(added.new_runs)
    yield "analyze again"


def refusal(design, structure, family, search):
    """The last step that must work and the reason to stop there, where the manual says that a pairing cannot."""
    if structure == "whole plots" and design not in WITH_WHOLE_PLOTS:
        return None, "hard_to_change"
    if family == "quantile" and search in PENALIZED and structure != "whole plots":
        return "read", 'select="forward"'
    return "analyze again", None


def pairings():
    """Every design, family and search at least once, and every structure with each kind of refusal."""
    *designs, last = DESIGNS
    for place, family in enumerate(FAMILIES):
        yield designs[place % len(designs)], STRUCTURES[place % 2], family, SEARCHES[(place + 2) % len(SEARCHES)]
    for design, family, search in [
        ("factorial", "normal", "backward"),
        ("optimal", "lognormal", "forward"),
        ("mixture and process", "normal", "stepwise"),
        ("fractional", "poisson", "forward"),
        ("fractional", "normal", "lasso"),
        ("box-behnken", "normal", "forward"),
        ("fractional", "cox", "forward"),
        ("fractional", "quantile", "forward"),
    ]:
        yield design, "whole plots", family, search
    yield last, "plain", "normal", "forward"


def test_every_design_type_is_tried():
    assert set(get_args(DesignType)) - {"matrix"} <= set(DESIGNS)  # a matrix is the user's own


@pytest.mark.parametrize(("seed", "pairing"), list(enumerate(pairings())), ids=str)
def test_the_whole_loop_works_or_is_refused_with_the_reason(tmp_path, seed, pairing):
    done, (last, reason) = [None], refusal(*pairing)
    files = seed % 6 == 0 or pairing[2] == "censored cox"  # they take most of the time
    with pytest.raises(DoeplanError, match=reason) if reason else nullcontext():
        for step in journey(tmp_path, *pairing, seed=seed, files=files):
            done.append(step)
    assert done[-1] == last


GRAMS, AMOUNT = {"low": 20, "high": 300, "step": 0.5, "unit": "g", "mixture": True}, {"low": 0, "high": 30}
PERCENT, WATER = {"low": 0, "high": 40, "mixture": True}, {"low": 60, "high": 60, "mixture": True}
# What each study adds, and what must hold of every run and every recommended setting.
OWN_TERMS = {
    "grams": (
        {"mixture_total": 500, "factors": dict.fromkeys("ABC", GRAMS)},
        lambda at: at["A"] + at["B"] + at["C"] == 500 and at["A"] % 0.5 == at["B"] % 0.5 == 0,
    ),
    "fixed part and process": (
        {"mixture_total": 100, "factors": dict.fromkeys("ABC", PERCENT) | {"Water": WATER, "D": RANGE}},
        lambda at: at["A"] + at["B"] + at["C"] == pytest.approx(40, abs=1e-9),
    ),
    "special cubic": (
        {"mixture_total": 40, "factors": dict.fromkeys("ABC", PERCENT), "design": {"model": "special-cubic"}},
        lambda at: at["A"] + at["B"] + at["C"] == pytest.approx(40, abs=1e-9),
    ),
    "cubic": (
        {"mixture_total": 40, "factors": dict.fromkeys("ABC", PERCENT), "design": {"model": "cubic"}},
        lambda at: at["A"] + at["B"] + at["C"] == pytest.approx(40, abs=1e-9),
    ),
    "two of four": (
        {"factors": dict.fromkeys("ABCD", AMOUNT), "at_most": [{"count": 2, "of": list("ABCD")}]},
        lambda at: sum(at[name] > 0 for name in "ABCD") <= 2,
    ),
    "blend of two": (
        {"mixture_total": 40, "factors": dict.fromkeys("ABCD", PERCENT), "at_most": [{"count": 2, "of": list("ABCD")}]},
        lambda at: sum(at[name] > 0 for name in "ABCD") <= 2,
    ),
    "product": ({"factors": THREE, "constraints": ["A * C <= 500"]}, lambda at: at["A"] * at["C"] <= 500 + 1e-6),
    "equation": (
        {"factors": THREE, "constraints": ["C = A * B / 20"], "design": {"model": "A + B + A*B + A*A"}},
        lambda at: at["C"] == pytest.approx(at["A"] * at["B"] / 20, abs=1e-3),
    ),
    "log": (
        {"factors": THREE | {"C": {"low": 0.01, "high": 100, "transform": "log"}}},
        lambda at: at["C"] == float(f"{at['C']:.3g}"),
    ),
    "covariate": ({"factors": THREE, "covariates": {"Humidity": {}}}, lambda at: 10 <= at["A"] <= 30),
    "scatter": ({"factors": THREE | {"A": RANGE | {"production_sd": 1}}}, lambda at: 10 <= at["A"] <= 30),
    "ratio in a blend": (
        {"mixture_total": 40, "factors": dict.fromkeys("ABCD", PERCENT), "constraints": ["D = 2 * A"]},
        lambda at: (at["D"], sum(at[name] for name in "ABCD")) == pytest.approx((2 * at["A"], 40), abs=1e-3),
    ),
}


def in_own_terms(name, structure, family):
    own = OWN_TERMS[name][0]
    study = study_of("optimal", "plain", family) | own | {"design": QUICK | own.get("design", {})}
    study["design"] |= {"blocks": 2} if structure == "blocks" else {}
    study["responses"] |= {
        "Price": {"formula": "2 * A + sqrt(C)", "goal": "minimize"},
        "Load": {"formula": "A / (A + B + 10)", "high": 0.7},
        "Value": {"formula": "100 / Cost"},
    }
    return study | {"causes": {"Material": {"A": "varied", "Lot": {"held": 7}}, "People": {"Shift": "ignored"}}}


@pytest.mark.parametrize(("seed", "name"), list(enumerate(OWN_TERMS)), ids=str)
def test_a_study_in_the_labs_own_terms_keeps_its_rules_through_the_whole_loop(tmp_path, seed, name):
    family, holds = ("normal", "poisson", "censored normal")[seed % 3], OWN_TERMS[name][1]
    study, rng = in_own_terms(name, STRUCTURES[seed % 4 == 3], family), np.random.default_rng(seed)
    sheet, confirm, more = (tmp_path / f"{name}.xlsx" for name in ("runs", "confirm", "more"))
    told(doeplan.design(study, output=sheet))
    do_the_runs(sheet, study, family, rng)
    told(doeplan.read(sheet))
    analysis = told(doeplan.analyze(sheet, select="forward" if seed % 4 == 3 else None, details=True))
    assert list(analysis.responses) == ["Y", "Cost", "Value"]

    files = {"report": tmp_path / "report.html", "results": tmp_path / "results.xlsx"} if seed % 2 else {}
    optimum = told(doeplan.optimize(analysis, output=confirm, details=True, **files))
    assert list(optimum.settings) == list(parse_study(study).factors)
    assert not [line for line in optimum.warnings if "Extrapolation" in line]
    for row in optimum.pareto:
        at = row.settings
        assert holds(at) and at["A"] / (at["A"] + at["B"] + 10) <= 0.7 + 1e-9
        assert row.means["Price"] == pytest.approx(2 * at["A"] + at["C"] ** 0.5)
    assert [row.settings for row in optimum.pareto if row.recommended] == [optimum.settings]
    assert told(doeplan.predict(analysis, optimum.settings)).to_dict()["responses"] == optimum.to_dict()["responses"]

    window = told(doeplan.window(analysis, high={"Cost": 14}))
    assert holds(window.set_points) and holds(window.worst) and window.chance >= 0.95

    do_the_runs(confirm, study, family, rng)
    told(doeplan.predict(analysis, confirm=confirm))
    added = told(doeplan.augment(sheet, runs=6, effort=0.05, output=more))
    assert all(map(holds, added.runs.to_dict("records")))
    do_the_runs(more, study, family, rng)
    assert holds(told(doeplan.optimize(more, fix={"B": optimum.settings["B"]}, minimize="Price")).settings)
