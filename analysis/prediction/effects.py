"""How large each effect is, as changes in the response between settings that were run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np

from analysis.candidates import blending_terms, unvaried
from analysis.dataset import Dataset
from analysis.diagnostics.checks import ALARM
from analysis.fitting.covariance import through
from analysis.fitting.fit import Fit
from analysis.fitting.linear.factorization import pseudo_inverse
from analysis.prediction.averaging import averaged_fit
from analysis.prediction.influence import Influence, influences
from analysis.prediction.profile import Profile
from analysis.response import ResponseAnalysis
from analysis.significance.anova import LackOfFit, f_test
from analysis.significance.coefficients import contrasts, model_rows
from studyspec.absorbing import ModelMatrix, dense, placed, side_by_side
from studyspec.arrays import Array, BoolArray
from studyspec.model import Model
from studyspec.span import Span, cross_products, for_products, root_of
from studyspec.terms import Term

MOST_CONDITIONS = 256
MOST_SIZED = 24  # effects of one response; further ones are only named
NEAR = 0.2  # coded: a run this close to a setting has approached it
INSETS = (0, 0.125, 0.25, 0.375)  # how far in from the ends of a factor's settings a condition may be taken


@dataclass(frozen=True, kw_only=True)
class Change:
    """What happens when `factor` goes from `start` to `end`, with the `given` factors held and the rest at their means.

    Numbers always rise from `start` to `end`, and labels keep their listed order.
    """

    factor: str
    start: float
    end: float
    given: Mapping[str, float]
    before: float  # means on the response's own scale
    after: float
    shift: float  # on the scale of the link, with its 95% margin
    margin: float


@dataclass(frozen=True, kw_only=True)
class Bend:
    factor: str
    settings: tuple[float, ...]  # low, the turning point if it lies well inside or else the middle, high
    means: tuple[float, ...]
    turns: bool


@dataclass(frozen=True, kw_only=True)
class Effect:
    """One term's size: as a `bend` for a power, as `synergy` for a product of components, and else as `changes`."""

    term: Term
    changes: Sequence[Change] = ()
    bend: Bend | None = None
    synergy: float | None = None
    by_level: Sequence[float] = ()  # the mean at each label, for the main effect of more than two
    averaged: bool = False  # a main effect that differs with the other factors

    @property
    def sized(self) -> bool:
        return bool(self.changes or self.bend or self.synergy is not None)


@dataclass(frozen=True, kw_only=True)
class Findings:
    """The verdict on one response with its sizes: main effects first, and within an order the largest."""

    clear: Sequence[Effect]
    possible: Sequence[Effect]
    others: Mapping[str, Influence]  # the factors that varied, and are in no clear or possible effect


def findings(profile: Profile, name: str) -> Findings:
    response = profile.responses[name]
    data, verdict = response.data, response.verdict
    named = [*verdict.clear, *verdict.possible]
    fit = response.fit
    if not profile.one_model or response.penalized or not set(named) <= set(response.terms):
        curvature = response.aliasing.squares[:1] if response.checks.curved else ()
        parents = [parent for term in named for parent in term.parents]
        terms = [*blending_terms(data.runs), *named, *curvature, *parents]
        averaged = profile.averaged(name)
        fit = projected(data, averaged, terms, _higher_powers(averaged, terms))
    involved = {factor for term in named for factor in term}.union(unvaried(data.runs), data.runs.study.components)
    others = influences(profile, name, [factor for factor in profile.factors if factor not in involved])
    return Findings(
        clear=_ranked(data, fit, verdict.clear), possible=_ranked(data, fit, verdict.possible), others=others
    )


