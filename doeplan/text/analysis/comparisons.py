"""How the levels of a categorical factor compare: their means, each difference, and equivalence within a margin."""

import math
from collections.abc import Iterator
from typing import Any

from analysis.response import ResponseAnalysis
from analysis.significance.comparisons import MOST_GROWTH, Comparisons, LevelMean, Pair
from doeplan.text.analysis.quantities import BULLET, is_share, places_text, subject_of
from studyspec.multiplicity import LEVEL
from studyspec.notices import Notice, Remedy, Text
from studyspec.terms import Term
from studyspec.wording import counted, listing, number, quantity

MOST_MEANS, MOST_PAIRS = 6, 6  # in a finding; the tables have them all


def compared_factor(response: ResponseAnalysis) -> str | None:
    """The factor, if the study is a plain comparison: it has that one alone, and it has labels."""
    factors = response.data.candidates.factors
    if len(factors) != 1 or response.constant:
        return None
    return next(iter(response.checks.comparisons), None)


def is_comparison(response: ResponseAnalysis) -> bool:
    """Whether comparing is the study's whole aim: it is a plain comparison, or has a margin and only labels."""
    labels = all(factor.categorical for factor in response.data.candidates.factors.values())
    return bool(compared_factor(response) or (labels and response.spec.margin and response.checks.comparisons))


def plain_comparison(response: ResponseAnalysis, name: str) -> Iterator[str]:
    """The whole finding of such a study: the answer, the differences, then the means."""
    found, subject, runs = response.checks.comparisons[name], subject_of(response), counted(len(response.data), "run")
    if (trials := response.data.results.trials) is not None:
        runs = counted(round(trials.sum()), "trial")
    labels = listing(mean.level for mean in found.means) if len(found.means) <= 3 else f"the levels of {name}"
    if found.standing:
        yield f"{_standing(response, found, labels)}."
    if Term.of(name) in response.verdict.clear:
        small = ", though it is small" if found.standing == "equivalent" else ""
        yield f"{name} makes a clear difference to {subject} in {runs}{small}:"
    elif Term.of(name) in response.verdict.possible:
        yield f"A difference in {subject} between {labels} is only possible in {runs}, so confirm before you act:"
    else:
        yield f"No difference in {subject} between {labels} stands clear of the noise in {runs}:"
    pairs = _telling(found)
    for pair in pairs:
        own = pair.standing or "clear" * (pair.p_value < LEVEL and Term.of(name) in response.verdict.clear)
        yield f"{BULLET}{_difference(response, pair)}{f': {own}' if own and len(pairs) > 1 else ''}."
    if rest := len(found.pairs) - len(pairs):
        yield f"{BULLET}The tables have {counted(rest, 'more pair')}."
    means = found.means if len(found.means) <= MOST_MEANS else [*found.means[:3], *found.means[-2:]]
    said = [f"{own.level} {''.join(_mean(response, own))}" for own in means]
    which = "Means" if len(means) == len(found.means) else "The highest and lowest means"
    allowing = f", allowing for {listing(response.data.nuisance)}" if response.data.nuisance else ""
    yield f"{which}{allowing}: {'; '.join(said)}."


def standings(response: ResponseAnalysis) -> Iterator[str]:
    """In a larger study, each factor's standing against the margin."""
    for name, found in response.checks.comparisons.items() if response.spec.margin else ():
        mixed = [term.name for term in response.verdict.clear if name in term and len(term) > 1]
        caveat = f". That is on average: {listing(mixed)} makes the gap vary" if mixed else ""
        yield f"{_standing(response, found, f'the levels of {name}')}{caveat}."


def idle_differences(response: ResponseAnalysis, most: int | None) -> Iterator[str]:
    """In a larger study, the widest gap between the levels of each factor that shows no effect."""
    for name in idle_labels(response, most):
        found = response.checks.comparisons[name]
        pair = max(found.pairs, key=lambda pair: abs(pair.gap))
        means = " and ".join(_mean(response, own)[0] for own in found.means if own.level in (pair.a, pair.b))
        widest = "at the widest, " * (len(found.pairs) > 1)
        yield f"{name} makes no clear difference: {widest}{_difference(response, pair)}, with means of {means}."


