"""Model matrices in which many blocks, or the many labels of one factor, take no columns.

Least squares on such a grouping alone is a mean for each group, and the other coefficients are those of what it leaves
of their columns (Frisch and Waugh 1933). Time and memory so stay linear in the groups.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from studyspec.arrays import Array, IntArray
from studyspec.groups import compact, linked

CROWD = 250  # a grouping with more columns than this is absorbed
RANK_TOLERANCE = 1e-9  # a column that keeps less of its length than this is a combination of the others


@dataclass(frozen=True, eq=False)
class GroupColumns:
    """The sum-to-zero columns of a grouping, which are formed only where NumPy asks for an array.

    Attributes:
        index: Each row's group.
        weights: Of the rows, in least squares; equal unless given.
        ridge: A penalty on the square of each group's effect.
    """

    index: IntArray
    n_groups: int
    weights: Array | None = None
    ridge: float = 0.0

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.index), self.n_groups - 1

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        index = self.index[..., None]
        return np.asarray(np.subtract(index == np.arange(self.n_groups - 1), index == self.n_groups - 1, dtype=float))

    def __matmul__(self, coefficients: Array) -> Array:
        return np.asarray(with_last(coefficients)[self.index])

    @property
    def sparse(self) -> Array:
        last = np.arange(self.n_groups - 1)
        coding = _sparse(np.repeat([1.0, -1.0], len(last)), np.r_[last, 0 * last + len(last)], np.r_[last, last])
        return coding[self.index]

    @cached_property
    def sizes(self) -> Array:
        return np.asarray(np.bincount(self.index, self.weights, self.n_groups) + self.ridge, dtype=float)

    @property
    def leverage(self) -> Array:
        """Of each row in an unweighted fit of these columns alone."""
        errors = 1 / self.sizes
        return np.asarray((errors - errors**2 / errors.sum())[self.index])

    def coefficients(self, columns: Array) -> Array:
        """Of the least-squares fit of each column, or of one vector, on these."""
        means, errors = self._means(columns), 1 / self.sizes
        return np.asarray(means - np.multiply.outer(errors / errors.sum(), means.sum(axis=0)))[:-1]

    def remainder(self, columns: Array) -> Array:
        """What that fit leaves: exactly nothing of a column that it follows up to rounding."""
        return _cleared(columns - self @ self.coefficients(columns), columns)

    def stand_ins(self, columns: Array) -> Array:
        """Orthonormal combinations of these columns, no more than there are other `columns`, that fit those alike."""
        roots = np.sqrt(self.sizes)[:, None]
        axes = np.linalg.qr(np.hstack([1 / roots, self._means(columns) * roots]))[0][:, 1:]
        return np.asarray((axes / roots)[self.index])

    def _means(self, columns: Array) -> Array:
        shares = (1 if self.weights is None else self.weights) / self.sizes[self.index]
        return _sparse(shares, self.index, np.arange(len(self.index))) @ columns


Part = Array | GroupColumns


def with_last(coefficients: Array) -> Array:
    """Each group's effect, from the coefficients of sum-to-zero columns."""
    return np.concatenate([coefficients, -coefficients.sum(axis=0, keepdims=True)])


def group_columns(index: IntArray, n_groups: int) -> Part:
    """A plain array, unless the groups are a crowd."""
    columns = GroupColumns(index, n_groups)
    return columns if columns.shape[1] > CROWD else np.asarray(columns)


@dataclass(frozen=True, eq=False)
class Condensed:
    """A `ModelMatrix` with stand-ins for its absorbed columns. Among any of its parts, least squares gives the same
    sums of squares and the same other coefficients; only the rank is short by `hidden` where the stand-ins are in."""

    columns: Array
    stop: int  # where the absorbed columns ended
    hidden: int

    def at(self, part: slice) -> slice:
        """Where these columns of the whole matrix now stand."""
        return _shifted(part, self.stop, self.hidden) if self.hidden else part


