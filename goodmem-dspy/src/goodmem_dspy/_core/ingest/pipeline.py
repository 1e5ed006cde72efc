"""Writes documents so that each is stored once, however often or concurrently it is sent."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future
from functools import partial

from goodmem.models import Memory

from ..errors import (
    FailedItem,
    GoodMemError,
    GoodMemIndexingTimeoutError,
    GoodMemIngestionError,
    brief,
)
from ..inputs.checks import check_flags
from ..resources import changes
from ..resources.batches import MAX_ITEMS, PARALLEL_REQUESTS, delete_ids, look_up
from ..transport.connection import Connection
from ..transport.retries import BulkJob
from ..transport.steps import Steps, first_done, start_steps
from .documents import Document
from .polling import watch
from .progress import progress
from .upload import Answers, Uploader
from .waits import IndexingDeadline, report_indexed

# How often one run sends a document that other writers keep deleting.
_MAX_SENDS = 5
# Up to this size, sending one document that may exist costs less than asking first.
_SMALL = 100_000

Batch = dict[str, Document]


class Ingestion:
    """One write of any size into one space.

    Each batch keeps its documents until they are indexed, and only a few batches run at once.
    That bounds memory and the server's queue, and lets a memory that vanishes be sent again.

    Args:
        ask_first: Whether to look for the documents before they are sent. By default, it does so
            unless there is just one small one.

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
        timeout: float,
        *,
        wait: bool = True,
        ask_first: bool | None = None,
        job: BulkJob | None = None,
        on_indexed: Callable[[Memory], object] | None = None,
    ) -> None:
        check_flags(wait=wait)
        self.connection, self.space_id, self.job = connection, space_id, job or BulkJob()
        self._wait, self._ask_first, self._deadline = wait, ask_first, IndexingDeadline(timeout)
        self._on_indexed = on_indexed
        self._uploader = Uploader(connection, space_id, self.job)
        self._source_error: Exception | None = None
        self.ids: list[str] = []
        self.statuses: dict[str, str] = {}
        self.failures: list[FailedItem] = []
        self.halted: GoodMemError | None = None

    def again(self) -> "Ingestion":
        """A new write to the same space, of documents that are known to be missing."""
        timeout = self._deadline.timeout
        return Ingestion(self.connection, self.space_id, timeout, ask_first=False, job=self.job)

    def steps(self, documents: Iterable[Document]) -> Steps[list[str]]:
        total = len(documents) if isinstance(documents, Sized) else None
        with changes.changing(self.space_id), progress(total) as self._advance:
            yield from self._store_all(documents)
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
        timed_out = isinstance(self.halted, GoodMemIndexingTimeoutError)
        return (GoodMemIndexingTimeoutError if timed_out else GoodMemIngestionError)(
            message,
            created_memory_ids=list(self.statuses),
            pending_memory_ids=pending,
            failures=failures,
            cause=self.halted,
        )

    def _store_all(self, documents: Iterable[Document]) -> Steps[None]:
        running: set[Future[None]] = set()
        batch: Batch = {}
        size = 0
        try:
            for document in self._distinct(documents):
                size += document.size
                if batch and (len(batch) == MAX_ITEMS or size > self._uploader.max_bytes):
                    running.add(start_steps(self._store(batch)))
                    batch, size = {}, document.size
                    yield from _until_fewer(running, PARALLEL_REQUESTS)
                batch[document.memory_id] = document
            # The last batch, which is often the only one, needs no other thread.
            yield from self._store(batch)
            yield from _until_fewer(running, 1)
        finally:
            for future in running:
                future.cancel()

    def _distinct(self, documents: Iterable[Document]) -> Iterator[Document]:
        seen: set[str] = set()
        try:
            for document in documents:
                self.ids.append(document.memory_id)
                if document.memory_id in seen:
                    self._advance(1)
                    continue
                seen.add(document.memory_id)
                yield document
                if self.halted:
                    return
        except Exception as error:
            # What the caller's iterator gave before it failed is still stored.
            self._source_error = error

    def _store(self, todo: Batch) -> Steps[None]:
        error = self.halted
        if todo and not error:
            try:
                yield from self._settle(todo)
            except GoodMemError as failure:
                self.halted = error = failure
        self.failures += [FailedItem(d.label, d.memory_id, str(error)) for d in todo.values()]

    def _settle(self, todo: Batch) -> Steps[None]:
        """Take each document out of ``todo`` once it has succeeded or failed."""
        sends: Counter[str] = Counter()
        # A FAILED copy is replaced, unless it is the one that this run wrote.
        written: set[str] = set()
        failed: list[str] = []
        note = partial(self._note, todo, failed)
        unknown = list(todo) if self._should_ask(todo) else []
        while todo:
            found = look_up(self.connection, unknown, self.job)
            report_indexed(found.values())
            for memory_id in unknown:
                note(memory_id, found.get(memory_id))
            self._report_failed(todo, [i for i in failed if i in written])
            stale = [i for i in failed if i not in written]
            delete_ids(self.connection, self.space_id, stale, self.job)
            failed.clear()
            answers = self._send(todo, sends)
            created = [memory_id for memory_id, refusal in answers.items() if refusal is None]
            written.update(stale, created)
            # A copy that was there already may be long indexed: look at once.
            unknown = [i for i, refusal in answers.items() if refusal and i in todo]
            if todo and not unknown:
                yield from watch(
                    self.connection, todo, self._deadline, self.job, note, just_sent=bool(created)
                )

    def _should_ask(self, todo: Batch) -> bool:
        if self._ask_first is not None:
            return self._ask_first
        first = next(iter(todo.values()))
        return len(todo) > 1 or first.size + (first.stat.st_size if first.stat else 0) > _SMALL

    def _note(self, todo: Batch, failed: list[str], memory_id: str, memory: Memory | None) -> None:
        """Take in what the server says of a document."""
        if memory is None or memory.processing_status == "FAILED":
            self.statuses.pop(memory_id, None)
            failed += [memory_id] if memory else []
        elif memory.processing_status == "COMPLETED":
            self.statuses[memory_id] = "COMPLETED"
            if self._on_indexed:
                self._on_indexed(memory)
            self._finish(todo, memory_id)
        else:
            changes.indexing_started(self.space_id, [memory_id])
            self._note_pending(todo, memory_id, memory.processing_status or "PENDING")

    def _send(self, todo: Batch, sends: Counter[str]) -> Answers:
        """Send the documents that the server does not hold."""
        absent = [memory_id for memory_id in todo if memory_id not in self.statuses]
        sends.update(absent)
        for memory_id in absent:
            if sends[memory_id] > _MAX_SENDS:
                self._fail(todo, memory_id, "It keeps vanishing; stop whatever is deleting it.")
        documents = [todo[memory_id] for memory_id in absent if memory_id in todo]
        changes.indexing_started(self.space_id, [document.memory_id for document in documents])
        answers: Answers = {}
        try:
            self._uploader.send(documents, answers)
        finally:
            for memory_id, refusal in answers.copy().items():
                if refusal is None:
                    self._note_pending(todo, memory_id, "PENDING")
                elif refusal.code != "conflict":
                    self._fail(todo, memory_id, str(refusal))
        return answers

    def _report_failed(self, todo: Batch, memory_ids: list[str]) -> None:
        found = look_up(self.connection, memory_ids, self.job, history=True)
        for memory_id in memory_ids:
            reason = failure_reason(self.connection, found.get(memory_id))
            self._fail(todo, memory_id, reason)

    def _note_pending(self, todo: Batch, memory_id: str, status: str) -> None:
        self.statuses[memory_id] = status
        if not self._wait:
            self._finish(todo, memory_id)

    def _fail(self, todo: Batch, memory_id: str, reason: str) -> None:
        changes.indexing_ended(self.space_id, [memory_id])
        self.failures.append(FailedItem(todo[memory_id].label, memory_id, reason))
        self._finish(todo, memory_id)

    def _finish(self, todo: Batch, memory_id: str) -> None:
        del todo[memory_id]
        self._advance(1)


def failure_reason(connection: Connection, memory: Memory | None) -> str:
    """The server's own account of why a memory ended ``FAILED``, with the remedy."""
    said: list[str | None] = []
    if memory and (history := memory.processing_history):
        said.append(history.latest_job.last_error if history.latest_job else None)
        said += [a.error_message or a.status_message for a in reversed(history.attempts or [])]
    reason = brief(connection.redact(next(filter(None, said), "the server gave no reason")), 160)
    scan = memory and memory.content_type == "application/pdf"
    hint = " If it is a scan, run OCR on it first: the server reads no images." if scan else ""
    return f"Indexing ended FAILED ({reason}); check the document and the space's embedder.{hint}"


def _until_fewer(running: set[Future[None]], count: int) -> Steps[None]:
    while len(running) >= count:
        yield first_done(running)
        for future in [future for future in running if future.done()]:
            running.remove(future)
            future.result()
