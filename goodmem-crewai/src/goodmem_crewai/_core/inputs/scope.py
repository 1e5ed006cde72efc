"""The spaces and the filter that bound everything an object does."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from goodmem.models import Memory

from ..errors import GoodMemFilterError, GoodMemIdError, GoodMemInputError, not_found
from . import filters
from .ids import checked_id, checked_ids
from .metadata import KIND, PREFIX, SOURCES_OWNER, Scalar, refuse_reserved, scalar, value_at

MetadataFilter = Mapping[str, Any] | str

_NOTHING = "1 = 0"
_IN_PLACE_OF_IDS = "For a name, use GoodMemStore.named(name). Pass a store alone, not in a list."


@dataclass(frozen=True)
class Scope:
    """``Scope()`` is all that the key can reach; each method that returns one narrows it.

    Attributes:
        pairs: What every memory in the scope holds, and every write is stamped with.
        expressions: Further conditions, which only the server can evaluate.
        absent: Keys of our own that no memory in the scope holds.
    """

    space_ids: tuple[str, ...] = ()
    pairs: Mapping[str, Scalar] = field(default_factory=dict)
    expressions: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()

    @classmethod
    def of(cls, space_ids: object, *conditions: MetadataFilter | None) -> "Scope":
        try:
            checked = checked_ids(space_ids, "space_ids")
        except GoodMemIdError as error:
            raise GoodMemIdError(f"{error} {_IN_PLACE_OF_IDS}") from None
        if not checked:
            raise GoodMemInputError("space_ids is empty; give at least one space id.")
        return cls(checked).narrowed(*conditions)

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any]) -> "Scope":
        return cls(tuple(saved["space_ids"])).narrowed(saved["pairs"], *saved["expressions"])

    def saved(self) -> dict[str, Any]:
        """A caller's scope as plain JSON values."""
        return {
            "space_ids": list(self.space_ids),
            "pairs": dict(self.pairs),
            "expressions": list(map(str, self.expressions)),
        }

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

    def with_own_pairs(self, pairs: Mapping[str, Scalar]) -> "Scope":
        """This scope ANDed with pairs whose keys are reserved for us."""
        return replace(self, pairs={**self.pairs, **pairs})

    def without(self, *keys: str) -> "Scope":
        """This scope less the memories that hold any of these keys of ours."""
        return replace(self, absent=(*self.absent, *keys))

    @cached_property
    def documents_only(self) -> "Scope":
        """This scope less crew memory and agents' sources, which only their owners search."""
        return self.without(KIND, SOURCES_OWNER)

    def in_spaces(self, *space_ids: str) -> "Scope":
        """The same filter on these spaces; with none, on every space."""
        return replace(self, space_ids=space_ids)

    @cached_property
    def expression(self) -> str | None:
        return filters.all_of(
            *(filters.equals(*pair) for pair in self.pairs.items()),
            *self.expressions,
            *map(filters.missing, self.absent),
        )

    @property
    def first_space(self) -> str:
        """The space that writes and resets go to."""
        return self.space_ids[0]

    @property
    def has_mapping(self) -> bool:
        """Whether each memory must be checked here: to the server, "007" is also the tenant 7."""
        return any(not name.startswith(PREFIX) for name in self.pairs)

    @property
    def has_filter(self) -> bool:
        return self.has_mapping or bool(self.expressions)

    @property
    def contradicts_itself(self) -> bool:
        return _NOTHING in self.expressions

    def require_mapping(self, purpose: str) -> None:
        if self.contradicts_itself:
            raise GoodMemFilterError(
                f"{purpose} is not possible: two of the filter's pairs contradict each other. "
                "Start from a store or an object that has no such pair."
            )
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

    def has_space(self, space_id: str) -> bool:
        return not self.space_ids or space_id in self.space_ids

    def checked_space(self, space_id: object) -> str:
        checked = checked_id(space_id, "space_id")
        if not self.has_space(checked):
            raise not_found("space", checked)
        return checked

    def matches(self, metadata: Mapping[str, Any] | None) -> bool:
        """Whether stored metadata passes all of the filter but its expressions."""
        if metadata and not metadata.keys().isdisjoint(self.absent):
            return False
        pairs = self.pairs.items()
        return not pairs or all(_equal(value_at(metadata, k), v) for k, v in pairs)

    def contains(self, memory: Memory) -> bool:
        """``matches``, for a memory that no filter on the server has chosen."""
        return self.has_space(memory.space_id) and self.matches(memory.metadata)

    def _with_mapping(self, mapping: Mapping[str, Any]) -> "Scope":
        filters.from_mapping(mapping)
        refuse_reserved(mapping)
        pairs = {str.__str__(name): scalar(value, name) for name, value in mapping.items()}
        merged = {**self.pairs, **pairs}
        stamp = Scope(pairs=merged).stamped({})
        if all(_equal(value_at(stamp, k), v) for k, v in (*self.pairs.items(), *pairs.items())):
            return replace(self, pairs=merged)
        # No memory can hold pairs that contradict each other: match none, and never either.
        return replace(self, expressions=(*self.expressions, _NOTHING))


def _equal(found: object, value: Scalar) -> bool:
    return found == value and isinstance(found, bool) == isinstance(value, bool)
