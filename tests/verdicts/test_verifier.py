import copy
import gzip
import json
from contextlib import ExitStack

import pytest
from pydantic import BaseModel

from lockedroom import Citation, InputError
from lockedroom.cases import open_case
from lockedroom.common.settings import SandboxSettings
from lockedroom.documents.collecting import open_sources
from lockedroom.records.results import ToolResult
from lockedroom.verdicts.schema import load_schema
from lockedroom.verdicts.tasks import make_task
from lockedroom.verdicts.verifier import Verifier
from tests.support.helpers import SAVED_AS, write_files, write_zip

QUOTE = "Ada kept the key"
ACCUSATION = {
    "verdict": {"murderer": "Ada", "confidence": 90, "motive": "The key."},
    "evidenceChain": [
        {
            "item": "Key",
            "implicates": "Ada",
            "significance": "Access",
            "source": "note.txt",
            "quote": QUOTE,
        }
    ],
    "suspectRankings": [
        {"name": "Bo", "suspicionScore": 10, "alibiStatus": "verified", "motive": None},
        {"name": "Ada", "suspicionScore": 90, "alibiStatus": "broken", "motive": "The key."},
    ],
    "keyDeductions": ["She had it."],
}
CITED = {
    "type": "object",
    "properties": {"source": {"type": "string"}, "quote": {"type": "string"}},
}


@pytest.fixture
def verifier(folder):
    with ExitStack() as stack:

        def make(question="Who?", schema=None, **options):
            settings = SandboxSettings(**options)
            case = stack.enter_context(open_case(folder, settings))
            sources = stack.enter_context(open_sources(case, settings))
            return Verifier(sources, make_task(case, question, schema))

        yield make


def cite(verifier, source, quote=QUOTE):
    ruling = verifier.verify(
        {"answer": "Ada", "confidence": 5, "evidence": [{"source": source, "quote": quote}]}
    )
    assert ruling.accepted == (ruling.citations[0].status != "unsupported")
    return ruling.citations[0]


def saw(verifier, command, stdout):
    verifier.seen.add(1, "bash", {"command": command}, ToolResult.of({"stdout": stdout}))


@pytest.mark.parametrize("source", ["note.txt", "./note.txt", "/case-files/note.txt", "note.txt:2"])
def test_verified_with_its_line(verifier, source):
    citation = cite(verifier(), source)
    assert (citation.status, citation.file, citation.line) == ("verified", "note.txt", 2)


@pytest.mark.parametrize(
    ("source", "quote", "reason"),
    [
        ("note.txt", "", "too short"),
        ("note.txt", "Ada", "too short"),
        ("sub/other.txt", QUOTE, "not in sub/other.txt"),
        ("absent.txt", QUOTE, "no such file"),
        ("sub", QUOTE, "no such file"),
        ("no\0te", QUOTE, "no such file"),
        ("../case/note.txt", QUOTE, "not a file under"),
        ("/workspace/note.txt", QUOTE, "not a file under"),
        ("/etc/passwd", "root:x:0:0:root", "not a file under"),
    ],
)
def test_unsupported_with_its_reason(verifier, source, quote, reason):
    assert reason in cite(verifier(), source, quote).reason


def test_echoed_text_is_not_in_the_file(verifier):
    judge = verifier()
    saw(judge, "cat note.txt; echo Bo stole the key", "Bo stole the key")
    assert cite(judge, "note.txt", "Bo stole the key").status == "unsupported"


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_source_is_read_however_it_was_saved(folder, verifier, save):
    write_files(folder, {"cafe\u0301 menu.txt": save("one\ntwo\nRenée paid “€5”\nin cash\n")})
    assert cite(verifier(), "café menu.txt", 'Renée paid "€5" in cash').line == 3


@pytest.fixture
def packed(folder, tmp_path):
    inner = write_zip(
        tmp_path / "inner.zip", {"deep.json": '"Zo\\u00eb kept the key"'}
    ).read_bytes()
    members = {"d/r.txt": QUOTE, "in.zip": inner, ".env": "KEY=1", "blob": b"\x7fELF\0\0\1" * 9}
    write_zip(folder / "p.zip", members)
    files = {"app.log.gz": gzip.compress(b"one\nBo found the map\n"), "bad.zip": b"PK\3\4 torn"}
    write_files(folder, {**files, "May\u202f1.txt": QUOTE})


