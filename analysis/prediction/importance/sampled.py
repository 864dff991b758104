"""Sobol indices by quasi-Monte Carlo, where no closed form exists.

Each function returns the main shares, the total shares and their standard errors, with a column for each factor.
Main is Var E[y | factor] and total is E Var[y | the other factors], which hold under dependence as well
(Kucherenko, Tarantola and Annoni 2012).
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from types import EllipsisType

import numpy as np
from scipy.special import ndtr, ndtri

from analysis.fitting.fit import Fit
from analysis.prediction.following import followed
from analysis.prediction.importance.tilt import Tilt
from analysis.prediction.polynomial import Polynomial
from analysis.prediction.sampling import uniform_settings, unit_points
from studyspec.arrays import Array, BoolArray, IntArray
from studyspec.region import Region
from studyspec.runs import Runs

REPLICATES = 8  # independently shifted sequences, whose scatter gives the standard error
FIRST_POINTS, MOST_POINTS = 512, 2**17  # in each replicate
GOAL = 0.006  # well under the promised standard error of 0.01, since it is itself estimated
CHUNK_CELLS = 2**19
PIECES = 12
REDRAWS = 40


@dataclass(frozen=True, eq=False)
class Batch:
    points: Array
    means: Array
    moved: Array  # for each factor, the means after it is drawn afresh given the others
    kept: BoolArray | EllipsisType = ...  # which of the unit points gave these
    weights: Array | float = 1.0  # of the points, where they were not drawn as often as they occur
    move_weights: Array | float = 1.0  # and of the fresh draws


def on_a_box(fit: Fit, observed: Array | None) -> Array:
    """Independent factors: uniform, or each drawn from its `observed` settings."""
    factors = list(fit.model.factors.values())
    ordered = None if observed is None else np.sort(observed, axis=0)

    def settings(unit: Array) -> Array:
        if ordered is not None:
            return _quantiles(ordered, unit)
        return np.array([uniform_settings(factor, values) for factor, values in zip(factors, unit.T, strict=True)]).T

    used = np.array([any(name in term for term in fit.model.terms) for name in fit.model.factors])
    means = _Means(fit)
    tilt = Tilt.towards(lambda unit: means.at([settings(unit)])[0], used)

    def draw(unit: Array) -> Batch:
        (first, weights), (second, move_weights) = map(tilt.applied, np.hsplit(unit, 2))
        batch = means.swapped(settings(first), settings(second).T)
        return replace(batch, weights=weights.prod(axis=0), move_weights=move_weights)

    shares = _estimate(fit, draw) * used
    shares[0] = shares[:2].min(axis=0)  # main cannot pass total here, save by sampling error
    return np.asarray(shares)


def with_dependence(fit: Fit, runs: Runs) -> Array:
    """Each factor drawn from its own settings, tied to the others by a Gaussian copula of the runs."""
    ordered = np.sort(runs.points, axis=0)
    pairs = zip(ordered.T, runs.points.T, strict=True)
    ranks = np.array([np.searchsorted(rising, own) + np.searchsorted(rising, own, "right") for rising, own in pairs])
    scores = ndtri(ranks / (2 * len(runs)))
    scores -= scores.mean(axis=1, keepdims=True)
    scores /= np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-12)
    correlation = scores @ scores.T
    np.fill_diagonal(correlation, 1 + 1e-8)
    root, precision = np.linalg.cholesky(correlation), np.linalg.inv(correlation)
    spare = 1 / np.diag(precision)  # each score's variance given the others
    means = _Means(fit)

    def draw(unit: Array) -> Batch:
        first, second = np.hsplit(ndtri(unit), 2)
        latent = first @ root.T
        fresh = latent - latent @ precision * spare + second * np.sqrt(spare)
        return means.swapped(_quantiles(ordered, ndtr(latent)), _quantiles(ordered, ndtr(fresh)).T)

    return _estimate(fit, draw)


def over_region(fit: Fit, runs: Runs) -> Array:
    """Uniform over the constrained region. As one component of a mixture changes, the others keep their proportions."""
    region, rng, means = Region(runs.study), np.random.default_rng(0), _Means(fit)
    trial = region.from_unit(unit_points(FIRST_POINTS, len(region.factors)))
    # Rejection would waste nearly every point in a thin region, which the region's own walk fills instead.
    pool = (
        None
        if _inside(region, trial).mean() > 0.1 and not region.at_most
        else region.sample(8 * REPLICATES * FIRST_POINTS)
    )

    def draw(unit: Array) -> Batch:
        first, second = np.hsplit(unit, 2)
        points = region.from_unit(first) if pool is None else pool[rng.integers(len(pool), size=len(unit))]
        kept = _inside(region, points)
        points = np.asfortranarray(points[kept])
        moved = (_redrawn(region, points, column, fresh, rng) for column, fresh in enumerate(second[kept].T))
        found = means.at([points, *moved])
        return Batch(points, found[0], found[1:], kept)

    return _estimate(fit, draw)


def _estimate(fit: Fit, draw: Callable[[Array], Batch]) -> Array:
    """Doubles the points until the replicates agree. Only sums are kept, so memory does not grow."""
    width = len(fit.model.factors)
    chunk = max(32, CHUNK_CELLS // (2 * width + fit.model.width // 4) // REPLICATES)
    tally, done = None, 0
    while True:
        stop = 2 * done or FIRST_POINTS
        for start in range(done, stop, chunk):
            count = min(chunk, stop - start)
            batch = draw(np.hstack([unit_points(count, 2 * width, seed, start).T for seed in range(REPLICATES)]).T)
            tally = tally or _Tally(fit, batch)
            tally.add(np.repeat(np.arange(REPLICATES), count)[batch.kept], batch)
        assert tally is not None
        done, (whole, parts) = stop, tally.variances(np.ones((1, REPLICATES)))
        if whole[0] <= (1e-13 * tally.centre) ** 2:
            return np.zeros((3, width))
        # The jackknife gives the standard error, and takes out what the fitted lines explain by chance.
        wholes, rest = tally.variances(1 - np.eye(REPLICATES))
        without = rest / np.maximum(wholes, 1e-6 * whole)
        errors = without.std(axis=-1).max(axis=0) * (REPLICATES - 1) ** 0.5
        if errors.max() <= GOAL or done >= MOST_POINTS:
            return np.vstack([REPLICATES * parts[..., 0] / whole - (REPLICATES - 1) * without.mean(axis=-1), errors])


class _Tally:
    """Running sums by replicate. E[y | factor] is a mean for each level, or a line over each piece of a range."""

    def __init__(self, fit: Fit, pilot: Batch) -> None:
        self.centre = float(np.median(pilot.means))
        self.cuts = []
        for factor, values in zip(fit.model.factors.values(), pilot.points.T, strict=True):
            marks = factor.grid() if factor.levels else np.linspace(values.min(), values.max(), PIECES)
            self.cuts.append((marks[1:] + marks[:-1]) / 2)
        self.sums = [np.zeros((5, REPLICATES, len(cuts) + 1)) for cuts in self.cuts]
        self.squares, self.jumps = np.zeros(REPLICATES), np.zeros((len(self.cuts), REPLICATES))

    def add(self, replicates: IntArray, batch: Batch) -> None:
        y = batch.means - self.centre
        w = np.broadcast_to(batch.weights, y.shape)
        members = (replicates[:, None] == np.arange(REPLICATES)) * w[:, None]
        self.squares += y**2 @ members
        self.jumps += (batch.move_weights * (batch.moved - batch.means) ** 2) @ members / 2  # Jansen (1999)
        for values, cuts, sums in zip(batch.points.T, self.cuts, self.sums, strict=True):
            cells, x = replicates * (len(cuts) + 1) + np.searchsorted(cuts, values), values - cuts[0]
            for total, part in zip(sums, (1, x, y, x * x, x * y), strict=True):
                total += np.bincount(cells, w * part, total.size).reshape(total.shape)

    def variances(self, pools: Array) -> tuple[Array, Array]:
        """The whole variance, and each factor's main and total part of it, for each row of replicates to pool."""
        count, _, level = (pools @ self.sums[0]).sum(axis=-1)[:3]
        mains = []
        for sums in self.sums:
            n, x, y, xx, xy = pools @ sums
            n = np.maximum(n, 1e-300)
            spread = xx - x * x / n
            lines = y * y / n + (xy - x * y / n) ** 2 / np.where(spread > 1e-9 * xx, spread, np.inf)
            mains.append(lines.sum(axis=-1) - level**2 / count)
        return (pools @ self.squares - level**2 / count) / count, np.array([mains, self.jumps @ pools.T]) / count


