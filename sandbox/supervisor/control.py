"""The folder through which bash gets each command and its pipes. Commands can damage it."""

from __future__ import annotations

import os
import stat
from contextlib import suppress

from supervisor.script import CONTROL, CONTROL_MOUNT

# Not listable, so that `rm -r` cannot empty it.
MODE = 0o300


def new_fifo(name: str, access: int) -> int:
    path = _vacate(name)
    os.mkfifo(path, 0o600)
    return os.open(path, access | os.O_NONBLOCK | os.O_NOFOLLOW)


def open_writer(name: str) -> int:
    return os.open(f"{CONTROL}/{name}", os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW)


def new_file(name: str) -> int:
    return os.open(_vacate(name), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)


def is_intact() -> bool:
    try:
        return os.lstat(CONTROL).st_mode == stat.S_IFDIR | MODE
    except OSError:
        return False


def rebuild() -> None:
    _empty(CONTROL_MOUNT)
    os.mkdir(CONTROL, MODE)


def _vacate(name: str) -> str:
    path = f"{CONTROL}/{name}"
    with suppress(FileNotFoundError):
        os.unlink(path)
    return path


def _empty(folder: str) -> None:
    # Working from inside each folder keeps paths short, however deep a command nested them.
    os.chdir(folder)
    trail: list[str] = []
    while True:
        inner = None
        for entry in list(os.scandir()):
            if entry.is_dir(follow_symlinks=False):
                inner = entry.name
            else:
                os.unlink(entry.name)
        if inner:
            os.chmod(inner, 0o700)
            os.chdir(inner)
            trail.append(inner)
        elif trail:
            os.chdir("..")
            os.rmdir(trail.pop())
        else:
            return
