"""The terms over which the predictor averages, and the orthogonal polynomials in which its prior is stated.

Powers and products up to the sixth degree stand for any smooth surface, so the predictor stays a linear model that a
page or a spreadsheet can evaluate.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, product
from math import prod

import numpy as np

from studyspec.arrays import Array, IntArray, distinct_rows
from studyspec.factors import Factor
from studyspec.model import Model
from studyspec.terms import Term

MOST_COLUMNS = 250  # main effects and the terms that were found are kept beyond this
USUAL_DEGREE, HIGHEST_DEGREE = 4, 6  # past the first, a term is taken only where runs are plentiful
MIDDLE = 0.7  # a factor with no run in this central share of its span was tried at two settings only
LARGEST_GROWTH = 1e3  # of a coefficient, from an orthogonal polynomial to plain powers; more would cost precision
GRID = np.linspace(-1, 1, 129)[1::2]


def orthonormal_contrasts(n_levels: int) -> Array:
    """A column for each, as sum-to-zero coefficients. One variance for them all treats every level alike."""
    return np.asarray(np.linalg.qr(np.ones((n_levels, 1)), mode="complete")[0][:-1, 1:])


@dataclass(frozen=True, eq=False)
class Axis:
    """One factor as the runs tried it."""

    factor: Factor
    settings: Array
    bend: bool = False  # whether to allow for a curve between two settings

    @cached_property
    def _tried(self) -> Array:
        return np.unique(self.factor.code(self.settings))

    @cached_property
    def _span(self) -> tuple[float, float]:
        """The centre and half-width of the coded settings, with the stated range where a factor is free in it."""
        ends = self._tried if self.factor.mixture else np.r_[self._tried, -1, 1]
        return float(ends.max() + ends.min()) / 2, float(np.ptp(ends)) / 2 or 1.0

    @cached_property
    def highest_power(self) -> int:
        """Between two settings the line is straight, as everyone who plans such runs assumes."""
        if not np.ptp(self.settings):
            return 0
        if self.factor.categorical or not (self.bend or self._has_middle):
            return 1
        return int(min(HIGHEST_DEGREE, self.factor.n_settings - 1))

    @property
    def _has_middle(self) -> bool:
        low, high = self._tried[[0, -1]]
        return bool((np.abs(2 * self._tried - low - high) < MIDDLE * (high - low)).any())

    @cached_property
    def growth(self) -> float:
        centre, half = (0.0, 1.0) if self.factor.categorical else self._span
        return 1 + abs(centre) / half

    @cached_property
    def polynomials(self) -> Array:
        """Column j holds the j-th basis function, by the constant and the factor's powers or contrasts.

        They are orthogonal over the settings that were tried, so one that the runs cannot show is zero at every run:
        it widens the intervals between those settings, and does not bend the prediction.
        """
        if self.factor.categorical:
            levels = len(self.factor.levels)
            table = np.eye(levels)
            table[1:, 1:] = orthonormal_contrasts(levels) * np.sqrt(levels / (levels - 1))
            return table
        centre, half = self._span
        tried, size = (self._tried - centre) / half, HIGHEST_DEGREE + 1
        nearest = tried[np.searchsorted((tried[1:] + tried[:-1]) / 2, GRID)]
        even = np.vander(GRID, size, increasing=True)
        table = np.linalg.inv(np.linalg.qr(np.vstack([np.vander(nearest, size, increasing=True), even / 100]), "r"))
        table *= np.sign(table.diagonal()) / np.sqrt(np.square(even @ table).mean(axis=0))
        shift = np.eye(size)  # from powers of (x − centre) / half to powers of x
        for power in range(1, size):
            shift[:, power] = (np.roll(shift[:, power - 1], 1) - centre * shift[:, power - 1]) / half
        return np.asarray(shift @ table)

    def coded_at(self, unit: Array) -> Array:
        """The factor's columns at these quantiles of its span, or of its labels in alphabetical order."""
        if self.factor.categorical:
            alphabetical = np.argsort(self.factor.levels).astype(float)
            return self.factor.code(alphabetical[(unit * len(alphabetical)).astype(np.int64)])
        centre, half = self._span
        return (centre + half * (2 * unit - 1))[:, None]


