"""A scripted model, the real SDK and a real container."""

import itertools
import json

import pytest

from lockedroom import InputError, ModelError, investigate
from tests.support.helpers import events, write_files, write_zip
from tests.support.scripted import Raw, answer, bash, call, reply, tool_call

pytestmark = pytest.mark.slow

INVENTED = answer(quote="Bo stole the key")
OVERFLOW = Raw(400, {"error": {"message": "prompt is too long"}})


@pytest.fixture
def run(folder, model):
    return lambda **options: investigate(folder, **({"question": "Who?"} | model.options | options))


@pytest.mark.smoke
def test_explores_then_answers(run, model):
    model.will(bash("cat note.txt"), answer())
    outcome = run()
    assert model.results() == [
        {"stdout": "On Monday\nAda kept the key.\n", "stderr": "", "exitCode": 0}
    ]
    assert (outcome.status, outcome.verdict["answer"], outcome.steps) == ("accepted", "Ada", 2)
    assert (outcome.correct, outcome.replayed, outcome.usage.total_tokens) == (None, False, 300)
    assert [(c.status, c.line, c.step) for c in outcome.citations] == [("verified", 2, 1)]
    assert model.tools() == ["bash", "readFile", "writeFile", "submit_verdict", "abstain"]


def test_prompt_has_the_task_and_neither_files_nor_key(run, model, folder):
    write_files(
        folder, {"case.toml": 'briefing = "A key is lost."\nquestion = "Who?"\nanswer = "Zed"'}
    )
    model.will(answer())
    assert run().correct is False
    system = model.requests[0]["messages"][0]["content"]
    assert "A key is lost." in system and "Who?" in system
    assert not any(word in json.dumps(model.requests) for word in ("Zed", "Monday", "note.txt"))


def test_rejected_verdict_goes_back_with_reasons(run, model):
    model.will(INVENTED, answer())
    assert run().status == "accepted"
    assert "not in note.txt" in model.results()[0]["problems"][0]


@pytest.mark.parametrize(
    ("bad", "status"), [(INVENTED, "ungrounded"), (call("submit_verdict"), "no_verdict")]
)
def test_verdict_goes_back_three_times(run, model, bad, status):
    model.always = bad
    outcome = run()
    assert (outcome.status, len(model.requests)) == (status, 4)
    assert (outcome.verdict is not None) == (status == "ungrounded")


def test_last_step_is_for_the_verdict_alone(run, model):
    model.always = bash("echo hi")
    outcome = run(max_steps=4)
    assert (outcome.status, outcome.steps) == ("no_verdict", 4)
    assert "2 steps are left" in model.results(2)[-1]["notice"]
    assert all(request["tools"] == model.requests[0]["tools"] for request in model.requests)
    assert [m["role"] for m in model.requests[-1]["messages"]].count("user") == 1
    assert [event["ran"] for event in events(outcome.trace, "result")] == [True, True, True, False]


def test_history_only_grows(run, model):
    model.will(bash("ls"), reply(content="Hm."), INVENTED, bash("pwd"), answer())
    run(max_steps=6)
    for earlier, later in itertools.pairwise(r["messages"] for r in model.requests):
        assert later[: len(earlier)] == earlier


def test_several_calls_and_bad_ones_in_a_turn(run, model):
    calls = [
        ("bash", {"command": "cd sub"}),
        ("shell", {}),
        ("bash", "{oops"),
        ("bash", {"command": "pwd"}),
    ]
    model.will(reply(*(tool_call(*each) for each in calls)), answer())
    assert run().steps == 2
    results = model.results()
    assert "no tool 'shell'" in results[1]["error"] and "not a JSON object" in results[2]["error"]
    assert results[3]["stdout"] == "/case-files/sub\n"
    assert model.requests[1]["messages"][2]["tool_calls"][2]["function"]["arguments"] == "{}"


@pytest.mark.parametrize(
    "wrapping", ["%s", "Here:\n```json\n%s\n```", '{"name": "submit_verdict", "arguments": %s}']
)
def test_verdict_written_as_text_is_checked_like_any(run, model, wrapping):
    for scripted in (INVENTED, answer()):
        arguments = scripted["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"]
        model.will(reply(content=wrapping % arguments, finish="stop"))
    assert run().status == "accepted"
    assert "not in note.txt" in model.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize("wrapping", ["<think>%s No.</think>%s", "Draft: %s Final: %s"])
def test_last_verdict_in_the_text_counts(run, model, wrapping):
    calls = (answer(name)["choices"][0]["message"]["tool_calls"][0] for name in ("Bo", "Ada"))
    model.will(reply(content=wrapping % tuple(each["function"]["arguments"] for each in calls)))
    assert run().verdict["answer"] == "Ada"


