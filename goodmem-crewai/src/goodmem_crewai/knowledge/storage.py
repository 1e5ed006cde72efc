"""GoodMem as the storage behind CrewAI's ``Knowledge``."""

from dataclasses import replace
from typing import Any

from crewai.knowledge.storage.base_knowledge_storage import BaseKnowledgeStorage
from crewai.rag.types import SearchResult
from pydantic import Field, PrivateAttr
from typing_extensions import Unpack

from .._core import (
    DEFAULT_INDEXING_TIMEOUT,
    ConnectionOptions,
    Documents,
    GoodMemPermissionError,
    GoodMemStore,
    Id,
    MetadataFilter,
    RetrievalHit,
    RetrievalOutcome,
    Scope,
    SearchOptions,
    Spaces,
    Steps,
    await_steps,
    check_flags,
    check_setup,
    checked_id,
    checked_ids,
    checked_number,
    delete_all,
    in_thread,
    run_steps,
    warn,
)
from ..connection import logged
from ..options import SearchFields, SpaceOption, StoreFields


class StorageOptions(ConnectionOptions, SearchOptions, total=False):
    """The options of ``GoodMemKnowledgeStorage``."""

    space_ids: Spaces
    filter: str | None
    metadata_filter: MetadataFilter | None
    wait_for_indexing: bool
    indexing_timeout: float
    allow_reset: bool


class GoodMemKnowledgeStorage(StoreFields, SearchFields, BaseKnowledgeStorage):
    """Searches all its spaces and writes to ``space_id``, always within its filter.

    It also takes the ``SearchOptions`` and the ``ConnectionOptions``.

    Attributes:
        space_id: A ``GoodMemStore``, or the space to write to and search.
        space_ids: Further spaces to search.
        filter: An expression that every passage must match.
        metadata_filter: The same, or a mapping, which is also stamped on every write.
        wait_for_indexing: Whether ``save`` returns only once the documents are searchable.
        indexing_timeout: Seconds that it waits while nothing gets indexed.
        allow_reset: Whether ``reset`` may delete the documents in ``space_id``.
    """

    space_id: SpaceOption = None
    space_ids: SpaceOption = Field(default_factory=list)
    filter: str | None = None
    wait_for_indexing: bool = True
    indexing_timeout: float = Field(default=DEFAULT_INDEXING_TIMEOUT, gt=0)
    allow_reset: bool = False

    _warned: bool = PrivateAttr(default=False)

    def __init__(
        self, space_id: Id | GoodMemStore | None = None, **options: Unpack[StorageOptions]
    ) -> None:
        fields: dict[str, Any] = {"space_id": space_id, **options}
        super().__init__(**fields)

    def check(self) -> None:
        """Raise, with the remedy, if the address, the key, a space or the reranker is wrong."""
        self._check_setup(again=True)

    def search(
        self,
        query: str | list[str],
        limit: int = 5,
        metadata_filter: MetadataFilter | None = None,
        score_threshold: float | None = None,
    ) -> list[SearchResult]:
        """The best passages. ``metadata_filter`` can only narrow the storage's own."""
        with logged("search the knowledge"):
            return self._search(query, limit, metadata_filter, score_threshold)

    async def asearch(
        self,
        query: str | list[str],
        limit: int = 5,
        metadata_filter: MetadataFilter | None = None,
        score_threshold: float | None = None,
    ) -> list[SearchResult]:
        """``search``, without blocking the event loop."""
        return await in_thread(self.search, query, limit, metadata_filter, score_threshold)

    def save(self, documents: Documents) -> list[str]:  # type: ignore[override]
        """Store each document once, however often it is given, and return the memory ids."""
        with logged("save the knowledge"):
            return run_steps(self._save(_without_blanks(documents)))

    async def asave(self, documents: Documents) -> list[str]:  # type: ignore[override]
        """``save``, without blocking the event loop."""
        with logged("save the knowledge"):
            return await await_steps(self._save(_without_blanks(documents)))

    def reset(self) -> None:
        """Delete the documents in ``space_id`` that it searches. Crew memory stays."""
        check_flags(allow_reset=self.allow_reset)
        if not self.allow_reset:
            raise GoodMemPermissionError(
                "reset() deletes from GoodMem for good; pass allow_reset=True."
            )
        with logged("reset the knowledge"):
            delete_all(self._connection, self._own_scope())

    async def areset(self) -> None:
        """``reset``, without blocking the event loop."""
        await in_thread(self.reset)

    def _check_options(self) -> None:
        super()._check_options()
        self._scope()
        self._settings()

    def _check_setup(self, again: bool) -> None:
        check_setup(self._connection, self._scope(), self._settings().reranker_id, again=again)

    def _scope(self) -> Scope:
        spaces = checked_ids(self.space_ids, "space_ids")
        if self.space_id is not None or not spaces:
            spaces = (checked_id(self.space_id, "space_id"), *spaces)
        return self._scope_on(spaces)

    def _own_scope(self) -> Scope:
        """What a reset deletes."""
        return self._scope().documents_only

    def _save(self, documents: Documents) -> Steps[list[str]]:
        return self._store_on(self._scope())._add(documents, None, wait=self.wait_for_indexing)

    def _search(
        self, query: object, limit: int, condition: MetadataFilter | None, threshold: float | None
    ) -> list[SearchResult]:
        settings = self._settings()
        if threshold is not None and settings.min_score is None:
            settings = replace(settings, min_score=checked_number(threshold, "score_threshold"))
        if settings.min_score and settings.idle_threshold:
            self._warn_once(
                "score_threshold and min_score are ignored without a reranker, because vector "
                "scores have no fixed scale; set reranker_id, or use GoodMemKnowledge."
            )
        store = self._store_on(self._scope().narrowed(condition))
        outcome = store._searcher(settings).search(query, limit)
        return [as_result(hit, hit.text, outcome) for hit in outcome.hits]

    def _warn_once(self, message: str) -> None:
        if not self._warned:
            self._warned = True
            warn(message)


def as_result(hit: RetrievalHit, content: str, outcome: RetrievalOutcome) -> SearchResult:
    metadata: dict[str, Any] = hit.metadata | {
        "memory_id": hit.memory_id,
        "space_id": hit.space_id,
        "source": hit.source,
        "raw_score": hit.raw_score,
        "score_kind": hit.score_kind,
        "goodmem_partial": outcome.partial,
    }
    # These give way to a user's own fields of the same names.
    metadata.setdefault("chunk_index", hit.chunk_index)
    metadata.setdefault("created_at", hit.created_at and hit.created_at.isoformat())
    if hit.page:
        metadata |= {"page": hit.page, "last_page": hit.last_page}
    if outcome.partial:
        metadata["goodmem_statuses"] = [status.as_dict() for status in outcome.statuses]
    return {"id": hit.chunk_id, "content": content, "score": hit.score, "metadata": metadata}


def _without_blanks(documents: Documents) -> Documents:
    """CrewAI cuts a source at fixed offsets, which can leave a chunk of white space."""
    if isinstance(documents, list):
        return [item for item in documents if not isinstance(item, str) or item.strip()]
    return documents
