"""What an analysis found, in plain words: which effects are clear, which only possible, and what to do next."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from analysis.candidates import blending_terms, unvaried
from analysis.fit import Fit
from analysis.response import ResponseAnalysis
from doeplan.findings.analysis.cautions import lacks_fit
from doeplan.findings.analysis.effects import effect_sentence, mean_text
from studyspec.sections import Section
from studyspec.terms import Term
from studyspec.wording import counted, listing, number, quantity

MOST_EFFECTS = 12
BULLET = "• "


def finding(response: ResponseAnalysis) -> Section:
    title = f"{response.name}: what matters"
    if is_constant(response):
        value = quantity(float(response.data.results.low[0]), response.spec.unit, 12)
        return Section(title=title, text=[f"{response.name} is {value} in every run, so there is nothing to explain."])
    verdict = response.verdict
    text = [*_clear(response), *_overlooked(response), *_contested(response), *_curvature(response)]
    hint = "Clear means that chance would give any such effect in only about 1 study in 20, for all the terms tried."
    if any("±" in sentence for sentence in text):
        hint += " ± is a 95% margin."
    if possible := possible_terms(response):
        names = listing(response.label(term) for term in possible)
        text.append(f"Only possible: {names}. Chance alone often gives as much, so confirm before you act.")
    rivals = [term for terms in verdict.contested.values() for term in terms]
    seen = [*verdict.clear, *verdict.overlooked, *verdict.contested, *rivals, *possible]
    seen += [alias for chain in response.aliasing.chains if set(chain) & set(seen) for alias in chain]
    involved = {name for term in seen for name in term} | set(unvaried(response.data.runs))
    tried = dict.fromkeys(name for term in response.data.candidates.terms for name in term)
    if (verdict.clear or verdict.overlooked) and (idle := [name for name in tried if name not in involved]):
        kind = "a slope" if response.checks.curved else "an effect"
        text.append(f"No sign of {kind} beyond those, over the settings tried: {listing(idle)}.")
    return Section(title=title, text=[*text, *_summary(response)], hint=hint)


def next_step(response: ResponseAnalysis) -> Section:
    return Section(title=f"{response.name}: next step", text=list(_advice(response))[:3])


def is_constant(response: ResponseAnalysis) -> bool:
    results = response.data.results
    return results.trials is None and not results.censored.any() and not np.ptp(results.low)


def possible_terms(response: ResponseAnalysis) -> list[Term]:
    """Terms that are not clear but have some support of their own, unlike a parent that is only carried."""
    verdict, data = response.verdict, response.data
    settled = {*verdict.clear, *verdict.overlooked, *verdict.contested, *response.aliasing.squares}
    settled |= set(blending_terms(data.runs))
    terms = [term for term in response.terms if term not in settled]
    if response.penalized:
        return [] if response.settings.select == "ridge" else terms
    if response.fit.df <= 0 and (lenth := response.checks.lenth):
        return [term for term in terms if abs(lenth.effects.get(term, 0)) > lenth.me]
    limit = 0.05 if response.settings.select == "none" else 0.15
    terms = [term for term in terms if response.tests[term.name].p_value < limit]
    # In a small study the criterion can shut out a main effect that would pass its own test.
    outside = [term for term in data.candidates.terms if len(term) == 1 and term not in {*settled, *response.terms}]
    log_p = response.fitter.entry(response.terms, outside) if outside else np.empty(0)
    return terms + [term for term, value in zip(outside, log_p, strict=True) if value < math.log(0.05)]


def _clear(response: ResponseAnalysis) -> Iterator[str]:
    verdict, runs = response.verdict, counted(len(response.data), "run")
    if not verdict.clear:
        if not (verdict.overlooked or verdict.contested or response.checks.curved):
            yield f"Nothing stands out: no effect on {response.name} can be told from noise in these {runs}."
        return
    yield f"{counted(len(verdict.clear), 'effect is', 'effects are')} clear in {runs}:"
    fit = response.checks.complete_fit
    ranked = _by_size(response, fit, verdict.clear)
    yield from (BULLET + effect_sentence(response, fit, term) for term in ranked[:MOST_EFFECTS])
    if smaller := ranked[MOST_EFFECTS:]:
        yield f"{BULLET}Smaller, but also clear: {listing(response.label(term) for term in smaller)}."
    if response.penalized:
        yield "Those sizes are without the penalty, which pulls the model's coefficients and predictions in."


def _by_size(response: ResponseAnalysis, fit: Fit, terms: Sequence[Term]) -> list[Term]:
    """Main effects first; within an order, the terms that move the fitted values most."""
    data = response.data

    def move(term: Term) -> float:
        return float((data.matrix[:, data.candidates.slices[term]] @ fit.coefficients[fit.model.slices[term]]).std())

    return sorted(terms, key=lambda term: (len(term), -move(term)))


def _overlooked(response: ResponseAnalysis) -> Iterator[str]:
    if not (terms := response.verdict.overlooked):
        return
    waiting = response.settings.heredity != "none" and any(set(t.parents) - set(response.terms) for t in terms)
    reason = "heredity holds a product back while its factors seem idle" if waiting else "the search stopped short"
    yield f"{'Just as clear' if response.clear_terms else 'Clear'}, but not in the model, because {reason}:"
    fit = response.checks.complete_fit
    yield from (BULLET + effect_sentence(response, fit, term) for term in terms if term in fit.model.terms)


def _contested(response: ResponseAnalysis) -> Iterator[str]:
    for term, rivals in response.verdict.contested.items():
        yield (
            f"{response.label(term)} looks real, but it is partly aliased: "
            f"{listing((response.label(rival) for rival in rivals), 'or')} could explain the same results."
        )


def _curvature(response: ResponseAnalysis) -> Iterator[str]:
    if found := response.checks.curved:
        centre, corners = (
            mean_text(response, found.centre, found.corners),
            mean_text(response, found.corners, found.centre),
        )
        yield (
            f"There is curvature: {response.name} is {centre} at the centre, where the corners suggest {corners}. "
            f"These runs cannot tell whether {listing(found.factors, 'or')} causes it."
        )


def _summary(response: ResponseAnalysis) -> Iterator[str]:
    checks, variation = response.checks, response.checks.variation
    misleading = checks.curved or checks.overfitted or response.verdict.overlooked
    if variation and variation.rss and variation.df > 0 and response.clear_terms and not misleading:
        blocks = ", blocks included," if response.data.nuisance else ""
        yield (
            f"The model{blocks} explains {number(math.floor(1000 * variation.r2) / 10)}% of the variation. "
            f"Runs scatter about it with a standard deviation of {quantity(variation.rmse, response.spec.unit, 3)}."
        )


def _advice(response: ResponseAnalysis) -> Iterator[str]:
    verdict = response.verdict
    if is_constant(response):
        yield "Check that the right column was filled in, and that the gauge can resolve the differences you expect."
        return
    if wrong := response.checks.outliers:
        runs = [int(response.data.runs.number[run.index]) for run in wrong]
        flags = " ".join(f"--exclude {run}" for run in runs)
        yield f"Check the record of run {listing(runs)}. If something went wrong there, analyze again with {flags}."
    if verdict.overlooked:
        flags = " ".join(f'--force "{term.text}"' for term in verdict.overlooked)
        yield f"Analyze again with {flags}, so that predictions use every clear effect."
    real = [*verdict.clear, *verdict.overlooked]
    if response.checks.curved:
        yield "Add runs that separate the factors' curvatures before you optimize: doeplan augment --model quadratic."
    elif verdict.contested or any(_has_equal_alias(response, term) for term in real):
        yield "Add a few runs that separate the aliased effects: doeplan augment picks them."
    elif lacks_fit(response):
        yield "Try a larger --model, or add runs with doeplan augment, before you rely on predictions."
    if real:
        yield "Find the best settings with doeplan optimize, and confirm them with a few runs."
    elif possible_terms(response):
        yield "More runs would settle the possible effects: doeplan augment picks them."
    elif not (verdict.contested or response.checks.curved):
        yield "Small effects are not ruled out. To see them, widen the ranges, cut the noise, or add runs."


def _has_equal_alias(response: ResponseAnalysis, term: Term) -> bool:
    """Whether the term is aliased with one that is about as plausible."""
    chain = next((chain for chain in response.aliasing.chains if term in chain), ())
    return any(other != term and len(other) <= max(len(term), 2) for other in chain)
