"""Keeping back the secrets that show only once a document's text has been extracted."""

import dataclasses
import os
import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path

from lockedroom.cases.screening import known
from lockedroom.cases.screening.files import FileScreen
from lockedroom.common.settings import CASE_TEXT
from lockedroom.documents.document import Gap
from lockedroom.documents.extraction import Extraction

NOTE = f"This file holds a secret, so lockedroom withholds it. Its text is under {CASE_TEXT}.\n"


class DocumentScreen:
    def __init__(self, folder: Path) -> None:
        """`folder` is the run's own, and holds all that is made here."""
        self._folder = folder
        self._files = FileScreen(folder)

    def masked(self, extraction: Extraction) -> Extraction | None:
        """Return `extraction` without its secrets, or None if it has none."""
        if not extraction.text:
            return None
        # Screening replaces the link, and so leaves the cached text as it is.
        text = self._folder / uuid.uuid4().hex
        os.link(extraction.text, text)
        if not (finding := self._files.screen(text, "")):
            return None
        if not finding.masks:
            return Extraction(None, [Gap(reason=f"Left out: {finding.reason}.")], [])
        known.add_withheld(finding.masks.values())
        content = extraction.load().model_dump_json(exclude_defaults=True).encode()
        for placeholder, value in sorted(finding.masks.items(), key=lambda pair: -len(pair[1])):
            content = content.replace(value, placeholder)
        document = text.with_suffix(".json")
        document.write_bytes(content)
        return dataclasses.replace(extraction, text=text, _document=document)

    def without(self, root: Path, names: Iterable[str]) -> Path:
        """Return a copy of the case at `root` that has a note in place of each of these files."""
        copy = self._folder / "files"
        shutil.copytree(root, copy, symlinks=True, copy_function=os.link)
        for name in names:
            (copy / name).unlink()
            (copy / name).write_text(NOTE)
            (copy / name).chmod(0o644)
        return copy
