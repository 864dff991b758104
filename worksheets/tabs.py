"""Writing to a workbook so that text stays text, and laying `Section`s out on a tab."""

import io
import math
import re
from collections.abc import Iterable, Mapping
from textwrap import wrap

import numpy as np
from openpyxl import Workbook
from openpyxl.cell import Cell
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.properties import PageSetupProperties
from openpyxl.worksheet.worksheet import Worksheet

from studyspec.errors import DoeplanError
from studyspec.sections import PValue, Section, Setting, Share, Value, shown
from worksheets.grid import LONGEST_CELL, OUTPUT_CATEGORY

INK, PALE, RULE, MUTED = "1F3A5F", "E8EDF3", "B8C0CC", "5A6470"
PROSE_WIDTH = 100  # characters
WIDEST_COLUMN = 60
TALLEST_ROW = 409  # points; Excel's limit
LINE_HEIGHT = 15
MOST_ALIGNED = 200  # rows; styling is slow, and numbers keep to the right by themselves

# ECMA-376 part 1, 22.9.2.19: a character that XML cannot hold is written _xHHHH_, so that spelling is itself escaped.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def new_book() -> Workbook:
    """A workbook without tabs, marked as doeplan's output so that a later command may replace it."""
    book = Workbook()
    book.remove(book.worksheets[0])
    book.properties.creator, book.properties.category = "doeplan", OUTPUT_CATEGORY
    return book


def book_bytes(book: Workbook) -> bytes:
    buffer = io.BytesIO()
    try:
        book.save(buffer)
    except OSError as error:  # openpyxl builds each tab in a temporary file
        raise DoeplanError(f"The workbook cannot be written: {error.strerror}. Free some space on the disk.") from None
    return buffer.getvalue()


def new_tab(book: Workbook, title: str) -> Worksheet:
    """A tab that prints one page wide. Its title loses what Excel forbids, and is numbered if it is taken."""
    stem = re.sub(r"[\[\]:*?/\\\x00-\x1f]", " ", title)[:31].strip(" '") or "Sheet"
    taken, name, copy = {name.casefold() for name in [*book.sheetnames, "History"]}, stem, 1
    while name.casefold() in taken:
        name = f"{stem[:26]} {(copy := copy + 1)}"
    tab: Worksheet = book.create_sheet(name)
    tab.sheet_properties.pageSetUpPr = PageSetupProperties(fitToPage=True)
    tab.page_setup.fitToWidth, tab.page_setup.fitToHeight = 1, 0
    tab.page_margins.left = tab.page_margins.right = 0.5
    return tab


def put(tab: Worksheet, row: int, column: int, value: Value) -> Cell:
    """Writes one value, counting from 1. Text is never taken for a formula, an error or a number."""
    cell = tab.cell(row, column)
    assert isinstance(cell, Cell)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        value = shown(value)
    if not isinstance(value, str):
        cell.value = value
    elif value:
        cell.value, cell.data_type = storable(value), "s"
        if needs_quote(value):
            cell.quotePrefix = True
    return cell


def storable(text: str) -> str:
    """The text as a cell can hold it."""
    text = _UNSAFE.sub(lambda unsafe: f"_x{ord(unsafe[0]):04X}_", text)
    return text if len(text) <= LONGEST_CELL else text[: LONGEST_CELL - 1] + "…"


def needs_quote(text: str) -> bool:
    """Whether the cell must be marked as text, to be text still after someone edits it."""
    return text.startswith(tuple("=+-@#'"))


def solid(colour: str) -> PatternFill:
    return PatternFill("solid", start_color=colour)


def sections_workbook(tabs: Mapping[str, Iterable[Section]]) -> bytes:
    """A workbook with a tab for each title."""
    book = new_book()
    for title, sections in tabs.items():
        add_sections(book, title, sections)
    return book_bytes(book)


