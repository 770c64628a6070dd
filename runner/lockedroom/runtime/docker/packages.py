"""Parsing the `KIND:NAME` specs of `--with`.

A spec is a name and a version. An option, a path or a URL is never one.
"""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from lockedroom.common import bundled
from lockedroom.common.errors import InputError
from lockedroom.runtime.docker.credentials import redact

#: On an image that was built here, says what it adds.
PACKAGES_LABEL = "lockedroom.packages"

# To apt, a final "-" means "remove".
_APT = re.compile(r"[a-z0-9][a-z0-9+.-]+(=[0-9][A-Za-z0-9.+:~-]*)?(?<!-)")
_NPM = re.compile(r"(@[a-z0-9][\w.-]*/)?[A-Za-z0-9][\w.-]*(@([~^]|[<>]=?)?\w[\w.+-]*)?", re.ASCII)
# pip and npm take a name that ends like this for a file.
_ARCHIVE = re.compile(r"\.(whl|zip|tgz|tar|tar\.\w+)(\[.*)?$", re.IGNORECASE)


class Package(NamedTuple):
    kind: str
    #: The name and version, as the installer takes them.
    requirement: str

    def __str__(self) -> str:
        return f"{self.kind}:{self.requirement}"


def parse_packages(specs: Iterable[str]) -> tuple[Package, ...]:
    """Return the packages sorted and without repeats. Raises InputError for a bad spec."""
    return tuple(sorted({_parse(spec) for spec in specs}))


def _parse(spec: str) -> Package:
    kind, _, text = spec.partition(":")
    if kind not in _KINDS:
        reason = "start it with apt:, pip: or npm:, as in pip:pandas"
    else:
        normalise, examples = _KINDS[kind]
        if text.isascii() and text.isprintable() and (requirement := normalise(text)):
            return Package(kind, requirement)
        reason = f"give one package's name, with or without a version, as in {examples}"
    raise InputError(f"--with cannot be {redact(spec)!r}: {reason}.")


def _apt(text: str) -> str | None:
    return text if _APT.fullmatch(text) else None


def _npm(text: str) -> str | None:
    return text if _NPM.fullmatch(text) and not _ARCHIVE.search(text) else None


def _pip(text: str) -> str | None:
    from packaging.requirements import InvalidRequirement, Requirement
    from packaging.utils import canonicalize_name

    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        return None
    if requirement.url or requirement.marker or _ARCHIVE.search(text):
        return None
    requirement.name = canonicalize_name(requirement.name)
    # The "===" operator takes any text, a path included.
    return str(requirement) if re.fullmatch(r"[\w.,*+!<>=~\[\]-]+", str(requirement)) else None


_KINDS: dict[str, tuple[Callable[[str], str | None], str]] = {
    "apt": (_apt, "apt:jq or apt:jq=1.6-2.1"),
    "pip": (_pip, "pip:pandas, pip:pandas==2.2 or pip:pandas[excel]"),
    "npm": (_npm, "npm:prettier, npm:prettier@3 or npm:@scope/name"),
}


def installer_source() -> str:
    return (bundled.SANDBOX / "install_packages.py").read_text()
