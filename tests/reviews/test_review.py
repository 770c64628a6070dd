"""Reviews by a scripted model, on real sandboxes."""

import csv
import json
import os
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from lockedroom import InputError, ModelError, investigate, review
from lockedroom.documents import extraction
from tests.support.documents import pdf
from tests.support.helpers import LOCKEDROOM, cli, eventually, results, write_files
from tests.support.reviewer import entry, first_result, not_found, questions_in, reviewer, submit
from tests.support.scripted import Raw, answer, bash, judgement, put_to_judge

pytestmark = pytest.mark.slow

LEASES = {
    "a.txt": "Tenant: Ada Lovelace\nRent: USD 900 a month\n",
    "old/a.txt": "Tenant: Bo Diddley\n",
}


@pytest.fixture
def leases(tmp_path):
    return write_files(tmp_path / "leases", LEASES)


@pytest.fixture
def ask(leases, model):
    """Review the leases, and return the cells' answers, or else statuses, by file."""
    model.always = reviewer

    def ask(*questions, **options):
        model.requests.clear()
        ask.table = review(leases, questions=questions, out="out", **model.options | options)
        return {
            row.file: [c.answer if c.status == "verified" else c.status for c in row.cells]
            for row in ask.table.rows
        }

    return ask


@pytest.fixture
def command(leases, model):
    model.always = reviewer
    Path("q.txt").write_text("Tenant?\nRent?\n")
    return ["review", leases, "--questions", "q.txt", "--out", "out", *model.flags]


def asked(model):
    """Each run's files and questions."""
    last_requests = (request for request in model.requests if first_result(request))
    return sorted((first_result(r)["stderr"].split(), questions_in(r)) for r in last_requests)


def test_command(command, model):
    done = cli(*command, "--json")
    assert done.returncode == 0 and json.loads(done.stdout)["rows"] == results()
    with open("out/review.csv", encoding="utf-8-sig", newline="") as file:
        table = [(row["file"], row["Tenant?"], row["Rent?"]) for row in csv.DictReader(file)]
    assert table == [
        ("a.txt", "Ada Lovelace", "USD 900 a month"),
        ("old/a.txt", "Bo Diddley", "Not found"),
    ]
    assert Path("out/review.xlsx").exists() and Path("out/review.html").exists()
    questions = {1: "Tenant?", 2: "Rent?"}
    assert asked(model) == [([f"/case-files/{name}"], questions) for name in LEASES]


def test_a_quote_from_another_row_is_unsupported(ask, model):
    model.always = submit(entry(1, "Ada", "a.txt", "Tenant: Ada Lovelace"))
    assert ask("Tenant?") == {"a.txt": ["Ada"], "old/a.txt": ["unsupported"]}


@pytest.mark.smoke
def test_a_folder_is_one_row(ask, leases, model):
    write_files(leases, {"old/b.txt": "Rent: USD 5 a week\n"})
    assert ask("Tenant?", "Rent?", each="*/") == {"old": ["Bo Diddley", "USD 5 a week"]}
    assert len(model.requests) == 2


def test_only_what_is_new_is_run(ask, leases, model):
    first = ask("Tenant?")
    os.utime(leases / "a.txt", (0, 0))
    assert ask("Tenant?") == first and not model.requests

    assert ask("Rent?", "Tenant?")["a.txt"] == ["USD 900 a month", "Ada Lovelace"]
    assert [questions for _, questions in asked(model)] == [{1: "Rent?"}] * 2

    write_files(leases, {"a.txt": "Tenant: Cy Twombly\n", "b.txt": "Tenant: Di Prima\n"})
    assert ask("Rent?", "Tenant?")["a.txt"] == ["not_found", "Cy Twombly"]
    assert [files for files, _ in asked(model)] == [["/case-files/a.txt"], ["/case-files/b.txt"]]
    assert [row["file"] for row in results()] == ["a.txt", "b.txt", "old/a.txt"]


