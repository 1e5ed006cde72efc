"""Follows a listing's pages, retrying each page on its own."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

from goodmem.pagination import Page
from pydantic import BaseModel

from ..errors import GoodMemError
from .connection import Connection
from .retries import BulkJob
from .sdk import Sdk

_M = TypeVar("_M", bound=BaseModel)


class Listing(list[dict[str, Any]]):
    """A list that says, in ``truncated``, whether the server has more."""

    truncated = False

    @classmethod
    def of(cls, items: Iterable[dict[str, Any]], limit: int | None) -> "Listing":
        """The first ``limit`` items; with None, all of them."""
        if limit is None:
            return cls(items)
        listing = cls(islice(items, limit + 1))
        listing.truncated = len(listing) > limit
        del listing[limit:]
        return listing


def paged(
    connection: Connection, page: Callable[[Sdk, str | None], Page[_M]], content: bool = False
) -> Iterator[_M]:
    job = BulkJob()
    tokens: list[str | None] = [None]
    while True:
        # The first page is a request like any other. After it, the listing is a job under way.
        reply = connection.call(
            lambda sdk: page(sdk, tokens[-1]), job if job.under_way else None, content=content
        )
        job.note_success()
        yield from reply.data
        if not reply.next_token:
            return
        if reply.next_token in tokens:
            raise GoodMemError("The server's listing repeats a page; see the server's log.")
        tokens.append(reply.next_token)
