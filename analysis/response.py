"""The analysis of one response: its family, its path, the chosen model and the checks of that."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from analysis.candidates import as_written, dataset_for, with_blocks_for_a_likelihood
from analysis.chosen import ChosenModel
from analysis.dataset import Dataset
from analysis.diagnostics.checks import Checks, has_clear_drift
from analysis.evidence import GroupEvidence
from analysis.options import Settings
from analysis.selection.procedure import Selection
from studyspec.progress import Progress, silent
from studyspec.runs import Runs

if TYPE_CHECKING:
    from analysis.fitting.families.comparison import Comparison
    from analysis.significance.signal_to_noise import SignalToNoise

BY_LEAST_SQUARES = ("normal", "lognormal")  # where no result is censored


@dataclass(frozen=True, kw_only=True, eq=False)
class ResponseAnalysis(ChosenModel):
    """A chosen model with its checks. `families` are those that were compared, if the distribution was "auto"."""

    evidence: GroupEvidence
    families: "Comparison | None" = None
    signal_to_noise: "SignalToNoise | None" = None  # where it was asked for

    @cached_property
    def checks(self) -> Checks:
        return Checks(self, self.evidence)


def analyze_response(
    runs: Runs, response: str, settings: Settings | None = None, progress: Progress = silent
) -> ResponseAnalysis:
    """Analyzes one response of the runs.

    By default the model is the best AICc step of forward selection together with every clear effect. Another search,
    a criterion or a step gives the bare step. Unless the settings name the model, a clear drift is taken out.
    """
    settings = settings or Settings()
    selection, families = _select(dataset_for(runs, response, settings), settings, progress)
    evidence = GroupEvidence(selection)
    if not as_written(settings) and has_clear_drift(evidence):
        evidence = GroupEvidence(selection := replace(selection, data=replace(selection.data, drift=True)))
    default = settings.select == "forward" and settings.criterion is None and settings.step is None
    found = ResponseAnalysis(evidence=evidence, step=selection.ranking.best, completed=default, families=families)
    return found if settings.step is None else found.at_step(settings.step)


def _select(data: Dataset, settings: Settings, progress: Progress) -> tuple[Selection, "Comparison | None"]:
    declared = data.runs.study.responses[data.response].distribution
    counted = data.results.trials is not None or data.results.outcomes is not None
    name = settings.distribution or declared or ("binomial" if counted else "normal")
    if name not in BY_LEAST_SQUARES or data.results.censored.any():
        data = with_blocks_for_a_likelihood(data, settings)
    tried: dict[str, Selection] = {}

    def under(family: str) -> Selection:
        return tried.setdefault(family, Selection(data=data, settings=settings, distribution=family, progress=progress))

    if name != "auto":
        return under(name), None
    from analysis.fitting.families.comparison import compare_families

    families = compare_families(data, lambda family: under(family).path[under(family).ranking.best].score)
    return under(families.best), families
