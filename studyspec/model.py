"""The one model matrix, for planning, fitting and prediction."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, product
from math import prod

import numpy as np

from studyspec.absorbing import CROWD, GroupColumns, Part
from studyspec.arrays import Array, IntArray
from studyspec.errors import DoeplanError
from studyspec.factors import Factor
from studyspec.terms import Term

INTERCEPT = "Intercept"
MOST_CELLS = 200_000_000
CACHED_CELLS = 2**14  # columns are multiplied so many cells at a time, to stay in the processor's cache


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

    def columns(self, terms: Iterable[Term]) -> IntArray:
        """Where these terms stand, in this order."""
        own = (self.slices[term] for term in terms)
        return np.array([column for where in own for column in range(where.start, where.stop)], dtype=np.int64)

    @cached_property
    def column_names(self) -> tuple[str, ...]:
        """As in "Intercept", "Time", "Time*Tool[T1]"."""
        parts = {
            name: [f"{name}[{level}]" for level in factor.levels[:-1]] if factor.categorical else [name]
            for name, factor in self.factors.items()
        }
        names = ["*".join(words) for term in self.terms for words in product(*(parts[name] for name in term))]
        return (INTERCEPT, *names) if self.intercept else tuple(names)

    @cached_property
    def first_atom(self) -> list[int]:
        """By factor, and one past the last. An atom is one coded column of one factor; atom 0 is the constant."""
        return list(accumulate((factor.width for factor in self.factors.values()), initial=1))

    @cached_property
    def atoms(self) -> IntArray:
        """By column, the atoms whose product it is, filled up with the constant."""
        own = {name: range(*self.first_atom[at : at + 2]) for at, name in enumerate(self.factors)}
        products = [()] * self.intercept + [
            each for term in self.terms for each in product(*map(own.__getitem__, term))
        ]
        order = max(map(len, self.terms), default=1)
        return np.array([each + (0,) * (order - len(each)) for each in products], dtype=np.int64).reshape(-1, order)

    @cached_property
    def crowded(self) -> list[str]:
        """The factors with very many labels that have a main effect and no other term."""
        wide = [name for name, factor in self.factors.items() if factor.width > CROWD]
        return [name for name in wide if [term for term in self.terms if name in term] == [(name,)]]

    def matrix(self, points: Array) -> Array:
        """The coded columns at `points`, which are runs by factors in natural units."""
        return self.products(self._coded(points), len(points))

    def parts(self, points: Array) -> list[Part]:
        """The same columns in parts, of which those of the `crowded` factors are not formed."""
        settings = dict(zip(self.factors, points.T, strict=True))
        crowds = {
            name: GroupColumns(settings[name].astype(np.int64), self.factors[name].width + 1) for name in self.crowded
        }
        return self.parts_from(self._uncrowded._coded(points), crowds, len(points))

    def parts_from(self, coded: Mapping[str, Array], crowds: Mapping[str, Part], n_rows: int) -> list[Part]:
        """The same from each factor's own columns."""
        rest, parts = self._uncrowded.products(coded, n_rows), list[Part]()
        for name in sorted(self.crowded, key=lambda name: self.slices[Term.of(name)].start):
            before, rest = np.hsplit(rest, [self.slices[Term.of(name)].start - sum(part.shape[1] for part in parts)])
            parts += [before, crowds[name]]
        return [*parts, rest]

    @property
    def _uncrowded(self) -> "Model":
        return self.with_terms(term for term in self.terms if term[0] not in self.crowded) if self.crowded else self

    def _coded(self, points: Array) -> dict[str, Array]:
        used = {name for term in self.terms for name in term}
        return {
            name: factor.code(points[:, at]) for at, (name, factor) in enumerate(self.factors.items()) if name in used
        }

    def products(self, coded: Mapping[str, Array], n_rows: int) -> Array:
        """The matrix from each factor's own columns, in column-major order."""
        if n_rows * self.width > MOST_CELLS:
            raise DoeplanError(
                f"{self.width:,} coefficients in {n_rows:,} rows are over the limit of {MOST_CELLS:,} cells. "
                "Use a smaller model, such as main, or fewer levels."
            )
        given = [self.first_atom[at : at + 2] for at, name in enumerate(self.factors) if name in coded]
        atoms = np.vstack([np.ones(n_rows), *(coded[name].T for name in self.factors if name in coded)])
        places = np.searchsorted([0, *(atom for ends in given for atom in range(*ends))], self.atoms)
        columns = np.empty((self.width, n_rows))
        count = CACHED_CELLS // max(n_rows, 1) + 1
        for start in range(0, self.width, count):
            part, (first, *others) = columns[start : start + count], places[start : start + count].T
            atoms.take(first, axis=0, out=part, mode="clip")
            for atom in filter(np.ndarray.any, others):
                part *= atoms[atom]
        return columns.T