@dataclass(frozen=True, eq=False)
class Basis:
    """A model's columns, less the intercept, recombined into products of each factor's orthogonal polynomials."""

    axes: Mapping[str, Axis]  # by name in alphabetical order, so that the order of a table's columns has no say
    model: Model

    @classmethod
    def of(
        cls,
        candidates: Model,
        points: Array,
        found: Iterable[Term],
        clear: Collection[Term],
        grow: bool,
        bend: bool = False,
    ) -> "Basis":
        """The terms `found` with, if it may `grow`, as many more as fit; else with the candidates."""
        factors = candidates.factors
        axes = {
            name: Axis(factors[name], settings, bend) for name, settings in sorted(zip(factors, points.T, strict=True))
        }
        terms = {tuple(sorted(term)) for term in (*found, *(() if grow else candidates.terms))}
        if grow:
            terms = _grown(axes, terms, {name for term in clear for name in term}, len(distinct_rows(points)[0]))
        order = list(factors).index
        listed = (Term(sorted(term, key=order)) for term in sorted(terms, key=lambda term: (len(term), term)))
        return cls(axes, candidates.with_terms(listed))

    @cached_property
    def powers(self) -> IntArray:
        """Terms by factors."""
        place = {name: column for column, name in enumerate(self.axes)}
        powers = np.zeros((len(self.model.terms), len(place)), dtype=np.int64)
        for row, term in enumerate(self.model.terms):
            for name in term:
                powers[row, place[name]] += 1
        return powers

    @cached_property
    def widths(self) -> IntArray:
        return np.array([where.stop - where.start for where in self.model.slices.values()], dtype=np.int64)

    @cached_property
    def conversion(self) -> Array:
        """The model's coefficients, a row each, from those of the basis functions."""
        factors, start = self.model.factors, int(self.model.intercept)
        labelled = [name for name, factor in factors.items() if factor.categorical]
        index = dict(zip(self.axes, self.powers.repeat(self.widths, axis=0).T, strict=True))
        for term, where in self.model.slices.items():
            if names := [name for name in labelled if name in term]:
                contrasts = np.array(list(product(*(range(factors[name].width) for name in names))))
                for name, own in zip(names, contrasts.T, strict=True):
                    index[name][where.start - start : where.stop - start] += own
        conversion = np.ones((self.model.width - start,) * 2)
        for name, axis in self.axes.items():
            if name not in labelled or index[name].any():
                own = index[name].clip(max=len(axis.polynomials) - 1)
                conversion *= axis.polynomials[own][:, own]
        return np.vstack([np.zeros((start, len(conversion))), conversion])

    def square(self, coefficients: Array) -> Array:
        """The square of a surface in this basis, less its own line and scaled to the surface's SD.

        A multiple of it is the first correction for a response that is additive on another scale (Tukey 1949).
        """
        sample, inverse = self._projection
        surface = sample @ coefficients
        bend = surface**2 - surface * (surface**3).sum() / max(surface @ surface, 1e-300)
        return np.asarray(inverse @ (bend @ sample) * surface.std() / max(bend.std(), 1e-300))

    @cached_property
    def _projection(self) -> tuple[Array, Array]:
        count = 200 + 2 * min(self.model.width, MOST_COLUMNS)
        unit = np.random.default_rng(0).random((len(self.axes), count))
        axes = compress(zip(self.axes.items(), unit, strict=True), self.powers.sum(axis=0))
        coded = {name: axis.coded_at(own) for (name, axis), own in axes}
        sample = self.model.products(coded, count) @ self.conversion
        sample -= sample.mean(axis=0)
        ridge = np.diag(0.03 * count / self.widths.repeat(self.widths))
        return sample, np.asarray(np.linalg.inv(sample.T @ sample + ridge), dtype=float)


def _grown(
    axes: Mapping[str, Axis], found: set[tuple[str, ...]], active: Collection[str], n_settings: int
) -> set[tuple[str, ...]]:
    """The main effects, `found` with their parents, and then the likeliest terms beforehand, as far as they fit.

    Terms that are alike beforehand are taken all together or not at all.
    """

    def rarity(term: tuple[str, ...]) -> tuple[int, int]:
        return 3 * len(term) + 2 * len(set(term).difference(active)), len(set(term))

    def parents(term: tuple[str, ...]) -> set[tuple[str, ...]]:
        return set(Term(term).parents)

    def width(terms: Iterable[tuple[str, ...]]) -> int:
        return sum(prod(axes[name].factor.width for name in term) for term in terms)

    def offer(terms: Iterable[tuple[str, ...]]) -> None:
        for term in {tuple(sorted((*term, name))) for term in terms for name in varied} - seen:
            seen.add(term)
            fits = len(term) <= HIGHEST_DEGREE and all(term.count(name) <= axes[name].highest_power for name in term)
            if fits and (len(term) == 2 or prod(axes[name].growth for name in term) <= LARGEST_GROWTH):
                waiting.setdefault(rarity(term), []).append(term)

    varied = [name for name, axis in axes.items() if axis.highest_power]
    kept, new = set[tuple[str, ...]](), found | {(name,) for name in varied}
    while new:
        kept |= new
        new = {parent for term in new for parent in parents(term)} - kept
    waiting: dict[tuple[int, int], list[tuple[str, ...]]] = {}
    seen, room = set(kept), MOST_COLUMNS - width(kept)
    offer(kept)
    while waiting and room > 0:
        alike = [term for term in waiting.pop(min(waiting)) if parents(term) <= kept]
        needed, unusual = width(alike), any(len(term) > USUAL_DEGREE for term in alike)
        if needed <= room - unusual * max(MOST_COLUMNS - 2 * n_settings, 0):
            kept.update(alike)
            room -= needed
            offer(alike)
    return kept
