import pytest
from hypothesis import given
from hypothesis import strategies as st

from lockedroom.gateway.policy import Refusal, check_request, remove_hosted_tools

URL = "https://example.com/x"
PNG = "data:image/png;base64,AAAA"
INLINE_SEARCH = {"type": "tool_definition", "definition": {"type": "web_search_20250305"}}


def says(*parts):
    return [{"role": "user", "content": list(parts)}]


def in_result(part):
    return says({"type": "tool_result", "tool_use_id": "a", "content": [part]})


REACHES_OUT = [
    ("chat", {"web_search_options": {}}),
    ("chat", {"plugins": [{"id": "web"}]}),
    ("chat", {"models": ["another"]}),
    ("chat", {"extra_body": {"google": {"cached_content": "x"}}}),
    ("chat", {"tools": [{"google_search": {}}]}),
    ("chat", {"tools": [{"type": "function", "function": {"name": "f"}, "google_search": {}}]}),
    ("chat", {"messages": says({"type": "image_url", "image_url": {"url": URL}})}),
    ("chat", {"messages": says({"type": "image_url", "image_url": URL})}),
    ("chat", {"messages": says({"type": "video_url", "video_url": {"url": URL}})}),
    ("chat", {"messages": says({"type": "text", "text": "", "image_url": {"url": URL}})}),
    ("chat", {"messages": says({"type": "file", "file": {"file_id": "file-1"}})}),
    ("chat", {"messages": says({"type": "file", "file": {"file_data": URL}})}),
    ("chat", {"messages": says({"type": "input_audio", "input_audio": {"data": URL}})}),
    ("chat", {"messages": [{"role": "assistant", "audio": {"id": "audio_1"}}]}),
    *(
        ("responses", {"tools": [{"type": kind}]})
        for kind in ("web_search", "file_search", "code_interpreter", "mcp", "shell", "new_kind")
    ),
    ("responses", {"tools": [{"type": "namespace", "name": "n", "tools": [{"type": "mcp"}]}]}),
    ("responses", {"tool_choice": {"type": "web_search_preview"}}),
    ("responses", {"previous_response_id": "resp_other"}),
    ("responses", {"conversation": "conv_1"}),
    ("responses", {"prompt": {"id": "pmpt_1"}}),
    ("responses", {"background": True}),
    ("responses", {"input": [{"id": "msg_other"}]}),
    ("responses", {"input": [{"type": "item_reference", "id": "msg_other"}]}),
    ("responses", {"input": [{"type": "reasoning", "id": "rs_other", "summary": []}]}),
    ("responses", {"input": says({"type": "input_file", "file_url": URL})}),
    ("responses", {"input": says({"type": "input_image", "file_id": "file-1"})}),
    (
        "responses",
        {
            "input": [
                {
                    "type": "function_call_output",
                    "output": [{"type": "input_image", "image_url": URL}],
                }
            ]
        },
    ),
    ("messages", {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]}),
    ("messages", {"tools": [{"type": "code_execution_20250825", "name": "code_execution"}]}),
    ("responses", {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}),
    ("responses", {"input": [{"type": "additional_tools", "tools": [{"type": "mcp"}]}]}),
    ("responses", {"input": [{"type": "shell_call", "environment": {"container_id": "c"}}]}),
    ("responses", {"prompt_cache_options": {"comparison_response_id": "resp_other"}}),
    ("messages", {"diagnostics": {"previous_message_id": "msg_other"}}),
    ("messages", {"fallbacks": [{"model": "another"}]}),
    ("messages", {"messages": says({"type": "server_tool_use", "name": "web_fetch"})}),
    ("messages", {"messages": says({"type": "tool_addition", "tool": INLINE_SEARCH})}),
    ("messages", {"mcp_servers": [{"url": URL}]}),
    ("messages", {"container": "container_1"}),
    ("messages", {"messages": says({"type": "container_upload", "file_id": "f"})}),
    ("messages", {"messages": says({"type": "document", "source": {"type": "file"}})}),
    ("messages", {"messages": in_result({"type": "image", "source": {"type": "url", "url": URL}})}),
    ("messages", {"messages": says({"type": "image", "source": {"type": "base64", "url": URL}})}),
    ("chat", {"messages": says({"type": "input_audio", "input_audio": {"url": URL}})}),
    ("chat", {"messages": says({"type": "image_url", "image_url": {"url": PNG, "file_id": "f"}})}),
    ("chat", {"messages": [{"role": "user", "images": [URL]}]}),
    ("responses", {"input": [{"role": "assistant", "id": "msg_other", "content": []}]}),
    ("responses", {"input": [{"type": "function_call", "id": "fc_other"}]}),
    ("responses", {"tool_choice": {"type": "allowed_tools", "tools": [{"type": "mcp"}]}}),
]
STAYS_IN = [
    *((api, {"service_tier": "auto"}) for api in ("chat", "responses", "messages")),
    *((api, {"prompt_cache_options": {"ttl": "30m"}}) for api in ("chat", "responses")),
    ("messages", {"context_management": {"edits": [{"type": "clear_thinking_20251015"}]}}),
    ("messages", {"messages": in_result({"type": "tool_reference", "tool_name": "f"})}),
    ("messages", {"messages": says({"type": "compaction", "content": "So far."})}),
    ("responses", {"context_management": [{"type": "compaction"}]}),
    ("responses", {"tools": [{"type": "shell", "environment": {"type": "local"}}]}),
    ("responses", {"input": [{"type": "shell_call_output", "output": [{"stdout": "a"}]}]}),
    ("chat", {"messages": [{"role": "assistant", "content": "{}", "parsed": {}, "images": []}]}),
    ("chat", {"functions": [{"name": "f"}], "prompt_cache_retention": "24h"}),
    ("responses", {"tool_choice": {"type": "allowed_tools", "tools": [{"type": "function"}]}}),
    (
        "responses",
        {"input": [{"type": "function_call", "name": "f", "caller": {"type": "direct"}}]},
    ),
    ("responses", {"input": [{"type": "function_call_output", "name": "f", "output": ""}]}),
    ("chat", {"messages": says({"type": "image_url", "image_url": {"url": PNG}})}),
    ("chat", {"messages": [{"role": "user", "content": f"Please read {URL}"}]}),
    ("chat", {"tools": [{"type": "function", "function": {"name": "web_search"}}]}),
    ("responses", {"input": "Hello", "previous_response_id": "resp_own"}),
    ("responses", {"input": [{"type": "reasoning", "id": "rs", "encrypted_content": "x"}]}),
    ("messages", {"tools": [{"name": "f", "input_schema": {}}, {"type": "bash_20250124"}]}),
    ("messages", {"messages": in_result({"type": "image", "source": {"type": "base64"}})}),
]


