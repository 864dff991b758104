"""The compiled search: annealed exchange of one run's settings, or of several runs' at once.

There is no fast-math or shared random state here, so that a seed gives one path on any number of cores.
"""

import math

from planner.optimal.arrays import (
    AU,
    DAD,
    ENERGY,
    FINE,
    HEAT,
    JUMPS,
    LABELS,
    LINEAR,
    LOG,
    LOWEST,
    PLOT_MOVES,
    RATIO,
    RAW,
    REACH,
    SWAPS,
    TAKEN,
    TEMPERATURE,
    TRACE,
    TRIED,
    TRIES,
    UAU,
    WORN,
    Chain,
    Coding,
    D,
    Index,
    Space,
    U,
    Units,
    W,
)
from planner.optimal.moves import below, plan_exchange, plan_plot, propose, uniform
from planner.optimal.updates import energy_rise, multiply, update
from studyspec.arrays import Array
from studyspec.compiling import entry, inlined, shared

LARGE_MOVE = 0.5  # in n·d'Ad; smaller moves say nothing of how frozen a design is
LEAP = 1e3  # a move that multiplies the determinant by more leaves too few digits in the inverse
TIE = 1e-9


@inlined
def _code(coding: Coding, factor: int, value: float, atoms: Array) -> None:
    """The atoms of one factor."""
    kind, first = coding.kind[factor], coding.first_atom[factor]
    if kind == LABELS:
        width = coding.first_atom[factor + 1] - first
        for level in range(width):
            atoms[first + level] = -1.0 if value == width else 1.0 if value == level else 0.0
    else:
        if kind != LINEAR:
            value = math.log(value) if kind == LOG else math.sqrt(value)
        atoms[first] = (value - coding.scaling[factor, 0]) * coding.scaling[factor, 1]


@inlined
def _difference(coding: Coding, atoms: Array, row: Array, moved: int, vectors: Array, changed: Index) -> int:
    """Lists the entries of d that are not zero, and counts them. `moved` is the one factor that moved, or −1."""
    count, mixing = 0, len(coding.basis) > 0
    for place in range(coding.n_touched[-1 if mixing else moved]):
        column = coding.touched[-1 if mixing else moved, place]
        value = atoms[coding.atoms_of[column, 0]] * atoms[coding.atoms_of[column, 1]]
        for order in range(2, coding.atoms_of.shape[1]):
            value *= atoms[coding.atoms_of[column, order]]
        changed[count], vectors[RAW, count], vectors[D, count] = column, value, value - row[column]
        count += mixing or abs(value - row[column]) > 1e-14
    if mixing:
        multiply(coding.basis, vectors[RAW], vectors[D])
        for place in range(count):
            vectors[D, place] -= row[place]
    return count


@shared
def _copy(source: Array, target: Array) -> None:
    for place in range(len(source)):
        target[place] = source[place]


@inlined
def _focus(units: Units, unit: int, rows: Array, matrices: Array, vectors: Array, numbers: Array) -> None:
    """What all moves of one unit have in common: u, Wᵢᵢ, A·u and B·u."""
    plot, copies = units.plot[unit], units.copies[unit]
    numbers[W] = copies - units.shrink[plot] * copies * copies
    for j in range(rows.shape[1]):
        vectors[U, j] = 0.0
    for other in range(units.plot_start[plot], units.plot_start[plot + 1]):
        share = copies * ((other == unit) - units.shrink[plot] * units.copies[other])
        for j in range(rows.shape[1]):
            vectors[U, j] += share * rows[other, j]
    for matrix in range(1 + (units.trace_width > 0)):
        numbers[UAU + matrix] = multiply(matrices[matrix], vectors[U], vectors[AU + matrix])


@inlined
def _thermostat(numbers: Array, heat: float) -> float:
    """Steers the temperature so that the share `heat` of large moves is taken although it is worse.

    Designs freeze at very different temperatures, but at much the same share.
    """
    wanted = heat * numbers[TRIED]
    steer = max(-1.0, (wanted - numbers[TAKEN]) / (wanted + 10))
    numbers[TRIED] = numbers[TAKEN] = 0.0
    if not heat:
        return 0.0
    numbers[TEMPERATURE] = min(1.0, numbers[TEMPERATURE] * (1 + 0.2 * steer))
    return float(numbers[TEMPERATURE])


