"""The averaged predictor: one fit that weighs every plausible surface by how well it explains the results.

A chosen model's own intervals are too narrow and, at its best settings, too hopeful: the search keeps the terms that
chance enlarged, and the optimizer then leans on them. A posterior is not biased by such choices (Dawid 1994).
Outside the normal family, the likelihood is replaced by its quadratic expansion at the posterior mean.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, runtime_checkable
from weakref import WeakKeyDictionary

import numpy as np

from analysis.candidates import blending_terms
from analysis.dataset import Dataset
from analysis.fitting.covariance import Covariance, completed, variances
from analysis.fitting.families.logs import Exponentiated
from analysis.fitting.fit import Capabilities, Distribution, Fit, plain_fitter
from analysis.fitting.linear.factorization import pseudo_inverse
from analysis.fitting.mixed.components import RESIDUAL
from analysis.fitting.mixed.fitter import MixedFitter
from analysis.fitting.mixed.groups import Conditional, Groups, random_terms
from analysis.fitting.normal import Normal
from analysis.prediction.basis import Basis, orthonormal_contrasts
from analysis.prediction.posterior import KEPT_ROUNDS, Regression, posterior
from analysis.response import ResponseAnalysis
from studyspec.absorbing import ModelMatrix, with_last
from studyspec.arrays import Array, BoolArray, IntArray
from studyspec.groups import compact
from studyspec.model import Model
from studyspec.span import for_products
from studyspec.terms import Term

PRIOR_DF = 4  # what the prior on the noise is worth, in runs
MOST_GROUPS = 80  # with more, a random term's variance is known well enough to be taken from the effects model
MOST_EXPANSIONS, SETTLED = 4, 0.3  # until the mean square move is this share of the noise
LONGEST_MOVE = 2.0  # of a row's log or logit from one expansion to the next
_PLAIN_FITS: WeakKeyDictionary[ResponseAnalysis, Fit] = WeakKeyDictionary()  # the checks and the predictor share them


@runtime_checkable
class Likelihood(Protocol):
    """What the average needs of a fitter that is not least squares."""

    @property
    def capabilities(self) -> Capabilities: ...

    def quadratic_at(self, eta: Array) -> tuple[Array, Array]:
        """Each row's slope and positive curvature in eta."""

    def distribution_at(self, eta: Array, n_coefficients: float) -> Distribution: ...


def averaged_fit(response: ResponseAnalysis, *, exploring: bool = False, weights: Array | None = None) -> Fit:
    """A fit for prediction: its coefficients are no estimates to test. Its residuals are the effects model's.

    It averages over all smooth surfaces, or over the candidate terms where the user named those. A factor that was
    tried at two settings only acts along a straight line, unless the fit is for `exploring` where to run next.
    Least squares takes `weights` for runs that scatter unequally, and gives the noise of a run of weight 1.
    """
    if exploring or weights is not None:
        return _averaged(response, exploring, weights)
    if response not in _PLAIN_FITS:
        _PLAIN_FITS[response] = _averaged(response, False, None)
    return _PLAIN_FITS[response]


def _averaged(response: ResponseAnalysis, exploring: bool, weights: Array | None) -> Fit:
    data, effects, fitter = response.data, response.fit, plain_fitter(response.fitter)
    clear = {*response.verdict.clear, *(alias for term, alias in response.clear_aliases if len(alias) <= len(term))}
    found = [*(blending := blending_terms(data.runs)), *response.terms, *clear]
    # With so many labels their variance is known, and need not be sampled.
    crowded = list(map(Term.of, data.candidates.with_terms(dict.fromkeys([*found, *data.candidates.terms])).crowded))
    points = data.runs.points * [Term.of(name) not in crowded for name in data.candidates.factors]
    basis = Basis.of(
        data.candidates.with_terms(term for term in data.candidates.terms if term not in crowded),
        points,
        (term for term in found if term not in crowded),
        clear.difference(crowded),
        grow=response.settings.model is None,
        bend=exploring,
    )
    if response.constant or not basis.model.terms:
        return effects
    known = np.array([term in clear for term in basis.model.terms])
    random = _random_terms(response, scaled=not isinstance(fitter, Likelihood))
    surface = _Surface(data, basis, known, crowded, random, logit=effects.distribution.link == "logit")
    if isinstance(fitter, Likelihood):
        average = _expanded(surface, fitter, _first_eta(response, [*blending, *response.verdict.clear]))
    else:
        noise = effects.variance_components.get(RESIDUAL, effects.distribution.interval.run_variance)
        weights = np.ones(len(data)) if weights is None else weights
        average = surface.average(fitter.data.results.low, weights, (noise or math.nan) * weights.mean())
    if average is None:
        return effects
    df = average.df + PRIOR_DF
    if isinstance(fitter, Likelihood):
        distribution = fitter.distribution_at(average.eta + average.shifts, len(data) - average.df + average.absorbed)
    else:
        # Not shrunk to t's variance, since the prior already draws the noise down: see benchmarks/window.py.
        distribution = normal = Normal(math.sqrt(average.noise), df)
        if fitter is not response.fitter:
            distribution = Exponentiated(normal, normal.sd**2 + sum(average.groups.values()))
    components = {**average.groups, RESIDUAL: average.noise} if average.groups else {}
    fit = replace(
        effects,
        model=surface.model,
        distribution=distribution,
        coefficients=average.coefficients,
        covariance=average.covariance,
        df=df,
        eta=average.eta,
        variance_components=components | {"block": average.new_block},
        variance_error=None,
        overdispersion=1.0,
    )
    if isinstance(fitter, Likelihood) and average.groups:
        from analysis.fitting.families.marginal.distribution import over_groups

        parts = average.groups | {"block": average.new_block}
        fit = replace(fit, variance_components=parts, df=min(df, max(effects.df, PRIOR_DF)))
        return over_groups(fit, sum(average.groups.values()), effects.df, design=surface.design.plain)
    return fit


