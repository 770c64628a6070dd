"""A key or a document goes only where the user said. Every server here is on loopback."""

import os
import socket
import threading
from contextlib import closing

import pytest

from lockedroom import InputError
from lockedroom.common.settings import RunSettings
from lockedroom.models import network
from lockedroom.models.base import ModelRefused, Prompt, ToolSpec
from lockedroom.models.providers import resolve, resolve_judge
from lockedroom.models.remote import RemoteModel
from tests.support.scripted import Raw, ScriptedModel, bash, in_form_of


@pytest.fixture(autouse=True)
def _no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def other():
    with closing(ScriptedModel()) as server:
        server.always = bash("ls")
        yield server


def root(server):
    return server.url.removesuffix("/v1")


def ask(**options):
    with closing(RemoteModel(resolve(RunSettings(**options)))) as remote:
        tools = [ToolSpec("bash", "Run.", {"type": "object"})]
        return remote.respond([Prompt("user", "Go.")], tools, seconds=60, tokens=None)


@pytest.mark.parametrize("suffix", ["", "/", "/v1"])
@pytest.mark.parametrize("api", [None, "chat"])
def test_anthropic_base_url(model, monkeypatch, suffix, api):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{root(model)}/team{suffix}")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "company-key")
    path = "/team/v1/chat/completions" if api else "/team/v1/messages"
    assert resolve(RunSettings(model="anthropic/claude")).url.startswith(root(model))
    model.will(in_form_of(path, bash("ls")))
    ask(model="anthropic/claude", api=api)
    assert model.paths == [path] and model.headers[0]["authorization"] == "Bearer company-key"


@pytest.mark.parametrize(
    ("name", "variable"),
    [
        ("anthropic", "ANTHROPIC_BASE_URL"),
        ("openai", "OPENAI_BASE_URL"),
        ("gemini", "GOOGLE_GEMINI_BASE_URL"),
    ],
)
def test_judge_goes_to_the_users_address_and_a_bad_one_is_no_default(monkeypatch, name, variable):
    monkeypatch.setenv(f"{name.upper()}_API_KEY", "key")
    monkeypatch.setenv(variable, "http://127.0.0.1:9/own")
    settings = RunSettings(model="ollama/q", judge=f"{name}/m")
    assert resolve_judge(settings, None).url.startswith("http://127.0.0.1:9/own")
    given = settings.model_copy(update={"base_url": "http://127.0.0.1:8/v1"})
    assert (resolve_judge(given, None).url, resolve_judge(given, None).key) == (
        given.base_url,
        None,
    )
    monkeypatch.setenv(variable, "own.example")
    with pytest.raises(InputError, match=variable):
        resolve_judge(settings, None)


def test_bearer_token_and_own_headers(model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", root(model))
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "token")
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "wrkspc_1")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: a: b\n")
    assert resolve(RunSettings(model="anthropic/claude")).url == model.url
    model.will(in_form_of("/messages", bash("ls")))
    ask(model="anthropic/claude")
    sent = {"authorization": "Bearer token", "anthropic-workspace-id": "wrkspc_1", "x-team": "a: b"}
    assert sent.items() <= model.headers[0].items() and "x-api-key" not in model.headers[0]


def test_headers_for_another_server(model, monkeypatch):
    monkeypatch.setenv("LOCKEDROOM_HEADERS", "Api-Key: own")
    ask(**model.will(bash("ls")).options)
    assert model.headers[0]["api-key"] == "own"
    assert not resolve(RunSettings(model="ollama/q")).headers
    monkeypatch.setenv("LOCKEDROOM_HEADERS", "hidden-value")
    with pytest.raises(InputError, match=r"^LOCKEDROOM_HEADERS must hold a `Name: value`"):
        ask(**model.options)


@pytest.mark.parametrize(("key", "header"), [("0123abcd", "0123abcd"), ("eyJ0eXAi.x.y", None)])
def test_azure_takes_a_key_and_a_token_differently(monkeypatch, key, header):
    monkeypatch.setenv("LOCKEDROOM_API_KEY", key)
    endpoint = resolve(RunSettings(model="d", base_url="https://r.openai.azure.com/openai/v1"))
    assert endpoint.headers_for("chat").get("api-key") == header


@pytest.mark.parametrize("api", ["chat", "messages"])
def test_redirect_is_not_followed(model, other, api):
    model.will(Raw(307, "", {"Location": f"{other.url}/chat/completions"}))
    with pytest.raises(ModelRefused, match="redirects to"):
        ask(**model.options, api=api)
    assert not other.requests


@pytest.mark.parametrize("api", ["chat", "messages", "ollama"])
@pytest.mark.parametrize("variable", ["HTTP_PROXY", "all_proxy"])
def test_loopback_is_not_reached_through_a_proxy(model, other, monkeypatch, variable, api):
    monkeypatch.setenv(variable, root(other))
    ask(**model.will(in_form_of(f"/{api}", bash("ls"))).options, api=api)
    assert model.requests and not other.requests


@pytest.mark.parametrize(
    ("host", "is_proxied"),
    [
        *((host, False) for host in ("localhost", "[::1]", "0.0.0.0", "192.168.1.9", "gpu")),
        *((host, False) for host in ("gpu.local", "host.docker.internal", "llm.own.test:8080")),
        *((host, True) for host in ("api.openai.com", "localhost.example.com", "8.8.8.8")),
    ],
)
def test_which_hosts_get_the_proxy(monkeypatch, host, is_proxied):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:9")
    monkeypatch.setenv("NO_PROXY", ".own.test")
    assert network.proxy_for(f"https://{host}/v1") == ("http://127.0.0.1:9" if is_proxied else None)


def test_socks_proxy_is_used(model, monkeypatch):
    # This lets the proxy be asked for a server on loopback.
    monkeypatch.setattr(network, "_is_local", lambda _: False)
    asked = []

    def serve(listener):
        client, _ = listener.accept()
        client.recv(3)
        client.sendall(b"\5\0")
        asked.append(int.from_bytes(client.recv(100)[-2:]))
        client.sendall(b"\5\0\0\1" + bytes(6))
        model._server.finish_request(client, ("127.0.0.1", 0))
        client.close()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=[listener], daemon=True).start()
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{listener.getsockname()[1]}")
        assert ask(**model.will(bash("ls")).options).calls
    assert asked == [model._server.server_port]


def test_unusable_proxy_is_named_without_its_password(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks4://me:hidden@127.0.0.1:9")
    with pytest.raises(InputError, match=r"^ALL_PROXY is not an http, https, socks5 or socks5h"):
        network.client_options("https://models.test/v1")


@pytest.mark.parametrize("content", [None, "not a certificate"])
def test_unusable_certificate_file_is_named(model, monkeypatch, tmp_path, content):
    if content:
        (tmp_path / "ca.pem").write_text(content)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with pytest.raises(InputError, match=r"SSL_CERT_FILE names .*ca\.pem"):
        ask(model="m", base_url=model.url.replace("http", "https"))
    assert ask(**model.will(bash("ls")).options).calls, "plain HTTP needs no certificate"
