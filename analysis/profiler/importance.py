"""Sobol indices: the share of the predicted response's variation that each factor accounts for."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Literal

import numpy as np

from analysis.fit import Fit
from analysis.profiler import sampled_importance
from analysis.profiler.spread import nodes
from studyspec.arrays import Array
from studyspec.errors import DoeplanError
from studyspec.runs import Runs
from studyspec.schema import choice

Inputs = Literal["uniform", "independent", "dependent", "region"]
NEGLIGIBLE = 1e-13  # an SD this small beside the coefficients is rounding error

HINTS: Mapping[Inputs, str] = {
    "uniform": "Shares of the predicted variation over the factors' ranges: main alone, total with interactions.",
    "independent": "Shares of the predicted variation over each factor's own settings in the runs: main alone, "
    "total with interactions.",
    "dependent": "Shares of the predicted variation with the factors tied as in the runs. Main counts what a factor "
    "shares with those tied to it; total is what no other factor can account for.",
    "region": "Shares of the predicted variation over the allowed region. Main counts what a factor shares with "
    "those tied to it; total is what it moves while the others stay, or keep their proportions in a mixture.",
}


@dataclass(frozen=True)
class Importance:
    main: float
    total: float


def inputs_for(runs: Runs, inputs: str | None = None) -> Inputs:
    """How the factors vary: as asked, or else uniformly over whatever the study allows."""
    study = runs.study
    chosen: Inputs = "region" if inputs is None else choice(inputs, Inputs, "kind of importance")
    if study.components and chosen != "region":
        raise DoeplanError(f"Importance cannot be {chosen} in a mixture, whose components must sum to 1. Use region.")
    tied = study.constraints or study.disallowed or study.components
    return "uniform" if chosen == "region" and not tied else chosen


def importance(fit: Fit, runs: Runs, inputs: str | None = None) -> dict[str, Importance]:
    """The indices of every factor, in column order. A flat model gives zeros."""
    kind = inputs_for(runs, inputs)
    if not fit.model.terms or not np.isfinite(fit.coefficients).all():
        shares = np.zeros((2, len(fit.model.factors)))
    elif kind == "region":
        shares = sampled_importance.over_region(fit, runs)
    elif kind == "dependent":
        shares = sampled_importance.with_dependence(fit, runs)
    elif fit.distribution.link == "identity":
        shares = _exact(fit, runs.points if kind == "independent" else None)
    else:
        shares = sampled_importance.on_a_box(fit, runs.points if kind == "independent" else None)
    indices = np.clip(shares, 0, 1).T.tolist()
    return {name: Importance(*pair) for name, pair in zip(fit.model.factors, indices, strict=True)}


def _exact(fit: Fit, observed: Array | None) -> Array:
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
    }
    # A key lists (factor, orthonormal function); all of a categorical factor's functions share one key, as an axis.
    expansion: dict[tuple[tuple[str, int], ...], Array] = {}
    for term, where in model.slices.items():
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
