"""The real SDK against a scripted server that misbehaves as real ones are reported to."""

import dataclasses
import socket
import threading
import time

import pytest

from lockedroom import ModelError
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
from tests.support.scripted import Raw, bash, reply, tool_call

TOOLS = [ToolSpec("bash", "Run.", {"type": "object"})]
START = [Prompt("system", "Task."), Prompt("user", "Go.")]


def ask(model, messages=START, seconds=60, tokens=None, **options):
    remote = RemoteModel(resolve(RunSettings(**(model.options | options))))
    return remote.respond(messages, TOOLS, seconds=seconds, tokens=tokens)


def error(status, /, message="No.", headers=None, **fields):
    return Raw(status, {"error": {"message": message, **fields}}, headers or {})


def test_request_holds_nothing_that_servers_refuse(model):
    ask(model.will(bash("ls")))
    assert model.requests[0].keys() == {"model", "messages", "tools"}


def test_openai_settings_do_not_reach_another_server(model, monkeypatch):
    for name in (
        "OPENAI_API_KEY",
        "OPENAI_ADMIN_KEY",
        "OPENAI_ORG_ID",
        "OPENAI_PROJECT_ID",
        "GEMINI_API_KEY",
    ):
        monkeypatch.setenv(name, "private-value")
    monkeypatch.setenv(
        "OPENAI_CUSTOM_HEADERS", "X-Token: private-value\nauthorization: private-value"
    )
    ask(model.will(bash("ls")))
    assert "private-value" not in str(model.headers)
    monkeypatch.setenv("LOCKEDROOM_API_KEY", "own-key")
    ask(model.will(bash("ls")))
    assert model.headers[1]["authorization"] == "Bearer own-key"


def test_reasoning_is_sent_back_and_nulls_are_not(model):
    signed = tool_call(
        "bash", {"command": "ls"}, extra_content={"google": {"thought_signature": "s"}}
    )
    reasoning = {
        "reasoning": "Hm.",
        "reasoning_content": "Hm.",
        "reasoning_details": [{"type": "x"}],
    }
    turn = ask(model.will(reply(signed, **reasoning), bash("ls")))
    ask(model, [*START, turn, ToolOutput("call_1", (TextPart("{}"),))])
    assert model.requests[1]["messages"][2] == {
        "role": "assistant",
        "tool_calls": [signed],
        **reasoning,
    }


def test_ids_are_made_unique(model):
    first = ask(model.will(bash("ls")))
    calls = [tool_call("bash", {}, call_id) for call_id in ("call_1", "", None, "x", "x")]
    second = ask(model.will(reply(*calls)), [*START, first])
    ids = [call.id for call in first.calls + second.calls]
    assert all(ids) and len(set(ids)) == 6


@pytest.mark.parametrize(
    ("sent", "arguments", "fault"),
    [
        ({"a": 1}, {"a": 1}, None),
        ("", {}, None),
        (None, {}, None),
        ('"{\\"a\\": 1}"', {"a": 1}, None),
        ('{"a": "x\ny"}', {"a": "x\ny"}, None),
        ('{"a": ', {}, "not a JSON object"),
        ("[1]", {}, "not a JSON object"),
        ("[" * 5000, {}, "not a JSON object"),
        ('{"a": "\\ud800"}', {"a": "\ufffd"}, "surrogate"),
    ],
    ids=["object", "empty", "null", "twice", "newline", "broken", "array", "deep", "surrogate"],
)
def test_arguments(model, sent, arguments, fault):
    call = ask(
        model.will(reply({"id": "a", "function": {"name": "bash", "arguments": sent}}))
    ).calls[0]
    assert call.arguments == arguments
    assert call.fault is None if fault is None else fault in call.fault


def test_call_cut_off_by_length_is_not_runnable(model):
    calls = [tool_call("bash", {"command": "ls"}, name) for name in "ab"]
    turn = ask(model.will(reply(*calls, finish="length")))
    assert [call.fault is None for call in turn.calls] == [True, False]


@pytest.mark.parametrize(
    "failure",
    [
        error(500),
        error(429, "You exceeded your current quota.", code=429, status="RESOURCE_EXHAUSTED"),
        Raw(502, "<html>Bad gateway</html>"),
        Raw(200, {"error": {"code": 502, "message": "Upstream."}}),
        Raw(200, {"choices": []}),
        Raw(200, '{"choices": ['),
        Raw(None),
    ],
)
def test_passing_failure_is_retried_visibly(model, caplog, failure):
    assert ask(model.will(failure, failure, bash("ls"))).calls[0].name == "bash"
    assert caplog.text.count("Trying again") == 2


