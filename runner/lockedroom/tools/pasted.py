"""The `none` tool set: every file in the prompt, as a baseline."""

from lockedroom.cases import Case
from lockedroom.models import ContextOverflow
from lockedroom.settings import show_size
from lockedroom.text import as_text

# About four million tokens, which no model takes.
MAX_PASTED = 16 << 20


def paste(case: Case) -> str:
    """Raises ContextOverflow."""
    if case.identity.size > MAX_PASTED:
        raise ContextOverflow(
            f"The case is {show_size(case.identity.size)}, and does not fit in a prompt. "
            "Use --tools shell."
        )
    parts = ["There are no tools for reading. Every file is given here, in full."]
    for path in case.paths():
        with (case.root / path).open("rb") as file:
            text = as_text(file)
            parts.append(f"==> {path} <==\n{text.read() if text else '(a binary file)'}")
    return "\n\n".join(parts)
