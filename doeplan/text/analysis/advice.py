"""What is wrong with the data or the model, and what to do next. What holds for several responses is said once."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from analysis.candidates import followers, unvaried
from analysis.diagnostics.checks import ALARM, HIGH_VIF
from analysis.prediction.effects import lack_of_fit_in_predictions
from analysis.response import ResponseAnalysis
from doeplan.results.analysis import AnalysisData
from doeplan.text.analysis.comparisons import comparison_steps, is_comparison
from studyspec.notices import Notice, Remedy, Text
from studyspec.wording import counted, listing, number, p_value, quantity

CAUTIONS_TITLE, STEP_TITLE = "Take care", "Next step"
READY = "ready-to-optimize"


def cautions(analysis: AnalysisData) -> list[Text]:
    """The effects model's own faults are told only where its figures are shown."""
    said = [text for own in analysis.responses.values() for text in (*about_the_results(own), *_about_the_noise(own))]
    said += for_each(analysis, _about_the_design)
    return said + (for_each(analysis, _about_the_model) if analysis.profile.one_model or analysis.details else [])


def for_each(analysis: AnalysisData, say: Callable[[ResponseAnalysis], Iterable[Text]]) -> list[Text]:
    """What `say` gives of each response, once. A sentence that holds for only some of them starts with their names."""
    owners: dict[str, tuple[Text, list[str]]] = {}
    for name, response in analysis.responses.items():
        for text in say(response):
            owners.setdefault(str(text), (text, []))[1].append(name)
    return [
        text if len(set(names)) == len(analysis.responses) else _about(names, text) for text, names in owners.values()
    ]


def about_the_results(response: ResponseAnalysis) -> Iterator[Text]:
    """Signs that the model does not suit the results, which bear on its predictions too. Each names its response."""
    checks, name = response.checks, response.name
    yield from response.fit.cautions
    if found := lack_of_fit_in_predictions(response):
        yield Notice(
            "lack-of-fit",
            "The model misses something: results of {response} lie further from it than repeated runs lie from each "
            "other (lack of fit, p {p}).",
            response=name,
            p=_equals(found.test.p_value),
        )
    for run in checks.outliers[:5]:
        detail = ""
        if (expected := checks.expected_result(run)) is not None:
            result = quantity(response.data.results.low[run.index], response.spec.unit, 6)
            detail = f": {result}, where the others suggest {number(expected)}"
        yield Notice(
            "outlier",
            "Run {run} is far {side} in {response} than chance explains{detail}.",
            run=int(response.data.runs.number[run.index]),
            side="higher" if run.residual > 0 else "lower",
            response=name,
            detail=detail,
        )
    yield from _drift(response)
    yield from checks.family_advice or _box_cox(response)


def _about_the_model(response: ResponseAnalysis) -> Iterator[Text]:
    """Faults of the effects model, which the averaged fit does not share."""
    checks = response.checks
    yield from (step.caution for step in response.path if step.caution)
    if checks.unestimated:
        yield Notice(
            "terms-left-out",
            "These runs cannot estimate {terms} beside the other terms, so the full model is without them, and any "
            "effect of theirs is mixed into the others. {mend} considers every term.",
            terms=[term.name for term in checks.unestimated],
            mend=Remedy(select="forward"),
        )
    if checks.curved and not set(response.aliasing.squares) & set(response.terms):
        yield "The effects model lacks the curvature, so its equation is off and its tests count that as noise."
    elif squares := [term for term in response.terms if term in response.aliasing.squares]:
        yield f"{squares[0].name} stands for curvature in any factor: {response.label(squares[0])}."
    if checks.overfitted:
        yield (
            "The effects model holds many terms that are not clear, and has probably fitted some of the noise: its R² "
            "and its intervals look better than new runs will."
        )
    if left_out := [term for term in response.verdict.clear if not _holds(response, term)]:
        yield Notice(
            "clear-terms-left-out",
            "This model leaves out {terms}, which is clear. The default, with {mend}, has every clear effect.",
            terms=[response.label(term) for term in left_out],
            mend=default_model(response),
        )
    if checks.too_few_runs:
        yield Notice(
            "too-few-runs",
            "{runs} are too few for {criterion} to compare models. Add runs, or fit a model of your choice with "
            "{mend} and {option.model}.",
            runs=counted(len(response.data), "run"),
            criterion=response.ranking.label,
            mend=Remedy(select="none"),
        )
    if response.least_squares and response.fit.df <= 0:
        highest = max(response.terms, key=lambda term: (len(term), response.terms.index(term)), default=None)
        drop = "Drop the highest-order terms from {option.model}, such as {term}"
        yield Notice(
            "no-error-df",
            "The model has as many coefficients as there are runs, so no error degrees of freedom are left and it has "
            "no p-values or intervals. {drop}, use {mend}, or replicate some runs.",
            drop=Notice("drop-terms", drop, term=highest.name) if highest else "Use fewer blocks",
            mend=Remedy(select="forward"),
        )


