"""One real server on loopback for all tests, and a client that behaves as the lab does."""

import io
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from zipfile import ZipFile

import httpx
import openpyxl
import pytest
from openpyxl.writer.excel import ExcelWriter

import doeplan

STUDY = {
    "name": "Coating trial",
    "seed": 7,
    "factors": {
        "Temperature": {"low": 140, "high": 180, "unit": "°C"},
        "Time": {"low": 2, "high": 5},
        "Supplier": {"levels": ["North", "South"]},
    },
    "responses": {"Yield": {"goal": "maximize"}, "Impurity": {"detection_limit": 1.0}},
    "design": {"type": "factorial", "replicates": 2},
}


class Workbook:
    """A run sheet in someone's hands."""

    def __init__(self, content):
        self.book = openpyxl.load_workbook(io.BytesIO(content))
        self.tab = self.book["Runs"]
        self.headers = [cell.value for cell in self.tab[1]]

    def rows(self):
        return [dict(zip(self.headers, row, strict=True)) for row in self.tab.iter_rows(min_row=2, values_only=True)]

    def enter(self, run, **entries):
        for name, value in entries.items():
            column = next(at for at, header in enumerate(self.headers, 1) if header.partition(" (")[0] == name)
            self.tab.cell(run + 1, column).value = value
        return self

    def add_row(self, like, **entries):
        self.tab.append(list(self.rows()[like - 1].values()))
        return self.enter(self.tab.max_row - 1, **entries)

    def saved(self, minute=0, by=None):
        """The file, saved at that minute of a day."""
        self.book.properties.modified, self.book.properties.lastModifiedBy = (
            datetime(2027, 1, 1) + timedelta(minutes=minute),
            by,
        )
        with ZipFile(file := io.BytesIO(), "w") as archive:
            ExcelWriter(self.book, archive).save()
        return file.getvalue()


@dataclass
class Study:
    client: httpx.Client
    design: dict

    @property
    def id(self):
        return self.design["id"]

    def send(self, method, path, **given):
        return self.client.request(method, f"/api/studies/{self.id}{path}", **given)

    def get(self, path, **params):
        return self.send("GET", path, params=params).raise_for_status().json()

    def enter(self, run, params=None, **entries):
        return self.send("PATCH", f"/runs/{run}", json=entries, params=params)

    def column(self, name="Yield"):
        return [run[name] for run in self.get("/runs")["runs"]]

    def download(self):
        return Workbook(self.send("GET", "/sheet").raise_for_status().content)

    def upload(self, sheet, **params):
        return self.send("PUT", "/sheet", content=sheet if isinstance(sheet, bytes) else sheet.saved(), params=params)

    def cells(self, *headers):
        return [tuple(row["entries"].get(header) for header in headers) for row in self.get("")["rows"]]

    def undo(self, answer=None, **given):
        """The event that was answered so, or else the latest."""
        revision = (answer.raise_for_status().json() if answer else self.get(""))["revision"]
        return self.send("POST", "/undo", json={"revision": revision, **given})

    def fill(self):
        """Yield = 60 + 5 Temperature − 3 Time in coded units, with ±0.1 between each pair of replicates."""
        seen, sheet = set(), self.download()
        for run in self.design["runs"]:
            settings = (run["Temperature"], run["Time"], run["Supplier"])
            mean = 60 + 5 * (settings[0] - 160) / 20 - 3 * (settings[1] - 3.5) / 1.5
            sheet.enter(run["run"], Yield=mean + (0.1 if settings in seen else -0.1))
            seen.add(settings)
        self.upload(sheet).raise_for_status()
        return self


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with doeplan.serve(port=0, data=tmp_path_factory.mktemp("studies"), wait=False) as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    with httpx.Client(base_url=server.url, timeout=120, trust_env=False) as opened:
        yield opened


@pytest.fixture
def served():
    """A further server, on a folder of its own."""

    @contextmanager
    def client_of(folder):
        with (
            doeplan.serve(port=0, data=folder, wait=False) as server,
            httpx.Client(base_url=server.url, timeout=120, trust_env=False) as client,
        ):
            yield client

    return client_of


@pytest.fixture
def spec():
    return STUDY


@pytest.fixture
def plan(client):
    def planned(via=client, **changes):
        return Study(via, via.post("/api/studies", json=STUDY | changes).raise_for_status().json())

    return planned


@pytest.fixture
def study(plan):
    return plan()


@pytest.fixture
def study_with(client):
    return lambda id, via=client: Study(via, {"id": id})


@pytest.fixture
def workbook():
    return Workbook


@pytest.fixture
def endless():
    """A search that would take many minutes."""
    factors = {f"X{number}": {"low": 0, "high": 1} for number in range(12)}
    return {"factors": factors, "design": {"type": "optimal", "model": "quadratic", "runs": 150, "effort": 1000}}


@pytest.fixture
def page(browser, server):
    """On a laptop. It must have no script error, and ask nothing of another site."""
    with browser.new_context(base_url=server.url, viewport={"width": 1366, "height": 768}) as context:
        context.set_default_timeout(120_000)
        opened, faults = context.new_page(), []
        opened.on("pageerror", lambda error: faults.append(error))
        opened.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        own = ("http://127.0.0.1:", "blob:", "data:")
        opened.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        opened.on("dialog", lambda dialog: dialog.accept())
        yield opened
        assert faults == []
