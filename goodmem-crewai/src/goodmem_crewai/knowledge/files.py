"""The storage of a ``GoodMemKnowledge``: everything that is needed to build one again."""

from typing import Any

from pydantic import Field, field_serializer

from .._core import FileOptions, GoodMemInputError, Scope, Sync, checked_metadata, collection_scope
from .prompt_storage import PromptStorage

# What a checkpoint holds in place of a metadata function.
_A_FUNCTION = "a function"


class FilesStorage(PromptStorage):
    """With ``paths`` or sources it keeps to its own collection, and otherwise to no collection.

    Attributes:
        mirrors: Whether it was given paths or sources, even none at all.
        has_sources: Whether the collection holds sources, which a checkpoint does not keep.
    """

    collection_name: str | None = None
    paths: list[str] = Field(default_factory=list)
    mirrors: bool = False
    has_sources: bool = False
    include: str | list[str] | None = None
    exclude: str | list[str] | None = None
    metadata: Any = None
    encoding: str | dict[str, str] | None = None
    allow_empty: bool = False

    @property
    def has_collection(self) -> bool:
        return self.mirrors or bool(self.paths)

    def new_sync(self) -> Sync:
        if isinstance(self.metadata, str) and self.saved:
            raise GoodMemInputError(
                "A checkpoint does not keep a metadata function; build the knowledge again to sync."
            )
        options = {name: getattr(self, name) for name in FileOptions.__annotations__}
        return self._store_on(self._scope())._sync(str(self.collection_name), options)

    @field_serializer("metadata")
    def _as_json(self, metadata: object) -> object:
        if callable(metadata) or isinstance(metadata, str):
            return _A_FUNCTION
        return checked_metadata(metadata)

    def _own_scope(self) -> Scope:
        if not self.has_collection:
            return super()._own_scope()
        scope = self._scope()
        return collection_scope(scope.in_spaces(scope.first_space), self.collection_name)

    def _searched_scopes(self) -> list[Scope]:
        own, scope = self._own_scope(), self._scope()
        # Further spaces were given to be searched, and hold nothing of the collection.
        further = [space_id for space_id in scope.space_ids if space_id not in own.space_ids]
        return [own, *(scope.in_spaces(space_id).documents_only for space_id in further)]
