"""Whether new runs agree with what a fitted model predicted for them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from analysis.families.distribution import FamilyDistribution
from analysis.fit import Distribution, Fit
from analysis.normal import Normal
from analysis.profiler.chance import chance_at_most, chance_below
from analysis.profiler.prediction import TAILS, Predicted, predict
from studyspec.arrays import Array, BoolArray
from studyspec.runs import Results

LEVEL = 0.05
LEVEL_BESIDE_AVERAGE = 0.01  # the average's own test already raises one false alarm in twenty


@dataclass(frozen=True, kw_only=True)
class Average:
    """The mean of the new runs, which shows a shift that no single run would."""

    result: float
    predicted: float
    interval: tuple[float, float]

    @property
    def within(self) -> bool:
        return self.interval[0] <= self.result <= self.interval[1]


@dataclass(frozen=True, kw_only=True, eq=False)
class Agreement:
    predicted: Predicted
    low: Array  # each result's bounds on the scale of the prediction: a share, where there are trials
    high: Array
    p_values: Array  # two-sided; NaN where the model gives no interval
    average: Average | None

    @property
    def stray(self) -> bool:
        """Whether a run lies further out than chance allows among this many (Bonferroni)."""
        level = LEVEL if self.average is None else LEVEL_BESIDE_AVERAGE
        return bool(self.p_values.min() < level / len(self.p_values))

    @property
    def confirmed(self) -> bool | None:
        if np.isnan(self.p_values).any():
            return None
        return not self.stray and (self.average is None or self.average.within)


def agreement(fit: Fit, points: Array, results: Results) -> Agreement:
    """`results` are all present. A censored one agrees as long as any value within its bounds would."""
    predicted, family = predict(fit, points), fit.distribution
    low, high, error = results.low, results.high, predicted.future_error
    groups: list[tuple[Distribution, BoolArray]] = [(family, np.ones(len(points), dtype=bool))]
    if isinstance(family, FamilyDistribution) and results.trials is not None and family.link == "logit":
        low, high = low / results.trials, high / results.trials
        groups = [(replace(family, trials=count), results.trials == count) for count in np.unique(results.trials)]
    p_values = np.empty(len(points))
    for own, rows in groups:
        at = predicted.eta[rows], error[rows]
        below, up_to = chance_below(own, low[rows], *at), chance_at_most(own, high[rows], *at)
        p_values[rows] = np.minimum(2 * np.minimum(up_to, 1 - below), 1)
        predicted.prediction[rows] = np.column_stack([own.future_quantile(share, *at) for share in TAILS])
    average = None
    if isinstance(family, Normal) and len(points) > 1 and not results.censored.any() and math.isfinite(family.sd):
        # The runs share the model's error and, at worst, a whole plot; only their own noise averages out.
        of_mean = replace(family, sd=family.sd / math.sqrt(len(points)))
        centre, error = predicted.eta.mean(keepdims=True), error.mean(keepdims=True)
        least, most = (float(of_mean.future_quantile(share, centre, error)[0]) for share in TAILS)
        average = Average(result=float(low.mean()), predicted=float(centre[0]), interval=(least, most))
    return Agreement(predicted=predicted, low=low, high=high, p_values=p_values, average=average)
