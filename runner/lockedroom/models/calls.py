"""Parsing the tool calls and token usage that servers send, which are often malformed."""

import json
from collections.abc import Set
from typing import Any

from lockedroom.common.jsonish import Json, storable, strings
from lockedroom.common.text import shorten, well_formed
from lockedroom.records.turns import ToolCall, Usage

CUT_OFF = "Your reply reached the length limit, so this call was not run. Send a shorter one."
LONE_SURROGATE = "The arguments hold a lone surrogate, which is not text. The call was not run."
# Sent in place of an empty turn, which servers refuse.
NO_REPLY = "(no reply)"


class CallReader:
    """Parses one turn's tool calls, and replaces any empty or repeated id with a unique one."""

    def __init__(self, earlier_ids: Set[str] = frozenset()) -> None:
        self._earlier_ids = earlier_ids
        self._ids: set[str] = set()

    def read(
        self, call_id: Any, name: Any, arguments: Any, *, cut_off: bool, carry: Json
    ) -> ToolCall:
        parsed, fault = parse_arguments(arguments)
        return ToolCall(
            id=self._unique(well_formed(str(call_id or ""))),
            name=well_formed(str(name or "unnamed")),
            arguments=parsed,
            fault=CUT_OFF if cut_off else fault,
            carry=storable(carry),
        )

    def _unique(self, call_id: str) -> str:
        number = len(self._earlier_ids) + len(self._ids)
        while not call_id or call_id in self._earlier_ids or call_id in self._ids:
            number += 1
            call_id = f"call{number:05d}"
        self._ids.add(call_id)
        return call_id


def parse_arguments(arguments: Any) -> tuple[Json, str | None]:
    """Return a call's arguments, and an error message if they cannot be used.

    Unparsable arguments are replaced by `{}`. Left in the history, they would make every later
    request fail.
    """
    value = arguments
    try:
        # Some models encode their arguments twice.
        for _ in range(2):
            if isinstance(value, str):
                value = json.loads(value.strip() or "null", strict=False)
        if not isinstance(value, dict | None):
            raise ValueError("they are not an object")
        stored = storable(value or {})
    except (ValueError, RecursionError) as error:
        sent = shorten(well_formed(str(arguments)), 200)
        hint = "" if str(arguments).rstrip().endswith("}") else " They may have been cut off."
        return {}, f"The arguments are not a JSON object ({error}).{hint} You sent: {sent}"
    return stored, LONE_SURROGATE if any(well_formed(s) != s for s in strings(value)) else None


def read_usage(reported: Any, input_key: str, output_key: str) -> Usage | None:
    if not isinstance(reported, dict) or not reported.get(input_key):
        return None
    read, written = reported[input_key], reported.get(output_key) or 0
    # Gemini counts thinking tokens only in the total, and bills them as output.
    total = max(reported.get("total_tokens") or 0, read + written)
    details = reported.get(f"{input_key}_details") or {}
    return Usage(
        input_tokens=read,
        output_tokens=total - read,
        cached_tokens=details.get("cached_tokens") or 0,
        cache_write_tokens=details.get("cache_write_tokens") or 0,
        total_tokens=total,
    )
