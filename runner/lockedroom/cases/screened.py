"""Making the screened copy of a folder, which is all that a sandbox ever sees of it."""

import os
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from lockedroom.cases.exclusions import EXCLUDED, IGNORED, SECRET, TRACE, Exclusions
from lockedroom.cases.scan import DirectoryScan
from lockedroom.cases.screening import git, known
from lockedroom.cases.screening.files import UNSCREENED, FileScreen
from lockedroom.cases.screening.history import HistoryScreen, SecretInMessage, write_git_file
from lockedroom.cases.screening.kept import KeptFiles
from lockedroom.cases.screening.memo import CleanMemo
from lockedroom.cases.staging import Copied, copy_file, copy_tree
from lockedroom.common.directories import cache_folder
from lockedroom.common.errors import InputError
from lockedroom.common.logs import log
from lockedroom.common.settings import SandboxSettings, show_size
from lockedroom.common.text import counted

# What a linked worktree does not share with the main one.
_NOT_SHARED = ("/worktrees", "/modules", "/index", "/*HEAD", "/logs/HEAD", "/MERGE_*", "/rebase-*")
_NOT_COPIED = ("/commondir", "/gitdir", "/locked", "/config.worktree")
_OBJECT_FILE = re.compile(
    r"(.*/|)objects/(?:[0-9a-f]{2}/[0-9a-f]{38,}|pack/[^/]+\.(?:pack|idx|rev|bitmap))"
)


@dataclass
class ScreenedCopy:
    """Every path here is relative to `root`."""

    root: Path
    #: The files and folders that the copy lacks, by reason.
    left_out: dict[str, list[str]] = field(default_factory=dict)
    #: For each file that was rewritten, the value that each placeholder stands for. An archive
    #: that was packed again has none.
    masks: dict[str, dict[bytes, bytes]] = field(default_factory=dict, repr=False)
    #: The paths of which some version in git's history is withheld or masked.
    in_history: list[str] = field(default_factory=list)
    #: In bytes.
    ignored_size: int = 0

    def would_lose_secrets(self, path: str, new: Path | None) -> bool:
        """Whether putting the file `new` at `path` would replace something that was not shown.

        None stands for a deletion. No patch may hold such a change.
        """
        if path not in self.masks:
            return _is_within(path, self._missing)
        placeholders = self.masks[path]
        if not (new and placeholders):
            return True
        content = new.read_bytes()
        return not all(placeholder in content for placeholder in placeholders)

    @cached_property
    def _missing(self) -> set[str]:
        return set[str]().union(*self.left_out.values())

    def warn(self) -> None:
        warn_of_left_out({r: paths for r, paths in self.left_out.items() if r != IGNORED})
        if ignored := self.left_out.get(IGNORED):
            log.warning(
                f"Left out {show_size(self.ignored_size)} that git ignores: {_some(ignored)}. "
                "To keep it, pass --include-ignored."
            )
        if self.masks:
            log.warning(
                f"Masked likely secrets in {counted(len(self.masks), 'file')}: "
                f"{_some(sorted(self.masks))}. To show them to the model, pass --include-secrets."
            )
        if self.in_history:
            log.warning(f"Withheld from git's history: {_some(self.in_history)}.")


def screened_workspace(folder: Path, target: Path, settings: SandboxSettings) -> ScreenedCopy:
    """Copy the user's `folder` to `target` for use as a workspace, with notes. Raises InputError.

    `target` is new or empty, in a folder of the run's own.
    """
    copy = screened_copy(
        folder,
        target,
        Exclusions(settings.exclude, settings.include_secrets),
        search=not settings.include_secrets,
        skip_ignored=not settings.include_ignored,
    )
    copy.warn()
    return copy


