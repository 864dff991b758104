"""A fit with Scheffé's cubic terms, as plain products of the components."""

from dataclasses import replace

import numpy as np

from analysis.fitting.covariance import through
from analysis.fitting.fit import Fit
from studyspec.absorbing import block_diagonal
from studyspec.model import Model
from studyspec.scheffe import ScheffeModel, SkewTerm


def in_plain_products(fit: Fit) -> Fit:
    """The same surface with each `SkewTerm` multiplied out, as the exported form of a predictor needs it."""
    model = fit.model
    if not isinstance(model, ScheffeModel):
        return fit
    parts = {term: term.products if isinstance(term, SkewTerm) else (term,) for term in model.terms}
    plain = Model(model.factors, tuple(dict.fromkeys(part for own in parts.values() for part in own)))
    own = np.zeros((plain.width, model.width))
    for term, at in model.slices.items():
        for part, sign in zip(parts[term], (1, -1), strict=False):
            own[plain.slices[part], at] += sign * np.eye(at.stop - at.start)
    spread, error = block_diagonal([own, len(fit.coefficients) - model.width]), fit.variance_error
    return replace(
        fit,
        model=plain,
        coefficients=spread @ fit.coefficients,
        covariance=through(fit.covariance, spread),
        variance_error=error and error.through(spread),
    )
