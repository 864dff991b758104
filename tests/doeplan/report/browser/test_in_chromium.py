"""The report as its readers use it. The page's numbers must equal those of Python's own `predict`."""

import json

import numpy as np
import pandas as pd
import pytest

import doeplan
from analysis.prediction.prediction import predict
from doeplan.report.figures import analysis_figures
from doeplan.report.markup import static
from doeplan.report.page import as_html
from doeplan.report.page import page as result_page
from doeplan.text.analysis.tables import coded_table
from studyspec.sections import shown

FAMILIES = {
    "gamma": lambda eta, rng: rng.gamma(8, np.exp(eta) / 8),
    "lognormal": lambda eta, rng: np.exp(eta + rng.normal(0, 0.6, len(eta))),
    "weibull": lambda eta, rng: np.exp(eta) * rng.weibull(2, len(eta)),
    "cox": lambda eta, rng: np.exp(eta) * rng.weibull(2, len(eta)),
    "beta": lambda eta, rng: rng.beta(10 * np.exp(eta), 10),
    "poisson": lambda eta, rng: rng.poisson(3 * np.exp(eta)),
    "zi-poisson": lambda eta, rng: rng.poisson(5 * np.exp(eta)) * (rng.random(len(eta)) > 0.3),
    "binomial": lambda eta, rng: rng.binomial(20, 1 / (1 + np.exp(-eta))),
    "zi-binomial": lambda eta, rng: rng.binomial(20, 1 / (1 + np.exp(-eta))) * (rng.random(len(eta)) > 0.3),
    "quantile": lambda eta, rng: eta + rng.normal(0, 0.3, len(eta)),
    "normal": lambda eta, rng: 1e6 + eta + rng.normal(0, 0.3, len(eta)),
}


def analysis_under(family, **options):
    rng = np.random.default_rng(3)
    table = pd.DataFrame({"Dose": rng.choice([1, 10, 100], 48), "Age": rng.choice([20, 30, 40], 48)})
    table["Y"] = FAMILIES[family](np.log10(table.Dose.to_numpy()) - 1 + (table.Age.to_numpy() - 30) / 20, rng)
    if "whole_plot" in options:
        table["Plot"] = table.Dose * 10 + rng.choice(3, 48)
        table["Y"] *= 1 + (1e-6 if family == "normal" else 0.5) * np.sin(table.Plot)
        table["Y"] = table.Y.round().clip(0, 20) if family == "binomial" else table.Y
    if "binomial" in family:
        table, options = table.assign(n=20), options | {"trials": "n"}
    return doeplan.analyze(table, response="Y", distribution=family, transform="Dose=log", **options)


def drag(page, panel, share):
    """From the middle of a panel to that share of its width."""
    plot = page.locator("#profiler .plot")
    plot.scroll_into_view_if_needed()
    column, y = page.locator(f"[data-column='{panel}']").bounding_box(), plot.bounding_box()["y"] + 60
    page.mouse.move(column["x"] + column["width"] / 2, y)
    page.mouse.down()
    page.mouse.move(column["x"] + column["width"] * (0.06 + 0.88 * share), y, steps=3)
    page.mouse.up()


def settings(page):
    return page.evaluate("[...document.querySelectorAll('.settings [id]')].map((box) => Number(box.value))")


def readout(page, row=0):
    found = page.locator(f"[data-response='{row}'] output")
    return [float(found.get_attribute(f"data-{key}")) for key in ("mean", "low", "high")]


def expected(source, points):
    """By an analysis's first response, or by one step of a response."""
    found = predict(
        source.profile.fit_of(next(iter(source.responses))) if hasattr(source, "profile") else source.fit,
        np.atleast_2d(points).astype(float),
    )
    return np.column_stack([found.mean, found.confidence])


def traces(page, role, place=0):
    """What the figure holds once it has been seen and has caught up."""
    plot = page.locator(f"[data-role={role}] .plot").nth(place)
    plot.scroll_into_view_if_needed()
    page.wait_for_function(
        "(node) => node.data && !doeplan.figures.of(node.parentNode).stale", arg=plot.element_handle()
    )
    return plot.evaluate("(node) => JSON.parse(JSON.stringify(node.data))")


def click_in(page, role, across, up, place=0):
    """At these shares of the way along the axes."""
    traces(page, role, place)
    box = page.locator(f"[data-role={role}] .plot").nth(place).locator(".nsewdrag").bounding_box()
    page.mouse.click(box["x"] + across * box["width"], box["y"] + (1 - up) * box["height"])


