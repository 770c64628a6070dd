"""Classifying how an emulator's result differs from the real shell's.

Each normalizer for cosmetic differences applies only to commands that are known to need it.
"""

import itertools
import operator
import re
from collections.abc import Callable
from functools import partial
from typing import Literal

from lockedroom.compare.syntax import invocations, statements
from lockedroom.runtime import CommandResult

Kind = Literal["silent", "loud", "unstable", "cosmetic", "same"]
Lines = list[str]

_LONG_LISTING = re.compile(
    r"(?P<mode>[-dl][-rwxsStT]{9})[.+@]? +(?:\d+ +\S+ +(?:\S+ +)?)?(?P<size>\d\S*) +"
    r"(?:[A-Z][a-z]{2} +\d+ +[\d:]{4,5}|\d{4}-\d\d-\d\d \d\d:\d\d) (?P<name>.*)"
)
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?( [+-]\d{4}|Z)?")
_ERROR_MESSAGE = re.compile(
    r"[\w./-]+: .*(not found|invalid|unrecognized|unknown|unsupported|error)", re.I
)
_FIND_ACTION = re.compile(r"-(print[0f]?|ls|exec(dir)?)")
# The output of these commands does not affect whether line order matters.
_INCIDENTAL = {"cd", "echo", "printf", "export", "pwd", "true", ":"}


def agree(one: CommandResult, other: CommandResult) -> bool:
    return (one.exit_code, one.timed_out, one.stdout) == (
        other.exit_code,
        other.timed_out,
        other.stdout,
    )


def classify(command: str, real: CommandResult, emulated: CommandResult) -> tuple[Kind, str]:
    """Return the kind of difference, and a short description of it."""
    if agree(real, emulated):
        return ("silent", "too long to compare whole") if real.truncated else ("same", "")
    same_status = (real.exit_code, real.timed_out) == (emulated.exit_code, emulated.timed_out)
    if (
        same_status
        and not real.truncated
        and (noise := _cosmetic_difference(command, real.stdout, emulated.stdout))
    ):
        return "cosmetic", noise
    status = [] if same_status else [f"status {emulated.exit_code}, not {real.exit_code}"]
    lost = "no output" if not emulated.stdout else "other output"
    if real.stdout != emulated.stdout and _without_dots(real.stdout) == _without_dots(
        emulated.stdout
    ):
        lost = "paths differ in their leading ./" if "./" in real.stdout else "another order"
    detail = "; ".join(([lost] if real.stdout != emulated.stdout else []) + status)
    return "loud" if _warns(command, real, emulated) else "silent", detail


def _without_dots(text: str) -> Lines:
    return sorted(line.removeprefix("./") for line in text.split("\n"))


def _warns(command: str, real: CommandResult, emulated: CommandResult) -> bool:
    """Return whether the emulator gave any sign that its result is wrong.

    An error that the real shell also prints does not count.
    """
    if emulated.notes and not real.notes:
        return True
    if len(emulated.stderr.strip().splitlines()) > len(real.stderr.strip().splitlines()):
        return True
    if emulated.stderr.strip() and real.stdout == emulated.stdout:
        return True
    errors = _new_errors(command, real.stderr, emulated.stderr)
    if errors and emulated.exit_code not in (0, real.exit_code):
        return True
    if re.search(r"2>&1|\|&", command):
        real_content, real_errors = _content_and_errors(command, real.stdout)
        content, its_errors = _content_and_errors(command, emulated.stdout)
        merged = _new_errors(command, real_errors, its_errors)
        if (its_errors and content == real_content) or (merged and emulated.exit_code):
            return True
        errors += merged
    return any(map(_ERROR_MESSAGE.match, errors))


def _content_and_errors(command: str, merged: str) -> tuple[Lines, str]:
    error_prefixes = ("bash: ", "error: ", *(f"{name}: " for name, *_ in invocations(command)))
    lines = merged.splitlines()
    errors = "\n".join(line for line in lines if line.lower().startswith(error_prefixes))
    return [line for line in lines if not line.lower().startswith(error_prefixes)], errors


