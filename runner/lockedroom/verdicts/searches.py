"""The host's own search of a case, by which a verdict shows that something is absent."""

import binascii
import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from lockedroom.common.settings import CASE_FILES, CASE_TEXT
from lockedroom.common.text import well_formed
from lockedroom.documents import markup
from lockedroom.documents.catalog import Item, Sources, Unreadable, is_document_source, kind_of
from lockedroom.documents.document_views import views_of_document
from lockedroom.documents.kinds import kind_by_name
from lockedroom.documents.text_files import views_of_text
from lockedroom.documents.views import Place, View
from lockedroom.records.findings import Search
from lockedroom.verdicts.hits import MAX_PASSAGES, Tally, check_time, choose_passages, tally
from lockedroom.verdicts.quotes import SearchTimedOut
from lockedroom.verdicts.terms import Sieve, Term, simplified

MAX_SEARCHES = 20
MAX_TERMS = 50
MAX_TERM_LENGTH = 200

_OWN_MARKS = re.compile(r"^\[(?:(?:page|slide) \d+(?:, OCR)?|OCR|(?:note|not read): .*)\]$", re.M)
_QUOTED_BYTES = re.compile(r"(?:=[0-9A-F]{2})+")


def run_searches(sources: Sources, wanted: Sequence[Search], deadline: float) -> list[Search]:
    """Return each search with its results. One that cannot be run has a `reason`."""
    names = list(sources.names())
    running = [_Running(search, sources, names) for search in wanted]
    unread = {each.source for each in sources.unread if not each.location}
    try:
        for name in names:
            check_time(deadline)
            if searches := [each for each in running if name in each.scope]:
                _search_source(sources, name, searches, name in unread, deadline)
    except SearchTimedOut:
        reason = "The deadline passed before this search was done."
        return [Search(terms=each.terms, within=each.within, reason=reason) for each in wanted]
    return [each.result() for each in running]


class _Running:
    """One search, and what it has found so far."""

    def __init__(self, search: Search, sources: Sources, names: list[str]) -> None:
        self.found = Search(terms=search.terms, within=search.within)
        covers = _scope_of(search.within)
        left_out = [name for paths in sources.case.left_out.values() for name in paths]
        unread = [str(each) for each in sources.unread if covers(each.source)]
        self.found.unread = unread + list(filter(covers, left_out))
        self.scope = set(filter(covers, names))
        self.found.reason = _problem_with(search.terms)
        if not (self.scope or self.found.unread):
            self.found.reason = f"`within` matches no file. Give a path or glob from {CASE_FILES}."
        if self.found.reason:
            self.scope = set()
        terms = {simplified(text): text for text in search.terms if self.scope}
        self.tallies = {Term(text): Tally() for text in terms.values()}

    def result(self) -> Search:
        self.found.hits = sum(each.hits for each in self.tallies.values())
        self.found.passages = choose_passages(list(self.tallies.values()))
        self.found.unread = list(dict.fromkeys(map(well_formed, self.found.unread)))
        return self.found


def _problem_with(terms: list[str]) -> str | None:
    if not 1 <= len(terms) <= MAX_TERMS:
        return f"Give from 1 to {MAX_TERMS} terms."
    if any(len(term) > MAX_TERM_LENGTH for term in terms):
        return f"A term may have {MAX_TERM_LENGTH} characters."
    return None if all(simplified(term).strip() for term in terms) else "A term is empty."


def _scope_of(within: str | None) -> Callable[[str], bool]:
    """Return a test of whether a source is `within`, or inside something that is."""
    path = posixpath.normpath(posixpath.join(CASE_FILES, within or "."))
    if path in (CASE_FILES, CASE_TEXT):
        return lambda _: True
    if path.startswith(f"{CASE_TEXT}/"):
        forms = [path.removeprefix(f"{CASE_TEXT}/").removesuffix(end) for end in ("", ".txt")]
    else:
        forms = [path.removeprefix(f"{CASE_FILES}/")]
    written = [_comparable(form) for form in forms]
    globs = [form.replace("**/", "*") + end for form in written for end in ("", "/*")]
    folders = tuple(f"{form}/" for form in written)

    def covers(name: str) -> bool:
        name = _comparable(name)
        return f"{name}/".startswith(folders) or any(fnmatchcase(name, glob) for glob in globs)

    return covers


