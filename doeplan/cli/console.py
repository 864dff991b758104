"""What a command writes: its result on standard output, and progress and refusals on standard error."""

import codecs
import errno
import io
import json
import os
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from doeplan.text.characters import harmless, printable

if TYPE_CHECKING:
    from doeplan.api.result import Result

QUIET_SECONDS = 1.0
UNWRITTEN = 1  # the exit status


def prepare_console() -> None:
    """Each stream gets the encoding that its reader expects, and stand-ins for the characters that this lacks."""
    codecs.register_error("stand-in", _stand_in)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=_encoding_for(stream), errors="stand-in")


def _encoding_for(stream: io.TextIOWrapper) -> str | None:
    """None keeps Python's choice, which on Windows suits only the console itself.

    PowerShell, `more` and `findstr` decode a pipe by the console's code page. Files, and Git Bash, take UTF-8.
    """
    if stream.isatty() or os.environ.get("PYTHONIOENCODING"):
        return None
    is_pipe = stat.S_ISFIFO(os.fstat(stream.fileno()).st_mode)
    return (is_pipe and "MSYSTEM" not in os.environ and _console_encoding()) or "utf-8"


def _console_encoding() -> str | None:
    """None but on Windows, with a console."""
    if sys.platform == "win32":
        import ctypes

        if code_page := ctypes.windll.kernel32.GetConsoleOutputCP():
            with suppress(LookupError):
                return codecs.lookup(f"cp{code_page}").name
    return None


def _stand_in(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return printable(error.object[error.start : error.end], "ascii"), error.end


def tell(message: str) -> None:
    """A line on standard error."""
    print(harmless(message), file=sys.stderr, flush=True)


class ShowProgress:
    """A `Progress` that writes to standard error: news at once, and shares done once the work proves slow."""

    def __init__(self) -> None:
        self._last_time = time.monotonic()
        self._told: set[str] = set()

    def __call__(self, message: str, done: float | None) -> None:
        if done is None:
            if message not in self._told:
                self._told.add(message)
                tell(message)
        elif time.monotonic() - self._last_time > QUIET_SECONDS * (2 if self._told else 1):
            self._last_time = time.monotonic()
            self._told.add(message)
            tell(f"{message} ({done:.0%})")


def show(result: "Result", as_json: bool) -> None:
    """The JSON is plain ASCII, with escapes, so that no code page can spoil it."""
    if as_json:
        text = json.dumps(result.to_dict(), allow_nan=False)
        with _writing():
            print(text, flush=True)
        for warning in result.warnings:
            tell(str(warning))
    else:
        from rich.console import Console

        from doeplan.report.terminal import print_sections

        sections = result.sections()
        with _writing():
            print_sections(Console(width=None if sys.stdout and sys.stdout.isatty() else 120), sections)


@contextmanager
def _writing() -> Iterator[None]:
    """A reader that has had enough, like `head`, needs no message. Windows reports one as an invalid argument."""
    try:
        yield
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would fail again as it ends
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            tell(f"The output could not be written ({error.strerror}).")
        raise SystemExit(UNWRITTEN) from None
