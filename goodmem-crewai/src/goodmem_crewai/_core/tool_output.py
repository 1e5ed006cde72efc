"""What a model reads: small, and saying so where it was cut."""

import json
from collections.abc import Mapping
from typing import Any

from .errors import brief
from .search.results import RetrievalHit, RetrievalOutcome
from .transport.paging import Listing

MAX_CHARS = 20_000
MAX_TOP_K = 20

_MAX_METADATA = 2_000
_MAX_LISTED_CONTENT = 2_000
_MAX_STATUSES = 5


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def search_output(outcome: RetrievalOutcome, text_key: str) -> dict[str, Any]:
    room = fair_share([len(hit.text) for hit in outcome.hits], MAX_CHARS)
    metadata_room = min(_MAX_METADATA, MAX_CHARS // 2 // max(len(outcome.hits), 1))
    output: dict[str, Any] = {
        "results": [
            _fitted(
                {
                    text_key: hit.text,
                    "source": hit.source,
                    **_pages(hit),
                    "memory_id": hit.memory_id,
                    "score": round(hit.score, 3),
                    "score_kind": hit.score_kind,
                    "metadata": hit.metadata,
                },
                text_key,
                room,
                metadata_room,
            )
            for hit in outcome.hits
        ],
        "total_results": len(outcome.hits),
        "partial": outcome.partial,
        "statuses": [
            status.as_dict() | {"message": brief(status.message)}
            for status in outcome.statuses[:_MAX_STATUSES]
        ],
    }
    if outcome.abstract_reply:
        output["abstract_reply"] = outcome.abstract_reply
    return output


def memory_output(memory: Mapping[str, Any], room: int = MAX_CHARS) -> dict[str, Any]:
    output = dict(memory)
    if output.pop("content_encoding", None) == "base64":
        output["content"] = "[Not text. Search to read its passages.]"
    return _fitted(output, "content", room, _MAX_METADATA)


def listing_output(name: str, listing: Listing) -> dict[str, Any]:
    shown: list[dict[str, Any]] = []
    room = MAX_CHARS
    for item in listing:
        output = memory_output(item, _MAX_LISTED_CONTENT)
        room -= len(as_json(output)) + 1
        if room < 0:
            break
        shown.append(output)
    truncated = listing.truncated or len(shown) < len(listing)
    return {name: shown, "returned": len(shown), "truncated": truncated}


def _pages(hit: RetrievalHit) -> dict[str, int | None]:
    pages = {"page": hit.page} if hit.page else {}
    return pages | ({"last_page": hit.last_page} if hit.last_page != hit.page else {})


def _fitted(output: dict[str, Any], text_key: str, room: int, metadata_room: int) -> dict[str, Any]:
    if len(text := output.get(text_key, "")) > room:
        output[text_key] = f"{text[:room]}… [cut: {room:,} of {len(text):,} characters shown]"
        output["truncated"] = True
    if output.get("source"):
        output["source"] = brief(output["source"], 300)
    if len(as_json(metadata := output.get("metadata", {}))) > metadata_room:
        output["metadata"], output["truncated"] = {}, True
        for key, value in metadata.items():
            if (size := len(as_json({key: value}))) <= metadata_room:
                output["metadata"][key] = value
                metadata_room -= size
    return output


def fair_share(lengths: list[int], total: int) -> int:
    """The longest that a text may be for all to fit, short ones staying whole."""
    room = total
    for index, length in enumerate(sorted(lengths)):
        if length > (share := room // (len(lengths) - index)):
            return share
        room -= length
    return total
