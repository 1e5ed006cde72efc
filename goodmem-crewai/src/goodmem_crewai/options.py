"""The fields that say whose data an object reaches, and how it is searched."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, Field, PlainValidator, field_serializer, model_validator

from ._core import (
    DEFAULT_INDEXING_TIMEOUT,
    UUID_PATTERN,
    AnswerOptions,
    GoodMemFilterError,
    GoodMemInputError,
    GoodMemStore,
    Id,
    MetadataFilter,
    Scope,
    SearchSettings,
    is_collection,
    make_store,
    refuse_beside_store,
    scalar,
)
from .connection import GoodMemConnection

# What CrewAI fills in from a kickoff's inputs, in a task or an agent, and nowhere else.
_PLACEHOLDER = re.compile(r"\{([A-Za-z_][A-Za-z0-9_-]*)\}")


def _own_copy(condition: MetadataFilter | None) -> MetadataFilter | None:
    """A mapping in its stored form: the caller may reuse theirs, and a dump must not respell it."""
    Scope().narrowed(condition)
    if isinstance(condition, Mapping):
        return {name: scalar(value, name) for name, value in condition.items()}
    return condition


# The core checks these. Pydantic would take more spellings of an id.
_AS_GIVEN = PlainValidator(lambda value: value)
IdOption = Annotated[Id | None, _AS_GIVEN]
SpaceOption = Annotated[Any, _AS_GIVEN]
FilterOption = Annotated[MetadataFilter | None, PlainValidator(_own_copy)]


def refuse_placeholder(value: object, name: str) -> None:
    """Stored as it is written, ``{tenant}`` would pool every tenant of a ``kickoff_for_each``."""
    for match in _PLACEHOLDER.finditer(value if isinstance(value, str) else ""):
        if not re.fullmatch(UUID_PATTERN, match[1]):
            raise GoodMemInputError(
                f"{name} holds the placeholder {match[0]}, which CrewAI does not fill in here. "
                f'Build a crew for each input, on store.where({{"{match[1]}": value}}).'
            )


def refuse_placeholders_in(scope: Scope) -> None:
    for value in (*scope.pairs.values(), *scope.expressions):
        refuse_placeholder(value, "The filter")


def filter_as_text(store: GoodMemStore) -> str | None:
    scope = store._scope.in_spaces()
    return json.dumps(scope.saved()) if scope.has_filter else None


class StoreFields(GoodMemConnection):
    """An object that works through a store: the one it was given, or one made of its options.

    Attributes:
        metadata_filter: A mapping or an expression that bounds it. It only narrows a given store.
        store_filter: That store's own filter, as JSON text. CrewAI takes a key such as ``token``
            for a credential, and would leave it out of a checkpoint.
    """

    metadata_filter: FilterOption = None
    store_filter: str | None = Field(default=None, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _take_a_store(cls, options: Any) -> Any:
        given = options if isinstance(options, dict) else {}
        name = next((n for n in _SPACES if isinstance(given.get(n), GoodMemStore)), None)
        if name is None:
            return options
        store: GoodMemStore = given[name]
        refuse_beside_store(given)
        if any(given.get(other) for other in _SPACES if other != name):
            raise GoodMemInputError("A store has its own spaces; give all of them to the store.")
        spaces = list(store._scope.space_ids)
        own = {
            "space_id": spaces[0],
            "space_ids": spaces,
            "indexing_timeout": store._indexing_timeout,
        }
        rest = {key: value for key, value in given.items() if key not in _SPACES}
        return {
            **{key: value for key, value in own.items() if key in cls.model_fields},
            **rest,
            "client": store._connection,
            "store_filter": filter_as_text(store),
        }

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        self._check_options()
        # What a checkpoint holds must open, as it was stored.
        if not self.saved:
            refuse_placeholders_in(self._filter_scope())

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in _CHECKED_ON_ASSIGNMENT:
            super().__setattr__(name, value)
            return
        if isinstance(value, GoodMemStore):
            raise GoodMemInputError("A store brings its own connection; build a new object on it.")
        before = dict(vars(self))
        super().__setattr__(name, _own_copy(value) if name == "metadata_filter" else value)
        try:
            self._check_options()
            refuse_placeholders_in(self._filter_scope())
            if self._filter_scope().contradicts_itself:
                raise GoodMemFilterError(
                    f"{name} contradicts the store's filter, which it can only narrow; build a new "
                    "object on the other store."
                )
        except GoodMemInputError:
            vars(self).update(before)
            raise

    def _check_options(self) -> None:
        """Raise if this object could not work."""
        if is_collection(spaces := vars(self).get("space_ids")):
            vars(self)["space_ids"] = list(spaces)
        self._filter_scope()

    def _filter_scope(self) -> Scope:
        """The filters, on no particular space. They are read at each use, so a change holds."""
        scope = Scope()
        if self.store_filter:
            scope = Scope.from_saved(json.loads(self.store_filter))
        return scope.narrowed(self.metadata_filter, getattr(self, "filter", None))

    def _store_on(self, scope: Scope) -> GoodMemStore:
        timeout = getattr(self, "indexing_timeout", DEFAULT_INDEXING_TIMEOUT)
        return make_store(self._connection, scope, timeout)

    def _scope_on(self, space_ids: object) -> Scope:
        return self._filter_scope().in_spaces(*Scope.of(space_ids).space_ids)


class SearchFields(BaseModel):
    """The ``SearchOptions``."""

    reranker_id: IdOption = None
    fetch_k: int | None = None
    min_score: float | None = None
    keyword_weight: float | None = None
    embedder_weights: dict[Any, float] | None = None
    hnsw: dict[str, Any] | None = None

    def _settings(self, fuse_by_default: bool = False) -> SearchSettings:
        options = {name: getattr(self, name, None) for name in AnswerOptions.__annotations__}
        return SearchSettings.of(options, fuse_by_default=fuse_by_default)

    @field_serializer("embedder_weights")
    def _with_text_keys(self, weights: dict[Any, float] | None) -> dict[str, float] | None:
        return weights and {str(key): weight for key, weight in weights.items()}


_SPACES = ("space_id", "space_ids")
_CHECKED_ON_ASSIGNMENT = {*_SPACES, "metadata_filter", "filter", *AnswerOptions.__annotations__}
