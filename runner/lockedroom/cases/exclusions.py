"""Which files stay out of a case."""

import fnmatch
import re
import unicodedata
from collections.abc import Sequence

from pathspec import GitIgnoreSpec

from lockedroom.errors import InputError

EXCLUDED = "excluded"
SECRET = "likely secret"

_SECRET_NAMES = (
    *(".env", ".env.*", "*.env", ".envrc"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_ecdsa_sk", "id_ed25519_sk"),
    *("*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx", "*.tfstate", "*.tfstate.backup"),
    *(".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", ".htpasswd"),
    *("credentials.json", ".ssh", ".gnupg", ".aws", ".kube"),
)
_SECRET_NAME = re.compile("|".join(map(fnmatch.translate, _SECRET_NAMES)), re.IGNORECASE)
# Every name above starts or ends like this. Most names do not, and skip the slower pattern.
_SUSPECT_STARTS = (".", "_", "id_", "credentials")
_SUSPECT_ENDS = tuple(name[1:] for name in _SECRET_NAMES if name.startswith("*"))
_TEMPLATE_ENDS = (".example", ".sample", ".template", ".dist")
_KEY_ENDS = (".pem", ".key", ".p8", ".asc")
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----\s+[A-Za-z0-9+/]")
KEY_SEARCH_SIZE = 16 << 10


class Exclusions:
    def __init__(self, globs: Sequence[str], include_secrets: bool) -> None:
        try:
            patterns = [_composed(re.sub(r"^\./", "/", glob)) for glob in globs]
            self._spec = GitIgnoreSpec.from_lines(patterns) if globs else None
        except (ValueError, re.error) as error:
            raise InputError(
                f"Cannot use that --exclude: {error}. Write it as in .gitignore."
            ) from None
        self._include_secrets = include_secrets

    def reason(self, folder: str, name: str, path: str, is_folder: bool) -> str | None:
        """Why `name`, in the case's `folder` and at `path` on this machine, is left out."""
        if self._spec and self._spec.match_file(_composed(folder + name + "/" * is_folder)):
            return EXCLUDED
        if self._include_secrets:
            return None
        lower = name.lower()
        is_suspect = lower.startswith(_SUSPECT_STARTS) or lower.endswith(_SUSPECT_ENDS)
        if is_suspect and _SECRET_NAME.match(name) and not lower.endswith(_TEMPLATE_ENDS):
            return SECRET
        if lower.endswith(_KEY_ENDS) and self.holds_private_key(path):
            return SECRET
        return None

    def holds_private_key(self, path: str) -> bool:
        if self._include_secrets:
            return False
        try:
            with open(path, "rb") as file:
                start = file.read(KEY_SEARCH_SIZE)
        except OSError:
            return False
        # Service-account files keep their key in a JSON string.
        return b"PRIVATE KEY" in start and bool(_PRIVATE_KEY.search(start.replace(b"\\n", b"\n")))


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
