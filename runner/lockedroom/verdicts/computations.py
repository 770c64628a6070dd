"""Checking a command's output by running it again.

The output must be the same, and must come from the case's files. Control runs tell the second: on
the same files emptied, on files that hold what the command searches for, and with the command's own
numbers changed.
"""

import itertools
import re
import time
from collections.abc import Callable

from lockedroom.common.jsonish import dumps
from lockedroom.common.settings import CASE_FILES
from lockedroom.common.text import shorten, well_formed
from lockedroom.records.findings import Computation
from lockedroom.verdicts.clean_shell import CleanShell, Trial
from lockedroom.verdicts.encoded_files import not_read_as_text

MAX_COMPUTATIONS = 10
MAX_SECONDS = 300
MAX_LENGTH = 10_000
MAX_STAND_INS = 1000

_NUMBER = r"\d+(?:[.,]\d+)*"
_TOKEN = re.compile(rf"{_NUMBER}|[^\W\d]+")
_WORD = re.compile(r"\w+(?:(?<=\d)[.,]\d\w*)*")
_NOTHING_FOUND = re.compile(r"\s*|(?:.*(?<![\d.,])0(?![\d.,]).*\n?)+")
_MAY_INVENT = re.compile(r"\b(echo|printf?|expr|bc|seq|yes)\b|(?<!2)>\s*/dev/null|<<")


#: Checks one computation within that many seconds.
Recompute = Callable[[str, str, float], Computation]


class _Refused(Exception):
    """Holds the reason, worded for the model."""


def check_computations(
    claims: list[tuple[str, str]], recompute: Recompute, seconds: float
) -> list[Computation]:
    deadline = time.monotonic() + min(seconds, MAX_SECONDS)
    checked = []
    for command, output in claims[:MAX_COMPUTATIONS]:
        if max(len(command), len(output)) > MAX_LENGTH:
            reason = f"A command and its output may each have {MAX_LENGTH:,} characters."
        elif not command.strip() or "\0" in command:
            reason = "The command is empty, or is not text."
        else:
            checked.append(recompute(command, output, deadline - time.monotonic()))
            continue
        checked.append(Computation(command=command, output=output, reason=reason))
    return checked


def run_again(
    shell: CleanShell, command: str, output: str, timeout: float, seconds: float
) -> Computation:
    """Check a shell command. Each run has `timeout`, and all together have `seconds`."""
    computation = Computation(command=command, output=output)
    try:
        _Experiment(shell, computation, timeout, time.monotonic() + seconds).conclude()
    except _Refused as reason:
        computation.status, computation.reason = "unsupported", str(reason)
    except OSError as error:
        computation.reason = f"Its control run could not be set up: {error.strerror}."
    return computation


