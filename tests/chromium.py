"""Fixtures that drive Chromium. Without it, their tests are skipped."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
# The address bar's pop-ups are pages that each context would load, at almost half of its cost.
# This replaces Playwright's own list, of which the others are.
UNUSED_FEATURES = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,PaintHolding,"
    "DestroyProfileOnBrowserClose,AvoidUnnecessaryBeforeUnloadCheckSync,MediaRouter,OptimizationHints,"
    "NetworkTimeServiceQuerying,PreconnectToSearch"
)
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("Chromium is not on the PATH")
    # Names under .test stand for other sites, and lead to the tests' own servers. No other name leads out.
    rules = "MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    sites = ["--no-proxy-server", f"--host-resolver-rules={rules}", f"--disable-features={UNUSED_FEATURES}"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic", *sites]
        )


@pytest.fixture
def tab(browser):
    """As narrow as a phone, with storage of its own."""
    with browser.new_context(viewport={"width": 360, "height": 740}) as context:
        errors = []
        context.on("weberror", lambda error: errors.append(error.error))
        yield context.new_page()
        assert not errors


def overflows(page):
    boxes = "[document.documentElement, ...document.querySelectorAll('dialog[open]')]"
    return page.evaluate(f"{boxes}.some(box => box.scrollWidth > box.clientWidth)")
