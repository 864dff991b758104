import subprocess
import sys

import pytest

SCRIPT = """
import doeplan
print(len(doeplan.design(factor="A=0..1", type="factorial").runs))
doeplan.analyze
"""


def run(script):
    return subprocess.run([sys.executable, script.name], cwd=script.parent, capture_output=True, text=True)


@pytest.mark.parametrize("name", ["analysis", "planner"])
def test_a_script_named_like_one_of_our_packages_works(tmp_path, name):
    (tmp_path / f"{name}.py").write_text(SCRIPT)
    done = run(tmp_path / f"{name}.py")
    assert (done.stdout.strip(), done.stderr) == ("2", "")


def test_a_neighbouring_module_of_such_a_name_is_named_with_the_mend(tmp_path):
    (tmp_path / "analysis.py").write_text("")
    (tmp_path / "trial.py").write_text(SCRIPT)
    assert "analysis.py hides doeplan's own package" in run(tmp_path / "trial.py").stderr
