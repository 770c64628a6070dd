"""The judge's part in a run, a review and an evaluation. Agent and judge are scripted."""

import json
from pathlib import Path

import pytest

from lockedroom import InputError, ModelError, investigate, review
from lockedroom.agent.outcome import Outcome
from lockedroom.agent.replay import replay
from lockedroom.records.trace import read_trace
from tests.support.helpers import cli, events, results, write_files, write_zip
from tests.support.reviewer import entry, submit
from tests.support.scripted import (
    Raw,
    answer,
    bash,
    call,
    judgement,
    put_to_judge,
    reply,
    supports_all,
    tool_call,
)

SEARCHES = [{"terms": ["zebra"]}]
UNBACKED = answer("Ada had 37 keys")
SUPPORTED = {"findings": [{"claim": 1, "reason": "It does.", "finding": "supported"}]}
BAD_REPLIES = {
    "an error": Raw(500, {"error": {"message": "down"}}),
    "a refused key": Raw(401, {"error": {"message": "wrong key"}}),
    "an overflow": Raw(400, {"error": {"message": "maximum context length is 9 tokens"}}),
    "a dropped connection": Raw(None),
    "prose": reply(content=json.dumps(SUPPORTED), finish="stop"),
    "another tool": call("submit_verdict", **SUPPORTED),
    "two calls": reply(*(tool_call("submit_judgement", SUPPORTED, name) for name in "ab")),
    "cut off": reply(tool_call("submit_judgement", '{"findings": [{"claim": 1'), finish="length"),
    "no finding": judgement(),
    "too many": judgement("supported", "supported"),
    "an unknown finding": judgement("probably"),
    "no reason": call("submit_judgement", findings=[{"claim": 1, "finding": "supported"}]),
}


@pytest.fixture
def run(folder, model):
    def run(*replies, **options):
        model.will(*replies)
        return investigate(
            folder, **{"question": "Who?", "tools": "none"} | model.options | options
        )

    return run


@pytest.fixture
def table(folder, model):
    def table(*questions, **options):
        options = {"each": "note.txt", "out": "out", "tools": "none"} | model.options | options
        return review(folder, questions=questions, **options).rows[0].cells

    return table


def refuses(word):
    def judge(document):
        findings = [
            "contradicted" if word in c["text"] else "supported" for c in document["claims"]
        ]
        return judgement(*findings, reason="The note names Ada.")

    return judge


def as_stored_before_claims(path):
    """Take out of a trace or a header the settings that older releases did not write."""
    text = Path(path).read_text()
    records = [
        json.loads(line) for line in (text.splitlines() if ".jsonl" in str(path) else [text])
    ]
    for record in records:
        for name in ("judge", "checks_version", "strict"):
            record.get("settings", {}).pop(name, None)
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))


def test_refusal_goes_back_to_the_model(run, model):
    model.judge = refuses("Bo")
    outcome = run(answer("Bo"), answer("Ada"))
    assert model.results()[0]["problems"] == [
        "The judge found it contradicted. The note names Ada."
    ]
    assert (outcome.status, outcome.judged, outcome.verdict["answer"]) == ("accepted", True, "Ada")


def test_refused_claim_does_not_get_through_by_being_sent_again(run, model):
    findings = iter(["contradicted", "supported"])
    model.judge = lambda _: judgement(next(findings))
    assert run(*[answer("Bo")] * 4).status == "ungrounded" and len(model.judged) == 1


@pytest.mark.slow
def test_judge_sees_what_was_not_read_and_none_of_the_conversation(run, model, folder):
    write_files(folder, {"broken.pdf": b"%PDF-1.4 cut"})
    write_zip(folder / "box.zip", {"member.txt": "Read through its archive."})
    command = "cat note.txt; unzip -p box.zip; echo MARK"
    look = reply(tool_call("bash", {"command": command}), content="MARK")
    assert run(look, answer(), tools="shell").judged
    (request,) = model.judged
    assert [message["role"] for message in request["messages"]] == ["system", "user"]
    document = put_to_judge(request)
    assert "MARK" not in json.dumps(request) and "broken.pdf" in document["files_with_no_text"][0]
    assert document["files_never_opened"] == ["sub/other.txt"]


@pytest.mark.parametrize("name", BAD_REPLIES)
def test_judge_that_fails_accepts_nothing_and_the_run_resumes(run, model, name):
    model.judge = lambda _: BAD_REPLIES[name]
    with pytest.raises(ModelError, match="nothing is accepted") as caught:
        run(answer())
    failed = Outcome.of_error(caught.value)
    assert (failed.status, failed.verdict, failed.judged) == ("error", None, False)
    model.judge = supports_all
    outcome = investigate(resume=failed.trace)
    assert (outcome.status, outcome.judged, len(model.requests)) == ("accepted", True, 1)


def test_judges_turn_is_in_the_trace_and_is_paid_for(run):
    priced = {"model": "openai/gpt-5", "api": "chat"}
    alone, judged = run(answer(), judge=False, **priced), run(answer(), **priced)
    assert (alone.usage.total_tokens, judged.usage.total_tokens, judged.steps) == (100, 200, 1)
    assert judged.usage.cost == 2 * alone.usage.cost > 0
    (event,) = events(judged.trace, "judge")
    assert "Ada kept the key" in event["request"] and not events(alone.trace, "judge")


def test_max_cost_needs_the_judges_price(run, model):
    with pytest.raises(InputError, match="needs the price"):
        run(model="openai/gpt-5", api="chat", judge="unpriced", max_cost=1)
    assert not model.requests


