"""What one response's runs can show and what they cannot tell apart, which is the same for every model."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from analysis.candidates import followers, inseparable_squares, nominal_points, not_free
from analysis.dataset import Dataset
from analysis.fitting.covariance import through
from analysis.fitting.fit import Fit
from analysis.fitting.linear.factorization import compress
from studyspec.absorbing import ModelMatrix, block_diagonal
from studyspec.aliasing import alias_chains, confounded_terms
from studyspec.arrays import Array, distinct_rows
from studyspec.model import Model
from studyspec.span import Span
from studyspec.terms import MOST_TERMS, Term, parse_model

MOST_ALIAS_CELLS = 3_000_000
MOST_TRIPLES = 35  # all those of 7 factors; of more, only those that best match what the candidates leave
SAMPLED = 5  # settings for each column, in finding out which triples can be estimated
WIDEST_TERM = 200  # columns; a wider term is neither formed as a triple nor cut to its estimable part


@dataclass(frozen=True, eq=False)
class Aliasing:
    """`open_ended` is for the default model, beyond which three-factor interactions are sought too."""

    data: Dataset
    open_ended: bool = False

    @cached_property
    def chains(self) -> list[tuple[Term, ...]]:
        """Among the candidates, the triples and all two-factor interactions, which act whether modelled or not."""
        data, factors = self.data, self.data.candidates.factors
        terms, (points, nuisance) = [*data.candidates.terms, *self.triples], self._settings
        columns = sum(factor.width for factor in factors.values())
        if (pairs := columns * (columns + 3) // 2) < MOST_TERMS and pairs * len(points) <= MOST_ALIAS_CELLS:
            steady = set(not_free(data.runs))
            terms += [term for term in parse_model("quadratic", factors, points) if steady.isdisjoint(term)]
        tied = followers(data.runs)  # no further runs could tell these from the factors that they follow
        terms = [term for term in dict.fromkeys(terms) if len(term) > 1 or term[0] not in tied]
        return alias_chains(data.candidates.with_terms(terms), points, nuisance)

    @cached_property
    def squares(self) -> tuple[Term, ...]:
        """Those that show curvature but cannot name its factor."""
        return inseparable_squares(self.data.runs)

    @cached_property
    def confounded(self) -> list[Term]:
        """The candidates that are wholly lost to the mean or the blocks."""
        return confounded_terms(self.data.candidates, *self._settings)

    @cached_property
    def triples(self) -> list[Term]:
        """The three-factor interactions that the runs can tell from the candidates and the blocks."""
        data, (points, nuisance) = self.data, self._settings
        if not (model := data.candidates.with_terms(self._likeliest_triples() if self._triple_factors else ())).terms:
            return []
        if len(points) > (ample := SAMPLED * (data.candidates.width + model.width + nuisance.width)):
            rows = np.random.default_rng(0).permutation(len(points))[:ample]  # what these can tell, all can
            points, nuisance = points[rows], nuisance.rows(rows)
        lower = data.candidates.with_terms([*data.candidates.terms, *self.squares]).parts(points)
        own = model.matrix(points)
        rest = Span(ModelMatrix.of([*lower, nuisance])).remainder(own)
        left = np.linalg.norm(rest, axis=0) > 1e-7 * np.linalg.norm(own, axis=0) + 1e-12
        return [term for term, at in model.slices.items() if left[at].any() and term not in data.candidates.slices]

    @property
    def n_unseen_triples(self) -> int:
        """How many were passed over for matching the results less well. They too were chances of a false finding."""
        return max(math.comb(len(self._triple_factors), 3) - MOST_TRIPLES, 0) if self.triples else 0

    @cached_property
    def _settings(self) -> tuple[Array, ModelMatrix]:
        """The distinct settings as they were planned, and their nuisance columns."""
        points, nuisance = nominal_points(self.data.runs), self.data.nuisance_columns
        groups = [nuisance.absorbed.index] if nuisance.absorbed else []
        rows = distinct_rows(np.column_stack([points, nuisance.plain, *groups]))[0]
        return points[rows], nuisance.rows(rows)

    @cached_property
    def _triple_factors(self) -> list[str]:
        """A mixture's components, or else all factors that varied, where the candidates hold products at all."""
        data, steady = self.data, not_free(self.data.runs)
        names = [name for name in data.runs.study.components or data.candidates.factors if name not in steady]
        products = any(len(term) > 1 for term in data.candidates.terms)
        columns = sum(data.candidates.factors[name].width for name in names)
        return names if self.open_ended and products and len(names) >= 3 and columns <= WIDEST_TERM else []

    def _likeliest_triples(self) -> list[Term]:
        data, names = self.data, self._triple_factors
        factors = data.candidates.factors
        picked: Iterable[tuple[str, ...]] = combinations(names, 3)
        if math.comb(len(names), 3) > MOST_TRIPLES:
            values, design = data.rough_results, data.all_columns
            if design.width > len(data) + len(names) ** 2 / 3:  # far too few runs for the candidates themselves
                return []
            rest = Span(design).remainder(values)
            coded = np.hstack([factors[name].code(data.runs.settings(name)) for name in names])
            coded = (coded - coded.mean(axis=0)) / np.maximum(coded.std(axis=0), 1e-300)
            match = np.array([((coded.T * (rest * column)) @ coded) ** 2 for column in coded.T])
            widths = np.array([factors[name].width for name in names])
            for axis in range(3):
                match = np.add.reduceat(match, widths.cumsum() - widths, axis=axis)
            places = np.array(list(combinations(range(len(names)), 3)))
            scores = match[tuple(places.T)] / widths[places].prod(axis=1)
            best = np.sort(np.argsort(-scores, kind="stable")[:MOST_TRIPLES])
            picked = (tuple(names[at] for at in own) for own in places[best].tolist())
        return [Term(own) for own in picked if math.prod(factors[name].width for name in own) <= WIDEST_TERM]


