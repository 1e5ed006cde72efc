"""What the agent tools do. A model reads each method's signature and docstring."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field
from typing_extensions import TypeAliasType

from ._core import catalog, memories, spaces
from ._core.checks import checked_count, checked_text
from ._core.connection import Connection
from ._core.documents import Document, text_document
from ._core.files import uploaded_document
from ._core.ids import UUID_PATTERN
from ._core.ingest import write_one
from ._core.listing import Listing
from ._core.scope import Scope
from ._core.search import Searcher
from ._core.views import MAX_TOP_K, listing_view, memory_view, search_view
from .client import GoodMemClient, camel, done

# DSPy drops a bare Annotated from the schema, but keeps an alias.
UUIDStr = TypeAliasType(
    "UUIDStr", Annotated[str, Field(pattern=UUID_PATTERN, description="A UUID")]
)

Result = dict[str, Any]


@dataclass(frozen=True)
class Actions:
    """``reach`` bounds the management tools; the rest use the searcher's scope."""

    client: GoodMemClient
    searcher: Searcher
    reach: Scope

    def goodmem_search(self, query: str, top_k: int = 5) -> Result:
        """Search stored knowledge and memories by meaning, for the best top_k passages (at most
        20). If partial is true, part of the search failed and passages may be missing.
        """
        # DSPy 2.5 passes on whatever the model wrote.
        digits = isinstance(top_k, str) and str(top_k).isdecimal()
        k = checked_count(int(top_k) if digits else top_k, "top_k")
        outcome = self.searcher.search(checked_text(query, "query"), min(k, MAX_TOP_K))
        view = search_view(outcome, "text")
        view["results"] = [camel(hit) for hit in view["results"]]
        if k > MAX_TOP_K and len(outcome.hits) == MAX_TOP_K:
            view["truncated"] = True
        return view

    def goodmem_remember(self, text: str) -> Result:
        """Store a self-contained fact or note so that later searches find it."""
        return self._write(text_document(self.searcher.scope, text))

    def goodmem_upload_file(self, file_name: str) -> Result:
        """Store a text, PDF or Office file from the upload folder so that searches find it."""
        scope, folder = self.searcher.scope, self.client.upload_dir
        return self._write(uploaded_document(scope, folder, file_name, None, None))

    def list_spaces(self) -> Result:
        """List the spaces (collections of memories) that you can reach."""
        return _listed("spaces", spaces.list_spaces(self._connection, self.reach, self._limit))

    def list_embedders(self) -> Result:
        """List the embedders that a new space can use."""
        return _listed("embedders", catalog.list_embedders(self._connection, self._limit))

    def get_space(self, space_id: UUIDStr) -> Result:
        """Get a space's name, embedders and labels."""
        return done(spaces.get_space(self._connection, self.reach, space_id))

    def create_space(self, name: str, embedder_id: UUIDStr) -> Result:
        """Create a space with an embedder from list_embedders."""
        return done(spaces.ensure_space(self._connection, self.reach, name, embedder_id))

    def update_space(
        self,
        space_id: UUIDStr,
        name: str | None = None,
        labels: dict[str, str] | None = None,
        replace_labels: bool = False,
    ) -> Result:
        """Rename a space or add labels to it. With replace_labels, its other labels are removed."""
        merge, replace = (None, labels) if replace_labels is True else (labels, None)
        return done(
            spaces.update_space(
                self._connection, self.reach, space_id, name or None, merge, replace
            )
        )

    def list_memories(self, space_id: UUIDStr) -> Result:
        """List the newest memories in a space, without their content."""
        listing = memories.list_memories(self._connection, self.reach, space_id, self._limit)
        return _listed("memories", listing)

    def get_memory(self, memory_id: UUIDStr, include_content: bool = True) -> Result:
        """Get one memory's metadata and text."""
        content = bool(include_content)
        memory = memories.get_memory(self._connection, self.reach, memory_id, content)
        return done(memory_view(memories.described(memory, content)))

    def delete_memory(self, memory_id: UUIDStr) -> Result:
        """Delete one memory for good."""
        return done({"memory_id": memories.delete_memory(self._connection, self.reach, memory_id)})

    def delete_space(self, space_id: UUIDStr) -> Result:
        """Delete a space and every memory in it for good."""
        return done({"space_id": spaces.delete_space(self._connection, self.reach, space_id)})

    @property
    def _connection(self) -> Connection:
        return self.searcher.connection

    @property
    def _limit(self) -> int:
        return self.client.max_list_items

    def _write(self, document: Document) -> Result:
        home, timeout = self.searcher.scope.home, self.client.indexing_timeout
        return done(write_one(self._connection, home, document, True, timeout))


def _listed(name: str, listing: Listing) -> Result:
    view = listing_view(name, listing)
    return view | {name: [camel(item) for item in view[name]]}