def _comparable(path: str) -> str:
    """`*.pdf` must not pass over `LEASE.PDF`."""
    return unicodedata.normalize("NFKC", path).casefold()


def _search_source(
    sources: Sources, name: str, searches: list[_Running], is_unread: bool, deadline: float
) -> None:
    totals = {term: total for each in searches for term, total in each.tallies.items()}
    best: dict[Term, Tally] = {}
    try:
        if not (opened := _open(sources, name, totals)):
            # An archive's members are sources of their own.
            if is_unread or any(other.startswith(f"{name}/") for other in sources.items):
                return
            raise Unreadable
        views, terms = opened
        wanted = {term: _room_in(totals[term]) for term in terms}
        for view in views:
            for term, found in tally(name, view, wanted, deadline):
                # Views repeat each other, so their hits are not added up.
                best[term] = max(best.get(term, found), found, key=lambda each: each.hits)
    except (Unreadable, OSError):
        for each in searches:
            each.found.unread.append(name)
        return
    for each in searches:
        each.found.files += 1
    for term, found in best.items():
        totals[term].hits += found.hits
        totals[term].passages += found.passages


def _room_in(total: Tally) -> int:
    """How many passages of the next file could still be chosen."""
    files = len({hit.source for hit in total.passages})
    return max(0, MAX_PASSAGES - files)


def _open(
    sources: Sources, name: str, totals: dict[Term, Tally]
) -> tuple[list[View], list[Term]] | None:
    """Return a source's views and the terms that may be in them, or None if it has no text."""
    item, extraction, terms = sources.items.get(name), sources.extractions.get(name), list(totals)
    if item and extraction and extraction.text:
        views = list(_text_views(item.path, name)) if _is_html(item) else []
        with open(extraction.text, "rb", buffering=0) as file:
            data = file.read()
        if not views:
            terms = list(filter(Sieve(data).may_hold, terms))
        if not terms:
            return [], []
        # This also has what only our marks say, such as a sheet's name or a comment's author.
        marked = _OWN_MARKS.sub("", data.decode(errors="replace"))
        views.append(View(lambda: [marked], lambda *_: Place()))
        # A document's own views are slow, and add nothing to a term that has all its passages.
        if any(_room_in(totals[term]) for term in terms):
            views[:0] = views_of_document(extraction.load(), is_mail=kind_of(item) == "mail")
        return views, terms
    path = sources.case.text_of(name) if item else sources.case.root / name
    if path is None or is_document_source(path):
        return None
    views = list(_text_views(path, name))
    return (views, terms) if views else None


def _is_html(item: Item) -> bool:
    """A page's text leaves out its scripts, which may hold its data."""
    return kind_by_name(item.format_name) == "HTML"


def _text_views(path: Path, name: str) -> Iterator[View]:
    """Yield a text file as it is written, and decoded. Any kind of file may hold escapes."""
    for raw in views_of_text(path, "")[:1]:
        yield raw
        yield View(partial(_decoded, raw))
        if name.lower().endswith((".md", ".markdown", ".mdx")):
            yield views_of_text(path, name)[-1]


def _decoded(view: View) -> Iterator[str]:
    for text in view.blocks():
        text = markup.without_json_escapes(markup.without_colour_codes(text))
        yield _QUOTED_BYTES.sub(_unquoted, markup.without_html(text))


def _unquoted(run: re.Match[str]) -> str:
    data = binascii.a2b_qp(run[0])
    try:
        return data.decode().replace("\n", " ")
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace").replace("\n", " ")
