"""Which terms a set of runs can estimate, and which it cannot tell apart."""

from collections.abc import Iterable, Sequence

import numpy as np

from studyspec.arrays import Array
from studyspec.model import Model
from studyspec.terms import Term

RANK_TOLERANCE = 1e-9  # a column that keeps less of its length than this is a combination of the others


def new_directions(columns: Array, basis: Array) -> Array:
    """Orthonormal columns for what `columns` add to the orthonormal `basis`; fewer where they are dependent."""
    lengths = np.sqrt(np.einsum("ij,ij->j", columns, columns))
    rest = columns / np.maximum(lengths, RANK_TOLERANCE)
    for _ in range(2):  # the second pass removes the first one's rounding error
        rest = rest - basis @ (basis.T @ rest)
    if rest.shape[1] == 1:
        length = float(np.linalg.norm(rest))
        return np.asarray(rest / length if length > RANK_TOLERANCE else rest[:, :0])
    directions, sizes, _ = np.linalg.svd(rest, full_matrices=False)
    return np.asarray(directions[:, sizes > RANK_TOLERANCE])


def estimable_terms(model: Model, points: Array, nuisance: Array | None = None) -> tuple[Term, ...]:
    """The terms, taken in order, whose columns all add something to the nuisance columns and the terms before."""
    matrix = model.matrix(points)
    fixed = matrix[:, : int(model.intercept)]
    start = new_directions(fixed if nuisance is None else np.hstack([fixed, nuisance]), matrix[:, :0])
    rank, kept = start.shape[1], []
    basis = np.empty((len(points), min(len(points), rank + model.width)), order="F")
    basis[:, :rank] = start
    for term, where in model.slices.items():
        width = where.stop - where.start
        if rank + width <= len(points):
            added = new_directions(matrix[:, where], basis[:, :rank])
            if added.shape[1] == width:
                basis[:, rank : rank + width] = added
                rank += width
                kept.append(term)
    return tuple(kept)


def alias_chains(model: Model, points: Array, nuisance: Array | None = None) -> list[tuple[Term, ...]]:
    """Groups of terms that are one and the same effect in these runs, each group in the model's order.

    Terms with the same span take the same share of any vector, so a few fixed random vectors give each
    term a fingerprint, and no pair of terms is ever compared.
    """
    matrix = model.matrix(points)
    fixed = matrix[:, : int(model.intercept)]
    basis = new_directions(fixed if nuisance is None else np.hstack([fixed, nuisance]), matrix[:, :0])
    probes = np.random.default_rng(0).standard_normal((len(points), 3))
    prints = {}
    for term, where in model.slices.items():
        if (span := new_directions(matrix[:, where], basis)).size:
            prints[term] = np.linalg.norm(span.T @ probes, axis=0).tolist()
    groups: list[list[Term]] = []
    for term in sorted(prints, key=prints.__getitem__):
        if groups and max(abs(a - b) for a, b in zip(prints[term], prints[groups[-1][0]], strict=True)) < 1e-8:
            groups[-1].append(term)
        else:
            groups.append([term])
    order = {term: place for place, term in enumerate(model.terms)}
    chains = [tuple(sorted(group, key=order.__getitem__)) for group in groups if len(group) > 1]
    return sorted(chains, key=lambda chain: order[chain[0]])


def chain_name(term: Term, chains: Iterable[Sequence[Term]]) -> str:
    """ "A*B or C*D" for an aliased term, itself first; else its name."""
    chain = next((chain for chain in chains if term in chain), ())
    return " or ".join([term.name, *(other.name for other in chain if other != term)])
