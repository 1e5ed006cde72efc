"""The spaces and the filter that bound everything an object does."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from goodmem.models import Memory

from . import filters
from .checks import check_flags
from .errors import GoodMemFilterError, GoodMemInputError, not_found
from .ids import checked_id, checked_ids
from .metadata import PRIVATE, Scalar, refuse_reserved, scalar

MetadataFilter = Mapping[str, Any] | str


@dataclass(frozen=True)
class Scope:
    """``Scope()`` is all that the key can reach; ``of`` and ``narrowed`` set the bounds.

    Attributes:
        pairs: What every memory in the scope holds, and every write is stamped with.
        expressions: Further conditions, which only the server can evaluate.
        sees_private: Whether the holder enforces crew memory's ``private`` flag itself.
            To every other scope, a private record does not exist.
    """

    space_ids: tuple[str, ...] = ()
    pairs: Mapping[str, Scalar] = field(default_factory=dict)
    expressions: tuple[str, ...] = ()
    sees_private: bool = False

    @classmethod
    def of(cls, space_ids: object, *conditions: MetadataFilter | None) -> "Scope":
        return cls().within(space_ids).narrowed(*conditions)

    def within(self, space_ids: object) -> "Scope":
        checked = checked_ids(space_ids, "space_ids")
        if not checked:
            raise GoodMemInputError("space_ids is empty; give at least one space id.")
        return replace(self, space_ids=checked)

    def narrowed(self, *conditions: MetadataFilter | None) -> "Scope":
        """This scope ANDed with a caller's mappings and expressions."""
        scope = self
        for condition in conditions:
            if isinstance(condition, Mapping):
                scope = scope._with_mapping(condition)
            elif condition is not None:
                expression = filters.checked_expression(condition)
                scope = replace(scope, expressions=(*scope.expressions, expression))
        return scope

    def marked(self, bookkeeping: Mapping[str, Scalar]) -> "Scope":
        """This scope ANDed with pairs of our own."""
        return replace(self, pairs={**self.pairs, **bookkeeping})

    @cached_property
    def expression(self) -> str | None:
        parts = [filters.equals(*pair) for pair in self.pairs.items()] + list(self.expressions)
        return filters.all_of(*parts) if parts else None

    @property
    def home(self) -> str:
        """The space that writes and resets go to."""
        return self.space_ids[0]

    def require_mapping(self, purpose: str) -> None:
        if self.expressions:
            raise GoodMemFilterError(
                f"{purpose} needs the filter as a mapping, such as metadata_filter="
                '{"tenant": "a"}: an expression cannot be stamped on a memory.'
            )

    def stamped(self, metadata: Mapping[str, Any]) -> dict[str, Any]:
        """``metadata`` with the scope's pairs written over it."""
        self.require_mapping("Writing")
        result = dict(metadata)
        for name, value in self.pairs.items():
            *parents, key = name.split(".")
            level = result
            for parent in parents:
                inner = level.get(parent)
                level[parent] = dict(inner) if isinstance(inner, dict) else {}
                level = level[parent]
            level[key] = value
        return result

    def reaches(self, space_id: str) -> bool:
        return not self.space_ids or space_id in self.space_ids

    def space(self, space_id: object) -> str:
        """The checked id of a space in this scope."""
        checked = checked_id(space_id, "space_id")
        if not self.reaches(checked):
            raise not_found("space", checked)
        return checked

    def hides(self, memory: Memory) -> bool:
        """Whether a memory that the server's filter let through must still not be shown."""
        if not self.sees_private and memory.metadata and memory.metadata.get(PRIVATE):
            return True
        # The server casts before it compares, so to it the tenant "007" is also the tenant 7.
        return any(
            not _has(memory.metadata, name, value) and _at(memory.metadata, name) is not None
            for name, value in self.pairs.items()
        )

    def holds(self, memory: Memory) -> bool:
        self.require_mapping("Reaching a memory by its id")
        return (
            self.reaches(memory.space_id)
            and not self.hides(memory)
            and all(_has(memory.metadata, *pair) for pair in self.pairs.items())
        )

    def _with_mapping(self, mapping: Mapping[str, Any]) -> "Scope":
        expression = filters.from_mapping(mapping)
        refuse_reserved(mapping)
        pairs = {str.__str__(name): scalar(value, name) for name, value in mapping.items()}
        merged = Scope(pairs={**self.pairs, **pairs})
        stamp = merged.stamped({})
        if all(_has(stamp, *pair) for pair in (*self.pairs.items(), *pairs.items())):
            return replace(self, pairs=merged.pairs)
        # The pairs contradict each other, so no memory can hold them: match none, never either.
        return replace(self, expressions=(*self.expressions, expression))


def tool_reach(scope: Scope, all_spaces: bool, **allowed: bool) -> Scope:
    """Check a tool set's flags against its scope, and return what its management tools reach."""
    check_flags(all_spaces=all_spaces, **allowed)
    if any(allowed.values()):
        scope.require_mapping("Any tool but search (allow_write=False leaves only that)")
    return replace(scope, space_ids=()) if all_spaces else scope


def _at(metadata: object, name: str) -> object:
    for key in name.split("."):
        metadata = metadata.get(key) if isinstance(metadata, dict) else None
    return metadata


def _has(metadata: object, name: str, value: Scalar) -> bool:
    found = _at(metadata, name)
    return found == value and isinstance(found, bool) == isinstance(value, bool)
