"""Moving files to and from the container. sandbox/supervisor/jobs.py is the other end."""

import errno
import io
import os
import struct
from collections.abc import Generator, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from lockedroom.cases.members import Kind, Member
from lockedroom.common.errors import InputError
from lockedroom.common.jsonish import Json
from lockedroom.runtime.docker.channel import INPUT_CHUNK, Channel, SupervisorCall
from lockedroom.runtime.docker.results import local_errno

# A member's kind, mode, time and size, and the lengths of its name and its link's target.
ENTRY = struct.Struct(">BHqQHH")
KINDS: tuple[Kind, ...] = ("file", "folder", "link", "special")
# The length of a block from `pick`. Zero or less ends a file, and is its errno, negated.
LENGTH = struct.Struct(">i")
LARGEST_BLOCK = 1 << 20
LONGEST_LISTING = 256 << 20
SHORT_TIMEOUT = 30
TRANSFER_TIMEOUT = 900
# Enough of stderr for a path.
KEEP = 4096


def read(channel: Channel, path: str, offset: int, size: int) -> tuple[bytes, int]:
    timeout = SHORT_TIMEOUT if size <= 64 << 20 else TRANSFER_TIMEOUT
    request = _request("read", path, timeout, offset=offset, size=size)
    with channel.open(request, streamed=True) as call:
        content = bytearray()
        while chunk := call.read():
            content += chunk
            if len(content) > size:
                raise channel.fail("it sent more of a file than was asked for")
        _require_success(call, path)
        digits = bytes(call.stderr[:19])
        return bytes(content), int(digits) if digits.isdigit() else 0


def put(channel: Channel, path: str, members: Iterable[Member]) -> None:
    with channel.open(_request("put", path, TRANSFER_TIMEOUT, stdin=True)) as call:
        if all(map(call.write, _batched(_encode(members)))):
            call.end_input()
        _require_success(call, path)


def get(channel: Channel, path: str, *, contents: bool) -> Generator[Member, None, None]:
    request = _request("get", path, TRANSFER_TIMEOUT if contents else SHORT_TIMEOUT)
    with channel.open(request | {"contents": contents}, streamed=True) as call:
        source = io.BufferedReader(_CallOutput(call, path), 1 << 16)
        while source.peek(1):
            kind, mode, modified, size, *sizes = ENTRY.unpack(_read_exactly(source, ENTRY.size))
            name, target = (os.fsdecode(_read_exactly(source, each)) for each in sizes)
            if kind >= len(KINDS) or "\0" in name + target:
                raise channel.fail("it sent a malformed file")
            content = _Part(source, size if contents and KINDS[kind] == "file" else 0)
            reader = partial(io.BufferedReader, content)
            yield Member(name, KINDS[kind], size, mode, modified, target, reader)
            content.skip()


def scan(channel: Channel, path: str, unlock: bool) -> Iterator[bytes]:
    request = _request("scan", path, TRANSFER_TIMEOUT, unlock=unlock)
    with channel.open(request, streamed=True) as call:
        source = io.BufferedReader(_CallOutput(call, path), 1 << 16)
        while line := source.readline(LONGEST_LISTING):
            if not line.endswith(b"\n"):
                raise OSError(errno.EFBIG, "A folder holds too many files", path)
            yield line


def pick(
    channel: Channel, path: str, wanted: Sequence[tuple[str, str]], unlock: bool
) -> Generator[bytes | int, None, None]:
    request = _request("pick", path, TRANSFER_TIMEOUT, files=wanted, unlock=unlock)
    with channel.open(request, streamed=True) as call:
        source = io.BufferedReader(_CallOutput(call, path), 1 << 16)
        while source.peek(1):
            (size,) = LENGTH.unpack(_read_exactly(source, LENGTH.size))
            if size > LARGEST_BLOCK:
                raise channel.fail("it sent a malformed file")
            if size > 0:
                yield _read_exactly(source, size)
            else:
                yield local_errno(-size) if size else 0


def _request(op: str, path: str, timeout: float, **details: object) -> Json:
    return {"op": op, "path": path, "timeout": timeout, "keep": KEEP, "stdin": False, **details}


def _require_success(call: SupervisorCall, path: str) -> None:
    status = call.finished().status
    if status != 0:
        number = errno.ETIMEDOUT if status is None else local_errno(status)
        raise OSError(number, os.strerror(number), call.stderr.decode(errors="replace") or path)


def _encode(members: Iterable[Member]) -> Iterator[bytes]:
    for member in members:
        name, target = os.fsencode(member.name), os.fsencode(member.target)
        size = member.size if member.kind == "file" else 0
        fields = (member.mode & 0o777, int(member.modified), size, len(name), len(target))
        yield ENTRY.pack(KINDS.index(member.kind), *fields) + name + target
        if size and (reader := member.open()):
            with reader:
                while size:
                    block = reader.read(min(size, INPUT_CHUNK))
                    if not block:
                        raise InputError("A file shrank while it was being sent. Try again.")
                    size -= len(block)
                    yield block


def _batched(parts: Iterable[bytes]) -> Iterator[bytes]:
    """Join small parts, so that a folder of small files does not cost two frames each."""
    batch, size = [], 0
    for part in parts:
        batch.append(part)
        size += len(part)
        if size >= INPUT_CHUNK:
            yield b"".join(batch)
            batch, size = [], 0
    yield b"".join(batch)


def _read_exactly(source: io.BufferedIOBase, size: int) -> bytes:
    data = source.read(size)
    if len(data) < size:
        raise OSError(errno.EIO, "The transfer ended too soon")
    return data


class _CallOutput(io.RawIOBase):
    """A call's stdout as a file. Its end raises OSError if the call failed."""

    def __init__(self, call: SupervisorCall, path: str) -> None:
        self._call, self._path = call, path
        self._chunk = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._chunk = self._chunk or memoryview(self._call.read())
        if not self._chunk:
            _require_success(self._call, self._path)
        count = min(len(buffer), len(self._chunk))
        buffer[:count], self._chunk = self._chunk[:count], self._chunk[count:]
        return count


class _Part(io.RawIOBase):
    """The next `size` bytes of a stream."""

    def __init__(self, source: io.BufferedIOBase, size: int) -> None:
        self._source, self._left = source, size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def skip(self) -> None:
        while self._left:
            self._take(INPUT_CHUNK)

    def _take(self, most: int) -> bytes:
        data = _read_exactly(self._source, min(most, self._left))
        self._left -= len(data)
        return data
