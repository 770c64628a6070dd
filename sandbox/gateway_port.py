"""Listens on the container's loopback, and passes each HTTP request to the host.

It runs beside the agent, which can do with it as it likes, so the host trusts nothing from it. Each
frame on stdin and stdout is a request's number, a kind, a size and that many bytes.
"""

from __future__ import annotations

import itertools
import json
import os
import queue
import select
import socket
import struct
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HEADER = struct.Struct(">IBI")
# To the host: READY with the port, then REQUEST with a line of JSON and the body, and ABORT if its
# client hangs up. From it: HEAD with JSON, any number of BODY, and then END, or ABORT if the reply
# is not whole.
READY, REQUEST, HEAD, BODY, END, ABORT = range(6)
MAX_BODY = int(sys.argv[1])
HANG_UP_CHECK_INTERVAL = 0.05

_numbers = itertools.count(1)
_replies: dict[int, queue.SimpleQueue[tuple[int, bytes]]] = {}
_sending = threading.Lock()


def send(number: int, kind: int, payload: bytes) -> None:
    with _sending:
        sys.stdout.buffer.write(HEADER.pack(number, kind, len(payload)) + payload)
        sys.stdout.buffer.flush()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self) -> None:
        body = self.read_body()
        line = {"method": self.command, "path": self.path[:1000], "too_large": body is None}
        line["betas"] = ",".join(self.headers.get_all("anthropic-beta", []))[:2000]
        number = next(_numbers)
        replies = _replies[number] = queue.SimpleQueue()
        try:
            send(number, REQUEST, json.dumps(line).encode() + b"\n" + (body or b""))
            if (frame := self.receive(replies))[0] != HEAD:
                self.close_connection = True
                return
            head = json.loads(frame[1])
            self.send_response(head["status"])
            for name, value in {**head["headers"], "Transfer-Encoding": "chunked"}.items():
                self.send_header(name, value)
            self.end_headers()
            while (frame := self.receive(replies))[0] == BODY:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(frame[1]), frame[1]))
            if frame[0] == END:
                self.wfile.write(b"0\r\n\r\n")
            self.close_connection |= frame[0] != END or self.command == "HEAD"
        except OSError:
            self.close_connection = True
            send(number, ABORT, b"")
        finally:
            del _replies[number]

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_CONNECT = forward

    def receive(self, replies: queue.SimpleQueue[tuple[int, bytes]]) -> tuple[int, bytes]:
        """Wait for the host's next frame. Raises OSError if the client hangs up first."""
        client = self.connection
        while True:
            try:
                return replies.get(timeout=HANG_UP_CHECK_INTERVAL)
            except queue.Empty:
                if select.select([client], [], [], 0)[0] and not client.recv(1, socket.MSG_PEEK):
                    raise ConnectionResetError from None

    def read_body(self) -> bytes | None:
        """Read the whole body, and return None if it is too large to keep."""
        is_chunked = "chunked" in self.headers.get("Transfer-Encoding", "").lower()
        kept, total = bytearray(), 0
        while True:
            if is_chunked:
                left = size = int(self.rfile.readline().split(b";")[0], 16)
            else:
                left = size = int(self.headers.get("Content-Length") or 0)
            while left > 0 and (block := self.rfile.read(min(left, 1 << 20))):
                left, total = left - len(block), total + len(block)
                kept += block if total <= MAX_BODY else b""
            if is_chunked:
                self.rfile.readline()
            if not (is_chunked and size):
                return bytes(kept) if total <= MAX_BODY else None

    def log_message(self, *_: object) -> None:
        """Nobody reads this program's stderr."""


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def main() -> None:
    server = Server(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    send(0, READY, b"%d" % server.server_port)
    while header := sys.stdin.buffer.read(HEADER.size):
        number, kind, size = HEADER.unpack(header)
        payload = sys.stdin.buffer.read(size)
        if replies := _replies.get(number):
            replies.put((kind, payload))
    os._exit(0)


if __name__ == "__main__":
    main()
