"""Chances near certainty, limits, and what the scatter of the settings in use comes to."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from analysis.prediction.chance import Limits
from analysis.prediction.conformance import MOST_PPK
from analysis.prediction.forecast import Forecast
from analysis.prediction.profile import Profile
from doeplan.results.prediction import ForecastData
from doeplan.text.analysis.quantities import trials_of
from studyspec.wording import listing, plain, quantity

MILLION = 1e6
WORTH_SAYING = 0.05  # of the defects: a scatter that causes fewer is not singled out


def chance_text(chance: float, down: bool = False) -> str:
    """With as many decimals as tell it from certainty, up to three. `down` never rounds up."""
    if not 0.01 <= chance <= 1 - 1e-5:
        return "<1%" if chance < 0.5 else "99.999%" if down else ">99.999%"
    places = 0 if chance < 0.9 else min(max(1, math.ceil(-math.log10(1 - chance) - 1e-9) - 1), 3)
    scaled = chance * 10 ** (2 + places)
    return f"{plain((math.floor(scaled + 1e-9) if down else round(scaled)) / 10**places)}%"


def limit_text(profile: Profile, name: str, limits: Limits) -> str:
    """As in "Yield at least 85 %" or "Hardness from 80 to 118 N"."""
    low, high = limits
    words = "at most" if math.isinf(low) else "at least"
    if math.isfinite(high - low):
        words = f"from {limit_figure(profile, name, low)} to"
    share = name in profile.predictors and profile.predictors[name].interval.link == "logit" and min(high, low) <= 1
    unit = "" if share else profile.specs[name].unit
    return (
        f"{name} {words} {limit_figure(profile, name, low if math.isinf(high) else high)}{f' {unit}' if unit else ''}"
    )


def limit_figure(profile: Profile, name: str, limit: float) -> str:
    """A limit as the results are typed: "45 of 50" for a share of 0.9."""
    trials = trials_of(profile.responses[name]) if name in profile.responses else None
    return f"{plain(round(limit * trials, 6))} of {trials}" if trials else str(plain(limit))


def production(found: ForecastData) -> Iterator[str]:
    """At the first point, where some setting scatters: the defects, the capability and the costliest scatter."""
    forecast = found.forecast
    if not forecast.limits or not forecast.scatter or np.isnan(forecast.chance[0]):
        return
    indices = [f"{_ppk(own[0])} for {name}" for name, own in forecast.capability.items() if np.isfinite(own[0])]
    capable = f", and Ppk is {listing(indices)}" if indices else ""
    missed = float(forecast.missed_share[0])
    yield f"With the scatter of {listing(forecast.scatter.names)} in use, expect {_defects(missed)}{capable}."
    name, steady = min(forecast.without_scatter.items(), key=lambda item: item[1][0])
    if missed * MILLION >= 1 and steady[0] < (1 - WORTH_SAYING) * missed:
        factor = found.profile.factors[name]
        sd = quantity(factor.production_sd or 0, factor.unit)
        yield f"The scatter of {name} (SD {sd}) costs most: held steady, it would leave {_defects(steady[0])}."
    elif missed * MILLION >= 1:
        yield "Holding any one setting more steadily would gain little."


def production_json(forecast: Forecast, row: int) -> dict[str, Any]:
    """Nothing without limits. A scatter's cost is the defects per million that would go with it."""
    if not forecast.limits:
        return {}
    missed = forecast.missed_share[row]
    figures = {"chance": forecast.chance[row], "defects_per_million": missed * MILLION}
    figures["capability"] = {name: own[row] for name, own in forecast.capability.items()}
    if forecast.scatter and len(forecast.points) == 1:
        costs = {name: (missed - steady[row]) * MILLION for name, steady in forecast.without_scatter.items()}
        figures["scatter_costs"] = dict(sorted(costs.items(), key=lambda item: -item[1]))
    return figures


def _ppk(index: float) -> str:
    return {MOST_PPK: "over ", -MOST_PPK: "under "}.get(index, "") + f"{index:.2f}"


def _defects(share: float) -> str:
    count = float(f"{share * MILLION:.2g}")
    return f"about {count:,.0f} defects per million" if count > 1.5 else "1 defect per million or fewer"
