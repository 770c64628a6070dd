"""Taking secrets out of a copied repository's objects, while every commit keeps its id.

A note is stored under each such blob's id, and `refs/replace` points git to a masked version or to
the same note. A partial clone would also do, but there `git log -p` stops to fetch what is missing.
"""

import os
import shutil
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from lockedroom.cases.screening import known
from lockedroom.cases.screening.files import BLOCK, FileScreen
from lockedroom.cases.screening.git import Git, Repository
from lockedroom.cases.screening.memo import CleanMemo
from lockedroom.cases.screening.rules import find_secrets
from lockedroom.cases.staging import make_folder

NOTE = b"This file is withheld by lockedroom.\n"


class SecretInMessage(Exception):
    """A commit or a tag holds a secret. Unlike a blob, it cannot be taken out."""


@dataclass(frozen=True)
class HistoryScreen:
    files: FileScreen
    memo: CleanMemo
    scratch: Path

    def screen(
        self, folder: Path, is_left_out: Callable[[str], bool], is_hidden: Callable[[str], bool]
    ) -> dict[str, str]:
        """Screen the git folder `folder` in place, and return a path for each replaced blob.

        `is_left_out` says which paths to withhold from history by name, and `is_hidden` which
        are missing or masked in the checkout. Raises SecretInMessage, or one of git's FAILURES.
        """
        git = Git(Repository(folder, folder), self.scratch)
        kinds: dict[str, list[str]] = defaultdict(list)
        listing = "--batch-check=%(objecttype) %(objectname) %(objectsize)"
        for line in git.run("cat-file", "--batch-all-objects", "--unordered", listing).splitlines():
            kind, object_id, size = line.decode().split()
            kinds["empty" if size == "0" else kind].append(object_id)
        self._check_messages(git, kinds["commit"] + kinds["tag"])
        tracked = git.tracked()
        names = _names_of_blobs(git, kinds["commit"])
        for _, blob, path in tracked:
            names[blob].add(path)

        is_left_out = cache(is_left_out)
        # A .env that is the same as the .env.example beside it is on show anyway.
        shown = {blob for _, blob, path in tracked if not (is_left_out(path) or is_hidden(path))}
        # A blob with no name may be a .env that was once staged.
        withheld = {
            blob
            for blob in kinds["blob"]
            if blob not in shown and (not names[blob] or any(map(is_left_out, names[blob])))
        }
        note = _store(git, NOTE) if withheld else ""
        replacements = dict.fromkeys(withheld, note)
        rest = {blob: min(names[blob]) for blob in kinds["blob"] if blob not in withheld}
        replacements |= self._screen_blobs(git, rest)

        hidden = {path for _, _, path in tracked if is_hidden(path) or is_left_out(path)}
        if hidden:
            listed = os.fsencode("\0".join(hidden) + "\0")
            git.run("update-index", "--skip-worktree", "-z", "--stdin", stdin=listed)
            write_git_file(folder, "index", git.index.read_bytes())
        if replacements:
            kept = [each for ids in kinds.values() for each in ids if each not in replacements]
            _repack(git, folder, [*kept, *replacements.values()], replacements)
        return {blob: min(names[blob], default="") for blob in replacements}

    def _check_messages(self, git: Git, ids: list[str]) -> None:
        keys = known.own_keys()
        for object_id, blocks in _contents(git, [i for i in ids if not self.memo.has(i)]):
            for block in blocks:
                if any(find_secrets(block, "", guess=False, values=keys)):
                    raise SecretInMessage
            self.memo.add(object_id)

    def _screen_blobs(self, git: Git, names: dict[str, str]) -> dict[str, str]:
        """Return the id of a replacement for each blob that holds a secret."""
        replacements = {}
        copy = git.folder / "blob"
        new = [blob for blob, name in names.items() if not self.memo.has(blob + name)]
        for blob, blocks in _contents(git, new):
            # On some file systems, overwriting a file waits for the disk.
            copy.unlink(missing_ok=True)
            with copy.open("wb") as writer:
                writer.writelines(blocks)
            if finding := self.files.screen(copy, names[blob]):
                replacements[blob] = _store(git, NOTE if finding.reason else copy.read_bytes())
            else:
                self.memo.add(blob + names[blob])
        return replacements


def _contents(git: Git, ids: list[str]) -> Iterator[tuple[str, Iterator[bytes]]]:
    """Yield each object's id and blocks. These must all be read before the next object."""
    with git.stream("cat-file", "--batch", "--buffer", lines=ids) as output:
        for header in output:
            object_id, *details = header.decode().split()
            if len(details) != 2:
                raise OSError(f"git cannot read {object_id}")
            size = int(details[1])
            yield object_id, (output.read(min(BLOCK, size - at)) for at in range(0, size, BLOCK))
            output.read(1)


def _names_of_blobs(git: Git, commits: list[str]) -> dict[str, set[str]]:
    """Return every path that each blob has had."""
    names = defaultdict(set)
    options = ("--stdin", "--no-commit-id", "--root", "-r", "-c", "--raw", "--no-renames", "-z")
    with git.stream("diff-tree", *options, lines=commits) as output:
        fields = iter(os.fsdecode(output.read()).split("\0"))
    for field in fields:
        if field.startswith(":"):
            names[field.split()[-2]].add(next(fields))
    return names


def _store(git: Git, content: bytes) -> str:
    return git.run("hash-object", "-w", "--no-filters", "--stdin", stdin=content).decode().strip()


def _repack(git: Git, folder: Path, kept: list[str], replacements: dict[str, str]) -> None:
    packs = git.folder / "packs"
    packs.mkdir()
    # One thread and a sorted list give the same pack, and so the same case digest, every time.
    listed = "".join(f"{each}\n" for each in sorted(set(kept))).encode()
    git.run("pack-objects", "-q", "--threads=1", "--window=0", str(packs / "pack"), stdin=listed)
    shutil.rmtree(folder / "objects")
    make_folder(folder / "objects/pack")
    for file in packs.iterdir():
        _settle(file.rename(folder / "objects/pack" / file.name), folder)
    note = zlib.compress(b"blob %d\0%s" % (len(NOTE), NOTE))
    for blob, replacement in replacements.items():
        write_git_file(folder, f"objects/{blob[:2]}/{blob[2:]}", note)
        write_git_file(folder, f"refs/replace/{blob}", f"{replacement}\n".encode())


def write_git_file(folder: Path, name: str, content: bytes) -> None:
    """Write a new file in the git folder `folder`."""
    path = folder / name
    make_folder(path.parent)
    path.unlink(missing_ok=True)
    path.write_bytes(content)
    _settle(path, folder)


def _settle(path: Path, folder: Path) -> None:
    """Make a new file readable, with a time that is the same in every copy, as a digest needs."""
    modified = (folder / "HEAD").stat().st_mtime_ns
    path.chmod(0o644)
    os.utime(path, ns=(modified, modified))
