"""`list_files` and `unzip_file`, run in the container. Prints one JSON object.

Usage: file_tools.py MAX_CHARS list PATH | file_tools.py MAX_CHARS unzip ZIP FOLDER
"""

from __future__ import annotations

import collections
import json
import os
import shutil
import sys
import zipfile
import zlib

MAX_FROM_ONE_FOLDER = 200


def list_tree(root: str, room: int) -> dict[str, object]:
    """Shallow entries first, so that one huge folder cannot hide the others."""
    if not os.path.isdir(root):
        return {"path": root, "files": [f"{os.path.basename(root)} ({os.path.getsize(root)} B)"]}
    os.listdir(root)
    listed: list[str] = []
    left_out: collections.Counter[str] = collections.Counter()
    # Each folder to read, with the listed folder that stands for it if it was itself left out.
    pending: collections.deque[tuple[str, str | None]] = collections.deque([("", None)])
    while pending:
        folder, stand_in = pending.popleft()
        try:
            entries = sorted(os.scandir(os.path.join(root, folder)), key=lambda entry: entry.name)
        except OSError:
            continue
        share = MAX_FROM_ONE_FOLDER if folder else len(entries)
        for index, entry in enumerate(entries):
            is_folder = entry.is_dir(follow_symlinks=False)
            path = folder + entry.name + "/" * is_folder
            line = path if is_folder else f"{path} ({entry.stat(follow_symlinks=False).st_size} B)"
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


def unzip(path: str, folder: str, room: int) -> dict[str, object]:
    with zipfile.ZipFile(path) as archive:
        members = [m for m in archive.infolist() if not m.filename.startswith("__MACOSX/")]
        if any(member.flag_bits & 0x1 for member in members):
            return {"error": f"{path} is encrypted."}
        os.makedirs(folder, exist_ok=True)
        needed, free = sum(member.file_size for member in members), shutil.disk_usage(folder).free
        if needed > free:
            return {"error": f"It unpacks to {needed} bytes, and the scratch space has {free}."}
        for member in members:
            member.filename = _true_name(member).replace("\\", "/")
            # `extract` drops `..` and leading slashes, and writes links as plain files.
            archive.extract(member, folder)
    return list_tree(folder, room)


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


def main(max_chars: str, tool: str, *paths: str) -> dict[str, object]:
    room = int(max_chars) * 3 // 4
    try:
        return list_tree(paths[0], room) if tool == "list" else unzip(paths[0], paths[1], room)
    except OSError as error:
        return {"error": f"{error.filename or paths[0]}: {error.strerror}."}
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        return {"error": f"{paths[0]} is not a zip that can be read: {error}."}


if __name__ == "__main__":
    answer = json.dumps(main(*sys.argv[1:]), ensure_ascii=False)
    sys.stdout.buffer.write(answer.encode(errors="replace"))
