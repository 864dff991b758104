"""A prediction in sentences, tables and JSON: what to expect, and why it may mislead."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from analysis.fitting.families.advice import range_advice
from analysis.fitting.families.ranges import as_typed
from analysis.prediction.forecast import Extrapolation, Forecast
from analysis.prediction.prediction import Predicted
from analysis.prediction.profile import Profile, Shown
from analysis.response import ResponseAnalysis
from doeplan.results.prediction import FIGURES, ForecastData, PredictionData, PredictionsData, figures_of
from doeplan.text.analysis.advice import CAUTIONS_TITLE, about_the_results, default_model
from doeplan.text.analysis.quantities import is_share, subject_of, trials_of
from doeplan.text.analysis.summary import about_the_sheet
from doeplan.text.decisions.capability import production, production_json
from doeplan.text.reading import sheet as reading
from studyspec.notices import Notice, Remedy, Text
from studyspec.runs import Results
from studyspec.sections import Section, Setting, Share, Value
from studyspec.wording import listing, number, percent, plain, quantity

UNSURE = "The model may not hold there."
INTERVALS = "95% intervals: for the long-run average at these settings, and for the result of one new run."


def sections(prediction: PredictionData) -> list[Section]:
    text: list[Text] = [f"At {phrase(prediction.profile, prediction.settings)}:"] if prediction.settings else []
    text += [*expectations(prediction), *prediction.remarks]
    missed = any(own[0] for own in prediction.forecast.missed.values())
    return [
        *reading.assumed(prediction.analysis.sheet),
        Section(title="Prediction" + ": OUTSIDE the limits" * missed, text=text, failed=missed),
        *care([*extrapolation(prediction.forecast.extrapolations[0]), *cautions(prediction)]),
        intervals_table(prediction),
        *about_the_sheet(prediction.analysis),
    ]


def table_sections(found: PredictionsData) -> list[Section]:
    profile, forecast = found.profile, found.forecast
    given = [name for name in profile.factors if name not in forecast.varying]
    columns = ["Row", *map(profile.heading, given)]
    parts = []
    for name, own in found.expected.items():
        fitted = name in profile.responses
        parts += [own.mean, *([own.prediction] if fitted else [])]
        columns += [profile.heading(name), *[f"{name} from", f"{name} to"] * fitted]
    figures = np.column_stack(parts).tolist()
    rows: list[list[Value]] = []
    for row, point in enumerate(forecast.points):
        chance = [Share(forecast.chance[row])] if forecast.limits else []
        remark = ["extrapolation" if forecast.extrapolations[row] else ""] if any(forecast.extrapolations) else []
        rows.append([row + 1, *map(cell, profile.shown(point).values()), *figures[row], *chance, *remark])
    columns += ["Chance"] * bool(forecast.limits) + ["Remark"] * any(forecast.extrapolations)
    hint = "From and to are 95% limits for one new run."
    hint += " Chance is that of its meeting all the limits." * bool(forecast.limits)
    return [
        *reading.assumed(found.analysis.sheet),
        Section(title="Predictions", text=found.remarks, columns=columns, rows=rows, hint=hint),
        *care(cautions(found)),
        *about_the_sheet(found.analysis),
    ]


def care(cautions: list[Text]) -> list[Section]:
    return [Section(title=CAUTIONS_TITLE, text=cautions)] if cautions else []


def warnings(found: ForecastData) -> list[Text]:
    """Those that hold at every row."""
    return [*found.remarks, *cautions(found), *found.analysis.skipped, *reading.warnings(found.analysis.sheet)]


def json_rows(found: ForecastData) -> list[dict[str, Any]]:
    """The JSON of `predict` at each point."""
    forecast, shared = found.forecast, [str(text) for text in warnings(found)]
    responses = figures_json(found.predictions)
    same = all(own is found.predictions[name] for name, own in found.expected.items())
    expected = responses if same else figures_json(found.expected)
    return [
        {"responses": responses[row], "expected": expected[row], "settings": found.profile.shown(point)}
        | production_json(forecast, row)
        | {"warnings": [*extrapolation(forecast.extrapolations[row]), *shared]}
        for row, point in enumerate(forecast.points)
    ]


def figures_json(predictions: Mapping[str, Predicted]) -> list[dict[str, Any]]:
    """For each point, by response."""
    by_name = {}
    for name, own in predictions.items():
        columns = {key: getattr(own, key).tolist() for key in ("mean", "std_error", "confidence", "prediction")}
        if own.average.capabilities.predicts == "hazard":
            columns["relative_hazard"] = np.exp(own.eta).tolist()
        by_name[name] = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return [dict(zip(by_name, row, strict=True)) for row in zip(*by_name.values(), strict=True)]


def expectations(found: PredictionData) -> list[str]:
    """A sentence for each response, and one for the chance of meeting the limits."""
    text = [_expectation(response, found.expected[name]) for name, response in found.analysis.responses.items()]
    for name in found.profile.exact:
        value = quantity(float(found.expected[name].mean[0]), found.profile.specs[name].unit, 6)
        varies = found.expected[name].transmitted[0] > 0
        text.append(f"{name} {'averages' if varies else 'is'} {value}, by its formula.")
    if found.chance is not None:
        limited = found.forecast.limits
        limits = "all the limits" if len(limited) > 1 else f"the limits of {listing(limited)}"
        chance = min(found.chance, 1 - 1e-9) if limited.keys() & found.analysis.responses.keys() else found.chance
        text.append(f"The chance that one run meets {limits} is {percent(chance)}.")
    return [*text, *production(found)]


def rounded(value: float, predicted: Predicted) -> str:
    """To the second digit of the confidence interval's width, but never to fewer than two digits of its own."""
    width = float(np.ptp(predicted.confidence))
    if not (0 < width < math.inf and 0 < abs(value) < math.inf):
        return number(value)
    digits = min(max(math.floor(math.log10(abs(value))) - math.floor(math.log10(width)) + 2, 2), 12)
    return number(float(f"{value:.{digits}g}"), digits)


