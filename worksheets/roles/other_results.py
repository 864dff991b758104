"""Telling the results that were not named from the settings, so that one result is never called another's cause.

Columns form a design if they are better balanced than chance would make them, or are a mixture or a Latin hypercube.
Beside a design, a column with a new number in most runs is read by where it stands:

- Beyond the response, it is a result.
- Between the design and the response, it is a result if the design explains it or a neighbour. Otherwise it is asked
  about if it goes with the response, and left out if not. Beside a design of one column, it is then a factor.
- Before or among the design's columns, it is a factor, unless the design explains it beyond doubt.

Without a design the table is taken for observations, whose measured columns are factors. Where only random groupings
stand before the response, though, the measured columns beyond it are results.
"""

from collections.abc import Sequence
from itertools import compress, takewhile

import numpy as np

from studyspec.arrays import Array
from studyspec.errors import DoeplanError
from studyspec.notices import Notice, Remedy
from worksheets.headers import reading_stem
from worksheets.roles.draft import SIGNIFICANT, Draft
from worksheets.roles.header_words import NUMBERINGS, Kind
from worksheets.roles.patterns import WHOLES, Pattern, adding_up, designed, f_test, is_balanced_with
from worksheets.slots import Role

FEWEST_SPREAD = 36  # entries of a Latin hypercube; fewer random ones look like one too often


def find_other_results(draft: Draft) -> None:
    """Tables run from settings to results, so a column's side of the response counts, beside what it follows."""
    columns = _towards_the_results(draft)
    settings = [own for own in columns if draft[own].role is not Role.RESPONSE]
    first = next((at for at, own in enumerate(columns) if draft[own].role is Role.RESPONSE), len(columns))
    near, far = columns[:first], [own for own in columns[first:] if own in settings]
    is_open = {own for own in draft.open() if not (own.is_whole and draft.kind(own) in NUMBERINGS)}
    measured = [own for own in near if own in is_open and own.is_measured]
    beyond = [own for own in far if own in is_open and (own.values is not None or own.holds_outcomes)]
    if not measured and not beyond:
        return
    if design := _design(draft, near):
        beyond = [own for own in beyond if not (own.is_regular and _is_setting(draft, own, design))]
        found = _beside_a_design(draft, near, design, [own for own in measured if own not in design], beyond)
    else:
        found = _without_a_design(draft, near, measured, [own for own in beyond if own.is_measured])
    if not draft.request.response:
        draft.offered = _offered(draft, found or [own for own in columns[-1:] if own in measured])
    if found:
        as_factors = draft.with_factors(draft.of(Role.FACTOR))
        draft.leave_out(found, "it looks like a result")
        if draft.results:
            template = "Left out, as measured and not set: {columns}. To take them for factors, add {mend}."
            draft.assumptions.append(Notice("assumed-results", template, columns=draft.names(found), mend=as_factors))


def _towards_the_results(draft: Draft) -> list[Pattern]:
    """The columns from left to right, or the other way if the results come first."""
    columns = draft.of(Role.FACTOR, Role.BLOCK, Role.RANDOM, Role.RESPONSE)
    planned = [at for at, own in enumerate(columns) if draft[own].role is not Role.RESPONSE and own.is_regular]
    results = [at for at, own in enumerate(columns) if draft[own].role is Role.RESPONSE]
    results = results or [at for at, own in enumerate(columns) if own.is_measured]
    backwards = results and (results == [0] or (planned and results[-1] < planned[0]))
    return [own for own in (columns[::-1] if backwards else columns) if draft[own].role is not Role.RANDOM]


def _design(draft: Draft, columns: Sequence[Pattern]) -> list[Pattern]:
    """The columns that form a balanced design, a mixture or a Latin hypercube."""
    numeric = {own: own.values for own in columns if own.values is not None and not np.isnan(own.values).any()}
    shares, total = adding_up(np.array(list(numeric.values())).T) if numeric else (np.zeros(0, bool), 0.0)
    parts = list(compress(numeric, shares))
    if len(parts) == 2 and total not in WHOLES and parts[0] is not columns[0]:  # as are the living and the dead
        parts = []
    spread = list(takewhile(lambda own: own.is_spread_evenly, (own for own in numeric if own.is_measured)))
    if len(spread) < 2 or len(spread) * len(draft.rows) < FEWEST_SPREAD:
        spread = []
    regular = [
        own for own in columns if own.is_regular and own not in parts and draft.kind(own) not in (Kind.RUN, Kind.UNIT)
    ]
    return [*parts, *spread, *designed(regular)]


def _is_setting(draft: Draft, pattern: Pattern, design: Sequence[Pattern]) -> bool:
    worded = draft.kind(pattern) not in (None, Kind.AMOUNT)
    return worded or is_balanced_with(pattern, [own for own in design if own.is_regular])