def test_a_value_is_judged_and_a_column_is_asked_again_if_its_type_changes(leases, model):
    def rent(instructions, column):
        model.requests.clear()
        Path("q.toml").write_text(f'{instructions}\n[[column]]\nquestion = "Rent?"\n{column}')
        table = review(leases, questions="q.toml", each="/a.txt", out="out", **model.options)
        return table.rows[0].cells[0]

    quoted = entry(1, "USD 900 a month", "a.txt", "Rent: USD 900 a month", value=900)
    model.always = submit(quoted | {"currency": "USD"})
    assert rent("", "").value is None
    assert rent("", 'type = "amount"').value == 900 and len(model.requests) == 1
    assert rent("", 'type = "amount"\nlabel = "Rent"').currency == "USD" and not model.requests
    (trace,) = (path for path in Path("out/traces").iterdir() if '"amount"' in path.read_text())
    assert json.loads(cli("replay", trace, "--json").stdout)["status"] == "accepted"

    model.always = submit(quoted | {"currency": "EUR"})
    model.judge = lambda _: judgement("contradicted")
    assert rent('instructions = "We act for Ada."', 'type = "amount"').status == "unsupported"
    (claim,) = put_to_judge(model.judged[-1])["claims"]
    assert "EUR 900" in claim["text"] and "We act for Ada." in claim["question"]
    assert "We act for Ada." in model.requests[0]["messages"][0]["content"]
    assert rent("", 'type = "amount"').currency == "USD" and not model.requests


def test_an_answer_edited_by_hand_is_kept_and_is_never_verified(ask, leases, model):
    ask("Tenant?")
    path = Path("out/results.jsonl")
    path.write_text(path.read_text().replace("Bo Diddley", "Bo Derek"))
    for _ in range(2):
        assert ask("Tenant?") == {"a.txt": ["Ada Lovelace"], "old/a.txt": ["edited"]}
        assert ask.table.rows[1].cells[0].answer == "Bo Derek" and not model.requests
    write_files(leases, {"old/a.txt": "Tenant: Cy Twombly\n"})
    assert ask("Tenant?")["old/a.txt"] == ["Cy Twombly"]
    assert "to “Bo Derek” [stale: the file has changed]" in Path("out/review.csv").read_text()


def test_what_is_taken_out_and_put_back_is_not_paid_for_again(ask, model):
    whole = ask("Tenant?", "Rent?")
    assert ask("Rent?", each="old/*") == {"old/a.txt": ["not_found"]}
    assert ask("Tenant?", "Rent?") == whole and not model.requests
    shutil.rmtree("out/traces")
    assert ask("Tenant?", "Rent?") == whole and not model.requests


def test_rows_with_like_names_and_contents_stay_apart(ask, leases):
    write_files(leases, dict.fromkeys(["契約甲.txt", "契約乙.txt"], "Tenant: Ed Wood\n"))
    ask("Tenant?", each="契約*")
    assert [row.cells[0].citations[0].file for row in ask.table.rows] == [
        "契約乙.txt",
        "契約甲.txt",
    ]


def test_names_that_are_not_utf_8(ask, leases, model):
    folder, twin = os.fsdecode(b"caf\xe9"), os.fsdecode(b"th\xe9.txt")
    key = "-----BEGIN PRIVATE KEY-----\nMIIE\n"
    write_files(leases, {f"x/{folder}/a.txt": "Nothing here\n", f"x/{folder}/key.txt": key})
    write_files(leases, dict.fromkeys([f"x/{twin}", "x/thé.txt"], "Tenant: Ed Wood\n"))
    for requests in (6, 0):
        assert ask("Tenant?", each="x/*") == {
            "x/café": ["unread"],
            "x/thé.txt": ["Ed Wood"],
            "x/thé (2).txt": ["Ed Wood"],
        }
        assert len(model.requests) == requests


def test_kill_9_and_a_new_question_pay_for_nothing_twice(command, model):
    release = threading.Event()

    def hold_the_second_rows_answer(request):
        if "Diddley" in json.dumps(request):
            release.wait(60)
        return reviewer(request)

    model.always = hold_the_second_rows_answer
    with subprocess.Popen([*LOCKEDROOM, *map(str, command)]) as host:
        try:
            eventually(lambda: len(model.requests) == 4 and results(), 120)
        finally:
            host.kill()
            release.set()
    model.requests.clear()
    Path("q.txt").write_text("Pets?\nTenant?\nRent?\n")
    assert cli(*command).returncode == 0
    # The reply that was in flight, and two steps a row for the new question.
    assert len(model.requests) == 1 + 2 * 2
    assert [cell["answer"] for cell in results()[1]["cells"]] == [None, "Bo Diddley", None]