class _Means:
    """A fit's predictions, for many points at a time."""

    def __init__(self, fit: Fit) -> None:
        self.polynomial, self.form = Polynomial(fit.model), fit.distribution.interval
        self.eta = self.polynomial.times(fit.coefficients[: fit.model.width, None])

    def at(self, batches: Iterable[Array]) -> Array:
        return self._of(np.array([self.eta(self.polynomial.coded(points))[:, 0] for points in batches]))

    def swapped(self, points: Array, fresh: Iterable[Array]) -> Batch:
        """Swaps in each factor's fresh settings in turn."""
        coded = self.polynomial.coded(points)
        etas = [self.eta(coded)[:, 0]]
        for column, values in enumerate(fresh):
            rows = self.polynomial.rows_of(column)
            before, coded[rows] = coded[rows].copy(), self.polynomial.code(column, values)
            etas.append(self.eta(coded)[:, 0])
            coded[rows] = before
        means = self._of(np.array(etas))
        return Batch(points, means[0], means[1:])

    def _of(self, eta: Array) -> Array:
        """The area under a survival curve is a sum over all the times, so it is read from a table."""
        if self.form.baseline is None:
            return self.form.mean(eta)
        marks = np.linspace(eta.min(), eta.max(), 256)
        return np.asarray(np.interp(eta, marks, self.form.mean(marks)))


