"""Text that any terminal, pipe or log file can take."""

import re
import sys
import unicodedata

_STAND_INS = {
    "─": "-", "−": "-", "–": "-", "—": "-", "•": "*", "·": "*", "×": "x", "±": "+/-", "≤": "<=", "≥": ">=", "≈": "~",
    "→": "->", "χ": "chi", "σ": "sigma", "λ": "lambda", "α": "alpha", "μ": "u", "µ": "u", "√": "sqrt", "∞": "infinity",
    "°": "deg", "€": "EUR", "’": "'",
}  # fmt: skip
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def harmless(text: str) -> str:
    """The text without the control characters that a terminal would obey."""
    return _CONTROLS.sub("?", text)


def printable(text: str, encoding: str) -> str:
    """The text with a stand-in, or else an escape, for each character that the encoding lacks."""
    lacking = [character for character in set(text) if not character.encode(encoding, "ignore")]
    stand_ins = {ord(each): _STAND_INS.get(each) or unicodedata.normalize("NFKC", each) for each in lacking}
    return text.translate(stand_ins).encode(encoding, "backslashreplace").decode(encoding)


def output_encoding() -> str:
    """That of standard output."""
    return getattr(sys.stdout, "encoding", None) or "utf-8"
