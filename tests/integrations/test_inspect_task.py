"""A real Inspect task with a scripted model, in a process that finds us by the entry point."""

import json
import subprocess
import sys

import pytest

TASK = """
import json, anyio
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.solver import generate, solver, use_tools
from inspect_ai.tool import bash
from inspect_ai.util import collect, sandbox

def script(messages, *_):
    if messages[-1].role == "tool":
        output = ModelOutput.from_content("mockllm/model", messages[-1].text)
    else:
        command = "cat own.txt made; id -un; ls /case-files"
        output = ModelOutput.for_tool_call("mockllm/model", "bash", {"command": command})
    output.usage = ModelUsage()
    return output

@solver
def at_once():
    async def solve(state, _):
        results = await collect(*(sandbox().exec(["echo", str(n)]) for n in range(20)))
        assert [result.stdout for result in results] == [f"{n}\\n" for n in range(20)]
        await sandbox().exec(["mkfifo", "/tmp/f"])
        ends = ("cat /tmp/f", "echo >/tmp/f")
        meeting = [sandbox().exec(["sh", "-c", end], timeout=60) for end in ends]
        assert (await collect(*meeting))[0].stdout == "\\n"
        with anyio.move_on_after(0.3):
            await sandbox().exec(["sleep", "999"])
        return state
    return solve

setup = "echo set up >made"
samples = [Sample("Go", files={"own.txt": f"file {n}\\n"}, setup=setup) for n in range(3)]
task = Task(samples, solver=[at_once(), use_tools(bash()), generate()], sandbox=SANDBOX)
(log,) = eval(task, model=get_model("mockllm/model", custom_outputs=script), display="none")
assert log.status == "success", log.error
print(json.dumps([sample.output.completion for sample in read_eval_log(log.location).samples]))
"""


@pytest.mark.parametrize(
    ("sandbox", "listing"),
    [
        ("'lockedroom'", ""),
        ("('lockedroom', 'case')", "note.txt\nsub\n"),
        (
            "('lockedroom', __import__('lockedroom').InspectConfig(case='case', exclude=['sub']))",
            "note.txt\n",
        ),
    ],
    ids=["bare", "case", "config"],
)
def test_task(folder, cache, sandbox, listing):
    done = subprocess.run(
        [sys.executable, "-c", TASK.replace("SANDBOX", sandbox)],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr[-3000:] + done.stdout[-3000:]
    assert json.loads(done.stdout) == [f"file {n}\nset up\nnobody\n{listing}" for n in range(3)]
    assert list(cache.glob("runs/*/*")) == []
