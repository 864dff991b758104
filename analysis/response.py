"""The analysis of one response: its path, the model at one step of it, and all that follows. Costly parts are lazy."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from analysis.candidates import blending_terms, chains_of, dataset_for, inseparable_squares
from analysis.dataset import Dataset
from analysis.fit import Fit, Fitter, TermTest
from analysis.inference.blending import blending_p_values
from analysis.inference.checks import Checks
from analysis.inference.coefficients import Coefficient, coded_coefficients, natural_coefficients
from analysis.inference.verdict import LEVEL, Verdict, holm, judge
from analysis.linear.least_squares import LeastSquares
from analysis.searches.criteria import Ranking
from analysis.searches.path import Rules, Step
from analysis.searches.stepping import additions
from analysis.selection import Selection
from analysis.settings import STEPPING, Settings
from studyspec.aliasing import chain_name
from studyspec.arrays import Array
from studyspec.errors import DoeplanError
from studyspec.progress import Progress, silent
from studyspec.responses import Response
from studyspec.runs import Runs
from studyspec.terms import Term

if TYPE_CHECKING:
    from analysis.families.comparison import Comparison


def analyze_response(
    runs: Runs, response: str, settings: Settings | None = None, progress: Progress = silent
) -> "ResponseAnalysis":
    settings = settings or Settings()
    data = dataset_for(runs, response, settings)
    selection, families = _select(data, settings, progress)
    found = ResponseAnalysis(
        selection=selection, step=selection.ranking.best, aliasing=Aliasing(data), families=families
    )
    return _with_clear_effects(found) if settings.step is None else found.at_step(settings.step)


@dataclass(frozen=True, eq=False)
class Aliasing:
    """What the runs cannot tell apart, which is the same at every step."""

    data: Dataset

    @cached_property
    def chains(self) -> list[tuple[Term, ...]]:
        return chains_of(self.data)

    @cached_property
    def squares(self) -> tuple[Term, ...]:
        """Those that show curvature but cannot name its factor."""
        return inseparable_squares(self.data.runs)


@dataclass(frozen=True, kw_only=True, eq=False)
class ResponseAnalysis:
    selection: Selection
    step: int
    aliasing: Aliasing
    families: "Comparison | None" = None  # under --distribution auto

    def at_step(self, step: int) -> "ResponseAnalysis":
        if not 0 <= step < len(self.path):
            raise DoeplanError(
                f"The path for {self.name} has steps 0 to {len(self.path) - 1}, so there is no step {step}. "
                "Give one of those to --step."
            )
        return self if step == self.step else replace(self, step=step)

    @property
    def data(self) -> Dataset:
        return self.selection.data

    @property
    def name(self) -> str:
        return self.data.response

    @property
    def spec(self) -> Response:
        return self.data.runs.study.responses[self.name]

    @property
    def settings(self) -> Settings:
        return self.selection.settings

    @property
    def distribution(self) -> str:
        return self.selection.distribution

    @property
    def fitter(self) -> Fitter:
        return self.selection.fitter

    @property
    def path(self) -> list[Step]:
        return self.selection.path

    @property
    def ranking(self) -> Ranking:
        return self.selection.ranking

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.path[self.step].terms

    @property
    def penalized(self) -> bool:
        return self.path[self.step].shrunk is not None

    @property
    def least_squares(self) -> bool:
        """Whether this is an ordinary least-squares fit, with an ANOVA table and exact tests."""
        return isinstance(self.fitter, LeastSquares) and not self.penalized

    @cached_property
    def fit(self) -> Fit:
        return self.path[self.step].fitted_by(self.fitter)

    @property
    def fitted(self) -> Array:
        return self.fit.distribution.mean(self.fit.eta)

    @cached_property
    def tests(self) -> dict[str, TermTest]:
        """Type III, with no allowance for the search. A penalized fit has none."""
        return {} if self.penalized else self.fitter.tests(self.terms)

    @cached_property
    def coded_coefficients(self) -> dict[str, Coefficient]:
        return coded_coefficients(self.fit)

    @cached_property
    def coefficients(self) -> dict[str, Coefficient]:
        return natural_coefficients(self.fit)

    @cached_property
    def checks(self) -> Checks:
        return Checks(self)

    def label(self, term: Term) -> str:
        """The term's name with its alias chain, as in "A*B or C*D"."""
        return chain_name(term, self.aliasing.chains)

    @property
    def clear_terms(self) -> tuple[Term, ...]:
        return self.verdict.clear

    @cached_property
    def verdict(self) -> Verdict:
        blending = [term for term in self.selection.rules.forced if term in blending_terms(self.data.runs)]
        terms = self._refittable_terms()
        if self.aliasing.squares and not set(self.aliasing.squares) & set(terms):
            terms = self.curved_fitter.data.with_candidates([*terms, self.aliasing.squares[0]]).estimable()
        level = LEVEL / 2 if blending else LEVEL  # the other half is for the components' own effects
        found = judge(self.curved_fitter, terms, searched=self.settings.select != "none", fixed=blending, level=level)
        clear = set(found.clear)
        if blending:
            standing = [*blending, *found.clear, *found.overlooked, *found.contested]
            clear |= holm(blending_p_values(self.curved_fitter.fit(standing)), level)
        return Verdict(
            clear=tuple(term for term in self.terms if term in clear and term not in self.aliasing.squares),
            overlooked=tuple(t for t in found.overlooked if t not in self.aliasing.squares and t not in self.terms),
            contested={term: rivals for term, rivals in found.contested.items() if term not in self.aliasing.squares},
        )

    @cached_property
    def curved_fitter(self) -> Fitter:
        """The fitter with curvature among its candidates, so that curvature is not taken for noise."""
        squares, candidates = self.aliasing.squares, self.data.candidates.terms
        if not squares or squares[0] in candidates:
            return self.fitter
        return self.selection.fitter_on(self.data.with_candidates([*candidates, squares[0]]))

    def _refittable_terms(self) -> tuple[Term, ...]:
        """A penalized model may hold aliased terms, or more than there are runs. A forward search thins those."""
        if not self.penalized:
            return self.terms
        own = self.data.with_candidates(dict.fromkeys([*self.selection.rules.forced, *self.terms]))
        if len(own.estimable()) == len(own.candidates.terms) and own.candidates.width <= len(own) / 2:
            return own.candidates.terms
        path = additions(self.selection.fitter_on(own), Rules(heredity="none"), self.selection.rules.forced)
        return min(path, key=lambda step: step.score.aicc).terms


