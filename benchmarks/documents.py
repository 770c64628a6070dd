"""Reading PDFs beside pdftotext, LiteParse and MarkItDown: for time, and for right results.

The PDFs are generated. LOCKEDROOM_BENCH_PDFS may name folders of real ones to add, as PATH does.
"""

import math
import os
import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

from benchmarks.measuring import row, seconds
from lockedroom import Sandbox
from lockedroom.common.directories import RunDirectory
from lockedroom.common.settings import SandboxSettings
from lockedroom.documents.cache import SETTLED_AFTER, DocumentCache
from lockedroom.documents.document import Document, Part
from lockedroom.documents.extraction import Extraction, extract
from lockedroom.documents.workers import core_count
from tests.support.documents import pdf
from tests.support.drawn_pdfs import SAMPLES, place_of

ROUNDS = 3
WORDS = ["the", "supplier", "shall", "pay", "within", "thirty", "days", "of", "notice", "12,500"]
PEER_PACKAGES = ("pip:liteparse==2.18.0", "pip:markitdown[pdf]==0.1.10")
# Each takes the names of some PDFs, and writes their text to /tmp/NAME.txt.
PYTHON = """python3 -c 'import sys; {setup}
for f in sys.argv[1:]: open(f"/tmp/{{f}}.txt", "w").write({text})'"""
PEERS = {
    "pdftotext": """sh -c 'for f; do pdftotext -q -layout "$f" "/tmp/$f.txt"; done' sh""",
    "LiteParse": PYTHON.format(
        setup="import liteparse; p = liteparse.LiteParse(ocr_enabled=False, quiet=True)",
        text="p.parse(f).text",
    ),
    "MarkItDown": PYTHON.format(
        setup="import markitdown; p = markitdown.MarkItDown()", text="p.convert(f).text_content"
    ),
}


def generate(folder: Path, files: int, pages: int) -> Path:
    choose = random.Random(files).choices
    folder.mkdir()
    for number in range(files):
        text = [[" ".join(choose(WORDS, k=12)) for _ in range(45)] for _ in range(pages)]
        (folder / f"{number}.pdf").write_bytes(pdf(*text))
    return folder


def read(folder: Path, use: Callable[[Path, Extraction], object] = lambda *_: None) -> None:
    files = [(path, path.name) for path in sorted(folder.glob("*.pdf"))]
    with RunDirectory.create("benchmark") as run:
        results = extract(files, run.path, SandboxSettings(), lambda *_: None)
        for (path, _), result in zip(files, results, strict=True):
            assert result.text
            use(path, result)


def peers_on(folder: Path) -> Sandbox:
    return Sandbox(folder, cpus=core_count(), timeout=3600, memory="3g", packages=PEER_PACKAGES)


def run_peer(box: Sandbox, name: str, folder: Path) -> None:
    """Share the files among the cores, as we do."""
    share = math.ceil(len(list(folder.glob("*.pdf"))) / core_count())
    done = box.run(f"printf '%s\\0' *.pdf | xargs -0 -n {share} -P {core_count()} {PEERS[name]}")
    assert done.exit_code == 0, done


def measure(name: str, folder: Path) -> None:
    times = defaultdict[str, list[float]](list)
    with peers_on(folder) as box:
        for _ in range(ROUNDS):
            times["pdftotext"].append(seconds(partial(run_peer, box, "pdftotext", folder)))
            DocumentCache().clear()
            times["ours"].append(seconds(partial(read, folder)))
            times["cached"].append(seconds(partial(read, folder)))
        others = [seconds(partial(run_peer, box, peer, folder)) for peer in list(PEERS)[1:]]
    ours, theirs, cached = (median(times[key]) for key in ("ours", "pdftotext", "cached"))
    cells = [f"{taken:.2f} s" for taken in (ours, theirs, *others, cached)]
    row(name, *cells, f"{ours / theirs:.2f}")


def score(documents: dict[str, Document]) -> tuple[str, str]:
    """Count the true quotes that verify as visible text, and the false or hidden ones that do."""
    outcomes = defaultdict[bool, list[bool]](list)
    for name, (_, quotes) in SAMPLES.items():
        for quote, location in quotes.items():
            # A quote in our own notation would be unfair to the others.
            if not set(quote) & set("^²☐"):
                place = place_of(quote, documents[name])
                is_true = location is not None and "hidden" not in location
                outcomes[is_true].append(bool(place) and "hidden" not in place.location)
    true, false = (f"{sum(outcomes[key])} of {len(outcomes[key])}" for key in (True, False))
    return true, false


def compare_results(folder: Path) -> None:
    folder.mkdir()
    for name, (content, _) in SAMPLES.items():
        (folder / f"{name}.pdf").write_bytes(content)
    row("Reader", "true quotes", "false quotes")
    documents = {}
    read(folder, lambda path, result: documents.update({path.stem: result.load()}))
    row("lockedroom", *score(documents))
    with peers_on(folder) as box:
        for peer in PEERS:
            run_peer(box, peer, folder)
            for name in SAMPLES:
                text = box.run(f"cat '/tmp/{name}.pdf.txt'").stdout
                documents[name] = Document(parts=[Part(location="page 1", page=1, text=text)])
            row(peer, *score(documents))


def main() -> None:
    # The cache is emptied here, so it must not be the user's.
    with tempfile.TemporaryDirectory() as top, patch.dict(os.environ, XDG_CACHE_HOME=top):
        cases = {
            "1,000 of one page": generate(Path(top, "short"), 1000, 1),
            "20 of 100 pages": generate(Path(top, "long"), 20, 100),
        }
        for real in filter(None, os.environ.get("LOCKEDROOM_BENCH_PDFS", "").split(os.pathsep)):
            cases[Path(real).name] = Path(real)
        time.sleep(SETTLED_AFTER)
        row("PDFs", "lockedroom", *PEERS, "cached", "ratio")
        for name, folder in cases.items():
            measure(name, folder)
        compare_results(Path(top, "kinds"))
