"""One response's model: a step of its path, with the verdict that all steps share. Costly parts are lazy."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from analysis.aliasing import Aliasing, in_whole_terms
from analysis.dataset import Dataset
from analysis.fitting.fit import Fit, Fitter, TermTest
from analysis.fitting.linear.least_squares import LeastSquares
from analysis.options import Settings
from analysis.selection.criteria import Ranking
from analysis.selection.path import Step
from analysis.selection.procedure import Selection
from analysis.significance.coefficients import Coefficient, coded_coefficients, natural_coefficients
from analysis.significance.hypotheses import Hypotheses
from analysis.significance.verdict import Verdict, judge
from studyspec.aliasing import chain_name
from studyspec.arrays import Array
from studyspec.errors import DoeplanError
from studyspec.notices import Notice
from studyspec.responses import Response
from studyspec.terms import Term, parse_term


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the runs show under a selection's family, whichever search and step are taken."""

    selection: Selection

    @cached_property
    def aliasing(self) -> Aliasing:
        return Aliasing(self.selection.data, open_ended=self.selection.settings.model is None)

    @cached_property
    def hypotheses(self) -> Hypotheses:
        factors = self.selection.data.candidates.factors
        return Hypotheses(self.aliasing, [parse_term(text, factors) for text in self.selection.settings.planned or ()])

    @cached_property
    def fitter(self) -> Fitter:
        return self.selection.fitter_on(self.hypotheses.data)

    @cached_property
    def verdict(self) -> Verdict:
        return judge(self.hypotheses, self.fitter)

    def fit(self, terms: Iterable[Term]) -> Fit:
        """Of any terms that the verdict may name, less each that adds nothing to those before it."""
        return in_whole_terms(self.fitter.fit(self.fitter.data.estimable_of(terms)))


@dataclass(frozen=True, kw_only=True, eq=False)
class ChosenModel:
    """A step of the path. With `completed`, it also holds every clear effect that the step lacks."""

    evidence: Evidence
    step: int
    completed: bool = False

    def at_step(self, step: int) -> Self:
        """The bare model of that step."""
        if not 0 <= step < len(self.path):
            raise DoeplanError(
                Notice(
                    "no-such-step",
                    "The path for {response} has steps 0 to {last}, so there is no step {step}. "
                    "Give one of those as {option.step}.",
                    response=self.name,
                    last=len(self.path) - 1,
                    step=step,
                )
            )
        return self if step == self.step and not self.added else replace(self, step=step, completed=False)

    @property
    def selection(self) -> Selection:
        return self.evidence.selection

    @property
    def aliasing(self) -> Aliasing:
        return self.evidence.aliasing

    @property
    def verdict(self) -> Verdict:
        return self.evidence.verdict

    @property
    def wide_fitter(self) -> Fitter:
        """The verdict's, whose candidates hold all the terms that it may name. Use `fit_of` for a fit."""
        return self.evidence.fitter

    @cached_property
    def data(self) -> Dataset:
        """Its candidates hold all of `terms`."""
        data = self.selection.data
        further = [term for term in self.added if term not in data.candidates.slices]
        return data.with_candidates([*data.candidates.terms, *further]) if further else data

    @property
    def name(self) -> str:
        return self.selection.data.response

    @property
    def spec(self) -> Response:
        return self.selection.data.runs.study.responses[self.name]

    @property
    def settings(self) -> Settings:
        return self.selection.settings

    @property
    def distribution(self) -> str:
        return self.selection.distribution

    @cached_property
    def fitter(self) -> Fitter:
        """On `data`."""
        return self.selection.fitter if self.data is self.selection.data else self.selection.fitter_on(self.data)

    @property
    def path(self) -> list[Step]:
        return self.selection.path

    @property
    def ranking(self) -> Ranking:
        return self.selection.ranking

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """Where the runs cannot fit both, a term of the step gives way to a clear one."""
        own = self.path[self.step].terms
        if not self.completed or not (missing := [term for term in self.verdict.clear if term not in own]):
            return own
        data, forced, plain = self.wide_fitter.data, self.selection.rules.forced, self.evidence.hypotheses.fixed
        # A process factor's plain effect may lie in the step's products with the components already.
        sure = data.estimable_of([*forced, *(term for term in self.verdict.clear if term not in plain)])
        for wanted in ([*sure, *own, *missing], [*sure, *missing]):
            kept = data.estimable_of(wanted)
            terms = tuple(term for term in (*own, *missing) if term in kept)
            score = self.wide_fitter.score(terms)
            if math.isfinite(score.log_likelihood) and data.residual_df(terms) > 0:
                break
        return terms if math.isfinite(score.log_likelihood) else own

    @property
    def added(self) -> tuple[Term, ...]:
        """The clear effects that the model holds beyond its step."""
        return tuple(term for term in self.terms if term not in self.path[self.step].terms)

    @property
    def constant(self) -> bool:
        """Whether every run gave the same result."""
        results = self.selection.data.results
        return results.trials is None and not results.censored.any() and not np.ptp(results.low)

    @property
    def penalized(self) -> bool:
        return self.path[self.step].shrunk is not None

    @property
    def least_squares(self) -> bool:
        """Whether this is an ordinary least-squares fit, with an ANOVA table and exact tests."""
        return isinstance(self.fitter, LeastSquares) and not self.penalized

    @cached_property
    def fit(self) -> Fit:
        return self.fit_of(self.terms) if self.added else self.path[self.step].fitted_by(self.fitter)

    def fit_of(self, terms: Iterable[Term]) -> Fit:
        """An unpenalized fit of candidates and terms of the verdict, less each that adds nothing to those before."""
        return self.evidence.fit(terms)

    @property
    def fitted(self) -> Array:
        return self.fit.distribution.mean(self.fit.eta)

    @cached_property
    def tests(self) -> dict[str, TermTest]:
        """Type III, with no allowance for the search. A penalized fit has none."""
        return {} if self.penalized else (self.wide_fitter if self.added else self.fitter).tests(self.terms)

    @cached_property
    def coded_coefficients(self) -> dict[str, Coefficient]:
        return coded_coefficients(self.fit)

    @cached_property
    def coefficients(self) -> dict[str, Coefficient]:
        return natural_coefficients(self.fit)

    def label(self, term: Term) -> str:
        """The term's name with its alias chain, as in "A*B or C*D"."""
        return chain_name(term, self.aliasing.chains)

    @property
    def clear_aliases(self) -> list[tuple[Term, Term]]:
        """Each clear term with each other term that the runs cannot tell from it."""
        chains = ((term, chain) for chain in self.aliasing.chains for term in chain if term in self.clear_terms)
        return [(term, alias) for term, chain in chains for alias in chain if alias != term]

    @property
    def clear_terms(self) -> tuple[Term, ...]:
        return self.verdict.clear
