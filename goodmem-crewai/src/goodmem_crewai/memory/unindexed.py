"""The records that this process has saved and the server has not yet indexed.

A crew does not wait for indexing, so a recall adds these to what the server finds.
"""

import threading
from collections.abc import Collection, Iterable

from .._core import Connection, Document, Observer, Scope, observers, per_process

_lock = per_process(lambda: threading.Lock())
# By space and memory id: the server's address, and the document.
_spaces = per_process(dict[str, dict[str, tuple[str, Document]]])


class _Unindexed(Observer):
    def add(self, connection: Connection, space_id: str, documents: Iterable[Document]) -> None:
        with _lock():
            space = _spaces().setdefault(space_id, {})
            space.update({d.memory_id: (connection.url, d) for d in documents})

    def remove(self, space_id: str, memory_ids: Iterable[str]) -> None:
        with _lock():
            space = _spaces().get(space_id, {})
            for memory_id in memory_ids:
                space.pop(memory_id, None)
            if not space:
                _spaces().pop(space_id, None)

    def within(self, connection: Connection, scope: Scope) -> list[Document]:
        """Those that match the scope, apart from its expressions."""
        held = self._held(scope.first_space)
        return [d for url, d in held if url == connection.url and scope.matches(d.metadata)]

    def memories_deleted(self, space_id: str | None, which: Collection[str] | Scope) -> None:
        for space in [space_id] if space_id else list(_spaces()):
            if isinstance(which, Scope):
                gone = [d.memory_id for _, d in self._held(space) if which.matches(d.metadata)]
                self.remove(space, gone)
            else:
                self.remove(space, which)

    def _held(self, space_id: str) -> list[tuple[str, Document]]:
        with _lock():
            return list(_spaces().get(space_id, {}).values())


unindexed = _Unindexed()
observers.append(unindexed)
