"""A request that reuses the last one's encoding is the same as one encoded afresh."""

import dataclasses
import json

import pytest

from lockedroom.common.settings import RunSettings
from lockedroom.models.base import Prompt, ToolOutput
from lockedroom.models.encoding import RequestEncoder
from lockedroom.models.providers import resolve
from lockedroom.models.remote import DIALECTS
from lockedroom.records.turns import ToolCall, Turn


def calling(*ids):
    return Turn(calls=[ToolCall(id=each, name="bash", arguments={"é": each}) for each in ids])


MESSAGES = [
    Prompt("system", "Rules"),
    Prompt("user", "Who?"),
    calling("a", "b"),
    ToolOutput("a", "one"),
    ToolOutput("b", "two"),
    Turn(text="Hm."),
    Turn(),
    Prompt("user", "Go on."),
    calling("c"),
    ToolOutput("c", "three"),
    Turn(),
]
SHORTENED = [*MESSAGES[:3], ToolOutput("a", "o"), *MESSAGES[4:]]


@pytest.mark.parametrize("api", DIALECTS)
def test_growing_and_changing_conversation(api):
    dialect = DIALECTS[api]
    endpoint = resolve(RunSettings(model="m", base_url="http://127.0.0.1:1/v1"))
    endpoint = dataclasses.replace(endpoint, api=api)
    encoder = RequestEncoder(dialect, endpoint)
    for messages in [*(MESSAGES[:n] for n in range(len(MESSAGES) + 1)), SHORTENED, MESSAGES[:5]]:
        body = json.loads(encoder.encode(messages, [], None))
        assert body[dialect.HISTORY_FIELD] == dialect.history(messages, endpoint)
        turns = [each for each in messages if isinstance(each, Turn)]
        assert encoder.call_ids == {call.id for turn in turns for call in turn.calls}