def add_sections(book: Workbook, title: str, sections: Iterable[Section]) -> Worksheet:
    """A new tab with the sections one under another. Numbers keep their full precision and are shown rounded."""
    tab, listed = new_tab(book, title), list(sections)
    tab.sheet_view.showGridLines = False
    widths = _column_widths(listed)
    for column, width in enumerate(widths, 1):
        tab.column_dimensions[get_column_letter(column)].width = width
    if sum(widths) > 1.2 * PROSE_WIDTH:
        tab.page_setup.orientation = "landscape"
    span = int(np.searchsorted(np.cumsum(widths), PROSE_WIDTH)) + 1

    def write_prose(row: int, paragraphs: Iterable[str], font: Font) -> int:
        for paragraph in paragraphs:
            cell = put(tab, row, 1, paragraph)
            cell.font, cell.alignment = font, Alignment(wrap_text=True, vertical="top")
            tab.merge_cells(start_row=row, end_row=row, start_column=1, end_column=span)
            # No spreadsheet program fits a merged cell's height to its text.
            lines = _lines(paragraph, int(1.08 * sum(widths[:span])))  # letters are narrower than digits
            tab.row_dimensions[row].height = min(lines * LINE_HEIGHT + 2, TALLEST_ROW)
            row += 1
        return row

    row = 1
    for section in listed:
        put(tab, row, 1, section.title).font = Font(name="Calibri", size=13, bold=True, color=INK)
        row = write_prose(row + 1, map(str, section.text), Font(name="Calibri", size=11))
        row = _write_table(tab, row, section, widths) if section.rows else row
        row = write_prose(
            row, filter(None, [str(section.hint)]), Font(name="Calibri", size=10, italic=True, color=MUTED)
        )
        row = write_prose(row, section.code.splitlines(), Font(name="Consolas", size=10)) + 1
    return tab


def _lines(text: str, width: int) -> int:
    return sum(len(wrap(line, width)) if len(line) > width else 1 for line in text[:5000].split("\n"))


def _column_widths(sections: list[Section]) -> list[int]:
    """Wide enough for each table, and together at least as wide as the sentences."""
    widths: dict[int, int] = {}
    for section in sections:
        for column, name in enumerate(section.columns if section.rows else ()):
            longest = max(len(shown(row[column])) for row in section.rows[:500])
            needed = max(longest, len(name) // 2, *map(len, name.split()), 8) + 3
            widths[column] = min(max(widths.get(column, 0), needed), WIDEST_COLUMN)
    spare = PROSE_WIDTH - sum(widths.values())
    # In two parts: a page is shrunk to fit its columns, but a lone column that is too wide is cut off.
    return [*widths.values(), *(part for part in (spare // 2, spare - spare // 2) if part > 0)]


def _write_table(tab: Worksheet, top: int, section: Section, widths: list[int]) -> int:
    for row, values in enumerate([section.columns, *section.rows], top):
        texts = [(value, width) for value, width in zip(values, widths, strict=False) if isinstance(value, str)]
        if (lines := max((_lines(text, width) for text, width in texts), default=1)) > 1:
            tab.row_dimensions[row].height = min(lines * LINE_HEIGHT + 2, TALLEST_ROW)
    bold, fill, rule = Font(name="Calibri", bold=True), solid(PALE), Border(bottom=Side("thin", color=RULE))
    for column, name in enumerate(section.columns):
        side = "right" if section.is_numeric(column) else "left"
        alignment = Alignment(
            horizontal=side, vertical="top", wrap_text=True, indent=int(side == "left" and column > 0)
        )
        header = put(tab, top, column + 1, name)
        header.font, header.fill, header.border, header.alignment = bold, fill, rule, alignment
        for row, values in enumerate(section.rows, top + 1):
            cell = put(tab, row, column + 1, values[column])
            if side == "left" or len(section.rows) <= MOST_ALIGNED:
                cell.alignment = alignment
            if (number_format := _number_format(values[column])) != "General":
                cell.number_format = number_format
    return top + len(section.rows) + 1


def _number_format(value: Value) -> str:
    if isinstance(value, PValue):
        return '[<0.0001]"<0.0001";0.0000'
    if isinstance(value, Share):
        return f'"{shown(value)}"' if shown(value)[:1] in ("<", ">") else "0%"
    if not isinstance(value, float) or isinstance(value, Setting) or not math.isfinite(value):
        return "General"
    digits = shown(value)
    return "0.000E+00" if "e" in digits else ("0." + "0" * len(digits.partition(".")[2])).rstrip(".")
