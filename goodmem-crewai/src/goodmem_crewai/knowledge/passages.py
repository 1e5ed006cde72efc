"""Chooses the passages that fit a prompt, and writes them out with their sources."""

from collections.abc import Iterable, Sequence

from .._core import RetrievalHit, citation
from ..neighbours import lifted

# Without the server's offsets, a shorter match may be chance, and cutting it would lose text.
_SURE_OVERLAP = 16
# What a passage takes of the score of one that is so many passages away.
_SHARE_AT_DISTANCE = {1: 0.6, 2: 0.3, 3: 0.15}


def favour_neighbours(hits: Sequence[RetrievalHit]) -> list[RetrievalHit]:
    """Score and order fused hits again, so that those near a good match in its text rise."""
    places = {(hit.memory_id, hit.chunk_index): place for place, hit in enumerate(hits)}
    neighbours = (
        (place, places[memory_id, index + distance], share)
        for (memory_id, index), place in places.items()
        for distance, share in _SHARE_AT_DISTANCE.items()
        if (memory_id, index + distance) in places
    )
    for hit, score in zip(hits, lifted([hit.score for hit in hits], neighbours), strict=True):
        hit.score = score
    return sorted(hits, key=lambda hit: -hit.score)


def fill_budget(
    hits: Iterable[RetrievalHit], limit: int, max_chars: int
) -> list[tuple[RetrievalHit, str]]:
    """For up to ``limit`` sources, the best hit and the text of all that were taken from it."""
    taken: dict[str, list[RetrievalHit]] = {}
    texts: dict[str, str] = {}
    seen: set[str] = set()
    for hit in hits:
        source = hit.source or hit.memory_id
        if hit.text in seen or (source not in taken and len(taken) == limit):
            continue
        chosen = [*taken.get(source, ()), hit]
        text = _in_reading_order(chosen)
        # CrewAI puts a line break between results.
        others = sum(len(other) + 1 for name, other in texts.items() if name != source)
        if others + len(text) > max_chars:
            if not taken:
                return [(hit, text[: max_chars - 1] + "…")]
            continue
        taken[source], texts[source] = chosen, text
        seen.add(hit.text)
    return [(chosen[0], texts[source]) for source, chosen in taken.items()]


def _in_reading_order(hits: list[RetrievalHit]) -> str:
    """Neighbours run on without their overlap. After a gap or on a new page, the label repeats."""
    parts: list[str] = []
    last = None
    for hit in sorted(hits, key=lambda h: (str(h.created_at), h.memory_id, h.chunk_index)):
        text, label = hit.text, _label(hit)
        if last and (last.memory_id, last.chunk_index + 1) == (hit.memory_id, hit.chunk_index):
            overlap = _overlap(last, hit)
            text = text.strip()[overlap:] if overlap else f"\n{text}"
            if label == _label(last):
                parts[-1] = parts[-1].rstrip() + text
            else:
                parts.append(label + text.lstrip())
        else:
            parts.append(label + text)
        last = hit
    return "\n".join(parts)


def _label(hit: RetrievalHit) -> str:
    # A note that starts with "[policy.md]" must not pass for that file.
    unnamed = "no source" if hit.text.lstrip().startswith("[") else ""
    cited = citation(hit.source, hit.page, hit.last_page) or unnamed
    return cited and f"[{cited}] "


def _overlap(first: RetrievalHit, second: RetrievalHit) -> int:
    """How many characters at the start of the second repeat the end of the first."""
    before, after = first.text.strip(), second.text.strip()
    most, least = min(len(before), len(after)), _SURE_OVERLAP
    if first.span and second.span:
        most, least = min(most, first.span[1] - second.span[0]), 1
    return next((size for size in range(most, least - 1, -1) if before.endswith(after[:size])), 0)
