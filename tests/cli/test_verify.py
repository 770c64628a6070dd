"""`verify`, `--strict` and abstaining."""

import json
from pathlib import Path

import pytest

from lockedroom import InputError, investigate, verify
from tests.support.helpers import cli, results, unwrapped, write_files
from tests.support.scripted import answer, call

pytestmark = pytest.mark.slow

QUOTED = [{"source": "fee.txt", "quote": "The fee is USD 150,000"}]
SEARCHES = [{"terms": ["date"]}]


@pytest.fixture
def case(tmp_path):
    return write_files(tmp_path / "case", {"fee.txt": "The fee is USD 150,000.\n"})


def run(case, verdict, *flags):
    Path("v.json").write_text(verdict if isinstance(verdict, str) else json.dumps(verdict))
    return cli("verify", case, "v.json", *flags)


def test_unbacked_figure_is_shown_everywhere_with_no_strict(case):
    verdict = {"answer": "USD 510,000", "confidence": 90, "evidence": QUOTED}
    done = run(case, verdict, "--no-strict", "--json", "--out", "r.html")
    assert (done.returncode, json.loads(done.stdout)["unbacked_figures"]) == (0, ["510,000"])
    for shown in (unwrapped(done.stderr), Path("r.html").read_text()):
        assert "evidence backs these figures: 510,000" in shown
    assert run(case, verdict).returncode == 1


@pytest.mark.parametrize(
    ("verdict", "status"),
    [
        ({"answer": "150,000", "evidence": QUOTED}, 0),
        ({"findings": [{"fee": 150000, **QUOTED[0]}]}, 0),
        ({"answer": "1", "computations": [{"command": "wc -l <fee.txt", "output": "1"}]}, 0),
        (
            {"answer": "x", "evidence": [{"source": "fee.txt", "quote": "The fee is USD 510,000"}]},
            1,
        ),
        ({"answer": "x", "evidence": [{"quote": "The fee is USD 150,000"}]}, 1),
        ({"evidence": QUOTED, "computations": [{"cmd": "wc -l <fee.txt", "output": "9"}]}, 1),
        ({"answer": "Trust me"}, 1),
        ({}, 1),
        ("[1]", 2),
        ("{broken", 2),
    ],
)
def test_status(case, verdict, status):
    assert run(case, verdict).returncode == status


def test_result_of_a_run_is_checked_afresh():
    printed = json.loads(cli("investigate", "thornwood", "--json").stdout)
    assert verify("thornwood", printed).correct
    printed["verdict"]["evidenceChain"][0]["quote"] += " and more"
    assert verify("thornwood", printed).status == "ungrounded"


def test_strict_sends_the_figure_back(case, model):
    model.will(*(answer(text, **QUOTED[0]) for text in ("USD 510,000", "USD 150,000")))
    assert investigate(case, question="?", **model.options).steps == 2
    assert "510,000" in model.results()[0]["problems"][0]


def test_abstention_ends_the_run_with_its_reason(case, model):
    model.will(
        answer(), call("abstain"), call("abstain", reason="No date is given.", searches=SEARCHES)
    )
    done = cli("investigate", case, "--question", "When?", "--json", *model.flags)
    outcome = json.loads(done.stdout)
    fields = [outcome[name] for name in ("status", "abstained", "reason", "verdict")]
    assert (done.returncode, fields) == (1, ["no_verdict", True, "No date is given.", None])
    assert "abstained: No date is given." in done.stderr


def test_evaluation_counts_abstentions_apart(case, model):
    write_files(case, {"case.toml": 'question = "The fee?"\nanswer = "150,000"'})
    model.will(
        call("abstain", reason="Unsure.", searches=SEARCHES),
        *(answer(a, **QUOTED[0]) for a in ("none", "150,000")),
    )
    done = cli("eval", case, "-o", "out", "--repeats", 3, "--jobs", 1, "--json", *model.flags)
    line = json.loads(done.stdout)[0]
    assert (line["abstained"], line["wrong"], round(line["accuracy"], 2)) == (1, 1, 0.33)
    assert [result["abstained"] for result in results()] == [True, False, False]


def test_repeated_name_cannot_hide_a_false_quote(case):
    false = json.dumps([{"source": "fee.txt", "quote": "There is no fee at all"}])
    done = run(case, f'{{"evidence": {false}, "evidence": {json.dumps(QUOTED)}}}')
    assert done.returncode == 2 and '"evidence" is given twice' in done.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"type": "object", "required": ["a"], "required": ["b"]}', '"required" is given twice'),
        ('```json\n{"type": "object"}\n```', "line 1 .* at '```json'"),
        ('{\n// Mine\n"type": "object"}', "line 2 .* at '// Mine'"),
    ],
)
def test_fault_in_a_schema_file_is_named(case, text, cause):
    Path("schema.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        verify(case, {"evidence": QUOTED}, schema="schema.json")
