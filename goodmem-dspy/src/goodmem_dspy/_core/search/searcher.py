"""Runs searches. A failure is raised or flagged; it never looks like a miss."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import goodmem
from goodmem.models import SpaceKey

from ..errors import GoodMemError, GoodMemInputError
from ..inputs.checks import checked_count, encodable, is_collection
from ..inputs.scope import Scope
from ..log import logger, warn
from ..transport.connection import Connection
from ..transport.exiting import stop_at_exit
from ..transport.replies import unreadable_reply
from ..transport.sdk import Sdk
from ..transport.threads import parallel_map
from .fusion import fuse_hits
from .merging import merge_by_rank
from .options import DEFAULT_HNSW, SearchSettings
from .results import RetrievalOutcome
from .stream import SearchReply

Queries = str | Iterable[str]

MAX_QUERY = 10_000
# The deepest vector search that the server is known to serve.
MAX_DEFAULT_DEPTH = 128
FUSION_DEPTH = 100

_TIMEOUTS_FOR_AN_LLM = 4
_BROKE_OFF = "The reply broke off before its end."
_TRANSIENT = {
    "EMBEDDER_FAILED",
    "EMBEDDER_UNAVAILABLE",
    "EMBEDDER_TIMEOUT",
    "VECTOR_SEARCH_FAILED",
    "VECTOR_SEARCH_TIMEOUT",
    "RATE_LIMITED",
    "RESOURCE_EXHAUSTED",
}

Fetch = Callable[["Searcher", str, int], RetrievalOutcome]


@dataclass(frozen=True)
class Searcher:
    """One or more scopes, on different spaces, and the way to search them."""

    connection: Connection
    scopes: tuple[Scope, ...]
    settings: SearchSettings

    def search(
        self, queries: object, k: object, fetch: Fetch | None = None, *, must_find: bool = False
    ) -> RetrievalOutcome:
        """The best ``k`` hits for one query or several.

        Args:
            fetch: Puts a cache in between.
            must_find: Raise, where otherwise a search that failed and found nothing is flagged.
        """
        count, one = checked_count(k, "k"), fetch or Searcher.fetch
        outcomes = parallel_map(lambda query: one(self, query, count), _queries(queries))
        outcome = merge_by_rank(outcomes, count, self.settings.min_score)
        if must_find:
            outcome.raise_if_failed()
        if outcome.partial and outcome.hits:
            logger.warning("GoodMem returned a partial result: %s", outcome.reasons)
        elif outcome.partial:
            warn(problem_in(outcome))
        return outcome

    def fetch(self, query: str, k: int) -> RetrievalOutcome:
        """One query's best ``k`` hits."""
        weight = self.settings.keyword_weight
        # An LLM answers from all that the server returns, so it gets no further candidates.
        wanted = self.depth(k) if weight and not self.settings.llm_id else k
        outcome, _ = self.candidates(query, wanted, rerank=self.depth(k))
        hits = fuse_hits(query, outcome.hits, weight) if weight else outcome.hits
        return replace(outcome, hits=hits[:k])

    def depth(self, k: int, without_reranker: int = FUSION_DEPTH) -> int:
        """How many candidates the best ``k`` are chosen from."""
        settings = self.settings
        default = max(4 * k, 20) if settings.reranker_id else without_reranker
        return max(settings.fetch_k or min(default, MAX_DEFAULT_DEPTH), k)

    def candidates(
        self, query: str, count: int, *, content: bool = False, rerank: int | None = None
    ) -> tuple[RetrievalOutcome, SearchReply]:
        """``count`` hits in the server's order. A reranker gets ``rerank`` to choose them from."""
        outcome, reply = self._ask(query, self._request(count, content, rerank), content)
        if reply.foreign and len(outcome.hits) < count <= len(outcome.hits) + reply.foreign:
            # Hits of the tenant "007" must not use up the places of the tenant 7.
            deeper = max(count, MAX_DEFAULT_DEPTH)
            if deeper > count and not self.settings.llm_id:
                return self._ask(query, self._request(deeper, content, rerank), content)
        return outcome, reply

    def _ask(
        self, query: str, request: Mapping[str, Any], content: bool
    ) -> tuple[RetrievalOutcome, SearchReply]:
        flawed: list[tuple[RetrievalOutcome, SearchReply]] = []

        def attempt(sdk: Sdk) -> tuple[RetrievalOutcome, SearchReply]:
            scopes = {space_id: scope for scope in self.scopes for space_id in scope.space_ids}
            reply = SearchReply(scopes, self.connection.redact, content)
            fault = self._read(sdk, query, request, reply)
            outcome = reply.outcome(str(fault) if fault else None)
            if reply.has_all_hits and outcome.hits:
                # At most an LLM's answer is missing, and asking again would pay for it twice.
                return outcome, reply
            if any(status.code in _TRANSIENT for status in outcome.statuses):
                fault = fault or GoodMemError(outcome.reasons, retryable=True)
            if fault:
                flawed.append((outcome, reply))
                raise fault
            return outcome, reply

        timeout = self.connection.timeout * (_TIMEOUTS_FOR_AN_LLM if self.settings.llm_id else 1)
        try:
            return self.connection.call(attempt, timeout=timeout)
        except GoodMemError as error:
            if not flawed or not error.retryable:
                raise
        return max(reversed(flawed), key=lambda result: len(result[0].hits))

    def _read(
        self, sdk: Sdk, query: str, request: Mapping[str, Any], reply: SearchReply
    ) -> GoodMemError | None:
        """Give ``reply`` the events, and return what broke the stream if it did not end well."""
        fault, broken = None, False
        with sdk.memories.retrieve(message=query, stream=True, **request) as events:
            try:
                for event in events:
                    stop_at_exit()
                    reply.add(event)
            except GoodMemError:
                raise
            except goodmem.NetworkError as error:
                fault = self.connection.explain(error)
            except goodmem.GoodMemError:
                broken = True
        if reply.empty:
            raise fault or unreadable_reply()
        if broken or not reply.has_all_hits or (self.settings.llm_id and reply.lacks_answer):
            return fault or GoodMemError(_BROKE_OFF, retryable=True)
        return fault

    def _request(self, count: int, content: bool, rerank: int | None) -> dict[str, Any]:
        settings = self.settings
        request: dict[str, Any] = {
            "space_keys": [self._key(i, scope) for scope in self.scopes for i in scope.space_ids],
            "requested_size": count,
            "fetch_memory": True,
            "hnsw": {**DEFAULT_HNSW, **(settings.hnsw or {})},
        }
        if content:
            request["fetch_memory_content"] = True
        if settings.reranker_id:
            request["reranker_id"] = settings.reranker_id
            request["requested_size"] = max(count, rerank or 0)
        if settings.llm_id:
            request |= {"llm_id": settings.llm_id, **(settings.llm_options or {})}
        if settings.reranker_id or settings.llm_id:
            # Left unsaid, some servers stop at ten hits and put them in time order.
            request |= {"max_results": count, "chronological_resort": False}
        return request

    def _key(self, space_id: str, scope: Scope) -> SpaceKey:
        key: dict[str, Any] = {"space_id": space_id}
        if scope.expression:
            key["filter"] = str(scope.expression)
        if weights := self.settings.embedder_weights:
            key["embedder_weights"] = [{"embedder_id": i, "weight": w} for i, w in weights.items()]
        return SpaceKey(**key)


def problem_in(outcome: RetrievalOutcome) -> str:
    """One sentence on a partial result, for a developer or a model."""
    if outcome.hits:
        return f"GoodMem reported a problem, so passages may be missing: {outcome.reasons}"
    return (
        "GoodMem reported a problem during retrieval and returned no passages -- this is not an "
        f"empty index: {outcome.reasons}"
    )


def query_text(query: object) -> str:
    if not isinstance(query, str):
        raise GoodMemInputError(f"A query must be text, not {type(query).__name__}.")
    return encodable(query, "A query")


def _queries(given: object) -> list[str]:
    queries = [query_text(query) for query in (given if is_collection(given) else [given])]
    if any(len(query) > MAX_QUERY for query in queries):
        raise GoodMemInputError(f"A query can have {MAX_QUERY:,} characters; shorten it.")
    return list(dict.fromkeys(query for query in queries if query.strip()))
