"""The further inference and checks that apply to one response's model. Each is None or empty where it does not."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from analysis.inference import anova, diagnostics
from analysis.inference.comparisons import MOST_LEVELS, Comparisons, compare_levels
from analysis.inference.lenth import Lenth, lenth
from analysis.least_squares import LeastSquares

if TYPE_CHECKING:
    from analysis.response import ResponseAnalysis


@dataclass(frozen=True, eq=False)
class Checks:
    of: "ResponseAnalysis"

    @cached_property
    def variation(self) -> anova.Variation | None:
        return anova.variation(self.of.data, self.of.fit) if isinstance(self.of.fitter, LeastSquares) else None

    @cached_property
    def lack_of_fit(self) -> anova.LackOfFit | None:
        return anova.lack_of_fit(self.of.data, self.of.fit) if self.of.least_squares else None

    @cached_property
    def curvature(self) -> anova.Curvature | None:
        squares = self.of.aliasing.squares
        return anova.curvature(self.of.curved_fitter, squares, self.of.terms) if squares else None

    @cached_property
    def lenth(self) -> Lenth | None:
        return lenth(self.of.data) if isinstance(self.of.fitter, LeastSquares) else None

    @cached_property
    def comparisons(self) -> dict[str, Comparisons]:
        """For each categorical factor whose main effect is in the model."""
        data, fit, tests = self.of.data, self.of.fit, self.of.tests
        return {
            name: compare_levels(data, fit, name, tests[name].den_df or fit.df)
            for name, factor in fit.model.factors.items()
            if factor.categorical and name in tests and len(factor.levels) <= MOST_LEVELS
        }

    @cached_property
    def unusual(self) -> list[diagnostics.UnusualRun]:
        return diagnostics.unusual_runs(self.of.fit)

    @cached_property
    def vif(self) -> dict[str, float]:
        return diagnostics.variance_inflation(self.of.data, self.of.fit)

    @cached_property
    def drift(self) -> diagnostics.Drift | None:
        return diagnostics.drift(self.of.data, self.of.fit)

    @cached_property
    def box_cox(self) -> diagnostics.BoxCox | None:
        return diagnostics.box_cox(self.of.data, self.of.fit) if self.of.least_squares else None