@pytest.mark.parametrize(
    ("source", "quote", "file"),
    [
        ("p.zip/d/r.txt", QUOTE, "p.zip"),
        ("p.zip!d/r.txt", QUOTE, "p.zip"),
        ("/case-text/p.zip/d/r.txt.txt", QUOTE, "p.zip"),
        ("p.zip/in.zip/deep.json", "Zoë kept the key", "p.zip"),
        ("app.log.gz", "Bo found the map", "app.log.gz"),
        ("May 1.txt", QUOTE, "May\u202f1.txt"),
    ],
)
def test_members_and_odd_names_are_read_by_the_host(packed, verifier, source, quote, file):
    citation = cite(verifier(), source, quote)
    assert (citation.status, citation.file, citation.passage[1]) == ("verified", file, quote)


@pytest.mark.parametrize(
    ("source", "quote", "reason"),
    [
        ("p.zip/made/up.txt", QUOTE, "no such file"),
        ("p.zip", "Zoë kept the key", "It is in p.zip/in.zip/deep.json."),
        ("p.zip/blob", QUOTE, "not text"),
        ("bad.zip/a.txt", QUOTE, "is corrupt"),
        ("note.txt", "Bo found the map", "It is in app.log.gz."),
        (
            "note.txt",
            "Ada kept the car",
            'nearest passage (line 2) is: "On Monday Ada kept the key."',
        ),
    ],
)
def test_refusal_helps_whatever_the_agent_printed(packed, verifier, source, quote, reason):
    judge = verifier()
    saw(judge, f"cat {source}", quote)
    assert reason in cite(judge, source, quote).reason


def test_what_has_no_text_is_named_and_stops_nothing(packed, verifier, folder):
    write_files(folder, {"bomb.gz": gzip.compress(bytes(9 << 20))})
    unread = verifier(max_archive_size="1m").sources.unread
    assert sorted(map(str, unread)) == ["bad.zip", "bomb.gz", "p.zip/.env", "p.zip/blob"]
    assert "--no-extract" in cite(verifier(extract=False), "p.zip/d/r.txt").reason


def test_old_observed_finding_stands_only_where_it_cannot_be_checked(packed, verifier):
    evidence = [
        {"source": name, "quote": "Cy sold the key"} for name in ("bad.zip/a", "p.zip/d/r.txt")
    ]
    recorded = [Citation(**each, status="observed") for each in evidence]
    verdict = {"answer": "Cy", "confidence": 5, "evidence": evidence}
    kept, refuted = verifier().verify(verdict, recorded=recorded).citations
    assert (kept.status, refuted.status) == ("observed", "unsupported")
    assert kept.reason.startswith("As recorded")


def test_quote_is_not_checked_past_the_deadline(verifier):
    verdict = {
        "answer": "Ada",
        "confidence": 5,
        "evidence": [{"source": "note.txt", "quote": QUOTE}],
    }
    assert "deadline passed" in verifier().verify(verdict, seconds=-1).problems[0]


@pytest.mark.parametrize(
    ("path", "value", "problem"),
    [
        (("verdict", "confidence"), 101, "verdict.confidence"),
        (("verdict", "confidence"), True, "verdict.confidence"),
        (("verdict", "murderer"), "Bo", "top-ranked suspect is Ada"),
        (("evidenceChain",), [], "evidenceChain"),
        (("suspectRankings", 0, "alibiStatus"), "fine", "suspectRankings[0].alibiStatus"),
    ],
)
def test_accusation_is_checked(folder, verifier, path, value, problem):
    write_files(folder, {"case.toml": ""})
    judge = verifier(None)
    assert judge.verify(ACCUSATION).accepted
    part = verdict = copy.deepcopy(ACCUSATION)
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    assert problem in judge.verify(verdict).problems[0]


@pytest.mark.slow
@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_schema_file_and_citations_at_any_depth(tmp_path, verifier, save):
    schema = {
        "$defs": {"c": CITED},
        "properties": {"é": {"items": {"$ref": "#/$defs/c"}}},
        "required": ["é"],
    }
    (tmp_path / "s.json").write_bytes(save(json.dumps(schema, ensure_ascii=False, indent=1)))
    judge = verifier(schema=tmp_path / "s.json")
    assert judge.verify({"é": [{"source": "note.txt", "quote": QUOTE}]}).accepted
    assert (
        "not in note.txt"
        in judge.verify({"é": [{"source": "note.txt", "quote": "invented words"}]}).problems[0]
    )
    assert not judge.verify(
        {"é": [{"source": "note.txt", "quote": QUOTE}, {"quote": QUOTE}]}
    ).accepted
    assert "$ref" not in json.dumps(load_schema(tmp_path / "s.json").offered)
    assert "no evidence" in judge.verify({"é": []}).problems[0]
    assert "required" in judge.verify({}).problems[0]


