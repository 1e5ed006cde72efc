"""The tools that write, read and delete memories."""

from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar

from crewai.tools.tool_failure import ToolFailure
from pydantic import BaseModel, PositiveFloat, PositiveInt

from .._core import (
    DEFAULT_INDEXING_TIMEOUT,
    STATUSES,
    GoodMemError,
    Result,
    Steps,
    ToolActions,
    as_json,
    await_steps,
    checked_encoding,
    checked_id,
    checked_upload_dir,
    listing_output,
    run_steps,
)
from ..options import SpaceOption
from .arguments import flag, identifier, json_object, schema, text
from .base import FilteredTool, ScopedTool, as_failure

_METADATA = json_object("Facts about it, such as a topic.")
_MEMORY_ID = identifier("The memory's id, from a search or a listing.")


class _WriteTool(FilteredTool):
    space_id: SpaceOption
    wait: bool = True
    indexing_timeout: PositiveFloat = DEFAULT_INDEXING_TIMEOUT

    _needs_mapping: ClassVar[bool] = True

    @abstractmethod
    def _write(self, arguments: dict[str, Any]) -> Steps[Result]: ...

    def _actions(self) -> ToolActions:
        return ToolActions(self._store_on(self._scope_on(checked_id(self.space_id, "space_id"))))

    def _act(self, arguments: dict[str, Any]) -> Result:
        return run_steps(self._write(arguments))

    async def _arun(self, *args: Any, **kwargs: Any) -> str | ToolFailure:
        try:
            return as_json(await await_steps(self._write(self._arguments(args, kwargs))))
        except GoodMemError as error:
            return as_failure(error)


class GoodMemCreateMemoryTool(_WriteTool):
    """Stores text in ``space_id``, stamped with ``metadata_filter``, and waits for indexing."""

    name: str = "GoodMemCreateMemory"
    description: str = "Store a self-contained fact or note so that later searches find it."
    args_schema: type[BaseModel] = schema(
        "CreateMemory", text_content=text("The text to store."), metadata=_METADATA
    )

    def _write(self, arguments: dict[str, Any]) -> Steps[Result]:
        return self._actions().remember(arguments["text_content"], arguments["metadata"], self.wait)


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

    def _write(self, arguments: dict[str, Any]) -> Steps[Result]:
        return self._actions().upload(
            checked_upload_dir(self.upload_dir),
            arguments["file_name"],
            arguments["metadata"],
            self.encoding,
            self.wait,
        )


class GoodMemGetMemoryTool(ScopedTool):
    """Gets one memory that it can reach."""

    name: str = "GoodMemGetMemory"
    description: str = "Get one memory's metadata and text."
    args_schema: type[BaseModel] = schema(
        "GetMemory", memory_id=_MEMORY_ID, include_content=flag("Whether to return the text.", True)
    )

    _needs_mapping: ClassVar[bool] = True

    def _act(self, arguments: dict[str, Any]) -> Result:
        return self._actions().read_memory(arguments["memory_id"], arguments["include_content"])


class GoodMemDeleteMemoryTool(ScopedTool):
    """Deletes one memory that it can reach. With ``notes_only``, it deletes no file."""

    name: str = "GoodMemDeleteMemory"
    description: str = "Delete one memory for good."
    args_schema: type[BaseModel] = schema("DeleteMemory", memory_id=_MEMORY_ID)

    notes_only: bool = False

    _needs_mapping: ClassVar[bool] = True

    def _act(self, arguments: dict[str, Any]) -> Result:
        actions = self._actions()
        delete = actions.forget if self.notes_only else actions.delete_memory
        return delete(arguments["memory_id"]) | {"deleted": True}


class GoodMemListMemoriesTool(ScopedTool):
    """Lists the newest ``max_items`` memories of a space that it can reach."""

    name: str = "GoodMemListMemories"
    description: str = "List the newest memories in a space."
    args_schema: type[BaseModel] = schema(
        "ListMemories",
        space_id=identifier("The space's id."),
        status_filter=text(f"One of {', '.join(STATUSES)}, or empty for all.", ""),
    )

    max_items: PositiveInt | None = 100
    include_content: bool = False

    def _act(self, arguments: dict[str, Any]) -> Result:
        listing = self._actions().list_memories(
            arguments["space_id"], self.max_items, arguments["status_filter"], self.include_content
        )
        return listing_output("memories", listing)
