"""Building an ObjectStore from loaded tables, by assigning names, ids and relations."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from lockedroom.cases import Case, Manifest
from lockedroom.cases.manifest import MANIFEST_NAME
from lockedroom.common.errors import InputError, suggest
from lockedroom.common.text import counted
from lockedroom.objects.loaders.table import Table, TooLarge
from lockedroom.objects.loading import Extracted, read_tables
from lockedroom.objects.store import Collection, Column, ObjectStore, Problem, Relation
from lockedroom.objects.values import MISSING, Value, elements, to_json


def load_objects(case: Case, extracted: Mapping[str, Extracted] | None = None) -> ObjectStore:
    """Load a case's files into an ObjectStore.

    Raises InputError if the case is too large or unreadable. Lesser faults go in the store's
    `problems`.
    """
    store = ObjectStore(
        archives={name for name, each in (extracted or {}).items() if not each.text}
    )
    try:
        tables = dict(_assign_names(read_tables(case, store, extracted or {})))
    except TooLarge as excess:
        raise InputError(
            f"The case has {excess}, which is too much for --tools objects. "
            "Leave some out with --exclude, or use --tools shell."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    manifest = case.manifest or Manifest()
    for name, table in sorted(tables.items()):
        declared = manifest.objects.get(name)
        if declared and declared.key and _check_field(store, name, table, declared.key):
            if table.file:
                table.key_fields = [declared.key]
            elif declared.key != "path":
                fault = f'A document\'s id is its path. Relate to "{name}.{declared.key}" instead.'
                store.problems.append(Problem(MANIFEST_NAME, f"{name} can have no key. {fault}"))
        collection = store.collections[name] = _collection(name, table, store.problems)
        if table.file is None:
            store.documents.update(dict.fromkeys(collection.keys, collection))
    store.relations = [
        *_declared_relations(store, tables, manifest),
        *_implicit_relations(store, tables),
    ]
    for relation in store.relations:
        _align_types(store, relation)
    return store


def _align_types(store: ObjectStore, relation: Relation) -> None:
    """Convert a relation's numbers to text if its other side is text, so that the two match.

    One code such as 007 is enough to keep a column as text.
    """
    sides = store.collections[relation.collection], store.collections[relation.target]
    for names in zip(relation.fields, relation.target_fields, strict=True):
        columns = [side.columns[name] for side, name in zip(sides, names, strict=True)]
        types = [column.types for column in columns]
        if ["text"] in types and (["number"] in types or ["number", "text"] in types):
            for side, name, column in zip(sides, names, columns, strict=True):
                side.columns[name] = Column(
                    [str(v) if type(v) in (int, float) else v for v in column.values],
                    column.typed.values if column.typed else None,
                )


def _referenced_fields(table: Table, named: Iterable[str | None]) -> tuple[str, ...]:
    """Return the fields that a foreign key refers to: those it names, or else the primary key."""
    fields = {field.lower(): field for field in table.columns}
    wanted = [name.lower() for name in named if name] or [key.lower() for key in table.key_fields]
    return tuple(fields[name] for name in wanted if name in fields)


def _assign_names(tables: list[Table]) -> Iterator[tuple[str, Table]]:
    """Give each table the first of its candidate names that no other table has."""
    wanted = Counter(name for table in tables for name in set(table.names))
    taken = set()
    for table in tables:
        name = next((name for name in table.names if wanted[name] == 1), table.names[-1])
        # A colon ends the name in an id, and # starts a handle.
        name = name.replace(":", "_").lstrip("#")
        while name in taken:
            name += "_"
        taken.add(name)
        yield name, table


def _collection(name: str, table: Table, problems: list[Problem]) -> Collection:
    fields = table.key_fields or [field for field in table.columns if field.lower() == "id"][:1]
    if len(fields) == 1 and not {MISSING, None, ""}.intersection(table.columns[fields[0]]):
        keys = list(map(_as_key, table.columns[fields[0]]))
    elif fields:
        rows = zip(*(table.columns[field] for field in fields), strict=True)
        keys = [
            f"~{number}"
            if {MISSING, None, ""}.issuperset(values)
            else ",".join(map(_as_key, values))
            for number, values in enumerate(rows, 1)
        ]
    else:
        keys = list(map(str, range(1, len(table.places) + 1)))
    if len(set(keys)) < len(keys):
        repeated = _deduplicate_keys(keys)
        listed = f"{counted(len(repeated), 'duplicate id')} in {name}: {', '.join(repeated[:5])}"
        problems.append(
            Problem(table.file or name, f"{listed}. Later ones end in ~2, ~3 and so on.")
        )
    columns = {
        field: Column(values, table.typed.get(field), misleading=field in table.misleading)
        for field, values in table.columns.items()
    }
    key_field = fields[0] if len(fields) == 1 else None
    return Collection(
        name, columns, keys, key_field, table.file, table.places, table.place_name, table.sheet
    )


def _as_key(value: Value) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else str(to_json(value))


def _deduplicate_keys(keys: list[str]) -> list[str]:
    """Add ~2, ~3 and so on to repeated keys, in place, and return the keys that were repeated."""
    taken, seen = set(keys), Counter[str]()
    for row, key in enumerate(keys):
        seen[key] += 1
        if seen[key] > 1:
            keys[row] = f"{key}~{seen[key]}"
            while keys[row] in taken:
                keys[row] += "~"
    return [key for key, count in seen.items() if count > 1]


def _check_field(store: ObjectStore, name: str, table: Table, field: str | None) -> bool:
    """Return whether the table has `field`, and record a problem if it does not."""
    if field not in table.columns:
        fault = f"It declares {name}.{field or '(its key)'}, which no object has."
        store.problems.append(
            Problem(MANIFEST_NAME, f"{fault} {suggest(field or '', table.columns)}")
        )
    return field in table.columns


def _declared_relations(
    store: ObjectStore, tables: dict[str, Table], manifest: Manifest
) -> Iterator[Relation]:
    def exists(name: str) -> bool:
        if name not in tables:
            fault = f"It declares the collection {name}, which no file has. {suggest(name, tables)}"
            store.problems.append(Problem(MANIFEST_NAME, fault))
        return name in tables

    for name in filter(exists, manifest.objects):
        for field, reference in manifest.objects[name].relations.items():
            is_whole = reference in tables or "." not in reference
            target, _, named_field = (reference, "", "") if is_whole else reference.rpartition(".")
            if _check_field(store, name, tables[name], field) and exists(target):
                target_field = named_field or store.collections[target].key_field
                if _check_field(store, target, tables[target], target_field) and target_field:
                    yield Relation(name, (field,), target, (target_field,))


def _implicit_relations(store: ObjectStore, tables: dict[str, Table]) -> Iterator[Relation]:
    """Yield the relations from foreign keys and document links. SQL names ignore case."""
    in_file = {(table.file, table.names[0].lower()): name for name, table in tables.items()}
    for name, table in tables.items():
        for target_table, pairs in table.foreign_keys:
            target = in_file.get((table.file, target_table.lower()))
            theirs = _referenced_fields(tables[target], pairs.values()) if target else ()
            if target and len(theirs) == len(pairs) and pairs.keys() <= table.columns.keys():
                yield Relation(name, tuple(pairs), target, theirs)
            else:
                fault = f"The foreign key {name}.{'+'.join(pairs)} leads to no table or column."
                store.problems.append(Problem(table.file or name, fault))
        if table.file is None:
            linked = {link for links in table.columns["links"] for link in elements(links)}
            targets = {
                store.documents[link].name for link in map(str, linked) if link in store.documents
            }
            yield from (Relation(name, ("links",), target, ("path",)) for target in sorted(targets))
