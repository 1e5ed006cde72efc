"""Runs searches. A failure is raised or flagged; it never looks like a miss."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import goodmem
from goodmem.models import Memory, SpaceKey

from .checks import checked_count, checked_number, encodable, is_collection
from .connection import Connection
from .errors import GoodMemError, GoodMemInputError, brief
from .ids import optional_id
from .notices import logger, warn
from .replies import unreadable_reply
from .results import RetrievalOutcome
from .scope import MetadataFilter, Scope
from .scores import merged
from .sdk import Sdk
from .stream import Reading
from .threads import each

MAX_QUERY = 10_000
# The deepest vector search that the server is known to serve.
MAX_DEFAULT_DEPTH = 128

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
    """A scope and the way to search it."""

    connection: Connection
    scope: Scope
    reranker_id: str | None = None
    llm_id: str | None = None
    fetch_k: int | None = None

    @classmethod
    def of(
        cls,
        connection: Connection,
        scope: Scope,
        reranker_id: object = None,
        llm_id: object = None,
        fetch_k: object = None,
    ) -> "Searcher":
        return cls(
            connection,
            scope,
            optional_id(reranker_id, "reranker_id"),
            optional_id(llm_id, "llm_id"),
            None if fetch_k is None else checked_count(fetch_k, "fetch_k"),
        )

    def narrowed(self, condition: MetadataFilter | None) -> "Searcher":
        return self if condition is None else replace(self, scope=self.scope.narrowed(condition))

    def search(
        self, queries: object, k: object, min_score: object = None, fetch: Fetch | None = None
    ) -> RetrievalOutcome:
        """The best ``k`` hits for one query or several. ``fetch`` puts a cache in between."""
        count = checked_count(k, "k")
        least = None if min_score is None else checked_number(min_score, "The score threshold")
        one = fetch or Searcher.fetch
        outcome = merged(each(lambda q: one(self, q, count), _queries(queries)), count, least)
        if outcome.partial and outcome.hits:
            logger.warning("GoodMem returned a partial result: %s", reasons(outcome))
        elif outcome.partial:
            warn(
                "GoodMem reported a problem and returned no passages; this is not an empty "
                f"index: {reasons(outcome)}"
            )
        return outcome

    def fetch(self, query: str, k: int) -> RetrievalOutcome:
        return self.fetch_with_memories(query, k, content=False)[0]

    def fetch_with_memories(
        self, query: str, k: int, content: bool
    ) -> tuple[RetrievalOutcome, dict[str, Memory]]:
        """One query's outcome, and the memories that its hits belong to."""
        options = self._options(k, content)
        flawed: list[tuple[RetrievalOutcome, dict[str, Memory]]] = []

        def attempt(sdk: Sdk) -> tuple[RetrievalOutcome, dict[str, Memory]]:
            reading, fault = self._read(sdk, query, options)
            outcome = reading.outcome(k, str(fault) if fault else None)
            if not outcome.hits and any(s.code in _TRANSIENT for s in outcome.statuses):
                fault = fault or GoodMemError(reasons(outcome), retryable=True)
            if fault:
                flawed.append((outcome, reading.memories))
                raise fault
            return outcome, reading.memories

        try:
            return self.connection.call(attempt)
        except GoodMemError as error:
            if not flawed or not error.retryable:
                raise
        return max(reversed(flawed), key=lambda result: len(result[0].hits))

    def _read(
        self, sdk: Sdk, query: str, options: Mapping[str, Any]
    ) -> tuple[Reading, GoodMemError | None]:
        """The events that arrived, and what broke the stream if it did not end properly."""
        reading = Reading(self.scope, self.connection.redact)
        garbled = False
        with sdk.memories.retrieve(message=query, stream=True, **options) as events:
            try:
                for event in events:
                    reading.add(event)
            except goodmem.NetworkError as error:
                return reading, self.connection.explain(error)
            except goodmem.GoodMemError:
                garbled = True
        if reading.empty:
            raise unreadable_reply()
        if garbled or not reading.complete(wants_reply=self.llm_id is not None):
            return reading, GoodMemError("The reply broke off before its end.", retryable=True)
        return reading, None

    def _options(self, k: int, content: bool) -> dict[str, Any]:
        keys = [SpaceKey(spaceId=space_id) for space_id in self.scope.space_ids]
        if expression := self.scope.expression:
            for key in keys:
                key.filter = expression
        options: dict[str, Any] = {"space_keys": keys, "requested_size": k, "fetch_memory": True}
        if content:
            options["fetch_memory_content"] = True
        if self.reranker_id:
            depth = self.fetch_k or min(max(4 * k, 20), MAX_DEFAULT_DEPTH)
            options.update(reranker_id=self.reranker_id, requested_size=max(depth, k))
        if self.llm_id:
            options["llm_id"] = self.llm_id
        if self.reranker_id or self.llm_id:
            # Left unsaid, some servers stop at ten hits and put them in time order.
            options.update(max_results=k, chronological_resort=False)
        return options


def reasons(outcome: RetrievalOutcome) -> str:
    return "; ".join(f"{status.code}: {brief(status.message)}" for status in outcome.statuses)


def query_text(query: object) -> str:
    if not isinstance(query, str):
        raise GoodMemInputError(f"A query must be text, not {type(query).__name__}.")
    return query


def _queries(given: object) -> list[str]:
    queries = []
    for query in map(query_text, given if is_collection(given) else [given]):
        if len(query) > MAX_QUERY:
            raise GoodMemInputError(f"A query can have {MAX_QUERY:,} characters; shorten it.")
        if query.strip():
            queries.append(encodable(query, "A query"))
    return list(dict.fromkeys(queries))
