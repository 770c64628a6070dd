import pytest
from playwright.sync_api import sync_playwright

from tests.support.helpers import cli, require_program

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require_program("chromium"), args=QUIET)


@pytest.fixture
def open_report(browser, tmp_path):
    """Fails the test if a page loads anything else, logs an error or opens a dialog."""
    faults = []

    def open_report(source, *flags, **options):
        assert cli("report", source, "-o", "page.html", *flags).returncode == 0
        page = browser.new_page(**options)
        page.on("request", lambda r: r.url.startswith(tmp_path.as_uri()) or faults.append(r.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, faults.append)
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield open_report
    assert faults == []