def fields(**properties):
    return {"properties": properties}


@pytest.mark.parametrize(
    ("schema", "cite"),
    [
        (
            fields(source={}, passages={"items": fields(quote={})}),
            lambda quote: {"source": "note.txt", "passages": [{"quote": quote}]},
        ),
        (fields(Source={}, Quote={}), lambda quote: {"Source": "note.txt", "Quote": quote}),
        (
            {"allOf": [fields(source={}), fields(quote={})]},
            lambda quote: {"source": "note.txt", "quote": quote},
        ),
        (
            fields(bid=fields(quote={"type": "number"}), proof=CITED),
            lambda quote: {"bid": {"quote": 9}, "proof": {"source": "note.txt", "quote": quote}},
        ),
        (
            {
                "$schema": "http://json-schema.org/draft-07/schema#",
                "definitions": {"c": {"$id": "#cited", **CITED}},
                **fields(proof={"$ref": "#cited"}),
            },
            lambda quote: {"proof": {"source": "note.txt", "quote": quote}},
        ),
    ],
    ids=["source above", "capitals", "split", "a price", "anchor"],
)
def test_citations_are_found_in_any_shape(verifier, schema, cite):
    judge = verifier(schema=schema)
    verdicts = (cite(QUOTE), cite("invented words"), {})
    assert [judge.verify(verdict).accepted for verdict in verdicts] == [True, False, False]


@pytest.mark.parametrize(
    ("schema", "verdict"),
    [
        (
            fields(lead=fields(source={}), deal=fields(quote={"type": "number"})),
            {"lead": {"source": "web"}, "deal": {"quote": 5}},
        ),
        (
            fields(quote={"type": "object", **fields(source={}, text={})}),
            {"quote": {"source": "web", "text": "words"}},
        ),
        (
            {
                "$schema": "http://json-schema.org/draft-07/schema#",
                "dependencies": {"a": {"required": ["b"]}, "b": ["a"]},
            },
            {"a": 1, "b": 2},
        ),
    ],
)
def test_schema_without_citations(verifier, schema, verdict):
    assert verifier(schema=schema).verify(verdict).accepted


def test_unused_definition_demands_no_evidence(verifier):
    assert verifier(schema={"$defs": {"c": CITED}, **fields(a={})}).verify({"a": 1}).accepted


def test_schema_cannot_hang_the_host(verifier, monkeypatch):
    monkeypatch.setattr("lockedroom.verdicts.json_schema.VALIDATION_TIMEOUT", 1)
    ruling = verifier(schema=fields(a={"pattern": "^(a+)+$"})).verify({"a": "a" * 99 + "!"})
    assert "took too long" in ruling.problems[0]


@pytest.mark.parametrize("schema", [dict, list[BaseModel], 5])
def test_schema_of_another_type_is_explained(schema):
    with pytest.raises(InputError, match="subclass of pydantic"):
        load_schema(schema)


def test_pydantic_model_keeps_a_field_named_title(verifier):
    class Finding(BaseModel):
        title: str

    assert load_schema(Finding).original["properties"] == {"title": {"type": "string"}}
    assert verifier(schema=Finding).verify({"title": 1}).problems == [
        "title: Input should be a valid string."
    ]


def test_reference_is_never_fetched(model):
    with pytest.raises(InputError, match="Nothing is ever fetched"):
        load_schema({"properties": {"a": {"$ref": f"{model.url}/schema.json"}}})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not valid JSON"),
        ('{"type": "array"}', "must describe an object"),
        ('{"required": 1}', "not a valid"),
        ('{"answer": "string"}', "If it is an example"),
    ],
)
def test_bad_schema_is_explained(tmp_path, text, message):
    (tmp_path / "s.json").write_text(text)
    with pytest.raises(InputError, match=message):
        load_schema(tmp_path / "s.json")


def test_key_marks_only_the_question_that_it_answers(folder):
    write_files(folder, {"case.toml": 'question = "Who?"\nanswer = "Ada"\naliases = ["Ms A"]'})
    with open_case(folder, SandboxSettings()) as case:
        own = make_task(case, None, None)
        assert [own.is_correct({"answer": a}) for a in ("ms a", "Bo")] == [True, False]
        assert make_task(case, "When?", None).is_correct({"answer": "Ada"}) is None
