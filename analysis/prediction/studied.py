"""The part of the factors' ranges that the runs cover, as linear limits.

The convex hull of all factors at once would rule out most corners of a fraction or a screening design, which such
designs are made to predict. So a limit is drawn only where the runs plainly keep away: a missing corner of two
factors, a direction in which they hardly vary, or a corner of several that independent columns would have reached.
Where a number's settings plainly go with a label, as a dose of 0 with the control, each label keeps to its own.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations, product

import numpy as np

from analysis.prediction.following import dependents
from analysis.prediction.sampling import unit_points
from studyspec.arrays import Array, BoolArray, IntArray
from studyspec.constraints import AtMost, Exclusion, Rule, Sum
from studyspec.region import Region
from studyspec.runs import Runs

UNUSED_END = 0.25  # of a range: a larger stretch without runs was not studied
NEAR_CORNER = 0.8  # coded: a run this far out in both factors stands for their corner
THIN = 0.1  # an eigenvalue of the correlations below this marks a direction in which the runs hardly vary
MISSED_RUNS = 1.5  # how many runs independent columns would have put beyond a facet, for it to count
PLAINLY_MISSED = 6  # runs; by chance, one of some twenty corners lacks so many in 1 study of 20
FEW_FACTORS, MOST_FACTORS = 8, 40  # for whole hulls of pairs and triples, and for any cut of a pair
MOST_ROWS = 400  # for hulls of three or more factors
SLACK = 1e-9
BY_CHANCE = 0.01  # a label's runs keep to part of a range on purpose, if chance would do that less often than this


@dataclass(frozen=True, kw_only=True, eq=False)
class Studied:
    low: Array
    high: Array
    weights: Array  # weights · settings ≤ bounds, in natural units
    bounds: Array
    sums: tuple[Sum, ...] = ()  # columns with a constant total: a mixture that was not declared
    levels: Mapping[int, Array] = field(default_factory=dict)  # of each categorical column, those that were run
    gaps: tuple[Exclusion, ...] = ()  # each a label, with a stretch of a number that was never run with it

    def crossed(self, points: Array) -> BoolArray:
        """For each point and factor, whether the factor takes part in a limit that the point is beyond.

        A setting that is NaN is left open, and no limit that holds it counts.
        """
        slack = SLACK * (self.high - self.low + np.abs(self.high))
        crossed = (points < self.low - slack) | (points > self.high + slack)
        beyond = np.nan_to_num(points) @ self.weights.T > self.bounds + np.abs(self.weights) @ slack
        crossed |= (beyond & ~(np.isnan(points) @ (self.weights != 0).T)) @ (self.weights != 0)
        for columns, total in self.sums:
            crossed |= np.outer(np.abs(points[:, columns].sum(axis=1) / total - 1) > 0.005, columns)
        for column, levels in self.levels.items():
            crossed[:, column] |= ~np.isin(points[:, column], levels) & ~np.isnan(points[:, column])
        for gap in self.gaps:
            crossed[:, [*gap.settings, *gap.intervals]] |= gap.matches(points)[:, None]
        return np.asarray(crossed)

    def cuts(self) -> list[tuple[Array, float]]:
        """Every linear limit as (weights, bound), with two for each constant total."""
        totals: list[tuple[Array, float]] = []
        for columns, total in self.sums:
            totals += [(np.where(columns, sign, 0.0), (sign + 0.005) * total) for sign in (1.0, -1.0)]
        return [*zip(self.weights, self.bounds.tolist(), strict=True), *totals]

    def contains(self, points: Array) -> BoolArray:
        return np.asarray(~self.crossed(points).any(axis=1))


def studied_region(runs: Runs, planned: bool, stated: bool = False) -> Studied:
    """`planned` says that the runs were laid out to cover the study's whole region, which then needs no cuts.

    `stated` says that the user gave that region, so a corner of it that the runs miss only by chance stays in.
    """
    factors, points = list(runs.study.factors.values()), runs.points
    low, high = np.array([factor.bounds for factor in factors]).T
    least, most = points.min(axis=0), points.max(axis=0)
    labelled = np.array([factor.categorical for factor in factors])
    levels = {int(column): np.unique(points[:, column]) for column in np.flatnonzero(labelled)}
    free = ~labelled & ~np.array([factor.mixture for factor in factors])
    if (
        runs.study.constraints or runs.study.at_most
    ):  # the constraints themselves may be what keeps the runs from an end
        free &= (least == most) | (not planned)
    gap = UNUSED_END * (high - low) * free
    low, high = np.where(free & (least - low > gap), least, low), np.where(free & (high - most > gap), most, high)
    # A factor that follows from an equation would only bring that equation back as a limit.
    following = np.isin(list(runs.study.factors), dependents(Region(runs.study)))
    columns = np.flatnonzero(~labelled & ~following & (most > least))
    weights, bounds, sums = np.empty((0, len(factors))), np.empty(0), []
    if not planned and len(columns) > 1:
        distinct = np.unique(points[:, columns], axis=0)
        centre, half = (most + least)[columns] / 2, (most - least)[columns] / 2
        coded = (distinct - centre) / half
        components = np.array([factors[column].mixture for column in columns])
        if not components.any() and (found := _constant_sum(distinct)):
            components = found[0]
            sums.append((np.isin(np.arange(len(factors)), columns[components]), found[1]))
        # The last component follows from the others, and would only bring their sum back as a thin direction.
        kept = np.delete(np.arange(len(columns)), np.flatnonzero(components)[-1:])
        cuts = [*_pair_cuts(coded, components), *_embedded(_thin_cuts(coded[:, kept]), kept, len(columns))]
        cuts += _embedded(_corner_cuts(coded[:, kept], components[kept]), kept, len(columns))
        normals = np.reshape(cuts, (-1, len(columns)))
        normals[np.abs(normals) < 1e-9] = 0
        weights = np.zeros((len(cuts), len(factors)))
        weights[:, columns] = normals / half
        bounds = (distinct @ weights[:, columns].T).max(axis=0)
        bounds += 0.005 * (np.ptp(coded @ normals.T, axis=0) < 0.01)  # leaves a flat direction room for rounding
        if stated and cuts:
            missed = (Region(runs.study).settings(1000) @ weights.T > bounds).mean(axis=0) * len(distinct)
            weights, bounds = weights[missed >= PLAINLY_MISSED], bounds[missed >= PLAINLY_MISSED]
    gaps = () if planned else tuple(gap for pair in product(levels, columns.tolist()) for gap in _gaps(points, *pair))
    return Studied(low=low, high=high, weights=weights, bounds=bounds, sums=tuple(sums), levels=levels, gaps=gaps)


def broken(rule: Rule | AtMost, points: Array) -> BoolArray:
    """Where a rule of the study is broken. It gets the benefit of the doubt where one of its own settings is NaN."""
    if isinstance(rule, AtMost):
        return ~rule.holds(points)
    unset = np.isnan(points[:, np.isin(list(rule.factors), rule.excess.names)]).any(axis=1)
    return np.asarray(~rule.holds(points) & ~unset)


def _gaps(points: Array, labelled: int, numeric: int) -> Iterator[Exclusion]:
    """What lies beyond each label's own settings of a number, if any label plainly keeps to part of its range."""
    values, (labels, which) = points[:, numeric], np.unique(points[:, labelled], return_inverse=True)
    ordered, counts = np.sort(values), np.bincount(which)
    least, most = np.full(len(labels), np.inf), np.full(len(labels), -np.inf)
    np.minimum.at(least, which, values)
    np.maximum.at(most, which, values)
    within = np.searchsorted(ordered, most, "right") - np.searchsorted(ordered, least)
    narrow = most - least < (1 - UNUSED_END) * np.ptp(values)
    # Hypergeometric: that all the label's runs fall among these, at any of the places that such a stretch could have.
    places = len(np.unique(values)) / np.array([len(np.unique(values[which == at])) for at in range(len(labels))])
    chances = places * [math.comb(own, n) / math.comb(len(values), n) for own, n in zip(within, counts, strict=True)]
    control = (least == most) & (within == counts) & (2 * len(np.unique(values)) <= len(values))
    if not (narrow & ((len(labels) * chances < BY_CHANCE) | control)).any():
        return
    for label, low, high in zip(labels.tolist(), least.tolist(), most.tolist(), strict=True):
        if low > ordered[0]:
            yield Exclusion({labelled: (label,)}, {numeric: (-math.inf, low)})
        if high < ordered[-1]:
            yield Exclusion({labelled: (label,)}, {numeric: (high, math.inf)})


