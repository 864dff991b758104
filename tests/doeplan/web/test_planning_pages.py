"""Each question on the New study page, and the page that imports a table, in a browser."""

import io
import random

import openpyxl
import pytest

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed").expect


def ask(page, question, *factors):
    page.goto("/new")
    page.get_by_label(question).check()
    for number, fields in enumerate(factors):
        enter(page, "factors", number, **fields)
    enter(page, "responses", 0, name="Yield")


def enter(page, table, number, **fields):
    rows = page.locator(f"#{table} > .row")
    if number == rows.count():
        page.locator(f"[data-add={table}]").click()
    for key, value in fields.items():
        field = rows.nth(number).locator(f"[name={key}]")
        (field.select_option if field.evaluate("field => field.matches('select')") else field.fill)(str(value))


def ranges(*names, **more):
    return [{"name": name, "low": 0, "high": 10, **more} for name in names]


def runs_after(page, client, button):
    page.get_by_role("button", name=button).click()
    page.wait_for_url("**/studies/**")
    return client.get(f"/api/studies/{page.url.split('/')[4]}/runs").json()["runs"]


def test_a_question_asks_only_what_it_needs_and_hides_nothing_that_was_typed(page):
    page.goto("/new")
    expect(page.get_by_label("Name of the study")).to_be_hidden()
    page.get_by_label("Set a window").check()
    page.get_by_label("Scatter in use").first.fill("2")
    expect(page.get_by_label("Safe up to").first).to_be_hidden()
    page.get_by_label("Find the best settings").check()
    expect(page.get_by_label("Safe up to").first).to_be_visible()
    expect(page.get_by_label("Scatter in use").first).to_be_visible()
    expect(page.get_by_label("Scatter in use").last).to_be_hidden()


def test_a_recipe_keeps_its_total_its_fixed_part_and_its_limit_on_fillers(page, client):
    fillers = [{"name": name, "low": 0, "high": 150, "step": 5} for name in ("Talc", "Chalk")]
    water = {"name": "Water", "kind": "fixed", "amount": 60}
    ask(page, "Formulate a recipe", {"name": "Resin", "low": 290, "high": 440, "step": 5}, *fillers, water)
    page.get_by_label("The ingredients add up to").fill("500")
    enter(page, "responses", 1, name="Cost", formula="2*Resin + Talc")
    page.get_by_text("cannot be combined").click()
    enter(page, "at_most", 0, count=1, of="Talc, Chalk")
    page.locator("[name=model]").select_option("main")
    for run in runs_after(page, client, "Plan without comparing"):
        assert (run["Resin"] + run["Talc"] + run["Chalk"], run["Water"], run["Talc"] * run["Chalk"]) == (440, 60, 0)


def test_restrictions_need_no_syntax(page, client):
    supplier = {"name": "Supplier", "kind": "labels", "levels": "North, South"}
    ask(page, "Find the best settings", *ranges("Feed rate", "Time"), supplier)
    page.get_by_text("cannot be combined").click()
    enter(page, "never", 0, factor1="Supplier", value1="South", factor2="Time", value2=6)
    enter(page, "bounds", 0, of="Feed rate, Time", amount=15)
    page.get_by_role("button", name="Plan without comparing").click()
    expect(page.locator(".field", has_text="choose above or below").locator("select")).to_be_focused()
    enter(page, "never", 0, relation2="above")
    runs = runs_after(page, client, "Plan without comparing")
    assert max(run["Feed rate"] + run["Time"] for run in runs) == pytest.approx(15, abs=0.11)
    assert max(run["Time"] for run in runs if run["Supplier"] == "South") <= 6 < max(run["Time"] for run in runs)


def test_treatments_in_turn_get_a_balanced_order(page, client):
    ask(page, "Compare treatments", {"name": "Keyboard", "levels": "Old, New"})
    page.get_by_label("Blocks").fill("6 typists")
    page.get_by_label("one after another").check()
    runs = runs_after(page, client, "Plan without comparing")
    assert sorted(run["Keyboard"] for run in runs if run["position"] == 1) == ["New"] * 3 + ["Old"] * 3


def test_runs_come_from_an_uploaded_list_and_causes_are_drawn(page, client):
    ask(page, "Compare treatments", {"name": "Feed", "levels": "Old, New"})
    page.get_by_text("measure but not set").click()
    enter(page, "covariates", 0, name="Weight")
    page.get_by_text("must come from a list").click()
    listed = "Animal;Weight\n" + "\n".join(f"A{n};{20 + n},5" for n in range(8))
    page.set_input_files("[data-fills=candidates]", {"name": "herd.csv", "mimeType": "", "buffer": listed.encode()})
    expect(page.get_by_label("The list, from a file")).not_to_be_empty()
    page.get_by_text("every suspected cause").click()
    enter(page, "causes", 0, name="Stable", held="North barn", branch="Environment")
    page.keyboard.press("Tab")
    expect(page.locator("#diagram .plot")).to_contain_text("North barn")
    runs = runs_after(page, client, "Plan without comparing")
    assert sorted(run["Weight"] for run in runs) == [20.5 + n for n in range(8)]
    expect(page.locator("#causes .plot")).to_be_attached()
    page.locator("#causes").scroll_into_view_if_needed()
    expect(page.locator("#causes .plot")).to_contain_text("North barn")


