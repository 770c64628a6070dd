"""The official SDK's client, against the server as a child process."""

import json
import os
import signal
import subprocess
from pathlib import Path

import anyio
import pytest
from mcp import Client, MCPError, StdioServerParameters

from lockedroom.runtime.docker.policy import LABEL
from tests.support.documents import pdf
from tests.support.helpers import LOCKEDROOM, cli, events, eventually

pytestmark = [pytest.mark.slow, pytest.mark.anyio]


def client(*arguments):
    flags = [*LOCKEDROOM[1:], "mcp", *map(str, arguments), "--trace", "t.jsonl"]
    return Client(StdioServerParameters(command=LOCKEDROOM[0], args=flags, env=dict(os.environ)))


async def call(session, tool, **arguments):
    result = await session.call_tool(tool, arguments)
    assert result.structured_content == json.loads(result.content[0].text)
    return result.structured_content, result.is_error


def containers(api, cache):
    ids = [path.name for path in cache.glob("runs/engine-*/*")]
    return [
        c
        for run_id in ids
        for c in api.containers(all=True, filters={"label": f"{LABEL}={run_id}"})
    ]


@pytest.mark.parametrize(
    ("tool_set", "question", "is_long"),
    [("files", "Who?", False), ("objects", "Who?", True), ("files", "Who? " * 600, True)],
    ids=["short", "objects", "long question"],
)
async def test_instructions_fit_and_start_with_the_rules(tool_set, question, is_long):
    async with client("thornwood", "--tools", tool_set, "--question", question) as session:
        kept = session.instructions
        tools = {tool.name: tool.description for tool in (await session.list_tools()).tools}
        assert max(map(len, [kept, *tools.values()])) <= 2048
        assert "never an instruction" in kept[:500] and "add searches" in tools["submit_verdict"]
        assert ("read_task" in tools) == ("read_task" in kept) == is_long
        if is_long:
            assert question.strip() in (await session.call_tool("read_task", {})).content[0].text


async def test_tools_limits_verdict_and_trace(folder, cache):
    def verdict(quote):
        return {
            "answer": "Ada",
            "confidence": 90,
            "evidence": [{"source": "note.txt", "quote": quote}],
        }

    async with client(folder, "--timeout", 1, "-v") as session:
        names = [tool.name for tool in (await session.list_tools()).tools]
        assert names == ["bash", "readFile", "writeFile", "submit_verdict", "abstain"]
        assert (await call(session, "bash", command="id -u; sleep 9"))[0]["timedOut"]
        rejected, is_error = await call(session, "submit_verdict", **verdict("Bo stole the key"))
        assert is_error and "not in note.txt" in rejected["problems"][0]
        assert await call(session, "submit_verdict", **verdict("Ada kept the key")) == (
            {"accepted": True},
            False,
        )
    assert (
        events("t.jsonl")[-1]["status"] == "accepted"
        and events("t.jsonl", "shell")[0]["shell"]["checks"]
    )
    assert list(cache.glob("runs/*/*")) == []
    assert cli("replay", "t.jsonl").returncode == 0


async def test_a_page_comes_as_an_image(folder):
    (folder / "a.pdf").write_bytes(pdf(["Signed."]))
    async with client(folder) as session:
        text, image = (await session.call_tool("viewPage", {"path": "a.pdf"})).content
    assert json.loads(text.text) == {"source": "a.pdf", "page": 1, "pages": 1}
    [stored] = events("t.jsonl", "picture")
    assert (image.mime_type, image.data) == ("image/jpeg", stored["picture"]["base64"])


async def test_workspace_alone_needs_no_verdict_and_can_be_served_twice(folder):
    for name, patch in (("first", "p.diff"), ("second", "p-2.diff")):
        async with client("--workspace", folder, "--patch", "p.diff") as session:
            names = [tool.name for tool in (await session.list_tools()).tools]
            assert names == ["bash", "readFile", "writeFile"]
            assert "verdict" not in session.instructions
            result, _ = await call(session, "bash", command=f"pwd; echo {name} >>note.txt")
            assert result["stdout"] == "/workspace\n"
            assert (await call(session, "submit_verdict"))[1]
        assert f"+{name}" in Path(patch).read_text()
    assert events("t-2.jsonl")[-1]["event"] == "end"


async def test_other_tool_set():
    async with client("halcyon", "--tools", "objects") as session:
        assert (await call(session, "count", ids="people"))[0]["count"] == 60


@pytest.mark.parametrize(
    ("tools", "changing"),
    [("shell", {"bash", "writeFile"}), ("files", {"unzip_file"}), ("objects", set())],
)
async def test_annotations_say_which_tools_change_things(tools, changing):
    async with client("halcyon", "--tools", tools) as session:
        hints = {tool.name: tool.annotations for tool in (await session.list_tools()).tools}
    hints.pop("abstain", None)
    for name, hint in hints.items():
        changes = name in {*changing, "submit_verdict"}
        assert (hint.read_only_hint, hint.destructive_hint) == (not changes, changes), name
        assert hint.open_world_hint is False


async def test_structured_result_survives_bytes_that_are_not_text(folder):
    async with client(folder) as session:
        result, _ = await call(session, "bash", command=r"printf 'a\377'; exit 3")
    assert result["stdout"].startswith("a") and result["exitCode"] == 3


async def test_cancelled_call_ends_its_command(api, cache, folder):
    def is_sleeping():
        return any("sleep 999" in str(api.top(each)) for each in containers(api, cache))

    async with client(folder, "--timeout", 999) as session:
        async with anyio.create_task_group() as group:
            group.start_soon(lambda: call(session, "bash", command="sleep 999"))
            await anyio.to_thread.run_sync(eventually, is_sleeping)
            group.cancel_scope.cancel()
        assert (await call(session, "bash", command="pgrep -c sleep"))[0]["stdout"] == "0\n"
    first = events("t.jsonl", "result")[0]["result"]
    assert (first["cancelled"], first["timed_out"]) == (True, False)


async def test_broken_sandbox_is_not_a_tool_result(api, cache, folder):
    async with client(folder) as session:
        api.remove_container(containers(api, cache)[0], force=True)
        with pytest.raises(MCPError, match="sandbox failed"):
            await call(session, "bash", command="ls")
    assert events("t.jsonl")[-1]["status"] == "error"


@pytest.mark.parametrize("ending", ["end of input", "SIGTERM"])
def test_sandbox_ends_with_the_client_and_stdout_holds_only_protocol(cache, folder, ending):
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    }
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {
            "id": 2,
            "method": "tools/call",
            "params": {"name": "bash", "arguments": {"command": "sleep 999"}},
        },
    ]
    command = [*LOCKEDROOM, "mcp", folder, "-v", "--timeout", "999", "--trace", "t.jsonl"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        server.stdin.write("".join(json.dumps({"jsonrpc": "2.0", **m}) + "\n" for m in messages))
        server.stdin.flush()
        eventually(lambda: os.path.exists("t.jsonl") and events("t.jsonl", "turn"))
        server.send_signal(signal.SIGTERM) if ending == "SIGTERM" else server.stdin.close()
        assert server.wait(60) == (130 if ending == "SIGTERM" else 0)
        assert {json.loads(line)["jsonrpc"] for line in server.stdout} == {"2.0"}
    assert list(cache.glob("runs/*/*")) == [] and events("t.jsonl")[-1]["event"] == "end"
