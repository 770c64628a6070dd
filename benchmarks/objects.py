"""The operators against the same queries in an in-memory SQLite, with no indexes on either side."""

import csv
import random
import sqlite3
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

from benchmarks.measuring import row, seconds, seconds_and_growth
from lockedroom.cases import open_case
from lockedroom.common.settings import SandboxSettings
from lockedroom.objects import Operators, load_objects

QUERIES = {
    "list, equal": (
        lambda o: o.list("calls", {"tower": "t7"}),
        "SELECT id FROM calls WHERE tower = 't7'",
    ),
    "list, range": (
        lambda o: o.list("calls", {"seconds": {"$gt": 100, "$lt": 200}}),
        "SELECT id FROM calls WHERE seconds > 100 AND seconds < 200",
    ),
    "group": (
        lambda o: o.group("calls", "tower"),
        "SELECT tower, count(*) FROM calls GROUP BY tower",
    ),
    "join": (
        lambda o: o.join(o.list("people", {"city": "c3"})["handle"], "calls", {"id": "caller"}),
        "SELECT id FROM calls WHERE caller IN (SELECT id FROM people WHERE city = 'c3')",
    ),
}


def main() -> None:
    for size in (100_000, 1_000_000):
        # A new process each time, so that memory freed by one does not flatter the next.
        with ProcessPoolExecutor(1) as pool, tempfile.TemporaryDirectory() as folder:
            pool.submit(measure, Path(folder), size).result()


def measure(folder: Path, size: int) -> None:
    database = write_tables(folder, size)
    spaces = []
    with open_case(folder, SandboxSettings()) as case:
        taken, growth = seconds_and_growth(lambda: spaces.append(load_objects(case)))
    row(f"load {size:,}", f"{taken:.2f} s", f"+{growth:.0f} MB")
    operators = Operators(spaces[0], 30_000)
    gets = [
        seconds(lambda n=n: operators.get(f"calls:{n}")) for n in range(1, size // 2, size // 2000)
    ]
    row("get", f"{median(gets) * 1e6:.0f} µs")
    for name, (ours, sql) in QUERIES.items():
        pairs = [
            (
                seconds(lambda q=ours: q(operators)),
                seconds(lambda q=sql: database.execute(q).fetchall()),
            )
            for _ in range(7)
        ]
        mine, theirs = map(median, zip(*pairs, strict=True))
        row(name, f"{mine * 1000:.0f} ms", f"SQLite {theirs * 1000:.0f} ms", f"{mine / theirs:.1f}")


def write_tables(folder: Path, size: int) -> sqlite3.Connection:
    pick, people = random.Random(0).randrange, size // 10
    tables = {
        "people": ("id,city", ((f"p{n}", f"c{pick(50)}") for n in range(people))),
        "calls": (
            "id,caller,tower,seconds",
            ((n, f"p{pick(people)}", f"t{pick(200)}", pick(3600)) for n in range(size - people)),
        ),
    }
    database = sqlite3.connect(":memory:")
    for name, (header, rows) in tables.items():
        database.execute(f"CREATE TABLE {name} ({header})")
        database.executemany(f"INSERT INTO {name} VALUES (?{', ?' * header.count(',')})", rows)
        with (folder / f"{name}.csv").open("w", newline="") as file:
            file.write(header + "\n")
            csv.writer(file).writerows(database.execute(f"SELECT * FROM {name}"))
    return database
