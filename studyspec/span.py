"""The span of some columns, to be projected out of others. Many labels or blocks cost little more than a few."""

from typing import cast

import numpy as np

from studyspec.absorbing import RANK_TOLERANCE as RANK_TOLERANCE
from studyspec.absorbing import ModelMatrix
from studyspec.arrays import Array

LEAST_CONDITION = 1e-3  # cross-products square the condition number: this keeps ten digits
MANY = 32  # columns, from which on cross-products beat an orthogonal factorization
SPARSE_WIDTH, SPARSE_SHARE = 300, 0.05  # from so many columns with so few entries, sparse products are the quicker


class Span:
    """Many columns are kept as they are, beside the Cholesky factor of their cross-products. Few columns, far more
    than the rows, and those that are nearly but not quite dependent, are replaced by an orthonormal basis.

    Attributes:
        rank: How many of the columns are independent.
    """

    def __init__(self, columns: Array | ModelMatrix) -> None:
        self._absorbed = columns.absorbed if isinstance(columns, ModelMatrix) else None
        columns = columns.within if isinstance(columns, ModelMatrix) else columns
        self._root: Array | None = None
        if not MANY <= columns.shape[1] <= 2 * len(columns) or not self._factor(columns):
            self._root, self._basis = None, new_directions(columns, columns[:, :0])
        self.rank = int(self._basis.shape[1]) + (self._absorbed.shape[1] if self._absorbed else 0)

    def remainder(self, columns: Array) -> Array:
        """What is left of these columns, or of one vector, outside the span."""
        if self._absorbed:
            columns = self._absorbed.remainder(columns)
        for _ in range(2):  # the second pass removes the first one's rounding error
            shares = self._basis.T @ columns
            if self._root is not None:
                from scipy.linalg import cho_solve

                shares = cho_solve((self._root, False), shares, check_finite=False)
            columns = columns - self._basis @ shares
        return columns

    def beyond(self, columns: Array) -> Array:
        """The `remainder` of each column, as a share of that column's length."""
        return self.remainder(_of_unit_length(columns))

    def _factor(self, columns: Array) -> bool:
        """Whether some of the columns are plainly independent, and plainly give all the others."""
        from scipy.linalg import lapack

        products = cross_products(basis := for_products(columns))
        self._basis, self._root = basis, root_of(products)
        if self._root is not None:
            return True
        scale = 1 / np.maximum(np.sqrt(products.diagonal()), RANK_TOLERANCE)
        _, order, rank, _ = lapack.dpstrf(products * scale * scale[:, None], tol=LEAST_CONDITION**2)
        kept, others = np.split(order - 1, [rank])
        self._basis, self._root = basis[:, kept], root_of(products[np.ix_(kept, kept)]) if rank else None
        rest = columns[:, others[products.diagonal()[others] > 0]]
        return self._root is not None and bool((np.linalg.norm(self.beyond(rest), axis=0) <= RANK_TOLERANCE).all())


def new_directions(columns: Array, basis: Array) -> Array:
    """Orthonormal columns for what `columns` add to the orthonormal `basis`; fewer where they are dependent."""
    return directions(_of_unit_length(columns), basis)


def directions(rest: Array, basis: Array) -> Array:
    """The same for columns that are scaled already, as `Span.beyond` gives them."""
    for _ in range(2):  # the second pass removes the first one's rounding error
        rest = rest - basis @ (basis.T @ rest)
    if rest.shape[1] == 1:
        length = float(np.linalg.norm(rest))
        return np.asarray(rest / length if length > RANK_TOLERANCE else rest[:, :0])
    axes, sizes, _ = np.linalg.svd(rest, full_matrices=False)
    return np.asarray(axes[:, sizes > RANK_TOLERANCE])


def for_products(columns: Array) -> Array:
    """The same columns, as a sparse matrix if they are many and mostly zero, as those of labels and blocks are."""
    if columns.shape[1] < SPARSE_WIDTH or np.count_nonzero(entries := columns != 0) > SPARSE_SHARE * columns.size:
        return columns
    from scipy.sparse import csr_array

    in_memory = np.flatnonzero(entries.ravel("K"))
    places = np.unravel_index(in_memory, columns.shape, "F" if entries.flags.f_contiguous else "C")
    return cast("Array", csr_array((columns[places], places), shape=columns.shape))


def cross_products(columns: Array) -> Array:
    """X'X, of plain columns or of those from `for_products`."""
    if isinstance(columns, np.ndarray):
        columns = for_products(columns)
    products = columns.T @ columns
    return products if isinstance(products, np.ndarray) else products.toarray()


def sound_root(columns: Array) -> Array | None:
    """The Cholesky factor of the cross-products, if the columns are plainly independent."""
    return root_of(cross_products(columns)) if columns.shape[1] <= len(columns) else None


def root_of(products: Array) -> Array | None:
    """The same, from the cross-products."""
    from scipy.linalg import lapack

    lengths = np.sqrt(products.diagonal())
    if (lengths <= RANK_TOLERANCE).any():
        return None
    root, failed = lapack.dpotrf((products / np.outer(lengths, lengths)).T, overwrite_a=True)
    return None if failed or lapack.dtrcon(root)[0] * np.sqrt(len(root)) <= LEAST_CONDITION else root * lengths


def _of_unit_length(columns: Array) -> Array:
    return np.asarray(columns / np.maximum(np.sqrt(np.einsum("ij,ij->j", columns, columns)), RANK_TOLERANCE))
