"""What reaches the reader of a pipe or a file, whatever its code page."""

import io
import json
import os
import subprocess
import sys

import pytest

import doeplan
from doeplan.cli import console

FACTORS = ["Δp=1..2", "Température=20..50"]


@pytest.fixture(scope="module")
def design():
    return doeplan.design(factor=FACTORS, type="factorial", replicates=2, seed=1)


@pytest.fixture
def written(monkeypatch, tmp_path):
    """The bytes that `write` sends out, as Python would set the stream up on Windows, under a console's code page."""

    def through(write, code_page, pipe=True, **environment):
        for name in ("PYTHONIOENCODING", "MSYSTEM"):
            monkeypatch.delenv(name, raising=False)
        path = tmp_path / "out.txt"
        ends = os.pipe() if pipe else (path, path)
        with monkeypatch.context() as patch, open(ends[1], "w", encoding="cp1252") as stream:  # noqa: PTH123
            for name, value in environment.items():
                patch.setenv(name, value)
            patch.setattr(console, "_console_encoding", lambda: code_page)
            patch.setattr(sys, "stdout", stream)
            patch.setattr(sys, "stderr", io.StringIO())
            console.prepare_console()
            write()
        with open(ends[0], "rb") as reader:  # noqa: PTH123
            return reader.read().strip()

    return through


@pytest.mark.parametrize(
    ("code_page", "read"),
    [
        ("cp437", "é 20 °C - 2 x \\u0394p"),
        ("cp866", "\\xe9 20 °C - 2 x \\u0394p"),
        ("cp932", "\\xe9 20 °C − 2 × Δp"),
        ("utf-8", "é 20 °C − 2 × Δp"),
    ],
)
def test_a_pipe_is_written_in_the_code_page_by_which_powershell_reads_it(written, code_page, read):
    assert written(lambda: print("é 20 °C − 2 × Δp"), code_page).decode(code_page).replace("－", "−") == read


@pytest.mark.parametrize(
    ("code_page", "pipe", "environment", "encoding"),
    [
        ("cp437", False, {}, "utf-8"),
        (None, True, {}, "utf-8"),
        ("cp437", True, {"MSYSTEM": "MINGW64"}, "utf-8"),
        ("cp437", True, {"PYTHONIOENCODING": "cp1252"}, "cp1252"),
    ],
)
def test_other_readers_get_utf_8_or_what_they_ask_for(written, code_page, pipe, environment, encoding):
    assert written(lambda: print("20 °C"), code_page, pipe, **environment) == "20 °C".encode(encoding)


def test_a_file_name_that_is_no_text_is_printed_with_an_escape(written):
    assert written(lambda: print("caf\udce9.csv"), None) == rb"caf\udce9.csv"


def test_json_is_ascii_and_loses_nothing(written, design):
    assert json.loads(written(lambda: console.show(design, True), "cp437", False).decode("ascii")) == design.to_dict()


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_reader_that_has_left_causes_no_traceback(form):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as closed:
        done = subprocess.run(
            [sys.executable, "-m", "doeplan", "example", *form], stdout=closed, stderr=subprocess.PIPE
        )
    assert (done.returncode, done.stderr) == (1, b"")
