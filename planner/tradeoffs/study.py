"""From a study to its candidates and the recommendation, which `type = "auto"` takes."""

from dataclasses import dataclass, replace

from planner import catalogue
from planner.evaluation.power import WANTED_POWER
from planner.tradeoffs.aim import Aim, Budget, aim_of
from planner.tradeoffs.builder import Builder
from planner.tradeoffs.candidate import Candidate
from planner.tradeoffs.recommendation import ALL_GRANTED, ALWAYS_AFFORDABLE, best_of, reason, wishes
from planner.tradeoffs.standard import standard_candidates
from planner.tradeoffs.tailored import tailored_candidates, usual_runs
from studyspec.errors import DoeplanError
from studyspec.progress import Progress, silent
from studyspec.runs import Plan
from studyspec.study import Study

SMALL_DESIGN = 24
OPEN_TO_RIVALS = ("central-composite", "box-behnken", "mixture")  # an optimal design of their size may be better
LARGEST_SHOWN = 2.5  # times the recommended runs, where there is no budget


@dataclass(frozen=True, kw_only=True, eq=False)
class Tradeoffs:
    aim: Aim
    candidates: tuple[Candidate, ...]  # smallest first
    recommended: Candidate
    own: Candidate | None  # the design that the study names, if it names a type

    def is_unbeaten(self, candidate: Candidate) -> bool:
        return not any(other.beats(candidate) for other in self.candidates)


def tradeoffs(
    study: Study,
    budget: Budget | None = None,
    effect_size: float | None = None,
    power: float = WANTED_POWER,
    progress: Progress = silent,
) -> Tradeoffs:
    builder = Builder(aim_of(study, budget, effect_size, power), progress)
    own = None if study.design.type == "auto" else builder.build_bare(study.to_dict()["design"])
    own = own if own and builder.aim.budget.allows(own.n_runs) else None
    standard = _distinct([*([own] if own else []), *standard_candidates(builder)])
    candidates = _distinct([*standard, *tailored_candidates(builder)])
    best = _settled(builder, standard) or _best(builder, candidates)
    if not builder.aim.budget.most:
        largest = max(LARGEST_SHOWN * best.n_runs, ALWAYS_AFFORDABLE)
        candidates = [candidate for candidate in candidates if candidate.n_runs <= largest or candidate is own]
    ordered = sorted(candidates, key=lambda candidate: (candidate.n_runs, candidate.power or 0))
    return Tradeoffs(aim=builder.aim, candidates=tuple(ordered), recommended=best, own=own)


def recommended_plan(study: Study, effect_size: float | None = None, progress: Progress = silent) -> Plan:
    """The plan that `tradeoffs` recommends, without the optimal searches that could not change the choice."""
    builder = Builder(aim_of(study, None, effect_size), progress)
    standard = _distinct(list(standard_candidates(builder)))
    best = _settled(builder, standard) or _best(builder, _distinct([*standard, *tailored_candidates(builder)]))
    why = f"doeplan chose this design, and `doeplan compare` shows the others. {reason(best)}"
    return replace(best.plan, remarks=(why, *best.plan.remarks))


def _distinct(candidates: list[Candidate]) -> list[Candidate]:
    """Those that estimate the shared model; of standard designs with the same figures, the first."""
    kept: dict[object, Candidate] = {}
    for candidate in candidates:
        if candidate.quality.information.complete:
            kept.setdefault((candidate.merits, candidate.plan.type == "optimal"), candidate)
    return list(kept.values())


def _settled(builder: Builder, standard: list[Candidate]) -> Candidate | None:
    """The best standard design, if it grants every wish and is not much larger than an optimal one would be."""
    if not standard:
        return None
    aim, best = builder.aim, best_of(standard, builder.aim)
    if best.plan.type in OPEN_TO_RIVALS or best.cost is not None:
        return None
    design = best.plan.study.design
    one_copy = (best.n_runs - (design.center_points or 0)) // design.replicates
    if aim.budget.spend:
        fits = best.n_runs == aim.budget.most
    else:
        fits = one_copy <= max(SMALL_DESIGN, 1.3 * usual_runs(builder), 2 * len(aim.study.factors) + 8)
    return best if fits and wishes(best, aim.power) == ALL_GRANTED else None


def _best(builder: Builder, candidates: list[Candidate]) -> Candidate:
    if candidates:
        return best_of(candidates, builder.aim)
    aim = builder.aim
    if not builder.honours("optimal"):  # it takes every feature, so the study's keys contradict each other or are idle
        own = builder.study(aim.keys)
        closest = min(catalogue.KINDS, key=lambda kind: len(catalogue.objections(own, kind)))
        if problems := catalogue.objections(own, closest):
            raise DoeplanError(f'No design honours this whole study. The closest type is "{closest}":', problems)
    if builder.refusals:  # the last comes from the optimal search, which asks least
        raise builder.refusals[-1]
    span = f"{aim.budget.least} to {aim.budget.most}" if aim.budget.least > 1 else f"at most {aim.budget.most}"
    raise DoeplanError(f"design.runs: no design that honours this study has {span} runs. Allow more runs.")
