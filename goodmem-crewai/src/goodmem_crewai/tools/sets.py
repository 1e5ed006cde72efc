"""A set of tools bound to one store."""

from pathlib import Path
from typing import Any

from crewai.tools import BaseTool
from typing_extensions import Unpack

from .._core import (
    AnswerOptions,
    ConnectionOptions,
    GoodMemUploadError,
    Id,
    MetadataFilter,
    SearchSettings,
    Spaces,
    as_store,
    check_tool_set,
    logger,
    optional_id,
    refuse_unknown,
    tool_description,
)
from ..options import filter_as_text
from . import memories, spaces
from .base import GoodMemTool
from .search import GoodMemSearchTool


class ToolSetOptions(ConnectionOptions, AnswerOptions, total=False):
    """The ``ConnectionOptions``, and the ``AnswerOptions`` of the search tool."""


def make_goodmem_tools(
    space_ids: Spaces,
    *,
    allow_write: bool = True,
    allow_forget: bool = False,
    allow_admin: bool = False,
    allow_delete: bool = False,
    allow_upload: bool = False,
    metadata_filter: MetadataFilter | None = None,
    filter: str | None = None,
    k: int = 5,
    embedder_id: Id | None = None,
    upload_dir: str | Path | None = None,
    all_spaces: bool = False,
    prefix: str = "",
    description: str | None = None,
    **options: Unpack[ToolSetOptions],
) -> list[BaseTool]:
    """Tools that reach one store and nothing else: by default, search and create-memory.

    Args:
        space_ids: A ``GoodMemStore``, or the spaces to search. Writes go to the first.
        allow_write: Add the create-memory tool.
        allow_forget: Add a delete-memory tool that deletes notes, but no files.
        allow_admin: Add the tools that list, get and update.
        allow_delete: Add the tools that delete a memory and a space.
        allow_upload: Add the upload tool, for files in ``upload_dir``.
        metadata_filter: Bounds every tool, and is stamped on every write.
        filter: A further expression, for a set that only searches.
        k: How many passages a search returns.
        embedder_id: With ``allow_admin`` and ``all_spaces``, add a tool that creates such spaces.
        upload_dir: The only folder that the upload tool reads.
        all_spaces: Let the admin and delete tools reach every space that the key can.
        prefix: Put before each tool's name, so that two sets can share an agent.
        description: Tells the model what the store holds, such as "the HR handbook".
        **options: The ``ToolSetOptions``.
    """
    refuse_unknown(options, ToolSetOptions.__annotations__, "a tool set")
    search = {
        name: value for name, value in options.items() if name in AnswerOptions.__annotations__
    }
    SearchSettings.of(search)
    store = as_store(space_ids, {n: value for n, value in options.items() if n not in search})
    check_tool_set(
        store._narrowed(metadata_filter, filter),
        prefix,
        all_spaces,
        allow_write=allow_write,
        allow_forget=allow_forget,
        allow_admin=allow_admin,
        allow_delete=allow_delete,
        allow_upload=allow_upload,
    )
    if allow_upload and upload_dir is None:
        raise GoodMemUploadError("allow_upload needs an upload_dir.")
    embedder = optional_id(embedder_id, "embedder_id")
    creates = allow_admin and all_spaces and embedder is not None
    if embedder and not creates:
        logger.warning("No tool creates spaces: that needs allow_admin=True and all_spaces=True.")

    server = {"client": store._connection}
    write = {"space_id": store, "metadata_filter": metadata_filter}
    own: dict[str, Any] = {"space_ids": store, "metadata_filter": metadata_filter}
    everywhere = {"store_filter": filter_as_text(store), "metadata_filter": metadata_filter}
    managed = everywhere | server if all_spaces else own
    offered: list[tuple[bool, type[GoodMemTool], dict[str, Any]]] = [
        (True, GoodMemSearchTool, {**own, **search, "k": k, "filter": filter}),
        (allow_write, memories.GoodMemCreateMemoryTool, write),
        (allow_upload, memories.GoodMemUploadFileTool, {**write, "upload_dir": upload_dir}),
        (allow_admin, spaces.GoodMemListSpacesTool, managed),
        (allow_admin, spaces.GoodMemListEmbeddersTool, server),
        (allow_admin, spaces.GoodMemListRerankersTool, server),
        (allow_admin, spaces.GoodMemGetSpaceTool, managed),
        (creates, spaces.GoodMemCreateSpaceTool, {**server, "embedder_id": embedder}),
        (allow_admin, spaces.GoodMemUpdateSpaceTool, managed),
        (allow_admin, memories.GoodMemListMemoriesTool, managed),
        (allow_admin, memories.GoodMemGetMemoryTool, managed),
        (allow_delete, memories.GoodMemDeleteMemoryTool, managed),
        (
            allow_forget and not allow_delete,
            memories.GoodMemDeleteMemoryTool,
            {**own, "notes_only": True},
        ),
        (allow_delete, spaces.GoodMemDeleteSpaceTool, managed),
    ]
    return [
        tool(
            name=prefix + tool.model_fields["name"].default,
            description=tool_description(tool.model_fields["description"].default, description),
            **fields,
        )
        for allowed, tool, fields in offered
        if allowed
    ]
