"""What `window` found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from analysis.optimization.window.window import OperatingWindow, Range
from analysis.prediction.profile import Shown
from doeplan.results.prediction import ForecastData

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WindowData(ForecastData):
    """Ranges within which one run meets every limit. The predictions are those at the set points.

    Attributes
    ----------
    window
        The search's own result, as arrays.
    options
        Those that it was asked for with.
    written
        The files that were written, by the option that named each.
    made_with
        The options that made the analysis, where they are known.
    """

    window: OperatingWindow
    options: Mapping[str, Any] = field(default_factory=dict)
    written: Mapping[str, Path] = field(default_factory=dict)
    made_with: Mapping[str, Any] | None = None

    @property
    def assurance(self) -> float:
        """The chance that was asked for."""
        return self.window.demands.assurance

    @property
    def ranges(self) -> dict[str, Range] | None:
        """Each factor's [low, high], or its levels; None if no ranges give the chance that was asked for."""
        return self.window.ranges if self.window.found else None

    @property
    def chance(self) -> float:
        """That one run meets every limit, at the worst settings within the ranges (or the nearest ranges)."""
        return float(self.window.nearest.chance)

    @property
    def worst(self) -> Shown:
        """Those worst settings."""
        return self.window.settings_at(self.window.nearest.worst)

    @property
    def set_points(self) -> Shown:
        """The middle of the ranges, unless other set points were given."""
        return self.window.settings_at(self.window.set_point)

    @property
    def proven_ranges(self) -> dict[str, Range] | None:
        """How far each factor may go by itself, with the others at their set points."""
        return self.window.proven if self.window.found else None

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each factor, with its range, set point and proven acceptable range; empty without a window."""
        import pandas as pd

        proven, points = self.proven_ranges or {}, self.set_points
        rows = [(name, own, points[name], proven.get(name)) for name, own in (self.ranges or {}).items()]
        return pd.DataFrame(rows, columns=["Factor", "Range", "Set point", "Proven range"]).set_index("Factor")
