"""The further inference and checks that apply to one response's model. Each is None or empty where it does not."""

import math
from dataclasses import dataclass
from functools import cached_property

from analysis.candidates import blending_terms, process_terms
from analysis.chosen import ChosenModel, Evidence
from analysis.dataset import RUN_ORDER
from analysis.diagnostics import residuals
from analysis.evidence import GroupEvidence
from analysis.fitting.families.advice import family_advice
from analysis.fitting.fit import Fit
from analysis.fitting.linear.least_squares import LeastSquares
from analysis.significance import anova
from analysis.significance.comparisons import Comparisons, compare_levels
from analysis.significance.covariates import CovariateEffect, covariate_effects
from analysis.significance.lenth import Lenth, lenth
from studyspec.errors import DoeplanError
from studyspec.multiplicity import LEVEL
from studyspec.notices import Text
from studyspec.terms import Term

ALARM = 0.01  # for the checks that every analysis runs, which at 5% would often raise a false one
SECOND_LOOK = 0.002  # for a far-out run that only the model of all candidates shows
SPARE_RUNS = 4
AMPLE_DF = 30
HIGH_VIF = 10


def has_clear_drift(evidence: Evidence) -> bool:
    """Whether the results drift over a known run order.

    It is sought beside the largest standard model, and beside the main effects and the clear terms, which leaves more
    df. So neither a real effect that follows the run order passes for a drift, nor do many real effects hide one.
    """
    data, hypotheses = evidence.selection.data, evidence.hypotheses
    if not data.runs.order_known or not hypotheses.terms:
        return False
    mains = [*hypotheses.fixed, *(term for term in hypotheses.terms if len(term) == 1)]
    crowded = len(data) - data.candidates.width < AMPLE_DF  # else a real effect is clear, or small beside the drift
    for terms in (
        *hypotheses.standard_models[: int(crowded)],
        [*mains, *evidence.verdict.clear, *evidence.verdict.contested],
    ):
        try:
            fit = evidence.fit(terms) if len(hypotheses.data.columns(terms)) < len(data) - 2 else None
        except DoeplanError:  # a family may have no fit with so many terms
            continue
        found = fit and residuals.drift(data.with_candidates(fit.model.terms), fit)
        if found and found.p_value < ALARM / 2:
            return True
    return False


