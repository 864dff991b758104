"""The verdict where censoring leaves the largest standard model no error."""

from itertools import product

import numpy as np
import pandas as pd

import doeplan


def test_main_effects_get_their_planned_test_where_the_interactions_would_take_every_exact_result():
    # Both effects are 3 to 4 standard errors, which a test among four main effects finds about half the time.
    rng, table = np.random.default_rng(0), pd.DataFrame(product([-1, 1], repeat=4), columns=list("ABCD"))
    found = []
    for _ in range(12):
        life = np.exp(0.5 * table.A + 0.4 * table.B) * rng.weibull(2.5, 16)
        end = life.quantile(0.75)
        runs = table.assign(Life=[f">{end:.4f}" if own > end else f"{own:.4f}" for own in life])
        found += doeplan.analyze(runs, response="Life", distribution="cox").responses["Life"].clear_terms
    assert sum(term.name in ("A", "B") for term in found) >= 9
