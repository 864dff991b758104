"""Results known only to lie between two bounds."""

import numpy as np

from analysis.fitting.families.continuous import Located, LocationScale
from analysis.fitting.families.family import Family, Shapes, Slopes
from studyspec.arrays import Array
from studyspec.runs import Results

NUDGE = 2e-4  # of ln k: the incomplete gamma function has no closed derivative by its shape


class Censored(Family):
    """A located family in which a censored row counts by the chance of its interval."""

    def __init__(self, exact: Located) -> None:
        self.exact = exact
        self.name, self.link, self.support = exact.name, exact.link, exact.support
        self.shapes, self.reach, self.gaussian = exact.shapes, exact.reach, exact.gaussian
        self.wider = Censored(exact.wider) if isinstance(exact.wider, Located) else None

    def slopes(self, results: Results, eta: Array, shape: Shapes) -> Slopes:
        slopes, rows = self.exact.slopes(results, eta, shape), results.censored
        low, high = (self.exact.position(bound[rows]) - eta[..., rows] for bound in (results.low, results.high))
        between = self._between(low, high, shape)

        def merged(whole: Array, part: Array) -> Array:
            whole = whole.copy()
            whole[..., rows] = part
            return whole

        return Slopes(
            merged(slopes.value, between.value),
            list(map(merged, slopes.first, between.first)),
            [list(map(merged, *pair)) for pair in zip(slopes.second, between.second, strict=True)],
        )

    def _log_chance(self, low: Array, high: Array, shape: Shapes) -> Array:
        """Taken from the nearer tail, where the difference keeps its digits."""
        (under_low, over_low), (under_high, over_high) = (self.exact.log_tails(end, shape) for end in (low, high))
        upper = over_low < under_high
        outer, inner = np.where(upper, over_low, under_high), np.where(upper, over_high, under_low)
        chance: Array = outer + np.log(-np.expm1(inner - outer))
        return chance

    def _between(self, low: Array, high: Array, shape: Shapes) -> Slopes:
        value = self._log_chance(low, high, shape)
        ends = np.stack([low, high])
        finite = np.isfinite(ends)
        ends = np.where(finite, ends, 0)
        density = self.exact.density(ends, shape)
        # The density at each end over the chance of the interval, signed as that end moves the chance with eta.
        edge = np.where(finite, np.exp(density.value - value), 0)
        edge[1] *= -1

        def across(slope: Array) -> Array:
            total: Array = np.where(edge == 0, 0, edge * slope).sum(axis=0)
            return total

        score = edge.sum(axis=0)
        bend = across(density.first[0]) - score**2
        if not shape:
            return Slopes(value, [score], [[bend]])
        if isinstance(self.exact, LocationScale):
            by_shape = across(ends)
            shape_bend = across(ends * density.first[1]) - by_shape**2
        else:
            down, up = (self._log_chance(low, high, [shape[0] + nudge]) for nudge in (-NUDGE, NUDGE))
            by_shape, shape_bend = (up - down) / (2 * NUDGE), (up - 2 * value + down) / NUDGE**2
        return Slopes(value, [score, by_shape], [[bend], [across(density.first[1]) - score * by_shape, shape_bend]])

    def evidence(self, results: Results, eta: Array, shape: Shapes) -> Array:
        share = np.minimum(self.weight(results, eta, shape) * self.unit(shape) ** 2, 1)
        return np.where(results.censored, share, 1)

    def pearson(self, results: Results, eta: Array, shape: Shapes) -> Array:
        squares = self.slopes(results, eta, shape).first[0] ** 2
        return np.where(results.censored, squares, self.exact.pearson(results, eta, shape))

    def cdf(self, value: Array, eta: Array, shape: Shapes, trials: Array) -> Array:
        return self.exact.cdf(value, eta, shape, trials)

    def rough_eta(self, results: Results) -> Array:
        return self.exact.rough_eta(results)

    def rough_shape(self, results: Results, eta: Array) -> list[float]:
        return self.exact.rough_shape(results, eta)

    def unit(self, shape: Shapes) -> Array:
        return self.exact.unit(shape)

    def mean_factor(self, shape: Shapes) -> float:
        return self.exact.mean_factor(shape)

    def parameters(self, shape: Shapes) -> dict[str, float]:
        return self.exact.parameters(shape)
