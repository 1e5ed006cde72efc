"""Writes records. A fact that is there already gets a new version, and then loses the old one."""

from collections.abc import Iterable

from crewai.memory.types import MemoryRecord
from goodmem.models import Memory

from .._core import (
    BulkJob,
    Document,
    GoodMemError,
    GoodMemStore,
    IndexingDeadline,
    Ingestion,
    Steps,
    delete_ids,
    failure_reason,
    logger,
    look_up,
    watch,
)
from . import records
from .unindexed import unindexed

_ATTEMPTS = 3

Fact = tuple[MemoryRecord, str | None]
"""A record, and the task that it is the answer to, if any."""

_Slots = tuple[str, ...]


class Save:
    """One save of some facts into a store of crew memory."""

    def __init__(self, store: GoodMemStore, facts: Iterable[Fact]) -> None:
        self._connection, self._scope, self._job = store._connection, store._scope, BulkJob()
        self._timeout = store._indexing_timeout
        self._given: list[_Slots] = []
        self._facts: dict[_Slots, Fact] = {}
        for record, task in facts:
            self._given.append(slots := records.slot_ids(self._scope, record, task))
            earlier = self._facts.get(slots)
            if earlier is None or earlier[0].last_accessed < record.last_accessed:
                self._facts[slots] = record, task
        self._documents: dict[_Slots, Document] = {}
        self._renewed: list[_Slots] = []
        self._indexed: dict[str, Memory] = {}

    @property
    def memory_ids(self) -> set[str]:
        return {document.memory_id for document in self._documents.values()}

    def until_searchable(self) -> Steps[list[MemoryRecord]]:
        """The records as they are stored, in the order given."""
        yield from self._ingestion(wait=True).steps(self._plan())
        self._delete_older_versions()
        return self._records()

    def until_accepted(self) -> Steps[list[MemoryRecord]]:
        """The same, once the server holds them. ``finish`` must follow."""
        documents = self._plan()
        yield from self._ingestion(wait=False).steps(documents)
        unindexed.add(self._connection, self._scope.first_space, documents)
        return self._records()

    def finish(self) -> Steps[None]:
        """Wait for the indexing, and send again what fails. What is deleted meanwhile stays so."""
        space_id = self._scope.first_space
        waiting = [d for d in self._documents.values() if d.memory_id not in self._indexed]
        sent = [document.memory_id for document in waiting]
        try:
            for attempt in range(1, _ATTEMPTS + 1):
                if not (waiting := (yield from self._failed_among(waiting))):
                    break
                first = waiting[0].memory_id
                found = look_up(self._connection, [first], self._job, history=True)
                reason = failure_reason(self._connection, found.get(first))
                if attempt == _ATTEMPTS:
                    raise GoodMemError(reason, code="ingestion_failed")
                logger.warning("A memory is sent to GoodMem again: %s", reason)
                yield from self._ingestion(wait=False, ask_first=True).steps(waiting)
                unindexed.add(self._connection, space_id, waiting)
        finally:
            unindexed.remove(space_id, sent)
        self._delete_older_versions()

    def _failed_among(self, documents: list[Document]) -> Steps[list[Document]]:
        by_id, failed = {document.memory_id: document for document in documents}, []

        def note(memory_id: str, memory: Memory | None) -> None:
            if memory and memory.processing_status == "FAILED":
                failed.append(by_id[memory_id])
            else:
                unindexed.remove(self._scope.first_space, [memory_id])

        deadline = IndexingDeadline(self._timeout)
        try:
            yield from watch(self._connection, by_id, deadline, self._job, note, just_sent=True)
        except GoodMemError as error:
            if isinstance(error, TimeoutError):
                raise
            logger.warning("GoodMem has a memory, but was not seen to index it: %s", error)
        return failed

    def _ingestion(self, wait: bool, ask_first: bool = False) -> Ingestion:
        return Ingestion(
            self._connection,
            self._scope.first_space,
            self._timeout,
            wait=wait,
            ask_first=ask_first,
            job=self._job,
            on_indexed=lambda memory: self._indexed.setdefault(memory.memory_id, memory),
        )

    def _plan(self) -> list[Document]:
        """Choose each fact's slot, and return the documents that are not yet searchable."""
        doomed: list[str] = []
        for slots, versions in self._versions(self._facts).items():
            record, task = self._facts[slots]
            doomed += [m.memory_id for m in versions if m.processing_status == "FAILED"]
            versions = [m for m in versions if m.processing_status != "FAILED"]
            slot = 0
            if versions:
                self._renewed.append(slots)
                newest = versions[-1]
                if record.last_accessed <= records.age_order(newest)[0]:
                    # It is known from a later date, as when an import runs again.
                    record = records.as_record(self._scope, newest.metadata, record.content)
                    slot = slots.index(newest.memory_id)
                    if newest.processing_status == "COMPLETED":
                        self._indexed[newest.memory_id] = newest
                else:
                    record = record.model_copy(update={"id": records.record_id(newest)})
                    slot = _next_slot(slots, versions)
                    doomed += [m.memory_id for m in versions if m.memory_id == slots[slot]]
            self._documents[slots] = records.as_document(self._scope, record, task, slot)
        delete_ids(self._connection, self._scope.first_space, doomed, self._job)
        return [d for d in self._documents.values() if d.memory_id not in self._indexed]

    def _versions(self, facts: Iterable[_Slots]) -> dict[_Slots, list[Memory]]:
        """What each fact's slots hold, oldest first."""
        found = look_up(self._connection, (i for slots in facts for i in slots), self._job)
        return {
            slots: sorted((found[i] for i in slots if i in found), key=records.age_order)
            for slots in facts
        }

    def _delete_older_versions(self) -> None:
        """Look again: by now, another save may have put a newer version in a slot that we saw."""
        older: list[str] = []
        for versions in self._versions(self._renewed).values():
            if indexed := _indexed_among(versions):
                older += [memory.memory_id for memory in versions[: versions.index(indexed[-1])]]
        delete_ids(self._connection, self._scope.first_space, older, self._job)

    def _records(self) -> list[MemoryRecord]:
        stored = {}
        for slots, document in self._documents.items():
            # Another process may have written the same fact first, with its own record id.
            memory = self._indexed.get(document.memory_id)
            metadata = memory.metadata if memory else document.metadata
            stored[slots] = records.as_record(self._scope, metadata, str(document.content))
        return [stored[slots] for slots in self._given]


def _indexed_among(versions: list[Memory]) -> list[Memory]:
    return [memory for memory in versions if memory.processing_status == "COMPLETED"]


def _next_slot(slots: _Slots, versions: list[Memory]) -> int:
    """A free one after the newest version's, or else the oldest that a recall does not need."""
    used = [slots.index(memory.memory_id) for memory in versions]
    free = [slot % len(slots) for slot in range(used[-1], used[-1] + len(slots))]
    needed = [slots.index(memory.memory_id) for memory in _indexed_among(versions)[-1:]]
    return next(s for s in (*(s for s in free if s not in used), *used) if s not in needed)
