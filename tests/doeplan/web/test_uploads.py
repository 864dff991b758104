"""A sheet that comes back never erases or silently replaces a newer result."""

import pytest

import doeplan


def kinds(answer, key):
    return [(cell["run"], cell["kind"]) for cell in answer.raise_for_status().json()[key]]


@pytest.mark.parametrize("content_type", [None, "application/json", "application/x-www-form-urlencoded"])
def test_a_stale_sheet_adds_its_results_and_leaves_the_newer_ones(study, content_type):
    study.enter(1, Yield=10)
    sheet = study.download().enter(3, Yield=30)
    study.enter(1, Yield=11, Time=2.5)
    study.enter(2, Yield=20)
    headers = {"Content-Type": content_type} if content_type else {}
    answer = study.send("PUT", "/sheet", content=sheet.saved(), headers=headers)
    assert (study.column()[:3], study.column("Time")[0]) == ([11, 20, 30], 2.5)
    assert kinds(answer, "kept") == [(1, "outdated"), (1, "outdated"), (2, "outdated")]


@pytest.mark.parametrize(("choice", "first"), [("keep", 11), ("replace", 10)])
def test_a_cell_changed_on_both_sides_needs_a_choice(study, choice, first):
    sheet = study.download().enter(1, Yield=10).enter(2, Yield=20)
    study.enter(1, Yield=11)
    refused = study.upload(sheet)
    assert (refused.status_code, study.column()[:2]) == (409, [11, None])
    assert "Yield of run 1 is now 11" in refused.json()["message"]
    study.upload(sheet, conflicts=choice).raise_for_status()
    assert study.column()[:2] == [first, 20]


def test_a_fresh_sheet_corrects_but_erases_only_when_told_to(study):
    study.enter(1, Yield=10), study.enter(2, Yield=20), study.enter(3, Yield=30)
    sheet = study.download().enter(1, Yield=12).enter(2, Yield=None)
    sheet.tab.delete_rows(4)
    assert kinds(study.upload(sheet, preview=True), "taken") == [(1, "changed")]
    assert study.column()[:3] == [10, 20, 30]
    assert kinds(study.upload(sheet), "kept") == [(2, "emptied")]
    assert study.column()[:3] == [12, 20, 30]
    study.upload(sheet, erase=True)
    assert study.column()[:3] == [12, None, 30]


def test_a_sheet_uploaded_again_brings_back_nothing_that_was_corrected(study):
    sheet = study.download().enter(1, Yield=10).enter(2, Yield=20)
    revision = study.upload(sheet).json()["revision"]
    assert study.upload(sheet).json().items() >= {"revision": revision, "taken": []}.items()
    study.enter(1, Yield=11), study.enter(2, Yield=None)
    study.upload(sheet.enter(3, Yield=30)).raise_for_status()
    assert study.column()[:3] == [11, None, 30]


def test_a_workbook_corrects_what_it_brought_but_nothing_of_others(study):
    other, sheet = study.download(), study.download().enter(1, Yield=10).enter(2, Yield=20).enter(3, Yield=30)
    first = sheet.saved()
    study.upload(first).raise_for_status()
    assert kinds(study.upload(sheet.enter(1, Yield=11)), "taken") == [(1, "changed")]
    assert study.get("/history")["events"][0]["changes"][0].items() >= {"old": 10, "new": 11}.items()
    assert kinds(study.upload(first), "kept") == [(1, "outdated")]
    assert study.upload(other.enter(1, Yield=12).enter(2, Yield=20).enter(3, Yield=30)).status_code == 409
    study.enter(2, Yield=21)
    assert study.upload(sheet.enter(2, Yield=22)).status_code == 409
    assert study.column()[:3] == [11, 21, 30]


def test_copies_of_one_download_that_were_filled_in_apart_conflict(study, workbook):
    blank = study.download().saved()
    study.upload(workbook(blank).enter(1, Yield=10).enter(2, Yield=20)).raise_for_status()
    assert study.upload(workbook(blank).enter(2, Yield=21).enter(3, Yield=30)).status_code == 409
    assert study.upload(workbook(blank).enter(1, Yield=11).enter(2, Yield=21)).status_code == 409
    assert study.column()[:3] == [10, 20, None]


def test_an_upload_that_was_undone_can_be_made_again(study):
    sheet = study.download().enter(1, Yield=10)
    study.send("POST", "/undo", json={"revision": study.upload(sheet).json()["revision"]})
    assert kinds(study.upload(sheet), "taken") == [(1, "new")]


@pytest.mark.parametrize("changes", [{}, {"seed": 8}, {"name": "Other", "factors": {"A": {"low": 0, "high": 1}}}])
def test_another_studys_sheet_is_refused_even_with_the_same_plan(study, plan, changes):
    answer = study.upload(plan(**changes).download().enter(1, Yield=10))
    assert (answer.status_code, "belongs to" in answer.json()["message"], study.column()[0]) == (409, True, None)


