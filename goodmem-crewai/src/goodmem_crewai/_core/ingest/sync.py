"""Makes a named collection in a space mirror files and folders."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import FailedItem, GoodMemError, GoodMemIngestionError, GoodMemUploadError
from ..inputs.checks import checked_text
from ..inputs.ids import derived_id
from ..inputs.metadata import COLLECTION, COLLECTION_NAME, FINGERPRINT, SOURCE, checked_metadata
from ..inputs.scope import Scope
from ..log import logger
from ..resources.batches import delete_ids
from ..resources.memories import iter_memories
from ..transport.connection import Connection
from ..transport.retries import BulkJob
from ..transport.steps import Steps
from .deletions import folders_above, refuse_mass_delete
from .documents import Document, make_document
from .files import File, NothingToStoreError
from .folders import NO_NAME, Entry, Found, Paths, as_list, find_files
from .pipeline import Ingestion
from .replacing import delete_and_verify
from .sync_options import SyncReport, SyncSettings


def collection_scope(scope: Scope, collection: object) -> Scope:
    # The filter is part of the name: a wider scope must not take a tenant's files for its own.
    name = derived_id(checked_text(collection, "The collection's name"), dict(scope.pairs))
    return scope.with_own_pairs({COLLECTION: name})


class _Stored(NamedTuple):
    name: str
    fingerprint: str
    status: str | None


class Sync:
    """One run. ``report`` says what it did, also after it has raised."""

    def __init__(
        self,
        connection: Connection,
        scope: Scope,
        collection: str,
        options: Mapping[str, Any],
        timeout: float,
    ) -> None:
        scope.require_mapping("Sync")
        self._connection, self._timeout, self._job = connection, timeout, BulkJob()
        self._collection, self._scope = collection, collection_scope(scope, collection)
        self._settings = SyncSettings(options)
        self.report = SyncReport()
        # By memory id: what the collection held at the start, and what it should hold.
        self._stored: dict[str, _Stored] = {}
        self._wanted: dict[str, Entry] = {}
        self._digests: dict[str, str] = {}
        self._unreadable: list[FailedItem] = []

    def steps(self, paths: Paths, more: Iterable[Entry] = ()) -> Steps[SyncReport]:
        settings = self._settings
        found = find_files(as_list(paths), settings.include, settings.exclude, more)
        entries = [self._with_metadata(entry) for entry in found.entries]
        self.report.skipped = dict(sorted(found.skipped.items()))
        self._unreadable = [FailedItem(name, None, why) for name, why in found.unreadable.items()]
        self._read_collection()
        self._guard(found, [entry.name for entry in entries] + self._under_unreadable(found))
        # The listing says what the server holds, so there is no need to ask again.
        ingestion = Ingestion(
            self._connection, self._scope.first_space, self._timeout, ask_first=False, job=self._job
        )
        try:
            if settings.dry_run:
                for _ in self._changed(entries):
                    pass
            else:
                self._delete_failed_copies()
                with suppress(GoodMemIngestionError):
                    yield from ingestion.steps(self._changed(entries))
            self._note_failures([*ingestion.failures, *self._unreadable])
            if not ingestion.halted:
                yield from self._remove_old(found, ingestion)
        finally:
            self._log_summary()
        if self.report.failed and not settings.dry_run:
            raise ingestion.error(*self._unreadable)
        return self.report

    def _with_metadata(self, entry: Entry) -> Entry:
        metadata = self._settings.metadata_of(entry.name) | checked_metadata(entry.metadata or None)
        return entry._replace(metadata=metadata) if metadata else entry

    def _read_collection(self) -> None:
        for memory in iter_memories(self._connection, self._scope):
            stored = memory.metadata or {}
            self._stored[memory.memory_id] = _Stored(
                stored.get(SOURCE, NO_NAME), stored.get(FINGERPRINT, ""), memory.processing_status
            )
        self._job.note_success()

    def _held(self) -> dict[str, _Stored]:
        return {i: stored for i, stored in self._stored.items() if stored.status != "FAILED"}

    def _under_unreadable(self, found: Found) -> list[str]:
        names = [stored.name for stored in self._held().values()] if found.unreadable else []
        return [name for name in names if found.unreadable.keys() & folders_above(name)]

    def _guard(self, found: Found, after: list[str]) -> None:
        if not self._settings.allow_empty:
            before = [stored.name for stored in self._held().values()]
            refuse_mass_delete(found, before, after, self.report.skipped.values())

    def _delete_failed_copies(self) -> None:
        """With these gone, a file that fails again is sent only once."""
        failed = [i for i, stored in self._stored.items() if stored.status == "FAILED"]
        delete_ids(self._connection, self._scope.first_space, failed, self._job)

    def _changed(self, entries: Iterable[Entry]) -> Iterator[Document]:
        indexed = {i: stored for i, stored in self._stored.items() if stored.status == "COMPLETED"}
        known = {(stored.name, stored.fingerprint): i for i, stored in indexed.items()}
        for entry in entries:
            try:
                memory_id, document = self._read(entry, known)
            except NothingToStoreError as error:
                self.report.skipped[entry.name] = str(error)
                continue
            except GoodMemUploadError as error:
                self._unreadable.append(FailedItem(entry.name, None, str(error)))
                continue
            if memory_id in self._wanted:
                continue
            self._wanted[memory_id] = entry
            if document and memory_id not in indexed:
                self.report.added.append(entry.name)
                yield document
            else:
                self.report.unchanged.append(entry.name)

    def _read(
        self, entry: Entry, known: Mapping[tuple[str, str], str]
    ) -> tuple[str, Document | None]:
        """The entry's memory id, and its document unless its fingerprint is ``known``."""
        notes = {COLLECTION_NAME: self._collection}
        if isinstance(entry.content, Path):
            file = File.read(entry.content, entry.name, self._settings.encoding_of(entry.name))
            self._digests[entry.name] = file.digest
            if memory_id := known.get((entry.name, file.fingerprint(entry.metadata))):
                return memory_id, None
            document = file.document(self._scope, entry.metadata, notes)
        elif entry.content.strip():
            named = {} if entry.name == NO_NAME else {SOURCE: entry.name}
            text, metadata = checked_text(entry.content, entry.name), {**entry.metadata, **named}
            document = make_document(self._scope, text, metadata, entry.name, notes=notes)
        else:
            raise NothingToStoreError(f"{entry.name} is empty.")
        return document.memory_id, document

    def _note_failures(self, failures: Iterable[FailedItem]) -> None:
        for failure in failures:
            self.report.failed[failure.item] = failure.reason
            self._wanted.pop(failure.memory_id or "", None)
        self.report.added = [name for name in self.report.added if name not in self.report.failed]

    def _remove_old(self, found: Found, ingestion: Ingestion) -> Steps[None]:
        failed = self.report.failed
        spared = {*failed, *self._under_unreadable(found)}
        # A file that is gone may be a failed one, renamed.
        failed_digests = {self._digests[name] for name in failed if name in self._digests}
        old, kept = {}, []
        for memory_id, stored in self._held().items():
            if memory_id in self._wanted:
                continue
            current = stored.name in self._digests and stored.name not in failed
            renamed = not current and stored.fingerprint.partition(":")[0] in failed_digests
            if stored.name in spared or renamed:
                kept.append(stored.name)
            else:
                old[memory_id] = stored.name
        names = [entry.name for entry in self._wanted.values()]
        removed = Counter(old.values()) - Counter(self.report.added)
        gone = sorted(removed.keys() - set(names) | removed.keys() & {NO_NAME})
        try:
            if gone or not (names or failed):
                self._guard(found, names + kept)
        except GoodMemError:
            # An edited file's old text goes in any case, since its new text is there.
            yield from self._delete(ingestion, [i for i, name in old.items() if name not in gone])
            raise
        yield from self._delete(ingestion, list(old))
        self.report.removed = gone

    def _delete(self, ingestion: Ingestion, memory_ids: list[str]) -> Steps[None]:
        def documents(lost: Iterable[str]) -> Iterable[Document]:
            return filter(None, (self._read(self._wanted[i], {})[1] for i in lost))

        if not self._settings.dry_run:
            yield from delete_and_verify(ingestion, memory_ids, self._wanted, documents)

    def _log_summary(self) -> None:
        report = self.report
        logger.info(
            "%s the collection %r: %d added, %d unchanged, %d removed, %d skipped, %d failed.",
            "A dry run of" if self._settings.dry_run else "Synced",
            self._collection,
            *map(len, (report.added, report.unchanged, report.removed)),
            *map(len, (report.skipped, report.failed)),
        )
