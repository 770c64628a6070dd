"""Documents in a whole run, on the bundled data room and with a scripted model."""

import json
import shutil

import pytest

from lockedroom import Sandbox, investigate
from lockedroom.common import bundled
from tests.support.helpers import cli, write_files, write_zip
from tests.support.scripted import answer, bash, call

pytestmark = pytest.mark.slow

ROOM = bundled.CASES / "dataroom/files"
SCAN = "scans/scan_0047.pdf"
CAP = "shall not exceed £385,000"


def ask(model, case="dataroom", **options):
    return investigate(case, question="What is the cap?", **model.options, **options)


def test_one_grep_searches_the_room_and_each_kind_of_quote_is_located(model):
    cited = {
        SCAN: CAP,
        "finance/storage-fees.xlsx": "Q-1141 | [B3] 2023-09-30",
        "drafts/amendment-2.docx": "We cannot go that high",
        "correspondence/2024-09-03-second-amendment.eml/chamber-3-readings.csv": "-16.8",
    }
    evidence = [{"source": source, "quote": quote} for source, quote in cited.items()]
    model.will(
        bash("grep -rl 385,000 /case-text; touch /case-text/x"),
        call("readFile", path=SCAN),
        call("submit_verdict", answer="£385,000", confidence=90, evidence=evidence),
    )
    outcome = ask(model)
    searched, read = model.results()
    assert searched["stdout"] == f"/case-text/{SCAN}.txt\n" and "Read-only" in searched["stderr"]
    assert read["content"].startswith("[page 1, OCR]")
    assert [(each.location, each.page, each.ocr) for each in outcome.citations] == [
        ("page 1", 1, True),
        ("Fees!A3", None, False),
        ("comment 1, by Odile Brackwater", None, False),
        ("line 5", None, False),
    ]
    assert outcome.status == "accepted" and "Subject to clause 8.1" in outcome.citations[0].excerpt


def test_another_documents_sentence_and_an_altered_figure_are_refused(model):
    signed = "contracts/services-agreement-signed.pdf"
    model.will(bash(f"cat /case-text/{SCAN}.txt # {signed}"), answer("x", signed, CAP))
    model.will(answer("x", SCAN, CAP.replace("385", "835")), answer("x", SCAN, CAP))
    assert ask(model).status == "accepted"
    _, wrong_file, wrong_figure = model.results()
    assert f"It is in {SCAN}" in wrong_file["problems"][0]
    assert "nearest passage (page 1)" in wrong_figure["problems"][0]


@pytest.mark.parametrize(
    "options",
    [{"tools": "files"}, {"tools": "none"}, {"shell": "bashkit"}, {"copy_files": True}],
    ids=str,
)
def test_every_tool_set_and_back_end_sees_the_text(model, options):
    reader = "read_file" if options.get("tools") == "files" else "readFile"
    model.will(call(reader, path=SCAN), answer("x", SCAN, CAP))
    assert ask(model, **options).status == "accepted"
    assert "385,000" in json.dumps(model.requests[1]["messages"], ensure_ascii=False)


def test_sheet_is_a_collection(model):
    model.will(
        call("list", collection="Fees", where={"Total (£)": {"$gt": 74000}}),
        call("grep", collection="scans", pattern="385,000"),
        answer("x", "Fees:6", "Invoice: Q-1289"),
    )
    (citation,) = ask(model, tools="objects").citations
    assert [result["total"] for result in model.results()] == [1, 1]
    assert (citation.status, citation.location) == ("verified", "Fees row 7")


def test_unread_files_are_named_to_the_model_and_the_user(model, folder):
    write_files(folder, {"torn.pdf": b"%PDF-1.7\n\0\1"})
    write_zip(folder / "box.zip", {"a/scan.pdf": (ROOM / SCAN).read_bytes()})
    model.will(answer("x", "box.zip/a/scan.pdf", CAP))
    done = cli("investigate", folder, "--question", "?", "--json", *model.flags)
    assert (done.returncode, json.loads(done.stdout)["unread"]) == (0, ["torn.pdf"])
    system = model.requests[0]["messages"][0]["content"]
    assert (
        '"torn.pdf"' in system and "4 files" in system and "Not read (1): torn.pdf" in done.stderr
    )


def test_plain_case_gets_no_advice_on_documents(model, folder):
    model.will(answer())
    ask(model, folder)
    request = json.dumps(model.requests[0])
    assert "2 files" in request
    assert [word for word in ("case-text", "archive", "SQLite") if word in request] == []


def test_sandbox_extracts_only_when_asked():
    for options, status in (({}, 2), ({"extract": True}, 0)):
        with Sandbox("dataroom", **options) as box:
            assert box.run("ls /case-text/scans").exit_code == status


def test_without_an_engine_documents_are_unread_and_the_rest_works(
    model, folder, cache, monkeypatch
):
    monkeypatch.setenv("DOCKER_HOST", "unix:///no/such/socket")
    shutil.copy(ROOM / SCAN, folder)
    model.will(answer("x", "scan_0047.pdf", CAP), answer())
    outcome = ask(model, folder, shell="bashkit")
    assert (outcome.status, outcome.unread) == ("accepted", ["scan_0047.pdf"])
    assert "no text to check" in model.results()[0]["problems"][0]
