"""Reads the events of one search into hits and statuses."""

from collections.abc import Callable

from goodmem.models import ChunkReference, GoodMemStatus, Memory, RetrieveMemoryEvent

from .metadata import source_of, users_metadata
from .results import RetrievalHit, RetrievalOutcome, RetrievalStatus
from .scope import Scope

MALFORMED_STREAM = "MALFORMED_STREAM"
_INFORMATIONAL = ("FEATURE_DISABLED", "LLM_CAPABILITY_INFERRED")
# These two are reported during set-up, and the search still follows.
_SURVIVABLE = ("NOT_FOUND", "RERANKING_FAILED")


class Reading:
    """The events so far. Nothing is decided until ``outcome``: a status may come last."""

    def __init__(self, scope: Scope, redact: Callable[[str], str]) -> None:
        self._scope, self._redact = scope, redact
        self.memories: dict[str, Memory] = {}
        self._chunks: list[ChunkReference] = []
        self._statuses: list[GoodMemStatus] = []
        self._stages: dict[str, str] = {}
        self._ended: set[str] = set()
        self._reply: dict[str, object] | None = None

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
            self._reply = event.abstract_reply.model_dump()

    @property
    def empty(self) -> bool:
        return not (self._stages or self._statuses or self._chunks or self.memories)

    def complete(self, wants_reply: bool) -> bool:
        """Whether the stream reached an end that the server meant."""
        codes = {status.code for status in self._statuses}
        if not self._stages:
            return not codes.issubset(_INFORMATIONAL + _SURVIVABLE)
        if wants_reply and self._chunks and not self._reply:
            return self._ended >= self._stages.keys() and bool(codes - {"LLM_CAPABILITY_INFERRED"})
        return self._ended >= self._stages.keys()

    def outcome(self, k: int, breakage: str | None) -> RetrievalOutcome:
        statuses = [self._status(s) for s in self._statuses if s.code not in _INFORMATIONAL]
        if breakage:
            statuses.append(RetrievalStatus(MALFORMED_STREAM, breakage))
        reranked = "rerank" in self._stages.values() and not any(map(_reranker_failed, statuses))
        chunks = self._chunks
        if reranked:
            chunks = [c for c in chunks if self._stages.get(c.result_set_id) == "rerank"]
        hits: dict[str, RetrievalHit] = {}
        # A vector score is a negated inner product, so there the lowest is the best.
        for chunk in sorted(chunks, key=lambda c: c.relevance_score, reverse=reranked):
            memory = self.memories.get(chunk.chunk.memory_id)
            if chunk.chunk.chunk_id not in hits and not (memory and self._scope.hides(memory)):
                hits[chunk.chunk.chunk_id] = _hit(chunk, memory, reranked)
        return RetrievalOutcome(list(hits.values())[:k], statuses, reranked, self._reply)

    def _status(self, status: GoodMemStatus) -> RetrievalStatus:
        details = {name: self._redact(value) for name, value in (status.details or {}).items()}
        return RetrievalStatus(status.code or "UNKNOWN", self._redact(status.message), details)


def _reranker_failed(status: RetrievalStatus) -> bool:
    return status.code == "RERANKING_FAILED" or (
        status.code == "NOT_FOUND" and "reranker_id" in status.details
    )


def _hit(found: ChunkReference, memory: Memory | None, reranked: bool) -> RetrievalHit:
    stored = memory.metadata if memory else None
    return RetrievalHit(
        # The server pads chunks with line breaks.
        text=found.chunk.chunk_text.strip("\r\n"),
        score=found.relevance_score if reranked else 0.0 - found.relevance_score,
        raw_score=found.relevance_score,
        score_kind="reranker" if reranked else "vector",
        chunk_id=found.chunk.chunk_id,
        memory_id=found.chunk.memory_id,
        space_id=memory.space_id if memory else None,
        source=source_of(stored),
        metadata=users_metadata(stored),
    )
