"""Where no standard design of a type fits the study, the optimal search comes as near to one as it can."""

from dataclasses import replace

import numpy as np

from planner.layout import Layout
from studyspec.progress import Progress
from studyspec.study import Study


def searched_instead(study: Study, rng: np.random.Generator, progress: Progress, why: str) -> Layout:
    """`why` is the sentence that tells the user so."""
    from planner.optimal import optimal

    layout = optimal(study, rng, progress)
    return replace(layout, remarks=(why, *layout.remarks))
