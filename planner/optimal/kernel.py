"""The compiled search: annealed exchange, with rank-two updates of the inverse information.

With M = X'WX, adding d to row i of X gives M + U·C·U', where U = [u, d], u = (WX)ᵢ and C = [[0, 1], [1, Wᵢᵢ]]
(Arnouts and Goos, 2010). The state holds A = M⁻¹ and, for the I and A criteria, B = A·L·A. A move is scored from
the entries of A and B in the few columns where d is not zero (Meyer and Nachtsheim, 1995). The energy to be
lowered is −log det M, or p·log trace(L·A), which has the same scale.

There is no fast-math, BLAS or shared random state here, so that a seed gives one path on any number of cores.
"""

import math

from planner.optimal.arrays import LABELS, LINEAR, LOG, Chain, Coding, Index, Space, Units
from planner.optimal.compiling import entry, inlined, shared
from planner.optimal.moves import below, dialable, feasible, propose, uniform
from studyspec.arrays import Array

A, B, SAVED_A, SAVED_B = range(4)
U, AU, BU, D, AD, BD, P1, P2, Q1, Q2 = range(10)
ENERGY, TRACE, LOWEST, TEMPERATURE, TRIED, TAKEN, W, UAU, UBU, UAD, DAD, UBD, DBD, RATIO, NEW_TRACE = range(15)
HEAT, FINE, REACH, TRIES, PLOT_MOVES, SWAPS, JUMPS = range(7)  # the columns of a schedule
N_VECTORS, N_NUMBERS, N_COLUMNS = Q2 + 1, NEW_TRACE + 1, JUMPS + 1

REFRESH_SWEEPS = 16
LEAST_RATIO = 1e-4  # a move that keeps less of the determinant would spoil the updates
LARGE_MOVE = 0.5  # in n·d'Ad; smaller moves say nothing of how frozen a design is
TIE = 1e-9


@shared
def _refresh(rows: Array, units: Units, prior: Array, matrices: Array, vectors: Array, numbers: Array) -> None:
    """A, B and the energy from scratch, which ends the drift of the updates."""
    p = rows.shape[1]
    for i in range(p):
        for j in range(p):
            matrices[A, i, j] = prior[i, j]
    for unit in range(len(rows)):
        _weighted_row(rows, units, unit, vectors)
        for i in range(p):
            value = rows[unit, i]
            for j in range(p):
                matrices[A, i, j] += value * vectors[U, j]
    numbers[ENERGY] = 0.0
    for pivot in range(p):  # Goodnight's sweep operator, which leaves −M⁻¹
        size = max(matrices[A, pivot, pivot], 1e-100)
        numbers[ENERGY] -= math.log(size)
        for j in range(p):
            vectors[P1, j] = matrices[A, pivot, j]
        for i in range(p):
            value = vectors[P1, i] / size
            for j in range(p):
                matrices[A, i, j] -= value * vectors[P1, j]
        for j in range(p):
            matrices[A, pivot, j] = matrices[A, j, pivot] = vectors[P1, j] / size
        matrices[A, pivot, pivot] = -1 / size
    for i in range(p):
        for j in range(i + 1):
            matrices[A, i, j] = matrices[A, j, i] = -matrices[A, i, j]
    if len(units.weights):
        numbers[TRACE] = 0.0
        for i in range(p):
            for j in range(p):
                vectors[P1, j] = 0.0
            for k in range(p):
                value = matrices[A, i, k]
                for j in range(p):
                    vectors[P1, j] += value * units.weights[k, j]
            numbers[TRACE] += vectors[P1, i]
            _multiply(matrices, A, vectors, P1, P2)
            for j in range(p):
                matrices[B, i, j] = vectors[P2, j]
        numbers[ENERGY] = p * math.log(numbers[TRACE])


