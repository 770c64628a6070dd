import pytest

from lockedroom import InputError
from lockedroom.common.settings import RunSettings
from lockedroom.models.providers import resolve


@pytest.fixture
def keys(monkeypatch):
    for name in ("openai", "gemini", "anthropic", "openrouter"):
        monkeypatch.setenv(f"{name.upper()}_API_KEY", f"key-of-{name}\n")


@pytest.mark.parametrize(
    ("model", "sent", "host", "key", "api"),
    [
        ("openai/gpt-5", "gpt-5", "api.openai.com", "key-of-openai", "responses"),
        ("gemini/flash", "flash", "generativelanguage.googleapis.com", "key-of-gemini", "chat"),
        ("anthropic/claude", "claude", "api.anthropic.com", "key-of-anthropic", "messages"),
        ("openrouter/openai/gpt-5", "openai/gpt-5", "openrouter.ai", "key-of-openrouter", "chat"),
        ("ollama/qwen3:8b", "qwen3:8b", "localhost:11434", None, "ollama"),
    ],
)
def test_provider(keys, model, sent, host, key, api):
    endpoint = resolve(RunSettings(model=model))
    assert (endpoint.model, endpoint.url.split("/")[2], endpoint.key, endpoint.api) == (
        sent,
        host,
        key,
        api,
    )


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://api.openai.com/v1", "key-of-openai"),
        ("http://api.openai.com/v1", None),
        ("https://api.openai.com.example/v1", None),
        ("https://api.openai.com@example.test/v1", None),
    ],
)
def test_key_goes_only_to_its_own_host(keys, url, key):
    assert resolve(RunSettings(model="openai/gpt-oss", base_url=url)).key == key


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "gemini/flash"}, "Set GEMINI_API_KEY"),
        ({"model": "gemni/flash"}, "Did you mean gemini"),
        ({"model": "gpt-5"}, "provider/name"),
        ({"base_url": "http://localhost/v1"}, "needs --model"),
        ({"model": "m", "base_url": "localhost:8080"}, "must be a URL"),
    ],
)
def test_mistake_is_explained(options, message):
    with pytest.raises(InputError, match=message):
        resolve(RunSettings(**options))


def test_ollama_host(monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", "box")
    assert resolve(RunSettings(model="ollama/q")).url == "http://box:11434/v1"
