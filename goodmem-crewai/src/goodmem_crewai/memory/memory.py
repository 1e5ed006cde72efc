"""``GoodMemMemory``: CrewAI's ``Memory``, with every step that needs a vector replaced."""

import copy
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal, cast

from crewai import BaseLLM
from crewai.memory.types import MemoryConfig, MemoryMatch, MemoryRecord
from typing_extensions import Self, Unpack

from .. import internals
from .._core import (
    MAX_QUERY,
    GoodMemInputError,
    GoodMemPermissionError,
    GoodMemStore,
    Id,
    checked_count,
    checked_ids,
    checked_text,
    in_thread,
    logger,
    query_text,
    warn,
)
from ..connection import assigned, logged, own_errors
from ..options import refuse_placeholder
from . import events, records
from .backend import Backend, summary
from .matches import as_matches
from .options import CREWAI_OPTIONS, DEFAULT_WEIGHTS, MemoryOptions
from .ranking import choose
from .remembering import Remembering

internals.keep_memory_on_goodmem()


class GoodMemMemory(Remembering):
    """Memory for a crew, an agent or a flow, with no embedder, OpenAI key or local file.

    It checks its set-up when it is built, and leaves the store's other documents alone.

    Args:
        space_id: A ``GoodMemStore``, or the space that holds the records.
        llm: Splits a task's answer into separate facts. Without one it is stored as it is.
        **options: The ``MemoryOptions``.
    """

    def __init__(
        self,
        space_id: Id | GoodMemStore,
        *,
        llm: BaseLLM | str | None = None,
        **options: Unpack[MemoryOptions],
    ) -> None:
        own: dict[str, Any] = dict(options)
        inherited = DEFAULT_WEIGHTS | {name: own.pop(name) for name in CREWAI_OPTIONS & own.keys()}
        backend = Backend(space_id=space_id, **own)
        with own_errors():
            super().__init__(**cast(Any, {"storage": backend, "llm": llm, **inherited}))
        if not backend.saved:
            refuse_placeholder(self.root_scope, "root_scope")
        if idle := backend.settings().idle_threshold:
            warn(idle)
        backend.check()
        self._use(backend)

    def recall(
        self,
        query: str,
        scope: str | None = None,
        categories: list[str] | None = None,
        limit: int = 10,
        depth: Literal["shallow", "deep"] = "shallow",
        source: str | None = None,
        include_private: bool = False,
    ) -> list[MemoryMatch]:
        """The most relevant records, with no LLM call, whatever ``depth`` says."""
        query, backend = query_text(query), self._backend
        matches: list[MemoryMatch] = []
        with events.recalling(self, query, checked_count(limit, "limit"), matches):
            if not query.strip():
                return matches
            candidates, gaps = backend.find(
                _shortened(query),
                limit,
                records.under(self._path(scope)),
                records.in_any(categories),
                [] if include_private else records.readable_by(source),
            )
            if gaps:
                logger.warning("GoodMem's recall was partial: %s", gaps[0])
            config = MemoryConfig.model_validate(self, from_attributes=True)
            chosen = choose(query, candidates, limit, backend.settings().keyword_weight, config)
            matches += as_matches(chosen, gaps, backend.max_chars)
        return matches

    async def arecall(
        self,
        query: str,
        scope: str | None = None,
        categories: list[str] | None = None,
        limit: int = 10,
        depth: Literal["shallow", "deep"] = "shallow",
        source: str | None = None,
        include_private: bool = False,
    ) -> list[MemoryMatch]:
        """``recall``, without blocking the event loop."""
        arguments = query, scope, categories, limit, depth, source, include_private
        return await in_thread(self.recall, *arguments)

    def update(
        self,
        record_id: str,
        content: str | None = None,
        scope: str | None = None,
        categories: list[str] | None = None,
        metadata: dict[str, Any] | None = None,
        importance: float | None = None,
    ) -> MemoryRecord:
        """Change a record under ``root_scope``. If this fails partway, a version of it remains."""
        scope = None if scope is None else self._placed(scope)
        given: dict[str, Any] = {"content": content, "scope": scope, "categories": categories}
        given |= {"metadata": metadata, "importance": importance}
        changes = {name: value for name, value in given.items() if value is not None}
        with logged("update a memory"), own_errors():
            return self._backend.revise(
                record_id, self.root_scope, {} if self.read_only else changes
            )

    def forget(
        self,
        scope: str | None = None,
        categories: list[str] | None = None,
        older_than: datetime | None = None,
        metadata_filter: dict[str, Any] | None = None,
        record_ids: list[str] | None = None,
    ) -> int:
        """Delete the records under ``root_scope`` that match every condition, and count them."""
        self._require_writable()
        backend, path = self._backend, self._path(scope)
        ids = None if record_ids is None else checked_ids(record_ids, "record_ids")
        # An empty list or mapping names no record; it does not mean all of them.
        if any(
            given is not None and not len(given) for given in (ids, categories, metadata_filter)
        ):
            return 0
        unconditional = not (ids or categories or older_than or metadata_filter)
        if unconditional and backend.reaches_every_tenant(path) and not backend.allow_reset:
            raise GoodMemPermissionError(
                "This memory has no filter and no root_scope, so that would delete every tenant's "
                "records; narrow it, or pass allow_reset=True."
            )
        with logged("forget"):
            conditions = records.under(path), records.in_any(categories)
            moment = older_than and records.naive_utc(older_than)
            return backend.delete_records(conditions, metadata_filter, ids, moment)

    def reset(self, scope: str | None = None) -> None:
        """Delete the records under ``scope``. Deleting every tenant's needs ``allow_reset``."""
        self.forget(scope)

    def reset_all(self) -> None:
        """Delete this memory's records. Unlike CrewAI's, it stays within ``root_scope``."""
        self.reset()

    def scope(self, path: str) -> Self:
        """This memory, limited to ``path``. CrewAI's own view would not survive a copy."""
        return self.model_copy(update={"root_scope": self._path(checked_text(path, "path"))})

    subscope = scope

    def slice(
        self, scopes: list[str], categories: list[str] | None = None, read_only: bool = True
    ) -> Self:
        """This memory, limited to these scopes and categories."""
        if isinstance(scopes, str) or not scopes:
            raise GoodMemInputError("scopes must be a list of at least one scope path.")
        for path in scopes:
            refuse_placeholder(checked_text(path, "A scope path"), "A scope path")
        own = [self._path(path) for path in scopes], records.as_texts(categories)
        view = self.model_copy(update={"read_only": read_only or self.read_only})
        view._use(self._backend.model_copy(update={"slices": (*self._backend.slices, own)}))
        return view

    def tree(self, path: str | None = None, max_depth: int = 3) -> str:
        """The scopes and their sizes, from one listing where CrewAI's makes one for each scope."""
        outline = self._backend.outline(self._path(path))

        def lines(at: str, depth: int) -> list[str]:
            info = summary(at, outline)
            children = info.child_scopes[:20] if depth < max_depth else []
            below = [line for child in children for line in lines(child, depth + 1)]
            return [f"{'  ' * depth}{at} ({info.record_count} records)", *below]

        return "\n".join(lines(self._path(path), 0))

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """A copy on the same records. Each ``update`` is checked like an assignment."""
        return assigned(copy.copy(self), update)

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        return copy.copy(self)

    def __setattr__(self, name: str, value: Any) -> None:
        if not (name.startswith("_") or name in CREWAI_OPTIONS or name == "llm"):
            raise GoodMemInputError(f"{name} cannot be changed; build another GoodMemMemory.")
        if name == "root_scope":
            refuse_placeholder(value, name)
        super().__setattr__(name, value)

    def _use(self, backend: Backend) -> None:
        self._backend, self._storage = backend, cast(Any, backend)
        vars(self).update(internals.memory_fields(backend.model_dump_json()))


def _shortened(query: str) -> str:
    """CrewAI recalls with a whole task description. Its start and end say the most."""
    # The server may count an emoji as two characters.
    if len(query.encode("utf-16-le", "replace")) // 2 <= MAX_QUERY:
        return query
    part = MAX_QUERY // 4 - 1
    return f"{query[:part]}\n{query[-part:]}"