def numbers(values):
    return np.array([value for value in values if value is not None])


def test_a_normal_model_follows_the_drag_and_the_step(opened, coating):
    page = opened(coating.report())
    best = doeplan.optimize(coating)
    assert settings(page)[:2] == [best.settings["Heat"], best.settings["Time"]]
    drag(page, 0, 0.27)
    drag(page, 1, 1.3)
    drag(page, 2, 0.9)
    assert settings(page) == [150, 5, 2]  # on a step of 5, no further than the end, and the third label
    answer = doeplan.predict(coating, at={"Heat": 150, "Time": 5, "Tool": "T3"}).to_dict()["responses"]
    for row, own in enumerate(answer.values()):
        assert readout(page, row) == pytest.approx([own["mean"], *own["confidence"]], rel=1e-6)

    response = coating.responses["Yield"]
    page.locator("#response-0 .stepper input").press("End")
    page.locator("#response-0 .stepper input").press("ArrowLeft")
    moved = response.at_step(len(response.path) - 2)
    assert moved.step != response.step
    assert readout(page) == pytest.approx(expected(moved, [150, 5, 2])[0], rel=1e-6)
    cells = page.locator("#response-0 .step-tables section").nth(1).locator("td").all_text_contents()
    assert cells == [shown(cell) for row in coded_table(moved).rows for cell in row]
    by_predicted = traces(page, "residuals", 1)[0]
    assert by_predicted["x"] == pytest.approx(moved.fitted, abs=1e-5)
    assert by_predicted["y"] == pytest.approx(moved.fit.residuals, abs=1e-5)
    assert traces(page, "path")
    assert page.locator("[data-role=path] .plot").first.evaluate("(n) => n.layout.shapes.at(-1).x0") == moved.step

    forbidden, _, band, _, means = traces(page, "profiler")[:5]
    along_heat = expected(moved, [[heat, 5, 2] for heat in range(140, 181)])
    assert numbers(means["y"])[:41] == pytest.approx(along_heat[:, 0], rel=1e-6)
    assert numbers(band["y"])[:82] == pytest.approx([*along_heat[:, 1], *along_heat[::-1, 2]], rel=1e-6)
    assert numbers(forbidden["x"]) == pytest.approx([0.5, 0.5, 0.94, 0.94])  # 5 minutes rule out over 160 degrees

    page.get_by_role("button", name="Back to the average").click()
    assert readout(page) == pytest.approx(expected(coating, [150, 5, 2])[0], rel=1e-6)


def test_typing_warnings_tradeoffs_and_the_overlay(opened, coating):
    page = opened(coating.report())
    heat, time, warnings = page.locator("#setting-0"), page.locator("#setting-1"), page.locator(".warnings")
    heat.fill("180")
    time.fill("4,5")
    assert 'break the constraint "Heat + 20 * Time <= 260"' in warnings.inner_text()
    time.fill("1")
    assert warnings.inner_text() == "Extrapolation: Time was studied only from 2 to 5."
    before = readout(page)
    time.fill("three")
    time.blur()
    assert "Time takes a number" in warnings.inner_text()
    assert readout(page) == before

    front = doeplan.optimize(coating).pareto
    page.locator("#tradeoffs tbody button").last.press("Enter")
    assert [readout(page, row)[0] for row in (0, 1)] == pytest.approx(list(front[-1].means.values()))
    assert warnings.inner_text() == ""
    assert traces(page, "pareto")
    point = page.locator("[data-role=pareto] .point").first.bounding_box()
    page.mouse.click(point["x"] + point["width"] / 2, point["y"] + point["height"] / 2, delay=60)
    assert readout(page)[0] == pytest.approx(front[0].means["Yield"])

    page.locator("#maps select").first.select_option(label="Heat")
    surface, tool = traces(page, "contour")[0], settings(page)[2]
    grid = [[heat, time, tool] for time in surface["y"] for heat in surface["x"]]
    assert np.ravel(surface["z"]) == pytest.approx(expected(coating, grid)[:, 0])

    # Low on both axes Yield is too low; high on both the constraint forbids it, and Impurity is too high.
    assert traces(page, "overlay")
    shaded = """([across, up]) => {
        const plot = document.querySelector("[data-role=overlay]");
        const { width, height } = plot.querySelector(".nsewdrag").getBBox();
        const at = new DOMPoint(across * width, (1 - up) * height);
        const shades = [...plot.querySelectorAll(".contourfill path")].filter((path) => path.isPointInFill(at));
        return shades.map((path) => path.style.fill);
    }"""
    blue, vermilion, grey = "rgba(0, 114, 178, 0.24)", "rgba(213, 94, 0, 0.24)", "rgb(213, 218, 224)"
    assert page.evaluate(shaded, [0.02, 0.02]) == [blue]
    assert page.evaluate(shaded, [0.5, 0.5]) == []
    assert page.evaluate(shaded, [0.98, 0.98]) == [vermilion, grey]

    click_in(page, "overlay", 0.26, 0.5)
    assert settings(page)[:2] == pytest.approx([150, 3.5], abs=0.02)

    click_in(page, "path", 0.01, 0.5, place=1)
    assert page.locator("#response-0 .stepper output").inner_text().startswith("Step 0 ")
    page.locator("#response-0 .highlight").select_option(label="Heat*Heat")
    assert [trace["meta"] for trace in traces(page, "path") if trace["opacity"] == 1] == ["Heat*Heat"]
    entry = page.locator("#response-0 [data-role=path] .legend .traces").first
    entry.click()
    picked = "(name) => document.querySelector('.highlight').selectedOptions[0].text === name"
    page.wait_for_function(picked, arg=entry.text_content())


