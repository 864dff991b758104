"""The form loses nothing of a study file, and puts each fault at its field."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doeplan.web.pages.form import form_of, study_of
from doeplan.web.pages.rendering import render
from studyspec.causes import Cause
from studyspec.constraints import AtMostSpec
from studyspec.covariates import Covariate
from studyspec.errors import DoeplanError
from studyspec.factors import Factor
from studyspec.options import DesignOptions
from studyspec.responses import Response
from studyspec.study import Study, parse_study

EVERYTHING = {
    "name": "All of it",
    "seed": 0,
    "constraints": ["Temperature + 2 * `Feed rate` <= 260"],
    "disallowed": [{"Lot": ["007", 'a, "b"'], "Temperature": {"above": 170.5}}, {"Feed rate": 10, "Lot": "1E3"}],
    "factors": {
        "Temperature": {"low": 1 / 3, "high": 180, "hard_to_change": True, "change_cost": 5, "transform": "log"},
        "Feed rate": {"levels": [10, 12.5, 1e-7], "unit": "L/min", "noise": True},
        "Lot": {"levels": ["007", "1E3", 'a, "b"']},
        "Resin.1": {"low": 0, "high": 1, "mixture": True, "step": 0.1},
        "Filler": {"low": 0, "high": 1, "mixture": True},
    },
    "responses": {"Gloss": {"goal": "target", "target": 0, "low": -1, "weight": 2, "measurements": 3}, "Other": {}},
    "design": {
        "type": "optimal",
        "runs": 30,
        "alpha": 1.5,
        "inscribed": False,
        "center_points": 0,
        "generators": ["E = A*B"],
        "fixed_runs": [{"Temperature": 150, "Lot": "007"}],
    },
}


@pytest.mark.parametrize("blocks", [3, ["3"], ["1", "2"], ["Mon, early", "Tue"]])
def test_a_study_survives_the_form(blocks):
    study = parse_study(EVERYTHING).with_design(blocks=blocks)
    assert study_of(form_of(study)) == study


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text("a1,\"' ;é", min_size=1).map(str.strip).filter(bool), min_size=2, max_size=4, unique=True))
def test_any_labels_survive_the_form(levels):
    study = parse_study({"factors": {"Lot": {"levels": levels}}})
    assert study_of(form_of(study)) == study


def test_every_key_of_a_study_has_a_field():
    fields = set(re.findall(r'name="(\w+)"', render("new.html", start=None, editing=None)))
    keys = {
        key
        for spec in (Study, Factor, Response, DesignOptions, Covariate, Cause, AtMostSpec)
        for key in spec.model_fields
    }
    lists = {"factors", "responses", "covariates", "causes", "at_most", "design"}
    assert keys - fields == lists | {"mixture", "fixed_parts"}  # these two are kinds of factor


def test_a_fixed_part_survives_the_form():
    parts = {"A": (0, 0.8), "Water": (0.2, 0.2), "B": (0, 0.8)}
    study = parse_study(
        {"factors": {n: {"low": low, "high": high, "mixture": True} for n, (low, high) in parts.items()}}
    )
    assert study_of(form_of(study)) == study


@pytest.mark.parametrize(
    "keys",
    [
        {"covariates": {"Humidity": {"unit": "%"}, "Shift": {"levels": ["1", "2"]}}},
        {
            "causes": {
                "Machine": {"A": "varied", "Oven": {"held": "1,5", "note": "by the door"}},
                "Air": {"Draught": "ignored"},
            }
        },
        {"at_most": [{"count": 1, "of": ["A", "B"]}], "responses": {"Cost": {"formula": "2*A + B", "margin": 1}}},
        {"candidates": [{"Unit": "007", "A": 1.125, "B": 2.0}, {"Unit": "a, b", "A": 0.0, "B": 1e-7}]},
        {"candidates": [{"A": 1.125}, {"A": 2.0}]},
        {"design": {"matrix": [[-1, 0.125], [1, 1]], "coding": "coded"}},
        {"design": {"type": "balanced-order", "blocks": 4, "random_blocks": True, "variance_ratio": 2.5}},
        {"design": {"model": "main + A*B"}},
        {"design": {"strips": 4, "variance_ratio": {"whole_plot": 2, "strip": 0.5}, "all_levels": True}},
    ],
)
def test_lists_and_tables_survive_the_form(keys):
    factors = {
        "A": {"low": 0, "high": 2, "hard_to_change": "very", "safe_high": 3},
        "B": {"low": 0, "high": 2, "hard_to_change": True, "production_sd": 0.1},
    }
    study = parse_study({"factors": factors} | keys)
    assert study_of(form_of(study)) == study


def test_restrictions_that_fit_a_row_come_back_as_rows_and_the_others_as_text():
    rules = ["Temperature / `Feed rate` >= 2.5", "Temperature + 2 * `Feed rate` <= 260", "Temperature <= 179"]
    form = form_of(study := parse_study(EVERYTHING | {"constraints": rules}))
    assert form["bounds"] == [{"operation": "/", "of": "Temperature, Feed rate", "sign": ">=", "amount": "2.5"}]
    assert (form["constraints"].splitlines(), len(form["never"]), form["disallowed"]) == (rules[1:], 2, "")
    assert study_of(form) == study


def never(*conditions):
    fields = ("factor", "relation", "value")
    return {f"{key}{at}": text for at, each in enumerate(conditions, 1) for key, text in zip(fields, each, strict=True)}


RESTRICTED = [
    {"name": "Feed rate", "low": "1", "high": "9"},
    {"name": "Lot", "kind": "labels", "levels": "007, 008, 009"},
]


def test_a_combination_is_read_from_its_row():
    row = never(("feed rate", "above", "2,5"), ("Lot", "is", "007, 009"), ("Feed rate", "below", "4"))
    expected = {"Feed rate": {"above": 2.5, "below": 4}, "Lot": ["007", "009"]}
    assert typed(factors=RESTRICTED, never=[never(("", "is", "")), row]).disallowed == (expected,)


def typed(**fields):
    return study_of({"factors": [{"name": "A", "low": "1,5", "high": "2"}], "responses": [{"name": "Y"}]} | fields)


def test_numbers_are_read_as_people_type_them():
    study = typed(design={"blocks": "3 days"})
    assert (study.design.blocks, study.factors["A"].low) == (3, 1.5)


@pytest.mark.parametrize(
    ("fields", "place"),
    [
        ({"design": {"blocks": "three days"}}, "design.blocks"),
        ({"design": {"matrix": "B\n1\n-1"}}, "design.matrix"),
        ({"candidates": "A\n1.5\nmuch"}, "candidates"),
        ({"factors": RESTRICTED, "never": [never(("Speed", "is", "1"))]}, "never.0.factor1"),
        ({"factors": RESTRICTED, "never": [{}, never(("Feed rate", "is", "1"))]}, "never.1.relation1"),
        ({"factors": RESTRICTED, "never": [never(("Feed rate", "above", "3"), ("Lot", "is", "7"))]}, "never.0.value2"),
        ({"factors": RESTRICTED, "bounds": [{"of": "Feed rate, Lot", "amount": "3"}]}, "bounds.0.of"),
        ({"bounds": [{"of": "A", "amount": "much"}]}, "bounds.0.amount"),
        ({"question": "window"}, "responses.0.low"),
        ({"causes": [{}, {"name": "Oven", "role": "held"}]}, "causes.1.held"),
        ({"factors": [{"name": name, "kind": "mixture", "low": "10", "high": "90"} for name in "AB"]}, "mixture_total"),
    ],
)
def test_a_fault_of_the_study_as_a_whole_stands_at_the_field_that_mends_it(fields, place):
    with pytest.raises(DoeplanError) as refused:
        typed(**fields)
    assert [problem.place for problem in refused.value.problems] == [place]


def test_faults_stand_at_their_fields():
    factors = [
        {"name": "A.b", "low": "5", "high": "2"},
        {},
        {"name": "A.b", "low": "1", "high": "2"},
        {"low": "1"},
        {"name": "C", "kind": "numbers", "levels": "1,5, 2,25"},
        {"name": "D", "kind": "labels", "low": "1", "high": "2"},
        {"name": "E", "low": "1,500", "high": "2"},
    ]
    with pytest.raises(DoeplanError) as refused:
        study_of({"factors": factors, "responses": [{"goal": "maximize"}], "design": {"runs": "x"}, "disallowed": "="})
    assert sorted(problem.place for problem in refused.value.problems) == [
        *("design.runs", "disallowed", "factors.0.low", "factors.2.name", "factors.3.name"),
        *("factors.4.levels", "factors.5.levels", "factors.6.low", "responses.0.name"),
    ]
