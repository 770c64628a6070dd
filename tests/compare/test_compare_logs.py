"""Reading other agents' logs, and saying when their commands compared nothing."""

import json
import zipfile
from pathlib import Path

import pytest

from lockedroom.cases.opening import empty_case
from lockedroom.common import bundled
from lockedroom.common.errors import InputError
from lockedroom.compare.failures import failed
from lockedroom.compare.shell_calls import Command, commands_in
from lockedroom.compare.sources import calls_in_file, calls_in_trace
from lockedroom.records.trace import read_trace
from lockedroom.runtime import CommandResult
from tests.support.helpers import cli, events, write_files

RECORDED = bundled.RECORDINGS / "thornwood.jsonl"
LS = {"command": "ls"}
USER = {"role": "user", "content": "Look."}
FUNCTION = {"name": "bash", "arguments": json.dumps(LS)}
CHAT = {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": FUNCTION}]}
USE = {"type": "tool_use", "id": "1", "name": "Bash", "input": LS}
RESULT = {"type": "tool_result", "tool_use_id": "1", "content": [USE]}
PART = {"type": "tool-call", "toolCallId": "1", "toolName": "bash", "input": LS}
HISTORY = {"messages": [{"role": "assistant", "content": [PART]}]}
ACTION = {"type": "exec", "command": ["bash", "-lc", "ls"], "env": {}}
LOGS = {
    "chat": [USER, CHAT],
    "chat with history": [
        {"request": {"messages": [USER]}, "response": {"choices": [{"message": CHAT}]}},
        {"request": {"messages": [USER, CHAT]}},
    ],
    "responses": [USER, {"type": "function_call", "call_id": "1", **FUNCTION}],
    "local shell": [{"output": [{"type": "local_shell_call", "call_id": "1", "action": ACTION}]}],
    "hosted shell": [{"type": "shell_call", "call_id": "1", "action": {"commands": ["ls"]}}],
    "anthropic": [{"role": "assistant", "content": [USE]}, {"role": "user", "content": [RESULT]}],
    "session": [{"type": "summary"}, {"message": {"role": "assistant", "content": [USE]}}],
    "vercel steps": [
        {"content": [PART], "finishReason": "tool-calls", "response": HISTORY},
        {"content": [], "finishReason": "stop", "response": HISTORY},
    ],
    "vercel messages": [HISTORY],
    "vercel ui": [
        {
            "role": "assistant",
            "parts": [{"type": "tool-bash", "toolCallId": "1", "state": "done", "input": LS}],
        }
    ],
}


def read(path):
    with empty_case() as case:
        return calls_in_file(Path(path), case)


def commands(text):
    Path("log").write_text(text)
    return [command.text for command in read("log").commands]


def as_lines(records):
    return "\n".join(map(json.dumps, records))


@pytest.mark.parametrize("write", [as_lines, json.dumps, lambda log: json.dumps(log, indent=1)])
@pytest.mark.parametrize("name", LOGS)
def test_log_yields_its_command_once(name, write):
    assert commands(write(LOGS[name])) == ["ls"]


def test_command_lines_may_have_other_fields():
    assert commands(as_lines([LS | {"role": "assistant"}, LS | {"output": "a"}])) == ["ls", "ls"]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([LS, {"command": "pwd"}], indent=1),
        "```sh\nls\npwd\n```\n",
        '```jsonl\n{"command": "ls"}\n{"command": "pwd"}\n```',
    ],
)
def test_list_of_commands_as_an_array_or_pasted_from_markdown(text):
    assert commands(text) == ["ls", "pwd"]


def test_command_that_was_run_twice_is_kept_twice():
    assert commands(json.dumps({"messages": [CHAT, CHAT]})) == ["ls", "ls"]


@pytest.mark.slow
def test_own_export_gives_the_commands_of_its_trace():
    assert cli("export", RECORDED, "--out", "atif.json").returncode == 0
    assert read("atif.json").commands == calls_in_trace(read_trace(RECORDED)).commands != []


@pytest.mark.parametrize("suffix", ["json", "eval"])
def test_log_that_inspect_wrote(suffix):
    inspect_ai = pytest.importorskip("inspect_ai")
    from inspect_ai import log, model, tool

    long = "echo " + "a" * 300
    call = tool.ToolCall(id="1", function="bash", arguments={"command": long})
    messages = [model.ChatMessageAssistant(content="", tool_calls=[call])]
    spec = log.EvalSpec(
        created="2026-01-01T00:00:00Z",
        task="t",
        model="m/m",
        dataset=log.EvalDataset(),
        config=log.EvalConfig(),
    )
    samples = [
        log.EvalSample(id=n, epoch=1, input="", target="", messages=messages) for n in (1, 2)
    ]
    inspect_ai.log.write_eval_log(log.EvalLog(eval=spec, samples=samples), f"log.{suffix}")
    assert read(f"log.{suffix}").commands == [Command(long, ".")] * 2


