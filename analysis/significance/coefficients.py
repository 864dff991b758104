"""A model's coefficients with their tests, in coded units and multiplied out into natural ones."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import special

from analysis.dataset import Dataset
from analysis.fitting.covariance import Covariance, variances
from analysis.fitting.fit import Fit
from analysis.fitting.tails import t_tail
from studyspec.absorbing import GroupColumns, Part, block_diagonal, dense, placed, side_by_side
from studyspec.arrays import Array
from studyspec.model import INTERCEPT, Model
from studyspec.terms import Term


@dataclass(frozen=True, kw_only=True)
class Coefficient:
    term: Term  # empty for the intercept
    estimate: float
    std_error: float
    p_value: float


def coded_coefficients(fit: Fit) -> dict[str, Coefficient]:
    """By the name of each model column."""
    return _table(fit, _columns(fit.model), block_diagonal([fit.model.width]))


def natural_coefficients(fit: Fit) -> dict[str, Coefficient]:
    """The same equation in the factors' own units, after any transform.

    A coded product holds its parents, so the equation of a model without heredity has more terms than the model.
    """
    model, width = fit.model, fit.model.width
    parts = {term: _expand(term, model) for term in model.terms}
    lower = [part for expanded in parts.values() for part in expanded]
    natural = model.with_terms(dict.fromkeys([*model.terms, *filter(None, lower)]))
    columns = _columns(natural)
    extra = not model.intercept and () in lower
    columns = {INTERCEPT: Term()} | columns if extra else columns
    entries = [(1.0, 0, 0)] * model.intercept
    for term, where in model.slices.items():
        for part, weight in parts[term].items():
            shift = (natural.slices[part].start + extra if part else 0) - where.start
            entries += [(weight, column + shift, column) for column in range(where.start, where.stop)]
    weights, rows, places = np.reshape(entries, (-1, 3)).T
    return _table(fit, columns, placed(weights, rows.astype(np.int64), places.astype(np.int64), (len(columns), width)))


@dataclass(frozen=True, kw_only=True, eq=False)
class Contrasts:
    estimates: Array
    errors: Array
    df: Array

    @property
    def p_values(self) -> Array:
        return t_tail(self.estimates / np.where(self.errors > 0, self.errors, np.nan), self.df)

    @property
    def margins(self) -> Array:
        """Half the width of each 95% interval."""
        return np.asarray(special.stdtrit(self.df, 0.975) * self.errors)


def contrasts(fit: Fit, weights: Array) -> Contrasts:
    """For each row of weights on the first coefficients. Unlike `Coefficient`s, they allow for overdispersion."""
    return allowing_for_dispersion(fit, _plain_contrasts(fit, weights))


def allowing_for_dispersion(fit: Fit, plain: Contrasts) -> Contrasts:
    if fit.overdispersion == 1:
        return plain
    df = np.minimum(plain.df, max(len(fit.eta) - len(fit.coefficients), 1))
    return replace(plain, errors=plain.errors * math.sqrt(fit.overdispersion), df=df)


def model_rows(data: Dataset, model: Model, settings: Mapping[str, Array], at_means: bool = False) -> Array:
    """Rows of the model matrix at these settings. Other labels are averaged, other numbers are at the middle of their
    range or at their mean, and other components share the rest of the mixture in their average proportions.

    They are sparse where the model has a crowded factor.
    """
    n_rows = len(next(iter(settings.values())))
    used = {name for term in model.terms for name in term} | set(data.runs.study.components)
    coded, crowds = {}, dict[str, Part]()
    for (name, factor), values in zip(model.factors.items(), data.runs.points.T, strict=True):
        if name in model.crowded:
            averaged = placed(np.empty(0), np.arange(0), np.arange(0), (n_rows, factor.width))
            crowds[name] = (
                GroupColumns(settings[name].astype(np.int64), factor.width + 1) if name in settings else averaged
            )
        elif name in settings:
            coded[name] = factor.code(settings[name])
        elif name in used:
            at_mean = factor.mixture or (at_means and not factor.categorical)
            coded[name] = np.full((n_rows, factor.width), factor.code(values).mean() if at_mean else 0.0)
    if free := [name for name in data.runs.study.components if name not in settings]:
        rest = 1 - sum(coded[name] for name in data.runs.study.components if name in settings)
        total = np.maximum(sum(coded[name] for name in free), 1e-300)
        coded |= {name: coded[name] * rest / total for name in free}
    return side_by_side(model.parts_from(coded, crowds, n_rows))


def component_p_value(data: Dataset, fit: Fit, name: str) -> float:
    """Of a mixture component along Cox's direction, where the others make room in their average proportions."""
    shares = data.runs.settings(name)
    low, high = dense(model_rows(data, fit.model, {name: np.array([shares.min(), shares.max()])}))
    found = contrasts(fit, (high - low)[None])
    if abs(found.estimates[0]) <= 1e-9 * np.abs(fit.coefficients).max():
        return 1.0
    return 0.0 if found.errors[0] == 0 else float(found.p_values[0])


def _plain_contrasts(fit: Fit, weights: Array) -> Contrasts:
    estimates, own = weights @ fit.coefficients[: weights.shape[1]], variances(_known_covariance(fit), weights)
    return Contrasts(estimates=estimates, errors=np.sqrt(np.maximum(own, 0)), df=fit.df_of(weights))


def _known_covariance(fit: Fit) -> Covariance:
    if fit.distribution.capabilities.predicts != "hazard" or not fit.model.intercept:
        return fit.covariance
    return np.pad(fit.covariance[1:, 1:], (1, 0))


def _expand(term: Term, model: Model) -> dict[Term, float]:
    """Π (x − centre) / half-range, multiplied out. Labels and components have no centre, and stay in every part."""
    parts: dict[Term, float] = {}
    scalings = [model.factors[name].scaling for name in term]
    choices = [[(1 / half, True), (-centre / half, False)][: 1 + bool(centre)] for centre, half in scalings]
    for picked in product(*choices):
        part = Term(name for name, (_, kept) in zip(term, picked, strict=True) if kept)
        parts[part] = parts.get(part, 0.0) + math.prod(weight for weight, _ in picked)
    return parts


def _columns(model: Model) -> dict[str, Term]:
    owners = [term for term, where in model.slices.items() for _ in range(where.stop - where.start)]
    return dict(zip(model.column_names, [Term()] * model.intercept + owners, strict=True))


def _table(fit: Fit, columns: dict[str, Term], weights: Array) -> dict[str, Coefficient]:
    found = _plain_contrasts(fit, weights)
    rows = zip(columns.items(), found.estimates.tolist(), found.errors.tolist(), found.p_values.tolist(), strict=True)
    return {
        name: Coefficient(term=term, estimate=estimate, std_error=error, p_value=p)
        for (name, term), estimate, error, p in rows
        if term or fit.distribution.capabilities.predicts != "hazard"
    }
