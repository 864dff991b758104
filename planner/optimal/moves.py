"""The compiled proposals: where a run may go from where it is."""

import math

import numpy as np

from planner.optimal.arrays import HIGH, LOW, MIDDLE, ORIGIN, STEP, Index, Space
from planner.optimal.compiling import inlined
from studyspec.arrays import Array

_MULTIPLIER, _INCREMENT, _DROPPED_BITS = np.uint64(6364136223846793005), np.uint64(1442695040888963407), np.uint64(24)


@inlined
def uniform(random: Index) -> float:
    """Strictly between 0 and 1: the top 40 bits of Knuth's 64-bit congruential generator."""
    random[0] = random[0] * _MULTIPLIER + _INCREMENT
    return float((np.int64(random[0] >> _DROPPED_BITS) + 0.5) * 2.0**-40)


@inlined
def below(random: Index, count: int) -> int:
    return int(uniform(random) * count)


@inlined
def snap(space: Space, factor: int, value: float) -> float:
    """The nearest setting that can be dialled."""
    step = space.dial[factor, STEP]
    if step:
        low, high, origin = space.dial[factor, LOW], space.dial[factor, HIGH], space.dial[factor, ORIGIN]
        mark = origin + step * math.floor((value - origin) / step + 0.5)
        gap = abs(value - mark) + 1e-9 * step
        return float(low if value - low <= gap else high if high - value <= gap else mark)
    level = 0
    while (
        level + 1 < space.n_levels[factor] and 2 * value > space.levels[factor, level] + space.levels[factor, level + 1]
    ):
        level += 1
    return float(space.levels[factor, level])


@inlined
def dialable(space: Space, point: Array) -> bool:
    """Whether each setting is one that can be dialled. Rounding errors are removed on the way."""
    for factor in range(len(point)):
        value = snap(space, factor, point[factor])
        if abs(value - point[factor]) > 1e-10 * (space.dial[factor, HIGH] - space.dial[factor, LOW]):
            return False
        point[factor] = value
    return True


@inlined
def _room(space: Space, limit: int, point: Array) -> float:
    """How far the point is inside one limit."""
    room = space.limits[limit, len(point)]
    for factor in range(len(point)):
        room -= space.limits[limit, factor] * point[factor]
    return float(room)


@inlined
def feasible(space: Space, point: Array) -> bool:
    for limit in range(len(space.limits)):
        if _room(space, limit, point) < -space.limits[limit, len(point) + 1]:
            return False
    parts = 0
    for ban in range(len(space.bans)):
        parts += space.bans[ban, 1] <= point[int(space.bans[ban, 0])] <= space.bans[ban, 2]
        if space.bans[ban, 3]:
            if parts == space.bans[ban, 3]:
                return False
            parts = 0
    return True


@inlined
def _chord(space: Space, point: Array, direction: int, size: int) -> tuple[float, float]:
    """How far the direction's first factor can go down and up, within the ranges and the limits."""
    back, forth = -math.inf, math.inf
    for member in range(size):
        factor, amount = space.members[direction, member], space.amounts[direction, member]
        down, up = (
            (space.dial[factor, LOW] - point[factor]) / amount,
            (space.dial[factor, HIGH] - point[factor]) / amount,
        )
        back, forth = max(back, min(down, up)), min(forth, max(down, up))
    for limit in range(len(space.limits)):
        slope = scale = 0.0
        for member in range(size):
            part = space.limits[limit, space.members[direction, member]] * space.amounts[direction, member]
            slope, scale = slope + part, scale + abs(part)
        if abs(slope) > 1e-9 * scale:
            distance = _room(space, limit, point) / slope
            back, forth = (back, min(forth, distance)) if slope > 0 else (max(back, distance), forth)
    return back, forth


@inlined
def propose(space: Space, point: Array, direction: int, reach: float, random: Index) -> int:
    """Moves the point along a direction. Returns how many factors moved, or 0 if there is no such move.

    With a `reach`, the step is at most that share of the chord. Without, it goes to an end or to the middle.
    """
    size = 1
    while size < space.members.shape[1] and space.members[direction, size] >= 0:
        size += 1
    lead, draw = space.members[direction, 0], uniform(random)
    now, step, n_levels = point[lead], space.dial[lead, STEP], space.n_levels[lead]
    if n_levels and size == 1:
        if reach and n_levels < 4:
            return 0
        level = int(draw * (n_levels - 1))
        point[lead] = space.levels[lead, level + (space.levels[lead, level] >= now)]
        return int(feasible(space, point))
    back, forth = _chord(space, point, direction, size)
    span = forth - back
    if reach:
        distance = max(reach * span * uniform(random) ** 2, step)
        upward = forth > 1e-9 * span and (draw < 0.5 or back > -1e-9 * span)
        distance = min(distance, forth) if upward else max(-distance, back)
    elif space.curved[direction]:
        middle = space.dial[lead, MIDDLE] - now
        if len(space.limits) and (not back < middle < forth or uniform(random) < 0.7):
            middle = back + span / 2
        if middle + back > 0:  # nearest to the lower end
            distance = middle if draw < 0.5 else forth
        elif middle + forth < 0:
            distance = middle if draw < 0.5 else back
        else:
            distance = back if draw < 0.5 else forth
    else:
        distance = back if back + forth < 0 else forth
    value = snap(space, lead, now + distance)
    if not back - 1e-9 * span <= value - now <= forth + 1e-9 * span:
        value = snap(space, lead, value - math.copysign(step, distance))
    if value == now:
        return 0
    point[lead] = value
    excess = value - now if space.component[lead] else 0.0
    for member in range(1, size):
        factor = space.members[direction, member]
        before = point[factor]
        balances = space.component[factor] and member == size - 1  # the last component keeps the mixture's sum
        shift = -excess if balances else (value - now) * space.amounts[direction, member]
        point[factor] = snap(space, factor, before + shift)
        if space.component[factor]:
            excess += point[factor] - before
    return size if feasible(space, point) else 0
