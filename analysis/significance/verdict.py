"""Which effects are clear, and which only possible.

An effect is clear if either of two tests finds it. Together they call an idle term clear in at most 1 study in 20.

The planned test is Holm's (1979), in the largest standard model that the runs can estimate. It needs error degrees of
freedom, and works however many effects are real.

The search test needs none, since idle terms supply its error. A false finding is a set of idle terms that, beside the
real ones, lowers the error by more than chance allows. For one such set the joint F test is exact, whatever search led
there. So every set gets a share of the level: a union bound, as in the extended BIC of Chen and Chen (2008). A model
stands on a smaller one that does if, for every r, the r weakest of its further terms pass together at their share.

Under random terms each stratum, such as the whole plots, has its own error, its own standard model and its own sets.

An effect is possible if it is not clear, has p ≤ 0.05, and passes the same tests at a level that lets about one idle
term through in a study. The verdict depends on the table alone, and not on the search or step that the user chose.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import compress, takewhile

import numpy as np
from scipy.special import fdtrc

from analysis.fitting.fit import Fitter, plain_fitter
from analysis.fitting.likelihood.calibration import Calibration
from analysis.fitting.likelihood.models import ModelFitter
from analysis.fitting.linear.least_squares import LeastSquares, first_least
from analysis.fitting.mixed.fitter import MixedFitter
from analysis.selection.path import Rules, Step
from analysis.selection.stepping import removals
from analysis.significance.coefficients import component_p_value
from analysis.significance.hypotheses import Hypotheses
from studyspec.arrays import Array
from studyspec.multiplicity import FEWEST_DF, LEVEL, SEARCH_SHARE, planned_share
from studyspec.runs import Results
from studyspec.terms import Term

LENIENT = 1.0  # the level of a possible effect
# These only steer the search, and bear on what is missed: see benchmarks/verdict.py.
AMPLE_DF = 12  # with so many, a standard model's own tests show every effect, and no other start is needed
PROMISING = 3.0  # the F ratio at which a term of a standard model joins a start
PATIENCE = 3  # large effects hide each other, so the search goes on past this many steps that gain little
PROJECTIONS = 2  # sets of three factors to start from, where terms are partly aliased

Terms = tuple[Term, ...]


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What the runs show of each term.

    Attributes:
        clear: Effects that chance would not give. A mixture's may be a component or a process factor as a whole.
        possible: Effects with some support, and the contested ones.
        contested: Effects that look real, each with the partly aliased terms that could explain the same results.
        ambiguous: Clear effects that have an exact alias which is about as plausible.
        idle: Factors that could be tested and have no part in any of those. Their effects may still be of some size.
    """

    clear: Terms = ()
    possible: Terms = ()
    contested: Mapping[Term, Terms] = field(default_factory=dict)
    ambiguous: Terms = ()
    idle: tuple[str, ...] = ()


def judge(hypotheses: Hypotheses, fitter: Fitter) -> Verdict:
    """The verdict on `hypotheses`, by a fitter on their dataset."""
    return _Judge(hypotheses, plain_fitter(fitter)).verdict()


def holm(p_values: Mapping[Term, float], level: float = LEVEL) -> set[Term]:
    """The step-down test of Holm (1979). However high the level, no term passes with a p-value over `LEVEL`."""
    rising = sorted((term for term, p in p_values.items() if not math.isnan(p)), key=p_values.__getitem__)
    limits = (min(level / left, LEVEL) for left in range(len(rising), 0, -1))
    return set(takewhile(lambda term: p_values[term] <= next(limits), rising))