def screened_copy(
    folder: Path,
    target: Path,
    exclusions: Exclusions,
    *,
    search: bool,
    skip_ignored: bool = False,
    is_ours: bool = False,
    rename: bool = False,
) -> ScreenedCopy:
    """Copy `folder` to `target`. With `search`, look inside every file for secrets.

    `is_ours` says that nobody else can change `folder`. `rename` replaces names that are not
    UTF-8. Raises InputError.
    """
    folder = folder.resolve()
    with _scratch_folder(target.parent, folder) as scratch:
        if skip_ignored:
            try:
                exclusions.ignored = git.ignored_paths(folder, scratch)
            except git.FAILURES:
                raise InputError(
                    f"Cannot ask git what {folder} ignores. Check that `git status` works there, "
                    "or pass --include-ignored."
                ) from None
        is_remembered = search and not is_ours
        memo = CleanMemo(folder if is_remembered else None)
        kept = KeptFiles(folder, skip_ignored=skip_ignored) if is_remembered else None
        copier = _Copier(target, exclusions, memo, kept, scratch, search)
        copier.copy(folder, "", exclusions, link=is_ours, rename=rename)
        repository = None if is_ours else git.repository_of(folder)
        if repository and not repository.own.is_relative_to(folder) and (target / ".git").exists():
            copier.bring_in(repository)
        copier.screen_repositories()
        memo.save()
        if kept:
            kept.save()
    result = copier.result
    result.left_out = {reason: sorted(paths) for reason, paths in copier.left_out.items()}
    result.ignored_size = sum(_size(folder / path) for path in result.left_out.get(IGNORED, ()))
    return result


@contextmanager
def _scratch_folder(parent: Path, source: Path) -> Iterator[Path]:
    """Yield a folder for use while copying `source`, and turn an OSError into an InputError."""
    try:
        with tempfile.TemporaryDirectory(dir=parent) as scratch:
            yield Path(scratch)
    except OSError as error:
        raise InputError(f"Cannot copy {error.filename or source}: {error.strerror}.") from None