def test_the_command_lines_workbook_fits_its_own_plan_and_replaces_nothing(study, spec, workbook):
    sheet = workbook(doeplan.design(spec).workbook()).enter(1, Yield=10)
    study.enter(2, Yield=20)
    study.upload(sheet).raise_for_status()
    assert study.upload(sheet.enter(2, Yield=21)).status_code == 409
    assert study.upload(doeplan.design(spec, seed=8).workbook()).status_code == 409
    assert study.column()[:2] == [10, 20]


def test_a_csv_is_known_by_its_settings(study, plan):
    def filled(of):
        header, first, *rest = of.send("GET", "/sheet?format=csv").text.splitlines()
        return "\n".join([header, first.replace(",,,", ",10,,"), *rest]).encode()

    assert "does not look like" in study.upload(filled(plan(seed=8))).json()["message"]
    assert kinds(study.upload(filled(study)), "taken") == [(1, "new")]


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 torn", bytes(range(256)), b"a,b\n1,2\n", b'{"Yield": 1}'])
def test_what_is_no_sheet_is_refused(study, content):
    answer = study.upload(content)
    assert (answer.status_code, bool(answer.json()["message"])) == (422, True)


def test_faulty_cells_are_named_and_nothing_is_taken(study):
    answer = study.upload(study.download().enter(1, Yield=10).enter(2, Yield="#DIV/0!").enter(4, Impurity="low"))
    assert [problem["place"] for problem in answer.json()["problems"]] == ["Runs!E3", "Runs!F5"]
    assert study.column()[0] is None


def test_repeats_and_unplanned_runs_are_kept_once(study):
    sheet = study.download().enter(2, Yield=20).add_row(2, Yield=21).add_row(1, Run=40, Time=3, Yield=40)
    revision = study.upload(sheet).json()["revision"]
    assert kinds(study.upload(sheet), "taken") == []
    assert [(run["run"], run["Yield"]) for run in study.get("/runs")["runs"] if run["Yield"]] == [
        (2, 20),
        (2, 21),
        (40, 40),
    ]
    fresh = study.download()
    fresh.tab.delete_rows(3)  # the first of the two
    assert kinds(study.upload(fresh), "taken") == []
    study.send("POST", "/undo", json={"revision": revision}).raise_for_status()
    assert study.column() == [None] * 16


def test_a_sheet_from_before_runs_were_added_still_fits(study):
    study.fill().enter(2, {"repeat": 1}, Yield=55)
    moved = study.enter(1, Time=2.25).json()["revision"]
    results, old, clashing = study.column(), study.download(), study.download().add_row(1, Run=17, Yield=1)
    assert study.send("POST", "/runs", json={"aim": "center", "runs": 4}).json()["new_runs"] == 4
    assert (study.column(), study.column("block")) == ([*results, *[None] * 4], [1] * 17 + [2] * 4)
    study.enter(17, Yield=60)
    study.upload(old.enter(1, Impurity=2).add_row(1, Run=30, Yield=50)).raise_for_status()
    assert (study.column("Impurity")[0], study.column()[17], study.column()[-1]) == (2, 60, 50)
    assert "Number the sheet's from 31" in study.upload(clashing).json()["message"]
    study.send("POST", "/undo", json={"revision": moved}).raise_for_status()
    assert study.column("Time")[0] == study.design["runs"][0]["Time"]


def test_a_workbook_can_become_a_study_and_come_back_to_it(study, study_with, client):
    sheet = study.download().enter(1, Yield=10, Time=2.25)
    copy = study_with(client.post("/api/tables", content=sheet.saved()).json()["id"])
    copy.upload(sheet.enter(2, Yield=20)).raise_for_status()
    assert (copy.column()[:2], copy.get("")["rows"][0]["planned"].keys()) == ([10, 20], {"Time"})


def test_notes_come_back_unchanged(study):
    for run, note in enumerate(["007", "=SUM(A1)", "two\nlines", "n/a", "'=x", "1,5", "#N/A", 12], 1):
        study.enter(run, Notes=note).raise_for_status()
    answer = study.upload(study.download())
    assert kinds(answer, "taken") == kinds(answer, "kept") == []


def test_a_deleted_column_changes_nothing(plan):
    study = plan(responses={"Yield": {"measurements": 3}, "Impurity": {}})
    before = study.enter(1, Yield=[1, 2, 3], Impurity=4).json()["entries"]
    for header, status in (("Impurity", 200), ("Yield #1", 422)):
        sheet = study.download()
        sheet.tab.delete_cols(sheet.headers.index(header) + 1)
        assert study.upload(sheet, erase=True).status_code == status
        assert study.get("")["rows"][0]["entries"] == before
