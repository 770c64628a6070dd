import json
import os
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LOCKEDROOM = [sys.executable, "-m", "lockedroom"]

SAVED_AS = {
    "utf-8": lambda text: text.encode(),
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
}


def require_program(name):
    """CI must have it. Elsewhere the tests that need it are skipped."""
    if path := shutil.which(name):
        return path
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


def write_files(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def write_zip(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def cli(*arguments, stdin="", program=LOCKEDROOM, timeout=300, **options):
    command = [*program, *map(str, arguments)]
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, timeout=timeout, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def unwrapped(text):
    return " ".join(text.split())


def whole_lines(path):
    """JSON Lines that another process may be in the middle of writing."""
    return [json.loads(line) for line in Path(path).read_bytes().split(b"\n")[:-1]]


def events(path, kind=None):
    return [event for event in whole_lines(path) if kind in (None, event["event"])]


def eventually(condition, seconds=30):
    """Wait for something that must happen. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def results(folder="out"):
    path = Path(folder, "results.jsonl")
    return whole_lines(path) if path.exists() else []
