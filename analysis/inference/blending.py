"""The linear terms of a Scheffé model, which mean something only in comparison with each other."""

import numpy as np

from analysis.fit import Fit
from analysis.inference.coefficients import contrast
from analysis.tails import t_tail
from studyspec.terms import Term


def blending_p_values(fit: Fit) -> dict[Term, float]:
    """Tests each component's coefficient against the mean of the others', which is its effect (Cornell 2002)."""
    model = fit.model
    linear = [term for term in model.terms if len(term) == 1 and model.factors[term[0]].mixture]
    if len(linear) < 2:
        return {}
    weights = np.zeros((len(linear), model.width))
    weights[:, [model.slices[term].start for term in linear]] = np.eye(len(linear)) - 1 / len(linear)
    estimate, error = contrast(fit, weights)
    floor = 1e-10 * np.abs(fit.coefficients).max() + 1e-300  # a perfect fit has no error
    return dict(zip(linear, t_tail(estimate / np.maximum(error, floor), fit.df_of(weights)).tolist(), strict=True))
