"""What makes a report a record: when and from what it was made, how to make it again, and all the data."""

import os
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from importlib.metadata import version
from pathlib import PurePath
from typing import Any

from analysis.response import ResponseAnalysis
from analysis.significance.term_squares import linear_blending, term_squares
from doeplan.results.analysis import AnalysisData
from doeplan.text.analysis.tables import anova_table, tests_table
from doeplan.text.decisions.prediction import result_cell
from doeplan.text.flags import as_typed, is_left_out
from doeplan.text.toml import toml_entry
from studyspec.notices import Notice, Option, Remedy
from studyspec.runs import Results
from studyspec.sections import PValue, Section, Setting, Value
from studyspec.wording import counted

STUDY_FILE = "study.toml"
GROUPINGS = {"run": "Run", "block": "Block", "whole_plot": "Whole plot", "position": "Position"}


def provenance(analysis: AnalysisData, command: str, options: Mapping[str, Any]) -> Section:
    """`options` are those of the command beside the analysis's own."""
    sheet, given = analysis.sheet, _given(analysis, options)
    rows: list[list[Value]] = [
        ["Written", datetime.now().astimezone().isoformat(sep=" ", timespec="minutes")],
        ["By", f"doeplan {version('doeplan')}"],
        ["Source", f"{sheet.name}, {counted(len(sheet.runs), 'run')}"],
        ["SHA-256", sheet.checksum or "none: the runs came from no file, and are listed below"],
    ]
    for name, value in given.items():
        rows.append([str(Notice("option", "{name}", name=Option(name))), ", ".join(as_typed(value))])
    saved = f", with the study below saved as {STUDY_FILE}" * (given.get("study") == STUDY_FILE)
    hint = f"Every other option had its default. From the same runs{saved}, this makes the report again:"
    files = {"source": sheet.path.name, "report": "report.html"} if sheet.path else {}
    code = str(Notice("repeat", "{call}", call=Remedy(command, **files, **given)))
    return Section(title="How this report was made", columns=("Item", "Value"), rows=rows, hint=hint, code=code)


def study_section(analysis: AnalysisData) -> Section:
    """As a study file."""
    study = analysis.profile.all_runs.study.to_dict()
    tables = {key: value for key, value in study.items() if isinstance(value, Mapping) and value}
    lines = [toml_entry(key, value) for key, value in study.items() if not isinstance(value, Mapping)]
    for title, table in tables.items():
        lines += ["", f"[{title}]", *(toml_entry(key, value) for key, value in table.items() if value is not None)]
    return Section(title="The study", code="\n".join(lines))


def left_out(analysis: AnalysisData) -> Section:
    """Every run that some fit went without, and why."""
    runs, rows = analysis.profile.all_runs, list[list[Value]]()
    used = {name: set(own.data.rows.tolist()) for name, own in analysis.responses.items()}
    asked = {run for own in analysis.responses.values() for run in own.data.excluded}
    for row, run in enumerate(runs.number.tolist()):
        reasons: dict[str, list[str]] = {}
        stated = "" if runs.excluded is None else runs.excluded[row]
        for name in (name for name, own in used.items() if row not in own):
            reason = "no result" if not runs.results[name].present[row] else "a covariate was not measured"
            reason = "left out on request; no reason was given" if run in asked else reason
            reasons.setdefault(stated or reason, []).append(name)
        rows += [[run, "all" if len(names) == len(used) else ", ".join(names), why] for why, names in reasons.items()]
    text = [] if rows else ["None: every run went into every fit."]
    return Section(title="Runs left out", text=text, columns=("Run", "Responses", "Reason"), rows=rows)


def data_table(analysis: AnalysisData) -> Section:
    """Every run as it was read, with each repeat beside its result."""
    runs = analysis.sheet.runs
    specs: dict[str, Any] = {
        **runs.study.factors,
        **runs.study.fixed_parts,
        **runs.study.covariates,
        **runs.study.responses,
    }
    table = {}
    for name, values in runs.columns().items():
        unit = specs[name].unit if name in specs else None
        header = f"{name} ({unit})" if unit else name if name in specs else GROUPINGS.get(name, name)
        table[header] = values
        if (results := runs.results.get(name)) is not None:
            table[header] = _entries(results)
            table |= {f"{name}: repeat {at}": _entries(own) for at, own in enumerate(results.readings or (), 1)}
            table |= {} if results.trials is None else {f"{name}: trials": results.trials.tolist()}
    rows = [
        [Setting(cell) if isinstance(cell, float) else cell for cell in row]
        for row in zip(*table.values(), strict=True)
    ]
    return Section(title="The data", columns=list(table), rows=rows)


def _entries(results: Results) -> list[Any]:
    """A result that is only bounded reads as it is typed, such as <1."""
    ends = zip(results.low.tolist(), results.high.tolist(), results.shown(), strict=True)
    return [result_cell(low, high) if low < high else exact for low, high, exact in ends]


def variance_table(response: ResponseAnalysis) -> Section | None:
    """Each term's type III sum of squares; where the fit is not least squares, each term's test."""
    whole, variation = anova_table(response), response.checks.variation
    if whole is None or variation is None:
        return tests_table(response)
    labels, (model, *rest) = {term.name: response.label(term) for term in response.terms}, whole.rows
    parts = [
        (labels.get(name, name), term_squares(response.fitter, response.terms, name, test, variation), test)
        for name, test in response.tests.items()
        if test.df and name not in response.data.runs.study.components
    ]
    if blending := linear_blending(response.data, response.terms, variation):
        parts.insert(0, ("Linear blending", *blending))
    rows: list[list[Value]] = [
        [f"– {label}", test.df, squares, squares / test.df, test.statistic, PValue(test.p_value)]
        for label, squares, test in parts
    ]
    hint = "A term's sum of squares is what the error would gain without it (type III), so they need not add up."
    return replace(whole, rows=[model, *rows, *rest], hint=hint)


def _given(analysis: AnalysisData, options: Mapping[str, Any]) -> dict[str, Any]:
    """A file goes by its name alone, since the report travels."""
    reading = analysis.sheet.origin[1] if analysis.sheet.origin else {}
    given = {key: value for key, value in {**reading, **analysis.options, **options}.items() if not is_left_out(value)}
    if "study" in given:
        given["study"] = PurePath(given["study"]).name if isinstance(given["study"], str | os.PathLike) else STUDY_FILE
    return dict(sorted(given.items()))
