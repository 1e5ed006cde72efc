"""Stores and finds memory records. It takes text where CrewAI's own backends take a vector."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import Any

from crewai.memory.types import MemoryRecord, ScopeInfo
from crewai.memory.utils import join_scope_paths, normalize_scope_path
from goodmem.models import Memory
from pydantic import PositiveFloat

from .._core import filters
from .._core.batches import delete_all, delete_ids, groups
from .._core.errors import GoodMemError
from .._core.ids import checked_id, checked_ids
from .._core.ingest import Ingestion
from .._core.memories import iter_memories
from .._core.scope import MetadataFilter, Scope
from .._core.search import MAX_DEFAULT_DEPTH, Searcher, reasons
from ..connection import FilterOption, GoodMemConnection, IdOption, logged
from . import records

# A long record has many chunks, and each takes a place among the hits.
_CHUNKS_PER_RECORD = 8
# The most values that a filter is known to take in one list.
_IDS_PER_FILTER = 100


class Backend(GoodMemConnection):
    """The parts of CrewAI's ``StorageBackend`` that ``Memory``'s inherited methods call.

    Attributes:
        slices: Each limits reading to some scope paths and, if it lists any, some categories.
    """

    space_id: IdOption
    metadata_filter: FilterOption = None
    reranker_id: IdOption = None
    indexing_timeout: PositiveFloat = 120
    slices: tuple[tuple[list[str], list[str]], ...] = ()

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        self._everything().require_mapping("GoodMemMemory")
        self.searcher()

    def searcher(self, *conditions: MetadataFilter | None) -> Searcher:
        return Searcher.of(self._connection, self._where(*conditions), self.reranker_id)

    def save(self, new: list[MemoryRecord]) -> list[MemoryRecord]:
        """The records as stored: for a fact that was already there, its existing record."""
        return [record for record, _ in self._write(new)]

    def revise(self, record_id: str, root: str | None, changes: Mapping[str, Any]) -> MemoryRecord:
        """GoodMem cannot update, so this writes a new version and only then deletes the old."""
        named = filters.equals(records.RECORD_ID, checked_id(record_id, "record_id"))
        scope = self._where(records.under(root), named)
        versions = list(iter_memories(self._connection, scope, content=True, newest_first=True))
        if not (latest := next(records.current(versions), None)):
            raise ValueError(f"Record not found: {record_id}")
        existing = records.as_record(scope, latest)
        if not changes:
            return existing
        [(updated, kept)] = self._write([MemoryRecord(**{**dict(existing), **changes})])
        stale = [version.memory_id for version in versions if version.memory_id != kept]
        delete_ids(self._connection, scope.home, stale)
        return updated

    def find(
        self, query: str, limit: int, *conditions: str | None
    ) -> tuple[list[tuple[MemoryRecord, float]], list[str]]:
        """The closest records with their scores, and what went wrong in the search."""
        searcher = self.searcher(*conditions)
        depth = max(limit, min(limit * _CHUNKS_PER_RECORD, MAX_DEFAULT_DEPTH))
        outcome, memories = searcher.fetch_with_memories(query, depth, content=True)
        best: dict[str, float] = {}
        for hit in outcome.hits:
            if hit.memory_id in memories:
                best.setdefault(hit.memory_id, hit.score)
        if outcome.partial and not best:
            raise GoodMemError(f"The search failed: {reasons(outcome)}", code="partial")
        found: dict[str, tuple[MemoryRecord, float]] = {}
        versions = sorted((memories[i] for i in best), key=lambda memory: -memory.created_at)
        for memory in sorted(records.current(versions), key=lambda m: -best[m.memory_id]):
            record = records.as_record(searcher.scope, memory)
            # Agents that each learnt the same fact, in their own scopes, need to hear it once.
            fact = repr((record.content, sorted(record.metadata.items())))
            found.setdefault(fact, (record, best[memory.memory_id]))
        return list(found.values())[:limit], [reasons(outcome)] if outcome.partial else []

    def delete(
        self,
        scope_prefix: str | None = None,
        categories: list[str] | None = None,
        record_ids: list[str] | None = None,
        older_than: datetime | None = None,
        metadata_filter: dict[str, Any] | None = None,
    ) -> int:
        with logged("forget"):
            scope = self._where(records.under(scope_prefix), records.in_any(categories))
            scope = scope.narrowed(metadata_filter)
            # An empty list names no record; it does not mean all of them.
            ids = None if record_ids is None else checked_ids(record_ids, "record_ids")
            if ids == () or categories == []:
                return 0
            if older_than is not None:
                return self._delete_older(scope, records.naive_utc(older_than), ids)
            if ids is None:
                return delete_all(self._connection, scope)
            return sum(
                delete_all(
                    self._connection, scope.narrowed(filters.one_of(records.RECORD_ID, group))
                )
                for group in groups(ids, _IDS_PER_FILTER)
            )

    def list_records(
        self, scope_prefix: str | None = None, limit: int = 200, offset: int = 0
    ) -> list[MemoryRecord]:
        scope = self._where(records.under(scope_prefix))
        listing = iter_memories(
            self._connection, scope, content=True, page_size=limit + offset, newest_first=True
        )
        wanted = islice(records.current(listing), offset, offset + limit)
        return [records.as_record(scope, memory) for memory in wanted]

    def outline(self, path: str | None) -> list[MemoryRecord]:
        """Every record under ``path``, without its content."""
        scope = self._where(records.under(path))
        memories = records.current(iter_memories(self._connection, scope, newest_first=True))
        return [records.as_record(scope, memory) for memory in memories]

    def get_scope_info(self, scope: str) -> ScopeInfo:
        return summary(scope, self.outline(scope))

    def list_scopes(self, parent: str = "/") -> list[str]:
        return self.get_scope_info(parent).child_scopes

    def list_categories(self, scope_prefix: str | None = None) -> dict[str, int]:
        return dict(Counter(c for record in self.outline(scope_prefix) for c in record.categories))

    def _everything(self) -> Scope:
        scope = Scope.of(checked_id(self.space_id, "space_id"), self.metadata_filter)
        return replace(scope.marked(records.MARK), sees_private=True)

    def _where(self, *conditions: MetadataFilter | None) -> Scope:
        scope = self._everything()
        for paths, categories in self.slices:
            tests = [records.under(path) or filters.from_mapping(records.MARK) for path in paths]
            scope = scope.narrowed(filters.any_of(*tests), records.in_any(categories))
        return scope.narrowed(*conditions)

    def _write(self, new: list[MemoryRecord]) -> list[tuple[MemoryRecord, str]]:
        scope, stored = self._everything(), dict[str, Memory]()
        ids = Ingestion(
            self._connection,
            scope.home,
            timeout=self.indexing_timeout,
            ask_first=False,
            on_indexed=lambda memory: stored.setdefault(memory.memory_id, memory),
        ).run([records.as_document(scope, record) for record in new])
        return [
            (records.as_record(scope, stored[memory_id], record.content), memory_id)
            for memory_id, record in zip(ids, new, strict=True)
        ]

    def _delete_older(self, scope: Scope, moment: datetime, ids: tuple[str, ...] | None) -> int:
        named = set(ids or ())
        doomed = {
            memory.memory_id: record.id
            for memory in iter_memories(self._connection, scope)
            if (record := records.as_record(scope, memory)).created_at < moment
            and (ids is None or record.id in named)
        }
        delete_ids(self._connection, scope.home, list(doomed))
        return len(set(doomed.values()))


def summary(path: str, among: Iterable[MemoryRecord]) -> ScopeInfo:
    """What lies at ``path`` and below it."""
    path = normalize_scope_path(path)
    prefix = path.rstrip("/") + "/"
    inside = [record for record in among if records.lies_under(record.scope, path)]
    below = {record.scope[len(prefix) :].partition("/")[0] for record in inside} - {""}
    return ScopeInfo(
        path=path,
        record_count=len(inside),
        categories=sorted({category for record in inside for category in record.categories}),
        oldest_record=min((record.created_at for record in inside), default=None),
        newest_record=max((record.created_at for record in inside), default=None),
        child_scopes=[join_scope_paths(path, name) for name in sorted(below)],
    )
