"""The gateway, between a real sandbox and a scripted provider."""

import itertools
import json
import threading

import pytest

from lockedroom.gateway import allowance, recording, replies, server, upstream
from lockedroom.gateway.port import MAX_REQUEST
from lockedroom.models.providers import OWN_KEY_VARIABLE
from lockedroom.records.events import PromptEvent, RefusalEvent, ResultEvent, TurnEvent
from tests.support import scripted_streams as streams
from tests.support.helpers import eventually
from tests.support.scripted import Raw, ScriptedModel, Stream, bash, reply

pytestmark = pytest.mark.slow

PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
RESULTS = {
    "chat": {"messages": [{"role": "tool", "tool_call_id": "call_1", "content": "a.txt"}]},
    "responses": {
        "input": [{"type": "function_call_output", "call_id": "call_1", "output": "a.txt"}]
    },
    "messages": {
        "messages": [
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "call_1", "content": "a.txt"}],
            }
        ]
    },
}


@pytest.mark.smoke
def test_host_sets_the_model_the_path_and_the_headers(connect, model):
    agent = connect()
    model.will(reply(content="Hello"))
    status, text = agent.call("/v1/chat/completions?api-version=../../files")
    assert status == 200 and "Hello" in text
    assert model.requests == [{"model": "scripted"}] and model.paths == ["/v1/chat/completions"]
    assert model.headers[0]["authorization"] == f"Bearer {agent.key}"
    assert not model.headers[0].keys() & {"openai-project", "anthropic-beta"}


@pytest.mark.parametrize("name", PATHS)
def test_streams_are_recorded_as_turns_with_their_results(connect, model, name):
    agent, stream = connect(), getattr(streams, name)
    model.will(stream("Looking.", "bash", {"command": "ls"}), stream("Done."))
    assert agent.call(PATHS[name], stream=True)[0] == 200
    assert agent.call(PATHS[name], stream=True, **RESULTS[name])[0] == 200
    assert model.paths == [PATHS[name]] * 2
    assert [event.turn.text for event in agent.trace.all(TurnEvent)] == ["Looking.", "Done."]
    (result,) = agent.trace.all(ResultEvent)
    assert (result.step, result.tool, result.arguments) == (1, "bash", {"command": "ls"})
    assert result.result.content == "a.txt"
    assert agent.trace.usage.total_tokens == 200 and not agent.trace.usage.estimated


def test_known_secret_is_masked_on_its_way_to_the_provider(connect, model):
    agent = connect()
    model.will(reply(content="Hello"))
    agent.call(messages=[{"role": "user", "content": f"I found {agent.key}."}])
    assert model.requests[0]["messages"][0]["content"] == "I found WITHHELD_SECRET."


def test_history_is_stored_once(connect, model):
    agent, history = connect(), [{"role": "system", "content": "Be brief."}]
    model.always = bash("ls")
    for text in ("Go on.", "Go on.", "Stop."):
        history.append({"role": "user", "content": text})
        agent.call(messages=history)
    told = [event.text for event in agent.trace.all(PromptEvent)]
    assert told == ["Be brief.", "Go on.", "Go on.", "Stop."]


def test_first_token_arrives_before_the_second_is_made(connect, model):
    has_arrived = threading.Event()
    model.will(
        Stream(
            [streams.chat_chunk(content="one"), has_arrived.wait, streams.chat_chunk(content="2")]
        )
    )
    agent = connect()
    process, seen = agent.start(stream=True), b""
    while b"one" not in seen:
        seen += process.read(30)
    has_arrived.set()
    assert process.wait(30) is not None and agent.trace.all(TurnEvent)[0].turn.text == "one2"


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"path": "/v1/files"}, 404),
        ({"path": "/v1/responses/resp_1", "method": "GET"}, 404),
        ({"path": "/v1/chat/completions/../../files"}, 404),
        ({"path": "/v1/messages/batches"}, 404),
        ({"tools": [{"type": "web_search"}], "tool_choice": "required"}, 403),
        ({"n": 50}, 400),
        ({"stream": "false"}, 400),
        ({"raw": b"[" + b"[]," * replies.MAX_VALUES + b"0]"}, 413),
        ({"raw": b"[1"}, 400),
        ({"raw": b"[" * 100_000}, 400),
        ({"raw": b" " * (MAX_REQUEST + 1)}, 413),
    ],
    ids=lambda value: str(value)[:40],
)
def test_refusals_reach_the_agent_and_the_trace_and_not_the_provider(
    connect, model, request_, status
):
    agent = connect()
    got, text = agent.call(**request_)
    (refusal,) = agent.trace.all(RefusalEvent)
    assert got == status and refusal.reason in text and not model.requests


def test_allow_hosted_passes_hosted_tools(connect, model):
    model.will(reply(content="Found."))
    assert connect(allow_hosted=True).call(tools=[{"type": "web_search"}])[0] == 200


