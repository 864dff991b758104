"""Where a response's variation comes from, in a study with random terms."""

from typing import Any

from analysis.fitting.mixed.components import RESIDUAL, Source, Variation, variation_of
from analysis.response import ResponseAnalysis
from studyspec.notices import Text
from studyspec.runs import NOUNS
from studyspec.sections import Section, Share, Value
from studyspec.wording import listing, number, percent

SCALES = {"identity": "", "log": " on the log scale", "logit": " in log odds"}


def variation_finding(response: ResponseAnalysis) -> list[Text]:
    """A sentence on the largest source, and one on the others. A study with no factor gets its total, and advice."""
    if not (found := variation_of(response.data, response.fit)):
        return []
    unit, scale = _unit(response), _scale(response)
    ranked = sorted(found.sources.items(), key=lambda item: -item[1].sd)
    (first, top), others = ranked[0], ranked[1:]
    beside = "Apart from the factors' effects, " if response.terms else ""
    if not top.sd:
        return [f"{response.name} varies no more {_where(first, found)} than chance explains: {_sd(top, unit)}{scale}."]
    if not others:
        return [f"{beside}{response.name} varies {_where(first, found)} with {_sd(top, unit)}{scale}."]
    if RESIDUAL not in found.sources:  # shares would leave out the results' own scatter, which may be the largest
        each = listing(f"{_where(name, found)} ({_sd(own, unit)})" for name, own in ranked)
        lead = "the factors' effects and " if response.terms else ""
        return [f"Beyond {lead}chance, {response.name} varies{scale} {each}. The ranges are 95% intervals."]
    rest = [f"{percent(own.share)} {_where(name, found)} ({_sd(own, unit)})" for name, own in others]
    lines: list[Text] = [
        f"{beside}{response.name} varies most {_where(first, found)}: {percent(top.share)} of the variance "
        f"({percent(top.least_share)} to {percent(top.most_share)}), with {_sd(top, unit)}{scale}. "
        f"The rest is {listing(rest)}. The ranges are 95% intervals."
    ]
    if not response.data.runs.study.factors:
        lines.append(f"All together, {response.name} has {_sd(found.total, unit)}{scale}. {_advice(first, found)}")
    return lines


def variation_table(response: ResponseAnalysis) -> Section | None:
    """Each source with its SD and its share of the variance."""
    if not (found := variation_of(response.data, response.fit)):
        return None

    def row(name: str, own: Source, groups: int | None) -> list[Value]:
        return [name, groups, own.sd, own.low, own.high, *map(Share, (own.share, own.least_share, own.most_share))]

    rows = [row(_title(name), own, found.groups.get(name)) for name, own in found.sources.items()]
    width = 8 if len(rows) > 1 else 5
    if len(rows) > 1:
        rows.append([*row("Total", found.total, None)[:5], None, None, None])
    return Section(
        title=f"{response.name}: sources of variation",
        columns=["Source", "Groups", "SD", "95% low", "95% high", "Share", "Share low", "Share high"][:width],
        rows=[own[:width] for own in rows],
        hint=f"Standard deviations{_scale(response)}, beside the model's terms. Their squares, "
        "the variances, add up to the total's.",
    )


def variation_json(response: ResponseAnalysis) -> dict[str, Any] | None:
    """The table's figures, by source."""
    if not (found := variation_of(response.data, response.fit)):
        return None
    return {name: vars(own) for name, own in found.sources.items()} | {"total": vars(found.total)}


def _title(name: str) -> str:
    return NOUNS.get(name, name).capitalize() if name in (*NOUNS, RESIDUAL) else name


def _noun(name: str, found: Variation) -> str:
    """A group of Lot*Box is a Box, where Lot has a term of its own and Box has none."""
    own = [part for part in name.split("*") if part not in found.groups]
    return NOUNS.get(name, own[0] if len(own) == 1 else name)


def _where(name: str, found: Variation) -> str:
    if name == RESIDUAL:
        return "from run to run"
    noun = _noun(name, found)
    if "*" in noun:
        return f"between combinations of {listing(noun.split('*'))}"
    outer = [other for other in found.groups if other != name and set(other.split("*")) < set(name.split("*"))]
    within = f" within one {_noun(max(outer, key=len), found)}" if outer else ""
    return f"from {noun} to {noun}{within}"


def _sd(source: Source, unit: str) -> str:
    return f"an SD of {number(source.sd, 3)}{unit}, between {number(source.low, 2)} and {number(source.high, 2)}"


def _scale(response: ResponseAnalysis) -> str:
    family = response.fit.distribution
    return " in log hazard" if family.capabilities.predicts == "hazard" else SCALES[family.link]


def _unit(response: ResponseAnalysis) -> str:
    return f" {response.spec.unit}" if response.spec.unit and response.fit.distribution.link == "identity" else ""


def _advice(first: str, found: Variation) -> str:
    top = found.sources[first]
    rivals = [name for name, own in found.sources.items() if name != first and own.most_share > top.least_share]
    if not rivals or top.least_share > 0.5:
        return f"To reduce that, look first at what changes {_where(first, found)}."
    fewest = min((name for name in (first, *rivals) if name in found.groups), key=found.groups.__getitem__)
    return (
        "These runs do not settle which source is the largest: that takes more than these "
        f"{found.groups[fewest]} {_noun(fewest, found)} groups."
    )