def _quantiles(ordered: Array, unit: Array) -> Array:
    return np.take_along_axis(ordered, np.minimum(unit * len(ordered), len(ordered) - 1).astype(np.int64), axis=0)


def _inside(region: Region, points: Array) -> BoolArray:
    slack = 1e-9 * (region.high - region.low)
    return np.asarray(
        region.permits(points) & ((region.low - slack <= points) & (points <= region.high + slack)).all(1)
    )


def _redrawn(region: Region, points: Array, column: int, unit: Array, rng: np.random.Generator) -> Array:
    """The points with one factor drawn afresh from where the region lets it go."""

    def drawn(points: Array, unit: Array) -> Array:
        return followed(region, _along_line(region, points, column, unit), [column])

    moved = drawn(points, unit)
    if region.exclusions or region.rules or region.factors[column].levels:
        waiting = np.flatnonzero(~region.permits(moved))
        for _ in range(REDRAWS // 8 if region.equations else REDRAWS):
            if len(waiting):
                moved[waiting] = drawn(points[waiting], rng.random(len(waiting)))
                waiting = waiting[~region.permits(moved[waiting])]
        moved[waiting] = points[waiting]
    return moved


def _along_line(region: Region, points: Array, column: int, unit: Array) -> Array:
    factor, moved = region.factors[column], points.copy(order="F")
    if not factor.mixture and (factor.levels or not region.weights[:, column].any()):
        moved[:, column] = uniform_settings(factor, unit)
        return moved
    # The line is anchor + t·direction for t from 0 to 1, with density t^(power − 1).
    anchor, power = moved, 1
    if factor.mixture:  # from the blend with the most of this component, to the blend with the least (Piepel 1982)
        floor = region.low[region.mixture]
        anchor[:, region.mixture] = floor
        anchor[:, column] += (rest := region.total - floor.sum())
        direction = (points - anchor) * (rest / np.maximum(anchor[:, column] - points[:, column], 1e-300))[:, None]
        power = len(floor) - 1
    else:
        anchor[:, column] = region.low[column]
        direction = np.eye(1, len(region.factors), column) * (region.high - region.low)
    weights = np.vstack([region.weights, np.eye(len(region.factors))[region.mixture]])
    room = np.concatenate([region.bounds, region.high[region.mixture]])[:, None] - weights @ anchor.T
    rates = weights @ direction.T
    reach = np.divide(room, rates, out=np.zeros_like(room), where=np.abs(rates) > 1e-12)
    least = np.where(rates < -1e-12, reach, 0).max(axis=0, initial=0) ** power
    most = np.where(rates > 1e-12, reach, 1).min(axis=0, initial=1).clip(0) ** power
    if factor.logarithmic:
        first, last = (region.low[column] + end * direction[0, column] for end in (least, most))
        moved[:, column] = first * (last / first) ** unit
        return moved
    return np.asarray(anchor + ((least + unit * (most - least)) ** (1 / power))[:, None] * direction)