def lack_of_fit_in_predictions(response: ResponseAnalysis) -> LackOfFit | None:
    """That of the fit which predicts, if it is clear. The averaged fit often follows what the effects model misses."""
    if not response.checks.lacks_fit or (found := response.checks.lack_of_fit) is None:
        return None
    if response.settings.one_model:
        return found
    missed = float(np.sum((response.data.results.low - averaged_fit(response).eta) ** 2)) - found.pure_error
    test = f_test(max(missed, 0), found.test.df, found.pure_error, found.test.den_df or 0)
    return replace(found, squares=missed, test=test) if test.p_value < ALARM else None


def _higher_powers(fit: Fit, terms: Sequence[Term]) -> list[Term]:
    """The fit's terms in the same factors as one of these, if one of those factors curves. A size then follows the
    fit's own curve, and not a parabola through it."""
    curved = {name for term in terms for name in term if term.count(name) > 1 and not fit.model.factors[name].mixture}
    own = {frozenset(term) for term in terms if curved.intersection(term)}
    return [term for term in fit.model.terms if frozenset(term) in own and term not in terms]


def projected(data: Dataset, fit: Fit, terms: Sequence[Term], further: Sequence[Term] = ()) -> Fit:
    """The model of these terms that best follows `fit` over the runs, with its uncertainty (Woody et al. 2021).

    A term so gets the whole effect of its aliases, and of higher powers that the runs cannot tell from it. One that
    adds nothing to those before it is left out, and one that is only partly estimable stays. The fit's `further`
    terms join them as far as they can be estimated, and keep their own coefficients: the runs may hardly tell them
    apart, and fitted afresh they would swing wildly between the settings that were run.
    """

    def design(terms: Sequence[Term]) -> ModelMatrix:
        return ModelMatrix.of([*fit.model.with_terms(terms).parts(data.runs.points), data.nuisance_columns])

    kept = list(data.estimable_of(terms))
    for term in [term for term in dict.fromkeys(terms) if term not in kept]:
        if Span(design([*kept, term])).rank > Span(design(kept)).rank:
            kept.append(term)
    carried = [term for term in data.estimable_of([*kept, *further]) if term not in kept] if further else []
    model, error = fit.model.with_terms([*kept, *carried]), fit.variance_error
    weights = _following(fit.model, model, carried, design(kept), data.runs.points)
    return replace(
        fit,
        model=model,
        coefficients=weights @ fit.coefficients[: fit.model.width],
        covariance=through(fit.covariance, weights),
        variance_error=error and error.through(weights),
    )


def _following(source: Model, model: Model, carried: Sequence[Term], design: ModelMatrix, points: Array) -> Array:
    """The weights on the source's coefficients that give the model's: by least squares on the design of its first
    terms, and as they are for its last, `carried` ones. An absorbed term of both needs no fit either."""
    fitted = model.with_terms(term for term in model.terms if term not in carried)
    crowd = [term for term, where in fitted.slices.items() if where == design.where]
    same = [*carried, *(term for term in crowd if term in source.slices)]
    others = source.with_terms(term for term in source.terms if term not in same)
    columns = side_by_side(others.parts(points))
    weights = pseudo_inverse(design.within) @ (columns if others.crowded else for_products(columns))
    weights = (design.completed(weights, dense(columns)) if crowd else weights)[: fitted.width]
    rows, places = np.indices(weights.shape).reshape(2, -1)
    own, places = source.columns(same), np.r_[: int(source.intercept), source.columns(others.terms)][places]
    entries = np.r_[weights.ravel(), np.ones(len(own))]
    return placed(entries, np.r_[rows, model.columns(same)], np.r_[places, own], (model.width, source.width))


