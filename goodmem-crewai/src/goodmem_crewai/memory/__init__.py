"""CrewAI's memory, kept in GoodMem."""

from .memory import GoodMemMemory
from .options import CREWAI_OPTIONS, MemoryOptions

__all__ = ["CREWAI_OPTIONS", "GoodMemMemory", "MemoryOptions"]
