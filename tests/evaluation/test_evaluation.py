"""Scripted models, on real sandboxes."""

import csv
import json
import os
import random
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from lockedroom import ModelError
from lockedroom.common.settings import RunSettings
from lockedroom.evaluation.summary import accuracy
from lockedroom.models.providers import resolve
from lockedroom.models.rate_limit import SharedRateLimiter
from lockedroom.models.remote import RemoteModel
from tests.support.helpers import LOCKEDROOM, cli, events, eventually, results, write_files
from tests.support.scripted import Raw


@pytest.fixture
def command(keyed, explorer):
    return ["eval", keyed, "--out", "out", *explorer.flags]


@pytest.mark.slow
def test_every_combination(command, explorer):
    axes = [
        "--model",
        "wrong",
        "--shell",
        "docker",
        "--shell",
        "bashkit",
        "--tools",
        "shell",
        "--tools",
        "none",
    ]
    done = cli(*command, *axes, "--repeats", 2, "--json")
    rows = results()
    assert done.returncode == 0
    assert len({(r["model"], r["shell"], r["tools"], r["repeat"]) for r in rows}) == len(rows) == 16
    assert all(events(Path("out", row["trace"]))[-1]["correct"] == row["correct"] for row in rows)
    assert {(r["model"], r["correct"], r["evidence_recall"]) for r in rows} == {
        ("scripted", True, 0.5),
        ("wrong", False, 0.5),
    }
    assert {(line["model"], line["accuracy"]) for line in json.loads(done.stdout)} == {
        ("scripted", 1),
        ("wrong", 0),
    }
    pasted = [r["messages"][0]["content"] for r in explorer.requests if len(r["tools"]) == 2]
    assert len(pasted) == 8 and all(
        "Bo lost the map." in text and "answer =" not in text for text in pasted
    )


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_resumes_with_nothing_lost_or_paid_for_twice(command, explorer, ending):
    released = threading.Event()
    explorer.will(*[explorer.usual] * 3, lambda _: released.wait(60) and Raw(None))
    command += ["--repeats", 3, "--jobs", 1]
    host = subprocess.Popen([*LOCKEDROOM, *map(str, command)])
    eventually(lambda: len(explorer.requests) == 4 and results())
    assert "Another evaluation" in cli(*command).stderr
    host.send_signal(ending)
    assert host.wait() == (130 if ending == signal.SIGINT else -9)
    released.set()
    with open("out/results.jsonl", "a") as file:
        file.write('{"status": "acc')
    assert cli(*command).returncode == 0
    assert [(row["repeat"], row["steps"]) for row in results()] == [(1, 2), (2, 2), (3, 2)]
    assert len(explorer.requests) == 6 + 1


@pytest.mark.slow
def test_finished_trace_without_its_line_is_not_run_again(command, explorer):
    cli(*command)
    before = results()
    os.truncate("out/results.jsonl", 0)
    cli(*command)
    assert (results(), len(explorer.requests)) == (before, 2)


@pytest.mark.slow
def test_broken_run_is_counted_apart_and_tried_again(command, explorer):
    explorer.will(Raw(400, {"error": {"message": "Gremlins."}}))
    done = cli(*command, "--repeats", 3, "--jobs", 1, "--json")
    line = json.loads(done.stdout)[0]
    assert (done.returncode, line["runs"], line["errors"], line["accuracy"]) == (3, 3, 1, 1)
    assert cli(*command, "--repeats", 3).returncode == 0
    assert [row["status"] for row in results()] == ["accepted"] * 3


@pytest.mark.slow
def test_changes_are_never_mixed_with_old_results(command, keyed):
    cli(*command)
    assert "a change to --max-steps" in cli(*command, "--max-steps", 9).stderr
    for name in ("case.toml", "note.txt"):
        original = (keyed / name).read_text()
        write_files(keyed, {name: original.replace("Ada", "Bo")})
        assert "a change to the case" in cli(*command).stderr
        write_files(keyed, {name: original})
    assert cli(*command, "--repeats", 2).returncode == 0 and len(results()) == 2


@pytest.mark.slow
def test_case_keeps_its_name_when_it_moves_or_gets_a_namesake(command, keyed, explorer, tmp_path):
    cli(*command)
    other = write_files(
        tmp_path / "b/case", {"case.toml": 'question = "Who?"', "note.txt": "Ada kept the key."}
    )
    moved = keyed.rename(tmp_path / "renamed")
    assert cli("eval", other, moved, *command[2:]).returncode == 0
    assert ([row["case"] for row in results()], len(explorer.requests)) == (["case", str(other)], 4)


@pytest.mark.slow
def test_hung_endpoint_is_not_a_wrong_answer(command, explorer):
    released = threading.Event()
    explorer.will(lambda _: released.wait(60) and Raw(None))
    assert cli(*command, "--deadline", 5).returncode == 3
    released.set()
    assert [(row["status"], row["correct"]) for row in results()] == [("error", None)]
    assert cli(*command, "--deadline", 5).returncode == 0 and results()[0]["correct"]


