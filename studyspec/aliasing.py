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
    start = _fixed_basis(model, len(points), nuisance)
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


def confounded_terms(model: Model, points: Array, nuisance: Array | None = None) -> list[Term]:
    """The terms that are wholly lost to the mean and the nuisance columns."""
    prints = _fingerprints(model, points, nuisance)
    return [term for term in model.terms if term not in prints]


def chain_name(term: Term, chains: Iterable[Sequence[Term]]) -> str:
    """ "A*B or C*D" for an aliased term, itself first; else its name."""
    chain = next((chain for chain in chains if term in chain), ())
    return " or ".join([term.name, *(other.name for other in chain if other != term)])


def _fixed_basis(model: Model, n_rows: int, nuisance: Array | None) -> Array:
    mean = np.ones((n_rows, int(model.intercept)))
    return new_directions(mean if nuisance is None else np.hstack([mean, nuisance]), mean[:, :0])


def _fingerprints(model: Model, points: Array, nuisance: Array | None) -> dict[Term, list[float]]:
    """How much of each probe lies in each term's span. A term with no span of its own has none."""
    matrix, basis = model.matrix(points), _fixed_basis(model, len(points), nuisance)
    probes = np.random.default_rng(0).standard_normal((len(points), 3))
    rest = matrix - basis @ (basis.T @ matrix)
    lengths = np.linalg.norm(rest, axis=0)
    own = lengths > RANK_TOLERANCE * np.maximum(np.linalg.norm(matrix, axis=0), RANK_TOLERANCE)
    single = (np.abs(probes.T @ rest) / np.where(own, lengths, 1)).T.tolist()
    prints = {}
    for term, where in model.slices.items():
        if where.stop - where.start == 1:
            if own[where.start]:
                prints[term] = single[where.start]
        elif (span := new_directions(matrix[:, where], basis)).size:
            prints[term] = np.linalg.norm(span.T @ probes, axis=0).tolist()
    return prints
