"""The parts of an xlsx file, and the survey of one tab (ECMA-376 part 1, section 18).

Patterns do the survey, since an XML parser in Python would take ten times as long as calamine's whole reading.
"""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from string import ascii_letters, digits
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from studyspec.errors import DoeplanError
from worksheets.grid import LARGEST_PART, OUTPUT_CATEGORY, check_extent
from worksheets.sources.survey import Survey

CHUNK = 1 << 22
LARGEST_INDEX = 30_000_000  # bytes in the list of tabs or of styles
BUILT_IN_PERCENTS = {"9", "10"}

_PREFIX = re.compile(rb"<(\w+:)?sheetData\b")
_FILLED = re.compile(rb"""r=["']([A-Za-z]+\d+)["'][^>/]*>(?!</)""")
_OUTLYING = re.compile(rb"""r=["'][A-Za-z](?:[A-Za-z]+\d+|[2-9]\d{5}|\d{7,})["'][^>/]*>(?!</)""")
_REFERENCE = re.compile(rb"""\sr=["']([A-Za-z]+)(\d+)""")
_MERGED = re.compile(rb"""mergeCell ref=["']([A-Z]+)(\d+):[A-Z]+(\d+)""")


def is_percent_format(code: str) -> bool:
    """Whether the format multiplies by 100. A quoted or escaped % is only a sign."""
    return "%" in re.sub(r'"[^"]*"|[\\_*].|\[[^\]]*\]', "", code)


