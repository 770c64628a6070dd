"""Reading which commits the agent made from git's files, without running git on them."""

import re
from collections.abc import Mapping
from pathlib import Path

from lockedroom.runtime.work.store import EXECUTABLE, FILE, Commits, SavedWork

MAX_REFS_FILE = 16 << 20
_ID = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"
_HEADS = ("HEAD", "refs/heads/**/*", "worktrees/*/HEAD")
_REF_FILE = re.compile(r"\.git/(HEAD|packed-refs|refs/heads/.+(?<!\.lock)|worktrees/[^/]+/HEAD)")


class OriginalRefs:
    def __init__(self, original: Path) -> None:
        git = original / ".git"
        paths = [path for pattern in (*_HEADS, "packed-refs") for path in git.glob(pattern)]
        self._files = {str(path.relative_to(git)): _text(path) for path in paths if path.is_file()}
        self._refs = _resolved(self._files)
        self.head = self._refs.get("HEAD")

    def commits_in(self, work: SavedWork) -> Commits:
        files = dict(self._files)
        for name, change in work.record.changes.items():
            if match := _REF_FILE.fullmatch(name):
                files.pop(match[1], None)
                if change.after and change.after.mode in (FILE, EXECUTABLE):
                    files[match[1]] = _text(work.blob(change.after))
        refs = _resolved(files)
        moved = {name: commit for name, commit in refs.items() if commit != self._refs.get(name)}
        return Commits(
            base=work.record.commits.base,
            head=refs.get("HEAD"),
            branches={n.split("/", 2)[2]: c for n, c in moved.items() if n.startswith("refs/")},
            worktrees={n.split("/")[1]: c for n, c in moved.items() if n.startswith("worktrees/")},
        )


def _resolved(files: Mapping[str, str]) -> dict[str, str]:
    packed = re.findall(rf"^({_ID}) (refs/heads/\S+)$", files.get("packed-refs", ""), re.MULTILINE)
    refs = {name: commit for commit, name in packed}
    refs |= {name: text for name, text in files.items() if re.fullmatch(_ID, text)}
    symbolic = {name: text[5:] for name, text in files.items() if text.startswith("ref: ")}
    return refs | {name: refs[other] for name, other in symbolic.items() if other in refs}


def _text(path: Path) -> str:
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(MAX_REFS_FILE).strip()