@dataclass(frozen=True, eq=False)
class _Judge:
    hypotheses: Hypotheses
    fitter: Fitter

    def verdict(self) -> Verdict:
        of = self.hypotheses
        level = LEVEL / 2 if of.fixed else LEVEL  # the other half is for a mixture's own effects
        models, likely = zip(
            *(self._pruned(top, level * (SEARCH_SHARE if self._planned else 1)) for top in self._tops()), strict=True
        )
        standing, explanations = self._best(models)
        contested = self._contested(standing, standing)
        for other in explanations:
            if self._lead(standing, other) < -math.log(LEVEL):  # a second explanation, about as good
                rivals = tuple(term for term in other if term not in standing)
                contested = {term: rivals for term in standing if term not in other} | contested
        wide, p_values = self._planned_tests(standing)
        planned = sorted(holm(p_values, level * planned_share(len(of.terms))), key=wide.index)
        contested |= self._contested(wide, planned)
        real = [term for term in (*standing, *planned) if term not in of.fixed]
        own = self._mixture_p_values([*of.fixed, *real])
        clear = {*real, *holm(own, level)}.difference(contested)
        possible = {*self._best(likely)[0], *holm(p_values, LENIENT), *contested}
        possible |= set(self._extended(tuple(term for term in of.terms if term in clear | possible)))
        return self._named(clear, (possible.difference(of.fixed) | holm(own, LENIENT)) - clear, contested)

    @cached_property
    def _standard(self) -> list[tuple[Terms, int]]:
        """The standard models that can be fitted, the largest first, with their error df."""
        fitter, found = self.fitter, []
        exact = isinstance(fitter, LeastSquares)
        for terms in self._standard_models():
            if self._whole(terms) and (
                exact or self._tested_in_strata(terms) or not np.isnan(fitter.entry(terms[:-1], terms[-1:])[0])
            ):
                found.append((terms, self._error_df(terms)))
                if found[-1][1] >= AMPLE_DF:
                    break
        return found

    def _standard_models(self) -> Iterator[Terms]:
        """Under random terms, each is followed by itself with a smaller model in any stratum that it crowds."""
        models, fitter, seen = self.hypotheses.standard_models, self.fitter, set()
        for at, terms in enumerate(models):
            for smaller in models[at:] if isinstance(fitter, MixedFitter) and self._whole(terms) else [terms]:
                if smaller != terms and isinstance(fitter, MixedFitter):
                    df = fitter.stratum_df(terms)
                    terms = tuple(term for term in terms if df[term] >= FEWEST_DF or term in smaller)
                if terms not in seen:
                    seen.add(terms)
                    yield terms

    @cached_property
    def _planned(self) -> Terms:
        """Where a likelihood has several peaks, a crowded model finds a false one, and its tests do not hold.

        If some stratum is crowded even by the main effects, the others still get their test.
        """
        fewest = AMPLE_DF if self.fitter.capabilities.multimodal else FEWEST_DF
        ample = [terms for terms, df in self._standard if df >= fewest]
        if not ample and isinstance(self.fitter, MixedFitter):
            best = max((df for _, df in self._standard), default=0)
            ample = [terms for terms, df in self._standard if df == best and self._residual_df(terms) >= 2 * fewest]
        return ample[0] if ample else ()

    def _planned_tests(self, standing: Terms) -> tuple[Terms, dict[Term, float]]:
        """The planned model with what the search found, and the p-values of its other terms."""
        terms = tuple(dict.fromkeys([*self._planned, *standing]))
        if len(terms) == len(standing) or (terms != self._planned and not self._whole(terms)):
            return terms, {}
        tests = self.fitter.calibrated_tests(terms)
        return terms, {term: tests[term.name].p_value for term in terms if term not in standing}

    def _tops(self) -> list[Terms]:
        """The models to prune: each start, grown for as long as that pays."""
        starts = {frozenset(start): start for start in self._starts()}
        return list({frozenset(top): top for top in map(self._grown, starts.values())}.values())

    @property
    def _complete(self) -> bool:
        """Whether the runs can estimate all the candidates together."""
        return [terms for terms, _ in self._standard[:1]] == self.hypotheses.standard_models[:1]

    def _starts(self) -> Iterator[Terms]:
        """A search from nothing misses effects that hide each other, so it also starts from each standard model."""
        fixed = self.hypotheses.fixed
        for terms, df in self._standard:
            if self._residual_df(terms) > 0:
                if not df and not isinstance(self.fitter, MixedFitter):  # it follows every exact result
                    continue
                tests = self.fitter.calibrated_tests(terms)
                limits = {name: fdtrc(test.df, test.den_df or 0, PROMISING) for name, test in tests.items()}
                weak = {name for name, test in tests.items() if test.p_value > max(LEVEL, limits[name])}
                terms = tuple(term for term in terms if term in fixed or term.name not in weak)
            yield terms
        if not self._standard or self._standard[0][1] < AMPLE_DF:
            yield fixed
        if isinstance(self.fitter, LeastSquares) and not self._complete:
            yield from filter(self._whole, self._best_projections(self.fitter))
        elif not self._complete or self.fitter.capabilities.resists_outliers:
            yield self._proposed_by_ranks()

    def _best_projections(self, fitter: LeastSquares) -> list[Terms]:
        """The whole models in three factors that fit best (Box and Meyer 1993). An idle product can resemble several
        real terms at once, and so lead astray every search that goes by single terms."""
        fixed, models = self.hypotheses.fixed, self.hypotheses.projections
        log_p = fitter.joint_entry(fixed, models) if models else np.empty(0)
        return [(*fixed, *models[at]) for at in np.argsort(log_p.round(7), kind="stable")[:PROJECTIONS].tolist()]

    def _proposed_by_ranks(self) -> Terms:
        """What least squares finds in the ranks. It can afford a wide search, and unlike a robust fit it never takes
        a whole corner for outliers."""
        data = self.fitter.data
        ranks = Results.exact(np.searchsorted(np.sort(data.rough_results), data.rough_results).astype(float))
        ranked = _Judge(
            self.hypotheses, LeastSquares(replace(data, runs=replace(data.runs, results={data.response: ranks})))
        )
        terms = ranked._best([ranked._pruned(top, LEVEL)[1] for top in ranked._tops()])[0]
        return terms if math.isfinite(self.fitter.score(terms).aicc) else self.hypotheses.fixed

    def _grown(self, start: Terms) -> Terms:
        """Adds the strongest term again and again, and keeps the steps up to the last that gained.

        A plain likelihood ratio gains at almost every step of a crowded model, and would lead on until no run is left.
        """
        exact = isinstance(self.fitter, LeastSquares | MixedFitter)
        terms = kept = start
        while len(terms) - len(kept) <= PATIENCE and (found := self._strongest(terms)):
            terms = (*terms, found[0])
            if found[1] <= math.log(LEVEL) and (exact or self._log_p(terms, terms[:-1]) <= math.log(LEVEL)):
                kept = terms
        return kept

    def _extended(self, named: Terms) -> Terms:
        """With each further term that is possible beside them, once their own effects are out of the error."""
        terms = (*self.hypotheses.fixed, *named)
        while self._whole(terms) and (found := self._strongest(terms)) and found[1] <= math.log(LEVEL):
            wider = (*terms, found[0])
            log_p = self._log_p(wider, terms)
            if not log_p <= min(math.log(LEVEL), math.log(LENIENT) + self._log_shares(wider, wider[-1:])[0]):
                break
            terms = wider
        return terms

    def _log_p(self, terms: Terms, smaller: Terms) -> float:
        """ln of the calibrated p-value for what `terms` add to a smaller model."""
        step = Step(action="start", term=None, terms=smaller, score=self.fitter.score(smaller))
        return float(self.fitter.calibrated_log_p(terms, [step])[0])

    def _strongest(self, terms: Terms) -> tuple[Term, float] | None:
        """The further term with the least p-value for its weight, and ln p."""
        outside, log_weights = self.hypotheses.beside(terms)
        log_p = self.fitter.entry(terms, outside) if outside else np.empty(0)
        found = first_least(log_p - log_weights, np.arange(len(outside)))
        return found and (outside[found[0]], float(log_p[found[0]]))

    def _pruned(self, top: Terms, level: float) -> tuple[Terms, Terms]:
        """The largest model on the way down from `top` that stands at `level`, and that at the level `LENIENT`.

        Each stratum is pruned in turn, beside what is still likely in the others.
        """
        gone: set[Term] = set()
        for stratum in self.hypotheses.strata:
            others = tuple(term for term in top if term not in stratum)
            standing, top = self._pruned_beside(others, top, level)
            gone.update(term for term in top if term not in standing)
        return tuple(term for term in top if term not in gone), top

    def _pruned_beside(self, others: Terms, top: Terms, level: float) -> tuple[Terms, Terms]:
        path = list(removals(self.fitter, Rules(forced=others, heredity="none"), top))
        dropped = [step.term for step in path if step.term]
        standing = likely = len(path) - 1
        for at in reversed(range(len(dropped))):
            if (path[at + 1].p_value or 0) <= LEVEL:
                terms = (*path[-1].terms, *reversed(dropped[at:]))
                log_p = self.fitter.calibrated_log_p(terms, path[at + 1 : standing + 1])
                adjusted = log_p - self._log_shares(terms, dropped[at:standing])
                if log_p[0] <= math.log(LEVEL) and adjusted[: likely - at].max() <= math.log(LENIENT):
                    likely = at
                    standing = at if adjusted.max() <= math.log(level) else standing
        return path[standing].terms, path[likely].terms

    def _log_shares(self, model: Terms, weakest_first: Sequence[Term]) -> Array:
        spare_df: float = self._residual_df(model)
        if isinstance(self.fitter, MixedFitter):
            spare_df = self.fitter.stratum_df(model)[weakest_first[0]]
        return self.hypotheses.log_shares(model, weakest_first, spare_df)

    def _best(self, models: Sequence[Terms]) -> tuple[Terms, list[Terms]]:
        """The best of these models in each stratum, put together; and that with any one stratum as another has it."""
        strata = self.hypotheses.strata

        def varied(best: Terms, stratum: frozenset[Term]) -> list[Terms]:
            if len(strata) == 1:
                return list(models)
            rest = [term for term in best if term not in stratum]
            joined = dict.fromkeys((*rest, *(term for term in model if term in stratum)) for model in models)
            return [terms for terms in joined if set(terms) == set(best) or self._whole(terms)] or [best]

        best = models[0]
        for stratum in strata:
            best = reduce(self._better, varied(best, stratum))
        return best, [other for stratum in strata for other in varied(best, stratum)]

    def _better(self, first: Terms, second: Terms) -> Terms:
        return first if self._lead(first, second) >= 0 else second

    def _lead(self, first: Terms, second: Terms) -> float:
        """ln of how much more the first of two standing models adds to their common part. One that holds the other
        is infinitely ahead."""
        common = tuple(term for term in first if term in second)
        if len(common) == min(len(first), len(second)):
            return math.inf if len(first) >= len(second) else -math.inf
        core = self.fitter.score(common)

        def adjusted(terms: Terms) -> float:
            """By likelihood, since a test against pure error would not count a model's lack of fit against it."""
            own = self.fitter.score(terms)
            ratio, df = 2 * (own.log_likelihood - core.log_likelihood), round(own.n_parameters - core.n_parameters)
            if isinstance(self.fitter, MixedFitter):  # each term by the error of its own stratum
                log_p = self._log_p(terms, common)
            else:
                width = own.n_runs - self._residual_df(terms)
                log_p = Calibration(own.n_runs, width).log_p(np.array([ratio]), np.array([df]))[0]
            return round(float(log_p - self._log_shares(terms, [t for t in terms if t not in common])[-1]), 7)

        return adjusted(second) - adjusted(first)

    def _contested(self, model: Terms, terms: Sequence[Term]) -> dict[Term, Terms]:
        """Those of the model's `terms` that are no longer significant beside some partly aliased term."""
        contested = {}
        for term, rivals in self.hypotheses.rivals(model, terms).items():
            fitting = compress(rivals, ~np.isnan(self.fitter.entry(model, rivals)))
            tests = {rival: self.fitter.calibrated_tests([*model, rival])[term.name] for rival in fitting}
            if winners := tuple(rival for rival, test in tests.items() if test.p_value > LEVEL):
                contested[term] = winners
        return contested

    def _mixture_p_values(self, model: Sequence[Term]) -> dict[Term, float]:
        """A Scheffé model has no term for the effect of a component, or of a process factor over all blends."""
        data, p_values = self.fitter.data, {}
        fit = self.fitter.fit(model) if self.hypotheses.fixed else None
        for term in self.hypotheses.fixed:
            if fit and data.candidates.factors[term[0]].mixture:
                p_values[term] = component_p_value(data, fit, term[0])
            else:
                plain = [other for other in model if other == term or term[0] not in other]
                p_values[term] = self.fitter.calibrated_tests(plain)[term.name].p_value
        return p_values

    def _named(self, clear: set[Term], possible: set[Term], contested: Mapping[Term, Terms]) -> Verdict:
        """Each alias chain goes by its most plausible member. Curvature that no factor owns is left to the checks."""
        of = self.hypotheses
        names = of.names([*clear, *possible], sure=clear)
        rivals = {names[term]: terms for term, terms in contested.items() if term in names}
        sure, doubtful = (tuple(name for term, name in names.items() if term in own) for own in (clear, possible))
        seen = {name for term in (*names, *sum(rivals.values(), ())) for alias in of.chain(term) for name in alias}
        return Verdict(
            clear=sure,
            possible=doubtful,
            contested=rivals,
            ambiguous=tuple(term for term in sure if of.has_equal_alias(term, sure)),
            idle=tuple(name for name in self._tested() if name not in seen),
        )

    def _tested(self) -> list[str]:
        """The factors, less those whose effect is lost to the blocks or to too few groups."""
        of = self.hypotheses
        mains = [term for term in of.terms if len(term) == 1]
        if isinstance(self.fitter, MixedFitter):
            lost = self.fitter.untestable(of.fixed)
            mains = [term for term in mains if term not in lost]
        tested = {alias[0] for term in (*of.fixed, *mains) for alias in of.chain(term) if len(alias) == 1}
        return [name for name in self.fitter.data.candidates.factors if name in tested]

    def _tested_in_strata(self, terms: Terms) -> bool:
        """Whether the model has a fit with random terms, though some stratum may have no error left."""
        mixed = isinstance(self.fitter, MixedFitter) and self._residual_df(terms) > 0
        return mixed and math.isfinite(self.fitter.score(terms).log_likelihood)

    def _error_df(self, terms: Terms) -> int:
        """Of the stratum that has the fewest. Censored results and extra zeros give less than one each."""
        if isinstance(self.fitter, MixedFitter) and terms:
            return round(min(self.fitter.stratum_df(terms).values()))
        return round(self.fitter.error_df(terms)) if isinstance(self.fitter, ModelFitter) else self._residual_df(terms)

    def _residual_df(self, terms: Terms) -> int:
        return self.fitter.data.residual_df(terms)

    def _whole(self, terms: Terms) -> bool:
        return len(self.fitter.data.columns(terms)) <= len(self.fitter.data) and self.hypotheses.estimable(terms)
