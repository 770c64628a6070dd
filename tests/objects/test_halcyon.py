"""The bundled structured mystery, solved both ways with no sight of the key."""

import tomllib

import pytest

from lockedroom import Sandbox, investigate
from lockedroom.common import bundled
from tests.support.helpers import events
from tests.support.scripted import answer, call, tool_result

CULPRIT = tomllib.loads((bundled.CASES / "halcyon/case.toml").read_text())["answer"]

SQL = """sqlite3 :memory: <<'END'
.import --csv people.csv p
.import --csv calls.csv c
.import --csv badge_loans.csv l
WITH drivers AS (
  SELECT value ->> 'owner' FROM json_each(CAST(readfile('vehicles.json') AS TEXT))
  WHERE value ->> 'plate' LIKE 'KV%' AND value ->> 'colour' = 'green'
    AND value ->> 'body' = 'estate'
), s AS (
  SELECT value ->> 'badge' badge, value ->> 'time' time
  FROM json_each('[' || replace(trim(readfile('swipes.jsonl'), char(10)), char(10), ',') || ']')
  WHERE value ->> 'door' = 'seed-vault' AND value ->> 'time' > '2031-03-14 20:52'
), entered AS (
  SELECT coalesce(borrower, (SELECT id FROM p WHERE p.badge = s.badge))
  FROM s LEFT JOIN l ON l.badge = s.badge AND s.time BETWEEN lent AND returned
)
SELECT DISTINCT name FROM p JOIN c ON caller = phone
WHERE callee = (SELECT phone FROM p WHERE name = 'Edith Marlowe') AND time > '2031-03-14 17:00'
  AND id IN drivers AND id IN entered;
END"""


@pytest.mark.slow
def test_solved_with_the_shell():
    with Sandbox("halcyon") as box:
        assert box.run(SQL).stdout == f"{CULPRIT}\n"


def test_solved_with_objects_and_cited_by_id(model):
    def last(request):
        return tool_result(request["messages"][-1])

    def on_last(tool, name, **arguments):
        return lambda request: call(tool, **{name: last(request)["handle"]}, **arguments)

    def accuse(request):
        (person,) = last(request)["objects"]
        name = person["fields"]["name"]
        model.will(answer(name, person["id"], f'"name": "{name}"'))
        return answer(name, "people:p01", f'"name": "{name}"')

    model.will(
        call(
            "list",
            collection="swipes",
            where={"door": "seed-vault", "time": {"$gt": "2031-03-14 20:52"}},
        ),
        on_last("join", "left_ids", right_collection="badge_loans", on="badge"),
        on_last("list", "collection", where={"returned": {"$gt": "2031-03-14 22:00"}}),
        on_last("join", "left_ids", right_collection="people", on="borrower"),
        on_last("get", "id"),
        accuse,
    )
    outcome = investigate("halcyon", tools="objects", **model.options)
    assert (outcome.status, outcome.correct, outcome.citations[0].file) == (
        "accepted",
        True,
        "people.csv",
    )
    assert "not in people:p01" in model.results()[-1]["problems"][0]
    assert events(outcome.trace, "result")[4]["result"]["touched"] == [outcome.citations[0].source]
    system = model.requests[0]["messages"][0]["content"]
    assert "people, 60 objects: id (text)" in system and "vehicles.owner -> people.id" in system
    assert CULPRIT not in system and "seed-vault" not in system
