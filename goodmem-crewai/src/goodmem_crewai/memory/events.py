"""Emits the events that CrewAI's own memory does, for its console, traces and listeners."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from crewai.events.event_bus import crewai_event_bus
from crewai.events.types import memory_events as events
from crewai.memory.types import MemoryMatch

from ..connection import logged

_SOURCE = "unified_memory"


@contextmanager
def saving(memory: object, value: str, metadata: object, agent_role: str | None) -> Iterator[None]:
    shown = metadata if isinstance(metadata, dict) else None
    about: dict[str, Any] = {"value": value, "metadata": shown, "agent_role": agent_role}
    kinds = events.MemorySaveStartedEvent, events.MemorySaveCompletedEvent
    with logged("save to memory"):
        yield from _reported(memory, about, *kinds, events.MemorySaveFailedEvent, "save_time_ms")


@contextmanager
def recalling(memory: object, query: str, limit: int, results: list[MemoryMatch]) -> Iterator[None]:
    about = {"query": query, "limit": limit, "results": results}
    kinds = events.MemoryQueryStartedEvent, events.MemoryQueryCompletedEvent
    with logged("recall"):
        yield from _reported(memory, about, *kinds, events.MemoryQueryFailedEvent, "query_time_ms")


def _reported(
    memory: object, about: dict[str, Any], started: Any, completed: Any, failed: Any, clock: str
) -> Iterator[None]:
    about, start = {**about, "source_type": _SOURCE}, time.perf_counter()
    crewai_event_bus.emit(memory, started(**about))
    try:
        yield
    except Exception as error:
        crewai_event_bus.emit(memory, failed(**about, error=str(error)))
        raise
    elapsed = {clock: (time.perf_counter() - start) * 1000}
    crewai_event_bus.emit(memory, completed(**about, **elapsed))
