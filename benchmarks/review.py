"""How a review's time and memory grow with its rows. The model is scripted."""

import os
import sys
import tempfile
from collections import deque
from pathlib import Path
from unittest.mock import patch

from benchmarks.measuring import row, seconds_and_peak
from tests.support.documents import pdf
from tests.support.helpers import results, write_files
from tests.support.reviewer import reviewer
from tests.support.scripted import ScriptedModel

# The command, but noting each document that is read in a sandbox, in the file that is named last.
COUNTING = """
import sys
from lockedroom.cli import main
from lockedroom.documents import extraction
log, reader = open(sys.argv.pop(), "a", 1), extraction.FileReader
extraction.FileReader = lambda *given: log.write(given[2] + "\\n") and reader(*given)
main()
"""


def measure(top: Path, rows: int) -> tuple[float, float, int]:
    pages = {f"{n}.pdf": pdf([f"Tenant: Number {n}", f"Rent: USD {n}"]) for n in range(rows)}
    write_files(top, {"questions.txt": "Tenant?\nRent?\nTerm?\nLaw?\n"})
    model = ScriptedModel()
    model.always, model.requests = reviewer, deque(maxlen=1)
    command = ["review", write_files(top / "case", pages), "--questions", top / "questions.txt"]
    command += ["--out", top / "out", *model.flags, top / "extracted"]
    with patch.dict(os.environ, XDG_CACHE_HOME=str(top / "cache")):
        taken, peak = seconds_and_peak([sys.executable, "-c", COUNTING, *command])
    answers = [each["cells"][1]["answer"] for each in results(top / "out")]
    assert answers == [f"USD {n}" for n in range(rows)]
    return taken, peak, len((top / "extracted").read_text().split())


def main() -> None:
    row("one-page PDFs", "time", "peak memory", "extractions")
    measured = []
    for rows in (100, 1000):
        with tempfile.TemporaryDirectory() as top:
            taken, peak, extractions = measure(Path(top), rows)
        row(f"{rows:,}", f"{taken:.1f} s", f"{peak:.0f} MB", f"{extractions:,}")
        measured.append((taken, peak, extractions))
    row("ratio", *(f"{large / small:.2f}" for small, large in zip(*measured, strict=True)))
