"""Bringing saved work into the user's folder, or into their repository as a branch.

git never sees the agent's own .git. Only its objects are taken, and git checks them as it fetches.
"""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from lockedroom.cases.screened import masks_of
from lockedroom.common.errors import InputError
from lockedroom.common.logs import log
from lockedroom.common.text import printable
from lockedroom.runtime.work.contents import STAND_IN, listed, patched, stand_ins
from lockedroom.runtime.work.patch import make_patch
from lockedroom.runtime.work.store import (
    EXECUTABLE,
    FILE,
    FOLDER,
    Change,
    SavedWork,
    Version,
    blocks_of,
    real_path,
)

_OBJECT = re.compile(r"\.git/objects/([0-9a-f]{2}/[0-9a-f]{38,62}|pack/pack-[0-9a-f]+\.pack)")
_NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_NO_REPOSITORY = _NO_SETTINGS | {"GIT_DIR": os.devnull}
_AUTHOR = ("-c", "user.name=lockedroom", "-c", "user.email=lockedroom@localhost")


def apply_to_folder(work: SavedWork) -> int:
    """Return how many files were changed. Raises InputError, and then none were."""
    folder = _folder_of(work)
    changes, conflicts = {}, []
    for name, change in patched(work).items():
        path = real_path(folder, name)
        current = work.add_path(path) if path else None
        rebased = _rebased(work, change, None if current and current.mode == FOLDER else current)
        # A placeholder that is left stands for a value that the user's file no longer has.
        if rebased is None or (
            stand_ins(work, change.before)
            & (stand_ins(work, rebased.after) - stand_ins(work, rebased.before))
        ):
            conflicts.append(name)
        elif rebased.before != rebased.after:
            changes[name] = rebased
    if conflicts:
        raise InputError(
            f"The work conflicts with {folder} in: {listed(conflicts)}. Nothing was changed. "
            "Undo your edits there, or use --branch and merge."
        )
    if changes:
        with tempfile.TemporaryFile(dir=work.path) as patch:
            patch.writelines(make_patch(work, changes))
            patch.seek(0)
            _git(folder, "apply", "--whitespace=nowarn", stdin=patch, env=_NO_REPOSITORY)
    return len(changes)


def apply_as_branch(work: SavedWork, branch: str) -> dict[str, str]:
    """Make `branch`, and return the ref that each other branch or worktree of the agent's got."""
    folder, commits = _folder_of(work), work.record.commits
    if not (folder / ".git").exists():
        raise InputError(f"{folder} is not the top of a git repository. Leave out --branch.")
    ref = f"refs/heads/{branch}"
    if not _is_ref(ref) or branch.startswith("-") or branch == "HEAD":
        raise InputError(f"{branch!r} cannot be a branch's name. Choose another --branch.")
    if ref in _git(folder, "for-each-ref", "--format=%(refname)", ref).split():
        raise InputError(f"The branch {branch} already exists. Choose another --branch.")
    others = {f"branch/{name}": commit for name, commit in commits.branches.items()}
    others |= {f"worktree/{name}": commit for name, commit in commits.worktrees.items()}
    with tempfile.TemporaryDirectory(dir=work.path) as temporary:
        scratch = _Scratch(Path(temporary), folder, work)
        tip = scratch.commit_the_rest(commits.head or commits.base)
        # An agent may commit on one branch of its own, and then switch back.
        if tip == commits.base and len(set(others.values())) == 1:
            tip = next(iter(others.values()))
        if tip is None:
            raise InputError(f"Work {work.id} holds no commit and no change.")
        found = {}
        for number, (name, commit) in enumerate(others.items()):
            if commit not in (tip, commits.head):
                usable = name if _is_ref(f"refs/{name}") else number
                found[name] = f"refs/lockedroom/{work.id}/{usable}"
        specs = [f"{tip}:{ref}", *(f"+{others[name]}:{to}" for name, to in found.items())]
        with_stand_ins = scratch.files_with_stand_ins([tip, *others.values()])
        with_secrets = scratch.files_with_new_secrets(tip)
        scratch.publish(specs)
    if with_stand_ins:
        log.warning(
            f"Some of the commits have a placeholder for a secret in: {listed(with_stand_ins)}. "
            "Check those files before you merge."
        )
    if with_secrets:
        log.warning(
            f"The branch holds secrets of yours that were not committed: {listed(with_secrets)}. "
            "Take them out before you push it."
        )
    return found


