"""Sends CrewAI's own ``knowledge_sources=`` to GoodMem.

CrewAI has one storage factory for the process, and does not say for whom it asks. So the factory
holds no tenant: each storage that it makes searches only the sources that were saved through it.
"""

import threading
from functools import partial
from typing import Any

from crewai.knowledge.storage.factory import (
    resolve_knowledge_storage,
    set_knowledge_storage_factory,
)
from pydantic import PrivateAttr
from typing_extensions import Unpack

from .. import internals
from .._core import (
    SOURCES_OWNER,
    Documents,
    GoodMemError,
    GoodMemInputError,
    GoodMemStore,
    Id,
    Scope,
    Steps,
    checked_text,
    derived_id,
    one_of,
    text_documents,
)
from ..options import refuse_placeholder
from .prompt_storage import MAX_CHARS, PromptStorage
from .storage import StorageOptions

# Stored format: the metadata key that says which source a chunk is from.
_DIGEST = "goodmem_digest"

_installing = threading.Lock()


class SourcesStorage(PromptStorage):
    """Holds the sources of one agent or crew. CrewAI saves each source with one call."""

    namespace: str
    collection_name: str | None = None

    # For each source's digest, why saving it failed, if it did.
    _sources: dict[str, str | None] = PrivateAttr(default_factory=dict)

    def _own_scope(self) -> Scope:
        owner = derived_id(self.namespace, self.collection_name)
        return self._scope().with_own_pairs({SOURCES_OWNER: owner})

    def _save(self, documents: Documents) -> Steps[list[str]]:
        chunks = list(documents)
        digest = derived_id(sorted({checked_text(chunk, "A chunk") for chunk in chunks}))
        scope = self._own_scope().with_own_pairs({_DIGEST: digest})
        # CrewAI saves the same sources again and again, so asking first is the short way.
        ingestion = self._store_on(scope)._ingestion(self.wait_for_indexing, ask_first=True)
        self._sources[digest] = None
        try:
            return (yield from ingestion.steps(text_documents(scope, chunks)))
        except GoodMemError as error:
            self._sources[digest] = str(error)
            raise

    def _searched_scopes(self) -> list[Scope]:
        sources = dict(self._sources)
        if not sources:
            raise GoodMemError("No source has been added to this knowledge; call add_sources().")
        # CrewAI swallows a failure to save a crew's sources.
        if failure := next(filter(None, sources.values()), None):
            raise GoodMemError(f"A knowledge source could not be stored: {failure}")
        return [self._own_scope().narrowed(one_of(_DIGEST, list(sources)))]


def use_goodmem_knowledge(
    space_id: Id | GoodMemStore,
    namespace: str,
    *,
    max_chars: int = MAX_CHARS,
    **options: Unpack[StorageOptions],
) -> None:
    """Send every ``knowledge_sources=`` in this process to GoodMem.

    Each agent or crew searches only its own sources, as they are now. ``namespace`` bounds only
    what a reset deletes, and is all that a later call may change. To keep each tenant's sources
    under its own filter or key, use ``GoodMemKnowledge(store, sources=...)``.
    """
    refuse_placeholder(checked_text(namespace, "namespace"), "namespace")
    own: dict[str, Any] = {"namespace": namespace, "max_chars": max_chars, **options}
    template = SourcesStorage(space_id=space_id, **own)
    template._scope().require_mapping("knowledge_sources")
    template._check_setup(again=False)
    with _installing:
        current = resolve_knowledge_storage(None, "crew")
        if isinstance(current, SourcesStorage) and _settings(current) != _settings(template):
            raise GoodMemInputError(
                "use_goodmem_knowledge holds for the whole process, so a later call may change "
                "only the namespace. Give each tenant a GoodMemKnowledge(store, sources=...)."
            )
        set_knowledge_storage_factory(partial(_new_storage, template))


def _settings(storage: SourcesStorage) -> object:
    fields = storage.model_dump(mode="json", exclude={"namespace", "collection_name", "base_url"})
    return fields, storage._connection.identity


def _new_storage(template: SourcesStorage, embedder: object, name: str | None) -> SourcesStorage:
    if internals.knowledge_options(embedder) is not None:
        raise GoodMemError(internals.KNOWLEDGE_REMEDY)
    storage = template.model_copy(update={"collection_name": name})
    storage._sources = {}
    return storage
