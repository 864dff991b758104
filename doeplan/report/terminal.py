"""Sections as terminal text."""

import io
import textwrap
from collections.abc import Iterable, Iterator

from rich import box
from rich.console import Console, JustifyMethod
from rich.measure import Measurement
from rich.table import Table
from rich.text import Text

from doeplan.text.characters import harmless
from studyspec.sections import Section, shown

MOST_ROWS = 200
PROSE_WIDTH = 100
INDENT = "  "


def print_sections(console: Console, sections: Iterable[Section]) -> None:
    lines = (line for section in sections for line in _lines(console, section))
    console.print(Text("\n").join(lines), soft_wrap=True)


def as_text(sections: Iterable[Section]) -> str:
    buffer = io.StringIO()
    print_sections(Console(file=buffer, width=120, force_jupyter=False), sections)
    return buffer.getvalue().rstrip()


def _lines(console: Console, section: Section) -> Iterator[Text]:
    def wrapped(sentence: str, style: str = "") -> Iterator[Text]:
        hanging = INDENT * (2 if sentence.startswith("• ") else 1)
        wrapper = textwrap.TextWrapper(min(console.width, PROSE_WIDTH), INDENT, hanging, break_long_words=False)
        wrapper.break_on_hyphens = False  # options and file names stay whole
        return (Text(line, style) for line in wrapper.wrap(harmless(sentence)))

    yield Text(harmless(section.title), "bold red" if section.failed else "bold")
    for sentence in section.text:
        yield from wrapped(str(sentence))
    if section.rows:
        yield from _table_lines(console, section)
    if len(section.rows) > MOST_ROWS:
        yield from wrapped(f"... and {len(section.rows) - MOST_ROWS:,} more rows, which the JSON lists.")
    yield from wrapped(str(section.hint), "dim")
    yield from (Text(2 * INDENT + line) for line in harmless(section.code).splitlines())
    yield Text()


def _table_lines(console: Console, section: Section) -> Iterator[Text]:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    cells = [[Text(harmless(shown(value))) for value in row] for row in section.rows[:MOST_ROWS]]
    for index, name in enumerate(section.columns):
        words = [word for text in (name, *(row[index].plain for row in cells)) for word in text.split()]
        justify: JustifyMethod = "right" if section.is_numeric(index) else "left"
        table.add_column(Text(harmless(name)), justify=justify, min_width=max(map(len, words), default=0))
    for row in cells:
        table.add_row(*row)
    # A table too wide for the window runs on, because a number folded over two lines would be misread.
    needed, room = Measurement.get(console, console.options.update_width(100_000), table), console.width - len(INDENT)
    options = console.options.update_width(room if needed.minimum <= room else needed.maximum)
    for segments in console.render_lines(table, options, pad=False):
        line = Text.assemble(INDENT, *((part.text, part.style or "") for part in segments))
        line.rstrip()
        yield line
