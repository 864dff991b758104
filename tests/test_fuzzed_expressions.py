"""Constraints and formulas made up at random: each is refused, or agrees with Python's own arithmetic."""

import math
import operator
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import doeplan
from doeplan import DoeplanError
from studyspec.study import parse_study

pytestmark = pytest.mark.filterwarnings("error")

FACTORS = {
    "A": {"low": 1, "high": 5},
    "B": {"low": -2, "high": 2},
    "Feed rate": {"levels": [0, 1, 4]},
    "Tool": {"levels": ["x", "y"]},
}
SCRAPS = [
    *("A", "a", "B", "`Feed rate`", "Feed rate", "Tool", "Tool[x]", "Tool[", "Y", "é", "5A", "and"),
    *("0", "2", ".", "e", "1e", "1e99", "1e-320", "007", "1,5", "²", "٣", "log(", "sqrt", "min(", "LOG"),
    *"()[]`+-*/^,<>=≤≥−×%'\"{}$\\ \n\0",
    *("**", "<=", ">=", "==", "!=", "{0}"),
]
SIGNS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "^": math.pow}
FUNCTIONS = {"log": math.log, "sqrt": math.sqrt, "exp": math.exp, "abs": abs, "-": operator.neg}

# Each is a text, and a function of the settings that works it out.
LEAVES = st.sampled_from(
    [
        *((f"`{name}`", operator.itemgetter(name)) for name in ("A", "B", "Feed rate")),
        ("Tool[y]", lambda at: float(at["Tool"] == "y")),
        *((str(number), lambda at, number=number: number) for number in (0, 0.5, 2, 10)),
    ]
)


def grown(parts):
    def signed(left, sign, right):
        return f"({left[0]} {sign} {right[0]})", lambda at: SIGNS[sign](left[1](at), right[1](at))

    def called(name, part):
        return f"({name}({part[0]}))", lambda at: FUNCTIONS[name](part[1](at))

    return st.builds(signed, parts, st.sampled_from(list(SIGNS)), parts) | st.builds(
        called, st.sampled_from(list(FUNCTIONS)), parts
    )


EXPRESSIONS = st.recursive(LEAVES, grown, max_leaves=6)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(SCRAPS), max_size=8).map("".join))
def test_any_text_is_kept_whole_or_refused_under_its_key(text):
    for key, part in [
        ("constraints", {"constraints": [text]}),
        ("responses.Z.formula", {"responses": {"Y": {}, "Z": {"formula": text}}}),
    ]:
        try:
            study = parse_study({"factors": FACTORS} | part)
        except DoeplanError as refusal:
            assert [problem.place for problem in refusal.problems] == [key]
        else:
            assert parse_study(study.to_dict()) == study


@settings(derandomize=True, max_examples=150, deadline=None)
@given(EXPRESSIONS, st.floats(1, 5), st.floats(-2, 2), st.integers(0, 1))
def test_a_formula_has_the_value_that_python_gives(expression, a, b, tool):
    text, value_at = expression
    at, expected = {"A": a, "B": b, "Feed rate": 4}, math.nan
    with suppress(ArithmeticError, ValueError):
        expected = value_at(at | {"Tool": "xy"[tool]})
    assume(math.isfinite(expected))
    study = parse_study({"factors": FACTORS, "responses": {"Y": {}, "Z": {"formula": text}}})
    assert study.formulas["Z"](at | {"Tool": tool}) == pytest.approx(expected, abs=1e-9)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(EXPRESSIONS, st.floats(1.5, 4.5), st.floats(-1.5, 1.5))
def test_every_planned_run_keeps_a_constraint(expression, a, b):
    """The limit passes through a point within the ranges, so that there is room on one side of it."""
    text, value_at = expression
    limit = math.nan
    with suppress(ArithmeticError, ValueError):
        limit = round(a + value_at({"A": a, "B": b, "Feed rate": 1, "Tool": "x"}), 3)
    assume(abs(limit) < 1e4)
    study = {"seed": 1, "factors": FACTORS, "constraints": [f"A + {text} <= {limit}"]}
    try:
        runs = doeplan.design(study, type="optimal", model="B", runs=6, effort=0.05).runs
    except DoeplanError as refusal:
        assert "constraint" in str(refusal)
    else:
        for at in runs.to_dict("records"):
            with suppress(ArithmeticError, ValueError):  # NumPy goes on with infinity, which may come back to a number
                assert at["A"] + value_at(at) <= limit + 1e-6 * (1 + abs(limit))


def decades(low, high):
    return {"low": low, "high": high, "transform": "log"}


@pytest.mark.parametrize(
    ("text", "least", "share"),
    [
        ("A^3 * B <= 0.001", 0, lambda at: at["A"] ** 3 * at["B"] / 0.001),
        ("B * exp(-12000 / T) - 1e-12 <= 0", 0, lambda at: at["B"] * math.exp(-12000 / at["T"]) / 1e-12),
        ("C = A * B", 0.999, lambda at: at["C"] / at["A"] / at["B"]),
    ],
)
def test_a_rule_that_spans_decades_is_kept_at_its_small_end(text, least, share):
    factors = {
        "A": decades(1e-3, 1e3),
        "B": decades(0.01, 100),
        "C": decades(1e-5, 1e5),
        "T": {"low": 300, "high": 900},
    }
    study = {"seed": 1, "factors": factors, "constraints": [text], "responses": {"Y": {"goal": "minimize"}}}
    runs = doeplan.design(study, type="optimal", model="A + B + T + A*B + A*A", runs=12, effort=0.1).runs
    runs["Y"] = np.log(runs.A * runs.B) * (1 if least else -1) - runs["T"] / 100 + np.sin(runs.run) / 10
    for at in [*runs.to_dict("records"), doeplan.optimize(runs, study=study).settings]:
        assert least <= share(at) <= 1.001
    if not least:
        ranges = doeplan.window(runs, study=study, high={"Y": 100}).ranges
        assert 0.5 < share({name: high for name, (_, high) in ranges.items()}) <= 1.001


def test_levels_on_a_limit_but_for_rounding_keep_it():
    factors = {"A": {"levels": [0.05, 0.1]}, "B": {"levels": [1, 3]}}
    runs = doeplan.design(
        {"factors": factors, "constraints": ["A * B - 0.3 <= 0"]}, type="optimal", model="A + B + A*B", runs=4
    )
    assert (runs.runs.A * runs.runs.B).max() == 0.1 * 3 > 0.3


@pytest.mark.parametrize("text", ["A - (A + 0.1) <= 1", "A / A <= 1", "A + 0.1 = A"])
def test_a_constraint_whose_factors_cancel_is_refused(text):
    with pytest.raises(DoeplanError, match="does not depend on any factor"):
        parse_study({"factors": FACTORS, "constraints": [text]})


def test_a_byte_that_is_no_character_is_refused_by_its_option():
    with pytest.raises(DoeplanError, match=r'constraint= has a character that cannot be read, in "A <= 2\?"'):
        doeplan.design(factor="A=1..3", constraint="A <= 2\udcb0")
