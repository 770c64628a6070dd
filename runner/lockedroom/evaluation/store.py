"""What an evaluation keeps in its output folder."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from lockedroom.agent.outcome import Outcome
from lockedroom.batch import folder as batch_folder
from lockedroom.batch.folder import OutputFolder, changed_keys
from lockedroom.common.jsonish import Json
from lockedroom.common.settings import flag_of
from lockedroom.common.stored import upgraded
from lockedroom.records.turns import Usage

KIND = "evaluation"


class Result(Outcome):
    """A line of results.jsonl. Its `trace` is relative to the folder."""

    format: Literal[1] = 1
    run: str
    case: str
    files: int
    model: str | None
    shell: str
    tools: str
    repeat: int
    settings: Json
    seconds: float = 0
    #: The case, or what the model had read of it, overflowed the model's context.
    did_not_fit: bool = False
    #: The share of the key's evidence files that the verdict cited with a valid citation.
    evidence_recall: float | None = None
    #: How many of the run's verdicts matched the key and were refused, the last included.
    right_refusals: int = 0


class Header(BaseModel):
    """What must stay the same for old and new results to be comparable."""

    format: Literal[1] = 1
    settings: Json
    cases: dict[str, Json] = {}
    sources: dict[str, str] = {}


def read_header(folder: Path) -> Header | None:
    return batch_folder.read_header(folder, KIND, Header)


def read_results(folder: Path) -> Iterator[Result]:
    return batch_folder.read_results(folder, Result)


def agree_on(folder: OutputFolder, new: Header) -> None:
    """Save the header, or raise InputError if it conflicts with the existing results.

    Cases, models, shells, tool sets and repeats may be added, but nothing may change. Until a run
    has had a reply, anything may, for example to correct a mistyped address.
    """
    old = read_header(folder.path)
    has_results = any(result.status != "error" for result in read_results(folder.path))
    if old and (has_results or folder.has_replies_in_traces()):
        flags = map(flag_of, changed_keys(upgraded(old.settings), new.settings))
        cases = (f"the case {name}" for name in changed_keys(old.cases, new.cases))
        folder.refuse_changes([*flags, *cases])
        new = Header(
            settings=new.settings, cases=old.cases | new.cases, sources=old.sources | new.sources
        )
    folder.write_header(new)


def reopen(folder: OutputFolder, planned: set[str]) -> tuple[set[str], Usage]:
    """Prepare to resume, and return the ids of the finished runs and what they used.

    Drops a partly written last line, and failed runs that will be retried.
    """
    done, used = set(), Usage()

    def kept() -> Iterator[Result]:
        nonlocal used
        for result in read_results(folder.path):
            if result.status != "error" or (result.steps and result.run not in planned):
                done.add(result.run)
                used += result.usage
                yield result

    folder.write_results(kept())
    return done, used
