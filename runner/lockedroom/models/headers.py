"""Reading the headers that the user wants sent with every request."""

import os
import re
from collections.abc import Mapping

from lockedroom.common.errors import InputError

_NAME = re.compile(r"[a-z0-9_-]+")


def from_environment(list_variable: str, single: Mapping[str, str]) -> dict[str, str]:
    """Return the headers that the user set, with their names in lower case. Raises InputError.

    `list_variable` holds a `Name: value` on each line. `single` has a variable for each name.
    """
    found = [(variable, name, os.environ.get(variable, "")) for name, variable in single.items()]
    for line in filter(str.strip, os.environ.get(list_variable, "").splitlines()):
        name, colon, value = line.partition(":")
        found.append((list_variable, name.strip().lower() if colon else "", value))
    headers = {}
    for variable, name, value in found:
        if not (_NAME.fullmatch(name) and value.isascii() and value.strip().isprintable()):
            form = "a `Name: value` on each line" if variable == list_variable else "one value"
            raise InputError(f"{variable} must hold {form}, in plain ASCII.")
        if value.strip():
            headers[name] = value.strip()
    return headers
