"""The operating window on a page: its finding, the chance as a contour, and ranges that can be dragged."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import log_ndtr, ndtri

from analysis.fitting.families.family import linked
from analysis.optimization.window.window import OperatingWindow
from analysis.prediction.chance import band_at
from analysis.prediction.prediction import Predictor
from analysis.prediction.sampling import nodes
from analysis.prediction.scatter import REACH
from doeplan.report.charts import chance as chance_chart
from doeplan.report.charts.residuals import Residuals
from doeplan.report.charts.theme import as_figures
from doeplan.report.markup import render
from doeplan.report.page_data import response_data, space_data
from doeplan.report.viewpoint import Viewpoint
from doeplan.results.window import WindowData
from doeplan.text.decisions import window as wording
from studyspec.arrays import Array

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

TITLE = "Chance that one run meets every limit"
SCORES, ANGLES, LONGEST_TAIL = np.linspace(-4.5, 4.5, 91), np.linspace(0, 1.55, 12), 8.5


def window_figures(found: WindowData) -> dict[str, "Figure"]:
    axes = chance_chart.drawable(found.window)[:2]
    return as_figures({TITLE: chance_chart.window_chart(found.window, axes)} if axes else {})


def window_page(found: WindowData) -> str:
    """One HTML file that needs no network. In a frame, it tells the page around it of ranges to be tested."""
    view = Viewpoint(found.profile, wanted=found.window.wanted)
    responses = [response_data(view, Residuals(own), [own]) for own in view.responses.values()]
    data = {"space": space_data(view), "responses": responses, "window": window_data(found)}
    title = f"{found.analysis.sheet.runs.study.name}: operating window"
    return render("window_page.html", title=title, window=window_card(found), data=data)


def window_card(found: WindowData, cautions: bool = True) -> dict[str, Any]:
    """What templates/window.html shows."""
    window, factors = found.window, found.profile.factors
    axes = chance_chart.drawable(window)
    return {
        "finding": wording.finding(found),
        "ranges": wording.ranges_table(found) if wording.shows_ranges(found) else None,
        "cautions": wording.cautions(found) if cautions else wording.overstepped(found),
        "steps": wording.next_step(found),
        "chart": chance_chart.window_chart(window, axes[:2], filled=False) if axes else None,
        "chart_title": TITLE,
        "axes": axes,
        "factors": [(column, name, factors[name]) for column, name in enumerate(factors) if name in window.ranges],
        "following": window.nearest.margins.frame.following,
        "levels": found.profile.studied.levels,
    }


def window_data(found: WindowData) -> dict[str, Any]:
    """What static/chance.js and static/window.js work from."""
    window, factors = found.window, found.profile.factors
    conformance, box = window.conformance, window.box
    return {
        "assurance": found.assurance,
        "chance": found.chance if window.found or wording.shows_ranges(found) else None,
        "low": box.low,
        "high": box.high,
        "levels": [box.levels.get(column) for column in range(len(factors))],
        "ends": [chance_chart.ends(window, column) for column in range(len(factors))],
        "titles": [chance_chart.title_of(window, name) for name in factors],
        "point": window.set_point,
        "following": window.nearest.margins.frame.following,
        "bands": chance_chart.bands(found.assurance),
        "responses": [_response(window, name) for name in conformance.limits],
        "correlation": conformance.correlation,
        "variations": _variations(window),
        "tail": {"ends": [0, LONGEST_TAIL], "logs": log_ndtr(-np.linspace(0, LONGEST_TAIL, 341)).round(7)},
        "grid": {"scores": SCORES[[0, -1]], "angles": ANGLES[[0, -1]]},
    }


def _response(window: OperatingWindow, name: str) -> dict[str, Any]:
    """For each limit, a table of the chance of missing it, so that the page need know no family.

    Its rows are errors, as noise × tan(angle), and its columns are etas, as pivot + total SD × sinh(score).
    """
    conformance, fitted = window.conformance, window.profile.for_new_runs.get(name)
    spread, limits = conformance.spread(name, window.set_point[None]), conformance.limits[name]
    family, own = spread.family, []
    noise = max(spread.noise, 1e-9 * abs(float(spread.eta[0])), 1e-100) if fitted else 0.0
    for side in np.flatnonzero(np.isfinite(limits)).tolist():
        pivot, table = linked(family.link, np.array(limits))[side], None
        if fitted:
            if family.link != "identity":
                pivot = np.clip(pivot, fitted.fit.eta.min() - 3, fitted.fit.eta.max() + 3)
            pivot = spread.eta[0] if family.capabilities.predicts == "hazard" else pivot
            errors = noise * np.tan(ANGLES)[:, None] + 0 * SCORES
            tail = band_at(family, limits, pivot + np.hypot(noise, errors) * np.sinh(SCORES), errors)[side]
            table = (ndtri(tail).clip(-LONGEST_TAIL, LONGEST_TAIL) * (1 - 2 * side)).round(3)
        own.append({"side": side, "limit": limits[side], "pivot": pivot, "table": table})
    falls = family.capabilities.predicts == "hazard"
    return {
        "name": name,
        "noise": noise,
        "shared": fitted.shared_variance if fitted else 0,
        "levels": _level_noise(fitted, conformance.varying) if fitted else None,
        "falls": falls,
        "limits": own,
    }


def _variations(window: OperatingWindow) -> list[dict[str, Any]]:
    """How settings move in use: by offsets from their set points, or over the values of a noise factor."""
    factors, scatter = window.profile.factors, window.conformance.scatter
    found: list[dict[str, Array | int | list[float]]] = [
        {"column": int(column), "offsets": sd * np.array([-REACH, 0, REACH]), "shares": [1 / 6, 2 / 3, 1 / 6]}
        for column, sd in zip(scatter.columns, scatter.sds, strict=True)
    ]
    for name in window.conformance.varying:
        values, shares = nodes(factors[name], 2)
        found.append({"column": list(factors).index(name), "values": values, "shares": shares})
    return found


def _level_noise(predictor: Predictor, varying: tuple[str, ...]) -> dict[str, Any] | None:
    """What each level adds to a run's variance, at even steps between two settings."""
    if (noise := predictor.level_noise) is None:
        return None
    points = np.tile(noise.settings[:, None], noise.column + 1)
    variances = predictor.level_variance(points, varying)
    return {"column": noise.column, "ends": noise.settings[[0, -1]], "variances": variances, "lift": predictor.lift}