def default_model(response: ResponseAnalysis) -> Remedy:
    """Leaves out the options that chose one model."""
    chosen = ["select"] * (response.settings.select != "forward")
    chosen += [key for key in ("criterion", "step") if getattr(response.settings, key) is not None]
    chosen = chosen or ["select"]
    chosen += [key for key in ("penalty", "l1_ratio", "alpha") if getattr(response.settings, key) is not None]
    return Remedy(**dict.fromkeys(chosen))


def next_steps(analysis: AnalysisData) -> list[Text]:
    """In the order in which to take them: what can be put right without a new run, then more runs or the optimum."""
    steps, waiting = for_each(analysis, _mends), for_each(analysis, _more_runs)
    steps += [step for response in analysis.responses.values() for step in comparison_steps(response)]
    verdicts = [own.verdict for own in analysis.responses.values() if not (own.constant or is_comparison(own))]
    if waiting or not verdicts or not analysis.profile.factors:
        return [*steps, *waiting]
    if any(verdict.clear for verdict in verdicts):
        template = "{verb} the best settings with {command.optimize}, and confirm them with a few runs."
        return [*steps, Notice(READY, template, verb="Then find" if steps else "Find")]
    if any(verdict.possible for verdict in verdicts):
        template = "More runs would settle the possible effects: {mend} picks them."
        return [*steps, Notice("settle-possible-effects", template, mend=Remedy("augment"))]
    return [*steps, "Small effects are not ruled out. To see them, widen the ranges, cut the noise, or add runs."]


def _holds(response: ResponseAnalysis, term: tuple[str, ...]) -> bool:
    """A mixture's model holds a process factor's plain effect in its products with the components."""
    in_products = response.data.runs.study.components and len(term) == 1
    return term in response.terms or bool(in_products and any(term[0] in own for own in response.terms))


def _about(names: list[str], text: Text) -> Text:
    return Notice(text.code if isinstance(text, Notice) else "caution", "{names}: {text}", names=names, text=text)


def _about_the_design(response: ResponseAnalysis) -> Iterator[Text]:
    data = response.data
    if excluded := response.settings.exclude:
        yield f"Left out as you asked: run {listing(excluded)}."
    if aside := data.set_aside:
        runs = (f"run {run} ({why:.60})" for run, why in aside)
        yield f"Left out as the sheet says: {listing(runs, most=6)}."
    yield from _about_the_covariates(response)
    if data.logged:
        verb = "spans decades, so it is" if len(data.logged) == 1 else "span decades, so each is"
        yield f"{listing(data.logged)} {verb} modelled on a log scale."
    for name in data.pooled_blocks:
        count = len(data.runs.random[name].labels)
        yield f"The {count:,} blocks of {name} are taken as a sample of many, and so as random."
    if steady := unvaried(data.runs):
        yield f"{listing(steady)} never varied in the runs with results, so nothing can be said of the effect."
    if tied := [name for name in followers(data.runs) if (name,) not in data.candidates.slices]:
        yield f"An equation ties {listing(tied)} to the other factors, so any effect of that is counted in theirs."
    for name, levels in data.untried.items():
        yield f"No run with {name} at {listing(levels, 'or')} has a result, so the model leaves that out."
    if lost := response.checks.confounded:
        others = f"the differences between blocks ({listing(data.nuisance)})" if data.nuisance else "the mean"
        others = f"the effect of {listing(data.nuisance)}" if data.covariates else others
        yield f"These runs cannot tell {listing(term.name for term in lost)} from {others}, so it is not estimated."
    if inflated := response.checks.collinear:
        yield (
            f"{listing(inflated, most=6)} move with other terms in these runs (VIF over {HIGH_VIF}), "
            "so their separate effects are uncertain, even where the predictions are good."
        )


