"""What the tests of several packages share."""

import gc
import shutil

import pytest


def pytest_collection_finish():
    """The loaded libraries are no garbage, and sweeping them again and again would take a tenth of the run."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        playwright.expect.set_options(timeout=120_000)
        yield driver.chromium.launch(executable_path=chromium)
