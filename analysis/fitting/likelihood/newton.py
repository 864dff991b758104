"""Newton's method on a stack of models at once, with a line search and bounds on the shape parameters."""

from itertools import cycle
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg.lapack import dposv

from studyspec.absorbing import dense
from studyspec.arrays import Array, BoolArray
from studyspec.span import SPARSE_WIDTH, for_products

TOLERANCE = 1e-10  # on the gain in log-likelihood that a further step promises
LAST_STEP = 1e-7  # a gain below this is taken on trust, as the step after it would gain about its square
ROUNDING = 1e-4  # a promised gain below this, which no step can realize, is lost in rounding
MOST_EVALUATIONS = 200
LONGEST_STEP = 6  # in units of `Surface.reach`, and in the log of a shape
RIDGE = 1e-13


class Expansion(NamedTuple):
    """The log-likelihood of each model of a stack, to second order in its coefficients and shapes."""

    value: Array
    gradient: Array
    information: Array


class Surface(Protocol):
    """A log-likelihood. Designs are models by columns by rows; parameters are the coefficients, then the shapes."""

    @property
    def low(self) -> Array: ...

    @property
    def high(self) -> Array: ...

    @property
    def reach(self) -> float: ...

    def expand(self, designs: Array, parameters: Array) -> Expansion: ...


class Peaks(NamedTuple):
    """Where the search for each model's maximum ended."""

    parameters: Array
    value: Array
    converged: BoolArray  # the value is the highest nearby, or its limit while the parameters run away
    dropped: BoolArray  # it cannot win the race, and its value is an estimate


def predictors(designs: Array, coefficients: Array) -> Array:
    return (coefficients[:, None, : designs.shape[1]] @ designs)[:, 0]


def maximize(surface: Surface, designs: Array, start: Array, race: bool = False) -> Peaks:
    """In a race only the highest maximum matters, so a model is dropped once it has no hope of that."""
    count, width = designs.shape[:2]
    point = start.copy()
    point[:, width:] = point[:, width:].clip(surface.low, surface.high)
    peaks = Peaks(point.copy(), np.full(count, -np.inf), np.zeros(count, bool), np.zeros(count, bool))
    models, trial = np.arange(count), point
    value, gain, step = peaks.value.copy(), np.full(count, np.inf), np.zeros_like(point)
    retreats, leader = np.zeros(count), -np.inf
    for evaluation in range(MOST_EVALUATIONS):
        here = surface.expand(designs, trial)
        better = (here.value > value) & np.isfinite(here.information.sum(axis=(1, 2)))
        fresh, promised, concave = _newton_steps(surface, here, trial, better)
        point, value = np.where(better[:, None], trial, point), np.where(better, here.value, value)
        step, gain = np.where(better[:, None], fresh, step / 3), np.where(better, promised, gain)
        retreats = np.where(better, 0, retreats + 1)
        # Far from the peak, the quadratic can send eta or a shape to overflow. Only runaway fits need long steps.
        moves = np.abs(predictors(designs, step)).max(axis=1) / (surface.reach * max(1, evaluation / 5) ** 2)
        if len(surface.low):
            moves = np.maximum(moves, 3 * np.abs(step[:, width:]).max(axis=1))
        step *= (LONGEST_STEP / np.maximum(moves, LONGEST_STEP))[:, None]
        trial = point + step
        trial[:, width:] = trial[:, width:].clip(surface.low, surface.high)

        arrived = (gain < TOLERANCE) | (concave & (gain < LAST_STEP) & (moves < 0.01))
        rounded = (retreats > 3) & (gain < ROUNDING)
        leader = max(leader, value.max())
        hopeless = concave & (value + 3 * gain + 1e-6 < leader) & race
        done = arrived | rounded | hopeless | (retreats > 20) | np.isinf(value)
        peaks.parameters[models] = np.where((arrived & concave)[:, None], trial, point)
        peaks.value[models] = value + np.where(arrived | hopeless, gain, 0)
        if done.any():
            peaks.converged[models], peaks.dropped[models] = arrived | rounded, hopeless & ~arrived
            if done.all():
                break
            going = ~done
            models, designs, point, trial = models[going], designs[going], point[going], trial[going]
            value, gain, step, retreats = value[going], gain[going], step[going], retreats[going]
    else:
        peaks.converged[models] = gain < ROUNDING
    return peaks


def _newton_steps(surface: Surface, here: Expansion, point: Array, wanted: BoolArray) -> tuple[Array, Array, BoolArray]:
    """Each step, the gain that it promises, and whether the surface is concave there."""
    _, gradient, information = here
    size = gradient.shape[1]
    for at, low, high in zip(range(size - len(surface.low), size), surface.low, surface.high, strict=True):
        held = np.where(gradient[:, at] > 0, point[:, at] >= high, point[:, at] <= low)
        if held.any():
            gradient[held, at] = information[held, at] = information[held, :, at] = 0
            information[held, at, at] = 1
    diagonal = information.reshape(len(point), -1)[:, :: size + 1]
    diagonal *= 1 + RIDGE
    steps, concave = np.zeros_like(gradient), wanted.copy()
    for model in np.flatnonzero(wanted).tolist():
        _, steps[model], failed = dposv(information[model].T, gradient[model])
        if failed:
            concave[model] = False
            steps[model] = positive_inverse(information[model]) @ gradient[model]
    return steps, np.einsum("mi,mi->m", steps, gradient) / 2, concave


def positive_inverse(information: Array) -> Array:
    """The inverse, with any direction that curves upwards turned over, so that a step still climbs."""
    information = np.where(np.isfinite(information), information, 0)
    scale = 1 / np.sqrt(np.maximum(np.abs(information.diagonal()), 1e-200))
    roots, vectors = np.linalg.eigh((information * scale * scale[:, None]).clip(-1e6, 1e6))
    vectors *= scale[:, None]
    inverse: Array = vectors / np.maximum(np.abs(roots), RIDGE) @ vectors.T
    return inverse


def weighted_squares(designs: Array, weights: Array) -> Array:
    if designs.shape[1] >= SPARSE_WIDTH and not isinstance(for_products(designs[0].T), np.ndarray):
        count = max(len(designs), len(weights))
        own = cycle([for_products(design.T) for design in designs])
        return np.array(
            [dense((rows.T * weights[at % len(weights)]) @ rows) for at, rows in zip(range(count), own, strict=False)]
        )
    return (designs * weights[:, None, :]) @ designs.transpose(0, 2, 1)


def leverages(weighted: Array) -> Array:
    """The diagonal of the hat matrix, from a design whose rows are scaled by the roots of their weights."""
    return np.asarray(np.minimum((positive_inverse(weighted @ weighted.T) @ weighted * weighted).sum(axis=0), 1))


def least_squares(designs: Array, target: Array, weights: Array, squares: Array | None = None) -> Array:
    """Each design's weighted coefficients. `squares` spares working out `weighted_squares` again."""
    squares = weighted_squares(designs, weights) if squares is None else squares
    ridged = squares * (1 + 1e-14 * np.eye(designs.shape[1]))
    return np.asarray(np.linalg.solve(ridged, designs @ (weights * target)[:, :, None])[..., 0])
