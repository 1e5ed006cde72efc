"""Knowledge that follows files and cites them."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from crewai.knowledge.knowledge import Knowledge
from crewai.knowledge.source.base_knowledge_source import BaseKnowledgeSource
from crewai.rag.types import SearchResult
from pydantic import Field, PrivateAttr
from typing_extensions import Self, Unpack

from .. import internals
from .._core import (
    FileOptions,
    GoodMemIngestionError,
    GoodMemInputError,
    GoodMemStore,
    Id,
    Paths,
    Steps,
    SyncReport,
    as_list,
    await_steps,
    checked_text,
    logger,
    run_steps,
)
from ..connection import assigned
from ..options import refuse_placeholder
from .files import FilesStorage
from .sources import checked_sources, entries_of
from .storage import StorageOptions


class KnowledgeOptions(StorageOptions, FileOptions, total=False):
    """The storage's options, the sync's, and ``max_chars``: the most that a query returns."""

    max_chars: int


class GoodMemKnowledge(Knowledge):
    """Knowledge for ``Agent(knowledge=)`` or ``Crew(knowledge=)``, kept in step with its files.

    With ``paths`` or ``sources``, it syncs them when it is built, and searches and resets only its
    own collection. With neither, it searches all the documents of its store.

    Args:
        space_id: A ``GoodMemStore``, or the space that holds the text.
        paths: Files and folders to mirror.
        collection_name: Names what it mirrors. Two objects with one name and filter share it.
        sources: CrewAI's own knowledge sources to mirror.
        **options: The ``KnowledgeOptions``.
    """

    sources: list[BaseKnowledgeSource] = Field(default_factory=list, exclude=True)

    _files: FilesStorage = PrivateAttr()
    _report: SyncReport | None = PrivateAttr(default=None)

    def __init__(
        self,
        space_id: Id | GoodMemStore,
        paths: Paths | None = None,
        collection_name: str | None = None,
        *,
        sources: Sequence[BaseKnowledgeSource] | None = None,
        **options: Unpack[KnowledgeOptions],
    ) -> None:
        given: dict[str, Any] = {
            "space_id": space_id,
            "collection_name": collection_name,
            **options,
        }
        if paths is not None or sources is not None:
            # Absolute, so that a later sync is not misled by a change of directory.
            listed = [] if paths is None else as_list(paths)
            given |= {"paths": [path and os.path.abspath(path) for path in listed], "mirrors": True}
        files = FilesStorage(**given)
        own = [] if sources is None else checked_sources(sources)
        super().__init__(collection_name or "", sources=own, storage=files)
        self._use(files)
        # What comes from a checkpoint is not synced until it is asked to.
        syncs = files.has_collection and not files.saved
        if syncs:
            self._check_collection()
        files._check_setup(again=False)
        if syncs:
            self._sync_at_start()

    @property
    def report(self) -> SyncReport:
        """What the last sync did, and which files failed."""
        return (self.__pydantic_private__ or {}).get("_report") or SyncReport()

    def sync(self) -> SyncReport:
        """Upload what changed in the paths and sources, and remove what went."""
        return run_steps(self._sync())

    def add_sources(self) -> None:
        """``sync``, under the name that CrewAI's ``Knowledge`` has for it."""
        self.sync()

    async def aadd_sources(self) -> None:
        """``add_sources``, without blocking the event loop."""
        await await_steps(self._sync())

    def query(
        self, query: list[str], results_limit: int = 5, score_threshold: float | None = None
    ) -> list[SearchResult]:
        """A result for each of the best sources. ``min_score`` replaces ``score_threshold``."""
        return self._files.search(query, results_limit)

    async def aquery(
        self, query: list[str], results_limit: int = 5, score_threshold: float | None = None
    ) -> list[SearchResult]:
        """``query``, without blocking the event loop."""
        return await self._files.asearch(query, results_limit)

    def reset(self) -> None:
        """Delete what it searches in its first space. It needs ``allow_reset=True``."""
        self._files.reset()

    async def areset(self) -> None:
        """``reset``, without blocking the event loop."""
        await self._files.areset()

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """A copy. Each ``update`` is checked like an assignment."""
        return assigned(super().model_copy(deep=deep), update)

    def __setattr__(self, name: str, value: Any) -> None:
        built = "_files" in (self.__pydantic_private__ or {})
        if built and name != "sources" and not name.startswith("_"):
            raise GoodMemInputError(f"{name} cannot be changed; build another GoodMemKnowledge.")
        super().__setattr__(name, checked_sources(value) if name == "sources" else value)

    def _use(self, files: FilesStorage) -> None:
        self._files = files
        embedder = internals.knowledge_embedder(files.model_dump_json())
        vars(self).update(storage=None, embedder=embedder, collection_name=files.collection_name)

    def _check_collection(self) -> None:
        files = self._files
        refuse_placeholder(
            checked_text(files.collection_name, "collection_name"), "collection_name"
        )
        files._scope().require_mapping("Sync")
        if files.saved and files.has_sources and not self.sources:
            raise GoodMemInputError("A checkpoint does not keep sources; assign them, then sync.")
        if not (files.paths or self.sources or files.allow_empty):
            raise GoodMemInputError(
                "paths and sources are empty. Leave both out to search all the documents, or pass "
                "allow_empty=True for a collection that holds nothing."
            )

    def _sync(self) -> Steps[SyncReport]:
        if not (self._files.has_collection or self.sources):
            return SyncReport()
        self._check_collection()
        changes = {"mirrors": True, "has_sources": bool(self.sources)}
        self._use(self._files.model_copy(update=changes))
        sync = self._files.new_sync()
        self._report = sync.report
        entries = [entry for source in self.sources for entry in entries_of(source)]
        return (yield from sync.steps(self._files.paths, entries))

    def _sync_at_start(self) -> None:
        """One bad file must not keep a program from starting."""
        try:
            self.sync()
        except GoodMemIngestionError as error:
            only_files_failed = error.code == GoodMemIngestionError.code
            if not (only_files_failed and (self.report.added or self.report.unchanged)):
                raise
            for name, reason in self.report.failed.items():
                logger.error("GoodMem could not store %s: %s", name, reason)
