"""Which new files the original's ignore rules cover."""

import os
import posixpath
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from lockedroom.runtime.work.store import real_path

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class IgnoreRules:
    def __init__(self, original: Path) -> None:
        self._original = original
        self._rules_in = cache(self._read_rules)

    def cover(self, name: str) -> bool:
        """The deepest .gitignore that has a say decides."""
        folder = name
        while folder:
            folder = posixpath.dirname(folder)
            if rules := self._rules_in(folder):
                verdict = rules.check_file(name[len(folder) :].lstrip("/")).include
                if verdict is not None:
                    return verdict
        return False

    def _read_rules(self, folder: str) -> "GitIgnoreSpec":
        # It loads slowly, and most sandboxes do not need it.
        from pathspec import GitIgnoreSpec
        from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

        patterns: list[GitIgnoreSpecPattern] = []
        for name in (".git/info/exclude", ".gitignore"):
            path = real_path(self._original, posixpath.join(folder, name))
            if path and os.path.isfile(path):
                for line in path.read_text("utf-8-sig", "surrogateescape").splitlines():
                    try:
                        patterns += GitIgnoreSpec.from_lines([line]).patterns
                    except ValueError:
                        # git also passes over a pattern that makes no sense.
                        continue
        return GitIgnoreSpec(patterns)