@dataclass(frozen=True, eq=False)
class ModelMatrix:
    """The `plain` columns, with those of an `absorbed` grouping standing before the one at `start`."""

    plain: Array
    absorbed: GroupColumns | None = None
    start: int = 0

    @classmethod
    def of(cls, parts: Iterable["Part | ModelMatrix"]) -> "ModelMatrix":
        """The parts side by side. Of the groupings that have rows in every group, the largest is absorbed."""
        own = [each for part in parts for each in (part.parts if isinstance(part, ModelMatrix) else [part])]
        crowds = {at: part for at, part in enumerate(own) if isinstance(part, GroupColumns) and part.sizes.all()}
        if not crowds:
            return cls(np.hstack(own) if len(own) > 1 else np.asarray(own[0]))
        at = max(crowds, key=lambda at: crowds[at].n_groups)
        plain = np.hstack([np.empty((own[at].shape[0], 0)), *own[:at], *own[at + 1 :]])
        return cls(plain, crowds[at], sum(part.shape[1] for part in own[:at]))

    @property
    def parts(self) -> list[Part]:
        if self.absorbed is None:
            return [self.plain]
        return [self.plain[:, : self.start], self.absorbed, self.plain[:, self.start :]]

    @property
    def where(self) -> slice:
        """The absorbed columns."""
        return slice(self.start, self.start + (self.absorbed.shape[1] if self.absorbed else 0))

    @property
    def width(self) -> int:
        return int(self.plain.shape[1] + self.where.stop - self.where.start)

    @property
    def within(self) -> Array:
        """What the absorbed columns leave of the plain ones."""
        return self.absorbed.remainder(self.plain) if self.absorbed else self.plain

    def __matmul__(self, coefficients: Array) -> Array:
        if self.absorbed is None:
            return self.plain @ coefficients
        return self.plain @ np.delete(coefficients, self.where, axis=0) + self.absorbed @ coefficients[self.where]

    def completed(self, coefficients: Array, results: Array | float = 0.0) -> Array:
        """The plain columns' coefficients, with the absorbed ones' that best fit what those leave of the results."""
        if self.absorbed is None:
            return coefficients
        own = self.absorbed.coefficients(results - self.plain @ coefficients)
        return np.concatenate([coefficients[: self.start], own, coefficients[self.start :]])

    def take(self, parts: Sequence[slice]) -> "ModelMatrix":
        """These runs of columns. The absorbed ones are one such run, or are left out."""
        plain = [range(own.start, own.stop) for own in map(self.plain_at, parts)]
        columns = self.plain[:, [at for part in plain for at in part]]
        if self.absorbed is None or self.where not in parts:
            return ModelMatrix(columns)
        return ModelMatrix(columns, self.absorbed, sum(map(len, plain[: parts.index(self.where)])))

    def plain_at(self, part: slice) -> slice:
        """Where these columns stand among the plain ones."""
        return _shifted(part, self.where.stop, self.where.stop - self.start) if self.absorbed else part

    def rows(self, rows: IntArray) -> "ModelMatrix":
        """These rows, with the groups that they use."""
        if self.absorbed is None:
            return ModelMatrix(self.plain[rows])
        index = compact(self.absorbed.index[rows])
        return replace(self, plain=self.plain[rows], absorbed=GroupColumns(index, int(index.max()) + 1))

    def condensed(self) -> Condensed:
        if self.absorbed is None:
            return Condensed(self.plain, 0, 0)
        own = self.absorbed.stand_ins(self.plain if self.plain.size else np.ones((len(self.plain), 1)))
        before, _, after = self.parts
        return Condensed(np.hstack([before, own, after]), self.where.stop, self.absorbed.shape[1] - own.shape[1])


def beyond_groups(groupings: tuple[IntArray, IntArray], columns: Array) -> tuple[Array, int]:
    """What a shift for each group of two groupings leaves of the columns, and the rank of those shifts.

    By iteration, which takes about as many rounds as the longest chain of shared groups has links.
    """
    from scipy.sparse.linalg import lsqr

    count, (first, second) = len(columns), groupings
    places = np.r_[first, second + first.max() + 1]
    shifts = _sparse(1 / np.sqrt(np.bincount(places)[places]), np.tile(np.arange(count), 2), places)
    fits = [shifts @ lsqr(shifts, column, atol=1e-15, btol=1e-15, conlim=0)[0] for column in columns.T]
    return _cleared(columns - np.column_stack(fits), columns), shifts.shape[1] - int(linked(groupings, count).max()) - 1


def side_by_side(parts: Sequence[Part]) -> Array:
    """One matrix for products, which is sparse where a part is a crowd or is sparse itself."""
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.hstack(parts) if len(parts) > 1 else np.asarray(parts[0])
    from scipy.sparse import csr_array, hstack

    own = [csr_array(part.sparse if isinstance(part, GroupColumns) else part) for part in parts]
    return cast("Array", hstack(own, format="csr"))


def placed(entries: Array, rows: IntArray, columns: IntArray, shape: tuple[int, int]) -> Array:
    """A matrix for products with these entries, which is sparse where it is as wide as a crowd."""
    if shape[1] > CROWD:
        return _sparse(entries, rows, columns, shape)
    matrix = np.zeros(shape)
    matrix[rows, columns] = entries
    return matrix


def block_diagonal(blocks: Sequence[Array | int]) -> Array:
    """The same, of these blocks, where a number stands for an identity of that size."""
    entries, rows, columns, (height, width) = [], [], [], (0, 0)
    for block in blocks:
        down, across = (np.arange(block),) * 2 if isinstance(block, int) else block.nonzero()
        entries.append(np.ones(block) if isinstance(block, int) else block[down, across])
        rows.append(height + down)
        columns.append(width + across)
        height, width = np.add((height, width), block if isinstance(block, int) else block.shape).tolist()
    return placed(np.concatenate(entries), np.concatenate(rows), np.concatenate(columns), (height, width))


def dense(matrix: Array) -> Array:
    """A plain array from a matrix that may be sparse."""
    return cast("Array", matrix.toarray() if hasattr(matrix, "toarray") else np.asarray(matrix))


def _sparse(entries: Array, rows: IntArray, columns: IntArray, shape: tuple[int, int] | None = None) -> Array:
    from scipy.sparse import csr_array

    return cast("Array", csr_array((entries, (rows, columns)), shape=shape))


def _shifted(part: slice, stop: int, by: int) -> slice:
    return slice(*(end - by * (end >= stop) for end in (part.start, part.stop)))


def _cleared(rest: Array, columns: Array) -> Array:
    return np.asarray(rest * (np.linalg.norm(rest, axis=0) > RANK_TOLERANCE * np.linalg.norm(columns, axis=0)))