def test_model_that_only_talks_is_stopped(run, model):
    model.always = reply(content="It was Ada.", finish="stop")
    outcome = run()
    assert (outcome.status, outcome.steps) == ("no_verdict", 5)
    assert "last step" in model.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("tools", "calls"),
    [
        ("shell", [bash("ls")]),
        ("shell", [bash("ls"), bash("pwd")]),
        ("objects", [call("list", collection="documents")]),
    ],
    ids=["one call", "two in turn", "new handles"],
)
def test_model_that_repeats_itself_is_told_and_stopped(run, model, tools, calls):
    model.will(*calls * 20)
    outcome = run(tools=tools)
    assert "repeated calls" in outcome.reason and outcome.steps == len(calls) + 11
    assert "repeating" in model.results(len(calls) + 2)[-1]["notice"]


def test_one_call_with_changing_results_is_no_repeat(run, model):
    model.will(*[bash("echo $((++n))")] * 15, answer())
    assert run().status == "accepted" and "repeating" not in str(model.requests[-1])


def test_list_sent_as_a_json_string_is_parsed(run, model):
    evidence = json.dumps([{"source": "note.txt", "quote": "Ada kept the key"}])
    model.will(call("submit_verdict", answer="[true]", confidence=9, evidence=evidence))
    outcome = run()
    assert (outcome.status, outcome.verdict["answer"]) == ("accepted", "[true]")


@pytest.mark.parametrize("change", ["shortened", "another model", "nothing"])
def test_signed_reasoning_is_dropped_when_its_context_changes(run, model, change):
    signed = [{"type": "reasoning.encrypted", "data": "sealed"}]
    model.will(
        reply(tool_call("bash", {"command": "seq 1000"}), reasoning_details=signed), bash("ls")
    )
    if change == "shortened":
        model.will(OVERFLOW, answer())
        run()
    else:
        trace = run(max_steps=2).trace
        model.will(answer())
        options = model.options | ({"model": "other"} if change == "another model" else {})
        investigate(resume=trace, max_steps=9, **options)
    assert "sealed" in str(model.requests[1])
    assert ("sealed" in str(model.requests[-1])) == (change == "nothing")


def test_overflow_shortens_the_oldest_results(run, model, caplog):
    model.will(bash("seq 1000"), bash("seq 1000"), OVERFLOW, answer())
    assert run().status == "accepted"
    old, new = (m["content"] for m in model.requests[-1]["messages"] if m["role"] == "tool")
    assert "shortened" in old and len(old) < 400 < len(new)
    assert "context is full" in caplog.text


def test_result_too_long_for_the_context_is_halved_until_it_fits(run, model):
    model.will(bash("seq 2000"), OVERFLOW, OVERFLOW, answer())
    run()
    sizes = [len(request["messages"][-1]["content"]) for request in model.requests[1:]]
    assert sizes[0] > 1.9 * sizes[1] > 3.6 * sizes[2] > 3.6 * 2000


def test_own_traces_stay_out_of_the_case(run, model, folder):
    model.will(INVENTED, answer())
    run(trace=folder / "traces/one.jsonl")
    model.always = answer(source="traces/one.jsonl", quote="Bo stole the key")
    assert run().status == "ungrounded"


def test_resume_does_not_drop_the_approver(run, model):
    with pytest.raises(ModelError) as caught:
        run(approve=lambda _: True)
    with pytest.raises(InputError, match="--approve"):
        investigate(resume=caught.value.trace)


def test_overflow_with_nothing_to_shorten_is_an_error(run, model):
    model.always = OVERFLOW
    with pytest.raises(ModelError, match="larger context"):
        run()


def test_token_budget(run, model):
    model.always = bash("ls")
    outcome = run(max_tokens=400)
    assert (outcome.status, outcome.usage.total_tokens) == ("no_verdict", 400)
    assert "--max-tokens" in outcome.reason and "last step" in model.results()[-1]["notice"]


def test_deadline_ends_a_running_command(run, model, clock):
    model.always = lambda _: clock.start_at(599.5) or bash("sleep 999")
    outcome = run(deadline=600, timeout=999)
    assert (outcome.status, outcome.steps) == ("no_verdict", 1)
    assert "--deadline" in outcome.reason


def test_approver_allows_changes_and_refuses(run, model):
    decisions = {"echo a": True, "echo b": {"command": "echo B"}, "echo c": False, "echo d": None}
    model.will(*map(bash, decisions), answer())
    run(approve=lambda call: decisions[call.arguments["command"]])
    results = model.results()
    assert [result.get("stdout") for result in results] == ["a\n", "B\n", None, None]
    assert results[1]["argumentsChangedByUser"] and "refused" in results[2]["error"]


