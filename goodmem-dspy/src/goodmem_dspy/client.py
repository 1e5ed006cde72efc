"""Loads, reads and manages GoodMem's data from a DSPy program."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from goodmem import Goodmem
from typing_extensions import Self

from ._core import catalog, memories, spaces
from ._core.checks import checked_count, checked_seconds
from ._core.connection import Connection, Verify
from ._core.documents import Documents, text_document, text_documents
from ._core.errors import GoodMemInputError
from ._core.files import StrPath, checked_upload_dir, uploaded_document
from ._core.folders import Paths
from ._core.ids import Id, Ids, checked_id
from ._core.indexing import wait_for
from ._core.ingest import Ingestion, write_one
from ._core.listing import Listing
from ._core.metadata import checked_metadata
from ._core.notices import logger
from ._core.results import RetrievalOutcome
from ._core.scope import MetadataFilter, Scope
from ._core.search import Searcher
from ._core.sync import SyncReport, sync


class GoodMemClient:
    """A thread-safe client with the API key's full authority. Failures raise ``GoodMemError``.

    Args:
        api_key: Defaults to ``GOODMEM_API_KEY``.
        base_url: Defaults to ``GOODMEM_BASE_URL``.
        verify_ssl: Whether to check the server's certificate, or the CA file to check it with.
        timeout: Seconds for each request.
        max_retries: How often a request that fails in a passing way is repeated.
        indexing_timeout: Seconds that a write waits while nothing gets indexed.
        upload_dir: The only folder that a ``file_name`` may lead into. Without it, none may.
        max_list_items: Where a listing stops.
        client: An SDK client to use in place of the connection options. It is never closed.
    """

    def __init__(
        self,
        api_key: str | None = None,
        base_url: str | None = None,
        *,
        verify_ssl: Verify = True,
        timeout: float = 30,
        max_retries: int = 3,
        indexing_timeout: float = 120,
        upload_dir: StrPath | None = None,
        max_list_items: int = 200,
        client: Goodmem | None = None,
    ) -> None:
        self._connection = Connection(base_url, api_key, verify_ssl, timeout, max_retries, client)
        self.indexing_timeout = checked_seconds(indexing_timeout, "indexing_timeout")
        self.upload_dir = None if upload_dir is None else checked_upload_dir(upload_dir)
        self.max_list_items = checked_count(max_list_items, "max_list_items")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Nothing needs releasing: connections belong to the process, and close when it exits."""

    def check(self, space_ids: Ids, reranker_id: Id | None = None) -> None:
        """Raise, with the remedy, if the address, the key, a space or the reranker is wrong."""
        catalog.check(Searcher.of(self._connection, Scope.of(space_ids), reranker_id))

    def retrieve(
        self,
        query: str,
        space_ids: Ids,
        *,
        max_results: int = 5,
        reranker_id: Id | None = None,
        llm_id: Id | None = None,
        metadata_filter: MetadataFilter | None = None,
        filter: str | None = None,
    ) -> RetrievalOutcome:
        """Search. With ``llm_id``, the server also writes an answer from the hits."""
        scope = Scope.of(space_ids, metadata_filter, filter)
        return Searcher.of(self._connection, scope, reranker_id, llm_id).search(query, max_results)

    def add_documents(
        self,
        space_id: Id,
        documents: Documents,
        *,
        metadata: Mapping[str, Any] | None = None,
        wait: bool = True,
    ) -> list[str]:
        """Store strings or ``(text, metadata)`` pairs, each once, and return their ids in order."""
        scope = _one_space(space_id)
        ingestion = Ingestion(
            self._connection, scope.home, wait=wait, timeout=self.indexing_timeout
        )
        return ingestion.run(text_documents(scope, documents, metadata))

    def create_memory(
        self,
        space_id: Id,
        *,
        text_content: str | None = None,
        file_name: StrPath | None = None,
        source: str | None = None,
        author: str | None = None,
        tags: str | Iterable[str] | None = None,
        metadata: Mapping[str, Any] | None = None,
        encoding: str | None = None,
        wait: bool = True,
    ) -> dict[str, Any]:
        """Store a text, or a file from ``upload_dir``. The same call twice is one memory."""
        scope = _one_space(space_id)
        if (text_content is None) == (file_name is None):
            raise GoodMemInputError("Give either text_content or file_name.")
        if tags is not None and not isinstance(tags, str):
            # A set has no order of its own, and the id depends on the order.
            tags = sorted(tags) if isinstance(tags, set | frozenset) else list(tags)
        named = {"source": source, "author": author, "tags": tags}
        fields = checked_metadata(metadata) | {k: v for k, v in named.items() if v is not None}
        if file_name is None:
            document = text_document(scope, text_content, fields)
        else:
            document = uploaded_document(scope, self.upload_dir, file_name, fields, encoding)
        return done(write_one(self._connection, scope.home, document, wait, self.indexing_timeout))

    def sync(
        self,
        space_id: Id,
        paths: Paths,
        *,
        collection: str,
        metadata_filter: Mapping[str, Any] | None = None,
        allow_empty: bool = False,
        encoding: str | None = None,
    ) -> SyncReport:
        """Make ``collection`` mirror these files and folders, and touch nothing else."""
        return sync(
            self._connection,
            _one_space(space_id).narrowed(metadata_filter),
            paths,
            collection,
            allow_empty=allow_empty,
            encoding=encoding,
            timeout=self.indexing_timeout,
        )

    def wait_for_memories(self, ids: Ids, *, timeout: float | None = None) -> dict[str, str]:
        """Wait for indexing to end, and return each id's status: ``COMPLETED`` or ``FAILED``."""
        return wait_for(
            self._connection, ids, self.indexing_timeout if timeout is None else timeout
        )

    def get_memory(self, memory_id: Id, *, include_content: bool = False) -> dict[str, Any]:
        memory = memories.get_memory(self._connection, Scope(), memory_id, include_content)
        content = memories.content_of(memory) if include_content else {}
        return done({"memory": camel(memories.described(memory)), **content})

    def list_memories(self, space_id: Id) -> Listing:
        """The newest ``max_list_items`` memories."""
        return _listed(
            memories.list_memories(self._connection, Scope(), space_id, self.max_list_items)
        )

    def delete_memory(self, memory_id: Id) -> dict[str, Any]:
        return done({"memory_id": memories.delete_memory(self._connection, Scope(), memory_id)})

    def list_spaces(self) -> Listing:
        return _listed(spaces.list_spaces(self._connection, Scope(), self.max_list_items))

    def get_space(self, space_id: Id) -> dict[str, Any]:
        return done(spaces.get_space(self._connection, Scope(), space_id))

    def create_space(self, name: str, embedder_id: Id) -> dict[str, Any]:
        """Create a space, or reuse the one of that name if it has the same embedder."""
        return done(spaces.ensure_space(self._connection, Scope(), name, embedder_id))

    def update_space(
        self,
        space_id: Id,
        *,
        name: str | None = None,
        labels: Mapping[str, str] | None = None,
        replace_labels: bool = False,
    ) -> dict[str, Any]:
        merge, replace = (None, labels) if replace_labels else (labels, None)
        return done(spaces.update_space(self._connection, Scope(), space_id, name, merge, replace))

    def delete_space(self, space_id: Id) -> dict[str, Any]:
        """Delete a space and every memory in it."""
        return done({"space_id": spaces.delete_space(self._connection, Scope(), space_id)})

    def list_embedders(self) -> Listing:
        return _listed(catalog.list_embedders(self._connection, self.max_list_items))


def camel(fields: Mapping[str, Any]) -> dict[str, Any]:
    """This library's results spell their own keys as the server does; users' keys lie deeper."""
    return {re.sub("_(.)", lambda m: m[1].upper(), key): value for key, value in fields.items()}


def done(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {"success": True, **camel(fields)}


def _one_space(space_id: Id) -> Scope:
    return Scope.of(checked_id(space_id, "space_id"))


def _listed(listing: Listing) -> Listing:
    if listing.truncated:
        logger.warning("The listing stops at %d items; raise max_list_items.", len(listing))
    listing[:] = map(camel, listing)
    return listing
