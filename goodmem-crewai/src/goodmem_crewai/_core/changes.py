"""Notes which spaces this process is changing, so that a cache never serves a stale search."""

import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from .threads import after_fork

ANY_SPACE = "*"

# How long a write that nobody saw finish is taken to be still indexing.
_INDEXING_ALLOWANCE = 600

_lock = threading.Lock()
_versions: Counter[str] = Counter()
_writers: Counter[str] = Counter()
_unindexed: dict[str, tuple[set[str], float]] = {}


def _renew() -> None:
    global _lock
    _lock = threading.Lock()
    _writers.clear()


after_fork(_renew)


@contextmanager
def changing(space_id: str) -> Iterator[None]:
    with _lock:
        _writers[space_id] += 1
    try:
        yield
    finally:
        with _lock:
            _writers[space_id] -= 1
            _versions[space_id] += 1


def sent(space_id: str, memory_ids: Iterable[str]) -> None:
    """These memories may become searchable at any moment."""
    with _lock:
        waiting = _waiting(space_id)
        waiting.update(memory_ids)
        _unindexed[space_id] = waiting, time.monotonic() + _INDEXING_ALLOWANCE


def settled(space_id: str, memory_id: str) -> None:
    """This memory is indexed, has failed or is gone."""
    with _lock:
        for space in list(_unindexed) if space_id == ANY_SPACE else [space_id]:
            _waiting(space).discard(memory_id)


def version(space_ids: Iterable[str]) -> tuple[int, ...] | None:
    """A value that differs after each change to these spaces; None while one is under way."""
    watched = (*space_ids, ANY_SPACE)
    with _lock:
        if any(_writers[space_id] or _waiting(space_id) for space_id in watched):
            return None
        return tuple(_versions[space_id] for space_id in watched)


def _waiting(space_id: str) -> set[str]:
    waiting, until = _unindexed.get(space_id, (set(), 0.0))
    if waiting and time.monotonic() < until:
        return waiting
    _unindexed.pop(space_id, None)
    return set()
