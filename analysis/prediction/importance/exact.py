"""Sobol indices in closed form, for a polynomial in independent factors."""

from collections import Counter
from itertools import product
from math import prod

import numpy as np

from analysis.fitting.fit import Fit
from analysis.prediction.sampling import nodes
from studyspec.absorbing import with_last
from studyspec.arrays import Array

NEGLIGIBLE = 1e-13  # an SD this small beside the coefficients is rounding error


def on_a_box(fit: Fit, observed: Array | None) -> Array:
    """Main and total shares from the polynomial's expansion in orthonormal functions of each factor (Sudret 2008)."""
    model = fit.model
    column = {name: place for place, name in enumerate(model.factors)}
    powers = {term: Counter(term) for term in model.terms}
    degrees: dict[str, int] = {}
    for counts in powers.values():
        degrees.update({name: power for name, power in counts.items() if power > degrees.get(name, 0)})
    parts = {
        name: _orthonormal_parts(fit, name, degree, None if observed is None else observed[:, column[name]])
        for name, degree in degrees.items()
        if name not in model.crowded
    }
    # A key lists (factor, orthonormal function); all of a categorical factor's functions share one key, as an axis.
    expansion: dict[tuple[tuple[str, int], ...], Array] = {}
    for term, where in model.slices.items():
        if term[0] in model.crowded:  # its effects are shares as they stand
            effects = with_last(fit.coefficients[where])
            effects = effects if observed is None else effects[observed[:, column[term[0]]].astype(np.int64)]
            expansion[((term[0], 1),)] = effects.std(keepdims=True)
            continue
        labelled = [name for name in term if model.factors[name].categorical]
        for choices in product(*(parts[name][power] for name, power in powers[term].items())):
            picked = dict(zip(powers[term], choices, strict=True))
            share = fit.coefficients[where] * prod(picked[name][1] for name in picked if name not in labelled)
            if labelled:
                share = share.reshape([model.factors[name].width for name in labelled])
                for name in labelled:
                    share = np.tensordot(share, picked[name][1], axes=(0, 0))
            key = tuple((name, order) for name, (order, _) in picked.items() if order)
            expansion[key] = expansion.get(key, 0) + share.ravel()
    shares, whole = np.zeros((2, len(column))), 0.0
    for key, share in expansion.items():
        if key:
            whole += (variance := float(np.dot(share, share)))
            for name, _ in key:
                shares[int(len(key) > 1) :, column[name]] += variance
    flat = whole <= (NEGLIGIBLE * np.abs(fit.coefficients).max()) ** 2
    return np.zeros_like(shares) if flat else shares / whole


def _orthonormal_parts(fit: Fit, name: str, degree: int, observed: Array | None) -> list[list[tuple[int, Array]]]:
    """For each power of a factor's columns, its weight on each orthonormal function; function 0 is the constant."""
    factor = fit.model.factors[name]
    values, shares = nodes(factor, degree) if observed is None else np.unique(observed, return_counts=True)
    shares, coded = shares / shares.sum(), factor.code(values)
    if factor.categorical:
        mean = shares @ coded
        constant = [(0, mean[:, None])] if np.abs(mean).max() > NEGLIGIBLE else []
        return [[], [*constant, (1, (coded - mean).T * np.sqrt(shares))]]
    weights = np.linalg.qr(np.sqrt(shares)[:, None] * coded ** np.arange(degree + 1)).R
    weights *= np.sign(weights[0, 0])
    return [[(order, weight) for order, weight in enumerate(power) if abs(weight) > NEGLIGIBLE] for power in weights.T]
