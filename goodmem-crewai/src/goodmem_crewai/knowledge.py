"""Knowledge that follows files and cites them."""

import json
import os
from collections.abc import Mapping
from typing import Any, Self, Unpack

from crewai.knowledge.knowledge import Knowledge
from crewai.rag.types import SearchResult
from pydantic import Field, FiniteFloat, PrivateAttr

from ._core import filters
from ._core.checks import checked_text
from ._core.folders import Paths, as_list
from ._core.ids import Id
from ._core.results import RetrievalHit, RetrievalOutcome
from ._core.search import Searcher
from ._core.sync import SyncReport, sync
from .connection import GoodMemConnection, reconnected
from .storage import NOT_CREW_MEMORY, GoodMemKnowledgeStorage, StorageOptions

# Stored format: the metadata key that says whose knowledge_sources a memory came from.
SOURCES_OWNER = "goodmem_sources"
# Memory records quote their task, so they would outrank the documents that answer it. And an
# agent's knowledge_sources are its own.
_DOCUMENTS = filters.all_of(NOT_CREW_MEMORY, filters.missing(SOURCES_OWNER))
# A checkpoint drops a storage's fields but keeps the embedder's, so ours travel there. CrewAI
# knows no such provider: restoring without our factory fails, quoting this, and does not run on.
_PROVIDER = "use goodmem_crewai.restore_checkpoint"


class PromptStorage(GoodMemKnowledgeStorage):
    """A storage whose passages name their source, and whose threshold is the developer's own."""

    min_score: FiniteFloat | None = None

    def _threshold(self, asked: float | None) -> float | None:
        # CrewAI always asks for one, and its default cannot be told from a choice.
        return self.min_score

    def _result(self, hit: RetrievalHit, outcome: RetrievalOutcome) -> SearchResult:
        result = super()._result(hit, outcome)
        if hit.source:
            result["content"] = f"[{hit.source}] {hit.text}"
        return result


class FilesStorage(PromptStorage):
    """Holds everything that a ``GoodMemKnowledge`` needs, so that one can be rebuilt from it."""

    collection_name: str
    paths: list[str] = Field(default_factory=list)
    allow_empty: bool = False
    encoding: str | None = None

    def _searcher(self) -> Searcher:
        return super()._searcher().narrowed(_DOCUMENTS)

    def sync(self) -> SyncReport:
        if not self.paths:
            return SyncReport()
        return sync(
            self._connection,
            self._scope(),
            self.paths,
            self.collection_name,
            allow_empty=self.allow_empty,
            encoding=self.encoding,
            timeout=self.indexing_timeout,
        )


class GoodMemKnowledge(Knowledge):
    """Knowledge for ``Agent(knowledge=)`` or ``Crew(knowledge=)``, kept in step with files.

    It checks its set-up and syncs when it is built, and searches its whole scope.

    Args:
        space_id: The space that holds the files' text.
        paths: Files and folders to mirror. With none, it only searches.
        collection_name: Names what this object wrote, and so what a sync may delete.
        min_score: Drops passages that the reranker scored lower.
        allow_empty: Let paths that hold no file empty the collection.
        encoding: The encoding of the text files, in place of detecting it.
        **options: Those of ``GoodMemKnowledgeStorage``.
    """

    _files: FilesStorage = PrivateAttr()

    def __init__(
        self,
        space_id: Id,
        paths: Paths = (),
        collection_name: str | None = None,
        *,
        min_score: float | None = None,
        allow_empty: bool = False,
        encoding: str | None = None,
        **options: Unpack[StorageOptions],
    ) -> None:
        own: Any = {
            "collection_name": checked_text(collection_name, "collection_name"),
            # Absolute, so that a later sync is not misled by a change of directory.
            "paths": [os.fspath(path) and os.path.abspath(path) for path in as_list(paths)],
            "min_score": min_score,
            "allow_empty": allow_empty,
            "encoding": encoding,
        }
        files = FilesStorage(space_id=space_id, **own, **options)
        if files.paths:
            files._scope().require_mapping("Sync")
        files.check()
        self._adopt(files)
        self.sync()

    @classmethod
    def _around(cls, files: FilesStorage) -> Self:
        knowledge = cls.__new__(cls)
        knowledge._adopt(files)
        return knowledge

    def _adopt(self, files: FilesStorage) -> None:
        Knowledge.__init__(self, files.collection_name, sources=[], storage=files)
        self._files, self.collection_name = files, files.collection_name
        # As text, because CrewAI drops keys such as "session" from an embedder, at any depth.
        saved: Any = {"provider": _PROVIDER, "config": {"options": files.model_dump_json()}}
        self.storage, self.embedder = None, saved

    def sync(self) -> SyncReport:
        """Upload what changed in ``paths``, and remove what went."""
        return self._files.sync()

    def query(
        self, query: list[str], results_limit: int = 5, score_threshold: float | None = None
    ) -> list[SearchResult]:
        """The best passages, each led by its source. ``min_score`` replaces ``score_threshold``."""
        return self._files.search(query, results_limit)

    async def aquery(
        self, query: list[str], results_limit: int = 5, score_threshold: float | None = None
    ) -> list[SearchResult]:
        return await self._files.asearch(query, results_limit)

    def reset(self) -> None:
        self._files.reset()

    async def areset(self) -> None:
        await self._files.areset()


def restored_files(embedder: object, connection: GoodMemConnection | None) -> FilesStorage | None:
    """The storage of a checkpointed ``GoodMemKnowledge``; None for any other knowledge."""
    if not isinstance(embedder, Mapping) or embedder.get("provider") != _PROVIDER:
        return None
    files = FilesStorage(**reconnected(json.loads(embedder["config"]["options"]), connection))
    files.check()
    return files
