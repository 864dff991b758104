"""A run sheet to mistreat, with plans built by hand so that no test depends on the planner."""

import io
import itertools
import shutil
import subprocess

import numpy as np
import openpyxl
import pytest

from doeplan.api.sheets import Upload, load_sheet
from studyspec.errors import DoeplanError
from studyspec.runs import Plan, Runs
from studyspec.study import parse_study
from worksheets.writing import workbook_bytes

FACTORS = {
    "Temperature": {"low": 140, "high": 180, "unit": "°C"},
    "Time": {"low": 2.5, "high": 5.5, "unit": "min"},
    "Supplier": {"levels": ["North", "Süd"]},
}
RESPONSES = {"Yield": {"unit": "%"}, "Impurity": {"detection_limit": 1.0}}


def full_factorial(factors=FACTORS, responses=RESPONSES, model="interactions", **structure):
    """Every corner once, in standard order with the last factor fastest."""
    study = parse_study({"name": "Curing", "seed": 1, "factors": factors, "responses": responses})
    points = np.array(list(itertools.product(*(factor.grid(2) for factor in study.factors.values()))))
    runs = Runs(study=study, points=points, number=np.arange(1, len(points) + 1), **structure)
    return Plan(type="factorial", title="Full factorial", runs=runs, model=study.model(model))


class Lab:
    """By default: A Run, B Temperature, C Time, D Supplier, E Yield, F Impurity, G Notes; run n is in row n + 1."""

    def __init__(self, plan, filled=True):
        self.plan = plan
        self.book = openpyxl.load_workbook(io.BytesIO(workbook_bytes(plan, [])))
        self.tab = self.book["Runs"]
        self.truth = plan.runs.records()
        for run in self.truth if filled else ():
            run.update(Yield=60.25 + run["run"] ** 2 / 2, Impurity=2 + run["run"] / 4)
            for back, name in ((2, "Yield"), (1, "Impurity")):
                self.tab.cell(run["run"] + 1, self.tab.max_column - back, run[name])

    def upload(self):
        buffer = io.BytesIO()
        self.book.save(buffer)
        return Upload("runs.xlsx", buffer.getvalue())

    def read(self, **options):
        return load_sheet(self.upload(), **options)

    def refusal(self, **options):
        with pytest.raises(DoeplanError) as caught:
            self.read(**options)
        return caught.value


@pytest.fixture(scope="session")
def make_plan():
    return full_factorial


@pytest.fixture(scope="session")
def make_lab():
    return Lab


@pytest.fixture
def lab():
    return Lab(full_factorial())


@pytest.fixture(scope="session")
def read_text():
    def read(text, encoding="utf-8", **options):
        return load_sheet(Upload("table.csv", text.encode(encoding)), **options)

    return read


@pytest.fixture(scope="session")
def save_again(tmp_path_factory):
    """Has LibreOffice save files as another type; gives their paths."""
    if not shutil.which("soffice"):
        pytest.skip("needs LibreOffice")
    folder = tmp_path_factory.mktemp("office")

    def save(uploads, kind):
        for name, upload in uploads.items():
            (folder / f"{name}.xlsx").write_bytes(upload.content)
        command = ["soffice", f"-env:UserInstallation={(folder / 'profile').as_uri()}", "--headless", "--convert-to"]
        files = [f"{name}.xlsx" for name in uploads]
        subprocess.run([*command, kind, "--outdir", "saved", *files], cwd=folder, capture_output=True, check=True)
        return {name: folder / "saved" / f"{name}.{kind}" for name in uploads}

    return save
