"""What a family of designs returns, before its runs are checked, randomized and numbered."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from studyspec.arrays import Array, IntArray
from studyspec.model import Model
from studyspec.progress import Progress
from studyspec.study import Study


@dataclass(frozen=True, kw_only=True, eq=False)
class Layout:
    title: str
    points: Array  # runs by factors, in natural units
    model: Model  # what the runs are meant to estimate
    block: IntArray | None = None  # from 0
    whole_plot: IntArray | None = None  # from 0; a whole plot lies within one block
    position: IntArray | None = None  # from 1; the family has then fixed the order of the runs itself
    remarks: tuple[str, ...] = ()


Family = Callable[[Study, np.random.Generator, Progress], Layout]
