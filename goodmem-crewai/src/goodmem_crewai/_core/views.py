"""What a model reads: small, and saying so where it was cut."""

import json
from collections.abc import Mapping
from typing import Any

from .errors import brief
from .listing import Listing
from .results import RetrievalOutcome

MAX_CHARS = 20_000
MAX_TOP_K = 20

_MAX_METADATA = 2_000
_MAX_LISTED_CONTENT = 2_000
_MAX_STATUSES = 5


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def search_view(outcome: RetrievalOutcome, text_key: str) -> dict[str, Any]:
    room = _fair_share([len(hit.text) for hit in outcome.hits])
    metadata_room = min(_MAX_METADATA, MAX_CHARS // 2 // max(len(outcome.hits), 1))
    view: dict[str, Any] = {
        "results": [
            _fitted(
                {
                    text_key: hit.text,
                    "source": hit.source,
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
        "partial": outcome.partial,
        "statuses": [
            status.as_dict() | {"message": brief(status.message)}
            for status in outcome.statuses[:_MAX_STATUSES]
        ],
    }
    if outcome.abstract_reply:
        view["abstract_reply"] = outcome.abstract_reply
    return view


def memory_view(memory: Mapping[str, Any], room: int = MAX_CHARS) -> dict[str, Any]:
    view = dict(memory)
    if view.pop("content_encoding", None) == "base64":
        view["content"] = "[Not text. Search to read its passages.]"
    return _fitted(view, "content", room, _MAX_METADATA)


def listing_view(name: str, listing: Listing) -> dict[str, Any]:
    shown: list[dict[str, Any]] = []
    room = MAX_CHARS
    for item in listing:
        view = memory_view(item, _MAX_LISTED_CONTENT)
        room -= len(as_json(view)) + 1
        if room < 0:
            break
        shown.append(view)
    return {name: shown, "truncated": listing.truncated or len(shown) < len(listing)}


def _fitted(view: dict[str, Any], text_key: str, room: int, metadata_room: int) -> dict[str, Any]:
    if len(text := view.get(text_key, "")) > room:
        view[text_key] = f"{text[:room]}… [cut: {room:,} of {len(text):,} characters shown]"
        view["truncated"] = True
    if view.get("source"):
        view["source"] = brief(view["source"], 300)
    if len(as_json(metadata := view.get("metadata", {}))) > metadata_room:
        view["metadata"], view["truncated"] = {}, True
        for key, value in metadata.items():
            if (size := len(as_json({key: value}))) <= metadata_room:
                view["metadata"][key] = value
                metadata_room -= size
    return view


def _fair_share(lengths: list[int]) -> int:
    """The longest that a text may be for all to fit, short ones staying whole."""
    room = MAX_CHARS
    for index, length in enumerate(sorted(lengths)):
        if length > (share := room // (len(lengths) - index)):
            return share
        room -= length
    return MAX_CHARS
