"""Which model was chosen and what it holds: the solution path, the effects and each factor's importance."""

from collections.abc import Mapping, Sequence
from itertools import cycle, groupby
from typing import Any

import numpy as np
from scipy.special import stdtrit

from analysis.options import Inputs
from analysis.prediction.importance import Importance
from analysis.response import ResponseAnalysis
from doeplan.report.charts import theme
from doeplan.report.charts.theme import Chart, Trace, label
from doeplan.report.charts.wrapping import wrapped
from doeplan.text.analysis.tables import importance_hint
from studyspec.terms import Term

MOST_BARS, MOST_NAMED = 20, 6
TICK_WIDTH = 26  # characters
ZONES = {"green": theme.tint(theme.GREEN, 0.2), "yellow": theme.tint("#f0e442", 0.24)}


def column_labels(response: ResponseAnalysis) -> dict[str, tuple[Term, str]]:
    """For each model column but the intercept, its term and its name with the alias chain."""
    model = response.fit.model
    return {
        name: (term, name + response.label(term).removeprefix(term.name))
        for term, where in model.slices.items()
        for name in model.column_names[where]
    }


def path_charts(chosen: ResponseAnalysis, steps: Sequence[ResponseAnalysis]) -> dict[str, Chart]:
    if len(chosen.path) < 2:
        return {}
    charts = {"Coefficients by step": _coefficients(chosen, steps), "Fit by step": _criterion(chosen)}
    return {title: chart for title, chart in charts.items() if chart}


def _coefficients(chosen: ResponseAnalysis, steps: Sequence[ResponseAnalysis]) -> Chart:
    """A line for each coefficient. Its `meta` is its plain name, and the last shape marks the step."""
    paths: dict[str, list[float]] = {}
    for place, found in enumerate(steps):
        estimates = found.fit.coefficients[found.fit.model.intercept :].tolist()
        for (_, name), estimate in zip(column_labels(found).values(), estimates, strict=False):
            paths.setdefault(name, [0.0] * len(steps))[place] = float(f"{estimate:.5g}")
    here = [found.step for found in steps].index(chosen.step)
    ranked = sorted(paths, key=lambda name: -abs(paths[name][here]))
    named = [name for name in ranked[:MOST_NAMED] if paths[name][here]]
    styles = dict(zip(named, zip(theme.PALETTE, cycle(theme.DASHES[:1] * 3 + theme.DASHES[1:4])), strict=False))
    traces = [
        {
            "type": "scatter",
            "mode": "lines",
            "x": [found.step for found in steps],
            "y": paths[name],
            "name": label(theme.shortened(name, 30)),
            "meta": name,
            "showlegend": name in styles,
            "legendrank": ranked.index(name),
            "line": {"color": styles[name][0], "dash": styles[name][1], "width": 2.2}
            if name in styles
            else {"color": theme.FAINT, "width": 1},
            "hovertemplate": "%{fullData.name}: %{y:.4~g}<extra></extra>",
        }
        for name in reversed(ranked)
    ]
    # A nearly saturated model has wild coefficients, which would flatten all the others.
    values = np.array([[0.0] * len(steps), *paths.values()])
    reach = 2 * np.abs(values[:, here]).max() or np.median(np.abs(values).max(axis=0)) * 2 or np.inf
    low, high = max(values.min(), -reach), min(values.max(), reach)
    return theme.chart(
        traces,
        hint="Each line is one coefficient, as terms come and go. A steady line does not depend on the others.",
        height=380,
        showlegend=bool(named),
        legend={"font": {"size": 12}},
        yaxis=theme.axis("Coded coefficient", range=_padded(low, high), zeroline=True, zerolinecolor=theme.FAINT),
        **_along_steps(chosen),
    )


