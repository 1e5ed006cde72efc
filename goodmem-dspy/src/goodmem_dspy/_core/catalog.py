"""What the server offers: its embedders and rerankers, and whether a set-up matches it."""

from collections.abc import Callable
from functools import partial

from .connection import Connection
from .errors import not_found
from .listing import Listing
from .memories import list_memories
from .search import Searcher
from .spaces import get_space
from .threads import each

_SHOWN = {"embedder_id", "reranker_id", "display_name", "model_identifier"}


def list_embedders(connection: Connection, limit: int) -> Listing:
    models = connection.call(lambda sdk: sdk.embedders.list())
    return Listing.of((model.model_dump(include=_SHOWN) for model in models), limit)


def list_rerankers(connection: Connection, limit: int) -> Listing:
    models = connection.call(lambda sdk: sdk.rerankers.list())
    return Listing.of((model.model_dump(include=_SHOWN) for model in models), limit)


def check(searcher: Searcher) -> None:
    """Raise, with the remedy, if the address, key, a space, the filter or reranker is wrong."""
    connection, scope = searcher.connection, searcher.scope
    steps: list[Callable[[], object]] = [
        partial(get_space, connection, scope, space_id) for space_id in scope.space_ids
    ]
    if scope.expressions:
        steps.append(partial(list_memories, connection, scope, scope.home, 1))
    if searcher.reranker_id:
        steps.append(partial(_check_reranker, connection, searcher.reranker_id))
    each(lambda step: step(), steps)


def _check_reranker(connection: Connection, reranker_id: str) -> None:
    models = connection.call(lambda sdk: sdk.rerankers.list())
    if all(model.reranker_id != reranker_id for model in models):
        raise not_found("reranker", reranker_id)
