"""A key's value as it is typed into the form for a study, and back."""

import csv
import io
import json
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_TABLES = ("disallowed", "fixed_runs")  # an inline table on each line
_LINES = ("constraints", "generators")
_WORDS = ("name", "unit", "block_name", "model", "terms", "formula", "branch", "held", "note")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?(0?,\d+|\d+,(\d{1,2}|\d{4,}))")  # not 1,500, which may be either
_COUNTED = re.compile(r"(\d{1,9})(\s+[^\d,]+)?")  # 3, or 3 days


def value_of(key: str, text: str) -> Any:
    """Raises ValueError. Most numbers stay text, which the study reads and refuses in its own words."""
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    if key in _WORDS:
        return text
    if key in _LINES:
        return lines
    if key in _TABLES:
        return [_table(line, 'Supplier = "North", "Feed rate" = 12') for line in lines]
    if key in ("labels", "of"):
        return _words(text)
    if key == "levels":
        return _numbers(text)
    if key == "runs" and "," in text:
        raise ValueError("Give one number. Several budgets can only be compared.")
    if key == "blocks":
        return _blocks(text)
    if key == "variance_ratio" and "=" in text:
        return _table(text, "whole_plot = 2, subplot = 0.5")
    if _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    return float(text) if key in ("alpha", "variance_ratio") and _NUMBER.fullmatch(text) else text


def text_of(key: str, value: Any) -> str:
    if key in _TABLES:
        return "\n".join(_inline(table)[2:-2] for table in value)
    if key in _LINES:
        return "\n".join(" ".join(line.splitlines()) for line in value)
    if isinstance(value, Mapping):
        return _inline(value)[2:-2]
    if isinstance(value, list):
        return _delimited([[text_of("", value[0])]], quoting=csv.QUOTE_ALL) if len(value) == 1 else words_text(value)
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def words_text(values: Iterable[Any]) -> str:
    """With commas between, and quotes around any that holds one."""
    return ", ".join(_delimited([[text_of("", value)]]) for value in values)


def number_of(text: str) -> float:
    """Raises ValueError."""
    if not _NUMBER.fullmatch(number := value_of("", text)):
        raise ValueError(f'"{text:.30}" is not a number. Write it as in 170 or 2.5.')
    return float(number)


def table_text(rows: Sequence[Mapping[str, Any]]) -> str:
    """Under their headers and with tabs between, as a spreadsheet's cells are pasted."""
    headers = list(dict.fromkeys(header for row in rows for header in row))
    return _delimited([headers, *([text_of("", row.get(header, "")) for header in headers] for row in rows)], "\t")


def _blocks(text: str) -> int | list[str]:
    if count := _COUNTED.fullmatch(text):
        return int(count[1])
    if len(names := _words(text)) < 2 and not text.startswith('"'):
        raise ValueError("Say how many, as in 3, or list their names with commas between, as in Mon, Tue, Wed.")
    return names


def _numbers(text: str) -> list[float]:
    if re.search(r"\d,\d", text) and re.search(r", |;", text):
        raise ValueError("Write decimals with a point, and put commas between the levels: 1.5, 2, 2.5.")
    if faulty := [word for word in _words(text) if not _NUMBER.fullmatch(word)]:
        raise ValueError(f'"{faulty[0]:.30}" is not a number. Correct it, or make the kind Named levels.')
    return [float(word) for word in _words(text)]


def _words(text: str) -> list[str]:
    try:
        return [word.strip() for row in csv.reader([text], skipinitialspace=True) for word in row if word.strip()]
    except csv.Error:
        raise ValueError("Put the names on one line, with commas between them.") from None


def _table(line: str, example: str) -> Any:
    try:
        return tomllib.loads(f"table = {{ {line} }}")["table"]
    except (ValueError, RecursionError):
        raise ValueError(f'"{line:.60}" cannot be read. Write it as in: {example}') from None


def _delimited(rows: list[list[str]], delimiter: str = ",", **how: Any) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n", **how).writerows(rows)
    return text.getvalue().removesuffix("\n")


def _inline(value: Any) -> str:
    """As TOML, whose strings, numbers and lists are spelt as JSON's are."""
    if not isinstance(value, Mapping):
        return json.dumps(value, ensure_ascii=False)
    keys = [key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _inline(key) for key in value]
    return "{ " + ", ".join(f"{key} = {_inline(item)}" for key, item in zip(keys, value.values(), strict=True)) + " }"
