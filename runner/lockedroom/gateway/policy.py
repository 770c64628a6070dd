"""What a request may hold. Only what is known to be safe is allowed.

The danger is a request that makes the provider reach out or back for the agent: hosted search, code
or MCP tools, a URL to fetch, or the id of something that the provider has stored.
"""

import re
from collections.abc import Container, Iterator
from typing import Any, Literal

from lockedroom.common.jsonish import Json
from lockedroom.common.text import shorten

GatewayApi = Literal["chat", "responses", "messages"]


class Refusal(Exception):
    """The gateway will not pass a request on."""

    def __init__(self, reason: str, status: int = 400) -> None:
        super().__init__(reason)
        self.status = status


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_COMMON = "model stream temperature top_p tools tool_choice metadata service_tier"
_OPENAI = """parallel_tool_calls store user safety_identifier prompt_cache_key
    prompt_cache_retention prompt_cache_options stream_options moderation"""
_FIELDS: dict[GatewayApi, frozenset[str]] = {
    "chat": _names(
        f"""{_COMMON} {_OPENAI} messages max_tokens max_completion_tokens n stop seed top_k
        presence_penalty frequency_penalty logit_bias logprobs top_logprobs response_format
        reasoning reasoning_effort verbosity cache_control prediction functions function_call
        modalities audio thinking usage min_p repetition_penalty"""
    ),
    "responses": _names(
        f"""{_COMMON} {_OPENAI} input instructions max_output_tokens reasoning text include
        truncation top_logprobs previous_response_id client_metadata context_management
        max_tool_calls image personality"""
    ),
    "messages": _names(
        f"""{_COMMON} messages system max_tokens stop_sequences top_k thinking output_config
        output_format cache_control context_management compaction diagnostics speed inference_geo
        server_timeout_minutes"""
    ),
}
# Tools that the agent runs itself. Anthropic's names end in a date.
_TOOLS = _names("function custom namespace local_shell apply_patch shell computer tool_search")
_ANTHROPIC_TOOLS = ("bash_2", "text_editor_2", "computer_2", "memory_2", "wait_2")
# The provider runs these, but they search only the request's own tools.
_TOOL_SEARCH = "tool_search_tool_"
_TOOL_FIELDS = _names(
    """type name description function custom parameters input_schema output_schema strict format
    tools cache_control defer_loading input_examples eager_input_streaming max_characters async
    display_width_px display_height_px display_number enable_zoom allowed_callers environment
    execution max_wait_seconds"""
)
# A beta only unlocks fields and tools, which are checked. These are for hosted ones, or accounts.
_HOSTED_BETA = re.compile(
    r"mcp|code-execution|web-(fetch|search)|files-api|skills|agent|advisor|fallback|oauth"
    r"|user-profiles|threads|resumption"
)
# Each kind of message, item or content block, with the fields that it may have besides its type.
_PARTS = {
    "message": "role content name id status phase tool_calls tool_call_id function_call refusal"
    " reasoning reasoning_content reasoning_details extra_content annotations"
    " provider_specific_fields thinking_blocks parsed clear_at output_config",
    "text": "text citations parsed_output",
    "input_text": "text",
    "output_text": "text annotations logprobs parsed",
    "refusal": "refusal",
    "summary_text": "text",
    "reasoning_text": "text",
    "reasoning": "id summary content encrypted_content status",
    "thinking": "thinking signature",
    "redacted_thinking": "data",
    "function_call": "id call_id name namespace arguments status parsed_arguments caller async",
    "function_call_output": "id call_id name namespace output status caller",
    "custom_tool_call": "id call_id name namespace input status caller async",
    "custom_tool_call_output": "id call_id name output status",
    "local_shell_call": "id call_id action status",
    "local_shell_call_output": "id call_id output status",
    "apply_patch_call": "id call_id operation status caller created_by",
    "apply_patch_call_output": "id call_id output status",
    "shell_call": "id call_id action status caller environment created_by",
    "shell_call_output": "id call_id output status caller max_output_length created_by",
    "computer_call": "id call_id action actions pending_safety_checks status",
    "computer_call_output": "id call_id output acknowledged_safety_checks status",
    "computer_screenshot": "image_url detail",
    "tool_search_call": "id call_id arguments execution status",
    "tool_search_output": "id call_id tools execution status",
    "additional_tools": "id role tools",
    "compaction": "id content encrypted_content signature tool_changes",
    "compaction_trigger": "",
    "tool_use": "id name input caller",
    "tool_result": "tool_use_id content is_error status",
    "tool_reference": "tool_name name",
    "tool_addition": "tool",
    "tool_removal": "tool",
    "tool_definition": "definition",
    "server_tool_use": "id name input caller",
    "tool_search_tool_result": "tool_use_id content",
    "tool_search_tool_search_result": "tool_references",
    "tool_search_tool_result_error": "error_code error_message",
    "search_result": "source title content citations",
    "item_reference": "id",
    "image_url": "image_url",
    "input_image": "image_url detail",
    "input_audio": "input_audio",
    "file": "file",
    "input_file": "filename file_data detail",
    "image": "source",
    "document": "source title context citations",
}
_PART_FIELDS = {
    kind: _names(f"type cache_control prompt_cache_breakpoint {names}")
    for kind, names in _PARTS.items()
}
# The fields of a part that hold a picture, a file or a sound, and what each may have inside.
_MEDIA_FIELDS = {
    "image_url": _names("url detail format"),
    "file": _names("filename file_data format"),
    "input_audio": _names("data format"),
    "source": _names("type media_type data"),
}
# An item with only these says nothing itself, so it can only stand for a stored one.
_LABELS = _names("type id role status phase")


