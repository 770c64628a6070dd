"""`verify` on prose, with a scripted agent and judge."""

import json
import re
from pathlib import Path

import pytest

from lockedroom import InputError, ModelError, investigate, verify
from lockedroom.records.trace import read_trace
from lockedroom.reports.html.trace import trace_page
from lockedroom.verdicts.prose import quotations_in, sentences_in
from tests.support.documents import pdf
from tests.support.helpers import cli, unwrapped, write_files
from tests.support.scripted import Raw, call, judgement

TRUE, FALSE = "Ada had the key.", "Bo kept the map for 90 days."
KEY = [{"source": "note.txt", "quote": "Ada kept the key"}]
MAP = [{"source": "sub/other.txt", "quote": "Bo lost the map"}]


def memo(text):
    Path("memo.md").write_text(text)
    return "memo.md"


def submit(*claims):
    return call("submit_verdict", claims=[{"text": t, "evidence": e} for t, e in claims])


def doubts_bo(document):
    texts = [claim["text"] for claim in document["claims"]]
    return judgement(*["contradicted" if "Bo kept" in text else "supported" for text in texts])


@pytest.fixture
def check(folder, model):
    model.judge = doubts_bo
    return lambda text: verify(folder, memo(text), tools="none", trace="t.jsonl", **model.options)


@pytest.mark.parametrize(
    ("text", "quotations"),
    [
        ('He said "one two," and “three\nfour.”', ["one two", "three four"]),
        ("It's the tenants' ‘right, isn’t it’ in the '90s.", ["right, isn’t it"]),
        ('A 5" pipe and a 6" pipe, "as agreed".', ["as agreed"]),
        ('> One "two"\n> three.\n> — Ada\n\nThen „vier“.', ['One "two" three', "vier"]),
        ("“First part.\n\n“Second part.”", ["First part", "Second part"]),
        ('"First part.\n\n"Second part."', ["First part", "Second part"]),
        ('```\nx = "code"\n```\n[a](b "title")', []),
    ],
)
def test_quotations(text, quotations):
    assert quotations_in(text) == quotations


def test_sentences():
    text = "# Memo\nDr. Lee paid $1.5m. He\nleft.\n\n1. One thing\n- Is it? “Yes.” Done"
    assert [text[start:end] for start, end in sentences_in(text)] == [
        *("# Memo", "Dr. Lee paid $1.5m.", "He\nleft.", "1. One thing"),
        *("- Is it?", "“Yes.”", "Done"),
    ]


@pytest.mark.slow
def test_quotations_are_found_or_named(folder):
    done = cli("verify", folder, memo('"Bo lost the map", "Ada" and "Bo sold the map".'), "--json")
    found = [(c["status"], c["file"]) for c in json.loads(done.stdout)["citations"]]
    assert found == [("verified", "sub/other.txt"), ("verified", "note.txt"), ("unsupported", None)]
    assert done.returncode == 1 and 'not found: "Bo sold the map"' in unwrapped(done.stderr)


@pytest.mark.slow
def test_real_quotations_are_not_called_accepted(folder):
    done = cli("verify", folder, memo("> Ada kept the key."), "-o", "r.html")
    assert done.returncode == 0 and "note.txt, line 2" in done.stdout
    assert (
        "accepted" not in (done.stdout + Path("r.html").read_text().split("</style>")[-1]).lower()
    )


@pytest.mark.slow
def test_gap_in_a_quotation_is_shown(folder):
    write_files(
        folder,
        {"lease.txt": "The Tenant may always, at its own cost, repair the whole Premises.\n"},
    )
    done = cli("verify", folder, memo('"The Tenant may always … repair the whole Premises"'))
    assert re.search("(leaves|left) out.{1,12}at its own cost", unwrapped(done.stdout))


def test_no_quotation_is_no_success(folder):
    assert verify(folder, memo(TRUE)).status == "ungrounded"


@pytest.mark.parametrize("name", ["memo.md", "sub/a [draft] *.txt"])
def test_text_is_no_evidence_for_itself(folder, name):
    write_files(folder, {name: 'She said "the moon is cheese".'})
    (folder / "link.txt").symlink_to(name)
    assert verify(folder, folder / name).status == "ungrounded"
    with pytest.raises(InputError, match="is the case too"):
        verify(folder / name, folder / name)


@pytest.mark.slow
def test_report_is_no_evidence_for_its_text(folder):
    path = memo('She said "the moon is cheese".')
    assert cli("verify", folder, path, "-o", folder / "r.html").returncode == 1
    assert verify(folder, path, extract=False).status == "ungrounded"


@pytest.mark.parametrize("name", ["v.json", "v.txt"])
def test_broken_json_is_not_prose(folder, name):
    Path(name).write_text('{"quote": "Ada kept the key"')
    with pytest.raises(InputError, match="JSON"):
        verify(folder, name)


@pytest.mark.slow
def test_document(folder):
    Path("memo.pdf").write_bytes(pdf(['The note says "Ada kept'], ['the key" on its last line.']))
    assert [c.file for c in verify(folder, "memo.pdf").citations] == ["note.txt"]


def test_true_text_is_accepted(check, model):
    model.will(submit((TRUE, KEY)))
    outcome = check(f"Dear Cy,\n\n{TRUE}")
    assert (outcome.status, outcome.judged) == ("accepted", True)
    assert [each["claim"] for each in outcome.verdict["sentences"]] == [None, 1]
    assert "Dear Cy" in outcome.claims[1].text


@pytest.mark.slow
def test_false_sentence_is_a_result(check, model):
    model.will(submit((TRUE, KEY), ("Bo", MAP)))
    outcome = check(f"{TRUE} {FALSE}")
    assert (outcome.status, outcome.steps) == ("ungrounded", 1)
    assert [(c.text, c.finding) for c in outcome.claims][1] == (FALSE, "contradicted")
    assert 'href="#claim-2">contradicted' in trace_page(read_trace(outcome.trace))
    replayed = cli("replay", outcome.trace)
    assert replayed.returncode == 1 and "contradicted (recorded)" in replayed.stdout


@pytest.mark.parametrize("instead", [[], [("Bo lost the map.", MAP)]])
def test_dropping_or_rewording_gains_nothing(check, model, instead):
    model.always = submit((TRUE, KEY), *instead)
    assert check(f"{TRUE} {FALSE}").status == "ungrounded"


def test_contradiction_outlasts_other_evidence(check, model):
    model.will(submit((TRUE, []), (FALSE, MAP)), submit((TRUE, KEY), (FALSE, KEY)))
    first, second = check(f"{TRUE} {FALSE}").claims
    assert (first.finding, second.citations[0].file) == ("supported", "sub/other.txt")


def test_false_quotation_fails_a_supported_text(check, model):
    model.will(submit(("Ada said", KEY)))
    outcome = check('Ada said "I have the key".')
    assert "Quotation not found" in outcome.reason
    assert ">misquoted<" in trace_page(read_trace(outcome.trace))


def test_resume(check, model):
    model.will(submit((TRUE, KEY))).judge = lambda _: Raw(400, {"error": {"message": "no"}})
    with pytest.raises(ModelError):
        check(TRUE)
    model.judge = doubts_bo
    assert investigate(resume="t.jsonl").status == "accepted"
