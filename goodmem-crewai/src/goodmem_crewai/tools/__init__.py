"""GoodMem as tools for CrewAI agents."""

from .memories import (
    GoodMemCreateMemoryTool,
    GoodMemDeleteMemoryTool,
    GoodMemGetMemoryTool,
    GoodMemListMemoriesTool,
    GoodMemUploadFileTool,
)
from .search import GoodMemSearchTool
from .sets import make_goodmem_tools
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
    "make_goodmem_tools",
]