def test_a_file_with_no_text_is_unread_and_costs_nothing(ask, leases, model):
    key = "-----BEGIN PRIVATE KEY-----\nMIIE\n"
    write_files(leases, {"x/broken.pdf": b"%PDF-1.4 cut", "x/empty.txt": "", "x/key.txt": key})
    assert set(map(tuple, ask("Tenant?", each="x/*").values())) == {("unread",)}
    assert len(ask.table.rows) == 3 and not model.requests
    assert "likely secret" in ask.table.rows[2].cells[0].reason


def test_not_found_is_never_claimed_for_a_row_that_was_read_in_part(ask, leases, model):
    write_files(leases, {"old/annex.pdf": b"%PDF-1.4 cut"})
    for requests in (2, 0):
        assert ask("Tenant?", "Rent?", each="old") == {"old": ["Bo Diddley", "unread"]}
        assert ask.table.rows[0].unread == ["old/annex.pdf"] and len(model.requests) == requests


def test_a_left_out_file_that_is_removed_is_no_longer_unread(ask, leases):
    write_files(leases, {"old/key.txt": "-----BEGIN PRIVATE KEY-----\nMIIE\n"})
    assert ask("Tenant?", "Rent?", each="old") == {"old": ["Bo Diddley", "unread"]}
    (leases / "old/key.txt").unlink()
    assert ask("Tenant?", "Rent?", each="old") == {"old": ["Bo Diddley", "not_found"]}
    assert not ask.table.rows[0].unread


def test_answers_made_without_extraction_are_not_kept_with_it(ask):
    ask("Tenant?", each="old", extract=False)
    with pytest.raises(InputError, match="before a change to --extract"):
        ask("Tenant?", each="old")


def test_a_row_that_fails_on_infrastructure_is_resumed(command, model):
    model.always = lambda request: (
        Raw(400, {"error": {"message": "odd"}})
        if "Diddley" in json.dumps(request)
        else reviewer(request)
    )
    done = cli(*command)
    assert done.returncode == 3 and "1 run failed on infrastructure" in done.stderr
    assert [[cell["status"] for cell in row["cells"]] for row in results()] == [
        ["verified"] * 2,
        ["failed"] * 2,
    ]
    model.always, before = reviewer, len(model.requests)
    assert cli(*command).returncode == 0 and len(model.requests) == before + 1


def test_a_row_out_of_steps_fails_and_goes_on_with_more(ask, model):
    model.always = lambda request: reviewer(request) if len(request["messages"]) < 4 else bash("ls")
    for requests in (2, 0):
        assert ask("Tenant?", each="/a.txt", max_steps=2) == {"a.txt": ["failed"]}
        assert len(model.requests) == requests
    assert "Raise --max-steps" in ask.table.rows[0].cells[0].reason
    model.always = reviewer
    assert ask("Tenant?", each="/a.txt") == {"a.txt": ["Ada Lovelace"]}
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("replies", "options", "warning"),
    [
        ([], {}, "without opening any file"),
        ([bash("ls")], {"max_steps": 2}, "was made to finish"),
        ([bash("ls")], {}, None),
        ([], {"tools": "none"}, None),
    ],
)
def test_not_found_after_too_short_a_search_has_a_warning(ask, model, replies, options, warning):
    model.will(*replies, submit(not_found(1)))
    assert ask("Tenant?", each="/a.txt", **options) == {"a.txt": ["not_found"]}
    reason = ask.table.rows[0].cells[0].reason
    assert warning in reason if warning else reason is None


