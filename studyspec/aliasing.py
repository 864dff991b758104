"""Which terms a set of runs can estimate, and which it cannot tell apart."""

from collections.abc import Iterable, Sequence

import numpy as np

from studyspec.absorbing import ModelMatrix
from studyspec.arrays import Array
from studyspec.model import Model
from studyspec.span import MANY, RANK_TOLERANCE, Span, directions, sound_root
from studyspec.terms import Term

Nuisance = Array | ModelMatrix | None


def estimable_terms(model: Model, points: Array, nuisance: Nuisance = None) -> tuple[Term, ...]:
    """The terms, taken in order, whose columns all add something to the nuisance columns and the terms before."""
    every = ModelMatrix.of([*model.parts(points), *_given(nuisance)]).condensed()
    if every.columns.shape[1] >= MANY and sound_root(every.columns) is not None:
        return tuple(model.slices)
    matrix, fixed = np.hsplit(every.columns, [every.at(slice(0, model.width)).stop])
    span, rank, kept = Span(np.hstack([matrix[:, : int(model.intercept)], fixed])), 0, []
    rest, room = span.beyond(matrix), len(points) - span.rank
    basis = np.empty((len(points), min(room, matrix.shape[1])), order="F")
    for term, where in zip(model.slices, map(every.at, model.slices.values()), strict=True):
        width = where.stop - where.start
        if rank + width <= room:
            added = directions(rest[:, where], basis[:, :rank])
            if added.shape[1] == width:
                basis[:, rank : rank + width] = added
                rank += width
                kept.append(term)
    return tuple(kept)


def alias_chains(model: Model, points: Array, nuisance: Nuisance = None) -> list[tuple[Term, ...]]:
    """Groups of terms that are one and the same effect in these runs, each group in the model's order.

    Terms with the same span take the same share of any vector, so a few fixed random vectors give each
    term a fingerprint, and no pair of terms is ever compared.
    """
    prints = _fingerprints(model, points, nuisance)
    groups: list[list[Term]] = []
    for term in sorted(prints, key=prints.__getitem__):
        if groups and max(abs(a - b) for a, b in zip(prints[term], prints[groups[-1][0]], strict=True)) < 1e-8:
            groups[-1].append(term)
        else:
            groups.append([term])
    order = {term: place for place, term in enumerate(model.terms)}
    chains = [tuple(sorted(group, key=order.__getitem__)) for group in groups if len(group) > 1]
    return sorted(chains, key=lambda chain: order[chain[0]])


def confounded_terms(model: Model, points: Array, nuisance: Nuisance = None) -> list[Term]:
    """The terms that are wholly lost to the mean and the nuisance columns."""
    prints = _fingerprints(model, points, nuisance)
    return [term for term in model.terms if term not in prints]


def chain_name(term: Term, chains: Iterable[Sequence[Term]]) -> str:
    """ "A*B or C*D" for an aliased term, itself first; else its name."""
    chain = next((chain for chain in chains if term in chain), ())
    return " or ".join([term.name, *(other.name for other in chain if other != term)])


def _given(nuisance: Nuisance) -> list[Array | ModelMatrix]:
    return [] if nuisance is None else [nuisance]


def _fingerprints(model: Model, points: Array, nuisance: Nuisance) -> dict[Term, list[float]]:
    """How much of each probe lies in each term's span. A term with no span of its own has none."""
    span = Span(ModelMatrix.of([np.ones((len(points), int(model.intercept))), *_given(nuisance)]))
    probes = np.random.default_rng(0).standard_normal((len(points), 3))
    probes, prints = span.remainder(probes), {}
    narrow = model.with_terms(term for term, where in model.slices.items() if where.stop - where.start < MANY)
    rest = span.beyond(narrow.matrix(points))
    lengths = np.linalg.norm(rest, axis=0)
    single = (np.abs(probes.T @ rest) / np.maximum(lengths, RANK_TOLERANCE)).T.tolist()
    for term in model.terms:
        if (where := narrow.slices.get(term)) is None:
            wider = Span(ModelMatrix.of([*model.with_terms([term]).parts(points), *_given(nuisance)]))
            if wider.rank > span.rank:
                prints[term] = np.linalg.norm(probes - wider.remainder(probes), axis=0).tolist()
        elif where.stop - where.start == 1:
            if lengths[where.start] > RANK_TOLERANCE:
                prints[term] = single[where.start]
        elif (axes := directions(rest[:, where], rest[:, :0])).size:
            prints[term] = np.linalg.norm(axes.T @ probes, axis=0).tolist()
    return prints
