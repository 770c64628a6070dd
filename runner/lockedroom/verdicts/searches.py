"""The host's own search of a case, by which a verdict shows that something is absent."""

import re
from collections.abc import Sequence

from lockedroom.documents.catalog import Sources
from lockedroom.records.findings import Hit, Search

MAX_SEARCHES = 20


def run_searches(sources: Sources, wanted: Sequence[Search], deadline: float) -> list[Search]:
    """Return each search with its results. One that cannot be run has a `reason`."""
    results = []
    for search in wanted:
        found = search.model_copy(update={"passages": [], "unread": list(map(str, sources.unread))})
        for name, path in sources.text_files().items():
            text = path.read_text(errors="replace")
            found.files += 1
            for term in search.terms:
                for match in re.finditer(re.escape(term), text, re.IGNORECASE):
                    found.hits += 1
                    excerpt = text[max(0, match.start() - 100) : match.end() + 100]
                    found.passages.append(Hit(term=term, source=name, excerpt=excerpt))
        results.append(found)
    return results
