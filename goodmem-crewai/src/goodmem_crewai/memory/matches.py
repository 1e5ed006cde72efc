"""A recalled record as it reaches a prompt: dated, and no longer than its share."""

from crewai.memory.types import MemoryMatch
from pydantic import PrivateAttr

from .._core import fair_share
from .ranking import Candidate


class DatedMatch(MemoryMatch):
    """A match whose ``record`` is whole. CrewAI puts its ``format()`` in the prompt."""

    _shown: str = PrivateAttr(default="")

    def format(self) -> str:
        """The date, in UTC, and the text."""
        return self._shown or super().format()


def as_matches(chosen: list[Candidate], gaps: list[str], max_chars: int) -> list[MemoryMatch]:
    lines = [_lines(candidate, candidate.text) for candidate in chosen]
    # CrewAI puts a line break between them.
    room = fair_share([len(text) + 1 for text in lines], max_chars) - 1
    matches: list[MemoryMatch] = []
    for candidate, text in zip(chosen, lines, strict=True):
        match = DatedMatch(
            record=candidate.record,
            score=candidate.score,
            match_reasons=candidate.reasons,
            evidence_gaps=gaps,
        )
        match._shown = text if len(text) <= room else _excerpt(candidate, room)
        matches.append(match)
    return matches


def _lines(candidate: Candidate, text: str) -> str:
    record = candidate.record
    details = {"categories": ", ".join(record.categories) or None, **record.metadata}
    lines = [f"- [{record.last_accessed.isoformat(timespec='minutes')}Z] {text}"]
    lines += [f"  {name}: {value}" for name, value in details.items() if value is not None]
    return "\n".join(lines)


def _excerpt(candidate: Candidate, room: int) -> str:
    """Its start, or a later part if that is needed to show the passage that the server found."""
    best = candidate.passages[0].strip() if candidate.passages else ""
    end = max(candidate.text.find(best), 0) + len(best)
    surplus = min(len(_lines(candidate, f"…{candidate.text[:end]}…")) - room, end - len(best))
    text = _lines(candidate, f"…{candidate.text[surplus:]}" if surplus > 0 else candidate.text)
    return text if len(text) <= room else text[: max(room - 1, 0)] + "…"
