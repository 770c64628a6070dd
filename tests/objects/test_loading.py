import json
import sqlite3
from contextlib import closing, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lockedroom import InputError
from lockedroom.objects import ObjectError, Operators
from lockedroom.objects.loaders import table
from lockedroom.objects.loaders.cells import typed
from lockedroom.objects.loaders.table import Ambiguous
from lockedroom.objects.tools.toolbox import describe_objects
from tests.support.helpers import SAVED_AS, cli, write_files

CLEAN = (
    'code,name,price,day,paid\n007,"Roy, Renée",1234.5,2024-02-01,true\n010,Bo,7,2024-03-25,false\n'
)
OBJECTS = {
    "t:1": {
        "code": "007",
        "name": "Roy, Renée",
        "price": 1234.5,
        "day": "2024-02-01",
        "paid": True,
    },
    "t:2": {"code": "010", "name": "Bo", "price": 7, "day": "2024-03-25", "paid": False},
}
EUROPEAN = (
    "code;name;price;day;paid\n007;Roy, Renée;1.234,5;01.02.2024;TRUE\n010;Bo;7;25.03.2024;FALSE\n"
)
TABLES = {
    **{name: save(CLEAN) for name, save in SAVED_AS.items()},
    "semicolons and decimal commas": EUROPEAN,
    "declared separator": "sep=;\n" + EUROPEAN,
    "tabs": EUROPEAN.replace(";", "\t"),
    "title and empty rows": "Sales, 2024;;;;\n;;;;\n"
    + EUROPEAN.replace("TRUE\n", "TRUE\n\n;;;;\n"),
    "bare title": "Sales\n\n" + CLEAN,
    "wide title": "Sales,2024,EUR\n\n" + CLEAN,
    "spare columns": CLEAN.replace("\n", ",,\n"),
    "spaces": CLEAN.replace(",Bo,7,", ", Bo , 7 ,"),
    "american": CLEAN.replace("1234.5", '"1,234.50"')
    .replace("2024-02-01", "2/1/2024")
    .replace("2024-03-25", "3/25/2024"),
}


def objects(store):
    return {
        c.id_of(row): c.fields_of(row)
        for c in store.collections.values()
        for row in range(len(c.keys))
    }


@pytest.mark.parametrize("content", TABLES.values(), ids=TABLES)
def test_table_gives_the_same_objects_however_it_was_saved(load, content):
    assert objects(load({"t.csv": content})) == OBJECTS


@pytest.mark.parametrize(
    ("content", "cell", "doubt"),
    [
        ("a;b\n1.234;x\n", "1.234", "1.234 or 1234"),
        ("a,b\n01/02/2024,x\n", "01/02/2024", "2024-02-01 or 2024-01-02"),
        ("a,b\n25-Mar-24,x\n", "25-Mar-24", "centuries"),
        ("a,b\n3/25/24 9:00,x\n", "3/25/24 9:00", "centuries"),
        ("a\n25/03/2024\n26/03/2024\n31/02/2024\n", "25/03/2024", "'31/02/2024'"),
        ("a\n25/03/2024\n26/03/2024\nlater\n", "25/03/2024", "'later'"),
        ("a\n25/03/2024\nunknown\n", "2024-03-25", "'unknown'"),
    ],
)
def test_ambiguity_is_named_and_not_guessed(load, content, cell, doubt):
    store = load({"t.csv": content})
    assert objects(store)["t:1"]["a"] == cell and doubt in store.problems[0].message
    assert "a (text: $gt and $lt go by the alphabet" in describe_objects(store)


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("name;sum (net, EUR)\nAnn;1,5\nBo;2,5\n", {"name": "Ann", "sum (net, EUR)": 1.5}),
        ("price\n1,5\n2,75\n", {"price": 1.5}),
        ("Guests\n\nname\nAnn\nBo\n", {"name": "Ann"}),
        ("ip,kg\n192.168.100.200,1.250\n", {"ip": "192.168.100.200", "kg": 1.25}),
        ("phone,at\n612 345 678,9:15\n", {"phone": "612 345 678", "at": "09:15"}),
        ("phone,x\n555-0180,a\n", {"phone": "555-0180", "x": "a"}),
        ("part,x\n1.10,a\n1.1,b\n", {"part": "1.10", "x": "a"}),
        ("a,b\n9:30 PM,2024-03-25 9:05\n", {"a": "21:30", "b": "2024-03-25 09:05"}),
        ("a,b\n12:10am,3/25/2024 1:00:09 PM\n", {"a": "00:10", "b": "2024-03-25 13:00:09"}),
        (
            "a,b,c,d\n.5,+5,+44,+4412345678\n1,-2,+1,7\n",
            {"a": 0.5, "b": 5, "c": "+44", "d": "+4412345678"},
        ),
        (",amount\n0,5\n1,6\n", {"column 1": 0, "amount": 5}),
        (",Sales\nname,sum\nAda,3\n", {"name": "Ada", "sum": 3}),
        ("a,b,c,\n\nA,B,C,D\nE,F,G,\n", {"a": "A", "b": "B", "c": "C", "column 4": "D"}),
        ('"a\tb",c\n"1\t2",3\n', {"a\tb": "1\t2", "c": 3}),
        ('a\tb\n"say ""x"""\t1\n', {"a": 'say "x"', "b": 1}),
    ],
)
def test_what_only_looks_like_a_separator_or_a_number(load, content, first):
    assert objects(load({"t.csv": content}))["t:1"] == first


