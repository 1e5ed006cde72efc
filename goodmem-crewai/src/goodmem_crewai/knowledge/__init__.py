"""CrewAI's knowledge, kept in GoodMem."""

import sys

from . import storage
from .factory import use_goodmem_knowledge
from .files import FilesStorage
from .knowledge import GoodMemKnowledge, KnowledgeOptions
from .storage import GoodMemKnowledgeStorage, StorageOptions

# Pickles of release 0.5 name the storage's module as it was then, and FilesStorage as in this one.
sys.modules["goodmem_crewai.storage"] = storage

__all__ = [
    "FilesStorage",
    "GoodMemKnowledge",
    "GoodMemKnowledgeStorage",
    "KnowledgeOptions",
    "StorageOptions",
    "use_goodmem_knowledge",
]