def test_retry_after_is_honoured(model, monkeypatch):
    slept, now = [], time.monotonic
    monkeypatch.setattr(time, "sleep", slept.append)
    monkeypatch.setattr(time, "monotonic", lambda: now() + sum(slept))
    ask(model.will(error(429, headers={"Retry-After": "7"}), bash("ls")))
    assert slept == [7]


@pytest.mark.parametrize(
    "failure",
    [
        Raw(429, [{"error": {"details": [{"quotaId": "PerMinute"}, {"retryDelay": "41.5s"}]}}]),
        error(429, "Limit reached on requests per day (RPD).", {"Retry-After": "41.5"}),
    ],
)
def test_wait_for_a_quota_that_refills_is_read(model, failure):
    with pytest.raises(ModelError, match="Resume in 42 s"):
        ask(model.will(failure), seconds=30)


def test_retries_end_and_the_sdk_adds_none(model):
    model.always = error(503)
    with pytest.raises(ModelError, match="Gave up after attempt 7"):
        ask(model)
    assert len(model.requests) == 7


def test_wait_beyond_the_deadline_is_not_begun(model):
    with pytest.raises(ModelError, match="attempt 1"):
        ask(model.will(error(429, headers={"Retry-After": "3600"})))


def test_address_where_nothing_listens(model):
    with socket.socket() as unused, pytest.raises(ModelError, match=r"No answer.*attempt 2"):
        unused.bind(("127.0.0.1", 0))
        ask(model, base_url=f"http://127.0.0.1:{unused.getsockname()[1]}/v1")


@pytest.mark.parametrize(
    ("failure", "remedy"),
    [
        (error(401), "Set LOCKEDROOM_API_KEY"),
        (Raw(400, [{"error": {"message": "API key not valid."}}]), "Set LOCKEDROOM_API_KEY"),
        (error(404), "Check the model's name"),
        (error(402), "Add credit"),
        (error(429, details=[{"violations": [{"quotaId": "RequestsPerDay"}]}]), "used up"),
        (error(429, "Rate limit exceeded: free-models-per-day"), "used up"),
        (error(400, "You have reached your specified API usage limits."), "used up"),
        (error(429, details={"error_code": "enforced_spend_limit_reached"}), "used up"),
        (error(400, "The anthropic-workspace-id header is required."), "ANTHROPIC_WORKSPACE_ID"),
        (error(429, type="insufficient_quota"), "Add credit"),
        (error(400, "Your credit balance is too low."), "Add credit"),
        (Raw(200, {"error": {"code": 402, "message": "No."}}), "Add credit"),
        (error(400, "Function tools are not supported. Use /v1/responses."), "--api responses"),
        (Raw(200, "<html>Home</html>", {"Content-Type": "text/html"}), "Check --base-url"),
    ],
)
def test_final_failure_names_the_remedy_at_once(model, failure, remedy):
    with pytest.raises(ModelRefused, match=remedy):
        ask(model.will(failure))
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    "words",
    [
        "context_length_exceeded",
        "This model's maximum context length is 8192",
        "Your input exceeds the context window",
        "prompt is too long",
        "The input token count (9) exceeds the maximum",
        "the request exceeds the available context size",
        "However, the model's context length is only 4096 tokens",
        "the prompt is longer than the context length currently available to the model",
        "Input is too long for requested model.",
        "input length and `max_tokens` exceed context limit: 199000 + 16000 > 200000",
        "This model's maximum prompt length is 131072 but the request contains 140000 tokens.",
    ],
)
def test_overflow_is_recognised(model, words):
    with pytest.raises(ContextOverflow):
        ask(model.will(error(400, words)))


