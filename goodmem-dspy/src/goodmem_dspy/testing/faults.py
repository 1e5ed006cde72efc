"""The ways in which the stand-in can be told to misbehave."""

import asyncio
import json
import random
from collections.abc import Callable
from dataclasses import dataclass, field

from aiohttp import web

from .retrieval import status
from .routes import ROUTES, Reply, Request

FaultKind = int | str | bytes | Callable[[], object]

_NDJSON = "application/x-ndjson"
_DROPS = ("drop_before", "drop_after")
# What each fault puts in place of a reply's last line.
_ENDINGS: dict[object, Callable[[bytes], bytes]] = {
    "cut_between_lines": lambda line: b"",
    "cut_mid_line": lambda line: line[:20],
    "malformed": lambda line: b'{"oops\n',
    "hang_before_last_line": lambda line: b"",
}
_NAMES = (*_DROPS, *_ENDINGS, "hang", "drip", "redirect", "html", "dead_embedder", "unknown_status")


@dataclass
class Fault:
    """A failure that the stand-in was told to show. ``fired`` counts the requests that met it.

    ``kind`` is an HTTP status, one of the names, the bytes to answer with, or a function that is
    called before the request is served.
    """

    kind: FaultKind
    times: float = 1
    route: str | None = None
    skip: int = 0
    chance: float = 1
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    dice: random.Random = field(default_factory=lambda: random.Random(0), repr=False)
    fired: int = 0

    def __post_init__(self) -> None:
        if isinstance(self.kind, str) and self.kind not in _NAMES:
            raise ValueError(f"A fault is an HTTP status or one of: {', '.join(map(str, _NAMES))}.")
        if self.route is not None and self.route not in ROUTES:
            raise ValueError(f"route must be one of: {', '.join(ROUTES)}.")
        if self.kind in ("dead_embedder", "unknown_status"):
            self.route = "retrieve"

    def strikes(self, request: Request) -> bool:
        """Whether this request fails. Each call uses up one of ``skip`` or ``times``."""
        if self.route not in (None, request.route) or self.times <= 0:
            return False
        self.skip -= 1
        if self.skip >= 0 or self.dice.random() >= self.chance:
            return False
        self.times -= 1
        self.fired += 1
        return True


def error(code: int, message: str, headers: dict[str, str] | None = None) -> web.Response:
    return web.json_response({"error": message, "status": code}, status=code, headers=headers)


async def respond(
    http: web.Request, request: Request, serve: Callable[[], Reply], fault: Fault | None
) -> web.StreamResponse:
    kind = fault.kind if fault else None
    content_type = _NDJSON if request.route == "retrieve" else "application/json"
    if fault and (instead := _in_place_of_serving(fault, request, content_type)) is not None:
        return instead
    if callable(kind):
        kind()
    if kind == "hang":
        await asyncio.Event().wait()

    code, body = (200, None) if kind == "drop_before" else serve()
    if kind in _DROPS and http.transport:
        http.transport.abort()
    if kind in _DROPS or body is None or isinstance(body, bytes):
        return web.Response(status=code, body=body if isinstance(body, bytes) else None)
    items = body if isinstance(body, list) else [body]
    if kind == "dead_embedder":
        items = [status("EMBEDDER_FAILED", "Embedding failed: connection refused")]
    if kind == "unknown_status":
        items.insert(0, status("SHARD_ON_FIRE", "A status from a newer server"))
    lines = [json.dumps(item).encode() + b"\n" for item in items]
    if isinstance(kind, str) and kind in _ENDINGS:
        lines[-1] = _ENDINGS[kind](lines[-1])
    if kind not in ("cut_mid_line", "hang_before_last_line", "drip"):
        return web.Response(body=b"".join(lines), status=code, content_type=content_type)

    response = web.StreamResponse(status=code, headers={"Content-Type": content_type})
    await response.prepare(http)
    while kind == "drip":
        await response.write(b" ")
        await asyncio.sleep(0.05)
    await response.write(b"".join(lines))
    if kind == "hang_before_last_line":
        await asyncio.Event().wait()
    if http.transport:
        http.transport.close()
    return response


def _in_place_of_serving(fault: Fault, request: Request, content_type: str) -> web.Response | None:
    if isinstance(fault.kind, int):
        # Some proxies echo the request's headers.
        return error(fault.kind, f"Injected failure for {request.key}", fault.headers)
    if isinstance(fault.kind, bytes):
        return web.Response(
            body=fault.kind, status=fault.status, content_type=content_type, headers=fault.headers
        )
    if fault.kind == "redirect":
        return web.Response(status=307, headers={"Location": "/login"})
    if fault.kind == "html":
        page = f"<html>Please sign in. x-api-key: {request.key}</html>"
        return web.Response(text=page, status=fault.status, content_type="text/html")
    return None
