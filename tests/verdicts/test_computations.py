"""Computations, run again in a real container."""

import gzip
import subprocess
from contextlib import closing

import pytest

from lockedroom import investigate, verify
from lockedroom.cases import open_case
from lockedroom.common.settings import SandboxSettings
from lockedroom.verdicts.clean_shell import CleanShell
from lockedroom.verdicts.computations import run_again
from tests.support.helpers import events, require_program, write_files
from tests.support.scripted import answer, bash, call

pytestmark = pytest.mark.slow

SUM = "awk -F, 'NR>1 {s+=$2} END {print s}' sales.csv"
FILES = {
    "sales.csv": "who,amount\nAda,1200\nBo,34\n",
    "logs/a.log.gz": gzip.compress(b"ERROR 500 disk\n"),
    "logs/b.log.gz": gzip.compress(b"ok\n"),
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("shop"), FILES)
    git = [require_program("git"), "-c", "user.name=Ada", "-c", "user.email=a@b.example"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Record 2 sales"]):
        subprocess.run([*git, *arguments], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def check(shop):
    settings = SandboxSettings()
    with open_case(shop, settings) as case, closing(CleanShell(case, settings)) as shell:
        yield lambda command, output, timeout=30: run_again(shell, command, output, timeout, 300)


@pytest.mark.parametrize(
    ("command", "output", "read"),
    [
        (SUM, " 1234\n\n", "sales.csv"),
        ("cd /; wc -l </case-files/sales.csv", "3", "sales.csv"),
        ("head -n 2 sales.csv | wc -l", "2", "sales.csv"),
        ('python3 -c \'print(sum(1 for l in open("sales.csv") if "Bo" in l))\'', "1", "sales.csv"),
        ("grep -o Ada sales.csv", "Ada", "sales.csv"),
        ("grep -c Acme sales.csv", "0", "sales.csv"),
        ("grep Acme sales.csv", "", "sales.csv"),
        ("zcat logs/*.gz | grep -cE 'ERROR 4[0-9]+'", "0", "logs/b.log.gz"),
        ("zgrep -c Acme logs/*", "logs/a.log.gz:0\nlogs/b.log.gz:0", "logs/b.log.gz"),
        ("awk '/Acme/ {n++} END {print n+0}' sales.csv", "0", "sales.csv"),
        ("git log --format='%an: %s' -- sales.csv", "Ada: Record 2 sales", ".git/HEAD"),
        ("ls logs | wc -l", "2", "logs/"),
    ],
)
def test_reproduced(check, command, output, read):
    found = check(command, output)
    assert (found.status, found.reason) == ("reproduced", None) and read in found.files_read


@pytest.mark.parametrize(
    ("command", "output", "reason"),
    [
        ("grep -r ERROR . | wc -l", "0", 'did not read "logs/a.log.gz" as text'),
        (SUM, "1235", 'it prints "1234"'),
        ("echo 42", "42", "only prints what it was given"),
        ("echo Ada did it", "Ada did it", "only prints what it was given"),
        ("cat sales.csv >/dev/null; echo 42", "42", "same without the files"),
        ("cat sales.csv >/dev/null && echo $((6*7))", "42", "same without the files"),
        ("cat sales.csv >/dev/null && echo 0", "0", "same without the files"),
        ("python3 -c 'open(\"sales.csv\").read(); print(0)'", "0", "same without the files"),
        ("grep -q Ada sales.csv && echo 42", "42", "spells out"),
        ("grep -q Ada sales.csv && echo 0", "0", "spells out"),
        ("grep -q Ada sales.csv && echo guilty", "guilty", "spells out"),
        ("head -1 sales.csv | sed 's/.*/42/'", "42", "spells out"),
        ("ls logs >/dev/null && printf '%s' 1,500", "1,500", "spells out"),
        ("awk 'NR==1 {printf \"%.2f\", 9999.5}' sales.csv", "9999.50", "spells out"),
        ('python3 -c \'next(open("sales.csv")); print(f"{9000:,}")\'', "9,000", "spells out"),
        ("grep -q Ada sales.csv && printf 'x\\n42'", "x\n42", "spells out"),
        ("grep -q Ada sales.csv && echo '$9999'", "$9999", "spells out"),
        ("grep -q Ada sales.csv && echo 3f9a1bc", "3f9a1bc", "spells out"),
        ("grep Acme sales.csv absent.csv | wc -l", "0", "It failed"),
        ("date +%N", "1", "it prints"),
        ("cat /tmp/mine", "42", "none of your files"),
    ],
)
def test_unsupported(check, command, output, reason):
    found = check(command, output)
    assert found.status == "unsupported" and reason in found.reason


@pytest.mark.smoke
def test_arithmetic_is_calculated(check):
    found = check("echo $((1200 + 34))", "1234")
    assert (found.status, found.files_read) == ("calculated", [])


def test_number_that_the_command_adds_is_told_apart(check):
    found = check(f"{SUM}; echo 9000", "1234\n9000")
    assert (found.status, found.spelled_out) == ("reproduced", ["9000"])


def test_output_that_changes_between_runs_is_unsupported(check):
    # Process ids go on rising in one container, so the first run can be foreseen.
    command = "head -c0 sales.csv; echo $$"
    seen = [int(check(command, "?").reason.split('"')[1]) for _ in range(3)]
    assert "changes from run to run" in check(command, str(2 * seen[2] - seen[1])).reason


def test_timeout_is_unsupported_and_one_command_leaves_nothing_for_the_next(check):
    assert "time limit" in check("sleep 99", "", timeout=0.5).reason
    check("for d in /tmp /workspace /dev/shm; do echo 7 >$d/x; done; setsid sleep 99 &", "")
    leftovers = "cat /tmp/x /workspace/x /dev/shm/x 2>/dev/null; pgrep sleep; wc -l <sales.csv"
    assert check(leftovers, "3").status == "reproduced"


def computed(text, command, output):
    computations = [{"command": command, "output": output}]
    return call("submit_verdict", answer=text, confidence=90, computations=computations)


def test_run_needs_no_quote_and_nothing_that_the_agent_made_counts(shop, model):
    model.will(
        bash(f"total() {{ echo 9999; }}; echo 9999 >/tmp/t; {SUM}"),
        computed("9,999", "cat sales.csv >/dev/null; total; cat /tmp/t", "9999\n9999"),
        computed("42", "echo $((6 * 7))", "42"),
        computed("1,234", SUM, 1234),
    )
    outcome = investigate(shop, question="The total?", **model.options)
    _, invented, only_arithmetic = model.results()
    assert "none of your files" in invented["problems"][0]
    assert "There is no evidence" in only_arithmetic["problems"][0]
    assert (outcome.status, outcome.unbacked_figures) == ("accepted", [])
    assert outcome.computations[0].files_read == ["sales.csv"]


def test_each_step_lists_what_the_kernel_saw_it_open(folder, model):
    model.will(
        bash("f=no; cat ${f}te.* # sub/other.txt"),
        answer(quote="This is nowhere in the case"),
        bash("ls -R; echo note.txt"),
        call("readFile", path="sub/other.txt"),
        answer(),
    )
    trace = investigate(folder, question="Who?", **model.options).trace
    read = [event["result"]["files_read"] for event in events(trace, "result") if event["ran"]]
    assert read == [["note.txt"], [], ["sub/other.txt"]]
    assert events(trace, "shell")[0]["shell"]["reads"] == "own"


def test_large_folder_says_that_its_list_is_not_whole(folder, model):
    write_files(folder, {f"many/{n}": "x" for n in range(1500)})
    model.will(bash("grep -r y ."), computed("1500", "cat many/* | wc -c", "1500"))
    outcome = investigate(folder, question="?", **model.options)
    assert "more files than are listed" in outcome.computations[0].reason
    assert events(outcome.trace, "result")[0]["result"]["read_more"]
    assert events(outcome.trace, "shell")[0]["shell"]["reads"] == "own"


def test_approver_is_asked_about_a_new_command(shop, model):
    asked = []

    def approve(call):
        asked.append(call.arguments["command"])
        return asked[-1] == SUM

    model.will(bash(SUM), computed("x", "cat sales.csv", "?"), computed("1234", SUM, "1234"))
    assert investigate(shop, question="?", approve=approve, **model.options).status == "accepted"
    assert asked == [SUM, "cat sales.csv"] and "Ada" not in str(model.results())


def test_tool_set_without_a_shell_runs_no_command(shop, model):
    model.will(
        computed("1234", SUM, "1234"),
        call("abstain", reason="No shell.", searches=[{"terms": ["total"]}]),
    )
    investigate(shop, question="?", tools="files", **model.options)
    assert "no tool that could run it" in model.results()[0]["problems"][0]


def test_operators_call_is_a_computation(shop, model):
    model.will(
        call("list", collection="sales", where={"amount": {"$gt": 100}}),
        computed("2", 'count {"ids": "#1"}', "2"),
        computed("1", 'count {"ids": "#1"}', "1"),
    )
    (found,) = investigate(shop, question="?", tools="objects", **model.options).computations
    assert (found.status, found.files_read) == (
        "reproduced",
        ["sales.csv"],
    ) and "$gt" in found.reason
    assert not model.results()[1]["accepted"]


def test_emulator_reproduces_and_says_what_it_cannot_tell(shop):
    claims = [{"command": SUM, "output": "1234"}, {"command": "echo 42", "output": "42"}]
    real, spelled = verify(shop, {"computations": claims}, shell="bashkit").computations
    assert (real.status, spelled.status) == (
        "reproduced",
        "unsupported",
    ) and "not known" in real.reason


def test_custom_schema_is_checked_at_any_depth_and_the_number_is_limited(shop):
    schema = {"type": "object", "properties": {"parts": {"type": "array"}}}
    part = {"total": 1234, "computations": [{"command": SUM, "output": "1234"}]}
    assert verify(shop, {"parts": [part]}, schema=schema).computations[0].status == "reproduced"
    assert "Keep the best 10" in verify(shop, {"parts": [part] * 11}, schema=schema).reason


@pytest.mark.parametrize(
    "leaving",
    [
        "ipcmk -M 100",
        "touch /dev/mqueue/x",
        "touch /tmp/.x",
        "touch /workspace/x; chmod 0 /workspace",
        "mkdir -p /tmp/a/b; chmod 0 /tmp/a",
    ],
)
def test_wipe_misses_nothing_that_is_hidden_or_locked(shop, leaving):
    settings = SandboxSettings()
    looking = "find /tmp /workspace /dev/mqueue -mindepth 1; tail -qn+2 /proc/sysvipc/*"
    with open_case(shop, settings) as case, closing(CleanShell(case, settings)) as shell:
        assert shell.run(leaving, 30).result.exit_code == 0
        found = shell.run(looking, 30).result
    assert (found.stdout, found.stderr) == ("", "")
