"""What added runs buy: the same model, evaluated before them and after."""

from dataclasses import asdict, replace
from typing import Any

from analysis.optimization.recommendation import steered_by
from doeplan.results.design import AugmentedData
from doeplan.text.planning.campaign import prospect_sentences, rounds_json, rounds_section
from doeplan.text.planning.design import held_sections, next_steps, plan_section, runs_section
from doeplan.text.planning.evaluation import alias_sections, cautions, cox_section, names
from doeplan.text.planning.plain_data import design_json
from doeplan.text.reading import sheet as sheet_wording
from planner.evaluation import Quality
from planner.evaluation.power import ALPHA, as_chance
from planner.evaluation.quality import error_reduction, freed_terms, opened_terms
from studyspec.notices import Notice, Remedy, Text
from studyspec.sections import Section, Value
from studyspec.terms import Term
from studyspec.wording import counted, listing, number, percent
from worksheets.slots import Role

MOST_TERMS_SHOWN = 40
EVEN_CHANCE = 0.5
UNKNOWN = "not estimable"


def summary(result: AugmentedData) -> list[Section]:
    """What goes with the new run sheet."""
    return [proposal(result), *outlook(result), *particulars(result)]


def proposal(result: AugmentedData) -> Section:
    plan = plan_section(result.plan)
    return replace(plan, text=plan.text[:-1]) if result.aim == "ascent" else plan  # a path's order is not random


def particulars(result: AugmentedData) -> list[Section]:
    """What the runs buy, unless they go for the goal and not for a model; and what is held."""
    gains = [] if result.reasons else [*gain_sections(result.before, result.quality), *alias_sections(result.quality)]
    return [*gains, *held_sections(result.study)]


def new_section(result: AugmentedData) -> Section:
    section = replace(runs_section(result.added), title="New runs")
    if not result.reasons:
        return section
    rows = [[*row, reason] for row, reason in zip(section.rows, result.reasons.values(), strict=True)]
    return replace(section, columns=[*section.columns, "Why"], rows=rows)


def sections(result: AugmentedData) -> list[Section]:
    steps = [*next_steps(result), *result.doubts, *result.extension.advice, *_left_behind(result)]
    if result.prospect and result.prospect.stop:
        steps.insert(0, "Stop and confirm, as above. The rest is only for going on all the same.")
    rounds = [rounds_section(result.rounds, result.study)] if result.reasons and result.rounds else []
    reading = sheet_wording.sections(result.source)
    return [*summary(result), new_section(result), *rounds, *reading, Section(title="Next", text=steps)]


def warnings(result: AugmentedData) -> list[Text]:
    on_model = [] if result.reasons else cautions(result.quality)
    return [
        *sheet_wording.warnings(result.source),
        *result.doubts,
        *_left_behind(result),
        *_unheeded(result),
        *on_model,
    ]


def augmented_json(result: AugmentedData) -> dict[str, Any]:
    gains = gains_json(result.before, result.quality)
    found = design_json(result) | {"aim": result.aim, "new_runs": result.extension.n_new, "gains": gains}
    if not result.reasons:
        return found
    return found | {
        "reasons": [{"run": run, "why": reason} for run, reason in result.reasons.items()],
        "prospect": result.prospect and asdict(result.prospect),
        "rounds": rounds_json(result.rounds),
    }


def outlook(result: AugmentedData) -> list[Section]:
    """Whether more runs are worth it, where they go for the goal."""
    if result.prospect is None:
        return []
    options: dict[str, Any] = {"source": str(result.source.path)} if result.source.path else {}
    if result.held:
        options["fix"] = {name: result.study.factors[name].shown(value) for name, value in result.held.items()}
    if (left_out := result.plan.runs.left_out).sum() > result.source.runs.left_out.sum():
        options["exclude"] = result.plan.runs.number[left_out].tolist()
    text = prospect_sentences(result.prospect, result.study, Remedy("optimize", **options, output="confirm.xlsx"))
    return [Section(title="What more there is to gain", text=[*text, *_unheeded(result)])]


