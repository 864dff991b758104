"""Writing the interactive report, and dragging its profiler. No open tool writes such a report."""

import shutil
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import doeplan
from benchmarks.measure import Row, timed

FRAMES = 60
DRAG = """async (frames) => {
    const slider = document.querySelector("#profiler [type=range]");
    for (let frame = 0; frame < frames; frame++) {
        slider.value = frame;
        slider.dispatchEvent(new Event("input"));
        await new Promise(requestAnimationFrame);
    }
}"""


def rows() -> Iterator[Row]:
    for runs, factors in ((32, 5), (200, 15), (5000, 10)):
        seconds, html = timed(_analysis(runs, factors, 1).report)
        job = f"Report for {factors} factors in {runs:,} runs, quadratic"
        yield Row(job=job, seconds=seconds, quality=f"{len(html.encode()) / 1e6:.1f} MB")
    if program := shutil.which("chromium"):
        seconds = _frame_time(program, _analysis(120, 10, 4).report())
        yield Row(job="One frame of dragging the profiler, 10 factors and 4 responses", seconds=seconds)


def _analysis(runs: int, factors: int, responses: int) -> Any:
    rng = np.random.default_rng(0)
    points = rng.choice([-1, 0, 1], (runs, factors))
    results = {
        f"Y{n}": points @ rng.normal(size=factors) + 2 * points[:, 0] * points[:, n + 1] + rng.normal(size=runs)
        for n in range(responses)
    }
    table = pd.DataFrame(points, columns=[f"X{n}" for n in range(factors)]).assign(**results)
    return doeplan.analyze(table, response=list(results))


def _frame_time(program: str, html: str) -> float:
    """CPU seconds of the page's main thread."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=program).new_page(viewport={"width": 1366, "height": 768})
        page.set_content(html)
        page.locator("#profiler .plot").scroll_into_view_if_needed()
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        spent = []
        for _ in range(2):  # the first pass warms up
            page.evaluate(DRAG, FRAMES)
            metrics = session.send("Performance.getMetrics")["metrics"]
            spent.append(next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration"))
    return float(spent[1] - spent[0]) / FRAMES
