"""An analysis made ready for prediction: one predictor for each response, over one set of factors."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np

from analysis.fitting.covariance import through
from analysis.fitting.fit import Fit
from analysis.options import Inputs
from analysis.prediction.averaging import averaged_fit
from analysis.prediction.covariates import covariate_variance
from analysis.prediction.formula import AnyPredictor, Formula
from analysis.prediction.importance import Importance, importance
from analysis.prediction.level_noise import LevelNoise, weighted_fit
from analysis.prediction.prediction import Predictor
from analysis.prediction.studied import Studied, studied_region
from analysis.response import ResponseAnalysis
from analysis.scheffe import in_plain_products
from analysis.significance.scatter import Scatter
from studyspec.absorbing import block_diagonal
from studyspec.arrays import Array
from studyspec.errors import DoeplanError
from studyspec.factors import Factor, contrasts
from studyspec.model import Model
from studyspec.region import Region
from studyspec.responses import Response
from studyspec.runs import Runs

Shown = dict[str, str | int | float]  # settings as the user knows them


@dataclass(frozen=True, kw_only=True, eq=False)
class Profile:
    """Every prediction that a user sees comes from here. Points are rows of settings of `factors`."""

    all_runs: Runs
    responses: Mapping[str, ResponseAnalysis]
    covering: bool  # whether the runs were laid out to cover the study's whole region
    stated: bool = False  # whether the user gave that region, so that only plain gaps in it count
    one_model: bool = False  # predictions are the chosen model's textbook ones, and not the averaged fit's
    inputs: Inputs = "uniform"  # how the factors vary in `importance`
    _averaged: dict[str, Fit] = field(default_factory=dict, init=False, repr=False)
    _importance: dict[str, dict[str, Importance]] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def factors(self) -> dict[str, Factor]:
        """As the models code them, with every level of the sheet."""
        modelled, stated = next(iter(self.responses.values())).data.candidates.factors, self.all_runs.study.factors
        return {name: stated[name] if factor.categorical else factor for name, factor in modelled.items()}

    def averaged(self, response: str) -> Fit:
        """On the response's own levels. Claims about what a factor could do rest on this, whatever predicts."""
        if response not in self._averaged:
            found, scatter = self.responses[response], self._unequal(response)
            self._averaged[response] = weighted_fit(found, scatter) if scatter else averaged_fit(found)
        return self._averaged[response]

    def _unequal(self, response: str) -> Scatter | None:
        """The levels whose scatter clearly differs. One model's figures are the textbook's, which pool them."""
        scatter = None if self.one_model else self.responses[response].evidence.scatter
        return scatter if scatter and scatter.differs else None

    def _predictor(self, response: str) -> Predictor:
        scatter = self._unequal(response)
        noise = LevelNoise.of(scatter, self.factors) if scatter else None
        return Predictor(on_levels(self.fit_of(response), self.factors), noise)

    def fit_of(self, response: str) -> Fit:
        """The fit that predicts, on the response's own levels, for the study's own blocks."""
        if self.one_model:
            return in_plain_products(self.responses[response].fit)
        fit = in_plain_products(self.averaged(response))
        return replace(fit, variance_components={k: v for k, v in fit.variance_components.items() if k != "block"})

    @cached_property
    def predictors(self) -> dict[str, Predictor]:
        """For the study's own blocks."""
        return {name: self._predictor(name) for name in self.responses}

    @cached_property
    def for_new_blocks(self) -> dict[str, Predictor]:
        """The same means, with intervals for one run that allow for a new block."""
        return {
            name: _widened(own, "block", self.averaged(name).variance_components.get("block", 0.0))
            if self.runs.blocks
            else own
            for name, own in self.predictors.items()
        }

    @cached_property
    def for_new_runs(self) -> dict[str, Predictor]:
        """The same, allowing for covariates that are not known yet too."""
        return {
            name: _widened(own, "covariates", covariate_variance(self.responses[name]))
            for name, own in self.for_new_blocks.items()
        }

    @cached_property
    def exact(self) -> dict[str, Formula]:
        """The responses that are formulas of the factors alone, and so have no fit."""
        formulas = self.all_runs.study.exact_responses
        return {name: Formula(own, self.factors) for name, own in formulas.items() if name not in self.responses}

    @cached_property
    def specs(self) -> dict[str, Response]:
        """Of every response that can be predicted: the fitted ones, and then the exact ones."""
        fitted = {name: response.spec for name, response in self.responses.items()}
        return fitted | {name: self.all_runs.study.responses[name] for name in self.exact}

    @property
    def all_predictors(self) -> dict[str, AnyPredictor]:
        return {**self.predictors, **self.exact}

    @property
    def all_for_new_runs(self) -> dict[str, AnyPredictor]:
        return {**self.for_new_runs, **self.exact}

    def importance(self, response: str) -> dict[str, Importance]:
        if response not in self._importance:
            self._importance[response] = importance(
                self.fit_of(response), self.responses[response].data.runs, self.inputs
            )
        return self._importance[response]

    @cached_property
    def runs(self) -> Runs:
        """Those that went into any fit."""
        rows = np.unique(np.concatenate([response.data.rows for response in self.responses.values()]))
        return replace(self.all_runs.take(rows), study=self.all_runs.study.model_copy(update={"factors": self.factors}))

    @cached_property
    def region(self) -> Region:
        return Region(self.runs.study)

    @cached_property
    def studied(self) -> Studied:
        studied = studied_region(self.runs, planned=self.covering, stated=self.stated)
        levels = dict(studied.levels)
        for response in self.responses:
            for column, own in levels.items():
                if len(shared := np.intersect1d(own, self.points_of(response)[:, column])):
                    levels[column] = shared
        return replace(studied, levels=levels)

    def points_of(self, response: str) -> Array:
        return self.all_runs.points[self.responses[response].data.rows]

    def acting_on(self, response: str) -> list[str]:
        """The factors that a prediction cannot do without: those with a clear effect, or those of the one model."""
        if response in self.exact:
            return [name for name in self.factors if name in self.exact[response].depends_on]
        found = self.responses[response]
        named = {name for term in (found.terms if self.one_model else found.verdict.clear) for name in term}
        return [name for name, factor in self.factors.items() if name in named or factor.mixture]

    def on_predicted_scale(self, response: str, wanted: Response) -> Response:
        """Successes are predicted as a share of the trials, so limits above 1 are counts and are divided by them."""
        given = {key: value for key in ("low", "high", "target") if (value := getattr(wanted, key)) is not None}
        if (found := self.responses.get(response)) is None:
            return wanted
        family, results = found.fit.distribution, found.data.results
        if family.link != "logit" or family.mean_factor > 1 or max(given.values(), default=0) <= 1:
            return wanted
        trials = np.unique(1 if results.trials is None else results.trials)
        if len(trials) > 1 or max(given.values()) > trials[0]:
            raise DoeplanError(
                f"{response} is predicted as a share. Give its limits and target from 0 to 1, as in 0.9."
            )
        return wanted.model_copy(update={key: value / float(trials[0]) for key, value in given.items()})

    def shown(self, point: Array, leaving: tuple[str, ...] = ()) -> Shown:
        """Without the factors in `leaving`, and those that are NaN."""
        settings = zip(self.factors.items(), point.tolist(), strict=True)
        return {n: factor.shown(value) for (n, factor), value in settings if n not in leaving and not math.isnan(value)}

    def heading(self, name: str) -> str:
        """A factor's or response's name with its unit."""
        unit = (self.factors.get(name) or self.runs.study.responses[name]).unit
        return f"{name} ({unit})" if unit else name