def _beside_a_design(
    draft: Draft, near: list[Pattern], design: list[Pattern], measured: list[Pattern], beyond: list[Pattern]
) -> list[Pattern]:
    """A setting is independent of the other settings, so a column that follows the design is a result."""
    model, last = _model(design), max(map(near.index, design))
    among = [own for own in measured if near.index(own) < last]
    after = [own for own in measured if near.index(own) > last]
    following = [own for own in after if _follows(own, model, SIGNIFICANT / len(after))]
    after = [own for own in after if own in following or not own.is_spread_evenly]
    doubtful = [own for own in among if _follows(own, model, SIGNIFICANT**2)]  # settings stand there
    if after and not following and len(design) == 1:  # one even split, as of sexes or shifts, is common in observations
        _keep(draft, after, "look measured")
        after = []
    elif not any(len(design) > 1 or _follows(own, model, SIGNIFICANT**2) for own in following):
        doubtful += after
    found = [own for own in near if own in after or own in doubtful] + beyond
    if _go_with_a_response(draft, doubtful, model):
        raise _ask(draft, found, doubtful)
    return found


def _without_a_design(
    draft: Draft, near: list[Pattern], measured: list[Pattern], beyond: list[Pattern]
) -> list[Pattern]:
    """Observations have measured factors. Only a table that is laid out as an experiment leaves room for doubt."""
    regular = [own for own in near if own.is_regular]
    swept = [own for own in near[:1] if not regular and draft.kind(own) is Kind.AMOUNT and own.is_swept]
    set_first = list(takewhile(lambda own: own.is_regular or own.is_dialled, near))
    dialled = set_first if any(own.is_dialled for own in set_first) else []
    regular = dialled or regular or swept
    unset = [own for own in measured if own not in regular]
    if regular and near == [*regular, *unset]:
        model = _model(regular)
        level = SIGNIFICANT if swept else SIGNIFICANT**2 * (len(regular) > 1)
        doubtful = [own for own in unset if dialled or _follows(own, model, level)] + beyond
        if _go_with_a_response(draft, doubtful, [] if swept or dialled else model):
            raise _ask(draft, doubtful, doubtful)
        if kept := [own for own in unset if own not in doubtful]:
            _keep(draft, kept, "look measured")
        return doubtful
    if not near and not draft.fewest_factors:  # lots, boxes and several results
        return beyond
    if beyond and near:
        _keep(draft, beyond, "stand after the response")
    elif len(near) > draft.fewest_factors and near[-1] in measured:
        _keep_all(draft, near[-1])
    return []


def _keep(draft: Draft, doubtful: Sequence[Pattern], reason: str) -> None:
    if draft.results:
        template = "Taken as factors, though they {reason}: {columns}. If they are results, add {mend}."
        mend = draft.with_factors([own for own in draft.of(Role.FACTOR) if own not in doubtful])
        notice = Notice("assumed-factors", template, reason=reason, columns=draft.names(doubtful), mend=mend)
        draft.assumptions.append(notice)


def _keep_all(draft: Draft, last: Pattern) -> None:
    if draft.results:
        template = (
            "The table shows no design, so its measured columns are taken as factors too. If {column} or another is "
            "a result, say so, as in {mend}."
        )
        others = [own for own in draft.of(Role.FACTOR) if own is not last]
        mend = draft.with_factors(others) if others else Remedy(response=[*draft.request.response, draft[last].name])
        draft.assumptions.append(Notice("assumed-factors", template, column=draft[last].name, mend=mend))


def _model(design: Sequence[Pattern]) -> list[Array]:
    """Main effects, with their curvature if the runs can spare it."""
    curved = [own.basis(2) for own in design]
    return curved if 2 * sum(basis.shape[1] for basis in curved) < len(design[0]) else [own.basis() for own in design]


def _follows(pattern: Pattern, model: Sequence[Array], level: float) -> bool:
    return pattern.values is not None and f_test(pattern.values, [], model) < level


def _go_with_a_response(draft: Draft, patterns: Sequence[Pattern], model: Sequence[Array]) -> bool:
    """Whether they would be found to matter if they were factors, singly or together."""
    bases = [own.basis() for own in patterns]
    tried = [*([basis] for basis in bases), *([bases] if len(bases) > 1 else [])]
    return any(f_test(results, model, added) < SIGNIFICANT for results in draft.results for added in tried)


def _ask(draft: Draft, found: Sequence[Pattern], doubtful: Sequence[Pattern]) -> DoeplanError:
    factors = draft.of(Role.FACTOR)
    return DoeplanError(
        Notice(
            "ambiguous-results",
            "{source} does not show whether these columns hold results or settings, and the finding depends on it: "
            "{columns}. For results, which cause nothing, add {results}. For settings, add {settings}. "
            "For conditions to allow for, add {conditions}.",
            source=draft.table.source,
            columns=draft.names(found),
            results=draft.with_factors([own for own in factors if own not in found]),
            settings=draft.with_factors([own for own in factors if own not in found or own in doubtful]),
            conditions=Remedy(
                **draft.with_factors([own for own in factors if own not in found]).options,
                covariate=[*draft.request.covariate, *draft.names(doubtful)],
            ),
        )
    )


def _offered(draft: Draft, found: Sequence[Pattern]) -> list[str]:
    """Their names, with Load for Load 1 and Load 2 if those differ no more than repeat readings do."""
    by_stem: dict[str, list[Pattern]] = {}
    for own in sorted(found, key=lambda own: own.column.position):
        by_stem.setdefault(reading_stem(own.column.name)[0], []).append(own)
    names = []
    for stem, same in by_stem.items():
        values = [own.values for own in same if own.values is not None]
        alike = len(values) > 1 and np.ptp(np.nanmean(values, axis=1)) < np.nanstd(values, axis=1).min()
        names += [stem] if alike else draft.names(same)
    return names