@inlined
def _weighted_row(rows: Array, units: Units, unit: int, vectors: Array) -> float:
    """Sets u, and returns Wᵢᵢ."""
    plot, copies = units.plot[unit], units.copies[unit]
    for j in range(rows.shape[1]):
        vectors[U, j] = copies * rows[unit, j]
    if units.shrink[plot]:
        for other in range(units.plot_start[plot], units.plot_start[plot + 1]):
            share = units.shrink[plot] * copies * units.copies[other]
            for j in range(rows.shape[1]):
                vectors[U, j] -= share * rows[other, j]
    return float(copies - units.shrink[plot] * copies * copies)


@shared
def _multiply(matrices: Array, matrix: int, vectors: Array, source: int, target: int) -> float:
    """Sets the target to S·v for a symmetric S, and returns v'·S·v. Four rows at a time save most of the stores."""
    p = vectors.shape[1]
    out, given, rows = vectors[target], vectors[source], matrices[matrix]
    for j in range(p):
        out[j] = 0.0
    for i in range(0, p - 3, 4):
        a, b, c, d = given[i], given[i + 1], given[i + 2], given[i + 3]
        for j in range(p):
            out[j] += (a * rows[i, j] + b * rows[i + 1, j]) + (c * rows[i + 2, j] + d * rows[i + 3, j])
    for i in range(p - p % 4, p):
        a = given[i]
        for j in range(p):
            out[j] += a * rows[i, j]
    total = 0.0
    for j in range(p):
        total += out[j] * given[j]
    return total


@inlined
def _focus(chain: Chain, units: Units, unit: int) -> None:
    """What all moves of one unit have in common."""
    chain.numbers[W] = _weighted_row(chain.rows, units, unit, chain.vectors)
    chain.numbers[UAU] = _multiply(chain.matrices, A, chain.vectors, U, AU)
    if len(units.weights):
        chain.numbers[UBU] = _multiply(chain.matrices, B, chain.vectors, U, BU)


@inlined
def _code(chain: Chain, coding: Coding, factor: int) -> None:
    """The atoms of one factor at the trial point."""
    value, kind, first = chain.trial[factor], coding.kind[factor], coding.first_atom[factor]
    if kind == LABELS:
        width = coding.first_atom[factor + 1] - first
        for level in range(width):
            chain.atoms[first + level] = -1.0 if value == width else 1.0 if value == level else 0.0
    else:
        if kind != LINEAR:
            value = math.log(value) if kind == LOG else math.sqrt(value)
        chain.atoms[first] = (value - coding.scaling[factor, 0]) * coding.scaling[factor, 1]


@inlined
def _difference(chain: Chain, coding: Coding, unit: int, moved: int) -> int:
    """Lists the entries of d that are not zero, and counts them. `moved` is the one factor that moved, or −1."""
    count = 0
    for place in range(coding.n_touched[moved]):
        column = coding.touched[moved, place]
        value = chain.atoms[coding.atoms_of[column, 0]] * chain.atoms[coding.atoms_of[column, 1]]
        for order in range(2, coding.atoms_of.shape[1]):
            value *= chain.atoms[coding.atoms_of[column, order]]
        value -= chain.rows[unit, column]
        chain.changed[count], chain.vectors[D, count] = column, value
        count += abs(value) > 1e-14
    return count


@inlined
def _forms(chain: Chain, matrix: int, with_u: int, count: int) -> tuple[float, float]:
    """u'·S·d and d'·S·d."""
    mixed = square = 0.0
    for i in range(count):
        row, value = chain.changed[i], chain.vectors[D, i]
        inner = 0.5 * value * chain.matrices[matrix, row, row]
        for j in range(i):
            inner += chain.vectors[D, j] * chain.matrices[matrix, row, chain.changed[j]]
        square += value * inner
        mixed += value * chain.vectors[with_u, row]
    return mixed, 2 * square


