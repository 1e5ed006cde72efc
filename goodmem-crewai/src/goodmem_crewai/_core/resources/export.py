"""Reads everything in a scope with its content, a few megabytes at a time."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from goodmem.models import Memory

from ..inputs.metadata import creation_time, source_of, users_metadata
from ..inputs.scope import Scope
from ..transport.connection import Connection
from ..transport.retries import BulkJob
from .batches import MAX_ITEMS, PARALLEL_REQUESTS, look_up
from .memories import content_of, iter_memories

_BYTES_AT_A_TIME = 2**21
# The server gives no length for a memory that it has not looked at yet.
_ASSUMED_BYTES = 2**16


@dataclass(frozen=True)
class StoredDocument:
    """One memory, whole. ``content`` is text, or the bytes of a PDF or Office file."""

    memory_id: str
    content: str | bytes
    content_type: str
    source: str | None
    metadata: dict[str, Any]
    created_at: datetime.datetime


def as_stored_document(memory: Memory) -> StoredDocument:
    return StoredDocument(
        memory.memory_id,
        content_of(memory),
        memory.content_type,
        source_of(memory.metadata),
        users_metadata(memory.metadata),
        creation_time(memory.metadata, memory.created_at),
    )


def memories_with_content(connection: Connection, scope: Scope) -> Iterator[Memory]:
    """Space by space, oldest first. The caller may write and delete while it reads.

    A page of 500 files could be gigabytes, so the ids are listed first, with their sizes.
    """
    sizes = {
        memory.memory_id: memory.original_content_length or _ASSUMED_BYTES
        for space_id in scope.space_ids
        for memory in iter_memories(connection, scope.in_spaces(space_id))
    }
    job = BulkJob()
    job.note_success()
    for memory_ids in _portions(sizes):
        yield from look_up(connection, memory_ids, job, content=True).values()


def _portions(sizes: dict[str, int]) -> Iterator[list[str]]:
    portion: list[str] = []
    total = 0
    for memory_id, size in sizes.items():
        total += size
        if portion and (total > _BYTES_AT_A_TIME or len(portion) == MAX_ITEMS * PARALLEL_REQUESTS):
            yield portion
            portion, total = [], size
        portion.append(memory_id)
    yield portion
