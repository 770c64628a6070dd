"""Opening the tool set that a run's settings name."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager

from lockedroom.common.settings import RunSettings
from lockedroom.documents.catalog import Sources
from lockedroom.documents.pages import has_pages
from lockedroom.objects.building import load_objects
from lockedroom.objects.sources import documents_for_objects
from lockedroom.objects.tools.toolbox import ObjectToolbox
from lockedroom.runtime.session import SandboxSession
from lockedroom.tools.files import file_tools
from lockedroom.tools.pasted import paste
from lockedroom.tools.shell import shell_tools
from lockedroom.tools.toolbox import Toolbox
from lockedroom.tools.view_page import view_tool


@contextmanager
def open_toolbox(sources: Sources, settings: RunSettings) -> Iterator[Toolbox]:
    """Open the tool set that `settings` names, with a sandbox if it needs one."""
    with _open_named(sources, settings) as toolbox:
        if settings.tools != "none" and has_pages(sources):
            toolbox.add(view_tool(sources, settings))
        yield toolbox


@contextmanager
def _open_named(sources: Sources, settings: RunSettings) -> Iterator[Toolbox]:
    if settings.tools == "none":
        yield Toolbox([], briefing=paste(sources))
    elif settings.tools == "objects":
        store = load_objects(sources.case, documents_for_objects(sources))
        yield ObjectToolbox(store, settings)
    else:
        with SandboxSession(dataclasses.replace(sources.case, watch_reads=True), settings) as box:
            has_database = "SQLite" in sources.kinds
            is_shell = settings.tools == "shell"
            tools = shell_tools(box, mention_sqlite=has_database) if is_shell else file_tools(box)
            yield Toolbox(tools, sandbox=box)
