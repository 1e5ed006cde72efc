"""Notes which spaces this process is changing, so that a cache never serves a stale search."""

import threading
import time
from collections import Counter
from collections.abc import Collection, Iterable

from ._core import Observer, Scope, observers, per_process

# How long a write that nobody saw finish is taken to be still indexing.
_INDEXING_ALLOWANCE = 600

_lock = per_process(lambda: threading.Lock())
# A forked child goes on with the versions, but none of the parent's calls is under way in it.
_under_way = per_process(Counter[str | None])


class _Changes(Observer):
    def __init__(self) -> None:
        self._versions: Counter[str | None] = Counter()
        self._unindexed: dict[str | None, tuple[set[str], float]] = {}

    def version(self, space_ids: Iterable[str]) -> tuple[int, ...] | None:
        """A value that differs after each change to these spaces; None while one is under way."""
        watched = (*space_ids, None)
        with _lock():
            if any(_under_way()[space_id] or self._waiting(space_id) for space_id in watched):
                return None
            return tuple(self._versions[space_id] for space_id in watched)

    def change_started(self, space_id: str | None) -> None:
        with _lock():
            _under_way()[space_id] += 1

    def change_ended(self, space_id: str | None) -> None:
        with _lock():
            _under_way()[space_id] -= 1
            self._versions[space_id] += 1

    def indexing_started(self, space_id: str, memory_ids: Collection[str]) -> None:
        with _lock():
            waiting = self._waiting(space_id)
            waiting.update(memory_ids)
            self._unindexed[space_id] = waiting, time.monotonic() + _INDEXING_ALLOWANCE

    def indexing_ended(self, space_id: str, memory_ids: Collection[str]) -> None:
        with _lock():
            self._waiting(space_id).difference_update(memory_ids)

    def memories_deleted(self, space_id: str | None, which: Collection[str] | Scope) -> None:
        if isinstance(which, Scope):
            return
        with _lock():
            for space in [space_id] if space_id else list(self._unindexed):
                self._waiting(space).difference_update(which)

    def _waiting(self, space_id: str | None) -> set[str]:
        waiting, until = self._unindexed.get(space_id, (set(), 0.0))
        if waiting and time.monotonic() < until:
            return waiting
        self._unindexed.pop(space_id, None)
        return set()


# It watches from the import on, since a cache may be built while an earlier write is indexed.
changes = _Changes()
observers.append(changes)
