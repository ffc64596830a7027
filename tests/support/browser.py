"""A real browser that reaches only loopback, and pages that fail their test when in trouble."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest

MARKUP = '</pre></title>"><img src=x onerror=alert(1)><script>alert(2)</script>'
SCREENS = {
    "desktop": {"viewport": {"width": 1100, "height": 760}},
    "phone": {"viewport": {"width": 360, "height": 700}, "has_touch": True},
}
_SCREENSHOTS = os.environ.get("SCREENSHOTS")  # before the environment is sealed
_LOOPBACK_ONLY = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--no-proxy-server",
]


@pytest.fixture(scope="package")
def browser():
    """One for all of a package's tests. Playwright holds the thread's event loop while it lives."""
    with chromium() as browser:
        yield browser


@contextlib.contextmanager
def chromium():
    api = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_LOOPBACK_ONLY)
        yield browser
        browser.close()


@pytest.fixture(params=SCREENS)
def screen(request):
    return request.param


@pytest.fixture
def page(browser, hub, screen):
    """Its test runs once for each screen, unless it is parametrized with a `screen` of its own."""
    with open_page(browser, hub.url, screen) as page:
        yield page


@contextlib.contextmanager
def open_page(browser, url, screen):
    troubles = []

    def on_console(said):  # an answer of 4xx, or none, is logged too, and tests ask for those
        if said.type == "error" and not said.text.startswith("Failed to load resource"):
            troubles.append(said.text)

    def on_response(answer):
        if answer.status >= 500 or (answer.status == 404 and "/static/" in answer.url):
            troubles.append(f"{answer.status} {answer.url}")

    with browser.new_context(**SCREENS[screen]) as context:
        page = context.new_page()
        page.on("pageerror", troubles.append)
        page.on("dialog", troubles.append)
        page.on("console", on_console)
        page.on("response", on_response)
        page.on("request", lambda sent: sent.url.startswith(url) or troubles.append(sent.url))
        yield page
        look(page)
    assert troubles == []


def visit(page, user, path):
    """Log in on the way to `path`."""
    page.goto(user.url + path)
    page.get_by_label("Token").fill(user.token)
    page.get_by_role("button", name="Log in").click()
    page.get_by_role("button", name="Log out").wait_for()
    page.wait_for_load_state()


def look(page, name=None):
    """Check that nothing scrolls sideways. With $SCREENSHOTS, a folder, keep a named view there."""
    width = page.viewport_size["width"]
    if name and _SCREENSHOTS:
        page.screenshot(path=Path(_SCREENSHOTS, f"{name}-{width}.png"))
    assert page.evaluate("document.documentElement.scrollWidth") <= width
