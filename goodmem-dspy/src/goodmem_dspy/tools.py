"""GoodMem as tools for a DSPy agent."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

from ._core.errors import GoodMemError, GoodMemInputError, GoodMemUploadError
from ._core.ids import Id, Ids
from ._core.scope import MetadataFilter, Scope, tool_reach
from ._core.search import Searcher
from ._core.threads import in_thread
from .actions import Actions, Result
from .client import GoodMemClient

_ADMIN = [
    "list_spaces",
    "list_embedders",
    "get_space",
    "create_space",
    "update_space",
    "list_memories",
    "get_memory",
]


def make_goodmem_tools(
    client: GoodMemClient,
    space_ids: Ids,
    *,
    allow_write: bool = True,
    allow_admin: bool = False,
    allow_delete: bool = False,
    allow_upload: bool = False,
    reranker_id: Id | None = None,
    metadata_filter: MetadataFilter | None = None,
    filter: str | None = None,
    all_spaces: bool = False,
    prefix: str = "",
    asynchronous: bool = False,
) -> list[Callable[..., Any]]:
    """Callables for ``dspy.Tool`` or ``dspy.ReAct``, bound to these spaces and this filter.

    Args:
        client: The connection, and the ``upload_dir`` for uploads.
        space_ids: The spaces to search. Writes go to the first.
        allow_write: Add ``goodmem_remember``.
        allow_admin: Add the tools that list, get, create and update.
        allow_delete: Add ``delete_memory`` and ``delete_space``.
        allow_upload: Add ``goodmem_upload_file``.
        reranker_id: A reranker for searches.
        metadata_filter: Bounds every tool, and is stamped on every write.
        filter: A further expression, for a set that only searches.
        all_spaces: Let the admin and delete tools reach every space that the key can.
        prefix: Put before each tool's name, so that two sets can share an agent.
        asynchronous: Give coroutine tools, for ``ReAct.acall``.
    """
    if not isinstance(client, GoodMemClient):
        raise GoodMemInputError("client must be a GoodMemClient; wrap an SDK client in one.")
    if not re.fullmatch("[A-Za-z0-9_-]*", prefix):
        raise GoodMemInputError("prefix may hold only letters, digits, _ and -.")
    if allow_upload and client.upload_dir is None:
        raise GoodMemUploadError("allow_upload needs a client that has an upload_dir.")
    scope = Scope.of(space_ids, metadata_filter, filter)
    names = [
        "goodmem_search",
        *(["goodmem_remember"] if allow_write else []),
        *(["goodmem_upload_file"] if allow_upload else []),
        *(_ADMIN if allow_admin else []),
        *(["delete_memory", "delete_space"] if allow_delete else []),
    ]
    reach = tool_reach(
        scope,
        all_spaces,
        allow_write=allow_write,
        allow_admin=allow_admin,
        allow_delete=allow_delete,
        allow_upload=allow_upload,
    )
    searcher = Searcher.of(client._connection, scope, reranker_id)
    actions = Actions(client, searcher, reach)
    return [(_AsyncTool if asynchronous else _Tool)(actions, name, prefix) for name in names]


class _Tool:
    """An action that returns its expected failures, since DSPy would show a model the traceback.

    It is an object and not a closure so that it can be pickled.
    """

    def __init__(self, actions: Actions, name: str, prefix: str) -> None:
        self._recipe = actions, name, prefix
        self._action: Callable[..., Result] = getattr(actions, name)
        self.__name__ = prefix + name
        self.__doc__ = " ".join((self._action.__doc__ or "").split())
        self.__signature__ = inspect.signature(self._action)
        # DSPy reads the arguments from this attribute; Python itself calls the class's method.
        vars(self)["__call__"] = functools.wraps(self._action)(lambda *a, **k: self(*a, **k))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return self._action(*args, **kwargs)
        except GoodMemError as error:
            return {"success": False, "error": str(error)}

    def __reduce__(self) -> tuple[type["_Tool"], tuple[Actions, str, str]]:
        return type(self), self._recipe

    def __repr__(self) -> str:
        return f"<GoodMem tool {self.__name__}>"


class _AsyncTool(_Tool):
    async def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return await in_thread(super().__call__, *args, **kwargs)
