"""Moving points onto the parts of a region that have no volume: an equation's surface, or an ingredient left out."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from studyspec.arrays import Array, BoolArray
from studyspec.constraints import AtMost, Exclusion
from studyspec.factors import Factor

MOST_STEPS = 30
SOLVED = 1e-13
NUDGE = 1e-7  # of a range, for a finite difference

Residuals = Callable[[Array], Array]  # points to a column for each rule: 0 where it is kept, and of the order of 1


def jacobian(residuals: Residuals, points: Array, spans: Array, columns: BoolArray) -> Array:
    """Points by rules by factors: the slope of each residual across a factor's range, and 0 outside `columns`."""
    here = residuals(points)
    slopes = np.zeros((*here.shape, len(spans)))
    for column in np.flatnonzero(columns):
        nudged = points.copy()
        nudged[:, column] += NUDGE * spans[column]
        slopes[:, :, column] = (residuals(nudged) - here) / NUDGE
    return np.nan_to_num(slopes, posinf=0, neginf=0)


def project(residuals: Residuals, points: Array, free: BoolArray, low: Array, high: Array) -> Array:
    """The shortest Gauss–Newton steps in the `free` settings. One that meets the end of its range stays there.

    A point that cannot get there ends anywhere within the ranges, so the caller checks it.
    """
    points, free, rows = points.copy(), np.broadcast_to(free, points.shape).copy(), np.arange(len(points))
    with np.errstate(all="ignore"):
        for _ in range(MOST_STEPS):
            errors = residuals(points[rows])
            open_ = np.isfinite(errors).all(axis=1) & (np.abs(errors) > SOLVED).any(axis=1) & free[rows].any(axis=1)
            if not len(rows := rows[open_]):
                break
            slopes = jacobian(residuals, points[rows], high - low, np.asarray(free.any(axis=0))) * free[rows, None]
            slopes = slopes.clip(-1e6, 1e6)
            gram = slopes @ slopes.transpose(0, 2, 1)
            gram += 1e-10 * (1e-6 + gram.max(axis=(1, 2), keepdims=True)) * np.eye(gram.shape[1])
            steps = (np.linalg.solve(gram, errors[open_, :, None]) * slopes).sum(axis=1)
            wanted = points[rows] - steps / np.maximum(2 * np.abs(steps).max(axis=1, keepdims=True), 1) * (high - low)
            points[rows] = np.where(free[rows], wanted.clip(low, high), points[rows])
            free[rows] &= points[rows] == wanted
            if not len(rows := rows[(np.abs(steps) > SOLVED).any(axis=1)]):  # the others can get no nearer
                break
    return points


class Faces:
    """The rules that are kept only with some factor at the very end of its range, which no random draw would hit."""

    def __init__(self, factors: Sequence[Factor], at_most: Sequence[AtMost], exclusions: Sequence[Exclusion]) -> None:
        self.at_most = at_most
        self.escapes = [(rule, ends) for rule in exclusions if (ends := dict(_only_ends(rule, factors)))]

    def __bool__(self) -> bool:
        return bool(self.at_most or self.escapes)

    def pinned(self, points: Array, priority: Array) -> tuple[Array, BoolArray]:
        """The points with their settings of least `priority` at such ends; and which settings those are."""
        points, pinned = points.copy(), np.zeros(points.shape, dtype=bool)
        for rule in self.at_most:
            columns = np.array(rule.columns)
            ranks = np.where(points[:, columns] == 0, np.inf, -priority[:, columns]).argsort(axis=1).argsort(axis=1)
            pinned[:, columns] |= ranks >= rule.count
            points[:, columns] *= ranks < rule.count
        for exclusion, ends in self.escapes:
            rows = np.flatnonzero(exclusion.matches(points))
            choice = priority[rows][:, list(ends)].argmin(axis=1)
            columns = np.array(list(ends))[choice]
            points[rows, columns], pinned[rows, columns] = np.array(list(ends.values()))[choice], True
        return points + 0.0, pinned


def _only_ends(exclusion: Exclusion, factors: Sequence[Factor]) -> Iterator[tuple[int, float]]:
    """The ranges that the exclusion covers but for an end, each with that end."""
    for column, (above, below) in exclusion.intervals.items():
        low, high = factors[column].bounds
        if not factors[column].levels and above <= low and below >= high and (above == low or below == high):
            yield column, low if above == low else high
