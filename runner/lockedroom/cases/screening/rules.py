"""Finding secret values in bytes, with the rules of gitleaks and a few of our own."""

import math
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import re2

Span = tuple[int, int]

RULE_FILES = [Path(__file__).with_name(name) for name in ("gitleaks.toml", "extra.toml")]
PLACEHOLDER = b"WITHHELD_SECRET_"

# Many rules start with this. It changes no secret that they find, and makes the search slow.
_OPTIONAL_PREFIX = r"[\w.-]{0,50}?"
# The generic rule also takes a bare `key` or `api`, which in data usually names an ordinary id.
_GENERIC = "generic-api-key"
_SECRET_WORD = re.compile(
    rb"(?i)secret|passw|token|cred|auth(?!or)|(api|access|private|master|signing|encryption).?key"
)
_KEY_LINE = re.compile(rb"(?<!\\)[A-Za-z0-9+/=]{16,}")
_FULL_KEY_LINE = 40
_LINE = re.compile(rb"[^\r\n]+")
_CONTEXT = 200


def find_secrets(data: bytes, name: str, *, guess: bool, values: Iterable[bytes]) -> Iterator[Span]:
    """Yield where the secrets in the file `name` are. No span holds a line break.

    `values` are known to be secret. With `guess`, so is a random string that is called one.
    """
    rules, all_at_once, _ = _load()
    matching = all_at_once.Match(data) or ()
    lower = data.lower() if matching else b""
    for index in matching:
        rule = rules[index]
        if rule["id"] == _GENERIC and not guess:
            continue
        if not any(keyword.encode() in lower for keyword in rule.get("keywords", [""])):
            continue
        if "path" not in rule or _matches([rule["path"]], _encode(name)):
            yield from _apply(rule, data, _encode(name))
    for value in values:
        if value in data:
            yield from (match.span() for match in re.finditer(re.escape(value), data))


def _apply(rule: dict[str, Any], data: bytes, name: bytes) -> Iterator[Span]:
    for match in _compile(rule["regex"]).finditer(data):
        if rule["id"] == "private-key":
            # Code that only names a key's first and last lines has no such line between them.
            lines = [line.span() for line in _KEY_LINE.finditer(data, *match.span())]
            if any(end - start >= _FULL_KEY_LINE for start, end in lines):
                yield from lines
            continue
        first = next((number for number, text in enumerate(match.groups(), 1) if text), 0)
        start, end = match.span(rule.get("secretGroup", first))
        secret = data[start:end]
        if PLACEHOLDER in secret or _entropy(secret) <= rule.get("entropy", -1):
            continue
        before = data[max(match.start() - _CONTEXT, 0) : match.start()].rpartition(b"\n")[2]
        # A rule such as "40 hex digits" holds only beside one of its keywords.
        nearby = (before + match.group()).decode("latin-1").lower()
        if not any(keyword in nearby for keyword in rule.get("keywords", [""])):
            continue
        label = re.split(rb"[^\w.-]", before)[-1]
        if rule["id"] == _GENERIC and not _SECRET_WORD.search(label + data[match.start() : start]):
            continue
        after = data[end : end + _CONTEXT].partition(b"\n")[0]
        texts = {
            "secret": secret,
            "match": label + match.group(),
            "line": before + data[match.start() : end] + after,
        }
        allowlists = [_load()[2], *rule.get("allowlists", ())]
        if not any(_allows(allowlist, texts, name) for allowlist in allowlists):
            yield from (line.span() for line in _LINE.finditer(data, start, end))


def _allows(allowlist: dict[str, Any], texts: dict[str, bytes], name: bytes) -> bool:
    checks = []
    if "regexes" in allowlist:
        checks.append(_matches(allowlist["regexes"], texts[allowlist.get("regexTarget", "secret")]))
    if "paths" in allowlist:
        checks.append(_matches(allowlist["paths"], name))
    if "stopwords" in allowlist:
        secret = texts["secret"].decode("latin-1").lower()
        checks.append(any(word in secret for word in allowlist["stopwords"]))
    return all(checks) if allowlist.get("condition") == "AND" else any(checks)


def _entropy(text: bytes) -> float:
    shares = (count / len(text) for count in Counter(text).values())
    return -sum(share * math.log2(share) for share in shares)


def _matches(patterns: list[str], text: bytes) -> bool:
    return any(_compile(pattern).search(text) for pattern in patterns)


def _encode(name: str) -> bytes:
    return name.encode(errors="replace")


@cache
def _load() -> tuple[list[dict[str, Any]], Any, dict[str, Any]]:
    """Return the rules, a set that tries them all in one pass, and the common allowlist."""
    gitleaks, extra = (tomllib.loads(path.read_text("utf-8")) for path in RULE_FILES)
    rules = [rule for rule in gitleaks["rules"] + extra["rules"] if "regex" in rule]
    all_at_once = re2.Set.SearchSet(_options(64 << 20))
    for rule in rules:
        rule["regex"] = rule["regex"].replace(_OPTIONAL_PREFIX, "")
        all_at_once.Add(rule["regex"].encode())
    all_at_once.Compile()
    # gitleaks skips pictures, documents and vendored code. An agent can read them, so we do not.
    del gitleaks["allowlist"]["paths"]
    return rules, all_at_once, gitleaks["allowlist"]


@cache
def _compile(pattern: str) -> Any:
    return re2.compile(pattern.encode(), _options(8 << 20))


def _options(memory: int) -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.max_mem = memory
    options.log_errors = False
    return options
