"""What every shell must do. After each test, the next command must still work."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from lockedroom import Sandbox, SandboxError
from lockedroom.cases import open_case
from lockedroom.common.settings import SandboxSettings
from tests.runtime.gaps import GAPS
from tests.support.helpers import write_files

pytestmark = pytest.mark.slow

FILES = {"note.txt": "Ada kept the key.\n", "sub/names.txt": "ÉMILE\n", "a b's é.txt": "odd\n"}


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    with open_case(write_files(tmp_path_factory.mktemp("case"), FILES), SandboxSettings()) as case:
        yield case


@pytest.fixture
def open_shell(request, back_end, case, runtime, monkeypatch):
    name = re.sub(rf"\[{back_end}\]|(?<=\[){back_end}-", "", request.node.name)
    if reason := GAPS[runtime or back_end].get(name):
        request.applymarker(pytest.mark.xfail(reason=reason))
    monkeypatch.setenv("HOST_ONLY", "hunter2")
    return lambda: Sandbox(case, shell=back_end, runtime=runtime, max_output=1000, timeout=20)


@pytest.fixture
def shell(open_shell):
    with open_shell() as box:
        yield box


@pytest.fixture(scope="module")
def kept_shells(case):
    shells = {}
    yield shells
    for box in shells.values():
        box.close()


@pytest.fixture
def shared_shell(open_shell, kept_shells, back_end):
    """For commands that leave nothing behind which another would notice."""
    if back_end not in kept_shells:
        kept_shells[back_end] = open_shell()
    return kept_shells[back_end]


def expect(shell, command, stdout, status=0):
    result = shell.run(command)
    assert (result.stdout, result.exit_code, result.timed_out) == (stdout, status, False)
    return result


def expect_health(shell):
    probe = shell.run("cat /case-files/note.txt; echo oops >&2; false; echo on; (exit 7)")
    assert (probe.stdout, probe.stderr, probe.exit_code) == ("Ada kept the key.\non\n", "oops\n", 7)


def rows(table):
    return pytest.mark.parametrize(("command", "stdout", "status"), table.values(), ids=table)


@rows(
    {
        "start in the case": ("pwd; cat note.txt", "/case-files\nAda kept the key.\n", 0),
        "odd name": ('cat "a b\'s é.txt"', "odd\n", 0),
        "nothing": ("", "", 0),
        "cat": ("cat", "", 0),
        "read": ("read x", "", 1),
        "heredoc with a tab": ("cat <<'E'\n\ta\tb\nE", "\ta\tb\n", 0),
        "open heredoc": ("cat <<E\na\n\n", "a\n\n", 0),
        "open quote": ('echo "a', "", 2),
        "comment": ("ls sub # note", "names.txt\n", 0),
        "continued line": ("echo a \\\n", "a\n", 0),
        "no final newline": ("printf abc", "abc", 0),
        "control characters": ("printf %s 'a\x01b\x7f\\c' | wc -c", "6\n", 0),
        "history mark": ("echo 'a!b' \"c!d\"", "a!b c!d\n", 0),
        "not found": ("no-such-program", "", 127),
        "CR and NUL": (r"printf 'a\r\nb\0'", "a\r\nb\0", 0),
        "invalid bytes": (r"printf '\xff\xfe'", "\ufffd\ufffd", 0),
        "split character": (r"printf '\xc3'; sleep 0.1; printf '\xa9'", "é", 0),
        "locale": ("grep -i émile sub/names.txt", "ÉMILE\n", 0),
        "zone": ("date +%Z", "UTC\n", 0),
        "closed pipe": ("seq 100000 | head -1", "1\n", 0),
        "dev stdout": ("echo a >/dev/stdout", "a\n", 0),
        "late writer": ("echo a > >(sleep 0.2; cat)", "a\n", 0),
        "own descriptor": ("exec 10>/tmp/f; echo z >&10; cat /tmp/f", "z\n", 0),
        "one megabyte": (f"echo '{'x' * 1_000_000}' | wc -c", "1000001\n", 0),
        "long loop": ("seq 20000 | while read n; do :; done; echo done", "done\n", 0),
    }
)
def test_runs_as_bash_does(shared_shell, command, stdout, status):
    expect(shared_shell, command, stdout, status)
    expect_health(shared_shell)


@rows(
    {
        "strict mode": ("set -euo pipefail; false; echo no", "", 1),
        "strict mode left on": ("set -euo pipefail", "", 0),
        "exit 3": ("echo a; exit 3", "a\n", 3),
        "exit 124": ("exit 124", "", 124),
        "exit 137": ("exit 137", "", 137),
        "tracing": ("set -xv; (exit 4)", "", 4),
        "noexec": ("set -n", "", 0),
        "restricted": ("set -r; (exit 4)", "", 4),
        "posix": ("set -o posix -fCka; (exit 4)", "", 4),
        "stdout redirected": ("exec >/dev/null; echo no", "", 0),
        "stdin redirected": ("exec <note.txt; (exit 4)", "", 4),
        "descriptors closed": ('for n in {0..255}; do eval "exec $n>&-"; done; (exit 4)', "", 4),
        "no descriptors": ("ulimit -n 3", "", 0),
        "no memory": ("ulimit -v 1000; ulimit -f 0", "", 0),
        "replaced": ("exec echo gone", "gone\n", 0),
        "killed": ("echo a; kill -9 $$", "a\n", 137),
        "terminated": ("kill $$; echo survived", "", 143),
        "group killed": ("kill -9 0", "", 137),
        "exit trap": ("trap 'echo bye' EXIT; exit 4", "bye\n", 4),
        "error trap": ("trap 'echo err' ERR; false", "err\n", 1),
        "debug trap": ("trap 'echo step' DEBUG", "", 0),
        "break": ("break 9; echo a", "a\n", 0),
        "continue": ("continue 9; echo a", "a\n", 0),
        "return": ("return 5", "", 2),
        "builtins shadowed": ("eval() { :; }; printf() { :; }; exec() { :; }; (exit 4)", "", 4),
        "builtin shadowed": ("builtin() { :; }; (exit 4)", "", 4),
        "builtins disabled": ("enable -n builtin eval echo printf; (exit 4)", "", 4),
        "aliases": ("shopt -s expand_aliases; alias builtin=: eval=: '{'=:; (exit 4)", "", 4),
        "field separator": ("IFS=0123456789; (exit 4)", "", 4),
        "directory deleted": ("mkdir /tmp/d; cd /tmp/d; rmdir /tmp/d", "", 0),
        "scratch deleted": (
            "{ chmod -R u+rwx /run; rm -rf /run/* /tmp/*; } &>/dev/null; (exit 4)",
            "",
            4,
        ),
    }
)
def test_survives_what_a_command_does_to_it(shell, command, stdout, status):
    result = expect(shell, command, stdout, status)
    assert not any("limit" in note for note in result.notes)
    expect_health(shell)


def test_directory_variables_and_functions_persist(shell):
    shell.run("cd sub; plain=1; export shared=2; greet() { echo hi; }")
    expect(shell, "pwd; echo $plain $shared; greet", "/case-files/sub\n1 2\nhi\n")


@pytest.mark.parametrize("ending", ["exit 1", "set -e; false", "sleep 99"])
def test_directory_and_exports_outlive_the_shell(shell, ending):
    shell.run("cd sub; export shared=$'two\\nlines \"q\"'")
    shell.run(ending, timeout=1)
    expect(shell, 'pwd; echo "$shared"', '/case-files/sub\ntwo\nlines "q"\n')


def test_scratch_space_starts_empty(shell):
    expect(shell, "ls -A /workspace; ls -A /tmp", "")


def test_last_status_persists(shell):
    expect(shell, "echo $?", "0\n")
    for status in (1, 7, 0):
        shell.run(f"(exit {status})")
        expect(shell, "echo $?", f"{status}\n")


def test_scratch_files_outlive_a_timeout(shell):
    shell.run("echo kept >/workspace/f")
    assert shell.run("while :; do :; done", timeout=0.5).timed_out
    expect(shell, "cat /workspace/f", "kept\n")


def test_background_job_neither_delays_nor_leaks(shell, back_end):
    until = "until [ -e /tmp/{} ]; do sleep 0.01; done".format
    job = f"{until('go')}; (echo late; echo late >&2); touch /tmp/said; sleep 600"
    # The emulators are known to wait for the job, and so to use up their time.
    started = shell.run(f"{{ {job}; }} & echo hi", timeout=20 if back_end == "docker" else 1)
    assert (started.stdout, started.timed_out) == ("hi\n", False)
    assert expect(shell, f"touch /tmp/go; {until('said')}; echo next", "next\n").stderr == ""


def test_timeout_keeps_output_so_far(shell):
    result = shell.run("echo clue; sleep 99", timeout=1)
    assert (result.stdout, result.timed_out, result.exit_code) == ("clue\n", True, 124)
    assert "time limit of 1 s" in result.notes[0]
    expect_health(shell)


@pytest.mark.parametrize(
    "command",
    ["trap '' TERM; while :; do :; done", "sleep 99 & sleep 99", "cat /dev/null; sleep 99"],
    ids=["deaf loop", "two sleeps", "one sleep"],
)
def test_timeout_ends_anything(shell, command):
    assert shell.run(command, timeout=0.5).timed_out
    expect_health(shell)


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_long_output_keeps_both_ends_and_counts_the_rest(shared_shell, stream):
    result = shared_shell.run("seq 99999" + " >&2" * (stream == "stderr"))
    whole = "".join(f"{n}\n" for n in range(1, 100000))
    dropped = f"\n[... {len(whole) - 1000:,} bytes dropped ...]\n"
    assert getattr(result, stream) == whole[:500] + dropped + whole[-500:]
    assert result.truncated


def test_endless_output_is_capped(shell):
    result = shell.run("yes", timeout=2)
    assert result.stdout.startswith("y\ny\n") and len(result.stdout) < 1100
    assert result.truncated
    expect_health(shell)


@pytest.mark.parametrize("command", ["echo a\0b", "echo \ud800"], ids=["NUL", "surrogate"])
def test_command_that_is_not_text_is_explained(shared_shell, command):
    assert "was not run" in expect(shared_shell, command, "", 2).stderr
    expect_health(shared_shell)


def test_no_result_is_ever_empty(shell):
    assert [shell.run(f"echo {n}").stdout for n in range(2000)] == [f"{n}\n" for n in range(2000)]


def test_threads_get_their_own_results(shell):
    with ThreadPoolExecutor(8) as pool:
        printed = list(pool.map(lambda n: shell.run(f"echo {n}").stdout, range(64)))
    assert printed == [f"{n}\n" for n in range(64)]


@pytest.mark.parametrize("command", ["echo x >note.txt", "rm note.txt", "touch new", "mv sub s"])
def test_case_is_read_only(shared_shell, case, command):
    result = shared_shell.run(command)
    assert result.exit_code != 0 and result.stderr
    assert sorted(case.paths()) == sorted(FILES)
    expect_health(shared_shell)


def test_nothing_of_the_host_shows(shell, case):
    assert "hunter2" not in shell.run("env; set").stdout
    for path in (case.root / "note.txt", "/case-files/../lock", __file__):
        assert shell.run(f"cat {path}").exit_code == 1


def test_files_are_written_and_read_as_bytes(shell):
    content = bytes([a for n in range(256) for a in (n, 0x10, 0x11)]) + os.urandom(5 << 20)
    shell.write_bytes("/workspace/new/f", content)
    assert shell.read_bytes("/workspace/new/f") == content
    assert shell._session.backend.read("/workspace/new/f", 3, 4) == (content[3:7], len(content))
    shell.write_bytes("/workspace/new/f", b"short")
    expect(shell, "cat /workspace/new/f", "short")


def test_file_faults_are_os_errors(shell):
    with pytest.raises(FileNotFoundError):
        shell.read_bytes("absent")
    with pytest.raises(IsADirectoryError):
        shell.read_bytes("sub")
    with pytest.raises(OSError, match=r"Read-only|Permission denied"):
        shell.write_bytes("note.txt", b"x")
    expect_health(shell)


def test_closed_shell_raises(shell):
    shell.close()
    with pytest.raises(SandboxError, match="closed"):
        shell.run("echo hi")
