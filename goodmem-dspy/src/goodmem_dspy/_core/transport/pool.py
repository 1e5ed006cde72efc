"""The process's open sockets, shared by every object and every key."""

import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

from goodmem import Goodmem
from pydantic import SecretStr

from .link import KEEP_ALIVE, Link
from .threads import MAX_THREADS, per_process, start_thread

_TICK = 0.1


class Pool:
    """Lends each request a link, the most recently used first.

    One shared httpx client would scan all its connections, under a lock, for every request.
    While any link is open, one thread ends unwanted replies and closes idle sockets.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[Link] = []
        self._busy: set[Link] = set()
        self._guarded = False
        # For a forked child, which drops its parent's pool. An exit handler may still need them.
        weakref.finalize(self, _close, self._idle).atexit = False

    @contextmanager
    def borrow(
        self, url: str, verify: bool | str, key: SecretStr, timeout: float, max_bytes: int
    ) -> Iterator[Goodmem]:
        link = self._take(url, verify) or Link(url, verify)
        link.prepare(key, timeout, max_bytes)
        with self._lock:
            self._busy.add(link)
            unguarded, self._guarded = not self._guarded, True
        if unguarded and not start_thread(self._guard):
            self._guarded = False
        try:
            with link.hang_up_as_timeout():
                yield link.sdk
        finally:
            self._give_back(link)

    def _take(self, url: str, verify: bool | str) -> Link | None:
        with self._lock:
            for index in reversed(range(len(self._idle))):
                if self._idle[index].address == (url, verify):
                    return self._idle.pop(index)
        return None

    def _give_back(self, link: Link) -> None:
        link.idle_since = time.monotonic()
        with self._lock:
            self._busy.remove(link)
            if link.hung_up:
                surplus = [link]
            else:
                self._idle.append(link)
                surplus = [self._idle.pop(0)] if len(self._idle) > MAX_THREADS else []
        _close(surplus)

    def _guard(self) -> None:
        needed = True
        while needed:
            time.sleep(_TICK)
            stale = []
            with self._lock:
                for link in self._busy:
                    if link.unwanted:
                        link.hang_up()
                while self._idle and self._idle[0].idle_since < time.monotonic() - KEEP_ALIVE:
                    stale.append(self._idle.pop(0))
                needed = self._guarded = bool(self._busy or self._idle)
            _close(stale)


pool = per_process(Pool)


def _close(links: list[Link]) -> None:
    for link in links:
        link.close()