def _select(data: Dataset, settings: Settings, progress: Progress) -> tuple[Selection, "Comparison | None"]:
    declared = data.runs.study.responses[data.response].distribution
    counted = data.results.trials is not None or data.results.outcomes is not None
    name = settings.distribution or declared or ("binomial" if counted else "normal")
    tried: dict[str, Selection] = {}

    def under(family: str) -> Selection:
        return tried.setdefault(family, Selection(data=data, settings=settings, distribution=family, progress=progress))

    if name != "auto":
        return under(name), None
    from analysis.families.comparison import compare_families

    families = compare_families(data, lambda family: under(family).path[under(family).ranking.best].score)
    return under(families.best), families


def _with_clear_effects(found: ResponseAnalysis) -> ResponseAnalysis:
    """AICc counts blocks against a small study, and takes unmodelled curvature for noise. Either can make it drop a
    clear effect, so unless the user named a criterion the path is followed on until the clear effects are in."""
    settings = found.settings
    hampered = (settings.model is None and found.aliasing.squares) or (settings.planned and found.data.nuisance)
    if not hampered or settings.criterion or settings.select not in STEPPING or not found.verdict.overlooked:
        return found
    wanted = {*found.clear_terms, *found.verdict.overlooked}
    holding = [index for index, step in enumerate(found.path) if wanted <= set(step.terms)]
    return found.at_step(min(holding, key=lambda index: len(found.path[index].terms), default=found.step))
