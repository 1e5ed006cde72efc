"""Tells observers, such as a cache, what this process is changing on the server."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from ..inputs.scope import Scope


class Observer:
    """Override what you need. A ``space_id`` of None means that the space is not known."""

    def change_started(self, space_id: str | None) -> None:
        """A write or a delete is about to be sent."""

    def change_ended(self, space_id: str | None) -> None:
        """That call has returned or failed."""

    def indexing_started(self, space_id: str, memory_ids: Collection[str]) -> None:
        """These memories may become searchable at any moment."""

    def indexing_ended(self, space_id: str, memory_ids: Collection[str]) -> None:
        """These memories are searchable, or have failed."""

    def memories_deleted(self, space_id: str | None, which: Collection[str] | Scope) -> None:
        """The memories with these ids, or all those in this scope, are gone."""


observers: list[Observer] = []


@contextmanager
def changing(space_id: str | None) -> Iterator[None]:
    told = list(observers)
    for observer in told:
        observer.change_started(space_id)
    try:
        yield
    finally:
        for observer in told:
            observer.change_ended(space_id)


@contextmanager
def deleting(space_id: str | None, which: Collection[str] | Scope) -> Iterator[None]:
    with changing(space_id):
        yield
        for observer in observers:
            observer.memories_deleted(space_id, which)


def indexing_started(space_id: str, memory_ids: Collection[str]) -> None:
    for observer in observers:
        observer.indexing_started(space_id, memory_ids)


def indexing_ended(space_id: str, memory_ids: Collection[str]) -> None:
    for observer in observers:
        observer.indexing_ended(space_id, memory_ids)