def test_a_limit_that_is_corrected_after_comparing_is_the_one_that_is_run(page, client):
    ask(page, "Find what matters", *ranges("A", "B"))
    page.get_by_role("button", name="Compare designs").click()
    expect(page.get_by_role("button", name="Use this design")).to_be_visible()
    page.go_back()
    enter(page, "factors", 0, high=20)
    page.go_forward()
    assert max(run["A"] for run in runs_after(page, client, "Use this design")) == 20


def test_several_budgets_are_compared_in_words(page, client):
    ask(page, "Find the best settings", *ranges("A", "B"))
    page.get_by_label("Budget, in runs").fill("8, 16")
    page.get_by_role("button", name="Compare designs").click()
    expect(page.locator("#comparison")).to_contain_text("At once or in rounds")
    assert not any(key in page.inner_text("#comparison") for key in ("type =", "[design]", "--"))
    assert len(runs_after(page, client, "Plan a first round")) < 16


def test_a_study_is_planned_by_keyboard_alone_at_phone_width(page):
    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    page.set_viewport_size({"width": 390, "height": 800})
    page.goto("/new")
    tab_to("[name=question]")
    page.keyboard.press("ArrowDown"), page.keyboard.press("ArrowDown")
    for selector, text in {"#factors input": "Glue", "[name=levels]": "Old, New", "#responses input": "Hold"}.items():
        tab_to(selector)
        page.keyboard.type(text)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Choose a design")).to_be_focused()
    tab_to("[data-choose]")
    page.keyboard.press("Enter")
    expect(page.locator(".meter")).to_contain_text("0 of")


def table(*, tabs=False, **slips):
    rows = [["Run", "Block", "Heat", "Time", "Humidity", "Yield", "Notes", "Seen"]]
    draw = random.Random(2)
    for run, n in enumerate(draw.sample(range(16), 16), 1):
        heat, time = 140 + 40 * (n % 2), 2 + 3 * (n // 2 % 2)
        rows.append([run, 1 + n // 8, heat, time, 40 + n % 5, round(heat / 3 + draw.random(), 2), "ok", f"seen {run}"])
    for header, entry in slips.items():
        rows[3][rows[0].index(header)] = entry
    book = openpyxl.Workbook()
    if tabs:
        book.active.append(["Author", "Remark"]), book.active.append(["Lab 2", "See the next tab"])
    tab = book.create_sheet("Data") if tabs else book.active
    for row in rows:
        tab.append(row)
    book.save(file := io.BytesIO())
    return {"name": "old.xlsx", "mimeType": "", "buffer": file.getvalue()}


def roles_of(page, file):
    page.goto("/import")
    page.set_input_files("#file", file)
    expect(page.locator("#importing")).to_be_visible(timeout=20_000)
    return page.eval_on_selector_all(
        "#columns td:nth-child(2)", "all => all.map(td => td.firstChild.value ?? td.innerText)"
    )


@pytest.mark.parametrize("slip", [{"Yield": "<50"}, {"Yield": "5o.2"}, {"Heat": "14O"}, {"tabs": True, "Yield": "<50"}])
def test_a_slip_in_a_table_leaves_the_roles_as_for_a_clean_one(page, slip):
    clean = roles_of(page, table())
    assert (clean[0], clean[5], clean[6]) == ("Run order", "response", "notes")
    assert roles_of(page, table(**slip)) == clean


def test_the_roles_that_are_picked_are_honoured(page, client):
    roles_of(page, table())
    for header, role in {"Block": "unused", "Humidity": "covariate", "Seen": "notes"}.items():
        page.get_by_label(f"Role of {header}").select_option(role)
    first = runs_after(page, client, "Create the study")[0]
    study = client.get(f"/api/studies/{page.url.split('/')[4]}").json()
    assert not first.get("block") and not first.get("Block")
    assert (list(study["study"]["factors"]), list(study["study"]["covariates"])) == (["Heat", "Time"], ["Humidity"])
    assert study["rows"][0]["entries"]["Notes"] == "seen 1"


def test_a_grid_gets_its_results_name_and_keeps_it_when_a_role_changes(page, client):
    grid = b"pH \\ Heat,30,40,50\n5,1.2,2.2,3.1\n6,1.9,3.1,4.0\n7,2.8,3.9,5.2\n"
    roles_of(page, {"name": "grid.csv", "mimeType": "", "buffer": grid})
    page.get_by_label("Role of Result").select_option("maximize")
    page.get_by_label("What the numbers are").fill("Yield (%)")
    page.keyboard.press("Tab")
    expect(page.get_by_label("Role of Yield")).to_have_value("maximize")
    page.get_by_label("Role of pH").select_option("categorical")
    runs = runs_after(page, client, "Create the study")
    assert [(run["pH"], run["Heat"], run["Yield"]) for run in runs[2:4]] == [("5", 50, 3.1), ("6", 30, 1.9)]
