"""Reading text PDFs, against pdftotext alone with the same two passes and cores.

The PDFs are generated. LOCKEDROOM_BENCH_PDFS may name a folder of real ones to add.
"""

import os
import random
import tempfile
import time
from pathlib import Path
from statistics import median
from unittest.mock import patch

from benchmarks.measuring import row, seconds
from lockedroom import Sandbox
from lockedroom.common.directories import RunDirectory
from lockedroom.common.settings import SandboxSettings
from lockedroom.documents.cache import SETTLED_AFTER, DocumentCache
from lockedroom.documents.extraction import extract
from lockedroom.documents.workers import core_count
from tests.support.documents import pdf

ROUNDS = 3
WORDS = ["the", "supplier", "shall", "pay", "within", "thirty", "days", "of", "notice", "12,500"]
BOTH_PASSES = (
    """for f in *.pdf; do printf '%s\\0' -layout "$f" - -q "$f" -; done"""
    " | xargs -0 -n 3 -P {cores} pdftotext > /dev/null"
)


def generate(folder: Path, files: int, pages: int) -> Path:
    choose = random.Random(files).choices
    folder.mkdir()
    for number in range(files):
        text = [[" ".join(choose(WORDS, k=12)) for _ in range(45)] for _ in range(pages)]
        (folder / f"{number}.pdf").write_bytes(pdf(*text))
    return folder


def read(folder: Path) -> None:
    files = [(path, path.name) for path in sorted(folder.glob("*.pdf"))]
    with RunDirectory.create("benchmark") as run:
        results = extract(files, run.path, SandboxSettings(), lambda *_: None)
    assert all(result.text for result in results)


def measure(name: str, folder: Path) -> None:
    command = BOTH_PASSES.format(cores=core_count())
    ours, cached, theirs = [], [], []
    with Sandbox(folder, cpus=core_count(), timeout=3600, memory="2g") as box:
        for _ in range(ROUNDS):
            theirs.append(seconds(lambda: box.run(command)))
            DocumentCache().clear()
            ours.append(seconds(lambda: read(folder)))
            cached.append(seconds(lambda: read(folder)))
    taken, limit = median(ours), median(theirs)
    row(name, f"{taken:.2f} s", f"{limit:.2f} s", f"{taken / limit:.2f}", f"{median(cached):.3f} s")


def main() -> None:
    # The cache is emptied here, so it must not be the user's.
    with tempfile.TemporaryDirectory() as top, patch.dict(os.environ, XDG_CACHE_HOME=top):
        cases = {
            "1,000 of one page": generate(Path(top, "short"), 1000, 1),
            "20 of 100 pages": generate(Path(top, "long"), 20, 100),
            "100 of 100 pages": generate(Path(top, "many"), 100, 100),
        }
        if real := os.environ.get("LOCKEDROOM_BENCH_PDFS"):
            cases[Path(real).name] = Path(real)
        time.sleep(SETTLED_AFTER)
        row("PDFs", "lockedroom", "pdftotext", "ratio", "cached")
        for name, folder in cases.items():
            measure(name, folder)
