"""`list_files` and `unzip_file`. In the container it is a program that prints one JSON object.

Usage: file_tools.py MAX_CHARS list PATH | file_tools.py MAX_CHARS unzip ZIP FOLDER

An emulator runs no programs, so for one the host calls `main` with another `Disk`.
"""

from __future__ import annotations

import collections
import json
import os
import shutil
import stat
import sys
import zipfile
import zlib
from typing import IO

MAX_FROM_ONE_FOLDER = 200


class Disk:
    """Each method raises OSError."""

    def scan(self, folder: str) -> list[tuple[str, int | None]]:
        """Each entry's name and size. A folder has no size."""
        found = ((entry.name, entry.stat(follow_symlinks=False)) for entry in os.scandir(folder))
        return [(name, None if stat.S_ISDIR(its.st_mode) else its.st_size) for name, its in found]

    def size(self, path: str) -> int:
        return os.path.getsize(path)

    def open(self, path: str) -> IO[bytes]:
        return open(path, "rb")

    def make_folder(self, path: str) -> None:
        os.makedirs(path, exist_ok=True)

    def room_in(self, folder: str) -> int:
        return shutil.disk_usage(folder).free

    def extract(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: str) -> None:
        self.make_folder(os.path.dirname(path))
        with archive.open(member) as source, open(path, "wb") as target:
            shutil.copyfileobj(source, target)


def list_tree(disk: Disk, root: str, room: int) -> dict[str, object]:
    """Shallow entries first, so that one huge folder cannot hide the others."""
    try:
        top = disk.scan(root)
    except NotADirectoryError:
        return {"path": root, "files": [f"{os.path.basename(root)} ({disk.size(root)} B)"]}
    listed: list[str] = []
    left_out: collections.Counter[str] = collections.Counter()
    # Each folder to read, with the listed folder that stands for it if it was itself left out.
    pending: collections.deque[tuple[str, str | None]] = collections.deque([("", None)])
    while pending:
        folder, stand_in = pending.popleft()
        try:
            entries = sorted(disk.scan(os.path.join(root, folder)) if folder else top)
        except (PermissionError, FileNotFoundError):
            continue
        share = MAX_FROM_ONE_FOLDER if folder else len(entries)
        for index, (name, size) in enumerate(entries):
            is_folder = size is None
            path = folder + name + "/" * is_folder
            line = path if is_folder else f"{path} ({size} B)"
            cost = len(json.dumps(line, ensure_ascii=False)) + 2
            shown = stand_in is None and index < share and cost <= room
            if shown:
                listed.append(line)
                room -= cost
            else:
                left_out[stand_in or folder or "./"] += 1
            if is_folder:
                pending.append((path, None if shown else stand_in or folder or "./"))
    tree: dict[str, object] = {"path": root, "files": sorted(listed)}
    if left_out:
        tree.update(leftOut=sum(left_out.values()), mostLeftOutIn=dict(left_out.most_common(5)))
    return tree


def unzip(disk: Disk, path: str, folder: str, room: int) -> dict[str, object]:
    with disk.open(path) as file, zipfile.ZipFile(file) as archive:
        members = [m for m in archive.infolist() if not m.filename.startswith("__MACOSX/")]
        if any(member.flag_bits & 0x1 for member in members):
            return {"error": f"{path} is encrypted."}
        disk.make_folder(folder)
        needed, free = sum(member.file_size for member in members), disk.room_in(folder)
        if needed > free:
            return {"error": f"It unpacks to {needed} bytes, and the scratch space has {free}."}
        for member in members:
            # Nothing leads out of the folder: `..` is dropped, and a link becomes a plain file.
            parts = _true_name(member).replace("\\", "/").split("/")
            target = os.path.join(folder, *(part for part in parts if part not in ("", ".", "..")))
            if parts[-1] in ("", ".", ".."):
                disk.make_folder(target)
            else:
                disk.extract(archive, member, target)
    return list_tree(disk, folder, room)


def _true_name(member: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 names without saying so."""
    try:
        return (
            member.filename
            if member.flag_bits & 0x800
            else member.filename.encode("cp437").decode()
        )
    except UnicodeError:
        return member.filename


def main(disk: Disk, max_chars: str, tool: str, *paths: str) -> dict[str, object]:
    room = int(max_chars) * 3 // 4
    try:
        if tool == "list":
            return list_tree(disk, paths[0], room)
        return unzip(disk, paths[0], paths[1], room)
    except OSError as error:
        return {"error": f"{error.filename or paths[0]}: {error.strerror or error}."}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        return {"error": f"{paths[0]} is not a zip that can be read: {error}."}


if __name__ == "__main__":
    answer = json.dumps(main(Disk(), *sys.argv[1:]), ensure_ascii=False)
    sys.stdout.buffer.write(answer.encode(errors="replace"))