def _constant_sum(points: Array) -> Sum | None:
    """Columns that add up to the same total in every run, but for rounding, and that total."""
    if len(points) < points.shape[1] or points.min() < 0:
        return None
    shares = np.linalg.lstsq(points, np.ones(len(points)), rcond=None)[0]
    columns = shares * points.max(axis=0) > 0.01
    totals = points[:, columns].sum(axis=1)
    if columns.sum() < 2 or np.ptp(totals) > min(
        0.021 * totals.mean(), 0.05 * np.ptp(points[:, columns], axis=0).min()
    ):
        return None
    return columns, float(f"{np.median(totals):.{12 if np.ptp(totals) < 1e-9 * totals.mean() else 3}g}")


def _pair_cuts(coded: Array, components: BoolArray) -> Iterator[Array]:
    """The sides of each pair's convex hull that face a corner without runs."""
    width = coded.shape[1]
    if width > MOST_FACTORS:
        return
    hull = cache(lambda *pair: _facets(coded[:, pair]))
    for signs in product((1, -1), repeat=2):
        reached = (signs[0] * coded >= NEAR_CORNER).T @ (signs[1] * coded >= NEAR_CORNER)
        for pair in np.argwhere(np.triu(~reached, 1)):
            normals = hull(*pair.tolist())
            facing = normals[(normals * signs > 1e-9).all(axis=1)]
            if components[pair].all():  # a side that the mixture's sum draws anyway
                facing = facing[(coded[:, pair] @ facing.T).max(axis=0) < np.abs(facing).sum(axis=1) - SLACK]
            if width > FEW_FACTORS:  # only the side that cuts deepest
                facing = facing[np.argsort((coded[:, pair] @ facing.T).max(axis=0) - facing @ signs)[:1]]
            yield from _embedded(iter(facing), pair, width)


