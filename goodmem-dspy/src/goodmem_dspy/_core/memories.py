"""Gets, lists and deletes memories. One outside the scope is answered as if it did not exist."""

import base64
import email.message
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, get_args

from goodmem.models import Memory, SortOrder

from . import changes
from .connection import Connection
from .deleting import deleted
from .errors import GoodMemError, GoodMemInputError, not_found
from .ids import checked_id
from .listing import Listing, paged
from .metadata import source_of, users_metadata
from .scope import Scope

Status = Literal["PENDING", "PROCESSING", "COMPLETED", "FAILED"]
STATUSES: tuple[Status, ...] = get_args(Status)

_MAX_PAGE = 500
_TEXTUAL = ("json", "xml", "yaml")


def get_memory(
    connection: Connection, scope: Scope, memory_id: object, content: bool = False
) -> Memory:
    checked = checked_id(memory_id, "memory_id")
    try:
        memory = connection.call(lambda sdk: sdk.memories.get(id=checked, include_content=content))
        if scope.holds(memory):
            return memory
    except GoodMemError as error:
        if error.code != "not_found":
            raise
    raise not_found("memory", checked)


def delete_memory(connection: Connection, scope: Scope, memory_id: object) -> str:
    checked = checked_id(memory_id, "memory_id")
    # Only a bounded scope has to see the memory first; without one its space stays unknown.
    bounded = scope != Scope()
    space_id = get_memory(connection, scope, checked).space_id if bounded else changes.ANY_SPACE
    with changes.changing(space_id):
        if not deleted(
            connection,
            lambda sdk: sdk.memories.delete(id=checked),
            lambda sdk: sdk.memories.get(id=checked),
        ):
            raise not_found("memory", checked)
    changes.settled(space_id, checked)
    return checked


def iter_memories(
    connection: Connection,
    scope: Scope,
    space_id: str | None = None,
    *,
    status: Status | None = None,
    content: bool = False,
    page_size: int = _MAX_PAGE,
    newest_first: bool = False,
) -> Iterator[Memory]:
    memories = paged(
        connection,
        lambda sdk, token: sdk.memories.list(
            space_id=space_id or scope.home,
            filter=scope.expression,
            status_filter=status,
            include_content=content or None,
            # Oldest first, a memory written meanwhile shifts no page.
            sort_by="created_at",
            sort_order=SortOrder.DESCENDING if newest_first else SortOrder.ASCENDING,
            page_size=min(page_size, _MAX_PAGE),
            next_token=token,
        ),
    )
    return (memory for memory in memories if not scope.hides(memory))


def list_memories(
    connection: Connection,
    scope: Scope,
    space_id: object,
    limit: int,
    status: object = None,
    content: bool = False,
) -> Listing:
    """The newest ``limit`` memories of a space."""
    wanted = next((s for s in STATUSES if s == str(status).upper()), None)
    if status and not wanted:
        raise GoodMemInputError(f"status_filter must be one of {', '.join(STATUSES)}.")
    memories = iter_memories(
        connection,
        scope,
        scope.space(space_id),
        status=wanted,
        content=content,
        page_size=limit + 1,
        newest_first=True,
    )
    return Listing.of((described(m, content) for m in memories), limit)


def described(memory: Memory, content: bool = False) -> dict[str, Any]:
    return {
        "memory_id": memory.memory_id,
        "space_id": memory.space_id,
        "content_type": memory.content_type,
        "processing_status": memory.processing_status,
        "source": source_of(memory.metadata),
        "metadata": users_metadata(memory.metadata),
        **(content_of(memory) if content else {}),
    }


def content_of(memory: Memory) -> dict[str, str]:
    """The content as text if its type says that it is, and otherwise as base64."""
    data = memory.original_content or b""
    header = email.message.Message()
    header["content-type"] = memory.content_type
    kind, subtype = header.get_content_maintype(), header.get_content_subtype()
    if kind == "text" or subtype.rpartition("+")[2] in _TEXTUAL:
        with suppress(UnicodeError, LookupError):
            text = data.decode(header.get_content_charset("utf-8"))
            return {"content": text, "content_encoding": "text"}
    return {"content": base64.b64encode(data).decode(), "content_encoding": "base64"}
