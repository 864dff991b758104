"""Which terms still stand at a family-wise 5% once the search is allowed for.

A false finding is a set of r idle terms that, added to the real ones, lowers the error by more than chance allows.
For any one such set the joint F test is exact, whatever search led there. So each set gets a share of the 5%, and
the shares of all sets that could have been found add up to no more: a union bound, as in the extended BIC of
Chen and Chen (2008). The chosen model is pruned from its weakest term until every tail of it passes.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile

import numpy as np
from scipy import special

from analysis.fit import Fitter, Score, TermTest
from analysis.inference.rivals import rivals_of
from analysis.least_squares import LeastSquares
from analysis.searches.path import Rules, Step
from analysis.searches.stepping import additions, removals
from analysis.tails import log_f_tail
from studyspec.arrays import Array
from studyspec.terms import Term

LEVEL = 0.05
SINGLES = 0.8  # the part of LEVEL that goes to single terms; sets of 2, 3, ... share the rest
FEWEST_DF = 4  # with fewer, a full model's own error is too rough to judge by
MOST_OVERLOOKED = 8


@dataclass(frozen=True, kw_only=True)
class Verdict:
    clear: tuple[Term, ...] = ()  # of the model's terms
    overlooked: tuple[Term, ...] = ()  # as clear, but not in the model
    contested: Mapping[Term, tuple[Term, ...]] = field(default_factory=dict)  # real, but perhaps due to these others


def judge(fitter: Fitter, terms: Sequence[Term], *, searched: bool, fixed: Sequence[Term] = ()) -> Verdict:
    """`fixed` terms are in every model and get no verdict here, as a mixture's linear terms."""
    rules = Rules(forced=tuple(fixed), heredity="none")
    if not searched and _df(fitter, terms, fitter.score(terms)) >= FEWEST_DF:
        tests = calibrated_tests(fitter, terms)
        p_values = {term: tests[term.name].p_value for term in terms if term not in fixed}
        return Verdict(clear=tuple(term for term in terms if term in holm(p_values)))
    standing = _standing(fitter, rules, terms)
    # Heredity, or a criterion that is harsh on few runs, can keep a real effect out; it then inflates the error too.
    further = islice(additions(fitter, rules, standing), MOST_OVERLOOKED + 1)
    *_, widest = takewhile(lambda step: (step.p_value or 0) < 4 * LEVEL, further)
    if not set(widest.terms) <= set(standing):
        standing = max(standing, _standing(fitter, rules, widest.terms), key=len)
    contested = _contested(fitter, standing, fixed)
    sure = [term for term in standing if term not in fixed and term not in contested]
    return Verdict(
        clear=tuple(term for term in terms if term in sure),
        overlooked=tuple(term for term in sure if term not in terms),
        contested=contested,
    )


def holm(p_values: Mapping[Term, float]) -> set[Term]:
    """The step-down test of Holm (1979), for a model that was not chosen from the data."""
    rising = sorted((term for term, p in p_values.items() if not math.isnan(p)), key=p_values.__getitem__)
    passed = takewhile(lambda ranked: p_values[ranked[1]] * (len(rising) - ranked[0]) <= LEVEL, enumerate(rising))
    return {term for _, term in passed}


def calibrated_tests(fitter: Fitter, terms: Sequence[Term]) -> dict[str, TermTest]:
    """Likelihood-ratio tests are too eager in small samples, so those fitters offer F tests for this purpose."""
    return dict(getattr(fitter, "calibrated_tests", fitter.tests)(terms))


