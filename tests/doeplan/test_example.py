import json
import subprocess
import sys

import pytest

import doeplan
from doeplan.api.example import filled_example


def command(*words, folder):
    return subprocess.run([sys.executable, *words], cwd=folder, capture_output=True, encoding="utf-8")


def test_the_reactor_leaves_its_files_and_finds_the_five_published_effects(tmp_path):
    done = command("-m", "doeplan", "example", "reactor", "--json", folder=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["reactor.html", "reactor.toml", "reactor.xlsx"]
    assert set(json.loads(done.stdout)["responses"]["Reacted"]["clear_terms"]) == {
        *("Catalyst", "Temperature", "Concentration", "Catalyst*Temperature", "Temperature*Concentration")
    }


def test_the_reactor_as_a_proportion_matches_jmp_pro():
    table = doeplan.read(filled_example("reactor")).to_dict()["runs"]
    shares = [run | {"Reacted": run["Reacted"] / 100} for run in table]
    path = doeplan.analyze(shares, response="Reacted").to_dict()["responses"]["Reacted"]["path"]
    assert (path[6]["zone"], path[6]["term"]) == ("best", "Catalyst*Concentration")
    assert path[6]["aicc"] == pytest.approx(-115.05, abs=0.005)
    assert [step["step"] for step in path if step["zone"]] == [5, 6, 7, 8, 9]


def test_the_simulated_examples_give_back_their_truth():
    typing = doeplan.analyze(filled_example("typing")).to_dict()["responses"]["Time"]
    assert abs(typing["comparisons"]["Keyboard"][0]["difference"]) == pytest.approx(1.5, abs=0.5)
    assert {"Manuscript", "Position"} <= typing["tests"].keys()
    residue = doeplan.analyze(filled_example("residue")).to_dict()["responses"]["Residue"]
    assert set(residue["clear_terms"]) == {"Temperature", "Time"}
    assert residue["coded_coefficients"]["Temperature"]["estimate"] == pytest.approx(-1, abs=0.2)


def test_an_example_never_replaces_a_file(tmp_path):
    (tmp_path / "typing.toml").write_text("mine")
    assert "typing.toml: was already here" in " ".join(str(doeplan.example("typing", folder=tmp_path)).split())
    assert (tmp_path / "typing.toml").read_text() == "mine"


def test_a_refusal_exits_with_2_and_no_traceback(tmp_path):
    done = command("-m", "doeplan", "example", "reacter", folder=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == 'There is no example "reacter". Did you mean "reactor"?\n'


def test_help_loads_no_heavy_library(tmp_path):
    done = command("-X", "importtime", "-m", "doeplan", "--help", folder=tmp_path)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "pandas", "pydantic", "scipy", "openpyxl", "fastapi"}
