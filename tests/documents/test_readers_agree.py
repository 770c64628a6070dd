"""The verifier and the object loader must see the same values in a file."""

import gzip
import io
import sqlite3
from contextlib import closing

import pytest

from lockedroom import verify
from lockedroom.cases import open_case
from lockedroom.cases.parts import find_part, split
from lockedroom.common.settings import SandboxSettings
from lockedroom.documents import workers
from lockedroom.objects.loaders import database, delimited
from tests.support.helpers import write_files, write_zip

STALE, UPDATED = "payment is still overdue", "payment was settled in full"


def is_accepted(case, source, quote):
    verdict = {"answer": "Ada", "evidence": [{"source": source, "quote": quote}]}
    return verify(case, verdict).status == "accepted"


@pytest.mark.parametrize(
    ("text", "fragment"),
    [
        ("name,tags\nAda,x;y\nBo,p;q\nCy,m;n\n", "y"),
        ("name,tags\nAda,x|y\nBo,p|q\nCy,m|n\n", "y"),
        ("name;tags\nAda;x,y\nBo;p,q\nCy;m,n\n", "y"),
        ("sep=^\nname^tags\nAda^x,y\nBo^p,q\nCy^m,n\n", "y"),
    ],
)
def test_a_cell_is_accepted_and_a_fragment_of_one_is_refused(tmp_path, text, fragment):
    case = write_files(tmp_path / "case", {"a.csv": text})
    assert is_accepted(case, "a.csv", "Ada")
    assert not is_accepted(case, "a.csv", fragment)
    (table,) = delimited.load("a.csv", io.StringIO(text))
    assert table.columns["name"] == ["Ada", "Bo", "Cy"]


@pytest.fixture
def files(tmp_path):
    """A database whose last update is only in its write-ahead log."""
    with closing(sqlite3.connect(tmp_path / "live.db")) as connection:
        connection.executescript(f"""
            CREATE TABLE bills (state); INSERT INTO bills VALUES ('{STALE}');
            PRAGMA journal_mode = WAL; UPDATE bills SET state = '{UPDATED}';
        """)
        return {f"a.db{end}": (tmp_path / f"live.db{end}").read_bytes() for end in ("", "-wal")}


@pytest.mark.slow
@pytest.mark.parametrize("form", ["folder", "file", "archive", "compressed"])
def test_an_update_in_the_log_replaces_the_stale_value(tmp_path, monkeypatch, files, form):
    monkeypatch.setattr(workers, "PACKAGES", ["not a package"])
    case, source = tmp_path / "case", "a.db"
    if form == "archive":
        write_zip(case / "box.zip", files)
        source = "box.zip/a.db"
    elif form == "compressed":
        write_files(case, {f"{name}.gz": gzip.compress(data) for name, data in files.items()})
        source = "a.db.gz"
    else:
        write_files(case, files)
    if form == "file":
        case /= "a.db"
    assert is_accepted(case, source, UPDATED)
    assert not is_accepted(case, source, STALE)


@pytest.mark.slow
def test_text_that_was_cached_without_the_log_is_not_reused(tmp_path, files):
    case = write_files(tmp_path / "case", {"a.db": files["a.db"]})
    assert is_accepted(case, "a.db", STALE)
    assert not is_accepted(write_files(case, files), "a.db", STALE)


def test_objects_and_a_reviews_rows_take_the_log(tmp_path, files):
    folder = write_files(tmp_path / "case", files | {"notes": "x", "notes-wal": "y"})
    assert database.load("a.db", folder / "a.db")[0].columns == {"state": [UPDATED]}
    with open_case(folder, SandboxSettings()) as case:
        assert sorted(part.path for part in split(case, str)) == ["a.db", "notes", "notes-wal"]
        assert sorted(find_part(case, "a.db").files) == ["a.db", "a.db-wal"]
