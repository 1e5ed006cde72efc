"""Remembers searches for optimizer runs, which repeat the same queries many times."""

import os
import threading
from collections.abc import Hashable
from concurrent.futures import Future

from ._core import GoodMemError, RetrievalOutcome, Searcher, checked_seconds
from .changes import changes

_MAX_CHARS = 32_000_000
# What an entry or a hit weighs beside its text.
_OVERHEAD = 1_000


class SearchCache:
    """Shared by a retriever's copies; empty in a pickle and in a forked child."""

    def __init__(self, ttl: float) -> None:
        self.ttl = checked_seconds(ttl, "cache_ttl")
        self._start()

    def __deepcopy__(self, memo: object) -> "SearchCache":
        return self

    def __reduce__(self) -> tuple[type["SearchCache"], tuple[float]]:
        return SearchCache, (self.ttl,)

    def fetch(self, searcher: Searcher, query: str, k: int) -> RetrievalOutcome:
        if self._pid != os.getpid():
            self._start()
        # After a write the version differs, so earlier entries are never found again.
        [scope] = searcher.scopes
        version = changes.version(scope.space_ids)
        if version is None:
            return searcher.fetch(query, k)
        asked = scope.space_ids, scope.expression, searcher.settings.as_text, query, k
        key = version, searcher.connection.identity, asked
        with self._lock:
            if cached := self._entries.get(key):
                return cached
            mine: Future[RetrievalOutcome | None] = Future()
            first = self._pending.setdefault(key, mine)
        if first is not mine:
            return first.result() or self.fetch(searcher, query, k)
        outcome = failure = None
        try:
            outcome = searcher.fetch(query, k)
        except GoodMemError as error:
            failure = error
            raise
        finally:
            with self._lock:
                del self._pending[key]
                if outcome and not outcome.partial and _weight(outcome) <= _MAX_CHARS:
                    self._entries[key] = outcome
            # If this caller was only interrupted, None tells those who wait to search themselves.
            if failure:
                mine.set_exception(failure)
            else:
                mine.set_result(outcome)
        return outcome

    def _start(self) -> None:
        from cachetools import TTLCache  # Most programs have no cache.

        self._lock = threading.Lock()
        self._entries: TTLCache[Hashable, RetrievalOutcome]
        self._entries = TTLCache(_MAX_CHARS, self.ttl, getsizeof=_weight)
        self._pending: dict[Hashable, Future[RetrievalOutcome | None]] = {}
        self._pid = os.getpid()


def _weight(outcome: RetrievalOutcome) -> int:
    return _OVERHEAD + sum(_OVERHEAD + len(h.text) + len(str(h.metadata)) for h in outcome.hits)
