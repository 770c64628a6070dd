"""Further questions to a run: a scripted model, the real SDKs and a real container."""

import json
from pathlib import Path

import pytest
from pydantic import BaseModel

from lockedroom import Conversation, InputError, ModelError, investigate, review
from lockedroom.agent.outcome import Outcome
from lockedroom.records.trace import read_trace
from tests.support.helpers import cli, events, write_files
from tests.support.reviewer import entry, submit
from tests.support.scripted import Raw, answer, bash, call, reply
from tests.support.scripted_messages import thinks_then, tool_use

INVENTED = answer(quote="Bo stole the key")
MAP = answer("Bo", "sub/other.txt", "Bo lost the map")
ABSTAIN = call("abstain", reason="Nothing says.", searches=[{"terms": ["zebra"]}])
PROSE = reply(content="Hm.", finish="stop")
BROKEN = Raw(401, {"error": {"message": "wrong key"}})
NAMES = {"type": "object", "properties": {"names": {"type": "array"}}, "required": ["names"]}


@pytest.fixture
def first(folder, model):
    """Run a first question, with no container unless `tools` asks for one."""

    def first(*replies, **options):
        model.will(*replies)
        given = {"question": "Who?", "tools": "none"} | model.options | options
        return investigate(folder, **given).trace

    return first


@pytest.fixture
def chat(folder, model):
    with Conversation(folder, tools="none", **model.options) as chat:
        yield chat


@pytest.mark.slow
def test_resumed_follow_up_keeps_the_conversation_and_the_sandbox(first, model):
    trace = first(bash("cd sub; echo kept > /tmp/f"), answer(), tools="shell")
    before = trace.read_bytes()
    model.will(bash("pwd; cat /tmp/f"), MAP)
    outcome = investigate(resume=trace, question="And the map?")
    assert (outcome.status, outcome.verdict["answer"], outcome.trace) == ("accepted", "Bo", trace)
    assert (outcome.steps, outcome.usage.total_tokens) == (2, 300)
    assert [citation.source for citation in outcome.citations] == ["sub/other.txt"]
    assert model.results()[-1]["stdout"] == "/case-files/sub\nkept\n"
    earlier = model.requests[1]["messages"]
    assert model.requests[2]["messages"][: len(earlier)] == earlier
    assert trace.read_bytes().startswith(before)
    assert [start["format"] for start in events(trace, "start")] == [1, 2]


@pytest.mark.slow
def test_conversation_keeps_one_sandbox_and_saves_its_work_at_the_end(folder, model):
    model.will(bash("t=$RANDOM$RANDOM; echo $t | tee /workspace/t"), answer(), bash("echo $t"), MAP)
    with Conversation(workspace=folder, patch="work.patch", **model.options) as chat:
        outcomes = [chat.ask("Who?"), chat.ask("And the map?")]
        assert not Path("work.patch").exists()
    assert [each.verdict["answer"] for each in outcomes] == ["Ada", "Bo"]
    token = model.results()[0]["stdout"]
    assert model.results()[-1]["stdout"] == token and f"+{token}" in Path("work.patch").read_text()
    assert len(events(outcomes[1].trace, "shell")) == 1
    with pytest.raises(InputError, match="closed"):
        chat.ask("More?")


@pytest.mark.parametrize(
    "replies",
    [[answer()], [ABSTAIN], [INVENTED] * 4, [PROSE] * 5, [bash("ls")] * 12],
    ids=["accepted", "abstained", "rejected", "idle", "repeating"],
)
def test_any_finished_run_takes_a_follow_up_with_every_count_reset(first, model, replies):
    trace = first(*replies)
    model.will(PROSE, bash("ls"), INVENTED, INVENTED, INVENTED, MAP)
    outcome = investigate(resume=trace, question="And the map?")
    assert (outcome.status, outcome.steps, outcome.abstained) == ("accepted", 6, False)
    asked = model.requests[len(replies)]["messages"]
    assert [message["role"] for message in asked[-2:]] == ["assistant", "user"]
    assert asked[-1]["content"].endswith("Question: And the map?")


@pytest.mark.parametrize("budget", [{"max_steps": 3}, {"max_tokens": 300}])
def test_each_question_has_the_whole_budget(folder, model, budget):
    model.always = bash("ls")
    with Conversation(folder, tools="none", **model.options, **budget) as chat:
        outcomes = [chat.ask("Who?"), chat.ask("And the map?")]
    assert [(each.status, each.steps) for each in outcomes] == [("no_verdict", 3)] * 2


