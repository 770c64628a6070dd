"""What of the saved work goes into a patch or a copy, and what to tell the user of the rest."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import IO

from lockedroom.cases.members import Member
from lockedroom.cases.scan import OUTSIDE_LINK
from lockedroom.cases.screened import masks_of, unmask
from lockedroom.cases.screening.history import NOTE
from lockedroom.cases.screening.rules import PLACEHOLDER
from lockedroom.cases.staging import link_stays_inside
from lockedroom.common.text import counted, printable
from lockedroom.runtime.work.store import (
    EXECUTABLE,
    FOLDER,
    LINK,
    Change,
    SavedWork,
    Version,
    blocks_of,
    real_path,
)

NAMES_SHOWN = 5
#: What an agent sees in place of a secret value or file. git must be able to read it too.
STAND_IN = re.compile(PLACEHOLDER + rb"X*[0-9]+_|" + NOTE.rstrip(b".\n"))


def patched(work: SavedWork) -> dict[str, Change]:
    """Return the changes that a patch holds."""
    return {
        name: _unmasked(work, name, change)
        for name, change in _outside_git(work)
        if not (change.ignored or change.withheld or _leads_outside(work, name, change))
    }


def has_commits(work: SavedWork) -> bool:
    commits = work.record.commits
    return bool(commits.branches or commits.worktrees or commits.head not in (None, commits.base))


def remarks(work: SavedWork, *, of_commits: bool = True) -> list[str]:
    """Name all that a patch of this work lacks, secrets included."""
    groups = defaultdict(list)
    for name, reason in work.record.missed.items():
        groups["Could not save", reason].append(name)
    for name, change in _outside_git(work):
        if change.ignored:
            groups["The patch leaves out", "new, and ignored by git"].append(name)
        elif change.withheld:
            groups["The patch leaves out", "it would replace what was withheld"].append(name)
        elif _leads_outside(work, name, change):
            groups["The patch leaves out", OUTSIDE_LINK].append(name)
        elif stand_ins(work, change.after) - stand_ins(work, change.before):
            groups["Put the real secret back in", "it holds a placeholder"].append(name)
    lines = [
        f"{verb} {counted(len(names), 'path')} ({reason}): {listed(names)}."
        for (verb, reason), names in groups.items()
    ]
    commits = work.record.commits
    others = [name for name, commit in commits.branches.items() if commit != commits.head]
    if others and of_commits:
        lines.append(f"The patch lacks the commits on other branches: {listed(others)}.")
    if commits.worktrees:
        lines.append(
            f"What is uncommitted in other worktrees is left out: {listed(commits.worktrees)}."
        )
    return lines


def stand_ins(work: SavedWork, version: Version | None) -> set[bytes]:
    if not (version and version.blob):
        return set()
    found: set[bytes] = set()
    tail = b""
    for block in blocks_of(work.blob(version)):
        found.update(STAND_IN.findall(tail + block))
        tail = block[-len(NOTE) :]
    return found


def listed(names: Iterable[str]) -> str:
    ordered = sorted(names)
    shown = ", ".join(ordered[:NAMES_SHOWN]) + (", ..." if len(ordered) > NAMES_SHOWN else "")
    return printable(os.fsencode(shown).decode(errors="replace").replace("\n", "\\n"))


def overlaid(
    originals: Iterable[Member], work: SavedWork, changes: Mapping[str, Change]
) -> list[Member]:
    """Return the members of the folder as the work left it, each folder before what it holds."""
    members = {member.name: member for member in originals if member.name not in changes}
    members |= {name: _member(work, name, c.after) for name, c in changes.items() if c.after}
    return [members[name] for name in sorted(members)]


def write_copy(members: list[Member], target: Path) -> dict[str, list[str]]:
    """Fill the new folder `target`, and return what was left out, by reason."""
    left_out = defaultdict(list)
    # All folders come before any link, so that nothing can be written through one.
    steps = [(_make_folders, member) for member in members]
    steps += [(_make_entry, member) for member in members if member.kind != "folder"]
    for make, member in steps:
        if member.kind == "link" and not link_stays_inside(member.name, member.target):
            if make is _make_entry:
                left_out[OUTSIDE_LINK].append(member.name)
            continue
        try:
            make(member, target / member.name)
        except (FileExistsError, NotADirectoryError):
            left_out["its name clashes with another"].append(member.name)
    return left_out


def _unmasked(work: SavedWork, name: str, change: Change) -> Change:
    """Put the user's values back on both sides, so that the patch applies to the real file."""
    before, after, folder = change.before, change.after, work.record.folder
    if not (before and after and folder and before.blob and after.blob):
        return change
    if not stand_ins(work, before):
        return change
    path = real_path(Path(folder), name)
    masks = masks_of(path, name) if path else {}

    def restored(version: Version) -> Version:
        with work.blob(version).open("rb") as lines:
            return work.add(version.mode, (unmask(line, masks) for line in lines))

    return Change(before=restored(before), after=restored(after))


def _make_folders(member: Member, path: Path) -> None:
    (path if member.kind == "folder" else path.parent).mkdir(parents=True, exist_ok=True)


def _make_entry(member: Member, path: Path) -> None:
    if member.kind == "link":
        path.symlink_to(member.target)
    elif reader := member.open():
        with reader, path.open("xb") as writer:
            shutil.copyfileobj(reader, writer)
        path.chmod(member.mode)


def _member(work: SavedWork, name: str, version: Version) -> Member:
    if version.mode == FOLDER:
        return Member(name, "folder", 0, 0o755, 0, "", lambda: None)
    if version.mode == LINK:
        return Member(name, "link", 0, 0o755, 0, work.target(version), lambda: None)
    path, mode = work.blob(version), 0o755 if version.mode == EXECUTABLE else 0o644
    return Member(name, "file", path.stat().st_size, mode, 0, "", partial(_open, path))


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _outside_git(work: SavedWork) -> Iterator[tuple[str, Change]]:
    """Yield the changes to files and links, apart from git's own, which no patch may touch."""
    for name, change in sorted(work.record.changes.items()):
        before, after = (
            v if v and v.mode != FOLDER else None for v in (change.before, change.after)
        )
        if before != after and ".git" not in name.lower().split("/"):
            yield name, change.model_copy(update={"before": before, "after": after})


def _leads_outside(work: SavedWork, name: str, change: Change) -> bool:
    after = change.after
    return (
        after is not None and after.mode == LINK and not link_stays_inside(name, work.target(after))
    )
