"""The options of ``GoodMemMemory``."""

from typing import Any

from crewai.memory.unified_memory import Memory

from .._core import ConnectionOptions, SearchOptions


class MemoryOptions(ConnectionOptions, SearchOptions, total=False):
    """The ``ConnectionOptions``, the ``SearchOptions``, and these.

    Attributes:
        metadata_filter: A mapping that every record holds, such as the tenant.
        root_scope: A path that bounds everything that this memory does.
        max_chars: The most that one recall adds to a prompt. The default is 4,000.
        allow_reset: Whether a memory with no filter and no root may delete all its records.
        indexing_timeout: Seconds that a save waits while nothing gets indexed.
        read_only: As in CrewAI, and so are ``default_importance`` and the weights.
    """

    metadata_filter: dict[str, Any] | None
    root_scope: str | None
    max_chars: int
    allow_reset: bool
    indexing_timeout: float
    read_only: bool
    default_importance: float
    semantic_weight: float
    recency_weight: float
    importance_weight: float
    recency_half_life_days: int


CREWAI_OPTIONS = frozenset(MemoryOptions.__annotations__.keys() & Memory.model_fields.keys())
# Relevance alone. With CrewAI's weights, last week's small talk outranks last year's answer.
DEFAULT_WEIGHTS = {"semantic_weight": 1.0, "recency_weight": 0.0, "importance_weight": 0.0}