def test_earlier_cost_is_not_counted(first, model):
    priced = {"model": "openai/gpt-4.1", "api": "chat"}
    trace = first(answer() | {"usage": reply(tokens=1_000_000)["usage"]}, max_cost=1, **priced)
    model.will(MAP)
    outcome = investigate(resume=trace, question="And the map?")
    assert outcome.status == "accepted" and outcome.usage.cost < 1 < read_trace(trace).usage.cost


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "replies", "expected"),
    [
        (answer(), [INVENTED] * 4, ("ungrounded", False, ["unsupported"])),
        (answer(), [ABSTAIN], ("no_verdict", True, [])),
        (answer(), [PROSE] * 5, ("no_verdict", False, [])),
        (ABSTAIN, [PROSE] * 5, ("no_verdict", False, [])),
        (
            answer(),
            [call("submit_verdict", answer="A", confidence=1)] * 4,
            ("ungrounded", False, []),
        ),
    ],
)
def test_earlier_answer_does_not_stand_in_for_a_later_one(chat, model, before, replies, expected):
    model.will(before, *replies)
    chat.ask("Who?")
    outcome = chat.ask("And the map?")
    assert (outcome.status, outcome.abstained, [c.status for c in outcome.citations]) == expected
    replayed = cli("replay", outcome.trace, "--json")
    assert (replayed.returncode, json.loads(replayed.stdout)["status"]) == (1, expected[0])


def test_earlier_key_and_figures_do_not_carry_over(folder, model):
    key = 'question = "Who had key 4471?"\nanswer = "Ada"'
    write_files(folder, {"case.toml": key, "fee.txt": "The fee is 9,250 pounds."})
    model.will(answer("Ada", "fee.txt", "The fee is 9,250"), answer(), answer("4471 and 9,250"))
    with Conversation(folder, tools="none", strict=False, **model.options) as chat:
        assert chat.ask().correct is True
        assert chat.ask("Who else?").correct is None
        assert chat.ask("Which numbers?").unbacked_figures == ["4471", "9,250"]


@pytest.mark.parametrize("again", [None, "And the map?"])
def test_follow_up_killed_after_any_event_is_finished_and_asked_once(first, model, again):
    trace = first(answer())
    done = len(events(trace))
    model.will(MAP)
    investigate(resume=trace, question="And the map?")
    lines = trace.read_text().splitlines(keepends=True)
    model.always = MAP
    for kept in range(done + 1, len(lines)):
        trace.write_text("".join(lines[:kept]) + lines[kept][:20])
        killed = Outcome.of(read_trace(trace))
        assert killed.status == "error" and "Ada" not in str(killed.verdict)
        outcome = investigate(resume=trace, question=again)
        assert (outcome.status, outcome.verdict["answer"], outcome.steps) == ("accepted", "Bo", 1)
        assert len(events(trace, "start")) == 2
        assert str(model.requests[-1]).count("And the map?") == 1


def test_failed_follow_up_closes_the_conversation_and_must_be_finished_first(chat, model):
    model.will(answer(), BROKEN, MAP)
    chat.ask("Who?")
    with pytest.raises(ModelError) as caught:
        chat.ask("And the map?")
    failed = Outcome.of_error(caught.value)
    assert (failed.status, failed.verdict, failed.citations) == ("error", None, [])
    with pytest.raises(InputError, match="closed"):
        chat.ask("More?")
    with pytest.raises(InputError, match="middle of a question"):
        investigate(resume=failed.trace, question="More?")
    assert investigate(resume=failed.trace).verdict["answer"] == "Bo"


def test_same_question_extends_a_run_that_ran_out_and_is_not_paid_for_twice(first, model):
    trace = first(bash("ls"), max_steps=1)
    model.will(answer(), MAP)
    assert investigate(resume=trace, question="Who?", max_steps=5).steps == 2
    with pytest.raises(InputError, match="already has an accepted verdict"):
        investigate(resume=trace, question="Who?")
    assert len(events(trace, "start")) == 1


def test_bad_question_or_a_callers_error_leaves_the_answers_alone(folder, model):
    model.will(answer(), MAP)
    with (
        pytest.raises(ZeroDivisionError),
        Conversation(folder, tools="none", **model.options) as chat,
    ):
        trace = chat.ask("Who?").trace
        before = trace.read_bytes()
        for question, schema in [(None, None), (" ", None), (7, None), ("Who?", "absent.json")]:
            with pytest.raises(InputError):
                chat.ask(question, schema=schema)
        assert trace.read_bytes() == before
        chat.ask("And the map?")
        raise ZeroDivisionError
    assert [end["status"] for end in events(trace, "end")] == ["accepted"] * 2


def test_trace_that_another_run_added_to_is_not_written(first, model):
    trace = first(answer(), MAP)
    with Conversation(resume=trace) as chat:
        investigate(resume=trace, question="And the map?")
        with pytest.raises(InputError, match="Another run has added"):
            chat.ask("More?")
    assert read_trace(trace).end.verdict["answer"] == "Bo"


