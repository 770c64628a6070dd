"""`lockedroom view`, in a browser."""

import http.client
import socket
from urllib.parse import urlsplit

import openpyxl
import pytest
from playwright.sync_api import expect

from lockedroom.records.columns import Column
from lockedroom.reviews.decisions import DecisionLog
from tests.support.documents import pdf
from tests.support.helpers import cli, write_files
from tests.support.signing import cited_cell, store_review, viewing

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)

LAW, CAP = Column(question="Law?"), Column(question="What cap?", label="Cap", type="amount")
HOSTILE = "</pre><img src=x onerror=alert(1)>"


@pytest.fixture
def out(tmp_path):
    files = {
        "a.pdf": pdf(["Lease"], ["Governed by Ohio law", "The cap is USD 900"]),
        "b.txt": "Filler.\n" * 1000 + f"{HOSTILE}\nGoverned by Utah\nlaw. The cap is USD 5.\n",
    }
    cells = {
        name: [
            cited_cell(LAW, name, law, page),
            cited_cell(CAP, name, f"USD {cap}", page, value=cap, currency="USD"),
        ]
        for name, law, cap, page in [("a.pdf", "Ohio law", 900, 2), ("b.txt", "Utah law", 5, None)]
    }
    store_review(tmp_path / "out", write_files(tmp_path / "case", files), [LAW, CAP], cells)
    return tmp_path / "out"


@pytest.fixture
def server(out):
    with viewing(out, "--name", "Ana") as process:
        yield process


@pytest.fixture
def open_tab(browser, server):
    """Fails the test if a page asks anything of another server, throws or opens a dialog."""
    faults, context = [], browser.new_context()
    context.on("request", lambda r: r.url.startswith(server.address) or faults.append(r.url))

    def open_tab():
        page = context.new_page()
        for event in ("pageerror", "dialog"):
            page.on(event, faults.append)
        page.goto(server.address)
        return page

    yield open_tab
    context.close()
    assert faults == []


def press(page, key, then):
    page.keyboard.press(key)
    expect(page.locator("dialog .answer")).to_contain_text(then)


def test_signing_off_by_keyboard(open_tab, server, out):
    page = open_tab()
    press(page, "n", then="Ohio law")
    expect(page.get_by_alt_text("Page 2 of a.pdf")).to_be_visible()
    assert page.locator("#sheet rect").count() == 2
    page.keyboard.press("[")
    expect(page.get_by_alt_text("Page 1 of a.pdf")).to_be_visible()
    assert page.locator("#sheet rect").count() == 0

    press(page, "c", then="USD 900")
    page.keyboard.press("e")
    page.keyboard.type("1200")
    press(page, "Enter", then="Utah law")
    expect(page.locator("#sheet mark")).to_have_text("Utah law")
    assert HOSTILE in page.locator("#sheet").inner_text() and not page.locator("img").count()
    page.keyboard.press("f")
    page.keyboard.type("Unsure")
    press(page, "Enter", then="USD 5")
    expect(page.locator("dialog .progress")).to_have_text("2 of 4 signed off · 1 left")
    page.keyboard.press("u")
    expect(page.locator("dialog .progress")).to_have_text("2 of 4 signed off · 2 left")
    page.reload()
    expect(page.locator("dialog .undone")).to_contain_text("Unsure")
    assert page.locator("td").all_text_contents()[:2] == [
        "CONFIRMED Ohio law",
        "CORRECTED USD 1,200",
    ]

    server.terminate()
    assert server.wait() == 0
    assert openpyxl.load_workbook(out / "review.xlsx")["Review"]["C2"].value == 1200
    page.keyboard.press("c")
    expect(page.locator("dialog .fault")).to_contain_text("nothing can be saved")


def test_two_tabs_see_each_other_and_neither_overrules_unseen(open_tab, out):
    first, second = open_tab(), open_tab()
    for page in (first, second):
        page.get_by_text("Utah law").click()
        page.get_by_role("button", name="Correct E").click()
    first.get_by_label("The right answer").fill("Iowa")
    second.get_by_label("The right answer").fill("Maine")
    press(first, "Enter", then="USD 5")
    second.get_by_role("button", name="Close").click()
    expect(second.locator("dialog .fault")).to_contain_text("Save or cancel")
    second.get_by_role("button", name="Save").click()
    expect(second.locator("dialog .fault")).to_contain_text("another tab")
    expect(second.locator("dialog .answer")).to_contain_text("Iowa")
    second.get_by_role("button", name="Save").click()
    expect(first.locator("td").nth(2)).to_have_text("CORRECTED Maine")
    assert [each.answer for each in DecisionLog(out).read()] == ["Iowa", "Maine"]
    first.keyboard.press("Escape")
    with first.expect_download() as download:
        first.get_by_role("link", name="CSV").click()
    assert "[CORRECTED] Maine" in download.value.path().read_text()


def test_a_changed_file_is_not_shown_as_the_evidence(out, open_tab):
    (out.parent / "case/b.txt").write_text("Governed by Utah law, no more.")
    page = open_tab()
    page.get_by_text("Utah law").click()
    expect(page.locator("#sheet")).to_contain_text("has changed since")
    expect(page.get_by_role("button", name="Confirm C")).to_be_disabled()


def test_only_the_holder_of_the_address_gets_in(server, out):
    address = urlsplit(server.address)

    def status(path, method="GET", **headers):
        connection = http.client.HTTPConnection(address.netloc)
        connection.request(method, path, headers=headers)
        with connection.getresponse() as response:
            return response.status

    own, decisions = address.path, f"{address.path}decisions"
    assert address.hostname == "127.0.0.1" and status(own) == 200
    assert status(own, Host=f"localhost:{address.port}") == 200
    assert status(decisions, "POST", Origin=f"http://{address.netloc}") == 400
    assert {
        status("/"),
        status("/review.xlsx"),
        status(f"{own[:-2]}/"),
        status(own, Host=f"example.test:{address.port}"),
        status(decisions, "POST", Origin="http://example.test"),
        status(decisions, "POST", Origin="http://127.0.0.1:1"),
        status(decisions, "POST", Origin="null"),
    } == {403}
    assert status(f"{own}results.jsonl") == 404


def test_refusals(out):
    done = cli("view", out.parent / "case")
    assert done.returncode == 2 and "has no review.json" in done.stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli("view", out, "--port", taken.getsockname()[1])
    assert done.returncode == 2 and "Choose another --port" in done.stderr
