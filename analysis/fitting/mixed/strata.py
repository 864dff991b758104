"""The likelihood of linear models in their variances: its peak, and the degrees of freedom that it leaves a contrast.

Variances are ratios to the residual's. Derivatives are by each variance in its `Condensed.units`. With L for the log
determinants, −2 ln likelihood is df·ln RSS + L. As V is linear in the variances, the expected curvature of that is
−L″ − L′L′/df, and so comes from the same differences as the observed one.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analysis.fitting.mixed.condensed import Condensed, Triangles
from analysis.fitting.mixed.differences import Stencil, stencil
from studyspec.arrays import Array, BoolArray, IntArray

STEP = 3e-4
FLAT = 2e-6  # for each degree of freedom: less information than this is the error of the differences
UNKNOWN = 1e3  # the SD given to a variance that the runs say nothing of, so that what needs it has no df
LARGEST = 1e12  # ratio of variances
KNOWN = 1e6  # the df of a scale that the family fixes
SCORING_STEPS, MOST_STEPS, LONGEST_STEP, CLOSE = 2, 60, 4.0, 1e-6


@dataclass(frozen=True, eq=False)
class Doubt:
    """How unsure the variances of each model are.

    Attributes:
        root: Models by terms by independent directions, of half the covariance of the ratios.
        drift: The slope of the log of the residual variance along each ratio.
    """

    df: float
    root: Array
    drift: Array

    def slopes(self, covariance: Array, slopes: Array) -> Array:
        """Of a covariance with the residual variance in it, along each of the independent directions."""
        whole = slopes + self.drift[:, :, None, None] * covariance[:, None]
        return np.asarray(np.einsum("...kd,...kij->...dij", self.root, whole))

    def df_along(self, axes: Array, covariance: Array, slopes: Array) -> Array:
        """Satterthwaite's (1946) df for the contrast in each column of `axes`; NaN where there are none."""
        variances = ((covariance @ axes) * axes).sum(axis=-2)
        changes = ((self.slopes(covariance, slopes) @ axes[:, None]) * axes[:, None]).sum(axis=-2)
        df = 1 / (1 / self.df + ((changes / variances[:, None]) ** 2).sum(axis=1))
        return np.where(df > 0.01, df, np.nan)


@dataclass(frozen=True, eq=False)
class Local:
    """Models of one width on a stencil around their variances. The last column of each is the response."""

    variances: Array
    units: Array
    roots: Array
    log_size: Array
    nothing: float  # a sum of squares this small is rounding error

    @classmethod
    def at(cls, table: Condensed, triangles: Triangles, models: IntArray, variances: Array, nothing: float) -> "Local":
        units = table.units(variances)
        around = variances[:, None] + units[:, None] * stencil(variances.shape[1], STEP).offsets
        return cls(variances, units, *triangles(models, around), nothing)

    @property
    def stencil(self) -> Stencil:
        return stencil(self.variances.shape[1], STEP)

    @cached_property
    def rss(self) -> Array:
        return np.asarray(np.maximum(self.roots[..., -1, -1] ** 2, self.nothing))

    def determinants(self, restricted: bool) -> Array:
        """L: ln |WV|, and for the restricted likelihood ln |X'V⁻¹X| too."""
        if not restricted:
            return self.log_size
        pivots = self.roots.diagonal(axis1=2, axis2=3)[..., :-1] ** 2
        return np.asarray(self.log_size + np.log(np.maximum(pivots, 1e-300)).sum(axis=2))

    def deviance(self, df: float, restricted: bool) -> Array:
        return df * np.log(self.rss) + self.determinants(restricted)

    def information(self, df: float, restricted: bool) -> tuple[Array, Array]:
        """The expected curvature of the deviance, and L′, which is the df that each ratio acts on."""
        determinants = self.determinants(restricted)
        slopes = self.stencil.slopes(determinants)
        return -self.stencil.curvatures(determinants) - slopes[:, :, None] * slopes[:, None] / df, slopes

    @property
    def groups_df(self) -> float:
        """What the groups' effects take in the first model, beside its coefficients."""
        return float((self.information(KNOWN, True)[1] * self.variances / self.units)[0].sum())

    @property
    def flat(self) -> float:
        return FLAT * max(float(self.stencil.slopes(self.log_size).max()), 10)

    def expected(self, df: float) -> Doubt:
        """By the expected information. In a balanced study, that gives each stratum the df of the classical ANOVA."""
        information, slopes = self.information(df, True)
        values, vectors = np.linalg.eigh(information)
        sds = np.where(values > self.flat, np.maximum(values, self.flat) ** -0.5, UNKNOWN)
        return Doubt(df, vectors * sds[:, None], -slopes / df)

    def observed(self, df: float) -> Doubt:
        """As lmerTest has it (Kuznetsova and others 2017): a variance that is estimated as 0 counts as known."""
        deviance, information = self.deviance(df, True), self.information(df, True)[0]
        values, vectors = np.linalg.eigh(information)
        unknown = (vectors * (values <= self.flat)[:, None]) @ vectors.mT
        curvature = _without(self.stencil.curvatures(deviance), self.variances <= 0)
        values, vectors = np.linalg.eigh(curvature)
        free = vectors * (self.variances > 0)[:, :, None]
        known = (free / np.where(values > self.flat, values, np.inf)[:, None]) @ free.mT
        values, vectors = np.linalg.eigh(known + UNKNOWN**2 * unknown)
        return Doubt(df, vectors * np.sqrt(values.clip(0))[:, None], self.stencil.slopes(np.log(self.rss)))

    def estimates(self, last: int) -> tuple[Array, Array, Array]:
        """Of so many last columns: the coefficients, their covariance over the residual variance, and its slopes."""
        own = slice(self.roots.shape[-1] - 1 - last, -1)
        inverses = np.linalg.inv(self.roots[..., own, own])
        covariances = inverses @ inverses.mT
        coefficients = (inverses[:, 0] @ self.roots[:, 0, own, -1:])[..., 0]
        return coefficients, covariances[:, 0], self.stencil.slopes(covariances)


