"""The host's searches, and what the judge is shown around a passage."""

import gzip
from contextlib import contextmanager

import pytest

from lockedroom.cases import open_case
from lockedroom.common.settings import SandboxSettings
from lockedroom.documents import text_files
from lockedroom.documents.collecting import open_sources
from lockedroom.documents.document import Document, Part
from lockedroom.documents.document_views import views_of_document
from lockedroom.documents.views import Source
from lockedroom.records.findings import Search
from lockedroom.runtime.reads import Reads
from lockedroom.verdicts.citations import CitationChecker
from lockedroom.verdicts.encoded_files import not_read_as_text
from lockedroom.verdicts.quotes import QuoteFinder
from lockedroom.verdicts.searches import run_searches
from tests.support.documents import pdf, zipped
from tests.support.helpers import write_files


@contextmanager
def opened(folder, files, **options):
    settings = SandboxSettings(**options)
    with (
        open_case(write_files(folder, files), settings) as case,
        open_sources(case, settings) as sources,
    ):
        yield sources


def search(sources, *terms, within=None, deadline=float("inf")):
    return run_searches(sources, [Search(terms=list(terms), within=within)], deadline)[0]


@pytest.mark.parametrize(
    ("term", "content", "hits"),
    [
        ("renee's office", "RENÉE\u2019S\n  o\ufb03ce", 1),
        ("liability", "nonlia-\n  bility", 1),
        ("liability", "a liability".encode("utf-16"), 1),
        ("noncompete", "a non compete", 1),
        ("café", "caf&eacute; caf\\u00e9 caf=C3=A9", 3),
        ("liability", "lia=\nbility", 1),
        ("§", "see § 4", 1),
        ("NDA", "and a", 0),
    ],
)
def test_term_is_found_however_it_is_written(tmp_path, term, content, hits):
    with opened(tmp_path, {"a.txt": content}) as sources:
        found = search(sources, term)
    assert (found.hits, bool(found.passages), found.unread) == (hits, hits > 0, [])


def test_scope_and_unread_files(tmp_path):
    files = {
        "a/b.gz": gzip.compress(b"rent"),
        "c.zip": zipped({"d.txt": "rent"}),
        "e": b"\0\1\2" * 9,
    }
    with opened(tmp_path, files) as sources:
        found = search(sources, "rent")
        assert (found.hits, found.files, found.unread) == (2, 2, ["e"])
        for within in ("a", "/case-files/c.zip", "/case-text/a/b.gz.txt", "**/*.GZ"):
            found = search(sources, "rent", within=within)
            assert (found.hits, found.unread) == (1, [])
        assert "no file" in search(sources, "rent", within="z").reason
        assert "empty" in search(sources, " ").reason
        assert "deadline" in search(sources, "rent", deadline=0).reason
    with opened(tmp_path, files, extract=False) as sources:
        assert sorted(search(sources, "rent").unread) == sorted(files)


def test_hits_are_counted_once_across_blocks_and_rare_terms_come_first(tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "BLOCK", 10_000)
    text = "".join(f"é {n} late\nfee\n" for n in range(5000)) + "waiver"
    with opened(tmp_path, {"a.txt": text}) as sources:
        found = search(sources, "late fee", "waiver")
    assert (found.hits, found.passages[0].location) == (5001, "line 10001")
    assert "waiver" in found.passages[0].excerpt and 1 < len(found.passages) <= 12


@pytest.mark.slow
def test_phrase_across_pages(tmp_path):
    with opened(
        tmp_path, {"a.pdf": pdf(["The limitation of lia-"], ["bility is void."])}
    ) as sources:
        assert [hit.page for hit in search(sources, "limitation of liability").passages] == [1]
        assert search(sources, "page").hits == 0


@pytest.mark.parametrize(
    ("name", "command", "is_blind"),
    [
        ("a.pdf", "grep -c x a.pdf", True),
        ("a.pdf", "zgrep -c x a.pdf", True),
        ("a.txt", "grep -c x a.txt", True),
        ("a.txt", "iconv -f utf-16 a.txt | grep -c x", False),
        ("a.gz", "grep -c zcat a.gz", True),
        ("a.gz", "zgrep -c x a.gz", False),
    ],
)
def test_command_that_reads_bytes_is_told_apart(tmp_path, name, command, is_blind):
    files = {"a.pdf": pdf(["x"]), "a.txt": "x y".encode("utf-16"), "a.gz": gzip.compress(b"x")}
    with open_case(write_files(tmp_path, files), SandboxSettings()) as case:
        for reads in (Reads({f"/case-files/{name}"}), None):
            assert (name in not_read_as_text(case, command, reads)) == is_blind


@pytest.mark.parametrize(
    ("name", "top", "needed"),
    [
        ("a.csv", "who,owed\n", ["who", "owed"]),
        ("a.txt", "Hello there.\n" * 99 + "7.2 Bans\nIt may not:\n", ["7.2 Bans", "may not:"]),
        ("a.txt", "Hello there.\n" * 99 + "From: Ada\nDate: 1 May\n", ["Ada", "1 May"]),
        ("a.txt", "Hello there.\n" * 99 + "(in millions)\n2021   2022\n", ["millions", "2022"]),
    ],
)
def test_surroundings_give_a_passage_its_meaning(tmp_path, name, top, needed):
    text = top + "Bo,1.\n" * 500 + "Carol Smith,77.\nDan,2.\n"
    with opened(tmp_path, {name: text}) as sources:
        shown = str(CitationChecker(sources).check(name, "Carol Smith").surroundings)
    assert all(each in shown for each in [*needed, "Dan"]) and "Carol" not in shown


def test_row_of_a_later_sheet_comes_with_that_sheets_header():
    rows = [(n, [("A", f"Client {n}"), ("B", "5")]) for n in range(2, 400)]
    parts = [
        Part(kind="sheet", location=name, rows=[(1, [("A", "Who"), ("B", name)]), *body])
        for name, body in (("Paid", rows[:99]), ("Owed", rows[99:]))
    ]
    source = Source("a", "a", views_of_document(Document(parts=parts), is_mail=False))
    found = QuoteFinder().find("Client 300", source)
    assert "Who | Owed" in found.surroundings["lines_further_above"]
