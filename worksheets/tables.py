"""Finding the table in a grid: its header row, its columns, and which rows are runs."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, islice

import numpy as np

from studyspec.arrays import BoolArray, IntArray
from studyspec.errors import DoeplanError, Problem
from studyspec.runs import Cells
from worksheets.entries import as_entry, is_blank, is_date, unguarded
from worksheets.grid import MARGIN, Content, Contents, Grid, Mark, letters, text_of
from worksheets.headers import BANNER, fold, is_common_unit, split_unit
from worksheets.numbers import Notation

SAMPLE = 200  # rows that show what a column is like
_SUMMARY = re.compile(
    r"(grand |overall |column )?(average|avg|mean|median|total|sum|subtotal|count|n|min(imum)?|max(imum)?|range|sd|"
    r"st(an)?d(ard)?[. ]*dev(iation)?|stdev|variance|r?sd ?%?|cv ?%?|mittelwert|summe|gesamt|moyenne|promedio|ø)s?[.:]*"
    r"( \(.*\)| (of|for|all) .*)?"
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Column:
    position: int
    header: str  # as it stands; empty if there is none
    name: str
    unit: str | None
    banner: str  # what Design-Expert writes above the header: "Factor 1", "Response 1"
    place: str | None  # the header's cell
    cells: Contents
    addresses: Cells
    merged: Sequence[range] = ()
    categorical: bool = False

    @cached_property
    def filled(self) -> BoolArray:
        return filled(self.cells)

    @cached_property
    def settings(self) -> Contents:
        """The cells, with a merged cell's entry in each of its rows. That is right for settings, not for results."""
        if not self.merged:
            return self.cells
        cells, rows = list(self.cells), self.addresses.rows - 1
        for span in self.merged:
            first, last = np.searchsorted(rows, [span.start, span.stop]).tolist()
            if first < last and rows[first] == span.start:
                cells[first:last] = [cells[first]] * (last - first)
        return cells

    def problem(self, row: int, words: str) -> Problem:
        place = self.addresses[row]
        return Problem(place, f"{place} ({self.name}) {words}" if self.place else f"{place} {words}")


@dataclass(frozen=True, kw_only=True, eq=False)
class Table:
    source: str  # the file's name
    tab: str | None
    columns: Sequence[Column]
    size: int
    notation: Notation = field(default_factory=Notation)
    is_text: bool = False
    remarks: Sequence[Problem] = ()

    @cached_property
    def main_columns(self) -> list[Column]:
        """The fullest stretch of columns that no empty column breaks."""
        stretches = [
            [c for _, c in pairs] for _, pairs in groupby(enumerate(self.columns), lambda p: p[1].position - p[0])
        ]
        return max(stretches, key=lambda columns: sum(int(column.filled.sum()) for column in columns))


def filled(cells: Contents) -> BoolArray:
    if isinstance(cells, np.ndarray):
        return ~np.isnan(cells)
    return np.array([cell is not None for cell in cells], dtype=bool) if None in cells else np.ones(len(cells), bool)


def spellings(header: str) -> set[str]:
    """The ways in which an option or a study may name a column."""
    name = split_unit(header)[0]
    return {fold(header), fold(name), fold(re.sub(r"^[A-Z]'?:| ?#\d+$", "", name))} if header else set()


def find_header(grid: Grid, names: Collection[str]) -> tuple[int, int] | None:
    """The header's row, and how many of `names` stand in it."""
    wanted = {fold(name) for name in names}
    if grid.headers is not None:
        return -1, len(wanted & {spelling for header in grid.headers for spelling in spellings(header)})
    rows = dict(islice(_filled_rows(grid), MARGIN))
    widths = Counter(len(row) for row in rows.values() if len(row) > 1)
    usual = max(widths, key=lambda width: (widths[width] * width, width), default=1)
    best, best_score = None, (0, 0.0, False, False)
    for index, row in rows.items():
        texts = [unguarded(cell) for cell in row if isinstance(cell, str) and not _is_figure(cell)]
        if 2 * len(texts) < len(row) and not (wanted and len(rows) > 1 and index == next(iter(rows))):
            continue
        found = len(wanted & {spelling for cell in row for spelling in spellings(unguarded(text_of(cell)))})
        if found or len(texts) == len(row) or (index == next(iter(rows)) and 2 * len(texts) > len(row)):
            is_banner = all(BANNER.fullmatch(fold(text)) for text in texts) and _is_text_row(rows.get(index + 1))
            is_caption = bool(texts) and (texts[0].endswith(":") or texts[0].startswith("# "))
            score = (found, min(len(row) / usual, 0.75), not is_banner and not is_caption, index + 1 in rows)
            if score > best_score and (found or 2 * len(row) >= usual):
                best, best_score = index, score
    return None if best is None else (best, best_score[0])


