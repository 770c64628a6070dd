"""Reviews that are written without a model, and `lockedroom view` as a process."""

import subprocess
from contextlib import contextmanager

from lockedroom.batch.folder import OutputFolder
from lockedroom.cases.parts import digest_of
from lockedroom.records.findings import Cell, Citation
from lockedroom.reviews.rows import sha256_of
from lockedroom.reviews.store import KIND, Header, add_checksums
from lockedroom.reviews.table import Row
from tests.support.helpers import LOCKEDROOM


def cited_cell(column, file, answer, page=None, **fields):
    citation = Citation(
        source=file, file=file, quote=answer, status="verified", passage=("", answer, ""), page=page
    )
    return Cell(
        question=column.question,
        variant=column.variant(None),
        answer=answer,
        **{"status": "verified", "citations": [citation]} | fields,
    )


def store_review(out, case, columns, cells_by_file):
    header = Header(
        settings={"model": "scripted"}, case=case.name, source=str(case), columns=columns
    )
    rows = [
        Row(
            file=name,
            digest=digest_of(case, [name]),
            cells=cells,
            sha256={name: sha256_of(case / name)},
        )
        for name, cells in cells_by_file.items()
    ]
    for row in rows:
        add_checksums(row)
    with OutputFolder(out, KIND) as folder:
        folder.write_header(header)
        folder.write_results(rows)


@contextmanager
def viewing(out, *flags):
    """Yield the process, with the `address` that it printed."""
    command = [*LOCKEDROOM, "view", *map(str, [out, *flags])]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.address = process.stdout.readline().strip()
            yield process
        finally:
            process.terminate()
