"""GoodMem as tools for a DSPy agent."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from typing_extensions import Unpack

from ._core import (
    GoodMemError,
    GoodMemInputError,
    GoodMemStore,
    GoodMemUploadError,
    MetadataFilter,
    Result,
    SearchOptions,
    SearchSettings,
    Spaces,
    StrPath,
    await_steps,
    check_flags,
    check_tool_set,
    checked_upload_dir,
    in_thread,
    refuse_unknown,
    run_steps,
    tool_description,
    warn,
)
from .actions import Actions
from .client import MAX_LIST_ITEMS, GoodMemClient


def make_goodmem_tools(
    client: GoodMemClient | GoodMemStore,
    space_ids: Spaces | None = None,
    *,
    allow_write: bool = True,
    allow_forget: bool = False,
    allow_admin: bool = False,
    allow_delete: bool = False,
    allow_upload: bool = False,
    upload_dir: StrPath | None = None,
    metadata_filter: MetadataFilter | None = None,
    filter: str | None = None,
    all_spaces: bool = False,
    prefix: str = "",
    description: str | None = None,
    asynchronous: bool = False,
    **options: Unpack[SearchOptions],
) -> list[Callable[..., Any]]:
    """Callables for ``dspy.Tool`` or ``dspy.ReAct`` that reach one store and nothing else.

    Args:
        client: A ``GoodMemStore``, or a client with ``space_ids`` after it.
        space_ids: With a client, the spaces to search. Writes go to the first.
        allow_write: Add ``goodmem_remember``.
        allow_forget: Add a ``delete_memory`` that deletes notes, but no files.
        allow_admin: Add the tools that list, get and update; with ``all_spaces``, ``create_space``.
        allow_delete: Add ``delete_memory`` and ``delete_space``.
        allow_upload: Add ``goodmem_upload_file``.
        upload_dir: The only folder that it reads. The default is the client's.
        metadata_filter: Bounds every tool, and is stamped on every write.
        filter: A further expression, for a set that only searches.
        all_spaces: Let the admin and delete tools reach every space that the key can.
        prefix: Put before each tool's name, so that two sets can share an agent.
        description: Tells the model what the store holds, such as "the HR handbook".
        asynchronous: Give coroutine tools, for ``ReAct.acall``.
        **options: The ``SearchOptions``.
    """
    if isinstance(client, GoodMemStore) and space_ids is None:
        store, folder, max_items = client, None, MAX_LIST_ITEMS
    elif isinstance(client, GoodMemClient):
        store, folder, max_items = client._on(space_ids), client.upload_dir, client.max_list_items
    else:
        raise GoodMemInputError("Pass a GoodMemStore alone, or a GoodMemClient and space ids.")
    store = store._narrowed(metadata_filter, filter)
    check_flags(asynchronous=asynchronous)
    check_tool_set(
        store,
        prefix,
        all_spaces,
        allow_write=allow_write,
        allow_forget=allow_forget,
        allow_admin=allow_admin,
        allow_delete=allow_delete,
        allow_upload=allow_upload,
    )
    folder = folder if upload_dir is None else checked_upload_dir(upload_dir)
    if allow_upload and folder is None:
        raise GoodMemUploadError("allow_upload needs an upload_dir.")
    refuse_unknown(options, SearchOptions.__annotations__, "a search")
    settings = SearchSettings.of(options)
    if settings.idle_threshold:
        warn(settings.idle_threshold)
    offered = {
        "goodmem_search": True,
        "goodmem_remember": allow_write,
        "goodmem_upload_file": allow_upload,
        "list_spaces": allow_admin,
        "list_embedders": allow_admin,
        "get_space": allow_admin,
        # Without all_spaces, the agent could not reach a space that it created.
        "create_space": allow_admin and all_spaces,
        "update_space": allow_admin,
        "list_memories": allow_admin,
        "get_memory": allow_admin,
        "delete_memory": allow_delete or allow_forget,
        "delete_space": allow_delete,
    }
    actions = Actions(store, settings, all_spaces, folder, max_items, deletes_files=allow_delete)
    kind = _AsyncTool if asynchronous else _Tool
    return [kind(actions, name, prefix, description) for name in offered if offered[name]]


class _Tool:
    """An action that returns its expected failures, since DSPy would show a model the traceback.

    It is an object and not a closure so that it can be pickled.
    """

    def __init__(self, actions: Actions, name: str, prefix: str, about: str | None = None) -> None:
        self._recipe = actions, name, prefix, about
        self._action: Callable[..., Any] = getattr(actions, name)
        self._writes = inspect.isgeneratorfunction(self._action)
        self.__name__ = prefix + name
        self.__doc__ = tool_description(" ".join((self._action.__doc__ or "").split()), about)
        self.__signature__ = inspect.signature(self._action).replace(return_annotation=Result)
        # DSPy reads the arguments from this attribute; Python itself calls the class's method.
        shown = functools.partial(type(self).__call__, self)
        vars(shown)["__signature__"] = self.__signature__
        vars(shown)["__annotations__"] = self._action.__annotations__ | {"return": Result}
        vars(self)["__call__"] = shown

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            result = self._action(*args, **kwargs)
            return run_steps(result) if self._writes else result
        except GoodMemError as error:
            return _failure(error)

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            raise AttributeError(f"A tool's {name} cannot be changed; make another set.")
        super().__setattr__(name, value)

    def __reduce__(self) -> tuple[type["_Tool"], tuple[object, ...]]:
        return type(self), self._recipe

    def __repr__(self) -> str:
        return f"<GoodMem tool {self.__name__}>"


class _AsyncTool(_Tool):
    async def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            if self._writes:
                return await await_steps(self._action(*args, **kwargs))
            return await in_thread(self._action, *args, **kwargs)
        except GoodMemError as error:
            return _failure(error)


def _failure(error: GoodMemError) -> Result:
    return {"success": False, "error": str(error)}
