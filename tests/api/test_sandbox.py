import asyncio
import json
from inspect import signature

import pytest
from pydantic import BeforeValidator

import lockedroom
from lockedroom import AsyncSandbox, InputError, Sandbox, SandboxError
from lockedroom.common.settings import RunOptions, RunSettings, SandboxOptions, SandboxSettings


def test_public_surface():
    errors = {"InputError", "LockedRoomError", "ModelError", "SandboxError"}
    values = {"Citation", "CommandResult", "InspectConfig", "Outcome", "ToolCall"}
    values |= {"AsyncProcess", "Computation", "Conversation", "ExecResult", "Process", "Review"}
    values |= {"CheckResult", "ProgramOutcome"}
    assert (
        set(lockedroom.__all__)
        == {"AsyncSandbox", "Sandbox", "investigate", "review", "run", "verify"} | errors | values
    )
    assert all(getattr(lockedroom, name).__doc__ for name in lockedroom.__all__)


def test_async_classes_have_the_same_methods():
    for sync, other in ((Sandbox, AsyncSandbox), (lockedroom.Process, lockedroom.AsyncProcess)):
        for name in {name for name in vars(sync) if name[0] != "_"} - {"close", "tools"}:
            assert (
                signature(getattr(sync, name)).parameters
                == signature(getattr(other, name)).parameters
            )


def test_typed_keywords_match_the_settings():
    assert SandboxOptions.__optional_keys__ == SandboxSettings.model_fields.keys()
    assert RunOptions.__optional_keys__ == RunSettings.model_fields.keys() - {"checks_version"}
    # The field of `judge` also says that a name cannot be blank, and `disk` parses a size.
    for name in RunOptions.__optional_keys__ - {"judge", "disk"}:
        field = RunSettings.model_fields[name]
        # A field that parses its value, such as "512m", takes more types than it holds.
        if not any(isinstance(each, BeforeValidator) for each in field.metadata):
            assert RunOptions.__annotations__[name] == field.annotation, name


def test_mistyped_keyword():
    with pytest.raises(InputError, match="Did you mean timeout"):
        Sandbox("thornwood", timout=5)


def test_command_must_be_text(folder):
    with Sandbox(folder, shell="bashkit") as box, pytest.raises(InputError, match="shlex"):
        box.run(["ls", "-l"])


@pytest.mark.slow
def test_bad_call_from_another_loop_is_a_result(folder):
    with Sandbox(folder) as box:
        assert json.loads(box.call_tool("bash", '{"command": "echo hi"}'))["stdout"] == "hi\n"
        assert "not a JSON object" in box.call_tool("bash", "{")


@pytest.mark.slow
@pytest.mark.parametrize("shell", ["docker", "bashkit"])
def test_async_calls_run_together_and_cancel(folder, cache, shell):
    async def main():
        async with AsyncSandbox(folder, shell=shell, timeout=999) as box:
            results = await asyncio.gather(*(box.run(f"echo {n}") for n in range(50)))
            assert [result.stdout for result in results] == [f"{n}\n" for n in range(50)]
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(box.run("sleep 998"), 0.001)
            running = asyncio.create_task(box.run("sleep 999"))
            if shell == "docker":
                await box.exec(["sh", "-c", "until pgrep -fx 'sleep 999'; do sleep 0.01; done"])
            else:
                # An emulator gives no sign that a command has begun.
                await asyncio.sleep(0.3)
            running.cancel()
            with pytest.raises(asyncio.CancelledError):
                await running
            assert "restarted" in (await box.run("true")).notes[0]
            assert "Ada" in await box.call_tool(
                box.tools[1]["function"]["name"], {"path": "note.txt"}
            )
        with pytest.raises(SandboxError, match="closed"):
            await box.run("ls")

    asyncio.run(main())
    assert list(cache.glob("runs/*/*")) == []
