"""Large, far-flung and damaged files."""

import io
import json
import random
import re
import zipfile
from dataclasses import replace
from datetime import time
from functools import partial

import pytest

from doeplan.api.read import read
from doeplan.api.sheets import Sheet, Upload, load_sheet
from studyspec.errors import DoeplanError
from worksheets.grid import Grid, Percent
from worksheets.reading import read_book
from worksheets.roles import Request
from worksheets.sources import open_book, zipped

RUNS_PART = "xl/worksheets/sheet1.xml"


def edited(upload, change, part=RUNS_PART):
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(upload.content)) as source, zipfile.ZipFile(buffer, "w") as target:
        for name in source.namelist():
            target.writestr(name, change(source.read(name)) if name == part else source.read(name))
    return Upload(upload.name, buffer.getvalue())


def test_formatting_down_to_the_last_row(lab):
    rows = b"".join(b'<row r="%d"><c r="A%d" s="1"/></row>' % (row, row) for row in range(10, 1_048_577, 2))
    upload = edited(lab.upload(), lambda xml: xml.replace(b"</sheetData>", rows + b"</sheetData>"))
    assert load_sheet(upload).runs.records() == lab.truth


@pytest.mark.parametrize("cell", ["XFD1048576", "A1048576", "XFD2", "SF90000"])
def test_a_far_away_entry_is_refused_by_address(lab, cell):
    lab.tab[cell] = "x"
    assert all(part in lab.refusal().problems[0].place for part in re.findall(r"[A-Z]{2,}|\d{2,}", cell))


def test_a_far_away_entry_on_another_tab_does_not_matter(lab):
    lab.book.create_sheet("Scratch")["XFD1048576"] = "x"
    assert lab.read().runs.records() == lab.truth


def test_unpacked_size_is_capped(lab, monkeypatch):
    monkeypatch.setattr(zipped, "LARGEST_UNPACKED", 10_000)
    assert "unpacks to over" in str(lab.refusal())


def test_repeated_cells_in_ods_are_counted_before_they_are_made():
    cell = '<table:table-cell table:number-columns-repeated="16384" office:value-type="float" office:value="1"/>'
    row = f'<table:table-row table:number-rows-repeated="1048576">{cell}</table:table-row>'
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in ("mimetype", "META-INF/manifest.xml", "content.xml"):
            archive.writestr(name, f'<table:table table:name="T">{row}</table:table>')
    with pytest.raises(DoeplanError, match="over the limit"):
        load_sheet(Upload("runs.ods", buffer.getvalue()))


@pytest.mark.parametrize(
    "text", ["X,Y\n" + "1,2\n" * 201_000, "x," * 700 + "y\n", "X\n" * 2_000_000], ids=["long", "wide", "vast"]
)
def test_text_files_have_the_same_limits(read_text, text):
    with pytest.raises(DoeplanError, match="over the limit"):
        read_text(text)


def test_xml_with_a_namespace_prefix(lab):
    lab.tab["E2"], lab.tab["E2"].number_format, lab.tab["F3"] = 0.6075, "0%", "=1+1"
    upload = edited(lab.upload(), lambda xml: re.sub(rb"<(/?)(?=\w)", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x="))
    assert load_sheet(upload, response="Yield").runs.results["Yield"].low[0] == 60.75
    with pytest.raises(DoeplanError, match="never calculated"):
        load_sheet(upload)


def test_a_placeholder_for_a_formulas_result_is_no_result(lab):
    lab.tab["E2"] = "=60+1"
    upload = edited(lab.upload(), lambda xml: re.sub(rb"</f><v ?(/>|></v>)", b"</f><v>0</v>", xml))
    with pytest.raises(DoeplanError, match=r"E2.*never calculated"):
        load_sheet(upload)


def test_damage_gives_a_refusal_and_never_a_crash(lab):
    upload, rng = lab.upload(), random.Random(1)

    def garble(content):
        at = rng.randrange(len(content))
        return (
            content[:at] + rng.choice([b"", b"9", b"<", b"99999999999", b"-"]) + content[at + rng.choice([0, 1, 9]) :]
        )

    parts = [RUNS_PART] * 4 + ["xl/workbook.xml", "xl/styles.xml", "xl/worksheets/sheet3.xml"]
    damaged = [edited(upload, garble, part) for part in parts * 20]
    damaged += [Upload("runs.xlsx", content) for content in (upload.content[:3000], b"\xd0\xcf\x11\xe0" * 300, b"\0\1")]
    refused = 0
    for file in damaged:
        try:
            load_sheet(file)
        except DoeplanError:
            refused += 1
    assert 3 < refused < len(damaged)


def test_any_mistreatment_gives_runs_or_a_refusal(lab):
    rng, book = random.Random(2), open_book(lab.upload().content, "runs.xlsx")
    junk = [None, 0.0, -1.0, 1e99, 1e300, "x", "<1", "1,500", "Total", "Run", "Block", "n/a", "٣", Percent(0.5), time()]
    refused = 0
    for _ in range(300):
        columns = [list(column) for column in book.tabs["Runs"]().columns]
        for column in rng.choices(columns, k=rng.randint(1, 3)):
            column[rng.randrange(len(column))] = rng.choice(junk)
        tabs = {**book.tabs, "Runs": partial(Grid, tab="Runs", columns=columns)}
        try:
            contents = read_book(replace(book, tabs=tabs), Request())
        except DoeplanError:
            refused += 1
        else:
            json.dumps(read(Sheet(name="runs", runs=contents.runs, plan=lab.plan)).to_dict(), allow_nan=False)
    assert 50 < refused < 280
