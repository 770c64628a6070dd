"""Schemas, against a scripted server that refuses what the providers are reported to."""

import json
import re

import jsonschema
import pytest

from lockedroom import investigate
from lockedroom.common.jsonish import walk
from lockedroom.models.base import ToolSpec
from lockedroom.models.tool_schemas import OfferedTools
from tests.support.scripted import Raw, answer, call
from tests.support.scripted_messages import message, tool_use

TEXT = {"type": "string"}
FEE = {"type": "number", "exclusiveMinimum": 0}
NODE = {"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}, "a": TEXT}}
# Each schema, with a value that fits it.
SCHEMAS = [
    (
        {
            "oneOf": [
                {"properties": {"kind": {"const": "fee"}, "fee": FEE}, "required": ["kind", "fee"]},
                {"properties": {"kind": {"const": "none"}}, "required": ["kind"]},
            ]
        },
        {"kind": "none"},
    ),
    ({"allOf": [{"properties": {"a": TEXT}, "required": ["a"]}, True], "not": False}, {"a": "x"}),
    ({"$ref": "#/$defs/node", "$defs": {"node": NODE}}, {"next": {"a": "x"}}),
    ({"properties": {"a": {"type": ["array", "null"], "uniqueItems": True}}}, {"a": None}),
    ({"properties": {"const": {"enum": [1, 2]}, "oneOf": True}, "required": ["b"]}, {"b": 1}),
    ({"properties": {"a": {"type": "array", "prefixItems": [FEE], "items": False}}}, {"a": [1]}),
]
GEMINI_TAKES = {"type", "description", "default", "enum", "anyOf", "properties", "required"}
GEMINI_TAKES |= {"items", "minimum", "maximum", "minItems", "maxItems", "minLength"}


def refused_by_gemini(schema):
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    inner += [schema["items"]] if schema.get("type") == "array" else []
    faults = schema.keys() - GEMINI_TAKES
    faults |= {value for value in schema.get("enum", ()) if not isinstance(value, str)}
    faults |= {"types"} if isinstance(schema.get("type"), list) else set()
    return faults.union(*map(refused_by_gemini, inner))


@pytest.mark.parametrize("basic", [False, True])
@pytest.mark.parametrize(("schema", "value"), SCHEMAS)
def test_rewritten_schema_is_taken_and_still_fits_the_value(schema, value, basic):
    before = json.dumps(schema)
    (tool,) = OfferedTools([ToolSpec("t", "", schema)], basic=basic, plain_names=True).specs
    jsonschema.validate(value, schema)
    jsonschema.validate(value, tool.parameters)
    assert not tool.parameters.keys() & {"oneOf", "anyOf", "allOf", "not", "$ref"}
    assert tool.parameters["type"] == "object" and tool.parameters["properties"]
    assert not (basic and refused_by_gemini(tool.parameters))
    assert json.dumps(schema) == before


@pytest.fixture
def run(model, folder):
    options = {"question": "Who?", "shell": "bashkit", **model.options}
    return lambda **more: investigate(folder, **options | more)


@pytest.mark.slow
@pytest.mark.parametrize("tools", ["shell", "files", "objects"])
def test_gemini_takes_all_of_our_tools_and_the_judges(run, model, tools):
    model.always = answer()
    assert run(model="google/gemini-3", tools=tools).status == "accepted"
    for tool in model.requests[0]["tools"] + model.judged[0]["tools"]:
        assert not refused_by_gemini(tool["function"]["parameters"])


@pytest.mark.slow
def test_host_still_checks_what_was_left_out(run, model):
    refusal = Raw(400, {"error": {"message": "Unknown name at 'tools[0].function_declarations'"}})
    model.will(refusal, *(call("submit_verdict", kind="fee", fee=fee) for fee in (0, 5)))
    outcome = run(schema=SCHEMAS[0][0], judge=False, strict=False)
    assert (outcome.verdict["fee"], outcome.steps) == (5, 2)
    assert not any(
        refused_by_gemini(t["function"]["parameters"]) for t in model.requests[1]["tools"]
    )


@pytest.mark.slow
def test_claude_is_given_plain_names_and_the_verdict_has_the_users(run, model):
    row = {"type": "object", "properties": {"Fee ($)": TEXT, "Fee (€)": TEXT}}
    schema = {"properties": {"All fees": {"type": "array", "items": row}}, "required": ["All fees"]}

    def respond(request):
        sent = next(t for t in request["tools"] if t["name"] == "submit_verdict")["input_schema"]
        names = [n for o in walk(sent) if isinstance(o, dict) for n in o.get("properties", ())]
        assert all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name) for name in names)
        assert sent["required"] == names[:1]
        return message(tool_use("submit_verdict", **{names[0]: [{names[1]: "a", names[2]: "b"}]}))

    model.will(respond)
    outcome = run(model="anthropic/claude", schema=schema, judge=False)
    assert outcome.verdict == {"All fees": [{"Fee ($)": "a", "Fee (€)": "b"}]}
