"""Manages spaces. One outside the scope is answered as if it did not exist."""

import uuid
from collections.abc import Iterator, Mapping
from typing import Any

from goodmem.models import ChunkingConfiguration, Space, SpaceEmbedderConfig, UpdateSpaceRequest

from ..errors import GoodMemError, GoodMemInputError, not_found
from ..inputs.checks import checked_text, encodable
from ..inputs.scope import Scope
from ..transport.connection import Connection
from ..transport.paging import Listing, paged
from ..transport.threads import parallel_map
from . import changes
from .deleting import delete_if_there

_MAX_PAGE = 1000


def get_space(connection: Connection, scope: Scope, space_id: object) -> dict[str, Any]:
    checked = scope.checked_space(space_id)
    if space := _find(connection, checked):
        return _describe(space) | {"labels": space.labels}
    raise not_found("space", checked)


def list_spaces(connection: Connection, scope: Scope, limit: int | None) -> Listing:
    spaces: Iterator[Space]
    if scope.space_ids:
        spaces = filter(None, parallel_map(lambda i: _find(connection, i), scope.space_ids))
    else:
        spaces = iter_spaces(connection, None, limit and limit + 1)
    return Listing.of(map(_describe, spaces), limit)


def iter_spaces(
    connection: Connection, glob: str | None, page_size: int | None = None
) -> Iterator[Space]:
    size = min(page_size or _MAX_PAGE, _MAX_PAGE)
    return paged(
        connection,
        lambda sdk, token: sdk.spaces.list(name_filter=glob, page_size=size, next_token=token),
    )


def create_space(
    connection: Connection,
    name: object,
    embedders: Mapping[str, float | None],
    chunking: ChunkingConfiguration | None = None,
) -> str:
    """The id of a new space with these embedders and weights. A taken name is a conflict."""
    text = checked_text(name, "name")
    # With an id of our own, a retry after a lost reply can tell its space from someone else's.
    space_id = str(uuid.uuid4())
    options: dict[str, Any] = {"default_chunking_config": chunking} if chunking else {}
    configs = [SpaceEmbedderConfig(embedderId=embedder_id) for embedder_id in embedders]
    for config in configs:
        if (weight := embedders[config.embedder_id]) is not None:
            config.default_retrieval_weight = weight
    try:
        return connection.call(
            lambda sdk: sdk.spaces.create(
                name=text, space_embedders=configs, space_id=space_id, **options
            )
        ).space_id
    except GoodMemError as error:
        if error.code != "conflict" or not _find(connection, space_id):
            raise
    return space_id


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
    return _describe(space) | {"labels": space.labels}


def delete_space(connection: Connection, scope: Scope, space_id: object) -> str:
    checked = _whole_space(scope, space_id, "delete")
    with changes.deleting(checked, Scope((checked,))):
        if not delete_if_there(
            connection,
            lambda sdk: sdk.spaces.delete(id=checked),
            lambda sdk: sdk.spaces.get(id=checked),
        ):
            raise not_found("space", checked)
    return checked


def _whole_space(scope: Scope, space_id: object, verb: str) -> str:
    checked = scope.checked_space(space_id)
    if scope.has_filter:
        raise GoodMemError(
            f"Under a filter, you may not {verb} a space, which others share; ask its owner.",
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


def _labels(labels: object) -> dict[str, str]:
    if isinstance(labels, Mapping) and all(isinstance(x, str) for x in (*labels, *labels.values())):
        return {encodable(k, "A label"): encodable(v, "A label") for k, v in labels.items()}
    raise GoodMemInputError("Labels must be a mapping (a JSON object) of text to text.")


def _describe(space: Space) -> dict[str, Any]:
    embedder_ids = [embedder.embedder_id for embedder in space.space_embedders or []]
    return {"space_id": space.space_id, "name": space.name, "embedder_ids": embedder_ids}
