"""The batch requests on memories. Their replies are 200 even when items fail."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from goodmem.models import (
    BatchDeleteMemorySelectorRequest,
    BatchMemoryResult,
    FilteredDeleteMemorySelectorRequest,
    Memory,
)

from . import changes
from .connection import Connection
from .errors import GoodMemError
from .replies import in_order, item_error
from .retries import Pace
from .scope import Scope
from .sdk import Sdk
from .threads import each

MAX_ITEMS = 200
WIDTH = 8

_T = TypeVar("_T")


def groups(items: Iterable[_T], size: int = MAX_ITEMS) -> Iterator[list[_T]]:
    source = iter(items)
    while group := list(islice(source, size)):
        yield group


def look_up(
    connection: Connection, memory_ids: Sequence[str], pace: Pace, history: bool = False
) -> dict[str, Memory]:
    """Those of one batch of ids that exist, without their content."""

    def request(sdk: Sdk) -> dict[str, Memory]:
        reply = sdk.memories.batch_get(
            memory_ids=list(memory_ids), include_processing_history=history or None
        )
        results = in_order(reply, len(memory_ids))
        _raise_unless_missing(connection, results)
        return {result.memory.memory_id: result.memory for result in results if result.memory}

    return connection.call(request, pace)


def look_up_all(connection: Connection, memory_ids: Iterable[str], pace: Pace) -> dict[str, Memory]:
    parts = each(lambda ids: look_up(connection, ids, pace), list(groups(memory_ids)), WIDTH)
    return {memory_id: memory for part in parts for memory_id, memory in part.items()}


def delete_ids(connection: Connection, space_id: str, memory_ids: Sequence[str]) -> None:
    """Delete memories known to be in ``space_id``. One that is already gone is no failure."""
    pace = Pace()

    def delete(group: list[str]) -> None:
        selectors = [BatchDeleteMemorySelectorRequest(memoryId=memory_id) for memory_id in group]

        def request(sdk: Sdk) -> None:
            reply = sdk.memories.batch_delete(requests=selectors)
            _raise_unless_missing(connection, in_order(reply, len(group)))

        connection.call(request, pace)
        for memory_id in group:
            changes.settled(space_id, memory_id)

    with changes.changing(space_id):
        each(delete, list(groups(memory_ids)), WIDTH)


def delete_all(connection: Connection, scope: Scope) -> int:
    """Delete the scope's memories in its first space, in one request. Returns how many."""
    matching = FilteredDeleteMemorySelectorRequest(spaceId=scope.home)
    if scope.expression:
        matching.filter = scope.expression

    def request(sdk: Sdk) -> int:
        selector = BatchDeleteMemorySelectorRequest(filterSelector=matching)
        reply = sdk.memories.batch_delete(requests=[selector])
        [result] = in_order(reply, 1)
        if error := error_of(connection, result):
            raise error
        return result.deleted_count or reply.total_deleted or 0

    with changes.changing(scope.home):
        return connection.call(request)


def error_of(connection: Connection, result: BatchMemoryResult) -> GoodMemError | None:
    if result.error:
        result.error.message = connection.redact(result.error.message)
    return item_error(result)


def _raise_unless_missing(connection: Connection, results: Iterable[BatchMemoryResult]) -> None:
    for result in results:
        if (error := error_of(connection, result)) and error.code != "not_found":
            raise error
