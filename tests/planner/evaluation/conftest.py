from itertools import product

import numpy as np
import pytest

from planner.evaluation import evaluate
from studyspec.runs import Grouping, Runs
from studyspec.study import parse_study


@pytest.fixture(scope="session")
def judge():
    """Evaluates coded runs of factors A, B, ...; `levels` gives the categorical ones their number of labels."""

    def judge(points, model="main", *, levels=None, block=None, plot=None, position=None, size=None, study=None):
        points = np.asarray(points, dtype=float)
        names = [chr(ord("A") + column) for column in range(points.shape[1])]
        factors = {name: {"low": -1, "high": 1} for name in names}
        factors |= {name: {"levels": [f"L{n}" for n in range(count)]} for name, count in (levels or {}).items()}
        study = parse_study({"factors": factors} | (study or {}))
        runs = Runs(
            study=study,
            points=points,
            number=np.arange(1, len(points) + 1),
            blocks={} if block is None else {"Block": Grouping.numbered(np.asarray(block, dtype=np.int64))},
            whole_plot=None if plot is None else Grouping.numbered(np.asarray(plot, dtype=np.int64)),
            position=None if position is None else np.asarray(position),
        )
        return evaluate(runs, study.model(model), size)

    return judge


@pytest.fixture(scope="session")
def cube():
    """A two-level factorial, then a column for each generator, as in "ABC" or "-AB"."""

    def cube(count, *generators):
        base = np.array(list(product((-1.0, 1.0), repeat=count)))
        columns = [
            (-1) ** word.count("-") * base[:, [ord(letter) - ord("A") for letter in word.lstrip("-")]].prod(axis=1)
            for word in generators
        ]
        return np.column_stack([base, *columns])

    return cube
