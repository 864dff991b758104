"""The likelihood of independent rows, summed from a family's slopes for a whole stack of models."""

import numpy as np

from analysis.fitting.families.family import Family
from analysis.fitting.likelihood.newton import Expansion, predictors, weighted_squares
from studyspec.arrays import Array
from studyspec.runs import Results


class RowSurface:
    def __init__(self, family: Family, results: Results, offset: Array | None = None) -> None:
        self.family, self.results, self.offset, self.reach = family, results, offset, family.reach
        self.low = np.array([shape.low for shape in family.shapes], dtype=float)
        self.high = np.array([shape.high for shape in family.shapes], dtype=float)

    def arguments(self, designs: Array, parameters: Array) -> tuple[Results, Array, list[Array]]:
        """What a family's methods take."""
        eta = predictors(designs, parameters)
        shape = list(parameters[:, designs.shape[1] :].T[:, :, None])
        return self.results, eta if self.offset is None else eta + self.offset, shape

    def weights(self, eta: Array, shapes: Array) -> Array:
        """Each row's information about its eta, in units of the family's scale, for a stack of etas and shapes."""
        shape = list(shapes.T[:, :, None])
        return self.family.weight(self.results, eta, shape) * self.family.unit(shape) ** 2

    def expand(self, designs: Array, parameters: Array) -> Expansion:
        (count, size), width = parameters.shape, designs.shape[1]
        value, first, second = self.family.slopes(*self.arguments(designs, parameters))
        gradient, information = np.empty((count, size)), np.empty((count, size, size))
        gradient[:, :width] = (designs @ first[0][:, :, None])[..., 0]
        information[:, :width, :width] = weighted_squares(designs, -second[0][0])
        for at, (slope, bends) in enumerate(zip(first[1:], second[1:], strict=True), width):
            gradient[:, at] = slope.sum(axis=1)
            information[:, at, :width] = information[:, :width, at] = -(designs @ bends[0][:, :, None])[..., 0]
            for other, bend in enumerate(bends[1:], width):
                information[:, at, other] = information[:, other, at] = -bend.sum(axis=1)
        return Expansion(value.sum(axis=1), gradient, information)