def _standing(fitter: Fitter, rules: Rules, terms: Sequence[Term]) -> tuple[Term, ...]:
    """The largest model on the way down from `terms` in which the weakest r terms pass together, for every r."""
    path = list(removals(fitter, rules, terms))
    candidates = [term for term in fitter.data.candidates.terms if term not in rules.forced]
    n_mains = sum(len(term) == 1 for term in candidates)
    others = len(candidates) - n_mains
    weight = max(1.0, others / max(n_mains, 1))  # main effects are likelier: they get at least half of the level
    # For each model, how many main effects and other terms lie outside it.
    mains = np.cumsum([0, *(len(step.term or ()) == 1 for step in path[1:])])
    rest = np.arange(len(path)) - mains
    outside = np.column_stack([n_mains - mains[-1] + mains, others - rest[-1] + rest])
    for top, step in enumerate(path[:-1]):
        if path[top + 1].p_value is not None and not path[top + 1].p_value <= LEVEL:
            continue
        sizes = np.arange(1, len(path) - top)
        shares = np.where(sizes == 1, SINGLES, (1 - SINGLES) / np.maximum(sizes * (sizes - 1), 1))
        own = (mains[top + 1 :] - mains[top]) * math.log(weight) - _log_sets(outside[top + 1 :], sizes, weight)
        if (_joint_log_p(fitter, step, path[top + 1 :]) <= np.log(LEVEL * shares) + own).all():
            return step.terms
    return path[-1].terms


def _log_sets(outside: Array, sizes: Array, weight: float) -> Array:
    """ln of the total weight of all sets of each size, drawn from so many main effects and so many other terms."""
    mains = np.arange(min(sizes.max(), outside[:, 0].max()) + 1)
    ways = _log_choose(outside[:, :1], mains) + _log_choose(outside[:, 1:], sizes[:, None] - mains)
    return np.asarray(np.logaddexp.reduce(ways + mains * math.log(weight), axis=1))


def _log_choose(total: Array, taken: Array) -> Array:
    """Minus infinity where there is no way, since gammaln is infinite from 0 down."""
    return np.asarray(special.gammaln(total + 1) - special.gammaln(taken + 1) - special.gammaln(total - taken + 1))


def _joint_log_p(fitter: Fitter, top: Step, smaller: Sequence[Step]) -> Array:
    """ln p for dropping from `top` to each smaller model. F is exact for least squares, and serves the others too."""
    score, den_df = top.score, float(_df(fitter, top.terms, top.score))
    df = np.array([score.n_parameters - step.score.n_parameters for step in smaller])
    ratio = np.maximum([2 * (score.log_likelihood - step.score.log_likelihood) for step in smaller], 0)
    if isinstance(fitter, LeastSquares):
        return log_f_tail(np.expm1(ratio / score.n_runs) * den_df / df, df, den_df)
    # The weakest term's own test knows of overdispersion and whole plots, and sets the scale for the joint ones.
    weakest = calibrated_tests(fitter, top.terms)[(smaller[0].term or Term()).name]
    with np.errstate(all="ignore"):
        if weakest.den_df is None or math.isinf(weakest.den_df):
            log_p = np.log(special.chdtrc(df, ratio))
        else:
            log_p = log_f_tail(np.expm1(ratio / score.n_runs) * den_df / df, df, den_df)
        log_p[0] = np.log(weakest.p_value)
    return np.asarray(log_p)


def _df(fitter: Fitter, terms: Sequence[Term], score: Score) -> int:
    blocks = sum(columns.shape[1] for columns in fitter.data.nuisance.values())
    width = fitter.data.candidates.with_terms(terms).width + blocks
    return score.n_runs - (round(score.n_parameters) - 1 if score.rss is not None else width)


def _contested(fitter: Fitter, standing: Sequence[Term], fixed: Sequence[Term]) -> dict[Term, tuple[Term, ...]]:
    """The terms that are no longer significant beside some partly aliased candidate."""
    contested = {}
    for term, rivals in rivals_of(fitter.data, standing).items():
        if term not in fixed:
            tests = {rival: calibrated_tests(fitter, [*standing, rival])[term.name] for rival in rivals}
            if winners := tuple(rival for rival, test in tests.items() if test.p_value > LEVEL):
                contested[term] = winners
    return contested
