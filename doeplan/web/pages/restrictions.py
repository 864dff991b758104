"""The form's rows for disallowed combinations and constraints, which ask for no syntax.

A row of `never` has up to three conditions, each a factor, a relation and a value. A row of `bounds` limits the sum,
difference, product or ratio of some factors. Whatever fits no row stays text.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from doeplan.web.pages.typed_values import number_of, text_of, value_of, words_text
from studyspec.constraints import parse_exclusion
from studyspec.errors import DoeplanError, Problem, resolve
from studyspec.factors import Factor
from studyspec.study import Study, parse_study
from studyspec.terms import quoted, unquoted

Row = Mapping[str, Any]

CONDITIONS = (1, 2, 3)
_NAME = r"`(?:[^`]|``)*`|\w+"
_BOUND = re.compile(r"(?P<names>.+) (?P<sign>[<>]?=) (?P<amount>\S+)")


def with_rows(study: Study, never: Sequence[Row], bounds: Sequence[Row]) -> Study:
    """What the rows say comes before what the study has as text. A row's fault is placed at its field."""
    problems = list[Problem]()

    def read(table: str, rows: Sequence[Row], reader: Callable[[Row, Study], Any]) -> Iterator[Any]:
        for index, row in enumerate(rows):
            try:
                yield from filter(None, [reader(row, study)])
            except DoeplanError as error:
                problems.extend(Problem(f"{table}.{index}.{each.place}", each.notice) for each in error.problems)

    disallowed, constraints = list(read("never", never, _combination)), list(read("bounds", bounds, _constraint))
    if problems:
        raise DoeplanError("Some fields need mending.", problems)
    if not disallowed and not constraints:
        return study
    added = {"disallowed": [*disallowed, *study.disallowed], "constraints": [*constraints, *study.constraints]}
    return parse_study(study.to_dict() | added)


def as_rows(study: Study) -> dict[str, list[Any]]:
    """The rows of `never` and `bounds`, and the `disallowed` and `constraints` that follow them as text."""
    never = _leading(study.disallowed, _never_row, _combination, study)
    bounds = _leading(study.constraints, _bound_row, _constraint, study)
    return {
        "never": never,
        "bounds": bounds,
        "disallowed": list(study.disallowed[len(never) :]),
        "constraints": list(study.constraints[len(bounds) :]),
    }


def _leading(
    entries: Sequence[Any], writer: Callable[[Any], Row], reader: Callable[[Row, Study], Any], study: Study
) -> list[Row]:
    """Up to the first entry that a row would not give back exactly, so that their order is kept."""
    rows = []
    for entry in entries:
        try:
            if reader(row := writer(entry), study) != entry:
                break
        except DoeplanError:
            break
        rows.append(row)
    return rows


@contextmanager
def _at(field: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        fault = error.notice if isinstance(error, DoeplanError) else str(error)
        raise DoeplanError(fault, [Problem(field, fault)]) from None


def _typed(row: Row, field: str) -> str:
    return str(row.get(field, "")).strip()


def _combination(row: Row, study: Study) -> dict[str, Any]:
    parts: dict[str, Any] = {}
    for number in CONDITIONS:
        word, relation, value = (_typed(row, f"{field}{number}") for field in ("factor", "relation", "value"))
        if not word and not value:
            continue
        with _at(f"factor{number}"):
            name = resolve(_needed(word, "Name a factor."), study.factors, "factor")
            if name in parts and (relation == "is" or not isinstance(parts[name], dict) or relation in parts[name]):
                raise ValueError(f"{name} stands twice in this row. Remove one, or give it a row of its own.")
        factor = study.factors[name]
        with _at(f"relation{number}"):
            if factor.continuous and relation == "is":
                raise ValueError(f"{name} is a range, so choose above or below.")
            if factor.categorical and relation != "is":
                raise ValueError(f"{name} has named levels, which are neither above nor below.")
        with _at(f"value{number}"):
            setting = _setting(factor, relation, _needed(value, "Enter a setting."))
            parts[name] = setting if relation == "is" else parts.get(name, {}) | {relation: setting}
            if relation != "is" and parts[name].get("above", -math.inf) >= parts[name].get("below", math.inf):
                raise ValueError(f"No setting of {name} is both. For its two ends, use two rows.")
            parse_exclusion({name: parts[name]}, study.factors)
    return parts


def _setting(factor: Factor, relation: str, text: str) -> Any:
    if relation != "is":
        return number_of(text)
    levels = value_of("labels" if factor.categorical else "levels", text)
    return levels[0] if len(levels) == 1 else levels


def _never_row(parts: Mapping[str, Any]) -> Row:
    conditions = [
        (name, relation, words_text(value if isinstance(value, list) else [value]))
        for name, given in parts.items()
        for relation, value in (given.items() if isinstance(given, Mapping) else [("is", given)])
    ]
    return {
        f"{field}{number}": text
        for number, condition in zip(CONDITIONS, conditions, strict=False)
        for field, text in zip(("factor", "relation", "value"), condition, strict=True)
    }


def _constraint(row: Row, study: Study) -> str:
    if not _typed(row, "of") and not _typed(row, "amount"):
        return ""
    with _at("of"):
        words = value_of("of", _needed(_typed(row, "of"), "Name the factors, with commas between them."))
        names = [resolve(word, [*study.factors, *study.fixed_parts], "factor") for word in words]
        if labelled := [name for name in names if name in study.factors and study.factors[name].categorical]:
            raise ValueError(f"{labelled[0]} has named levels, not numbers. List it in a combination instead.")
        if (operation := row.get("operation", "+")) in ("-", "/") and len(names) != 2:
            raise ValueError("Name two factors, with a comma between them.")
    with _at("amount"):
        amount = number_of(_needed(_typed(row, "amount"), "Enter the limit."))
    terms = (name if name.isidentifier() else quoted(name) for name in names)
    return " ".join([f" {operation} ".join(terms), str(row.get("sign", "<=")), text_of("", amount)])


def _bound_row(text: str) -> Row:
    if not (found := _BOUND.fullmatch(text)):
        return {}
    names = words_text(map(unquoted, re.findall(_NAME, found["names"])))
    operation = re.sub(_NAME, "", found["names"]).strip()[:1] or "+"
    if operation not in "+-*/":
        return {}
    return {"operation": operation, "of": names, "sign": found["sign"], "amount": found["amount"]}


def _needed(text: str, request: str) -> str:
    if not text:
        raise ValueError(request)
    return text
