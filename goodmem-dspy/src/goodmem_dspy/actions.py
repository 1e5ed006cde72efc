"""What the agent tools do. A model reads each method's signature and docstring."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._core import (
    MAX_TOP_K,
    GoodMemStore,
    Listing,
    Result,
    SearchSettings,
    Steps,
    ToolActions,
    listing_output,
    read_count,
    read_flag,
    store_of_old,
)
from .arguments import (
    ContentBool,
    CountInt,
    FileNameStr,
    LabelsDict,
    NameStr,
    NewNameStr,
    QueryStr,
    ReplaceBool,
    TextStr,
    UUIDStr,
)
from .results import camel_keys, success


@dataclass
class Actions:
    """With ``all_spaces``, the management tools reach every space, under the store's filter."""

    store: GoodMemStore
    settings: SearchSettings
    all_spaces: bool
    upload_dir: Path | None
    max_items: int
    deletes_files: bool = True

    def goodmem_search(self, query: QueryStr, top_k: CountInt = 5) -> Result:
        """Search stored knowledge and memories by meaning, for the best passages and their
        sources. If partial is true, part of the search failed and passages may be missing.
        """
        k = read_count(top_k, "top_k", default=5)
        output = self._own.search(query, min(k, MAX_TOP_K), self.settings, "text")
        output["results"] = [camel_keys(hit) for hit in output["results"]]
        if k > MAX_TOP_K and output["total_results"] == MAX_TOP_K:
            output["truncated"] = True
        return success(output)

    def goodmem_remember(self, text: TextStr) -> Steps[Result]:
        """Store a self-contained fact or note so that later searches find it."""
        return success((yield from self._own.remember(text)))

    def goodmem_upload_file(self, file_name: FileNameStr) -> Steps[Result]:
        """Store a text, PDF or Office file from the upload folder so that searches find it."""
        return success((yield from self._own.upload(self.upload_dir, file_name)))

    def list_spaces(self) -> Result:
        """List the spaces (collections of memories) that you can reach."""
        return _listed("spaces", self._managed.list_spaces(self.max_items))

    def list_embedders(self) -> Result:
        """List the embedders that a new space can use."""
        return _listed("embedders", self._managed.list_embedders(self.max_items))

    def get_space(self, space_id: UUIDStr) -> Result:
        """Get a space's name, embedders and labels."""
        return success(self._managed.get_space(space_id))

    def create_space(self, name: NameStr, embedder_id: UUIDStr) -> Result:
        """Create a space with an embedder from list_embedders."""
        return success(self._managed.ensure_space(name, embedder_id))

    def update_space(
        self,
        space_id: UUIDStr,
        name: NewNameStr = None,
        labels: LabelsDict = None,
        replace_labels: ReplaceBool = False,
    ) -> Result:
        """Rename a space or add labels to it. With replace_labels, its other labels are removed."""
        replacing = read_flag(replace_labels, "replace_labels", default=False)
        merge, replace = (None, labels) if replacing else (labels, None)
        return success(self._managed.change_space(space_id, name, merge, replace))

    def list_memories(self, space_id: UUIDStr) -> Result:
        """List the newest memories in a space, without their content."""
        return _listed("memories", self._managed.list_memories(space_id, self.max_items))

    def get_memory(self, memory_id: UUIDStr, include_content: ContentBool = True) -> Result:
        """Get one memory's metadata and text."""
        return success(self._managed.read_memory(memory_id, include_content))

    def delete_memory(self, memory_id: UUIDStr) -> Result:
        """Delete one memory for good."""
        delete = self._managed.delete_memory if self.deletes_files else self._own.forget
        return success(delete(memory_id))

    def delete_space(self, space_id: UUIDStr) -> Result:
        """Delete a space and every memory in it for good."""
        return success(self._managed.delete_space(space_id))

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "searcher" in state:  # As release 0.5 pickled it
            client, old = state["client"], state["searcher"]
            state = {
                "store": store_of_old(old.connection, old.scope, client.indexing_timeout),
                "settings": SearchSettings(old.reranker_id),
                "all_spaces": not state["reach"].space_ids,
                "upload_dir": client.upload_dir,
                "max_items": client.max_list_items,
            }
        vars(self).update(state)

    @property
    def _own(self) -> ToolActions:
        return ToolActions(self.store)

    @property
    def _managed(self) -> ToolActions:
        return ToolActions(self.store._in_all_spaces() if self.all_spaces else self.store)


def _listed(name: str, listing: Listing) -> Result:
    output = listing_output(name, listing)
    return success(output | {name: [camel_keys(item) for item in output[name]]})
