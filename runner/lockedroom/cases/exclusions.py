"""Deciding which files are left out of a case."""

import fnmatch
import re
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING

from lockedroom.cases.manifest import MANIFEST_NAME
from lockedroom.common.errors import InputError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

EXCLUDED = "excluded"
SECRET = "likely secret"
TRACE = "earlier trace"

_SECRET_NAMES = (
    *(".env", ".env[ .~_-]*", "*.env", ".envrc"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_ecdsa_sk", "id_ed25519_sk"),
    *("*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx", "*.tfstate", "*.tfstate.backup"),
    *(".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", ".htpasswd"),
    *("credentials.json", "secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml"),
    *("master.key", ".ssh", ".gnupg", ".aws", ".kube", ".docker"),
)
_SECRET_NAME = re.compile("|".join(map(fnmatch.translate, _SECRET_NAMES)), re.IGNORECASE)
# Every name above starts or ends like this. Most names do not, and skip the slower pattern.
_SUSPECT_STARTS = (".", "_", "id_", "credentials", "secrets", "master")
_SUSPECT_ENDS = tuple(name[1:] for name in _SECRET_NAMES if name.startswith("*"))
_TEMPLATE_ENDS = (".example", ".sample", ".template", ".dist")
_ALWAYS_OPENED_ENDS = (".pem", "key", ".p8", ".asc", "key.json", "account.json", "config", ".jsonl")
_MANIFEST_OR_BACKUP = re.compile(rf"[.#]?{re.escape(MANIFEST_NAME)}([~#.].*)?")
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----\s+[A-Za-z0-9+/]")
_REMOTE_WITH_TOKEN = re.compile(rb"url = https?://[^/\s@]*(:[^/\s@]+|[^/\s@]{20})@")
# A trace, or the report of one that checked a text.
_TRACE_START = re.compile(
    rb'\{"event": "start", "time": [\d.]+, "format": \d+, "lockedroom"'
    rb"|(?i:<!doctype html>)\s*<!-- lockedroom: a checked text -->"
)
SEARCHED_SIZE = 16 << 10


class Exclusions:
    def __init__(self, globs: Sequence[str], include_secrets: bool) -> None:
        self._spec = compile_globs(globs, "--exclude") if globs else None
        self._include_secrets = include_secrets
        self.matched_globs: set[int | None] = set()

    def reason(self, folder: str, name: str, is_folder: bool) -> str | None:
        """Return why `name`, in the case's `folder`, is left out, or None if it is kept."""
        # Manifests are excluded at any depth, since a folder of cases holds their answer keys.
        if MANIFEST_NAME in name and _MANIFEST_OR_BACKUP.fullmatch(name):
            return EXCLUDED
        if self._spec:
            path = f"{folder}{name}/" if is_folder else folder + name
            match = self._spec.check_file(nfc(path))
            self.matched_globs.add(match.index)
            if match.include:
                return EXCLUDED
        lower = name.lower()
        is_suspect = lower.startswith(_SUSPECT_STARTS) or lower.endswith(_SUSPECT_ENDS)
        if is_suspect and _SECRET_NAME.match(name) and not lower.endswith(_TEMPLATE_ENDS):
            return None if self._include_secrets else SECRET
        return None

    def reason_in_content(self, path: str, *, thorough: bool) -> str | None:
        """Return why the file is left out for its content (a secret or a trace), or None.

        Opening every file of a large case would take too long, so unless `thorough` is set, only
        files with likely names are opened.
        """
        is_likely = path.endswith(_ALWAYS_OPENED_ENDS) or "/id_" in path[-40:]
        if self._include_secrets or not (thorough or is_likely):
            return None
        # Without its NULs, a key that was saved as UTF-16 reads like any other.
        start = _read_head(path).replace(b"\0", b"")
        if _TRACE_START.match(start):
            return TRACE
        # Service-account files keep their key in a JSON string.
        has_key = b"PRIVATE KEY" in start and _PRIVATE_KEY.search(start.replace(b"\\n", b"\n"))
        has_token = (
            "/.git/" in path and path.endswith("config") and _REMOTE_WITH_TOKEN.search(start)
        )
        return SECRET if has_key or has_token else None


def compile_globs(globs: Sequence[str], flag: str) -> "GitIgnoreSpec":
    """Compile a flag's patterns, which match paths in NFC. Raises InputError."""
    from pathspec import GitIgnoreSpec

    try:
        patterns = [nfc(re.sub(r"^\./", "/", glob)) for glob in globs]
        return GitIgnoreSpec.from_lines(patterns, backend="simple")
    except (ValueError, re.error) as error:
        raise InputError(f"Cannot use that {flag}: {error}. Write it as in .gitignore.") from None


def is_trace(path: str) -> bool:
    return _TRACE_START.match(_read_head(path)) is not None


def _read_head(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(SEARCHED_SIZE)
    except OSError:
        return b""


def nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)
