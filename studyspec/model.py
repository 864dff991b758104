"""The one model matrix, for planning, fitting and prediction."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod

import numpy as np

from studyspec.arrays import Array
from studyspec.errors import DoeplanError
from studyspec.factors import Factor
from studyspec.terms import Term

INTERCEPT = "Intercept"
MOST_CELLS = 200_000_000


@dataclass(frozen=True, eq=False)
class Model:
    """Terms over a study's factors. Its columns are the intercept, if it has one, then each term's in turn."""

    factors: Mapping[str, Factor]
    terms: tuple[Term, ...]

    def with_terms(self, terms: Iterable[Term]) -> "Model":
        return Model(self.factors, tuple(terms))

    @cached_property
    def intercept(self) -> bool:
        """Mixture components sum to 1, so their linear terms take the intercept's place."""
        return not any(factor.mixture for factor in self.factors.values())

    @cached_property
    def slices(self) -> dict[Term, slice]:
        """Each term's columns."""
        widths = {name: factor.width for name, factor in self.factors.items()}
        slices, start = {}, int(self.intercept)
        for term in self.terms:
            slices[term] = slice(start, start := start + prod(widths[name] for name in term))
        return slices

    @property
    def width(self) -> int:
        return self.slices[self.terms[-1]].stop if self.terms else int(self.intercept)

    @cached_property
    def column_names(self) -> tuple[str, ...]:
        """As in "Intercept", "Time", "Time*Tool[T1]"."""
        parts = {
            name: [f"{name}[{level}]" for level in factor.levels[:-1]] if factor.categorical else [name]
            for name, factor in self.factors.items()
        }
        names = ["*".join(words) for term in self.terms for words in product(*(parts[name] for name in term))]
        return (INTERCEPT, *names) if self.intercept else tuple(names)

    def matrix(self, points: Array) -> Array:
        """The coded columns at `points`, which are runs by factors in natural units."""
        used = {name for term in self.terms for name in term}
        factors = enumerate(self.factors.items())
        return self.products({name: f.code(points[:, at]) for at, (name, f) in factors if name in used}, len(points))

    def products(self, coded: Mapping[str, Array], n_rows: int) -> Array:
        """The matrix from each factor's own columns, in column-major order."""
        if n_rows * self.width > MOST_CELLS:
            raise DoeplanError(
                f"{self.width:,} coefficients in {n_rows:,} rows are over the limit of {MOST_CELLS:,} cells. "
                "Use a smaller model, such as main, or fewer levels."
            )
        matrix = np.empty((n_rows, self.width), order="F")
        matrix[:, : int(self.intercept)] = 1
        for term, where in self.slices.items():
            columns = coded[term[0]]
            for name in term[1:]:
                if coded[name].shape[1] == 1:
                    columns = columns * coded[name]
                else:
                    columns = (columns[:, :, None] * coded[name][:, None, :]).reshape(n_rows, -1)
            matrix[:, where] = columns
        return matrix
