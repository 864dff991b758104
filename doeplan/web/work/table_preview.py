"""How a table would be read, for the page that imports it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from doeplan.api.read import Reading
from doeplan.api.sheets import MARKS, Sheet, Upload, load_sheet
from doeplan.web.answers import Answer
from doeplan.web.pages.rendering import render
from doeplan.web.records.ledger import check_size
from doeplan.web.refusals import Refusal
from studyspec.errors import DoeplanError
from studyspec.notices import Notice
from studyspec.progress import Progress
from worksheets.grid import text_of
from worksheets.reading.tab_choice import table_of_runs
from worksheets.roles import ColumnRole, Request, RoleAssignment
from worksheets.slots import Role
from worksheets.sources import open_book

SHOWN_ENTRIES, SHOWN_RUNS = 5, 8


def preview(upload: Upload, options: Mapping[str, Any], *, progress: Progress) -> Answer:
    """The columns with their roles. They are listed even when the table is refused, as other roles may mend that."""
    given = {key: value for key, value in options.items() if key not in ("title", "maximize", "minimize")}
    try:
        sheet = load_sheet(upload, **given)
        check_size(len(sheet.runs))
    except DoeplanError as error:
        columns = [_column_json(part) for part in _parts(upload, given)]
        question = bool(error.remedies) and not error.problems
        html = render("parts/table.html", refusal=Refusal.of(error), sections=[])
        return Answer.json(
            {"columns": columns, "planned": False, "readable": False, "question": question, "html": html}
        )
    columns = [_column_json(part) for part in sheet.parts]
    html = render("parts/table.html", refusal=None, sections=_sections(sheet))
    found = {"columns": columns, "planned": bool(sheet.plan), "readable": True, "html": html}
    grids = (each for each in sheet.assumptions if isinstance(each, Notice) and each.code == "assumed-grid")
    stack = next((each.values["headers"] for each in grids), given.get("stack", []))
    return Answer.json(found | {"stack": stack, "offered": sheet.offered, "groupings": list(sheet.runs.random)})


def _sections(sheet: Sheet) -> list[Any]:
    *about, runs = Reading(sheet).sections()
    return [*about, replace(runs, title="The first runs", rows=runs.rows[:SHOWN_RUNS], hint="")]


def _column_json(part: ColumnRole) -> dict[str, Any]:
    column, role = part.column, part.role
    entries = [text_of(cell)[:30] for cell in column.cells[:SHOWN_ENTRIES]]
    return {
        "name": part.name if role is Role.RESPONSE else column.name,
        "header": column.header,
        "role": role.name.lower(),
        "entries": entries,
    }


def _parts(upload: Upload, options: Mapping[str, Any]) -> Sequence[ColumnRole]:
    """The roles by the headers and the options alone, which no faulty cell disturbs; failing that, by the headers."""
    reading: dict[str, Any] = {"tab": options.get("tab"), "decimal": MARKS.get(options.get("decimal", ""))}
    for request in (Request(**{**options, **reading}), Request(**reading)):
        with suppress(DoeplanError):
            table = table_of_runs(open_book(upload.content, upload.name), request, (), [])
            return RoleAssignment(table, request, ()).parts()
    return []
