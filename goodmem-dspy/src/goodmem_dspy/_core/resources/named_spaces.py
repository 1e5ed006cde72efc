"""Finds a space by its name, or makes it."""

import math
import re
from collections.abc import Mapping

from goodmem import DEFAULT_CHUNKING_CONFIG
from goodmem.models import ChunkingConfiguration, Space

from ..errors import GoodMemError, GoodMemInputError
from ..inputs.checks import checked_count, checked_text
from ..inputs.ids import checked_id, checked_weights
from ..transport.connection import Connection
from .models import list_embedders
from .spaces import create_space, iter_spaces

_MOVE = "leave that option out, or copy the documents to a space of another name"


def ensure_space(
    connection: Connection,
    name: object,
    embedder_id: object = None,
    chunk_size: object = None,
    chunk_overlap: object = None,
) -> tuple[str, bool]:
    """The space's id, and whether it was there already. If so, it must be as it is asked for."""
    text, embedders = checked_text(name, "name"), _embedders(embedder_id)
    sizes = {}
    if chunk_size is not None:
        sizes["chunk_size"] = checked_count(chunk_size, "chunk_size")
    if chunk_overlap is not None:
        sizes["chunk_overlap"] = checked_count(chunk_overlap, "chunk_overlap", least=0)
    if not (space := _find_named(connection, text)):
        chunking = _chunking(sizes)
        try:
            chosen = embedders or {_only_embedder(connection): None}
            return create_space(connection, text, chosen, chunking), False
        except GoodMemError as error:
            # Another process may have created it since we looked.
            if error.code != "conflict" or not (space := _find_named(connection, text)):
                raise
    _require_embedders(space, embedders)
    _require_sizes(space, sizes)
    return space.space_id, True


def _embedders(given: object) -> Mapping[str, float | None]:
    if isinstance(given, Mapping):
        return checked_weights(given, "embedder_id")
    return {} if given is None else {checked_id(given, "embedder_id"): None}


def _only_embedder(connection: Connection) -> str:
    models = list_embedders(connection, None)
    if not models:
        raise GoodMemInputError("The server has no embedder; register one first.")
    if len(models) > 1:
        choices = ", ".join(f"{m['embedder_id']} ({m['display_name']})" for m in models)
        raise GoodMemInputError(f"The server has several embedders; pass embedder_id: {choices}.")
    return str(models[0]["embedder_id"])


def _chunking(sizes: Mapping[str, int]) -> ChunkingConfiguration:
    config = DEFAULT_CHUNKING_CONFIG.model_dump(exclude_none=True)
    recursive = config["recursive"]
    size = sizes.get("chunk_size", recursive["chunk_size"])
    # The default keeps the SDK's proportion.
    recursive |= {"chunk_overlap": size // 8, **sizes}
    if recursive["chunk_overlap"] >= size:
        raise GoodMemInputError(f"chunk_overlap must be less than the chunk size, {size}.")
    return ChunkingConfiguration.model_validate(config)


def _find_named(connection: Connection, name: str) -> Space | None:
    # Only * is known to be a wildcard, so it stands in for whatever else might be one.
    candidates = iter_spaces(connection, re.sub(r"[?\[\]{}\\%]", "*", name))
    named = [space for space in candidates if space.name == name]
    if len(named) > 1:
        raise GoodMemError(
            f"Several owners have a space named {name!r}; use the id of yours.", code="conflict"
        )
    return named[0] if named else None


def _require_embedders(space: Space, wanted: Mapping[str, float | None]) -> None:
    found = {e.embedder_id: e.default_retrieval_weight for e in space.space_embedders or []}
    if wanted and found.keys() != wanted.keys():
        raise GoodMemError(
            f"The space {space.name!r} exists with the embedder {', '.join(found)}, not "
            f"{', '.join(wanted)}; use that embedder or another name.",
            code="conflict",
        )
    for embedder_id, weight in wanted.items():
        if weight is not None and not math.isclose(weight, found[embedder_id], rel_tol=1e-6):
            raise GoodMemError(
                f"The space {space.name!r} exists with the weights {found}; give those, and pass "
                "embedder_weights to a search to change them.",
                code="conflict",
            )


def _require_sizes(space: Space, wanted: Mapping[str, int]) -> None:
    config = space.default_chunking_config
    found = config.recursive.model_dump() if config and config.recursive else {}
    for name, size in wanted.items():
        if found.get(name) != size:
            raise GoodMemError(
                f"The space {space.name!r} exists with {name}={found.get(name)}, not {size}; "
                f"{_MOVE}.",
                code="conflict",
            )
