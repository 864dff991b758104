"""What is believed of one response at any settings, tried or not: a Gaussian process on its linear predictor."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from analysis.fitting.fit import plain_fitter
from analysis.prediction.averaging import Likelihood, averaged_fit
from analysis.prediction.posterior import CROWDING, CURVATURE, GROUP, PRODUCT
from analysis.prediction.prediction import Predictor
from analysis.prediction.profile import on_levels
from analysis.response import ResponseAnalysis
from studyspec.arrays import Array, IntArray
from studyspec.factors import Factor

# The share of a screen's residual variance that belongs to the combination, and what that guess is worth.
OWN_SHARE, OWN_DF = 0.8, 2
NEGLIGIBLE = 1e-14  # of the largest variance of any direction: rounding error. Narrow recipes need all above that.


@dataclass(frozen=True, kw_only=True, eq=False)
class Sites:
    """The belief at some points. Two covary by the product of their roots, and by `own` if their keys agree."""

    mean: Array
    root: Array
    own: Array
    key: Array
    noise: Array  # the variance of one run's result

    @cached_property
    def variance(self) -> Array:
        return np.asarray(np.einsum("ij,ij->i", self.root, self.root) + self.own)

    def covariance(self, other: "Sites") -> Array:
        shared = self.root @ other.root.T
        return shared + self.own[:, None] * (self.key[:, None] == other.key) if self.own.any() else shared

    def take(self, rows: IntArray) -> "Sites":
        return Sites(**{part.name: getattr(self, part.name)[rows] for part in fields(self)})

    def joined(self, other: "Sites") -> "Sites":
        names = [part.name for part in fields(self)]
        return Sites(**{name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in names})


class Exact:
    """A response that a formula of the factors gives, so that no run can teach anything about it."""

    def __init__(self, formula: Callable[[Array], Array]) -> None:
        self.formula, self.shifts = formula, dict[str, float]()

    def at(self, points: Array) -> Sites:
        zeros = np.zeros(len(points))
        return Sites(mean=self.formula(points) + zeros, root=zeros[:, None], own=zeros, key=zeros, noise=zeros + 1)

    def draws(self, points: Array, count: int) -> Array:
        return np.repeat(self.at(points).mean[:, None], 1 + count, axis=1)


class Belief:
    """The averaged predictor, with room for what it leaves out.

    That is a level or a factor that no run has tried; and in a screen of labelled factors, each combination's own
    effect, which the predictor counts as noise, though a repeat of the run would show it again.
    """

    def __init__(self, response: ResponseAnalysis, factors: Mapping[str, Factor], rng: np.random.Generator) -> None:
        self.response, self.factors = response, factors
        self.fit = fit = on_levels(averaged_fit(response, exploring=True), factors)
        self.predictor = Predictor(fit)
        self._root = _root_of(self.predictor)
        self._seed, self._hash = int(rng.integers(2**32)), rng.random(len(factors))
        self._draws: dict[int, tuple[Array, Array, Array]] = {}

        runs = response.data.runs
        labels = {name: runs.study.factors[name].levels for name, factor in factors.items() if factor.categorical}
        self.tried = runs.points.copy()
        for name, own in labels.items():
            places = np.array([factors[name].levels.index(level) for level in own])
            self.tried[:, list(factors).index(name)] = places[runs.settings(name).astype(np.int64)]
        self._noise_at = self._noise_curve()
        noise = float(np.median(self._noise_at(fit.eta)))
        self._signal = math.sqrt((float(fit.eta.var()) + noise) / len(factors) ** CROWDING)
        self.shifts = {name: size for name, size in fit.variance_components.items() if name != "residual"}
        self.is_screen = len(labels) > 1 and all(factor.levels for factor in factors.values())
        self._own = noise * self._own_share(noise) if self.is_screen and response.least_squares else 0.0
        self.shifts["block"] = self.shifts.get("block") or math.exp(GROUP.centre) * (noise - self._own)

    def at(self, points: Array) -> Sites:
        rows, key = self.predictor.rows(points), self._keys(points)
        mean, root = rows @ self.predictor.coefficients, np.hstack([rows @ self._root, *self._untried(points)])
        noise, (share, seen) = self._noise_at(mean) - self._own, self._seen(key)
        own = self._own * (1 - share)
        return Sites(mean=mean + share * (seen - mean), root=root * (1 - share[:, None]), own=own, key=key, noise=noise)

    def draws(self, points: Array, count: int) -> Array:
        """A column of means, then `count` columns of plausible truths, which are the same at every call."""
        untried = np.hstack([points[:, :0], *self._untried(points)])
        if count not in self._draws:
            rng, width = np.random.default_rng(self._seed), self._root.shape[1]
            half = rng.standard_normal((width + untried.shape[1], count // 2))
            normal = np.column_stack([0 * half[:, 0], half, -half])
            coefficients = self.predictor.coefficients[:, None] + self._root @ normal[:width]
            self._draws[count] = coefficients, normal[width:], rng.uniform(100, 1000, count)
        coefficients, others, salts = self._draws[count]
        values = self.predictor.rows(points) @ coefficients + untried @ others
        if self._own:
            share, seen = self._seen(key := self._keys(points))
            values += share[:, None] * (seen[:, None] - values)
            normal = ndtri((np.outer(key + 1, salts) % 1).clip(1e-6, 1 - 1e-6))
            values[:, 1:] += np.sqrt(self._own * (1 - share))[:, None] * normal
        return np.asarray(values)

    def _keys(self, points: Array) -> Array:
        spans = np.array([np.ptp(factor.bounds) for factor in self.factors.values()])
        return np.asarray((points * (self._hash / spans)).sum(axis=1))

    def _noise_curve(self) -> Callable[[Array], Array]:
        """One run's variance by its linear predictor. Outside the normal family, that of the runs which lie nearest."""
        eta, fitter = self.fit.eta, plain_fitter(self.response.fitter)
        least = max(1e-8 * float(eta.var()), 1e-300)
        if not isinstance(fitter, Likelihood):
            variance = max(float(np.nan_to_num(self.fit.distribution.interval.run_variance or 0.0)), least)
            return lambda at: np.full(len(at), variance)
        grid = np.linspace(eta.min(), eta.max(), 16)
        distances = np.square((grid[:, None] - eta) / (eta.std() / 3 or 1))
        nearness = np.exp((distances.min(axis=1, keepdims=True) - distances) / 2)
        information = nearness @ fitter.quadratic_at(eta)[1] / nearness.sum(axis=1)
        return lambda at: 1 / np.interp(at, grid, information.clip(1e-300))

    def _own_share(self, residual: float) -> float:
        """Repeated runs, or a stated noise SD, show how much of the residual is noise indeed."""
        (squares, df), stated = self.response.data.pure_error, self.response.spec.noise_sd
        if self.fit.distribution.link != "identity":
            return OWN_SHARE
        guess = stated**2 if stated else (1 - OWN_SHARE) * residual
        return float(np.clip(1 - (OWN_DF * guess + squares) / (OWN_DF + df) / residual, 0, 0.99))

    @cached_property
    def _combinations(self) -> tuple[Array, Array, Array]:
        """The keys of those that were run, in order; how far their results count against the surface; and those."""
        keys, index, counts = np.unique(self._keys(self.tried), return_inverse=True, return_counts=True)
        residuals = plain_fitter(self.response.fitter).data.results.low - self.fit.eta
        results = self.predictor.rows(self.tried) @ self.predictor.coefficients + residuals  # as in an average block
        pure = self._noise_at(keys) - self._own
        return keys, counts * self._own / (counts * self._own + pure), np.bincount(index, results) / counts

    def _seen(self, key: Array) -> tuple[Array, Array]:
        if not self._own:
            return 0 * key, 0 * key
        keys, shares, results = self._combinations
        place = np.searchsorted(keys, key).clip(max=len(keys) - 1)
        return shares[place] * (keys[place] == key), results[place]

    def _untried(self, points: Array) -> Iterator[Array]:
        """Columns of roots for each level and factor that no run has tried: its effect, and its products."""
        for column, (factor, tried) in enumerate(zip(self.factors.values(), self._settings_tried, strict=True)):
            if factor.categorical and len(tried) < len(factor.levels):
                effects = points[:, [column]] == np.setdiff1d(factor.grid(), tried)
            elif len(tried) == 1:
                effects = (points[:, [column]] - tried) / (np.ptp(factor.bounds) / 2) * math.sqrt(3)
                yield self._signal * math.exp(CURVATURE.centre / 2) * effects**2 / 2
            else:
                continue
            others = [
                own.code(points[:, at]) / math.sqrt(own.width)
                for at, own in enumerate(self.factors.values())
                if at != column
            ]
            partners = np.hstack([np.ones((len(points), 1)), *(math.exp(PRODUCT.centre / 2) * own for own in others)])
            yield self._signal * (effects[:, :, None] * partners[:, None]).reshape(len(points), -1)

    @cached_property
    def _settings_tried(self) -> list[Array]:
        return [np.unique(settings) for settings in self.tried.T]


def _root_of(predictor: Predictor) -> Array:
    """A root of the coefficients' covariance, less the directions that hardly move a prediction.

    Each column counts at its largest, or the huge coefficients of a minor ingredient's powers would drown the rest.
    """
    factors = predictor.fit.model.factors.values()
    most = [float(own.code(np.array(own.bounds)).max()) if own.mixture else 1.0 for own in factors]
    reach = np.array([math.prod(most[at] for at, _ in product) for product in predictor.polynomial.products])
    sizes, directions = np.linalg.eigh(np.nan_to_num(predictor.covariance) * np.outer(reach, reach))
    kept = sizes > NEGLIGIBLE * sizes[-1]
    return np.asarray(directions[:, kept] * np.sqrt(sizes[kept]) / reach[:, None])
