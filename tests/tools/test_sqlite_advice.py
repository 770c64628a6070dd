import sqlite3
from contextlib import closing

import pytest

from lockedroom import Sandbox


@pytest.mark.slow
def test_advice_on_sqlite_reads_what_is_still_in_the_log(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        database.executescript(
            "CREATE TABLE t AS SELECT 'stale' AS v;"
            "PRAGMA journal_mode = WAL; UPDATE t SET v = 'fresh';"
        )
        with Sandbox(tmp_path) as box:
            advice = box.tools[0]["function"]["description"]
            box.run("cp a.db a.db-wal /tmp")
            code = "import sqlite3; print(*sqlite3.connect('/tmp/a.db').execute('SELECT v FROM t'))"
            assert box.exec(["python3", "-c", code]).stdout == b"('fresh',)\n"
    assert "copy it and its -wal file" in advice
    assert "immutable" not in advice
