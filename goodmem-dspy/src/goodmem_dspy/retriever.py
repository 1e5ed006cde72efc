"""GoodMem as a DSPy retriever."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, cast

import dspy
from dspy.utils.callback import with_callbacks
from goodmem import Goodmem

from ._core.checks import checked_count, checked_number
from ._core.connection import Connection, Verify, refuse_beside_client
from ._core.errors import GoodMemError, GoodMemInputError
from ._core.ids import Id, Ids
from ._core.scope import MetadataFilter, Scope
from ._core.search import Searcher, reasons
from ._core.threads import in_thread
from .cache import SearchCache
from .client import GoodMemClient
from .passages import GoodMemPassages, passages_of

Queries = str | Iterable[str]


class GoodMemRM(dspy.Retrieve):  # type: ignore[misc]
    """Searches GoodMem spaces. Call it directly, or set it as ``dspy.settings.rm``.

    Args:
        space_ids: The space or spaces to search.
        api_key: Defaults to ``GOODMEM_API_KEY``.
        base_url: Defaults to ``GOODMEM_BASE_URL``.
        k: How many passages a call returns.
        verify_ssl: Whether to check the server's certificate, or the CA file to check it with.
        timeout: Seconds for each request.
        max_retries: How often a request that fails in a passing way is repeated.
        reranker_id: A reranker registered on the server.
        fetch_k: How many candidates the reranker gets.
        min_score: Drops hits that the reranker scored lower. Vector scores are never dropped.
        metadata_filter: A mapping or an expression that every passage must match.
        filter: A further expression.
        cache_ttl: Seconds to remember a search, for optimizer runs.
        strict: Raise ``GoodMemError`` in place of returning a partial result.
        client: A client to use in place of the connection options.
        callbacks: DSPy callbacks.
    """

    def __init__(
        self,
        space_ids: Ids,
        api_key: str | None = None,
        base_url: str | None = None,
        k: int = 3,
        *,
        verify_ssl: Verify = True,
        timeout: float = 30,
        max_retries: int = 3,
        reranker_id: Id | None = None,
        fetch_k: int | None = None,
        min_score: float | None = None,
        metadata_filter: MetadataFilter | None = None,
        filter: str | None = None,
        cache_ttl: float | None = None,
        strict: bool = False,
        client: GoodMemClient | Goodmem | None = None,
        callbacks: list[Any] | None = None,
    ) -> None:
        super().__init__(k=k, callbacks=callbacks)
        self.load_state({"k": k, "min_score": min_score})
        scope = Scope.of(space_ids, metadata_filter, filter)
        if isinstance(client, GoodMemClient):
            refuse_beside_client(base_url, api_key)
            connection = client._connection
        else:
            connection = Connection(base_url, api_key, verify_ssl, timeout, max_retries, client)
        self._searcher = Searcher.of(connection, scope, reranker_id, fetch_k=fetch_k)
        self._cache = None if cache_ttl is None else SearchCache(cache_ttl)
        self.strict = strict

    if TYPE_CHECKING:

        def __call__(
            self,
            query_or_queries: Queries | None = None,
            k: int | None = None,
            metadata_filter: MetadataFilter | None = None,
            *,
            query: Queries | None = None,
        ) -> GoodMemPassages: ...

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
        outcome = self._searcher.narrowed(metadata_filter).search(
            query_or_queries if query is None else query,
            self.k if k is None else k,
            self.min_score,
            self._cache.fetch if self._cache else None,
        )
        if self.strict and outcome.partial:
            raise GoodMemError(f"The search was partial: {reasons(outcome)}", code="partial")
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
        call = self._acall if hasattr(dspy.Module, "acall") else self._acall_on_dspy_2_5
        passages: GoodMemPassages = await call(query_or_queries, k, metadata_filter, query=query)
        return passages

    @with_callbacks  # type: ignore[untyped-decorator]
    async def _acall(self, *args: Any, **kwargs: Any) -> GoodMemPassages:
        return await in_thread(self.forward, *args, **kwargs)

    async def _acall_on_dspy_2_5(self, *args: Any, **kwargs: Any) -> GoodMemPassages:
        """Its callbacks cannot await, so they run on the worker, which has no ``dspy.context``."""
        call = dspy.context(callbacks=dspy.settings.get("callbacks", []))(self.__call__)
        return cast(GoodMemPassages, await in_thread(call, *args, **kwargs))

    def dump_state(self, json_mode: bool = True) -> dict[str, Any]:
        return {"k": self.k, "min_score": self.min_score}

    def load_state(self, state: Mapping[str, Any]) -> None:
        """Take ``k`` and ``min_score`` only: a file must not change server, spaces or filter."""
        self.k: int = checked_count(state.get("k", self.k), "k")
        if "min_score" in state:
            least = state["min_score"]
            self.min_score = None if least is None else checked_number(least, "min_score")
