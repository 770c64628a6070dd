"""Following a guide in docs/guides as its reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.helpers import ROOT

BLOCK = re.compile(r"^```(sh|console|text)\n(.*?)^```", re.MULTILINE | re.DOTALL)
WORK_ID = re.compile(r"saved as (\w+)")
GIT_USER = {
    f"GIT_{who}_{what}": "a" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}


def follow(name, env):
    """Run each block, and check that the output which the guide shows is printed, in that order.

    Output follows its commands in a `console` block, or is a `text` block after an `sh` one.
    """
    text = (ROOT / "docs/guides" / name).read_text()
    env = env | GIT_USER | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"}
    # Pictures have their own tests, and those of Word need a large image.
    text = text.replace("$ lockedroom report", "$ lockedroom report --no-pictures")
    shown_id = real_id = output = ""
    for language, block in BLOCK.findall(text):
        # It serves until it is stopped, and has its own tests too.
        if "lockedroom view" in block:
            continue
        script, shown = split(language, block.replace(shown_id, real_id))
        if script:
            output = run(script, env, "-c" if language == "console" else "-ec")
        if saved := WORK_ID.search(block):
            shown_id, real_id = saved[1], WORK_ID.search(output)[1]
        printed = map(steady, output.splitlines())
        for line in shown:
            assert line == "⋮" or steady(line.replace(shown_id, real_id)) in printed, (line, output)


def split(language, block):
    """Return a block's commands, and its lines of output."""
    if language != "console":
        return (block, []) if language == "sh" else ("", block.splitlines())
    prompt = re.compile(r"^[$>] (.*\n)", re.MULTILINE)
    return "".join(prompt.findall(block)), prompt.sub("", block).splitlines()


def run(script, env, flags):
    command = ["bash", flags, f"exec 2>&1 </dev/null\n{script}"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    return done.stdout


def steady(line):
    """Drop what changes between runs: times, sizes, and the padding that follows from them."""
    return re.sub(r"\d+\.\d+ ?(s|KB)\b|─", "", line).split()