def _first_eta(response: ResponseAnalysis, terms: list[Term]) -> Array:
    """Of a plain fit, with each group's likeliest effect."""
    fitter = response.wide_fitter
    if isinstance(fitter, MixedFitter):
        return fitter.linearized(fitter.data.estimable_of(terms)).eta
    return response.fit_of(terms).eta


@dataclass(frozen=True, eq=False)
class _RandomTerm:
    index: IntArray  # each row's group
    ratio: float  # of its variance to the noise, in the effects model


def _random_terms(response: ResponseAnalysis, scaled: bool) -> dict[str, _RandomTerm]:
    """Unless `scaled`, the rows' weights hold the residual variance. The name "block" is kept for the fixed blocks."""
    parts = response.fit.variance_components
    noise = max(parts.get(RESIDUAL, 1.0), 1e-300) if scaled else 1.0
    return {
        name if name != "block" else "random block": _RandomTerm(
            index, min(np.nan_to_num(parts.get(name, 0) / noise), 1e12)
        )
        for name, index in random_terms(response.data).items()
    }


@dataclass(frozen=True, kw_only=True, eq=False)
class _Average:
    coefficients: Array  # the model's, then the blocks'
    covariance: Covariance
    eta: Array
    shifts: Array  # what the likeliest effects of its groups add to each row
    absorbed: float  # the df that those take, where they are too many to be counted in `df`
    noise: float  # the variance of a row of weight 1
    groups: dict[str, float]
    new_block: float  # the variance of a new block about the average of those seen
    df: float


