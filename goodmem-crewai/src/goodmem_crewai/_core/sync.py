"""Makes a named collection in a space mirror files and folders."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from .batches import delete_ids, look_up_all
from .checks import check_flags, checked_text
from .connection import Connection
from .documents import Document
from .errors import FailedItem, GoodMemError, GoodMemIngestionError, GoodMemUploadError
from .files import File, NothingToStoreError, StrPath, checked_encoding
from .folders import Entry, Paths, as_list, find_files
from .ids import derived_id
from .ingest import Ingestion
from .memories import iter_memories
from .metadata import COLLECTION, FINGERPRINT, SOURCE
from .retries import Pace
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
    check_flags(allow_empty=allow_empty)
    # The scope is part of the name: a wider scope must not take a tenant's files for its own.
    name = derived_id(checked_text(collection, "The collection's name"), dict(scope.pairs))
    plan = _Plan(scope.marked({COLLECTION: name}), checked_encoding(encoding))
    # The listing says what the server holds, so there is no need to ask again.
    ingestion = Ingestion(connection, scope.home, timeout=timeout, ask_first=False)
    given = as_list(paths)
    entries = find_files(given, plan.report.skipped)
    plan.read_listing(connection)

    def remove(memory_ids: list[str]) -> None:
        delete_ids(connection, scope.home, memory_ids)
        # A run of another version may have deleted ours as we deleted its. The later one notices.
        successors = plan.successors(memory_ids)
        if lost := successors - look_up_all(connection, successors, Pace()).keys():
            again = Ingestion(connection, scope.home, timeout=timeout, ask_first=False)
            again.run(map(plan.document, lost))

    with suppress(GoodMemIngestionError):
        ingestion.run(plan.uploads(entries))
    if ingestion.failures or plan.unreadable:
        failure = ingestion.error(*plan.unreadable)
        if not ingestion.halted:
            # The first error is the one to report; the next run removes what this leaves.
            with suppress(GoodMemError):
                remove(plan.superseded(failure.failures))
        raise failure
    plan.report.removed = plan.gone()
    if not allow_empty:
        plan.refuse_empty(given)
    remove([memory_id for memory_id in plan.listed if memory_id not in plan.wanted])
    return plan.report


class _Plan:
    """Sets the files against the collection as it was before this run's uploads."""

    def __init__(self, scope: Scope, encoding: str | None) -> None:
        self._scope, self._encoding = scope, encoding
        self._indexed: set[str] = set()
        self._by_fingerprint: dict[tuple[str, str], str] = {}
        self._filled: set[Path] = set()
        # By memory id: the name of each stored file, and each file that should be stored.
        self.listed: dict[str, str] = {}
        self.wanted: dict[str, Entry] = {}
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

    def document(self, memory_id: str) -> Document:
        entry = self.wanted[memory_id]
        return File.read(entry.path, entry.source, self._encoding).document(self._scope, {})

    def superseded(self, failures: Iterable[FailedItem]) -> list[str]:
        """Old versions whose successor is indexed. A missing file may be a failed rename."""
        done = {entry.source for entry in self.wanted.values()} - {f.item for f in failures}
        return [i for i, source in self.listed.items() if source in done and i not in self.wanted]

    def successors(self, old_ids: Iterable[str]) -> set[str]:
        sources = {self.listed[memory_id] for memory_id in old_ids}
        return {i for i, entry in self.wanted.items() if entry.source in sources}

    def gone(self) -> list[str]:
        """Counted, because two of the given folders may each hold a file of one name."""
        now = Counter(entry.source for entry in self.wanted.values())
        return sorted(Counter(self.listed.values()) - now)

    def refuse_empty(self, paths: list[StrPath]) -> None:
        """A folder with no files is what an unmounted disk looks like."""
        empty = [os.fspath(path) for path in paths if Path(path).resolve() not in self._filled]
        if not self.wanted or (empty and self.report.removed):
            raise GoodMemUploadError(
                f"There is no file to store in {empty}, so nothing was deleted; check the path, "
                "or pass allow_empty=True."
            )

    def _upload(self, entry: Entry) -> Iterator[Document]:
        file = File.read(entry.path, entry.source, self._encoding)
        memory_id = self._by_fingerprint.get((file.source, file.fingerprint))
        document = None
        if memory_id is None:
            document = file.document(self._scope, {})
            memory_id = document.memory_id
        self._filled.add(entry.root)
        if memory_id in self.wanted:
            return
        self.wanted[memory_id] = entry
        if document and memory_id not in self._indexed:
            self.report.added.append(file.source)
            yield document
        else:
            self.report.unchanged.append(file.source)
