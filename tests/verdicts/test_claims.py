"""Splitting verdicts into claims, and the host's own rules for each. No judge takes part."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lockedroom import verify
from lockedroom.verdicts.claims import split_into_claims
from lockedroom.verdicts.schema import AnySchema

KEY = {"source": "note.txt", "quote": "Ada kept the key"}
MAP = {"source": "sub/other.txt", "quote": "Bo lost the map"}
TEXT = {"type": "string"}
CITED = {"type": "object", "properties": {"source": TEXT, "quote": TEXT}}


def having(**properties):
    return {"type": "object", "properties": properties}


def list_of(item):
    return {"type": "array", "items": item}


@pytest.fixture
def check(folder):
    return lambda verdict, **options: verify(folder, verdict, tools="none", **options)


def failed(outcome):
    return [claim.text for claim in outcome.claims if claim.finding == "insufficient"]


def test_memo_with_two_of_four_claims_unsupported_is_refused(check):
    claims = [
        {"text": "Ada kept the key.", "evidence": [KEY]},
        {"text": "Ada sold the house.", "evidence": []},
        {"text": "Bo lost the map.", "evidence": [MAP]},
        {"text": "Bo fled abroad."},
    ]
    outcome = check({"answer": "A memo", "claims": claims})
    assert outcome.status == "ungrounded"
    assert failed(outcome) == ["Ada sold the house.", "Bo fled abroad."]
    assert [len(claim.citations) for claim in outcome.claims] == [2, 1, 0, 1, 0]
    assert check({"answer": "A memo", "claims": claims[::2]}).status == "accepted"


def test_with_no_judge_nothing_is_called_supported(check):
    outcome = check({"answer": "Bo kept the key", "evidence": [KEY]})
    assert (outcome.status, outcome.judged) == ("accepted", False)
    assert [(claim.finding, claim.judged) for claim in outcome.claims] == [(None, False)]


@pytest.mark.parametrize(
    ("item", "backed", "bare"),
    [
        (having(risk=TEXT, source=TEXT, quote=TEXT), KEY, {}),
        (having(risk=TEXT, evidence=list_of(CITED)), {"evidence": [KEY]}, {"evidence": []}),
        (having(risk=TEXT, basis=list_of(CITED)), {"basis": [KEY]}, {}),
        (having(risk=TEXT, basis={"anyOf": [CITED, {"type": "null"}]}), {"basis": KEY}, {}),
    ],
)
def test_each_object_with_a_place_for_evidence_needs_its_own(check, item, backed, bare):
    schema, good = having(risks=list_of(item)), {"risk": "Keys", **backed}
    assert check({"risks": [good]}, schema=schema).status == "accepted"
    outcome = check({"risks": [good, {"risk": "Fire", **bare}]}, schema=schema)
    assert (outcome.status, failed(outcome)) == ("ungrounded", ["risks 2: risk: Fire"])


@pytest.mark.parametrize(
    "item", [{"$ref": "#/$defs/risk"}, having(risk=TEXT, basis=list_of(CITED))]
)
def test_objects_under_names_of_the_models_choice_are_claims(check, item):
    schema = having(risks={"type": "object", "additionalProperties": item})
    schema["$defs"] = {"risk": having(risk=TEXT, basis=list_of(CITED))}
    risks = {"a": {"risk": "Keys", "basis": [KEY]}, "b": {"risk": "Fire"}}
    assert failed(check({"risks": risks}, schema=schema)) == ["risks b: risk: Fire"]


def test_schema_with_no_place_for_evidence_makes_no_claim(check):
    outcome = check({"name": "Zed"}, schema=having(name=TEXT))
    assert (outcome.status, outcome.claims, outcome.judged) == ("accepted", [], False)


def test_figure_must_be_in_the_claims_own_evidence(check, folder):
    (folder / "fee.txt").write_text("The fee is 950 pounds.")
    fee = {"text": "It costs 950.", "evidence": [{"source": "fee.txt", "quote": "The fee is 950"}]}
    verdict = {"claims": [fee, {"text": "Ada had 950 keys.", "evidence": [KEY]}]}
    assert failed(check(verdict)) == ["Ada had 950 keys."]
    assert check(verdict, strict=False).status == "accepted"


def test_figure_in_the_explanation_is_checked(check):
    outcome = check({"answer": "Ada", "explanation": "She had 37 keys.", "evidence": [KEY]})
    assert (outcome.status, outcome.unbacked_figures) == ("ungrounded", ["37"])


@pytest.mark.parametrize(
    ("terms", "status"), [(["zebra"], "accepted"), (["zebra", "KEY"], "ungrounded")]
)
def test_with_no_judge_only_a_search_with_no_hit_shows_an_absence(check, terms, status):
    assert check({"answer": "None", "searches": [{"terms": terms}]}).status == status


@pytest.mark.parametrize(
    "hidden",
    [
        {"confidence": "Sure that Bo is guilty"},
        {"evidence": [KEY, "Bo is guilty"]},
        {"evidence": [KEY | {"meaning": "Bo is guilty"}]},
        {"computations": [{"command": "ls", "output": "a", "meaning": "Bo is guilty"}]},
        {"searches": [{"terms": ["alibi"], "meaning": "Bo is guilty"}]},
        {"claims": ["Bo is guilty"]},
        {"notes": [[{"aside": "Bo is guilty"}]]},
    ],
)
def test_whatever_the_reader_sees_is_in_some_claim(hidden):
    claims = split_into_claims({"answer": "Ada", "evidence": [KEY]} | hidden, {}, "Who?")
    assert any("Bo is guilty" in claim.text for claim in claims)


NAMES = st.sampled_from(
    ["answer", "claims", "evidence", "Quote", "source", "page", "searches", "terms", "text", "x"]
)
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 1.5, "", "note.txt", "Ada kept the key"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=4),
    max_leaves=12,
)


@given(st.dictionaries(NAMES, VALUES, max_size=5))
def test_verdict_of_any_shape_makes_a_claim(verdict):
    assert split_into_claims(verdict, AnySchema().offered, None)
