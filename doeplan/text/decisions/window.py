"""An operating window in sentences, tables and JSON; or why there is none, and what would help."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from analysis.optimization.window.window import Miss, Range
from analysis.prediction.forecast import Extrapolation, extrapolations
from doeplan.results.window import WindowData
from doeplan.text.analysis.summary import about_the_sheet
from doeplan.text.decisions import prediction
from doeplan.text.decisions.capability import chance_text, limit_figure, limit_text, production
from doeplan.text.decisions.confirmation import judging_command
from doeplan.text.decisions.prediction import care, cell, phrase
from doeplan.text.reading import sheet as reading
from studyspec.notices import Notice, Option, Remedy, Text
from studyspec.sections import Section, Value
from studyspec.wording import listing, number, plain

WORTH_OFFERING = 0.6  # a lower chance than this is no window that anybody would want


def sections(found: WindowData) -> list[Section]:
    return [
        *reading.assumed(found.analysis.sheet),
        finding(found),
        *([ranges_table(found)] if shows_ranges(found) else []),
        *care(cautions(found)),
        *next_step(found),
        *about_the_sheet(found.analysis),
        *([Section(title="Files", text=[f"Wrote {listing(found.written.values())}."])] if found.written else []),
    ]


def shows_ranges(found: WindowData) -> bool:
    """Without a window, the nearest ranges are worth showing only where the user asked for some."""
    demands = found.window.demands
    return found.window.found or bool(demands.widths) or "range" in found.options


def finding(found: WindowData) -> Section:
    window, profile = found.window, found.profile
    limits = listing((limit_text(profile, *item) for item in window.conformance.limits.items()), most=20)
    worst, asked = phrase(profile, found.worst), chance_text(found.assurance)
    if not window.found:
        lead = "The ranges that you asked for do NOT give" if shows_ranges(found) else "NO settings give"
        text: list[Text] = [f"{lead} one run a {asked} chance of meeting {limits}.", *_in_the_way(found)]
        if window.nearest.broken:
            text[0] = "The ranges that you asked for do NOT keep to the study's region."
        return Section(title="No operating window", text=text, failed=True)
    text = [
        f"Anywhere within the ranges below, one run has a chance of at least {chance_text(found.chance, down=True)} "
        f"of meeting {limits}.",
        " ".join([f"At the set points it is {chance_text(float(found.forecast.chance[0]))}.", *production(found)]),
    ]
    if 1 - found.chance > (1 - found.assurance) / 10:
        text.insert(1, f"It is least at {worst}, where the likeliest miss is {_miss(found, window.misses[0])}.")
    if window.followers:
        text.append(f"Set the other factors first, and let {listing(window.followers)} follow from them.")
    return Section(title="Operating window", text=[*text, *_unheeded_goals(found), *found.remarks])


def _unheeded_goals(found: WindowData) -> Iterator[Text]:
    """A window is as wide as the limits allow, so a goal without a limit, such as a cost, may fare badly in it."""
    for name, spec in found.window.wanted.items():
        if spec.goal not in ("maximize", "minimize") or name in found.window.conformance.limits:
            continue
        value = number(float(found.expected[name].mean[0]), 3)
        yield Notice(
            "goal-without-limit",
            "{name} has no limit, so the ranges take no account of it: at the set points it is about {value}. To hold "
            "it {way}, add {limit}.",
            name=name,
            value=f"{value} {spec.unit or ''}".strip(),
            way="down" if spec.goal == "minimize" else "up",
            limit=Option("high" if spec.goal == "minimize" else "low", {name: "VALUE"}),
        )


def ranges_table(found: WindowData) -> Section:
    window, profile, points = found.window, found.profile, found.set_points
    rows: list[list[Value]] = []
    for column, (name, factor) in enumerate(profile.factors.items()):
        if name not in window.ranges:
            continue
        own = window.ranges[name]
        remark = "the rest" if name in window.followers and factor.mixture else "follows" * (name in window.followers)
        if window.demands.gives(column):
            remark = "held" if len(set(own)) == 1 else "as given"
        elif not remark and _is_whole(found, column):
            remark = "all that was studied"
        proven = [_span(window.proven.get(name, []), bool(factor.levels))] if window.found else []
        rows.append([profile.heading(name), _span(own, bool(factor.levels)), cell(points[name]), *proven, remark])
    for name, part in profile.runs.study.fixed_parts.items():
        heading = f"{name} ({part.unit})" if part.unit else name
        rows.append([heading, str(plain(part.amount)), cell(part.amount), *[""] * window.found, "fixed"])
    columns = ["Factor", "Range", "Set point", *["Proven range"] * window.found, "Remark"]
    if not any(row[-1] for row in rows):
        columns, rows = columns[:-1], [row[:-1] for row in rows]
    hint = (
        "The ranges hold all at once. A proven acceptable range holds for one factor alone, with the others at their "
        "set points."
    )
    title = "Ranges" if window.found else "The ranges that come nearest"
    return Section(title=title, columns=columns, rows=rows, hint=hint * window.found)


def cautions(found: WindowData) -> list[Text]:
    return [*overstepped(found), *prediction.cautions(found)]


def overstepped(found: WindowData) -> list[Text]:
    """Where the user's own ranges leave what was studied."""
    demands, probe = found.window.demands, found.window.nearest.probe
    if not (demands.ranges or demands.set_points):
        return []
    outside = extrapolations(found.profile, probe.points[probe.margins[:, 0] < 1e6])
    beyond = [own for row in outside for own in row if own.kind in ("range", "combination")]
    kinds = {(own.kind, own.names): own for own in sorted(beyond, key=_how_far)}
    return list(prediction.extrapolation(list(kinds.values())))


