"""SDK clients, kept open and shared across the process."""

import functools
import os
import ssl
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx
from goodmem import Goodmem
from pydantic import SecretStr

from .errors import GoodMemInputError
from .replies import refuse_foreign
from .threads import MAX_THREADS, after_fork

# Under the 30 seconds after which servers commonly drop an idle connection.
_KEEP_ALIVE = 25

_Idle = list[tuple[Goodmem, httpx.Client]]


class Pool:
    """Lends each request a client with one connection, the most recently used first.

    One shared httpx client would scan all its connections, under a lock, for every request.
    """

    def __init__(self, url: str, key: SecretStr, verify: bool | str, timeout: float) -> None:
        self._url, self._key, self._timeout = url, key, timeout
        # Loading the trust store is nearly all that a client costs, and plain HTTP needs none.
        self._tls = _tls(verify if url.startswith("https") else False)
        self._idle: _Idle = []
        weakref.finalize(self, _close, self._idle)

    @contextmanager
    def borrow(self) -> Iterator[Goodmem]:
        try:
            sdk, http = self._idle.pop()
        except IndexError:
            http = httpx.Client(
                base_url=self._url,
                headers={"x-api-key": self._key.get_secret_value()},
                verify=self._tls,
                timeout=self._timeout,
                limits=httpx.Limits(keepalive_expiry=_KEEP_ALIVE),
                event_hooks={"response": [refuse_foreign]},
            )
            sdk = Goodmem(http_client=http)
        try:
            yield sdk
        finally:
            if len(self._idle) < MAX_THREADS:
                self._idle.append((sdk, http))
            else:
                http.close()


pool_for = functools.lru_cache(maxsize=64)(Pool)
# A socket shared with the parent would return other callers' replies.
after_fork(pool_for.cache_clear)


@functools.lru_cache(maxsize=16)
def _tls(verify: bool | str) -> ssl.SSLContext:
    if isinstance(verify, bool):
        return httpx.create_ssl_context(verify=verify)
    with suppress(OSError):
        if os.path.isdir(verify):
            return ssl.create_default_context(capath=verify)
        return ssl.create_default_context(cafile=verify)
    raise GoodMemInputError(f"verify_ssl names {verify}, which is not a readable PEM CA file.")


def _close(idle: _Idle) -> None:
    for _, http in idle:
        http.close()
