"""Metadata as it goes to the server and as it comes back."""

import datetime
import math
import numbers
import uuid
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, cast

from ..errors import GoodMemInputError
from .checks import encodable

Scalar = str | bool | int | float

UTC = datetime.timezone.utc

# Stored format: the keys that we add to a memory's metadata.
PREFIX = "goodmem_"
SOURCE = "goodmem_source"
COLLECTION = "goodmem_collection"
KIND = "goodmem_kind"
SOURCES_OWNER = "goodmem_sources"
# These are notes: they are stored, but are no part of a memory's id.
COLLECTION_NAME = "goodmem_collection_name"
CREATED = "goodmem_created"
FINGERPRINT = "goodmem_fingerprint"
KEY_FIELDS = "goodmem_key_fields"
RECORD_ID = "goodmem_record"
UPDATED = "goodmem_updated"
NOTES = (COLLECTION_NAME, CREATED, FINGERPRINT, KEY_FIELDS, RECORD_ID, UPDATED)

# Where a memory that is not one of our files may name its source. The server sets the second.
SOURCE_FIELDS = ("source", "filename", "title")

# The server keeps every number as a double.
_EXACT = 2**53
_MAX_DEPTH = 32


def scalar(value: object, name: str) -> Scalar:
    """A single value in the form that is stored, and so the form that a filter compares."""
    if isinstance(value, datetime.date):
        if value != value:
            raise GoodMemInputError(f"{name} is a missing date (NaT); leave it out.")
        return value.isoformat()
    if isinstance(value, uuid.UUID):
        return str(value)
    if isinstance(value, str):
        if "\0" in value:
            raise GoodMemInputError(f"{name} holds a NUL character; remove it.")
        return encodable(value, name)
    if type(value).__name__ in ("bool", "bool_"):  # Python's, or NumPy's
        return bool(value)
    if isinstance(value, numbers.Integral):
        if abs(int(value)) > _EXACT:
            raise GoodMemInputError(f"{name} is past 2**53 and would lose digits; use a string.")
        return int(value)
    if isinstance(value, numbers.Real):
        if not math.isfinite(value):
            raise GoodMemInputError(f"{name} is NaN or infinite; leave it out or use a string.")
        return _whole(float(value))
    if isinstance(value, Decimal):
        if not value.is_finite() or Decimal(repr(float(value))) != value:
            raise GoodMemInputError(f"{name} is a Decimal that no float equals; use a string.")
        return _whole(float(value))
    raise GoodMemInputError(
        f"{name} must be text, a boolean, a number, a date or a UUID, not {type(value).__name__}."
    )


def checked_metadata(metadata: object) -> dict[str, Any]:
    """A JSON copy of a caller's metadata, refused unless it would survive the trip."""
    if metadata is None:
        return {}
    if not isinstance(metadata, Mapping):
        raise GoodMemInputError("metadata must be a mapping (a JSON object) of names to values.")
    checked: dict[str, Any] = _json(metadata, "metadata", 0)
    refuse_reserved(checked)
    return checked


def refuse_reserved(metadata: Mapping[str, object]) -> None:
    for key in metadata:
        if key.startswith(PREFIX):
            raise GoodMemInputError(f"Keys that start with {PREFIX} are reserved; rename {key!r}.")


def users_metadata(stored: Mapping[str, Any] | None) -> dict[str, Any]:
    """Stored metadata without our bookkeeping, and with whole numbers as ``int`` again."""
    return {k: with_ints(v) for k, v in (stored or {}).items() if not k.startswith(PREFIX)}


def source_of(stored: Mapping[str, Any] | None) -> str | None:
    """Our file name, else the first of the ``SOURCE_FIELDS`` that is there."""
    for key in (SOURCE, *SOURCE_FIELDS):
        if stored and isinstance(value := stored.get(key), str):
            return value
    return None


def value_at(stored: Mapping[str, Any] | None, field: str) -> object:
    """What a filter on ``field`` reads: a dot means nesting, and a file's name is its source."""
    if stored and "." not in field and (found := stored.get(field)) is not None:
        return found
    value: object = stored
    for key in field.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    return stored.get(SOURCE) if stored and field == "source" and value is None else value


def creation_time(stored: Mapping[str, Any] | None, server_ms: int) -> datetime.datetime:
    """When a memory was first written, in UTC. For a copy, that is before the server saw it."""
    if stored and CREATED in stored:
        return datetime.datetime.fromisoformat(stored[CREATED]).replace(tzinfo=UTC)
    return datetime.datetime.fromtimestamp(server_ms / 1000, UTC)


def _json(value: object, name: str, depth: int) -> Any:
    if depth > _MAX_DEPTH:
        raise GoodMemInputError(f"metadata is nested more than {_MAX_DEPTH} deep; flatten it.")
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise GoodMemInputError(f"The keys of {name} must be text.")
        return {
            scalar(key, f"A key of {name}"): _json(item, f"{name}[{key!r}]", depth + 1)
            for key, item in value.items()
        }
    if getattr(value, "ndim", None) == 0 and isinstance(value, Iterable):  # An array of one value
        value = cast(Any, value)[()]
    if isinstance(value, list | tuple) or (isinstance(value, Iterable) and hasattr(value, "ndim")):
        return [_json(item, f"An item of {name}", depth + 1) for item in cast(Any, value)]
    return None if value is None else scalar(value, name)


def with_ints(value: Any) -> Any:
    """A stored value with its whole numbers as ``int`` again."""
    if isinstance(value, float):
        return _whole(value)
    if isinstance(value, dict):
        return {key: with_ints(item) for key, item in value.items()}
    return [with_ints(item) for item in value] if isinstance(value, list) else value


def _whole(number: float) -> int | float:
    return int(number) if number.is_integer() and abs(number) <= _EXACT else number
