"""The best settings in sentences, tables and JSON."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from analysis.optimization.desirability import ASSURANCE, Goal
from doeplan.results.optimum import OptimumData
from doeplan.text.analysis.advice import STEP_TITLE
from doeplan.text.analysis.quantities import amount_text
from doeplan.text.analysis.summary import about_the_sheet
from doeplan.text.decisions import prediction
from doeplan.text.decisions.canonical import shape_section
from doeplan.text.decisions.capability import production_json
from doeplan.text.decisions.confirmation import judging_command
from doeplan.text.decisions.prediction import cell, phrase
from doeplan.text.reading import sheet as reading
from studyspec.notices import Notice, Remedy, Text
from studyspec.sections import Section, Share, Value
from studyspec.wording import listing, number, percent, plain, quantity

REMARKS = {
    "noise": "noise: varies over its range",
    "fixed": "fixed",
    "free": "hardly matters",
    "unvaried": "never varied",
    "guess": "best guess",
    "unmodelled": "not in the model",
}


def sections(optimum: OptimumData) -> list[Section]:
    """The settings and what to do with them; the tables only with `details`."""
    found = [*reading.assumed(optimum.analysis.sheet), finding(optimum), steadiness(optimum)]
    found += [*prediction.care(cautions(optimum)), next_step(optimum), _more(optimum)]
    if optimum.details:
        found += _tables(optimum)
    return [section for section in (*found, *about_the_sheet(optimum.analysis)) if section]


def background(optimum: OptimumData) -> list[Section]:
    """All that stands behind the finding, its cautions and the next step, tables included."""
    found = [*reading.assumed(optimum.analysis.sheet), steadiness(optimum), _more(optimum), *_tables(optimum)]
    return [section for section in (*found, *about_the_sheet(optimum.analysis)) if section]


def _tables(optimum: OptimumData) -> list[Section | None]:
    return [settings_table(optimum), *details(optimum), tradeoffs(optimum)]


def details(optimum: OptimumData) -> list[Section]:
    """What cannot be recommended gets no interval."""
    if not optimum.trusted:
        return []
    shapes = [shape_section(optimum.profile, name) for name in optimum.recommendation.fitted if name in optimum.goals]
    return [prediction.intervals_table(optimum), _goals(optimum), *filter(None, shapes)]


def warnings(optimum: OptimumData) -> list[Text]:
    analysis = optimum.analysis
    return [*objections(optimum), *cautions(optimum), *analysis.skipped, *reading.warnings(analysis.sheet)]


def json_of(optimum: OptimumData) -> dict[str, Any]:
    found = optimum.recommendation
    return {
        "settings": optimum.settings,
        "desirability": optimum.desirability,
        "responses": prediction.figures_json(optimum.predictions)[0],
        "expected": prediction.figures_json(optimum.expected)[0],
        "pareto": [
            {
                "settings": row.settings,
                "responses": {name: {"mean": mean} for name, mean in row.means.items()},
                "noise_sd": row.spreads,
                "desirability": row.desirability,
                "recommended": row.recommended,
            }
            for row in optimum.pareto
        ],
        "trusted": optimum.trusted,
        "limits_met": optimum.limits_met,
        "chance": optimum.chance,
        **production_json(optimum.forecast, 0),
        "free": optimum.free,
        "could_move": {name: {key: own.most for key, own in of.items()} for name, of in found.influences.items()},
        "edges": found.ends,
        "explore": None if found.edges.beyond is None else optimum.profile.shown(found.edges.beyond, found.noise),
        "noise_sd": {name: own.transmitted[0] for name, own in optimum.predictions.items() if found.noise},
        "warnings": warnings(optimum),
    }


def objections(optimum: OptimumData) -> Iterator[str]:
    """Why these settings are not what the user hoped for."""
    found = optimum.recommendation
    if not found.trusted:
        yield (
            f"No settings can be recommended yet: nothing that can be set has a clear effect on "
            f"{listing(found.fitted or found.steered, 'or')}."
        )
    stated, analyzed = optimum.profile.runs.study.responses, optimum.profile.specs
    if ignored := [name for name in optimum.analysis.sheet.runs.results if name not in analyzed and stated[name].goal]:
        yield f"These settings take no account of {listing(ignored)}, which could not be analyzed."
    if found.missed:
        yield f"No settings in the studied region meet all the limits{', with those fixed' if found.fixed else ''}."
    for name, (least, most) in found.best.reach.items():
        reach, target = f"it only ranges from {number(least)} to {number(most)}", found.wanted[name].target
        if name in found.missed:
            low, high = found.forecast.limits[name]
            limit = f"at least {plain(low)}" if optimum.predictions[name].mean[0] < low else f"at most {plain(high)}"
            cause = reach if most < low or least > high else "the steps or the other limits do not allow that"
            yield f"{name} should be {limit}, but {cause}."
        elif target is not None and not least <= target <= most:
            yield f"The target of {plain(target)} for {name} is out of reach: {reach}."
        elif name in found.unassured and found.trusted:
            chance = percent(float(found.forecast.chances[name][0]))
            yield f"{name} cannot be kept within its limits in {ASSURANCE:.0%} of runs: the best to be had is {chance}."


def cautions(optimum: OptimumData) -> list[Text]:
    found = optimum.recommendation
    said: list[Text] = [*prediction.extrapolation(found.forecast.extrapolations[0])]
    said += prediction.cautions(optimum, doubts=False)
    if found.curving:
        said.append(
            f"The centre points show curvature, but not whether {listing(found.curving, 'or')} causes it, "
            "so a better setting may lie inside."
        )
    idle = [
        name for name in found.fitted if name in optimum.goals and not optimum.analysis.responses[name].verdict.clear
    ]
    if idle and found.trusted:
        said.append(f"Nothing has a clear effect on {listing(idle, 'or')}, so for that the settings are a guess.")
    if steady := found.having("unvaried"):
        said.append(f"{listing(steady)} never varied in these runs, so its effect is unknown: keep it as it was.")
    return said


def finding(optimum: OptimumData) -> Section:
    found, text = optimum.recommendation, list(objections(optimum))

    def settings(names: list[str]) -> str:
        return phrase(optimum.profile, {name: optimum.settings[name] for name in names})

    if not found.trusted:
        if guesses := found.having("decided", "guess", "fixed"):
            text.append(f"A best guess, to be tested, is {settings(guesses)}.")
        return Section(title="Best settings", text=text)
    text.append(
        f"{'The nearest is' if found.missed else 'Set'} {settings(found.having('decided', 'fixed', 'unvaried'))}."
    )
    if (study := optimum.profile.runs.study).fixed_parts:
        parts = (f"{name} = {quantity(part.amount, part.unit, 12)}" for name, part in study.fixed_parts.items())
        total = quantity(study.mixture_total, next(iter(study.fixed_parts.values())).unit, 12)
        text.append(f"With {listing(parts, most=len(study.fixed_parts))}, that makes {total}.")
    if found.best.search.space.table is not None:
        text.append("That is the best of the study's candidates.")
    if guesses := optimum.guessed:
        verb, which = ("has", "it") if len(guesses) == 1 else ("have", "one of them")
        could = f", but {which} could move {moves}" if (moves := _moves(optimum, guesses, only_large=True)) else ""
        text.append(f"{listing(guesses)} {verb} no clear effect{could}. The best guess is {settings(guesses)}.")
    text += prediction.expectations(optimum)
    if free := optimum.free:
        tied = dict(zip(optimum.profile.factors, found.best.search.space.tied, strict=True))
        within = ", as far as the other settings allow" if any(tied[name] for name in free) else ""
        verb, each, them = ("matters", "it", "it") if len(free) == 1 else ("matter", "each", "them")
        moves = f": {each} moves {sizes}" if (sizes := _moves(optimum, free)) else ""
        text.append(f"{listing(free)} hardly {verb}{moves}. Set {them} for cost or convenience{within}.")
    if left_out := found.having("unmodelled"):
        text.append(f"The model that you gave leaves out {listing(left_out)}, so nothing is known of the effect.")
    return Section(title="Best settings", text=text)


def settings_table(optimum: OptimumData) -> Section:
    profile, found = optimum.profile, optimum.recommendation
    rows: list[list[Value]] = []
    for column, (name, factor) in enumerate(profile.factors.items()):
        remarks = [REMARKS.get(found.roles[name]), name in found.ends and f"at its {found.ends[name]} end"]
        remarks.append(name in found.curving and "may cause the curvature")
        low, high = plain(profile.studied.low[column]), plain(profile.studied.high[column])
        levels = map(factor.shown, profile.studied.levels.get(column, ()))
        studied = listing(levels, "or", 4) if factor.categorical else f"{low} to {high}"
        setting = cell(optimum.settings[name]) if name in optimum.settings else None
        rows.append(
            [profile.heading(name), setting, studied, "; ".join(text for text in remarks if isinstance(text, str))]
        )
    for name, part in profile.runs.study.fixed_parts.items():
        rows.append(
            [
                f"{name} ({part.unit})" if part.unit else name,
                cell(part.amount),
                f"only {plain(part.amount)}",
                "fixed part",
            ]
        )
    return Section(title="Settings", columns=("Factor", "Setting", "Studied", "Remark"), rows=rows)


def steadiness(optimum: OptimumData) -> Section | None:
    found, text = optimum.recommendation, []
    scattering = found.best.search.surface.scatter.names
    if not (found.noise or scattering) or not found.trusted:
        return None
    spreads = found.best.spreads(optimum.point[None])
    for name, response in optimum.analysis.responses.items():
        unit, acting = response.spec.unit, optimum.profile.acting_on(name)
        causes = [factor for factor in acting if factor in found.noise]
        if name in spreads and (loose := [factor for factor in acting if factor in scattering]):
            causes.append(f"the scatter of {listing(loose)}")
        if not causes:
            text += [f"{listing(found.noise)} showed no clear effect on {name}."] * bool(found.noise)
            continue
        spread = quantity(float(spreads.get(name, optimum.predictions[name].transmitted)[0]), unit, 3)
        sentence = f"At these settings, {listing(causes)} moves {name} with an SD of {spread}."
        if there := found.steadier.get(name):
            settings, mean = phrase(optimum.profile, there.settings), quantity(there.mean, unit)
            sentence += f" It is steadiest at {settings}: an SD of {number(there.spread, 3)} about {mean}."
        elif name in optimum.goals:
            if not found.noise:  # the finding has said what the scatter costs
                continue
            sentence += " No settings hold it steadier."
        text.append(sentence)
    return Section(title="Steadiness against noise", text=text) if text else None


def tradeoffs(optimum: OptimumData) -> Section | None:
    if not optimum.trusted or not (front := optimum.pareto):
        return None
    if len(front) == 1:
        return Section(title="Tradeoffs", text=["The goals do not compete: the same settings are best for all."])
    moving = optimum.recommendation.having("decided", "guess")
    return Section(
        title="Tradeoffs",
        columns=(
            *map(optimum.profile.heading, [*moving, *front[0].means]),
            *map(_spread, front[0].spreads),
            "Desirability",
            "Remark",
        ),
        rows=[
            [
                *(cell(row.settings[name]) for name in moving),
                *row.means.values(),
                *row.spreads.values(),
                round(row.desirability, 3),
                "recommended" if row.recommended else "misses a limit" if row.misses_limit else "",
            ]
            for row in front
        ],
        hint="The Pareto front: in each row, no response can get better unless another gets worse.",
    )


def next_step(optimum: OptimumData) -> Section:
    found, text, code = optimum.recommendation, list(_further_runs(optimum)), ""
    files = {"report": "report", "results": "results workbook"}
    text += [f"The {what} is in {optimum.written[key]}." for key, what in files.items() if key in optimum.written]
    if output := optimum.written.get("output"):
        text.append(f"Do the confirmation runs in {output}, enter their results, and judge them with:")
        code = judging_command(optimum, output)
    elif found.trusted and not found.curving:
        template = "Confirm the settings with a few new runs: {mend} writes their sheet."
        text.append(Notice("confirm-settings", template, mend=Remedy("optimize", output="confirm.xlsx")))
    return Section(title=STEP_TITLE, text=text, code=code)


def _more(optimum: OptimumData) -> Section | None:
    found, text = optimum.recommendation, list[Text]()
    if found.trusted and found.forecast.limits and optimum.assured:
        asked = {key: optimum.asked[key] for key in ("low", "high", "noise", "fix") if key in optimum.asked}
        template = "For ranges in place of one setting, use {mend}."
        text.append(Notice("find-window", template, mend=Remedy("window", **asked)))
    more = Notice(
        "more",
        "{details} shows the intervals and goals{tradeoffs}.",
        details=Remedy(details=True),
        tradeoffs=", and what each goal costs the others" if len(found.best.anchors) > 1 else "",
    )
    text += [more] * (found.trusted and not optimum.details)
    return Section(title="More", text=text) if text else None


def _further_runs(optimum: OptimumData) -> Iterator[Text]:
    found, names = optimum.recommendation, list(optimum.profile.factors)
    if not found.trusted:
        template = "Add runs with {mend}, or widen the ranges, before acting on these settings."
        yield Notice("nothing-to-recommend", template, mend=Remedy("augment"))
        return
    if found.curving:
        template = "Find out which factors curve before acting on these settings: {mend}."
        yield Notice("separate-curvatures", template, mend=Remedy("augment", model="quadratic"))
        return
    yield from (f'The constraint "{constraint}" holds these settings back.' for constraint in found.edges.constraints)
    if tied := listing(names[column] for column in found.edges.unstudied):
        yield f"These settings are at the edge of the combinations of {tied} that were run."
    if found.edges.beyond is not None:
        centre = optimum.profile.shown(found.edges.beyond, tuple(found.having("noise", "free")))
        yield (
            f"Better settings may lie beyond what was studied, at "
            f"{listing(f'{way} {name}' for name, way in found.outward.items())}. "
            f"If it is safe, centre the next runs near {phrase(optimum.profile, centre)}."
        )


def _moves(optimum: OptimumData, factors: list[str], only_large: bool = False) -> str:
    """As in "Yield by up to 3 % and Cost by up to 0.2"."""
    parts = []
    for name in optimum.recommendation.fitted:
        response = optimum.analysis.responses[name]
        found = [own[name] for own in map(optimum.recommendation.influences.__getitem__, factors) if name in own]
        most = float(np.max([own.most for own in found], initial=0))
        worth_saying = found and not (only_large and all(own.negligible for own in found))
        if worth_saying and math.isfinite(most) and response.fit.score.rss != 0:
            parts.append(f"{name} by {'up to' if only_large else 'at most'} {amount_text(response, most)}")
    return listing(parts, "or" if only_large else "and", most=3)


def _goals(optimum: OptimumData) -> Section:
    found, rows = optimum.recommendation, []
    columns = ["Response", "Goal", "0 at", "1 at", "Weight", "Desirability", "Within limits"]
    for name in found.steered:
        goal, chance = optimum.goals.get(name), found.forecast.chances.get(name, [math.nan])[0]
        cells: list[Value] = [goal.kind if goal else "keep in range", None, None, None, None]
        if goal and found.best.counts(name):
            cells = _ramp(goal, optimum.predictions[name].mean[0])
        rows.append([name, *cells, None if math.isnan(chance) else Share(chance)])
    for name, goal in found.best.steadiness.items():
        rows.append([_spread(name), *_ramp(goal, found.best.spreads(optimum.point[None])[name][0]), None])
    width = len(columns) - (not found.forecast.limits)
    return Section(
        title="Goals",
        text=[] if math.isnan(optimum.desirability) else [f"The overall desirability is {optimum.desirability:.3f}."],
        columns=columns[:width],
        rows=[cells[:width] for cells in rows],
        hint=Notice(
            "desirability",
            "Desirability runs from 0 (unacceptable) to 1 (ideal). Where no low or high is given, the worst and the "
            "best prediction in the region stand in; {option.low}, {option.high} and {option.weight} change the "
            "balance.",
        ),
    )


def _ramp(goal: Goal, value: float) -> list[Value]:
    low, high = number(goal.low), number(goal.high)
    ends = (high, low) if goal.kind == "minimize" else (low, high)
    if goal.target is not None:
        ends = (f"{low} and {high}", number(goal.target))
    return [goal.kind, *ends, goal.weight, round(float(goal.desirability(np.array(value))), 3)]


def _spread(response: str) -> str:
    return f"SD of {response} from noise"
