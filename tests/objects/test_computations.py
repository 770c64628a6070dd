"""An operator's call as a computation, and the files that a call read."""

import json

import pytest

from lockedroom.common.settings import SandboxSettings
from lockedroom.objects import ObjectError
from lockedroom.objects.tools.toolbox import ObjectToolbox

FILES = {
    "pay.csv": "id,payee,amount\n1,ann,1200.10\n2,bo,7\n3,ann,0.20\n4,cy,9\n",
    "people.csv": "id,handle\nann,@a\nbo,@b\n",
    "notes/a.md": "Acme paid.",
    "notes/b.md": "Nobody did.",
}
SUM = 'group {"ids": "#1", "sum": "amount"}'
BY_PAYEE = 'group {"ids": "pay", "key": "payee"}'
TOP = 'list {"collection": "pay", "order_by": "amount", "descending": true, "limit": 1}'


@pytest.fixture
def session(load):
    box = ObjectToolbox(load(FILES), SandboxSettings())
    box.call("list", {"collection": "pay", "where": {"payee": "ann"}})
    return box.call, box.recompute


@pytest.mark.parametrize(
    ("command", "claim", "matches"),
    [
        ('count {"ids": "#1"}', "2", True),
        ('count({"ids": "#1"})', '{"count": 2}', True),
        ('count ids="#1"', " 2\n", True),
        ('count ids="#1"', "3", False),
        ('count ids="#1"', "", False),
        ('count ids="#1"', "{}", False),
        ('count ids="#1"', '{"count": 9, "count": 2}', False),
        ('count ids="#1"', '{"count": 2, "sum": 9}', False),
        ('list collection="pay" where={"payee": "bo"}', '{"total": true}', False),
        ('list collection="pay"', '{"truncated": false, "handle": "#2"}', False),
        ('grep collection="notes" pattern="Zenith"', "0", True),
        (SUM, "1,200.30", True),
        (SUM, "1200.31", False),
        (SUM, "1200.3000000000000001", False),
        ('group ids="pay" min="amount" max="amount"', "0.2", False),
        (BY_PAYEE, '{"groups": [{"value": "ann", "total": 2}, {"total": 1}, {"total": 1}]}', True),
        (BY_PAYEE, '{"groups": [{"value": "ann", "total": 2}]}', False),
        (BY_PAYEE, '{"groups": [{}, {}, {}]}', False),
        (TOP, '{"objects": [{"fields": {"amount": 1200.1}}], "total": 1}', True),
        ('get id="people:bo"', '{"fields": {"handle": "@a"}}', False),
        ('join left_ids="people:ann" right_collection="pay" on={"id": "payee"}', "2", True),
        ('group ids=["pay:2", "pay:4"] sum="amount"', "16", True),
    ],
)
def test_claim(session, command, claim, matches):
    assert session[1](command, claim).matches is matches


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("list", {"collection": "pay", "limit": 3}),
        ("list", {"collection": "pay", "where": {"id": {"$in": [1, 2, 3]}}}),
        ("sample", {"ids": "pay", "n": 3}),
        ("join", {"left_ids": ["pay:1", "pay:2", "pay:3"], "right_collection": "pay", "on": "id"}),
    ],
)
def test_size_that_the_model_chose_is_no_finding(session, name, arguments):
    call, recompute = session
    handle = call(name, arguments).data["handle"]
    for command in (
        f"{name} {json.dumps(arguments)}",
        f'count ids="{handle}"',
        f'list collection="{handle}"',
        'count ids=["pay:1", "pay:2", "pay:3"]',
    ):
        for claim in ("3", '{"total": 3}'):
            found = recompute(command, claim)
            assert not found.matches and "cannot be cited" in found.output


def test_whole_result_matches_and_handles_keep_their_numbers(session):
    call, recompute = session
    shown = call("group", {"ids": "pay", "key": "payee"})
    assert recompute(BY_PAYEE, shown.content).matches
    assert call("list", {"collection": "pay"}).data["handle"] == "#5"


def test_definitions_and_files_reach_back(session):
    call, recompute = session
    call("join", {"left_ids": "#1", "right_collection": "people", "on": {"payee": "id"}})
    assert recompute('count ids="#4"', "0") == (
        True,
        '{"count":0,"total":0}',
        '#1 = list {"collection": "pay", "where": {"payee": "ann"}}\n'
        '#4 = join {"left_ids": "#1", "right_collection": "people", "on": {"payee": "id"}}, '
        "leftWithoutPartner",
        ["pay.csv", "people.csv"],
    )
    assert recompute('count ids="pay"', "4").definitions == ""


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "names no operator"),
        ("wc -l pay.csv", "no tool 'wc'"),
        ('count {"ids": "pay"} + 1', "cannot be read"),
        ("count ids=pay", "cannot be read"),
        ('count ids="pay" where={"payee": "bo"}', "no argument 'where'"),
        ("count {}", "Bad arguments"),
        ('count ids="#9"', "no collection, handle or id"),
    ],
)
def test_bad_command(session, command, message):
    with pytest.raises(ObjectError, match=message):
        session[1](command, "4")


def test_files_read(session):
    call, _ = session
    assert call("count", {"ids": "#1"}).files_read == ["pay.csv"]
    assert call("get", {"id": "notes/b.md"}).files_read == ["notes/b.md"]
    assert call("count", {"ids": "notes"}).files_read == []
    searched = call("grep", {"collection": "notes", "pattern": "Acme"})
    assert (searched.touched, searched.files_read) == (["notes/a.md"], ["notes/a.md", "notes/b.md"])
