"""An SDK client on one socket, with limits on how long and how large a reply may be."""

import math
import os
import socket
import ssl
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

import httpx
from goodmem import Goodmem
from pydantic import SecretStr

from ..errors import GoodMemError, GoodMemInputError
from .exiting import exit_has_begun
from .replies import refuse_foreign
from .threads import Caller, callers, per_process

# Under the 30 seconds after which servers commonly drop an idle connection.
KEEP_ALIVE = 25
# httpx times each read alone, so a reply that drips would never end. A whole reply gets this many
# timeouts, and a second more for each so many bytes, so that a slow network is no failure.
_TIMEOUTS_FOR_A_REPLY = 1.4
_BYTES_A_SECOND = 50_000
# httpx sends a file 64 kB at a time, and each block has its cost at both ends.
UPLOAD_BLOCK = 2**19


class Link:
    """Serves one request at a time, for any key. ``hang_up`` may come from another thread."""

    def __init__(self, url: str, verify: bool | str) -> None:
        self.address = url, verify
        self._http = httpx.Client(
            base_url=url,
            # Loading the trust store is nearly all that a client costs, and plain HTTP needs none.
            verify=_tls(verify if url.startswith("https") else False),
            limits=httpx.Limits(keepalive_expiry=KEEP_ALIVE),
            event_hooks={"request": [self._follow], "response": [refuse_foreign, self._limit]},
        )
        self.sdk = Goodmem(http_client=self._http)
        self.hung_up, self.idle_since = False, 0.0
        self._key: SecretStr | None = None
        self._socket: socket.socket | None = None
        self._callers: tuple[Caller, ...] = ()
        self._deadline = self._timeout = self._max_bytes = math.inf

    def prepare(self, key: SecretStr, timeout: float, max_bytes: int) -> None:
        if key != self._key:
            self._http.headers["x-api-key"] = key.get_secret_value()
            self._http.cookies.clear()
        if timeout != self._timeout:
            self._http.timeout = httpx.Timeout(timeout)
        self._key, self._timeout, self._max_bytes = key, timeout, max_bytes
        self._callers, self._deadline = callers.get(), math.inf

    @property
    def unwanted(self) -> bool:
        """Whether the reply is overdue, or its caller has gone."""
        gone = exit_has_begun() or any(caller.gone for caller in self._callers)
        return gone or time.monotonic() > self._deadline

    def hang_up(self) -> None:
        self.hung_up = True
        with suppress(OSError):
            # Not an SSLSocket's own method, after which a write under way could go out in clear.
            if self._socket:
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def hang_up_as_timeout(self) -> Iterator[None]:
        """Report what follows from our own hanging up as the timeout that it is."""
        try:
            yield
        except Exception:
            if self.hung_up:
                raise httpx.ReadTimeout("The reply took too long") from None
            raise

    def _follow(self, request: httpx.Request) -> None:
        request.extensions["trace"] = self._on_progress
        body = request.stream
        is_upload = request.headers.get("content-type", "").startswith("multipart/")
        if is_upload and isinstance(body, httpx.SyncByteStream):
            request.stream = _LargeBlocks(body)

    def _on_progress(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = info["return_value"].get_extra_info("socket")
        elif event.endswith("receive_response_headers.started"):
            self._deadline = time.monotonic() + self._timeout * _TIMEOUTS_FOR_A_REPLY

    def _limit(self, response: httpx.Response) -> None:
        # The limit is on the unpacked bytes, since a few of gzip can hold gigabytes.
        source = cast(httpx.SyncByteStream, response.stream)
        blocks: Iterable[bytes] = source
        if packing := response.headers.pop("content-encoding", None):
            packed = httpx.Response(200, headers={"content-encoding": packing}, stream=source)
            blocks = packed.iter_bytes()
        response.stream = _Body(self._counted(blocks), source)

    def _counted(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        size = 0
        with self.hang_up_as_timeout():
            for block in blocks:
                size += len(block)
                if size > self._max_bytes:
                    raise GoodMemError(
                        f"The reply is over {self._max_bytes / 2**20:.0f} MiB; ask for less at a "
                        "time, and check that base_url is GoodMem's address.",
                        code="reply_too_large",
                    )
                self._deadline += len(block) / _BYTES_A_SECOND
                yield block


class _Body(httpx.SyncByteStream):
    def __init__(self, blocks: Iterator[bytes], source: httpx.SyncByteStream) -> None:
        self._blocks = blocks
        self._source: httpx.SyncByteStream | None = source

    def __iter__(self) -> Iterator[bytes]:
        return self._blocks

    def close(self) -> None:
        if self._source:
            self._source.close()
        # httpx's reply and its stream refer to each other. Until the garbage collector ran, this
        # would keep the reply's content in memory.
        self._blocks, self._source = iter(()), None


class _LargeBlocks(httpx.SyncByteStream):
    def __init__(self, source: Iterable[bytes]) -> None:
        self._source = source

    def __iter__(self) -> Iterator[bytes]:
        blocks: list[bytes] = []
        for block in self._source:
            blocks.append(block)
            if sum(map(len, blocks)) >= UPLOAD_BLOCK:
                yield b"".join(blocks)
                blocks.clear()
        yield b"".join(blocks)


_tls_contexts = per_process(dict[bool | str, ssl.SSLContext])


def _tls(verify: bool | str) -> ssl.SSLContext:
    contexts = _tls_contexts()
    return contexts.get(verify) or contexts.setdefault(verify, _new_tls(verify))


def _new_tls(verify: bool | str) -> ssl.SSLContext:
    if isinstance(verify, bool):
        return httpx.create_ssl_context(verify=verify)
    with suppress(OSError):
        if os.path.isdir(verify):
            return ssl.create_default_context(capath=verify)
        return ssl.create_default_context(cafile=verify)
    raise GoodMemInputError(f"verify_ssl names {verify}, which is not a readable PEM CA file.")
