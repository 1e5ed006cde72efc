"""The storage behind knowledge whose results go straight into a prompt."""

from abc import abstractmethod
from dataclasses import replace

from crewai.rag.types import SearchResult
from pydantic import PositiveInt

from .._core import (
    MAX_DEFAULT_DEPTH,
    MetadataFilter,
    RetrievalOutcome,
    Scope,
    Searcher,
    checked_count,
)
from .passages import favour_neighbours, fill_budget
from .storage import GoodMemKnowledgeStorage, as_result

MAX_CHARS = 9_000
# A little under the usual length of a passage, so that there are enough to fill the budget.
_CHARS_IN_A_PASSAGE = 300


class PromptStorage(GoodMemKnowledgeStorage):
    """Fills ``max_chars`` with cited passages, and raises where a failure would look like a miss.

    CrewAI always passes a ``score_threshold``, whose default empties some rerankers' results. Only
    the developer's own ``min_score`` applies.
    """

    max_chars: PositiveInt = MAX_CHARS

    @abstractmethod
    def _searched_scopes(self) -> list[Scope]: ...

    def _search(
        self, query: object, limit: int, condition: MetadataFilter | None, threshold: float | None
    ) -> list[SearchResult]:
        limit = checked_count(limit, "results_limit")
        settings = self._settings(fuse_by_default=True)
        if settings.idle_threshold:
            self._warn_once(settings.idle_threshold)
        enough = min(self.max_chars // _CHARS_IN_A_PASSAGE, settings.fetch_k or MAX_DEFAULT_DEPTH)
        scopes = tuple(scope.narrowed(condition) for scope in self._searched_scopes())
        searcher = Searcher(self._connection, scopes, settings)
        outcome = searcher.search(query, max(limit, enough), _fetch, must_find=True)
        chosen = fill_budget(outcome.hits, limit, self.max_chars)
        return [as_result(hit, text, outcome) for hit, text in chosen]


def _fetch(searcher: Searcher, query: str, k: int) -> RetrievalOutcome:
    """A reranker's order stands, and so does the server's when fusion is off."""
    if searcher.settings.reranker_id or not searcher.settings.keyword_weight:
        return searcher.fetch(query, k)
    outcome = searcher.fetch(query, searcher.depth(k))
    return replace(outcome, hits=favour_neighbours(outcome.hits)[:k])
