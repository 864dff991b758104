"""Cox's proportional hazards, with Efron's (1977) correction for ties. eta is a log hazard ratio to the average run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from analysis.dataset import Dataset
from analysis.fitting.families import cautions
from analysis.fitting.families.distribution import quadrature
from analysis.fitting.families.residuals import quantile_residuals
from analysis.fitting.fit import Capabilities, Fit, Link, Score
from analysis.fitting.interval import Baseline, ByIntervalForm, IntervalForm
from analysis.fitting.likelihood.calibration import Calibration
from analysis.fitting.likelihood.fitter import NewtonFitter
from analysis.fitting.likelihood.models import Solved, quietly
from analysis.fitting.likelihood.newton import Expansion, leverages, positive_inverse, predictors, weighted_squares
from studyspec.arrays import Array, BoolArray
from studyspec.errors import DoeplanError
from studyspec.notices import Text
from studyspec.runs import Results
from studyspec.terms import Term
from studyspec.wording import number

RUNAWAY_VARIANCE = 1e4  # of a log hazard ratio


class PartialLikelihood:
    """A `Surface`. It is blind to a shift in eta, so a penalty of (mean eta)² / 2 pins that at no cost."""

    low = high = np.zeros(0)
    reach = 2.0

    def __init__(self, results: Results) -> None:
        self.died = ~results.censored
        # Latest first, and censored before exact among equals: those at risk at a time are then the first so many.
        self.order = np.lexsort([self.died, -results.low])
        times, died = -results.low[self.order], self.died[self.order]
        self.events = np.flatnonzero(died)
        self.times = -times[self.events]
        self.last = np.searchsorted(times, times[self.events], "right")  # how many are at risk
        tie_start, tie_end = (np.searchsorted(-self.times, -self.times, side) for side in ("left", "right"))
        self.first = self.last - (tie_end - tie_start)  # and how many of those outlive the event
        self.share = (np.arange(len(self.events)) - tie_start) / (tie_end - tie_start)
        rows = np.arange(len(times))
        self._at_risk_from = np.searchsorted(self.last, rows, "right")
        self._outlives_from = np.searchsorted(self.first, rows, "right")
        self._unsort = self.order.argsort()

    def risk_sums(self, values: Array) -> Array:
        """For each event, the sum over those at risk, less Efron's share of those that tie with it."""
        sums = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
        np.cumsum(values[..., self.order], axis=-1, out=sums[..., 1:])
        if not self.share.any():
            return sums[..., self.last]
        return np.asarray((1 - self.share) * sums[..., self.last] + self.share * sums[..., self.first])

    def exposure(self, by_event: Array) -> Array:
        """The transpose of `risk_sums`: for each row, the sum over the events at which it was at risk."""
        sums = np.zeros((2, *by_event.shape[:-1], by_event.shape[-1] + 1))
        sums[..., -2::-1] = np.stack([(1 - self.share) * by_event, self.share * by_event])[..., ::-1].cumsum(axis=-1)
        return np.asarray((sums[0][..., self._at_risk_from] + sums[1][..., self._outlives_from])[..., self._unsort])

    def at(self, eta: Array) -> tuple[Array, Array, Array]:
        """The partial log-likelihood, each row's risk and each event's total risk."""
        eta = eta - (eta.max(axis=-1, keepdims=True) + eta.min(axis=-1, keepdims=True)) / 2
        risk = np.exp(eta)
        totals = self.risk_sums(risk)
        return (eta[..., self.order[self.events]] - np.log(totals)).sum(axis=-1), risk, totals

    def expand(self, designs: Array, parameters: Array) -> Expansion:
        eta = predictors(designs, parameters)
        value, risk, totals = self.at(eta)
        expected, level, centre = risk * self.exposure(1 / totals), eta.mean(axis=1), designs.mean(axis=2)
        means = self.risk_sums(designs * risk[:, None]) / totals[:, None]
        information = weighted_squares(designs, expected) - means @ means.transpose(0, 2, 1)
        gradient = (designs @ (self.died - expected)[:, :, None])[..., 0] - level[:, None] * centre
        return Expansion(value - level**2 / 2, gradient, information + centre[:, :, None] * centre[:, None])


