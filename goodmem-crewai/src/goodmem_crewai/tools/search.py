"""The search tool."""

from typing import Any

from pydantic import BaseModel, PositiveInt

from .._core.checks import checked_text
from .._core.scope import Scope
from .._core.search import Searcher
from .._core.views import search_view
from ..connection import IdOption, IdsOption
from .arguments import schema, text
from .base import ScopedTool


class GoodMemSearchTool(ScopedTool):
    """Searches ``space_ids``. The model passes only the query, so it cannot redirect the search.

    Attributes:
        k: How many passages to return.
        reranker_id: A reranker registered on the server.
        fetch_k: How many candidates the reranker gets.
        llm_id: An LLM registered on the server, which adds an ``abstract_reply``.
        filter: An expression, ANDed with ``metadata_filter``.
    """

    name: str = "GoodMemSearch"
    description: str = (
        "Search stored knowledge and memories by meaning, for the best passages and their sources. "
        "If partial is true, part of the search failed and passages may be missing."
    )
    args_schema: type[BaseModel] = schema("Search", query=text("What to look for, in plain words."))

    space_ids: IdsOption
    k: PositiveInt = 5
    fetch_k: PositiveInt | None = None
    reranker_id: IdOption = None
    llm_id: IdOption = None
    filter: str | None = None

    def _filtered(self) -> Scope:
        return super()._filtered().narrowed(self.filter)

    def _act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        scope = self._filtered().within(self.space_ids)
        searcher = Searcher.of(self._connection, scope, self.reranker_id, self.llm_id, self.fetch_k)
        outcome = searcher.search(checked_text(arguments["query"], "query"), self.k)
        return search_view(outcome, "chunk_text")