@pytest.mark.slow
def test_mistyped_model_leaves_no_mark(command, explorer):
    explorer.will(Raw(404))
    assert cli(*command[:4], "--model", "typo", "--base-url", explorer.url).returncode == 3
    write_files(Path("out"), {"traces/torn.jsonl": '{"event":"sta'})
    assert cli(*command).returncode == 0 and len(results()) == 1


@pytest.mark.slow
def test_results_are_not_overwritten_or_put_in_the_case(command, keyed):
    assert "inside the case" in cli(*command, "--out", keyed / "out").stderr
    cli(*command)
    assert cli("report", "out", "--out", "out/results.jsonl").returncode == 2 and results()


@pytest.mark.slow
def test_wrong_key_stops_the_batch_early(command, explorer):
    explorer.always = Raw(401)
    done = cli(*command, "--repeats", 50, "--jobs", 2)
    assert done.returncode == 3 and "LOCKEDROOM_API_KEY" in done.stderr
    assert len(explorer.requests) <= 2


@pytest.mark.slow
def test_token_budget_stops_and_a_higher_one_goes_on(command, explorer):
    command += ["--repeats", 4, "--jobs", 1]
    assert cli(*command, "--total-tokens", 400).returncode == 1
    assert (len(results()), len(explorer.requests)) == (1, 3)
    assert cli(*command, "--total-tokens", 600).returncode == 1
    assert (len(results()), len(explorer.requests)) == (2, 4)
    assert cli(*command).returncode == 0 and len(explorer.requests) == 8


def test_rate_limit_of_one_run_holds_the_others(model):
    limiter = SharedRateLimiter()
    model.will(Raw(429, headers={"Retry-After": "600"}))
    limited = RemoteModel(resolve(RunSettings(**model.options)), limiter)
    threading.Thread(
        target=lambda: limited.respond([], [], seconds=999, tokens=None), daemon=True
    ).start()
    eventually(limiter.delay)
    with pytest.raises(ModelError, match="rate limit"):
        RemoteModel(resolve(RunSettings(**model.options)), limiter).respond(
            [], [], seconds=60, tokens=None
        )
    assert len(model.requests) == 1


@pytest.mark.slow
def test_case_that_does_not_fit_is_recorded_as_such(command, explorer):
    explorer.always = Raw(400, {"error": {"message": "prompt is too long"}})
    for _ in range(2):
        assert cli(*command, "--tools", "none").returncode == 0
    assert [(row["did_not_fit"], row["correct"]) for row in results()] == [(True, None)]
    assert len(explorer.requests) == 1


@pytest.mark.slow
def test_text_stays_text_in_the_csv(keyed, explorer):
    cli(
        "eval",
        keyed,
        "--out",
        "out",
        "--model",
        "=1+1",
        "--base-url",
        explorer.url,
        "--tools",
        "none",
    )
    with open("out/summary.csv") as file:
        assert {row["model"] for row in csv.DictReader(file)} == {"'=1+1"}


@pytest.mark.slow
def test_recorded_runs_are_labelled():
    assert "a replay" in cli("eval", "thornwood", "--out", "out").stdout
    assert results()[0]["replayed"]


def test_interval_is_wilsons_and_repeats_do_not_narrow_it():
    marks = [[True]] * 8 + [[False]] * 2
    assert accuracy(marks) == pytest.approx((0.8, 0.4902, 0.9433), abs=1e-4)
    assert accuracy([mark * 20 for mark in marks]) == accuracy(marks)


def test_interval_covers_the_truth_when_cases_differ_in_difficulty():
    chance, covered = random.Random(0), 0
    for _ in range(500):
        rates = [chance.choice([0.05, 0.95]) for _ in range(12)]
        _, low, high = accuracy([[chance.random() < rate for _ in range(10)] for rate in rates])
        covered += low <= 0.5 <= high
    assert covered >= 0.95 * 500


@pytest.mark.slow
def test_only_its_own_traces_are_ever_replaced(command, explorer):
    theirs = write_files(Path("out/traces"), {"mine.jsonl": "{}\n"}) / "mine.jsonl"
    explorer.will(Raw(401))
    assert cli(*command).returncode == 3
    assert cli(*command, "--max-steps", 9).returncode == 0
    assert theirs.read_text() == "{}\n"
    assert events(Path("out", results()[0]["trace"]))[0]["settings"]["max_steps"] == 9


@pytest.mark.slow
def test_final_slash_is_the_same_address(command, explorer):
    assert cli(*command).returncode == 0
    assert cli(*command, "--base-url", explorer.url + "/").returncode == 0


@pytest.mark.slow
def test_copy_of_a_case_is_pointed_out(command, keyed, tmp_path):
    done = cli(*command, shutil.copytree(keyed, tmp_path / "twin"))
    assert done.returncode == 0 and "twin is a copy of case" in done.stderr
