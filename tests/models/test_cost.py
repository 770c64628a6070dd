"""Prices and `--max-cost`, with a scripted model under a real model's name."""

import csv
import json
import socket
from pathlib import Path

import pytest

from lockedroom import InputError, investigate
from lockedroom.common.settings import RunSettings
from lockedroom.models.prices import cost_of
from lockedroom.models.providers import resolve
from lockedroom.records.turns import Usage
from lockedroom.reports.verdict import describe_usage
from tests.support.helpers import cli, results
from tests.support.scripted import answer, bash

PRICED = "openai/gpt-5"
# 90 tokens in at $1.25 a million, and 10 out at $10.
STEP = 0.0002125


@pytest.fixture
def run(model, folder):
    common = {"question": "Who?", "shell": "bashkit", "model": PRICED, "base_url": model.url}
    return lambda **options: investigate(folder, **common | options)


@pytest.fixture
def batch(model, folder):
    model.always = lambda request: bash("ls") if len(request["messages"]) == 2 else answer()
    return [
        *("eval", folder, "--question", "Who?", "--shell", "bashkit", "--out", "out"),
        *("--model", PRICED, "--base-url", model.url, "--repeats", 3, "--jobs", 1),
        "--no-judge",
    ]


@pytest.mark.parametrize(
    ("name", "url", "cost"),
    [
        ("anthropic/claude-sonnet-4-6", None, 0.001875),
        ("anthropic/claude-sonnet-4-6", "http://127.0.0.1:1", 0.001875),
        ("openrouter/anthropic/claude-sonnet-4.6", None, 0.001875),
        ("anthropic/no-such-model", None, None),
        ("openai/gpt-oss-20b", "http://127.0.0.1:1/v1", None),
        ("ollama/qwen3", None, None),
    ],
)
def test_price_counts_the_cache_and_needs_no_network(monkeypatch, name, url, cost):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "none")
    monkeypatch.setenv("OPENROUTER_API_KEY", "none")
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("It used the network."))
    usage = Usage(input_tokens=1000, cached_tokens=500, cache_write_tokens=100, output_tokens=10)
    assert cost_of(usage, resolve(RunSettings(model=name, base_url=url))) == cost


@pytest.mark.slow
def test_run_stops_at_its_cost_and_a_higher_one_goes_on(run, model):
    model.will(bash("ls"), bash("pwd"), answer())
    outcome = run(max_cost=1.5 * STEP)
    assert (outcome.steps, outcome.usage.cost) == (2, 2 * STEP) and "--max-cost" in outcome.reason
    done = cli("investigate", "--resume", outcome.trace, "--max-cost", 1)
    assert done.returncode == 0 and "$0.0008" in done.stdout


@pytest.mark.slow
def test_unknown_price_is_refused_before_any_request(run, batch, model):
    with pytest.raises(InputError, match="price of scripted"):
        run(model="scripted", max_cost=1)
    done = cli(*batch, "--model", "scripted", "--max-cost", 1)
    assert done.returncode == 2 and "price of scripted" in done.stderr
    assert model.requests == []


@pytest.mark.slow
@pytest.mark.parametrize("amount", ["0", "-1", "nan"])
def test_bad_amount_is_refused(batch, amount):
    done = cli(*batch, "--max-cost", amount)
    assert done.returncode == 2 and "--max-cost cannot be" in done.stderr


@pytest.mark.slow
def test_cost_bounds_the_whole_batch_across_invocations(batch, model):
    done = cli(*batch, "--max-cost", 2.5 * STEP)
    assert done.returncode == 1 and "--max-cost left 2 runs undone" in done.stderr
    assert (len(results()), len(model.requests)) == (1, 3)
    assert cli(*batch, "--max-cost", 3.5 * STEP).returncode == 1
    assert (len(results()), len(model.requests)) == (2, 4)
    done = cli(*batch, "--json")
    assert json.loads(done.stdout)[0]["cost"] == pytest.approx(2 * STEP)
    line = next(csv.DictReader(Path("out/summary.csv").read_text().splitlines()))
    assert float(line["cost"]) == 2 * STEP


def test_sum_says_when_some_steps_have_no_price():
    priced, unpriced = Usage(total_tokens=1, cost=0.5), Usage(total_tokens=1)
    assert describe_usage(Usage() + priced).endswith("out, $0.50")
    assert describe_usage(unpriced + priced + priced).endswith("out, at least $1.00")
    assert (unpriced + unpriced).cost is None
