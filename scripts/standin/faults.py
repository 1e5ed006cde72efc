"""The ways in which the stand-in can be told to misbehave."""

import asyncio
import json
import random
from collections.abc import Callable
from dataclasses import dataclass, field

from aiohttp import web

from .retrieval import status
from .routes import Reply, Request

NDJSON = "application/x-ndjson"
_DROPS = ("drop_before", "drop_after")


@dataclass
class Fault:
    """Applies ``kind`` to ``times`` requests of a route (or of any), after letting ``skip`` pass.

    ``kind`` is an HTTP status, a name that ``respond`` knows, the bytes to answer with, or a
    function that is called before the request is served.
    """

    kind: int | str | bytes | Callable[[], object]
    times: float = 1
    route: str | None = None
    skip: int = 0
    chance: float = 1
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    dice: random.Random = field(default_factory=lambda: random.Random(0))

    def strikes(self, request: Request) -> bool:
        if self.route not in (None, request.route) or self.times <= 0:
            return False
        self.skip -= 1
        if self.skip >= 0 or self.dice.random() >= self.chance:
            return False
        self.times -= 1
        return True


def error(code: int, message: str, headers: dict[str, str] | None = None) -> web.Response:
    return web.json_response({"error": message, "status": code}, status=code, headers=headers)


async def respond(
    http: web.Request, request: Request, serve: Callable[[], Reply], fault: Fault | None
) -> web.StreamResponse:
    kind = fault.kind if fault else None
    streamed = request.route == "retrieve"
    content_type = NDJSON if streamed else "application/json"
    if callable(kind):
        kind()
    if isinstance(kind, int):
        # Some proxies echo the request's headers.
        return error(kind, f"Injected failure for {request.key}", fault.headers)
    if isinstance(kind, bytes):
        return web.Response(body=kind, status=fault.status, content_type=content_type)
    if kind == "redirect":
        return web.Response(status=307, headers={"Location": "/login"})
    if kind == "html":
        page = f"<html>Please sign in. x-api-key: {request.key}</html>"
        return web.Response(text=page, status=fault.status, content_type="text/html")
    if kind == "hang":
        await asyncio.Event().wait()

    code, body = (200, None) if kind == "drop_before" else serve()
    if kind in _DROPS:
        http.transport.abort()
        return web.Response()
    if body is None or isinstance(body, bytes):
        return web.Response(status=code, body=body)
    if streamed and kind == "dead_embedder":
        body = [status("EMBEDDER_FAILED", "Embedding failed: connection refused")]
    if streamed and kind == "unknown_status":
        body.insert(0, status("SHARD_ON_FIRE", "A status from a newer server"))
    lines = [json.dumps(item).encode() + b"\n" for item in (body if streamed else [body])]
    if kind in ("cut_between_lines", "cut_mid_line", "malformed"):
        last = lines.pop()
        lines += {"cut_mid_line": [last[:20]], "malformed": [b'{"oops\n']}.get(kind, [])
    if kind == "cut_mid_line":
        response = web.StreamResponse(status=code, headers={"Content-Type": content_type})
        await response.prepare(http)
        await response.write(b"".join(lines))
        http.transport.close()
        return response
    return web.Response(body=b"".join(lines), status=code, content_type=content_type)