def cautions(found: ForecastData, doubts: bool = True) -> list[Text]:
    """Why the predictions may mislead, wherever they are made. `doubts` adds what the runs leave open."""
    said: list[Text] = []
    for response in found.analysis.responses.values():
        said += [*(_doubts(response) if doubts else ()), *_aliased(response), *about_the_results(response)]
        said += _about_the_figures(found.forecast, response)
    first = next(iter(found.analysis.responses.values()))
    if found.profile.one_model and first.settings.select != "none":
        template = (
            "These figures take the chosen model as right, so new runs will miss them more often than they say. "
            "With {mend}, they allow for the search."
        )
        said.append(Notice("one-model", template, mend=default_model(first)))
    return list({str(text): text for text in said}.values())


def extrapolation(found: list[Extrapolation]) -> Iterator[str]:
    for own in found:
        names = listing(own.names)
        match own.kind:
            case "range":
                low, high = map(plain, own.ends)
                span = f"only {low}" if low == high else f"{low} to {high}"
                yield f"Extrapolation: {names} = {plain(own.setting)} is outside what was studied ({span}). {UNSURE}"
            case "combination":
                yield f"Extrapolation: the runs never combined {names} like this. {UNSURE}"
            case "constraint":
                yield f'Extrapolation: these settings break the constraint "{names}".'
            case "disallowed":
                yield "Extrapolation: the study disallows this combination of settings."
            case "unsupported":
                yield f"No runs with {names} are near these settings, so its prediction is an extrapolation."


def _aliased(response: ResponseAnalysis) -> Iterator[Text]:
    if terms := [*response.verdict.ambiguous, *response.verdict.contested]:
        rivals = [[term, *response.verdict.contested.get(term, ())] for term in terms]
        chains = [" or ".join(map(response.label, own)) for own in rivals]
        yield Notice(
            "aliased-effects",
            "The runs cannot say which of these acts on {response}: {chains}. That matters at settings that were not "
            "run, and {mend} can settle it.",
            response=response.name,
            chains="; ".join([*chains[:4], "..."] if len(chains) > 4 else chains),
            mend=Remedy("augment"),
        )