def test_schema_belongs_to_one_question_and_the_approver_to_all(first, model):
    class Names(BaseModel):
        names: list[str]

    trace = first(call("submit_verdict", names=["Ada"]), schema=Names, approve=lambda _: True)
    with pytest.raises(InputError, match="--approve"):
        investigate(resume=trace, question="And the map?")
    model.will(call("submit_verdict", names=["Bo"]), MAP, MAP, call("submit_verdict", names=[]))
    with Conversation(resume=trace, approve=lambda _: True) as chat:
        assert chat.ask("And the map?").verdict["answer"] == "Bo"
        assert chat.ask("Who else?", schema=NAMES).verdict == {"names": []}
    assert [start["kind"] for start in events(trace, "start")] == ["custom", "question", "custom"]


@pytest.mark.slow
def test_recording_takes_a_follow_up_only_from_a_model(model):
    with Conversation("bookshop") as chat:
        trace = chat.ask().trace
        with pytest.raises(InputError, match="follow-up needs a model"):
            chat.ask("Why?")
    model.will(ABSTAIN)
    outcome = investigate(resume=trace, question="Why?", trace="copy.jsonl", **model.options)
    assert (outcome.abstained, outcome.replayed, outcome.correct) == (True, False, None)
    assert not read_trace(trace).has_follow_up and read_trace(outcome.trace).has_follow_up


@pytest.mark.parametrize(("schema", "is_kept"), [(None, True), (NAMES, False)])
def test_claude_is_asked_and_keeps_its_thinking_unless_the_tools_change(
    folder, model, schema, is_kept
):
    model.always = thinks_then(tool_use("abstain", reason="Nothing says."))
    claude = model.options | {"model": "anthropic/claude-sonnet-4-6"}
    with Conversation(folder, tools="none", **claude) as chat:
        chat.ask("Who?")
        assert chat.ask("And the map?", schema=schema).abstained
    _, asked = model.requests
    assert ("signature" in str(asked["messages"])) == is_kept
    (block,) = asked["messages"][-1]["content"]
    assert asked["messages"][-1]["role"] == "user" and block["text"].endswith("And the map?")


@pytest.mark.parametrize(("api", "field"), [("responses", "input"), ("ollama", "messages")])
def test_follow_up_is_the_users_own_message(folder, model, api, field):
    item = {"type": "function_call", "name": "abstain", "arguments": '{"reason": "No."}'}
    model.always = {"output": [item]} if api == "responses" else ABSTAIN
    url = model.url if api == "responses" else model.url.removesuffix("/v1")
    with Conversation(folder, tools="none", model="scripted", base_url=url, api=api) as chat:
        chat.ask("Who?")
        chat.ask("And the map?")
    before, asked = model.requests[-1][field][-2:]
    assert (before["role"], asked["role"]) == ("assistant", "user")
    assert asked["content"].endswith("Question: And the map?")


@pytest.mark.slow
def test_replay_and_export_keep_the_answers_apart(first, model, folder):
    trace = first(answer(), MAP)
    investigate(resume=trace, question="And the map?")
    assert cli("replay", trace).returncode == 0
    assert cli("export", trace, "-o", "out.json").returncode == 0
    exported = json.loads(Path("out.json").read_text())
    extra = exported["extra"]
    answers = [(a["question"], a["verdict"]["answer"]) for a in [*extra["earlier_answers"], extra]]
    assert answers == [("Who?", "Ada"), ("And the map?", "Bo")]
    assert [step["source"] for step in exported["steps"]][1:] == ["user", "agent"] * 2
    write_files(folder, {"note.txt": "Nobody kept anything."})
    done = cli("replay", trace)
    assert done.returncode == 1
    assert done.stdout.index("ungrounded") < done.stdout.index("Question 2: And the map?")


@pytest.mark.slow
def test_compare_runs_the_commands_of_every_question(first, model):
    trace = first(bash("cat note.txt"), answer(), bash("cat sub/other.txt"), MAP, tools="shell")
    investigate(resume=trace, question="And the map?")
    compared = json.loads(cli("compare", trace, "--json").stdout)
    assert [c["command"] for c in compared["commands"]] == ["cat note.txt", "cat sub/other.txt"]
    assert compared["unseen_citations"] == []


@pytest.mark.slow
def test_row_of_a_review_takes_a_follow_up_and_still_sees_only_its_file(folder, model):
    model.will(submit(entry(1, "Ada", "note.txt", "Ada kept the key")))
    review(folder, questions=["Who?"], each="note.txt", out="out", **model.options)
    (trace,) = Path("out/traces").iterdir()
    model.will(bash("find . -type f"), MAP, answer())
    outcome = investigate(resume=trace, question="Who else?")
    assert model.results()[1]["stdout"] == "./note.txt\n"
    assert (outcome.status, outcome.steps, outcome.verdict["answer"]) == ("accepted", 3, "Ada")
    assert [start["questions"] for start in events(trace, "start")] == [{"1": "Who?"}, {}]
    assert cli("replay", trace).returncode == cli("report", trace, "-o", "p.html").returncode == 0
