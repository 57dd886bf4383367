import re

import pytest
from playwright.sync_api import expect, sync_playwright
from support.project import PATIENCE
from support.tools import tool


@pytest.fixture(scope="module")  # no longer, as Playwright keeps an event loop running in this thread
def browser():
    chromium = tool("chromium")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, or the page's content policy has to refuse something."""
    page, faults = browser.new_context(viewport={"width": 1440, "height": 900}).new_page(), []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    yield page
    page.context.close()
    assert not faults


@pytest.fixture
def dispatch(project):
    """Starts a dispatch with a dashboard, and gives the command with the dashboard's address as `url`."""

    def start(*flags, **options):
        run = project.start("--port", "0", *flags, **options)
        run.url = project.wait_until(lambda: re.search(r"dashboard: (http\S+)\n", run.err))[1]
        return run

    return start


@pytest.fixture
def open_dashboard(project, page):
    """Shows a run that has already begun, as `tri dashboard` does."""

    def show(*flags):
        page.goto(project.tri("dashboard", *flags).out.strip())

    return show
