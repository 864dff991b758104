"""What an analysis found, in plain words: which effects are clear, which only possible, and how large."""

import math
from collections.abc import Iterator

from analysis.prediction.effects import Bend, Change, Effect
from analysis.response import ResponseAnalysis
from doeplan.results.analysis import AnalysisData
from doeplan.text.analysis import comparisons
from doeplan.text.analysis.quantities import BULLET, amount_text, mean_text, plus_minus, subject_of
from doeplan.text.analysis.variation import variation_finding
from studyspec.multiplicity import LEVEL
from studyspec.notices import Text
from studyspec.scheffe import SkewTerm
from studyspec.sections import Section
from studyspec.wording import counted, listing, number, quantity

MOST_POSSIBLE, MOST_LEVELS = 5, 8  # to be given with their sizes
CLEAR = "Clear: chance alone gives any such effect in about 1 study in 20."


def finding_sections(analysis: AnalysisData, full: bool = False) -> list[Section]:
    """One for each response. Together they take about one screen, unless they are wanted in `full`."""
    most = None if full else min(max(12 // len(analysis.responses), 4), 8)
    texts = {name: list(_finding(analysis, name, most)) for name in analysis.responses}
    compared = any(map(comparisons.compared_factor, analysis.responses.values()))
    clear = any(response.verdict.clear for response in analysis.responses.values() if not response.constant)
    hint = f"{CLEAR} Margins and ranges are 95% limits." if clear else "Ranges are 95% limits." * compared
    return [
        Section(title=f"{name}: what matters", text=text, hint=hint if name == list(texts)[-1] else "")
        for name, text in texts.items()
    ]


def _finding(analysis: AnalysisData, name: str, most: int | None) -> Iterator[Text]:
    response = analysis.responses[name]
    if response.constant:
        value = quantity(float(response.data.results.low[0]), response.spec.unit, 12)
        yield f"{name} is {value} in every run, so there is nothing to explain."
        return
    if not response.data.candidates.factors and (sources := variation_finding(response)):
        yield from (*sources, *_covariates(response))
        return
    if factor := comparisons.compared_factor(response):
        yield from comparisons.plain_comparison(response, factor)
    else:
        yield from comparisons.standings(response)
        yield from _effects(analysis, response, most)
        yield from comparisons.idle_differences(response, most)
    yield from _covariates(response)
    yield from variation_finding(response) or list(comparisons.scatter_sentence(response)) or _noise(analysis, response)


def _noise(analysis: AnalysisData, response: ResponseAnalysis) -> Iterator[str]:
    if response.verdict.clear and response.fit.score.rss != 0:
        plain = comparisons.compared_factor(response)
        form = response.fit.distribution.interval if plain else analysis.profile.predictors[response.name].interval
        if form.link == "identity" and (variance := form.run_variance or 0) > 0:
            yield f"Single runs scatter with an SD of {quantity(math.sqrt(variance), response.spec.unit, 2)}."


def _effects(analysis: AnalysisData, response: ResponseAnalysis, most: int | None) -> Iterator[str]:
    name = response.name
    found, contested, runs = analysis.effects(name), response.verdict.contested, counted(len(response.data), "run")
    if found.clear:
        yield f"{counted(len(found.clear), 'effect is', 'effects are')} clear in {runs}:"
        sized = [effect for effect in found.clear[:most] if effect.sized]
        yield from (BULLET + _Sentence(response, margins=True).of(effect) for effect in sized)
        if rest := [response.label(effect.term) for effect in found.clear if effect not in sized]:
            yield f"{BULLET}Also clear: {listing(rest)}."
    elif not contested and not response.checks.curved:
        yield f"No effect on {name} stands clear of the noise in these {runs}."
    for term, rivals in contested.items():
        others = listing(map(response.label, rivals), "or")
        yield f"{response.label(term)} looks real, but it is partly aliased: {others} could explain the same results."
    yield from _curvature(response)
    if possible := [effect for effect in found.possible if effect.term not in contested]:
        count = MOST_POSSIBLE if most is None else 0 if found.clear else 2
        sized = [effect for effect in possible[:count] if effect.sized]
        names = listing(response.label(effect.term) for effect in possible)
        yield f"Only possible, so confirm before you act: {names}.{' The best guess:' if sized else ''}"
        yield from (BULLET + _Sentence(response, margins=False).of(effect) for effect in sized)
    yield from _other_factors(analysis, response, comparisons.idle_labels(response, most))


def _other_factors(analysis: AnalysisData, response: ResponseAnalysis, told: list[str]) -> Iterator[str]:
    others, subject = analysis.effects(response.name).others, subject_of(response)
    passed = [*told, *(curved.factors if (curved := response.checks.curved) else ())]
    idle, rivals = response.verdict.idle, response.verdict.contested.values()
    tested = {*idle, *(name for terms in rivals for term in terms for name in term)}
    others = {name: found for name, found in others.items() if name in tested and name not in passed}
    little = [name for name, found in others.items() if found.negligible and name in idle]
    if little:
        most = max(others[name].most for name in little)
        moves = f"by at most {amount_text(response, most)}" if response.fit.score.rss != 0 else "not at all"
        verb = "matters: its whole range moves" if len(little) == 1 else "matter: the whole range of each moves"
        yield f"{listing(little)} hardly {verb} {subject} {moves}."
    if unsettled := [name for name in others if name not in little]:
        sizes = [others[name].most for name in unsettled]
        which = "it" if len(unsettled) == 1 else "one of them"
        could = "these runs cannot say how large one could be"
        if all(map(math.isfinite, sizes)):
            could = f"{which} could still move {subject} by up to {amount_text(response, max(sizes))}"
        yield f"No effect of {listing(unsettled, 'or')} shows, but {could}."


def _covariates(response: ResponseAnalysis) -> Iterator[str]:
    link = response.fit.distribution.link
    for name, found in response.checks.covariates.items():
        unit, said = response.data.runs.study.covariates[name].unit, "it shows no effect"
        if found.test is None or math.isnan(found.test.p_value):
            said = "these runs cannot test it"
        elif found.test.p_value < LEVEL:
            said = f"it moves {subject_of(response)}"
            if found.slope is not None and found.high is not None and link == "identity":
                size = plus_minus(abs(found.slope), found.high - found.slope, response.spec.unit)
                verb = "raises" if found.slope > 0 else "lowers"
                said = f"each {unit or 'unit'} more {verb} {subject_of(response)} by {size}"
        held = "its average" if found.mean is None else f"its mean, {quantity(found.mean, unit, 3)}"
        yield f"{name} is allowed for: {said}. Predictions are at {held}."


def _curvature(response: ResponseAnalysis) -> Iterator[str]:
    checks = response.checks
    if (found := checks.curvature) is None or not (checks.curved or checks.curvature_possible):
        return
    centre, corners = mean_text(response, found.centre, found.corners), mean_text(response, found.corners, found.centre)
    sizes = f"{response.name} is {centre} at the centre, where the corners suggest {corners}"
    if checks.curved:
        yield f"There is curvature: {sizes}. These runs cannot tell whether {listing(found.factors, 'or')} causes it."
    else:
        yield f"Curvature is only possible: {sizes}. More runs at the centre would settle it."


class _Sentence:
    """An effect in the user's units, as in "Time: going from 2 to 5 min raises Yield by 4.1 ± 0.8 %."."""

    def __init__(self, response: ResponseAnalysis, margins: bool) -> None:
        self.response, self.margins, self.subject = response, margins, subject_of(response)
        self.factors, family = response.data.candidates.factors, response.fit.distribution
        self.link, self.hazard = family.link, family.capabilities.predicts == "hazard"

    def of(self, effect: Effect) -> str:
        term, label = effect.term, self.response.label(effect.term)
        if effect.synergy is not None:
            said = self._blend(effect, effect.synergy)
        elif effect.bend is not None:
            said = self._curve(effect.bend)
        else:
            said = self._main_effect(effect) if len(term) == 1 else self._interaction(effect)
        if label == term.name:
            return f"{label}: {said}."
        if len(term) == 1 and term not in self.response.verdict.ambiguous and self.margins:
            chain = next(chain for chain in self.response.aliasing.chains if term in chain)
            others = " or ".join(other.name for other in chain if other != term)
            return f"{term.name} (or, far less likely, {others}): {said}."
        return f"{label} (these runs cannot tell which): if it is {term.name}, {said}."

    def _main_effect(self, effect: Effect) -> str:
        (change,), factor = effect.changes, self.factors[effect.term[0]]
        ending = ", as the other components make room" if factor.mixture else " on average" if effect.averaged else ""
        if 0 < len(effect.by_level) <= MOST_LEVELS:
            spread = max(effect.by_level) - min(effect.by_level)
            means = [mean_text(self.response, mean, mean + spread) for mean in effect.by_level]
            ending += f" ({', '.join(f'{level}: {mean}' for level, mean in zip(factor.levels, means, strict=True))})"
        return f"going {self._span(change)} {self._outcome(change, self.subject)}{ending}"

    def _interaction(self, effect: Effect) -> str:
        first = effect.changes[0]
        parts: list[str] = []
        for change in effect.changes:
            conditions = listing(f"{name} is {self._setting(name, value)}" for name, value in change.given.items())
            parts.append(f"{self._outcome(change, 'it' if parts else self.subject)} when {conditions}")
        return f"taking {first.factor} {self._span(first)} {', but '.join(parts)}"

    def _curve(self, found: Bend) -> str:
        spread = max(found.means) - min(found.means)
        low, middle, high = (
            f"{mean_text(self.response, mean, mean + spread)} at {self._setting(found.factor, setting)}"
            for mean, setting in zip(found.means, found.settings, strict=True)
        )
        if not found.turns:
            return f"the effect is curved: {self.subject} is {low}, {middle} and {high}"
        turn = "peaks" if found.means[1] > found.means[0] else "bottoms out"
        return f"{self.subject} {turn} at about {middle}, against {low} and {high}"

    def _blend(self, effect: Effect, size: float) -> str:
        if isinstance(effect.term, SkewTerm):
            richer = effect.term[(size > 0) == self.hazard]
            return f"blends of the two make {self.subject} higher towards the side that is richer in {richer}"
        amount = f"up to {quantity(abs(size), self.response.spec.unit, 3)} " if self.link == "identity" else ""
        direction = "higher" if (size > 0) != self.hazard else "lower"
        components = listing(dict.fromkeys(effect.term))
        return f"blending {components} makes {self.subject} {amount}{direction} than their average"

    def _outcome(self, change: Change, subject: str) -> str:
        if self.hazard:
            return f"multiplies the hazard by {self._ratio(change)}"
        margin = change.margin if self.margins else 0
        if change.given and (abs(change.shift) < margin or abs(change.shift) <= 1e-12 * abs(change.before)):
            return f"makes no clear difference to {subject}"
        verb = "raises" if change.after >= change.before else "lowers"
        if self.link == "identity":
            return f"{verb} {subject} by {self._amount(change)}"
        ends = change.before, change.after
        before, after = (mean_text(self.response, *pair) for pair in (ends, ends[::-1]))
        ratio = f", a factor of {self._ratio(change)}" if self.link == "log" and not change.given else ""
        return f"{verb} {subject} from {before} to {after}{ratio}"

    def _amount(self, change: Change) -> str:
        size, unit = abs(change.shift), self.response.spec.unit
        if not self.margins:
            return f"about {quantity(size, unit, 2)}"
        if size < change.margin < math.inf:  # a margin that reaches 0 would deny that the effect is clear
            return f"about {quantity(size, unit, 2)} (perhaps by as much as {quantity(size + change.margin, unit, 2)})"
        return plus_minus(size, change.margin, unit)

    def _ratio(self, change: Change) -> str:
        ratio, low, high = (number(math.exp(min(change.shift + side * change.margin, 700)), 3) for side in (0, -1, 1))
        if self.margins and not change.given and abs(change.shift) < change.margin:
            return f"about {ratio} (perhaps {high if change.shift > 0 else low})"
        if self.margins and change.margin > 0:
            return f"{ratio} ({low} to {high})"
        return number(math.exp(min(change.shift, 700)), 3)

    def _span(self, change: Change) -> str:
        start = self._setting(change.factor, change.start, unit=False)
        return f"from {start} to {self._setting(change.factor, change.end)}"

    def _setting(self, name: str, value: float, unit: bool = True) -> str:
        factor = self.factors[name]
        shown = str(factor.shown(value)) if factor.categorical else number(value, 7)
        return f"{shown} {factor.unit}" if unit and factor.unit else shown
