"""Programs that run beside the shell, and beside each other."""

import asyncio
import errno
import os
import signal
import tracemalloc

import pytest

from lockedroom import AsyncSandbox, InputError, SandboxError
from tests.support.helpers import eventually

pytestmark = pytest.mark.slow


def sh(box, script, **options):
    return box.exec(["sh", "-c", script], **{"timeout": 120} | options)


def sleepers(box):
    return sorted(sh(box, "ps -C sleep -o args=").stdout.decode().split()[1::2])


def read_until(process, wanted):
    seen = b""
    while wanted not in seen:
        seen += process.read(60) or pytest.fail(f"it ended after {seen}")
    return seen


@pytest.mark.smoke
def test_program_gets_arguments_input_directory_and_environment(start, folder):
    box = start(folder, env={"Y": "z"})
    argv = ["sh", "-c", 'echo "$1" $X$Y $PWD; wc -c; exit 3', "sh", "a 'b"]
    result = box.exec(argv, stdin=bytes(3 << 20), cwd="/tmp", env={"X": "y"})
    assert (result.stdout, result.exit_code) == (b"a 'b yz /tmp\n%d\n" % (3 << 20), 3)
    assert box.exec(["pwd"], cwd="sub").stdout == b"/case-files/sub\n"


@pytest.mark.parametrize(
    ("program", "status", "number"),
    [("absent", 127, errno.ENOENT), ("", 127, errno.ENOENT), ("/etc/passwd", 126, errno.EACCES)],
)
def test_program_that_cannot_start_is_a_result(start, program, status, number):
    box = start()
    for result in (box.exec([program]), box.start([program]).result(60)):
        assert (result.exit_code, result.errno) == (status, number)
        assert program.encode() in result.stderr


def test_bad_arguments_are_explained(start):
    box = start()
    for argv, options, message in [
        ("ls -l", {}, "is a list"),
        (["sleep", 1], {}, "must be strings"),
        (["cat"], {"stdin": "text"}, "takes bytes"),
    ]:
        with pytest.raises(InputError, match=message):
            box.exec(argv, **options)


def test_output_is_exact_bytes_up_to_the_limit(start):
    data = os.urandom(5 << 20)
    whole = start().exec(["cat"], stdin=data)
    assert (whole.stdout == data, whole.truncated) == (True, False)
    cut = start(max_output=10).exec(["cat"], stdin=data)
    assert cut.truncated and cut.stdout.startswith(data[:5]) and cut.stdout.endswith(data[-5:])


def test_program_need_not_read_its_input(start):
    assert start().exec(["true"], stdin=bytes(20 << 20)).exit_code == 0


def test_command_program_and_transfer_overlap(start, pool):
    box = start(timeout=120)
    command = pool.submit(box.run, "until [ -s /tmp/b ]; do sleep 0.05; done; cat /tmp/b")
    program = pool.submit(sh, box, "until [ -s /tmp/a ]; do sleep 0.06; done; cp /tmp/a /tmp/b")
    eventually(lambda: sleepers(box) == ["0.05", "0.06"])
    box.write_bytes("/tmp/a", b"met")
    assert (command.result().stdout, program.result().exit_code) == ("met", 0)


def test_every_thread_gets_its_own_result(start, pool):
    box = start()

    def echo(n):
        if n % 10 == 0:
            return box.run(f"printf {n}").stdout == str(n)
        data = b"%d," % n * (n * 300)
        return sh(box, f"sleep 0.0{n % 7}; cat", stdin=data).stdout == data

    assert all(pool.map(echo, range(200)))


def test_process_is_driven_through_pipes(start):
    process = start().start(["python3", "-i"])
    with pytest.raises(TimeoutError):
        process.read(0.05)
    process.write(b"6*7\n")
    assert read_until(process, b"\n") == b"42\n"
    with pytest.raises(TimeoutError):
        process.wait(0)
    process.close_stdin()
    assert (process.wait(60), process.read(60)) == (0, b"")
    assert b">>>" in process.result().stderr
    with pytest.raises(BrokenPipeError):
        process.write(b"more")


def test_pdb_is_driven_through_a_pty(start):
    box = start()
    box.write_bytes("bug.py", b"import os\nx = os.isatty(0)\nwhile True: pass\n")
    pdb = box.start(["python3", "-m", "pdb", "bug.py"], pty=True)
    for line in (b"next\n", b"next\n", b"p [x] * 2\n"):
        read_until(pdb, b"(Pdb) ")
        pdb.write(line)
    assert b"[True, True]" in read_until(pdb, b"(Pdb) ")
    pdb.close_stdin()
    assert pdb.wait(60) == 0


def test_ctrl_c_on_a_pty_reaches_the_program(start):
    process = start().start(["sh", "-c", "echo ready; exec sleep 99"], pty=True)
    read_until(process, b"ready")
    process.write(b"\x03")
    assert process.wait(60) == 130


def test_server_is_reached_on_loopback(start, folder):
    box = start(folder)
    read_until(box.start(["python3", "-m", "http.server", "-b", "127.0.0.1"]), b"Serving")
    fetch = "import urllib.request as r; print(r.urlopen('http://lockedroom:8000/note.txt').read())"
    assert b"Ada kept" in box.exec(["python3", "-c", fetch]).stdout


