"""Reading a run sheet or any table of runs: the record, the right tab, the table, the roles and then the cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from studyspec.errors import DoeplanError, Problem, resolve
from studyspec.runs import POSITION, Runs
from studyspec.study import Study
from studyspec.wording import listing
from worksheets.assembly import Assembly
from worksheets.entries import as_entry
from worksheets.grid import Book
from worksheets.headers import fold
from worksheets.record import RECORD_TAB, Record, UnusableRecord, read_record
from worksheets.roles import Casting, Part, Request
from worksheets.slots import RUNS_TAB, SUMMARY_TAB, Role, Slot, slots_of, study_slots
from worksheets.tables import Table, find_header, spellings, table_at


@dataclass(frozen=True, kw_only=True, eq=False)
class Contents:
    runs: Runs
    record: Record | None
    parts: Sequence[Part]
    problems: Sequence[Problem]


def read_book(book: Book, request: Request, study: Study | None = None, planned: Runs | None = None) -> Contents:
    """The runs, or a refusal that lists every faulty cell. `planned` stands in for a record."""
    remarks: list[Problem] = []
    record = _record(book, remarks, optional=bool(study or request.response))
    planned = record.plan.runs if record else planned
    if study and planned and list(study.factors.items()) == list(planned.study.factors.items()):
        planned = replace(planned, study=study)
    elif study and planned:
        remarks.append(Problem(None, "The study's factors are not those of the plan, so the plan is set aside."))
        record = planned = None
    slots = slots_of(planned) if planned else _expected(study) if study else []
    table = _table(book, request, slots, remarks)
    casting = Casting(table, request, slots)
    assembly = Assembly(table, casting.parts(), planned.study if planned else study, planned)
    runs = assembly.runs(request.log_sd)
    problems = [*remarks, *casting.remarks, *assembly.remarks, *table.remarks]
    return Contents(runs=runs, record=record, parts=assembly.parts, problems=problems)


def _expected(study: Study) -> list[Slot]:
    """The study's own columns, and those that its design may have added."""
    design, slots = study.design, list(study_slots(study))
    slots += [Slot(Role.BLOCK, design.block_name, design.block_name)]
    return slots + [Slot(Role.POSITION, POSITION, POSITION)] * (design.type == "balanced-order")


def _record(book: Book, remarks: list[Problem], *, optional: bool) -> Record | None:
    try:
        return read_record(book)
    except UnusableRecord as error:
        if not optional:
            raise DoeplanError(
                f"{book.name}: {error.summary} To read its runs all the same, give the study file with --study, "
                "or name the responses with --response."
            ) from None
        remarks.append(Problem(None, f"{error.summary} The runs are read as a plain table."))
        return None


def _table(book: Book, request: Request, slots: Sequence[Slot], remarks: list[Problem]) -> Table:
    """The table on the tab that holds the runs, whatever it is now called."""
    tabs = [tab for tab in book.tabs if tab != RECORD_TAB]
    if request.tab is not None:
        if tabs == [""]:
            raise DoeplanError(f"--tab: {book.name} has no tabs. Leave the option out.")
        tabs = [resolve(request.tab, tabs, "tab")]
    elif RECORD_TAB in book.tabs and RUNS_TAB in tabs:
        tabs = [tab for tab in tabs if tab != SUMMARY_TAB]
    tabs = [tab for tab in tabs if tab not in book.hidden or tab == RUNS_TAB] or tabs
    names, found, refusals = [*(slot.label for slot in slots), *request.names], {}, []
    for tab in tabs:
        try:
            if header := find_header(book.tabs[tab](), names):
                found[tab] = header
        except DoeplanError as refusal:  # a tab too large to read matters only if it may hold the runs
            refusals.append(refusal)
            if tab == RUNS_TAB:
                raise
    most = max((matches for _, matches in found.values()), default=0)
    if refusals and not most:
        raise refusals[0]
    if not found:
        raise DoeplanError(
            f"{book.name} has no table of runs. It needs a row of column names, then a row for each run."
        )
    tables = [
        table_at(book.tabs[tab](), row, book.name, request.decimal)
        for tab, (row, matches) in found.items()
        if matches == most
    ]
    return tables[0] if len(tables) == 1 else _choose(tables, request, slots, remarks)


def _choose(tables: list[Table], request: Request, slots: Sequence[Slot], remarks: list[Problem]) -> Table:
    """Among tabs that fit equally well, the one with the results."""
    wanted = {fold(name) for name in [*request.response, *(s.label for s in slots if s.role is Role.RESPONSE)]}

    def has_results(table: Table) -> bool:
        if wanted:
            return any(column.filled.any() for column in table.columns if spellings(column.header) & wanted)
        numeric = [column for column in table.columns if sum(as_entry(c) is not None for c in column.cells[:20]) > 2]
        return len(table.columns) > 1 and bool(numeric)

    filled = [table for table in tables if has_results(table)] or tables[:1]
    contents = [[(column.header, list(column.cells)) for column in table.columns] for table in filled]
    if any(other != contents[0] for other in contents):
        raise DoeplanError(
            f"{tables[0].source} has runs on more than one tab: {listing(table.tab for table in filled)}. "
            "Choose one with --tab."
        )
    if filled[0].tab != RUNS_TAB and any(table.tab == RUNS_TAB for table in tables):
        remarks.append(Problem(None, f"The results are read from the tab {filled[0].tab}."))
    return filled[0]
