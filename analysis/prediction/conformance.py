"""Whether one future run keeps every limit: the chance, and the capability of the process.

The chance allows for the noise, the model's uncertainty, a new block or whole plot, the noise factors, the scatter of
the settings in use, and the way in which the responses move together.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

import numpy as np
from scipy.special import chdtri, ndtr, ndtri, stdtrit

from analysis.fitting.families.family import linked
from analysis.fitting.fit import Distribution
from analysis.prediction.chance import DRAWS, TINY, Limits, any_missed, band_at, residual_correlation
from analysis.prediction.prediction import Predicted, Predictor
from analysis.prediction.profile import Profile
from analysis.prediction.scatter import Moments, Scatter
from studyspec.arrays import Array

# The models as they are known now; taken as exactly right; or as more runs might show them at best.
Knowledge = Literal["present", "full", "lucky"]
LUCK = 0.95  # "lucky" moves each mean and each noise to its one-sided confidence limit at this level
QUICK_DRAWS, CHUNK = 24, 64
MOST_PPK = 2.65  # that a chance can tell: one run in 10¹⁵ misses, and a smaller share is lost in rounding


@dataclass(frozen=True, kw_only=True, eq=False)
class Spread:
    """One response's linear predictor in one future run, at each point."""

    predicted: Predicted  # at the set points
    moments: Moments | None  # over the scatter of the settings
    error: Array  # about `predicted.eta`, without that scatter or the run's own noise
    noise: float  # the SD of that noise, roughly where the family has none of its own

    @property
    def family(self) -> Distribution:
        return self.predicted.future

    @cached_property
    def eta(self) -> Array:
        return self.predicted.eta if self.moments is None else self.moments.mean

    @cached_property
    def scattered_error(self) -> Array:
        return self.error if self.moments is None else np.sqrt(self.error**2 + self.moments.variance)

    @cached_property
    def sd(self) -> Array:
        return np.asarray(np.maximum(np.hypot(self.noise, self.scattered_error), 1e-150))

    def distances(self, limits: Limits) -> Array:
        """Two rows: how far eta lies inside the lower and the upper limit."""
        low, high = linked(self.family.link, np.array(limits))
        return np.array([self.eta - low, high - self.eta])


@dataclass(frozen=True, kw_only=True, eq=False)
class Odds:
    """Arrays have a last axis for the points."""

    spreads: dict[str, Spread]
    tails: Array  # responses × (below the lower limit, above the upper)
    correlation: Array
    draws: int

    @cached_property
    def missed(self) -> Array:
        """The chance that a run misses some limit."""
        return any_missed(self.tails, self.correlation, self.draws)

    @property
    def chance(self) -> Array:
        return 1 - self.missed

    @property
    def chances(self) -> dict[str, Array]:
        """Of each response by itself."""
        return dict(zip(self.spreads, (1 - self.tails.sum(axis=1)).clip(0), strict=True))


