"""The fitter for every family whose rows are independent."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from analysis.candidates import blending_terms
from analysis.dataset import Dataset
from analysis.fitting.families import cautions
from analysis.fitting.families.distribution import FamilyDistribution, Scatter
from analysis.fitting.families.family import Family, trials_of
from analysis.fitting.families.inflation import ZeroInflated
from analysis.fitting.families.rows import RowSurface
from analysis.fitting.fit import Fit, Score
from analysis.fitting.likelihood.calibration import FEWEST_FOR_DISPERSION, Calibration
from analysis.fitting.likelihood.fitter import NewtonFitter
from analysis.fitting.likelihood.models import Columns, Solved, quietly
from analysis.fitting.likelihood.newton import (
    least_squares,
    leverages,
    maximize,
    positive_inverse,
    predictors,
    weighted_squares,
)
from studyspec.arrays import Array, BoolArray
from studyspec.notices import Text
from studyspec.terms import Term

WEIGHTLESS = 1e-4  # of a whole observation: the row is fitted with certainty
OVERDISPERSED = 0.05  # the p-value of Pearson's χ² below which the user is told
# Few runs seldom prove extra scatter, so intervals widen on a hint of it. Set by benchmarks/mean_intervals.py.
HINT = 0.25
FEWEST_DF = 2  # for the estimate of a scale to mean much


class FamilyFitter(NewtonFitter):
    def __init__(self, data: Dataset, family: Family) -> None:
        results = data.results
        super().__init__(data, family.name, family.informative(results), family.most_coefficients(results))
        self.family, self.surface = family, RowSurface(family, results)
        self.n_shape, self.rugged, self.capabilities = len(family.shapes), family.rugged, family.capabilities
        self._n_exact = int((family.informative(results) & ~results.censored).sum())
        self._bounded = family.discrete or self._n_exact < family.informative(results).sum()  # some rows by chance 1
        # The Cauchy's likelihood has spikes where a few results are hit exactly, and a long search finds them.
        self._spiky = family.heavy_tailed
        if self._spiky:
            self._most_entering = min(self._most, 2 + len(data) // 6 + len(self._fixed))
        self._last_shape: Array | None = None

    @quietly
    def working(self, eta: Array) -> tuple[float, Array, Array]:
        value, shape = self._best_shape(eta)
        arguments = self.data.results, eta[None], list(shape)
        weight = self.family.weight(*arguments)[0]
        least = 1e-10 / self.family.unit(list(shape)) ** 2
        return value, self.family.slopes(*arguments).first[0][0], np.maximum(weight, least)

    @quietly
    def quadratic_at(self, eta: Array) -> tuple[Array, Array]:
        """Where the likelihood has spikes, the expected curvature, at a scale that a few exact hits cannot shrink."""
        if not self._spiky:
            return super().quadratic_at(eta)
        results = self.data.results
        typical = math.log(max(float(np.median(np.abs(results.low - eta))), 1e-300))
        shape = list(np.maximum(self._best_shape(eta)[1], typical))
        weight = np.full(len(eta), 0.5) / self.family.unit(shape) ** 2
        return self.family.slopes(results, eta[None], shape).first[0][0], weight

    def _best_shape(self, eta: Array) -> tuple[float, Array]:
        value, self._last_shape = _profile(self.family, self.data, eta, self._last_shape)
        if self._spiky and self._last_shape[0] < self._least_scale[0]:
            shape = self._least_scale
            return float(self.family.slopes(self.data.results, eta, list(shape)).value.sum()), shape
        return value, self._last_shape

    @cached_property
    def _least_scale(self) -> Array:
        """That of the best forward step. Left free, it falls to 0 under any penalty once half the rows are hit."""
        path = [tuple(blending_terms(self.data.runs))]
        while outside := [term for term in self.data.candidates.terms if term not in path[-1]]:
            if np.isnan(log_p := self.entry(path[-1], outside)).all():
                break
            path.append((*path[-1], outside[int(np.nanargmin(log_p))]))
        return self._sound(min(path, key=lambda terms: self.score(terms).aicc)).shape

    @quietly
    def distribution_at(self, eta: Array, n_coefficients: float) -> FamilyDistribution:
        """The family with its best shape at `eta`, and its scatter widened for the coefficients spent on that.

        The caller's standard errors must hold any overdispersion as Pearson's χ² over all rows measures it. They are
        inflated only for what that misses: scatter that grows with the mean, weights that were fitted to the same
        noise, and extra zeros that pass for exact fits.
        """
        shape = self._best_shape(eta)[1]
        calibration = self._calibration_at(eta, list(shape), n_coefficients)
        scatter = self._scatter(eta, shape, calibration)
        inflation = scatter.inflation / math.sqrt(max(calibration.dispersion or 1, 1))
        if scatter.family is not self.family:
            inflation *= math.sqrt(1 + n_coefficients / scatter.df)
        factor_variance = 0.0
        if isinstance(self.family, ZeroInflated):
            inflation = max(inflation, math.sqrt(max(len(eta) - n_coefficients, 1) / max(calibration.df, 1)))
            factor_variance = self._zeros_variance(shape)
        return FamilyDistribution(
            family=self.family,
            shape=list(shape),
            scatter=replace(scatter, inflation=max(inflation, 1)),
            trials=self._trials,
            factor_variance=factor_variance,
        )

    def _zeros_variance(self, shape: Array) -> float:
        """Of ln(1 − π), as if the extra zeros had been counted. With one more of each kind (Agresti and Caffo 2000),
        it does not vanish where the fit happens to find none."""
        n = len(self.data)
        kept = (n * self.family.mean_factor(list(shape)) + 1) / (n + 2)
        return (1 - kept) / kept / (n + 2)

    @property
    def _trials(self) -> float:
        """Of a future run."""
        return (
            max(round(float(np.median(trials_of(self.data.results)))), 1) if self.family.support == "successes" else 1
        )

    def _cold_starts(self, designs: Array) -> Array:
        """Least squares on the scale of the link: of the results, of a high constant, and without the outliers."""
        rough = self.family.rough_eta(self.data.results)
        targets = [rough, np.full(len(rough), (rough.mean() + rough.max()) / 2)]
        fits = [least_squares(designs, target, np.ones((1, len(rough)))) for target in targets]
        if self._spiky:
            robust = fits[0]
            for _ in range(8):  # towards least absolute deviations
                misses = np.abs(rough - predictors(designs, robust))
                floor = 0.1 * np.median(misses, axis=1, keepdims=True) + 1e-12 * self.family.reach
                robust = least_squares(designs, rough, 1 / np.maximum(misses, floor))
            fits.append(robust)
        starts = np.stack(fits, axis=1)
        etas = (starts @ designs).reshape(-1, len(rough))
        shapes = np.array([self.family.rough_shape(self.data.results, eta) for eta in etas])
        shapes = shapes.clip(self.surface.low, self.surface.high).reshape(*starts.shape[:2], self.n_shape)
        return np.concatenate([starts, shapes], axis=2)

    def _information(self, designs: Array, parameters: Array) -> Array:
        rows, shapes = RowSurface(self.family, self.data.results), parameters[:, designs.shape[1] :]
        return weighted_squares(designs, rows.weights(predictors(designs, parameters), shapes))

    def _at(self, solved: Solved) -> tuple[Array, list[Array]]:
        return solved.coefficients @ self._design(solved.columns), list(solved.shape)

    def _collapsed(self, shape: Array) -> bool:
        """Whether the scale has shrunk to nothing."""
        if self.family.discrete or not len(shape):
            return False
        scale = self.family.shapes[0]
        return bool(abs(shape[0] - (scale.low if scale.widening > 0 else scale.high)) < 2 / abs(scale.widening))

    def _unbounded(self, width: int, parameters: Array) -> bool:
        return (0 < self._n_exact <= width or self._spiky) and self._collapsed(parameters[width:])

    def _runaway(self, solved: Solved) -> BoolArray:
        """Those that carry no weight, and that the others leave free."""
        none = np.zeros(len(self.data), dtype=bool)
        if not self._bounded or self._collapsed(solved.shape):
            return none
        eta, shape = self._at(solved)
        weightless = self.family.weight(self.data.results, eta, shape) * self.family.unit(shape) ** 2 < WEIGHTLESS
        if not weightless.any():
            return none
        design = self._design(solved.columns)
        roots, vectors = np.linalg.eigh(design[:, ~weightless] @ design[:, ~weightless].T)
        free = vectors[:, roots <= 1e-12 * roots.max(initial=0)]
        return np.asarray(((free.T @ design) ** 2).sum(axis=0) > 1e-10)

    def _separation(self, solved: Solved) -> str:
        return cautions.separation(self.data, self._runaway(solved))

    def _calibration(self, solved: Solved) -> Calibration:
        return self._calibration_at(*self._at(solved), len(solved.columns))

    def _calibration_at(self, eta: Array, shape: list[Array], width: float) -> Calibration:
        evidence = float(self.family.evidence(self.data.results, eta, shape).sum())
        if self.family.wider is None:
            return Calibration(evidence, width)
        squares = float(self.family.pearson(self.data.results, eta, shape).sum())
        # One row for each level of one factor is a plain comparison of counts, with nothing to show extra scatter by.
        plain = (
            len(self.data.candidates.factors) == 1
            and len(np.unique(self.data.runs.points)) == len(eta) <= self.data.candidates.width
        )
        shown = evidence >= FEWEST_FOR_DISPERSION and not plain
        return Calibration(evidence, width, squares / max(evidence - width, 1e-9), dispersion_shows=shown)

    def _calibrated(self, top: Solved, models: Sequence[Columns]) -> Array:
        """Extra scatter may grow with the mean, which one dispersion misses: so the wider family must agree."""
        log_p = super()._calibrated(top, models)
        if top.fault or not (found := self._calibration(top)).dispersion_shows or (found.dispersion or 0) <= 1:
            return log_p
        wider = self._wider._calibrated(self._wider._solution_of(top.columns), models)
        return np.maximum(log_p, wider)

    @cached_property
    def _wider(self) -> "FamilyFitter":
        return FamilyFitter(self.data, self.family.wider or self.family)

    def _finished(self, terms: Sequence[Term], solved: Solved, score: Score) -> Fit:
        results, design, (eta, shape) = self.data.results, self._design(solved.columns), self._at(solved)
        width, calibration = len(design), self._calibration(solved)
        scatter = self._scatter(eta, solved.shape, calibration)
        full = self._covariance(solved)
        # Like least squares, allow for the degrees of freedom that an estimated scale has lost.
        estimated = scatter.family is self.family and math.isfinite(scatter.df) and scatter.inflation == 1
        lost = (1 + width / scatter.df) ** (2 if self._spiky else 1)
        covariance = full[:width, :width] * (lost if estimated else 1)
        distribution = FamilyDistribution(
            family=self.family,
            shape=shape,
            scatter=scatter,
            trials=self._trials,
            factor_variance=self._factor_variance(solved, full),
        )
        leverage = leverages(design * np.sqrt(self.family.weight(results, eta, shape)))
        residuals, sure = distribution.residuals(self.data, eta, leverage)
        places = self._places(terms, solved)
        return Fit(
            model=self.data.candidates.with_terms(terms),
            distribution=distribution,
            score=score,
            coefficients=places @ solved.coefficients,
            covariance=places @ covariance @ places.T,
            df=scatter.df if estimated else math.inf,
            eta=eta,
            residuals=residuals,
            sure_residuals=sure,
            leverage=leverage,
            overdispersion=scatter.inflation**2,
            cautions=tuple(self._cautions(solved, scatter, calibration)),
        )

    def _cautions(self, solved: Solved, scatter: Scatter, calibration: Calibration) -> Iterator[Text]:
        yield from cautions.censoring(self.data, self.name)
        yield from cautions.boundaries(self.data, self.family, solved.shape)
        if self._collapsed(solved.shape):
            yield cautions.exact_fit(self.data)
        elif scatter.df < FEWEST_DF:
            yield cautions.little_evidence(self.data, len(solved.columns))
        if scatter.family is not self.family and _overdispersion_p_value(calibration) <= OVERDISPERSED:
            yield cautions.overdispersion(self.data, self.family, calibration.dispersion or 1)
        if self._most > self._most_entering == len(solved.columns) <= self.data.candidates.width - 1:
            yield cautions.size_limit(self.data, self.name, len(solved.columns))

    def _covariance(self, solved: Solved) -> Array:
        """Of coefficients and shapes, from the observed information. A shape at its bound counts as known."""
        design, width = self._design(solved.columns)[None], len(solved.columns)
        information = self.surface.expand(design, solved.parameters[None]).information[0]
        inside = (solved.shape > self.surface.low + 1e-9) & (solved.shape < self.surface.high - 1e-9)
        free = np.ix_(*[np.concatenate([np.ones(width, dtype=bool), inside])] * 2)
        covariance = np.zeros_like(information)
        covariance[free] = positive_inverse(information[free])
        return np.asarray(covariance)

    def _scatter(self, eta: Array, shape: Array, calibration: Calibration) -> Scatter:
        family, df = self.family, max(calibration.df, 1)
        inflation, lost = 1.0, math.log1p(calibration.width / df)
        if family.wider is not None and calibration.dispersion is not None:
            if _overdispersion_p_value(calibration) > HINT:
                return Scatter(family=family, shape=list(shape))
            inflation = math.sqrt(calibration.dispersion * self._leaning(eta, shape))
            family = family.wider
            shape = _profile(family, self.data, eta, None)[1]
        if not family.shapes or not family.shapes[0].widening:
            return Scatter(family=family, shape=list(shape))
        widened = [value + kind.widening * lost for value, kind in zip(shape, family.shapes, strict=True)]
        if family.shapes[0].simpler and shape[0] <= family.shapes[0].low and family is self.family:
            # A fit that spends many of its runs often finds no extra scatter where there is some.
            return Scatter(family=family, shape=list(shape), df=df, inflation=math.exp(lost / 2))
        return Scatter(family=family, shape=widened, df=df, inflation=inflation)

    def _leaning(self, eta: Array, shape: Array) -> float:
        """How much more dispersed the rows are that weigh most in the fit, than the average row is."""
        arguments = self.data.results, eta, list(shape)
        squares, evidence = self.family.pearson(*arguments), self.family.evidence(*arguments)
        weights = self.family.weight(*arguments) / np.maximum(evidence, 1e-12)
        return max(float(weights @ squares / (weights @ evidence) * evidence.sum() / squares.sum()), 1.0)

    def _factor_variance(self, solved: Solved, covariance: Array) -> float:
        """By the delta method, with the covariance between shapes and eta taken at the average run."""
        width, factor = len(solved.columns), self.family.mean_factor
        nudges = 1e-6 * np.eye(self.n_shape)
        slope = np.array([np.log(factor(solved.shape + by) / factor(solved.shape - by)) / 2e-6 for by in nudges])
        centre = self._design(solved.columns).mean(axis=1) * (self.family.link == "log")
        variance = (slope @ covariance[width:, width:] + 2 * centre @ covariance[:width, width:]) @ slope
        least = self._zeros_variance(solved.shape) if isinstance(self.family, ZeroInflated) else 0.0
        return max(float(variance), least)


def _overdispersion_p_value(calibration: Calibration) -> float:
    if calibration.dispersion is None or not calibration.dispersion_shows or calibration.df < 1:
        return 1.0
    return float(chdtrc(calibration.df, calibration.dispersion * calibration.df))


def _profile(family: Family, data: Dataset, eta: Array, warm: Array | None) -> tuple[float, Array]:
    """The highest log-likelihood at this eta, and its shape."""
    surface = RowSurface(family, data.results, eta)
    start = np.array(family.rough_shape(data.results, eta)) if warm is None else warm
    if not family.shapes:
        return float(family.slopes(data.results, eta[None], []).value.sum()), start
    peaks = maximize(surface, np.empty((1, 0, len(eta))), start[None])
    if warm is not None and not peaks.converged[0]:
        return _profile(family, data, eta, None)
    return float(peaks.value[0]), peaks.parameters[0]
