"""GoodMem as a DSPy retriever."""

import copy
import inspect
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple, cast

import dspy
from dspy.utils.callback import with_callbacks
from goodmem import Goodmem
from typing_extensions import Unpack

from ._core import (
    DEFAULT_INDEXING_TIMEOUT,
    ConnectionOptions,
    GoodMemError,
    GoodMemFilterError,
    GoodMemInputError,
    GoodMemStore,
    MetadataFilter,
    Queries,
    Scope,
    Searcher,
    SearchOptions,
    SearchSettings,
    Spaces,
    Verify,
    as_store,
    check_flags,
    checked_count,
    in_thread,
    refuse_beside_client,
    refuse_unknown,
    store_of_old,
    warn,
)
from .arguments import QueryStr
from .cache import SearchCache
from .client import GoodMemClient
from .passages import GoodMemPassages, passages_of

_SEARCH_OPTIONS = tuple(SearchOptions.__annotations__)
_WHAT_IS_SEARCHED = ("space_ids", "metadata_filter", "filter")
_FOR_A_MODEL = "Search stored knowledge by meaning, for the passages that best answer the query."


def _as_a_tool(self, query: QueryStr):  # type: ignore[no-untyped-def]
    """The arguments that ``dspy.Tool(rm)`` shows to a model."""


class _Built(NamedTuple):
    """A searcher, and what it was built from."""

    store: GoodMemStore
    state: str
    searcher: Searcher


