"""A search problem as the plain arrays that the compiled kernels read and write."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from studyspec.arrays import Array, BoolArray, IntArray

Index = NDArray[np.uint64]  # unsigned, so that compiled loops need no test for a negative index

LINEAR, LOG, SQRT, LABELS = range(4)
LOW, HIGH, MIDDLE, STEP, ORIGIN = range(5)


class Coding(NamedTuple):
    """From settings to a row of the model matrix. An atom is one coded column of one factor; atom 0 is the constant."""

    kind: IntArray  # by factor: LINEAR, LOG, SQRT or LABELS
    scaling: Array  # by factor: the centre and 1 / half-range
    first_atom: IntArray  # by factor, and one past the last
    atoms_of: Index  # by model column: the atoms whose product it is
    touched: Index  # by factor: the columns that it is part of; the last row lists all columns
    n_touched: IntArray


class Space(NamedTuple):
    """Where a run may lie, and the directions along which it moves."""

    dial: Array  # by factor: LOW, HIGH, MIDDLE, STEP (0 for listed levels) and ORIGIN
    levels: Array  # by factor: its listed levels, rising
    n_levels: IntArray  # by factor; 0 for a range
    hard: BoolArray  # by factor
    component: BoolArray  # by factor
    limits: Array  # rows (weights, bound, slack) of weights · settings ≤ bound + slack
    bans: Array  # rows (factor, from, to, parts); an exclusion's last row holds its number of parts, the others 0
    members: IntArray  # by direction: the factors that move, then −1
    amounts: Array  # by direction: how far each moves when the first moves by 1
    curved: BoolArray  # by direction: whether the middle is worth trying, beside the ends
    n_easy: int  # the first so many directions leave the hard-to-change factors alone
    pool: Array  # feasible points to jump to


class Units(NamedTuple):
    """The runs and the criterion. A unit is one run, or several identical ones."""

    copies: Array  # by unit
    movable: BoolArray  # by unit
    block: IntArray  # by unit
    plot: IntArray  # by unit; without whole plots, each has its own
    plot_start: IntArray  # by plot, and one past the last: a plot's units are consecutive
    shrink: Array  # by plot: the c in V⁻¹ = I − c·11'
    weights: Array  # L in trace(L·M⁻¹); empty for the D criterion


class Chain(NamedTuple):
    """The state of one search, and its scratch space."""

    points: Array  # by unit
    rows: Array  # by unit: the model's columns, then the blocks'
    best: Array  # the best points so far
    matrices: Array
    vectors: Array
    numbers: Array
    trial: Array  # a proposed point
    atoms: Array
    changed: Index  # the columns in which the trial differs
    saved_points: Array  # to undo a move of several units
    saved_rows: Array
    together: IntArray  # the units of that move
    random: Index
