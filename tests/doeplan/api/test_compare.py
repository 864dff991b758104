"""The comparison as users read it."""

import re

import numpy as np
import pytest

import doeplan


def words_of(result):
    return " ".join(str(result).split())


def test_treatments_in_blocks_are_recommended_in_a_balanced_order():
    study = {"factor": "Keyboard=A,B", "blocks": 6, "seed": 1}
    found = doeplan.compare(**study)
    assert found.recommended == 0
    for design in (found.design(0), doeplan.design(**study)):
        assert design.runs.query("position == 1").Keyboard.value_counts().tolist() == [3, 3]


@pytest.mark.parametrize("more", [{"blocks": 3}, {"runs": 24}, {"noise_sd": 1, "effect": 2}])
def test_a_balanced_order_is_only_offered_where_it_is_too_small_for_the_power_or_the_budget(more):
    study = {"factor": "Keyboard=A,B", "blocks": 6, "seed": 1} | more
    found = doeplan.compare(**study)
    assert found.recommended > 0
    assert "one after another, as a person or a machine does, take design 1" in words_of(found)
    assert 'type = "balanced-order"' in words_of(doeplan.design(**study))


def test_the_reason_and_the_table_give_the_same_powers_in_words():
    factors = [*(f"{name}=0..1" for name in "ABCDE"), "Supplier=x,y"]
    found = doeplan.compare(factor=factors, hard_to_change="A", runs=24, seed=1)
    row = next(line for line in str(found).splitlines() if "RECOMMENDED" in line)
    assert re.findall(r"\d+%", found.to_dict()["reason"])[:2] == re.findall(r"\d+%", row)[:2]
    assert "scatter between repeats" in words_of(found)
    small = doeplan.compare(factor=factors, runs=9, seed=1)
    assert "=" not in next(part for part in small.sections() if part.title.startswith("Runs for")).text[0]


def test_with_a_goal_a_budget_that_allows_it_buys_each_factors_own_curve():
    study = {
        "seed": 1,
        "factors": {name: {"low": 0, "high": 1} for name in "AB"},
        "responses": {"Y": {"goal": "maximize"}},
    }
    a, b = doeplan.design(study | {"design": {"runs": 16}}).runs[["A", "B"]].to_numpy(float).T
    assert len(a) == 16 and np.linalg.matrix_rank(np.column_stack([a**0, a, b, a * b, a**2, b**2])) == 6


def test_the_balanced_order_on_offer_is_as_large_as_the_recommended_design():
    study = {"factor": "Recipe=Old,New", "effect": 1, "noise_sd": 1, "seed": 1}
    found = doeplan.compare(**study, block_size=2)
    assert len(found.design(0).runs) == len(found.design(found.recommended).runs) == 36
    assert "less power" not in words_of(found)


def test_the_reason_accounts_for_the_power_that_the_design_then_states():
    said = words_of(doeplan.design(factor=["T=140..180", "C=1..2", "S=a,b"], response="Y=maximize", runs=12, seed=1))
    stated = re.search(r"a test at 5% finds it is (?:at least )?(\d+%)", said)[1]
    assert f"or {stated} with every term of its model fitted" in said
