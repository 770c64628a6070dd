"""A scripted reviewer. Its question `Word?` is answered by the line `Word: ...` of any file."""

import re

from tests.support.scripted import bash, call, tool_result

SEARCH = "grep -rsI : /case-files /case-text; find /case-files -type f >&2"


def questions_in(request):
    return {
        int(number): text
        for number, text in re.findall(r"(?m)^(\d+)\. (.*)$", request["messages"][1]["content"])
    }


def first_result(request):
    return next((tool_result(m) for m in request["messages"] if m["role"] == "tool"), None)


def entry(number, text, source=None, quote=None, **more):
    evidence = [{"source": source, "quote": quote}] if source else []
    return {"question": number, "answer": text, "evidence": evidence, **more}


def not_found(number, term="zebra", **more):
    return entry(number, None, searches=[{"terms": [term]}], **more)


def submit(*entries):
    return call("submit_verdict", answers=list(entries))


def reviewer(request):
    """Two steps a row."""
    if (result := first_result(request)) is None:
        return bash(SEARCH)
    entries = []
    for number, question in questions_in(request).items():
        word = question.rstrip("?")
        line = re.search(rf"(?m)^(/case-[^:]+): *({re.escape(word)}: (.*))$", result["stdout"])
        entries.append(
            entry(number, line[3], line[1], line[2]) if line else not_found(number, word)
        )
    return submit(*entries)
