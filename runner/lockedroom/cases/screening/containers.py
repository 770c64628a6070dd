"""Screening what an archive or a compressed file holds, and packing it again if that changed."""

import bz2
import copy
import gzip
import lzma
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from lockedroom.cases.inflating import open_zip_member
from lockedroom.cases.members import open_tar

#: Takes a member's name and a way to open it. Returns the file to pack instead, or whether to
#: keep the member as it is.
ScreenMember = Callable[[str, Callable[[], Any]], Path | bool]
#: Takes the file, its name, where to write a changed one, and the above. Returns whether it wrote.
Repack = Callable[[Path, str, Path, ScreenMember], bool]

DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(EOFError, ValueError, OSError, RuntimeError),
)
# 7z, RAR, Zstandard, LZ4, and git's packs and bundles.
OPAQUE = re.compile(
    rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18"
    rb"|PACK\0\0\0[\2\3]|# v[23] git bundle\n"
)
_GZIP, _BZIP2, _XZ = b"\x1f\x8b\x08", b"BZh", b"\xfd7zXZ\0"


def repacker(head: bytes) -> Repack | None:
    """Return the function for a file that starts with `head`, or None if it holds no others."""
    if head.startswith(b"PK\3\4"):
        return _zip
    if head.startswith((_GZIP, _BZIP2, _XZ)):
        return compressed
    return _tar if head[257:262] == b"ustar" else None


def compressed(path: Path, name: str, target: Path, screen: ScreenMember) -> bool:
    with path.open("rb") as file:
        start = file.read(3)
    codec: Any = {_GZIP: _gzip, _BZIP2: bz2.open}.get(start, lzma.open)
    inner = re.sub(r"(?i)\.(gz|bz2|xz)$", "", name)
    result = screen(inner, lambda: codec(path, "rb"))
    if result is True:
        return False
    if result is False:
        raise ValueError("nothing is left to pack")
    with result.open("rb") as reader, codec(target, "wb") as writer:
        shutil.copyfileobj(reader, writer)
    return True


def _gzip(path: Path, mode: str) -> gzip.GzipFile:
    """With no time in its header, the same content gives the same file."""
    return gzip.GzipFile(path, mode, mtime=0)


def _zip(path: Path, name: str, target: Path, screen: ScreenMember) -> bool:
    with zipfile.ZipFile(path) as old:
        results = [
            (info, screen(info.filename, partial(open_zip_member, old, info)))
            for info in old.infolist()
        ]
        if all(result is True for _, result in results):
            return False
        with zipfile.ZipFile(target, "w") as new:
            for info, result in results:
                if result is not False:
                    source = open_zip_member(old, info) if result is True else result.open("rb")
                    with source, new.open(copy.copy(info), "w") as writer:
                        shutil.copyfileobj(source, writer)
    return True


def _tar(path: Path, name: str, target: Path, screen: ScreenMember) -> bool:
    with open_tar(path) as old:
        results = [
            (info, not info.isreg() or screen(info.name, partial(old.extractfile, info)))
            for info in old
        ]
        if all(result is True for _, result in results):
            return False
        with tarfile.open(target, "w") as new:
            for info, result in results:
                if result is True:
                    _add(new, info, old.extractfile(info) if info.isreg() else None, info.size)
                elif result is not False:
                    with result.open("rb") as reader:
                        _add(new, info, reader, result.stat().st_size)
    return True


def _add(tar: tarfile.TarFile, info: tarfile.TarInfo, reader: IO[bytes] | None, size: int) -> None:
    header = copy.copy(info)
    if reader:
        header.type, header.size, header.pax_headers = tarfile.REGTYPE, size, {}
    tar.addfile(header, reader)


def readable_blocks(open_member: Callable[[], Any]) -> Iterator[bytes]:
    """Yield a member's content, up to any damage. An encrypted member has none."""
    with suppress(*DAMAGE), open_member() as reader:
        while block := reader.read1(64 << 10):
            yield block
