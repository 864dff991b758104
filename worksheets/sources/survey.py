"""What a look at a tab's XML finds, that calamine would hide or could not survive."""

from collections import defaultdict
from dataclasses import dataclass, field


@dataclass
class Survey:
    """Cells are (row, column), from 0."""

    height: int = 0  # as far as it was measured; calamine allots memory for the whole rectangle of filled cells
    width: int = 0
    percents: list[tuple[int, int]] = field(default_factory=list)
    uncalculated: list[tuple[int, int]] = field(default_factory=list)
    struck: defaultdict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    merged: defaultdict[int, list[range]] = field(default_factory=lambda: defaultdict(list))