def _about_the_covariates(response: ResponseAnalysis) -> Iterator[Text]:
    data = response.data
    for name, values in data.runs.covariates.items():
        lacking = data.unmeasured.get(name, ())
        runs = f"run{'s' * (len(lacking) > 1)} {listing(lacking, most=6)}"
        if lacking and np.isnan(values).any():
            where = "every run" if np.isnan(values).all() else runs
            yield f"{name} is missing in {where}, too many to leave out, so it is not allowed for. Fill it in."
        elif lacking:
            yield f"Left out for lack of {name}: {runs}. Fill that in to use every result."
        elif name not in data.covariates:
            yield f"{name} is the same in every run, so there is nothing to allow for."
    for name, found in response.checks.covariates.items():
        if found.moves_with:
            yield (
                f"{name} differs with {listing(found.moves_with)}. If it is changed by that, make it a response: "
                "as a covariate, it takes away a part of the real effect."
            )


def _about_the_noise(response: ResponseAnalysis) -> Iterator[Text]:
    if response.least_squares and response.fit.df > 0 and response.fit.score.rss == 0 and response.terms:
        yield Notice(
            "exact-fit",
            "The model fits {response} exactly. Measured results always hold some noise: check that these were not "
            "calculated or copied.",
            response=response.name,
        )


def _drift(response: ResponseAnalysis) -> Iterator[Text]:
    if not response.checks.drifts or (drift := response.checks.drift) is None:
        return
    sized = drift.shift is not None and response.fit.distribution.link == "identity"
    yield Notice(
        "drift",
        "{response} drifts {way}{size} over the runs (p {p}){taken}. Look for something that changed with time, such "
        "as wear.",
        response=response.name,
        way="up" if drift.change > 0 else "down",
        size=f" by about {quantity(abs(drift.shift or 0), response.spec.unit, 2)}" if sized else "",
        p=_equals(drift.p_value),
        taken=". That is taken out, and predictions are for the middle of the study" if response.data.drift else "",
    )


def _box_cox(response: ResponseAnalysis) -> Iterator[Text]:
    found = response.checks.box_cox if response.fit.score.rss != 0 else None
    if found and found.p_value < ALARM and not response.checks.outliers:
        scale: Text = f"{response.name} to the power {found.power:g}, in a column of its own"
        if found.low <= 0 <= found.high:
            scale = Notice("logarithm", "its logarithm, with {mend}", mend=Remedy(distribution="lognormal"))
        yield Notice(
            "box-cox",
            "{response} would be better analyzed on another scale (Box-Cox power {low:g} to {high:g}). Try {scale}.",
            response=response.name,
            low=found.low,
            high=found.high,
            scale=scale,
        )


def _mends(response: ResponseAnalysis) -> Iterator[Text]:
    if response.constant:
        yield "Check that the right column was filled in, and that the gauge can resolve the differences you expect."
        return
    if wrong := response.checks.outliers:
        runs = [int(response.data.runs.number[run.index]) for run in wrong]
        yield Notice(
            "check-runs",
            "Check the record of run {runs}. If something went wrong there, analyze again with {mend}.",
            runs=runs,
            mend=Remedy(exclude=[*response.data.excluded, *runs]),
        )
    if response.checks.family_advice:
        yield "Settle the distribution, as advised above: it can change what is clear, and the best settings."


def _more_runs(response: ResponseAnalysis) -> Iterator[Text]:
    """Why these runs cannot yet locate the best settings."""
    verdict, checks = response.verdict, response.checks
    if response.constant:
        return
    if checks.curved:
        template = "Before you optimize, add runs that separate the factors' curvatures: {mend}."
        yield Notice("separate-curvatures", template, mend=Remedy("augment", model="quadratic"))
    elif verdict.contested or verdict.ambiguous:
        template = "Before you optimize, add a few runs that separate the aliased effects: {mend} picks them."
        yield Notice("separate-aliases", template, mend=Remedy("augment"))
    elif not checks.outliers and lack_of_fit_in_predictions(response):
        template = "Before you optimize, try a larger {option.model}, or add runs with {mend}."
        yield Notice("mend-lack-of-fit", template, mend=Remedy("augment"))


def _equals(p: float) -> str:
    return p_value(p).replace("<", "< ") if p < 1e-4 else f"= {p_value(p)}"
