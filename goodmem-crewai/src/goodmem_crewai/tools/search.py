"""The search tool."""

from contextlib import suppress
from typing import Any

from pydantic import BaseModel, PositiveInt

from .._core import GoodMemIdError, Result, ToolActions, warn_once
from ..options import IdOption, SearchFields, SpaceOption
from .arguments import schema, text
from .base import ScopedTool


class GoodMemSearchTool(ScopedTool, SearchFields):
    """Searches ``space_ids``. The model passes only the query, so it cannot redirect the search.

    It also takes the ``AnswerOptions``. With ``llm_id``, the result has an ``abstract_reply``.

    Attributes:
        space_ids: A ``GoodMemStore``, or the space or spaces to search.
        k: How many passages to return.
        filter: An expression, ANDed with ``metadata_filter``.
    """

    name: str = "GoodMemSearch"
    description: str = (
        "Search stored knowledge and memories by meaning, for the best passages and their sources. "
        "If partial is true, part of the search failed and passages may be missing."
    )
    args_schema: type[BaseModel] = schema("Search", query=text("What to look for, in plain words."))

    space_ids: SpaceOption
    k: PositiveInt = 5
    llm_id: IdOption = None
    llm_options: dict[str, Any] | None = None
    filter: str | None = None

    def _check_options(self) -> None:
        super()._check_options()
        with suppress(GoodMemIdError):
            self._settings()

    def _actions(self) -> ToolActions:
        return ToolActions(self._store_on(self._scope_on(self.space_ids)))

    def _act(self, arguments: dict[str, Any]) -> Result:
        settings = self._settings()
        warn_once(settings.idle_threshold)
        return self._actions().search(arguments["query"], self.k, settings, "chunk_text")
