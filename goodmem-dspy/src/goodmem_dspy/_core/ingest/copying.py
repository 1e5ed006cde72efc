"""Copies memories so that each has the id that writing it to its new place would give."""

import hashlib
from collections.abc import Iterator
from typing import Any

from goodmem.models import Memory

from ..errors import GoodMemIngestionError, GoodMemInputError
from ..inputs.ids import derived_id
from ..inputs.metadata import (
    COLLECTION,
    COLLECTION_NAME,
    CREATED,
    KEY_FIELDS,
    NOTES,
    creation_time,
    source_of,
    with_ints,
)
from ..inputs.scope import Scope
from ..log import logger
from ..resources.export import memories_with_content
from ..transport.connection import Connection
from ..transport.steps import Steps
from .documents import Document, make_document
from .pipeline import Ingestion
from .sync import collection_scope

# We add the first to a file, and the server the second. A user's own are part of the id.
_MAYBE_NOTES = ((), ("title",), ("filename",), ("title", "filename"))


def copy_memories(
    connection: Connection, source: Scope, target: Scope, ingestion: Ingestion
) -> Steps[int]:
    """How many memories the target now holds of the source's."""
    target.require_mapping("Copying to a store")
    failed_before: set[str | None] = set()

    def documents() -> Iterator[Document]:
        for memory in memories_with_content(connection, source):
            document = _copy_of(memory, target)
            if memory.processing_status == "FAILED":
                failed_before.add(document.memory_id)
            yield document

    try:
        yield from ingestion.steps(documents())
    except GoodMemIngestionError as error:
        new_failure = any(failure.memory_id not in failed_before for failure in error.failures)
        if new_failure or ingestion.halted or error.__cause__:
            raise
        names = ", ".join(failure.item for failure in error.failures[:10])
        logger.warning("These could not be indexed before the copy or after it: %s", names)
    return len(ingestion.statuses)


def _copy_of(memory: Memory, target: Scope) -> Document:
    content = memory.original_content or b""
    metadata, notes = _split_notes(memory, hashlib.sha256(content).hexdigest())
    label = source_of(memory.metadata) or f"memory {memory.memory_id}"
    created = creation_time(memory.metadata, memory.created_at)
    notes.setdefault(CREATED, created.replace(tzinfo=None).isoformat())
    if not target.matches(metadata):
        # It moves under another filter, and a collection's name and a key depend on theirs.
        if KEY_FIELDS in notes:
            notes[KEY_FIELDS] = sorted({*notes[KEY_FIELDS], *target.pairs})
        if COLLECTION in metadata and COLLECTION_NAME not in notes:
            raise GoodMemInputError(
                f"{label} was synced by release 0.5, so it cannot move under another filter; copy "
                "to a store with the same filter, or sync its folder to the new store."
            )
        if COLLECTION in metadata:
            target = collection_scope(target, notes[COLLECTION_NAME])
    return make_document(target, content, metadata, label, memory.content_type, notes=notes)


def _split_notes(memory: Memory, digest: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The metadata that the memory's id was derived from, and the rest."""
    stored: dict[str, Any] = with_ints(memory.metadata or {})
    candidates = [
        {key: value for key, value in stored.items() if key not in (*NOTES, *more)}
        for more in _MAYBE_NOTES
    ]
    exact = (c for c in candidates if derived_id(memory.space_id, digest, c) == memory.memory_id)
    metadata = next(exact, candidates[0])
    return metadata, {key: value for key, value in stored.items() if key not in metadata}