@dataclass(frozen=True, eq=False)
class EstimableModel(Model):
    """A model in which some terms have fewer columns: their own, times their `bases`."""

    bases: Mapping[Term, Array] = field(default_factory=dict)

    def with_terms(self, terms: Iterable[Term]) -> "EstimableModel":
        return replace(self, terms=tuple(terms))

    @cached_property
    def whole(self) -> Model:
        return Model(self.factors, self.terms)

    @cached_property
    def slices(self) -> dict[Term, slice]:
        slices, start = {}, int(self.intercept)
        for term, at in self.whole.slices.items():
            width = self.bases[term].shape[1] if term in self.bases else at.stop - at.start
            slices[term] = slice(start, start := start + width)
        return slices

    def products(self, coded: Mapping[str, Array], n_rows: int) -> Array:
        return np.asfortranarray(self.whole.products(coded, n_rows) @ self.spread(0))

    def spread(self, n_nuisance: int) -> Array:
        """The matrix from this model's coefficients to those of the whole terms, each followed by the blocks'."""
        own = [self.bases.get(term, at.stop - at.start) for term, at in self.whole.slices.items()]
        return block_diagonal([int(self.intercept), *own, n_nuisance])


def estimable_parts(data: Dataset) -> Dataset:
    """Cuts each candidate to what it adds to its parents and the blocks, where that is only a part of it.

    An empty cell of two labelled factors does that to their product, and so does a control that has no dose.
    """
    model, bases = data.candidates, {}
    for term, at in model.slices.items():
        if 1 < at.stop - at.start <= WIDEST_TERM and (len(term) > 1 or data.nuisance):
            lower = dict.fromkeys([*term.parents, *(older for parent in term.parents for older in parent.parents)])
            own = data.all_columns.take([at]).plain
            both = ModelMatrix.of([*model.with_terms(lower).parts(data.runs.points), data.nuisance_columns, own])
            known, own = np.hsplit(compress(both.condensed().columns), [-own.shape[1]])
            _, sizes, directions = np.linalg.svd(Span(known).remainder(own))
            if 0 < (rank := int((sizes > 1e-8 * np.linalg.norm(own)).sum())) < own.shape[1]:
                # The part that is orthogonal, over the runs, to the lost one: so the order of the labels is immaterial.
                products = own.T @ own + 1e-9 * np.eye(own.shape[1])
                bases[term] = np.linalg.svd(directions[rank:] @ products)[2][-rank:].T
    return replace(data, candidates=EstimableModel(model.factors, model.terms, bases)) if bases else data


def in_whole_terms(fit: Fit) -> Fit:
    """The same fit with every column of every term, as predictions and tables expect it."""
    if not isinstance(fit.model, EstimableModel):
        return fit
    spread, error = fit.model.spread(len(fit.coefficients) - fit.model.width), fit.variance_error
    return replace(
        fit,
        model=fit.model.whole,
        coefficients=spread @ fit.coefficients,
        covariance=through(fit.covariance, spread),
        variance_error=error and error.through(spread),
    )
