"""A reply that reaches a limit before it makes a call."""

import pytest

from lockedroom import ModelError, investigate
from tests.support.helpers import write_files
from tests.support.scripted import Raw, answer, bash, reply
from tests.support.scripted_messages import message

pytestmark = pytest.mark.slow

FULL = Raw(200, {"message": {"content": "Let me"}, "done_reason": "length", "eval_count": 9})


@pytest.fixture
def run(model, folder):
    options = {"question": "Who?", "shell": "bashkit", **model.options}
    return lambda **more: investigate(folder, **options | more)


def test_thinking_that_takes_our_whole_limit_gets_more_and_is_then_blamed_on_ours(run, model):
    model.always = message({"type": "thinking", "thinking": "Hm."}, stop="max_tokens")
    outcome = run(model="anthropic/claude")
    assert [request["max_tokens"] for request in model.requests] == [16_000, 32_000]
    assert "32,000 tokens that lockedroom allowed" in outcome.reason and outcome.steps == 2


def test_limit_is_never_more_than_is_left(run, model):
    model.always = message(stop="max_tokens")
    run(model="anthropic/claude", max_tokens=9000)
    assert [request["max_tokens"] for request in model.requests] == [9000, 7990]


def test_servers_own_limit_is_named(run, model):
    model.always = reply(content="Let me", finish="length")
    assert "The server cut" in run().reason and len(model.requests) == 2
    assert "cut off" in model.requests[1]["messages"][-1]["content"]


def test_full_context_is_shortened_and_failing_that_named(run, model, folder):
    write_files(folder, {"long.txt": "word\n" * 1000})
    model.will(bash("cat long.txt"), FULL, answer(), FULL)
    assert run(api="ollama", judge=False).status == "accepted"
    assert "shortened to fit" in model.requests[-1]["messages"][3]["content"]
    assert "OLLAMA_CONTEXT_LENGTH above 32768" in run(api="ollama").reason


def test_judge_that_is_cut_off_accepts_nothing(run, model):
    model.will(answer()).judge = lambda _: reply(content="Hm", finish="length")
    with pytest.raises(ModelError, match=r"nothing is accepted\. The server cut"):
        run()
