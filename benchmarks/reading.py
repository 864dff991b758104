"""Reading tables and writing run sheets, beside pandas. Ours also finds the table and checks every cell."""

import io
import zipfile
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.measure import Row, timed
from doeplan.api.sheets import Upload, load_sheet
from studyspec.runs import Plan, Runs
from studyspec.study import parse_study
from worksheets.writing import workbook_bytes

LAST_ROW = 1_048_576


def table(n_rows: int, n_columns: int, labelled: int) -> pd.DataFrame:
    rng = np.random.default_rng(3)
    columns = {f"X{column}": rng.uniform(10, 90, n_rows).round(3) for column in range(n_columns - labelled - 1)}
    labels = {f"L{column}": rng.choice(["North", "South", "East"], n_rows) for column in range(labelled)}
    return pd.DataFrame({**columns, **labels, "Yield": rng.normal(60, 5, n_rows).round(2)})


def as_xlsx(frame: pd.DataFrame) -> bytes:
    buffer = io.BytesIO()
    frame.to_excel(buffer, index=False)
    return buffer.getvalue()


def formatted_to_the_end(content: bytes, first: int) -> bytes:
    """The workbook with a styled, empty cell in each row from `first` to Excel's last."""
    rows = "".join(f'<row r="{row}"><c r="A{row}" s="0"/></row>' for row in range(first, LAST_ROW + 1)).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"</sheetData>", rows + b"</sheetData>"))
    return buffer.getvalue()


def writing(n_runs: int) -> Row:
    frame = table(n_runs, 11, labelled=0).drop(columns="Yield")
    study = parse_study({"factors": {name: {"low": 10, "high": 90} for name in frame}})
    runs = Runs(study=study, points=frame.to_numpy(), number=np.arange(1, n_runs + 1))
    plan = Plan(type="space-filling", title="Random runs", runs=runs, model=study.model("main"))
    return Row(
        job=f"Write: run sheet of {n_runs:,} × 10",
        seconds=timed(partial(workbook_bytes, plan, []))[0],
        peer="pandas.to_excel",
        peer_seconds=timed(partial(as_xlsx, frame), repeats=1)[0],
        quality="pandas writes no styles, validation or record",
    )


def rows() -> Iterator[Row]:
    large = table(20_000, 20, labelled=2)
    workbooks = {
        "32 × 6 workbook": as_xlsx(table(32, 6, labelled=1)),
        "20,000 × 20 workbook": as_xlsx(large),
        "32 runs, formatted down to row 1,048,576": formatted_to_the_end(as_xlsx(table(32, 6, labelled=1)), 34),
    }
    for job, content in workbooks.items():
        seconds, sheet = timed(partial(load_sheet, Upload("runs.xlsx", content), response="Yield"))
        peer_seconds, frame = timed(partial(pd.read_excel, io.BytesIO(content)), repeats=1)
        same = np.array_equal(sheet.runs.results["Yield"].low, frame["Yield"])
        quality = "same values" if same else "DIFFERENT VALUES"
        yield Row(
            job=f"Read: {job}", seconds=seconds, peer="pandas.read_excel", peer_seconds=peer_seconds, quality=quality
        )
    text = large.to_csv(index=False).encode()
    yield Row(
        job="Read: 20,000 × 20 CSV",
        seconds=timed(partial(load_sheet, Upload("runs.csv", text), response="Yield"))[0],
        peer="pandas.read_csv",
        peer_seconds=timed(lambda: pd.read_csv(io.BytesIO(text)))[0],
        quality="pandas checks no cell",
    )
    wide = table(5_000, 300, labelled=0)
    yield Row(job="Read: 5,000 × 300 DataFrame", seconds=timed(partial(load_sheet, wide, response="Yield"))[0])
    yield writing(10_000)
