"""Listing the members of a zip or tar archive through one interface."""

import calendar
import stat
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Literal

from lockedroom.cases.inflating import open_zip_member
from lockedroom.common.errors import InputError
from lockedroom.common.text import encoding_of_names

Kind = Literal["file", "folder", "link", "hard link", "special"]

_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_UNICODE_PATH_FIELD = 0x7075
_MAX_LINK = 4096
_MAX_TAR_HEADER = 1 << 20


@dataclass(frozen=True)
class Member:
    name: str
    kind: Kind
    size: int
    mode: int
    modified: float
    target: str
    open: Callable[[], IO[bytes] | None]


def zip_members(archive: zipfile.ZipFile) -> Iterator[Member]:
    unmarked = (info for info in archive.infolist() if _unicode_name(info) is None)
    encoding = encoding_of_names(map(_raw_name, unmarked), in_zip=True)
    for info in archive.infolist():
        if info.flag_bits & _ENCRYPTED:
            raise InputError(
                f"{archive.filename} is encrypted. Unpack it with its password and name the folder."
            )
        # Decoding comes first: in Shift-JIS and GBK, a character may end in a backslash's byte.
        name = _unicode_name(info) or _raw_name(info).decode(encoding, "replace")
        name = name.replace("\\", "/")
        mode = info.external_attr >> 16
        kind: Kind = "folder" if name.endswith("/") and not info.file_size else "file"
        target = ""
        if stat.S_ISLNK(mode):
            with open_zip_member(archive, info) as link:
                kind, target = "link", link.read(_MAX_LINK).decode(encoding, "replace")
        year, month, *rest = info.date_time
        modified = calendar.timegm((year, min(max(month, 1), 12), *rest))
        opener = partial(open_zip_member, archive, info)
        yield Member(name, kind, info.file_size, mode, modified, target, opener)


def _raw_name(info: zipfile.ZipInfo) -> bytes:
    return info.orig_filename.encode("utf-8" if info.flag_bits & _UTF8_NAME else "cp437")


def _unicode_name(info: zipfile.ZipInfo) -> str | None:
    """A member's name, if the zip marks it as UTF-8 or repeats it so in an extra field."""
    if info.flag_bits & _UTF8_NAME:
        return info.filename
    raw = _raw_name(info)
    extra = info.extra
    while len(extra) >= 4:
        field, size = struct.unpack_from("<HH", extra)
        if field == _UNICODE_PATH_FIELD and extra[5:9] == struct.pack("<I", zlib.crc32(raw)):
            return extra[9 : 4 + size].decode(errors="replace")
        extra = extra[4 + size :]
    return None


class _StrictHeader(tarfile.TarInfo):
    """A tar header that raises ReadError if it is damaged or too large.

    By default tarfile treats a damaged header as the end of the archive, and reads a long name of
    any size into memory.
    """

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> "_StrictHeader":
        try:
            header = super().frombuf(buf, encoding, errors)
        except tarfile.HeaderError as error:
            if any(buf) or not buf:
                raise tarfile.ReadError(str(error) if buf else "it ends too soon") from error
            raise
        extends_next = header.type in b"LKxXg"
        if extends_next and header.size > _MAX_TAR_HEADER:
            raise tarfile.ReadError("a member's header is too large")
        return header


def open_tar(path: Path) -> tarfile.TarFile:
    return tarfile.open(path, tarinfo=_StrictHeader)


def tar_members(archive: tarfile.TarFile) -> Iterator[Member]:
    for info in archive:
        kinds: dict[Kind, bool] = {
            "file": info.isreg(),
            "folder": info.isdir(),
            "link": info.issym(),
            "hard link": info.islnk(),
            "special": True,
        }
        kind = next(kind for kind, fits in kinds.items() if fits)
        opener = partial(archive.extractfile, info)
        yield Member(info.name, kind, info.size, info.mode, info.mtime, info.linkname, opener)
    # A compressed stream's checksum comes after the last member.
    assert archive.fileobj is not None
    archive.fileobj.read(_MAX_TAR_HEADER)
