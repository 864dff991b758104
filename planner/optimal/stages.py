"""The stretches that a search is made of."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Stage:
    """A stretch of the search. Without heat, only improvements are taken."""

    sweeps: int
    heat: tuple[float, float] = (0, 0)  # the share of large moves to be taken although they are worse: first, last
    fine: float = 0  # the share of moves that are small steps
    reach: tuple[float, float] = (0.5, 0.5)  # the longest small step, as a share of the way across: first, last
    ridge: float = 1e-9
    marks: float = math.inf  # see `dial_of`
    only_swaps: bool = False