def peak(
    table: Condensed, columns: IntArray, start: Array, df: float, nothing: float, restricted: bool = True
) -> Local:
    """The best variances of each model. Fisher's scoring finds those of a balanced study at once;
    Newton's method finishes the others."""
    triangles, models = table.triangles(columns), np.arange(len(columns))
    best = here = Local.at(table, triangles, models, np.tile(start, (len(models), 1)), nothing)
    least, trial = np.full(len(models), np.inf), best.variances.copy()
    for done in range(MOST_STEPS):
        deviance = here.deviance(df, restricted)
        better = deviance[:, 0] <= least[models] + 1e-9
        least[models[better]] = deviance[better, 0]
        for name in ("variances", "units", "roots", "log_size"):
            getattr(best, name)[models[better]] = getattr(here, name)[better]
        onward = _step(here, deviance, df, restricted, done < SCORING_STEPS)
        trial = np.where(better[:, None], onward, (here.variances + 2 * best.variances[models]) / 3)
        going = (np.abs(trial - best.variances[models]) > CLOSE * best.units[models]).any(axis=1)
        if not going.any():
            break
        models = models[going]
        here = Local.at(table, triangles, models, trial[going], nothing)
    return Local(best.variances, best.units, best.roots, best.log_size, nothing)


def _step(here: Local, deviance: Array, df: float, restricted: bool, scoring: bool) -> Array:
    gradient, (information, slopes), flat = here.stencil.slopes(deviance), here.information(df, restricted), here.flat
    idle = information.diagonal(axis1=1, axis2=2) <= flat
    held = idle | np.where(gradient > 0, here.variances <= 0, here.variances >= LARGEST)
    curvature = information
    if not scoring:  # on the log scale, where the deviance is more nearly quadratic
        curvature = here.stencil.curvatures(deviance) + gradient[:, None] * np.eye(gradient.shape[1])
    for _ in range(2):  # once more, without those that the others would push below 0
        values, vectors = np.linalg.eigh(_without(curvature, held))
        along = (np.where(held, 0, gradient)[:, None] @ vectors)[:, 0]
        along = np.where(np.abs(along) > flat / 10, along / np.maximum(np.abs(values), flat), along / (1 + abs(values)))
        step = -(vectors @ along[..., None])[..., 0]
        if not (pushed := (here.variances <= 0) & (step < 0) & ~held).any():
            break
        held = held | pushed
    if scoring:
        change = (step / np.maximum(1 - (slopes * step).sum(axis=1, keepdims=True) / df, 1e-3)).clip(-0.98)
    else:
        change = np.expm1(step * LONGEST_STEP / np.maximum(np.abs(step).max(axis=1, keepdims=True), LONGEST_STEP))
    return np.where(idle & (np.abs(gradient) <= flat), 0, (here.variances + here.units * change).clip(0, LARGEST))


def _without(matrices: Array, held: BoolArray) -> Array:
    """With the identity's rows and columns in place of the held ones."""
    return np.where(held[:, :, None] | held[:, None], np.eye(held.shape[1]), matrices)


def stratum_axes(covariance: Array, slopes: Array) -> Array:
    """Independent contrasts that each lie in one stratum, as far as the design allows."""
    root = np.linalg.inv(np.linalg.cholesky(covariance))
    mixed = np.einsum("gkij,k->gij", slopes, np.sqrt(np.arange(slopes.shape[1]) + 1.0))  # unequal, to part the terms
    return np.asarray(root.mT @ np.linalg.eigh(root @ mixed @ root.mT)[1])


def f_ratios(estimates: Array, covariance: Array, slopes: Array, doubt: Doubt, axes: Array) -> tuple[Array, Array]:
    """F times the residual variance, and its denominator df, for each set of coefficients.

    A set is split along independent `axes`, whose df are matched on the mean of F (Fai and Cornelius 1996).
    """
    statistic = ((estimates[:, None] @ axes)[:, 0] ** 2 / ((covariance @ axes) * axes).sum(axis=1)).mean(axis=1)
    each = doubt.df_along(axes, covariance, slopes)
    least, excess = each.min(axis=1), (2 / np.maximum(each - 2, 1e-12)).mean(axis=1)
    df = np.where(least > 2, 2 + 2 / excess, least)
    return np.where(np.isnan(df), np.nan, statistic), df
