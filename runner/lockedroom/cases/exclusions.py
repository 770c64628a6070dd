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
IGNORED = "ignored by git"

_SECRET_NAMES = (
    *(".env", ".env[ .~_-]*", "*.env", ".envrc"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_ecdsa_sk", "id_ed25519_sk"),
    *("*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx", "*.tfstate", "*.tfstate.backup"),
    *(".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", ".htpasswd"),
    *("credentials.json", "secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml"),
    *("master.key", ".ssh", ".gnupg", ".aws", ".kube", ".docker"),
    *(".dev.vars", ".dev.vars.*", "*.tfvars", "*.tfvars.json", ".mcp.json", "client_secret*.json"),
)
_SECRET_NAME = re.compile("|".join(map(fnmatch.translate, _SECRET_NAMES)), re.IGNORECASE)
# Every name above starts or ends like this. Most names do not, and skip the slower pattern.
_SUSPECT_STARTS = (".", "_", "id_", "credentials", "secrets", "master", "client_secret")
_SUSPECT_ENDS = tuple(name[1:] for name in _SECRET_NAMES if name.startswith("*"))
_TEMPLATE_ENDS = (".example", ".sample", ".template", ".dist")
_MANIFEST_OR_BACKUP = re.compile(rf"[.#]?{re.escape(MANIFEST_NAME)}([~#.].*)?")
# A trace, or the report of one that checked a text.
TRACE_START = re.compile(
    rb'\{"event": "start", "time": [\d.]+, "format": \d+, "lockedroom"'
    rb"|(?i:<!doctype html>)\s*<!-- lockedroom: a checked text -->"
)


class Exclusions:
    """The rules that go by a path alone. `screening` looks inside the files."""

    def __init__(self, globs: Sequence[str], include_secrets: bool) -> None:
        #: The paths that git ignores, where those are left out.
        self.ignored: set[str] = set()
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
        if not self._include_secrets and has_secret_name(name):
            return SECRET
        return IGNORED if self.ignored and folder + name in self.ignored else None

    def covers(self, path: str) -> bool:
        """Whether the file at `path`, or a folder above it, is excluded or has a secret's name."""
        folder = ""
        for name in path.split("/"):
            if self.reason(folder, name, folder + name != path) in (EXCLUDED, SECRET):
                return True
            folder += f"{name}/"
        return False


def has_secret_name(name: str) -> bool:
    lower = name.lower()
    is_suspect = lower.startswith(_SUSPECT_STARTS) or lower.endswith(_SUSPECT_ENDS)
    return is_suspect and bool(_SECRET_NAME.match(name)) and not lower.endswith(_TEMPLATE_ENDS)


def compile_globs(globs: Sequence[str], flag: str) -> "GitIgnoreSpec":
    """Compile a flag's patterns, which match paths in NFC. Raises InputError."""
    from pathspec import GitIgnoreSpec

    try:
        patterns = [nfc(re.sub(r"^\./", "/", glob)) for glob in globs]
        return GitIgnoreSpec.from_lines(patterns, backend="simple")
    except (ValueError, re.error) as error:
        raise InputError(f"Cannot use that {flag}: {error}. Write it as in .gitignore.") from None


def is_trace(path: str) -> bool:
    return TRACE_START.match(_read_head(path)) is not None


def _read_head(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(1024)
    except OSError:
        return b""


def nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)