def test_bash_that_resembles_json_is_bash():
    lines = ["{ ls; }", "[ -f a ] && ls", '[ "$a" ]', '[[ "a" ]]', '{ "ls" -l; }', "true", '"ls" a']
    assert commands("\n".join(lines)) == lines


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n "name": "x"\n}', "not a known log"),
        ('["ls", "pwd"]', "not a known log"),
        ("[\n1,\n2\n]", "not a known log"),
        ('"ls -l"\n"pwd"', "not a known log"),
        ("{}", "not a known log"),
        (json.dumps([LS, {"cmd": "pwd"}]), "not a known log"),
        ('ls\n{"a-b": 1}', "line 2"),
        (json.dumps([USER, CHAT], indent=1)[:-9], "not valid JSON"),
        ("[" * 5000 + '{"a":', "not valid JSON"),
        (json.dumps([USER]), "calls no tools"),
        (json.dumps([USE | {"name": "editor"}]), "calls only editor"),
        ("Starting up\n" + json.dumps(CHAT), "line 1 is not JSON"),
        ("PK\x03\x04 cut short", "damaged"),
    ],
    ids=lambda value: value[:20],
)
def test_other_json_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        commands(text)


def test_other_zip_is_refused():
    with zipfile.ZipFile("a.eval", "w") as archive:
        archive.writestr("a", "ls")
    with pytest.raises(InputError, match="no Inspect log"):
        read("a.eval")


@pytest.mark.parametrize(
    ("tool", "arguments", "found"),
    [
        ("exec_command", {"cmd": "ls", "workdir": "/app"}, [Command("ls", "/app")]),
        ("shell", {"command": ["grep", "a b"]}, [Command("grep 'a b'", ".")]),
        ("mcp__box__bash", LS, [Command("ls")]),
        ("bash_command", {"keystrokes": "ls\n"}, [Command("ls")]),
        ("bash", {"restart": True}, []),
        ("shell", {"command": [1]}, []),
        ("str_replace_editor", {"command": "view"}, []),
    ],
)
def test_shell_tools(tool, arguments, found):
    assert commands_in(tool, arguments) == found


@pytest.mark.parametrize("with_results", [True, False])
def test_trace_of_another_agent(with_results):
    kept = [event for event in events(RECORDED) if with_results or "call_id" not in event]
    Path("t").write_text(as_lines(kept).replace('"bash"', '"exec_command"') + "\n")
    own = calls_in_trace(read_trace(RECORDED)).commands
    assert calls_in_trace(read_trace(Path("t"))).commands == [Command(c.text, ".") for c in own]


@pytest.mark.parametrize(
    ("command", "result", "is_failure"),
    [
        ("grep a b", ("", "", 1), False),
        ("cat a 2>/dev/null", ("", "", 1), True),
        ("cat a | wc -l", ("0\n", "cat: a: No such file or directory", 0), True),
        ("cat a 2>&1", ("cat: a: No such file or directory\n", "", 1), True),
        ("cat a b", ("text\n", "cat: a: No such file or directory", 1), False),
        ("mkdir a", ("", "", 0), False),
    ],
)
def test_what_counts_as_failing(command, result, is_failure):
    assert failed(command, CommandResult(*result)) is is_failure


@pytest.fixture
def elsewhere(folder):
    """The arguments that compare a log whose agent had the case at /home/me/app."""
    calls = [
        ("shell", {"command": "cat /home/me/app/note.txt"}),
        ("shell", {"command": "cat other.txt", "workdir": "/home/me/app/sub"}),
        ("shell", {"command": "echo a > new && cat new note.txt && test ! -s hidden.txt"}),
        ("<b>edit", {"command": "view"}),
    ]
    write_files(folder, {"hidden.txt": "x"})
    Path("log").write_text(as_lines(USE | {"name": n, "input": given} for n, given in calls))
    return "compare", folder, "--commands", "log", "--exclude", "hidden.txt"


@pytest.mark.slow
def test_nothing_compared_is_no_pass(elsewhere):
    done = cli(*elsewhere, "--fail-on", "unstable", "-o", "c.json")
    summary = json.loads(Path("c.json").read_text())["summary"]
    assert (done.returncode, summary["failed_on_both"], summary["nothing_compared"]) == (1, 3, True)
    cli("report", "c.json", "--out", "c.html")
    page = Path("c.html").read_text()
    for shown in (" ".join(done.stdout.split()), page):
        assert "Nothing was compared" in shown and "--at /home/me/app" in shown
    assert "&lt;b&gt;edit (1)" in page


@pytest.mark.parametrize("shell", ["bashkit", "just-bash"])
def test_case_appears_where_the_agent_had_it(elsewhere, folder, shell, just_bash):
    done = cli(
        *elsewhere, "--at", "/home/me/app/", "--shell", shell, "--json", "--fail-on", "failed"
    )
    compared = json.loads(done.stdout)
    assert [(c["kind"], c["exit_code"]) for c in compared["commands"]] == [("same", 0)] * 3
    assert done.returncode == 0 and not (folder / "new").exists()


@pytest.mark.slow
def test_some_failures_are_counted(folder):
    Path("c").write_text("cat note.txt\ncat absent")
    done = cli("compare", folder, "--commands", "c", "--json", "--fail-on", "failed")
    assert done.returncode == 1 and "1 of 2 commands failed on both" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("at", "cause"), [("app", "give an absolute"), ("/", "it overlaps")])
def test_unusable_path(elsewhere, at, cause):
    done = cli(*elsewhere, "--at", at)
    assert done.returncode == 2 and f"--at cannot be '{at}': {cause}" in done.stderr
