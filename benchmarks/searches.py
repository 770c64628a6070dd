"""The host's search against `grep -ri`, and the size of the judge's request. PDFs are generated."""

import os
import random
import subprocess
import tempfile
from pathlib import Path
from statistics import median
from unittest.mock import patch

from benchmarks.documents import generate
from benchmarks.measuring import row, seconds
from lockedroom.cases import open_case
from lockedroom.common.settings import SandboxSettings
from lockedroom.documents.catalog import Sources
from lockedroom.documents.collecting import open_sources
from lockedroom.records.findings import Claim, Search
from lockedroom.verdicts.citations import CitationChecker
from lockedroom.verdicts.judge_request import INSTRUCTIONS, Background, write_request
from lockedroom.verdicts.searches import run_searches

ROUNDS = 7
TERMS = ["limitation of liability", "indemnif", "consequential"]
CHARACTERS_IN_A_TOKEN = 4


def search(sources: Sources, terms: list[str], within: str | None = None) -> list[Search]:
    return run_searches(sources, [Search(terms=terms, within=within)], float("inf"))


def compare_with_grep(sources: Sources, terms: list[str]) -> None:
    command = ["grep", "-ri", *(f"-e{term}" for term in terms), str(sources.case.text_root)]
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(seconds(lambda: search(sources, terms)))
        theirs.append(seconds(lambda: subprocess.run(command, capture_output=True, check=False)))
    taken, limit = median(ours), median(theirs)
    row(", ".join(terms), f"{taken:.3f} s", f"{limit:.3f} s", f"{taken / limit:.1f}")


def request_tokens(sources: Sources, name: str, terms: list[str]) -> int:
    """A row of five cells with seven quotes in all, and one "not found" with a search."""
    lines = [line for line in sources.text_files()[name].read_text().split("\n") if len(line) > 50]
    quotes = random.Random(name).sample(lines, 7)
    cited = [CitationChecker(sources).check(name, quote) for quote in quotes]
    question = "What does the agreement say about this matter?"
    claims = [Claim(text=quotes[n], question=question, citations=cited[n::5]) for n in range(5)]
    claims.append(Claim(text="Not found", question=question, searches=search(sources, terms, name)))
    request = write_request([(claim, ()) for claim in claims], Background())
    return len(INSTRUCTIONS + request) // CHARACTERS_IN_A_TOKEN


def main() -> None:
    settings = SandboxSettings()
    with tempfile.TemporaryDirectory() as top, patch.dict(os.environ, XDG_CACHE_HOME=top):
        folder = generate(Path(top, "case"), 1000, 1)
        with open_case(folder, settings) as case, open_sources(case, settings) as sources:
            row("Terms", "lockedroom", "grep -ri", "ratio")
            compare_with_grep(sources, TERMS)
            compare_with_grep(sources, ["supplier"])
            sizes = [request_tokens(sources, f"{n}.pdf", TERMS) for n in range(11)]
            row("The judge's request, in tokens", median(sizes))