@dataclass(frozen=True, eq=False)
class Survival(ByIntervalForm):
    """Times from Breslow's baseline. Nothing is known past the longest time seen, so a mean is restricted to that."""

    results: Results
    eta: Array
    df: float = math.inf  # the events that the coefficients leave, where nothing has shrunk those

    name: ClassVar[str] = "cox"
    link: ClassVar[Link] = "log"
    mean_factor: ClassVar[float] = 1.0
    capabilities: ClassVar[Capabilities] = Capabilities(predicts="hazard", fixes_variance=True)

    @property
    def parameters(self) -> dict[str, float]:
        return {}

    @cached_property
    def baseline(self) -> tuple[Array, Array, Array]:
        """Times from 0, the cumulative hazard from each on, and the variance of its log."""
        partial = PartialLikelihood(self.results)
        jumps = 1 / partial.risk_sums(np.exp(self.eta.clip(-300, 300)))[::-1]
        hazard = jumps.cumsum()
        variance = (jumps**2).cumsum() / hazard**2
        return np.append(0, partial.times[::-1]), np.append(0, hazard), np.append(variance[0], variance)

    def cdf(self, value: Array, eta: Array) -> Array:
        times, hazard, _ = self.baseline
        place = np.maximum(np.searchsorted(times, value, "right") - 1, 0)
        return np.asarray(-np.expm1(-np.exp(np.clip(eta, -300, 300)) * hazard[place]))

    def levelled(self, eta: Array, sd: float) -> "Survival":
        """From a baseline at the groups' likeliest effects, which lie above their mean ones. Over all groups, which
        shift `eta` by `sd`, the rows' cumulative hazards must add up to as many events as they do in their own."""
        times, hazard, _ = self.baseline
        hazards, (etas, weights) = hazard[np.searchsorted(times, self.results.low, "right") - 1], quadrature(eta, sd)
        events, shift = hazards @ np.exp(self.eta.clip(-300, 300)), 0.0
        for _ in range(20):  # the log of the sum falls more slowly than the shift rises, so this closes in
            logs = np.log(weights) - hazards[:, None] * np.exp((etas - shift).clip(-300, 300))
            shift += math.log(-np.logaddexp.reduce(logs, axis=1).sum() / events)
        return replace(self, eta=self.eta + shift)

    def residuals(self, data: Dataset) -> tuple[Array, Array]:
        """Of the fitted rows, as `quantile_residuals` gives them."""
        times, censored = self.results.low, self.results.censored
        low = self.cdf(np.where(censored, times, np.nextafter(times, -1)), self.eta)
        return quantile_residuals(data, low, np.where(censored, 1, self.cdf(times, self.eta)))

    @cached_property
    def interval(self) -> IntervalForm:
        times, hazards, variances = self.baseline
        spans = np.diff(times, append=self.results.low.max())
        return IntervalForm(
            link="log", df=self.df, baseline=Baseline(hazards=hazards, spans=spans, variances=variances)
        )

    def with_trials(self, trials: float) -> "Survival":
        return self

    @quietly
    def log_likelihood(self, results: Results, eta: Array) -> float:
        """What these rows add to the partial likelihood of the fitted ones (Verweij and van Houwelingen 1993)."""
        both = Results(np.append(self.results.low, results.low), np.append(self.results.high, results.high))
        with_them = PartialLikelihood(both).at(np.append(self.eta, eta))[0]
        return float(np.fmax(with_them - PartialLikelihood(self.results).at(self.eta)[0], -1e100))

    @quietly
    def of_each_row(self, results: Results, etas: Array) -> Array:
        """The same for each row alone: its own chance if it failed, and what it takes from the earlier failures'."""
        risks, fitted = np.exp(etas.clip(-300, 300)), np.exp(self.eta.clip(-300, 300))
        partial = PartialLikelihood(self.results)
        at_risk = np.append(0, fitted[partial.order].cumsum())
        beside = at_risk[np.searchsorted(-self.results.low[partial.order], -results.low, "right")]
        shares = (partial.times <= results.low[:, None]) / partial.risk_sums(fitted)
        taken = np.array([np.log1p(own[:, None] * shares).sum(axis=1) for own in risks])
        return np.asarray(np.where(results.censored, 0, -np.log1p(beside / risks)) - taken)

    @quietly
    def future_cdf(self, value: Array, eta: Array, std_error: Array) -> Array:
        etas, weights = quadrature(eta, self._error(eta, std_error))
        return self.cdf(np.asarray(value)[..., None], etas) @ weights

    @quietly
    def future_quantile(self, share: float, eta: Array, std_error: Array) -> Array:
        times = self.baseline[0]
        low, high = np.zeros(np.shape(eta), dtype=int), np.full(np.shape(eta), len(times))
        for _ in range(len(times).bit_length()):
            middle = (low + high) // 2
            short = self.future_cdf(times[middle], eta, std_error) < share
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return np.asarray(np.append(times, np.nan)[low if share < 0.5 else high])  # the outer end of the step

    def _error(self, eta: Array, std_error: Array) -> Array:
        """With the baseline's own error, taken at the median time."""
        _, hazard, variance = self.baseline
        place = np.searchsorted(hazard, math.log(2) * np.exp(-np.clip(eta, -300, 300))).clip(max=len(hazard) - 1)
        return np.asarray(np.sqrt(std_error**2 + variance[place]))


