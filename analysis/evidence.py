"""The verdict with an allowance for groups that scatter unequally, and the model in which levels are compared."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from analysis.aliasing import EstimableModel
from analysis.candidates import blending_terms
from analysis.chosen import Evidence
from analysis.fitting.fit import Fit, Fitter, plain_fitter
from analysis.fitting.linear.least_squares import LeastSquares
from analysis.significance.scatter import Scatter, groupings, retested, unequal_scatter
from analysis.significance.verdict import Verdict, judge
from studyspec.terms import Term

AMPLE_DF = 6  # idle factors are adjusted for where that leaves so many


@dataclass(frozen=True, eq=False)
class Adjustment:
    """A model in which to compare levels. `fitter` has all of its `terms` whole."""

    fitter: Fitter
    terms: tuple[Term, ...]

    @cached_property
    def fit(self) -> Fit:
        return self.fitter.fit(self.terms)

    @cached_property
    def scatter(self) -> Scatter | None:
        """By least squares only: other families tie the scatter to the mean, and random effects have their own."""
        plain = plain_fitter(self.fitter)
        if not isinstance(plain, LeastSquares) or not groupings(plain.data):
            return None
        return unequal_scatter(plain.data, self.fit if plain is self.fitter else plain.fit(self.terms))


@dataclass(frozen=True, eq=False)
class GroupEvidence(Evidence):
    """Its verdict does not pool groups that scatter unequally."""

    _adjustments: dict[frozenset[Term], Adjustment] = field(default_factory=dict, init=False)

    @cached_property
    def verdict(self) -> Verdict:
        return retested(self._pooled, self.scatter, len(self.hypotheses.terms)) if self.scatter else self._pooled

    @cached_property
    def scatter(self) -> Scatter | None:
        possible = self.hypotheses.terms and isinstance(plain_fitter(self.fitter), LeastSquares)
        return self.adjustment().scatter if possible and groupings(self.selection.data) else None

    def adjustment(self, *wanted: Term) -> Adjustment:
        """With what the verdict names, the `wanted` terms, and all main effects if there are runs to spare.

        It is not the effects model, whose search makes the noise look too small and drops a factor that is not clear.
        """
        data, verdict = self.selection.data, self._pooled
        real = [*blending_terms(data.runs), *verdict.clear, *verdict.contested, *self.selection.rules.forced]
        real += [Term.of(name) for term in real for name in term]
        mains = [term for term in data.candidates.terms if len(term) == 1]
        for others in ([*mains, *verdict.possible, *self.hypotheses.curvature], verdict.possible, ()):
            terms = dict.fromkeys([*sorted([*real, *wanted], key=len), *others])
            if data.residual_df(terms) >= AMPLE_DF:
                break
        return self.adjustment_of(terms)

    def adjustment_of(self, terms: Iterable[Term]) -> Adjustment:
        """Of these terms, less each that the runs cannot wholly estimate beside those before it."""
        terms = tuple(dict.fromkeys(terms))
        if (key := frozenset(terms)) not in self._adjustments:
            data, wide = self.selection.data, self.fitter.data.candidates
            known = key <= wide.slices.keys() and not isinstance(wide, EstimableModel)
            terms = terms if known and self.hypotheses.estimable(terms) else data.estimable_of(terms)
            fitter = self.fitter if known else self.selection.fitter_on(data.with_candidates(terms))
            self._adjustments[key] = Adjustment(fitter, terms)
        return self._adjustments[key]

    @cached_property
    def _pooled(self) -> Verdict:
        return judge(self.hypotheses, self.fitter)
