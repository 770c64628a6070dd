"""Which new files the original's ignore rules cover."""

import os
import posixpath
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from lockedroom.runtime.work.store import real_path

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class IgnoreRules:
    def __init__(self, original: Path, extra: Sequence[str] = ()) -> None:
        """The `extra` patterns hold whatever the original's own say."""
        self._extra = extra
        self._original = original
        self._rules_in = cache(self._read_rules)

    def cover(self, name: str) -> bool:
        """The deepest .gitignore that has a say decides."""
        if self._extra and self._extra_rules.match_file(name):
            return True
        folder = name
        while folder:
            folder = posixpath.dirname(folder)
            if rules := self._rules_in(folder):
                verdict = rules.check_file(name[len(folder) :].lstrip("/")).include
                if verdict is not None:
                    return verdict
        return False

    @cached_property
    def _extra_rules(self) -> "GitIgnoreSpec":
        return _parse(self._extra)

    def _read_rules(self, folder: str) -> "GitIgnoreSpec":
        lines = []
        for name in (".git/info/exclude", ".gitignore"):
            path = real_path(self._original, posixpath.join(folder, name))
            if path and os.path.isfile(path):
                lines += path.read_text("utf-8-sig", "surrogateescape").splitlines()
        return _parse(lines)


def _parse(lines: Sequence[str]) -> "GitIgnoreSpec":
    # It loads slowly, and most sandboxes do not need it.
    from pathspec import GitIgnoreSpec
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    patterns: list[GitIgnoreSpecPattern] = []
    for line in lines:
        try:
            patterns += GitIgnoreSpec.from_lines([line]).patterns
        except ValueError:
            # git also passes over a pattern that makes no sense.
            continue
    return GitIgnoreSpec(patterns)
