"""CrewAI knowledge, memory and tools for GoodMem."""

from . import filters
from ._core.errors import (
    GoodMemError,
    GoodMemFilterError,
    GoodMemIdError,
    GoodMemIngestionError,
    GoodMemInputError,
    GoodMemUploadError,
)
from ._core.sync import SyncReport
from .checkpoints import restore_checkpoint
from .connection import GoodMemConnection, wait_for_memories
from .knowledge import GoodMemKnowledge
from .memory import GoodMemMemory
from .sources import use_goodmem_knowledge
from .storage import GoodMemKnowledgeStorage
from .tools import (
    GoodMemCreateMemoryTool,
    GoodMemCreateSpaceTool,
    GoodMemDeleteMemoryTool,
    GoodMemDeleteSpaceTool,
    GoodMemGetMemoryTool,
    GoodMemGetSpaceTool,
    GoodMemListEmbeddersTool,
    GoodMemListMemoriesTool,
    GoodMemListRerankersTool,
    GoodMemListSpacesTool,
    GoodMemSearchTool,
    GoodMemUpdateSpaceTool,
    GoodMemUploadFileTool,
    make_goodmem_tools,
)

__version__ = "0.5.0"

__all__ = [
    "GoodMemConnection",
    "GoodMemCreateMemoryTool",
    "GoodMemCreateSpaceTool",
    "GoodMemDeleteMemoryTool",
    "GoodMemDeleteSpaceTool",
    "GoodMemError",
    "GoodMemFilterError",
    "GoodMemGetMemoryTool",
    "GoodMemGetSpaceTool",
    "GoodMemIdError",
    "GoodMemIngestionError",
    "GoodMemInputError",
    "GoodMemKnowledge",
    "GoodMemKnowledgeStorage",
    "GoodMemListEmbeddersTool",
    "GoodMemListMemoriesTool",
    "GoodMemListRerankersTool",
    "GoodMemListSpacesTool",
    "GoodMemMemory",
    "GoodMemSearchTool",
    "GoodMemUpdateSpaceTool",
    "GoodMemUploadError",
    "GoodMemUploadFileTool",
    "SyncReport",
    "filters",
    "make_goodmem_tools",
    "restore_checkpoint",
    "use_goodmem_knowledge",
    "wait_for_memories",
]
