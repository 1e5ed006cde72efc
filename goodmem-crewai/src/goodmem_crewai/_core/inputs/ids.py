"""Checks the ids that callers give, and derives the ids of what we write."""

import json
import re
import uuid
from collections.abc import Iterable, Mapping
from typing import Any

from ..errors import GoodMemIdError, GoodMemInputError
from .checks import checked_number, is_collection

Id = str | uuid.UUID
Ids = Id | Iterable[Id]

UUID_PATTERN = "^[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-[0-9a-fA-F]{4}-[0-9a-fA-F]{4}-[0-9a-fA-F]{12}$"
_UUID = re.compile(UUID_PATTERN)

# Stored format: with another namespace or JSON form, every rerun would duplicate.
_NAMESPACE = uuid.UUID("6f0d3c1e-52b7-4a86-9d14-7c3e8a5b20f9")
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def checked_id(value: object, name: str) -> str:
    """``value`` as a plain lower-case UUID string.

    The SDK puts ids in paths unescaped, so the memory id ``../spaces/<id>`` would address a space.
    """
    text = str(value) if isinstance(value, uuid.UUID) else value
    # The match is a plain str cut from the checked characters, whatever a subclass overrides.
    if isinstance(text, str) and (match := _UUID.fullmatch(text)):
        return str.lower(match[0])
    # The value is left out: a key passed in the wrong position would be printed.
    raise GoodMemIdError(f"{name} must be a UUID (8-4-4-4-12 hex digits), not a name or a path.")


def optional_id(value: object, name: str) -> str | None:
    return None if value is None else checked_id(value, name)


def checked_ids(values: object, name: str) -> tuple[str, ...]:
    """One id or several, without repeats."""
    if not is_collection(values):
        return (checked_id(values, name),)
    return tuple(dict.fromkeys(checked_id(value, f"Each of {name}") for value in values))


def checked_weights(weights: object, name: str) -> dict[str, float]:
    """A mapping of embedders' ids to their weights."""
    if not isinstance(weights, Mapping) or not weights:
        raise GoodMemInputError(f"{name} must map at least one embedder's id to a weight.")
    return {
        checked_id(key, f"Each key of {name}"): checked_number(weight, f"Each weight of {name}")
        for key, weight in weights.items()
    }


def derived_id(*parts: Any) -> str:
    """The UUID that these JSON values give in every process and every release."""
    return str(uuid.uuid5(_NAMESPACE, _canonical(parts)))