class CoxFitter(NewtonFitter):
    n_shape = -1  # the intercept is no parameter
    capabilities = Survival.capabilities

    def __init__(self, data: Dataset) -> None:
        results = data.results
        if results.censored.all():
            raise DoeplanError(f"Every result of {data.response} is censored, so Cox has no events. Test for longer.")
        at_risk = results.low >= results.low[~results.censored].min()
        super().__init__(data, "Cox", at_risk, min(int(at_risk.sum()) - 1, int((~results.censored).sum()) + 1))
        self.surface = self.partial = PartialLikelihood(results)

    @quietly
    def working(self, eta: Array) -> tuple[float, Array, Array]:
        value, risk, totals = self.partial.at(eta)
        expected = risk * self.partial.exposure(1 / totals)
        return float(value), self.partial.died - expected, np.maximum(expected, 1e-10)

    def quadratic_at(self, eta: Array) -> tuple[Array, Array]:
        """An early event has almost no curvature, and would pass for a wild result. The event itself has the same
        expectation, so the weight is the mean of the two."""
        _, slope, expected = self.working(eta)
        return slope, (self.partial.died + expected) / 2

    def distribution_at(self, eta: Array, n_coefficients: float) -> Survival:
        """The baseline that goes with `eta`. It has no scale to widen."""
        return Survival(self.data.results, eta)

    def _best_shape(self, eta: Array) -> tuple[float, Array]:
        return float(self.partial.at(eta)[0]), np.zeros(0)

    def _cold_starts(self, designs: Array) -> Array:
        return np.zeros((len(designs), 1, designs.shape[1]))

    def _information(self, designs: Array, parameters: Array) -> Array:
        return self.surface.expand(designs, parameters).information

    def _covariance(self, solved: Solved) -> Array:
        """Less the variance of 1 that the pin lends to a shift in eta."""
        design = self._design(solved.columns)
        inverse = positive_inverse(self._information(design[None], solved.parameters[None])[0])
        shift = inverse @ design.mean(axis=1)
        return np.asarray(inverse - np.outer(shift, shift))

    def _runaway(self, solved: Solved) -> BoolArray:
        design = self._design(solved.columns)
        return np.asarray((self._covariance(solved) @ design * design).sum(axis=0) > RUNAWAY_VARIANCE)

    def _separation(self, solved: Solved) -> str:
        eta = solved.coefficients @ self._design(solved.columns)
        rising = np.sort(eta)
        late = eta <= rising[np.diff(rising).argmax()]
        return cautions.extreme_levels(self.data, late) or cautions.outlasting(self.data, late)

    def _calibration(self, solved: Solved) -> Calibration:
        return Calibration(float(self.partial.died.sum()), len(solved.columns))

    def _finished(self, terms: Sequence[Term], solved: Solved, score: Score) -> Fit:
        design, places = self._design(solved.columns), self._places(terms, solved)
        eta = solved.coefficients @ design
        survival = Survival(self.data.results, eta, max(self._calibration(solved).df, 1))
        residuals, sure = survival.residuals(self.data)
        return Fit(
            model=self.data.candidates.with_terms(terms),
            distribution=survival,
            score=score,
            coefficients=places @ solved.coefficients,
            covariance=places @ self._covariance(solved) @ places.T,
            df=math.inf,
            eta=eta,
            residuals=residuals,
            sure_residuals=sure,
            leverage=leverages(design * np.sqrt(self.working(eta)[2])),
            cautions=self._cautions(),
        )

    def _cautions(self) -> tuple[Text, ...]:
        reading = (
            f"Cox coefficients are log hazard ratios: a positive one shortens {self.data.response}. Predictions are "
            f"mean times counted up to {number(self.data.results.low.max())}, the longest seen."
        )
        return *cautions.censoring(self.data, self.name), reading
