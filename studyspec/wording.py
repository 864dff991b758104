"""Numbers and lists as they appear in sentences and tables."""

import math
from collections.abc import Iterable


def plain(value: float) -> int | float:
    """A setting as people write it: 140 for 140.0, 0.3 for 0.30000000000000004, and 0 for −0."""
    tidy = float(f"{value:.15g}")
    return int(tidy) if tidy.is_integer() and abs(tidy) < 1e15 else tidy


def number(value: float, digits: int = 4) -> str:
    """`value` to that many significant digits, with an exponent only when it is very large or small."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else f"{'-' if value < 0 else ''}infinity"
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:.0f}"
    return f"{value + 0.0:.{digits}g}"


def quantity(value: float, unit: str | None, digits: int = 4) -> str:
    return f"{number(value, digits)} {unit}" if unit else number(value, digits)


def p_value(value: float) -> str:
    return "" if math.isnan(value) else "<0.0001" if value < 1e-4 else f"{value:.4f}"


def percent(share: float) -> str:
    """A chance or a share. One that is nearly nothing or nearly all never reads as certain."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def roman(count: int) -> str:
    return "X" * (count // 10) + ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")[count % 10]


def listing(items: Iterable[object], joiner: str = "and", most: int = 12) -> str:
    """ "A, B and C", cut short after `most` items."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most} more"]
    return f"{', '.join(words[:-1])} {joiner} {words[-1]}" if len(words) > 1 else "".join(words)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """ "1 run", "3 runs"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
