"""Checks a set-up against the server, so that a mistake shows at once and not in a crew's run."""

from collections.abc import Callable, Hashable
from functools import partial

from ..errors import GoodMemError, not_found
from ..inputs.scope import Scope
from ..transport.connection import Connection
from ..transport.threads import parallel_map, per_process
from .memories import iter_memories
from .spaces import get_space

_REMEMBERED = 10_000

_passed = per_process(set[Hashable])


def check_setup(
    connection: Connection, scope: Scope, reranker_id: str | None = None, *, again: bool = True
) -> None:
    """Raise, with the remedy, if the address, key, a space, the filter or the reranker is wrong.

    Without ``again``, what has passed in this process is not asked a second time.
    """
    checks: dict[Hashable, Callable[[], object]] = {
        space_id: partial(_check_space, connection, space_id) for space_id in scope.space_ids
    }
    if scope.expressions:
        checks[scope.expressions] = partial(_list_one, connection, scope)
    if reranker_id:
        checks["reranker", reranker_id] = partial(_check_reranker, connection, reranker_id)
    passed, identity = _passed(), connection.identity
    due = [name for name in checks if again or (identity, name) not in passed]
    parallel_map(lambda name: checks[name](), due)
    if len(passed) > _REMEMBERED:
        passed.clear()
    passed.update((identity, name) for name in due)


def _check_space(connection: Connection, space_id: str) -> None:
    try:
        get_space(connection, Scope(), space_id)
    except GoodMemError as error:
        if error.code != "forbidden":
            raise
        # A search needs only the right to list and read the memories.
        _list_one(connection, Scope((space_id,)))


def _list_one(connection: Connection, scope: Scope) -> None:
    next(iter_memories(connection, scope, page_size=1), None)


def _check_reranker(connection: Connection, reranker_id: str) -> None:
    try:
        connection.call(lambda sdk: sdk.rerankers.get(id=reranker_id))
    except GoodMemError as error:
        if error.code == "not_found":
            raise not_found("reranker", reranker_id) from None
        # A key may use a reranker that it may not read.
        if error.code != "forbidden":
            raise
