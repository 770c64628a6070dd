"""Nothing outlives its run, and a broken sandbox never looks like a result."""

import gc
import os
import signal
import subprocess
import sys
import tracemalloc
from contextlib import suppress

import pytest

from lockedroom import InputError, Sandbox, SandboxError
from lockedroom.runtime.docker import channel, container
from lockedroom.runtime.docker.policy import LABEL
from tests.support.helpers import LOCKEDROOM, cli, events, eventually
from tests.support.scripted import bash

pytestmark = pytest.mark.slow


def run_ids(cache):
    return [path.name for path in cache.glob("runs/engine-*/*")]


def remains(api, ids):
    labels = [{"label": f"{LABEL}={run_id}"} for run_id in ids]
    containers = [c for label in labels for c in api.containers(all=True, filters=label)]
    return containers, [v for label in labels for v in api.volumes(filters=label)["Volumes"] or ()]


@pytest.mark.parametrize("copy_files", [False, True])
def test_exception_leaves_nothing(api, cache, folder, copy_files):
    with pytest.raises(ZeroDivisionError), Sandbox(folder, copy_files=copy_files):
        ids = run_ids(cache)
        assert [len(each) for each in remains(api, ids)] == [1, copy_files]
        raise ZeroDivisionError
    assert remains(api, ids) == ([], [])
    assert list(cache.glob("runs/*/*")) == []


def test_forgotten_sandbox_is_closed_and_no_descriptor_leaks(api, cache, folder):
    gc.collect()
    before = len(os.listdir("/dev/fd"))
    box = Sandbox(folder)
    ids = run_ids(cache)
    del box
    gc.collect()
    assert len(os.listdir("/dev/fd")) <= before
    assert remains(api, ids) == ([], [])


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signal_in_the_middle_of_a_command(api, cache, folder, model, ending):
    model.will(bash("sleep 999"))
    flags = ["--question", "Who?", "--timeout", "999", "--copy-files", "--trace", "t.jsonl"]
    with Sandbox(folder, copy_files=True) as bystander:
        others = run_ids(cache)
        host = subprocess.Popen([*LOCKEDROOM, "investigate", folder, *flags, *model.flags])
        eventually(lambda: model.requests and events("t.jsonl", "turn"))

        def states():
            started = remains(api, set(run_ids(cache)) - set(others))[0]
            return [each["State"] for each in started]

        eventually(lambda: states() == ["running"])
        ids = set(run_ids(cache)) - set(others)
        host.send_signal(ending)
        assert host.wait() == (-9 if ending == signal.SIGKILL else 130)
        eventually(lambda: not remains(api, ids)[0])
        if ending == signal.SIGKILL:
            assert remains(api, ids)[1]
            Sandbox(folder).close()
        assert remains(api, ids) == ([], [])
        assert bystander.run("echo alive").stdout == "alive\n"
    assert list(cache.glob("runs/*/*")) == []
    assert events("t.jsonl")[-1]["event"] == ("turn" if ending == signal.SIGKILL else "end")


def test_removed_container_ends_the_run(api, cache, folder, model):
    def remove_then_reply(_):
        (container,) = remains(api, run_ids(cache))[0]
        api.remove_container(container, force=True)
        return bash("ls")

    model.will(remove_then_reply, bash("ls"))
    done = cli("investigate", folder, "--question", "Who?", "--trace", "t.jsonl", *model.flags)
    assert (done.returncode, len(model.requests)) == (3, 1)
    assert "stopped or removed" in done.stderr
    assert events("t.jsonl")[-1]["status"] == "error"


def test_closing_wakes_a_waiting_thread(folder, pool):
    box = Sandbox(folder)
    waiting = pool.submit(box.run, "sleep 999", timeout=999)
    eventually(lambda: box.exec(["pgrep", "sleep"]).stdout)
    box.close()
    with pytest.raises(SandboxError, match="closed"):
        waiting.result(60)


FORKS = """
import os, sys
from lockedroom import Sandbox, SandboxError

with Sandbox(sys.argv[1]) as box:
    cat = box.start(["cat"])
    if os.fork() == 0:
        for use in (lambda: box.run("true"), lambda: cat.write(b"x")):
            try:
                use()
            except SandboxError as error:
                print(error)
        with Sandbox() as own:
            print(own.run("echo own").stdout, end="")
        sys.exit()
    os.wait()
    print(box.run("tail -1 note.txt").stdout, end="")
"""


