"""A finished answer, as it passes from a worker to the client."""

import json
import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Answer:
    content: bytes = field(repr=False)
    media_type: str
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def json(cls, data: Any) -> "Answer":
        return cls(json.dumps(data, allow_nan=False).encode(), "application/json")

    @classmethod
    def html(cls, text: str) -> "Answer":
        return cls(text.encode(errors="replace"), "text/html; charset=utf-8")

    @classmethod
    def file(cls, content: bytes, media_type: str, name: str, suffix: str) -> "Answer":
        return cls(content, media_type, {"Content-Disposition": attachment(name, suffix)})


def attachment(name: str, suffix: str) -> str:
    """The header of a download (RFC 6266), under a name that is harmless on any system."""
    printable = "".join(letter if letter.isprintable() else " " for letter in name)
    stem = " ".join(re.sub(r'[\\/:*?"<>|%;]', " ", printable).split())[:60].strip(". ") or "study"
    stem = f"study {stem}" if _RESERVED_ON_WINDOWS.fullmatch(stem) else stem
    bare = re.sub(r"[^\w .()-]", "", unicodedata.normalize("NFKD", stem), flags=re.ASCII).strip(". ") or "study"
    return f"attachment; filename=\"{bare}{suffix}\"; filename*=UTF-8''{quote(stem + suffix, safe='')}"
