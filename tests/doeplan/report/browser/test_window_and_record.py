"""The window, saved figures and printing, in Chromium."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest

import doeplan

LONG = [f"{word} of the second reaction stage before quench" for word in ("Temperature", "Concentration", "Pressure")]
UNIT = {"low": -1, "high": 1}


@pytest.fixture(scope="module")
def mixed_kinds():
    """A normal, a count and a computed response, with a label, a log, a noise factor and a setting that scatters."""
    levels = {"A": [-1, 0, 1], "Dose": [1, 10, 100], "Tool": ["T1", "T2"], "Damp": [-1, 1]}
    runs = pd.DataFrame(list(itertools.product(*levels.values())) * 2, columns=list(levels))
    rng, dose = np.random.default_rng(0), np.log10(runs.Dose) - 1
    runs["Y"] = 10 + 3 * runs.A + 2 * dose + 0.5 * (runs.Tool == "T2") + 0.6 * runs.Damp + rng.normal(0, 0.5, 72)
    runs["Flaws"] = rng.poisson(np.exp(1.5 + 0.5 * runs.A - 0.4 * dose))
    factors = {"A": UNIT | {"production_sd": 0.1}, "Dose": {"low": 1, "high": 100, "transform": "log"}}
    factors |= {"Tool": {"levels": levels["Tool"]}, "Damp": UNIT | {"noise": True}}
    responses = {"Y": {"low": 7, "high": 14}, "Flaws": {"high": 11, "distribution": "poisson"}}
    responses["Cost"] = {"formula": "Dose", "high": 80}
    return doeplan.window(runs, study={"factors": factors, "responses": responses})


def ranges_on(page):
    return {
        row.get_attribute("aria-label"): [float(box.input_value()) for box in boxes]
        for row in page.locator(".window-range").all()
        if (boxes := row.locator("[type=text]").all())
    }


def agrees(page, found, **further):
    page.wait_for_timeout(200)
    tested = doeplan.window(found.analysis, range=ranges_on(page) | further)
    shown = float(page.inner_text(".window-verdict output").strip("<%")) / 100
    assert shown == pytest.approx(tested.chance, abs=0.003 + 0.04 * (1 - tested.chance))
    assert page.locator(".window-verdict.good").count() == (tested.ranges is not None)
    return shown


def test_the_chance_follows_a_drag_a_key_and_a_level_as_python_has_it(opened, mixed_kinds):
    page = opened(mixed_kinds.page())
    both, before = {"Tool": ["T1", "T2"]}, ranges_on(page)
    page.locator("[data-role=window]").scroll_into_view_if_needed()
    handle = page.locator(".window-frame [data-ends='1-']")
    handle.hover()
    page.mouse.down()
    page.mouse.move(handle.bounding_box()["x"] + 70, handle.bounding_box()["y"], steps=3)
    page.mouse.up()
    assert agrees(page, mixed_kinds, **both) < 0.95
    assert ranges_on(page) != before
    page.get_by_label("T2").uncheck()
    page.get_by_label("Dose from", exact=True).fill("2")
    page.get_by_label("A to, slider").press("ArrowLeft")
    agrees(page, mixed_kinds, Tool=["T1"])
    page.get_by_text("Back to the ranges found").click()
    assert agrees(page, mixed_kinds, **both) >= 0.95
    assert ranges_on(page) == before


def test_one_factor_has_a_curve_and_no_window_looks_like_a_failure(opened):
    runs = {"Heat": [1, 1, 1, 2, 2, 2, 3, 3, 3], "Yield": [60, 59, 61, 65, 66, 64, 70, 71, 69]}
    page = opened(doeplan.window(runs, low={"Yield": 70}).report())
    assert page.inner_text("#window .failed h2") == "No operating window"
    page.locator("[data-role=window] .scatterlayer .js-line").first.wait_for()
    assert page.locator(".window-verdict.bad").count() == 1


def test_every_figure_saves_under_its_title(opened, coating):
    page = opened(coating.report())
    for place, words in (("#profiler", "Heat"), ("#window", "Chance that one run"), ("#response-0", "Yield: ")):
        with page.expect_download() as saved:
            page.locator(f"{place} [data-save=svg]").first.click()
        assert words in saved.value.path().read_text("utf-8")
    assert page.locator("[data-save=png]").count() == page.locator(".plot").count()


def test_long_names_print_at_full_size(opened):
    runs = pd.DataFrame(itertools.product([-1, 0, 1], repeat=3), columns=LONG)
    names = [f"Unconverted_starting_material_by_HPLC_{word}" for word in ("area", "weight")]
    for seed, name in enumerate(names):
        runs[name] = 3 * runs[LONG[0]] * (1 + runs[LONG[1]]) + np.random.default_rng(seed).normal(size=27)
    page = opened(doeplan.optimize(runs, maximize=names[0], minimize=names[1:]).report())
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    clipped = "all => all.filter((one) => one.scrollWidth > one.clientWidth + 1).map((one) => one.innerText)"
    assert page.eval_on_selector_all("main, div.table, pre", clipped) == []
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator("div.table table").count() == page.locator("div.table").count()
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter"))) > len(names)


def test_figures_are_drawn_without_what_browsers_of_2021_lack(opened, coating):
    html = coating.report()
    older = "<script>delete Object.hasOwn; delete Array.prototype.at; delete window.structuredClone</script>"
    page = opened(html.replace("<main>", f"{older}<main>", 1))
    page.evaluate("doeplan.figures.drawAll()")
    assert page.locator(".plot:visible .plot-container").count() == page.locator(".plot:visible").count() > 10
    assert page.is_hidden("#too-old")


def test_a_study_without_factors_has_a_report(opened):
    rng = np.random.default_rng(0)
    runs = {"Lot": np.repeat(list("abcdef"), 4), "Y": np.repeat(rng.normal(0, 3, 6), 4) + rng.normal(size=24)}
    page = opened(doeplan.analyze(runs, response="Y", random="Lot").report())
    page.evaluate("doeplan.figures.drawAll()")
    assert "Lot" in page.inner_text("#finding")
    assert page.locator("#profiler").count() == 0


def test_a_swipe_over_a_plot_scrolls_the_page(browser, coating):
    context = browser.new_context(viewport={"width": 820, "height": 1000}, has_touch=True, is_mobile=True)
    page = context.new_page()
    page.set_content(coating.report())
    plot = page.locator("[data-role=residuals] .plot").first
    plot.scroll_into_view_if_needed()
    plot.locator(".nsewdrag").wait_for()
    box, before, touch = plot.bounding_box(), page.evaluate("scrollY"), context.new_cdp_session(page)
    for kind, rise in (("touchStart", 0), *(("touchMove", rise) for rise in range(20, 140, 20))):
        points = [{"x": box["x"] + 200, "y": box["y"] + 180 - rise}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    page.wait_for_function(f"scrollY > {before + 50}")
    context.close()


def test_the_chance_is_right_in_a_recipe_with_a_pinch_of_one_ingredient(opened):
    ends = {"Cement": (400, 650), "Water": (220, 300), "Additive": (1, 5), "Sand": (1045, 1379)}
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({name: rng.uniform(*ends[name], 30).round(1) for name in list(ends)[:3]})
    runs["Sand"] = 2000 - runs.sum(axis=1)
    runs["Flow"] = 0.7 * runs.Water + 8 * runs.Additive - 0.05 * runs.Cement + rng.normal(0, 3, 30)
    factors = {name: {"low": low, "high": high, "mixture": True} for name, (low, high) in ends.items()}
    found = doeplan.window(runs, study={"mixture_total": 2000, "factors": factors, "responses": {"Flow": {"low": 165}}})
    page, water = opened(found.page()), found.ranges["Water"][0] + 2
    page.get_by_label("Water from", exact=True).fill(str(water))
    page.wait_for_timeout(200)
    ranges = {name: own for name, own in ranges_on(page).items() if name not in found.window.followers}
    shown = float(page.inner_text(".window-verdict output").strip("<%")) / 100
    assert shown == pytest.approx(doeplan.window(found.analysis, range=ranges).chance, abs=0.005)
