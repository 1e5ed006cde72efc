"""Replaces a document's old text with its new one. The old goes only once the new is indexed."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from ..errors import GoodMemError, GoodMemInputError
from ..inputs import filters
from ..inputs.checks import checked_text
from ..inputs.metadata import COLLECTION, KEY_FIELDS, Scalar, value_at, with_ints
from ..inputs.scope import Scope
from ..resources.batches import MAX_ITEMS, PARALLEL_REQUESTS, delete_ids, groups, look_up
from ..resources.memories import iter_memories
from ..transport.steps import Steps
from ..transport.threads import parallel_map
from .documents import Document, text_documents
from .pipeline import Ingestion

# The most values that a filter is known to take in one list, and what a URL can hold of them.
_VALUES_IN_A_FILTER, _CHARS_IN_A_FILTER = 100, 4_000

# With its type, since True equals 1 to Python.
_Key = tuple[bool, Scalar]


def delete_and_verify(
    ingestion: Ingestion,
    old_ids: Sequence[str],
    wanted_ids: Collection[str],
    documents: Callable[[Iterable[str]], Iterable[Document]],
) -> Steps[None]:
    """Delete the old memories, and then write again any wanted one that is missing.

    A run with other data may have deleted ours as we deleted its. The later of the two notices.
    """
    if not old_ids:
        return
    delete_ids(ingestion.connection, ingestion.space_id, old_ids, ingestion.job)
    lost: list[str] = []
    for group in groups(wanted_ids, MAX_ITEMS * PARALLEL_REQUESTS):
        lost += set(group) - look_up(ingestion.connection, group, ingestion.job).keys()
    if lost:
        yield from ingestion.again().steps(documents(lost))


class KeyedWrite:
    """Writes documents in place of those that have the same value in the metadata field ``key``."""

    def __init__(self, ingestion: Ingestion, scope: Scope, key: object) -> None:
        self._ingestion, self._scope, self._field = ingestion, scope, checked_text(key, "key")
        self._new: dict[_Key, list[str]] = defaultdict(list)
        self._old: dict[_Key, set[str]] = defaultdict(set)
        # Only a document that may replace another is kept, in case it has to be written again.
        self._replacements: dict[str, Document] = {}
        self._unfinished: _Key | None = None

    def steps(self, items: object, metadata: object) -> Steps[list[str]]:
        notes = {KEY_FIELDS: sorted(self._scope.pairs)}
        documents = text_documents(self._scope, items, metadata, notes)
        if isinstance(documents, list):
            for document in documents:
                self._key_of(document)
        try:
            memory_ids = yield from self._ingestion.steps(self._with_old_found(documents))
        except Exception:
            # The first error is the one to report; a rerun removes what this leaves.
            with suppress(GoodMemError):
                yield from self._delete_replaced()
            raise
        yield from self._delete_replaced()
        return memory_ids

    def _key_of(self, document: Document) -> _Key:
        value = value_at(document.metadata, self._field)
        if not isinstance(value, str | int | float):
            raise GoodMemInputError(
                f"{document.label} needs text or a number as {self._field!r} in its metadata, "
                "since that is the key."
            )
        filters.equals(self._field, value)
        return isinstance(value, bool), value

    def _with_old_found(self, documents: Iterable[Document]) -> Iterator[Document]:
        for group in groups(documents, _VALUES_IN_A_FILTER * PARALLEL_REQUESTS):
            keys = [self._key_of(document) for document in group]
            unseen = [key[1] for key in dict.fromkeys(keys) if key not in self._new]
            for found in parallel_map(self._find_old, _url_sized(unseen), PARALLEL_REQUESTS):
                for key, memory_id in found:
                    self._old[key].add(memory_id)
            for key, document in zip(keys, group, strict=True):
                self._new[key].append(document.memory_id)
                if self._old.get(key, set()) - {document.memory_id}:
                    self._replacements[document.memory_id] = document
            # The last key's documents may go on in a group that is never read.
            self._unfinished = keys[-1]
            yield from group
        self._unfinished = None

    def _find_old(self, values: list[Scalar]) -> list[tuple[_Key, str]]:
        scope = self._scope.documents_only.without(COLLECTION)
        scope = scope.narrowed(filters.one_of(self._field, values))
        found = []
        for memory in iter_memories(self._ingestion.connection, scope):
            stored = memory.metadata or {}
            # A key that was written under a narrower filter is that tenant's own.
            if set(stored.get(KEY_FIELDS, ())) <= self._scope.pairs.keys():
                value = with_ints(value_at(stored, self._field))
                found.append(((isinstance(value, bool), value), memory.memory_id))
        return found

    def _delete_replaced(self) -> Steps[None]:
        statuses = self._ingestion.statuses
        old_ids: list[str] = []
        wanted: dict[str, Document] = {}
        for key, new_ids in self._new.items():
            indexed = all(statuses.get(memory_id) == "COMPLETED" for memory_id in new_ids)
            if (
                indexed
                and key != self._unfinished
                and (old := self._old.get(key, set()) - {*new_ids})
            ):
                old_ids += old
                wanted |= {i: self._replacements[i] for i in new_ids}
        yield from delete_and_verify(
            self._ingestion, old_ids, wanted, lambda lost: [wanted[i] for i in lost]
        )


def _url_sized(values: list[Scalar]) -> Iterator[list[Scalar]]:
    longest = max((len(ascii(value)) for value in values), default=1)
    return groups(values, max(min(_CHARS_IN_A_FILTER // longest, _VALUES_IN_A_FILTER), 1))
