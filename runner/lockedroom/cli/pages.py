"""Choosing the page for what `lockedroom report` is given."""

import re
from pathlib import Path

from pydantic import ValidationError

from lockedroom.batch.folder import RESULTS
from lockedroom.common.errors import InputError
from lockedroom.common.text import as_text
from lockedroom.compare.results import KIND_MEANINGS, Comparison
from lockedroom.evaluation.page import evaluation_page
from lockedroom.records.trace import read_trace
from lockedroom.reports.html.page import render
from lockedroom.reports.html.trace import trace_page
from lockedroom.reviews.store import KIND

REVIEW_HEADER = f"{KIND}.json"


def page_for(path: Path, destination: Path, draw_pages: bool) -> str:
    """Render the trace, comparison or evaluation at `path` as HTML.

    Links in the page are relative to `destination`. Raises InputError if `path` is none of these.
    """
    if path.is_dir() or path.name == RESULTS:
        folder = path if path.is_dir() else path.parent
        if (folder / REVIEW_HEADER).exists():
            raise InputError(
                f"{folder} is a review, and its page is review.html there. "
                "For a page of one row's run, name a file in its traces/ folder."
            )
        return evaluation_page(folder, destination)
    comparison = _read_comparison(path)
    if comparison is None:
        return trace_page(read_trace(path), draw_pages=draw_pages)
    return render(
        "comparison.html",
        package="lockedroom.compare",
        comparison=comparison,
        kinds=KIND_MEANINGS,
    )


def _read_comparison(path: Path) -> Comparison | None:
    try:
        with path.open("rb") as file:
            text = as_text(file)
            start = text.read(100) if text else ""
            if text is None or not re.match(r'\s*\{\s*"(format|case|commands)"', start):
                return None
            return Comparison.model_validate_json(start + text.read())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except ValidationError:
        raise InputError(f"{path} is not a valid comparison. Make one with `compare -o`.") from None
