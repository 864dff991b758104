"""Firth's (1993) penalty, half the log determinant of the information, which keeps every estimate finite."""

import math
from collections.abc import Callable
from typing import Protocol, runtime_checkable

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtrs

from analysis.fitting.likelihood.models import MOST_CELLS
from analysis.fitting.likelihood.newton import Surface, positive_inverse
from studyspec.arrays import Array

NUDGE = 1e-5
ATTEMPTS = 3

Information = Callable[[Array, Array], Array]  # about the coefficients, for stacks of designs and parameters


@runtime_checkable
class Rows(Protocol):
    """A surface whose information is a sum over independent rows."""

    def weights(self, eta: Array, shapes: Array) -> Array: ...


def firth(surface: Surface, information: Information, design: Array, start: Array, hold: bool) -> Array | None:
    """The parameters at the penalized maximum, or None if it is not found. `hold` keeps the shapes as they start."""
    for _ in range(ATTEMPTS):
        start, arrived = _ascend(surface, information, design, start, hold)
        if arrived:
            return start
    return None


def _ascend(surface: Surface, information: Information, design: Array, start: Array, hold: bool) -> tuple[Array, bool]:
    from scipy.optimize import minimize

    width, size = len(design), len(start)
    # The search runs in coordinates in which the coefficients are about uncorrelated, with unit errors.
    axes = np.eye(size) * 0.25
    floor = design @ design.T / design.shape[1]
    roots, vectors = np.linalg.eigh(positive_inverse(information(design[None], start[None])[0] + floor))
    axes[:width, :width] = vectors * np.sqrt(np.abs(roots)) * surface.reach
    nudges = NUDGE * np.vstack([np.zeros(size), axes.T, -axes.T])

    def loss(place: Array) -> tuple[float, Array]:
        parameters = start + axes @ place
        here = surface.expand(design[None], parameters[None])
        if isinstance(surface, Rows):
            penalty, slope = _penalty_by_rows(surface, design, parameters + nudges)
        else:
            penalty, slope = _penalty(information, design, parameters + nudges)
        slope = here.gradient[0] @ axes + slope
        if not np.isfinite(here.value[0] + penalty + slope.sum()):
            return 1e10 * (1 + float(place @ place)), 2e10 * place
        return -(here.value[0] + penalty), -slope

    ends = zip((surface.low - start[width:]) * 4, (surface.high - start[width:]) * 4, strict=True)
    bounds = np.array([(-np.inf, np.inf)] * width + [(0, 0) if hold else end for end in ends])
    options = {"ftol": 1e-15, "gtol": 1e-7, "maxiter": 300, "maxcor": 40, "maxls": 60}
    found = minimize(loss, np.zeros(size), jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    left = (found.x - found.jac).clip(*bounds.T) - found.x
    return start + axes @ found.x, bool(np.abs(left).max() < 1e-2)


def _penalty(information: Information, design: Array, nudged: Array) -> tuple[float, Array]:
    """The penalty at the first parameters, and its slopes from the others, which are nudged up and then down."""
    parts = np.array_split(nudged, 1 + len(nudged) * design.size // MOST_CELLS)
    stacks = (information(design[None], part) for part in parts if len(part))
    values = np.concatenate([np.linalg.slogdet(stack)[1] for stack in stacks]) / 2
    return float(values[0]), np.subtract(*values[1:].reshape(2, -1)) / (2 * NUDGE)


def _penalty_by_rows(surface: Rows, design: Array, nudged: Array) -> tuple[float, Array]:
    """The same from one determinant: its log changes with each row's weight by the variance of that row's eta."""
    width = len(design)
    weights = surface.weights(nudged[:, :width] @ design, nudged[:, width:])
    root, failed = dpotrf((design * weights[0]) @ design.T, lower=True)
    if failed:
        return math.nan, nudged[0]
    variances = np.square(dtrtrs(root, design, lower=True)[0]).sum(axis=0)
    return float(np.log(root.diagonal()).sum()), np.subtract(*(weights[1:] @ variances).reshape(2, -1)) / (4 * NUDGE)
