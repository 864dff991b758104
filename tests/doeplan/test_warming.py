"""The optimal search is compiled ahead: once, and for no one who only imports doeplan in a script."""

import subprocess
import sys
import time

import pytest

from doeplan import _warming
from planner.optimal.annealing import engine


def test_one_process_is_started_for_an_install_and_not_waited_for(tmp_path, monkeypatch):
    go, done = tmp_path / "go", tmp_path / "done"
    program = f"""
import os, time
for _ in range(1200):
    if os.path.exists({str(go)!r}):
        break
    time.sleep(0.05)
os.mkdir({str(done)!r})
"""
    monkeypatch.setattr(_warming, "CACHE", tmp_path / "cache")
    monkeypatch.setattr(_warming, "PROGRAM", program)
    _warming.compile_ahead()
    monkeypatch.setattr(_warming, "_start", pytest.fail)
    _warming.compile_ahead()
    assert not done.exists()
    go.touch()
    assert any(done.exists() or time.sleep(0.05) for _ in range(1200))


def test_an_install_that_cannot_be_written_to_is_left_alone(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(_warming, "CACHE", tmp_path / "file" / "cache")
    started = []
    monkeypatch.setattr(_warming, "_start", started.append)
    _warming.compile_ahead()
    assert started == []


def test_the_program_needs_the_compiled_search(monkeypatch):
    def anneal(*arguments):
        raise LookupError("reached")

    monkeypatch.setattr(engine, "anneal", anneal)
    with pytest.raises(LookupError, match="reached"):
        exec(_warming.PROGRAM, {})
    assert _warming.CACHE.with_name("kernel.py").exists()


@pytest.mark.parametrize(
    ("script", "begun"),
    [
        ("import doeplan", False),
        ("sys.ps1 = '>>> '; import doeplan", True),
        ("sys.argv[1:] = ['--version']; import doeplan.__main__", True),
    ],
)
def test_a_prompt_or_a_command_begins_it(script, begun):
    stand_in = "types.SimpleNamespace(compile_ahead=lambda: print('begun'))"
    script = f"import sys, types; sys.modules['doeplan._warming'] = {stand_in}; {script}"
    assert ("begun" in subprocess.check_output([sys.executable, "-c", script], text=True)) == begun
