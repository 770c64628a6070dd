"""`lockedroom run`, with small programs as the agent."""

import json
import os
import pty
import signal
import subprocess
import termios
from pathlib import Path

import pytest

from tests.support.helpers import LOCKEDROOM, cli, events, unwrapped
from tests.support.scripted import bash, reply

pytestmark = pytest.mark.slow

AGENT = """
import json, os, subprocess, urllib.request
messages = [{"role": "user", "content": "Go."}]
while True:
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    reply = json.load(urllib.request.urlopen(url, json.dumps({"messages": messages}).encode()))
    messages.append(said := reply["choices"][0]["message"])
    if not (calls := said.get("tool_calls")):
        break
    output = subprocess.getoutput(json.loads(calls[0]["function"]["arguments"])["command"])
    messages.append({"role": "tool", "tool_call_id": calls[0]["id"], "content": output})
print(said["content"])
"""


def test_streams_and_status_are_the_programs(api):
    done = cli("run", "--json", "--", "sh", "-c", "cat; echo oops >&2; exit 7", stdin="in\n")
    assert done.returncode == 1 and json.loads(done.stdout)["exit_code"] == 7
    assert {"in", "oops"} <= set(done.stderr.splitlines())
    done = cli("run", "--trace", "t.jsonl", "--", "echo", "--json")
    assert (done.returncode, done.stdout) == (0, "--json\n")
    assert cli("report", "t.jsonl", "--out", "r.html").returncode == 0
    assert json.loads(cli("replay", "t.jsonl", "--json").stdout)["calls"] == 0


def test_another_agents_trace_is_reported_exported_and_compared(api, folder, model):
    model.will(bash("cat note.txt"), reply(content="It was Ada."))
    done = cli("run", folder, *model.flags, "--trace", "t.jsonl", "--", "python3", "-c", AGENT)
    assert (done.returncode, done.stdout) == (0, "It was Ada.\n")
    assert cli("report", "t.jsonl", "--out", "r.html").returncode == 0
    assert "Ada kept the key." in Path("r.html").read_text()
    assert "Ada kept the key." in cli("export", "t.jsonl").stdout
    assert "1 command on case" in cli("compare", "t.jsonl").stdout
    assert "another agent" in cli("investigate", "--resume", "t.jsonl").stderr


def test_key_is_nowhere_inside(api, model, monkeypatch):
    monkeypatch.setenv("LOCKEDROOM_API_KEY", "sk-4f9a1c77d2e84b06")
    look = "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; grep -rs '' /tmp /etc/hosts -D skip"
    done = cli("run", *model.flags, "--", "sh", "-c", look, errors="replace")
    assert "OPENAI_API_KEY=lockedroom" in done.stdout and "4f9a1c77" not in done.stdout


@pytest.mark.parametrize(
    ("quote", "then", "status", "code"),
    [
        ("Ada kept the key", "true", "accepted", 0),
        ("Ada kept the key", "false", "accepted", 1),
        ("Bo kept the key", "echo Bo kept the key >/workspace/note.txt", "ungrounded", 1),
        ("Ada kept the key", "echo '[' >$LOCKEDROOM_VERDICT", "no_verdict", 1),
        ("Ada kept the key", "ln -sf /dev/zero $LOCKEDROOM_VERDICT", "no_verdict", 1),
        ("Ada kept the key", "rm $LOCKEDROOM_VERDICT; mkfifo $LOCKEDROOM_VERDICT", "no_verdict", 1),
    ],
)
def test_verdict_is_checked_against_the_hosts_files(api, folder, quote, then, status, code):
    evidence = [{"source": "note.txt", "quote": quote}]
    verdict = json.dumps({"answer": "Ada", "confidence": 90, "evidence": evidence})
    script = f'echo "$LOCKEDROOM_PROMPT"; cat >$LOCKEDROOM_VERDICT; {then}'
    flags = ["--workspace", folder, "--question", "Who kept it?", "--json"]
    done = cli("run", *flags, "--", "sh", "-c", script, stdin=verdict)
    assert (json.loads(done.stdout)["status"], done.returncode) == (status, code)
    assert "Who kept it?" in done.stderr and '"evidence"' in done.stderr