def changes(data: Dataset, fit: Fit, term: Term) -> list[Change]:
    """One change for a main effect. For an interaction, two: where one factor's effect is least and greatest.

    None where the runs cannot estimate it, as over labels of which one was never run with the other factor.
    """
    factors = fit.model.factors
    name, *others = sorted(dict.fromkeys(term), key=lambda name: (factors[name].mixture, factors[name].width))
    own, conditions = _approached(data, name, others)
    grid = np.array([(setting, *condition) for condition in conditions for setting in own])
    rows = model_rows(data, fit.model, dict(zip([name, *others], grid.T, strict=True)), at_means=True)
    places = np.arange(len(grid)).reshape(len(conditions), len(own))
    known = _estimable(data, fit, rows)[places].all(axis=0)
    if known.sum() < 2:
        return []
    own, places = own[known], places[:, known]
    eta = (rows @ fit.coefficients[: fit.model.width])[places]
    pair = int(eta.argmin()), int(eta.argmax())  # that shows it best
    if others:
        pair = divmod(int(np.ptp(eta[:, None, :] - eta[:, :, None], axis=0).argmax()), len(own))
    start, end = sorted(pair) if pair[0] != pair[1] else (0, 1)
    found = contrasts(fit, rows[places[:, end]] - rows[places[:, start]])
    means = fit.distribution.mean(eta.ravel()).reshape(eta.shape)
    return [
        Change(
            factor=name,
            start=float(own[start]),
            end=float(own[end]),
            given=dict(zip(others, conditions[at], strict=True)),
            before=float(means[at, start]),
            after=float(means[at, end]),
            shift=float(found.estimates[at]),
            margin=float(found.margins[at]),
        )
        for at in sorted({int(found.estimates.argmin()), int(found.estimates.argmax())})
    ]


def bend(data: Dataset, fit: Fit, name: str) -> Bend:
    factor = fit.model.factors[name]
    low, high = factor.code(_settings(data, name)[[0, -1]])[:, 0]
    grid = factor.decode(np.linspace(low, high, 201))
    rows = model_rows(data, fit.model, {name: grid}, at_means=True)
    coefficients = fit.coefficients[: fit.model.width]
    means = fit.distribution.mean(rows @ coefficients)
    turns = [at for at in (int(means.argmax()), int(means.argmin())) if 0.1 < at / len(grid) < 0.9]
    # Between the settings that were tried, a polynomial may turn where the results only level off.
    tried = _settings(data, name)
    seen = fit.distribution.mean(model_rows(data, fit.model, {name: tried}, at_means=True) @ coefficients)
    turns = [at for at in turns if 0 < (seen if means[at] > means[0] else -seen).argmax() < len(tried) - 1]
    if not turns:
        picked = [0, int(np.abs(factor.code(tried)[:, 0] - (low + high) / 2).argmin()), -1]
        return Bend(
            factor=name, settings=tuple(tried[picked].tolist()), means=tuple(seen[picked].tolist()), turns=False
        )
    picked = [0, turns[0], -1]
    places = factor.decimals if factor.continuous else factor.decimals + 1
    first, inner, last = grid[picked].tolist()
    settings = first, float(f"{inner:.3g}") if factor.transform else round(inner, places), last
    return Bend(factor=name, settings=settings, means=tuple(means[picked].tolist()), turns=True)


def synergy(data: Dataset, fit: Fit, term: Term) -> float:
    """How far a product of components takes the response from linear blending, over the blends that were run.

    On the scale of the link; for two components that each run from 0 to 1, it is the departure of the 50:50 blend.
    """
    columns = fit.model.with_terms([*blending_terms(data.runs), term]).matrix(data.runs.points)
    linear, column = columns[:, :-1], columns[:, -1]
    beyond = column - linear @ np.linalg.lstsq(linear, column)[0]
    return float(fit.coefficients[fit.model.slices[term].start] * min(np.ptp(beyond), np.ptp(column)))