@inlined
def _rise(chain: Chain, units: Units, count: int) -> float:
    """What the trial would add to the energy."""
    numbers = chain.numbers
    uad, dad = _forms(chain, A, AU, count)
    ratio = (1 + uad) ** 2 + dad * (numbers[W] - numbers[UAU])
    numbers[UAD], numbers[DAD], numbers[RATIO] = uad, dad, ratio
    if not ratio > LEAST_RATIO:
        return math.inf
    if not len(units.weights):
        return -math.log(ratio)
    ubd, dbd = _forms(chain, B, BU, count)
    trace = numbers[TRACE] + (dad * numbers[UBU] - 2 * (1 + uad) * ubd + (numbers[UAU] - numbers[W]) * dbd) / ratio
    numbers[UBD], numbers[DBD], numbers[NEW_TRACE] = ubd, dbd, trace
    return len(units.weights) * math.log(trace / numbers[TRACE]) if trace > 0 else math.inf


@shared
def _update(matrices: Array, vectors: Array, numbers: Array, changed: Index, count: int, with_b: bool) -> None:
    """Woodbury's identity. With K = C⁻¹ + U'AU and P = AU·K⁻¹, A loses P·(AU)', and B loses P·Q' + Q·P'."""
    p = vectors.shape[1]
    for matrix in range(1 + with_b):
        out = vectors[AD + matrix]
        for j in range(p):
            out[j] = 0.0
        for i in range(count):
            value, row = vectors[D, i], matrices[matrix, changed[i]]
            for j in range(p):
                out[j] += value * row[j]
    k11, k12 = -numbers[DAD] / numbers[RATIO], (1 + numbers[UAD]) / numbers[RATIO]
    k22 = (numbers[W] - numbers[UAU]) / numbers[RATIO]
    au, ad, p1, p2 = vectors[AU], vectors[AD], vectors[P1], vectors[P2]
    for j in range(p):
        p1[j], p2[j] = k11 * au[j] + k12 * ad[j], k12 * au[j] + k22 * ad[j]
    for i in range(p):
        a, b, row = p1[i], p2[i], matrices[A, i]
        for j in range(p):
            row[j] -= a * au[j] + b * ad[j]
    if with_b:
        bu, bd, q1, q2 = vectors[BU], vectors[BD], vectors[Q1], vectors[Q2]
        for j in range(p):
            first, second = p1[j] * numbers[UBU] + p2[j] * numbers[UBD], p1[j] * numbers[UBD] + p2[j] * numbers[DBD]
            q1[j], q2[j] = bu[j] - first / 2, bd[j] - second / 2
            bu[j] = k12 * (bu[j] - first) + k22 * (bd[j] - second)
        for i in range(p):
            a, b, c, d, row = p1[i], p2[i], q1[i], q2[i], matrices[B, i]
            for j in range(p):
                row[j] -= (a * q1[j] + c * p1[j]) + (b * q2[j] + d * p2[j])
        numbers[TRACE] = numbers[NEW_TRACE]
    for i in range(count):  # the unit stays in focus: its new u is u + Wᵢᵢ·d, and its new A·u is P's second column
        vectors[U, changed[i]] += numbers[W] * vectors[D, i]
    uau = ubu = 0.0
    for j in range(p):
        au[j] = p2[j]
        uau += vectors[U, j] * p2[j]
        ubu += vectors[U, j] * vectors[BU, j]
    numbers[UAU], numbers[UBU] = uau, ubu


@inlined
def _take(chain: Chain, units: Units, unit: int, count: int, rise: float) -> None:
    _update(chain.matrices, chain.vectors, chain.numbers, chain.changed, count, len(units.weights) > 0)
    chain.numbers[ENERGY] += rise
    for i in range(count):
        chain.rows[unit, chain.changed[i]] += chain.vectors[D, i]
    _copy(chain.trial, chain.points[unit])


@inlined
def _copy(source: Array, target: Array) -> None:
    for j in range(len(source)):
        target[j] = source[j]


@shared
def _copy_matrices(matrices: Array, source: int, target: int, count: int) -> None:
    for matrix in range(count):
        for i in range(matrices.shape[1]):
            _copy(matrices[source + matrix, i], matrices[target + matrix, i])


