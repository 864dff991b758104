"""Repeating a design in some factors at every combination of the others."""

from collections.abc import Sequence

import numpy as np

from planner.classical.building.settings import check_size
from studyspec.arrays import Array
from studyspec.study import Study


def part_of(study: Study, names: Sequence[str]) -> Study:
    """The study with only these factors, for building their part of the runs."""
    return study.model_copy(update={"factors": {name: study.factors[name] for name in names}})


def crossed(study: Study, inner_names: Sequence[str], inner: Array, outer: Array) -> Array:
    """All of `inner` at each row of `outer`, which holds the other factors; columns in the study's order."""
    check_size(len(inner) * len(outer), 'Use fewer factors or levels, or type = "optimal".')
    is_inner = np.isin(list(study.factors), inner_names)
    points = np.empty((len(inner) * len(outer), len(is_inner)))
    points[:, is_inner] = np.tile(inner, (len(outer), 1))
    points[:, ~is_inner] = np.repeat(outer, len(inner), axis=0)
    return points