def _criterion(chosen: ResponseAnalysis) -> Chart | None:
    ranking = chosen.ranking
    if not (known := np.isfinite(ranking.values)).any():
        return None
    values = np.where(known, ranking.values, np.nan)
    least, first = np.nanmin(values), values[known][0]
    zones = [zone or "outside the zones" for zone in ranking.zones]
    symbols = {"best": "star", "green": "circle", "yellow": "diamond"}
    trace = {
        "type": "scatter",
        "mode": "lines+markers",
        "y": values,
        "text": zones,
        "line": {"color": theme.MUTED, "width": 1.4},
        "marker": {
            "color": [theme.INK if zone in symbols else theme.FAINT for zone in zones],
            "symbol": [symbols.get(zone, "circle") for zone in zones],
            "size": [15 if zone == "best" else 8 if zone in symbols else 5 for zone in zones],
            "opacity": 1,
            "line": {"width": 0},
        },
        "hovertemplate": "Step %{x}: %{y:.2f}, %{text}<extra></extra>",
    }
    return theme.chart(
        [trace],
        hint="Lower is better, and ★ is best. Green (●) is within 4 of it and about as good; yellow (◆) is within 10.",
        height=380,
        yaxis=theme.axis(ranking.label, range=_padded(least, min(np.nanmax(values), max(first, least + 40)))),
        **_along_steps(chosen),
    )


def effects_chart(response: ResponseAnalysis, chosen: ResponseAnalysis) -> Chart:
    """For any step, with the verdict and the room of the `chosen` one. A mixture's linear terms are no effects."""
    fit, components = response.fit, response.data.runs.study.components
    clear, room = chosen.verdict.clear, min(max(chosen.fit.model.width, 8), MOST_BARS)
    columns = [
        (place, term, name)
        for place, (term, name) in enumerate(column_labels(response).values(), fit.model.intercept)
        if term.name not in components
    ]
    shown = sorted(columns, key=lambda column: -abs(fit.coefficients[column[0]]))[:room]
    df = fit.df_of(np.eye(len(fit.coefficients)))
    margins = stdtrit(df, 0.975) * np.sqrt(fit.covariance.diagonal().clip(0))

    def bars(name: str, wanted: bool, colour: str) -> Trace:
        rows = {row: place for row, (place, term, _) in enumerate(shown) if (term in clear) == wanted}
        return _bars(name, list(rows), fit.coefficients[list(rows.values())], colour) | {
            "error_x": {"array": margins[list(rows.values())], "color": theme.INK, "thickness": 1.2, "width": 3}
        }

    middle = {"xref": "paper", "yref": "paper", "x": 0.5, "y": 0.5}
    hint = "Coded coefficients, largest first, with 95% intervals that make no allowance for the search."
    return theme.chart(
        [bars("Clear", True, theme.BLUE), bars("Not clear", False, "#cfd6dd")],
        hint=f"{hint} At most {room} are shown." if chosen.data.candidates.width > room + 1 else hint,
        annotations=[]
        if shown
        else [{"text": "No effects in this model", "showarrow": False, "bgcolor": "white"} | middle],
        barmode="overlay",
        xaxis=theme.axis("Coded coefficient", zeroline=True, zerolinecolor=theme.MUTED, hoverformat=".4~g"),
        **_rows([name for *_, name in shown]),
    )


def importance_chart(shares: Mapping[str, Importance], inputs: Inputs) -> Chart | None:
    names = sorted(shares, key=lambda name: -shares[name].total)[:MOST_BARS]
    if not names or not shares[names[0]].total > 0:
        return None
    rows = list(range(len(names)))
    traces = [
        _bars("Total effect", rows, [shares[name].total for name in names], theme.tint(theme.SKY, 0.6)),
        _bars("Main effect", rows, [shares[name].main for name in names], theme.BLUE) | {"width": 0.3},
    ]
    across = theme.axis("Share of the variation", tickformat=".0%", hoverformat=".1%")
    return theme.chart(traces, hint=importance_hint(shares, inputs), barmode="overlay", xaxis=across, **_rows(names))