@pytest.mark.parametrize(
    ("text", "changes", "status"),
    [
        ("Ada", {}, "accepted"),
        ("Bo", {}, "ungrounded"),
        ("Ada", {"sub/other.txt": "Bo found the map."}, "accepted"),
        ("Ada", {"note.txt": "It is false that\nAda kept the key.\n"}, "ungrounded"),
        (
            "Ada",
            {"note.txt": "All of this is void.\n\nOn Monday\nAda kept the key.\n"},
            "ungrounded",
        ),
    ],
)
def test_replay_uses_recorded_findings_on_the_same_evidence(
    run, model, folder, text, changes, status
):
    model.judge = refuses("Bo")
    trace = read_trace(run(answer(text), max_steps=1).trace)
    write_files(folder, changes)
    assert replay(trace, {}).status == status and len(model.judged) == 1


def test_replay_refuses_a_whole_reading_of_a_file_that_changed(table, model, folder):
    model.will(submit(entry(1, None)))
    table("Who has the map?")
    trace = read_trace(next(Path("out/traces").iterdir()))
    assert replay(trace, {}).status == "accepted"
    write_files(folder, {"note.txt": "Cy has the map."})
    assert replay(trace, {}).status == "ungrounded"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "searches", "is_enough"),
    [("cat note.txt", [], False), ("cat note.txt sub/*", [], True), ("ls", SEARCHES, True)],
)
def test_abstention_needs_searches_or_a_whole_reading(run, model, command, searches, is_enough):
    abstain = call("abstain", reason="No zebra.", searches=searches)
    outcome = run(bash(command), abstain, tools="shell", max_steps=2)
    assert (outcome.abstained, outcome.judged, bool(model.judged)) == (is_enough,) * 3


def test_abstention_is_judged_on_the_whole_text_and_may_be_refused(run, model):
    model.judge = refuses("No answer was found")
    outcome = run(call("abstain", reason="Nobody is named."), answer())
    assert (outcome.status, outcome.abstained) == ("accepted", False)
    assert "Bo lost the map" in str(put_to_judge(model.judged[0])["evidence"])


@pytest.mark.slow
def test_not_found_needs_searches_if_the_row_was_not_read(table, model):
    model.will(submit(entry(1, None), entry(2, None, searches=SEARCHES)))
    cells = table("Horse?", "Zebra?", tools="shell", max_steps=1)
    assert [cell.status for cell in cells] == ["unsupported", "not_found"]


def test_each_cell_of_a_row_is_judged_in_one_request(table, model):
    model.judge = refuses("Bo")
    cited = ("note.txt", "Ada kept the key")
    model.will(submit(entry(1, "Ada", *cited), entry(2, "Bo", *cited), entry(3, None)))
    cells = table("Who?", "Who else?", "Where?", max_steps=1)
    assert [cell.status for cell in cells] == ["verified", "unsupported", "not_found"]
    assert all(cell.judged for cell in cells) and len(model.judged) == 1


@pytest.mark.slow
def test_another_agents_verdict_is_judged(folder, model):
    model.judge = refuses("Bo")
    evidence = [{"source": "note.txt", "quote": "Ada kept the key"}]
    verdict = json.dumps({"answer": "Bo", "confidence": 90, "evidence": evidence})
    command = ["run", folder, "--question", "Who?", "--json", *model.flags]
    done = cli(*command, "--", "sh", "-c", "cat >$LOCKEDROOM_VERDICT", stdin=verdict)
    assert (done.returncode, json.loads(done.stdout)["claims"][0]["finding"]) == (1, "contradicted")


def test_stored_run_keeps_its_checks_and_a_follow_up_gets_todays(run, model):
    trace = run(bash("ls"), max_steps=1).trace
    as_stored_before_claims(trace)
    model.will(bash("pwd"), UNBACKED, UNBACKED, answer())
    assert investigate(resume=trace, max_steps=2).status == "no_verdict"
    outcome = investigate(resume=trace, max_steps=5)
    assert (outcome.status, outcome.unbacked_figures, model.judged) == ("accepted", ["37"], [])
    outcome = investigate(resume=trace, question="Who else?")
    assert (outcome.steps, outcome.judged, outcome.verdict["answer"]) == (2, True, "Ada")
    replayed = replay(read_trace(trace), {})
    assert replayed.holds and replayed.judged and not replayed.earlier_answers[0].judged


def test_stored_review_keeps_its_checks(table, model):
    questions = ["Who?", "Who else?", "And who?"]
    model.will(*(submit(entry(n, "37", "note.txt", "Ada kept the key")) for n in (1, 2, 3)))
    table(questions[0], judge=False, strict=False)
    as_stored_before_claims("out/review.json")
    for count in (2, 3):
        assert [cell.status for cell in table(*questions[:count])] == ["verified"] * count
    assert not model.judged
    with pytest.raises(InputError, match="--judge"):
        table(*questions, judge="other")


@pytest.mark.slow
def test_evaluation_is_judged_unless_it_was_stored_before(keyed, model):
    command = ["eval", keyed, "--tools", "none", *model.flags]
    model.will(answer())
    model.always = UNBACKED
    cli(*command, "--out", "new")
    assert [result["judged"] for result in results("new")] == [True]
    cli(*command, "--out", "out", "--no-judge", "--no-strict")
    as_stored_before_claims("out/evaluation.json")
    for repeats in (2, 3):
        assert cli(*command, "--out", "out", "--repeats", repeats).returncode == 0
    assert [(each["status"], each["judged"]) for each in results()] == [("accepted", False)] * 3
