"""Which candidate to take, and why.

The wishes, in order: error df to test against, the wanted power, main effects free of aliasing, effects that
come out clear, blocks of one size, interactions where there are few factors, a check on curvature, and with a goal
and the runs for it, each factor's own curve. Among designs that grant the same, the cheapest wins.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from planner.evaluation.power import as_chance, roughly
from planner.tradeoffs.candidate import Candidate
from planner.tradeoffs.requirements import Requirements
from studyspec.terms import Term
from studyspec.wording import counted, listing, percent

ENOUGH_ERROR_DF = 3
NEARLY_CLEAR = 0.2  # a correlation that biases a main effect too little to matter
NEARLY_AS_POWERFUL = 0.85
ALWAYS_AFFORDABLE = 32
RUNS_PER_RESET = 3  # what a change of the hard-to-change factors is taken to cost without costs; a subplot, half
SEARCH_PREMIUM = 1.2  # a standard design is easier to run, explain and extend, so an optimal one must save this much


class Wishes(NamedTuple):
    """Compared in this order; more is better."""

    testable: bool
    powerful: bool
    error_df: float
    unaliased: int  # 0: a main effect is wholly aliased; 1: in part; 2: hardly or not at all
    clear: bool
    even: bool
    interactions: bool
    curvature: bool
    surface: bool
    still_powerful: bool  # with the whole of its own model fitted

    @property
    def needs(self) -> tuple[float, ...]:
        """Those that are met at any price, where there is no budget."""
        return (self.testable, self.powerful, self.error_df, self.clear)


ALL_GRANTED = Wishes(True, True, ENOUGH_ERROR_DF, 2, True, True, True, True, True, True)


def wishes(candidate: Candidate, power: float) -> Wishes:
    required, aliasing = candidate.required, candidate.aliasing or 0
    return Wishes(
        testable=candidate.least_error_df > 0,
        powerful=candidate.judged_power >= power,
        error_df=min(round(candidate.least_error_df), ENOUGH_ERROR_DF),
        unaliased=2 if aliasing <= NEARLY_CLEAR or candidate.has_interactions else int(aliasing < 0.99),
        clear=candidate.comes_out_clear,
        even=candidate.is_even,
        interactions=candidate.has_interactions or not required.wants_interactions,
        curvature=candidate.shows_curvature or not required.wants_curvature,
        surface=candidate.reach == "quadratic" or not required.wants_surface,
        still_powerful=candidate.own_power >= required.power,
    )


def best_of(candidates: Sequence[Candidate], required: Requirements) -> Candidate:
    unbeaten = unbeaten_of(candidates)
    reachable = max(candidate.judged_power for candidate in unbeaten)
    power = required.power if reachable >= required.power else NEARLY_AS_POWERFUL * reachable
    if (
        required.budget.spend and required.effect.assumed
    ):  # a few points of power for a guess must not decide the design
        power = NEARLY_AS_POWERFUL * min(reachable, required.power)
    if not required.budget.most:  # then the later wishes may at most double what the first ones cost
        needs = max(wishes(candidate, power).needs for candidate in unbeaten)
        least = min(candidate.n_runs for candidate in unbeaten if wishes(candidate, power).needs == needs)
        unbeaten = [candidate for candidate in unbeaten if candidate.n_runs <= max(2 * least + 4, ALWAYS_AFFORDABLE)]

    def preference(candidate: Candidate) -> tuple[float, ...]:
        searched = candidate.plan.type == "optimal"
        if reachable < required.power:
            return (candidate.judged_power / SEARCH_PREMIUM ** (searched / 4), -_effort(candidate))
        if required.budget.spend:
            curved = searched and candidate.reach == "quadratic"
            return (candidate.n_runs, not searched, curved, -candidate.n_plots, candidate.judged_power)
        return (-_price(candidate), -candidate.n_runs, candidate.judged_power)

    return max(unbeaten, key=lambda candidate: (wishes(candidate, power), preference(candidate)))


def serves_as_well(in_turn: Candidate, best: Candidate) -> bool:
    """Whether to take the balanced order. It costs a little power, while practice or wear would bias any other.

    It may be the smaller one only if that leaves no budget unspent, and no stated effect short of the wanted power.
    """
    required, power = best.required, in_turn.judged_power
    nearly = power >= NEARLY_AS_POWERFUL * min(best.judged_power, required.power)
    if in_turn.least_error_df < min(best.least_error_df, ENOUGH_ERROR_DF) or not nearly:
        return False
    if power < required.power <= best.judged_power and not required.effect.assumed:
        return False
    return in_turn.n_runs >= best.n_runs or not required.budget.spend


def shortlist(candidates: Sequence[Candidate], required: Requirements) -> dict[Candidate, str]:
    """The unbeaten designs that are the cheapest way to something, each with what that is."""
    unbeaten = sorted(unbeaten_of(candidates), key=lambda one: (_price(one), -one.judged_power))
    testable = [one for one in unbeaten if one.least_error_df > 0] or unbeaten
    powerful = [one for one in testable if one.judged_power >= required.power]
    sound = powerful or testable
    several = len(required.study.factors) > 1
    ways = {
        f"cheapest at {100 * required.power:g}%": sorted(
            (one for one in powerful if (one.power or 0) >= required.power), key=_effort
        ),
        "cheapest unaliased": [one for one in sound if several and wishes(one, required.power).unaliased == 2],
        "for interactions": [one for one in sound if one.has_interactions],
        "for optimizing": [one for one in sound if one.reach == "quadratic"],
    }
    ways = {
        "for runs in turn": [one for one in unbeaten if one.is_in_turn and one.plan.type != required.study.design.type]
    } | ways
    if required.budget.most:  # both ends of it
        ways["cheapest"] = [one for one in testable if one.least_error_df >= ENOUGH_ERROR_DF]
        ways["most precise"] = sorted(unbeaten, key=lambda one: one.quality.average_variance or math.inf)
    return {found[0]: purpose for purpose, found in reversed(ways.items()) if found}


def unbeaten_of(candidates: Sequence[Candidate]) -> list[Candidate]:
    return [one for one in candidates if not any(other.beats(one) for other in candidates)]


def _price(candidate: Candidate) -> float:
    return _effort(candidate) * (SEARCH_PREMIUM if candidate.plan.type == "optimal" else 1)


def _effort(candidate: Candidate) -> float:
    if candidate.required.study.design.run_cost:
        return candidate.cost or 0
    if candidate.required.study.design.run_time:
        return candidate.hours or 0
    return candidate.n_runs + RUNS_PER_RESET * (candidate.n_plots + candidate.n_resets) / 2


def reason(candidate: Candidate) -> str:
    """One sentence on why, and a second on what it lacks, if anything."""
    required, granted = candidate.required, wishes(candidate, candidate.required.power)
    if not candidate.quality.information.complete:
        return (
            f"{counted(candidate.n_runs, 'run')} are too few to estimate every main effect, so they are spread to "
            "learn most about where the best settings lie. Add the next round once their results are in; until then, "
            "little can be said of what matters."
        )
    if candidate.is_in_turn and required.study.design.type != candidate.plan.type:
        opening = "It balances the order within the blocks, so that practice or wear favours no treatment. It"
    elif required.budget.most and (required.budget.spend or not granted.powerful):
        opening = f"It makes the best use of a budget of {counted(required.budget.most, 'run')}: it"
    else:
        opening = "It is the cheapest sound choice: it" if granted.powerful else "It comes closest: it"
    text = f"{opening} {listing(_virtues(candidate, granted)) or 'estimates the main effects'}."
    lacks = listing(_lacks(candidate, granted))
    return f"{text} But {lacks}." if lacks else text


def _virtues(candidate: Candidate, granted: Wishes) -> Iterator[str]:
    study = candidate.required.study
    if granted.powerful and granted.testable and candidate.judged_terms:
        if candidate.hard_power is None:
            yield f"finds {candidate.required.effect} at least {100 * candidate.required.power:g}% of the time"
        else:
            chance = percent(as_chance(candidate.judged_power))
            yield f"finds {candidate.required.effect} in an easy-to-change factor {chance} of the time"
    if study.design.model:
        yield "estimates the model"
    elif candidate.has_interactions:
        yield f"estimates {'how any two components blend' if study.components else 'every two-factor interaction'}"
    elif study.components:
        yield "estimates what each component does"
    elif not granted.powerful:
        yield "estimates every main effect"
    if len(study.factors) > 1 and granted.unaliased == 2 and not (candidate.has_interactions or study.components):
        yield f"keeps main effects {'nearly ' if candidate.aliasing else ''}apart from interactions"
    if candidate.shows_curvature and not study.design.model:
        yield (
            "shows where each factor curves"
            if candidate.required.wants_surface and granted.surface
            else "shows curvature"
        )
    if study.components and (variance := candidate.own_quality.average_variance):
        yield f"predicts with a standard error of about {variance**0.5:.2g} noise SDs"
    if granted.testable:
        yield "leaves runs to measure the noise"


def _lacks(candidate: Candidate, granted: Wishes) -> Iterator[str]:
    required, quality = candidate.required, candidate.quality
    if not granted.testable:
        yield f"it leaves no error to test {'the hard-to-change factors' if quality.error_df else 'effects'} against"
    elif not granted.powerful:
        shared, own = (percent(as_chance(power)) for power in (candidate.judged_power, candidate.own_power))
        fitted = f", or {own} with every term of its model fitted" if candidate.own_power and own != shared else ""
        yield f"it finds {required.effect} only {shared} of the time{fitted}"
    else:
        if not granted.still_powerful and candidate.own_power:
            yield "it has few runs to spare, so it counts on most terms of its model being idle"
        if not granted.clear:
            chance = percent(roughly(candidate.chance_clear or 0))
            yield f"the analysis will call such a change clear only about {chance} of the time"
        hard = [
            name for name in required.study.hard_to_change if (quality.power.get(Term.of(name)) or 1) < required.power
        ]
        if hard:
            weakest = min(hard, key=lambda name: quality.power[Term.of(name)] or 0)
            chance = percent(as_chance(quality.power[Term.of(weakest)] or 0))
            yield f"a change in {weakest} is found only {chance} of the time, unless it is set more often"
    if required.study.components and granted.powerful and candidate.power and candidate.power < required.power:
        chance = percent(as_chance(candidate.power))
        yield f"it finds {required.effect} in the weakest factor only {chance} of the time"
    if granted.unaliased < 2 and not required.study.components:
        yield f"an interaction can {'bias' if granted.unaliased else 'pass for'} a main effect"