def test_a_gamma_model_follows_the_drag_and_the_step(opened):
    analysis = analysis_under("gamma")
    page, response = opened(analysis.report()), analysis.responses["Y"]
    drag(page, 0, 0.2)
    drag(page, 1, 0.8)
    column = page.locator("[data-column='1']").bounding_box()
    dot_is_at = """(x) => {
        const { left, right } = [...document.querySelectorAll("#profiler .point")].at(-1).getBoundingClientRect();
        return left < x && x < right;
    }"""
    page.wait_for_function(dot_is_at, arg=column["x"] + column["width"] * (0.06 + 0.88 * 0.8))
    assert settings(page) == pytest.approx([100**0.2, 36], rel=0.04)  # Dose is on its log
    assert readout(page) == pytest.approx(expected(analysis, settings(page))[0], rel=1e-6)
    page.get_by_role("button", name="Previous step").click()
    assert readout(page) == pytest.approx(expected(response.at_step(response.step - 1), settings(page))[0], rel=1e-6)
    page.locator("#setting-0").fill("0")
    page.locator("#setting-0").blur()
    assert "Dose must be above 0." in page.locator(".warnings").inner_text()


def test_a_mixture_keeps_its_sum_and_its_proportions(opened, adhesive):
    page, response = opened(adhesive.report()), adhesive.responses["Strength"]
    drawn = analysis_figures(adhesive)["Prediction profiler"].data[4].y
    assert numbers(traces(page, "profiler")[4]["y"]) == pytest.approx(drawn[np.isfinite(drawn)])

    lows = np.array([0.2, 0, 0.1])
    above = np.array(settings(page)) - lows
    drag(page, 0, 1)
    drag(page, 0, 0.4)
    resin = settings(page)[0]
    point = np.r_[resin, lows[1:] + (0.9 - resin) * above[1:] / above[1:].sum()]
    assert resin == pytest.approx(0.4, abs=0.005)
    assert settings(page) == pytest.approx(point, abs=1e-4)
    assert readout(page) == pytest.approx(expected(adhesive, point)[0], rel=1e-6)
    page.locator(".readouts select").select_option(label="Step 0")
    assert readout(page) == pytest.approx(expected(response.at_step(0), point)[0], rel=1e-6)

    page.locator("#setting-2").fill("0.1")  # leaves Filler nearly all the room, of which it can take only 0.5
    page.locator("#setting-0").fill("0.2")
    assert settings(page) == pytest.approx([0.2, 0.5, 0.3])


@pytest.fixture(scope="module")
def calculator(browser):
    """A page with only the scripts that predict."""
    page = browser.new_page()
    page.add_script_tag(content="".join(static(f"{name}.js") for name in ("numbers", "space", "model")))
    return page


