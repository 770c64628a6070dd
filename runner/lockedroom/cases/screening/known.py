"""The secret values that this process knows of."""

import os
import re
from collections.abc import Iterable

SHORTEST = 12
_SECRET_VARIABLE = re.compile(r"(?i)(?:key|token|secret|password|passwd)$")
_ASSIGNMENT = re.compile(
    rb"""(?i)(?:key|token|secret|passw)\w{0,20}["']?[ \t]*[=:][ \t]*["']?([^\s"',;]+)"""
)

_own: set[bytes] = set()
_withheld: set[bytes] = set()


def add_own_keys(keys: Iterable[str]) -> None:
    """Record the keys with which this process calls a provider."""
    _own.update(map(os.fsencode, keys))


def own_keys() -> list[bytes]:
    """Return those keys, and the ones in the environment. Files are searched for them."""
    values = (value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name))
    return sorted(_own.union(filter(_looks_random, (os.fsencode(v.strip()) for v in values))))


def add_withheld(values: Iterable[bytes]) -> None:
    _withheld.update(filter(_looks_random, values))


def add_assigned_in(text: bytes) -> None:
    """Record the values that a withheld file, such as a .env, assigns to secret names."""
    add_withheld(_ASSIGNMENT.findall(text))


def known_secrets() -> set[bytes]:
    return _withheld.union(own_keys())


def _looks_random(value: bytes) -> bool:
    """A word or a path may also stand in ordinary text, where masking it would do harm."""
    is_mixed = re.search(rb"\d", value) and re.search(rb"[A-Za-z]", value)
    is_location = value.startswith((b"/", b"./", b"~", b"$", b"http"))
    return len(value) >= SHORTEST and bool(is_mixed) and not is_location