def idle_labels(response: ResponseAnalysis, most: int | None) -> list[str]:
    """The factors with labels that show no effect, if a finding of `most` effects has room for their differences."""
    factors = response.data.candidates.factors
    idle = [name for name in response.verdict.idle if factors[name].categorical]
    found = response.checks.comparisons if idle and (most is None or len(idle) <= most // 3) else {}
    return [name for name in idle if name in found and math.isfinite(found[name].pairs[0].gap_low)]


def comparison_steps(response: ResponseAnalysis) -> Iterator[Text]:
    """How to settle a comparison that is still open."""
    plain, margin = compared_factor(response), response.spec.margin
    for name, found in response.checks.comparisons.items() if margin is not None else ():
        if found.more_runs:
            unsettled = [f"{pair.a} for {pair.b}" for pair in found.pairs if pair.standing == "cannot tell yet"]
            yield Notice(
                "settle-equivalence",
                "About {runs} would settle whether {name} changes {response} by under {margin}, if the gap is as it "
                "seems: {mend} plans them.",
                runs=counted(found.more_runs, "more run") + _trials_each(response),
                name=name if len(unsettled) == len(found.pairs) else f"swapping {listing(unsettled, 'or')}",
                response=response.name,
                margin=_margin(response, found),
                mend=Remedy("augment", runs=found.more_runs),
            )
        elif found.standing == "cannot tell yet":
            known = all(math.isfinite(pair.gap_low) for pair in found.pairs)
            near = f"lies so near the margin that even {MOST_GROWTH} times the runs may not settle it"
            yield f"The gap in {response.name} by {name} {near if known else 'has no limits yet. Repeat some runs'}."
    if plain and margin is None:
        clear = Term.of(plain) in response.verdict.clear
        yield Notice(
            "give-a-margin",
            "{aim}, give the smallest difference that would matter, as in {mend}.",
            aim="To see whether the gap is large enough to act on" if clear else "To show that they are equivalent",
            mend=Remedy(margin={response.name: _example_margin(response, plain)}),
        )
    elif is_comparison(response):
        settled = {name: found.standing for name, found in response.checks.comparisons.items()}
        more_runs = any(found.more_runs for found in response.checks.comparisons.values())
        if not more_runs and "cannot tell yet" not in settled.values():
            said = listing(f"the levels of {name} as {standing}" for name, standing in settled.items())
            yield f"No more runs are needed: for {response.name}, treat {said}."


def scatter_sentence(response: ResponseAnalysis) -> Iterator[str]:
    """Says so where the scatter itself differs."""
    if (found := response.evidence.scatter) is None or not found.differs:
        return
    factor, logs = response.data.candidates.factors[found.factor], response.fit.distribution.link == "log"
    ends = [
        f"{quantity(math.sqrt(found.variances[at]), None if logs else response.spec.unit, 2)} at "
        f"{factor.shown(found.settings[at])}"
        for at in (int(found.variances.argmin()), int(found.variances.argmax()))
    ]
    allowed = "The verdict allows for that, and the figures of this one model do not"
    if not response.settings.one_model:
        allowed = "The verdict, the comparisons and the predictions allow for that"
    yield (
        f"The scatter itself differs with {found.factor}: single runs have an SD{' of the logs' * logs} of "
        f"{ends[0]}, but {ends[1]}. {allowed}."
    )


def pair_json(pair: Pair) -> dict[str, Any]:
    found = {key: value for key, value in vars(pair).items() if value is not None}
    return found | ({"equivalent": pair.standing == "equivalent"} if pair.standing else {})


def _telling(found: Comparisons) -> list[Pair]:
    """The widest gaps first: all pairs if they are few, and else a few."""
    pairs = sorted(found.pairs, key=lambda pair: -abs(pair.gap))
    return pairs if len(pairs) <= MOST_PAIRS else pairs[:3]


def _mean(response: ResponseAnalysis, own: LevelMean) -> tuple[str, str]:
    """The mean with its unit, and its limits to follow that."""
    scale, unit = (100, "%") if is_share(response) else (1, f" {response.spec.unit}" if response.spec.unit else "")
    figures = [scale * value for value in (own.mean, own.low, own.high)]
    mean, low, high = places_text(figures, (figures[2] - figures[1]) / 2)
    return mean + unit, f" ({low} to {high})" if low else ""


def _higher_first(pair: Pair) -> tuple[str, str, float, float, float]:
    if pair.gap >= 0:
        return pair.a, pair.b, pair.gap, pair.gap_low, pair.gap_high
    return pair.b, pair.a, -pair.gap, -pair.gap_high, -pair.gap_low


def _difference(response: ResponseAnalysis, pair: Pair) -> str:
    """As in "New is 0.12 g above Old (from 0.18 below to 0.42 above)"."""
    higher, lower, *figures = _higher_first(pair)
    scale, unit = (100, "points") if is_share(response) else (1, response.spec.unit)
    gap, low, high = (scale * value for value in figures)
    size, under, over = places_text([gap, abs(low), high], (high - low) / 2)
    said = f"{higher} is {size}{f' {unit}' if unit else ''} above {lower}"
    if under:
        said += f" (from {under} below to {over} above)" if low < 0 else f" ({under} to {over})"
    return said


def _standing(response: ResponseAnalysis, found: Comparisons, labels: str) -> str:
    margin, subject, several = _margin(response, found), subject_of(response), len(found.pairs) > 1
    if found.standing == "equivalent":
        return f"Equivalent: {labels} differ in {subject} by less than the margin of {margin}"
    if found.standing == "different":
        return f"Different: {'some of ' * several}{labels} differ in {subject} by more than the margin of {margin}"
    return f"Cannot tell yet whether {labels} differ in {subject} by less than the margin of {margin}"


def _margin(response: ResponseAnalysis, found: Comparisons) -> str:
    margin = found.margin or 0
    return quantity(100 * margin, "points") if is_share(response) else quantity(margin, response.spec.unit)


def _example_margin(response: ResponseAnalysis, name: str) -> float:
    """The response's own smallest effect of interest, or else a round number of the size of the differences."""
    reach = max(max(-pair.gap_low, pair.gap_high) for pair in response.checks.comparisons[name].pairs)
    return response.spec.effect or (float(number(reach / 2, 1)) if 0 < reach < math.inf else 1)


def _trials_each(response: ResponseAnalysis) -> str:
    """Further runs are taken to be like those so far, and a rate's precision goes by its trials."""
    trials = response.data.results.trials
    return f" of {trials.mean():,.0f} trials each" if trials is not None and trials.mean() > 1.5 else ""
