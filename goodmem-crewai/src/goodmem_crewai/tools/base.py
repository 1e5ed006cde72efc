"""What all the tools share: output, failures, async, caching and scope."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from crewai.tools import BaseTool
from crewai.tools.tool_failure import ToolFailure, ToolFailureReason
from crewai.types.callback import SerializableCallable
from pydantic import field_serializer, model_validator

from .._core.errors import GoodMemError, GoodMemIngestionError, GoodMemInputError
from .._core.ids import Id
from .._core.scope import Scope
from .._core.threads import in_thread
from .._core.views import as_json
from ..connection import FilterOption, GoodMemConnection, IdsOption

# These come from the class. A checkpoint's copy of the schema would refuse what ours corrects.
_NOT_RESTORED = ("tool_type", "args_schema", "result_schema", "cache_function")


def never_cache(*_: object) -> bool:
    """A cached search would miss a later write, and a cached write would not happen."""
    return False


class GoodMemTool(GoodMemConnection, BaseTool):
    """Returns JSON text, or a ``ToolFailure`` in one sentence. It raises nothing."""

    cache_function: SerializableCallable = never_cache

    @model_validator(mode="before")
    @classmethod
    def _from_checkpoint(cls, options: Any) -> Any:
        if not isinstance(options, dict) or "tool_type" not in options:
            return options
        kept = {name: value for name, value in options.items() if name not in _NOT_RESTORED}
        if isinstance(pairs := kept.get("metadata_filter"), list):
            kept["metadata_filter"] = dict(pairs)
        return kept | {"saved": True}

    @abstractmethod
    def _act(self, arguments: dict[str, Any]) -> dict[str, Any]: ...

    def _run(self, *args: Any, **kwargs: Any) -> str | ToolFailure:
        given = dict(zip(self.args_schema.model_fields, args, strict=False)) | kwargs
        try:
            return as_json(self._act(dict(self.args_schema.model_validate(given))))
        except GoodMemError as error:
            return _failure(error)

    async def _arun(self, *args: Any, **kwargs: Any) -> str | ToolFailure:
        return await in_thread(self._run, *args, **kwargs)


class FilteredTool(GoodMemTool):
    """A tool that a filter bounds. A bad filter is refused when it is built; a bad id, when run."""

    metadata_filter: FilterOption = None

    _needs_mapping: ClassVar[bool] = False

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        scope = self._filtered()
        if self._needs_mapping:
            scope.require_mapping(self.name)

    @field_serializer("metadata_filter", when_used="json")
    def _as_pairs(self, condition: object) -> object:
        """CrewAI takes a key such as ``token`` for a credential, and may restore without it."""
        return list(condition.items()) if isinstance(condition, Mapping) else condition

    def _filtered(self) -> Scope:
        return Scope().narrowed(self.metadata_filter)


class ScopedTool(FilteredTool):
    """With neither ``space_ids`` nor ``metadata_filter``, it has the API key's authority."""

    space_ids: IdsOption = None

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        if isinstance(self.space_ids, Iterable) and not isinstance(self.space_ids, Id):
            self.space_ids = list(self.space_ids)
            if not self.space_ids:
                self._scope()

    def _scope(self) -> Scope:
        scope = self._filtered()
        return scope if self.space_ids is None else scope.within(self.space_ids)


def _failure(error: GoodMemError) -> ToolFailure:
    invalid = isinstance(error, GoodMemInputError)
    stored = error.created_memory_ids if isinstance(error, GoodMemIngestionError) else []
    return ToolFailure(
        message=str(error),
        reason=ToolFailureReason.INVALID_INPUT if invalid else ToolFailureReason.TOOL_REPORTED,
        code=error.code,
        retryable=error.retryable,
        details={"memory_id": stored[0]} if stored else {},
    )