@pytest.mark.parametrize("limit", [["--deadline", "600"], ["--max-steps", "1"]], ids=str)
def test_program_is_ended_at_its_limit_and_its_work_comes_back(api, folder, model, clock, limit):
    now = 600 if limit[0] == "--deadline" else 0
    model.always = lambda _: clock.start_at(now) or bash("true")
    script = 'echo kept >new; python3 -c "$0" 2>/dev/null; sleep 999'
    flags = ["--workspace", folder, "--patch", "p.diff", *model.flags, "--max-steps", "9999"]
    done = cli("run", *flags, *limit, "--", "sh", "-c", script, AGENT, program=clock.command)
    assert done.returncode == 1 and f"Raise {limit[0]}" in unwrapped(done.stderr)
    assert "+kept" in Path("p.diff").read_text()


def test_run_that_passes_its_cap_fails_though_the_program_succeeds(api, model):
    model.will(bash("true") | {"usage": {"prompt_tokens": 5, "completion_tokens": 100_000}})
    url = "$OPENAI_BASE_URL/chat/completions"
    script = f"python3 -c \"import urllib.request as r; r.urlopen('{url}', b'{{}}').read()\""
    done = cli("run", *model.flags, "--max-tokens", "20000", "--json", "--", "sh", "-c", script)
    assert (done.returncode, json.loads(done.stdout)["exit_code"]) == (1, 0)
    assert "passed 20,000 tokens" in json.loads(done.stdout)["reason"]


def test_output_is_live_and_ctrl_c_ends_the_run(api):
    argv = ["run", "--trace", "t.jsonl", "--", "sh", "-c", "echo first; sleep 999"]
    with subprocess.Popen([*LOCKEDROOM, *argv], stdout=subprocess.PIPE) as host:
        assert host.stdout.readline() == b"first\n"
        host.send_signal(signal.SIGINT)
    assert host.returncode == 130 and events("t.jsonl")[-1]["status"] == "error"


def test_on_a_terminal_it_gets_a_pty_and_leaves_nothing_changed(api):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (30, 91))
    modes = termios.tcgetattr(theirs)
    script = "trap 'stty size; w=1' WINCH; stty size; until [ $w ]; do sleep .1; done; "
    script += r"read name; printf 'hi %s\033]52;c;eA==\a\033[?25l\033[?1000h' $name"
    argv = [*LOCKEDROOM, "run", "--", "sh", "-c", script]
    with subprocess.Popen(argv, stdin=theirs, stdout=theirs, stderr=theirs) as host:
        shown = b""
        while b"30 91" not in shown:
            shown += os.read(ours, 9999)
        termios.tcsetwinsize(theirs, (40, 120))
        while b"40 120" not in shown:
            shown += os.read(ours, 9999)
        keys = termios.tcgetattr(theirs)[6]
        os.write(ours, b"Ada\r")
        while b"Trace:" not in shown:
            shown += os.read(ours, 9999)
    assert host.returncode == 0 and termios.tcgetattr(theirs) == modes
    assert keys[termios.VQUIT] != b"\x1c" and keys[termios.VSUSP] != b"\x1a"
    assert b"hi Ada\x1b[?25l\x1b[?25h" in shown and b"52;" not in shown and b"1000h" not in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name the program after --"),
        (["--question", "?", "--", "true"], "Name a case"),
        (["--model", "ollama/x", "--max-cost", "1", "--", "true"], "needs the price"),
    ],
)
def test_bad_usage_is_explained(arguments, message):
    done = cli("run", *arguments)
    assert done.returncode == 2 and message in done.stderr
