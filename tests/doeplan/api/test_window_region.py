"""A window keeps to what the runs covered, where a table's labels were run at different settings."""

import numpy as np
import pandas as pd
import pytest

import doeplan


@pytest.fixture(scope="module")
def two_resins():
    """The old resin passes everywhere, but was never run above 120; the new one passes from 139 up."""
    heats = {"Old": range(100, 121, 5), "New": range(130, 171, 10)}
    runs = pd.DataFrame([(resin, heat) for resin in heats for heat in heats[resin]] * 3, columns=["Resin", "Heat"])
    runs["Y"] = 20 + 0.3 * runs.Heat + 20 * (runs.Resin == "Old") + np.random.default_rng(0).normal(0, 1, len(runs))
    return doeplan.analyze(runs, response="Y")


def test_a_label_keeps_to_its_own_settings(two_resins):
    assert doeplan.window(two_resins, low={"Y": 60}, fix={"Resin": "Old"}).ranges["Heat"] == [100, 120]
    assert doeplan.window(two_resins, low={"Y": 60}, fix={"Heat": 160}).ranges["Resin"] == ["New"]
    assert doeplan.window(two_resins, low={"Y": 60}, range={"Heat": (110, 150)}).ranges is None


def test_the_users_own_ranges_overrule_that_with_a_caution(two_resins):
    found = doeplan.window(two_resins, low={"Y": 60}, range={"Heat": (110, 150), "Resin": ["Old"]})
    assert found.ranges == {"Resin": ["Old"], "Heat": [110, 150]}
    assert any("never combined" in line for line in found.warnings)


def test_a_factor_that_does_next_to_nothing_is_not_trimmed_by_a_hair():
    # Widths a and b from the low corner keep a + 0.3 b at about 1.15. The largest product has b = 1.92, of 2.
    runs = pd.DataFrame([(a, b) for a in (-1, 0, 1) for b in (-1, 0, 1)] * 30, columns=["A", "B"])
    runs["Y"] = runs.A + 0.3 * runs.B + np.random.default_rng(0).normal(0, 0.01, len(runs))
    assert doeplan.window(runs, response="Y", high={"Y": -0.13}).ranges["B"] == [-1, 1]
