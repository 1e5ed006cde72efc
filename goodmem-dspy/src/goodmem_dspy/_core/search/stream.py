"""Reads the events of one search into hits and statuses."""

from collections.abc import Callable, Mapping

from goodmem.models import ChunkReference, GoodMemStatus, Memory, RetrieveMemoryEvent

from ..inputs.metadata import creation_time, source_of, users_metadata
from ..inputs.scope import Scope
from .results import RetrievalHit, RetrievalOutcome, RetrievalStatus

MALFORMED_STREAM = "MALFORMED_STREAM"
_INFORMATIONAL = ("FEATURE_DISABLED", "LLM_CAPABILITY_INFERRED")
# These two are reported during set-up, and the search still follows.
_SURVIVABLE = ("NOT_FOUND", "RERANKING_FAILED")


class SearchReply:
    """The events so far. Nothing is decided until ``outcome``: a status may come last.

    Attributes:
        memories: The definition of each hit's memory, by id.
        foreign: How many hits the server's filter let through that are not in the scope.
    """

    def __init__(
        self, scopes: Mapping[str, Scope], redact: Callable[[str], str], needs_memories: bool
    ) -> None:
        self._scopes, self._redact = scopes, redact
        self._needs_memories = needs_memories or any(s.has_mapping for s in scopes.values())
        self.memories: dict[str, Memory] = {}
        self.foreign = 0
        self._chunks: list[ChunkReference] = []
        self._statuses: list[GoodMemStatus] = []
        self._stages: dict[str, str] = {}
        self._ended: set[str] = set()
        self._answer: dict[str, object] | None = None

    def add(self, event: RetrieveMemoryEvent) -> None:
        if (item := event.retrieved_item) and item.chunk:
            self._chunks.append(item.chunk)
        elif memory := event.memory_definition or (item and item.memory):
            self.memories[memory.memory_id] = memory
        elif boundary := event.result_set_boundary:
            if boundary.kind == "BEGIN":
                self._stages[boundary.result_set_id] = boundary.stage_name
            elif boundary.kind == "END":
                self._ended.add(boundary.result_set_id)
        elif event.status:
            self._statuses.append(event.status)
        elif event.abstract_reply:
            self._answer = event.abstract_reply.model_dump()

    @property
    def empty(self) -> bool:
        return not (self._stages or self._statuses or self._chunks or self.memories)

    @property
    def has_all_hits(self) -> bool:
        """Whether the hits reached an end that the server meant."""
        if not self._stages:
            return any(s.code not in _INFORMATIONAL + _SURVIVABLE for s in self._statuses)
        return self._ended >= self._stages.keys()

    @property
    def lacks_answer(self) -> bool:
        """Whether an LLM that was asked has neither answered nor been reported as failed."""
        reported = any(status.code != "LLM_CAPABILITY_INFERRED" for status in self._statuses)
        return bool(self._chunks) and not self._answer and not reported

    def outcome(self, breakage: str | None) -> RetrievalOutcome:
        statuses = [self._status(s) for s in self._statuses if s.code not in _INFORMATIONAL]
        if breakage:
            statuses.append(RetrievalStatus(MALFORMED_STREAM, breakage))
        reranked = "rerank" in self._stages.values() and not any(map(_reranker_failed, statuses))
        chunks = self._chunks
        if reranked:
            chunks = [c for c in chunks if self._stages.get(c.result_set_id) == "rerank"]
        hits: dict[str, RetrievalHit] = {}
        unchecked = 0
        # A vector score is a negated inner product, so there the lowest is the best.
        for chunk in sorted(chunks, key=lambda c: c.relevance_score, reverse=reranked):
            memory = self.memories.get(chunk.chunk.memory_id)
            if memory is None and self._needs_memories:
                unchecked += 1
            elif memory and not self._in_scope(memory):
                self.foreign += 1
            elif chunk.chunk.chunk_id not in hits:
                hits[chunk.chunk.chunk_id] = _hit(chunk, memory, reranked)
        if unchecked:
            why = f"{unchecked} hits came without their metadata, and were left out unchecked."
            statuses.append(RetrievalStatus("MEMORY_LOAD_FAILED", why))
        return RetrievalOutcome(list(hits.values()), statuses, reranked, self._answer)

    def _in_scope(self, memory: Memory) -> bool:
        scope = self._scopes.get(memory.space_id) or next(iter(self._scopes.values()))
        return scope.matches(memory.metadata)

    def _status(self, status: GoodMemStatus) -> RetrievalStatus:
        details = {name: self._redact(value) for name, value in (status.details or {}).items()}
        return RetrievalStatus(status.code or "UNKNOWN", self._redact(status.message), details)


def _reranker_failed(status: RetrievalStatus) -> bool:
    return status.code == "RERANKING_FAILED" or (
        status.code == "NOT_FOUND" and "reranker_id" in status.details
    )


def _hit(found: ChunkReference, memory: Memory | None, reranked: bool) -> RetrievalHit:
    chunk, stored = found.chunk, memory.metadata if memory else None
    start, end = chunk.start_offset, chunk.end_offset
    page = _page(chunk.metadata, "source_page_start_index")
    return RetrievalHit(
        # The server pads chunks with line breaks.
        text=chunk.chunk_text.strip("\r\n"),
        score=found.relevance_score if reranked else 0.0 - found.relevance_score,
        raw_score=found.relevance_score,
        score_kind="reranker" if reranked else "vector",
        chunk_id=chunk.chunk_id,
        memory_id=chunk.memory_id,
        space_id=memory.space_id if memory else None,
        source=source_of(stored),
        metadata=users_metadata(stored),
        page=page,
        last_page=_page(chunk.metadata, "source_page_end_index") or page,
        chunk_index=chunk.chunk_sequence_number,
        created_at=creation_time(stored, (memory or chunk).created_at),
        span=None if start is None or end is None else (start, end),
    )


def _page(metadata: Mapping[str, object] | None, key: str) -> int | None:
    index = metadata.get(key) if metadata else None
    return int(index) + 1 if isinstance(index, int | float) else None
