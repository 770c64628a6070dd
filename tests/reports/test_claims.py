"""Claims and findings in each report, with a scripted agent and judge."""

import json
import re

import pytest

from tests.support.helpers import cli, unwrapped
from tests.support.scripted import answer, call, judgement

pytestmark = pytest.mark.slow

CLAIMS = [
    {"text": "Ada has it.", "evidence": [{"source": "note.txt", "quote": "Ada kept the key"}]},
    {"text": "No sword is named.", "searches": [{"terms": ["sword", "map"]}]},
]


def ask(folder, model, *flags):
    arguments = ["--question", "Who?", "--tools", "none", "--trace", "t.jsonl"]
    return unwrapped(cli("investigate", folder, *arguments, *model.flags, *flags).stdout)


def page():
    cli("report", "t.jsonl", "-o", "r.html")
    with open("r.html") as file:
        return re.sub("<style.*?</style>", "", file.read(), flags=re.DOTALL)


def test_each_piece_is_shown_once_under_its_own_claim(folder, model):
    model.will(call("submit_verdict", answer="Ada. " * 50, confidence=90, claims=CLAIMS))
    shown, html = ask(folder, model), page()
    assert re.search("Claim 2.*«Ada kept the key».*Claim 3.*Bo lost the map.*1 hit", shown)
    assert shown.count("«Ada") == html.count("<mark>") == 1 and "Accepted." in shown
    assert "<h1>Answer " in html and "Request to the judge" in html


def test_nothing_is_called_accepted_with_no_judge(folder, model):
    model.will(answer())
    for shown in (ask(folder, model, "--no-judge"), page(), cli("replay", "t.jsonl").stdout):
        assert "accepted" not in shown.lower() and "nobody has checked" in unwrapped(shown)


def test_abstention(folder, model):
    findings = iter(["insufficient", "supported"])
    model.judge = lambda _: judgement(next(findings))
    model.will(*(call("abstain", reason="No.", searches=[{"terms": [t]}]) for t in ("axe", "gun")))
    shown = ask(folder, model)
    assert "abstain rejected" in shown and "submit_verdict" not in shown
    assert 'Search for "gun"' in shown and "Finding: supported" in shown


def test_evaluation_counts_the_errors_of_the_check(keyed, model):
    findings = iter(["insufficient", "supported", "supported"])
    model.judge = lambda _: judgement(next(findings))
    model.will(answer("Ada"), answer("Bo"), answer("Ada"))
    flags = ["-o", "out", "--tools", "none", "--repeats", 2, "--jobs", 1, *model.flags]
    line = json.loads(cli("eval", keyed, *flags, "--json").stdout)[0]
    names = ("accepted", "accepted_wrong", "refused_right", "refused_right_changed", "unjudged")
    assert [line[name] for name in names] == [2, 1, 1, 1, 0]
    assert "Accepted: 2, of which 1 wrong." in cli("eval", keyed, *flags).stdout