@dataclass(frozen=True, eq=False)
class _Surface:
    data: Dataset
    basis: Basis
    clear: BoolArray
    crowded: list[Term]
    random: dict[str, _RandomTerm]
    logit: bool

    @cached_property
    def model(self) -> Model:
        return self.basis.model.with_terms([*self.basis.model.terms, *self.crowded])

    @cached_property
    def groups(self) -> Groups:
        return Groups([term.index for term in self.random.values()])

    @cached_property
    def design(self) -> ModelMatrix:
        """Nothing is absorbed under random terms. Directions among the coefficients are those of its plain columns."""
        parts = [*self.model.parts(self.data.runs.points), *self.data.nuisance.values()]
        return ModelMatrix(np.hstack(parts)) if self.random else ModelMatrix.of(parts)

    @cached_property
    def nuisance(self) -> dict[str, slice]:
        """For each blocking, drift and the like, where its coefficients stand."""
        return self.data.with_candidates(self.model.terms).nuisance_slices

    def _picks(self, where: slice) -> Array:
        """The columns of the identity that pick these coefficients."""
        own = self.design.plain_at(where)
        return np.eye(self.design.plain.shape[1], own.stop - own.start, -own.start)

    @cached_property
    def blockings(self) -> dict[str, Array]:
        """Those whose shifts are drawn from a distribution, so that small blocks, even of one run, still inform."""
        few = [name for name in self.blocks if self.data.nuisance[name].shape[1] < MOST_GROUPS]
        picks = {name: self._picks(self.nuisance[name]) for name in few}
        return {name: own @ orthonormal_contrasts(own.shape[1] + 1) for name, own in picks.items()}

    @property
    def blocks(self) -> list[str]:
        return [name for name in self.nuisance if name in self.data.runs.fixed_blocks]

    @cached_property
    def pooled(self) -> dict[str, tuple[slice, IntArray]]:
        """The coefficients and each row's group, for what is drawn together by the variance that its means show.

        That is each crowded factor, and under the logit many blocks too: left free, small blocks would enlarge every
        effect, up to twice in pairs (Andersen 1973).
        """
        runs = self.data.runs
        many = [name for name in self.blocks if self.logit and name not in self.blockings]
        found = {
            name: (self.model.slices[Term.of(name)], runs.settings(name).astype(np.int64)) for (name,) in self.crowded
        }
        return found | {name: (self.nuisance[name], compact(runs.blocks[name].index)) for name in many}

    @cached_property
    def flat(self) -> Array:
        """The directions in which the coefficients have a flat prior: the constant, then the other nuisance terms.

        What is `pooled` comes last, and takes its prior from `_penalized`.
        """
        model, constant = self.basis.model, np.zeros(self.design.plain.shape[1])
        # A mixture's constant is the sum of its components.
        constant[[0] if model.intercept else [model.slices[term].start for term in blending_terms(self.data.runs)]] = 1
        free = [own for name, own in self.nuisance.items() if name not in (*self.blockings, *self.pooled)]
        return np.column_stack([constant, *map(self._picks, [*free, *(own for own, _ in self.pooled.values())])])

    def _penalized(self, table: Array, weights: Array) -> tuple[ModelMatrix, Array, float]:
        """The weighted design, rows of no result that draw the `pooled` groups together, and the df that those groups
        still take. For an absorbed grouping, a ridge in the design stands for such rows."""
        design, wheres = self.design, [where for where, _ in self.pooled.values()]
        absorbed, rows, df = design.absorbed and replace(design.absorbed, weights=weights), [table[:0]], 0.0
        if self.pooled:
            start = self.flat.shape[1] - sum(self._picks(where).shape[1] for where in wheres)
            others, roots = np.delete(table, slice(start, self.flat.shape[1]), axis=1), np.sqrt(weights)[:, None]
            others = absorbed.remainder(others) if absorbed and design.where not in wheres else others
            others, rest = np.hsplit(others, [-1])
            rest = (rest - others @ np.linalg.lstsq(others * roots, rest * roots)[0])[:, 0]
        for where, label in self.pooled.values():
            sizes = np.bincount(label, weights)
            means, width = np.bincount(label, weights * rest) / sizes, len(sizes) - 1
            noise = float(weights @ (rest - means[label]) ** 2) / max(len(label) - len(sizes), 1)
            ratio = float(np.clip((float(sizes @ means**2) / max(noise, 1e-300) - width) / sizes.sum(), 1e-3, 1e12))
            df += float(np.mean(sizes / (sizes + 1 / ratio))) * width
            if absorbed and where == design.where:
                absorbed = replace(absorbed, ridge=1 / ratio)
                continue
            own = np.zeros((width, table.shape[1]))
            root = np.linalg.cholesky(np.eye(width) + 1).T  # the last label's effect is minus the sum of the others
            own[:, start : (start := start + width)] = root / math.sqrt(ratio)
            rows.append(own)
        return replace(design, absorbed=absorbed), np.vstack(rows), df

    def average(
        self, values: Array, weights: Array, noise: float, least: float = 0.0, rounds: int = KEPT_ROUNDS
    ) -> _Average | None:
        """None if nothing is left to explain. `noise` is a first guess, and `least` its lower bound."""
        plain = self.design.plain
        conversion = np.pad(self.basis.conversion, [(0, plain.shape[1] - self.basis.model.width), (0, 0)])
        conversion = np.hstack([conversion, *self.blockings.values()])
        sampled = {name: term for name, term in self.random.items() if term.index.max() < MOST_GROUPS}
        indicators = [np.eye(term.index.max() + 1)[term.index] for term in sampled.values()]
        level, unit = values.mean(), weights.mean()
        flat = for_products(self.flat)
        table = np.column_stack([for_products(plain) @ self.flat, plain @ conversion, *indicators, values - level])
        design, prior, taken = self._penalized(table, weights / unit)
        rows = len(table) + len(prior)
        if crowd := design.absorbed:
            prior = np.vstack([prior, -math.sqrt(crowd.ridge) * with_last(crowd.coefficients(table))])
            table, rows = crowd.remainder(table), rows - (0 if crowd.ridge else crowd.shape[1])
        absorbed = [term for name, term in self.random.items() if name not in sampled]
        if absorbed:
            many, ratios = Groups([term.index for term in absorbed]), np.array([[term.ratio for term in absorbed]])
            table = many.whiten(table, weights / unit, ratios * unit)[0][0]
        else:
            table = table * np.sqrt(weights / unit)[:, None]

        fixed, table = np.hsplit(np.vstack([table, prior]), [self.flat.shape[1]])
        inverse = pseudo_inverse(fixed)  # blockings may repeat each other
        regressions, rows = inverse @ table, rows - round(float(np.einsum("ij,ji", inverse, fixed)))
        table = table - fixed @ regressions
        scale = max(float(np.square(table[:, -1]).sum()) / max(rows, 1), least / unit)
        if not rows or scale <= 1e-24 * level**2:
            return None
        table[:, -1] /= math.sqrt(scale)  # or results in a small unit would drown the other columns
        table = _reduced(table, rows)
        problem = Regression(
            columns=table[:, :-1],
            results=table[:, -1],
            spare=rows - len(table),
            groups=tuple(columns.shape[1] for columns in (*self.blockings.values(), *indicators)),
            least_noise=least / unit / scale,
            first_noise=np.nan_to_num(noise / unit / scale, nan=1.0),
        )
        found = posterior(self.basis, self.clear, problem, rounds)
        # What has a flat prior gives way to the rest, as far as their columns overlap.
        unseen = table.shape[1] - 1 - conversion.shape[1]  # the random terms' own effects
        loadings = np.pad(conversion, [(0, 0), (0, unseen)]) - self.flat @ regressions[:, :-1]
        coefficients = loadings @ found.mean * math.sqrt(scale) + self.flat @ regressions[:, -1]
        coefficients = design.completed(coefficients + level * self.flat[:, 0], values)
        own = found.noise * (flat @ (flat @ (inverse @ inverse.T)).T)
        covariance = completed(design, scale * (loadings @ found.covariance @ loadings.T + own), scale * found.noise)
        sizes = iter((found.groups * scale).tolist())
        between = {name: next(sizes) for name in self.blockings}
        between |= {
            name: _between(self.nuisance[name], coefficients, covariance, name in self.pooled)
            for name in self.blocks
            if name not in between
        }
        noise = found.noise * scale * unit
        groups = {name: next(sizes) if name in sampled else term.ratio * noise for name, term in self.random.items()}
        eta, shifts = design @ coefficients, np.zeros(len(values))
        if groups:
            given = Conditional(self.groups, weights[None] / noise, np.array([list(groups.values())]))
            shifts = given.of((weights / noise * (values - eta))[None])[0]
        return _Average(
            coefficients=coefficients,
            covariance=covariance,
            eta=eta,
            shifts=shifts,
            absorbed=taken + (float(Conditional(many, weights[None], ratios).diagonal[0] @ weights) if absorbed else 0),
            noise=noise,
            groups=groups,
            new_block=sum(size * (1 + 1 / (self.data.nuisance[name].shape[1] + 1)) for name, size in between.items()),
            df=found.df,
        )


