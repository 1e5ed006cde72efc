"""Manages spaces. One outside the scope is answered as if it did not exist."""

import re
import uuid
from collections.abc import Iterator, Mapping
from typing import Any

from goodmem.models import ChunkingConfiguration, Space, SpaceEmbedderConfig, UpdateSpaceRequest

from . import changes
from .checks import checked_text, encodable
from .connection import Connection
from .deleting import deleted
from .errors import GoodMemError, GoodMemInputError, not_found
from .ids import checked_id
from .listing import Listing, paged
from .scope import Scope
from .threads import each

_MAX_PAGE = 1000


def get_space(connection: Connection, scope: Scope, space_id: object) -> dict[str, Any]:
    checked = scope.space(space_id)
    if space := _find(connection, checked):
        return _described(space) | {"labels": space.labels}
    raise not_found("space", checked)


def list_spaces(connection: Connection, scope: Scope, limit: int) -> Listing:
    if scope.space_ids:
        spaces: Iterator[Space] = filter(
            None, each(lambda i: _find(connection, i), scope.space_ids)
        )
    else:
        spaces = _search(connection, None, min(limit + 1, _MAX_PAGE))
    return Listing.of(map(_described, spaces), limit)


def create_space(
    connection: Connection,
    name: object,
    embedder_id: object,
    chunking: ChunkingConfiguration | None = None,
) -> dict[str, Any]:
    """Create a space; a name that is taken is a conflict."""
    text, embedder = checked_text(name, "name"), checked_id(embedder_id, "embedder_id")
    # With an id of our own, a retry after a lost reply can tell its space from someone else's.
    space_id = str(uuid.uuid4())
    options: dict[str, Any] = {"default_chunking_config": chunking} if chunking else {}
    embedders = [SpaceEmbedderConfig(embedderId=embedder)]
    try:
        space_id = connection.call(
            lambda sdk: sdk.spaces.create(
                name=text, space_embedders=embedders, space_id=space_id, **options
            )
        ).space_id
    except GoodMemError as error:
        if error.code != "conflict" or not _find(connection, space_id):
            raise
    return {"space_id": space_id, "name": text, "embedder_id": embedder}


def ensure_space(
    connection: Connection, scope: Scope, name: object, embedder_id: object
) -> dict[str, Any]:
    """Create a space, or reuse the scope's space of that name if it has the same embedder."""
    text, embedder = checked_text(name, "name"), checked_id(embedder_id, "embedder_id")
    if existing := _reusable(connection, scope, text, embedder):
        return existing
    try:
        return create_space(connection, text, embedder) | {"reused": False}
    except GoodMemError as error:
        # Another process may have created it since we looked.
        if error.code == "conflict" and (existing := _reusable(connection, scope, text, embedder)):
            return existing
        raise


def update_space(
    connection: Connection,
    scope: Scope,
    space_id: object,
    name: object = None,
    merge_labels: object = None,
    replace_labels: object = None,
) -> dict[str, Any]:
    checked = _whole_space(scope, space_id, "change")
    given = {"merge_labels": merge_labels, "replace_labels": replace_labels}
    fields: dict[str, Any] = {k: _labels(v) for k, v in given.items() if v is not None}
    if len(fields) > 1:
        raise GoodMemInputError("Give merge_labels or replace_labels, not both.")
    if name is not None:
        fields["name"] = checked_text(name, "name")
    if not fields:
        raise GoodMemInputError("There is nothing to change; give a name or labels.")
    request = UpdateSpaceRequest(**fields)
    space = connection.call(lambda sdk: sdk.spaces.update(id=checked, request=request))
    return _described(space) | {"labels": space.labels}


def delete_space(connection: Connection, scope: Scope, space_id: object) -> str:
    checked = _whole_space(scope, space_id, "delete")
    with changes.changing(checked):
        if not deleted(
            connection,
            lambda sdk: sdk.spaces.delete(id=checked),
            lambda sdk: sdk.spaces.get(id=checked),
        ):
            raise not_found("space", checked)
    return checked


def _whole_space(scope: Scope, space_id: object, verb: str) -> str:
    checked = scope.space(space_id)
    if scope.expression:
        raise GoodMemError(
            f"A filtered scope may not {verb} a space, which others share; ask its owner.",
            code="forbidden",
        )
    return checked


def _find(connection: Connection, space_id: str) -> Space | None:
    try:
        return connection.call(lambda sdk: sdk.spaces.get(id=space_id))
    except GoodMemError as error:
        if error.code == "not_found":
            return None
        raise


def _search(connection: Connection, glob: str | None, page_size: int) -> Iterator[Space]:
    return paged(
        connection,
        lambda sdk, token: sdk.spaces.list(name_filter=glob, page_size=page_size, next_token=token),
    )


def _reusable(
    connection: Connection, scope: Scope, name: str, embedder: str
) -> dict[str, Any] | None:
    # Only * is known to be a wildcard, so it stands in for whatever else might be one.
    candidates = _search(connection, re.sub(r"[?\[\]{}\\%]", "*", name), _MAX_PAGE)
    named = [_described(s) for s in candidates if s.name == name and scope.reaches(s.space_id)]
    if not named:
        return None
    if len(named) > 1:
        raise GoodMemError(
            f"Several owners have a space named {name!r}; use the id of yours.", code="conflict"
        )
    if named[0]["embedder_ids"] != [embedder]:
        raise GoodMemError(
            f"The space {name!r} exists with the embedder {', '.join(named[0]['embedder_ids'])}, "
            f"not {embedder}; use that embedder or another name.",
            code="conflict",
        )
    return {"space_id": named[0]["space_id"], "name": name, "embedder_id": embedder, "reused": True}


def _labels(labels: object) -> dict[str, str]:
    if isinstance(labels, Mapping) and all(isinstance(x, str) for x in (*labels, *labels.values())):
        return {encodable(k, "A label"): encodable(v, "A label") for k, v in labels.items()}
    raise GoodMemInputError("Labels must be a mapping (a JSON object) of text to text.")


def _described(space: Space) -> dict[str, Any]:
    embedder_ids = [embedder.embedder_id for embedder in space.space_embedders or []]
    return {"space_id": space.space_id, "name": space.name, "embedder_ids": embedder_ids}
