"""Centre points: where they lie, and how blocks and whole plots share them."""

import heapq

import numpy as np

from planner.classical.settings import dialled, spread
from studyspec.arrays import Array, IntArray
from studyspec.errors import DoeplanError
from studyspec.study import Study
from studyspec.wording import listing


def with_centre_points(
    study: Study, points: Array, groups: IntArray, count: int, centre: Array | None = None
) -> tuple[Array, IntArray, list[str]]:
    """The runs and their groups with `count` centre points at the end, each in the smallest group so far."""
    if not count:
        return points, groups, []
    queue = [(size, group) for group, size in enumerate(np.bincount(groups).tolist())]
    heapq.heapify(queue)
    homes = np.sort([heapq.heapreplace(queue, (queue[0][0] + 1, queue[0][1]))[1] for _ in range(count)])
    added, remarks = centre_points(study, count, centre)
    if study.hard_to_change:
        hard = [factor.hard_to_change for factor in study.factors.values()]
        added[:, hard] = points[np.unique(groups, return_index=True)[1][homes]][:, hard]
        remarks.append(
            f"At a centre point, {listing(study.hard_to_change)} will stay as in the rest of the whole plot."
        )
    return np.vstack([points, added]), np.concatenate([groups, homes]), remarks


def centre_points(study: Study, count: int, centre: Array | None = None) -> tuple[Array, list[str]]:
    """A factor with no middle takes its levels in turn. `centre` gives the shares of a mixture's components."""
    points, no_middle, stride = np.zeros((count, len(study.factors))), [], 1
    turn = np.arange(count)
    for column, (name, factor) in enumerate(study.factors.items()):
        if factor.hard_to_change:
            continue
        if factor.mixture and centre is not None:
            points[:, column] = centre[column]
        elif factor.categorical or factor.n_settings == 2:
            # Adding the first one's turn to the others keeps each balanced, however few the points.
            size = int(factor.n_settings)
            points[:, column] = spread(factor, size, name)[(turn // stride + turn * bool(no_middle)) % size]
            stride = min(stride * size, count + 1)
            no_middle.append(name)
        else:
            inner = (spread(factor, 3, name)[1:2], dialled(factor, np.zeros(1)))
            points[:, column] = inner[bool(factor.bounds[0] < inner[1][0] < factor.grid()[-1])]
    if len(no_middle) + len(study.hard_to_change) == len(study.factors):
        raise DoeplanError(
            "design.center_points: a centre point needs a numeric factor that has a middle setting and is easy to "
            "change, and there is none. Remove this key; replicates also measure the noise."
        )
    if not no_middle:
        return points, []
    has = "have" if len(no_middle) > 1 else "has"
    return points, [f"{listing(no_middle)} {has} no middle, so the centre points are shared among the levels."]