class _Scratch:
    """A repository of our own making, with the user's objects and the agent's."""

    def __init__(self, path: Path, folder: Path, work: SavedWork) -> None:
        self._path, self._folder, self._work = path, folder, work
        kind = _git(folder, "rev-parse", "--show-object-format")
        common = folder / _git(folder, "rev-parse", "--git-common-dir")
        self._git("init", "--bare", "--template=", f"--object-format={kind}")
        (path / "objects/info/alternates").write_bytes(bytes(common / "objects") + b"\n")
        if (common / "shallow").exists():
            shutil.copy(common / "shallow", path)
        for name, change in work.record.changes.items():
            if change.after and change.after.blob and (match := _OBJECT.fullmatch(name)):
                target = path / "objects" / match[1]
                target.parent.mkdir(exist_ok=True)
                shutil.copyfile(work.blob(change.after), target)
                if target.suffix == ".pack":
                    self._git("index-pack", str(target))

    def commit_the_rest(self, head: str | None) -> str | None:
        """Commit on top of `head` what the agent left uncommitted, and return the tip."""
        work, base = self._work, self._work.record.commits.base
        self._git("read-tree", head or "--empty")
        clean = self._git("write-tree")
        now, then = self._files_of(head), self._files_of(base)
        changes = patched(work)
        # A file that was committed and then put back is in no change. One that the user had
        # edited before the agent committed it is in none either, and stays.
        entries = {
            name: then.get(name)
            for name in now.keys() | then.keys()
            if now.get(name) != then.get(name)
            and name not in work.record.changes
            and name not in work.record.missed
            and self._in_folder(name) != now.get(name)
        }
        # What the agent committed in place of a withheld file or value does not stay.
        entries |= {
            name: then.get(name)
            for name, change in work.record.changes.items()
            if change.withheld and now.get(name) != then.get(name)
        }
        for name, change in changes.items():
            after = change.after
            if name in then and now.get(name) == then[name]:
                # Take the agent's edit alone, without the user's own or a masked secret.
                rebased = _rebased(work, change, self._stored(then[name]))
                after = rebased.after if rebased else after
            entries[name] = self._entry(after)
        absent = f"0 {'0' * len(clean)}"
        ordered = sorted(entries.items(), key=lambda pair: pair[1] is not None)
        lines = "".join(f"{entry or absent}\t{name}\0" for name, entry in ordered)
        self._git("update-index", "-z", "--index-info", stdin=os.fsencode(lines))
        tree = self._git("write-tree")
        if tree == clean:
            return head
        parents = ["-p", head] if head else []
        return self._git(*_AUTHOR, "commit-tree", tree, *parents, "-m", "Add uncommitted work")

    def files_with_stand_ins(self, tips: list[str]) -> set[str]:
        """Return the files in which a commit of the agent's adds or removes a placeholder."""
        base = self._work.record.commits.base
        search = ["--text", "--no-renames", "-m", f"-G{STAND_IN.pattern.decode()}"]
        commits = [*tips, *([f"^{base}"] if base else [])]
        names = self._git("log", "--format=", "--name-only", "-z", *search, *commits, "--")
        return set(names.split("\0")) - {""}

    def files_with_new_secrets(self, tip: str) -> set[str]:
        """Return the files that hold a masked value at `tip`, and did not when the work began."""
        work, found = self._work, set()
        now, then = self._files_of(tip), self._files_of(work.record.commits.base)
        for name, change in work.record.changes.items():
            if name in now and now[name] != then.get(name) and stand_ins(work, change.before):
                path = real_path(self._folder, name)
                values = masks_of(path, name).values() if path else ()
                new, old = self._content(now[name]), self._content(then.get(name))
                if any(value in new and value not in old for value in values):
                    found.add(name)
        return found

    def publish(self, specs: list[str]) -> None:
        for number, spec in enumerate(specs):
            self._git("update-ref", f"refs/heads/{number}", spec.lstrip("+").partition(":")[0])
        settings = ["-c", "fetch.fsckObjects=true", "-c", "protocol.file.allow=always"]
        flags = ["--atomic", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"]
        _git(self._folder, *settings, "fetch", *flags, str(self._path), *specs)

    def _files_of(self, commit: str | None) -> dict[str, str]:
        """Return each file's mode and id, as `update-index` takes them."""
        lines = self._git("ls-tree", "-rz", commit).split("\0")[:-1] if commit else []
        pairs = (line.split("\t", 1) for line in lines)
        return {name: " ".join(fields.split()[::2]) for fields, name in pairs}

    def _in_folder(self, name: str) -> str | None:
        path = None if ".." in name.split("/") else real_path(self._folder, name.lstrip("/"))
        return self._entry(self._work.add_path(path) if path else None)

    def _entry(self, version: Version | None) -> str | None:
        if version is None or version.mode == FOLDER:
            return None
        blob = self._git("hash-object", "-w", "--no-filters", str(self._work.blob(version)))
        return f"{version.mode} {blob}"

    def _stored(self, entry: str) -> Version | None:
        mode, blob = entry.split()
        if mode not in (FILE, EXECUTABLE):
            return None
        path = self._path / self._git("unpack-file", blob)
        return self._work.add(mode, blocks_of(path))

    def _content(self, entry: str | None) -> bytes:
        version = self._stored(entry) if entry else None
        return self._work.blob(version).read_bytes() if version else b""

    def _git(self, *arguments: str, stdin: bytes = b"") -> str:
        env = _NO_SETTINGS | {"GIT_DIR": str(self._path)}
        return _git(self._path, *arguments, stdin=stdin, env=env)


def _rebased(work: SavedWork, change: Change, current: Version | None) -> Change | None:
    """Return `change` as a change to `current`, or None if the two conflict."""
    before, after = change.before, change.after
    if current in (before, after):
        return Change(before=current, after=after)
    if not (before and after and current):
        return None
    if not {before.mode, after.mode, current.mode} <= {FILE, EXECUTABLE}:
        return None
    merged = work.path / "merged.part"
    try:
        shutil.copyfile(work.blob(current), merged)
        sides = [str(merged), str(work.blob(before)), str(work.blob(after))]
        if _run(work.path, ["merge-file", *sides], b"", _NO_REPOSITORY).returncode:
            return None
        mode = current.mode if before.mode == after.mode else after.mode
        return Change(before=current, after=work.add(mode, blocks_of(merged)))
    finally:
        merged.unlink(missing_ok=True)


def _folder_of(work: SavedWork) -> Path:
    folder = work.record.folder
    if folder is None or not os.path.isdir(folder):
        fault = f"{folder} is gone" if folder else "This work has no folder"
        raise InputError(f"{fault}. Use: lockedroom work diff {work.id}")
    return Path(folder)


def _is_ref(name: str) -> bool:
    return "\0" not in name and not _run(Path("/"), ["check-ref-format", name], b"", {}).returncode


def _git(
    folder: Path,
    *arguments: str,
    stdin: bytes | IO[bytes] = b"",
    env: Mapping[str, str] | None = None,
) -> str:
    done = _run(folder, list(arguments), stdin, env or {})
    if done.returncode:
        said = printable(done.stderr.decode(errors="replace").strip()[-2000:])
        raise InputError(f"git refused the work, which is still saved:\n{said}")
    return os.fsdecode(done.stdout).rstrip("\n")


def _run(
    folder: Path, arguments: list[str], stdin: bytes | IO[bytes], env: Mapping[str, str]
) -> subprocess.CompletedProcess[bytes]:
    # Variables such as GIT_DIR and GIT_INDEX_FILE would point git at another repository.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    content, file = (stdin, None) if isinstance(stdin, bytes) else (None, stdin)
    try:
        return subprocess.run(
            ["git", "-C", str(folder), "-c", f"core.hooksPath={os.devnull}", *arguments],
            input=content,
            stdin=file,
            env=inherited | dict(env),
            capture_output=True,
            check=False,
        )
    except FileNotFoundError:
        raise InputError("Applying work needs git. Install it, or use `work diff`.") from None
