"""What clients and tools do through a store, beyond its public methods."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from goodmem.models import ChunkingConfiguration

from .errors import GoodMemError
from .ingest.documents import Document, text_document
from .ingest.files import File, draft_if_slow_to_hash, find_upload
from .ingest.head_start import HeadStart
from .ingest.text import checked_encoding
from .inputs.arguments import read_flag
from .inputs.ids import checked_id
from .inputs.metadata import SOURCE, checked_metadata
from .inputs.scope import Scope
from .resources import memories, models, spaces
from .resources.named_spaces import ensure_space
from .store import GoodMemStore
from .transport.paging import Listing
from .transport.steps import Steps

Result = dict[str, Any]


class Operations:
    """Single writes, and the management of memories and spaces, within one store.

    It does not see crew memory or agents' own sources. Arguments may come from a model.
    """

    def __init__(self, store: GoodMemStore) -> None:
        self._store, self._connection, self._scope = store, store._connection, store._scope

    def write_text(self, text: object, metadata: object, wait: bool) -> Steps[Result]:
        return (yield from self._write(text_document(self._scope, text, metadata), wait))

    def write_file(
        self, folder: Path | None, name: object, metadata: object, encoding: object, wait: bool
    ) -> Steps[Result]:
        path, source = find_upload(folder, name)
        read = partial(File.read, path, source, checked_encoding(encoding))
        checked = checked_metadata(metadata)
        if not (draft := draft_if_slow_to_hash(path, source)):
            return (yield from self._write(read().document(self._scope, checked), wait))
        scope = self._scope
        head_start = HeadStart(self._connection, scope.first_space, draft.document(scope, checked))
        try:
            # Meanwhile, the name can show that the file is new.
            if may_hold := self._may_hold(source):
                head_start.abandon()
            file = draft._replace(digest=digest) if (digest := head_start.digest()) else read()
            document = file.document(scope, checked)._replace(finish_upload=head_start.finish)
            return (yield from self._write(document, wait, ask_first=may_hold))
        finally:
            head_start.abandon()

    def get_memory(self, memory_id: object, include_content: object, default: bool) -> Result:
        content = read_flag(include_content, "include_content", default)
        memory = memories.get_memory(self._connection, self._documents, memory_id, content)
        return memories.describe_memory(memory, content)

    def list_memories(
        self, space_id: object, limit: int | None, status: object = None, content: bool = False
    ) -> Listing:
        return memories.list_memories(
            self._connection, self._documents, space_id, limit, status, content
        )

    def delete_memory(self, memory_id: object) -> Result:
        # With the key's whole authority there is nothing to check, and so no look first.
        scope = self._scope if self._scope == Scope() else self._documents
        return {"memory_id": memories.delete_memory(self._connection, scope, memory_id)}

    def get_space(self, space_id: object) -> Result:
        return spaces.get_space(self._connection, self._scope, space_id)

    def list_spaces(self, limit: int | None) -> Listing:
        return spaces.list_spaces(self._connection, self._scope, limit)

    def ensure_space(self, name: object, embedder_id: object) -> Result:
        """Create a space, or reuse the one of that name if it has the same embedder."""
        embedder = checked_id(embedder_id, "embedder_id")
        space_id, reused = ensure_space(self._connection, name, embedder)
        if not self._scope.has_space(space_id) and reused:
            raise GoodMemError("That name is taken; choose another.", code="conflict")
        return {"space_id": space_id, "name": name, "embedder_id": embedder, "reused": reused}

    def create_space(
        self, name: object, embedder_id: object, chunking: ChunkingConfiguration | None
    ) -> Result:
        """Create a space. A name that is taken is a conflict."""
        embedder = checked_id(embedder_id, "embedder_id")
        space_id = spaces.create_space(self._connection, name, {embedder: None}, chunking)
        return {"space_id": space_id, "name": name, "embedder_id": embedder}

    def update_space(
        self, space_id: object, name: object, merge_labels: object, replace_labels: object
    ) -> Result:
        return spaces.update_space(
            self._connection, self._scope, space_id, name, merge_labels, replace_labels
        )

    def delete_space(self, space_id: object) -> Result:
        return {"space_id": spaces.delete_space(self._connection, self._scope, space_id)}

    def list_embedders(self, limit: int | None) -> Listing:
        return models.list_embedders(self._connection, limit)

    def list_rerankers(self, limit: int | None) -> Listing:
        return models.list_rerankers(self._connection, limit)

    @property
    def _documents(self) -> Scope:
        return self._scope.documents_only

    def _may_hold(self, source: str) -> bool:
        """False only if the space surely has no file of this name. A key may be unable to list."""
        with suppress(GoodMemError):
            scope = self._scope.with_own_pairs({SOURCE: source})
            return any(memories.iter_memories(self._connection, scope, page_size=1))
        return True

    def _write(
        self, document: Document, wait: bool, ask_first: bool | None = None
    ) -> Steps[Result]:
        ingestion = self._store._ingestion(wait, ask_first)
        [memory_id] = yield from ingestion.steps([document])
        status = ingestion.statuses[memory_id]
        return {"memory_id": memory_id, "space_id": ingestion.space_id, "status": status}
