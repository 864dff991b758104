"""Work in rounds: how far it has got, what more there is to gain, and whether to go on."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from analysis.campaign.rounds import Round
from studyspec.campaign import Prospect
from studyspec.notices import Notice, Remedy, Text
from studyspec.sections import Section, Value
from studyspec.study import Study
from studyspec.wording import number

ROUNDS_TITLE = "Round by round"
LEAST_POINTS = 0.001


def prospect_sentences(prospect: Prospect, study: Study, confirm: Remedy) -> list[Text]:
    """`confirm` is the call that gives the best settings and their confirmation runs."""

    def amount(gain: float) -> str:
        if prospect.response is None:
            return f"{number(100 * gain, 2)} points" if gain >= LEAST_POINTS else "under 0.1 points"
        return f"{number(gain, 2)} {study.responses[prospect.response].unit or ''}".strip()

    tiny = prospect.response is None and prospect.remaining < LEAST_POINTS
    remaining = "Under 0.1 points" if tiny else f"About {amount(prospect.remaining)}"
    subject = prospect.response or (
        "the overall desirability" if prospect.has_goal else "the chance of keeping the limits"
    )
    text = (
        f"The settings that look best now improve {subject} by {amount(prospect.gained)} over average ones. "
        f"{remaining} more could still be gained within these ranges. The planned runs "
        f"alone should gain {amount(prospect.planned)}."
    )
    if prospect.untried:
        return [text, "But those settings lie beyond the runs so far, so do the new runs before you rely on them."]
    if prospect.stop:
        template = "That is little, so it is time to stop and confirm, in place of these runs: {confirm}"
        return [text, Notice("stop-and-confirm", template, confirm=confirm)]
    template = "Go on if that is worth the runs. Once it is not, stop and confirm with {command.optimize}."
    return [text, Notice("go-on", template)]


def rounds_section(rounds: Sequence[Round], study: Study) -> Section:
    names = [name for name in study.responses if any(name in one.responses for one in rounds)]
    rows: list[list[Value]] = []
    for name in names:
        for one in rounds:
            if own := one.responses.get(name):
                interval = f"{number(own.low, 3)} to {number(own.high, 3)}" if own.low <= own.high else None
                best = own.censored or float(number(own.best_result, 6))
                rows.append([name, one.number, one.runs, best, own.best_run, float(number(own.expected, 3)), interval])
    return Section(
        title=ROUNDS_TITLE,
        columns=["Response", "Round", "Runs so far", "Best result", "In run", "Expected best", "95% interval"],
        rows=rows,
        hint="The expected best is the mean predicted at the settings that looked best after that round. "
        "The best single result is partly luck, so it may lie beyond that.",
    )


def rounds_json(rounds: Sequence[Round]) -> list[dict[str, Any]]:
    return [asdict(one) for one in rounds]