def warnings(found: WindowData) -> list[Text]:
    failure = [] if found.window.found else finding(found).text
    return [*failure, *cautions(found), *found.analysis.skipped, *reading.warnings(found.analysis.sheet)]


def next_step(found: WindowData) -> list[Section]:
    if found.window.nearest.broken:
        return []
    if output := found.written.get("output"):
        text = [f"Do the confirmation runs in {output}, enter their results, and judge them with:"]
        return [Section(title="Next step", text=text, code=judging_command(found, output))]
    if found.window.found:
        mend = Remedy("window", output="confirm.xlsx")
        template = "Before you rely on it, make a few runs at the worst settings: {mend} writes their sheet."
        return [Section(title="Next step", text=[Notice("confirm-window", template, mend=mend)])]
    return [Section(title="What would help", text=list(_remedies(found)))]


def json_of(found: WindowData) -> Mapping[str, Any]:
    window, limits = found.window, found.window.conformance.limits
    plain_data = {
        "ranges": found.ranges,
        "chance": found.chance,
        "assurance": found.assurance,
        "limits": {name: dict(zip(("low", "high"), ends, strict=True)) for name, ends in limits.items()},
        "worst": found.worst,
        "misses": [asdict(miss) for miss in window.misses],
        "set_points": found.set_points,
        "chance_at_set_points": float(found.forecast.chance[0]),
        "capability": {name: own[0] for name, own in found.forecast.capability.items()},
        "proven_ranges": found.proven_ranges,
        "followers": window.followers,
    }
    if not window.found:
        plain_data |= {"nearest": window.ranges, "obstacle": asdict(window.obstacle)}
    return plain_data | {"warnings": warnings(found)}


def _in_the_way(found: WindowData) -> Iterator[Text]:
    window = found.window
    for kind, name in dict.fromkeys(window.nearest.broken):
        yield {
            "constraint": f'Part of them breaks the constraint "{name}". Narrow them.',
            "unstudied": "Part of them combines settings as the runs never did. Narrow them.",
            "disallowed": "They hold a combination that the study disallows. Narrow them.",
            "range": f"In part of them, {name} would have to leave its own range. Narrow them.",
        }[kind]
    if window.nearest.broken:
        return
    where = phrase(found.profile, found.worst)
    lead = "Within them the chance falls to" if shows_ranges(found) else "The best chance is"
    yield f"{lead} {chance_text(found.chance, down=True)}, at {where}."
    misses = [miss for miss in window.misses if miss.chance >= max(window.misses[0].chance / 4, 1e-9)]
    each = listing(f"{_miss(found, miss)} ({chance_text(miss.chance)} of runs)" for miss in misses)
    conflict = " Each response could be kept by itself, but not at the same settings." * window.obstacle.conflict
    yield f"In the way: {each}.{conflict}"


def _remedies(found: WindowData) -> Iterator[Text]:
    obstacle, asked = found.window.obstacle, found.assurance
    if shows_ranges(found) and obstacle.at_one_setting >= asked:
        template = "Narrower or other ranges would do. To find the largest, ask again with {mend}."
        yield Notice(
            "ranges-too-wide",
            template,
            mend=Remedy(**{key: None for key in ("range", "width", "at") if key in found.options}),
        )
    if obstacle.if_steady is not None and obstacle.if_steady >= asked:
        names = listing(found.window.conformance.scatter.names)
        yield f"Holding {names} more steadily would do: with no scatter it is {chance_text(obstacle.if_steady)}."
    known = chance_text(obstacle.if_known, down=True)
    if obstacle.if_known >= asked:
        template = (
            "More runs could help: what falls short is how well the process is known. If it is as it now appears, "
            "the chance would rise to {known}. Plan them with {mend}."
        )
        yield Notice("more-runs-help", template, known=known, mend=Remedy("augment"))
    elif obstacle.if_lucky >= asked:
        template = (
            "More runs are unlikely to be enough: if the process is as it now appears, the chance would be {known}. "
            "But the runs so far do not rule out a better one, and {mend} would settle that."
        )
        yield Notice("more-runs-may-help", template, known=known, mend=Remedy("augment"))
    else:
        template = (
            "More runs will not help here: known exactly, the process would give {known}. It takes a wider limit, "
            "less noise, or other settings."
        )
        yield Notice("more-runs-no-help", template, known=known)
    if (lower := math.floor(found.chance * 20 - 0.2) / 20) >= WORTH_OFFERING:
        yield Notice("lower-assurance", "For a window with a lower chance, use {mend}.", mend=Remedy(assurance=lower))


def _how_far(found: Extrapolation) -> float:
    return abs(2 * found.setting - sum(found.ends)) if found.kind == "range" else 0


def _miss(found: WindowData, miss: Miss) -> str:
    limit = limit_figure(found.profile, miss.response, miss.limit)
    return f"{miss.response} {'below' if miss.side == 'low' else 'above'} {limit}"


def _is_whole(found: WindowData, column: int) -> bool:
    box, studied = found.window.box, found.profile.studied
    if column in box.levels:
        return len(box.levels[column]) == len(studied.levels[column])
    return bool(np.allclose([box.low[column], box.high[column]], [studied.low[column], studied.high[column]], atol=0))


def _span(values: Range, listed: bool) -> str:
    distinct = list(dict.fromkeys(values))
    return listing(distinct, "or", most=30) if listed else " to ".join(map(str, distinct))