def half_normal_chart(response: ResponseAnalysis) -> Chart | None:
    if not (lenth := response.checks.lenth) or not lenth.pse:
        return None
    sizes, quantiles = np.abs(list(lenth.effects.values())), lenth.half_normal_quantiles
    names = [label(theme.shortened(response.label(term), 34)) for term in lenth.effects]
    large = sizes > lenth.me
    texts = [f" {name} " if large[at] and at >= len(names) - MOST_NAMED else "" for at, name in enumerate(names)]
    trace = {
        "type": "scatter",
        "mode": "markers+text",
        "x": sizes,
        "y": quantiles,
        "text": texts,
        "textposition": ["middle left" if size > 0.55 * sizes.max() else "middle right" for size in sizes],
        "textfont": {"size": 12, "color": theme.INK},
        "hovertext": names,
        "hovertemplate": "%{hovertext}: %{x:.4~g}<extra></extra>",
        "marker": theme.dot(theme.BLUE, 9) | {"color": [theme.BLUE if out else theme.FAINT for out in large]},
    }
    noise = {"yref": "y", "x1": lenth.pse * quantiles[-1], "y1": quantiles[-1]}
    return theme.chart(
        [trace],
        hint="Effects that are only noise follow the line. Dotted are Lenth's margins, for one effect and for all.",
        xaxis=theme.axis("Size of the effect, low to high", rangemode="tozero"),
        yaxis=theme.axis("Half-normal quantile", rangemode="tozero"),
        shapes=[
            theme.rule(x=0, dash="solid") | noise,
            *(theme.rule(x=at, colour=theme.MUTED) for at in (lenth.me, lenth.sme)),
        ],
    )


def _along_steps(chosen: ResponseAnalysis) -> dict[str, Any]:
    shapes: list[dict[str, Any]] = []
    start, count = 0, len(chosen.path)
    for zone, steps in groupby("green" if zone == "best" else zone for zone in chosen.ranking.zones):
        ends = {"x0": start - 0.5, "x1": (start := start + len(list(steps))) - 0.5}
        if zone:
            shapes.append(theme.rule(x=0) | ends | {"type": "rect", "fillcolor": ZONES[zone], "line": {"width": 0}})
    shapes.append(theme.rule(x=chosen.step, colour=theme.VERMILION, dash="solid") | {"layer": "above"})
    ticks = {"dtick": 1} if count < 12 else {}
    return {"shapes": shapes, "xaxis": theme.axis("Step", range=[-0.5, count - 0.5], showgrid=False, **ticks)}


def _bars(name: str, rows: list[int], lengths: Any, colour: str) -> Trace:
    bar = {"type": "bar", "orientation": "h", "width": 0.66, "hovertemplate": "%{x}<extra></extra>"}
    return bar | {"name": name, "x": lengths, "y": rows, "marker": {"color": colour}}


def _rows(names: Sequence[str]) -> dict[str, Any]:
    width = TICK_WIDTH * (2 if max(map(len, names), default=0) > 2 * TICK_WIDTH else 1)
    ticks = wrapped_ticks(names, width)
    down = ticks | {"range": [max(len(names), 3) - 0.5, -0.5], "showgrid": False}
    lines = 1 + max((text.count("<br>") for text in ticks["ticktext"]), default=0)
    height = max(260, 90 + (6 + 16 * lines) * len(names))
    return {"yaxis": down, "height": height, "showlegend": True, "wide": width > TICK_WIDTH}


def wrapped_ticks(names: Sequence[str], width: int = TICK_WIDTH) -> dict[str, Any]:
    """As `theme.named_ticks`, with a long name on several lines. A long product has a line for each factor."""
    texts = []
    for name in names:
        parts = name.split("*") if len(name) > width else [name]
        texts.append("*<br>".join(wrapped(part, width, 3 if len(parts) == 1 else 2) for part in parts))
    return theme.named_ticks(names) | {"ticktext": texts}


def _padded(low: float, high: float) -> list[float]:
    room = 0.07 * (high - low) or 1.0
    return [low - room, high + room]