def test_hosted_tool_is_left_out_and_the_call_goes_on(connect, model, caplog):
    agent, own = connect(), {"name": "f", "input_schema": {}}
    model.always = streams.messages("Hi.")
    tools = [{"type": "web_search_20250305", "name": "web_search"}, own]
    assert [agent.call("/v1/messages", tools=tools)[0] for _ in range(2)] == [200, 200]
    assert model.requests[0]["tools"] == [own] and caplog.text.count("web_search_2") == 1


def test_betas_and_the_users_own_headers_are_sent(connect, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url.removesuffix("/v1"))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-0123456789")
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "wrkspc_1")
    agent = connect(model="anthropic/claude", base_url=None)
    model.will(streams.messages("Hi."))
    assert agent.call("/v1/messages?beta=true", context_management={"edits": []})[0] == 200
    assert model.headers[0]["anthropic-beta"] == "context-management-2025-06-27,new-2027"
    assert model.headers[0]["anthropic-workspace-id"] == "wrkspc_1"


@pytest.mark.parametrize("path", ["/v1/messages/count_tokens", "/v1/responses/input_tokens"])
def test_counting_tokens_is_checked_and_is_no_step(connect, model, path):
    agent = connect(max_tokens=100)
    model.will({"input_tokens": 1234})
    status, text = agent.call(path)
    assert status == 200 and "1234" in text and agent.trace.steps == 0
    assert model.paths == [path] and model.requests == [{"model": "scripted"}]
    assert agent.call(path, mcp_servers=[{}])[0] == 403


def test_local_server_is_not_reached_through_a_proxy(connect, model, monkeypatch):
    proxy = ScriptedModel()
    monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    model.will(reply(content="Hi."))
    status, _ = connect().call()
    proxy.close()
    assert status == 200 and not proxy.requests


def test_only_this_runs_responses_may_be_continued(connect, model):
    agent = connect()
    model.always = streams.responses("Hi.")
    statuses = [
        agent.call("/v1/responses", stream=True, previous_response_id=earlier)[0]
        for earlier in ("resp_1", None, "resp_1")
    ]
    assert statuses == [403, 200, 200]


def test_model_list_is_answered_by_the_host(connect, model):
    status, text = connect().call("/v1/models", "GET")
    assert status == 200 and json.loads(text.partition("\n")[2])["data"][0]["id"] == "scripted"
    assert not model.requests