@entry
def anneal(chain: Chain, coding: Coding, space: Space, units: Units, schedule: Array) -> int:
    """A sweep over the units for each row of the schedule. Returns how many were done before the inverse wore out.

    A visit to a unit tries moves along the easy directions, and then perhaps one move of several units. That one
    is made unit by unit, and undone if the energy ends too high. All moves share one body, to keep compiling short.
    """
    points, rows, matrices, vectors, numbers, changed = (
        chain.points,
        chain.rows,
        chain.matrices,
        chain.vectors,
        chain.numbers,
        chain.changed,
    )
    trial, atoms, targets, together, random = chain.trial, chain.atoms, chain.targets, chain.together, chain.random
    for sweep in range(len(schedule) + 1):
        if numbers[ENERGY] < numbers[LOWEST] - TIE:
            numbers[LOWEST] = numbers[ENERGY]
            _copy(chain.flat_points, chain.best)
        if sweep == len(schedule):
            break
        rules = schedule[sweep]
        temperature = _thermostat(numbers, rules[HEAT])
        for visited in range(len(points)):
            if not units.movable[visited]:
                continue
            unit, direction, size, attempt = visited, below(random, space.n_easy), 0, -1
            first, last = units.plot_start[units.plot[unit]], units.plot_start[units.plot[unit] + 1]
            leads = units.leading[unit] and uniform(random) * (last - first) < rules[PLOT_MOVES]
            energy, trace, moved, tries = 0.0, 0.0, 0, int(rules[TRIES]) + leads
            while (attempt := attempt + 1) <= tries + size:
                done = attempt - tries  # from 0 once the move of several units has begun
                if done == 0:
                    other, draw = below(random, len(points)), uniform(random)
                    if leads and moved:
                        size = last - first
                        plan_plot(space, first, size, unit, points, trial, targets)
                        for place in range(size):
                            together[place] = first + place
                    elif draw < rules[JUMPS]:
                        together[0], source = unit, space.pool[below(random, len(space.pool))]
                        size = int(
                            plan_exchange(space.hard, space.limits, space.bans, points[unit], source, targets[0])
                        )
                    elif draw > 1 - rules[SWAPS] and units.movable[other] and units.kind[other] != units.kind[unit]:
                        together[0], together[1], size = unit, other, 2
                        for place in range(2):
                            point, source = points[together[place]], points[together[1 - place]]
                            size *= plan_exchange(space.hard, space.limits, space.bans, point, source, targets[place])
                    energy, trace = numbers[ENERGY], numbers[TRACE]
                    if size > 1:
                        _copy(chain.flat_matrices, chain.saved_matrices)
                if done == size:
                    break
                if done >= 0 or attempt == 0:
                    unit = together[done] if done >= 0 else visited
                    _focus(units, unit, rows, matrices, vectors, numbers)
                    for factor in range(len(trial)):
                        trial[factor] = targets[done, factor] if done >= 0 else points[unit, factor]
                        _code(coding, factor, trial[factor], atoms)
                moved, small = len(trial) + 1, False
                if done < 0:
                    direction = direction + 1 if direction + 1 < space.n_easy else 0
                    if leads and done == -1:
                        direction = space.n_easy + below(random, len(space.members) - space.n_easy)
                    small = rules[FINE] > 0 and uniform(random) < rules[FINE]
                    moved = propose(space, trial, direction, rules[REACH] * small, random)
                    if leads and done == -1:
                        continue
                    for member in range(moved):
                        factor = space.members[direction, member]
                        _code(coding, factor, trial[factor], atoms)
                    energy = numbers[ENERGY]
                taken, count, rise = False, 0, math.inf
                if moved:
                    alone = space.members[direction, 0] if moved == 1 else -1
                    count = _difference(coding, atoms, rows[unit], alone, vectors, changed)
                    rise = energy_rise(matrices, vectors, numbers, changed, count, units.trace_width)
                    total = numbers[ENERGY] - energy + rise
                    taken = (
                        rise < math.inf
                        if 0 <= done < size - 1
                        else total < -TIE
                        or (total < 10 * temperature and total < -temperature * math.log(uniform(random)))
                    )
                    if (
                        (done < 0 or (done == 1 and not tries))
                        and not small
                        and numbers[DAD] * len(points) > LARGE_MOVE
                    ):
                        numbers[TRIED] += 1
                        numbers[TAKEN] += taken and total > TIE
                if taken:
                    if done >= 0:
                        _copy(points[unit], targets[done])
                        _copy(rows[unit], chain.saved_rows[done])
                    update(matrices, vectors, numbers, changed, count, units.trace_width > 0)
                    numbers[ENERGY] += rise
                    numbers[WORN] += numbers[RATIO] > LEAP
                    for place in range(count):
                        rows[unit, changed[place]] += vectors[D, place]
                    _copy(trial, points[unit])
                elif done < 0:
                    for member in range(space.n_members[direction]):
                        factor = space.members[direction, member]
                        trial[factor] = points[unit, factor]
                        _code(coding, factor, trial[factor], atoms)
                else:
                    for undone in range(done):
                        _copy(targets[undone], points[together[undone]])
                        _copy(chain.saved_rows[undone], rows[together[undone]])
                    if done:
                        _copy(chain.saved_matrices, chain.flat_matrices)
                    numbers[ENERGY], numbers[TRACE] = energy, trace
                    break
        if numbers[WORN]:
            return sweep + 1
    return len(schedule)