def _between(where: slice, coefficients: Array, covariance: Covariance, pooled: bool) -> float:
    """The variance of many blocks' shifts, less what their errors explain, or with what pooling took from them."""
    shifts, errors = with_last(coefficients[where]), covariance[where, where]
    explained = errors.diagonal().sum() + variances(errors, np.ones((1, len(shifts) - 1)))[0]
    return max(float(shifts @ shifts + (explained if pooled else -explained)) / (len(shifts) - 1), 0.0)


def _reduced(table: Array, rank: int) -> Array:
    """At most `rank` rows, and no more than there are columns, that have the same cross products."""
    if len(table) > table.shape[1]:
        table = np.asarray(np.linalg.qr(table, mode="r"))
    if len(table) > rank:
        table = np.linalg.eigh(table @ table.T)[1][:, len(table) - rank :].T @ table
    return table


def _expanded(surface: _Surface, fitter: Likelihood, eta: Array) -> _Average | None:
    """Newton's method on the posterior: each step averages the weighted least-squares problem at the last mean."""

    def average_at(eta: Array, rounds: int) -> _Average | None:
        slope, weights = fitter.quadratic_at(eta)
        return surface.average(eta + slope / weights, weights, 1.0, float(fitter.capabilities.fixes_variance), rounds)

    reach = math.inf if fitter.distribution_at(eta, 0).link == "identity" else LONGEST_MOVE
    for _ in range(MOST_EXPANSIONS):
        if (rough := average_at(eta, 1)) is None:
            return None
        move = rough.eta + rough.shifts - eta
        eta = eta + move.clip(-reach, reach)
        if np.mean(fitter.quadratic_at(eta)[1] * move**2) < SETTLED * rough.noise:
            break
    return average_at(eta, KEPT_ROUNDS)
