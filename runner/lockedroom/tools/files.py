"""The `files` tool set: list, read and unzip, with no shell."""

import itertools
import posixpath
from collections import Counter, defaultdict, deque
from contextlib import closing
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import Field

from lockedroom.cases import archives
from lockedroom.cases.exclusions import Exclusions
from lockedroom.cases.opening import DIRECTORY_KIND
from lockedroom.common.directories import RunDirectory
from lockedroom.common.errors import InputError
from lockedroom.common.jsonish import Json, dumps
from lockedroom.common.settings import WORKSPACE
from lockedroom.records.results import ToolResult
from lockedroom.runtime import transfer
from lockedroom.runtime.session import SandboxSession
from lockedroom.tools.read_file import PATH_HELP, as_stored, read_tool
from lockedroom.tools.toolbox import Arguments, Tool

MAX_FROM_ONE_FOLDER = 200

# Each folder's entries: a name, and a size unless it is a folder.
Tree = dict[str, list[tuple[str, int | None]]]


class ListArguments(Arguments):
    path: str = Field(default=".", description=PATH_HELP)


class UnzipArguments(Arguments):
    zip_path: str = Field(description=PATH_HELP)
    extract_to: str = Field(default="", description=f"A folder under {WORKSPACE}. Optional.")


def file_tools(box: SandboxSession) -> list[Tool[Any]]:
    archive_in: dict[str, str] = {}

    def locate(path: str) -> str:
        return posixpath.normpath(as_stored(box, path))

    def list_files(arguments: ListArguments, _seconds: float) -> ToolResult:
        return _listing(box, locate(arguments.path))

    def unzip_file(arguments: UnzipArguments, _seconds: float) -> ToolResult:
        archive = locate(arguments.zip_path)
        name = arguments.extract_to or PurePosixPath(archive).stem
        folder = first_choice = posixpath.normpath(box.locate(posixpath.join(WORKSPACE, name)))
        if not any(map(PurePosixPath(folder).is_relative_to, box.settings.scratch_folders)):
            return ToolResult.error(f"extract_to must be under {WORKSPACE}.")
        # In a shared folder, a citation could not be traced to its archive.
        suffixes = itertools.count(2)
        while archive_in.get(folder, archive) != archive:
            if arguments.extract_to:
                return ToolResult.error(f"{folder} holds {archive_in[folder]}. Choose another.")
            folder = f"{first_choice}-{next(suffixes)}"
        try:
            _unzip(box, archive, folder)
        except InputError as error:
            return ToolResult.error(str(error))
        archive_in[folder] = archive
        return _listing(box, folder)

    about_list = "List a folder's tree, with sizes. A long list says where it left entries out."
    about_unzip = "Unpack a zip into scratch space, and list what came out."
    return [
        Tool("list_files", about_list, ListArguments, list_files),
        read_tool("read_file", box, box.settings.max_output),
        Tool("unzip_file", about_unzip, UnzipArguments, unzip_file),
    ]


def _unzip(box: SandboxSession, archive: str, folder: str) -> None:
    """Unpack on the host, by the same rules as a case, and copy the result in."""
    # Reading nothing refuses a folder before it is copied out.
    box.backend.read(archive, 0, 0)
    with RunDirectory.create(DIRECTORY_KIND) as directory:
        copy = transfer.fetch(box.backend, archive, directory.path, box.settings)
        unpacked = Path(directory.path, "unpacked")
        archives.unpack_zip(copy, archive, unpacked, box.settings, room=box.settings.scratch)
        exclusions = Exclusions((), include_secrets=True)
        box.backend.put(folder, transfer.local_members(unpacked, exclusions))


def _listing(box: SandboxSession, root: str) -> ToolResult:
    tree: Tree = defaultdict(list)
    with closing(box.backend.get(root, contents=False)) as members:
        for member in itertools.islice(members, box.settings.max_archive_files + 1):
            size = None if member.kind == "folder" else member.size
            folder, slash, name = member.name.rpartition("/")
            if name or size is not None:
                tree[folder + slash].append((name or posixpath.basename(root), size))
    listed, left_out = _choose_entries(tree, box.settings.max_output * 3 // 4)
    fields: Json = {"path": root, "files": sorted(listed)}
    if left_out:
        fields.update(leftOut=left_out.total(), mostLeftOutIn=dict(left_out.most_common(5)))
    return ToolResult.of(fields, truncated=bool(left_out))


def _choose_entries(tree: Tree, room: int) -> tuple[list[str], Counter[str]]:
    """Fill `room` characters with shallow entries first, so that a huge folder hides no others."""
    listed: list[str] = []
    left_out: Counter[str] = Counter()
    # Each folder to read, with the listed folder that it is counted under if it was left out.
    pending: deque[tuple[str, str | None]] = deque([("", None)])
    while pending:
        folder, counted_under = pending.popleft()
        entries = sorted(tree.pop(folder, ()), key=lambda entry: entry[0])
        share = MAX_FROM_ONE_FOLDER if folder else len(entries)
        for index, (name, size) in enumerate(entries):
            is_folder = size is None
            path = f"{folder}{name}/" if is_folder else folder + name
            line = path if is_folder else f"{path} ({size} B)"
            cost = len(dumps(line)) + 2
            shown = counted_under is None and index < share and cost <= room
            if shown:
                listed.append(line)
                room -= cost
            else:
                left_out[counted_under or folder or "./"] += 1
            if is_folder:
                pending.append((path, None if shown else counted_under or folder or "./"))
    return listed, left_out
