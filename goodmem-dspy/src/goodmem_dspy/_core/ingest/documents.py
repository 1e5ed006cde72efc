"""Texts made ready to write: checked, stamped with their scope and given their id."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, cast

from ..errors import GoodMemInputError
from ..inputs.checks import checked_text, is_collection
from ..inputs.ids import derived_id
from ..inputs.metadata import checked_metadata
from ..inputs.scope import Scope

Documents = Iterable[Any]
"""Texts, ``(text, metadata)`` pairs, records with a text field, or LangChain-style documents."""

_TEXT_FIELDS = ("text", "content", "page_content", "long_text")
# Roughly what an item's field names and ids add to a request.
_ENVELOPE = 200


class Document(NamedTuple):
    """One memory to write. A ``Path`` as content is streamed; ``label`` names it in errors.

    ``size`` is what it adds to a batch. ``stat`` is a streamed file's, from before its hash.
    ``finish_upload`` ends an upload of it that has begun, and says whether that stored it.
    """

    memory_id: str
    label: str
    content: str | bytes | Path
    content_type: str
    metadata: dict[str, Any]
    size: int
    stat: os.stat_result | None
    finish_upload: Callable[["Document"], bool] | None = None


def make_document(
    scope: Scope,
    content: str | bytes | Path,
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
    stored = {**(notes or {}), **stamped}
    size = _ENVELOPE + len(repr(stored))
    if not isinstance(content, Path):
        data = content.encode() if isinstance(content, str) else content
        digest = hashlib.sha256(data).hexdigest()
        size += len(data) if isinstance(content, str) else len(data) * 4 // 3
    memory_id = derived_id(scope.first_space, digest, stamped)
    return Document(memory_id, label, content, content_type, stored, size, stat)


def text_document(scope: Scope, text: object, metadata: object = None) -> Document:
    checked = checked_text(text, "The text")
    return make_document(scope, checked, checked_metadata(metadata), "the text")


def text_documents(
    scope: Scope, items: object, metadata: object = None, notes: Mapping[str, Any] | None = None
) -> Iterable[Document]:
    """A list is checked whole, before anything is sent, and an iterator as it is read."""
    if isinstance(items, str) or hasattr(items, "page_content") or _is_pair(items):
        items = [items]
    if not is_collection(items):
        table = hasattr(items, "columns")
        raise GoodMemInputError(
            'documents is a table; pass its rows, as df.to_dict("records").'
            if table
            else f"documents must be a list or an iterator, not {type(items).__name__}; for one "
            "document, pass [document]."
        )
    scope.require_mapping("Writing")
    documents = _documents(scope, items, checked_metadata(metadata), notes)
    return list(documents) if isinstance(items, list | tuple) else documents


def _documents(
    scope: Scope, items: Iterable[object], shared: dict[str, Any], notes: Mapping[str, Any] | None
) -> Iterator[Document]:
    for index, item in enumerate(items):
        label = f"documents[{index}]"
        try:
            text, own = _text_and_metadata(item)
            metadata = shared | checked_metadata(own)
        except GoodMemInputError as error:
            raise GoodMemInputError(f"{label}: {error}") from None
        yield make_document(scope, checked_text(text, label), metadata, label, notes=notes)


def _is_pair(items: object) -> bool:
    shape = (str, Mapping)
    return isinstance(items, tuple) and len(items) == 2 and all(map(isinstance, items, shape))


def _text_and_metadata(item: Any) -> tuple[object, object]:
    if isinstance(item, str):
        return item, None
    if isinstance(item, os.PathLike):
        raise GoodMemInputError("A path is not a document; store files with sync.")
    if hasattr(item, "keys"):  # A dict, a dspy.Example or a table's row
        return _split_record(dict(item.items()))
    if isinstance(item, tuple | list) and len(item) == 2:
        return item[0], item[1]
    for name in _TEXT_FIELDS:
        if hasattr(item, name) and hasattr(item, "metadata"):
            identifier = getattr(item, "id", None)
            own = {} if identifier is None else {"id": identifier}
            return getattr(item, name), own | dict(item.metadata or {})
    raise GoodMemInputError(
        f"A document must be text, a (text, metadata) pair or a record, not {type(item).__name__}; "
        "convert each, as in [(item.body, {'id': item.id}) for item in items]."
    )


def _split_record(record: dict[Any, Any]) -> tuple[object, object]:
    """The one text field is the text. The other fields are metadata, less the empty cells."""
    named = [name for name in _TEXT_FIELDS if name in record]
    if len(named) != 1:
        texts = [name for name, value in record.items() if isinstance(value, str)]
        longest = max(texts, key=lambda name: len(record[name]), default="text")
        raise GoodMemInputError(
            f"A record needs exactly one of the fields {', '.join(_TEXT_FIELDS)}. To name its "
            f"text, pass [(row[{longest!r}], {{k: v for k, v in row.items() if k != {longest!r}}}) "
            "for row in rows]."
        )
    text = record.pop(named[0])
    if isinstance(record.get("metadata"), Mapping):
        record |= cast(Mapping[Any, Any], record.pop("metadata"))
    return text, {name: value for name, value in record.items() if not _is_empty_cell(value)}


def _is_empty_cell(value: object) -> bool:
    nan = isinstance(value, float) and value != value
    return nan or type(value).__name__ in ("NAType", "NaTType")
