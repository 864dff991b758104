"""Report, Best settings, Window and Add runs in a browser. Yield = 60 + 5 Temperature − 3 Time, in coded units."""

import re

import pytest

from doeplan.web.work.findings import REPORT_POLICY

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed").expect


@pytest.fixture
def opened(page, study):
    study.fill()
    return lambda tab: page.goto(f"/studies/{study.id}/{tab}")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def finding(page):
    return page.frame_locator("#report").locator("#finding")


def test_the_fields_the_address_and_the_report_agree_after_back(page, opened):
    opened("report")
    press(page, "Change the analysis")
    page.get_by_label("Candidate terms").fill("Time")
    press(page, "Update")
    expect(finding(page)).to_contain_text("1 effect is clear")
    assert page.url.endswith("model=Time")
    page.go_back()
    expect(finding(page)).to_contain_text("2 effects are clear")
    expect(page.get_by_label("Candidate terms")).to_have_value("")


def test_no_update_leaves_the_report_blank(page, opened):
    """One update in six once did, which 30 would show 99 times in 100. A light report keeps them quick."""

    def light(route):
        body = f"<p id=finding>{route.request.url}.</p>"
        route.fulfill(body=body, content_type="text/html", headers={"Content-Security-Policy": REPORT_POLICY})

    page.route("**/api/studies/*/report*", light)
    opened("report")
    press(page, "Change the analysis")
    painted = "() => new Promise((done) => requestAnimationFrame(() => done(innerHeight)))"
    for update in range(30):
        page.get_by_label("Candidate terms").fill(f"T{update}")
        with page.expect_event("framenavigated", lambda frame: frame.parent_frame and "model=" in frame.url) as shown:
            page.keyboard.press("Enter")
        assert shown.value.inner_text("#finding").endswith(f"model=T{update}.")
        assert shown.value.evaluate(painted) > 100


def test_equivalence_is_asked_for_in_words(page, opened):
    opened("report")
    press(page, "Are they the same?")
    page.get_by_label("Yield: the same within").fill("0,5")
    press(page, "Compare them")
    expect(finding(page)).to_contain_text("Equivalent: the levels of Supplier differ in Yield by less than the margin")


def test_on_a_phone_the_report_takes_the_screen_once_it_is_scrolled(page, opened):
    page.set_viewport_size({"width": 390, "height": 800})
    opened("report")
    page.keyboard.press("Tab"), page.keyboard.press("Enter"), page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Change the analysis")).to_be_focused()
    expect(page.locator("#frame")).to_have_attribute("style", re.compile("--sheets"))
    expect(page.locator("#report")).not_to_be_in_viewport(ratio=0.8)
    finding(page).evaluate("() => scrollBy(0, 100)")
    expect(page.locator("#report")).to_be_in_viewport(ratio=0.99)


def test_what_is_typed_is_saved_without_update(page, opened):
    opened("report")
    press(page, "Change the analysis")
    page.get_by_label("Candidate terms").fill("Time")
    with page.expect_download():
        press(page, "Save report")
    assert page.url.endswith("model=Time")


def test_the_report_screen_prints_the_whole_report(page, opened):
    opened("report")
    expect(finding(page)).to_be_visible()
    page.frames[1].evaluate("window.print = () => (document.title = 'printed'); 0")
    press(page, "Print")
    page.frames[1].wait_for_function("document.title === 'printed'")


def test_the_browsers_own_print_loses_no_line_and_slices_none(page, opened):
    pdfium = pytest.importorskip("pypdfium2", reason="pypdfium2 is not installed")
    opened("report")
    expect(page.locator("#frame")).to_have_attribute("style", re.compile("--sheets"))
    sheets = list(pdfium.PdfDocument(page.pdf(format="Letter")))
    assert "what matters" in sheets[0].get_textpage().get_text_bounded()
    assert any("Written by doeplan" in sheet.get_textpage().get_text_bounded() for sheet in sheets)
    margin = round(14 / 25.4 * 72)
    for sheet in sheets:
        assert sheet.render(grayscale=True).to_numpy()[[margin + 1, -margin - 2]].min() > 200


