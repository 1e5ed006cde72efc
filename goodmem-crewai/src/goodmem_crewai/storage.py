"""GoodMem as the storage behind CrewAI's ``Knowledge``."""

from collections.abc import Iterable
from typing import Any, Unpack

from crewai.knowledge.storage.base_knowledge_storage import BaseKnowledgeStorage
from crewai.rag.types import SearchResult
from pydantic import Field, PrivateAttr

from ._core import catalog, filters
from ._core.batches import delete_all
from ._core.documents import Documents, text_documents
from ._core.ids import Id, Ids, checked_id, checked_ids
from ._core.ingest import Ingestion
from ._core.metadata import KIND
from ._core.notices import warn
from ._core.results import RetrievalHit, RetrievalOutcome
from ._core.scope import MetadataFilter, Scope
from ._core.search import Searcher
from ._core.threads import in_thread
from .connection import (
    ConnectionOptions,
    FilterOption,
    GoodMemConnection,
    IdOption,
    IdsOption,
    logged,
)

NOT_CREW_MEMORY = filters.missing(KIND)


class StorageOptions(ConnectionOptions, total=False):
    space_ids: Ids
    reranker_id: Id | None
    fetch_k: int | None
    filter: str | None
    metadata_filter: MetadataFilter | None
    wait_for_indexing: bool
    indexing_timeout: float
    allow_reset: bool


class GoodMemKnowledgeStorage(GoodMemConnection, BaseKnowledgeStorage):
    """Searches all its spaces and writes to ``space_id``, always within its filter.

    Attributes:
        space_id: The space to write to and search.
        space_ids: Further spaces to search.
        reranker_id: A reranker registered on the server.
        fetch_k: How many candidates the reranker gets.
        filter: An expression that every passage must match.
        metadata_filter: The same, or a mapping, which is also stamped on every write.
        wait_for_indexing: Whether ``save`` returns only once the documents are searchable.
        indexing_timeout: Seconds that it waits while nothing gets indexed.
        allow_reset: Whether ``reset`` may delete the scope's memories in ``space_id``.
    """

    space_id: IdOption = None
    space_ids: IdsOption = Field(default_factory=list)
    reranker_id: IdOption = None
    fetch_k: int | None = None
    filter: str | None = None
    metadata_filter: FilterOption = None
    wait_for_indexing: bool = True
    indexing_timeout: float = Field(default=120, gt=0)
    allow_reset: bool = False

    _warned: bool = PrivateAttr(default=False)

    def __init__(self, space_id: Id | None = None, **options: Unpack[StorageOptions]) -> None:
        super().__init__(space_id=space_id, **options)

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        self.space_ids = list(checked_ids(self.space_ids, "space_ids"))
        self._searcher()

    def check(self) -> None:
        """Raise, with the remedy, if the address, the key, a space or the reranker is wrong."""
        catalog.check(self._searcher())

    def search(
        self,
        query: str | list[str],
        limit: int = 5,
        metadata_filter: MetadataFilter | None = None,
        score_threshold: float | None = None,
    ) -> list[SearchResult]:
        """The best passages. ``metadata_filter`` can only narrow the storage's own."""
        with logged("search the knowledge"):
            searcher = self._searcher().narrowed(metadata_filter)
            outcome = searcher.search(query, limit, self._threshold(score_threshold))
        return [self._result(hit, outcome) for hit in outcome.hits]

    async def asearch(
        self,
        query: str | list[str],
        limit: int = 5,
        metadata_filter: MetadataFilter | None = None,
        score_threshold: float | None = None,
    ) -> list[SearchResult]:
        return await in_thread(self.search, query, limit, metadata_filter, score_threshold)

    def save(self, documents: Documents) -> list[str]:  # type: ignore[override]
        """Store each document once, however often it is given, and return the memory ids."""
        with logged("save the knowledge"):
            scope = self._scope()
            ingestion = Ingestion(
                self._connection,
                scope.home,
                wait=self.wait_for_indexing,
                timeout=self.indexing_timeout,
            )
            return ingestion.run(text_documents(scope, _without_blanks(documents)))

    async def asave(self, documents: Documents) -> list[str]:  # type: ignore[override]
        return await in_thread(self.save, documents)

    def reset(self) -> None:
        """Delete every memory in ``space_id`` that the filter matches, crew memory aside."""
        if not self.allow_reset:
            raise PermissionError("reset() deletes from GoodMem for good; pass allow_reset=True.")
        with logged("reset the knowledge"):
            delete_all(self._connection, self._scope().narrowed(NOT_CREW_MEMORY))

    async def areset(self) -> None:
        await in_thread(self.reset)

    def _scope(self) -> Scope:
        spaces = checked_ids(self.space_ids, "space_ids")
        if self.space_id is not None or not spaces:
            spaces = (checked_id(self.space_id, "space_id"), *spaces)
        return Scope.of(spaces, self.metadata_filter, self.filter)

    def _searcher(self) -> Searcher:
        return Searcher.of(self._connection, self._scope(), self.reranker_id, fetch_k=self.fetch_k)

    def _threshold(self, asked: float | None) -> float | None:
        if asked and self.reranker_id is None and not self._warned:
            self._warned = True
            warn(
                "score_threshold is ignored without a reranker, because vector scores have no "
                "fixed scale; set reranker_id, or use GoodMemKnowledge."
            )
        return asked

    def _result(self, hit: RetrievalHit, outcome: RetrievalOutcome) -> SearchResult:
        metadata = hit.metadata | {
            "memory_id": hit.memory_id,
            "space_id": hit.space_id,
            "source": hit.source,
            "raw_score": hit.raw_score,
            "score_kind": hit.score_kind,
            "goodmem_partial": outcome.partial,
        }
        if outcome.partial:
            metadata["goodmem_statuses"] = [status.as_dict() for status in outcome.statuses]
        return {"id": hit.chunk_id, "content": hit.text, "score": hit.score, "metadata": metadata}


def _without_blanks(documents: Documents) -> Iterable[object]:
    """CrewAI cuts a source at fixed offsets, which can leave a chunk of white space."""
    if isinstance(documents, list):
        return [item for item in documents if not isinstance(item, str) or item.strip()]
    return documents
