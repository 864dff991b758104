"""Predictions where the levels of one factor were found to scatter unequally: each level keeps its own noise."""

import math
from dataclasses import dataclass, replace

import numpy as np

from analysis.fitting.families.logs import Exponentiated
from analysis.fitting.fit import Fit, VarianceError
from analysis.fitting.mixed.strata import KNOWN
from analysis.fitting.normal import Normal
from analysis.prediction.averaging import averaged_fit
from analysis.response import ResponseAnalysis
from analysis.significance.scatter import Scatter
from studyspec.arrays import Array
from studyspec.factors import Factor

LEAST_WEIGHT = 1e-6  # of a run, beside one at the steadiest level


@dataclass(frozen=True, kw_only=True, eq=False)
class LevelNoise:
    """Between two settings of a numeric factor these go along a straight line, and beyond them they stay level.

    Attributes:
        column: The factor's place among the settings.
        variances: Of a run at each of the `settings`, beyond that at the steadiest.
    """

    factor: str
    column: int
    settings: Array
    variances: Array
    df: Array

    @classmethod
    def of(cls, scatter: Scatter, factors: dict[str, Factor]) -> "LevelNoise":
        """On the levels of `factors`. A label without a result is taken to scatter as the worst does."""
        name, settings = scatter.factor, scatter.settings
        places = np.arange(len(settings))
        if (factor := factors[name]).categorical:
            own = scatter.data.candidates.factors[name].levels
            tried = {own[int(setting)]: place for place, setting in enumerate(settings.tolist())}
            places = np.array([tried.get(level, scatter.variances.argmax()) for level in factor.levels])
            settings = factor.grid()
        return cls(
            factor=name,
            column=list(factors).index(name),
            settings=settings,
            variances=scatter.variances[places] - scatter.variances.min(),
            df=scatter.df[places],
        )

    def at(self, points: Array, varies: bool) -> tuple[Array, Array]:
        """The variance and df at each point; or, where the factor `varies`, the mean variance and the fewest df."""
        if varies:
            return np.full(len(points), self.variances.mean()), np.full(len(points), self.df.min())
        own = points[:, self.column]
        return np.interp(own, self.settings, self.variances), np.interp(own, self.settings, self.df)


def weighted_fit(response: ResponseAnalysis, scatter: Scatter) -> Fit:
    """The averaged fit that weighs each run by its level's noise. Its own SD is the steadiest level's.

    Each mean has Satterthwaite's df, from the part that each level has in its variance. Under a log link a level's
    further variance raises its mean, so the coefficients hold that: see `Predictor.lift`.
    """
    least, levels = float(scatter.variances.min()), np.eye(len(scatter.df))[scatter.index]
    weights = levels @ np.maximum(least / scatter.variances, LEAST_WEIGHT)
    fit = averaged_fit(response, weights=weights)
    noise, logged = fit.distribution.interval.run_variance or least, isinstance(fit.distribution, Exponentiated)
    normal = Normal(math.sqrt(least), fit.df)
    fit = replace(fit, distribution=Exponentiated(normal, least) if logged else normal)
    if not isinstance(fit.covariance, np.ndarray):  # of so many labels or blocks that it is never formed
        return fit
    design = np.hstack([fit.model.matrix(response.data.runs.points), response.data.nuisance_matrix])
    pulls = design @ fit.covariance * np.sqrt(weights / noise)[:, None]
    parts = np.array([pulls[own].T @ pulls[own] for own in levels.T > 0])
    if logged:
        lifts = np.linalg.lstsq(design, levels)[0] * (scatter.variances - least) / 2  # a column for each level
        doubts = np.einsum("ig,jg->gij", lifts, 2 * lifts / scatter.df)
        coefficients, parts = fit.coefficients + lifts.sum(axis=1), parts + doubts
        covariance = fit.covariance + doubts.sum(axis=0)
        fit = replace(fit, coefficients=coefficients, covariance=covariance, eta=design @ coefficients)
    slopes, none = parts / np.sqrt(scatter.df)[:, None, None], np.zeros(0)
    error = VarianceError(
        residual_df=KNOWN, slopes=slopes, future_slopes=0 * scatter.df, components=none, component_root=none
    )
    return replace(fit, variance_error=error)
