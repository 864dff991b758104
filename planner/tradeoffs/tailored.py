"""Optimal designs for a study: one for each model worth having, at the sizes that are worth a look."""

import math
from collections.abc import Iterator

from planner.optimal.aims import MOST_UNASKED_WIDTH, with_noise
from planner.optimal.sizing import default_runs, least_runs
from planner.tradeoffs.builder import Builder, Keys
from planner.tradeoffs.candidate import Candidate
from studyspec.errors import DoeplanError
from studyspec.model import Model
from studyspec.options import MOST_RUNS
from studyspec.terms import KEYWORDS

LARGEST_SEARCH = 120  # runs; beyond this and three times the model, copies of a smaller design do as well
MOST_NUDGES = 2


def tailored_candidates(builder: Builder) -> Iterator[Candidate]:
    if not builder.honours("optimal") or builder.aim.study.design.type == "balanced-order":
        return
    for text, model in _models(builder):
        try:
            yield from _sizes(builder, {"type": "optimal", "model": text}, model)
        except DoeplanError as refusal:
            builder.refusals.append(refusal)


def usual_runs(builder: Builder) -> int:
    """The default size of the optimal design for what the study would like to learn."""
    aim = builder.aim
    model = with_noise(aim.study, "interactions") if aim.wants_interactions else aim.model
    return model.width + 4


def _models(builder: Builder) -> Iterator[tuple[str, Model]]:
    aim, study = builder.aim, builder.aim.study
    yield study.design.model or "main", aim.model
    if study.design.model or len(study.factors) > MOST_UNASKED_WIDTH:
        return
    width = aim.model.width
    widest = min(aim.budget.most or 0, 2 * MOST_UNASKED_WIDTH) if aim.budget.spend else MOST_UNASKED_WIDTH
    for keyword in KEYWORDS[1:]:
        model = with_noise(study, keyword)
        if width < model.width <= widest:
            yield keyword, model
        width = model.width


def _sizes(builder: Builder, keys: Keys, model: Model) -> Iterator[Candidate]:
    """The usual size, the size that the power needs, and the whole budget where it is there to be spent."""
    aim, study = builder.aim, builder.study(keys | builder.aim.keys)
    copies, centres = study.design.replicates, study.design.center_points or 0
    least = max(least_runs(study, model), math.ceil((aim.budget.least - centres) / copies))
    most = ((aim.budget.most or MOST_RUNS) - centres) // copies
    if most < least:
        if model is aim.model and most < least_runs(study, model):
            builder.build(keys | {"runs": max(most, 1)})  # for its refusal, which says how many runs are needed
        return
    if aim.budget.spend:
        yield from _at(builder, keys, model, most, None)
        if model is not aim.model:
            return
    usual = min(max(default_runs(study, model), least), most)
    for first in _at(builder, keys, model, usual, None):
        yield first
        if aim.budget.spend or first.own_power >= aim.power:
            return
        plot_size = first.n_runs // first.n_plots if first.n_plots and not study.design.whole_plots else None
        unit = plot_size or study.design.whole_plots or study.design.block_size or _balancing_unit(builder)
        needed = first.runs_for_power(unit * copies, own=True) or (MOST_RUNS if aim.budget.most else 0)
        for nudge in range(1 + MOST_NUDGES):
            runs = min((needed - centres) // copies + nudge * unit, most)
            found = list(_at(builder, keys, model, runs, plot_size)) if runs > usual else []
            yield from found
            if not found or runs == most or found[0].own_power >= aim.power:
                return


def _balancing_unit(builder: Builder) -> int:
    study = builder.aim.study
    levels = [len(factor.levels) for factor in study.factors.values() if factor.categorical]
    unit = math.lcm(2, study.design.n_blocks or 1, *levels)
    return unit if unit <= 12 else max(study.design.n_blocks or 2, *levels, 2)


def _at(builder: Builder, keys: Keys, model: Model, runs: int, plot_size: int | None) -> Iterator[Candidate]:
    aim = builder.aim
    sized = {"runs": runs} | ({"whole_plots": runs // plot_size} if plot_size else {})
    largest = max(LARGEST_SEARCH, 3 * model.width)
    if runs > 2 * largest and not {"replicates", "whole_plots", "fixed_runs"} & aim.keys.keys():
        copies = math.ceil(runs / largest)
        each = runs // copies if aim.budget.most else math.ceil(runs / copies)
        sized = {"runs": each, "replicates": copies} | (
            {"whole_plots": each // plot_size * copies} if plot_size else {}
        )
    elif plot_size:
        sized["whole_plots"] *= aim.keys.get("replicates", 1)
    candidate = builder.build(keys | sized)
    if candidate and aim.budget.allows(candidate.n_runs):
        yield candidate
