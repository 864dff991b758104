"""A model's coefficients with their tests, in coded units and multiplied out into natural ones."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from analysis.fit import Fit
from analysis.tails import t_tail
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
    return _table(fit, _columns(fit.model), np.eye(fit.model.width))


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
    change = np.zeros((len(columns), width))
    change[0 : int(model.intercept), :1] = 1
    for term, where in model.slices.items():
        own = np.arange(where.stop - where.start)
        for part, weight in parts[term].items():
            change[(natural.slices[part].start + extra if part else 0) + own, where.start + own] = weight
    return _table(fit, columns, change)


def contrast(fit: Fit, weights: Array) -> tuple[Array, Array]:
    """The estimate and standard error of each row of weights on the model's columns."""
    variance = np.einsum("ij,ij->i", weights @ _known_covariance(fit), weights)
    return weights @ fit.coefficients[: fit.model.width], np.sqrt(np.maximum(variance, 0))


def _known_covariance(fit: Fit) -> Array:
    covariance = fit.covariance[: fit.model.width, : fit.model.width].copy()
    if fit.distribution.name == "cox" and fit.model.intercept:
        covariance[0] = covariance[:, 0] = 0
    return covariance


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
    estimates, errors = contrast(fit, weights)
    p_values = t_tail(estimates / np.where(errors > 0, errors, np.nan), fit.df_of(weights))
    rows = zip(columns.items(), estimates.tolist(), errors.tolist(), p_values.tolist(), strict=True)
    return {
        name: Coefficient(term=term, estimate=estimate, std_error=error, p_value=p)
        for (name, term), estimate, error, p in rows
        if term or fit.distribution.name != "cox"  # a baseline hazard takes the intercept's place
    }
