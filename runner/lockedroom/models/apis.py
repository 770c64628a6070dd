"""How the APIs differ, apart from the form of their messages, which each dialect module knows."""

from dataclasses import dataclass, field
from typing import Literal

from lockedroom.common.jsonish import Json
from lockedroom.common.settings import Api


@dataclass(frozen=True)
class ApiTraits:
    title: str
    path: str
    #: The names of the limit on output, the usual one first.
    cap_fields: tuple[str, ...] = ()
    #: The limit on output to send, if the API requires one. Thinking counts against it.
    output_limit: int | None = None
    #: `path` starts at the server's root, and not at its /v1.
    starts_at_root: bool = False
    sdk: Literal["openai", "anthropic"] = "openai"
    #: What `--base-url` drops from a model's name. Other prefixes may be part of the name.
    model_prefix: str = "ollama/"
    #: Whose prices apply on a server that is given by its address.
    seller: str | None = None
    #: Each request sets the length of the context.
    sets_context: bool = False
    #: It refuses a property whose name has spaces or the like.
    needs_plain_names: bool = False
    #: For the gateway: what the SDK would send, and what makes a stream report its usage.
    headers: dict[str, str] = field(default_factory=dict)
    key_header: str | None = None
    #: Where the tokens of a request are counted, for nothing.
    count_path: str | None = None
    stream_fields: Json = field(default_factory=dict)
    #: Optional parts of a request, each with the pattern of an error that refuses it.
    refusals: dict[str, str] = field(default_factory=dict)
    #: Words in an error, each with what the user should do.
    remedies: dict[str, str] = field(default_factory=dict)
    #: For a 404: the command that fetches a model, and advice on a server given by its address.
    fetch_command: str | None = None
    address_advice: str = ""


APIS: dict[Api, ApiTraits] = {
    "chat": ApiTraits(
        "Chat Completions",
        "/chat/completions",
        ("max_tokens", "max_completion_tokens"),
        stream_fields={"stream_options": {"include_usage": True}},
        refusals={
            "reasoning": r"(?s)\A(?=.*\b(extra_content|reasoning(_content|_details)?)\b)"
            r".*(?i:unsupported|unknown|unrecognized|not permitted)"
        },
        remedies={"/responses": "Pass --api responses."},
    ),
    "responses": ApiTraits(
        "Responses", "/responses", ("max_output_tokens",), count_path="/responses/input_tokens"
    ),
    "messages": ApiTraits(
        "Messages",
        "/v1/messages",
        ("max_tokens",),
        output_limit=16_000,
        starts_at_root=True,
        sdk="anthropic",
        model_prefix="anthropic/",
        seller="anthropic",
        needs_plain_names=True,
        headers={"anthropic-version": "2023-06-01"},
        key_header="x-api-key",
        count_path="/v1/messages/count_tokens",
        refusals={"thinking": "thinking|adaptive"},
        address_advice=". If the server speaks Chat Completions, pass --api chat",
    ),
    "ollama": ApiTraits(
        "Ollama", "/api/chat", starts_at_root=True, sets_context=True, fetch_command="ollama pull"
    ),
}
