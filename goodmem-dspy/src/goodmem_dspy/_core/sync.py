"""Makes a named collection in a space mirror files and folders."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from .batches import delete_ids
from .checks import checked_text
from .connection import Connection
from .documents import Document
from .errors import FailedItem, GoodMemError, GoodMemIngestionError, GoodMemUploadError
from .files import File, NothingToStoreError, checked_encoding
from .folders import Entry, Paths, find_files
from .ids import derived_id
from .ingest import Ingestion
from .memories import iter_memories
from .metadata import COLLECTION, FINGERPRINT, SOURCE
from .scope import Scope


@dataclass
class SyncReport:
    """What a sync did, by file name. An edited file is in ``added``; ``skipped`` gives reasons."""

    added: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)


def sync(
    connection: Connection,
    scope: Scope,
    paths: Paths,
    collection: str,
    *,
    allow_empty: bool = False,
    encoding: str | None = None,
    timeout: float = 120,
) -> SyncReport:
    scope.require_mapping("Sync")
    # The scope is part of the name: a wider scope must not take a tenant's files for its own.
    name = derived_id(checked_text(collection, "The collection's name"), dict(scope.pairs))
    plan = _Plan(scope.marked({COLLECTION: name}), checked_encoding(encoding))
    # The listing has already said what the server holds.
    ingestion = Ingestion(connection, scope.home, timeout=timeout, ask_first=False)
    entries = find_files(paths, plan.report.skipped)
    plan.read_listing(connection)

    failure = None
    try:
        ingestion.run(plan.uploads(entries))
    except GoodMemIngestionError as error:
        failure = error
    if plan.unreadable:
        failure = ingestion.error(*plan.unreadable)
    if failure:
        if not ingestion.halted:
            # The first error is the one to report; the next run removes what this leaves.
            with suppress(GoodMemError):
                delete_ids(connection, scope.home, plan.superseded(failure.failures))
        raise failure
    if not plan.wanted and not allow_empty:
        raise GoodMemUploadError(
            "The paths hold no file that can be stored, so nothing was changed; check them, or "
            "pass allow_empty=True to empty the collection."
        )
    delete_ids(connection, scope.home, [i for i in plan.listed if i not in plan.wanted])
    plan.report.removed = sorted(set(plan.listed.values()) - set(plan.wanted.values()))
    return plan.report


class _Plan:
    """Sets the files against the collection as it was before this run's uploads."""

    def __init__(self, scope: Scope, encoding: str | None) -> None:
        self._scope, self._encoding = scope, encoding
        self._indexed: set[str] = set()
        self._by_fingerprint: dict[tuple[str, str], str] = {}
        # Both map a memory id to its file's name.
        self.listed: dict[str, str] = {}
        self.wanted: dict[str, str] = {}
        self.unreadable: list[FailedItem] = []
        self.report = SyncReport()

    def read_listing(self, connection: Connection) -> None:
        for memory in filter(self._scope.holds, iter_memories(connection, self._scope)):
            stored = memory.metadata or {}
            source = self.listed[memory.memory_id] = stored.get(SOURCE, "")
            if memory.processing_status == "COMPLETED":
                self._indexed.add(memory.memory_id)
                self._by_fingerprint[source, stored.get(FINGERPRINT, "")] = memory.memory_id

    def uploads(self, entries: Iterable[Entry]) -> Iterator[Document]:
        for entry in entries:
            try:
                yield from self._upload(entry)
            except NothingToStoreError as error:
                self.report.skipped[entry.source] = str(error)
            except GoodMemUploadError as error:
                self.unreadable.append(FailedItem(entry.source, None, str(error)))

    def superseded(self, failures: Iterable[FailedItem]) -> list[str]:
        """Old versions whose successor is indexed. A missing file may be a failed rename."""
        current = set(self.wanted.values()) - {failure.item for failure in failures}
        return [
            i for i, source in self.listed.items() if source in current and i not in self.wanted
        ]

    def _upload(self, entry: Entry) -> Iterator[Document]:
        file = File.read(entry.path, entry.source, self._encoding)
        memory_id = self._by_fingerprint.get((file.source, file.fingerprint))
        document = None
        if memory_id is None:
            document = file.document(self._scope, {})
            memory_id = document.memory_id
        if memory_id in self.wanted:
            return
        self.wanted[memory_id] = file.source
        if document and memory_id not in self._indexed:
            self.report.added.append(file.source)
            yield document
        else:
            self.report.unchanged.append(file.source)
