"""Sections as terminal text."""

import io
import re
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.measure import Measurement
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from studyspec.sections import Section, shown

MOST_ROWS = 200
PROSE_WIDTH = 100
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def harmless(text: str) -> str:
    """The text without the control characters that a terminal would obey."""
    return _CONTROLS.sub("?", text)


def print_sections(console: Console, sections: Iterable[Section]) -> None:
    prose = min(console.width, PROSE_WIDTH)
    for section in sections:
        console.print(Text(harmless(section.title), style="bold"))
        for sentence in section.text:
            console.print(Padding(Text(harmless(sentence)), (0, 0, 0, 2), expand=False), width=prose)
        if section.rows:
            _print_table(console, section)
        if section.hint:
            console.print(Padding(Text(harmless(section.hint), style="dim"), (0, 0, 0, 2), expand=False), width=prose)
        if section.code:
            console.print(
                Text("\n".join(f"    {line}" for line in harmless(section.code).splitlines())), soft_wrap=True
            )
        console.print()


def as_text(sections: Iterable[Section]) -> str:
    buffer = io.StringIO()
    print_sections(Console(file=buffer, width=120, force_jupyter=False), sections)
    return "\n".join(line.rstrip() for line in buffer.getvalue().rstrip().splitlines())


def _print_table(console: Console, section: Section) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(section.columns):
        table.add_column(
            Text(harmless(name)), justify="right" if section.is_numeric(index) else "left", overflow="fold"
        )
    for row in section.rows[:MOST_ROWS]:
        table.add_row(*(Text(harmless(shown(value))) for value in row))
    # A table too wide for the window runs on, because a number folded over two lines would be misread.
    needed = Measurement.get(console, console.options.update_width(10_000), table)
    if needed.minimum + 2 > console.width:
        table.width = needed.maximum
    segments = console.render_lines(table, console.options.update_width(table.width or console.width - 2), pad=False)
    for line in segments:
        console.print(Text.assemble("  ", *((part.text, part.style or "") for part in line)), soft_wrap=True)
    if len(section.rows) > MOST_ROWS:
        console.print(f"  ... and {len(section.rows) - MOST_ROWS:,} more rows, which --json lists.", highlight=False)
