"""A hierarchical prior on a surface, and the posterior mean and covariance of its coefficients.

Given its variances the model is Gaussian, so the coefficients are integrated out exactly. The logs of the variances are
sums of a few parameters, which carry the sparsity, hierarchy and heredity that Li, Sudarsanam and Frey (2006) counted
in published experiments. Those parameters are averaged over by Langevin dynamics, and whether a factor is idle
altogether (Box and Meyer 1993) by Metropolis steps. The random numbers are fixed, so the answer is repeatable.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import betaln, expit

from analysis.prediction.basis import Basis
from studyspec.arrays import Array, BoolArray


class Spread(NamedTuple):
    """The prior of a part of a log variance, where the results have variance 1. benchmarks/predictor.py set them.

    It is normal down to `knee` SDs, and below that has a long tail towards no variance at all.
    """

    centre: float
    sd: float
    knee: float = -1.5


SIGNAL = Spread(0.0, 0.7)  # of one factor alone
CROWDING = 0.75  # the power of the number of factors by which that falls
NOISE = Spread(-2.2, 1.25, -1.0)
GROUP = Spread(-0.5, 1.9)  # of blocks or a random term, against the noise
RELEVANCE = Spread(0.0, 0.6, 0.0)  # each factor's, which all its terms inherit
SPARSITY = 0.5  # how far the factors' relevances move together
HEREDITY = 1.9  # the power of its factors' mean relevance that a product inherits
PRODUCT = Spread(-2.6, 0.6)
CURVATURE = Spread(-1.6, 0.6)
OWN_CURVATURE = Spread(0.0, 0.6)  # each factor's
HIGHER_DEGREE = Spread(-2.9, 0.7)  # for each degree past the second
OWN_SLOPE, OWN_PRODUCT = 0.5, 2.0  # the SD of what a single term adds
SAME_WAY = Spread(0.0, 1.0)  # of all squares together, which near a top or a bottom bend alike
OTHER_SCALE = Spread(-4.4, 1.0)  # of the square of the surface
IDLE = -10.0  # what an idle factor takes off the log variance of its terms
IDLE_ODDS = (0.4, 2.0)  # of the beta prior on the share of idle factors
BARE_ODDS = -2.0  # ln of the odds beside those, that no product or power acts but the clear ones
TAIL = 2.2  # by how many times the SD grows below a knee

MOST_CHAINS, WORK = 12, 4e6  # fewer chains where one step takes more multiplications than this
ROUND, WARM_ROUNDS, MOST_WARM_ROUNDS, KEPT_ROUNDS = 5, 3, 12, 6
STEP, LONGEST_PULL = 0.6, 4.0
WILDEST = 3.0  # the most that a draw's noise counts for, in medians
LEAST_NOISE = 1e-10


@dataclass(frozen=True, kw_only=True, eq=False)
class Regression:
    """Results of variance about 1 on the basis functions and then on random terms, with fixed effects taken out."""

    columns: Array
    results: Array
    spare: int  # further rows, which were reduced to zeros
    groups: tuple[int, ...]  # the number of columns of each random term
    least_noise: float  # the variance that the family itself demands
    first_noise: float  # where the sampler starts


@dataclass(frozen=True, kw_only=True, eq=False)
class Posterior:
    mean: Array
    covariance: Array
    noise: float
    groups: Array  # each random term's mean SD, squared: with few groups, the mean variance follows the prior's tail
    df: float  # the rows that are left to measure the noise by


class Prior:
    """Maps standard normal parameters to log variances: of each term, each random term, two ties, and the noise."""

    def __init__(self, basis: Basis, clear: BoolArray, data: Regression) -> None:
        powers, n_groups = basis.powers, len(data.groups)
        degree, order = powers.sum(axis=1), (powers > 0).sum(axis=1)
        rows = len(powers) + n_groups + 3
        terms, groups = slice(len(powers)), slice(len(powers), -3)
        centres, loadings, knees = np.zeros(rows), list[Array](), list[float]()

        def add(spread: Spread, where: slice | int | list[int], weights: Array) -> None:
            """One parameter for each column of `weights`, which has a row for each variance at `where`."""
            columns = np.zeros((rows, weights.shape[1]))
            columns[where] = weights
            centres[:] += spread.centre * columns.sum(axis=1)
            loadings.append(spread.sd * columns)
            knees.extend([spread.knee] * columns.shape[1])

        # A clear term is as likely to be large as a main effect is.
        one, doubtful = np.ones((1, 1)), ~clear[:, None] * 1.0
        add(RELEVANCE, terms, (powers > 0) * (np.where(clear, 1, np.minimum(order, HEREDITY)) / order)[:, None])
        add(SIGNAL._replace(centre=SIGNAL.centre - CROWDING * np.log(powers.any(axis=0).sum())), terms, one)
        add(PRODUCT, terms, (order > 1)[:, None] * doubtful)
        add(CURVATURE, terms, ((order == 1) & (degree > 1))[:, None] * doubtful)
        add(OWN_CURVATURE, terms, (np.maximum(powers - 1, 0) * 1.0)[:, (powers > 1).any(axis=0)])
        add(HIGHER_DEGREE, terms, (np.maximum(degree - 2, 0) + np.maximum(order - 2, 0) / 4)[:, None] * doubtful)
        add(GROUP, groups, np.eye(n_groups))
        add(SAME_WAY, -3, one)
        add(OTHER_SCALE, -2, one)
        if data.least_noise:  # then the last variance is the scatter beyond the family's own
            centres[groups] += np.log(data.least_noise)
            centres[-1] += np.log(data.least_noise) / 2
        add(NOISE, -1 if data.least_noise else [*range(groups.start, rows - 3), -1], one)
        self.knees = np.array(knees)  # a single term's own part has none
        own = np.where(clear | (degree == 1), OWN_SLOPE, np.where((order == 2) & (degree == 2), OWN_PRODUCT, 0))
        add(Spread(0, 1), terms, np.diag(own)[:, own > 0])
        self.centres, self.loadings = centres, np.hstack(loadings)
        self.mixing = np.eye(self.loadings.shape[1] + 1, self.loadings.shape[1])
        self.mixing[-1, : powers.shape[1]] = SPARSITY
        self.noise = len(self.knees) - 1
        # What may be idle altogether: each factor that has no clear term, and all that is past a degree.
        members = np.column_stack(
            [powers[:, ~powers[clear].any(axis=0)] > 0, (degree[:, None] > [1, 2]) & ~clear[:, None]]
        )
        self.switches = IDLE * np.pad(members[:, members.any(axis=0)].T, [(0, 0), (0, n_groups + 3)])
        self.log_odds = BARE_ODDS * (np.arange(members.shape[1]) == members.shape[1] - 2)[members.any(axis=0)]

    def at(self, parameters: Array) -> tuple[Array, Array]:
        """The log variances for each row of parameters, and the slope of each part."""
        parts = parameters @ self.mixing
        slopes, skewed = np.ones_like(parts), parts[:, : len(self.knees)]
        below = -3 * (skewed - self.knees)
        slopes[:, : len(self.knees)] += TAIL * expit(below)
        skewed -= TAIL * np.logaddexp(0, below) / 3
        return np.minimum(self.centres + parts @ self.loadings.T, 6), slopes


class _Draws(NamedTuple):
    """Each chain's Gaussian posterior at its present variances."""

    variances: Array  # of each column
    ties: Array  # columns by 2: directions in which the coefficients move together
    precision: Array  # of the rows
    means: Array
    noise: Array
    df: Array
    scales: Array  # as `Prior.at` lists them