def _widened(predictor: Predictor, source: str, variance: float) -> Predictor:
    """With one more source of variation in a future run."""
    fit = predictor.fit
    if not variance:
        return predictor
    return Predictor(
        replace(fit, variance_components={**fit.variance_components, source: variance}), predictor.level_noise
    )


def on_levels(fit: Fit, factors: Mapping[str, Factor]) -> Fit:
    """Puts a fit that lacks some labels on all of them. Those that it lacks get no effect, so the sums stay zero."""
    fit = in_plain_products(fit)
    if fit.model.factors == factors:
        return fit
    changes: dict[str, Array] = {}
    for name, own in fit.model.factors.items():
        if own.categorical and own.levels != factors[name].levels:
            places = {level: place for place, level in enumerate(factors[name].levels)}
            effects = np.zeros((len(places), own.width))
            effects[[places[level] for level in own.levels]] = contrasts(len(own.levels))
            changes[name] = effects[:-1]
    model = Model(factors, fit.model.terms)
    blocks = [
        reduce(_kronecker, (changes[name] if name in changes else np.eye(factors[name].width) for name in term))
        if changes.keys() & term
        else where.stop - where.start
        for term, where in model.slices.items()
    ]
    change = block_diagonal([int(model.intercept), *blocks, len(fit.coefficients) - fit.model.width])
    covariance = through(fit.covariance, change)
    error = fit.variance_error and fit.variance_error.through(change)
    coefficients = change @ fit.coefficients
    return replace(fit, model=model, coefficients=coefficients, covariance=covariance, variance_error=error)


def _kronecker(first: Array, second: Array) -> Array:
    return np.asarray(np.kron(first, second))