@inlined
def _load(chain: Chain, coding: Coding, point: Array) -> None:
    for factor in range(len(point)):
        chain.trial[factor] = point[factor]
        _code(chain, coding, factor)


@inlined
def _allowance(chain: Chain, temperature: float) -> float:
    """The largest rise that Metropolis's rule accepts this time."""
    return -temperature * math.log(uniform(chain.random)) - TIE


@inlined
def _move_together(chain: Chain, coding: Coding, units: Units, size: int, temperature: float) -> None:
    """Moves the units in `together` to `saved_points`, all or none."""
    energy, trace, n_matrices = chain.numbers[ENERGY], chain.numbers[TRACE], 1 + (len(units.weights) > 0)
    highest = energy + _allowance(chain, temperature)
    if size > 1:
        _copy_matrices(chain.matrices, A, SAVED_A, n_matrices)
    for done in range(size):
        unit = chain.together[done]
        _focus(chain, units, unit)
        _load(chain, coding, chain.saved_points[done])
        count = _difference(chain, coding, unit, -1)
        rise = _rise(chain, units, count)
        if rise == math.inf or (done == size - 1 and chain.numbers[ENERGY] + rise > highest):
            for undone in range(done):
                _copy(chain.saved_points[undone], chain.points[chain.together[undone]])
                _copy(chain.saved_rows[undone], chain.rows[chain.together[undone]])
            if done:
                _copy_matrices(chain.matrices, SAVED_A, A, n_matrices)
            chain.numbers[ENERGY], chain.numbers[TRACE] = energy, trace
            return
        _copy(chain.points[unit], chain.saved_points[done])
        _copy(chain.rows[unit], chain.saved_rows[done])
        _take(chain, units, unit, count, rise)


@inlined
def _plan_swap(chain: Chain, space: Space, units: Units, unit: int) -> int:
    """Two units of different blocks or plots trade their easy settings. Returns how many units would move."""
    other = below(chain.random, len(chain.points))
    apart = units.block[unit] != units.block[other] or (
        units.plot[unit] != units.plot[other] and units.shrink[units.plot[unit]] > 0
    )
    if not (apart and units.movable[other]):
        return 0
    for place in range(2):
        chain.together[place] = unit
        for factor in range(len(chain.trial)):
            chain.saved_points[place, factor] = chain.points[unit if space.hard[factor] else other, factor]
        if not feasible(space, chain.saved_points[place]):
            return 0
        unit, other = other, unit
    return 2


@inlined
def _plan_plot(chain: Chain, space: Space, units: Units, leader: int) -> int:
    """The leader's plot takes the trial's hard settings. Returns how many units would move.

    Where that would leave the region, a unit shifts just as the leader does, or failing that joins it.
    """
    first = units.plot_start[units.plot[leader]]
    size = units.plot_start[units.plot[leader] + 1] - first
    for place in range(size):
        unit, target = first + place, chain.saved_points[place]
        if not units.movable[unit]:
            return 0
        chain.together[place] = unit
        for attempt in range(2 if unit == leader else 0, 3):
            for factor in range(len(target)):
                shift = chain.trial[factor] - chain.points[leader, factor] if attempt else 0.0
                follows = space.hard[factor] or attempt == 2
                target[factor] = chain.trial[factor] if follows else chain.points[unit, factor] + shift
            if feasible(space, target) and (attempt != 1 or dialable(space, target)):
                break
    return int(size)


