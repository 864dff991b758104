"""All the figures of one design under one model. Each is worked out when it is first asked for."""

import math
from functools import cached_property

import numpy as np

from planner.evaluation.aliasing import Aliasing
from planner.evaluation.cox import CoxEffect, cox_effects
from planner.evaluation.effect import Effect, effect_of
from planner.evaluation.information import Information
from planner.evaluation.power import TermTest, term_tests
from planner.evaluation.prediction_variance import PredictionVariance
from planner.evaluation.word_lengths import WordLengths, words_of
from planner.strata import constant_factors
from studyspec.clear import Stratum
from studyspec.model import Model
from studyspec.region import Region
from studyspec.runs import Runs
from studyspec.terms import Term


class Quality:
    def __init__(self, runs: Runs, model: Model, effect: Effect, region: Region) -> None:
        self.runs = runs
        self.model = model
        self.effect = effect
        self.region = region

    @cached_property
    def information(self) -> Information:
        return Information(self.runs, self.model)

    @cached_property
    def overlap(self) -> Aliasing:
        return Aliasing(self.runs, self.model)

    @cached_property
    def words(self) -> WordLengths | None:
        return words_of(self.runs)

    @cached_property
    def tests(self) -> dict[Term, TermTest]:
        """Only for the terms that can be estimated. A component's is that of its effect along Cox's direction."""
        along = {Term.of(name): effect.test for name, effect in self.cox.items() if self.model.factors[name].mixture}
        tests = along | term_tests(self.information)
        return {term: tests[term] for term in self.model.terms if term in tests}

    @cached_property
    def cox(self) -> dict[str, CoxEffect]:
        """For a mixture whose model can be estimated in full, each factor's effect from the middle blend."""
        return cox_effects(self.information, self.region) if self.runs.study.components and self.precision else {}

    @cached_property
    def precision(self) -> PredictionVariance | None:
        return PredictionVariance(self.information, self.region) if self.information.complete else None

    @property
    def resolution(self) -> int | None:
        """None for a full factorial, which has no words, and for runs that are no orthogonal array."""
        if self.words is None and any(len(chain[1]) == 1 for chain in self.overlap.chains):
            return 2
        return self.words.resolution if self.words else None

    @property
    def error_df(self) -> int:
        return self.information.error_df

    @cached_property
    def pure_error_df(self) -> int:
        """The part of the error that comes from runs repeated in the same block and random groups."""
        runs = self.runs
        groups = [group.index for group in (*runs.fixed_blocks.values(), *runs.random_terms.values())]
        table = np.column_stack([runs.points, *groups, *([] if runs.position is None else [runs.position])])
        table = np.column_stack([table, *(np.nan_to_num(values) for values in runs.covariates.values())])
        return len(runs) - len(np.unique(table, axis=0))

    @cached_property
    def power(self) -> dict[Term, float | None]:
        """None where the term cannot be estimated, or no error is left to test it against."""
        return dict.fromkeys(self.model.terms) | {term: test.power(self.effect) for term, test in self.tests.items()}

    @cached_property
    def main_tests(self) -> dict[Term, TermTest]:
        """Under main effects alone: the analysis drops idle terms, which gives their runs back to the error."""
        main = self.model.with_terms(term for term in self.model.terms if len(term) == 1)
        return self.tests if main.terms == self.model.terms else term_tests(Information(self.runs, main))

    @cached_property
    def chance_clear(self) -> dict[Term, float]:
        """By main effect, about how often the analysis will call it clear. A mixture's get no such verdict."""
        if self.effect.is_margin or not self.model.intercept:
            return {}
        return {term: self.chance_of(test) for term, test in self.main_tests.items()}

    def chance_of(self, test: TermTest) -> float:
        """That a main effect with this test is called clear. Alone, a factor is clear whenever its test passes."""
        if len(self.model.factors) == 1:
            return test.power(self.effect) or 0
        return test.chance_clear(self.effect, self._strata)

    @cached_property
    def _strata(self) -> dict[str | None, Stratum]:
        tests = self.main_tests.values()
        constant = constant_factors(self.runs)
        own = {name: [t.den_df for t in tests if t.stratum == name] for name in (*constant, None)}
        first = next((held for held in constant.values() if held), set())
        crossed = {name for name, held in constant.items() if not held >= first}
        return {name: Stratum(len(dfs), round(min(dfs), 6), name in crossed) for name, dfs in own.items() if dfs}

    @cached_property
    def vif(self) -> dict[Term, float]:
        """Variance inflation by the other terms and the blocks; per column for a categorical term (Fox and Monette)."""
        information = self.information
        columns = information.whitened
        if self.model.intercept:
            ones = columns[:, 0]
            columns = columns - np.outer(ones, ones @ columns / (ones @ ones))
        inflation = {}
        for term in information.estimable:
            own, root = columns[:, self.model.slices[term]], information.root[self.model.slices[term]]
            inflation[term] = math.exp(np.linalg.slogdet(own.T @ own @ (root @ root.T))[1] / len(root))
        return inflation

    @property
    def d_efficiency(self) -> float:
        """det(M / n)^(1/p): 1 for an orthogonal two-level design, and 0 if the model cannot be estimated."""
        return math.exp(self.information.log_determinant / self.model.width) / len(self.runs)

    @property
    def d_ceiling(self) -> float:
        """The most that `d_efficiency` can be: sum-to-zero contrasts of s levels have a determinant of s^(2 − s)."""
        total = 0.0
        for term, where in self.model.slices.items():
            widths = [self.model.factors[name].width for name in term]
            total += (where.stop - where.start) * sum((1 - width) / width * math.log(width + 1) for width in widths)
        return math.exp(total / self.model.width)

    @property
    def a_efficiency(self) -> float:
        """p / (n·trace(M⁻¹))."""
        return self._efficiency(float((self.information.root**2).sum())) if self.precision else 0.0

    @property
    def g_efficiency(self) -> float:
        """p / (n·the largest prediction variance)."""
        return self._efficiency(self.precision.largest) if self.precision else 0.0

    @property
    def average_variance(self) -> float | None:
        return self.precision.average if self.precision else None

    def _efficiency(self, variance: float) -> float:
        return self.model.width / (len(self.runs) * variance)


def evaluate(runs: Runs, model: Model, effect_size: float | None = None) -> Quality:
    """`effect_size` is in noise SDs, and defaults to the study's."""
    return Quality(runs, model, effect_of(runs.study, effect_size), Region(runs.study))


def opened_terms(before: Quality, after: Quality) -> list[Term]:
    """Those that can now be estimated."""
    return [term for term in after.tests if term not in before.tests]


def freed_terms(before: Quality, after: Quality) -> list[Term]:
    """Those that were in an alias chain, and now are in none."""
    was, still = ({term for chain in quality.overlap.chains for term in chain} for quality in (before, after))
    return [term for term in after.tests if term in was - still]


def error_reduction(before: Quality, after: Quality) -> float:
    """The mean share by which the standard errors of the terms that could be estimated have fallen."""
    shared = [term for term in before.tests if term in after.tests]
    return sum(1 - after.tests[term].std_error / before.tests[term].std_error for term in shared) / max(len(shared), 1)
