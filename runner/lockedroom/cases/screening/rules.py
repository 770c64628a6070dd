"""Finding secret values in bytes, with the patterns of detect-secrets and those in rules.toml."""

import math
import pkgutil
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import re2

Span = tuple[int, int]

PLACEHOLDER = b"WITHHELD_SECRET_"

# The plugins of detect-secrets whose patterns match a token and nothing around it, each with
# what must come before the token. Nothing else of theirs is used: they can also call a provider.
_PLUGINS = {
    "discord.DiscordBotTokenDetector": r"\b",
    "github_token.GitHubTokenDetector": "",
    "gitlab_token.GitLabTokenDetector": "",
    "mailchimp.MailchimpDetector": r"\b",
    "openai.OpenAIDetector": "",
    "pypi_token.PypiTokenDetector": "",
    "sendgrid.SendGridDetector": "",
    "slack.SlackDetector": "",
    "square_oauth.SquareOAuthDetector": "",
    "stripe.StripeDetector": "",
}
_LENGTH_LIMIT = re.compile(r"(?<=,)\d+(?=})|\(\?!\\w\)$")
# In bits for each character. A stand-in such as ghp_xxxx has less.
_MIN_ENTROPY = 3
_KEY_LINE = re.compile(rb"(?<!\\)[A-Za-z0-9+/=]{16,}")
_FULL_KEY_LINE = 40
_LINE = re.compile(rb"[^\r\n]+")
_WORD = re.compile(rb"[A-Z]?[a-z]+|[A-Z]+|\d+")
_LETTER_BESIDE_DIGIT = re.compile(rb"[A-Za-z](?=\d)|\d(?=[A-Za-z])")


@dataclass(frozen=True)
class Rule:
    #: The first of its groups that matches is the value.
    regex: str
    #: What the value must be: not an obvious stand-in, random, the body of a key, or anything.
    value: Literal["token", "random", "key", "any"] = "token"
    #: The rule holds only in files whose path has this pattern.
    path: str = ""
    #: A match that has this pattern is no secret.
    unless: str = ""
    #: The rule is too loose for binary files and commit messages, which are withheld whole.
    is_guess: bool = False


def find_secrets(data: bytes, name: str, *, guess: bool, values: Iterable[bytes]) -> Iterator[Span]:
    """Yield where the secrets in the file `name` are. No span holds a line break.

    `values` are known to be secret. With `guess`, so is a random string that is called one.
    """
    rules, all_at_once = _load()
    for index in all_at_once.Match(data) or ():
        rule = rules[index]
        if (guess or not rule.is_guess) and re.search(rule.path, name):
            yield from _apply(rule, data)
    for value in values:
        if value in data:
            yield from (match.span() for match in re.finditer(re.escape(value), data))


def _apply(rule: Rule, data: bytes) -> Iterator[Span]:
    for match in _compile(rule.regex).finditer(data):
        if rule.unless and _compile(rule.unless).search(match.group()):
            continue
        span = match.span(next(number for number, text in enumerate(match.groups(), 1) if text))
        if _is_secret(data[slice(*span)], rule):
            lines = _KEY_LINE if rule.value == "key" else _LINE
            yield from (line.span() for line in lines.finditer(data, *span))


def _is_secret(value: bytes, rule: Rule) -> bool:
    if rule.value == "key":
        # Code that only names a key's first and last lines has no such line between them.
        return any(len(line) >= _FULL_KEY_LINE for line in _KEY_LINE.findall(value))
    if PLACEHOLDER in value:
        return False
    if rule.value == "any":
        return True
    if b"EXAMPLE" in value or _entropy(value) < _MIN_ENTROPY:
        return False
    return rule.value == "token" or _is_random(value)


def _is_random(value: bytes) -> bool:
    """Unlike a name in code, a random string mixes letters with digits, or has no long words."""
    if len(_LETTER_BESIDE_DIGIT.findall(value)) >= 4:
        return True
    words = _WORD.findall(value)
    has_letters = not all(word.isdigit() for word in words)
    return has_letters and sum(map(len, words)) < 2.5 * len(words)


def _entropy(text: bytes) -> float:
    shares = (count / len(text) for count in Counter(text).values())
    return -sum(share * math.log2(share) for share in shares)


@cache
def _load() -> tuple[list[Rule], Any]:
    """Return the rules, and a set that tries them all in one pass."""
    own = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    rules = [*_rules_of_plugins(), *(Rule(**fields) for fields in own.values())]
    all_at_once = re2.Set.SearchSet(_options(64 << 20))
    for rule in rules:
        all_at_once.Add(rule.regex.encode())
    all_at_once.Compile()
    return rules, all_at_once


def _rules_of_plugins() -> Iterator[Rule]:
    for plugin, before in _PLUGINS.items():
        for pattern in pkgutil.resolve_name(f"detect_secrets.plugins.{plugin}").denylist:
            flags = "i" if pattern.flags & re.IGNORECASE else ""
            # Many tokens have grown longer than their patterns. RE2 also cannot look ahead.
            token = _LENGTH_LIMIT.sub("", pattern.pattern)
            yield Rule(rf"{before}((?{flags}:{token})[\w-]*)")


@cache
def _compile(pattern: str) -> Any:
    return re2.compile(pattern.encode(), _options(8 << 20))


def _options(memory: int) -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.max_mem = memory
    options.log_errors = False
    return options
