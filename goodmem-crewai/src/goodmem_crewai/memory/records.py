"""How a CrewAI memory record is stored, and the conditions that find it. This is a stored format.

Every condition is an equality on a key of its own, the one form known to work on a live server.
Names go in as digests, so that any text can be a scope, a category or a source.
"""

import hashlib
import uuid
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

from crewai.memory.types import MemoryRecord
from crewai.memory.utils import normalize_scope_path
from goodmem.models import Memory

from .._core import (
    CREATED,
    KIND,
    RECORD_ID,
    UPDATED,
    UTC,
    Document,
    Scope,
    any_of,
    checked_metadata,
    checked_text,
    derived_id,
    equals,
    make_document,
    users_metadata,
)

CREW_MEMORY = {KIND: "crewai_memory"}
TASK = "goodmem_task"
# GoodMem cannot update, so a fact that is remembered again moves on to the next of these ids.
SLOTS = 4
# The most values that a filter is known to take in one list.
IDS_PER_FILTER = 100

_SLOT = "goodmem_slot"
_FIELDS = "goodmem_fields"
_PRIVATE = "goodmem_private"
_READER = "goodmem_reader"
_EVERYONE = "everyone"

Condition = list[tuple[str, str]]
"""Keys and values, of which a record must hold at least one. An empty one holds for all."""


def fact_metadata(record: MemoryRecord, task: str | None) -> dict[str, Any]:
    """What, beside its text, makes a record the fact that it is. Its id and age do not."""
    path = normalize_scope_path(record.scope)
    fields = {
        "scope": path,
        "categories": sorted(set(record.categories)),
        "importance": record.importance,
        "source": record.source,
    }
    return {
        **checked_metadata(record.metadata),
        **dict(_levels(path)),
        **dict(in_any(record.categories)),
        **({TASK: task} if task else {}),
        _FIELDS: checked_metadata(fields),
        _READER: derived_id(record.source) if record.private else _EVERYONE,
        _PRIVATE: record.private,
    }


def slot_ids(scope: Scope, record: MemoryRecord, task: str | None) -> tuple[str, ...]:
    """The memory id that this fact has in each slot."""
    digest = hashlib.sha256(checked_text(record.content, "A memory's content").encode()).hexdigest()
    fact = scope.stamped(fact_metadata(record, task))
    in_slots = (fact | ({_SLOT: slot} if slot else {}) for slot in range(SLOTS))
    return tuple(derived_id(scope.first_space, digest, metadata) for metadata in in_slots)


def as_document(scope: Scope, record: MemoryRecord, task: str | None, slot: int = 0) -> Document:
    metadata = fact_metadata(record, task) | ({_SLOT: slot} if slot else {})
    notes = {RECORD_ID: record.id, CREATED: naive_utc(record.created_at).isoformat()}
    if record.last_accessed != record.created_at:
        notes[UPDATED] = naive_utc(record.last_accessed).isoformat()
    return make_document(scope, str.__str__(record.content), metadata, "the memory", notes=notes)


def as_record(scope: Scope, stored: Mapping[str, Any] | None, content: str) -> MemoryRecord:
    """Its ``last_accessed`` is when it was last remembered or updated."""
    stored = stored or {}
    stamps = {name for name in scope.pairs if "." not in name}
    return MemoryRecord(
        id=stored[RECORD_ID],
        content=content,
        metadata={k: v for k, v in users_metadata(stored).items() if k not in stamps},
        private=stored[_PRIVATE],
        created_at=stored[CREATED],
        last_accessed=stored.get(UPDATED, stored[CREATED]),
        **stored[_FIELDS],
    )


def record_of(scope: Scope, memory: Memory) -> MemoryRecord:
    return as_record(scope, memory.metadata, (memory.original_content or b"").decode())


def record_id(memory: Memory) -> str:
    return str((memory.metadata or {})[RECORD_ID])


def age_order(memory: Memory) -> tuple[datetime, int]:
    """Sorts the versions of a record, oldest first."""
    stored = memory.metadata or {}
    return datetime.fromisoformat(stored.get(UPDATED, stored[CREATED])), memory.created_at


def latest_versions(newest_first: Iterable[Memory]) -> Iterator[Memory]:
    """The latest good version of each record. There are two while one replaces the other."""
    seen: set[str] = set()
    for memory in newest_first:
        if memory.processing_status != "FAILED" and record_id(memory) not in seen:
            seen.add(record_id(memory))
            yield memory


def under(path: str | None) -> Condition:
    """The records at ``path`` or below it: ``/t/a`` covers ``/t/a/x`` but not ``/t/ab``."""
    return _levels(normalize_scope_path(path or "/"))[-1:]


def under_any(paths: Iterable[str]) -> Condition:
    each = [under(path) for path in paths]
    return [pair for condition in each for pair in condition] if all(each) else []


def in_any(categories: Iterable[str] | None) -> Condition:
    digests = (uuid.UUID(derived_id(category)).hex for category in as_texts(categories))
    return [(f"goodmem_category_{digest}", "yes") for digest in digests]


def readable_by(source: str | None) -> Condition:
    """Public records and this source's private ones. Those without a source are nobody's."""
    return [(_READER, _EVERYONE)] + ([] if source is None else [(_READER, derived_id(source))])


def narrowed(scope: Scope, conditions: Iterable[Condition]) -> Scope:
    """The scope of the records that meet every condition, for the server to choose them."""
    return scope.narrowed(*(any_of(*(equals(*pair) for pair in c)) for c in conditions if c))


def meets(stored: Mapping[str, Any], conditions: Iterable[Condition]) -> bool:
    """The same choice, made here."""
    return all(any(stored.get(key) == value for key, value in c) for c in conditions if c)


def lies_under(path: str, root: str) -> bool:
    """What ``under`` asks, for two normalised paths."""
    return f"{path}/".startswith(root.rstrip("/") + "/")


def as_texts(texts: Iterable[str] | None) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts or ())


def naive_utc(moment: datetime) -> datetime:
    """CrewAI's times are in UTC, without a zone."""
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def now() -> datetime:
    return naive_utc(datetime.now(UTC))


def _levels(path: str) -> Condition:
    names = [name for name in path.split("/") if name]
    return [(f"goodmem_scope_{n}", derived_id(names[:n])) for n in range(1, len(names) + 1)]