def test_approver_may_edit_the_call_that_it_is_shown(run, model):
    model.will(bash("echo a"), answer())
    run(approve=lambda call: call.arguments.update(command="echo b") or True)
    assert model.results()[0]["stdout"] == "b\n"
    with pytest.raises(InputError, match="takes a function"):
        run(approve=True)


def test_members_of_archives_are_cited_by_where_they_came_from(run, model, folder, tmp_path):
    inner = write_zip(tmp_path / "in.zip", {"deep.txt": "Ada kept the key"}).read_bytes()
    write_zip(folder / "a/src.zip", {"in.zip": inner})
    write_zip(folder / "b/src.zip", {"other.txt": ""})
    for path in ("a/src.zip", "b/src.zip", "/workspace/src/in.zip"):
        model.will(call("unzip_file", zip_path=path))
    model.will(call("read_file", path="/workspace/in/deep.txt"))
    model.will(answer(source="a/src.zip/in.zip/deep.txt"))
    assert run(tools="files").citations[0].status == "verified"
    assert model.results()[1] == {"path": "/workspace/src-2", "files": ["other.txt (0 B)"]}


def test_files_tool_set_on_the_zipped_project(model):
    path = "/workspace/bookshop/requirements.txt"
    model.will(call("unzip_file", zip_path="bookshop.zip"), call("read_file", path=path))
    model.will(answer("PostgreSQL", path, "psycopg[binary]==3.2.1"))
    outcome = investigate("bookshop", tools="files", **model.options)
    assert model.tools() == ["list_files", "read_file", "unzip_file", "submit_verdict", "abstain"]
    assert (outcome.correct, outcome.citations[0].status) == (True, "verified")


def test_secret_is_never_written(run, model, folder, monkeypatch):
    monkeypatch.setenv("LOCKEDROOM_API_KEY", "sk-very-private")
    write_files(folder, {"config.txt": "key: sk-very-private"})
    model.will(bash("cat config.txt"), Raw(401, {"error": {"message": "Bad key sk-very-private"}}))
    with pytest.raises(ModelError) as caught:
        run(base_url=model.url.replace("//", "//me:also-private@") + "?token=private-too")
    assert "private" not in caught.value.trace.read_text() + str(caught.value)
    assert caught.value.trace.stat().st_mode & 0o077 == 0


@pytest.fixture
def stopped(run, model):
    model.will(bash("cd sub; echo kept >/tmp/f"), bash("ls"), Raw(401))
    with pytest.raises(ModelError) as caught:
        run()
    return caught.value.trace


def test_resume_restores_the_sandbox_and_repeats_no_step(stopped, model):
    model.will(bash("pwd; cat /tmp/f"), answer())
    outcome = investigate(resume=stopped)
    assert model.requests[3] == model.requests[2]
    assert model.results()[-1]["stdout"] == "/case-files/sub\nkept\n"
    assert (outcome.status, outcome.steps, outcome.trace) == ("accepted", 4, stopped)
    with pytest.raises(InputError, match="already has an accepted verdict"):
        investigate(resume=stopped)


def test_resume_after_a_kill_in_the_middle_of_a_line(stopped, model):
    lines = stopped.read_text().splitlines(keepends=True)
    stopped.write_text("".join(lines[:-2]) + lines[-2][:30])
    model.will(answer())
    assert investigate(resume=stopped).steps == 3
    assert model.results()[-1]["stdout"] == "other.txt\n"
    assert events(stopped)[-1]["status"] == "accepted"


def test_resume_tells_the_model_of_its_new_budget(run, model):
    model.will(bash("ls"), bash("ls"), answer())
    assert investigate(resume=run(max_steps=2).trace, max_steps=80).status == "accepted"
    assert "You now have 78 steps" in model.requests[-1]["messages"][-1]["content"]


def test_resume_gives_a_model_that_only_talked_another_chance(run, model):
    model.will(*[reply(content="", finish="stop")] * 5, answer())
    silent = run()
    assert "replies were empty" in silent.reason
    assert investigate(resume=silent.trace).status == "accepted"


def test_resume_with_another_model_stays_on_its_server(stopped, model, caplog):
    model.will(answer())
    assert investigate(resume=stopped, model="openai/gpt-oss-120b").status == "accepted"
    assert model.requests[-1]["model"] == "openai/gpt-oss-120b" and "Still using" in caplog.text


def test_resume_passes_over_its_own_trace(run, model, folder):
    model.will(Raw(401), answer())
    with pytest.raises(ModelError):
        run(trace=folder / "t.jsonl", include_secrets=True)
    assert investigate(resume=folder / "t.jsonl").status == "accepted"


def test_resume_refuses_changed_files(stopped, folder):
    write_files(folder, {"note.txt": "rewritten"})
    with pytest.raises(InputError, match=r"note\.txt was changed"):
        investigate(resume=stopped)
