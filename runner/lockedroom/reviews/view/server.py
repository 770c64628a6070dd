"""The web application of `lockedroom view`, which only the holder of its address can use."""

import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import anyio
import uvicorn
from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lockedroom.common.errors import InputError, LockedRoomError, describe_error
from lockedroom.common.jsonish import Json
from lockedroom.common.logs import log
from lockedroom.common.schemas import describe_errors
from lockedroom.common.settings import SandboxSettings
from lockedroom.common.text import printable
from lockedroom.reviews.view.documents import Documents
from lockedroom.reviews.view.live import LiveReview, Outdated, Proposal

HOST = "127.0.0.1"
#: How long after the last decision the exports are written, in seconds.
QUIET_TIME = 2.0
#: A large table takes seconds to export, which slows decisions, so it waits for a longer pause.
QUIET_TIME_PER_CELL = 0.003

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _Query(BaseModel):
    #: Of the table that the page shows.
    version: str
    row: int = 0
    column: int = 0
    #: How many decisions the page knows of.
    seen: int = Field(default=0, ge=0)
    citation: int | None = Field(default=None, ge=0)
    name: str | None = None
    page: int | None = Field(default=None, ge=1)

    @classmethod
    def of(cls, request: Request) -> "_Query":
        return cls.model_validate(dict(request.query_params))


class _OwnerOnly:
    """Refuses a request without the token, for another host's name, or from another site.

    The token is in the path, because a cookie would also go to every other port on this machine.
    """

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app, self._token = app, token.encode()
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in (HOST, "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = Response("Open the address that `lockedroom view` printed.\n", 403)
        await (self._app if self._allows(scope) else refusal)(scope, receive, send_with_headers)

    def _allows(self, scope: Scope) -> bool:
        headers = Headers(scope=scope)
        host, token = headers.get("host"), scope["raw_path"][1:].partition(b"/")[0]
        return (
            host in self._hosts
            and headers.get("origin", f"http://{host}") == f"http://{host}"
            and secrets.compare_digest(token, self._token)
        )


class _Endpoints:
    def __init__(self, live: LiveReview, documents: Documents, decided: threading.Event) -> None:
        self._live, self._documents, self._decided = live, documents, decided
        self._drawing = anyio.Lock()

    def routes(self) -> list[Route]:
        return [
            Route("/", self.page),
            Route("/row", self.row),
            Route("/changes", self.changes),
            Route("/decisions", self.decide, methods=["POST"]),
            Route("/document", self.document),
            *(Route(f"/review.{kind}", self.download) for kind in ("xlsx", "csv", "html")),
        ]

    def page(self, _: Request) -> Response:
        return HTMLResponse(self._live.page())

    def row(self, request: Request) -> Response:
        query = _Query.of(request)
        return JSONResponse(self._live.row(query.version, query.row))

    def changes(self, request: Request) -> Response:
        query = _Query.of(request)
        return JSONResponse(self._live.changes(query.version, query.seen))

    async def decide(self, request: Request) -> Response:
        query, proposal = _Query.of(request), Proposal.model_validate_json(await request.body())
        row = await run_in_threadpool(self._live.decide, query.version, query.row, proposal)
        self._decided.set()
        return JSONResponse(row)

    async def document(self, request: Request) -> Response:
        async with self._drawing:
            # Someone who moves quickly does not wait for the pages that they have passed.
            if await request.is_disconnected():
                return Response(status_code=204)
            return JSONResponse(await run_in_threadpool(self.draw, _Query.of(request)))

    def draw(self, query: _Query) -> Json:
        reviewed = self._live.cell(query.version, query.row, query.column)
        cited = dict(enumerate(reviewed.cell.citations))
        citation = None if query.citation is None else cited.get(query.citation)
        source = self._live.header.source
        return self._documents.page(source, reviewed.row, citation, query.name, query.page)

    def download(self, request: Request) -> Response:
        path = next(each for each in self._live.export() if request.url.path.endswith(each.suffix))
        return FileResponse(path, filename=path.name)


def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, ValidationError):
        message = " ".join(describe_errors(error))
    else:
        message = describe_error(error) if isinstance(error, OSError) else str(error)
    status = 409 if isinstance(error, Outdated) else 400
    return Response(printable(message), status, media_type="text/plain")


@contextmanager
def _exporting(live: LiveReview) -> Iterator[threading.Event]:
    """Yield an event to set after a decision. Exports follow at the next pause, and at the end."""
    decided, stopping = threading.Event(), threading.Event()

    def export_at_pauses() -> None:
        while decided.wait() and not stopping.is_set():
            decided.clear()
            pause = QUIET_TIME + QUIET_TIME_PER_CELL * live.cell_count
            if stopping.wait(pause) or decided.is_set():
                continue
            try:
                live.export_if_behind()
            except (LockedRoomError, OSError) as error:
                log.warning(str(error))

    thread = threading.Thread(target=export_at_pauses, daemon=True)
    thread.start()
    try:
        yield decided
    finally:
        stopping.set()
        decided.set()
        thread.join()
        live.export_if_behind()


def serve(
    live: LiveReview, settings: SandboxSettings, port: int, announce: Callable[[str], None]
) -> None:
    """Call `announce` with the address, and serve until a signal. Raises InputError."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another --port, or omit it."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
    with listener, Documents(settings) as documents, _exporting(live) as decided:
        endpoints = _Endpoints(live, documents, decided)
        app = Starlette(
            routes=[Mount(f"/{token}", routes=endpoints.routes())],
            exception_handlers=dict.fromkeys((LockedRoomError, ValidationError, OSError), _refuse),
        )
        guarded = _OwnerOnly(app, token, port)
        config = uvicorn.Config(guarded, lifespan="off", ws="none", log_level="error")

        def warm_up() -> None:
            with suppress(LockedRoomError, OSError):
                endpoints.draw(_Query(version=live.version))

        threading.Thread(target=warm_up, daemon=True).start()
        announce(f"http://{HOST}:{port}/{token}/")
        uvicorn.Server(config).run([listener])
