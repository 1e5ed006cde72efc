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

from ..errors import GoodMemError
from ..inputs.scope import Scope
from ..transport.connection import Connection
from ..transport.replies import in_order, item_error, item_not_found
from ..transport.retries import BulkJob
from ..transport.sdk import Sdk
from ..transport.threads import parallel_map
from . import changes

MAX_ITEMS = 200
PARALLEL_REQUESTS = 8

_T = TypeVar("_T")


def groups(items: Iterable[_T], size: int = MAX_ITEMS) -> Iterator[list[_T]]:
    source = iter(items)
    while group := list(islice(source, size)):
        yield group


def look_up(
    connection: Connection,
    memory_ids: Iterable[str],
    job: BulkJob,
    *,
    history: bool = False,
    content: bool = False,
) -> dict[str, Memory]:
    """Those of the memories that exist, by id."""

    def fetch(group: list[str]) -> list[BatchMemoryResult]:
        def request(sdk: Sdk) -> list[BatchMemoryResult]:
            reply = sdk.memories.batch_get(
                memory_ids=group,
                include_processing_history=history or None,
                include_content=content or None,
            )
            return check_items(connection, in_order(reply, len(group)))

        return connection.call(request, job, content=content)

    parts = parallel_map(fetch, groups(memory_ids), PARALLEL_REQUESTS)
    return {item.memory.memory_id: item.memory for part in parts for item in part if item.memory}


def delete_ids(
    connection: Connection, space_id: str, memory_ids: Sequence[str], job: BulkJob | None = None
) -> None:
    """Delete memories known to be in ``space_id``. One that is already gone is no failure."""
    job = job or BulkJob()

    def delete(group: list[str]) -> None:
        selectors = [BatchDeleteMemorySelectorRequest(memoryId=memory_id) for memory_id in group]

        def request(sdk: Sdk) -> None:
            reply = sdk.memories.batch_delete(requests=selectors)
            check_items(connection, in_order(reply, len(group)))

        with changes.deleting(space_id, group):
            connection.call(request, job)

    parallel_map(delete, groups(memory_ids), PARALLEL_REQUESTS)


def delete_matching(connection: Connection, scope: Scope) -> int:
    """Let the server delete what the filter matches in the first space. Returns how many."""
    matching = FilteredDeleteMemorySelectorRequest(spaceId=scope.first_space)
    if scope.expression:
        matching.filter = scope.expression

    def request(sdk: Sdk) -> int:
        selector = BatchDeleteMemorySelectorRequest(filterSelector=matching)
        reply = sdk.memories.batch_delete(requests=[selector])
        [result] = in_order(reply, 1)
        if error := error_of(connection, result):
            raise error
        return result.deleted_count or reply.total_deleted or 0

    with changes.deleting(scope.first_space, scope):
        return connection.call(request)


def error_of(connection: Connection, result: BatchMemoryResult) -> GoodMemError | None:
    if result.error:
        result.error.message = connection.redact(result.error.message)
    return item_error(result)


def check_items(
    connection: Connection, results: list[BatchMemoryResult]
) -> list[BatchMemoryResult]:
    """Raise if an item failed for any reason but that its memory does not exist."""
    for result in results:
        if not item_not_found(result) and (error := error_of(connection, result)):
            raise error
    return results
