"""How far a factor's whole range could move a response. "Does not matter" is claimed only on this evidence."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import stdtrit

from analysis.fitting.covariance import through, variances
from analysis.prediction.prediction import TAILS, Predictor
from analysis.prediction.profile import Profile, on_levels
from studyspec.absorbing import CROWD
from studyspec.arrays import Array
from studyspec.errors import DoeplanError
from studyspec.terms import Term

LITTLE = 0.1  # of the range of the results, on the scale of the link: a smaller move does not matter
SETTINGS, MOST_BASES, OUTERMOST = 5, 8, 50


@dataclass(frozen=True, kw_only=True)
class Influence:
    """The largest difference between two settings of a factor, in the response's units."""

    best: float  # the best guess
    most: float  # its upper 95% limit; NaN where there is no noise to judge by
    negligible: bool


def influences(
    profile: Profile, response: str, factors: Sequence[str], point: Array | None = None
) -> dict[str, Influence]:
    """With the other factors at `point`, or else on average over some of the runs. Not for mixture components.

    The averaged fit shrinks a factor that is not clear towards 0, and its limit with it, so a real effect would often
    lie beyond. The limit is therefore at least that of a plain fit which holds the factor.
    A factor that the user's model leaves out gets none, since nothing is known of it.
    """
    fit = profile.averaged(response)
    held = {name for term in fit.model.terms for name in term}
    if not (factors := [name for name in factors if name in held or profile.responses[response].constant]):
        return {}
    predictor = Predictor(on_levels(fit, profile.factors)) if profile.one_model else profile.predictors[response]
    runs, form = np.unique(profile.points_of(response), axis=0), predictor.interval
    bases = runs[np.linspace(0, len(runs) - 1, min(len(runs), MOST_BASES)).astype(np.int64)]
    bases = bases if point is None else np.unique(np.where(np.isnan(point), bases, point), axis=0)
    analysis, found = profile.responses[response], {}
    worthwhile, little = analysis.spec.effect, _little(profile, response, predictor)
    unshrunk = cache(lambda adjustment: Predictor(on_levels(adjustment.fit, profile.factors)))
    for name in factors:
        column, factor = list(profile.factors).index(name), profile.factors[name]
        settings = np.unique(runs[:, column]) if factor.categorical else _across(profile, column)
        points = np.repeat(bases[:, None], len(settings), axis=1)
        points[..., column] = settings
        shifts = _shifts(predictor, points)
        if not analysis.constant:
            with suppress(DoeplanError):  # a family may have no fit with so many terms
                plain = unshrunk(analysis.evidence.adjustment(Term.of(name)))
                shifts[1] = np.fmax(shifts[1], _shifts(plain, points)[1])
        middle = predictor.eta_at(points.reshape(-1, runs.shape[1])).mean()
        best, most = np.abs(form.mean(middle + shifts / 2) - form.mean(middle - shifts / 2)).tolist()
        negligible = shifts[1] <= little if worthwhile is None else most <= worthwhile
        found[name] = Influence(best=best, most=most, negligible=bool(negligible))
    return found


def _shifts(predictor: Predictor, points: Array) -> Array:
    """The largest difference along each row of points and its upper limit, on the link's scale and on average."""
    reach = float(stdtrit(np.min(predictor.interval.df), TAILS[1])) * predictor.interval.inflation
    rows = [_outermost(predictor, own, reach) for own in points]
    eta = np.array([own @ predictor.coefficients for own in rows])
    covariance = np.array([through(predictor.covariance, own) for own in rows])
    own = covariance.diagonal(axis1=1, axis2=2)
    errors = np.sqrt(np.maximum(own[:, None] + own[..., None] - 2 * covariance, 0))
    gaps = eta[:, None] - eta[..., None]
    return np.array([gaps.max(axis=(1, 2)).mean(), (gaps + reach * errors).max(axis=(1, 2)).mean()])


def _outermost(predictor: Predictor, points: Array, reach: float) -> Array:
    """The model's rows at these points: of a crowd, only those with the highest and the lowest means and limits."""
    rows = predictor.polynomial.weights(predictor.polynomial.coded(points))
    if len(points) <= CROWD:
        return rows
    eta, margins = rows @ predictor.coefficients, reach * np.sqrt(variances(predictor.covariance, rows).clip(0))
    return rows[np.argsort([eta, -eta, eta - margins, -eta - margins])[:, :OUTERMOST].ravel()]


def _across(profile: Profile, column: int) -> Array:
    factor = profile.region.factors[column]
    return factor.grid() if 0 < len(factor.levels) <= SETTINGS else factor.decode(np.linspace(-1, 1, SETTINGS))


def _little(profile: Profile, response: str, predictor: Predictor) -> float:
    """On the scale of the link, where results have no range of their own, it is never less than a change of 10%."""
    results = profile.responses[response].data.results
    if predictor.interval.link == "identity":
        known = np.concatenate([results.low, results.high])
        return LITTLE * float(np.ptp(known[np.isfinite(known)]))
    etas = predictor.eta_at(profile.points_of(response))
    return max(LITTLE * float(np.ptp(etas)), math.log1p(LITTLE))
