"""`doctor --model`, against a scripted server. Its requests must fit the SDKs' own types."""

import json
from collections.abc import Iterator

import pytest
from anthropic.types import message_create_params as messages_params
from click.testing import CliRunner
from openai.types.chat import completion_create_params as chat_params
from openai.types.responses import response_create_params as responses_params
from pydantic import TypeAdapter, ValidationError

from lockedroom.cli.doctor import doctor
from lockedroom.cli.model_diagnosis import NUMBER
from tests.support.helpers import cli, unwrapped
from tests.support.scripted import Raw, answer, call, in_form_of, judgement, reply

pytestmark = pytest.mark.slow

READ = call("readFile", path="note.txt")
SDK_TYPES = {
    "chat": chat_params.CompletionCreateParamsNonStreaming,
    "responses": responses_params.ResponseCreateParamsNonStreaming,
    "messages": messages_params.MessageCreateParamsNonStreaming,
}


@pytest.fixture
def examine(model):
    model.judge = lambda _: judgement("supported", "contradicted")

    def examine(*flags):
        printed = CliRunner().invoke(doctor, ["--json", *model.flags, *flags]).stdout
        return {check["name"]: check for check in json.loads(printed)}

    return examine


def statuses(checks):
    return {name: check["status"] for name, check in checks.items() if check["status"] != "held"}


def read_whole(value):
    """Pydantic checks an Iterable only as it is read."""
    if isinstance(value, dict):
        return {name: read_whole(inner) for name, inner in value.items()}
    return list(map(read_whole, value)) if isinstance(value, list | Iterator) else value


@pytest.mark.parametrize("api", SDK_TYPES)
def test_all_works_and_every_request_fits_the_sdks_types(examine, model, api):
    model.will(*(in_form_of(f"/{api}", each) for each in (READ, answer(), answer(NUMBER))))
    checks = examine(
        "--api", api, "--model", "openai/gpt-4o" if api != "messages" else "claude-opus-4-1"
    )
    assert list(checks) == ["address", "tool call", "verdict", "picture", "judge", "cost"]
    assert not statuses(checks) and "4 requests used 400 tokens, for $0.0" in checks["cost"]["seen"]
    assert "/9j/" in str(model.requests[2]) and "viewPage" in str(model.requests[0])
    adapter = TypeAdapter(SDK_TYPES[api])
    for request in model.requests + model.judged:
        # A field that the SDK does not know would be dropped.
        assert read_whole(adapter.validate_python(request)) == request
    with pytest.raises(ValidationError):
        read_whole(adapter.validate_python(request | {"tools": [{"type": "function"}]}))


def test_model_that_cannot_see_is_only_limited(examine, model):
    model.will(READ, answer(), Raw(400, {"error": {"message": "Images are not supported."}}))
    assert statuses(examine()) == {"picture": "waived", "cost": "waived"}


def test_model_with_no_tools_and_a_judge_that_passes_everything(examine, model):
    model.will(reply(content="Ada, I think.")).judge = lambda _: judgement(*["supported"] * 2)
    checks = examine()
    assert statuses(checks) == {"tool call": "broken", "judge": "broken", "cost": "waived"}
    assert "--jinja" in checks["tool call"]["remedy"] and "--judge" in checks["judge"]["remedy"]


def test_wrong_key_takes_one_request(model):
    model.always = Raw(401, {"error": {"message": "Bad key."}})
    done = cli("doctor", *model.flags)
    assert done.returncode == 3 and "LOCKEDROOM_API_KEY" in unwrapped(done.stdout)
    assert len(model.requests) == 1 and not model.judged