class GoodMemRM(dspy.Retrieve):  # type: ignore[misc]
    """Searches GoodMem. Call it directly, or set it as ``dspy.settings.rm``.

    Every argument but the connection's is also an attribute, and assigning one takes effect.

    Args:
        space_ids: A ``GoodMemStore``, or the space or spaces to search.
        api_key: Defaults to ``GOODMEM_API_KEY``.
        base_url: Defaults to ``GOODMEM_BASE_URL``.
        k: How many passages a call returns.
        verify_ssl: Whether to check the server's certificate, or the CA file to check it with.
        timeout: Seconds to wait for the server.
        max_retries: How often a request that fails in a passing way is repeated.
        metadata_filter: A mapping or an expression that every passage must match.
        filter: A further expression.
        cache_ttl: Seconds to remember a search, for optimizer runs.
        strict: Raise ``GoodMemError`` in place of returning a partial result.
        client: A client to use in place of the connection options.
        callbacks: DSPy callbacks.
        **options: The ``SearchOptions``.
    """

    k: int
    space_ids: Spaces
    metadata_filter: MetadataFilter | None = None
    filter: str | None = None
    reranker_id: Any = None
    fetch_k: int | None = None
    min_score: float | None = None
    keyword_weight: float | None = None
    embedder_weights: Mapping[Any, float] | None = None
    hnsw: Mapping[str, Any] | None = None
    _built: _Built | None = None

    def __init__(
        self,
        space_ids: Spaces,
        api_key: str | None = None,
        base_url: str | None = None,
        k: int = 3,
        *,
        verify_ssl: Verify = True,
        timeout: float = 30,
        max_retries: int = 3,
        metadata_filter: MetadataFilter | None = None,
        filter: str | None = None,
        cache_ttl: float | None = None,
        strict: bool = False,
        client: GoodMemClient | Goodmem | None = None,
        callbacks: list[Any] | None = None,
        **options: Unpack[SearchOptions],
    ) -> None:
        super().__init__(k=k, callbacks=callbacks)
        refuse_unknown(options, _SEARCH_OPTIONS, "a search")
        connection: dict[str, Any] = {"base_url": base_url, "api_key": api_key, "client": client}
        connection |= {"verify_ssl": verify_ssl, "timeout": timeout, "max_retries": max_retries}
        if isinstance(client, GoodMemClient):
            refuse_beside_client(base_url, api_key)
            connection["client"] = client._connection
        self._use(as_store(space_ids, connection))
        self._change({"metadata_filter": metadata_filter, "filter": filter, **options})
        self.cache_ttl, self.strict = cache_ttl, strict
        if idle := self._settings().idle_threshold:
            warn(idle)

    @property
    def cache_ttl(self) -> float | None:
        """Seconds that a search is remembered; None for not at all."""
        return self._cache.ttl if self._cache else None

    @cache_ttl.setter
    def cache_ttl(self, seconds: float | None) -> None:
        self._cache = None if seconds is None else SearchCache(seconds)

    @with_callbacks  # type: ignore[untyped-decorator]
    def _call(
        self,
        query_or_queries: Queries | None = None,
        k: int | None = None,
        metadata_filter: MetadataFilter | None = None,
        query: Queries | None = None,
    ) -> GoodMemPassages:
        return self.forward(query_or_queries, k, metadata_filter, query=query)

    def __call__(
        self,
        query_or_queries: Queries | None = None,
        k: int | None = None,
        metadata_filter: MetadataFilter | None = None,
        *,
        query: Queries | None = None,
    ) -> GoodMemPassages:
        """``forward``, with DSPy's callbacks."""
        return cast(GoodMemPassages, self._call(query_or_queries, k, metadata_filter, query))

    vars(__call__)["__signature__"] = inspect.signature(_as_a_tool)
    __call__.__annotations__ = _as_a_tool.__annotations__

    def forward(
        self,
        query_or_queries: Queries | None = None,
        k: int | None = None,
        metadata_filter: MetadataFilter | None = None,
        *,
        query: Queries | None = None,
    ) -> GoodMemPassages:
        """The best ``k`` passages for a query or several. ``metadata_filter`` can only narrow."""
        if (query is None) == (query_or_queries is None):
            raise GoodMemInputError("Give one query, or one list of queries.")
        outcome = self._searcher(metadata_filter).search(
            query_or_queries if query is None else query,
            self.k if k is None else k,
            self._cache.fetch if self._cache else None,
        )
        if self.strict and outcome.partial:
            raise GoodMemError(f"The search was partial: {outcome.reasons}", code="partial")
        return passages_of(outcome, shared=self._cache is not None)

    async def acall(
        self,
        query_or_queries: Queries | None = None,
        k: int | None = None,
        metadata_filter: MetadataFilter | None = None,
        *,
        query: Queries | None = None,
    ) -> GoodMemPassages:
        """The same call, callbacks included, without blocking the event loop."""
        arguments = query_or_queries, k, metadata_filter, query
        if hasattr(dspy.Module, "acall"):
            return cast(GoodMemPassages, await self._acall(*arguments))
        # DSPy 2.5's callbacks cannot await, so they run on the worker, which has no dspy.context.
        call = dspy.context(callbacks=dspy.settings.get("callbacks", []))(self._call)
        return cast(GoodMemPassages, await in_thread(call, *arguments))

    @with_callbacks  # type: ignore[untyped-decorator]
    async def _acall(
        self,
        query_or_queries: Queries | None,
        k: int | None,
        metadata_filter: MetadataFilter | None,
        query: Queries | None,
    ) -> GoodMemPassages:
        return await in_thread(self.forward, query_or_queries, k, metadata_filter, query=query)

    def dump_state(self, json_mode: bool = True) -> dict[str, Any]:
        """``k`` and the search options: what tuning chooses, and nothing that says whose data."""
        settings = asdict(self._settings())
        return {"k": self.k, **{name: settings[name] for name in _SEARCH_OPTIONS}}

    def load_state(self, state: Mapping[str, Any]) -> None:
        """Take only what ``dump_state`` gives: a file must not change server, spaces or filter."""
        self._change({name: state[name] for name in _SEARCH_OPTIONS if name in state})
        self.k = state.get("k", self.k)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ConnectionOptions.__annotations__:
            raise AttributeError(f"{name} cannot be changed; build another retriever.")
        if name == "space_ids" and isinstance(value, GoodMemStore):
            self._use(value)
        elif name == "space_ids":
            self._change({name: list(Scope.of(value).space_ids)})
        elif name in _WHAT_IS_SEARCHED or name in _SEARCH_OPTIONS:
            self._change({name: value})
        else:
            if name == "strict":
                check_flags(strict=value)
            super().__setattr__(name, checked_count(value, "k") if name == "k" else value)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_built"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        old = state.pop("_searcher", None)  # As release 0.5 pickled it
        self.__dict__.update(state)
        if old:
            self._use(store_of_old(old.connection, old.scope, DEFAULT_INDEXING_TIMEOUT))
            self._change({"reranker_id": old.reranker_id, "fetch_k": old.fetch_k})

    def _use(self, store: GoodMemStore) -> None:
        self.__dict__.update(_store=store, space_ids=list(store._scope.space_ids))
        self.__dict__.update(__name__="goodmem_retrieve", __doc__=_FOR_A_MODEL)

    def _change(self, values: Mapping[str, Any]) -> None:
        """Take all of these or, if one cannot be used, none. A mapping becomes our own copy."""
        own = {k: dict(v) if isinstance(v, Mapping) else v for k, v in values.items()}
        trial = copy.copy(self)
        trial.__dict__.update(own)
        if trial._searcher().scopes[0].contradicts_itself:
            raise GoodMemFilterError(
                "metadata_filter contradicts the store's filter, which it can only narrow; assign "
                "the other store to space_ids."
            )
        self.__dict__.update(own)

    def _settings(self) -> SearchSettings:
        return SearchSettings.of({name: getattr(self, name) for name in _SEARCH_OPTIONS})

    def _searcher(self, condition: MetadataFilter | None = None) -> Searcher:
        if condition is not None:
            return self._build_searcher(condition)
        # Compared as text, since a filter may be changed in place, and True equals 1.
        state = repr([getattr(self, name) for name in (*_WHAT_IS_SEARCHED, *_SEARCH_OPTIONS)])
        store, built = self._store, self._built
        if not (built and built.store is store and built.state == state):
            built = self._built = _Built(store, state, self._build_searcher(None))
        return built.searcher

    def _build_searcher(self, condition: MetadataFilter | None) -> Searcher:
        store: GoodMemStore = self._store
        scope = store._scope.in_spaces(*Scope.of(self.space_ids).space_ids)
        scope = scope.narrowed(self.metadata_filter, self.filter, condition)
        return store._with_scope(scope)._searcher(self._settings())