def _thin_cuts(coded: Array) -> Iterator[Array]:
    """Both ends of each principal axis along which the runs hardly vary."""
    count, width = coded.shape
    if width < 2 or count < width + 2 or (_two_level(coded) and count < 2 * width):  # few runs are thin by chance
        return
    spreads, axes = np.linalg.eigh(np.corrcoef(coded.T))
    for axis in axes.T[spreads < THIN] / coded.std(axis=0):
        yield from (axis / np.abs(axis).max(), -axis / np.abs(axis).max())


def _corner_cuts(coded: Array, components: BoolArray) -> Iterator[Array]:
    """Facets in three or more factors that cut off much of what independent columns would have reached."""
    count, width = coded.shape
    if not 3 <= width <= FEW_FACTORS or count > MOST_ROWS or _two_level(coded):
        return
    if not components.any() and np.abs(np.corrcoef(coded.T) - np.eye(width)).max() < 0.02:
        return  # a constraint would have left the columns correlated
    picks = (unit_points(2048, width) * count).astype(np.int64)
    shuffled = np.take_along_axis(np.sort(coded, axis=0), picks, axis=0)
    for subset in map(np.array, [range(width)] if width <= 5 else combinations(range(width), 3)):
        own = np.unique(coded[:, subset], axis=0)
        normals = _facets(own)
        normals = normals[(np.abs(normals) > 1e-9).sum(axis=1) > 2]
        beyond = shuffled[:, subset] @ normals.T > (own @ normals.T).max(axis=0) + 0.02
        while len(normals) and beyond.mean(axis=0).max() >= max(MISSED_RUNS / len(own), 0.02):
            facet = beyond.sum(axis=0).argmax()
            yield from _embedded(iter([normals[facet]]), subset, width)
            beyond &= ~beyond[:, [facet]]


def _two_level(coded: Array) -> bool:
    """Whether these are the runs of a two-level or definitive screening design, perhaps with centre points."""
    inner = np.abs(coded) < NEAR_CORNER
    return bool(inner[~inner.all(axis=1)].sum(axis=0).max() <= 2 * (coded.shape[1] > 3))


def _facets(points: Array) -> Array:
    """The outward normals of the convex hull; none where the points are flat."""
    from scipy.spatial import ConvexHull, QhullError

    try:
        normals = ConvexHull(points).equations[:, :-1]
    except QhullError:
        return np.empty((0, points.shape[1]))
    return np.asarray(normals[np.unique(normals.round(9) + 0.0, axis=0, return_index=True)[1]])


def _embedded(normals: Iterator[Array], columns: IntArray, width: int) -> Iterator[Array]:
    for normal in normals:
        whole = np.zeros(width)
        whole[columns] = normal
        yield whole