class _Experiment:
    def __init__(
        self, shell: CleanShell, claim: Computation, timeout: float, deadline: float
    ) -> None:
        self._shell, self._claim = shell, claim
        self._command, self._output = claim.command, _plain(claim.output)
        self._timeout, self._deadline = timeout, deadline

    def conclude(self) -> None:
        claim, trial = self._claim, self._shell.run(self._command, self._time_left())
        reads = trial.reads
        if reads:
            claim.files_read = reads.files() or reads.folders()
        self._require_same(trial)
        self._require_text_was_read(trial)
        again = self._shell.run(self._command, self._time_left()).result
        if again.timed_out or _plain(again.stdout) != self._output:
            raise _Refused("Its output changes from run to run. Make it print the same each time.")
        if reads is None:
            names = itertools.islice(self._shell.case.paths(), MAX_STAND_INS)
            paths = [f"{CASE_FILES}/{name}" for name in names]
        else:
            paths = reads.file_paths
        if (reads is None or reads.paths) and self._depends_on(paths, trial):
            self._note_what_is_spelled_out()
            claim.status, claim.reason = "reproduced", self._caveat(trial)
        elif claim.files_read:
            raise _Refused(
                "It prints the same without the files, so the output does not come from them. "
                "To show an absence, give `searches`."
            )
        elif set(_tokens(self._output)) <= set(_TOKEN.findall(self._command)):
            raise _Refused("It reads no file of the case, and only prints what it was given.")
        else:
            claim.status = "calculated"
            claim.spelled_out = [
                t for t in _tokens(self._output) if t in _TOKEN.findall(self._command)
            ]

    def _require_same(self, trial: Trial) -> None:
        result = trial.result
        errors = (
            f" Its errors: {dumps(shorten(result.stderr, 500))}" if result.stderr.strip() else ""
        )
        if result.notes:
            raise _Refused(" ".join(result.notes))
        if result.truncated or _plain(result.stdout) != self._output:
            raise _Refused(
                f"In a clean sandbox, starting in {CASE_FILES} with none of your files or "
                f"variables, it prints {dumps(shorten(_plain(result.stdout), 2000))}.{errors}"
            )
        # A file that could not be searched would pass for one with no matches.
        if errors and (result.exit_code or _NOTHING_FOUND.fullmatch(self._output)):
            raise _Refused(f"It failed.{errors}")

    def _require_text_was_read(self, trial: Trial) -> None:
        if _NOTHING_FOUND.fullmatch(self._output) and (
            name := next(not_read_as_text(self._shell.case, self._command, trial.reads), None)
        ):
            raise _Refused(
                f"It finds nothing, but did not read {dumps(shorten(name, 200))} as text. "
                "To show an absence, give `searches`."
            )

    def _depends_on(self, paths: list[str], real: Trial) -> bool:
        """Whether other files would give another output."""
        if self._differs(self._shell.run_on_stand_ins(self._command, self._time_left(), paths)):
            return True
        # An absence looks the same in empty files, and not in files that hold what was sought.
        sought = "\n".join(
            [self._command, *re.findall(r"[^'\"]+", self._command), *self._command.split()]
        )
        seeded = f"{sought}\n".encode()
        if self._differs(
            self._shell.run_on_stand_ins(self._command, self._time_left(), paths, seeded)
        ):
            return True
        # Those may not match a regular expression, so a plain search is taken at its word.
        is_plain_search = not _MAY_INVENT.search(self._command)
        return bool(real.reads and is_plain_search and _NOTHING_FOUND.fullmatch(self._output))

    def _differs(self, control: Trial) -> bool:
        if control.result.timed_out:
            raise _Refused("Its control run, without the files, did not end in time.")
        return _plain(control.result.stdout) != self._output

    def _note_what_is_spelled_out(self) -> None:
        """Change each part of the output that the command holds. If it follows, it was copied."""
        tokens = _tokens(self._output)
        altered = {key: _altered(key) for key in map(_as_value, tokens)}
        found: set[str] = set()
        in_paths = set(_TOKEN.findall(" ".join(self._claim.files_read)))
        words = set(_WORD.findall(self._output))

        def alter(token: re.Match[str]) -> str:
            key = _as_value(token[0])
            found.add(key)
            return altered.get(key, token[0])

        def alter_word(word: re.Match[str]) -> str:
            neighbours = word.string[max(word.start() - 1, 0) : word.end() + 1]
            is_path = word[0] in in_paths and re.search("[/.]", neighbours)
            # The 3 of python3 must stay, and those of a printed USD3 or 3f9a1bc must not.
            if is_path or not (_TOKEN.fullmatch(word[0]) or word[0] in words):
                return word[0]
            return _TOKEN.sub(alter, word[0])

        # Escapes and variables, such as \n and $2, are passed over whole.
        command = re.sub(rf"\\[nt]|\$(?!\d\d\d)\w+|{_WORD.pattern}", alter_word, self._command)
        if command == self._command:
            return
        printed = _as_values(self._shell.run(command, self._time_left()).result.stdout)
        before = _as_values(self._output)
        followed = {k for k, new in altered.items() if new in printed and new not in before} & found
        spelled = [t for t in tokens if _as_value(t) in followed]
        if len(spelled) == len(tokens):
            raise _Refused("The command spells out its own output. Compute it from the files.")
        self._claim.spelled_out = spelled

    def _caveat(self, trial: Trial) -> str | None:
        if trial.reads is None:
            return "Which files it read is not known here."
        if not trial.reads.is_whole:
            return "It read more files than are listed."
        if self._shell.case.has_other_readers:
            return "Files that other programs opened meanwhile may be listed too."
        return None

    def _time_left(self) -> float:
        left = min(self._timeout, self._deadline - time.monotonic())
        if left <= 0:
            raise _Refused(
                "The time for checking computations ran out. Use fewer, or quicker ones."
            )
        return left


def _plain(output: str) -> str:
    return well_formed(output).replace("\r\n", "\n").strip()


def _tokens(output: str) -> list[str]:
    """Return the output's numbers or, if it has none, its words."""
    return list(dict.fromkeys(re.findall(_NUMBER, output) or _TOKEN.findall(output)))


def _as_value(token: str) -> str:
    """Drop what formatting adds to a number, so that 1,500.50 is 1500.5."""
    if not re.fullmatch(r"(?:\d+|\d{1,3}(?:,\d{3})+)(?:\.\d+)?", token):
        return token
    return (token.rstrip("0").rstrip(".") if "." in token else token).replace(",", "")


def _as_values(text: str) -> str:
    return re.sub(_NUMBER, lambda number: _as_value(number[0]), text)


def _altered(token: str) -> str:
    # 0 and 1 are everywhere in arithmetic, which the letter breaks.
    if token in ("0", "1"):
        return "7q"
    # A long number keeps its length, so that it is rounded as before.
    if len(token) > 3 and token[0].isdigit():
        return ("8" if token[0] == "7" else "7") + token[1:]
    return f"{token}7"
