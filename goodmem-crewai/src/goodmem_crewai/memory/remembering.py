"""The half of ``GoodMemMemory`` that takes in new records."""

import contextvars
from collections.abc import Iterable
from concurrent import futures
from datetime import datetime
from typing import Any, cast

from crewai.memory.types import MemoryRecord
from crewai.memory.unified_memory import Memory
from crewai.memory.utils import join_scope_paths
from pydantic import PrivateAttr

from .._core import (
    GoodMemInputError,
    GoodMemPermissionError,
    Steps,
    await_steps,
    checked_id,
    checked_text,
    in_thread,
    run_steps,
    start_steps,
)
from ..connection import logged, own_errors
from . import events, records
from .backend import Backend
from .learning import Learnt, learnt, pieces, split_result
from .saving import Save

# CrewAI lists only up to a limit, and this is the largest that its database takes.
_ALL_RECORDS = 2**31 - 1


class Remembering(Memory):
    """Decides what a new record holds and where it goes, and saves it."""

    _backend: Backend = PrivateAttr()
    _unfinished: set[futures.Future[None]] = PrivateAttr(default_factory=set)

    def extract_memories(self, content: str) -> list[str]:
        """What is worth keeping of a task's result: its answer, or with ``llm`` its facts."""
        if self.llm is None:
            task, answer = split_result(content)
            return [learnt(piece, task) for piece in pieces(answer)]
        with logged("extract memories"):
            stock = Memory(llm=self.llm, storage=cast(Any, self._backend))
            return [learnt(fact) for fact in stock.extract_memories(content)]

    async def aextract_memories(self, content: str) -> list[str]:
        """``extract_memories``, without blocking the event loop."""
        return await in_thread(self.extract_memories, content)

    def remember(
        self,
        content: str,
        scope: str | None = None,
        categories: list[str] | None = None,
        metadata: dict[str, Any] | None = None,
        importance: float | None = None,
        source: str | None = None,
        private: bool = False,
        agent_role: str | None = None,
        root_scope: str | None = None,
        created_at: datetime | None = None,
    ) -> MemoryRecord | None:
        """Store one fact, and return its record once every process can recall it.

        A fact that is there already stays one record, and takes the new date.
        """
        checked_text(content, "A memory's content")
        fields = self._fields(
            scope, categories, metadata, importance, source, private, root_scope, created_at
        )
        return next(iter(run_steps(self._remember([content], fields, agent_role, wait=True))), None)

    async def aremember(
        self,
        content: str,
        scope: str | None = None,
        categories: list[str] | None = None,
        metadata: dict[str, Any] | None = None,
        importance: float | None = None,
        source: str | None = None,
        private: bool = False,
        agent_role: str | None = None,
        root_scope: str | None = None,
        created_at: datetime | None = None,
    ) -> MemoryRecord | None:
        """``remember``, without blocking the event loop."""
        checked_text(content, "A memory's content")
        fields = self._fields(
            scope, categories, metadata, importance, source, private, root_scope, created_at
        )
        saved = await await_steps(self._remember([content], fields, agent_role, wait=True))
        return next(iter(saved), None)

    def remember_many(
        self,
        contents: list[str],
        scope: str | None = None,
        categories: list[str] | None = None,
        metadata: dict[str, Any] | None = None,
        importance: float | None = None,
        source: str | None = None,
        private: bool = False,
        agent_role: str | None = None,
        root_scope: str | None = None,
        created_at: datetime | None = None,
    ) -> list[MemoryRecord]:
        """Store facts, as ``remember`` does.

        A crew's own save, of what ``extract_memories`` gave, returns once the server has accepted
        it. This process can recall it at once, and others when it is indexed.
        """
        texts = records.as_texts(contents)
        wait = agent_role is None and not any(isinstance(text, Learnt) for text in texts)
        fields = self._fields(
            scope, categories, metadata, importance, source, private, root_scope, created_at
        )
        return run_steps(self._remember(texts, fields, agent_role, wait))

    async def aremember_many(
        self,
        contents: list[str],
        scope: str | None = None,
        categories: list[str] | None = None,
        metadata: dict[str, Any] | None = None,
        importance: float | None = None,
        source: str | None = None,
        private: bool = False,
        agent_role: str | None = None,
        root_scope: str | None = None,
        created_at: datetime | None = None,
    ) -> list[MemoryRecord]:
        """Store facts and wait for their indexing, without blocking the event loop."""
        fields = self._fields(
            scope, categories, metadata, importance, source, private, root_scope, created_at
        )
        texts = records.as_texts(contents)
        return await await_steps(self._remember(texts, fields, agent_role, wait=True))

    def import_records(self, source: Memory | Iterable[MemoryRecord]) -> list[MemoryRecord]:
        """Copy in the records of CrewAI's own ``Memory``, with their dates, scopes and privacy.

        Running it again stores nothing twice.
        """
        self._require_writable()
        given = source.list_records(limit=_ALL_RECORDS) if isinstance(source, Memory) else source
        facts = []
        for record in given:
            created = records.naive_utc(record.created_at)
            own = {
                "id": checked_id(record.id, "A record's id"),
                "scope": self._placed(record.scope),
                "created_at": created,
                "last_accessed": created,
            }
            facts.append((record.model_copy(update=own), None))
        with logged("import memories"):
            return run_steps(Save(self._backend.store(), facts).until_searchable())

    def close(self) -> None:
        """Wait until a crew's saves are indexed. The server has them even if you do not."""
        futures.wait(self._unfinished.copy())

    def _require_writable(self) -> None:
        if self.read_only:
            raise GoodMemPermissionError("This memory is read-only; use one that is not.")

    def _fields(
        self,
        scope: str | None,
        categories: list[str] | None,
        metadata: dict[str, Any] | None,
        importance: float | None,
        source: str | None,
        private: bool,
        root_scope: str | None,
        created_at: datetime | None,
    ) -> dict[str, Any]:
        return {
            "scope": join_scope_paths(root_scope or self.root_scope, scope),
            "categories": records.as_texts(categories),
            "metadata": metadata or {},
            "importance": self.default_importance if importance is None else importance,
            "source": source,
            "private": private,
            "created_at": created_at or records.now(),
        }

    def _remember(
        self, texts: list[str], fields: dict[str, Any], agent_role: str | None, wait: bool
    ) -> Steps[list[MemoryRecord]]:
        texts = [text for text in texts if str(text).strip()]
        if self.read_only or not texts:
            return []
        about = str(texts[0]) if len(texts) == 1 else f"{len(texts)} memories"
        with events.saving(self, about, fields["metadata"], agent_role):
            fields = fields | {"scope": self._placed(fields["scope"])}
            with own_errors():
                new = [MemoryRecord(content=text, **fields) for text in texts]
            for record in new:
                record.created_at = record.last_accessed = records.naive_utc(record.created_at)
            tasks = (getattr(text, "task", None) for text in texts)
            save = Save(self._backend.store(), zip(new, tasks, strict=True))
            saved = yield from (save.until_searchable() if wait else save.until_accepted())
        if not wait:
            # In a context of its own, it outlives a caller that is cancelled.
            finishing = contextvars.Context().run(
                start_steps, self._finish(save, about, agent_role)
            )
            self._unfinished.add(finishing)
            finishing.add_done_callback(self._unfinished.discard)
        return saved

    def _finish(self, save: Save, about: str, agent_role: str | None) -> Steps[None]:
        try:
            yield from save.finish()
        except Exception:
            with events.saving(self, about, None, agent_role):
                raise

    def _path(self, scope: str | None) -> str:
        return join_scope_paths(self.root_scope, scope)

    def _placed(self, path: str) -> str:
        """Where a record for ``path`` goes: a path outside our one root is put under it."""
        path = join_scope_paths(None, path)
        for roots in ([self._path(None)], *(paths for paths, _ in self._backend.slices)):
            if any(records.lies_under(path, root) for root in roots):
                continue
            if len(set(roots)) > 1:
                raise GoodMemInputError(
                    f"This slice has several scopes, so a write must name one of {roots}. Give a "
                    "crew memory.scope(path), or a read-only slice."
                )
            path = join_scope_paths(roots[0], path)
        return path