def test_placeholder_leaves_the_numbers_around_it_numbers(load):
    operators = Operators(load({"t.csv": "n\n9\n100\nn/a\n"}), 30_000)
    assert operators.list("t", {"n": {"$gt": 20}})["ids"] == ["t:2"]
    assert operators.list("t", {"n": "n/a"})["ids"] == ["t:3"]
    with pytest.raises(ObjectError, match="Compare with a number"):
        operators.list("t", {"n": "9"})


def test_join_on_dates_that_stayed_as_written_says_so(load):
    store = load({"a.csv": "d\n3/25/2024\n", "b.csv": "d\n3/25/2024\n3/26/2024\nsoon\n"})
    assert "may not match" in Operators(store, 30_000).join("a", "b", "d")["note"]


def test_tsv_with_and_without_quoting(load):
    assert objects(load({"t.tsv": 'a\tb\n"Tis\t1\nso"\t2\n'}))["t:1"] == {"a": '"Tis', "b": 1}
    quoted = '"a"\t"b"\n' + '"1"\t"x"\n' * 198 + '"2"\t"two\nlines"\n'
    assert objects(load({"t.tsv": quoted}))["t:199"] == {"a": 2, "b": "two\nlines"}


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-05 10:00:00,123"],
        ["1/25/2024 10:00:00.123"],
        ["9:30", "23:15", "105:20"],
        ["3 Apt 12", "4 Apt 14"],
    ],
)
def test_uniform_column_is_no_fault(load, cells):
    assert load({"t.csv": "a;b\n" + "".join(f"{cell};x\n" for cell in cells)}).problems == []


@pytest.mark.parametrize(
    ("header", "doubts"), [("Ann,31", 1), ("Ann,2024-03-25", 1), ("who,2024", 0)]
)
def test_header_that_looks_like_a_record_is_questioned(load, header, doubts):
    problems = load({"t.csv": f"{header}\nBo,7\n"}).problems
    assert ["Is line 1 the header?" in problem.message for problem in problems] == [True] * doubts


def test_nested_objects_and_arrays_of_them_can_be_asked_for(load):
    records = [
        {"id": 1.0, "at": {"town": "Ely"}, "bags": [{"kg": 3}, {"kg": 30}]},
        {"id": 2.0, "at": None, "bags": [{"kg": 4}]},
        {"id": 3.0, "a.b": 1, "a": {"b": 2}},
    ]
    operators = Operators(load({"j.json": json.dumps(records)}), 30_000)
    assert operators.list("j", {"at": {"$exists": False}})["ids"] == ["j:3"]
    assert operators.get("j:1", ["at"])["fields"] == {"at": {"town": "Ely"}}
    assert operators.group("j", "at")["total"] == 3
    assert operators.list("j", {"bags.kg": {"$gt": 9}})["ids"] == ["j:1"]
    assert operators.list("j", {"at.town": {"$regex": "^e", "$options": "i"}})["ids"] == ["j:1"]
    assert operators.get("j:3")["fields"] == {"id": 3, "a.b": 1, "a.b~": 2}
    assert "name them in `fields`" in operators.grep("j", "99")["note"]


