"""Whole plots that a table numbers afresh in each block."""

from dataclasses import replace

import numpy as np

from studyspec.arrays import Array, BoolArray, IntArray
from studyspec.errors import Problem
from studyspec.runs import Grouping, Runs


def plots_within_blocks(runs: Runs) -> tuple[Runs, list[Problem]]:
    """Plot 1 of two blocks is two plots if a factor that is held within each was set differently in them."""
    assert runs.whole_plot is not None
    plots, (name, blocks) = runs.whole_plot, next(iter(runs.blocks.items()))
    pairs, index = np.unique(np.c_[blocks.index, plots.index], axis=0, return_inverse=True)
    if len(pairs) in (len(plots.labels), len(runs)):
        return runs, []
    if (_held(runs.points, index) & ~_held(runs.points, plots.index)).any():
        labels = tuple(f"{blocks.labels[block]}/{plots.labels[plot]}" for block, plot in pairs.tolist())
        remark = f"The whole plots are numbered afresh in each {name}, so there are {len(labels)} of them."
        return replace(runs, whole_plot=Grouping(index.astype(np.int64), labels)), [Problem(None, remark)]
    remark = (
        f"A whole plot's label recurs in more than one {name}, and is taken for the same plot each time. "
        "If they are different plots, give each a label of its own."
    )
    return runs, [Problem(None, remark)]


def _held(points: Array, groups: IntArray) -> BoolArray:
    """The factors that keep one setting within every group."""
    _, first, index = np.unique(groups, return_index=True, return_inverse=True)
    return np.asarray((points == points[first[index]]).all(axis=0))
