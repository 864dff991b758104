import numpy as np
import pytest

from planner.catalogue import plan
from studyspec.study import parse_study


@pytest.fixture(scope="session")
def study():
    """Builds a study. A number stands for that many factors A, B, ... from −1 to 1."""

    def build(factors, seed=1, constraints=(), disallowed=(), **design):
        if isinstance(factors, int):
            factors = {name: {"low": -1, "high": 1} for name in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"[:factors]}
        rules = {"constraints": constraints, "disallowed": disallowed}
        return parse_study({"seed": seed, "factors": factors, "design": {"type": "optimal", **design}, **rules})

    return build


@pytest.fixture(scope="session")
def planned(study):
    return lambda *factors, **keys: plan(study(*factors, **keys))


@pytest.fixture(scope="session")
def information():
    """X'V⁻¹X after the blocks, straight from its definition."""

    def of(made):
        runs, weights = made.runs, np.eye(len(made.runs))
        if runs.whole_plot is not None:
            same = runs.whole_plot.index[:, None] == runs.whole_plot.index
            weights = np.linalg.inv(weights + made.study.design.variance_ratio * same)
        blocks, columns = runs.nuisance_matrix(), made.model.matrix(runs.points)
        weights = weights - weights @ blocks @ np.linalg.solve(blocks.T @ weights @ blocks, blocks.T @ weights)
        return columns.T @ weights @ columns

    return of
