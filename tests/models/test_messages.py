"""Anthropic's SDK against a scripted Messages server."""

import json
import subprocess
import sys
import threading

import pytest

from lockedroom import ModelError, investigate
from lockedroom.common.settings import RunSettings
from lockedroom.models.base import (
    ContextOverflow,
    ModelRefused,
    OutOfTime,
    Prompt,
    ToolOutput,
    ToolSpec,
)
from lockedroom.models.providers import resolve
from lockedroom.models.remote import RemoteModel
from lockedroom.records.results import TextPart
from lockedroom.records.turns import ToolCall, Turn
from tests.support.helpers import events
from tests.support.scripted import Raw, answer, bash
from tests.support.scripted_messages import failure, message, thinks_then, tool_use

CLAUDE = "anthropic/claude-sonnet-4-6"
START = [Prompt("system", "Task."), Prompt("user", "Go.")]
LOOK = tool_use("bash", command="cat note.txt")
EVIDENCE = [{"source": "note.txt", "quote": "Ada kept the key"}]
SUBMIT = tool_use("submit_verdict", "toolu_2", answer="Ada", confidence=90, evidence=EVIDENCE)


@pytest.fixture
def ask(model):
    def ask(messages=START, seconds=60, tokens=None):
        remotes[:] = remotes or [
            RemoteModel(resolve(RunSettings(model=CLAUDE, base_url=model.url)))
        ]
        tools = [ToolSpec("bash", "Run.", {"type": "object"})]
        return remotes[0].respond(messages, tools, seconds=seconds, tokens=tokens)

    remotes = []
    return ask


@pytest.fixture
def run(model, folder):
    return lambda **options: investigate(
        folder, question="Who?", shell="bashkit", model=CLAUDE, base_url=model.url, **options
    )


def test_run_is_cached_and_keeps_its_thinking_across_a_resume(run, model, caplog):
    model.will(thinks_then(LOOK), failure(401, "No."), thinks_then(SUBMIT))
    with pytest.raises(ModelRefused) as caught:
        run()
    outcome = investigate(resume=caught.value.trace)
    assert outcome.status == "accepted" and "Going on without" not in caplog.text
    assert model.paths == ["/v1/messages"] * 3
    last = model.requests[-1]
    assert (last["model"], last["cache_control"]) == ("claude-sonnet-4-6", {"type": "ephemeral"})
    assert [block["type"] for block in last["messages"][1]["content"]] == ["thinking", "tool_use"]
    usage = outcome.usage
    assert (usage.input_tokens, usage.cached_tokens, usage.cache_write_tokens) == (2090, 1000, 200)


def test_chat_is_kept_when_asked_for_and_in_an_old_trace(run, model):
    model.will(bash("ls"), Raw(401), answer())
    with pytest.raises(ModelRefused) as caught:
        run(api="chat")
    start, *rest = events(caught.value.trace)
    start["settings"].pop("max_cost")
    start["settings"]["api"] = None
    caught.value.trace.write_text("".join(json.dumps(event) + "\n" for event in [start, *rest]))
    assert investigate(resume=caught.value.trace).status == "accepted"
    assert model.paths == ["/v1/chat/completions"] * 3 and model.requests[-1]["model"] == CLAUDE


def test_turns_from_another_api_are_accepted(ask, model):
    calls = [ToolCall(id=f"functions.bash:{n}", name="bash", arguments={}) for n in range(2)]
    outputs = [ToolOutput(call.id, (TextPart("{}"),)) for call in calls]
    model.will(message(LOOK))
    ask([*START, Turn(calls=calls, carry={"reasoning": "Hm."}), *outputs])
    _, asked, answered = model.requests[0]["messages"]
    ids = [block["id"] for block in asked["content"]]
    assert ids == [block["tool_use_id"] for block in answered["content"]]
    assert len(set(ids)) == 2 and all(map(str.isalnum, ids))


def test_refused_signatures_are_dropped_and_later_ones_kept(ask, model):
    model.always = thinks_then(LOOK)
    history = [
        START[0],
        Prompt("user", "Changed."),
        ask(),
        ToolOutput("toolu_1", (TextPart("{}"),)),
    ]
    second = ask(history)
    ask([*history, second, ToolOutput(second.calls[0].id, (TextPart("{}"),))])
    assert [str(request).count("signature") for request in model.requests] == [0, 1, 0, 1]


def test_reply_of_thinking_and_blank_text_is_not_sent_back(ask, model):
    model.always = thinks_then({"type": "text", "text": "\n"})
    ask([*START, ask(), Prompt("user", "Use a tool.")])
    assert model.requests[1]["messages"][1]["content"] == [{"type": "text", "text": "(no reply)"}]


@pytest.mark.parametrize(
    ("words", "field", "sent"),
    [
        ("adaptive thinking is not supported on this model", "thinking", None),
        ("cache_control: Extra inputs are not permitted", "cache_control", None),
        ("max_tokens: 16000 > 8192, which is the maximum", "max_tokens", 4096),
    ],
)
def test_refused_option_is_not_sent_again(ask, model, words, field, sent):
    model.will(failure(400, words), message(LOOK), message(LOOK))
    ask(), ask()
    assert [request.get(field) == sent for request in model.requests] == [False, True, True]


def test_call_cut_off_by_a_low_budget_is_not_runnable(ask, model):
    model.will(message(LOOK, stop="max_tokens"))
    assert ask(tokens=500).calls[0].fault and model.requests[0]["max_tokens"] == 500


@pytest.mark.parametrize(
    ("reply", "kind", "words", "attempts"),
    [
        (failure(529, "Overloaded", "overloaded_error"), ModelError, "Gave up", 7),
        (Raw(None), ModelError, "No answer", 7),
        (failure(429, "Slow.", headers={"Retry-After": "3600"}), ModelError, "Resume in", 1),
        (failure(400, "prompt is too long: 9 > 8 maximum"), ContextOverflow, "context", 1),
        (failure(400, "Your credit balance is too low."), ModelRefused, "Add credit", 1),
        (failure(404, "Not found", "not_found_error"), ModelRefused, "--api chat", 1),
        (message(stop="refusal"), ModelError, "filter refused", 1),
    ],
)
def test_failure(ask, model, reply, kind, words, attempts):
    model.always = reply
    with pytest.raises(kind, match=words):
        ask()
    assert len(model.requests) == attempts


def test_deadline_cuts_a_request_short(ask, model):
    released = threading.Event()
    model.will(lambda _: released.wait(60) and message(LOOK))
    with pytest.raises(OutOfTime):
        ask(seconds=0.2)
    released.set()


def test_anthropic_settings_do_not_reach_another_server(ask, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "private-value")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "private-value")
    monkeypatch.setenv(
        "ANTHROPIC_CUSTOM_HEADERS", "X-Api-Key: private-value\nauthorization: private-value"
    )
    monkeypatch.setenv("LOCKEDROOM_API_KEY", "own-key")
    model.will(message(LOOK))
    ask()
    assert "private-value" not in str(model.headers)
    assert model.headers[0]["authorization"] == "Bearer own-key"


@pytest.mark.slow
def test_sdks_and_prices_are_imported_only_when_used():
    code = (
        "import sys, lockedroom.models.remote, lockedroom.agent.investigation; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"anthropic", "openai", "genai_prices"} & set(loaded)
