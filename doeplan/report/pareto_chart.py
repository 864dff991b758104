"""The Pareto front: what each response costs the others."""

from itertools import combinations, islice
from typing import TYPE_CHECKING

from doeplan.report import theme
from doeplan.report.theme import Chart, Trace, label

if TYPE_CHECKING:
    from doeplan.api.optimize import Optimum

MOST_PAIRS = 6


def pareto_charts(optimum: "Optimum") -> dict[str, Chart]:
    """One for each pair of aims. Points stand in the front's order, and a second trace rings the one picked."""
    if len(front := optimum.pareto) < 2:
        return {}
    aims = {
        name: (f"{optimum.profile.heading(name)}, {_wish(optimum, name)}", [row.means[name] for row in front])
        for name in optimum.goals
    }
    for name in front[0].spreads:
        aims[f"SD of {name}"] = (f"SD of {name} from noise, lower is better", [row.spreads[name] for row in front])
    moving = [name for name, (_, values) in aims.items() if max(values) > min(values)]
    settings = ["<br>".join(label(f"{name} = {at}") for name, at in row.settings.items()) for row in front]
    best = [row.recommended for row in front]
    marker = theme.dot(theme.BLUE) | {
        "color": [theme.VERMILION if chosen else theme.BLUE for chosen in best],
        "symbol": ["star" if chosen else "circle" for chosen in best],
        "size": [18 if chosen else 11 for chosen in best],
        "opacity": 1,
    }
    points = {"type": "scatter", "mode": "markers", "hovertext": settings, "hoverinfo": "text", "marker": marker}
    ring: Trace = {"type": "scatter", "mode": "markers", "x": [], "y": [], "hoverinfo": "skip"}
    ring |= {"marker": {"symbol": "circle-open", "size": 24, "color": theme.INK, "line": {"width": 2}}}
    return {
        f"{up} against {across}": theme.chart(
            [points | {"x": aims[across][1], "y": aims[up][1]}, ring],
            xaxis=theme.axis(aims[across][0]),
            yaxis=theme.axis(aims[up][0]),
        )
        for across, up in islice(combinations(moving, 2), MOST_PAIRS)
    }


def _wish(optimum: "Optimum", name: str) -> str:
    goal = optimum.goals[name]
    return {"maximize": "higher is better", "minimize": "lower is better"}.get(goal.kind) or f"target {goal.target:g}"
