"""Reading a setting's value as people write it. What is not recognised is left to pydantic."""

import os
import re

SIZE_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_TIME_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}


def to_bytes(value: object) -> object:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt]?)(?:i?b)?", value.strip().lower())
    if not match:
        raise ValueError("give a size such as 512m or 2g")
    return int(float(match[1]) * SIZE_UNITS[match[2]])


def to_seconds(value: object) -> object:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(\d*\.?\d+) ?([smh]?)", value.strip().lower())
    if not match:
        raise ValueError("give seconds, or a time such as 90s, 30m or 2h")
    return float(match[1]) * _TIME_UNITS[match[2]]


def to_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def to_variables(value: object) -> object:
    """Accept the flag's `NAME=VALUE` strings as well as a mapping."""
    if not isinstance(value, str | list | tuple):
        return value
    pairs = [str(each).partition("=") for each in ([value] if isinstance(value, str) else value)]
    if not all(equals for _, equals, _ in pairs):
        raise ValueError("write NAME=VALUE. Nothing is taken from this machine's environment")
    return {name: text for name, _, text in pairs}


def to_absolute(value: object) -> object:
    if isinstance(value, str | os.PathLike) and value:
        return os.path.abspath(os.path.expanduser(value))
    return value
