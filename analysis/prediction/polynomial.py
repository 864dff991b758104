"""A model's columns as a list of products, which is quick to evaluate however many terms there are."""

from collections.abc import Callable, Collection, Sequence
from itertools import accumulate, product

import numpy as np

from studyspec.absorbing import CROWD, dense, placed, with_last
from studyspec.arrays import Array, IntArray
from studyspec.model import Model
from studyspec.terms import Term

Product = tuple[tuple[int, int], ...]  # the (factor, contrast) pairs that are multiplied; none for the intercept
LEFT_OUT = -1  # in place of a crowded factor's label


class Polynomial:
    """Each column is split into a head and a tail. Few of those differ, so most of the work is one matrix product.

    Arrays of `coded` settings have a row of ones, a row for each factor's contrast, and a column for each point.
    A factor with a crowd of labels has one row, of their places, by which its effects are looked up.
    """

    def __init__(self, model: Model) -> None:
        self.model, factors = model, list(model.factors.values())
        contrasts = {name: [(at, c) for c in range(factors[at].width)] for at, name in enumerate(model.factors)}
        self.products: list[Product] = [()] * model.intercept
        self.products += [own for term in model.terms for own in product(*(contrasts[name] for name in term))]
        joined = {name for term in model.terms if len(term) > 1 for name in term}
        self._crowds = [at for at, name in enumerate(model.factors) if factors[at].width > CROWD and name not in joined]
        widths = (1 if at in self._crowds else factor.width for at, factor in enumerate(factors))
        self._starts = list(accumulate(widths, initial=1))
        self._looked_up = {
            self._starts[[*model.factors].index(name)]: model.slices[Term.of(name)] for name in model.crowded
        }
        self._formed = [at for at, own in enumerate(self.products) if not own or own[0][0] not in self._crowds]
        formed = [self.products[at] for at in self._formed]
        self._heads, self._head = self._distinct([own[: (len(own) + 1) // 2] for own in formed])
        self._tails, self._tail = self._distinct([own[(len(own) + 1) // 2 :] for own in formed])
        special = [factor.categorical or factor.transform is not None for factor in factors]
        self._factors, self._special = factors, np.flatnonzero(special).tolist()
        self._plain = np.flatnonzero(np.logical_not(special))
        self._plain_rows = np.array(self._starts)[self._plain]
        scalings = np.reshape([factor.scaling for factor in factors], (-1, 2))
        self._centres, self._halves = scalings[self._plain].T[..., None]

    def rows_of(self, column: int) -> slice:
        """Where one factor stands among the coded rows."""
        return slice(self._starts[column], self._starts[column + 1])

    def code(self, column: int, values: Array) -> Array:
        """One factor's coded rows."""
        return values[None] if column in self._crowds else self._factors[column].code(values).T

    def coded(self, points: Array, leaving: Collection[str] = ()) -> Array:
        """The factors in `leaving` are coded as 1, which leaves their part out of every product."""
        coded = np.ones((self._starts[-1], len(points)))
        coded[self._plain_rows] = (points.T[self._plain] - self._centres) / self._halves
        left = [at for at, name in enumerate(self.model.factors) if name in leaving] if leaving else []
        for column in self._special:
            if column not in left:
                coded[self.rows_of(column)] = self.code(column, points[:, column])
        for column in left:
            coded[self.rows_of(column)] = LEFT_OUT if column in self._crowds else 1
        return coded

    def columns(self, coded: Array) -> Array:
        """The model matrix, with a row for each point."""
        return dense(self.weights(coded))

    def weights(self, coded: Array) -> Array:
        """The same for products, which is sparse where a factor is crowded."""
        formed = self._formed_columns(coded)
        if not self._looked_up:
            return formed
        rows, columns = np.indices(formed.shape).reshape(2, -1)
        entries = [(formed.ravel(), rows, np.array(self._formed)[columns])]
        for row, where in self._looked_up.items():
            labels, own = coded[row].astype(np.int64), np.arange(where.start, where.stop)
            single = (labels != LEFT_OUT) & (labels < len(own))
            entries.append((np.ones(single.sum()), np.flatnonzero(single), own[labels[single]]))
            rows = np.flatnonzero(~single).repeat(len(own))
            entries.append((np.where(labels[rows] == LEFT_OUT, 1.0, -1.0), rows, np.tile(own, (~single).sum())))
        values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        return placed(values, rows, columns, (len(formed), len(self.products)))

    def times(self, coefficients: Array) -> Callable[[Array], Array]:
        """The function from coded settings to `columns(coded) @ coefficients`, for a matrix of coefficients."""
        formed = self._formed_times(coefficients[self._formed])
        effects = {
            row: np.vstack([with_last(coefficients[where]), coefficients[where].sum(axis=0)])
            for row, where in self._looked_up.items()
        }
        return lambda coded: sum((own[coded[row].astype(np.int64)] for row, own in effects.items()), formed(coded))

    def _formed_columns(self, coded: Array) -> Array:
        return np.asarray((_multiplied(coded, self._heads)[self._head] * _multiplied(coded, self._tails)[self._tail]).T)

    def _formed_times(self, coefficients: Array) -> Callable[[Array], Array]:
        count, heads, tails = coefficients.shape[1], self._heads.shape[1], self._tails.shape[1]
        if count * tails > len(coefficients):
            return lambda coded: self._formed_columns(coded) @ coefficients
        table = np.zeros((count, tails, heads))
        table[:, self._tail, self._head] = coefficients.T

        def values(coded: Array) -> Array:
            sums = (table.reshape(-1, heads) @ _multiplied(coded, self._heads)).reshape(count, tails, -1)
            return np.asarray(np.einsum("ctn,tn->cn", sums, _multiplied(coded, self._tails)).T)

        return values

    def _distinct(self, products: Sequence[Product]) -> tuple[IntArray, IntArray]:
        """The coded rows of each distinct product, padded with the row of ones, and which of them each product is."""
        places: dict[Product, int] = {}
        which = np.array([places.setdefault(own, len(places)) for own in products], dtype=np.int64)
        rows = np.zeros((max([1, *map(len, places)]), len(places)), dtype=np.int64)
        for own, place in places.items():
            rows[: len(own), place] = [self._starts[factor] + contrast for factor, contrast in own]
        return rows, which


def _multiplied(coded: Array, rows: IntArray) -> Array:
    values: Array = coded[rows[0]]
    for further in rows[1:]:
        values *= coded[further]
    return values
