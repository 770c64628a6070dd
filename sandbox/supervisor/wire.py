"""Frames to and from the host: two lengths, a JSON header, then raw bytes."""

from __future__ import annotations

import json
import os
import struct

# Importing typing would add to every start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LENGTHS = struct.Struct(">II")


def receive(fd: int) -> tuple[dict[str, Any], bytearray]:
    """Return the next frame. Raises EOFError when the host has gone."""
    header_size, payload_size = LENGTHS.unpack(_read_exactly(fd, LENGTHS.size))
    return json.loads(_read_exactly(fd, header_size)), _read_exactly(fd, payload_size)


def send(fd: int, header: dict[str, Any], payload: bytes = b"") -> None:
    encoded = json.dumps(header).encode()
    write_all(fd, LENGTHS.pack(len(encoded), len(payload)) + encoded + payload)


def write_all(fd: int, data: bytes | bytearray) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(fd, rest) :]


def _read_exactly(fd: int, size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        count = os.readv(fd, [rest])
        if not count:
            raise EOFError
        rest = rest[count:]
    return data
