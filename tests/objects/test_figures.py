"""Order, sums and strings that stand for numbers, on files as they are loaded."""

import json
import sqlite3
from contextlib import closing

import pytest

from lockedroom.objects import ObjectError, Operators
from lockedroom.objects.tools.toolbox import describe_objects

ROWS = [
    ("ann", "20.00", "25.03.2024"),
    ("bo", "1000", "01.04.2023"),
    ("ann", "0.10", "02.01.2025"),
    ("cy", "n/a", ""),
    ("ann", "0.20", "13.06.2024"),
    ("bo", "", "14.06.2024"),
]
RECORDS = [dict(zip(("payee", "amount", "day"), row, strict=True)) for row in ROWS]


@pytest.fixture
def ask(load):
    return lambda files: Operators(load(files), 30_000)


@pytest.fixture(params=["csv", "json", "jsonl", "sqlite"])
def ops(request, ask, tmp_path):
    if request.param == "sqlite":
        (folder := tmp_path / "database").mkdir()
        with closing(sqlite3.connect(folder / "pay.db")) as database, database:
            database.execute("CREATE TABLE pay (payee TEXT, amount TEXT, day TEXT)")
            database.executemany("INSERT INTO pay VALUES (?, ?, ?)", ROWS)
        return ask(folder)
    texts = {
        "csv": "\n".join(map(",".join, [RECORDS[0], *ROWS])),
        "json": json.dumps(RECORDS),
        "jsonl": "\n".join(map(json.dumps, RECORDS)),
    }
    return ask({f"pay.{request.param}": texts[request.param]})


def test_every_format_compares_by_value(ops):
    assert ops.list("pay", {"amount": {"$gt": 100}})["ids"] == ["pay:2"]
    assert ops.list("pay", {"amount": 20})["ids"] == ["pay:1"]
    assert ops.list("pay", {"day": {"$gte": "2024-06-14"}})["ids"] == ["pay:3", "pay:6"]


def test_whole_set_has_exact_figures(ops):
    assert ops.group("pay", sum="amount") == {
        "sum": 1020.3,
        "skipped": {"sum": {"missing": 1, "notNumbers": 1}},
        "count": 6,
    }
    assert ops.group(["pay:3", "pay:5"], sum="amount")["sum"] == 0.3
    found = ops.group("pay", min="day", max="amount")
    assert (found["min"], found["max"]) == ("2023-04-01", 1000)


def test_groups_go_by_their_sums(ops):
    groups = ops.group("pay", "payee", sum="amount", order_by="sum")["groups"]
    assert [(g["value"], g["sum"]) for g in groups] == [("bo", 1000), ("ann", 20.3), ("cy", None)]


def test_order_and_limit(ops):
    top = ops.list("pay", order_by="amount", descending=True, limit=2, fields=["payee"])
    assert [each["fields"] for each in top["objects"]] == [{"payee": "bo"}, {"payee": "ann"}]
    assert (top["total"], top["matched"], top["unordered"]) == (2, 6, 2)
    assert ops.list("pay", order_by="amount")["ids"] == [f"pay:{n}" for n in (3, 5, 1, 2, 4, 6)]
    assert ops.list("pay", order_by="payee", limit=1)["tiesLeftOut"] == 2
    assert ops.group(ops.list("pay", limit=1)["handle"], sum="amount")["sum"] == 20


def test_only_a_small_set_comes_with_fields(ask):
    ops = ask({"t.json": json.dumps([{"n": n, "text": "x" * 9000 * (n == 0)} for n in range(20)])})
    assert ops.list("t", {"n": 3})["objects"] == [ops.get("t:4")]
    assert "objects" not in ops.list("t", {"n": {"$gt": 0}})
    assert "objects" not in ops.list("t", {"n": 0})


def test_strings_stay_as_written(load):
    store = load({"pay.json": json.dumps(RECORDS)})
    ops = Operators(store, 30_000)
    assert ops.get("pay:1")["fields"] == RECORDS[0]
    assert ops.list("pay", {"amount": "20.00", "day": "25.03.2024"})["ids"] == ["pay:1"]
    assert ops.list("pay", {"amount": {"$gte": "1000"}})["ids"] == ["pay:2"]
    assert ops.grep("pay", r"^0\.10")["ids"] == ["pay:3"]
    assert ops.group("pay", "amount")["groups"][0]["value"] == "20.00"
    assert "amount (text, compared as number or text)" in describe_objects(store)


def test_identifiers_still_join(ask):
    ops = ask(
        {
            "a.json": '[{"id": "7"}, {"id": "12"}]',
            "codes.json": '[{"id": "007"}, {"id": "12"}]',
            "numbers.csv": "id,name\n7,x\n8,y\n",
        }
    )
    assert ops.join("a", "codes", "id")["ids"] == ["codes:12"]
    assert ops.join("a", "numbers", "id")["ids"] == ["numbers:7"]


def test_strings_inside_arrays(ask):
    orders = [{"items": [{"price": "20.00"}, {"price": "5"}]}, {"items": [{"price": "1000"}]}]
    ops = ask({"orders.json": json.dumps(orders)})
    assert ops.list("orders", {"items.price": {"$gt": 100}})["ids"] == ["orders:2"]
    assert ops.group("orders", sum="items.price")["sum"] == 1025


@pytest.mark.parametrize("cells", [["$5", "$20"], ["1", "2", "3", "soon"], ["01/02/2024"]])
def test_json_has_the_warnings_of_a_csv(load, cells):
    as_csv = load({"t.csv": "\n".join(["k,x", *(f"a,{cell}" for cell in cells)])})
    as_json = load({"t.json": json.dumps([{"k": "a", "x": cell} for cell in cells])})
    assert [p.message for p in as_json.problems] == [p.message for p in as_csv.problems] != []
    ops = Operators(as_json, 30_000)
    assert "alphabet" in ops.list("t", {"x": {"$gt": "1"}})["note"]
    with pytest.raises(ObjectError, match="keep it as text"):
        ops.group("t", max="x")


def test_mixed_column_is_summed_without_its_words_but_never_by_a_guess(ask):
    ops = ask({"t.csv": "k;x;y\na;5;1.234\nb;20;2.500\nc;7;3.000\nd;soon;4.000\n"})
    assert ops.group(ops.list("t", {"x": {"$ne": "soon"}})["handle"], sum="x")["sum"] == 32
    with pytest.raises(ObjectError, match="cannot be summed"):
        ops.group("t", sum="y")


@pytest.mark.parametrize(("width", "unloaded"), [(2000, []), (2001, ["t.csv"]), (19000, ["t.csv"])])
def test_csv_has_at_most_2000_columns(load, width, unloaded):
    header = ",".join(f"c{n}" for n in range(width))
    assert load({"t.csv": f"{header}\n{','.join('1' * width)}\n"}).unloaded == unloaded


def test_maximum_of_text_says_that_it_goes_by_the_alphabet(ask):
    ops = ask({"t.csv": "day,month\nSep 1 2009,Sep\nMar 1 2010,Mar\n"})
    assert ops.group("t", max="day") == {"max": "2010-03-01", "count": 2}
    assert "alphabet" in ops.group("t", max="month")["note"]
    assert "alphabet" in ops.list("t", order_by="month")["note"]