def table_at(grid: Grid, header_row: int, source: str, decimal: Mark | None) -> Table:
    if grid.headers is not None:
        every = np.arange(1, grid.height + 1)
        columns = [_column(grid, at, header, None, "", None, every) for at, header in enumerate(grid.headers)]
        return Table(source=source, tab=None, columns=columns, size=grid.height, notation=Notation(decimal))
    headers = [unguarded(text_of(cell)) for cell in grid.row(header_row)]
    masks = np.array([filled(column) for column in grid.columns])
    headed = [at for at, header in enumerate(headers) if header]
    rows = np.flatnonzero(masks[headed].any(axis=0))
    rows = rows[rows > header_row]
    _check_fields(grid, header_row, rows, source)
    sifter = _Sifter(grid, headed, masks, rows)
    units = sifter.units()
    skipped = dict(sifter.other_rows(headers))
    numbers = rows[~np.isin(rows, [*skipped, *(rows[:1] if units else ())])] + 1
    above: list[Content] = grid.row(header_row - 1) if header_row else [None] * len(headers)
    if any(re.match(r"Factor \d+\s+[A-Za-z]:", header) for header in headers):  # Design-Expert's two rows in one
        for at, header in enumerate(headers):
            if joined := re.fullmatch(r"((?:Factor|Response) \d+)\s+(.+)", header, re.S):
                above[at], headers[at] = joined.groups()
    columns = [
        _column(grid, at, header, units.get(at), fold(text_of(above[at])), grid.address(header_row, at), numbers)
        for at, header in enumerate(headers)
        if header or masks[at, numbers - 1].any()
    ]
    notation = _notation(columns, grid.separator, decimal)
    remarks = [problem for problem in skipped.values() if problem]
    return Table(
        source=source, tab=grid.tab, columns=columns, size=len(numbers), notation=notation,
        is_text=grid.separator is not None, remarks=remarks,
    )  # fmt: skip


def _column(
    grid: Grid, at: int, header: str, unit: str | None, banner: str, place: str | None, numbers: IntArray
) -> Column:
    name, own_unit = split_unit(" ".join(header.split()))
    cells = grid.columns[at]
    if len(numbers) < len(cells):
        unbroken = len(numbers) and numbers[-1] - numbers[0] == len(numbers) - 1
        cells = cells[numbers[0] - 1 : numbers[-1]] if unbroken else [cells[row - 1] for row in numbers.tolist()]
    return Column(
        position=at, header=header, name=name or f"column {letters(at)}", unit=own_unit or unit, banner=banner,
        place=place, cells=cells, addresses=Cells(grid.prefix(at), numbers), merged=grid.merged.get(at, ()),
        categorical=at in grid.categorical,
    )  # fmt: skip


def _filled_rows(grid: Grid) -> Iterator[tuple[int, list[Content]]]:
    for index, row in enumerate(zip(*grid.columns, strict=True)):
        if row.count(None) < len(row):
            yield index, [cell for cell in row if cell is not None]


def _is_text_row(row: list[Content] | None) -> bool:
    return row is not None and all(isinstance(cell, str) and not _is_figure(cell) for cell in row)


def _is_figure(cell: Content) -> bool:
    """A number or a bound. "2nd pass" and "5A" are text."""
    if isinstance(cell, float):
        return True
    entry = as_entry(cell)
    return entry is not None and all(figure.unit in (None, "%") for figure in entry.figures)


def _check_fields(grid: Grid, header_row: int, rows: IntArray, source: str) -> None:
    """A line with more fields than the header has shifted its entries into the wrong columns."""
    if grid.fields is None:
        return
    width, problems = grid.fields[header_row], []
    counts = np.array(grid.fields)[rows]
    # Empty fields at the end are harmless only if the lines all have them.
    usual = max(width, int(np.bincount(counts).argmax()) if len(rows) else 0)
    for row in rows[counts > width].tolist():
        if grid.fields[row] > usual or any(column[row] is not None for column in grid.columns[width:]):
            place = grid.address(row, width)
            problems.append(Problem(place, f"Line {row + 1} has {grid.fields[row]} fields, from {place} on too many."))
    if problems and width > 1:
        raise DoeplanError(
            f"{source} has lines with more fields than the {width} of its header. A decimal comma or a stray "
            f'"{grid.separator}" does that. Put such entries in quotes, or save the table as .xlsx.',
            problems,
        )


