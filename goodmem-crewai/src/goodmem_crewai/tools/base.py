"""What all the tools share: output, failures, async, caching and scope."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from crewai.tools import BaseTool
from crewai.tools.tool_failure import ToolFailure, ToolFailureReason
from crewai.types.callback import SerializableCallable
from pydantic import field_serializer, model_validator

from .._core import (
    DEFAULT_INDEXING_TIMEOUT,
    GoodMemError,
    GoodMemIngestionError,
    Result,
    Scope,
    ToolActions,
    as_json,
    in_thread,
    make_store,
)
from ..connection import GoodMemConnection
from ..options import SpaceOption, StoreFields, refuse_placeholders_in

# These come from the class. A checkpoint's copy of the schema would refuse what ours corrects.
_NOT_RESTORED = ("tool_type", "args_schema", "result_schema", "cache_function")
# CrewAI takes a key such as "token" for a credential, so these mappings are saved as pairs.
_SAVED_AS_PAIRS = ("metadata_filter", "llm_options")
_REASONS = {
    "invalid_input": ToolFailureReason.INVALID_INPUT,
    "rate_limited": ToolFailureReason.USAGE_LIMIT,
}


def never_cache(*_: object) -> bool:
    """A cached search would miss a later write, and a cached write would not happen."""
    return False


class GoodMemTool(GoodMemConnection, BaseTool):
    """Returns JSON text, or a ``ToolFailure`` in one sentence. It raises nothing."""

    cache_function: SerializableCallable = never_cache

    @model_validator(mode="before")
    @classmethod
    def _from_checkpoint(cls, options: Any) -> Any:
        if not isinstance(options, dict):
            return options
        pairs = {n: dict(options[n]) for n in _SAVED_AS_PAIRS if isinstance(options.get(n), list)}
        if "tool_type" not in options:
            return options | pairs
        kept = {name: value for name, value in options.items() if name not in _NOT_RESTORED}
        return kept | pairs | {"saved": True}

    @field_serializer(*_SAVED_AS_PAIRS, when_used="json", check_fields=False)
    def _as_pairs(self, value: object) -> object:
        return list(value.items()) if isinstance(value, Mapping) else value

    @abstractmethod
    def _act(self, arguments: dict[str, Any]) -> Result: ...

    def _actions(self) -> ToolActions:
        return ToolActions(make_store(self._connection, Scope(), DEFAULT_INDEXING_TIMEOUT))

    def _arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        given = dict(zip(self.args_schema.model_fields, args, strict=False)) | kwargs
        return dict(self.args_schema.model_validate(given))

    def _run(self, *args: Any, **kwargs: Any) -> str | ToolFailure:
        try:
            return as_json(self._act(self._arguments(args, kwargs)))
        except GoodMemError as error:
            return as_failure(error)

    async def _arun(self, *args: Any, **kwargs: Any) -> str | ToolFailure:
        return await in_thread(self._run, *args, **kwargs)


class FilteredTool(StoreFields, GoodMemTool):
    """A tool that a filter bounds. A bad filter is refused when it is built; a bad id, when run."""

    _needs_mapping: ClassVar[bool] = False

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        # A JSON project's tool is built like a checkpoint's, but only a dump has every field.
        if not self.model_fields_set >= {"timeout", "max_retries", "current_usage_count"}:
            refuse_placeholders_in(self._filter_scope())

    def _check_options(self) -> None:
        super()._check_options()
        if self._needs_mapping:
            self._filter_scope().require_mapping(self.name)


class ScopedTool(FilteredTool):
    """With neither ``space_ids`` nor a filter, it has the API key's authority."""

    space_ids: SpaceOption = None

    def _check_options(self) -> None:
        super()._check_options()
        if self.space_ids == []:
            self._scope_on(self.space_ids)

    def _actions(self) -> ToolActions:
        everywhere = self.space_ids is None
        scope = self._filter_scope() if everywhere else self._scope_on(self.space_ids)
        return ToolActions(self._store_on(scope))


def as_failure(error: GoodMemError) -> ToolFailure:
    stored = error.created_memory_ids if isinstance(error, GoodMemIngestionError) else []
    return ToolFailure(
        message=str(error),
        reason=_REASONS.get(error.code, ToolFailureReason.TOOL_REPORTED),
        code=error.code,
        retryable=error.retryable,
        details={"memory_id": stored[0]} if stored else {},
    )
