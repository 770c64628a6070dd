"""Every exception that lockedroom raises on purpose. Messages name the cause and the remedy."""

import difflib
import errno
import importlib.util
import os
from collections.abc import Iterable
from pathlib import Path


class LockedRoomError(Exception):
    """Base class of every error that lockedroom raises."""

    exit_status = 3
    #: The trace of the run that this error ended, if a run had started.
    trace: Path | None = None


class InputError(LockedRoomError):
    """A case, a setting or another input cannot be used as it is."""

    exit_status = 2


class SandboxError(LockedRoomError):
    """The engine or the sandbox failed, or an isolation guarantee does not hold."""


class ModelError(LockedRoomError):
    """The model's endpoint failed."""


def require_extra(extra: str, module: str) -> None:
    """Raise InputError, which says how to install `extra`, unless `module` can be imported."""
    if importlib.util.find_spec(module) is not None:
        return
    if extra == "ray" and (os.uname().sysname, os.uname().machine) == ("Darwin", "x86_64"):
        raise InputError(
            "Ray has no current release for Intel Macs. Leave out --ray, or use another machine."
        )
    raise InputError(
        f"This needs the '{extra}' extra. In lockedroom's folder: pip install '.[{extra}]'"
    )


def suggest(wrong: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the nearest known names, or lists them if none is near."""
    names = sorted(known)
    by_folded = {name.casefold(): name for name in names}
    near = [by_folded[name] for name in difflib.get_close_matches(wrong.casefold(), by_folded)]
    if near:
        return f"Did you mean {' or '.join(near)}?"
    return f"Choose from: {', '.join(names[:40])}{', ...' if len(names) > 40 else ''}."


def describe_error(error: BaseException) -> str:
    """Return one line on why a run or a command stopped."""
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    if isinstance(error, BrokenPipeError):
        return "The output was closed before it was all written."
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"Cannot write {error.filename or 'the output'}: {error.strerror}. Free some space."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'A file or a stream'}: {error.strerror}."
    return str(error) or repr(error)
