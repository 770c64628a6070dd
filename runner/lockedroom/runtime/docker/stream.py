"""Frames over a container's attached stream. The other end is not trusted."""

import os
import select
import socket
import ssl
import struct
import threading
import time
import weakref
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple

# The engine wraps output in packets of its own: the stream's number, padding, a length.
PACKET = struct.Struct(">B3xI")
STDOUT, STDERR = 1, 2
# The call's id, the frame's kind and the payload's size.
HEADER = struct.Struct(">IBI")
MAX_PAYLOAD = 64 << 10
MAX_READ_AHEAD = 16 << 20
MAX_STDERR = 2000
TOO_SLOW = "it did not answer in time"

# What a plain socket and a TLS socket raise when they would have to wait.
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Kind(IntEnum):
    REQUEST, STDIN, STDOUT, STDERR, CREDIT, CANCEL, RESULT, OPENED, RUN = range(9)


class Frame(NamedTuple):
    call_id: int
    kind: int
    payload: bytes = b""

    def encode(self) -> bytes:
        return HEADER.pack(self.call_id, self.kind, len(self.payload)) + self.payload


class StreamBroken(Exception):
    """The stream ended, stalled or carried something that is not a frame."""


class StreamEnded(StreamBroken):
    """The container went without saying why."""


class Stream:
    """One thread may receive while any others send."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(0)
        self._socket = connection
        self._fd = connection.fileno()
        self._readable, self._writable = select.poll(), select.poll()
        self._readable.register(self._fd, select.POLLIN)
        self._writable.register(self._fd, select.POLLOUT)
        # TLS cannot be read and written at once. The lock is never held while waiting.
        self._socket_lock = threading.RLock()
        self._send_lock = threading.Lock()
        self._unsent = bytearray()
        self._read_ahead = bytearray()
        self._packets = bytearray()
        self._frames = bytearray()
        self._packet_stream = self._packet_left = 0
        self._stderr = b""
        _open_streams.add(self)

    def send(self, data: bytes, deadline: float) -> None:
        """Send `data` whole. After Ctrl-C the rest goes with the next, so no frame is torn."""
        with self._send_lock:
            self._unsent += data
            while self._unsent:
                try:
                    with self._socket_lock:
                        del self._unsent[: self._socket.send(bytes(self._unsent[: 1 << 18]))]
                except _WOULD_BLOCK:
                    if time.monotonic() >= deadline:
                        raise StreamBroken(TOO_SLOW) from None
                    if not self._make_room():
                        # Briefly: TLS may be waiting to read, and another thread may close it.
                        self._writable.poll(10)
                except (OSError, ValueError) as error:
                    raise self._ended() from error

    def receive(self, deadline: float) -> list[Frame]:
        """Return the frames that have come, waiting until the deadline for the first."""
        while True:
            # Bounded, in case another thread closes the descriptor and its number is reused.
            wait = 0 if self._read_ahead else min(max(deadline - time.monotonic(), 0), 1)
            self._readable.poll(wait * 1000)
            try:
                with self._socket_lock:
                    # More than a TLS record, so that none is left half read where poll misses it.
                    data = bytes(self._read_ahead) or self._socket.recv(1 << 16)
                    self._read_ahead.clear()
                if not data:
                    raise self._ended()
                self._packets += data
                self._unwrap_packets()
            except _WOULD_BLOCK:
                pass
            except (OSError, ValueError) as error:
                raise self._ended() from error
            if (frames := self._whole_frames()) or time.monotonic() >= deadline:
                return frames

    def close(self) -> None:
        """Close the connection, and wake a thread that is waiting on it."""
        _open_streams.discard(self)
        with self._socket_lock:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            with suppress(OSError):
                self._socket.close()

    def _make_room(self) -> bool:
        """Read ahead, as Podman takes no input while its output is blocked. Return if any came."""
        with self._socket_lock, suppress(OSError, ValueError):
            if len(self._read_ahead) < MAX_READ_AHEAD and (data := self._socket.recv(1 << 16)):
                self._read_ahead += data
                return True
        return False

    def _unwrap_packets(self) -> None:
        packets = self._packets
        while packets:
            if not self._packet_left:
                if len(packets) < PACKET.size:
                    return
                self._packet_stream, self._packet_left = PACKET.unpack_from(packets)
                del packets[: PACKET.size]
            part = packets[: self._packet_left]
            del packets[: len(part)]
            self._packet_left -= len(part)
            if self._packet_stream == STDOUT:
                self._frames += part
            else:
                self._stderr = (self._stderr + part)[-MAX_STDERR:]

    def _whole_frames(self) -> list[Frame]:
        buffer, frames = self._frames, []
        while len(buffer) >= HEADER.size:
            call_id, kind, size = HEADER.unpack_from(buffer)
            if size > MAX_PAYLOAD:
                raise StreamBroken("it sent a frame that is too large")
            end = HEADER.size + size
            if len(buffer) < end:
                break
            frames.append(Frame(call_id, kind, bytes(buffer[HEADER.size : end])))
            del buffer[:end]
        return frames

    def _ended(self) -> StreamBroken:
        said = self._stderr.decode(errors="replace").strip()
        if said:
            return StreamBroken(said)
        return StreamEnded("its container was stopped or removed, or the engine was")


def _detach_in_child() -> None:
    """Drop a forked child's copies of the streams, which would keep the containers running."""
    with open(os.devnull, "rb") as null:
        for stream in _open_streams:
            os.dup2(null.fileno(), stream._fd, inheritable=False)
    _open_streams.clear()


_open_streams: weakref.WeakSet[Stream] = weakref.WeakSet()
os.register_at_fork(after_in_child=_detach_in_child)
