"""The whole loop in Firefox as people have it. Playwright needs its own build, so this goes through WebDriver.

Whichever Firefox and geckodriver come first on the PATH are used, back to Firefox 91 with geckodriver 0.30.
"""

import shutil
from contextlib import contextmanager

import pytest

webdriver = pytest.importorskip("selenium.webdriver", reason="Selenium is not installed")
waiting = pytest.importorskip("selenium.webdriver.support.wait")
errors = pytest.importorskip("selenium.common.exceptions")

SHOWN = """const [selector, text] = arguments;
    const all = document.querySelector(".loading") ? [] : [...document.querySelectorAll(selector)];
    return all.filter((one) => one.getClientRects().length && one.textContent.includes(text));"""
FIGURES = """doeplan.figures.drawAll();
    const plots = [...document.querySelectorAll(".plot")].filter((plot) => plot.clientWidth);
    return plots.every((plot) => plot.querySelector(".main-svg path")) && plots.length;"""


class Window:
    def __init__(self, driver, url):
        self.driver, self.url = driver, url
        self.until = waiting.WebDriverWait(driver, 120, 0.1, [errors.JavascriptException]).until

    def open(self, path):
        self.driver.get(self.url + path)

    def all(self, selector, text=""):
        """Those in view that have the text, once there is one."""
        return self.until(lambda driver: driver.execute_script(SHOWN, selector, text), f"no {selector} with {text!r}")

    def press(self, text):
        self.all("button:enabled, a, label, summary", text)[0].click()

    def type(self, selector, *texts):
        for field, text in zip(self.all(selector), texts, strict=False):
            field.send_keys(str(text))

    def figures(self):
        """How many there are, once all of them are drawn."""
        return self.until(lambda driver: driver.execute_script(FIGURES), "a figure stays empty")

    @contextmanager
    def in_frame(self):
        self.driver.switch_to.frame(self.all("iframe")[0])
        try:
            yield
        finally:
            self.driver.switch_to.default_content()


@pytest.fixture(scope="module")
def firefox(server):
    program, geckodriver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    if not program or not geckodriver:
        pytest.skip("Firefox and geckodriver are not both installed")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    options.set_preference("network.dns.forceResolve", "127.0.0.1")  # whatever Firefox asks for by itself stays here
    options.set_preference("network.proxy.type", 0)
    with webdriver.Firefox(options, webdriver.FirefoxService(geckodriver)) as driver:
        driver.set_window_size(1366, 900)
        yield Window(driver, server.url)


def test_from_the_question_through_the_bench_to_the_report_and_the_settings(firefox, study_with):
    def result(run):
        return round(run["Heat"] / 4 - 2 * run["Time"] + run["run"] % 3 / 10, 2)

    firefox.open("/new")
    firefox.press("Find the best settings")
    for key, texts in {"name": ("Heat", "Time"), "low": (140, 2), "high": (180, 5)}.items():
        firefox.type(f"#factors [name={key}]", *texts)
    firefox.type("#responses [name=name]", "Yield")
    firefox.type("[name=runs]", 10)
    firefox.press("Compare designs")
    firefox.all("#comparison .plot")
    assert firefox.figures()
    firefox.press("Use this design")
    firefox.press("Open the bench view")
    firefox.all("#title", "Run 1")
    study = study_with(firefox.driver.current_url.split("/")[4])
    runs = study.get("/runs")["runs"]
    for run in runs[:2]:
        firefox.all("#title", f"Run {run['run']}")
        firefox.type("main input", result(run))
        firefox.press("Save and go on")
        firefox.all("#notice", f"Saved run {run['run']}")
    for run in runs[2:]:
        study.enter(run["run"], Yield=result(run))
    assert study.column() == list(map(result, runs))

    firefox.press("Report")
    with firefox.in_frame():
        assert firefox.all("#finding", "Heat")
        assert firefox.figures() > 8
        heat = firefox.all("#profiler .settings input[type=text]")[0]
        heat.click()
        heat.send_keys(webdriver.Keys.END, *[webdriver.Keys.BACKSPACE] * 3, "160")
        assert firefox.all("#profiler .mean", "36.")  # 160 / 4 − 2 × 2
    firefox.press("Best settings")
    assert [cell.text.strip() for cell in firefox.all(".settings dd")] == ["180", "2"]


def test_a_window_has_its_figure_and_runs_are_proposed(firefox, study):
    firefox.open(f"/studies/{study.fill().id}/window?low=Yield=60")
    with firefox.in_frame():
        assert firefox.all(".window-verdict output", "%")
        assert firefox.figures()
    firefox.press("Add runs")
    firefox.type("#request [name=runs]", 1)
    firefox.press("Propose runs")
    assert firefox.all("#outlook", "What more there is to gain")


def test_a_table_is_imported(firefox, tmp_path):
    rows = [f"{140 + 40 * (n % 2)},{60 + 9 * (n % 2) + n / 7:.2f}" for n in range(8)]
    (file := tmp_path / "old.csv").write_text("\n".join(["Heat,Yield", *rows]))
    firefox.open("/import")
    firefox.type("#file", file)
    firefox.press("Create the study")
    assert firefox.all(".meter", "8 of 8")
