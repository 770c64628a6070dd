"""The host's search against `grep -ri`, and the size of the judge's request. All is generated."""

import os
import random
import subprocess
import tempfile
import textwrap
from pathlib import Path
from statistics import median
from unittest.mock import patch

from benchmarks.documents import WORDS, generate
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


def contract(seed: int) -> str:
    """Sixty clauses of three sentences of 30 words. Every twelfth has a term that is sought."""
    choose, clauses = random.Random(seed).choices, []
    for number in range(1, 61):
        sentences = (" ".join(choose(WORDS, k=30)).capitalize() + "." for _ in range(3))
        heading = f"{number}. {'Terms' if number % 12 else 'Indemnification'}"
        clauses.append(f"{heading}\n{textwrap.fill(' '.join(sentences), 90)}")
    return "\n\n".join(clauses)


def measure_requests() -> None:
    settings, names = SandboxSettings(), [f"{n}.txt" for n in range(11)]
    with tempfile.TemporaryDirectory() as top:
        for seed, name in enumerate(names):
            Path(top, name).write_text(contract(seed))
        with open_case(Path(top), settings) as case, open_sources(case, settings) as sources:
            sizes = [request_tokens(sources, name, TERMS) for name in names]
    row("The judge's request, in tokens", median(sizes))


def main() -> None:
    settings = SandboxSettings()
    with tempfile.TemporaryDirectory() as top, patch.dict(os.environ, XDG_CACHE_HOME=top):
        folder = generate(Path(top, "case"), 1000, 1)
        with open_case(folder, settings) as case, open_sources(case, settings) as sources:
            row("Terms", "lockedroom", "grep -ri", "ratio")
            compare_with_grep(sources, TERMS)
            compare_with_grep(sources, ["supplier"])
    measure_requests()
