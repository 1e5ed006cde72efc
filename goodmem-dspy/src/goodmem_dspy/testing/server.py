"""Serves the stand-in on loopback, from a thread of its own."""

import asyncio
import json
import logging
import math
import ssl
import threading
import time
from collections import deque
from functools import partial
from typing import Any

import lark
from aiohttp import web
from typing_extensions import Self

from .embedders import Embedder
from .faults import Fault, FaultKind, error, respond
from .filtering import CastError
from .routes import ROUTES, Request
from .state import RefusedError, State

_UPLOAD = "multipart/form-data"


class Server:
    """A context manager. The libraries' own tests set its attributes and read its state.

    Attributes:
        latency: Seconds for a round trip. A new connection costs one more.
        rate_limit: Requests a second, past which the answer is 429.
        body_limit: Bytes in a request, past which the answer is 413.
        requests: Each request received, while ``recording``.
        peers: The address of each connection seen.
        receiving: How many uploads have begun and not yet arrived whole.
    """

    def __init__(
        self, embedder: Embedder | None = None, tls: ssl.SSLContext | None = None, port: int = 0
    ) -> None:
        self.state, self._tls, self._port = State(embedder), tls, port
        self.latency, self.rate_limit, self.body_limit = 0.0, math.inf, math.inf
        self.recording, self.count = True, 0
        self.requests: list[Request] = []
        self.faults: list[Fault] = []
        self.peers: set[object] = set()
        self._admitted: deque[float] = deque()
        self.receiving = self.in_flight = self.most_in_flight = 0

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self.state.worker.shutdown(cancel_futures=True)

    def fail(self, kind: FaultKind, times: float = 1, **options: Any) -> Fault:
        self.faults.append(Fault(kind, times, **options))
        return self.faults[-1]

    def open_connections(self) -> int:
        return len(self._runner.server.connections) if self._runner.server else 0

    async def _start(self) -> None:
        app = web.Application(client_max_size=2**31)
        for name, route in ROUTES.items():
            app.router.add_route(route.method, f"/v1{route.path}", partial(self._handle, name))
        app.router.add_get("/standin/count", self._count)
        app.router.add_route("*", "/{rest:.*}", partial(self._handle, "unknown"))
        # Clients hang up on purpose here, which aiohttp would log as an error.
        quiet = logging.Logger("standin", logging.CRITICAL)
        self._runner = web.AppRunner(
            app, access_log=None, logger=quiet, handler_cancellation=True, shutdown_timeout=0.01
        )
        await self._runner.setup()
        site = web.TCPSite(
            self._runner, "127.0.0.1", self._port, ssl_context=self._tls, backlog=512
        )
        await site.start()
        self.url = f"http{'s' * bool(self._tls)}://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _count(self, _: web.Request) -> web.Response:
        return web.json_response(self.count)

    async def _handle(self, route: str, http: web.Request) -> web.StreamResponse:
        peer = http.get_extra_info("peername")
        handshake = self.latency * (peer not in self.peers)
        self.peers.add(peer)
        self.receiving += (is_upload := http.content_type == _UPLOAD)
        try:
            request = await _parsed(route, http)
        finally:
            self.receiving -= is_upload
        self.count += 1
        if self.recording:
            self.requests.append(request)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            await asyncio.sleep(handshake + self.latency)
            return await self._answer(http, request)
        except RefusedError as refusal:
            return error(refusal.status, str(refusal))
        except (lark.LarkError, CastError) as problem:
            return error(400, f"Invalid filter: {problem}")
        finally:
            self.in_flight -= 1

    async def _answer(self, http: web.Request, request: Request) -> web.StreamResponse:
        if request.route == "unknown":
            return web.Response(status=404, text=f"Endpoint {http.method} {http.path} not found")
        if request.key not in self.state.keys:
            return error(401, "Invalid API key")
        route = ROUTES[request.route]
        if route.permission in self.state.keys[request.key]:
            return error(403, f"Permission denied: {route.permission}")
        now = time.monotonic()
        while self._admitted and self._admitted[0] < now - 1:
            self._admitted.popleft()
        if len(self._admitted) >= self.rate_limit:
            return error(429, "Too many requests", {"Retry-After": "1"})
        self._admitted.append(now)
        if (http.content_length or 0) > self.body_limit:
            return error(413, "Request body too large")
        fault = next((fault for fault in self.faults if fault.strikes(request)), None)
        serve = partial(route.serve, self.state, request)
        return await respond(http, request, serve, fault)


async def _parsed(route: str, http: web.Request) -> Request:
    body, upload = None, b""
    if http.content_type == _UPLOAD:
        reader: Any = await http.multipart()
        parts = {part.name: (part.filename, bytes(await part.read())) async for part in reader}
        body, (filename, upload) = json.loads(parts["request"][1]), parts["file"]
        body["metadata"] = {**(body.get("metadata") or {}), "filename": filename}
    elif http.can_read_body:
        body = json.loads(await http.read())
    key = http.headers.get("x-api-key", "")
    return Request(route, http.match_info.get("id", ""), dict(http.query), body, upload, key)