def test_unread_output_holds_up_only_its_program_and_costs_no_memory(start):
    box = start()
    tracemalloc.start()
    flood = box.start(["head", "-c", "60M", "/dev/zero"])
    # Had nothing held it up, it would end before a longer one that began after it.
    longer = box.start(["head", "-c", "90M", "/dev/zero"])
    assert sum(map(len, iter(lambda: longer.read(60), b""))) == 90 << 20
    assert [box.run(f"echo {n}").stdout for n in range(3)] == ["0\n", "1\n", "2\n"]
    with pytest.raises(TimeoutError):
        flood.wait(0)
    total = sum(map(len, iter(lambda: flood.read(60), b"")))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (total, flood.wait(60)) == (60 << 20, 0) and peak < 8 << 20


def test_output_is_whole_when_it_is_read_after_the_exit(start):
    process = start().start(["head", "-c", "1100000", "/dev/zero"])
    assert process.wait(60) == 0
    assert sum(map(len, iter(process.read, b""))) == 1_100_000


def test_unread_input_holds_up_only_its_writer(start):
    box = start()
    with pytest.raises(TimeoutError):
        box.start(["sleep", "99"]).write(bytes(50 << 20), timeout=0.5)
    assert box.run("echo ok").stdout == "ok\n"


@pytest.mark.parametrize("call", ["run", "exec", "start"])
def test_ending_a_call_ends_what_it_started_and_nothing_else(start, pool, call):
    box = start()
    assert sh(box, "sleep 901 & echo left").stdout == b"left\n"
    pool.submit(sh, box, "sleep 902")
    box.start(["sh", "-c", "setsid sleep 903"])
    box.run("sleep 904 &")
    spared = ["901", "902", "903", "904"]
    eventually(lambda: sleepers(box) == spared)
    script = "(setsid sleep 905 &); env -i sleep 906 & sleep 907"
    if call == "start":
        process = box.start(["sh", "-c", script])
        eventually(lambda: len(sleepers(box)) == 7)
        process.kill()
        assert process.wait(0) == 137
    else:
        result = box.run(script, 1) if call == "run" else sh(box, script, timeout=1)
        assert result.timed_out and not any("unknown" in note for note in result.notes)
    assert sleepers(box) == spared


def test_process_of_unknown_origin_is_ended_and_the_model_is_told(start):
    box = start()
    box.start(["bash", "-c", "ulimit -m 99999; sleep 901; :"])
    sh(box, "bash -c 'ulimit -m 99999; setsid sleep 902 &'")
    eventually(lambda: sleepers(box) == ["901", "902"])
    assert box.exec(["bash", "-c", "ulimit -m 0; sleep 903; :"], timeout=1).timed_out
    assert sleepers(box) == ["901"]
    assert "was unknown" in box.run("true").notes[0]


@pytest.mark.parametrize("call", ["run", "exec"])
def test_call_that_is_cancelled_twice_still_ends(runtime, call):
    async def main():
        async with AsyncSandbox(runtime=runtime, timeout=999) as box:

            async def wait_for_sleepers(*expected):
                listing = ["ps", "-C", "sleep", "-o", "args="]
                while (await box.exec(listing)).stdout.split()[1::2] != list(expected):
                    await asyncio.sleep(0.02)

            await box.start(["sleep", "901"])
            await wait_for_sleepers(b"901")
            task = asyncio.create_task(
                box.run("sleep 902") if call == "run" else box.exec(["sleep", "902"])
            )
            await wait_for_sleepers(b"901", b"902")
            for _ in range(2):
                task.cancel()
                await asyncio.sleep(0)
            await wait_for_sleepers(b"901")
            assert task.cancelled() and (await box.run("echo ok")).stdout == "ok\n"

    asyncio.run(asyncio.wait_for(main(), 120))


def test_async_process_loses_nothing_to_a_cancelled_read(runtime):
    async def main():
        async with AsyncSandbox(runtime=runtime) as box:
            cat = await box.start(["cat"])
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(cat.read(), 0.1)
            await cat.write(b"kept")
            assert await cat.read(60) == b"kept"
            await cat.kill()
            assert await cat.wait() == 137

    asyncio.run(main())


def test_closing_wakes_every_caller(start, pool):
    box = start()
    calls = [pool.submit(sh, box, "sleep 901"), pool.submit(box.start(["sleep", "901"]).read)]
    calls += [pool.submit(box.run, "sleep 901") for _ in range(2)]
    eventually(lambda: len(sleepers(box)) == 3)
    box.close()
    for call in calls:
        with pytest.raises(SandboxError, match="closed"):
            call.result()


def test_ending_one_call_spares_a_program_that_is_just_starting(start):
    box = start()
    for _ in range(30):
        doomed, bystander = box.start(["sleep", "100"]), box.start(["true"])
        doomed.kill()
        result = bystander.result(60)
        assert (result.exit_code, result.notes) == (0, ())


@pytest.mark.parametrize("method", ["send", "recv"])
def test_ctrl_c_as_bytes_cross_the_stream_leaves_it_working(start, method):
    box = start()
    stream = box._session.backend._channel._stream
    real = stream._socket

    class Interrupted:
        def __getattr__(self, name):
            def call(*arguments):
                result = getattr(real, name)(*arguments)
                if name == method:
                    stream._socket = real
                    signal.raise_signal(signal.SIGINT)
                return result

            return call

    stream._socket = Interrupted()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        box.run("echo first")
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler
    assert box.run("echo second").stdout == "second\n"


def test_kill_ends_what_a_finished_program_left_running(start):
    box = start()
    launcher = box.start(["sh", "-c", "setsid sleep 101 &"])
    box.start(["sleep", "102"])
    assert launcher.wait(60) == 0
    eventually(lambda: sleepers(box) == ["101", "102"])
    launcher.kill()
    assert (sleepers(box), launcher.wait(60)) == (["102"], 0)