def _new_errors(command: str, real: str, emulated: str) -> Lines:
    """Return the error lines that only the emulator printed.

    Shells word errors differently, so two about the same program and operand count as the same.
    """

    def words(text: str) -> frozenset[str]:
        return frozenset(re.findall(r"[\w./-]+", text))

    own_words, known = words(command), set(real.splitlines())
    subjects = {subject for line in known if len(subject := words(line) & own_words) > 1}
    return [
        line
        for line in emulated.splitlines()
        if line.strip() and line not in known and words(line) & own_words not in subjects
    ]


def _cosmetic_difference(command: str, real: str, emulated: str) -> str | None:
    """Name the fewest normalizers that remove the whole difference, or return None."""
    normalizers = _normalizers(command)
    for count in range(1, len(normalizers) + 1):
        for names in itertools.combinations(normalizers, count):
            one, other = real.split("\n"), emulated.split("\n")
            for name in names:
                one, other = normalizers[name](one), normalizers[name](other)
            if one == other:
                return ", ".join(names)
    return None


def _normalizers(command: str) -> dict[str, Callable[[Lines], Lines]]:
    calls = invocations(command)
    uses = partial(_uses, calls)
    normalizers: dict[str, Callable[[Lines], Lines]] = {}
    if uses("wc"):
        normalizers["padding"] = lambda lines: [
            _unpad(r"^( *\d+\b){1,5} *", line) for line in lines
        ]
    elif uses("uniq", r"-\w*c\w*|--count") or uses("nl") or uses("cat", r"-\w*[nb]\w*"):
        normalizers["padding"] = lambda lines: [_unpad(r"^ *\d+", line) for line in lines]
    if uses("ls", r"-\w*l\w*") or uses("stat"):
        only_stat = all(name == "stat" for name, *_ in calls)
        normalizers["owners and times"] = lambda lines: _without_owners_and_times(lines, only_stat)
    parts = [(text, invocations(text)) for text in statements(command)]
    unordered = [_order_is_unspecified(*part) for part in parts]
    incidental = [all(name in _INCIDENTAL for name, *_ in its_calls) for _, its_calls in parts]
    if any(unordered) and all(map(operator.or_, unordered, incidental)):
        normalizers["order"] = sorted
    return normalizers


def _order_is_unspecified(statement: str, calls: list[list[str]]) -> bool:
    uses = partial(_uses, calls)
    is_unordered = (
        any(map(uses, ("find", "rg", "du", "ls", "env", "printenv")))
        or uses("grep", r"-\w*[rR]\w*|--recursive")
        or re.search(r"for *\(\w+ in \w+\)|\$\{!\w+\[@\]\}", statement)
    )
    order_was_asked = (
        any(map(uses, ("sort", "tac")))
        or uses("ls", r"-\w*[tSrXv]\w*|--sort.*|--reverse|--group-directories-first")
        or uses("rg", r"--sortr?.*")
        or uses("find", "-depth")
        or re.search(r"asorti?\b|sorted_in", statement)
        # With two actions, the order says which output belongs to which file.
        or any(c[0] == "find" and len([*filter(_FIND_ACTION.fullmatch, c)]) > 1 for c in calls)
    )
    return bool(is_unordered and not order_was_asked)


def _uses(calls: list[list[str]], program: str, flag: str = "") -> bool:
    return any(
        name == program and (not flag or any(re.fullmatch(flag, word) for word in words))
        for name, *words in calls
    )


def _unpad(numbers: str, line: str) -> str:
    return re.sub(numbers, lambda found: " ".join(found[0].split()) + " ", line)


def _without_owners_and_times(lines: Lines, only_stat: bool) -> Lines:
    """Strip the details of `ls -l` and `stat` output that depend on the file system.

    These are owners, times, link counts, block totals and the sizes of folders.
    """
    kept = []
    for line in lines:
        if entry := _LONG_LISTING.fullmatch(line):
            size = "" if entry["mode"].startswith("d") else entry["size"]
            kept.append(f"{entry['mode']} {size} {entry['name']}")
        elif not re.fullmatch(r"total \d\S*", line):
            is_stats = only_stat or line.lstrip().startswith(
                ("Access:", "Modify:", "Change:", "Birth:")
            )
            kept.append(_TIMESTAMP.sub("", line) if is_stats else line)
    return kept