@inlined
def _visit(
    chain: Chain, coding: Coding, space: Space, units: Units, unit: int, rules: Array, temperature: float
) -> int:
    """Tries moves of one unit. Ends with a proposal for its whole plot, if any, and returns how many that would move."""
    fine, reach, tries = rules[FINE], rules[REACH], int(rules[TRIES])
    n_hard, plot = len(space.members) - space.n_easy, units.plot[unit]
    leads = (
        n_hard > 0 and uniform(chain.random) * (units.plot_start[plot + 1] - units.plot_start[plot]) < rules[PLOT_MOVES]
    )
    _focus(chain, units, unit)
    _load(chain, coding, chain.points[unit])
    direction = below(chain.random, space.n_easy)
    for attempt in range(tries + leads):
        direction = direction + 1 if direction + 1 < space.n_easy else 0
        if attempt == tries:
            direction = space.n_easy + below(chain.random, n_hard)
        small = fine > 0 and uniform(chain.random) < fine
        moved = propose(space, chain.trial, direction, reach if small else 0.0, chain.random)
        if moved and attempt == tries:
            return _plan_plot(chain, space, units, unit)
        if moved:
            for member in range(moved):
                _code(chain, coding, space.members[direction, member])
            count = _difference(chain, coding, unit, space.members[direction, 0] if moved == 1 else -1)
            rise = _rise(chain, units, count)
            large = not small and chain.numbers[DAD] * len(chain.points) > LARGE_MOVE
            chain.numbers[TRIED] += large
            if rise < 10 * temperature and rise < _allowance(chain, temperature):
                chain.numbers[TAKEN] += large and rise > TIE
                _take(chain, units, unit, count, rise)
                continue
        for member in range(space.members.shape[1]):
            factor = space.members[direction, member]
            if factor >= 0:
                chain.trial[factor] = chain.points[unit, factor]
                _code(chain, coding, factor)
    return 0


@inlined
def _plan_jump(chain: Chain, space: Space, unit: int) -> int:
    """The unit takes the easy settings of a point from the pool, which may lie where no direction leads."""
    source = space.pool[below(chain.random, len(space.pool))]
    for factor in range(len(source)):
        chain.saved_points[0, factor] = chain.points[unit, factor] if space.hard[factor] else source[factor]
    chain.together[0] = unit
    return int(feasible(space, chain.saved_points[0]))


@inlined
def _thermostat(numbers: Array, heat: float) -> float:
    """Steers the temperature so that the share `heat` of large moves is taken although it is worse.

    Designs freeze at very different temperatures, but at much the same share.
    """
    wanted = heat * numbers[TRIED]
    if heat:
        numbers[TEMPERATURE] *= 1 + 0.2 * max(-1.0, (wanted - numbers[TAKEN]) / (wanted + 10))
    numbers[TRIED] = numbers[TAKEN] = 0.0
    return float(numbers[TEMPERATURE]) if heat else 0.0


@entry
def anneal(chain: Chain, coding: Coding, space: Space, units: Units, prior: Array, schedule: Array) -> None:
    """One sweep over the units for each row of the schedule, from `points`. The lowest energy's go to `best`."""
    for unit in range(len(chain.points)):
        _load(chain, coding, chain.points[unit])
        for i in range(_difference(chain, coding, unit, -1)):
            chain.rows[unit, chain.changed[i]] += chain.vectors[D, i]
    for sweep in range(len(schedule) + 1):
        if sweep % REFRESH_SWEEPS == 0 or chain.numbers[ENERGY] < chain.numbers[LOWEST] - 1:
            _refresh(chain.rows, units, prior, chain.matrices, chain.vectors, chain.numbers)
        if chain.numbers[ENERGY] < chain.numbers[LOWEST] - TIE:
            chain.numbers[LOWEST] = chain.numbers[ENERGY]
            for unit in range(len(chain.points)):
                _copy(chain.points[unit], chain.best[unit])
        if sweep == len(schedule):
            return
        rules = schedule[sweep]
        temperature = _thermostat(chain.numbers, rules[HEAT])
        for unit in range(len(chain.points)):
            if units.movable[unit]:
                size = _visit(chain, coding, space, units, unit, rules, temperature)
                if not size and uniform(chain.random) < rules[SWAPS]:
                    size = _plan_swap(chain, space, units, unit)
                if not size and uniform(chain.random) < rules[JUMPS]:
                    size = _plan_jump(chain, space, unit)
                if size:
                    _move_together(chain, coding, units, size, temperature)
