"""The page for one run."""

import fnmatch
import json
import re
from collections import defaultdict
from pathlib import PurePosixPath

from lockedroom.agent.outcome import Outcome
from lockedroom.jsonish import strings
from lockedroom.reports.html.page import render
from lockedroom.reports.steps import describe_call, describe_result
from lockedroom.reports.verdict import describe_usage, parse_verdict, summarise
from lockedroom.settings import CASE_FILES
from lockedroom.text import shorten
from lockedroom.traces.events import Answered, Responded, ShellOpened
from lockedroom.traces.trace import Trace


def trace_page(trace: Trace) -> str:
    outcome = Outcome.of(trace)
    calls = defaultdict(list)
    for event in trace.all(Answered):
        calls[event.step].append(event)
    shells = trace.all(ShellOpened)
    return render(
        "trace.html",
        start=trace.start,
        settings=trace.settings,
        outcome=outcome,
        summary=summarise(outcome),
        found=parse_verdict(outcome.verdict, trace.start.kind),
        raw_verdict=json.dumps(outcome.verdict, indent=2, ensure_ascii=False),
        turns=trace.all(Responded),
        calls=calls,
        named=named_files(trace),
        usage=describe_usage(outcome.usage),
        seconds=trace.seconds,
        shell=shells[-1].shell if shells else None,
        describe_call=describe_call,
        describe_result=describe_result,
        shorten=shorten,
    )


def named_files(trace: Trace) -> dict[str, bool]:
    """For each file of a small case, whether a call held its name or a pattern that matches it."""
    written = "\n".join(text for e in trace.all(Answered) if e.ran for text in strings(e.arguments))
    words = {
        word.removeprefix(CASE_FILES + "/").removeprefix("./")
        for word in re.findall(r"""[^\s;|&<>()'"]+""", written)
    }
    patterns = [word.split("/") for word in words if re.search(r"[*?]", word)]

    def is_named(path: str) -> bool:
        parts = path.split("/")
        endings = {"/".join(parts[n:]) for n in range(len(parts))}
        if endings & words or (" " in path and parts[-1] in written.replace("\\ ", " ")):
            return True
        return any(
            len(pattern) == len(parts) and all(map(fnmatch.fnmatchcase, parts, pattern))
            for pattern in patterns
        )

    touched = {name for event in trace.all(Answered) for name in event.result.touched}
    touched |= {name.partition(":")[0] for name in touched}
    return {
        path: is_named(path) or path in touched or PurePosixPath(path).stem in touched
        for path in trace.start.case.file_digests
    }
