"""What a search returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

ScoreKind = Literal["vector", "reranker"]


@dataclass(slots=True)
class RetrievalHit:
    """A passage. ``score`` is higher-is-better; ``raw_score`` is what the server sent."""

    text: str
    score: float
    raw_score: float
    score_kind: ScoreKind
    chunk_id: str
    memory_id: str
    space_id: str | None
    source: str | None
    metadata: dict[str, Any]


@dataclass(frozen=True)
class RetrievalStatus:
    """A problem that the server reported, or that its reply showed."""

    code: str
    message: str
    details: dict[str, str] = field(default_factory=dict)

    def as_dict(self) -> dict[str, Any]:
        return {"code": self.code, "message": self.message, "details": dict(self.details)}


@dataclass(frozen=True)
class RetrievalOutcome:
    """The hits, best first, and whatever went wrong while finding them.

    ``abstract_reply`` is an LLM's answer: ``{text, relevance_score, result_set_id}``.
    """

    hits: list[RetrievalHit] = field(default_factory=list)
    statuses: list[RetrievalStatus] = field(default_factory=list)
    reranked: bool = False
    abstract_reply: dict[str, Any] | None = None

    @property
    def partial(self) -> bool:
        """Whether part of the search failed, so that hits may be missing or less well ranked."""
        return bool(self.statuses)
