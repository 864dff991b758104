"""The answer is the same in any unit, and in any order of the rows."""

import itertools

import numpy as np
import pandas as pd
import pytest

import doeplan

pytestmark = pytest.mark.filterwarnings("error")

CODED = pd.DataFrame(itertools.product((-1, 0, 1), repeat=3), columns=list("ABC"))
RESULTS = 10 + 2 * CODED.A - 1.5 * CODED.B**2 + 0.8 * CODED.A * CODED.B + np.random.default_rng(0).normal(0, 0.4, 27)


def answer(family, setting=1.0, result=1.0, order=slice(None)):
    runs = ((CODED + 3) * setting).assign(Y=RESULTS * result)[order]
    if family == "censored normal":
        runs["Y"] = [f"<{8 * result:e}" if y < 8 * result else y for y in runs.Y]
    factors = {name: {"low": 2 * setting, "high": 4 * setting} for name in CODED}
    response = {"goal": "maximize", "low": 9 * result, "distribution": family.split()[-1]}
    analysis = doeplan.analyze(runs, study={"factors": factors, "responses": {"Y": response}})
    optimum, ranges = doeplan.optimize(analysis), doeplan.window(analysis).ranges
    found = optimum.to_dict()["responses"]["Y"]
    settings = np.array([optimum.settings["B"], *ranges["A"], *ranges["B"]]) / setting
    return settings, [found["mean"] / result, np.ptp(found["confidence"]) / result]


@pytest.mark.parametrize("family", ["normal", "censored normal", "gamma"])
def test_units_and_the_order_of_rows_change_nothing(family):
    settings, figures = answer(family)
    for change in (
        {"setting": 1e-12, "result": 1e15},
        {"setting": 1e12, "result": 1e-12},
        {"order": slice(None, None, -1)},
    ):
        found = answer(family, **change)
        assert found[0] == pytest.approx(settings, abs=0.03)  # the searches stop within a few marks of the dial
        assert found[1] == pytest.approx(figures, abs=0.01)