def test_forked_child_neither_uses_nor_ends_the_parents_sandbox(folder):
    done = subprocess.run([sys.executable, "-c", FORKS, folder], capture_output=True, text=True)
    *errors, own, parent = done.stdout.splitlines()
    assert ["forked" in error for error in errors] == [True, True]
    assert (own, parent, done.stderr) == ("own", "Ada kept the key.", "")


FAKE = """
import os, struct, time
def frame(kind, payload, id=1): return struct.pack('>IBI', id, kind, len(payload)) + payload
os.read(0, 1)
"""


@pytest.mark.parametrize(
    ("behaviour", "message"),
    [
        ("time.sleep(999)", "in time"),
        ("os.write(1, b'not a frame at all')", "too large"),
        (
            "os.write(1, struct.pack('>IBI', 1, 2, 2**31))\nwhile 1: os.write(1, bytes(2**20))",
            "too large",
        ),
        ("os.write(1, frame(6, b'{\"python\": 1}'))", "malformed"),
        ("os.write(1, frame(6, b'[' * 60000))", "malformed"),
        ("os.write(1, frame(99, b''))", "malformed"),
        ("os.write(1, frame(6, b'{}', id=7))", "not open"),
        ("while 1: os.write(1, frame(2, bytes(999)))", "more than there was room for"),
        ("while 1: os.write(1, frame(3, bytes(999)))", "more than there was room for"),
        ("while 1: os.write(1, frame(4, bytes(4)) * 999)", "in time"),
        ("while 1: os.write(2, bytes(2**16))", "in time"),
        (
            "os.write(1, struct.pack('>IBI', 1, 6, 999))\nwhile os.write(1, b' '): time.sleep(.1)",
            "in time",
        ),
    ],
    ids=[
        *("silence", "garbage", "oversized", "wrong type", "deep", "unknown kind", "unknown call"),
        *("stdout frames", "stderr frames", "credit frames", "stderr flood", "trickle"),
    ],
)
def test_fake_supervisor_cannot_hang_the_host_or_exhaust_its_memory(
    cache, folder, monkeypatch, behaviour, message
):
    fake = f"{FAKE}{behaviour}\ntime.sleep(999)"
    monkeypatch.setattr(container, "bootstrap", lambda: fake)
    monkeypatch.setattr(channel, "REPLY_TIMEOUT", 1)
    monkeypatch.setattr(
        "lockedroom.runtime.docker.backend.START_TIMEOUT", 2 if message == "in time" else 60
    )
    tracemalloc.start()
    try:
        with pytest.raises(SandboxError, match=message):
            Sandbox(folder)
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()
    assert list(cache.glob("runs/*/*")) == []


@pytest.fixture
def tamper(monkeypatch):
    """Run the real supervisor with one passage of its source replaced."""

    def tamper(old, new):
        source = channel.supervisor_source()[8:]
        assert source.count(old) == 1
        source = source.replace(old, new)
        monkeypatch.setattr(channel, "supervisor_source", lambda: b"%08d" % len(source) + source)

    return tamper


def test_supervisor_that_ignores_flow_control_is_cut_off(tamper):
    tamper(b"self._credit -= len(chunk)", b"pass")
    with Sandbox() as box, pytest.raises(SandboxError, match="more than there was room for"):
        box.start(["head", "-c", "20M", "/dev/zero"]).wait(60)


@pytest.mark.parametrize("name", ["../../escaped", "out/escaped"])
def test_supervisor_cannot_write_outside_a_download(tamper, tmp_path, name):
    lie = f"os.fsencode({name!r} if relative == 'z' else relative)"
    tamper(b"name, target = os.fsencode(relative)", f"name, target = {lie}".encode())
    with Sandbox() as box:
        box.run(f"ln -s {tmp_path} out; echo >z")
        with suppress(InputError):
            box.download("/workspace", tmp_path / "a/b")
    landed = [str(path.relative_to(tmp_path)) for path in tmp_path.rglob("escaped")]
    assert landed == ([] if ".." in name else ["a/b/out/escaped"])