@pytest.mark.parametrize(
    ("family", "options"),
    [
        *((family, {}) for family in FAMILIES),
        *(("normal", {"select": search}) for search in ("backward", "lasso")),
        *((family, {"whole_plot": "Plot"}) for family in ("normal", "lognormal", "binomial")),
    ],
)
def test_every_family_and_step_predicts_as_python_does(calculator, family, options):
    analysis = analysis_under(family, **options)
    data = analysis.report().partition('id="report-data">')[2].partition("</script>")[0]
    points = [[1, 20], [37, 26.5], [100, 40]]
    found = calculator.evaluate(
        """([text, points]) => {
            const given = JSON.parse(text);
            const [space, model] = [new Space(given.space), new Model(given.responses[0])];
            return [undefined, ...model.steps.keys()].map((place) => {
                model.goTo(place);
                const predictions = points.map((at) => model.predict(at, space.code(at)));
                return predictions.map(({ mean, low, high }) => [mean, low, high]);
            });
        }""",
        [data, points],
    )
    response, shift = analysis.responses["Y"], 1e6 * (family == "normal")
    assert len(found) - 1 == len(json.loads(data)["responses"][0]["steps"]) == len(response.path)
    steps = [response if step == response.step else response.at_step(step) for step in range(len(response.path))]
    for source, own in zip([analysis, *steps], found, strict=True):
        wanted = expected(source, points) - shift
        assert np.array(own) - shift == pytest.approx(wanted, rel=0.01 if family == "cox" else 1e-5, abs=1e-6)


def test_names_stay_text_and_printing_draws_every_figure(opened):
    names = ["</script><img src=x onerror=alert(1)>", "__proto__", "<b>%{x}</b> $a$", "<!--<script>"]
    rng = np.random.default_rng(0)
    first, second = rng.choice([-1, 0, 1], (2, 36))
    labels = rng.choice(["<i>one</i>", '"><u>', "007"], 36)
    results = 3 * first + 2 * second + 2 * first * (labels == "007") + rng.normal(0, 0.2, 36)
    analysis = doeplan.analyze(
        pd.DataFrame(dict(zip(names, (first, second, labels, results), strict=True))), response=names[3]
    )
    page = opened(doeplan.optimize(analysis, maximize=names[3]).report())
    page.locator(".stepper input").press("End")
    assert page.locator(".plot:not(:has(svg))").count() > 5
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator(".plot:not(:has(svg))").count() == 0
    assert page.locator("img, u, i:not(:empty)").count() == 0
    assert page.locator(".settings label").all_inner_texts() == names[:3]
    drawn = page.locator("svg text").all_text_contents()
    assert {*names, "<i>one</i>", "007"} <= set(drawn)
    unnamed = "[...document.querySelectorAll('input, select')].filter((n) => !n.ariaLabel && !n.labels.length).length"
    assert page.evaluate(unnamed) == 0


def test_notebook_outputs_draw_their_figures_side_by_side(opened, adhesive):
    figures = dict(list(adhesive.figures().items())[:2])
    outputs = [as_html(adhesive.sections()[:1], {title: figure}) for title, figure in figures.items()]
    page = opened(result_page("Notebook", []).replace("</main>", "".join(outputs) + "</main>"))
    for plot in page.locator(".plot").all():
        plot.scroll_into_view_if_needed()
        plot.locator(".trace").first.wait_for(state="attached")
    assert page.locator("figure h4").all_inner_texts() == list(figures)


def test_levels_that_scatter_unequally_have_their_own_intervals_and_chances(opened):
    rng = np.random.default_rng(5)
    runs = pd.DataFrame({"Tool": np.resize(["T1", "T2"], 60), "Heat": np.resize([1, 2, 3], 60)})
    runs["Y"] = 20 + runs.Heat + rng.normal(0, np.where(runs.Tool == "T2", 3, 0.4))
    found = doeplan.window(runs, response="Y", low={"Y": 19})
    page = opened(found.page())
    page.locator("[data-role=window]").scroll_into_view_if_needed()
    page.get_by_label("T2", exact=True).check()
    heat = [float(page.get_by_label(f"Heat {end}", exact=True).input_value()) for end in ("from", "to")]
    wanted = doeplan.window(found.analysis, low={"Y": 19}, range={"Heat": heat, "Tool": ["T1", "T2"]}).chance
    page.wait_for_timeout(200)
    assert float(page.inner_text(".window-verdict output").strip("<%")) / 100 == pytest.approx(wanted, abs=0.01)
    assert wanted < 0.85
