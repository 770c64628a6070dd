"""A container engine on a Unix socket that describes itself as told, and starts nothing."""

import json
import re
import socketserver
import threading
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit


class FakeEngine(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        super().__init__(str(path), _Handler)
        self.address = f"unix://{path}"
        self.is_podman = False
        self.info = {"SecurityOptions": ["name=seccomp,profile=builtin"]}
        #: Given the last create request, returns why that container does not start.
        self.refusal = lambda policy: "no reason"
        #: If set, the container starts instead, prints this on stderr, and ends.
        self.last_words = None
        #: How many of the next look-ups of an image find none.
        self.absences = 0
        #: The one event that a build or a pull reports.
        self.event = {}
        self.created = []
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def headers_of(self, path):
        return [headers for seen, headers in self.requests if seen == path]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def respond(self):
        engine, body = self.server, self.read_body()
        path = re.sub(r"^/v[\d.]+", "", urlsplit(self.path).path)
        engine.requests.append((path, self.headers))
        if path == "/version":
            self.reply({"ApiVersion": "1.45", "Version": "26.1"})
        elif path == "/info":
            self.reply(engine.info)
        elif re.fullmatch(r"/images/.+/json", path):
            engine.absences -= 1
            if engine.absences >= 0:
                self.reply({"message": "No such image"}, 404)
            else:
                self.reply({"Id": "sha256:1"})
        elif path in ("/build", "/images/create"):
            self.reply(engine.event)
        elif path == "/containers/create":
            engine.created.append(json.loads(body))
            self.reply({"Id": f"c{len(engine.created)}"})
        elif path.endswith("/attach"):
            self.attach()
        elif path.endswith("/start") and engine.last_words is None:
            self.reply({"message": engine.refusal(engine.created[-1])}, 500)
        else:
            self.reply([] if path == "/containers/json" else {})

    do_GET = do_POST = do_PUT = do_DELETE = respond

    def attach(self):
        self.send_response(101)
        self.end_headers()
        self.close_connection = True
        if self.rfile.read(1):
            words = self.server.last_words.encode()
            self.wfile.write(b"\2\0\0\0" + len(words).to_bytes(4) + words)
            self.connection.shutdown(1)
            self.rfile.read()

    def read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            body += chunk
        return body

    def reply(self, content, status=200):
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Api-Version", "1.45")
        if self.close_connection:
            self.send_header("Connection", "close")
        if self.server.is_podman:
            self.send_header("Libpod-Api-Version", "5.4.2")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
