"""How quickly `lockedroom view` answers in Chromium, beside the same work with no server."""

import os
import shutil
import statistics
import tempfile
from functools import partial
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks.measuring import row, seconds
from lockedroom.common.settings import SandboxSettings
from lockedroom.documents.catalog import Item
from lockedroom.documents.pages import PageDrawer
from lockedroom.records.columns import Column
from lockedroom.reviews.view.live import LiveReview
from tests.support.documents import pdf
from tests.support.helpers import write_files
from tests.support.signing import cited_cell, store_review, viewing

ROWS, COLUMNS, REPEATS = 1000, 20, 9
# From a key to the frame that shows a new element of this selector, in seconds.
TIME_KEY = """([key, selector]) => new Promise((done) => {
    const began = performance.now();
    const observer = new MutationObserver(async () => {
        const found = document.querySelector(selector);
        if (!found) return;
        observer.disconnect();
        await found.decode?.();
        requestAnimationFrame(() => done((performance.now() - began) / 1000));
    });
    observer.observe(document.body, {childList: true, subtree: true});
    document.activeElement.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
})"""


def write_review(top: Path) -> None:
    columns = [Column(question=f"Clause {n}?") for n in range(COLUMNS)]
    clauses = {
        f"{number}.pdf": [f"Clause {n} gives party {number} thirty days" for n in range(COLUMNS)]
        for number in range(ROWS)
    }
    case = write_files(top / "case", {name: pdf(lines) for name, lines in clauses.items()})
    cells = {
        name: [cited_cell(c, name, line, 1) for c, line in zip(columns, lines, strict=True)]
        for name, lines in clauses.items()
    }
    store_review(top / "out", case, columns, cells)


def open_page(page: Page, address: str) -> float:
    page.goto("about:blank")
    return seconds(
        lambda: (page.goto(address), page.evaluate("new Promise(requestAnimationFrame)"))
    )


def append_line(path: Path) -> None:
    with path.open("ab") as file:
        file.write(b"x" * 400 + b"\n")
        file.flush()
        os.fsync(file.fileno())


def measure(top: Path, page: Page) -> dict[str, tuple[list[float], list[float]]]:
    """Return the times of each job, and those of its peer."""
    offline = LiveReview(top / "out", "").export()[0].as_uri()
    with viewing(top / "out") as server:
        openings = [open_page(page, server.address) for _ in range(REPEATS)]
        page.keyboard.press("n")
        page.wait_for_selector("#sheet img", timeout=120_000)
        pictures, decisions = [], []
        for number in range(1, REPEATS + 1):
            picture = f'#sheet img[alt$=" {number}.pdf"]'
            pictures.append(page.evaluate(TIME_KEY, ["ArrowDown", picture]))
            decisions.append(page.evaluate(TIME_KEY, ["c", "#detail .decision"]))
            page.get_by_role("heading", name=f"Clause {number}?").wait_for()
            page.wait_for_selector("#sheet img")
    names = [f"{ROWS - 1 - number}.pdf" for number in range(REPEATS)]
    items = [Item(name, name, top / "case" / name, name) for name in names]
    with PageDrawer(SandboxSettings()) as drawer:
        drawings = [seconds(partial(drawer.draw, item, 1)) for item in items]
    return {
        "Opening the page": (openings, [open_page(page, offline) for _ in range(REPEATS)]),
        "Saving a decision": (
            decisions,
            [seconds(partial(append_line, top / "peer")) for _ in range(REPEATS)],
        ),
        "Showing a picture": (pictures, drawings),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as top, sync_playwright() as playwright:
        write_review(Path(top))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        measured = measure(Path(top), browser.new_page())
    row(f"{ROWS:,} rows by {COLUMNS}", "median", "slowest", "peer", "ratio")
    for name, (ours, peers) in measured.items():
        median, peer = statistics.median(ours), statistics.median(peers)
        times = (f"{1000 * each:,.1f} ms" for each in (median, max(ours), peer))
        row(name, *times, f"{median / peer:.1f}")
