"""CrewAI's memory, kept in GoodMem."""

from .memory import GoodMemMemory

__all__ = ["GoodMemMemory"]
