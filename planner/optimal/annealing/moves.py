"""The compiled proposals: where a run may go from where it is."""

import math

import numpy as np

from planner.optimal.annealing.arrays import HIGH, LEVELS, LOW, MIDDLE, N_LEVELS, ORIGIN, STEP, Index, Space
from studyspec.arrays import Array, BoolArray, IntArray
from studyspec.compiling import inlined, shared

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
def _snap(dial: Array, factor: int, value: float) -> float:
    """The nearest setting that can be dialled."""
    step = dial[factor, STEP]
    if step:
        low, high, origin = dial[factor, LOW], dial[factor, HIGH], dial[factor, ORIGIN]
        mark = origin + step * math.floor((value - origin) / step + 0.5)
        gap = abs(value - mark) + 1e-9 * step
        return float(low if value - low <= gap else high if high - value <= gap else mark)
    level = LEVELS
    while 2 * value > dial[factor, level] + dial[factor, level + 1]:
        level += 1
    return float(dial[factor, level])


@inlined
def _room(limits: Array, limit: int, point: Array) -> float:
    """How far the point is inside one limit."""
    room = limits[limit, len(point)]
    for factor in range(len(point)):
        room -= limits[limit, factor] * point[factor]
    return float(room)


@shared
def _feasible(limits: Array, bans: Array, point: Array) -> bool:
    for limit in range(len(limits)):
        if _room(limits, limit, point) < -limits[limit, len(point) + 1]:
            return False
    parts = 0.0
    for ban in range(len(bans)):
        parts += bans[ban, 1] <= point[int(bans[ban, 0])] <= bans[ban, 2]
        if bans[ban, 3]:
            if parts == bans[ban, 3]:
                return False
            parts = 0.0
    return True


@inlined
def _chord(dial: Array, limits: Array, members: IntArray, amounts: Array, point: Array) -> tuple[float, float]:
    """How far a direction's first factor can go down and up, within the ranges and the limits."""
    back, forth = -math.inf, math.inf
    for member in range(len(members)):
        down = (dial[members[member], LOW] - point[members[member]]) / amounts[member]
        up = (dial[members[member], HIGH] - point[members[member]]) / amounts[member]
        back, forth = max(back, min(down, up)), min(forth, max(down, up))
    for limit in range(len(limits)):
        slope = scale = 0.0
        for member in range(len(members)):
            part = limits[limit, members[member]] * amounts[member]
            slope, scale = slope + part, scale + abs(part)
        if abs(slope) > 1e-9 * scale:
            distance = _room(limits, limit, point) / slope
            back, forth = (back, min(forth, distance)) if slope > 0 else (max(back, distance), forth)
    return back, forth


@inlined
def propose(space: Space, point: Array, direction: int, reach: float, random: Index) -> int:
    """Moves the point along a direction. Returns how many factors moved, or 0 if the move is not allowed.

    With a `reach`, the step is at most that share of the chord. Without, it goes to an end or to the middle.
    """
    dial, size, lead, draw = space.dial, space.n_members[direction], space.members[direction, 0], uniform(random)
    now, step, n_levels = point[lead], dial[lead, STEP], int(dial[lead, N_LEVELS])
    if n_levels and size == 1:
        if reach and n_levels < 4:
            return 0
        level = LEVELS + int(draw * (n_levels - 1))
        point[lead] = dial[lead, level + (dial[lead, level] >= now)]
    else:
        back, forth = _chord(dial, space.limits, space.members[direction, :size], space.amounts[direction], point)
        span, middle = forth - back, dial[lead, MIDDLE] - now
        if len(space.limits) and (not back < middle < forth or uniform(random) < 0.7):
            middle = back + span / 2
        if reach:
            distance = max(reach * span * uniform(random) ** 2, step)
            upward = forth > 1e-9 * span and (draw < 0.5 or back > -1e-9 * span)
            distance = min(distance, forth) if upward else max(-distance, back)
        elif not space.curved[direction]:
            distance = back if -back > draw * span else forth  # from one end, always to the other
        elif middle + back > 0:  # one of the two among the ends and the middle that the point is not nearest to
            distance = middle if draw < 0.5 else forth
        elif middle + forth < 0:
            distance = middle if draw < 0.5 else back
        else:
            distance = back if draw < 0.5 else forth
        rounded = _snap(dial, lead, now + distance) - now
        if not back - 1e-9 * span <= rounded <= forth + 1e-9 * span:
            rounded -= math.copysign(step, distance)
        if abs(rounded) <= 1e-9 * span:
            return 0
        excess = 0.0
        for member in range(size):
            factor = space.members[direction, member]
            before, balances = point[factor], space.component[factor] and member == size - 1  # it keeps the sum at 1
            point[factor] = _snap(
                dial, factor, before + (-excess if balances else rounded * space.amounts[direction, member])
            )
            excess += space.component[factor] * (point[factor] - before)
    free = len(space.limits) + len(space.bans) == 0
    return int(size) if free or _feasible(space.limits, space.bans, point) else 0


@inlined
def plan_plot(space: Space, first: int, size: int, leader: int, points: Array, goal: Array, targets: Array) -> None:
    """Sets the targets of a plot's units, whose leader is to go to `goal` with new hard settings.

    Where another unit cannot keep its easy settings, it shifts just as the leader does, or else joins it.
    """
    for place in range(size):
        attempt = 2 if first + place == leader else 0
        while True:
            for factor in range(len(goal)):
                value = points[first + place, factor]
                if space.hard[factor] or attempt == 2:
                    value = goal[factor]
                elif attempt:
                    value = _snap(space.dial, factor, value + goal[factor] - points[leader, factor])
                targets[place, factor] = value
            if attempt == 2 or _feasible(space.limits, space.bans, targets[place]):
                break
            attempt += 1


@shared
def plan_easy_settings(hard: BoolArray, limits: Array, bans: Array, point: Array, source: Array, target: Array) -> bool:
    """Sets the target to the point's hard settings with the source's easy ones, and says whether that is allowed."""
    for factor in range(len(point)):
        target[factor] = point[factor] if hard[factor] else source[factor]
    return _feasible(limits, bans, target)
