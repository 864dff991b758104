"""How many runs the wanted power takes."""

from collections.abc import Sequence
from dataclasses import dataclass

from planner.tradeoffs.builder import Builder
from planner.tradeoffs.candidate import Candidate
from planner.tradeoffs.tailored import with_enough_power


@dataclass(frozen=True, kw_only=True)
class SampleSize:
    """So many copies of a candidate give every main effect the wanted power."""

    candidate: Candidate
    copies: int

    @property
    def runs(self) -> int:
        return self.copies * self.candidate.n_runs

    @property
    def per_level(self) -> int | None:
        """For a comparison of one factor's levels that runs each equally often."""
        points = self.candidate.plan.runs.points
        levels = len(set(points[:, 0].tolist()))
        return self.runs // levels if points.shape[1] == 1 and self.runs % levels == 0 else None


def sample_size(builder: Builder, candidates: Sequence[Candidate]) -> SampleSize | None:
    """The fewest runs among the candidates, their repeats and, past the budget, one more optimal design.

    None if that is over the limit on runs.
    """
    sizes = [
        SampleSize(candidate=candidate, copies=runs // candidate.n_runs)
        for candidate in candidates
        if (runs := candidate.runs_for_power())
    ]
    best = min(sizes, key=lambda size: (size.runs, size.copies, size.candidate.plan.type == "optimal"), default=None)
    searched = [one for one in candidates if one.plan.type == "optimal" and one.own_quality is one.quality]
    if best and best.copies > 1 and searched and (larger := with_enough_power(builder, searched[-1], best.runs)):
        return SampleSize(candidate=larger, copies=1)
    return best
