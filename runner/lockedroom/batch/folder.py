"""Reading and writing a batch's output folder, so that a kill at any moment loses nothing."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self, TypeVar

import filelock
from pydantic import BaseModel, ValidationError

from lockedroom.cases import CaseSource
from lockedroom.common.errors import InputError
from lockedroom.common.jsonish import Json
from lockedroom.common.text import as_text, read_text
from lockedroom.records.trace import Trace, read_trace

RESULTS = "results.jsonl"
TRACES = "traces"

M = TypeVar("M", bound=BaseModel)


class OutputFolder:
    """The folder of an evaluation or a review, locked until the `with` block ends."""

    def __init__(self, path: Path, kind: str) -> None:
        self.path = path
        self._header = f"{kind}.json"
        self._lock = filelock.FileLock(path / ".lock")
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"Another {kind} is writing {path}. Wait for it to end.") from None
        except OSError as error:
            raise InputError(
                f"Cannot use {path}: {error.strerror}. Choose another --out."
            ) from None

    def write_header(self, header: BaseModel) -> None:
        self._replace(self._header, [header.model_dump_json(indent=1)])

    def write_results(self, results: Iterable[BaseModel]) -> None:
        self._replace(RESULTS, (result.model_dump_json() for result in results))

    def append_result(self, result: BaseModel) -> None:
        self._write(self.path / RESULTS, "a", [result.model_dump_json()])

    def has_replies_in_traces(self) -> bool:
        paths = self.path.glob(f"{TRACES}/*.jsonl")
        return any(map(trace_with_steps, paths))

    def refuse_changes(self, changed: list[str]) -> None:
        """Raise InputError if anything is listed, as old and new results would be mixed."""
        if changed:
            raise InputError(
                f"{self.path} holds results made before a change to {', '.join(changed)}. "
                "Undo the change, or choose another --out."
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def _replace(self, name: str, lines: Iterable[str]) -> None:
        draft = self.path / f".{name}.draft"
        self._write(draft, "w", lines)
        draft.replace(self.path / name)

    def _write(self, path: Path, mode: str, lines: Iterable[str]) -> None:
        try:
            with path.open(mode, encoding="utf-8") as file:
                file.writelines(line + "\n" for line in lines)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.path}: {error.strerror}. "
                "Free some space, and the same command resumes."
            ) from None


def require_outside(folder: Path, source: CaseSource) -> None:
    """Raise InputError if `folder` is among the files of that case."""
    is_nested = Path(source, "case.toml").exists() and Path(source, "files").is_dir()
    files = Path(source, "files") if is_nested else Path(source)
    if folder.resolve().is_relative_to(files.expanduser().resolve()):
        raise InputError(f"--out is inside the case {source}, and would change it. Move it out.")


def changed_keys(old: Json, new: Json) -> list[str]:
    return [name for name in new if name in old and old[name] != new[name]]


def trace_with_steps(path: Path) -> Trace | None:
    """Return a trace without its follow-ups, if it can be read and holds a reply from a model."""
    try:
        trace = read_trace(path).by_question()[0]
    except InputError:
        return None
    return trace if trace.steps else None


def read_header(folder: Path, kind: str, model: type[M]) -> M | None:
    path = folder / f"{kind}.json"
    if not path.exists():
        if (folder / RESULTS).exists():
            raise InputError(f"{folder} has results and no {path.name}. Choose another --out.")
        return None
    try:
        return model.model_validate_json(read_text(path))
    except ValidationError:
        raise InputError(
            f"{path} is damaged, or from a later lockedroom. Restore it, or choose another --out."
        ) from None


def read_results(folder: Path, model: type[M]) -> Iterator[M]:
    """Yield the folder's results, skipping a last line that a kill cut off.

    Raises InputError if any other line is damaged.
    """
    path = folder / RESULTS
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(as_text(file) or (), 1):
            try:
                yield from [model.model_validate_json(line)] if line.strip() else ()
            except ValidationError:
                if line.endswith("\n"):
                    raise InputError(
                        f"Line {number} of {path} is damaged, or from a later lockedroom. "
                        "Delete that line, and its run is read again from its trace."
                    ) from None