def passed_betas(header: str, *, allow_hosted: bool) -> list[str]:
    """Return the names in an anthropic-beta header that may go to the provider."""
    names = (name.strip() for name in header.lower().split(","))
    well_formed = (name for name in names if re.fullmatch(r"[a-z0-9._-]+", name))
    return [name for name in well_formed if allow_hosted or not _HOSTED_BETA.search(name)]


def remove_hosted_tools(body: Json) -> list[str]:
    """Remove the hosted tools that `body` offers, and return their kinds.

    Raises Refusal if the request makes the model use one.
    """
    removed = [tool for holder in (body, *_as_list(body.get("input"))) for tool in _remove(holder)]
    if not removed:
        return []
    kinds = [_shown(tool.get("type") or ", ".join(tool)) for tool in removed]
    choice = body.get("tool_choice")
    chosen = choice if isinstance(choice, dict) else {"type": choice}
    is_named = chosen.get("name") and any(chosen["name"] == tool.get("name") for tool in removed)
    if is_named or (body.get("tools") == [] and chosen.get("type") in ("any", "required")):
        raise _refused(f"the hosted tool {kinds[0]}")
    if body.get("tools") == []:
        # Providers refuse an empty list, and these settings without one.
        for name in ("tools", "tool_choice", "parallel_tool_calls"):
            body.pop(name, None)
    return kinds


def _remove(holder: Any) -> list[Json]:
    if not (isinstance(holder, dict) and isinstance(tools := holder.get("tools"), list)):
        return []
    holder["tools"], removed = [], []
    for tool in tools:
        if isinstance(tool, dict) and tool.get("type") == "shell" and not tool.get("environment"):
            # Otherwise the provider would choose where commands run.
            tool["environment"] = {"type": "local"}
        if isinstance(tool, dict) and _is_hosted(tool):
            removed.append(tool)
        else:
            holder["tools"].append(tool)
            removed += _remove(tool)
    return removed


def _is_hosted(tool: Json) -> bool:
    # Gemini's hosted tools have no type, only a field of their own.
    kind = tool.get("type") or ("custom" if "name" in tool else None)
    if kind == "shell":
        return _field(tool, "environment").get("type") != "local"
    prefixes = (*_ANTHROPIC_TOOLS, _TOOL_SEARCH)
    return not (isinstance(kind, str) and (kind in _TOOLS or kind.startswith(prefixes)))


def check_request(api: GatewayApi, body: Json, own_ids: Container[str]) -> None:
    """Raise Refusal unless all of `body` is allowed. `own_ids` came from this run's replies."""
    for name in _present(body) - _FIELDS[api]:
        raise _refused(f"the field {_shown(name)}")
    for tool in _as_list(body.get("tools")):
        _check_tool(tool)
    if isinstance(choice := body.get("tool_choice"), dict):
        _check_choice(choice)
    if body.get("previous_response_id") is not None:
        _require_own(body["previous_response_id"], own_ids)
    if (earlier := _field(body, "diagnostics").get("previous_message_id")) is not None:
        _require_own(earlier, own_ids)
    if (earlier := _field(body, "prompt_cache_options").get("comparison_response_id")) is not None:
        _require_own(earlier, own_ids)
    for name in ("system", "instructions", "messages", "input"):
        for part in _parts_in(body.get(name)):
            _check_part(part, own_ids)


