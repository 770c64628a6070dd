"""Running git on an untrusted repository's data.

Git never gets the repository's own folder, whose config and hooks can name programs. It gets a new,
empty one, and is pointed at the objects and the index alone.
"""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

FAILURES = (subprocess.CalledProcessError, OSError)
_WORKTREE_SETTING = re.compile(r'(?im)^[ \t]*worktree[ \t]*=[ \t]*"?(.*?)"?[ \t]*$')
_BARE_SETTING = re.compile(r"(?im)^[ \t]*bare[ \t]*=.*$")
_MAX_SETTINGS = 1 << 20


@dataclass(frozen=True)
class Repository:
    #: Holds HEAD and the index.
    own: Path
    #: Holds the objects, the refs and the config. It differs from `own` for a linked worktree.
    common: Path


def repository_of(folder: Path) -> Repository | None:
    """Return the repository that is checked out at `folder`, if any.

    A `.git` file can name any folder on this machine, so that folder must name `folder` in turn.
    """
    dot_git = folder / ".git"
    if dot_git.is_symlink():
        return None
    if dot_git.is_dir():
        return Repository(dot_git, dot_git)
    pointer = read_small(dot_git)
    if not pointer.startswith("gitdir: ") or "\0" in pointer:
        return None
    own = _resolve(folder, pointer.removeprefix("gitdir: "))
    if own.parent.name == "worktrees" and _resolve(own, read_small(own / "gitdir")) == dot_git:
        # An admin folder that came with `folder` proves nothing about what lies above it.
        common = own.parents[1]
        return None if own.is_relative_to(folder) else Repository(own, common)
    return Repository(own, own) if checkout_of(own) == folder else None


def checkout_of(git_folder: Path) -> Path | None:
    """Return where a repository's files are, or None if it is bare."""
    if setting := _WORKTREE_SETTING.search(read_small(git_folder / "config")):
        return _resolve(git_folder, setting[1])
    return git_folder.parent if git_folder.name == ".git" else None


def without_checkout(config: str) -> str:
    """Drop the settings that say that the files are elsewhere, or that there are none."""
    return _BARE_SETTING.sub("", _WORKTREE_SETTING.sub("", config))


def read_small(path: Path) -> str:
    """Return a regular file's text, or nothing if it is not one."""
    with suppress(OSError):
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                return os.fsdecode(file.read(_MAX_SETTINGS))
    return ""


def _resolve(base: Path, path: str) -> Path:
    return Path(os.path.realpath(base / path.strip().replace("\0", "")))


class Git:
    """Commands raise one of FAILURES. `index` is a copy of the repository's."""

    def __init__(self, repository: Repository, scratch: Path) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        self.index = self.folder / "index"
        for name in ("refs", "info", "empty"):
            (self.folder / name).mkdir()
        (self.folder / "HEAD").write_text("ref: refs/heads/none\n")
        config = "[core]\nrepositoryformatversion = 1\nfsmonitor = false\nsplitIndex = false\n"
        config += "commitGraph = false\nmultiPackIndex = false\n"
        if re.search(r"(?i)objectformat\s*=\s*sha256", read_small(repository.common / "config")):
            config += "[extensions]\nobjectFormat = sha256\n"
        (self.folder / "config").write_text(config)
        own, common = repository.own, repository.common
        data = {path.name: path for path in [own / "index", *own.glob("sharedindex.*")]}
        data |= {name: common / name for name in ("shallow", "info/exclude")}
        for name, path in data.items():
            if path.is_file() and not path.is_symlink():
                shutil.copyfile(path, self.folder / name)
        self._environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_DIR": str(self.folder),
            "GIT_OBJECT_DIRECTORY": str(common / "objects"),
            "GIT_WORK_TREE": str(self.folder / "empty"),
        }

    def run(self, *arguments: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> bytes:
        return subprocess.run(
            ["git", *arguments],
            input=stdin,
            env=self._environment | (env or {}),
            cwd=self.folder / "empty",
            capture_output=True,
            check=True,
        ).stdout

    @contextmanager
    def stream(self, *arguments: str, lines: list[str]) -> Iterator[IO[bytes]]:
        """Run a command on `lines`, and yield its output, which must be read to the end."""
        with tempfile.TemporaryFile("w+", dir=self.folder) as stdin:
            stdin.writelines(f"{line}\n" for line in lines)
            stdin.seek(0)
            with subprocess.Popen(
                ["git", *arguments],
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=self._environment,
                cwd=self.folder / "empty",
            ) as process:
                assert process.stdout is not None
                yield process.stdout
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, arguments)

    def tracked(self) -> list[tuple[str, str, str]]:
        """Return the mode, object id and path of each entry in the index."""
        entries = (os.fsdecode(e) for e in self.run("ls-files", "-sz").split(b"\0") if e)
        return [(e.split()[0], e.split()[1], e.partition("\t")[2]) for e in entries]


def ignored_paths(folder: Path, scratch: Path) -> set[str]:
    """Return the untracked files and folders that git ignores, relative to `folder`."""
    for top in (folder, *folder.parents):
        if repository := repository_of(top):
            break
    else:
        return set()
    git = Git(repository, scratch)
    # The user's own settings may name a file of patterns.
    user = {name: os.environ[name] for name in ("HOME", "XDG_CONFIG_HOME") if name in os.environ}
    options = ("--others", "--ignored", "--exclude-standard", "--directory", "-z")
    listed = git.run("-C", str(top), "ls-files", *options, env=user | {"GIT_WORK_TREE": str(top)})
    prefix = "" if top == folder else f"{folder.relative_to(top)}/"
    paths = (path for path in os.fsdecode(listed).split("\0") if path.startswith(prefix))
    ignored = {path.removeprefix(prefix).rstrip("/") for path in paths} - {""}
    for mode, _, path in git.tracked():
        inner = _resolve(top, path) if mode == "160000" else folder
        if folder in inner.parents and repository_of(inner):
            name = inner.relative_to(folder)
            ignored |= {f"{name}/{each}" for each in ignored_paths(inner, scratch)}
    return ignored
