"""`window`: the ranges within which one run meets every limit."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from analysis.optimization.window.search import Demands
from analysis.optimization.window.window import operating_window
from analysis.prediction.forecast import limits_in
from analysis.prediction.profile import Profile
from doeplan.api.analyze import Analysis, checked_targets, settable_profile
from doeplan.api.command import command
from doeplan.api.confirmation import check_sheet_named, confirmation_plan
from doeplan.api.optimize import analysis_for_goals
from doeplan.api.options.analyzing import RangeOptions, WindowOptions
from doeplan.api.options.assignments import assigned, meant
from doeplan.api.result import Result
from doeplan.api.settings import noise_factors, refusal, settings_in, wanted_in
from doeplan.api.sheets import SheetSource, save_plan, write_output
from doeplan.api.threads import one_blas_thread
from doeplan.results.window import WindowData
from doeplan.text.decisions import window as wording
from doeplan.text.decisions.confirmation import window_sheet_summary
from studyspec.declarations import part_of
from studyspec.errors import DoeplanError
from studyspec.notices import Notice, Option, Text
from studyspec.progress import Progress, silent
from studyspec.sections import Section
from studyspec.wording import listing, plain

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_BETWEEN = re.compile(r"\s*(?:\.\.+|…|–|\bto\b|:|(?<=[\d.])\s*-(?=\s*[-+\d.]))\s*")


class Window(Result, WindowData):
    """What `window` returns: `ranges`, `chance`, `set_points`, `proven_ranges` and `table`."""

    def sections(self) -> list[Section]:
        return wording.sections(self)

    @one_blas_thread()
    def figures(self) -> dict[str, "Figure"]:
        """The chance over the two factors that bound it most, with the window drawn on it."""
        from doeplan.report.window_card import window_figures

        return window_figures(self)

    @one_blas_thread()
    def report(self) -> str:
        """The interactive report, opening on this window."""
        from doeplan.report.analysis_page import analysis_page

        return analysis_page(self.analysis, None, self)

    @one_blas_thread()
    def page(self) -> str:
        """The window alone as an HTML page, with ranges that can be dragged."""
        from doeplan.report.window_card import window_page

        return window_page(self)

    def _cautions(self) -> Sequence[Text]:
        return wording.warnings(self)

    def _brief(self) -> str:
        return listing((f"{name} {own}" for name, own in self.ranges.items()), most=3) if self.ranges else "none"

    def _json(self) -> Mapping[str, Any]:
        return wording.json_of(self)


@command
def window(source: SheetSource | Analysis, *, progress: Progress = silent, **options: Unpack[WindowOptions]) -> Window:
    """Find the largest ranges within which one run meets every limit with the chance asked for.

    The chance allows for the noise, the model's uncertainty, a new block, the correlation of the responses and each
    factor's `production_sd`. The ranges keep to the constraints and to the region that was studied.

    Parameters
    ----------
    source : path, DataFrame, dict, Sheet or Analysis
        A filled run sheet or any table of runs; or an analysis, which is used as it is.

    Returns
    -------
    Window
        Its `ranges` are None if there are none. Print it to see why.

    Examples
    --------
    >>> runs = {"Heat": [1, 1, 1, 2, 2, 2], "Yield": [60.2, 59.1, 60.9, 70.4, 71.3, 69.8]}
    >>> doeplan.window(runs, low={"Yield": 65}).ranges["Heat"][-1]
    2
    """
    check_sheet_named(options)
    analysis, made_with = analysis_for_goals(source, progress, options)
    targets, profile = checked_targets(analysis.sheet, options), settable_profile(analysis)
    wanted = {name: profile.on_predicted_scale(name, spec) for name, spec in wanted_in(profile.specs, options).items()}
    if not limits_in(wanted):
        template = (
            "A window needs limits to keep, and there is none for {names:or}. Add {low} or {high}. When maximizing, "
            "only the low one is a limit, and when minimizing only the high one."
        )
        low, high = (Option(key, {next(iter(wanted)): "VALUE"}) for key in ("low", "high"))
        raise DoeplanError(Notice("no-limits", template, names=list(wanted), low=low, high=high))
    demands = _demands(profile, options)
    given = [name for column, name in enumerate(profile.factors) if demands.gives(column)]
    noise = tuple(name for name in noise_factors(profile, options) if name not in given)
    asked = part_of(RangeOptions, options)
    if isinstance(asked.get("range"), Mapping):
        asked["range"] = {name: _as_typed(profile, name, own) for name, own in asked["range"].items()}
    largest = operating_window(profile, wanted, demands, noise)
    found = Window(analysis=analysis, forecast=largest.forecast, window=largest, options=asked, made_with=made_with)
    if path := targets.get("output"):
        plan = confirmation_plan(found, options.get("runs"))
        save_plan(plan, window_sheet_summary(found, path), path, overwrite=options["overwrite"])
    if path := targets.get("report"):
        write_output(path, found.report().encode())
    return replace(found, written=targets)


def _demands(profile: Profile, options: Mapping[str, Any]) -> Demands:
    names, factors = list(profile.factors), profile.factors
    given = {name: [value] * 2 for name, value in settings_in(profile, options.get("fix"), "fix").items()}
    for name, value in assigned(options.get("range"), "range", names, "factor").items():
        if name in given:
            raise _twice(name, "fix", "range")
        given[name] = _range(profile, name, value)
    widths, points = {}, settings_in(profile, options.get("at"), "at")
    for name, value in assigned(options.get("width"), "width", names, "factor").items():
        if name in given:
            raise _twice(name, "width", "fix" if given[name][0] == given[name][-1] else "range")
        widths[names.index(name)] = _width(profile, name, value)
    for name, value in points.items():
        own = given.get(name, [value])
        if value not in own if factors[name].categorical else not min(own) <= value <= max(own):
            raise refusal(
                "at", f"{name} = {factors[name].shown(value)} lies outside the range given for it. Correct one."
            )
    labelled = {name for name in given if factors[name].categorical}
    return Demands(
        assurance=options["assurance"],
        ranges={names.index(name): (own[0], own[1]) for name, own in given.items() if name not in labelled},
        levels={names.index(name): tuple(sorted(set(given[name]))) for name in labelled},
        widths=widths,
        set_points={names.index(name): value for name, value in points.items()},
    )


def _range(profile: Profile, name: str, given: Any) -> list[float]:
    """Two ends, or the levels of a categorical factor."""
    factor, parts = profile.factors[name], given
    if isinstance(given, str) and given not in factor.levels:
        parts = given.split(",") if factor.categorical else _BETWEEN.split(given.strip(), maxsplit=1)
    parts = list(parts) if isinstance(parts, list | tuple | np.ndarray) else [parts]
    values = [settings_in(profile, {name: part}, "range")[name] for part in parts]
    if factor.categorical and values:
        return values
    if factor.levels and len(values) > 2:
        return [min(values), max(values)]
    if len(values) not in (1, 2) or values[0] > values[-1]:
        low, high = map(factor.shown, factor.bounds)
        example = f"{low},{high}" if factor.categorical else f"{low}..{high}"
        raise refusal("range", f"{name} takes its low end and then its high one, as in {name}={example}.")
    return [values[0], values[-1]]


def _as_typed(profile: Profile, word: str, given: Any) -> str:
    """A range as one text, for the command in the report's record."""
    factor = profile.factors[name := meant(str(word), "range", profile.factors, "factor")]
    return ("," if factor.categorical else "..").join(str(factor.shown(own)) for own in _range(profile, name, given))


def _width(profile: Profile, name: str, given: str | float) -> float:
    factor, column = profile.factors[name], list(profile.factors).index(name)
    if factor.categorical:
        template = "{name} has labels, and so no width. Name the levels that you need with {option.range}."
        raise refusal("width", Notice("width-of-labels", template, name=name))
    width, most = factor.parse(given, name), float(profile.studied.high[column] - profile.studied.low[column])
    if not 0 < width <= most:
        raise refusal("width", f"{name} was studied over {plain(most)}, so its width lies above 0 and up to that.")
    return width


def _twice(name: str, first: str, second: str) -> DoeplanError:
    template = "{given} both say where {name} may lie. Leave out one of them."
    return DoeplanError(Notice("range-twice", template, name=name, given=[Option(first), Option(second)]))
