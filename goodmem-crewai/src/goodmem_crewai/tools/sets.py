"""A set of tools bound to one scope."""

from pathlib import Path
from typing import Any, Unpack

from crewai.tools import BaseTool

from .._core.errors import GoodMemUploadError
from .._core.ids import Id, Ids, optional_id
from .._core.scope import MetadataFilter, Scope, tool_reach
from ..connection import ConnectionOptions, GoodMemConnection
from . import memories, spaces
from .base import GoodMemTool
from .search import GoodMemSearchTool


def make_goodmem_tools(
    space_ids: Ids,
    *,
    allow_write: bool = True,
    allow_admin: bool = False,
    allow_delete: bool = False,
    allow_upload: bool = False,
    metadata_filter: MetadataFilter | None = None,
    filter: str | None = None,
    k: int = 5,
    reranker_id: Id | None = None,
    llm_id: Id | None = None,
    embedder_id: Id | None = None,
    upload_dir: str | Path | None = None,
    all_spaces: bool = False,
    prefix: str = "",
    **connection: Unpack[ConnectionOptions],
) -> list[BaseTool]:
    """Tools that reach only these spaces and this filter: by default, search and create-memory.

    Args:
        space_ids: The spaces to search. Writes go to the first.
        allow_write: Add the create-memory tool.
        allow_admin: Add the tools that list, get and update; with ``embedder_id``, create-space.
        allow_delete: Add the tools that delete a memory and a space.
        allow_upload: Add the upload tool, for files in ``upload_dir``.
        metadata_filter: Bounds every tool, and is stamped on every write.
        filter: A further expression, for a set that only searches.
        k: How many passages a search returns.
        reranker_id: A reranker for searches.
        llm_id: An LLM that answers from the passages.
        embedder_id: The embedder of spaces that the model creates.
        upload_dir: The only folder that the upload tool reads.
        all_spaces: Let the admin and delete tools reach every space that the key can.
        prefix: Put before each tool's name, so that two sets can share an agent.
        **connection: The options of ``GoodMemConnection``.
    """
    GoodMemConnection(**connection)
    scope = Scope.of(space_ids, metadata_filter, filter)
    managed = tool_reach(
        scope,
        all_spaces,
        allow_write=allow_write,
        allow_admin=allow_admin,
        allow_delete=allow_delete,
        allow_upload=allow_upload,
    )
    if allow_upload and upload_dir is None:
        raise GoodMemUploadError("allow_upload needs an upload_dir.")
    write = {"space_id": scope.home, "metadata_filter": metadata_filter}
    bound = {"space_ids": scope.space_ids, "metadata_filter": metadata_filter}
    reach = bound | {"space_ids": managed.space_ids or None}
    search = {
        "k": k,
        "filter": filter,
        "reranker_id": optional_id(reranker_id, "reranker_id"),
        "llm_id": optional_id(llm_id, "llm_id"),
    }
    embedder = optional_id(embedder_id, "embedder_id")
    offered: list[tuple[bool, type[GoodMemTool], dict[str, Any]]] = [
        (True, GoodMemSearchTool, {**bound, **search}),
        (allow_write, memories.GoodMemCreateMemoryTool, write),
        (allow_upload, memories.GoodMemUploadFileTool, {**write, "upload_dir": upload_dir}),
        (allow_admin, spaces.GoodMemListSpacesTool, reach),
        (allow_admin, spaces.GoodMemListEmbeddersTool, {}),
        (allow_admin, spaces.GoodMemListRerankersTool, {}),
        (allow_admin, spaces.GoodMemGetSpaceTool, reach),
        (allow_admin and bool(embedder), spaces.GoodMemCreateSpaceTool, {"embedder_id": embedder}),
        (allow_admin, spaces.GoodMemUpdateSpaceTool, reach),
        (allow_admin, memories.GoodMemListMemoriesTool, reach),
        (allow_admin, memories.GoodMemGetMemoryTool, reach),
        (allow_delete, memories.GoodMemDeleteMemoryTool, reach),
        (allow_delete, spaces.GoodMemDeleteSpaceTool, reach),
    ]
    return [
        tool(name=prefix + tool.model_fields["name"].default, **options, **connection)
        for allowed, tool, options in offered
        if allowed
    ]
