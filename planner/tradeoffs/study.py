"""From a study to its candidates and the recommendation, which `type = "auto"` takes."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from planner import catalogue
from planner.classical.orders import williams_orders
from planner.evaluation.power import WANTED_POWER
from planner.tradeoffs.builder import Builder
from planner.tradeoffs.candidate import Candidate
from planner.tradeoffs.classical_candidates import classical_candidates
from planner.tradeoffs.first_round import first_round
from planner.tradeoffs.optimal_candidates import optimal_candidates, usual_runs
from planner.tradeoffs.recommendation import (
    ALL_GRANTED,
    ALWAYS_AFFORDABLE,
    best_of,
    reason,
    serves_as_well,
    unbeaten_of,
    wishes,
)
from planner.tradeoffs.requirements import Budget, Requirements, requirements_of
from planner.tradeoffs.sample_size import SampleSize, sample_size
from studyspec.errors import DoeplanError
from studyspec.notices import Notice, Text
from studyspec.options import MOST_RUNS
from studyspec.progress import Progress, silent
from studyspec.runs import Plan
from studyspec.schema import key_error
from studyspec.study import Study

SMALL_DESIGN = 24
OPEN_TO_RIVALS = ("central-composite", "box-behnken", "mixture")  # an optimal design of their size may be better
LARGEST_SHOWN = 2.5  # times the recommended runs, where there is no budget


@dataclass(frozen=True, kw_only=True, eq=False)
class Tradeoffs:
    required: Requirements
    candidates: tuple[Candidate, ...]  # smallest first
    recommended: Candidate
    own: Candidate | None  # the design that the study names, if it names a type
    sample_size: SampleSize | None
    remarks: tuple[Text, ...]

    @cached_property
    def unbeaten(self) -> list[Candidate]:
        return unbeaten_of(self.candidates)


def tradeoffs(
    study: Study,
    budget: Budget | None = None,
    effect_size: float | None = None,
    power: float = WANTED_POWER,
    progress: Progress = silent,
) -> Tradeoffs:
    builder = Builder(requirements_of(study, budget, effect_size, power), progress)
    own = None if study.design.type == "auto" else builder.build_bare(study.to_dict()["design"])
    remarks: list[Text] = [
        Notice("own-design-refused", "The study's own design cannot be built. {refusal}", refusal=refusal)
        for refusal in builder.refusals
    ]
    if own and not builder.required.budget.allows(own.n_runs):
        if budget is None:  # the type has added centre points to the study's runs, and those are affordable too
            return tradeoffs(study, Budget(most=own.n_runs, spend=True), effect_size, power, progress)
        remarks.append(f"The study's own design has {own.n_runs:,} runs, which is outside the budget.")
        own = None
    standard = _distinct([*([own] if own else []), *classical_candidates(builder)])
    settled = _settled(builder, standard)
    # For one factor, a search would only find the balanced design again.
    candidates = (
        standard if settled and len(study.factors) == 1 else _distinct([*standard, *optimal_candidates(builder)])
    )
    best = settled or _best(builder, candidates)
    candidates = candidates or [best]
    if _may_be_in_turn(study) and (in_turn := _in_turn(builder, best)):
        candidates.append(in_turn)
        best = in_turn if serves_as_well(in_turn, best) else best
    if not builder.required.budget.most:
        largest = max(LARGEST_SHOWN * best.n_runs, ALWAYS_AFFORDABLE)
        candidates = [candidate for candidate in candidates if candidate.n_runs <= largest or candidate is own]
    ordered = sorted(
        candidates, key=lambda candidate: (not candidate.is_in_turn, candidate.n_runs, candidate.power or 0)
    )
    return Tradeoffs(
        required=builder.required,
        candidates=tuple(ordered),
        recommended=best,
        own=own,
        sample_size=sample_size(builder, ordered),
        remarks=tuple(remarks),
    )


def recommended_plan(study: Study, effect_size: float | None = None, progress: Progress = silent) -> Plan:
    """The plan that `tradeoffs` recommends, without the optimal searches that could not change the choice."""
    builder = Builder(requirements_of(study, None, effect_size), progress)
    standard = _distinct(list(classical_candidates(builder)))
    best = _settled(builder, standard) or _best(builder, _distinct([*standard, *optimal_candidates(builder)]))
    in_turn = _in_turn(builder, best) if _may_be_in_turn(study) else None
    best = in_turn if in_turn and serves_as_well(in_turn, best) else best
    why = f"doeplan compared the sensible designs, and chose this one. {reason(best)}"
    remarks = [why, *best.plan.remarks]
    if in_turn and in_turn is not best:
        remarks.append(
            'If each block gets its runs one after another, use type = "balanced-order" with '
            f"blocks = {in_turn.plan.study.design.n_blocks}: here their order is by chance."
        )
    return replace(best.plan, remarks=tuple(remarks))


def _may_be_in_turn(study: Study) -> bool:
    """Whether blocks may be people or machines that get every level of the one factor, one after another."""
    (factor, *others), design = study.factors.values(), study.design
    complete = design.block_size == len(factor.levels) if design.block_size else (design.n_blocks or 0) > 1
    return design.type == "auto" and not others and bool(factor.levels) and complete


def _in_turn(builder: Builder, best: Candidate) -> Candidate | None:
    """A balanced order as large as the best design: in whole cycles of blocks, if the budget has room for that."""
    (factor,) = builder.required.study.factors.values()
    count = len(factor.levels)
    blocks, cycle = max(2, math.ceil(best.n_runs / count)), len(williams_orders(count))
    built = (builder.build({"type": "balanced-order", "blocks": size}) for size in (blocks + -blocks % cycle, blocks))
    return next((one for one in built if one and builder.required.budget.allows(one.n_runs)), None)


def _distinct(candidates: list[Candidate]) -> list[Candidate]:
    """Those that estimate the shared model; of designs with the same figures, the first."""
    kept: dict[object, Candidate] = {}
    for candidate in candidates:
        if candidate.quality.information.complete:
            kept.setdefault(candidate.merits, candidate)
    return list(kept.values())


def _settled(builder: Builder, standard: list[Candidate]) -> Candidate | None:
    """The best standard design, if it grants every wish and is not much larger than an optimal one would be."""
    if not standard:
        return None
    required, best = builder.required, best_of(standard, builder.required)
    if best.plan.type in OPEN_TO_RIVALS or best.cost is not None or best.hours is not None:
        return None
    design = best.plan.study.design
    one_copy = (best.n_runs - (design.center_points or 0)) // design.replicates
    if required.budget.spend:
        fits = best.n_runs == required.budget.most
    else:
        fits = one_copy <= max(SMALL_DESIGN, 1.3 * usual_runs(builder), 2 * len(required.study.factors) + 8)
    return best if fits and wishes(best, required.power) == ALL_GRANTED else None


def _best(builder: Builder, candidates: list[Candidate]) -> Candidate:
    required = builder.required
    if not candidates:
        if plan := first_round(required):
            return Candidate(plan, required)
        raise _refusal(builder)
    if not (
        required.budget.most or any(candidate.runs_for_power() for candidate in candidates) or required.effect.assumed
    ):
        raise DoeplanError(
            f"Finding {required.effect} {required.power:.0%} of the time would take over {MOST_RUNS:,} runs. "
            "Check the size and the unit of the effect, or give the runs that you can afford."
        )
    return best_of(candidates, required)


def _refusal(builder: Builder) -> DoeplanError:
    required = builder.required
    if not builder.honours("optimal"):  # it takes every feature, so the study's keys clash or are idle
        study = builder.study(required.keys)
        kinds = [name for name, kind in catalogue.KINDS.items() if not kind.always_blocked]
        if problems := min((catalogue.objections(study, name) for name in kinds), key=len):
            return DoeplanError("No type of design honours this whole study. The closest leaves out:", problems)
    if builder.refusals:  # the last comes from the optimal search, which asks least
        return builder.refusals[-1]
    size = f"of {required.budget.least:,} to {required.budget.most or MOST_RUNS:,} runs"
    return key_error("design.runs", f"doeplan finds no design {size} that honours this study. Allow other sizes.")
