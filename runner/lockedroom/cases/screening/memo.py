"""Remembering which files were clean, so that unchanged ones are not searched again."""

import hashlib
import os
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from lockedroom.cases.screening.known import own_keys
from lockedroom.common.directories import cache_folder

_SIZE = 16


class CleanMemo:
    """One folder's record. It holds only digests, and lapses when the rules or the keys change."""

    def __init__(self, folder: Path | None) -> None:
        """With no `folder`, nothing is stored."""
        here = Path(__file__).parent
        code = sorted([*here.glob("*.*"), here.with_name("exclusions.py")])
        # Importing it, or asking for its metadata, takes longer than opening a small case.
        if library := find_spec("detect_secrets"):
            code.append(Path(str(library.origin)).with_name("__version__.py"))
        parts = [*(path.read_bytes() for path in code), *own_keys()]
        self._salt = hashlib.sha256(b"\0".join(parts)).digest()
        self._path = None
        stored = b""
        if folder:
            self._path = cache_folder() / "screened" / hashlib.sha256(bytes(folder)).hexdigest()
            with suppress(OSError):
                stored = self._path.read_bytes()
        self._before = {stored[at : at + _SIZE] for at in range(0, len(stored), _SIZE)}
        self._now: set[bytes] = set()

    def has(self, version: str) -> bool:
        """Whether `version`, which identifies a file's name and content, was found clean."""
        digest = self._digest(version)
        if digest in self._before:
            self._now.add(digest)
        return digest in self._now

    def add(self, version: str) -> None:
        self._now.add(self._digest(version))

    def save(self) -> None:
        if not self._path or self._now == self._before:
            return
        with suppress(OSError):
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self._path.parent, delete=False) as file:
                file.write(b"".join(self._now))
            os.replace(file.name, self._path)

    def _digest(self, version: str) -> bytes:
        return hashlib.blake2b(self._salt + os.fsencode(version), digest_size=_SIZE).digest()
