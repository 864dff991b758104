"""How to fill in a run sheet, with only the points that apply to it."""

from collections.abc import Iterator

import numpy as np

from studyspec.notices import Notice, Text
from studyspec.runs import Runs
from studyspec.sections import Section
from studyspec.wording import listing, plain
from worksheets.slots import EXCLUDED, INSTRUCTIONS


def instructions(runs: Runs, *, is_uploaded: bool) -> Section:
    """The first section of the Summary tab. A sheet that `is_uploaded` goes back to the web app."""
    points = [*_making(runs), *_entering(runs)]
    text: list[Text] = [f"{number}. {point}" for number, point in enumerate(points, 1)]
    last = f"{len(points) + 1}. You may sort, filter and add columns. Keep the headers, save, and"
    if is_uploaded:
        text.append(f"{last} upload the file on the study's Upload page.")
    else:
        text.append(Notice("next-step", "{last} run {command.analyze}.", last=last))
    return Section(title=INSTRUCTIONS, text=text)


def _making(runs: Runs) -> Iterator[str]:
    study, held = runs.study, runs.study.held_through
    yield "On the Runs tab, do the runs from top to bottom and type each result in its yellow cell."
    if study.held:
        yield f"Keep {listing(study.held)} the same in every run, as at the top of each printed page."
    if study.components:
        total = f"{plain(study.mixture_total)} {study.factors[study.components[0]].unit or ''}".strip()
        yield f"{listing([*study.components, *study.fixed_parts], most=12)} add up to {total} in every run."
    if study.candidates and runs.labels:
        yield f"Each run is meant for the {listing(runs.labels)} in its row. Do not swap them."
    if runs.blocks:
        yield f"A heavy line starts a new {listing(runs.blocks, 'or')}. Keep conditions alike between the lines."
    in_strips = held.get("strip", ()) if "strip" in runs.random else ()
    if marked := [name for name in study.hard_to_change if name not in in_strips]:
        plots = "whole plot or subplot" if "subplot" in runs.random else "whole plot"
        reset = f" Set it afresh for each {plots} where it is marked, even at the same value."
        yield f"A bold orange cell shows where to set {listing(marked, 'or')}.{reset if runs.whole_plot else ''}"
    if in_strips:
        yield (
            f"All the runs of one Strip get their {listing(in_strips)} together, in one go, though their rows lie "
            "apart. Sort by Strip for that step."
        )


def _entering(runs: Runs) -> Iterator[str]:
    study = runs.study
    unknown = [name for name in study.covariates if np.isnan(runs.covariates.get(name, np.nan)).any()]
    if unknown:
        yield f"Measure {listing(unknown)} with each run. Do not set it: the analysis allows for it."
    yield "If a run was made at another setting, type the actual one over the planned one."
    yield "Type lost for the result of a run that was lost. To repeat a run, add a row with the same run number."
    yield "For a result that could only be bounded, type <1.0, >30 or 10..20. Remarks go under Notes."
    if limited := [name for name, response in study.responses.items() if response.detection_limit is not None]:
        yield f"For {listing(limited)}, ND means below the detection limit."
    for name, response in study.responses.items():
        if (response.trials or 1) > 1:
            yield f"For {name}, try {response.trials} in each run, and type how many of them count as {name}."
    if repeated := [name for name, response in study.responses.items() if response.measurements > 1]:
        yield f"The numbered columns of {listing(repeated)} are repeat readings of one run."
    if computed := [name for name in study.responses if name not in study.entered_responses]:
        yield f"There is no column for {listing(computed, 'or')}, which doeplan works out."
    column = f'under "{EXCLUDED}"' if runs.excluded is not None else f'in a new column headed "{EXCLUDED}"'
    yield f"To keep a faulty run out of the analysis, type the reason {column}."