def test_an_unsupported_answer_is_corrected_with_more_steps(ask, model):
    model.always = submit(entry(1, "Cy", "a.txt", "Tenant: Cy Twombly"))
    for requests in (1, 0):
        assert ask("Tenant?", each="/a.txt", max_steps=1) == {"a.txt": ["unsupported"]}
        assert len(model.requests) == requests
    model.will(submit(entry(1, "Ada", "a.txt", "Tenant: Ada Lovelace")))
    assert ask("Tenant?", each="/a.txt") == {"a.txt": ["Ada"]} and len(model.requests) == 1


def test_a_shared_budget_leaves_cells_pending(ask, model):
    for requests in (3, 0):
        table = ask("Tenant?", jobs=1, total_tokens=350)
        assert table == {"a.txt": ["Ada Lovelace"], "old/a.txt": ["pending"]}
        assert len(model.requests) == requests and ask.table.usage.total_tokens == 400
    assert ask("Tenant?")["old/a.txt"] == ["Bo Diddley"] and len(model.requests) == 1


def test_a_shared_budget_counts_later_rows_before_it_runs_a_new_one(ask, leases, model):
    write_files(leases, {"old/annex.pdf": b"%PDF-1.4 cut"})
    options = {"each": "*/", "jobs": 1, "total_tokens": 300}
    assert ask("Rent?", **options) == {"old": ["unread"]}
    write_files(leases, {"new/a.txt": "Rent: USD 5 a week\n"})
    assert ask("Rent?", **options) == {"new": ["pending"], "old": ["unread"]}
    assert not model.requests


def test_a_refused_key_stops_every_row_and_may_be_corrected(ask, model):
    model.always = Raw(401, {"error": {"message": "bad key"}})
    with pytest.raises(ModelError, match="the same command resumes"):
        ask("Tenant?", jobs=1)
    assert [row["cells"][0]["status"] for row in results()] == ["failed", "pending"]
    model.always = reviewer
    assert ask("Tenant?", model="other")["a.txt"] == ["Ada Lovelace"]
    with pytest.raises(InputError, match="before a change to --model"):
        ask("Tenant?")


def test_each_document_is_extracted_once(ask, leases, cache, monkeypatch):
    write_files(leases, {f"{n}.pdf": pdf([f"Tenant: Number {n}"]) for n in range(3)})
    read, original = [], extraction.FileReader
    monkeypatch.setattr(
        extraction, "FileReader", lambda *given: read.append(given[1].name) or original(*given)
    )
    assert ask("Tenant?", each="*.pdf") == {f"{n}.pdf": [f"Number {n}"] for n in range(3)}
    assert sorted(read) == ["0.pdf", "1.pdf", "2.pdf"]
    assert ask.table.rows[0].cells[0].citations[0].page == 1


def test_a_follow_up_on_a_row_leaves_its_cells_alone(ask, model):
    table = ask("Tenant?", each="/a.txt")
    (trace,) = Path("out/traces").iterdir()
    model.always = answer("USD 900", "a.txt", "Rent: USD 900 a month")
    assert investigate(resume=trace, question="And the rent?").status == "accepted"
    Path("out/results.jsonl").unlink()
    assert ask("Tenant?", each="/a.txt", max_steps=9) == table and not model.requests


def test_a_rows_trace_replays_on_that_row_alone(ask):
    ask("Tenant?", each="old")
    (trace,) = Path("out/traces").iterdir()
    replayed = json.loads(cli("replay", trace, "--json").stdout)
    assert (replayed["status"], replayed["differences"]) == ("accepted", [])
    assert cli("report", trace, "--out", "row.html").returncode == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": None, "base_url": None}, "needs a model"),
        ({"jobs": 0}, "jobs cannot be 0"),
        ({"workspace": "."}, "has no workspace"),
        ({"question": "Who?"}, "Leave out question="),
        ({"out": "leases/out"}, "inside the case"),
        ({"out": "study"}, "has results and no review.json"),
        ({"questions": [1]}, "takes a list of strings"),
    ],
)
def test_refusals(leases, model, options, message):
    write_files(Path("study"), {"results.jsonl": "{}\n"})
    with pytest.raises(InputError, match=message):
        review(leases, **{"questions": ["Who?"], "out": "out", **model.options} | options)
    assert Path("study/results.jsonl").read_text() == "{}\n" and not model.requests
