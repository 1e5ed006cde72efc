"""How a CrewAI memory record is stored, and the filters that find it. This is a stored format.

Every condition is an equality on a key of its own, the one form known to work on a live server.
Names go in as digests, so that any text can be a scope, a category or a source.
"""

import uuid
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from crewai.memory.types import MemoryRecord
from crewai.memory.utils import normalize_scope_path
from goodmem.models import Memory

from .._core import filters
from .._core.checks import checked_text
from .._core.documents import Document, document
from .._core.ids import derived_id
from .._core.metadata import KIND, PRIVATE, checked_metadata, scalar, users_metadata
from .._core.scope import Scope

MARK = {KIND: "crewai_memory"}
RECORD_ID = "goodmem_record"

_FIELDS = "goodmem_fields"
_CREATED = "goodmem_created"
_READER = "goodmem_reader"
_EVERYONE = "everyone"


def as_document(scope: Scope, record: MemoryRecord) -> Document:
    """The record's id and age are no part of the memory's id, so a repeated fact is one memory."""
    path = normalize_scope_path(record.scope)
    fields = {
        "scope": path,
        "categories": sorted(set(record.categories)),
        "importance": record.importance,
        "source": record.source,
    }
    metadata = {
        **checked_metadata(record.metadata),
        **dict(_levels(path)),
        **{_category_key(category): "yes" for category in record.categories},
        _FIELDS: checked_metadata(fields),
        _READER: derived_id(record.source) if record.private else _EVERYONE,
        PRIVATE: record.private,
    }
    notes = {RECORD_ID: record.id, _CREATED: scalar(record.created_at, "created_at")}
    content = checked_text(record.content, "A memory's content")
    return document(scope, content, metadata, "the memory", notes=notes)


def as_record(scope: Scope, memory: Memory, content: str | None = None) -> MemoryRecord:
    stored = memory.metadata or {}
    stamps = {name for name in scope.pairs if "." not in name}
    return MemoryRecord(
        id=stored[RECORD_ID],
        content=content or (memory.original_content or b"").decode(),
        metadata={k: v for k, v in users_metadata(stored).items() if k not in stamps},
        private=stored[PRIVATE],
        created_at=stored[_CREATED],
        last_accessed=naive_utc(datetime.fromtimestamp(memory.created_at / 1000, UTC)),
        **stored[_FIELDS],
    )


def current(newest_first: Iterable[Memory]) -> Iterator[Memory]:
    """The latest good version of each record. An update that failed partway leaves two."""
    seen: set[str] = set()
    for memory in newest_first:
        record_id = (memory.metadata or {})[RECORD_ID]
        if memory.processing_status != "FAILED" and record_id not in seen:
            seen.add(record_id)
            yield memory


def under(path: str | None) -> str | None:
    """Match the records at ``path`` or below it: ``/t/a`` covers ``/t/a/x`` but not ``/t/ab``."""
    levels = _levels(normalize_scope_path(path or "/"))
    return filters.equals(*levels[-1]) if levels else None


def lies_under(path: str, root: str) -> bool:
    """What ``under`` asks the server, for two normalised paths."""
    return f"{path}/".startswith(root.rstrip("/") + "/")


def listed(texts: Iterable[str] | None) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts or ())


def in_any(categories: Iterable[str] | None) -> str | None:
    tests = [filters.equals(_category_key(category), "yes") for category in listed(categories)]
    return filters.any_of(*tests) if tests else None


def readable_by(source: str | None) -> str:
    """Match public records and this source's private ones. Those without a source are nobody's."""
    return filters.one_of(_READER, [_EVERYONE] + ([] if source is None else [derived_id(source)]))


def naive_utc(moment: datetime) -> datetime:
    """CrewAI's times are in UTC, without a zone."""
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _levels(path: str) -> list[tuple[str, str]]:
    names = [name for name in path.split("/") if name]
    return [(f"goodmem_scope_{n}", derived_id(names[:n])) for n in range(1, len(names) + 1)]


def _category_key(category: str) -> str:
    return f"goodmem_category_{uuid.UUID(derived_id(category)).hex}"
