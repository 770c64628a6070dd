"""The `none` tool set: every file in the prompt, as a baseline."""

from lockedroom.common.settings import show_size
from lockedroom.common.text import as_text
from lockedroom.documents.catalog import Sources
from lockedroom.models.base import ContextOverflow

# About four million tokens, which no model takes.
MAX_PASTED = 16 << 20


def paste(sources: Sources) -> str:
    """Return the text of every file and document. Raises ContextOverflow."""
    paths = sources.text_files()
    if (size := sum(path.stat().st_size for path in paths.values())) > MAX_PASTED:
        raise ContextOverflow(
            f"The case is {show_size(size)}, and does not fit in a prompt. Use --tools shell."
        )
    parts = ["There are no tools for reading. Every file is given here, in full."]
    for name, path in paths.items():
        with path.open("rb") as file:
            text = as_text(file)
            parts.append(f"==> {name} <==\n{text.read() if text else '(a binary file)'}")
    return "\n\n".join(parts)