def _check_choice(choice: Json) -> None:
    kind = choice.get("type")
    if kind not in ("auto", "any", "none", "tool", "allowed_tools", *_TOOLS):
        raise _refused(f"the tool_choice {_shown(kind)}")
    for holder in (choice, _field(choice, "allowed_tools")):
        for tool in _as_list(holder.get("tools")):
            _check_tool(tool)


def _check_tool(tool: Any) -> None:
    if not isinstance(tool, dict):
        raise _refused("a tool that is not an object")
    if _is_hosted(tool):
        raise _refused(f"the hosted tool {_shown(tool.get('type'))}")
    for name in _present(tool) - _TOOL_FIELDS:
        raise _refused(f"a tool with the field {_shown(name)}")
    for inner in _as_list(tool.get("tools")):
        _check_tool(inner)


def _parts_in(value: Any) -> Iterator[Any]:
    for part in () if isinstance(value, str) else _as_list(value):
        yield part
        if isinstance(part, dict):
            for name in ("content", "output", "summary", "tool", "tool_changes"):
                inner = part.get(name)
                if part.get("type") == "shell_call_output":
                    inner = [each for each in _as_list(inner) if not _is_printed(each)]
                yield from _parts_in(inner)


def _is_printed(output: Any) -> bool:
    return isinstance(output, dict) and output.keys() <= _names("stdout stderr outcome created_by")


def _check_part(part: Any, own_ids: Container[str]) -> None:
    if not isinstance(part, dict):
        raise _refused("content that is not an object")
    # The Responses API takes a bare id for a reference.
    kind = part.get("type") or ("message" if "role" in part else "item_reference")
    if not isinstance(kind, str) or kind not in _PART_FIELDS:
        raise _refused(f"content of the type {_shown(kind)}")
    # An SDK that echoes a reply may add empty lists, as LiteLLM does for `images`.
    filled = {name for name in _present(part) if part[name] != []}
    for name in filled - _PART_FIELDS[kind]:
        raise _refused(f"{kind} content with the field {_shown(name)}")
    for holder, allowed in _MEDIA_FIELDS.items():
        for name in _present(_field(part, holder)) - allowed:
            raise _refused(f"{kind} content with the field {_shown(name)}")
    for tool in (*_as_list(part.get("tools")), *_as_list(part.get("definition"))):
        _check_tool(tool)
    if "environment" in filled and _field(part, "environment").get("type") != "local":
        raise _refused("a call to a hosted shell")
    if kind == "server_tool_use" and not str(part.get("name")).startswith(_TOOL_SEARCH):
        raise _refused(f"a call to the hosted tool {_shown(part.get('name'))}")
    # The provider may look an item up by its id. Anthropic's tool_use ids refer to nothing stored.
    is_bare = kind == "item_reference" or ("id" in filled and filled <= _LABELS)
    if is_bare or (kind == "reasoning" and not part.get("encrypted_content")):
        _require_own(part.get("id"), own_ids)
    image, file, source = part.get("image_url"), part.get("file"), part.get("source")
    if image is not None:
        _require_inline(image.get("url") if isinstance(image, dict) else image)
    if file is not None:
        _require_inline(_field(part, "file").get("file_data"))
    if kind == "input_file":
        _require_inline(part.get("file_data"))
    if kind == "input_audio" and ":" in str(_field(part, "input_audio").get("data")):
        raise _refused("audio from a URL")
    # A search result's source is only its label.
    is_inline = kind == "search_result" or _field(part, "source").get("type") in ("base64", "text")
    if source is not None and not is_inline:
        raise _refused("an image or a document that the provider would have to fetch")


def _require_inline(address: Any) -> None:
    if not (isinstance(address, str) and address.startswith("data:")):
        raise _refused("an image or a file that the provider would have to fetch")


def _require_own(stored_id: Any, own_ids: Container[str]) -> None:
    if not (isinstance(stored_id, str) and stored_id in own_ids):
        raise _refused(f"the id {_shown(stored_id)}, which this run did not make")


def _field(part: Json, name: str) -> Json:
    value = part.get(name)
    return value if isinstance(value, dict) else {}


def _present(fields: Json) -> set[str]:
    return {name for name, value in fields.items() if value is not None}


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _shown(value: Any) -> str:
    return repr(shorten(str(value), 60))


def _refused(what: str) -> Refusal:
    return Refusal(
        f"The gateway does not pass {what}, since the provider might act on it for the agent. "
        "Turn that off in the agent, or run with --allow-hosted.",
        403,
    )
