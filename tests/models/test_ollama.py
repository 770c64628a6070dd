"""Ollama's own API, against a scripted server."""

import pytest

from lockedroom import InputError, ModelError, investigate
from tests.support.scripted import Raw, answer, bash, reply, tool_call


@pytest.fixture
def run(model, folder, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", model.url.removesuffix("/v1"))
    return lambda **options: investigate(
        folder, question="Who?", shell="bashkit", model="ollama/qwen3", **options
    )


def test_large_context_is_asked_for_and_nothing_is_dropped(run, model):
    model.will(reply(tool_call("bash", {"command": "ls"}), reasoning="Hm."), answer())
    outcome = run()
    assert (outcome.status, outcome.usage.total_tokens) == ("accepted", 300)
    last = model.requests[-1]
    assert (last["options"], last["truncate"], last["shift"]) == ({"num_ctx": 32768}, False, False)
    asked, answered = last["messages"][2:4]
    assert (asked["thinking"], answered["tool_name"]) == ("Hm.", "bash")
    assert asked["tool_calls"][0]["function"]["arguments"] == {"command": "ls"}


def test_context_can_be_chosen(run, model, monkeypatch):
    monkeypatch.setenv("OLLAMA_CONTEXT_LENGTH", "65536")
    model.will(answer())
    run(max_tokens=500)
    assert model.requests[0]["options"] == {"num_ctx": 65536, "num_predict": 500}
    monkeypatch.setenv("OLLAMA_CONTEXT_LENGTH", "64k")
    with pytest.raises(InputError, match="number of tokens"):
        run()


@pytest.mark.parametrize(
    ("status", "words", "remedy"),
    [
        (400, "the input length exceeds the context length", "OLLAMA_CONTEXT_LENGTH above 32768"),
        (500, "model requires more system memory (9 GiB)", "OLLAMA_CONTEXT_LENGTH below 32768"),
        (404, "model 'qwen3' not found", "ollama pull qwen3"),
    ],
)
def test_failure_names_the_remedy(run, model, status, words, remedy):
    model.will(Raw(status, {"error": words}))
    with pytest.raises(ModelError, match=remedy):
        run()


def test_compatible_api_is_warned_of_before_the_first_step(run, model, caplog):
    model.will(lambda _: bash("ls") if "4,096" in caplog.text else Raw(401), answer())
    assert run(api="chat").status == "accepted"
    assert model.paths[0] == "/v1/chat/completions"
