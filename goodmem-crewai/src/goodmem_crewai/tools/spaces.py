"""The tools that manage spaces and list the server's models."""

from typing import Any

from goodmem.models import ChunkingConfiguration
from pydantic import BaseModel, PositiveInt

from .._core import Result, listing_output
from ..options import IdOption
from .arguments import identifier, json_object, schema, text
from .base import GoodMemTool, ScopedTool

_SPACE_ID = identifier("The space's id.")


class GoodMemListSpacesTool(ScopedTool):
    """Lists the spaces that it can reach."""

    name: str = "GoodMemListSpaces"
    description: str = "List the spaces (collections of memories) that you can reach."
    args_schema: type[BaseModel] = schema("ListSpaces")

    max_items: PositiveInt | None = 100

    def _act(self, arguments: dict[str, Any]) -> Result:
        return listing_output("spaces", self._actions().list_spaces(self.max_items))


class GoodMemGetSpaceTool(ScopedTool):
    """Gets one space that it can reach."""

    name: str = "GoodMemGetSpace"
    description: str = "Get a space's name, embedders and labels."
    args_schema: type[BaseModel] = schema("GetSpace", space_id=_SPACE_ID)

    def _act(self, arguments: dict[str, Any]) -> Result:
        return self._actions().get_space(arguments["space_id"])


class GoodMemCreateSpaceTool(GoodMemTool):
    """Creates a space with ``embedder_id``. A name that is taken is a conflict."""

    name: str = "GoodMemCreateSpace"
    description: str = "Create a space (a collection of memories)."
    args_schema: type[BaseModel] = schema("CreateSpace", name=text("A name that is not in use."))

    embedder_id: IdOption
    chunking_config: ChunkingConfiguration | dict[str, Any] | None = None

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        self._chunking()

    def _chunking(self) -> ChunkingConfiguration | None:
        config = self.chunking_config
        return None if config is None else ChunkingConfiguration.model_validate(config)

    def _act(self, arguments: dict[str, Any]) -> Result:
        return self._actions().create_space(arguments["name"], self.embedder_id, self._chunking())


class GoodMemUpdateSpaceTool(ScopedTool):
    """Renames or relabels a space that it can reach. Under a filter, it may not."""

    name: str = "GoodMemUpdateSpace"
    description: str = "Rename a space, or change its labels."
    args_schema: type[BaseModel] = schema(
        "UpdateSpace",
        space_id=_SPACE_ID,
        name=text("The new name, or empty to keep it.", ""),
        merge_labels=json_object("Labels to add or overwrite."),
        replace_labels=json_object("Labels to replace all others."),
    )

    def _act(self, arguments: dict[str, Any]) -> Result:
        return self._actions().change_space(**arguments)


class GoodMemDeleteSpaceTool(ScopedTool):
    """Deletes a space that it can reach. Under a filter, it may not."""

    name: str = "GoodMemDeleteSpace"
    description: str = "Delete a space and every memory in it for good."
    args_schema: type[BaseModel] = schema("DeleteSpace", space_id=_SPACE_ID)

    def _act(self, arguments: dict[str, Any]) -> Result:
        return self._actions().delete_space(arguments["space_id"]) | {"deleted": True}


class GoodMemListEmbeddersTool(GoodMemTool):
    """Lists the server's embedders."""

    name: str = "GoodMemListEmbedders"
    description: str = "List the embedders that a space can use."
    args_schema: type[BaseModel] = schema("ListEmbedders")

    max_items: PositiveInt | None = 100

    def _act(self, arguments: dict[str, Any]) -> Result:
        return listing_output("embedders", self._actions().list_embedders(self.max_items))


class GoodMemListRerankersTool(GoodMemTool):
    """Lists the server's rerankers."""

    name: str = "GoodMemListRerankers"
    description: str = "List the rerankers that a search can use."
    args_schema: type[BaseModel] = schema("ListRerankers")

    max_items: PositiveInt | None = 100

    def _act(self, arguments: dict[str, Any]) -> Result:
        return listing_output("rerankers", self._actions().list_rerankers(self.max_items))
