"""Keys that a study leaves out, but plainly means."""

import math

from planner.classical.building.settings import MOST_LEVELS_OF_A_RANGE, level_counts
from studyspec.study import Study
from studyspec.wording import counted


def with_implied_replicates(study: Study) -> tuple[Study, list[str]]:
    """A factorial or a fraction that the study's runs or blocks can only mean several copies of; and the remark."""
    design = study.design
    if design.replicates > 1 or design.type not in ("factorial", "fractional"):
        return study, []
    full = math.prod(level_counts(study)) if design.type == "factorial" else None
    size, blocks = design.runs or full, design.n_blocks or 1
    if full and design.runs and design.runs > full and design.runs % full == 0 and not _is_finer_grid(study):
        keys, cause = {"runs": None, "replicates": design.runs // full}, f"{design.runs} runs"
    elif size and design.n_blocks and design.block_size:
        copies, over = divmod(blocks * design.block_size - (design.center_points or 0), size)
        if over or copies < 2:
            return study, []
        keys, cause = {"replicates": copies}, f"{counted(blocks, 'block')} of {design.block_size}"
    elif full and not design.runs and blocks > 1 and (len(study.factors) == 1 or 2 * blocks > full):
        keys, cause = {"replicates": blocks}, counted(blocks, "block")  # split so finely, they would hide a factor
    else:
        return study, []
    return study.with_design(**keys), [f"To fill {cause}, the design is run {keys['replicates']} times."]


def _is_finer_grid(study: Study) -> bool:
    """Whether the runs are those of a factorial with three or more settings of each range."""
    runs = study.design.runs
    return any(math.prod(level_counts(study, of_ranges)) == runs for of_ranges in range(3, MOST_LEVELS_OF_A_RANGE + 1))