def _unheeded(result: AugmentedData) -> list[str]:
    if result.prospect is None or result.profile is None:
        return []
    known = [name for name, response in result.profile.responses.items() if not response.constant]
    known += result.study.exact_responses
    names = [name for name in steered_by(result.study.responses) if name not in known]
    return [f"The choice takes no account of {listing(names)}, for want of results that differ."] if names else []


def _left_behind(result: AugmentedData) -> list[str]:
    unused = [f'"{header}"' for header, role in result.source.roles.items() if role == Role.UNUSED and header]
    sentence = f"Columns with no role are not copied, and stay in {result.source.name}: {', '.join(unused)}."
    return [sentence] if unused else []


def gain_sections(before: Quality, after: Quality) -> list[Section]:
    opened = opened_terms(before, after)
    figures = [_figures(before), _figures(after)]
    overall = [[name, *(each[name] for each in figures)] for name in figures[0]]
    terms = sorted(after.model.terms, key=lambda term: term not in opened)[:MOST_TERMS_SHOWN]
    n_terms = len(after.model.terms)
    hint = (
        f"Power is the chance that a test at {ALPHA:.0%} finds {after.effect}. "
        "The standard error is that of a term's low-to-high change, in noise SDs. A blank cell cannot be had."
    )
    sections = [
        Section(
            title="What the new runs buy",
            text=[*_sentences(before, after), *cautions(after)],
            columns=("Figure", "Before", "After"),
            rows=overall,
        ),
        Section(
            title="Term by term",
            text=[f"The first {len(terms)} of {n_terms} terms."] if len(terms) < n_terms else [],
            columns=("Term", "Power before", "Power after", "Std error before", "Std error after"),
            rows=[_term_row(term, before, after) for term in after.model.terms if term in terms],
            hint=hint,
        ),
    ]
    return [sections[0], cox_section(after)] if after.cox else sections


def gains_json(before: Quality, after: Quality) -> dict[str, Any]:
    def figures(quality: Quality) -> dict[str, Any]:
        return {
            "runs": len(quality.runs),
            "estimable": [term.name for term in quality.information.estimable],
            "error_df": quality.error_df,
            "average_variance": quality.average_variance,
            "power": {term.name: power for term, power in quality.power.items()},
        }

    return {"before": figures(before), "after": figures(after)}


def _sentences(before: Quality, after: Quality) -> list[Text]:
    text: list[Text] = []
    freed = freed_terms(before, after)
    if freed:
        text.append(f"No longer aliased with any main effect or two-factor interaction: {names(freed, 10)}.")
    if opened := [term for term in opened_terms(before, after) if term not in freed]:
        text.append(f"{counted(len(opened), 'more term')} can be estimated: {names(opened, 10)}.")
    powers = {term: power for term in opened_terms(before, after) if (power := after.power[term])}
    if not after.cox and (weak := [term for term, power in powers.items() if power < EVEN_CHANCE]):
        template = (
            "But these runs will more often miss {effect} in {terms} than find it: the chance is as low as {chance}. "
            "Ask for more with {option.runs}, unless only a larger change matters."
        )
        chance = percent(as_chance(min(powers.values())))
        text.append(Notice("weak-new-terms", template, effect=str(after.effect), terms=names(weak), chance=chance))
    if (gain := error_reduction(before, after)) >= 0.005:
        text.append(f"The standard errors of the effects that could be estimated before fall by {gain:.0%} on average.")
    if after.pure_error_df > before.pure_error_df:
        text.append("Repeated runs measure the noise directly, which allows a test of whether the model fits.")
    return text


def _figures(quality: Quality) -> dict[str, str]:
    variance = quality.average_variance
    return {
        "Runs": str(len(quality.runs)),
        "Terms that can be estimated": f"{len(quality.tests)} of {len(quality.model.terms)}",
        "Degrees of freedom for error": str(quality.error_df),
        "Typical error of a prediction, in noise SDs": UNKNOWN if variance is None else number(variance**0.5, 2),
    }


def _term_row(term: Term, *qualities: Quality) -> list[Value]:
    powers = [as_chance(power) if (power := each.power[term]) else None for each in qualities]
    return [
        term.name,
        *powers,
        *(round(each.tests[term].std_error, 2) if term in each.tests else None for each in qualities),
    ]