@pytest.mark.slow
def test_compound_foreign_key_and_codes_as_keys(load, tmp_path):
    manifest = '[objects.calls]\nrelations = { who = "people" }'
    files = {"case.toml": manifest, "people.csv": "id\n007\n12\n", "calls.csv": "who\n12\n"}
    folder = write_files(tmp_path / "db", files)
    with closing(sqlite3.connect(folder / "a.db")) as database:
        database.executescript("""
            CREATE TABLE p (a, b, PRIMARY KEY (a, b));
            CREATE TABLE c (x, y, FOREIGN KEY (x, y) REFERENCES p);
            INSERT INTO p VALUES (1, 1), (2, 2);
            INSERT INTO c VALUES (1, 2), (2, 2);
        """)
    operators = Operators(load(folder), 30_000)
    assert operators.join("c", "p", "x")["ids"] == ["p:2,2"]
    assert operators.join("calls", "people", "who")["ids"] == ["people:12"]
    assert "1 dangling reference in c.x+y -> p.a+b" in cli("check", folder).stdout


@given(
    st.lists(
        st.text("0159-.,( )", min_size=1, max_size=9).filter(str.strip), min_size=1, max_size=3
    )
)
def test_no_number_is_made_of_a_cell_with_a_mark_in_its_middle(cells):
    with suppress(Ambiguous):
        for cell, value in typed({cell.strip() for cell in cells}, ".").items():
            assert isinstance(value, str) or not set(cell[1:-1]) & set("-()")


def test_accountants_forms(load):
    store = load(
        {"t.csv": "a,b,c\n(3.25),31 Jan 2024,$5\n4-,1 Feb 2024,$6\nTotal,1 Feb 2024,$11\n"}
    )
    assert ["$11" in store.problems[-1].message, "a total" in store.problems[0].message] == [
        True
    ] * 2
    loaded = objects(load({"t.csv": "a,b\n(3.25),31 Jan 2024\n4-,1 Feb 2024\n"}))
    assert list(loaded.values()) == [{"a": -3.25, "b": "2024-01-31"}, {"a": -4, "b": "2024-02-01"}]


def test_missing_null_and_empty_stay_distinct(load):
    records = [
        {"id": "a", "x": None},
        {"id": "b", "x": ""},
        {"id": "c", "n": {"deep": [1, {"k": True}]}},
    ]
    loaded = objects(load({"j.json": json.dumps(records), "t.csv": "a,b\n1,\n2\n3,4\n"}))
    assert [loaded[f"j:{key}"].get("x", "missing") for key in "abc"] == [None, "", "missing"]
    assert loaded["j:c"]["n.deep"] == [1, {"k": True}]
    assert [loaded[f"t:{n}"].get("b", "missing") for n in (1, 2, 3)] == ["", "missing", 4]


def test_names_that_collide_become_paths(load):
    store = load(
        {
            "a/t.csv": "x\n1",
            "b/t.csv": "x\n1",
            "w.json": '{"n": 1, "cars": [{}]}',
            "u.jsonl": "{}",
            "u/d.md": "",
        }
    )
    assert list(store.collections) == ["a/t.csv", "b/t.csv", "cars", "u.jsonl", "u/", "w"]


def test_document(load):
    text = "---\ntime: 9:15\nroom: 007\nage: 40\ntags: [a, no]\n---\n"
    text += "# Title\nSee [it](../b%20c.md#top).\n"
    store = load({"n/a.md": text, "b c.md": "plain"})
    front = {"time": "9:15", "room": "007", "age": 40, "tags": ["a", "no"]}
    own = {"title": "Title", "path": "n/a.md", "body": text[text.index("#") :], "links": ["b c.md"]}
    assert objects(store)["n/a.md"] == front | own
    assert list(map(str, store.relations)) == ["n.links -> documents.path"]


def test_markdown_title_and_links_come_from_its_prose(load):
    text = "```\n# comment [x](no.md)\n```\nTitle\n=====\n[1]: b.md\n[Ann]: Hello. I left.\n"
    loaded = objects(load({"a.md": text}))["a.md"]
    assert (loaded["title"], loaded["links"]) == ("Title", ["b.md"])


@pytest.mark.parametrize(
    ("front", "reason"), [("a: &a [x]\nb: [*a, *a]", "alias"), ("a: b: c", "not valid YAML")]
)
def test_bad_front_matter_does_not_lose_the_document(load, front, reason):
    store = load({"a.md": f"---\n{front}\n---\nWords"})
    assert objects(store)["a.md"]["body"].endswith("Words") and reason in store.problems[0].message


@pytest.mark.parametrize(
    "before",
    ["Notes\n~~~~~", "```npm i``` first", "````\n```\n````", "[i]: data:" + "a/b" * 99_999 + " "],
    ids=lambda text: text[:8],
)
def test_what_only_looks_like_a_fence_or_a_link(load, before):
    assert objects(load({"a.md": f"{before}\n[x](b.md)\n"}))["a.md"]["links"] == ["b.md"]