def _ranked(data: Dataset, fit: Fit, terms: Sequence[Term]) -> list[Effect]:
    if not terms:
        return []
    columns, slices, factors = ModelMatrix.of(fit.model.parts(data.runs.points)), fit.model.slices, fit.model.factors

    def move(term: Term) -> float:
        if term not in slices:
            return 0.0
        if len(term) == 1 and (factors[term[0]].mixture or term * 3 in slices):
            return sum(abs(change.shift) for change in changes(data, fit, term))
        return float(np.ptp(columns.take([slices[term]]) @ fit.coefficients[slices[term]]))

    def sized(term: Term) -> Effect:
        if len(term) > 1 and all(factors[name].mixture for name in term):
            return Effect(term=term, synergy=synergy(data, fit, term))
        if len(term) > len(set(term)) == 1:
            return Effect(term=term, bend=bend(data, fit, term[0]))
        shared = len(term) == 1 and any(term[0] in other and len(set(other)) > 1 for other in terms)
        by_level = []
        if len(term) == 1 and factors[term[0]].width > 1:
            rows = model_rows(data, fit.model, {term[0]: factors[term[0]].grid()}, at_means=True)
            if _estimable(data, fit, rows).all():
                by_level = fit.distribution.mean(rows @ fit.coefficients[: fit.model.width]).tolist()
        return Effect(term=term, changes=changes(data, fit, term), by_level=by_level, averaged=shared)

    ranked = sorted(terms, key=lambda term: (len(term), -move(term)))
    return [
        sized(term) if place < MOST_SIZED and term in slices else Effect(term=term) for place, term in enumerate(ranked)
    ]


def _estimable(data: Dataset, fit: Fit, rows: Array) -> BoolArray:
    """Whether each row of weights is a combination of the runs' own."""
    matrix = ModelMatrix.of(fit.model.parts(data.runs.points))
    if root_of(products := cross_products(matrix.within)) is not None:
        return np.ones(rows.shape[0], dtype=bool)
    sizes, axes = np.linalg.eigh(products)
    return np.asarray(np.abs(rows @ matrix.completed(axes[:, sizes < 1e-14 * sizes[-1]])).sum(axis=1) < 1e-5)


def _approached(data: Dataset, name: str, others: Sequence[str]) -> tuple[Array, list[tuple[float, ...]]]:
    """Settings of one factor, and conditions of the others, such that the runs came near every combination.

    Of the conditions at each inset, those are taken that leave the widest span of the factor and of themselves.
    """
    factors, columns = data.candidates.factors, dict(zip(data.candidates.factors, data.runs.points.T, strict=True))
    every, values = _settings(data, name), columns[name]
    whole = every if factors[name].categorical else every[[0, -1]]
    best, widest = (whole, [tuple(float(_inset(data, other, INSETS[-1])[0]) for other in others)]), 0.0
    for inset in INSETS if others else ():
        ends = [_inset(data, other, inset) for other in others]
        seen = {}
        for condition in islice(product(*(own.tolist() for own in ends)), MOST_CONDITIONS):
            near = np.ones(len(values), dtype=bool)
            for other, setting in zip(others, condition, strict=True):
                coded = factors[other].code(np.append(columns[other], setting))
                near &= (np.abs(coded[:-1] - coded[-1]) <= NEAR * np.ptp(coded, axis=0) / 2).all(axis=1)
            if len(own := np.unique(values[near])) > 1:
                seen[condition] = own
        if len(seen) < 2:
            continue
        if factors[name].categorical:
            own = np.array(sorted(set.intersection(*(set(levels.tolist()) for levels in seen.values()))))
            span = float(len(own) > 1)
        else:
            own = np.array([max(own[0] for own in seen.values()), min(own[-1] for own in seen.values())])
            span = float(own[1] - own[0])
        if (width := span * np.prod([np.ptp(settings) for settings in ends])) > widest:
            best, widest = (own, list(seen)), float(width)
    return best


def _inset(data: Dataset, name: str, share: float) -> Array:
    """All the labels, or the two settings that stand this share in from either end."""
    settings = _settings(data, name)
    place = int(share * (len(settings) - 1))
    return settings if data.candidates.factors[name].categorical else settings[[place, -1 - place]]


def _settings(data: Dataset, name: str) -> Array:
    return np.unique(data.runs.points[:, list(data.candidates.factors).index(name)])