@pytest.mark.parametrize(
    "refusal",
    [
        reply(finish="content_filter"),
        reply(finish="stop", refusal="I cannot help with that."),
        {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]},
        {"output": [], "incomplete_details": {"reason": "content_filter"}},
        {"output": [{"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}]},
        {"output": [], "error": {"code": "bio_policy", "message": "No."}},
    ],
)
def test_refusal_inside_200_ends_only_this_run_at_once(model, refusal):
    with pytest.raises(ModelError, match="filter refused") as caught:
        ask(model.will(refusal), api="responses" if "output" in refusal else "chat")
    assert len(model.requests) == 1 and not isinstance(caught.value, ModelRefused)


def ask_as(provider, name, model, messages=START):
    """Ask the scripted server as if it were a provider's."""
    endpoint = resolve(RunSettings(**model.options))
    remote = RemoteModel(dataclasses.replace(endpoint, provider=provider, model=name))
    return remote.respond(messages, TOOLS, seconds=60, tokens=None)


def test_openrouter_is_asked_to_cache_claude(model):
    model.always = bash("ls")
    ask_as("openrouter", "anthropic/claude-sonnet-4.6", model)
    ask_as("openrouter", "openai/gpt-5", model)
    assert [r.get("cache_control") for r in model.requests] == [{"type": "ephemeral"}, None]


@pytest.mark.parametrize("provider", ["gemini", "openrouter"])
def test_gemini_gets_a_placeholder_on_another_models_call(model, provider):
    turn = ask(model.will(bash("ls"), bash("ls")))
    ask_as(
        provider,
        "google/gemini-3.8-flash",
        model,
        [*START, turn, ToolOutput("call_1", (TextPart("{}"),))],
    )
    assert "skip_thought_signature_validator" in str(model.requests[1]["messages"][2])


def test_reasoning_that_a_server_does_not_know_is_left_out(model):
    turn = ask(model.will(reply(tool_call("bash", {}), reasoning="Hm.")))
    model.will(error(400, "messages.2: property 'reasoning' is unsupported"), bash("ls"))
    ask(model, [*START, turn, ToolOutput("call_1", (TextPart("{}"),))])
    assert ["reasoning" in r["messages"][2] for r in model.requests[1:]] == [True, False]


def test_deadline_cuts_a_request_short(model):
    released = threading.Event()
    with pytest.raises(OutOfTime):
        ask(model.will(lambda _: released.wait(60) and bash("ls")), seconds=0.2)
    released.set()


def test_low_token_budget_caps_the_reply_where_it_can(model):
    ask(model.will(error(400, "Unsupported parameter: 'max_tokens'"), bash("ls")), tokens=500)
    assert [request.get("max_tokens") for request in model.requests] == [500, None]


def test_model_that_does_not_reason_is_asked_again_without_include(model):
    model.will(error(400, "Encrypted content is not supported with this model."), {"output": []})
    ask(model, api="responses")
    assert ["include" in request for request in model.requests] == [True, False]


@pytest.mark.parametrize(
    "failure",
    [
        error(400, "Provider returned error", metadata={"raw": "prompt is too long"}),
        error(429, "Request too large for gpt"),
    ],
)
def test_overflow_in_disguise(model, failure):
    with pytest.raises(ContextOverflow):
        ask(model.will(failure))


def test_missing_usage_is_estimated_and_says_so(model):
    usage = ask(model.will({"choices": bash("ls")["choices"]})).usage
    assert usage.estimated and usage.total_tokens > 0


def test_openai_goes_through_responses_with_its_reasoning(model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-value")
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "abc"}
    call = {
        "type": "function_call",
        "id": "fc_1",
        "call_id": "c1",
        "name": "bash",
        "arguments": "{}",
    }
    usage = {"input_tokens": 9, "output_tokens": 1, "input_tokens_details": {"cached_tokens": 4}}
    model.always = {
        "output": [reasoning | {"content": None}, call | {"status": "completed"}],
        "usage": usage,
        "error": None,
    }
    remote = RemoteModel(resolve(RunSettings(model="openai/gpt-5")))
    turn = remote.respond(START, TOOLS, seconds=60, tokens=None)
    remote.respond(
        [*START, turn, ToolOutput("c1", (TextPart("done"),))], TOOLS, seconds=60, tokens=None
    )
    assert (turn.usage.total_tokens, turn.usage.cached_tokens) == (10, 4)
    assert model.paths == ["/v1/responses"] * 2
    output = {"type": "function_call_output", "call_id": "c1", "output": "done"}
    assert model.requests[1]["input"][2:] == [reasoning, call, output]
    assert model.requests[1]["store"] is False


@pytest.mark.parametrize(
    ("api", "field", "sent"),
    [
        ("chat", "content", "{}\n\nHurry."),
        ("ollama", "content", "{}\n\nHurry."),
        ("responses", "output", "{}\n\nHurry."),
        ("messages", "content", [{"type": "text", "text": text} for text in ("{}", "Hurry.")]),
    ],
)
def test_every_part_of_a_result_is_sent(model, api, field, sent):
    output = ToolOutput("c1", (TextPart("{}"), TextPart("Hurry.")))
    with pytest.raises(ModelRefused):
        ask(model.will(error(401)), [output], api=api)
    (message,) = model.requests[0]["input" if api == "responses" else "messages"]
    assert (message["content"][0] if api == "messages" else message)[field] == sent
