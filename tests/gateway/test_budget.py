"""The gateway's budget, against a scripted provider that drops, hangs and reasons unseen."""

import itertools
import threading
import tracemalloc

import pytest

from lockedroom.gateway import server, upstream
from lockedroom.records.events import TurnEvent
from tests.support import scripted_streams as streams
from tests.support.helpers import eventually
from tests.support.scripted import Raw, Stream, reply
from tests.support.scripted_messages import message

pytestmark = pytest.mark.slow

LONG = [{"role": "user", "content": "word" * 8750}]


@pytest.fixture
def hang():
    """Blocks a reply until the test ends."""
    over = threading.Event()
    yield over.wait
    over.set()


@pytest.mark.parametrize("failure", [Raw(None), Raw(504), Stream([])], ids=str)
def test_call_that_may_have_been_billed_counts(connect, model, failure):
    model.always = failure
    agent = connect(max_tokens=10_000)
    statuses = [agent.call(messages=LONG)[0] for _ in range(2)]
    assert statuses[1] == 402 and len(model.requests) == 1
    assert agent.trace.usage.estimated and agent.trace.usage.input_tokens > 8750


@pytest.mark.parametrize("status", [400, 429, 529])
def test_refused_call_is_free(connect, model, status):
    model.always = Raw(status)
    agent = connect(max_tokens=10_000, max_steps=1)
    assert [agent.call(messages=LONG)[0] for _ in range(2)] == [status] * 2


def test_call_that_was_never_sent_is_free(connect, model):
    agent = connect(max_tokens=10_000, max_steps=1)
    model.close()
    assert [agent.call(messages=LONG)[0] for _ in range(2)] == [502] * 2


def test_stream_gets_a_limit_and_a_run_that_passes_it_is_stopped(connect, model):
    usage = {"prompt_tokens": 5, "completion_tokens": 100_000}
    model.will(Stream([streams.chat_chunk(content="Hi."), {"choices": [], "usage": usage}]))
    agent = connect(max_tokens=20_000)
    agent.call(stream=True)
    assert 19_900 < model.requests[0]["max_tokens"] < 20_000
    assert "passed 20,000 tokens" in agent.gateway.exhausted


def test_added_limit_is_lowered_until_the_model_takes_it(connect, model):
    too_high = Raw(400, {"error": {"message": "max_tokens is too large"}})
    model.always = lambda sent: too_high if sent["max_tokens"] > 8192 else reply(content="Hi.")
    agent = connect(max_tokens=1_000_000)
    assert [agent.call()[0], agent.call()[0], agent.call(max_tokens=9000)[0]] == [200, 200, 400]
    assert [sent["max_tokens"] for sent in model.requests] == [32_000, 16_000, 8000, 8000, 9000]


def test_thinking_stays_below_a_lowered_limit(connect, model):
    model.will(message(stop="end_turn") | {"usage": {"input_tokens": 4000}})
    agent = connect(max_tokens=5000)
    asked = {"max_tokens": 32_000, "thinking": {"type": "enabled", "budget_tokens": 31_999}}
    assert [agent.call("/v1/messages", **asked)[0] for _ in range(2)] == [200, 402]
    (sent,) = model.requests
    assert 1024 <= sent["thinking"]["budget_tokens"] < sent["max_tokens"] < 5000


def test_picture_is_not_estimated_as_text(connect, model):
    model.will(reply(content="A cat."))
    picture = {
        "type": "image_url",
        "image_url": {"url": "data:image/png;base64,iVBOR" + "A" * 10**6},
    }
    assert (
        connect(max_tokens=5000).call(messages=[{"role": "user", "content": [picture]}])[0] == 200
    )


def test_history_behind_an_id_is_counted(connect, model):
    model.always = streams.responses("Hi.")
    agent = connect(max_tokens=210)
    agent.call("/v1/responses", stream=True)
    assert agent.call("/v1/responses", stream=True, previous_response_id="resp_1")[0] == 402


def test_calls_run_together_while_the_budget_holds_them_all(connect, model, hang):
    model.always = lambda _: hang()
    agent = connect(max_tokens=2500)
    for _ in range(3):
        agent.start(max_tokens=1000)
    eventually(lambda: len(model.requests) >= 2 and len(agent.gateway._in_flight) == 3)
    assert len(model.requests) == 2


@pytest.mark.parametrize("has_begun", [False, True])
def test_hung_call_does_not_block_its_retry(connect, model, hang, has_begun):
    model.will(Stream([hang]) if has_begun else lambda _: hang(), reply(content="Hi."))
    agent = connect(max_tokens=20_000)
    first = agent.start(messages=LONG, stream=True)
    eventually(lambda: model.requests)
    first.kill()
    assert agent.call()[0] == 200
    lost = agent.trace.all(TurnEvent)[0].turn.usage
    assert lost.input_tokens > 8750 and lost.output_tokens >= 100 * server.GRACE
    assert model.requests[1]["max_tokens"] < 20_000 - lost.total_tokens


def test_waiting_call_that_is_abandoned_is_never_sent(connect, model, hang):
    model.always = lambda _: hang()
    agent = connect(max_tokens=1000)
    agent.start()
    eventually(lambda: model.requests)
    second = agent.start()
    eventually(lambda: len(agent.gateway._in_flight) == 2)
    second.kill()
    eventually(lambda: len(agent.gateway._in_flight) == 1)
    assert len(model.requests) == 1


def test_endless_stream_is_not_held_in_memory(connect, model, monkeypatch):
    monkeypatch.setattr(upstream, "MAX_REPLY", 1 << 20)
    chunk = b'data: {"choices": [{"delta": {"content": "a"}}]}\n\n'
    model.will(Stream(itertools.repeat(chunk * 100)))
    agent = connect()
    tracemalloc.start()
    try:
        process = agent.start(stream=True)
        while process.read(60):
            pass
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # Its events, if kept, would take about 15 MB.
    assert agent.trace.usage.output_tokens > 4000 and peak < 6 << 20


def test_cache_for_an_hour_costs_more(connect, model):
    usage = {"input_tokens": 0, "cache_creation_input_tokens": 100_000, "output_tokens": 0}
    usage["cache_creation"] = {"ephemeral_1h_input_tokens": 100_000}
    model.will(message(stop="end_turn") | {"usage": usage})
    agent = connect(model="anthropic/claude-sonnet-4-5")
    agent.call("/v1/messages")
    # The list price is $6 for a million tokens, against $3.75 for five minutes.
    assert agent.trace.usage.cost == pytest.approx(0.60)


def test_priority_tier_costs_more(connect, model):
    model.always = reply(content="Hi.")
    agent = connect(model="openai/gpt-5")
    agent.call()
    agent.call(service_tier="priority")
    usual, priority = (event.turn.usage.cost for event in agent.trace.all(TurnEvent))
    assert priority == pytest.approx(2 * usual)
