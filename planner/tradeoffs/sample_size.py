"""How many runs the wanted power takes."""

from dataclasses import dataclass

from planner.tradeoffs.candidate import Candidate
from planner.tradeoffs.study import Tradeoffs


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


def sample_size(tradeoffs: Tradeoffs) -> SampleSize | None:
    """The fewest runs among the candidates and their repeats. None if that is over the limit on runs."""
    sizes = [
        SampleSize(candidate=candidate, copies=runs // candidate.n_runs)
        for candidate in tradeoffs.candidates
        if (runs := candidate.runs_for_power())
    ]
    return min(sizes, key=lambda size: (size.runs, size.copies, size.candidate.plan.type == "optimal"), default=None)