def intervals_table(found: ForecastData, title: str = "Intervals") -> Section:
    rows = [
        [found.profile.heading(name), *figures_of(found.expected[name])[0].tolist()] for name in found.profile.responses
    ]
    return Section(title=title, columns=("Response", *FIGURES), rows=rows, hint=INTERVALS)


def phrase(profile: Profile, settings: Shown) -> str:
    """As in "Temperature = 180 °C and Tool = T2"."""
    units = {name: f" {factor.unit}" if factor.unit else "" for name, factor in profile.factors.items()}
    return listing((f"{name} = {value}{units[name]}" for name, value in settings.items()), most=len(settings))


def cell(setting: str | float) -> Value:
    return setting if isinstance(setting, str) else Setting(setting)


def result_cell(low: float, high: float) -> Value:
    """A result as it is typed: 12.5, <1, >30 or 10..20."""
    return Setting(low) if low == high else as_typed(Results(np.array([low]), np.array([high])), 0)


def _expectation(response: ResponseAnalysis, predicted: Predicted) -> str:
    name, outcomes, predicts = response.name, response.data.results.outcomes, predicted.average.capabilities.predicts
    unit = f" {response.spec.unit}" if response.spec.unit and not is_share(response) else ""
    ends = predicted.prediction[0].tolist()
    value, low, high = (rounded(own, predicted) for own in (float(predicted.mean[0]), *ends))
    if (trials := trials_of(response)) and np.isfinite(ends).all():
        share, (least, most) = float(value), (number(trials * end) for end in ends)
        average = f"{number(trials * share, len(str(trials)) + 1)} of {trials} ({number(100 * share, 6)}%)"
        return f"Expect {name} of about {average}; one run should give from {least} to {most}."
    if is_share(response):
        value += f', as a chance of "{outcomes[1]}"' if outcomes else ", as a share of the trials"
    if predicts == "hazard":
        hazard = f"a relative hazard of {number(float(np.exp(predicted.eta[0])), 2)} (the average run has 1)"
        return f"Expect {hazard}, and a mean {name} of about {value}{unit}."
    if predicts == "quantile":
        return f"Expect {subject_of(response)} to be about {value}{unit}."
    if not np.isfinite(ends).all() or outcomes:
        return f"Expect {name} of about {value}{unit}."
    return f"Expect {name} of about {value}{unit}; one run should give from {low} to {high}{unit}."


def _doubts(response: ResponseAnalysis) -> Iterator[Text]:
    if not response.verdict.clear:
        template = "No effect on {response} stands clear of the noise, so how its prediction moves may be chance."
        yield Notice("nothing-clear", template, response=response.name)
    if response.checks.curved:
        yield Notice(
            "unplaced-curvature",
            "The centre points show that {response} curves, but not with which factor: predictions between the "
            "corners are unsure, and a peak may lie inside. Add axial runs with {mend}.",
            response=response.name,
            mend=Remedy("augment", model="quadratic"),
        )


def _about_the_figures(forecast: Forecast, response: ResponseAnalysis) -> Iterator[Text]:
    """Missing intervals; and a prediction, or else the reach of its interval, where no such result can lie."""
    predicted = forecast.expected[response.name]
    if np.isnan(predicted.std_error).any():
        template = "The model of {response} leaves nothing to measure the noise by, so there are no intervals."
        yield Notice("no-intervals", template, response=response.name)
    if predicted.average.link == "identity":
        mend = not response.checks.family_advice  # that names its own
        if advice := range_advice(response.data, predicted.mean, with_mend=mend, single_run=False):
            yield from advice
        elif np.isfinite(predicted.prediction).all():
            yield from range_advice(response.data, predicted.prediction, with_mend=mend, single_run=True)