def _notation(columns: Sequence[Column], separator: str | None, stated: Mark | None) -> Notation:
    """A text file has one decimal mark, if its numbers agree on it. A workbook's text was typed cell by cell."""
    sample = {cell for column in columns for cell in column.cells[: max(5, 3 * SAMPLE // len(columns))]}
    entries = [as_entry(cell) for cell in sample if isinstance(cell, str) and ("." in cell or "," in cell)]
    marks = {entry.low.mark for entry in entries if entry and entry.exact and entry.low} - {None}
    return Notation(
        stated, next(iter(marks)) if separator and len(marks) == 1 else None, separator == ";" or "," in marks
    )


class _Sifter:
    """Tells the runs from the other rows under a header: units, repeated headers, averages and remarks."""

    def __init__(self, grid: Grid, headed: list[int], masks: BoolArray, rows: IntArray) -> None:
        self.grid, self.headed, self.masks, self.rows = grid, headed, masks, rows
        sample = rows[:: max(1, len(rows) // 20)].tolist()
        self.numeric = {at for at in headed if self._mostly_numbers([grid.columns[at][row] for row in sample])}
        self.full = [at for at in headed if 2 * masks[at, rows].sum() > len(rows)]

    @staticmethod
    def _mostly_numbers(cells: list[Content]) -> bool:
        return 2 * sum(map(_is_figure, cells)) > sum(not is_blank(cell) for cell in cells)

    def units(self) -> dict[int, str]:
        """The units by column, if the first row holds them."""
        first = {at: self.grid.columns[at][row] for row in self.rows[:1].tolist() for at in self.headed}
        given = {at: cell for at, cell in first.items() if not is_blank(cell)}
        if any(not isinstance(cell, str) or _is_figure(cell) or len(cell) > 20 for cell in given.values()):
            return {}
        units = {at: re.sub(r"^[(\[](.+)[)\]]$", r"\1", str(cell)) for at, cell in given.items()}
        evident = {at for at, unit in units.items() if unit != given[at] or is_common_unit(unit)}
        # Over a column of labels, a word may be a level, and the words beside it mistyped numbers.
        over_numbers = units.keys() & self.numeric
        if any(re.match(r"\W*\d(?!/)", unit) for unit in units.values()):
            return {}
        hinted = bool(evident) or any(first.get(at) is None for at in self.numeric)
        is_units = (hinted and units.keys() == over_numbers) or len(evident & over_numbers) > 1
        return units if is_units else {}

    def other_rows(self, headers: Sequence[str]) -> Iterator[tuple[int, Problem | None]]:
        """The rows that are not runs, each with the remark that it deserves."""
        if not len(self.rows):
            return
        leading = np.array(self.headed)[self.masks[self.headed][:, self.rows].argmax(axis=0)]
        counts = self.masks[self.headed][:, self.rows].sum(axis=0)
        labels = [self.grid.columns[at][row] for at, row in zip(leading.tolist(), self.rows.tolist(), strict=True)]
        uses = Counter(labels)
        worded = {label for label in uses if isinstance(label, str) and not label[-1].isdigit()} | set(headers)
        summaries = {label for label in worded if _SUMMARY.fullmatch(fold(label))}
        last_run = max(
            (index for index, label in enumerate(labels) if label not in summaries and counts[index] > 1), default=-1
        )
        suspects = (counts == 1) | np.array([label in worded for label in labels])
        suspects[-3:] = True
        for index in np.flatnonzero(suspects).tolist():
            row, at, label = int(self.rows[index]), int(leading[index]), labels[index]
            if label == headers[at] and self._repeats(row, headers):
                yield row, None
                continue
            if label in summaries and self._is_summary(row, at, index > last_run, uses):
                reason = f'starts with "{label}"'
            elif counts[index] == 1 and self._is_remark(at, label, index > last_run and uses[label] == 1):
                reason = f'holds only "{text_of(label):.60}"'
            elif index >= len(labels) - 3 and self._is_unlabelled_summary(index):
                reason = "holds its columns' averages or totals"
            else:
                continue
            place = self.grid.address(row, at)
            yield row, Problem(place, f"The row of {place} {reason}, so it is not read as a run.")

    def _repeats(self, row: int, headers: Sequence[str]) -> bool:
        return all(fold(text_of(self.grid.columns[at][row])) == fold(headers[at]) for at in self.headed)

    def _is_summary(self, row: int, at: int, trailing: bool, uses: Counter[Content]) -> bool:
        """ "Max" may also be a level, so the word alone does not decide."""
        gaps = int((~self.masks[self.full, row]).sum())
        if at in self.numeric:
            return trailing or gaps > 0
        label = self.grid.columns[at][row]
        apart = not self.masks[:, row - 1].any() or gaps > 0
        apart |= max(uses.values()) > 2 and not fold(str(label)).startswith(("min", "max"))
        return trailing and uses[label] == 1 and len(str(label)) > 1 and (apart or self._sums_up(row))

    def _is_remark(self, at: int, label: Content, is_footnote: bool) -> bool:
        if len(self.headed) == 1 or not (isinstance(label, str) or is_date(label)) or _is_figure(label):
            return False
        return is_footnote or (at == self.headed[0] and at in self.numeric)

    def _is_unlabelled_summary(self, index: int) -> bool:
        row = int(self.rows[index])
        apart = not self.masks[:, row - 1].any() and self.masks[:, self.rows[1:index] - 1].any(axis=0).all()
        return index > 2 and (apart or not self.masks[self.full, row].all()) and self._sums_up(row)

    def _sums_up(self, row: int) -> bool:
        """Whether each number in the row is the mean or the sum of those above it."""

        def value(cell: Content) -> float:
            entry = as_entry(cell)
            return entry.low.with_point if entry and entry.low else np.nan

        present = [at for at in self.numeric if self.masks[at, row]]
        for at in sorted(present):
            above = np.array([value(self.grid.columns[at][other]) for other in self.rows[self.rows < row].tolist()])
            above = above[~np.isnan(above)]
            if (
                not len(above)
                or not np.isclose(value(self.grid.columns[at][row]), [above.mean(), above.sum()], rtol=1e-4).any()
            ):
                return False
        return bool(present) and max(self.numeric) in present
