"""Brings GoodMem's knowledge, memory and tools back from a CrewAI checkpoint."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any, Protocol, Self, TypeVar

from crewai import Crew, Flow
from crewai.knowledge.storage import factory as knowledge_factory
from crewai.memory.storage import factory as memory_factory
from crewai.state.checkpoint_config import CheckpointConfig

from ._core.errors import GoodMemError
from .connection import GoodMemConnection, reconnected
from .knowledge import FilesStorage, GoodMemKnowledge, restored_files
from .memory import GoodMemMemory
from .memory.survival import in_storage_text, saved_options
from .tools.base import GoodMemTool


class _Restorable(Protocol):
    @classmethod
    def from_checkpoint(cls, config: CheckpointConfig) -> Self: ...


_E = TypeVar("_E", bound=_Restorable)


def restore_checkpoint(
    kind: type[_E], config: CheckpointConfig, *, connection: GoodMemConnection | None = None
) -> _E:
    """``kind.from_checkpoint(config)``, for a ``Crew``, ``Agent`` or ``Flow`` that uses GoodMem.

    A checkpoint holds no key. It comes from ``connection`` for objects that were given that
    server's address, and otherwise from the environment.
    """
    with (
        _first(knowledge_factory, lambda embedder, _: restored_files(embedder, connection)),
        # The options serve as a placeholder, until _repair replaces the whole memory.
        _first(memory_factory, in_storage_text),
    ):
        # CrewAI builds a Flow's subclass afresh, with its default memory in place of the saved one.
        saved = Flow.from_checkpoint(config).memory if issubclass(kind, Flow) else None
        restored = kind.from_checkpoint(config)
    if isinstance(restored, Flow) and saved_options(saved):
        restored.memory = saved
    holders: list[Any] = [restored]
    if isinstance(restored, Crew):
        holders += [*restored.agents, restored.manager_agent, *restored.tasks]
    for holder in holders:
        _repair(holder, connection)
    if isinstance(restored, Crew) and isinstance(restored.memory, GoodMemMemory):
        restored.create_crew_memory()  # type: ignore[operator]
    return restored


@contextmanager
def _first(slot: ModuleType, ours: Callable[..., object]) -> Iterator[None]:
    """Put a factory ahead of the one that is set. CrewAI has a setter but no getter."""
    theirs = slot._factory
    vars(slot)["_factory"] = lambda *args: ours(*args) or (theirs and theirs(*args))
    try:
        yield
    finally:
        vars(slot)["_factory"] = theirs


def _repair(holder: Any, connection: GoodMemConnection | None) -> None:
    """Replace the plain objects that CrewAI rebuilt, which could not be saved a second time."""
    storage = getattr(getattr(holder, "knowledge", None), "storage", None)
    if isinstance(storage, FilesStorage):
        holder.knowledge = GoodMemKnowledge._around(storage)
    elif isinstance(storage, dict):
        raise GoodMemError(
            "CrewAI does not save the storage of Knowledge(storage=...); use GoodMemKnowledge, or "
            "call from_checkpoint yourself and assign the knowledge again."
        )
    memory = getattr(holder, "memory", None)
    if options := saved_options(memory):
        holder.memory = GoodMemMemory._restored(memory, reconnected(options, connection))
    tools = getattr(holder, "tools", None) or []
    for index, tool in enumerate(tools):
        if connection and isinstance(tool, GoodMemTool):
            tools[index] = type(tool)(**reconnected(tool.model_dump(), connection))
