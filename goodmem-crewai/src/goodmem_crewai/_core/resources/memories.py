"""Gets, lists and deletes memories. One outside the scope is answered as if it did not exist."""

import base64
import email.message
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, get_args

from goodmem.models import Memory, SortOrder

from ..errors import GoodMemError, GoodMemInputError, not_found
from ..inputs.ids import checked_id
from ..inputs.metadata import source_of, users_metadata
from ..inputs.scope import Scope
from ..transport.connection import Connection
from ..transport.paging import Listing, paged
from . import changes
from .batches import delete_ids, delete_matching
from .deleting import delete_if_there

Status = Literal["PENDING", "PROCESSING", "COMPLETED", "FAILED"]
STATUSES: tuple[Status, ...] = get_args(Status)

_MAX_PAGE = 500
_TEXTUAL = ("json", "xml", "yaml")


def get_memory(
    connection: Connection, scope: Scope, memory_id: object, content: bool = False
) -> Memory:
    checked = checked_id(memory_id, "memory_id")
    scope.require_mapping("Reaching a memory by its id")
    try:
        memory = connection.call(
            lambda sdk: sdk.memories.get(id=checked, include_content=content), content=content
        )
        if scope.contains(memory):
            return memory
    except GoodMemError as error:
        if error.code != "not_found":
            raise
    raise not_found("memory", checked)


def delete_memory(connection: Connection, scope: Scope, memory_id: object) -> str:
    checked = checked_id(memory_id, "memory_id")
    # Only a bounded scope has to see the memory first; without one its space stays unknown.
    space_id = None if scope == Scope() else get_memory(connection, scope, checked).space_id
    delete_checked(connection, space_id, checked)
    return checked


def delete_checked(connection: Connection, space_id: str | None, memory_id: str) -> None:
    """Delete a memory that is known to be in the caller's scope."""
    with changes.deleting(space_id, [memory_id]):
        if not delete_if_there(
            connection,
            lambda sdk: sdk.memories.delete(id=memory_id),
            lambda sdk: sdk.memories.get(id=memory_id),
        ):
            raise not_found("memory", memory_id)


def delete_all(connection: Connection, scope: Scope) -> int:
    """Delete the scope's memories in its first space, and return how many there were."""
    if not scope.has_mapping:
        return delete_matching(connection, scope)
    # All are listed before any goes, since a deletion would shift the pages.
    memory_ids = [memory.memory_id for memory in iter_memories(connection, scope)]
    delete_ids(connection, scope.first_space, memory_ids)
    return len(memory_ids)


def iter_memories(
    connection: Connection,
    scope: Scope,
    *,
    status: Status | None = None,
    content: bool = False,
    page_size: int | None = None,
    newest_first: bool = False,
) -> Iterator[Memory]:
    """The scope's memories in its first space."""
    memories = paged(
        connection,
        lambda sdk, token: sdk.memories.list(
            space_id=scope.first_space,
            filter=scope.expression,
            status_filter=status,
            include_content=content or None,
            # Oldest first, a memory written meanwhile shifts no page.
            sort_by="created_at",
            sort_order=SortOrder.DESCENDING if newest_first else SortOrder.ASCENDING,
            page_size=min(page_size or _MAX_PAGE, _MAX_PAGE),
            next_token=token,
        ),
        content,
    )
    return (memory for memory in memories if scope.matches(memory.metadata))


def list_memories(
    connection: Connection,
    scope: Scope,
    space_id: object,
    limit: int | None,
    status: object = None,
    content: bool = False,
) -> Listing:
    """The newest ``limit`` memories of a space."""
    wanted = next((s for s in STATUSES if s == str(status).upper()), None)
    if status and not wanted:
        raise GoodMemInputError(f"status_filter must be one of {', '.join(STATUSES)}.")
    memories = iter_memories(
        connection,
        scope.in_spaces(scope.checked_space(space_id)),
        status=wanted,
        content=content,
        page_size=limit and limit + 1,
        newest_first=True,
    )
    return Listing.of((describe_memory(memory, content) for memory in memories), limit)


def describe_memory(memory: Memory, content: bool = False) -> dict[str, Any]:
    fields = {
        "memory_id": memory.memory_id,
        "space_id": memory.space_id,
        "content_type": memory.content_type,
        "processing_status": memory.processing_status,
        "created_at": memory.created_at,
        "source": source_of(memory.metadata),
        "metadata": users_metadata(memory.metadata),
    }
    if not content:
        return fields
    if isinstance(data := content_of(memory), str):
        return fields | {"content": data, "content_encoding": "text"}
    return fields | {"content": base64.b64encode(data).decode(), "content_encoding": "base64"}


def content_of(memory: Memory) -> str | bytes:
    """The content as text if its type says that it is, and otherwise as bytes."""
    data = memory.original_content or b""
    header = email.message.Message()
    header["content-type"] = memory.content_type
    kind, subtype = header.get_content_maintype(), header.get_content_subtype()
    if kind == "text" or subtype.rpartition("+")[2] in _TEXTUAL:
        with suppress(UnicodeError, LookupError):
            return data.decode(header.get_content_charset("utf-8"))
    return data
