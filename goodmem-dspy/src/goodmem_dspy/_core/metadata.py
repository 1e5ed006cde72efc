"""Metadata as it goes to the server and as it comes back."""

import datetime
import math
import numbers
import uuid
from collections.abc import Mapping
from typing import Any

from .checks import encodable
from .errors import GoodMemInputError

Scalar = str | bool | int | float

# Stored format: the keys that we add to a memory's metadata.
PREFIX = "goodmem_"
SOURCE = "goodmem_source"
COLLECTION = "goodmem_collection"
FINGERPRINT = "goodmem_fingerprint"
PRIVATE = "goodmem_private"
KIND = "goodmem_kind"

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
    return {k: _restored(v) for k, v in (stored or {}).items() if not k.startswith(PREFIX)}


def source_of(stored: Mapping[str, Any] | None) -> str | None:
    """Our file name, else the writer's own ``source``, else the name that the server noted."""
    for key in (SOURCE, "source", "filename"):
        if stored and isinstance(value := stored.get(key), str):
            return value
    return None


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
    if isinstance(value, list | tuple):
        return [_json(item, f"An item of {name}", depth + 1) for item in value]
    return None if value is None else scalar(value, name)


def _restored(value: Any) -> Any:
    if isinstance(value, float):
        return _whole(value)
    if isinstance(value, dict):
        return {key: _restored(item) for key, item in value.items()}
    return [_restored(item) for item in value] if isinstance(value, list) else value


def _whole(number: float) -> int | float:
    return int(number) if number.is_integer() and abs(number) <= _EXACT else number
