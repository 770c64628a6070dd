"""`investigate --interactive`, on a real terminal."""

import json
import os
import pty
import select
import signal
import subprocess
from contextlib import suppress

import pytest

from tests.support.helpers import LOCKEDROOM, cli, events, eventually
from tests.support.scripted import answer, bash, call

pytestmark = pytest.mark.slow

PROMPT = b"press Enter to end."
MAP = answer("Bo", "sub/other.txt", "Bo lost the map")


@pytest.fixture
def converse(model):
    def converse(arguments, *typed, stdout=None):
        """Type each entry at a prompt, or send it if it is a signal. Return what was shown."""
        ours, theirs = pty.openpty()
        command = [*LOCKEDROOM, "investigate", "--interactive", *map(str, arguments), *model.flags]
        process = subprocess.Popen(command, stdin=theirs, stdout=stdout or theirs, stderr=theirs)
        os.close(theirs)
        shown = bytearray()

        def read():
            with suppress(OSError):
                while select.select([ours], [], [], 0)[0] and (data := os.read(ours, 1 << 16)):
                    shown.extend(data)
            return shown

        try:
            for count, keys in enumerate(typed, 1):
                eventually(lambda n=count: read().count(PROMPT) == n and shown.endswith(b"> "), 120)
                os.write(ours, keys) if isinstance(keys, bytes) else process.send_signal(keys)
            eventually(lambda: read() and process.poll() is not None, 120)
            assert b"Traceback" not in read(), shown.decode()
            return process.returncode, shown.decode(errors="replace")
        finally:
            process.kill()
            process.wait()
            os.close(ours)

    return converse


def test_asks_for_each_question_on_one_sandbox(converse, folder, model):
    model.will(bash("t=$RANDOM; echo $t"), answer(), bash("echo $t"), MAP)
    status, shown = converse([folder, "--trace", "t.jsonl"], b"Who?\n", "Où?\n".encode(), b"\n")
    assert status == 0 and shown.count("Accepted.") == 2 and "run again" not in shown
    assert [start["question"] for start in events("t.jsonl", "start")] == ["Who?", "Où?"]
    assert model.results()[0] == model.results()[-1] and len(events("t.jsonl", "shell")) == 1


def test_status_is_the_last_answers_and_json_has_each(converse, folder, model, tmp_path):
    model.will(answer(), call("abstain", reason="Nothing says.", searches=[{"terms": ["zebra"]}]))
    with (tmp_path / "out").open("w") as out:
        flags = [folder, "--question", "Who?", "--tools", "none", "--json"]
        status, _ = converse(flags, b"Why \xff?\n", b"\x04", stdout=out)
    printed = json.loads("[" + (tmp_path / "out").read_text().replace("}\n{", "},{") + "]")
    assert (status, [each["status"] for each in printed]) == (1, ["accepted", "no_verdict"])


def test_ctrl_c_at_the_prompt_keeps_the_answer_and_the_run_can_go_on(converse, folder, model):
    model.will(answer(), MAP)
    flags = [folder, "--question", "Who?", "--tools", "none", "--trace", "t.jsonl"]
    assert converse(flags, signal.SIGINT)[0] == 130
    assert converse(["--resume", "t.jsonl"], b"\x04")[0] == 1
    assert converse(["--resume", "t.jsonl"], b"And the map?\n", b"\x04")[0] == 0
    assert [end["verdict"]["answer"] for end in events("t.jsonl", "end")] == ["Ada", "Bo"]


def test_refused_off_a_terminal_and_without_a_model(folder, model):
    done = cli("investigate", folder, "--interactive", *model.flags, stdin="Who?\n")
    assert done.returncode == 2 and "needs a terminal" in done.stderr and not model.requests
    ours, theirs = pty.openpty()
    command = [*LOCKEDROOM, "investigate", "thornwood", "--interactive"]
    done = subprocess.run(command, stdin=theirs, capture_output=True, text=True, timeout=120)
    os.close(ours)
    os.close(theirs)
    assert (done.returncode, done.stdout) == (2, "") and "needs a model" in done.stderr
