"""Texts made ready to write: checked, stamped with their scope and given their id."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .checks import checked_text, is_collection
from .errors import GoodMemInputError
from .ids import derived_id
from .metadata import checked_metadata
from .scope import Scope

Documents = Iterable[str | tuple[str, Mapping[str, Any]]]

# Roughly what an item's field names and ids add to a request.
_ENVELOPE = 200


@dataclass(frozen=True, slots=True)
class Document:
    """One memory to write. A ``Path`` as content is streamed; ``label`` names it in errors.

    ``size`` is what it adds to a batch. ``stat`` is a streamed file's, from before its hash.
    """

    memory_id: str
    label: str
    content: str | Path
    content_type: str
    metadata: dict[str, Any]
    size: int
    stat: os.stat_result | None


def document(
    scope: Scope,
    content: str | Path,
    metadata: Mapping[str, Any],
    label: str,
    content_type: str = "text/plain",
    digest: str = "",
    stat: os.stat_result | None = None,
    notes: Mapping[str, Any] | None = None,
) -> Document:
    """A document whose id follows from its space, content and (already checked) metadata.

    A ``Path`` comes with its SHA-256 ``digest`` and ``stat``. ``notes`` are stored beside the
    metadata, but are no part of the id.
    """
    stamped = scope.stamped(metadata)
    size = _ENVELOPE + len(repr(stamped))
    if isinstance(content, str):
        data = content.encode()
        digest, size = hashlib.sha256(data).hexdigest(), size + len(data)
    memory_id = derived_id(scope.home, digest, stamped)
    stored = {**stamped, **(notes or {})}
    return Document(memory_id, label, content, content_type, stored, size, stat)


def text_document(scope: Scope, text: object, metadata: object = None) -> Document:
    return document(scope, checked_text(text, "The text"), checked_metadata(metadata), "the text")


def text_documents(scope: Scope, items: object, metadata: object = None) -> Iterable[Document]:
    """Strings or ``(text, metadata)`` pairs. A list is checked whole, an iterator as read."""
    if isinstance(items, str):
        items = [items]
    if not is_collection(items):
        raise GoodMemInputError(
            "documents must be strings or (text, metadata) pairs, in a list or a column."
        )
    scope.require_mapping("Writing")
    documents = _documents(scope, items, checked_metadata(metadata))
    return list(documents) if isinstance(items, list | tuple) else documents


def _documents(scope: Scope, items: Iterable[object], shared: dict[str, Any]) -> Iterator[Document]:
    for index, item in enumerate(items):
        label = f"documents[{index}]"
        text, own = item if isinstance(item, tuple | list) and len(item) == 2 else (item, None)
        try:
            metadata = shared | checked_metadata(own)
        except GoodMemInputError as error:
            raise GoodMemInputError(f"{label}: {error}") from None
        yield document(scope, checked_text(text, label), metadata, label)
