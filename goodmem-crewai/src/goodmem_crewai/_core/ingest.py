"""Writes documents so that each is stored once, however often or concurrently it is sent."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sized

from goodmem.models import Memory

from . import changes
from .batches import MAX_ITEMS, WIDTH, delete_ids, look_up
from .connection import Connection
from .documents import Document
from .errors import FailedItem, GoodMemError, GoodMemIngestionError
from .indexing import Patience, failure_reasons
from .notices import progress
from .retries import Pace
from .sending import Answers, Sender
from .threads import each

# How often one run sends a document that other writers keep deleting.
_MAX_SENDS = 5
# Up to this size, sending a document that may exist costs less than asking first.
_SMALL = 100_000


class Ingestion:
    """One write of any size into one space.

    Each batch keeps its documents until they are indexed, and only a few batches run at once.
    That bounds memory and the server's queue, and lets a memory that vanishes be sent again.

    Attributes:
        ids: The memory id of each document, in the order given.
        statuses: The last known status of each memory that the server holds and has not failed.
        failures: The documents that did not finish.
        halted: The failure of a whole request that stopped the run, if one did.
    """

    def __init__(
        self,
        connection: Connection,
        space_id: str,
        *,
        wait: bool = True,
        timeout: float = 120,
        ask_first: bool = True,
        on_indexed: Callable[[Memory], object] = lambda memory: None,
    ) -> None:
        self._connection, self._space_id = connection, space_id
        self._wait, self._ask_first, self._on_indexed = wait, ask_first, on_indexed
        self._patience, self._pace = Patience(timeout), Pace()
        self._sender = Sender(connection, space_id, self._pace)
        self.failures: list[FailedItem] = []
        self.halted: GoodMemError | None = None
        self._source_error: Exception | None = None
        self.ids: list[str] = []
        self.statuses: dict[str, str] = {}

    def run(self, documents: Iterable[Document]) -> list[str]:
        total = len(documents) if isinstance(documents, Sized) else None
        with changes.changing(self._space_id), progress(total) as self._advance:
            each(self._store, self._batches(documents), WIDTH)
        if self.failures:
            raise self.error() from self._source_error
        if self._source_error:
            raise self._source_error
        return self.ids

    def error(self, *more: FailedItem) -> GoodMemIngestionError:
        failures = [*self.failures, *more]
        first = failures[0]
        pending = [i for i, status in self.statuses.items() if status != "COMPLETED"]
        if len(self.ids) + len(more) > 1:
            message = (
                f"{len(self.statuses)} documents are stored and {len(failures)} did not finish; "
                f"a rerun does only the rest. {first.item}: {first.reason}"
            )
        elif pending:
            message = f"Stored as memory {first.memory_id}, but not yet searchable: {first.reason}"
        else:
            message = f"Could not store {first.item}: {first.reason}"
        return GoodMemIngestionError(
            message,
            created_memory_ids=list(self.statuses),
            pending_memory_ids=pending,
            failures=failures,
            cause=self.halted,
        )

    def _batches(self, documents: Iterable[Document]) -> Iterator[dict[str, Document]]:
        seen: set[str] = set()
        batch: dict[str, Document] = {}
        size = 0
        try:
            for document in documents:
                self.ids.append(document.memory_id)
                if document.memory_id in seen:
                    self._advance(1)
                    continue
                seen.add(document.memory_id)
                size += document.size
                if batch and (len(batch) == MAX_ITEMS or size > self._sender.max_bytes):
                    yield batch
                    batch, size = {}, document.size
                batch[document.memory_id] = document
                if self.halted:
                    break
        except Exception as error:
            # What the caller's iterator gave before it failed is still stored.
            self._source_error = error
        if batch:
            yield batch

    def _store(self, todo: dict[str, Document]) -> None:
        error = self.halted
        if not error:
            try:
                self._settle(todo)
                return
            except GoodMemError as failure:
                self.halted = error = failure
        self.failures += [FailedItem(d.label, d.memory_id, str(error)) for d in todo.values()]

    def _settle(self, todo: dict[str, Document]) -> None:
        """Take each document out of ``todo`` once it has succeeded or failed."""
        sends: Counter[str] = Counter()
        # A FAILED copy is replaced, unless it is the one that this run wrote.
        written: set[str] = set()
        found = look_up(self._connection, list(todo), self._pace) if self._ask_first else {}
        since = time.monotonic()
        while True:
            failed = self._take_stock(todo, found)
            if ours := [i for i in failed if i in written]:
                for memory_id, why in failure_reasons(self._connection, ours, self._pace).items():
                    self._fail(todo, memory_id, why)
            if stale := [i for i in failed if i not in written]:
                delete_ids(self._connection, self._space_id, stale)
                written.update(stale)
            absent = [i for i in todo if i not in self.statuses]
            if absent:
                sends.update(absent)
                written.update(self._send(todo, absent, sends))
                since = time.monotonic()
            if not todo:
                return
            # After nothing but conflicts, the copies may be long indexed: look at once.
            if not absent or not written.isdisjoint(absent):
                self._patience.wait(since)
            found = look_up(self._connection, list(todo), self._pace)

    def _take_stock(self, todo: dict[str, Document], found: dict[str, Memory]) -> list[str]:
        """Note what the server holds, and return the ids of the copies that have failed."""
        failed, before = [], len(todo)
        for memory_id in list(todo):
            memory = found.get(memory_id)
            if memory is None or memory.processing_status == "FAILED":
                self.statuses.pop(memory_id, None)
                failed += [memory_id] if memory else []
            elif memory.processing_status == "COMPLETED":
                self.statuses[memory_id] = "COMPLETED"
                changes.settled(self._space_id, memory_id)
                self._on_indexed(memory)
                del todo[memory_id]
            else:
                changes.sent(self._space_id, [memory_id])
                self._hold(todo, memory_id, memory.processing_status or "PENDING")
        if len(todo) < before:
            self._patience.progressed()
        self._advance(before - len(todo))
        return failed

    def _send(self, todo: dict[str, Document], ids: list[str], sends: Counter[str]) -> list[str]:
        """Send these documents, and return the ids of those that the server did not have."""
        for memory_id in ids:
            if sends[memory_id] > _MAX_SENDS:
                self._fail(todo, memory_id, "It keeps vanishing; stop whatever is deleting it.")
        documents = [todo[i] for i in ids if i in todo]
        changes.sent(self._space_id, [document.memory_id for document in documents])
        answers: Answers = {}
        try:
            self._sender.send(documents, answers)
        finally:
            before = len(todo)
            for memory_id, refusal in answers.copy().items():
                if refusal is None:
                    self._hold(todo, memory_id, "PENDING")
                elif refusal.code != "conflict":
                    self._fail(todo, memory_id, str(refusal))
            self._advance(before - len(todo))
        return [memory_id for memory_id, refusal in answers.items() if refusal is None]

    def _hold(self, todo: dict[str, Document], memory_id: str, status: str) -> None:
        self.statuses[memory_id] = status
        if not self._wait:
            del todo[memory_id]

    def _fail(self, todo: dict[str, Document], memory_id: str, reason: str) -> None:
        changes.settled(self._space_id, memory_id)
        self._patience.progressed()
        self.failures.append(FailedItem(todo.pop(memory_id).label, memory_id, reason))


def write_one(
    connection: Connection, space_id: str, document: Document, wait: bool, timeout: float
) -> dict[str, str]:
    """Store one document, and say where it is and how far indexing has come."""
    large = document.size + (document.stat.st_size if document.stat else 0) > _SMALL
    ingestion = Ingestion(connection, space_id, wait=wait, timeout=timeout, ask_first=large)
    [memory_id] = ingestion.run([document])
    return {"memory_id": memory_id, "space_id": space_id, "status": ingestion.statuses[memory_id]}
