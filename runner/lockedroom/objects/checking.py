"""Checking a case for mistakes that its author should fix."""

import re
from collections.abc import Iterable, Iterator, Mapping

from lockedroom.cases import Case, Manifest
from lockedroom.cases.manifest import MANIFEST_NAME
from lockedroom.common.jsonish import dumps
from lockedroom.common.text import as_text, counted, shorten
from lockedroom.objects.building import load_objects
from lockedroom.objects.joining import sides
from lockedroom.objects.loaders.documents import is_external
from lockedroom.objects.loading import Extracted
from lockedroom.objects.store import ObjectStore, Problem
from lockedroom.objects.values import elements, to_json

_SPOILER_WORD = r"answer|solution|murderer|killer|culprit|guilty"
_SPOILER_NAME = re.compile(r"answer|solution|spoiler|^key\b|^case\.toml", re.IGNORECASE)


def check_case(
    case: Case, extracted: Mapping[str, Extracted] | None = None
) -> tuple[ObjectStore, list[Problem]]:
    store = load_objects(case, extracted)
    manifest = case.manifest or Manifest()
    absent = [
        Problem(MANIFEST_NAME, f"The evidence {path} is not among the files.")
        for path in manifest.evidence
        if not case.find(path)
    ]
    found = [
        *_dangling_references(store),
        *_broken_links(case, store),
        *_mixed_types(store),
        *_exposed_answers(case, manifest),
    ]
    return store, [*store.problems, *found, *absent]


def _dangling_references(store: ObjectStore) -> Iterator[Problem]:
    for relation in store.relations:
        source, target = store.collections[relation.collection], store.collections[relation.target]
        if source.file is None and relation.fields == ("links",):
            continue
        fields = relation.fields, relation.target_fields
        own, other = sides(source, range(len(source.keys)), target, range(len(target.keys)), fields)
        known = set[object]([""]).union(*map(other.alternatives, set(other.keys)))
        if rows := own.rows_with({key for key in set(own.keys) if own.alternatives(key) - known}):
            first = f"{source.id_of(rows[0])} has {shorten(dumps(to_json(own.keys[rows[0]])), 60)}"
            fault = f"{counted(len(rows), 'dangling reference')} in {relation}: {first}."
            yield Problem(source.source_of(rows[0])["file"], fault)


def _broken_links(case: Case, store: ObjectStore) -> Iterator[Problem]:
    for path, collection in store.documents.items():
        for link in map(str, elements(collection.column("links").values[collection.row_of[path]])):
            is_folder = link in store.collections or link == "."
            if not (is_external(link) or is_folder or case.find(link)):
                yield Problem(path, f"A dangling reference: its link to {link} leads to no file.")


def _mixed_types(store: ObjectStore) -> Iterator[Problem]:
    for collection in store.collections.values():
        for field, column in collection.columns.items():
            if len(types := column.compared.types) > 1:
                fault = f"{collection.name}.{field} is of mixed type: {' and '.join(types)}."
                yield Problem(collection.file or collection.name, fault)


def _exposed_answers(case: Case, manifest: Manifest) -> Iterator[Problem]:
    """Report where the case seems to give its answer away.

    This is a heuristic: it looks for the answer right beside a word such as "murderer", or in a
    file with a name such as "solution".
    """
    if not manifest.answer:
        return
    names = "|".join(
        r"\s+".join(map(re.escape, name.split())) for name in (manifest.answer, *manifest.aliases)
    )
    name = re.compile(rf"(?<!\w)({names})(?!\w)", re.IGNORECASE)
    stated = re.compile(
        rf"({_SPOILER_WORD})\W{{1,40}}((is|was|name)\W{{1,9}})?{name.pattern}"
        rf"|{name.pattern}\W{{1,9}}((is|was) (the )?({_SPOILER_WORD})|did it)",
        re.IGNORECASE,
    )
    if stated.search(manifest.briefing or ""):
        yield Problem(MANIFEST_NAME, "The answer key is exposed in the briefing.")
    for path in case.paths():
        pattern = name if any(map(_SPOILER_NAME.search, path.split("/"))) else stated
        with (case.root / path).open("rb") as file:
            if number := _first_line_with(pattern, as_text(file) or ()):
                yield Problem(path, f"The answer key is exposed on line {number}.")


def _first_line_with(pattern: re.Pattern[str], lines: Iterable[str]) -> int | None:
    """Return the number of the first line that matches.

    A line is searched together with the one above, if that is a heading or opens a value.
    """
    above = ""
    for number, line in enumerate(lines, 1):
        if pattern.search(above + line):
            return number
        if text := line.strip():
            above = line if text[0] == "#" or text[-1] in ":{[" else ""
    return None
