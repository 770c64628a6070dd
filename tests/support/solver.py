"""Solving a generated case from its files alone. It shares no code with the generator."""

import re

CODE = r"\b[A-Z]{2}-\d{7}\b"
WITHDRAWN = re.compile("mistake|error|withdrawn")


def solve(texts):
    """Every suspect whom the clue leads to, with the files on the way."""
    ties = {}
    for path, text in texts.items():
        for line in text.splitlines():
            codes = re.findall(CODE, line)
            if len(codes) == 2 and not WITHDRAWN.search(line):
                ties.setdefault(codes[0], []).append((codes[1], path))
                ties.setdefault(codes[1], []).append((codes[0], path))
    (clue,) = re.findall(CODE, texts["evidence/weapon.md"])
    reached, pending = {clue: ["evidence/weapon.md"]}, [clue]
    while pending:
        code = pending.pop()
        for other, path in ties.get(code, ()):
            if other not in reached:
                reached[other] = [*reached[code], path]
                pending.append(other)
    return {
        text.splitlines()[0].removeprefix("# "): [*reached[code], path]
        for path, text in texts.items()
        if path.startswith("suspects/")
        for code in re.findall(CODE, text)
        if code in reached
    }
