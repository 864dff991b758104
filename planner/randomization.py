"""The order of the runs: at random, as far as blocks and whole plots allow."""

import numpy as np

from planner.layout import Layout
from studyspec.arrays import IntArray


def run_order(layout: Layout, rng: np.random.Generator) -> IntArray:
    """The layout's rows in run order: block by block, and within a block whole plot by whole plot."""
    if layout.position is not None:
        return np.arange(len(layout.points))
    keys = [rng.permutation(len(layout.points))]
    if layout.whole_plot is not None:
        keys.append(rng.permutation(int(layout.whole_plot.max()) + 1)[layout.whole_plot])
    if layout.block is not None:
        keys.append(layout.block)
    return np.asarray(np.lexsort(keys))
