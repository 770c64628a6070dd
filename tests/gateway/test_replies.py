import pytest

from lockedroom.gateway.replies import turn_of
from tests.support import scripted_streams as streams


def calls_in(*parts):
    turn = turn_of("chat", (streams.chat_chunk(tool_calls=[part]) for part in parts))
    return [(call.name, call.arguments) for call in turn.calls]


@pytest.mark.parametrize("ids", [("a", "b"), ("", "")])
@pytest.mark.parametrize("index", [{"index": 0}, {}])
def test_parallel_calls_under_one_index_stay_apart(ids, index):
    parts = [
        {**index, "id": call_id, "function": {"name": "f", "arguments": f'{{"n": {number}}}'}}
        for number, call_id in enumerate(ids)
    ]
    assert calls_in(*parts) == [("f", {"n": 0}), ("f", {"n": 1})]


def test_name_repeated_in_every_chunk_is_one_call():
    pieces = ['{"a": ', '{"b": 1}', "}"]
    parts = [{"index": 0, "id": "a", "function": {"name": "f", "arguments": p}} for p in pieces]
    assert calls_in(*parts) == [("f", {"a": {"b": 1}})]


def test_cut_off_stream_keeps_the_input_that_was_reported():
    usage = turn_of("messages", streams.messages("Hello.").events[:3]).usage
    assert usage.estimated and usage.input_tokens == 90


def test_compaction_is_counted():
    steps = [{"type": kind, "input_tokens": 100} for kind in ("compaction", "message")]
    reply = {"content": [], "usage": {"input_tokens": 100, "iterations": steps}}
    assert turn_of("messages", reply).usage.total_tokens == 200
