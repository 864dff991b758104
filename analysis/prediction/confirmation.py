"""Whether new runs agree with what was predicted for them, one by one and together, in any family.

Each result becomes a score: Student's t with the same chance below it as the result has under its prediction. For
normal results that is the usual standardized error. The scores share the model's error and, at worst, one block or
whole plot, so only the rest of their variance averages out.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr, stdtrit

from analysis.prediction.chance import chance_at_most, chance_below
from analysis.prediction.forecast import Limits
from analysis.prediction.prediction import TAILS, Predicted, Predictor
from studyspec.arrays import Array, BoolArray
from studyspec.runs import Results

LEVEL = 0.05  # of false alarms, for all the responses together
TOGETHER = 0.8  # the share of it that goes to the runs together; single runs get the rest
PLACES = (np.arange(16) + 0.5) / 16  # a count or a censored result spans a range of chances, and gets their mean score


@dataclass(frozen=True, kw_only=True)
class Average:
    """The mean of the new runs, geometric if they are lognormal, where the family gives it an interval."""

    result: float
    predicted: float
    interval: tuple[float, float]


@dataclass(frozen=True, kw_only=True, eq=False)
class Agreement:
    predicted: Predicted
    intervals: Array  # for each run, with its own trials
    low: Array  # each result's bounds on the scale of the prediction: a share, where there are trials
    high: Array
    p_values: Array  # two-sided; NaN where the model gives no interval
    shift: float  # of the runs together, as Student's t: above 0 where they lie higher than predicted
    shift_p_value: float
    average: Average | None
    level: float
    within_limits: BoolArray | None  # for each run, whether it is known to meet the response's limits

    @property
    def outside(self) -> BoolArray:
        """Which runs fell outside their 95% intervals."""
        return self.p_values < LEVEL

    @property
    def places(self) -> list[str]:
        """Each run's place beside its interval: above, below or within; empty where there is none."""
        sides = np.where(self.low > self.predicted.mean, "above", "below")
        return list(np.select([self.outside, np.isnan(self.p_values)], [sides, ""], "within").tolist())

    @property
    def shifted(self) -> bool:
        return len(self.low) > 1 and self.shift_p_value < self.level * TOGETHER

    @property
    def stray(self) -> bool:
        """Whether a run lies further out than chance allows among this many (Bonferroni), or most lie outside."""
        count = len(self.low)
        level = self.level if count == 1 else self.level * (1 - TOGETHER) / count
        return bool(self.p_values.min() < level or self.outside.sum() > max(count / 2, 2))

    @property
    def confirmed(self) -> bool | None:
        return None if np.isnan(self.p_values).any() else not (self.stray or self.shifted)


def agreement(
    predictor: Predictor,
    points: Array,
    results: Results,
    level: float = LEVEL,
    limits: Limits | None = None,
    shifts: Array | None = None,
) -> Agreement:
    """`results` are all present. By itself, a censored one agrees as long as any value within its bounds would.

    `shifts` are what each run's measured covariates add to its linear predictor.
    """
    predicted, form, count = predictor.at(points), predictor.interval, len(points)
    if shifts is not None:
        predicted = replace(predicted, centre=predicted.centre + shifts, eta=predicted.eta + shifts)
    eta, error = predicted.eta, predicted.future_error
    trials = results.trials if results.trials is not None and form.link == "logit" else None
    low, high = (ends if trials is None else ends / trials for ends in (results.low, results.high))
    groups = [(predicted.future, np.ones(count, dtype=bool))]
    if trials is not None:
        groups = [(predicted.future.with_trials(own), trials == own) for own in np.unique(trials)]
    df = max(float(np.min(predicted.future.interval.df)), 1)

    def chances(eta: Array) -> Array:
        """Of a result below each one, and of one up to it."""
        found = np.empty((2, count))
        for family, rows in groups:
            at = eta[rows], error[rows]
            found[:, rows] = chance_below(family, low[rows], *at), chance_at_most(family, high[rows], *at)
        return found

    def scores(eta: Array) -> Array:
        below, up_to = chances(eta)[..., None]
        return np.asarray(stdtrit(df, (below + PLACES * (up_to - below)).clip(1e-12, 1 - 1e-12)).mean(axis=1))

    intervals = np.empty((count, 2))
    for family, rows in groups:
        intervals[rows] = np.column_stack([family.future_quantile(share, eta[rows], error[rows]) for share in TAILS])
    below, up_to = chances(eta)
    # How far a score moves with eta turns the variance that the runs share into the correlation of their scores.
    step = np.maximum(form.inflation * error, 1e-300)
    pulls = np.minimum(np.abs(scores(eta - step) - scores(eta + step)) / 2, 1) / step
    # Results that are normal on the scale of the link are weighed so that their sum is that of their errors.
    closed = form.run_variance is not None and not results.censored.any()
    weights = np.sqrt(error**2 + (form.run_variance or 0)) if closed else np.ones(count)
    pulls = 1 / np.maximum(weights, 1e-300) if closed else pulls * form.inflation
    pulled = weights * pulls
    shared = predictor.error_of(pulled[None] @ predictor.rows(points))[0] ** 2
    shared += predictor.shared_variance * pulled.sum() ** 2 + predictor.level_variance(points) @ pulled**2
    spread = float(np.sqrt(shared + (weights**2 - (pulled * error) ** 2).clip(0).sum()))
    shift = float(weights @ scores(eta)) / max(spread, 1e-300)
    average = None
    if closed and count > 1 and np.isfinite(spread) and (form.link == "identity" or low.min() > 0):
        margin = -float(stdtrit(df, level * TOGETHER / 2)) * spread / count
        figures = np.array(
            [(low if form.link == "identity" else np.log(low)).mean(), *np.add(eta.mean(), [0, -margin, margin])]
        )
        result, centre, least, most = (figures if form.link == "identity" else np.exp(figures.clip(max=700))).tolist()
        average = Average(result=result, predicted=centre, interval=(least, most))
    return Agreement(
        predicted=predicted,
        intervals=intervals,
        low=low,
        high=high,
        p_values=np.minimum(2 * np.minimum(up_to, 1 - below), 1),
        shift=shift,
        shift_p_value=float(2 * stdtr(df, -abs(shift))),
        average=average,
        level=level,
        within_limits=None if limits is None else _within(low, high, limits, positive=form.link != "identity"),
    )


def _within(low: Array, high: Array, limits: Limits, positive: bool) -> BoolArray:
    return np.asarray(((np.maximum(low, 0) if positive else low) >= limits[0]) & (high <= limits[1]))
