"""Finds, lists and deletes memory records. It takes text where CrewAI's backends take a vector."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import islice
from typing import Any

from crewai.memory.types import MemoryRecord, ScopeInfo
from crewai.memory.utils import join_scope_paths, normalize_scope_path
from pydantic import PositiveFloat, PositiveInt

from .._core import (
    DEFAULT_INDEXING_TIMEOUT,
    RECORD_ID,
    GoodMemInputError,
    GoodMemStore,
    MetadataFilter,
    Scope,
    SearchSettings,
    check_setup,
    checked_id,
    delete_ids,
    equals,
    groups,
    iter_memories,
    one_of,
    run_steps,
)
from ..options import SearchFields, SpaceOption, StoreFields
from . import records
from .finding import find_indexed
from .ranking import Candidate
from .records import Condition
from .saving import Save
from .unindexed import unindexed


class Backend(StoreFields, SearchFields):
    """Our options, and the parts of CrewAI's ``StorageBackend`` that inherited methods call.

    Attributes:
        slices: Each limits reading to some scope paths and, if it lists any, some categories.
    """

    space_id: SpaceOption
    indexing_timeout: PositiveFloat = DEFAULT_INDEXING_TIMEOUT
    max_chars: PositiveInt = 4_000
    allow_reset: bool = False
    slices: tuple[tuple[list[str], list[str]], ...] = ()

    def check(self) -> None:
        check_setup(self._connection, self._scope(), self.settings().reranker_id, again=False)

    def settings(self) -> SearchSettings:
        return self._settings(fuse_by_default=True)

    def store(self) -> GoodMemStore:
        """The store of this memory's records, whatever their path."""
        return self._store_on(self._scope())

    def reaches_every_tenant(self, path: str) -> bool:
        return not (self._scope().has_mapping or any(self._conditions(records.under(path))))

    def find(
        self, query: str, limit: int, *conditions: Condition
    ) -> tuple[list[Candidate], list[str]]:
        """The records that a recall chooses from, and what went wrong in the search."""
        own, settings, every = self._scope(), self.settings(), self._conditions(*conditions)
        # Before the search, so that a record that is indexed meanwhile is in one or the other.
        fresh = [
            d for d in unindexed.within(self._connection, own) if records.meets(d.metadata, every)
        ]
        scope = records.narrowed(own, every)
        candidates, gaps = find_indexed(self._connection, scope, settings, query, limit)
        candidates += [
            Candidate(records.as_record(own, d.metadata, str(d.content)), d.metadata) for d in fresh
        ]
        return candidates, gaps

    def revise(self, record_id: str, root: str | None, changes: Mapping[str, Any]) -> MemoryRecord:
        """GoodMem cannot update, so this writes a new version and only then deletes the old."""
        scope = self._where(records.under(root))
        scope = scope.narrowed(equals(RECORD_ID, checked_id(record_id, "record_id")))
        versions = list(iter_memories(self._connection, scope, content=True))
        newest_first = sorted(versions, key=records.age_order, reverse=True)
        if not (latest := next(records.latest_versions(newest_first), None)):
            raise GoodMemInputError(f"Record not found: {record_id}", code="not_found")
        existing = records.record_of(scope, latest)
        revised = MemoryRecord(**{**dict(existing), **changes})
        if not changes or (revised == existing and len(versions) == 1):
            return existing
        revised.last_accessed = records.now()
        save = Save(self.store(), [(revised, (latest.metadata or {}).get(records.TASK))])
        [updated] = run_steps(save.until_searchable())
        stale = [m.memory_id for m in versions if m.memory_id not in save.memory_ids]
        delete_ids(self._connection, scope.first_space, stale)
        return updated

    def delete_records(
        self,
        conditions: Iterable[Condition],
        metadata_filter: MetadataFilter | None,
        record_ids: Iterable[str] | None,
        older_than: datetime | None,
    ) -> int:
        """Delete every version of the records that match, and return how many records went."""
        scopes = [self._where(*conditions).narrowed(metadata_filter)]
        if record_ids is not None:
            named = (
                one_of(RECORD_ID, group) for group in groups(record_ids, records.IDS_PER_FILTER)
            )
            scopes = [scopes[0].narrowed(expression) for expression in named]
        doomed = {
            memory.memory_id: records.record_id(memory)
            for scope in scopes
            for memory in iter_memories(self._connection, scope)
            if older_than is None or records.record_of(scope, memory).created_at < older_than
        }
        delete_ids(self._connection, self._scope().first_space, list(doomed))
        return len(set(doomed.values()))

    def list_records(
        self, scope_prefix: str | None = None, limit: int = 200, offset: int = 0
    ) -> list[MemoryRecord]:
        scope = self._where(records.under(scope_prefix))
        listing = iter_memories(
            self._connection, scope, content=True, page_size=limit + offset, newest_first=True
        )
        wanted = islice(records.latest_versions(listing), offset, offset + limit)
        return [records.record_of(scope, memory) for memory in wanted]

    def outline(self, path: str | None) -> list[MemoryRecord]:
        """Every record under ``path``, without its content."""
        scope = self._where(records.under(path))
        listing = iter_memories(self._connection, scope, newest_first=True)
        return [records.record_of(scope, memory) for memory in records.latest_versions(listing)]

    def get_scope_info(self, scope: str) -> ScopeInfo:
        return summary(scope, self.outline(scope))

    def list_scopes(self, parent: str = "/") -> list[str]:
        return self.get_scope_info(parent).child_scopes

    def list_categories(self, scope_prefix: str | None = None) -> dict[str, int]:
        return dict(Counter(c for record in self.outline(scope_prefix) for c in record.categories))

    def _check_options(self) -> None:
        self._scope().require_mapping("GoodMemMemory")
        self.settings()

    def _scope(self) -> Scope:
        scope = self._scope_on(checked_id(self.space_id, "space_id"))
        return scope.with_own_pairs(records.CREW_MEMORY)

    def _conditions(self, *more: Condition) -> list[Condition]:
        sliced = [
            condition
            for paths, categories in self.slices
            for condition in (records.under_any(paths), records.in_any(categories))
        ]
        return [*sliced, *more]

    def _where(self, *conditions: Condition) -> Scope:
        return records.narrowed(self._scope(), self._conditions(*conditions))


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
