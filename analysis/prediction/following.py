"""How the other factors in a study's equations follow when some are moved. static/space.js does the same."""

from collections.abc import Collection

import numpy as np

from studyspec.arrays import Array, BoolArray
from studyspec.projection import project
from studyspec.region import Region


def equated(region: Region) -> BoolArray:
    """The factors with a range that stand in an equation; and with any component, all the components."""
    named = np.isin(list(region.study.factors), [name for rule in region.equations for name in rule.excess.names])
    named |= region.mixture & (named & region.mixture).any()
    return np.asarray(named & [not factor.levels for factor in region.factors])


def dependents(region: Region) -> list[str]:
    """A factor for each equation, without which the others are free of it; even where it has two solutions."""
    return region.followers or [rule.excess.names[-1] for rule in region.equations]


def followed(region: Region, points: Array, moved: Collection[int]) -> Array:
    """The points back on the equations, where they can get there without touching the `moved` columns.

    The factors that the equations determine follow, with the components. If one of those was moved, all the others do.
    """
    if not region.equations:
        return points
    free, determined = equated(region), np.isin(list(region.study.factors), region.followers)
    if determined.any() and not determined[list(moved)].any():
        free &= determined | region.mixture
    free[list(moved)] = False
    left_out = (points == 0) & bool(region.at_most)
    return project(region.imbalances, points, free & ~left_out, region.low, region.high)
