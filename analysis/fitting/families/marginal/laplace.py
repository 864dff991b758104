"""A likelihood with normal random intercepts integrated out, about their mode.

The slope by eta is exact, with the movement of that mode in it. Shapes and variances are few, and go by differences.
A variance is searched as its spread: ln of the factor by which it widens the variance of a group's mean.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from analysis.fitting.likelihood.newton import Expansion, predictors
from analysis.fitting.mixed.differences import stencil
from analysis.fitting.mixed.groups import Conditional, Groups
from studyspec.arrays import Array

STEP = 1e-3  # of the differences in a shape or a spread
LEAST_SPREAD = 1.001 * STEP  # stands for no variance, and leaves room for a difference
WIDEST_SPREAD = 20.0
WIDEST_SD = 6.0  # of a log count, log odds or log hazard: groups that are all or nothing would drive it to infinity
MOST_STEPS, SETTLED = 60, 1e-9  # in finding the mode; the step that gains this little is the last
MOST_CELLS = 400_000  # evaluated at once


class Mode(NamedTuple):
    """The likeliest sum of the random effects in each row, and that sum's product with their precision."""

    effects: Array
    pull: Array


class Curvature:
    """H, the log-likelihood's curvature in eta, and the covariance that it leaves the rows' summed random effects.

    Here H is diagonal. Arrays are models by rows, or models by rows by columns.

    Attributes:
        log_size: ln |I + HG|, where G is the covariance of those effects before any result; NaN without a peak.
    """

    def __init__(self, groups: Groups, weights: Array, variances: Array) -> None:
        self.weights, self.given = weights, Conditional(groups, weights, variances)
        self.log_size = self.given.log_size

    def bend(self, columns: Array) -> Array:
        """H·columns."""
        return self.weights[..., None] * columns

    def cover(self, columns: Array) -> Array:
        """The effects' covariance times the columns."""
        return self.given.times(columns)

    def shift(self, slopes: Array) -> Mode:
        """How the mode moves for these further slopes by eta."""
        effects = self.cover(slopes[..., None])
        return Mode(effects[..., 0], slopes - self.bend(effects)[..., 0])

    def information(self, designs: Array) -> Array:
        """About the coefficients, as in generalized least squares."""
        bent = self.bend(designs.mT)
        return np.asarray((designs - self.cover(bent).mT) @ bent)


class MarginalSurface(ABC):
    """A `Surface` whose parameters are the coefficients, `n_own` shapes, and then each random term's spread."""

    reach: float
    depth: int  # the numbers that `_integrate` holds for each row

    def __init__(self, groups: Groups, weight: float, low: Array, high: Array, *, unitless: bool) -> None:
        """`weight` is the curvature of a usual row, in units of the scale. `low` and `high` bound the shapes."""
        self.groups, self.n_own, self._sizes = groups, len(low), groups.sizes * max(weight, 1e-3)
        widest = np.log1p(WIDEST_SD**2 * self._sizes) if unitless else np.full(len(groups), WIDEST_SPREAD)
        self.low = np.append(low + STEP * (low >= 0) * (low < STEP), np.full(len(groups), LEAST_SPREAD))
        self.high = np.append(high, widest)

    @abstractmethod
    def given_effects(self, eta: Array, shapes: Array, variances: Array) -> tuple[Array, Array, Curvature]:
        """The log-likelihood of each model at an eta that holds the effects, with its slopes and curvature."""

    @abstractmethod
    def _integrate(self, eta: Array, shapes: Array, start: Mode) -> tuple[Array, Array]:
        """The marginal log-likelihood, and its slope by each row's eta."""

    def variances(self, shapes: Array) -> Array:
        """Models by terms, from models by shapes and spreads."""
        ratios = np.zeros((len(shapes), len(self.groups)))
        for term in self.groups.finest_first:
            ratios[:, term] = np.expm1(shapes[:, self.n_own + term]) * (1 + ratios @ self.groups.holds[term])
        return np.asarray(ratios / self._sizes)

    def expand(self, designs: Array, parameters: Array) -> Expansion:
        around = stencil(len(self.low), STEP)
        size = max(1, MOST_CELLS // (len(around.offsets) * self.depth * self.groups.n_rows))
        parts = [
            self._expand(designs[at : at + size], parameters[at : at + size]) for at in range(0, len(designs), size)
        ]
        return parts[0] if len(parts) == 1 else Expansion(*map(np.concatenate, zip(*parts, strict=True)))

    def _expand(self, designs: Array, parameters: Array) -> Expansion:
        (count, width), around = designs.shape[:2], stencil(len(self.low), STEP)
        eta, shapes, size = predictors(designs, parameters), parameters[:, width:], len(around.offsets)
        mode = self.mode(eta, shapes, enough=1e-3)
        values, slopes = self._integrate(
            eta.repeat(size, axis=0),
            (shapes[:, None] + around.offsets).reshape(count * size, -1),
            Mode(*(part.repeat(size, axis=0) for part in mode)),
        )
        values, gradients = values.reshape(count, size), slopes.reshape(count, size, -1) @ designs.mT

        # The curvature in the coefficients is that of generalized least squares, which is close enough to climb by.
        curvature = self.given_effects(eta + mode.effects, shapes, self.variances(shapes))[2]
        information = np.empty((count, parameters.shape[1], parameters.shape[1]))
        information[:, :width, :width] = curvature.information(designs)
        information[:, width:, :width] = -around.slopes(gradients)
        information[:, :width, width:] = information[:, width:, :width].mT
        information[:, width:, width:] = -around.curvatures(values)
        value = np.where(np.isfinite(values).all(axis=1), values[:, 0], -np.inf)
        return Expansion(value, np.hstack([gradients[:, 0], around.slopes(values)]), information)

    def mode(self, eta: Array, shapes: Array, start: Mode | None = None, enough: float = SETTLED) -> Mode:
        """By Newton's method in each model's own rows, as in Rasmussen and Williams (2006, section 3.4)."""
        variances = self.variances(shapes)
        if start is None:
            best = trial = Mode(np.zeros(eta.shape), np.zeros(eta.shape))
        else:  # the same effects under slightly other variances: the first step is taken on trust
            best = trial = start
        merit, done = np.full(len(eta), -np.inf), np.zeros(len(eta), dtype=bool)
        for step in range(MOST_STEPS):
            value, slope, curvature = self.given_effects(eta + trial.effects, shapes, variances)
            here = value - (trial.effects * trial.pull).sum(axis=1) / 2
            better = here >= merit - 1e-9 * (1 + np.abs(here))
            if start is None or step:
                merit = np.where(better, here, merit)
            best = Mode(*(np.where(better[:, None], new, old) for new, old in zip(trial, best, strict=True)))
            onward = curvature.shift(curvature.bend(trial.effects[..., None])[..., 0] + slope)
            move = onward.effects - trial.effects
            gain = (move * (slope - trial.pull)).sum(axis=1)
            done = (
                better & (np.abs(gain) < enough) & (start is None or step > 0)
                | ~np.isfinite(merit + gain) & (step > 1) & better
            )
            share = np.minimum(1, 3 * self.reach / np.abs(move).max(axis=1, initial=1e-300))[:, None]
            trial = Mode(
                *(
                    np.where(better[:, None], now + share * (new - now), (now + 2 * old) / 3)
                    for new, now, old in zip(onward, trial, best, strict=True)
                )
            )
            if (done | np.isinf(merit) & (step > 1)).all():
                return trial
        return best
