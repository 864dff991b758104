"""The covariance of a fit's coefficients, which is kept in factors where a grouping was absorbed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from studyspec.absorbing import CROWD, ModelMatrix, dense, placed
from studyspec.arrays import Array


@dataclass(frozen=True, eq=False)
class Factored:
    """root·root' + loadings·core·loadings', with a sparse root and few loadings. NumPy can form the whole array."""

    root: Array
    loadings: Array
    core: Array
    __array_priority__ = 1  # so that an array on the left of a product defers to this class

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return dense(self.root @ self.root.T) + self.loadings @ self.core @ self.loadings.T

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple) and isinstance(key[0], slice) and key[0] == key[1]:
            if key[0] == slice(len(self)):
                return self
            return _smallest(replace(self, root=self.root[key[0]], loadings=self.loadings[key[0]]))
        return np.asarray(self)[key]

    def __matmul__(self, columns: Array) -> Array:
        return dense(self.root @ (self.root.T @ columns)) + self.loadings @ (self.core @ (self.loadings.T @ columns))

    def __rmatmul__(self, rows: Array) -> Array:
        return (self @ rows.T).T

    def __mul__(self, factor: Array | float) -> Array:
        return np.asarray(np.asarray(self) * factor)

    __rmul__ = __mul__

    def __len__(self) -> int:
        return len(self.loadings)

    def diagonal(self) -> Array:
        return np.asarray((self.root**2).sum(axis=1) + np.einsum("ij,ij->i", self.loadings @ self.core, self.loadings))


Covariance = Array | Factored


def completed(matrix: ModelMatrix, covariance: Array, noise: float) -> Covariance:
    """Of `matrix.completed`, from that of the plain columns' coefficients and the variance of a row of weight 1."""
    if matrix.absorbed is None:
        return covariance
    errors, places = 1 / matrix.absorbed.sizes, np.arange(matrix.where.start, matrix.where.stop)
    root = placed(np.sqrt(noise * errors[:-1]), places, places, (matrix.width,) * 2)
    loadings, core = np.pad(matrix.completed(np.eye(len(covariance))), [(0, 0), (0, 1)]), np.pad(covariance, (0, 1))
    loadings[places, -1], core[-1, -1] = errors[:-1], -noise / errors.sum()  # since the effects sum to zero
    return Factored(root, loadings, core)


def through(covariance: Covariance, weights: Array) -> Covariance:
    """Of each row of weights on the first coefficients. The weights may be sparse."""
    own = covariance[: weights.shape[1], : weights.shape[1]]
    if isinstance(own, Factored):
        return _smallest(replace(own, root=weights @ own.root, loadings=weights @ own.loadings))
    return np.asarray(weights @ own @ weights.T)


def variances(covariance: Covariance, weights: Array) -> Array:
    """The diagonal of that alone."""
    own = covariance[: weights.shape[1], : weights.shape[1]]
    if isinstance(own, Factored):
        return replace(own, root=weights @ own.root, loadings=weights @ own.loadings).diagonal()
    return np.asarray(np.einsum("ij,ij->i", weights @ own, dense(weights)))


def _smallest(covariance: Factored) -> Covariance:
    return covariance if len(covariance) > CROWD else np.asarray(covariance)
