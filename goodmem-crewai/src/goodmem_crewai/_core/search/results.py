"""What a search returns."""

import datetime
from dataclasses import dataclass, field
from typing import Any, Literal

from ..errors import GoodMemError, brief

ScoreKind = Literal["vector", "reranker", "fused"]


def citation(source: str | None, page: int | None, last_page: int | None) -> str:
    """Such as ``terms.pdf, p. 3``. It is empty if nothing is known."""
    pages = f"p. {page}" if last_page in (page, None) else f"pp. {page}-{last_page}"
    return ", ".join(filter(None, (source and brief(source, 300), pages if page else None)))


@dataclass
class RetrievalHit:
    """A passage.

    Attributes:
        score: Higher is better.
        raw_score: What the server sent.
        page: The first page of a PDF that it is on, from 1. None without pages.
        last_page: The last such page.
        chunk_index: Its place among the passages of its memory, from 0.
        created_at: When its memory was written, in UTC.
        span: The server's offsets of its start and end in the memory's text.
    """

    text: str
    score: float
    raw_score: float
    score_kind: ScoreKind
    chunk_id: str
    memory_id: str
    space_id: str | None
    source: str | None
    metadata: dict[str, Any]
    page: int | None = None
    last_page: int | None = None
    chunk_index: int = 0
    created_at: datetime.datetime | None = None
    span: tuple[int, int] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class RetrievalStatus:
    """A problem that the server reported, or that its reply showed."""

    code: str
    message: str
    details: dict[str, str] = field(default_factory=dict)

    def as_dict(self) -> dict[str, Any]:
        """``{code, message, details}``."""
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

    @property
    def reasons(self) -> str:
        """What went wrong, in one line."""
        return "; ".join(f"{status.code}: {brief(status.message)}" for status in self.statuses)

    def raise_if_failed(self) -> None:
        """Raise if the search failed and found nothing, which must not be taken for a miss."""
        if self.partial and not self.hits:
            raise GoodMemError(f"The search failed: {self.reasons}", code="partial")