class _Sampler:
    def __init__(self, basis: Basis, clear: BoolArray, data: Regression) -> None:
        self.basis, self.data, self.prior = basis, data, Prior(basis, clear, data)
        self.widths = np.r_[basis.widths, data.groups].astype(np.int64)
        self.starts = self.widths.cumsum() - self.widths
        degree, order = basis.powers.sum(axis=1), (basis.powers > 0).sum(axis=1)
        self.square_terms = np.flatnonzero((degree == 2) & (order == 1))
        self.second_order = ((degree <= 2) | clear).repeat(basis.widths)
        self.bends = bool((degree > 1).any())
        self.square = np.zeros(data.columns.shape[1])
        self.rng = np.random.default_rng(0)
        chains = int(np.clip(WORK // max(len(data.results) * data.columns.size, 1), 1, MOST_CHAINS))
        self.parameters = 0.7 * self.rng.standard_normal((chains, len(self.prior.mixing)))
        lower = min(np.log(max(data.first_noise, LEAST_NOISE)) - NOISE.centre, 0) / NOISE.sd
        self.parameters[:, self.prior.noise] = max(lower, (lower + TAIL * NOISE.knee) / (1 + TAIL))
        self.kick = self.rng.standard_normal(self.parameters.shape)
        self.idle = np.zeros((chains, len(self.prior.switches)), dtype=bool)
        self.turns = count()

    def round(self) -> Iterator[_Draws]:
        """The steps of Leimkuhler and Matthews (2013), in the metric of the Fisher information at their start."""
        prior = self.prior
        for step in range(ROUND):
            log_variances, slopes = prior.at(self.parameters)
            if step % 2 == 0:
                self._switch(log_variances)
            draws, gradient, information = self._solve(np.exp(log_variances + self.idle @ prior.switches))
            if not step:
                loadings = prior.loadings * np.sqrt(information.mean(axis=0))[:, None]
                steepness = np.sqrt(np.square(slopes).mean(axis=0))
                loadings = (loadings * steepness) @ prior.mixing.T
                root = np.linalg.inv(np.linalg.cholesky(loadings.T @ loadings + np.eye(len(prior.mixing))))
            pull = ((gradient @ prior.loadings * slopes) @ prior.mixing.T - self.parameters) @ root.T
            last, self.kick = self.kick, self.rng.standard_normal(self.parameters.shape)
            move = STEP * pull.clip(-LONGEST_PULL, LONGEST_PULL) + np.sqrt(STEP / 2) * (last + self.kick)
            self.parameters = self.parameters + move @ root
            yield draws

    def refresh_square(self, means: Array) -> None:
        if self.bends:
            own = len(self.second_order)
            surface = means[:own] * self.second_order
            square, seen = self.basis.square(surface), self.data.columns[:, :own]
            fitted = seen @ surface  # the square must not just repeat, at the runs, what was fitted to them
            self.square[:own] = square - surface * (fitted @ seen @ square) / max(fitted @ fitted, 1e-300)

    def _switch(self, log_variances: Array) -> None:
        """A Metropolis step, in which each chain tries the next switch the other way."""
        chains, n_switches = self.idle.shape
        if n_switches:
            tried = (np.arange(chains)[:, None] + next(self.turns)) % n_switches == np.arange(n_switches)
            both = np.stack([self.idle, self.idle ^ tried])
            scales = np.exp(log_variances + both @ self.prior.switches).reshape(2 * chains, -1)
            log_prior = betaln(IDLE_ODDS[0] + both.sum(axis=2), IDLE_ODDS[1] + (~both).sum(axis=2))
            now, then = self.log_likelihood(scales).reshape(2, -1) + log_prior + both @ self.prior.log_odds
            self.idle = np.where((then - now > -self.rng.standard_exponential(chains))[:, None], both[1], both[0])

    def _gaussian(self, scales: Array) -> tuple[Array, Array, Array, Array]:
        """Each column's variance, the ties, the noise, and from those the covariance of the rows."""
        columns, squares = self.data.columns, self.starts[self.square_terms]
        variances = scales[:, :-3].repeat(self.widths, axis=1)
        noise = scales[:, -1] + self.data.least_noise + LEAST_NOISE
        ties = np.zeros((*variances.shape, 2))
        ties[:, squares, 0] = np.sqrt(variances[:, squares] * scales[:, [-3]])
        ties[:, :, 1] = self.square * np.sqrt(scales[:, [-2]])
        root = np.concatenate([columns * np.sqrt(variances)[:, None], columns @ ties], axis=2)
        covariance = root @ root.transpose(0, 2, 1)  # NumPy forms only half of such a product
        covariance.reshape(len(noise), -1)[:, :: len(columns) + 1] += noise[:, None]
        return variances, ties, noise, covariance

    def log_likelihood(self, scales: Array) -> Array:
        """Less what does not depend on the signal."""
        covariance, size = self._gaussian(scales)[-1], len(self.data.results)
        bordered = np.full((len(scales), size + 1, size + 1), size / LEAST_NOISE**2)
        bordered[:, :-1, :-1], bordered[:, -1, :-1] = covariance, self.data.results
        root = np.linalg.cholesky(bordered)  # whose last row is the whitened results
        pivots = root.diagonal(axis1=1, axis2=2)[:, :-1]
        return np.asarray(-np.log(pivots).sum(axis=1) - np.square(root[:, -1, :-1]).sum(axis=1) / 2)

    def _solve(self, scales: Array) -> tuple[_Draws, Array, Array]:
        """The draws, then the gradient of the marginal log-likelihood and its information, by each log variance."""
        data, columns, squares = self.data, self.data.columns, self.starts[self.square_terms]
        variances, ties, noise, covariance = self._gaussian(scales)
        tied = columns @ ties
        precision = np.array([_inverse(own) for own in covariance])
        weights, weighed_ties = precision @ data.results, precision @ tied
        scores, tie_scores = weights @ columns, (weights[:, None] @ tied)[:, 0]
        weighed = (precision.reshape(-1, len(columns)) @ columns).reshape(len(scales), *columns.shape)
        # The share of a degree of freedom that each column, tie and the noise take.
        taken, tie_taken = variances * np.einsum("crj,rj->cj", weighed, columns), (weighed_ties * tied).sum(axis=1)
        df = noise * np.trace(precision, axis1=1, axis2=2) + data.spare
        slope = variances * scores**2 - taken
        across = tie_scores[:, [0]] * scores[:, squares] - weighed_ties[:, :, 0] @ columns[:, squares]
        slope[:, squares] += across * ties[:, squares, 0]
        share = scales[:, -1] / noise
        by_noise = share * (noise * np.square(weights).sum(axis=1) - df)
        gradient = np.column_stack([self._by_term(slope), tie_scores**2 - tie_taken, by_noise]) / 2
        information = np.column_stack([self._by_term(taken * (1 + taken) / 2), tie_taken, df * share**2]) / 2
        means = variances * scores + (ties @ tie_scores[:, :, None])[..., 0]
        return _Draws(variances, ties, precision, means, noise, df, scales), gradient, information.clip(0)

    def _by_term(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts, axis=1)

    def covariance(self, draws: _Draws, weights: Array) -> Array:
        """Of the coefficients, as the weighted sum over the chains."""
        width = draws.variances.shape[1]
        cross = self.data.columns * draws.variances[:, None] + self.data.columns @ draws.ties @ draws.ties.transpose(
            0, 2, 1
        )
        ties = (draws.ties * np.sqrt(weights)[:, None, None]).transpose(1, 0, 2).reshape(width, -1)
        explained = cross.reshape(-1, width).T @ (draws.precision * weights[:, None, None] @ cross).reshape(-1, width)
        return np.asarray(np.diag(weights @ draws.variances) + ties @ ties.T - explained)


def _inverse(covariance: Array) -> Array:
    """From the Cholesky factor, which takes a third of the work of a general inverse."""
    root, failed = lapack.dpotrf(covariance.T)
    if failed:
        return np.asarray(np.linalg.inv(covariance), dtype=float)
    inverse = lapack.dtrtri(root, overwrite_c=True)[0]
    return np.asarray(inverse @ inverse.T)


def posterior(basis: Basis, clear: BoolArray, data: Regression, rounds: int = KEPT_ROUNDS) -> Posterior:
    """`clear` marks the terms that are known to act."""
    sampler, level = _Sampler(basis, clear, data), np.inf
    for done in range(1, MOST_WARM_ROUNDS + 1):
        *_, last = warming = list(sampler.round())
        sampler.refresh_square(np.mean([draws.means for draws in warming[2:]], axis=(0, 1)))
        before, level = level, np.log(last.noise).mean()
        if done >= WARM_ROUNDS and level > before - 1:  # precise results take longer to find their noise
            break
    kept = [draws for _ in range(rounds) for draws in sampler.round()]
    means, noise = np.array([draws.means for draws in kept]), np.array([draws.noise for draws in kept])
    # With few spare runs, the rare draws of a large noise would swamp the moments. Student's tails stand for them.
    weights = np.minimum(WILDEST * np.median(noise) / noise, 1) / noise.size
    mean = np.tensordot(weights / weights.sum(), means, 2)
    offsets = ((means - mean) * np.sqrt(weights)[..., None]).reshape(noise.size, -1)
    within = sum(sampler.covariance(kept[at], ROUND * weights[at]) for at in range(ROUND - 1, len(kept), ROUND))
    groups = np.array([draws.scales[:, len(basis.widths) : -3] for draws in kept])
    return Posterior(
        mean=mean,
        covariance=within + offsets.T @ offsets,
        noise=float((weights * noise).sum()),
        groups=np.sqrt(groups).mean(axis=(0, 1)) ** 2,
        df=float(np.mean([draws.df for draws in kept])),
    )