@dataclass(frozen=True, eq=False)
class Checks:
    of: ChosenModel
    groups: GroupEvidence

    @cached_property
    def variation(self) -> anova.Variation | None:
        return anova.variation(self.of.data, self.of.fit) if isinstance(self.of.fitter, LeastSquares) else None

    @cached_property
    def lack_of_fit(self) -> anova.LackOfFit | None:
        return anova.lack_of_fit(self.of.data, self.of.fit) if self.of.least_squares else None

    @cached_property
    def family_advice(self) -> list[Text]:
        """Which family to use in place of the normal, where nobody named one."""
        of = self.of
        if of.distribution != "normal" or of.settings.distribution or of.spec.distribution or of.fit.score.rss == 0:
            return []
        return family_advice(of.data, of.fit)

    @cached_property
    def curvature(self) -> anova.Curvature | None:
        squares = self.of.aliasing.squares
        return anova.curvature(self.of.wide_fitter, squares, self.of.terms) if squares else None

    @cached_property
    def curved(self) -> anova.Curvature | None:
        """The curvature, if it is clear: by its own test, or by that beside the real effects, which has more df."""
        if self.curvature is None or self.curvature.test.p_value < ALARM:
            return self.curvature
        fitter, square, verdict = self.of.wide_fitter, self.of.evidence.hypotheses.curvature[0], self.of.verdict
        wanted = [*blending_terms(fitter.data.runs), square, *verdict.clear, *verdict.contested]
        tests = fitter.calibrated_tests(fitter.data.estimable_of(wanted))
        return self.curvature if square.name in tests and tests[square.name].p_value < ALARM else None

    @property
    def curvature_possible(self) -> bool:
        return bool(self.curvature and not self.curved and self.curvature.test.p_value < LEVEL)

    @property
    def confounded(self) -> list[Term]:
        """The candidates that are lost to the mean or the blocks."""
        return self.of.aliasing.confounded

    @property
    def unestimated(self) -> list[Term]:
        """The other candidates that a search from the full model had to leave out, exact aliases aside."""
        of = self.of
        if of.settings.select not in ("none", "backward"):
            return []
        full = set(of.path[0].terms)
        known = {*full, *self.confounded}.union(*(chain for chain in of.aliasing.chains if full & set(chain)))
        return [term for term in of.data.candidates.terms if term not in known]

    @property
    def collinear(self) -> list[str]:
        """The coded columns whose variance the others inflate over `HIGH_VIF` times."""
        return [] if self.of.penalized else [name for name, factor in self.vif.items() if factor > HIGH_VIF]

    @property
    def too_few_runs(self) -> bool:
        """Whether the criterion had no two models to compare."""
        of = self.of
        if of.settings.select == "none" or of.settings.criterion == "p" or of.penalized or of.added:
            return False
        judged = sum(math.isfinite(step.score.aicc) for step in of.path)
        return judged <= 1 and bool(of.data.candidates.terms) and of.fit.score.rss != 0

    @property
    def lacks_fit(self) -> bool:
        """Beyond what curvature explains."""
        return bool(self.lack_of_fit and self.lack_of_fit.test.p_value < ALARM and not self.curved)

    @cached_property
    def complete_fit(self) -> Fit:
        """An unpenalized fit with every effect that is known to be real, curvature too. Faults are sought in it,
        so that a missing effect is not taken for an outlier or a drift."""
        of, verdict = self.of, self.of.verdict
        thinned = of.penalized or self.overfitted or of.fit.df <= 0
        real = [*verdict.clear, *(of.evidence.hypotheses.curvature if self.curved else ())]
        if not thinned and set(real) <= set(of.terms):
            return of.fit
        terms = [*blending_terms(of.data.runs), *real, *(self.earned if thinned else of.terms)]
        return of.fit_of(terms)

    @property
    def overfitted(self) -> bool:
        """Whether the search spent so many of the spare runs on doubtful terms that the noise looks too small."""
        doubtful = len(self.of.terms) - len(self.earned)
        searched = self.of.settings.select != "none" and not self.of.penalized
        return searched and doubtful > max(1, (len(self.of.data) - self.of.fit.score.n_parameters) / 4)

    @cached_property
    def earned(self) -> list[Term]:
        """The model's terms that are forced, real, or the parents of such."""
        standing = {*self.of.selection.rules.forced, *self.of.verdict.clear, *self.of.verdict.contested}
        kept = standing.union(*(term.parents for term in standing), self.of.aliasing.squares)
        # A process factor's plain effect takes a product with each component.
        process = {term[0] for term in process_terms(self.of.data) if term in standing}
        return [term for term in self.of.terms if term in kept or process.intersection(term)]

    @cached_property
    def outliers(self) -> list[residuals.UnusualRun]:
        """The runs that lie further out than chance explains. One flag R in twenty is to be expected."""
        if self.of.fitter.capabilities.resists_outliers:
            return []
        found, scatter = self._far_out(self.outlier_fit), self.groups.scatter
        return [run for run in found if not (scatter and scatter.explains(run.index, ALARM))]

    @cached_property
    def outlier_fit(self) -> Fit:
        """A wild result can keep real effects out of the model, and then hide among them. So where the complete fit
        shows none, it is sought under all the candidates, if they leave enough runs to judge it by."""
        of = self.of
        spare = of.data.residual_df(of.data.candidates.terms)
        if spare < SPARE_RUNS or not isinstance(of.fitter, LeastSquares) or self._far_out(self.complete_fit):
            return self.complete_fit
        if set(self.complete_fit.model.terms) >= {*of.data.candidates.terms, *of.evidence.hypotheses.curvature}:
            return self.complete_fit
        full = of.fit_of([*of.data.candidates.terms, *of.evidence.hypotheses.curvature])
        return full if self._far_out(full, SECOND_LOOK) else self.complete_fit

    def expected_result(self, run: residuals.UnusualRun) -> float | None:
        """What the other runs suggest for one of the `outliers`. Only least squares can say."""
        if not self.of.least_squares:
            return None
        result = self.of.data.results.low[run.index]
        return float(result - (result - self.outlier_fit.eta[run.index]) / (1 - run.leverage))

    def _far_out(self, fit: Fit, level: float = ALARM) -> list[residuals.UnusualRun]:
        return [run for run in residuals.unusual_runs(self.of.data, fit) if run.p_value < level]

    @cached_property
    def lenth(self) -> Lenth | None:
        return lenth(self.of.data) if isinstance(self.of.fitter, LeastSquares) else None

    @cached_property
    def comparisons(self) -> dict[str, Comparisons]:
        """For each categorical factor that the runs can estimate, in the model or not."""
        factors = self.of.data.candidates.factors
        found = {name: self._compared(name) for name in factors if factors[name].categorical and not self.of.constant}
        return {name: own for name, own in found.items() if own}

    def _compared(self, name: str) -> Comparisons | None:
        """Whoever chose one model gets the textbook's figures in that model."""
        of, term, textbook = self.of, Term.of(name), self.of.settings.one_model and not self.of.penalized
        if textbook and term in of.terms:
            return compare_levels(of.data, of.fit, name, margin=of.spec.margin)
        model = self.groups.adjustment_of([*of.terms, term]) if textbook else self.groups.adjustment(term)
        try:
            fit = (
                None
                if term not in model.terms
                else of.fit
                if model.terms == of.terms and not of.penalized
                else model.fit
            )
        except DoeplanError:  # a family may have no fit with so many terms
            return None
        if fit is None:
            return None
        return compare_levels(of.data, fit, name, None if textbook else model.scatter, of.spec.margin)

    @cached_property
    def covariates(self) -> dict[str, CovariateEffect]:
        """Beside every effect that is known to be real."""
        if not self.of.data.covariates or self.of.constant:
            return {}
        fit = self.complete_fit
        return covariate_effects(self.of.data, fit, self.of.wide_fitter.calibrated_tests(fit.model.terms))

    @cached_property
    def unusual(self) -> list[residuals.UnusualRun]:
        return residuals.unusual_runs(self.of.data, self.of.fit)

    @cached_property
    def vif(self) -> dict[str, float]:
        return residuals.variance_inflation(self.of.data, self.of.fit)

    @cached_property
    def drift(self) -> residuals.Drift | None:
        """The one that was taken out, or else what is left in the residuals. None if the run order is unknown."""
        data, fit = self.of.data, self.complete_fit
        if not data.drift:
            return residuals.drift(data.with_candidates(fit.model.terms), fit) if data.runs.order_known else None
        shift, p_value = (
            float(fit.coefficients[-1]),
            self.of.wide_fitter.calibrated_tests(fit.model.terms)[RUN_ORDER].p_value,
        )
        noise = math.sqrt(fit.covariance.diagonal()[-1] * float(data.run_order @ data.run_order))
        return residuals.Drift(
            change=shift / (fit.distribution.parameters.get("sigma") or noise or math.nan), shift=shift, p_value=p_value
        )

    @property
    def drifts(self) -> bool:
        """Whether there is a drift to tell of, taken out (`data.drift`) or not."""
        return self.of.data.drift or bool(self.drift and self.drift.p_value < ALARM)

    @cached_property
    def box_cox(self) -> residuals.BoxCox | None:
        if not self.of.least_squares:
            return None
        return residuals.box_cox(self.of.data.with_candidates(self.complete_fit.model.terms), self.complete_fit)
