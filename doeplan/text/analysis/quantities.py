"""A response's means and differences as they stand in sentences."""

import math
from collections.abc import Sequence

from analysis.response import ResponseAnalysis
from studyspec.wording import number, quantity

BULLET = "• "


def mean_text(response: ResponseAnalysis, value: float, beside: float | None = None) -> str:
    """A mean with its unit, to enough digits to tell it from the one `beside` it."""
    gap = abs(value - beside) if beside is not None else 0
    digits = 3
    if 0 < gap < abs(value) < math.inf:  # to the gap's second digit, so that means side by side end at one place
        digits = 2 + math.floor(math.log10(abs(value))) - math.floor(math.log10(gap))
    if is_share(response):
        return number(100 * value, min(max(digits, 3), 6)) + "%"
    return quantity(value, response.spec.unit, min(max(digits, 3), 12))


def amount_text(response: ResponseAnalysis, amount: float) -> str:
    """A difference between two means, rounded up to two digits, as befits a bound."""
    share = is_share(response)
    amount *= 100 if share else 1
    unit = 10.0 ** (math.floor(math.log10(amount)) - 1) if 0 < amount < math.inf else 0
    return quantity(
        math.ceil(amount / unit - 1e-9) * unit if unit else amount, "points" if share else response.spec.unit
    )


def plus_minus(size: float, margin: float, unit: str | None) -> str:
    """As in "4.1 ± 0.8 %", to two digits of the margin."""
    if not 1e-9 * size < margin < math.inf:
        return quantity(size, unit)
    size_text, margin_text = places_text([size, margin], margin)
    return f"{size_text} ± {margin_text}{f' {unit}' if unit else ''}"


def is_share(response: ResponseAnalysis) -> bool:
    """Whether the prediction is a chance of success, whatever was counted."""
    results = response.data.results
    return response.fit.distribution.link == "logit" and bool(results.trials is not None or results.outcomes)


def trials_of(response: ResponseAnalysis) -> int | None:
    """How many were tried in each run, if the results count passes out of always the same number."""
    trials = response.data.results.trials
    if trials is None or not is_share(response) or not 1 < trials.min() == trials.max():
        return None
    return int(trials[0])


def subject_of(response: ResponseAnalysis) -> str:
    """What is predicted of the response."""
    family, outcomes = response.fit.distribution, response.data.results.outcomes
    if family.capabilities.predicts == "quantile":
        return f"the {family.parameters['quantile']:g} quantile of {response.name}"
    return f'the chance of "{outcomes[1]}"' if outcomes else response.name


def places_text(values: Sequence[float], margin: float) -> list[str]:
    """The values to the place of the margin's second digit. One that is not a number is empty."""
    if not 1e-9 * abs(values[0]) < margin < math.inf:
        return [number(value) for value in values]
    places = 1 - math.floor(math.log10(margin))
    return [f"{value:z.{places}f}" if 0 < places < 9 else number(round(value, places), 12) for value in values]