@dataclass(frozen=True, kw_only=True, eq=False)
class Conformance:
    profile: Profile
    limits: Mapping[str, Limits]  # of at least one response
    varying: tuple[str, ...] = ()  # factors that run over their ranges
    steady: tuple[str, ...] = ()  # factors whose `production_sd` is left out
    knowledge: Knowledge = "present"

    @cached_property
    def scatter(self) -> Scatter:
        return Scatter(self.profile.factors, (*self.varying, *self.steady))

    def at(self, points: Array, quick: bool = False) -> Odds:
        """`quick` suits a search: it takes what the scatter sends on as normal, which at a sharp peak it is not."""
        spreads = {name: self.spread(name, points) for name in self.limits}
        tails = np.array([self._tails(name, own, None if quick else points) for name, own in spreads.items()])
        draws = QUICK_DRAWS if quick else DRAWS
        return Odds(spreads=spreads, tails=tails, correlation=self._correlation(spreads), draws=draws)

    def spread(self, name: str, points: Array) -> Spread:
        predictor = self.profile.all_for_new_runs[name]
        found = predictor.at(points, self.varying)
        surface = partial(predictor.eta_at, varying=self.varying)
        moments = self.scatter.moments(surface, points) if self.scatter else None
        error = found.future_error
        if self.knowledge != "present":
            error = np.sqrt((error**2 - found.error**2).clip(0))
        return Spread(predicted=found, moments=moments, error=error, noise=self.noises[name])

    def capability(self, points: Array) -> dict[str, Array]:
        """Each response's Ppk: the SDs from its mean to the nearer limit, over 3. The models are taken as right.

        A lognormal response has it on its logs. Other families get the Ppk of a normal process that misses its worse
        limit as often (Bothe's Z-score method), where ±`MOST_PPK` stands for all that lies beyond.
        """
        known, found = replace(self, knowledge="full"), {}
        for name, limits in self.limits.items():
            own = known.spread(name, points)
            if own.family.interval.run_variance is None:
                worse = known._tails(name, own, points).max(axis=0).clip(0, 1)
                found[name] = np.clip(-ndtri(worse) / 3, -MOST_PPK, MOST_PPK)
            else:
                found[name] = np.where(own.sd > 1e-100, own.distances(limits).min(axis=0) / own.sd / 3, np.nan)
        return found

    @cached_property
    def noises(self) -> dict[str, float]:
        fitted = self.profile.for_new_runs
        return {name: _noise(fitted[name]) if name in fitted else 0.0 for name in self.profile.specs}

    @cached_property
    def correlation(self) -> Array:
        """Of the residuals. A response that is worked out from the settings has none."""
        fitted = {name: self.profile.responses[name] for name in self.limits if name in self.profile.responses}
        matrix, places = np.eye(len(self.limits)), np.flatnonzero([name in fitted for name in self.limits])
        if len(fitted) > 1:
            residuals = {name: own.fit.residuals for name, own in fitted.items()}
            rows = {name: own.data.rows for name, own in fitted.items()}
            matrix[np.ix_(places, places)] = residual_correlation(residuals, rows)
        return matrix

    def _correlation(self, spreads: Mapping[str, Spread]) -> Array:
        """One setting that scatters moves several responses at once, so each point has a matrix of its own."""
        moments = [(own.moments, own.sd[:, None]) for own in spreads.values() if own.moments is not None]
        if len(moments) < 2:
            return self.correlation
        signs = np.array([-1 if own.family.capabilities.predicts == "hazard" else 1 for own in spreads.values()])
        parts = np.stack([np.hstack([own.slopes, 2**0.5 * own.bends]) / sd for own, sd in moments], axis=1)
        parts = 0.9995 * np.nan_to_num(parts, posinf=0, neginf=0) * signs[:, None]
        rest = np.sqrt(1 - np.square(parts).sum(axis=2, keepdims=True))
        return np.asarray(parts @ parts.transpose(0, 2, 1) + rest * self.correlation * rest.transpose(0, 2, 1))

    def _tails(self, name: str, own: Spread, points: Array | None) -> Array:
        """With the `points`, scatter and noise are followed exactly. A formula without a value misses its limits."""
        formula = self.profile.exact.get(name)
        named = set(formula.depends_on) if formula else set()
        if formula and points is not None and named & set(self.varying) and not named & set(self.scatter.names):
            return formula.tails(points, self.varying, self.limits[name])
        if points is None or not self.scatter:
            tails = self._beyond(name, own, own.eta, own.scattered_error)
        else:
            surface = partial(self.profile.all_for_new_runs[name].eta_at, varying=self.varying)
            parts = [self.scatter.mixture(surface, part) for part in np.array_split(points, 1 + len(points) // CHUNK)]
            etas, sds = (np.vstack([part[at] for part in parts]).T for at in (0, 1))
            tails = parts[0][2] @ self._beyond(name, own, etas, np.hypot(own.error, sds))
        return tails if name in self.profile.responses else np.where(np.isnan(tails).any(axis=0), 0.5, tails)

    def _beyond(self, name: str, own: Spread, eta: Array, error: Array) -> Array:
        def tails(eta: Array) -> Array:
            below, up_to = band_at(own.family, self.limits[name], eta, error)
            return np.array([below, 1 - up_to]).clip(0, 1)

        if self.knowledge == "present":
            return tails(eta)
        df, lucky = np.clip(own.family.interval.df, 0.5, 1e6), self.knowledge == "lucky"
        shifts = np.linspace(-1, 1, 5) * ndtri(LUCK) if lucky else np.zeros(1)
        found = np.array([tails(eta + shift * own.predicted.error) for shift in shifts])
        best = np.take_along_axis(found, found.sum(axis=1, keepdims=True).argmin(axis=0)[None], axis=0)[0]
        # Student's t allows for a noise that is only estimated, and so goes when that is known.
        scores = stdtrit(df, best.clip(1e-100, 1 - 1e-16)) * (np.sqrt(chdtri(df, 1 - LUCK) / df) if lucky else 1)
        return np.asarray(np.where(best > TINY, ndtr(scores), 0))


def _noise(predictor: Predictor) -> float:
    """Where a family has no SD on the scale of its link: how far eta must move to match one SD of a usual run."""
    form, eta = predictor.interval, np.quantile(predictor.fit.eta, [0.5])
    if form.run_variance is not None:
        return math.sqrt(form.run_variance)
    low, high = (predictor.fit.distribution.future_quantile(float(ndtr(z)), eta, 0 * eta)[0] for z in (-1, 1))
    if form.link == "identity":
        return float(high - low) / 2
    slope = abs(np.diff(form.mean(eta + np.array([-1e-4, 1e-4])))[0]) / 2e-4
    return min(float(high - low) / 2 / max(float(slope), 1e-300) or 2.0, 2.0)
