"""Which terms still stand at a family-wise 5% once the search is allowed for.

A false finding is a set of r idle terms that, added to the real ones, lowers the error by more than chance allows.
For any one such set the joint F test is exact, whatever search led there. So each set that could have been found
gets a share of the 5%: a union bound, as in the extended BIC of Chen and Chen (2008). The chosen model is pruned
from its weakest term until every tail of it passes.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, islice, takewhile

import numpy as np
from scipy import special

from analysis.fit import Fitter, Score, TermTest
from analysis.inference.rivals import rivals_of
from analysis.searches.path import Rules, Step
from analysis.searches.stepping import additions, removals
from analysis.tails import log_f_tail
from studyspec.arrays import Array
from studyspec.terms import Term

LEVEL = 0.05
# Shares of the level for single terms, and for sets of 2, 3, ... together. They pass 1 because a false set must pass
# as its single terms too, so the events overlap; benchmarks/verdict.py measures the rate that results.
SINGLES, SETS = 0.65, 0.7
ODDS = np.array([3, 2, 1])  # a single term is a main effect, a product of such, or another product
ENOUGH_DF = 12  # with fewer, a large model's own error is too rough to judge by, and idle terms must add to it
MOST_OVERLOOKED = 8


@dataclass(frozen=True, kw_only=True)
class Verdict:
    clear: tuple[Term, ...] = ()  # of the model's terms
    overlooked: tuple[Term, ...] = ()  # as clear, but not in the model
    contested: Mapping[Term, tuple[Term, ...]] = field(default_factory=dict)  # real, but perhaps due to these others


def judge(
    fitter: Fitter, terms: Sequence[Term], *, searched: bool, fixed: Sequence[Term] = (), level: float = LEVEL
) -> Verdict:
    """`fixed` terms are in every model and get no verdict here, as a mixture's linear terms."""
    fitter = getattr(fitter, "logs", fitter)  # an uncensored lognormal is least squares on the logarithms
    rules = Rules(forced=tuple(fixed), heredity="none")
    if not searched and _df(fitter, terms, fitter.score(terms)) >= min(len(terms), ENOUGH_DF):
        tests = calibrated_tests(fitter, terms)
        p_values = {term: tests[term.name].p_value for term in terms if term not in fixed}
        passed = holm(p_values, level)
        return Verdict(clear=tuple(term for term in terms if term in passed))
    standing = _standing(fitter, rules, terms, level)
    # Heredity, or a criterion that is harsh on few runs, can keep a real effect out; it then inflates the error too.
    further = islice(additions(fitter, rules, standing), MOST_OVERLOOKED + 1)
    *_, widest = takewhile(lambda step: (step.p_value or 0) < 4 * LEVEL, further)
    if not set(widest.terms) <= set(standing):
        standing = max(standing, _standing(fitter, rules, widest.terms, level), key=len)
    contested = _contested(fitter, standing, fixed)
    sure = [term for term in standing if term not in fixed and term not in contested]
    return Verdict(
        clear=tuple(term for term in terms if term in sure),
        overlooked=tuple(term for term in sure if term not in terms),
        contested=contested,
    )


def holm(p_values: Mapping[Term, float], level: float = LEVEL) -> set[Term]:
    """The step-down test of Holm (1979), for a model that was not chosen from the data."""
    rising = sorted((term for term, p in p_values.items() if not math.isnan(p)), key=p_values.__getitem__)
    passed = takewhile(lambda ranked: p_values[ranked[1]] * (len(rising) - ranked[0]) <= level, enumerate(rising))
    return {term for _, term in passed}


def calibrated_tests(fitter: Fitter, terms: Sequence[Term]) -> dict[str, TermTest]:
    """Likelihood-ratio tests are too eager in small samples, so those fitters offer F tests for this purpose."""
    return dict(getattr(fitter, "calibrated_tests", fitter.tests)(terms))


def _standing(fitter: Fitter, rules: Rules, terms: Sequence[Term], level: float) -> tuple[Term, ...]:
    """The largest model on the way down from `terms` in which the weakest r terms pass together, for every r."""
    path = list(removals(fitter, rules, terms))
    candidates = fitter.data.candidates.terms
    for top, step in enumerate(path[:-1]):
        if (path[top + 1].p_value or 0) <= LEVEL:
            limits = math.log(level) + log_shares(candidates, step.terms, [s.term for s in path[top + 1 :] if s.term])
            if (_joint_log_p(fitter, step, path[top + 1 :]) <= limits).all():
                return step.terms
    return path[-1].terms