@pytest.mark.parametrize(("api", "body"), REACHES_OUT, ids=str)
def test_refuses_what_would_make_the_provider_act(api, body):
    with pytest.raises(Refusal, match="--allow-hosted"):
        check_request(api, body, {"resp_own"})


@pytest.mark.parametrize(("api", "body"), STAYS_IN, ids=str)
def test_passes_what_the_agent_supplies_itself(api, body):
    assert check_request(api, body, {"resp_own"}) is None


@pytest.mark.parametrize(
    "hosted",
    [{"type": "web_search"}, {"google_search": {}}, {"type": "web_fetch_20250910", "name": "w"}],
    ids=str,
)
def test_hosted_tool_that_is_only_offered_is_removed(hosted):
    own = {"type": "function", "name": "f"}
    body = {"tools": [hosted, own, {"type": "shell"}], "tool_choice": "auto"}
    assert len(remove_hosted_tools(body)) == 1
    assert body["tools"] == [own, {"type": "shell", "environment": {"type": "local"}}]
    alone = {"tools": [hosted], "tool_choice": "auto", "parallel_tool_calls": True}
    assert remove_hosted_tools(alone) and alone == {}


def test_hosted_tool_that_must_be_used_is_refused():
    tools = [{"type": "web_search_20250305", "name": "web_search"}, {"name": "f"}]
    with pytest.raises(Refusal, match="--allow-hosted"):
        remove_hosted_tools({"tools": tools, "tool_choice": {"type": "tool", "name": "web_search"}})


NAMES = st.sampled_from(
    ["type", "role", "content", "tools", "id", "source", "file", "image_url", "output", "text"]
)
VALUES = st.recursive(
    st.none() | st.integers() | NAMES | st.sampled_from(["message", "image", "input_audio"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
)


@given(st.sampled_from(["input", "tools", "tool_choice"]), VALUES)
def test_a_malformed_request_never_gets_a_url_through(name, value):
    with pytest.raises(Refusal):
        image = {"type": "input_image", "image_url": URL}
        body = {"input": says(image), name: value}
        body["input"] = [value, *says(image)]
        remove_hosted_tools(body)
        check_request("responses", body, set())