class Package:
    def __init__(self, archive: ZipFile, name: str) -> None:
        self._archive, self._name = archive, name
        self._paths = {path.replace("\\", "/").lower(): path for path in archive.namelist()}
        targets = {link.get("Id"): link.get("Target", "") for link in self._xml("xl/_rels/workbook.xml.rels")}
        self.tabs: dict[str, str] = {}
        workbook = self._xml("xl/workbook.xml")
        # A library that cannot calculate asks Excel to, and may store 0 as each formula's result meanwhile.
        self._placeholder = b"0?" if workbook.find("{*}calcPr[@fullCalcOnLoad='1']") is not None else b""
        entries = workbook.findall("{*}sheets/{*}sheet")
        for entry in entries:
            target = targets[next((value for key, value in entry.items() if key.endswith("}id")), "")]
            if "chartsheets/" not in target:
                self.tabs[entry.attrib["name"]] = posixpath.normpath(posixpath.join("/xl", target))[1:]
        self.hidden = frozenset(entry.attrib["name"] for entry in entries if entry.get("state", "visible") != "visible")
        self.is_output = OUTPUT_CATEGORY.encode() in self._read("docProps/core.xml", LARGEST_INDEX)

    def survey(self, tab: str) -> tuple[Survey, dict[str, bytes]]:
        """The survey, and the parts that calamine needs, without the stretches of rows that are only formatted."""
        survey, kept, prefix, size = Survey(), list[bytes](), b"", 0
        measuring = False  # a table within column Z and the limit on rows needs no closer look
        for chunk in self._chunks(self.tabs[tab]):
            if opening := _PREFIX.search(chunk, 0, CHUNK if not kept else 0):
                prefix = opening[1] or b""
            if b"</" + prefix + b"c>" in chunk:
                self._find_marks(chunk, prefix, survey)
                if measuring or _OUTLYING.search(chunk):
                    for xml in [chunk] if measuring else [*kept, chunk]:
                        _measure(xml, survey)
                    measuring = True
                check_extent(self._name, tab, survey.height, survey.width)
            elif chunk.lstrip().startswith(b"<" + prefix + b"row") and chunk.endswith((b"row>", b"/>")):
                continue
            kept.append(chunk)
            if (size := size + len(chunk)) > LARGEST_PART:
                raise self._too_large()
        for column, top, bottom in _MERGED.findall(kept[-1] if kept else b""):
            survey.merged[_column(column)].append(range(int(top) - 1, int(bottom)))
        return survey, {**self._shared_parts, self.tabs[tab]: b"".join(kept)}

    def _find_marks(self, xml: bytes, prefix: bytes, survey: Survey) -> None:
        cell, formula, value = (b"<" + prefix + tag for tag in (b"c", b"f", b"v"))

        def styled(styles: list[bytes]) -> Iterator[tuple[int, int]]:
            pattern = cell + rb"""(\s[^>]*?\bs=["'](?:%b)["'][^>/]*)>""" % b"|".join(styles)
            return map(self._place, re.findall(pattern, xml) if styles else ())

        survey.percents += styled(self._percent_styles)
        for row, column in styled(self._struck_styles):
            survey.struck[column].append(row)
        if formula + b">" in xml or formula + b" " in xml:
            whole_formula = formula + rb"\b[^>]*?(?:/>|>[^<]*<[^>]*>)\s*"
            no_value = rb"(?P<empty>%b\s*/>|%b>%b</[^>]*>)?\s*</" % (value, value, self._placeholder)
            for found in re.finditer(cell + rb"(\s[^>]*)>\s*" + whole_formula + no_value, xml):
                if not (found["empty"] and re.search(rb"""\bt=["']str""", found[1])):  # else its result is ""
                    row, column = self._place(found[1])
                    survey.uncalculated.append((row, column))
                    survey.height, survey.width = max(survey.height, row + 1), max(survey.width, column + 1)

    def _place(self, attributes: bytes) -> tuple[int, int]:
        if (found := _REFERENCE.search(attributes)) is None:
            raise DoeplanError(f"{self._name} does not say where its cells are. Open it in Excel and save it again.")
        return int(found[2]) - 1, _column(found[1])

    def _chunks(self, path: str) -> Iterator[bytes]:
        """The part in pieces that end where a row starts."""
        rest = b""
        with self._archive.open(self._paths[path.lower()]) as part:
            while piece := part.read(CHUNK):
                text = rest + piece
                if len(text) > 16 * CHUNK:
                    raise self._too_large()
                cut = max(text.rfind(b"<row "), text.rfind(b"<", 0, max(text.rfind(b":row "), 0)), 0)
                if cut:
                    yield text[:cut]
                rest = text[cut:]
        yield rest + b" "  # the space keeps the closing tags from being taken for empty rows

    @cached_property
    def _shared_parts(self) -> dict[str, bytes]:
        indexes = ("_rels/.rels", "xl/workbook.xml", "xl/_rels/workbook.xml.rels", "xl/styles.xml")
        parts = {path: self._read(path, LARGEST_INDEX) for path in indexes}
        parts["xl/sharedStrings.xml"] = self._read("xl/sharedStrings.xml", LARGEST_PART)
        return {path: content for path, content in parts.items() if content}

    @cached_property
    def _styles(self) -> Element:
        return self._xml("xl/styles.xml") if "xl/styles.xml" in self._paths else Element("styleSheet")

    @cached_property
    def _percent_styles(self) -> list[bytes]:
        forms = self._styles.findall("{*}numFmts/{*}numFmt")
        codes = {form.get("numFmtId", ""): form.get("formatCode", "") for form in forms}
        percents = (BUILT_IN_PERCENTS - codes.keys()) | {key for key, code in codes.items() if is_percent_format(code)}
        return self._styles_with("numFmtId", percents)

    @cached_property
    def _struck_styles(self) -> list[bytes]:
        strikes = [font.find("{*}strike") for font in self._styles.findall("{*}fonts/{*}font")]
        on = {str(at) for at, mark in enumerate(strikes) if mark is not None and mark.get("val", "1") in ("1", "true")}
        return self._styles_with("fontId", on)

    def _styles_with(self, attribute: str, values: set[str]) -> list[bytes]:
        styles = self._styles.findall("{*}cellXfs/{*}xf")
        return [b"%d" % at for at, style in enumerate(styles) if style.get(attribute) in values]

    def _xml(self, path: str) -> Element:
        return fromstring(self._read(path, LARGEST_INDEX))

    def _read(self, path: str, limit: int) -> bytes:
        if path.lower() not in self._paths:
            return b""
        part = self._archive.getinfo(self._paths[path.lower()])
        if part.file_size > limit:
            raise self._too_large()
        with self._archive.open(part) as file:
            return file.read(part.file_size)

    def _too_large(self) -> DoeplanError:
        return DoeplanError(f"{self._name} unpacks to more than the limit. Copy the runs to a new file.")


def _measure(xml: bytes, survey: Survey) -> None:
    if cells := b" ".join(_FILLED.findall(xml)):
        survey.width = max(survey.width, 1 + max(map(_column, set(cells.translate(None, digits.encode()).split()))))
        survey.height = max(survey.height, *map(int, set(cells.translate(None, ascii_letters.encode()).split())))


def _column(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters[:8].upper()))) - 1
