"""Loads, reads and manages GoodMem's data from a DSPy program."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from goodmem import Goodmem
from typing_extensions import Self, Unpack

from ._core import (
    DEFAULT_INDEXING_TIMEOUT,
    AnswerOptions,
    Connection,
    Documents,
    GoodMemInputError,
    GoodMemStore,
    Id,
    Ids,
    Listing,
    MetadataFilter,
    Operations,
    Paths,
    Result,
    RetrievalOutcome,
    Scope,
    Spaces,
    StrPath,
    SyncOptions,
    SyncReport,
    Verify,
    check_setup,
    checked_count,
    checked_id,
    checked_metadata,
    checked_seconds,
    checked_upload_dir,
    logger,
    make_store,
    optional_id,
    read_flag,
    run_steps,
    wait_for,
)
from .results import camel_keys, success

MAX_LIST_ITEMS = 200

Space = Id | GoodMemStore


class GoodMemClient:
    """A thread-safe client with the API key's full authority. Failures raise ``GoodMemError``.

    A method that takes a space id also takes a ``GoodMemStore``, and then works through that.

    Args:
        api_key: Defaults to ``GOODMEM_API_KEY``.
        base_url: Defaults to ``GOODMEM_BASE_URL``.
        verify_ssl: Whether to check the server's certificate, or the CA file to check it with.
        timeout: Seconds to wait for the server.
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
        indexing_timeout: float = DEFAULT_INDEXING_TIMEOUT,
        upload_dir: StrPath | None = None,
        max_list_items: int = MAX_LIST_ITEMS,
        client: Goodmem | None = None,
    ) -> None:
        self._connection = Connection(base_url, api_key, verify_ssl, timeout, max_retries, client)
        self.indexing_timeout, self.max_list_items = indexing_timeout, max_list_items
        self.upload_dir: Path | None = (
            None if upload_dir is None else checked_upload_dir(upload_dir)
        )

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "indexing_timeout":
            value = checked_seconds(value, name)
        elif name == "max_list_items":
            value = checked_count(value, name)
        elif name == "upload_dir" and value is not None:
            value = checked_upload_dir(value)
        elif name in ("base_url", "api_key", "verify_ssl", "timeout", "max_retries", "client"):
            raise AttributeError(f"{name} cannot be changed; build another client.")
        super().__setattr__(name, value)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def base_url(self) -> str:
        """The server's address."""
        return self._connection.url

    def close(self) -> None:
        """Nothing needs releasing: connections belong to the process, and close when idle."""

    def check(self, space_ids: Spaces, reranker_id: Id | None = None) -> None:
        """Raise, with the remedy, if the address, the key, a space or the reranker is wrong."""
        store = self._on(space_ids)
        check_setup(store._connection, store._scope, optional_id(reranker_id, "reranker_id"))

    def retrieve(
        self,
        query: str,
        space_ids: Spaces,
        *,
        max_results: int = 5,
        metadata_filter: MetadataFilter | None = None,
        filter: str | None = None,
        **options: Unpack[AnswerOptions],
    ) -> RetrievalOutcome:
        """Search. With ``llm_id``, the server also writes an answer from the hits."""
        store = self._on(space_ids)._narrowed(metadata_filter, filter)
        return store.search(query, max_results, **options)

    def add_documents(
        self,
        space_id: Space,
        documents: Documents,
        *,
        metadata: Mapping[str, Any] | None = None,
        key: str | None = None,
        wait: bool = True,
    ) -> list[str]:
        """Store each document once, and return their ids in order. See ``GoodMemStore.add``."""
        return self._on_one(space_id).add(documents, metadata=metadata, key=key, wait=wait)

    def create_memory(
        self,
        space_id: Space,
        *,
        text_content: str | None = None,
        file_name: StrPath | None = None,
        source: str | None = None,
        author: str | None = None,
        tags: str | Iterable[str] | None = None,
        metadata: Mapping[str, Any] | None = None,
        encoding: str | None = None,
        wait: bool = True,
    ) -> Result:
        """Store a text, or a file from ``upload_dir``. The same call twice is one memory."""
        operations = Operations(self._on_one(space_id))
        if (text_content is None) == (file_name is None):
            raise GoodMemInputError("Give either text_content or file_name.")
        named = {"source": source, "author": author, "tags": _tag_list(tags)}
        fields = checked_metadata(metadata)
        fields |= {name: value for name, value in named.items() if value is not None}
        if file_name is None:
            return success(run_steps(operations.write_text(text_content, fields, wait)))
        upload = operations.write_file(self.upload_dir, file_name, fields, encoding, wait)
        return success(run_steps(upload))

    def sync(
        self,
        space_id: Space,
        paths: Paths,
        *,
        collection: str,
        metadata_filter: Mapping[str, Any] | None = None,
        **options: Unpack[SyncOptions],
    ) -> SyncReport:
        """Make ``collection`` mirror these files and folders, and touch nothing else."""
        store = self._on_one(space_id)._narrowed(metadata_filter)
        return store.sync(paths, collection=collection, **options)

    def wait_for_memories(self, ids: Ids, *, timeout: float | None = None) -> dict[str, str]:
        """Wait for indexing to end, and return each id's status: ``COMPLETED`` or ``FAILED``."""
        seconds = self.indexing_timeout if timeout is None else timeout
        return run_steps(wait_for(self._connection, ids, seconds))

    def get_memory(self, memory_id: Id, *, include_content: bool = False) -> Result:
        """One memory's fields and, if asked for, its content."""
        fields = self._everywhere().get_memory(memory_id, include_content, default=False)
        named: list[str] = ["content", "content_encoding"]
        content = {name: fields.pop(name) for name in named if name in fields}
        return success({"memory": camel_keys(fields), **content})

    def list_memories(self, space_id: Space) -> Listing:
        """The newest ``max_list_items`` memories."""
        store = self._on_one(space_id)
        return _listed(Operations(store).list_memories(store.space_id, self.max_list_items))

    def delete_memory(self, memory_id: Id) -> Result:
        """Delete one memory for good."""
        return success(self._everywhere().delete_memory(memory_id))

    def list_spaces(self) -> Listing:
        """The first ``max_list_items`` spaces that the key can reach."""
        return _listed(self._everywhere().list_spaces(self.max_list_items))

    def get_space(self, space_id: Space) -> Result:
        """A space's name, embedders and labels."""
        store = self._on_one(space_id)
        return success(Operations(store).get_space(store.space_id))

    def create_space(self, name: str, embedder_id: Id) -> Result:
        """Create a space, or reuse the one of that name if it has the same embedder."""
        return success(self._everywhere().ensure_space(name, embedder_id))

    def update_space(
        self,
        space_id: Space,
        *,
        name: str | None = None,
        labels: Mapping[str, str] | None = None,
        replace_labels: bool = False,
    ) -> Result:
        """Rename a space or add labels to it. With ``replace_labels``, its other labels go."""
        replacing = read_flag(replace_labels, "replace_labels", default=False)
        merge, replace = (None, labels) if replacing else (labels, None)
        store = self._on_one(space_id)
        return success(Operations(store).update_space(store.space_id, name, merge, replace))

    def delete_space(self, space_id: Space) -> Result:
        """Delete a space and every memory in it."""
        store = self._on_one(space_id)
        return success(Operations(store).delete_space(store.space_id))

    def list_embedders(self) -> Listing:
        """The server's embedders."""
        return _listed(self._everywhere().list_embedders(self.max_list_items))

    def _on(self, spaces: object) -> GoodMemStore:
        if isinstance(spaces, GoodMemStore):
            return spaces
        return make_store(self._connection, Scope.of(spaces), self.indexing_timeout)

    def _on_one(self, space: object) -> GoodMemStore:
        return space if isinstance(space, GoodMemStore) else self._on(checked_id(space, "space_id"))

    def _everywhere(self) -> Operations:
        return Operations(make_store(self._connection, Scope(), self.indexing_timeout))


def _tag_list(tags: str | Iterable[str] | None) -> list[str] | None:
    if isinstance(tags, str):
        return [tag.strip() for tag in tags.split(",") if tag.strip()]
    if isinstance(tags, set | frozenset):
        # A set has no order of its own, and the id depends on the order.
        return sorted(tags)
    return None if tags is None else list(tags)


def _listed(listing: Listing) -> Listing:
    if listing.truncated:
        logger.warning("The listing stops at %d items; raise max_list_items.", len(listing))
    listing[:] = map(camel_keys, listing)
    return listing