class _Copier:
    def __init__(
        self,
        root: Path,
        exclusions: Exclusions,
        memo: CleanMemo,
        kept: KeptFiles | None,
        scratch: Path,
        search: bool,
    ) -> None:
        self.result = ScreenedCopy(root)
        self.left_out: dict[str, list[str]] = defaultdict(list)
        self._root, self._exclusions, self._memo, self._search = root, exclusions, memo, search
        self._kept = kept
        self._files = FileScreen(scratch)
        self._history = HistoryScreen(self._files, memo, scratch)
        # The object files of each git folder. They are screened together, through git.
        self._objects: dict[str, list[Copied]] = defaultdict(list)

    def copy(
        self, folder: Path, prefix: str, exclusions: Exclusions, *, link: bool, rename: bool
    ) -> None:
        scan = DirectoryScan(folder, exclusions, skip=cache_folder().resolve())
        target = self._root / prefix
        for name, size, version in copy_tree(scan, target, self._kept, link=link, rename=rename):
            path = prefix + name
            if not self._search:
                continue
            if "objects/" in path and (match := _OBJECT_FILE.fullmatch(path)):
                self._objects[match[1]].append(Copied(path, size, version))
            elif version and self._memo.has(version):
                self._keep(path, size, version)
            elif self._screen(path) and version:
                self._memo.add(version)
                self._keep(path, size, version)
        for name in scan.left_out.get(SECRET, ()):
            known.add_assigned_in(os.fsencode(git.read_small(folder / name)))
        for reason, paths in scan.left_out.items():
            self.left_out[reason] += (prefix + path for path in paths)

    def bring_in(self, repository: git.Repository) -> None:
        """Replace the `.git` file of a worktree or a submodule with a whole repository."""
        (self._root / ".git").unlink()
        parts: dict[Path, tuple[str, ...]] = {repository.common: _NOT_COPIED}
        if repository.own != repository.common:
            parts = {repository.common: _NOT_COPIED + _NOT_SHARED, repository.own: _NOT_COPIED}
        for folder, globs in parts.items():
            exclusions = Exclusions(globs, include_secrets=not self._search)
            self.copy(folder, ".git/", exclusions, link=False, rename=False)
        config = git.without_checkout(git.read_small(self._root / ".git/config"))
        write_git_file(self._root / ".git", "config", os.fsencode(config))

    def screen_repositories(self) -> None:
        for prefix, files in sorted(self._objects.items()):
            folder = self._root / prefix
            if not folder.is_dir():
                continue
            if not (folder / "HEAD").is_file():
                for file in files:
                    self._screen(file.name)
                continue
            try:
                self._screen_repository(folder, files)
            except SecretInMessage:
                self._remove_repository(prefix, SECRET)
            except git.FAILURES:
                self._remove_repository(prefix, UNSCREENED)
        self.result.in_history.sort()

    def _screen_repository(self, folder: Path, files: list[Copied]) -> None:
        # Git would follow these to objects that are not in the copy, or that it did not list.
        has_links = any(path.is_symlink() for path in (folder / "objects").rglob("*"))
        if has_links or (folder / "objects/info/alternates").exists():
            raise OSError("the objects are elsewhere")
        unindexed = {
            path
            for path, _, _ in files
            if path.endswith(".pack") and not (self._root / path).with_suffix(".idx").exists()
        }
        for path in unindexed:
            self._screen(path)
        root = self._root.resolve()
        checkout = git.checkout_of(folder.resolve())
        is_below = checkout is not None and root in checkout.parents
        base = f"{checkout.relative_to(root)}/" if checkout and is_below else ""

        hidden = set(self.result.masks).union(*self.left_out.values())
        replaced = self._history.screen(
            folder,
            is_left_out=lambda path: self._exclusions.covers(base + path),
            is_hidden=lambda path: _is_within(base + path, hidden),
        )
        self.result.in_history += (base + path for path in set(replaced.values()) if path)
        if not (replaced or unindexed):
            for file in files:
                self._keep(*file)

    def _keep(self, path: str, size: int, version: str | None) -> None:
        if self._kept and version:
            self._kept.add(version, size, f"{self._root}/{path}")

    def _remove_repository(self, prefix: str, reason: str) -> None:
        """Remove a `.git` whole. Any other folder may also hold files that are not git's."""
        path = prefix.rstrip("/") if prefix.endswith(".git/") else f"{prefix}objects"
        shutil.rmtree(self._root / path)
        self.left_out[reason].append(path)

    def _screen(self, path: str) -> bool:
        """Screen one file of the copy, and return whether it was clean."""
        finding = self._files.screen(f"{self._root}/{path}", path)
        if finding and finding.reason:
            (self._root / path).unlink()
            self.left_out[finding.reason].append(path)
        elif finding:
            self.result.masks[path] = finding.masks
            for member, reason in finding.dropped.items():
                self.left_out[reason].append(f"{path}/{member}")
            known.add_withheld(finding.masks.values())
        return finding is None


def masks_of(file: Path, name: str) -> dict[bytes, bytes]:
    """Return the value that each placeholder stands for in a screened copy of `file`."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "copy")
        finding = FileScreen(Path(scratch)).screen(copy, name) if copy_file(file, copy) else None
    return finding.masks if finding else {}


def unmask(content: bytes, masks: dict[bytes, bytes]) -> bytes:
    for placeholder, value in masks.items():
        content = content.replace(placeholder, value)
    return content


def warn_of_left_out(left_out: dict[str, list[str]]) -> None:
    for reason, paths in left_out.items():
        if reason == EXCLUDED:
            continue
        is_optional = reason in (SECRET, TRACE, UNSCREENED)
        remedy = " To show them to the model, pass --include-secrets." if is_optional else ""
        log.warning(f"Left out {counted(len(paths), 'path')} ({reason}): {_some(paths)}.{remedy}")


def _is_within(path: str, paths: set[str]) -> bool:
    steps = path.split("/")
    return any("/".join(steps[:end]) in paths for end in range(1, len(steps) + 1))


def _some(paths: list[str]) -> str:
    return ", ".join(paths[:5]) + (", ..." if len(paths) > 5 else "")


def _size(path: Path) -> int:
    inner = (f"{folder}/{name}" for folder, _, names in os.walk(path) for name in names)
    files = inner if path.is_dir() and not path.is_symlink() else [str(path)]
    return sum(os.path.getsize(file) for file in files if os.path.isfile(file))
