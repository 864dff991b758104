"""Several responses' predictions at once, for a search to score."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Literal

import numpy as np
from scipy.special import ndtri

from analysis.prediction.chance import band_at
from analysis.prediction.forecast import Limits
from analysis.prediction.formula import AnyPredictor, Formula
from analysis.prediction.polynomial import Polynomial
from analysis.prediction.prediction import Predictor, eta_of_average, variance
from analysis.prediction.scatter import Scatter
from studyspec.arrays import Array, BoolArray
from studyspec.factors import Factor
from studyspec.model import Model

Kind = Literal["eta", "mean", "spread", "safety"]
KINDS: tuple[Kind, ...] = ("eta", "mean", "spread", "safety")
ETA, MEAN, SPREAD, CENTRE, WANDER = range(5)
DISTANCE = -1  # the last output
CHUNK_CELLS = 2**19
ASSURANCE = 0.95  # the chance with which limits without a goal are kept
ASSURED = float(ndtri(ASSURANCE)) + 2e-3  # the safety that gives it, with room for rounding
SURE = 1e-6  # a chance this near to 0 or 1 is too blurred by rounding to give a slope
SHARPEST = 2e-3  # of a response's range: results without noise get this much, so that a limit is no cliff
EXACT_SHARPNESS = 0.01  # of a formula's range: what one unit of its safety stands for


class Surface:
    """Outputs: each response's linear predictor, mean, SD over the noise and safety; then the distance to `centre`.

    Safety is the probit of the chance that one run keeps the response's limits, for those given to `keeping`.
    Where settings scatter in use, the outputs are over that scatter too, so a sharp peak is lower.
    """

    def __init__(
        self, predictors: Mapping[str, AnyPredictor], factors: Mapping[str, Factor], noise: Sequence[str], centre: Array
    ) -> None:
        self.predictors, self.factors, self.noise, self.centre = predictors, factors, noise, centre
        self.limits: Mapping[str, Limits] = {}
        self._ranges: Mapping[str, tuple[float, float]] = {}
        self._usual_errors: Mapping[str, float] = {}
        self._fitted = {name: own for name, own in predictors.items() if isinstance(own, Predictor)}
        used = {name for own in predictors.values() for name in own.depends_on}.difference(noise)
        self.active: BoolArray = np.array([name in used for name in self.factors])
        self._nearness = self.active * [
            0 if factor.categorical else np.ptp(factor.bounds) ** -2.0 for factor in self.factors.values()
        ]
        self.scatter = Scatter(factors, factors.keys() - used)
        self._tries = 1 + 2 * len(self.scatter.names)
        terms = dict.fromkeys(term for own in self._fitted.values() for term in own.fit.model.terms)
        self.curved = any(len(term) > 1 for term in terms) or len(self._fitted) < len(predictors)
        self._polynomial = Polynomial(Model(self.factors, tuple(terms)))
        places = {product: place for place, product in enumerate(self._polynomial.products)}
        self._shares, blocks = [], [np.zeros((len(places), 0))]
        for predictor in self._fitted.values():
            conditions, shares = predictor.conditions(noise)
            blocks.append(np.zeros((len(places), len(shares))))
            blocks[-1][[places[own] for own in predictor.polynomial.products]] = (conditions * predictor.coefficients).T
            self._shares.append(shares)
        self._etas = self._polynomial.times(np.hstack(blocks))
        self._chunk = max(1, CHUNK_CELLS // (1 + len(places) + sum(map(len, self._shares))) // self._tries)

    @property
    def cost(self) -> int:
        """Of one point, roughly, in model columns."""
        return len(self._polynomial.products) * (self._tries + 4 * len(self.limits))

    def keeping(self, limits: Mapping[str, Limits], ranges: Mapping[str, tuple[float, float]]) -> "Surface":
        """The same with the safety of these responses, which takes far longer than their means."""
        surface = copy(self)
        surface.limits, surface._ranges = limits, ranges
        return surface

    def roughly(self, points: Array) -> "Surface":
        """The same with each estimate's error as it usually is at these points. That error is most of the cost."""
        surface, fitted = copy(self), {name: own for name, own in self._fitted.items() if name in self.limits}
        surface._usual_errors = {
            name: float(np.median(own.at(points, self.noise).error)) for name, own in fitted.items()
        }
        return surface

    @property
    def safeties(self) -> list[int]:
        return [self.column("safety", name) for name in self.limits]

    def column(self, kind: Kind, response: str) -> int:
        return len(KINDS) * list(self.predictors).index(response) + KINDS.index(kind)

    def __call__(self, points: Array) -> Array:
        """The outputs along the last axis, for points along the last axis."""
        rows = points.reshape(-1, points.shape[-1])
        outputs = np.zeros((len(rows), len(KINDS) * len(self.predictors) + 1), order="F")
        for start in range(0, len(rows), self._chunk):
            self._fill(rows[start : start + self._chunk], outputs[start : start + self._chunk])
        return outputs.reshape(*points.shape[:-1], outputs.shape[1])

    def _fill(self, points: Array, outputs: Array) -> None:
        if self.scatter:
            found = self.scatter.moments(self._nominal, points)
            nominal, table, scattered = found.nominal, found.mean, found.variance
        else:
            table = nominal = self._nominal(points)
            scattered = np.zeros((1, *table.shape[1:]))
        spreads = np.sqrt(nominal[..., SPREAD] + scattered[..., MEAN])
        for kind, values in enumerate((table[..., ETA], table[..., MEAN], spreads)):
            outputs[:, kind : DISTANCE : len(KINDS)] = values
        for place, name in enumerate(self.predictors):
            if name in self.limits and name in self._fitted:
                wander = nominal[:, place, WANDER] + scattered[:, place, ETA]
                outputs[:, self.column("safety", name)] = self._safety(name, points, table[:, place], wander)
            elif name in self.limits:
                outputs[:, self.column("safety", name)] = self._exact_safety(
                    name, table[:, place, MEAN], spreads[:, place]
                )
        outputs[:, DISTANCE] = (points - self.centre) ** 2 @ self._nearness

    def _nominal(self, points: Array) -> Array:
        """Points × responses × figures, with each setting at its set point.

        Over the noise, ETA is the linear predictor of the MEAN, which has a variance of SPREAD; and CENTRE is the
        mean of the linear predictor, whose variance is WANDER. The space keeps a search from a formula's NaN.
        """
        table = np.zeros((5, len(self.predictors), len(points)))
        every = self._etas(self._polynomial.coded(points, self.noise)) if self._fitted else points
        start, conditions = 0, iter(self._shares)
        for own, predictor in zip(table.swapaxes(0, 1), self.predictors.values(), strict=True):
            if isinstance(predictor, Formula):
                found = predictor.at(points, self.noise)
                own[ETA] = own[MEAN] = np.nan_to_num(found.eta)
                own[SPREAD] = np.nan_to_num(found.transmitted) ** 2
                continue
            form, shares = predictor.interval, next(conditions)
            etas = every[:, start : (start := start + len(shares))]
            own[ETA] = eta_of_average(form.link, etas, shares)
            own[MEAN], own[CENTRE] = form.mean(own[ETA]), etas @ shares
            if len(shares) > 1:
                own[SPREAD], own[WANDER] = variance(form.mean(etas), shares), variance(etas, shares)
        return table.T

    def _exact_safety(self, name: str, values: Array, spreads: Array) -> Array:
        """Without any spread, it is `ASSURED` right on a limit."""
        (low, high), (least, most) = self.limits[name], self._ranges[name]
        room = np.minimum(values - low, high - values) - ASSURED * spreads
        inside = room / (EXACT_SHARPNESS * (most - least or 1.0))
        return np.asarray(ASSURED + np.minimum(inside, 3 * np.tanh(np.abs(inside) / 3)))

    def _safety(self, name: str, points: Array, table: Array, wander: Array) -> Array:
        """Where the chance is all or nothing, how far the mean lies inside the limits leads the search on.

        `wander` is the linear predictor's variance over the noise factors and the scatter of the settings.
        """
        predictor, limits = self._fitted[name], self.limits[name]
        if name in self._usual_errors:
            family, error = predictor.fit.distribution, np.array(self._usual_errors[name])
        else:
            found = predictor.at(points, self.noise)
            family, error = found.future, found.error
        ends = np.array([predictor.fit.eta.min(), predictor.fit.eta.max()])
        own = predictor.level_variance(points, self.noise)
        further = predictor.shared_variance + own + wander
        error = np.maximum(np.sqrt(error**2 + further), SHARPEST * (ends[1] - ends[0]))
        scale, mean = float(np.ptp(predictor.interval.mean(ends))) or 1.0, table[:, MEAN]
        inside = np.arcsinh(np.minimum(mean - limits[0], limits[1] - mean) / scale)
        below, up_to = band_at(family, limits, table[:, CENTRE] - predictor.lift * own, error)
        probit = np.where(np.isnan(up_to - below), inside / SHARPEST, ndtri((up_to - below).clip(0, 1)))
        return np.asarray(probit.clip(ndtri(SURE), -ndtri(SURE)) + np.minimum(5 * inside, 1e-3 * np.tanh(inside)))
