"""GoodMem as tools for CrewAI agents."""

from .. import internals
from .memories import (
    GoodMemCreateMemoryTool,
    GoodMemDeleteMemoryTool,
    GoodMemGetMemoryTool,
    GoodMemListMemoriesTool,
    GoodMemUploadFileTool,
)
from .search import GoodMemSearchTool
from .sets import ToolSetOptions, make_goodmem_tools
from .spaces import (
    GoodMemCreateSpaceTool,
    GoodMemDeleteSpaceTool,
    GoodMemGetSpaceTool,
    GoodMemListEmbeddersTool,
    GoodMemListRerankersTool,
    GoodMemListSpacesTool,
    GoodMemUpdateSpaceTool,
)

__all__ = [
    "GoodMemCreateMemoryTool",
    "GoodMemCreateSpaceTool",
    "GoodMemDeleteMemoryTool",
    "GoodMemDeleteSpaceTool",
    "GoodMemGetMemoryTool",
    "GoodMemGetSpaceTool",
    "GoodMemListEmbeddersTool",
    "GoodMemListMemoriesTool",
    "GoodMemListRerankersTool",
    "GoodMemListSpacesTool",
    "GoodMemSearchTool",
    "GoodMemUpdateSpaceTool",
    "GoodMemUploadFileTool",
    "ToolSetOptions",
    "make_goodmem_tools",
]

internals.register_short_tool_names(globals()[name] for name in __all__ if name.endswith("Tool"))
