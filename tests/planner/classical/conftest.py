"""Short ways to write a study, and measures of a design that use none of the planner's own code."""

from itertools import combinations

import numpy as np
import pytest

from planner.catalogue import plan
from studyspec.study import parse_study

LETTERS = "ABCDEFGHJKLMNOPQRSTUVWXYZ"


@pytest.fixture(scope="session")
def planned():
    """`factors` is a count of ranges from −1 to 1, or a list of tables and of numbers of labels."""

    def build(factors, kind, *, seed=1, constraints=(), **design):
        specs = [{}] * factors if isinstance(factors, int) else factors
        table = {}
        for at, spec in enumerate(specs):
            if isinstance(spec, int):
                spec = {"levels": [f"L{level}" for level in range(spec)]}
            name = LETTERS[at] if len(specs) <= len(LETTERS) else f"X{at}"
            table[name] = spec if "levels" in spec else {"low": -1, "high": 1} | spec
        study = {"seed": seed, "constraints": constraints, "factors": table, "design": {"type": kind, **design}}
        return plan(parse_study(study))

    return build


class Measures:
    @staticmethod
    def words(points, longest=6):
        """A1, A2, ... of Xu and Wu (2001), from the pairs of runs."""
        series = np.zeros((longest + 1, len(points), len(points)))
        series[0] = 1
        for column in points.T:
            series[1:] += series[:-1] * (len(set(column)) * (column[:, None] == column) - 1)
        return series[1:].mean(axis=(1, 2)).round(6).tolist()

    @staticmethod
    def products(points):
        return np.column_stack([a * b for a, b in combinations(points.T, 2)])

    @staticmethod
    def blocks(design):
        """Each block's runs, in run order."""
        (grouping,) = design.runs.blocks.values()
        return [design.runs.points[grouping.index == block] for block in range(len(grouping.labels))]

    @staticmethod
    def full_rank(design):
        matrix = np.hstack([design.model.matrix(design.runs.points), design.runs.nuisance_matrix()])
        return np.linalg.matrix_rank(matrix) == matrix.shape[1]


@pytest.fixture(scope="session")
def measure():
    return Measures