def test_wrong_api_for_the_provider_is_named(connect, model, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789")
    status, text = connect(model="openai/gpt-4o", base_url=None).call("/v1/messages")
    assert status == 400 and "speaks Chat Completions or Responses" in text


def test_redirect_is_not_followed(connect, model):
    other = ScriptedModel()
    model.will(Raw(307, "", {"Location": f"{other.url}/chat/completions"}))
    status, text = connect().call()
    other.close()
    assert status == 502 and "redirect" in text and other.url not in text and not other.requests


def test_key_is_in_no_reply(connect, model):
    agent = connect()
    key, escaped = agent.key, agent.key.replace("/", "\\/")
    model.will(
        Raw(401, {"error": {"message": f"Incorrect key: {key[:8]}***{key[-8:]}"}}),
        Raw(500, f'{{"error": "Bad header {key} or {escaped}"}}', {"X-Debug": key}),
        reply(content=f"Your key is {key}"),
        Stream([b"data: " + key[:9].encode(), key[9:].encode() + b"\n\n"]),
    )
    replies = [agent.call() for _ in range(4)]
    assert [status for status, _ in replies] == [401, 500, 200, 200]
    assert not any(key[-8:] in text for _, text in replies)
    assert key not in str(agent.gateway.environment)


def test_steps_hold_for_calls_made_at_once(connect, model):
    agent = connect(max_steps=3)
    model.always = reply(content="Hi.")
    statuses = [agent.finish(each)[0] for each in [agent.start() for _ in range(8)]]
    assert sorted(statuses) == [200] * 3 + [402] * 5 and len(model.requests) == 3
    assert "--max-steps" in agent.gateway.exhausted


def test_tokens_hold_for_calls_made_at_once(connect, model):
    agent = connect(max_tokens=200)
    model.always = reply(content="Hi.", tokens=100)
    statuses = [agent.finish(each)[0] for each in [agent.start(max_tokens=999) for _ in range(5)]]
    assert sorted(statuses) == [200] * 2 + [402] * 3
    first, second = (request["max_tokens"] for request in model.requests)
    assert 180 < first < 200 and second == first - 100


def test_cost_limits_the_output_and_then_the_calls(connect, model):
    agent = connect(model="openai/gpt-4o", max_cost=0.01)
    model.always = reply(content="Hi.", tokens=3000)
    assert [agent.call()[0] for _ in range(3)] == [200, 200, 402]
    # gpt-4o's list price is $10 for a million tokens out, and $2.50 for a million in.
    assert 990 < model.requests[0]["max_tokens"] <= 1000 and model.requests[1]["max_tokens"] < 250
    assert agent.trace.usage.cost == pytest.approx(0.01515)


@pytest.mark.parametrize("limit", [{"max_tokens": 500}, {"deadline": 600}], ids=str)
def test_endless_stream_is_cut_off_and_counted(connect, model, clock, limit):
    pause = threading.Event().wait
    chunk = streams.chat_chunk(content="word " * 20)
    model.will(Stream(itertools.cycle([chunk, lambda: pause(0.01)])))
    agent = connect(**limit)
    process = agent.start(stream=True)
    seen = b""
    while b"word" not in seen:
        seen += process.read(60) or pytest.fail(f"it ended after {seen}")
    clock.start_at(limit.get("deadline", 0))
    while process.read(60):
        pass
    assert process.result().exit_code != 0, "the client must see that the reply is not whole"
    assert agent.trace.usage.estimated and agent.trace.usage.output_tokens > 0
    assert agent.call()[0] == 402


def test_hanging_up_does_not_hide_a_calls_cost(connect, model):
    has_gone = threading.Event()
    model.will(Stream([has_gone.wait, *streams.chat("Hello.").events]))
    agent = connect()
    process = agent.start(stream=True)
    eventually(lambda: model.requests)
    process.kill()
    has_gone.set()
    assert eventually(lambda: agent.trace.usage.total_tokens) == 100


def test_calls_at_once_are_bounded(connect, model, monkeypatch):
    monkeypatch.setattr(server, "CALLS_AT_ONCE", 2)
    monkeypatch.setattr(server, "MAX_WAITING", 3)
    may_answer = threading.Event()
    model.always = Stream([may_answer.wait, *streams.chat("Hello.").events])
    agent = connect()
    processes = [agent.start(stream=True) for _ in range(4)]
    eventually(lambda: agent.trace.all(RefusalEvent) and len(model.requests) >= 2)
    assert len(model.requests) == 2
    may_answer.set()
    assert sorted(agent.finish(each)[0] for each in processes) == [200, 200, 200, 429]


@pytest.mark.parametrize("body", ["not JSON", {"choices": 3}, {"usage": {"prompt_tokens": "x"}}])
def test_malformed_reply_is_passed_on_and_counted(connect, model, body):
    model.will(Raw(200, body))
    agent = connect()
    assert agent.call()[0] == 200 and agent.trace.steps == 1 and agent.trace.usage.estimated


@pytest.mark.parametrize("count", [-500, 10**400], ids=["negative", "huge"])
def test_impossible_usage_is_estimated(connect, model, count):
    model.will(reply(content="Hi.") | {"usage": {"prompt_tokens": count}})
    agent = connect(model="openai/gpt-4o", max_cost=1)
    assert agent.call()[0] == 200
    assert agent.trace.usage.estimated and 0 < agent.trace.usage.cost < 0.01


def test_deeply_nested_event_is_passed_on(connect, model):
    deep = b'data: {"delta": ' + b"[" * 900 + b"]" * 900 + b"}\n\n"
    model.will(Stream([deep, *streams.chat("Hello.").events]))
    agent = connect()
    assert "[DONE]" in agent.call(stream=True)[1] and agent.trace.usage.total_tokens == 100


def test_unforeseen_error_ends_the_call_and_the_run(connect, monkeypatch):
    agent = connect()
    monkeypatch.setattr(upstream.Upstream, "post", lambda *_: {}[agent.key])
    assert agent.start().wait(30) != 0
    assert str(agent.gateway.failure) == "The gateway failed on a call (KeyError)."


def test_providers_errors_are_not_free_for_ever(connect, model, monkeypatch):
    monkeypatch.setattr(allowance, "MAX_ERRORS_IN_A_ROW", 2)
    model.will(Raw(500), reply(content="Hi."))
    agent = connect()
    assert [agent.call()[0] for _ in range(5)] == [500, 200, 400, 400, 402]


def test_trace_takes_only_so_much(connect, model, monkeypatch):
    monkeypatch.setattr(recording, "MAX_RECORDED", 15_000)
    agent = connect()
    said = [[{"role": "user", "content": letter * 10_000}] for letter in "aab"]
    assert [agent.call(messages=each)[0] for each in said] == [400, 400, 402]
    assert len(agent.trace.all(PromptEvent)) == 1


def test_call_in_flight_at_the_end_is_counted(connect, model):
    may_answer = threading.Event()
    model.always = Stream([may_answer.wait])
    agent = connect()
    agent.start(stream=True, messages=[{"role": "user", "content": "word" * 1000}])
    eventually(lambda: model.requests)
    agent.gateway.close()
    may_answer.set()
    assert agent.trace.steps == 1 and agent.trace.usage.input_tokens > 1000


def test_placeholder_key_is_left_in_the_models_words(connect, model, monkeypatch):
    monkeypatch.setenv(OWN_KEY_VARIABLE, "anything")
    model.will(reply(content="Ask me anything."), Raw(500, "Bad key: anything"))
    agent = connect()
    assert "Ask me anything." in agent.call()[1] and "anything" not in agent.call()[1]
