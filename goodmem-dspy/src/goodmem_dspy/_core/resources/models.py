"""The server's embedders and rerankers."""

from ..transport.connection import Connection
from ..transport.paging import Listing

_SHOWN = {"embedder_id", "reranker_id", "display_name", "model_identifier"}


def list_embedders(connection: Connection, limit: int | None) -> Listing:
    models = connection.call(lambda sdk: sdk.embedders.list())
    return Listing.of((model.model_dump(include=_SHOWN) for model in models), limit)


def list_rerankers(connection: Connection, limit: int | None) -> Listing:
    models = connection.call(lambda sdk: sdk.rerankers.list())
    return Listing.of((model.model_dump(include=_SHOWN) for model in models), limit)
