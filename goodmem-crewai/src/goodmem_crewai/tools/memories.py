"""The tools that write, read and delete memories."""

from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, PositiveFloat, PositiveInt

from .._core import memories
from .._core.documents import Document, text_document
from .._core.files import checked_encoding, checked_upload_dir, uploaded_document
from .._core.ids import checked_id
from .._core.ingest import write_one
from .._core.scope import Scope
from .._core.views import listing_view, memory_view
from ..connection import IdOption
from .arguments import flag, identifier, json_object, parsed, schema, text
from .base import FilteredTool, ScopedTool

_METADATA = json_object("Facts about it, such as a topic.")
_MEMORY_ID = identifier("The memory's id, from a search or a listing.")


class _WriteTool(FilteredTool):
    space_id: IdOption
    wait: bool = True
    indexing_timeout: PositiveFloat = 120

    _needs_mapping: ClassVar[bool] = True

    @abstractmethod
    def _document(self, scope: Scope, arguments: dict[str, Any], metadata: object) -> Document: ...

    def _act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        scope = self._filtered().within(checked_id(self.space_id, "space_id"))
        document = self._document(scope, arguments, parsed(arguments["metadata"], "metadata"))
        return write_one(self._connection, scope.home, document, self.wait, self.indexing_timeout)


class GoodMemCreateMemoryTool(_WriteTool):
    """Stores text in ``space_id``, stamped with ``metadata_filter``, and waits for indexing."""

    name: str = "GoodMemCreateMemory"
    description: str = "Store a self-contained fact or note so that later searches find it."
    args_schema: type[BaseModel] = schema(
        "CreateMemory", text_content=text("The text to store."), metadata=_METADATA
    )

    def _document(self, scope: Scope, arguments: dict[str, Any], metadata: object) -> Document:
        return text_document(scope, arguments["text_content"], metadata)


class GoodMemUploadFileTool(_WriteTool):
    """Stores a file from ``upload_dir``, which no name or link can lead out of."""

    name: str = "GoodMemUploadFile"
    description: str = (
        "Store a text, PDF or Office file from the upload folder so that later searches find it."
    )
    args_schema: type[BaseModel] = schema(
        "UploadFile", file_name=text("The file's path in the upload folder."), metadata=_METADATA
    )

    upload_dir: str | Path
    encoding: str | None = None

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        self.upload_dir = checked_upload_dir(self.upload_dir)
        checked_encoding(self.encoding)

    def _document(self, scope: Scope, arguments: dict[str, Any], metadata: object) -> Document:
        folder = Path(self.upload_dir)
        return uploaded_document(scope, folder, arguments["file_name"], metadata, self.encoding)


class GoodMemGetMemoryTool(ScopedTool):
    """Gets one memory in the scope."""

    name: str = "GoodMemGetMemory"
    description: str = "Get one memory's metadata and text."
    args_schema: type[BaseModel] = schema(
        "GetMemory", memory_id=_MEMORY_ID, include_content=flag("Whether to return the text.", True)
    )

    _needs_mapping: ClassVar[bool] = True

    def _act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        content = str(arguments["include_content"]).lower() != "false"
        memory = memories.get_memory(
            self._connection, self._scope(), arguments["memory_id"], content
        )
        return memory_view(memories.described(memory, content))


class GoodMemDeleteMemoryTool(ScopedTool):
    """Deletes one memory in the scope."""

    name: str = "GoodMemDeleteMemory"
    description: str = "Delete one memory for good."
    args_schema: type[BaseModel] = schema("DeleteMemory", memory_id=_MEMORY_ID)

    _needs_mapping: ClassVar[bool] = True

    def _act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        memory_id = memories.delete_memory(self._connection, self._scope(), arguments["memory_id"])
        return {"memory_id": memory_id, "deleted": True}


class GoodMemListMemoriesTool(ScopedTool):
    """Lists the newest ``max_items`` memories of a space in the scope."""

    name: str = "GoodMemListMemories"
    description: str = "List the newest memories in a space."
    args_schema: type[BaseModel] = schema(
        "ListMemories",
        space_id=identifier("The space's id."),
        status_filter=text(f"One of {', '.join(memories.STATUSES)}, or empty for all.", ""),
    )

    max_items: PositiveInt = 100
    include_content: bool = False

    def _act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        listing = memories.list_memories(
            self._connection,
            self._scope(),
            arguments["space_id"],
            self.max_items,
            arguments["status_filter"],
            self.include_content,
        )
        return listing_view("memories", listing)