def log_shares(candidates: Sequence[Term], model: Sequence[Term], weakest_first: Sequence[Term]) -> Array:
    """ln of the share of the level that goes to the set of a model's r weakest terms, for each r.

    The level is split by the size of the set, then by how many of its terms are main effects, then by how many of
    the rest have all their factors among the main effects, and last evenly among the sets of that make-up.
    The few likely sets so get as much as the many unlikely ones.
    """
    present = {term[0] for term in model if len(term) == 1}

    def kinds(terms: Sequence[Term]) -> Array:
        return np.eye(3)[[0 if len(term) == 1 else 1 if present.issuperset(term) else 2 for term in terms]]

    taken = kinds(weakest_first).cumsum(axis=0)
    offered = kinds(candidates).sum(axis=0) - kinds(model).sum(axis=0) + taken  # were the set not in the model
    sets = special.gammaln(offered + 1) - special.gammaln(taken + 1) - special.gammaln(offered - taken + 1)
    sizes, choices = taken.sum(axis=1), offered.sum(axis=1)
    splits = _splits(sizes, offered[:, 0], choices - offered[:, 0]) * _splits(sizes - taken[:, 0], *offered.T[1:])
    shares = SETS / np.maximum(sizes * (sizes - 1), 1) / splits
    shares[0] = (SINGLES + (1 - SINGLES) / choices[0]) * (taken[0] @ ODDS) / ((offered[0] > 0) @ ODDS)
    return np.asarray(np.log(shares) - sets.sum(axis=1))


def _splits(size: Array, first: Array, second: Array) -> Array:
    """In how many proportions `size` terms can be drawn from two groups of these sizes."""
    return np.asarray(np.minimum(size, first) - np.maximum(size - second, 0) + 1)


def _joint_log_p(fitter: Fitter, top: Step, smaller: Sequence[Step]) -> Array:
    """ln p for dropping from `top` to each smaller model. F is exact for least squares, and serves split plots too."""
    if calibrated := getattr(fitter, "calibrated_log_p", None):
        return np.asarray(calibrated(top.terms, [step.terms for step in smaller]))
    score, den_df = top.score, _df(fitter, top.terms, top.score)
    df = np.array([score.n_parameters - step.score.n_parameters for step in smaller])
    if score.rss is not None:
        # Rounded results can fit exactly by luck, but never hold less noise than their rounding.
        noise = max(score.rss / max(den_df, 1), fitter.data.rounding_variance, 1e-200)
        losses = np.maximum([(step.score.rss or 0) - score.rss for step in smaller], 0)
        return log_f_tail(losses / df / noise, df, den_df)
    ratio = np.maximum([2 * (score.log_likelihood - step.score.log_likelihood) for step in smaller], 0)
    log_p = log_f_tail(np.expm1(np.minimum(ratio / score.n_runs, 600)) * den_df / df, df, den_df)
    # The weakest term's own test knows whether it stands against the error of whole plots or of runs.
    log_p[0] = np.log(max(calibrated_tests(fitter, top.terms)[(smaller[0].term or Term()).name].p_value, 1e-300))
    return log_p


def _df(fitter: Fitter, terms: Sequence[Term], score: Score) -> int:
    blocks = sum(columns.shape[1] for columns in fitter.data.nuisance.values())
    width = fitter.data.candidates.with_terms(terms).width + blocks
    return score.n_runs - (round(score.n_parameters) - 1 if score.rss is not None else width)


def _contested(fitter: Fitter, standing: Sequence[Term], fixed: Sequence[Term]) -> dict[Term, tuple[Term, ...]]:
    """The terms that are no longer significant beside some partly aliased candidate."""
    contested = {}
    for term, rivals in rivals_of(fitter.data, standing).items():
        if term not in fixed:
            fitting = compress(rivals, ~np.isnan(fitter.entry(standing, rivals)))
            tests = {rival: calibrated_tests(fitter, [*standing, rival])[term.name] for rival in fitting}
            if winners := tuple(rival for rival, test in tests.items() if test.p_value > LEVEL):
                contested[term] = winners
    return contested