def test_database_is_read_whole_and_left_untouched(load, tmp_path):
    folder = write_files(tmp_path / "db", {f"pad/{n}": "" for n in range(1001)})
    with closing(sqlite3.connect(folder / "a?b.db", isolation_level=None)) as database:
        database.executescript("""
            PRAGMA journal_mode = WAL;
            CREATE TABLE "peo""ple" (no INTEGER PRIMARY KEY, photo, huge AS (zeroblob(9e8)));
            CREATE TABLE cars (owner REFERENCES "PEO""PLE");
            CREATE VIEW endless AS
                WITH RECURSIVE n(x) AS (VALUES (1) UNION SELECT x + 1 FROM n) SELECT * FROM n;
            INSERT INTO cars VALUES (7), (NULL);
        """)
        before = {path: path.read_bytes() for path in folder.glob("a*")}
        store = load(folder)
        assert {path: path.read_bytes() for path in folder.glob("a*")} == before
    assert [objects(store)[f"cars:{n}"] for n in (1, 2)] == [{"owner": 7}, {"owner": None}]
    assert list(map(str, store.relations)) == ['cars.owner -> peo"ple.no']
    assert "endless" in store.problems[0].message and "computed" in store.problems[1].message


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.csv", 'a,b\n1,2\n"3,4\n', "line 3"),
        ("a.csv", "a,b\n1,2\n1,2\n1,2,3\n", "line 4 has 3 cells"),
        ("a.csv", "a,a\n1,2\n", "two columns"),
        ("a.json", "{", "not valid JSON"),
        ("a.json", "[" * 100_000, "too deeply"),
        ("a.jsonl", "{}\n{", "line 2"),
        ("a.db", b"SQLite format 3\0" + bytes(200), "SQLite cannot"),
        ("a.png", b"\x89PNG\r\n\x1a\n", "binary"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_file_that_cannot_be_loaded_is_reported(load, name, content, reason):
    store = load({name: content, "ok.txt": "fine"})
    assert [(p.file, reason in p.message) for p in store.problems] == [(name, True)]
    assert list(objects(store)) == ["ok.txt"]


def test_past_the_stated_size_is_refused(load, monkeypatch):
    monkeypatch.setattr(table, "MAX_OBJECTS", 3)
    with pytest.raises(InputError, match="more than 3 objects"):
        load({"a.csv": "x\n1\n2\n", "b.jsonl": "{}\n{}\n"})


@pytest.mark.slow
@pytest.mark.parametrize("case", ["thornwood", "bookshop", "halcyon"])
def test_bundled_cases_pass_the_check(case):
    assert cli("check", case).returncode == 0


@pytest.mark.slow
def test_check_finds_each_kind_of_fault(tmp_path):
    manifest = 'answer = "Ada Roy"\n[objects.cars]\nkey = "plat"\n'
    manifest += 'relations = { owner = "people" }\n[objects.boats]'
    files = {
        "case.toml": manifest,
        "people.csv": "id,age\na,1\na,2\nb,n/a\n",
        "cars.json": '[{"plate": 1, "owner": "a"}, {"plate": "x", "owner": "z"}]',
        "note.md": "[x](gone.md)\nThe murderer is **Ada  Roy**.",
    }
    done = cli("check", write_files(tmp_path / "c", files))
    faults = [
        "duplicate id",
        'cars:2 has "z"',
        "gone.md",
        "people.age is of mixed",
        "cars.plate is of mixed",
    ]
    faults += ["Did you mean plate", "collection boats", "exposed on line 2"]
    assert done.returncode == 1 and [fault for fault in faults if fault not in done.stdout] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "fault"),
    [
        ({"a.md": "## The killer\n\nAda Roy\n"}, "exposed on line 3"),
        ({"a.json": '{"culprit": {\n  "name": "Ada Roy"}}'}, "exposed on line 2"),
        ({"solution/a.txt": "Ada Roy"}, "exposed on line 1"),
        ({"d/a.md": "", "case.toml": '[objects.d]\nkey = "title"'}, "can have no key"),
    ],
)
def test_check_finds(tmp_path, files, fault):
    folder = write_files(tmp_path / "c", {"case.toml": 'answer = "Ada Roy"'} | files)
    assert fault in cli("check", folder).stdout