def test_a_goal_for_a_response_that_is_not_reported_is_passed_over(page, opened):
    opened("report?minimize=Impurity&high=Impurity=3&response=Yield")
    expect(finding(page)).to_contain_text("Yield")


def test_held_settings_are_confirmed_without_update_even_if_both_that_matter_are_held(page, opened):
    opened("optimum")
    page.get_by_text("Hold a factor").click()
    page.get_by_label("Temperature").fill("150")
    page.get_by_label("Time", exact=True).fill("2,5")
    press(page, "Plan confirmation runs")
    page.wait_for_url(lambda url: "optimum" not in url)
    expect(page.locator("table.runs tbody tr").first).to_contain_text(re.compile(r"150\s*2\.5"))


def test_limits_that_cannot_be_met_look_like_a_failure(page, opened):
    opened("optimum?low=Yield=90")
    expect(page.locator(".card.failed h2")).to_contain_text("cannot be met")


def test_a_window_is_asked_for_by_its_limits(page, opened, study):
    opened("window")
    expect(page.get_by_text("What must every run meet?")).to_be_visible()
    page.get_by_label("Yield at least").fill("60,5")
    page.get_by_label("Chance asked for").fill("99 %")
    press(page, "Find the window")
    expect(page.frame_locator("#window").locator("main")).to_contain_text("99%")
    ranges = study.get("/window", low="Yield=60.5", assurance=0.99)["ranges"]
    assert 60.5 < 60 + (ranges["Temperature"][0] - 160) / 4 - 2 * (ranges["Time"][1] - 3.5) < 62
    frame = page.frame_locator("#window")
    frame.locator("input[type=text][aria-label='Temperature from']").fill("178")
    page.keyboard.press("Tab")
    frame.get_by_role("button", name="Use these ranges").click()
    expect(page.get_by_role("group", name="Temperature").get_by_label("Range to test")).to_have_value("178..180")
    page.get_by_role("link", name="Report", exact=True).click()
    expect(finding(page)).to_be_visible()


def test_a_window_is_confirmed_at_its_worst_corner(page, opened, study_with):
    opened("window?low=Yield=60&range=Temperature=170..180&range=Time=2..3&fix=Supplier=North")
    page.frame_locator("#window").get_by_role("button", name="Plan confirmation runs").click()
    page.wait_for_url(lambda url: "window" not in url)
    runs = study_with(page.url.split("/")[4])
    assert set(zip(runs.column("Temperature"), runs.column("Time"), strict=True)) == {(170, 3)}
    runs.enter(1, Yield=63.5).raise_for_status()
    page.get_by_role("link", name="Verdict").click()
    expect(page.locator("#verdict")).to_contain_text("met the limit of at least 60")


def test_added_runs_follow_the_goal_that_was_tried_and_the_study_keeps_it(page, opened, study):
    opened("optimum?minimize=Yield&fix=Supplier=South")
    page.get_by_role("navigation").get_by_role("link", name="Add runs").click()
    expect(page.locator("#tried")).to_contain_text("As low as possible: Yield")
    page.get_by_label("Runs How many").fill("1")
    press(page, "Propose runs")
    page.locator("#add").click()
    expect(page.locator(".meter")).to_contain_text("16 of 17")
    new, about = study.get("/runs")["runs"][-1], study.get("")
    assert new["Temperature"] < 160 and new["Time"] > 3.5 and new["Supplier"] == "South"
    assert {about[key]["responses"]["Yield"]["goal"] for key in ("study", "asked")} == {"minimize"}


def test_added_runs_come_with_their_reasons_and_the_outlook(page, opened):
    opened("augment")
    expect(page.get_by_label("Find the best settings").first).to_be_checked()
    page.get_by_label("Runs How many").fill("2")
    page.get_by_text("Hold a factor").click()
    page.get_by_label("Time", exact=True).fill("2,5")
    press(page, "Propose runs")
    expect(page.locator("#outlook")).to_contain_text("What more there is to gain")
    expect(page.get_by_role("columnheader", name="Why")).to_be_visible()
    expect(page.locator("#proposal").get_by_role("cell", name="2.5", exact=True)).to_have_count(2)
    page.locator("#add").click()
    expect(page.locator(".meter")).to_contain_text("16 of 18")
