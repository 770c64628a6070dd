"""`--log-file`, and how notes reach a program that imports us. The model is scripted."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.helpers import cli, events
from tests.support.scripted import answer, bash

pytestmark = pytest.mark.slow

KEY = "sk-live-4f9a1c77d2e84b06"
AGENT = """
import os, urllib.request as http
body = b'{"messages": [{"role": "user", "content": "Ada"}]}'
http.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body).read()
"""


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setenv("LOCKEDROOM_API_KEY", KEY)
    return tmp_path / "logs" / "log.jsonl"


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


def test_run_is_logged_without_its_content(api, folder, model, log, tmp_path):
    model.will(bash("grep Ada note.txt; false"), answer())
    flags = ["--question", "Who?", "--exclude", "Ada*", "--trace", tmp_path / "first.jsonl"]
    done = cli("investigate", folder, *model.flags, *flags, "--log-file", log)
    assert done.returncode == 0 and "Ada* matched nothing" in done.stderr
    assert "sandbox_open" not in done.stderr
    assert [each["event"] for each in events(log)] == [
        *("sandbox_open", "model_call", "command", "model_call"),
        *("model_call", "ruling", "sandbox_close"),
    ]
    assert all(each["run"] == "first" and each["seconds"] >= 0 for each in events(log))
    assert events(log, "command")[0]["exit_code"] == 1
    assert events(log, "ruling")[0]["accepted"] is True
    assert not [text for text in (KEY, "Ada", "grep", "note.txt") if text in log.read_text()]


def test_each_run_of_a_batch_has_its_own_id(api, folder, model, log, tmp_path):
    model.will(answer(), answer())
    flags = ["--question", "Who?", "--repeats", 2, "--jobs", 2, "--out", tmp_path / "out"]
    cli("eval", folder, *model.flags, *flags, "--log-file", log)
    traces = list((tmp_path / "out" / "traces").iterdir())
    assert len(traces) == 2
    for trace in traces:
        own = [each["event"] for each in events(log) if each["run"] == trace.stem]
        assert own == ["sandbox_open", "model_call", "model_call", "ruling", "sandbox_close"]


def test_call_through_the_gateway_is_logged(api, model, log, tmp_path):
    model.will(bash("true"))
    flags = ["--trace", tmp_path / "agent.jsonl", "--log-file", log]
    assert cli("run", *model.flags, *flags, "--", "python3", "-c", AGENT).returncode == 0
    (call,) = events(log, "model_call")
    assert (call["run"], call["gateway"], call["status"]) == ("agent", True, 200)
    assert KEY not in log.read_text() and "Ada" not in log.read_text()


def test_log_is_appended_to(log):
    for _ in range(2):
        cli("exec", "--shell", "bashkit", "-c", "true", "--log-file", log)
    assert len(events(log, "command")) == 2


def test_unusable_log_file_is_refused(folder):
    note = folder / "note.txt"
    before = note.read_text()
    for path in (note, note / "log"):
        done = cli("export", note, "--log-file", path)
        assert done.returncode == 2 and "Choose another --log-file" in done.stderr
    assert note.read_text() == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_full_disk_ends_only_the_log():
    done = cli("exec", "--shell", "bashkit", "-c", "echo hi", "--log-file", "/dev/full")
    assert (done.returncode, done.stdout, done.stderr.count("the log ends here")) == (0, "hi\n", 1)


def test_structlog_is_loaded_only_to_log_and_is_never_configured():
    done = python("""
import json, sys
from lockedroom.common.logs import log, timed
with timed("quiet"):
    log.debug("quiet")
was_loaded = "structlog" in sys.modules
log.warning("100%s first")
import structlog
was_configured = structlog.is_configured()
structlog.configure(processors=[lambda *_: 1 / 0])
log.warning("second")
print(json.dumps([was_loaded, was_configured]))
""")
    assert json.loads(done.stdout) == [False, False]
    assert done.stderr == "100%s first\nsecond\n"
