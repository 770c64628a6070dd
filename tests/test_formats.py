"""What a release stored must open whole in every later one. Never edit the samples."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

from lockedroom import review
from lockedroom.cases.manifest import load_manifest
from lockedroom.compare.results import Comparison
from lockedroom.evaluation.store import read_results
from lockedroom.records.events import EVENT_TYPES
from lockedroom.records.trace import read_trace
from lockedroom.reviews.store import read_table
from lockedroom.reviews.view.live import LiveReview
from lockedroom.runtime.work.store import SavedWork, work_folder
from tests.support.helpers import ROOT, cli, events, results, whole_lines

SAMPLES = ROOT / "tests/formats"


def holds(opened, stored):
    """Later versions may add fields."""
    if isinstance(stored, dict):
        return all(key in opened and holds(opened[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(opened) == len(stored) and all(map(holds, opened, stored))
    return opened == stored


def dumped(models):
    return [model.model_dump(mode="json", by_alias=True) for model in models]


TRACES = sorted([*SAMPLES.glob("trace-*.jsonl"), *SAMPLES.glob("review-*/traces/*")])


def test_samples_hold_every_kind_of_event():
    assert {event["event"] for path in TRACES for event in events(path)} == EVENT_TYPES.keys()


@pytest.mark.slow
@pytest.mark.parametrize("path", TRACES, ids=lambda path: path.name)
def test_trace(path):
    assert holds(dumped(read_trace(path).events), events(path))
    replayed = json.loads(cli("replay", path, "--json").stdout)
    assert replayed["status"] == events(path)[-1]["status"]


def test_case_toml():
    path = SAMPLES / "case-1.toml"
    assert holds(dumped([load_manifest(path)]), [tomllib.loads(path.read_text())])


def test_comparison():
    text = (SAMPLES / "comparison-1.json").read_text()
    assert holds(dumped([Comparison.model_validate_json(text)]), [json.loads(text)])


@pytest.mark.slow
def test_evaluation_opens_and_can_be_extended():
    stored = results(SAMPLES / "evaluation-1")
    assert stored and holds(dumped(read_results(SAMPLES / "evaluation-1")), stored)
    shutil.copytree(SAMPLES / "evaluation-1", "out")
    assert (
        cli("eval", "bookshop", "--tools", "files", "--out", "out", "--repeats", 2).returncode == 0
    )
    assert holds(results()[:1], stored) and len(results()) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["trace-1.jsonl", "trace-2-follow-up.jsonl", "comparison-1.json", "evaluation-1"]
)
def test_report(name):
    assert cli("report", SAMPLES / name, "--out", "page.html").returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("lost", [[], ["results.jsonl"]], ids=["whole", "from its traces"])
def test_review_opens_and_asks_nothing_again(model, lost):
    stored = results(SAMPLES / "review-1")
    shutil.copytree(SAMPLES / "review-1", "out", ignore=shutil.ignore_patterns(*lost))
    questions = [cell["question"] for cell in stored[0]["cells"]]
    review("thornwood", questions=questions, each="timeline.md", out="out", **model.options)
    assert holds(results(), stored) and not model.requests


def test_first_review_opens_for_signing_off_and_shows_an_edit_by_hand():
    out = shutil.copytree(SAMPLES / "review-1", Path("out"))
    path = out / "results.jsonl"
    path.write_text(path.read_text().replace('"answer":"1"', '"answer":"2"'))
    header, (row,) = read_table(out)
    assert header.source == "thornwood"
    assert [cell.status for cell in row.cells] == ["verified", "not_found", "edited"]


@pytest.mark.slow
@pytest.mark.parametrize("lost", [[], ["results.jsonl"]], ids=["whole", "from its traces"])
def test_typed_review_keeps_its_values_and_decisions(model, lost):
    sample = SAMPLES / "review-2"
    out = shutil.copytree(sample, Path("out"), ignore=shutil.ignore_patterns(*lost))
    options = {"questions": SAMPLES / "review-2.toml", "each": "timeline.md", **model.options}
    table = review("thornwood", out=out, **options)
    assert holds(results()[0]["cells"], results(sample)[0]["cells"]) and not model.requests
    assert holds(dumped(table.decisions), whole_lines(sample / "decisions.jsonl"))
    live = LiveReview(out, "Bo")
    assert [cell["labels"] for cell in live.row(live.version, 0)["cells"]] == [
        ["verified", "confirmed"],
        ["corrected"],
        ["not found"],
    ]


@pytest.mark.slow
def test_saved_work_opens_and_gives_its_patch(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    shutil.copytree(SAMPLES / "work-1", work_folder() / "0a")
    stored = json.loads((SAMPLES / "work-1/work.json").read_text())
    assert holds(SavedWork.open("0a").record.model_dump(), stored)
    assert cli("work", "diff", "0a").stdout == (SAMPLES / "work-1.diff").read_text()
