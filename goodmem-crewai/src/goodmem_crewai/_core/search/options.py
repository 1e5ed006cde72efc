"""The search options, defined and checked once for everything that searches."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypedDict

from ..errors import GoodMemInputError
from ..inputs.checks import checked_count, checked_number, checked_text, refuse_unknown
from ..inputs.ids import Id, checked_weights, optional_id

# With the index's defaults, a filter sees only the 40 nearest chunks, so a small tenant gets none.
DEFAULT_HNSW = {"iterative_scan": "ITERATIVE_SCAN_RELAXED_ORDER", "max_scan_tuples": 100_000}
DEFAULT_KEYWORD_WEIGHT = 0.5

_SCANS = ("ITERATIVE_SCAN_OFF", "ITERATIVE_SCAN_RELAXED_ORDER", "ITERATIVE_SCAN_STRICT_ORDER")
_LLM_OPTIONS = {
    "prompt": checked_text,
    "sys_prompt": checked_text,
    "llm_temp": checked_number,
    "gen_token_budget": checked_count,
}
_HNSW_NUMBERS = {
    "ef_search": checked_count,
    "max_scan_tuples": checked_count,
    "scan_mem_multiplier": checked_number,
}


class SearchOptions(TypedDict, total=False):
    """How passages are ranked. Everything that searches takes these.

    Attributes:
        reranker_id: A reranker registered on the server.
        fetch_k: How many candidates the reranker, or keyword fusion, chooses from.
        min_score: Drops hits that the reranker scored lower. Vector scores are never dropped.
        keyword_weight: From 0 to 1: how much the query's own words count beside the server's score.
        embedder_weights: For a hybrid space, a weight for each embedder's id.
        hnsw: The vector index's ``ef_search``, ``iterative_scan``, ``max_scan_tuples`` and
            ``scan_mem_multiplier``.
    """

    reranker_id: Id | None
    fetch_k: int | None
    min_score: float | None
    keyword_weight: float | None
    embedder_weights: Mapping[Any, float] | None
    hnsw: Mapping[str, Any] | None


class AnswerOptions(SearchOptions, total=False):
    """The search options, where the server's LLM may also write an answer from the hits.

    Attributes:
        llm_id: An LLM registered on the server.
        llm_options: Its ``prompt``, ``sys_prompt``, ``llm_temp`` and ``gen_token_budget``.
    """

    llm_id: Id | None
    llm_options: Mapping[str, Any] | None


@dataclass(frozen=True)
class SearchSettings:
    """``AnswerOptions`` once they are checked. Every value is plain JSON."""

    reranker_id: str | None = None
    fetch_k: int | None = None
    min_score: float | None = None
    keyword_weight: float = 0
    embedder_weights: dict[str, float] | None = None
    hnsw: dict[str, Any] | None = None
    llm_id: str | None = None
    llm_options: dict[str, Any] | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any], *, fuse_by_default: bool = False) -> "SearchSettings":
        """An option that is None has its default."""
        refuse_unknown(options, AnswerOptions.__annotations__, "a search")
        given = {
            name: _CHECKS[name](value, name) for name, value in options.items() if value is not None
        }
        if "llm_options" in given and "llm_id" not in given:
            raise GoodMemInputError("llm_options has no effect without an LLM; pass llm_id too.")
        if fuse_by_default and "reranker_id" not in given:
            given.setdefault("keyword_weight", DEFAULT_KEYWORD_WEIGHT)
        return cls(**given)

    @cached_property
    def as_text(self) -> str:
        """Equal for equal settings, and hashable."""
        return repr(self)

    @property
    def idle_threshold(self) -> str | None:
        """What to tell a developer whose ``min_score`` cannot apply."""
        if self.min_score is None or self.reranker_id:
            return None
        return (
            "min_score is ignored without a reranker, because other scores have no fixed scale; "
            "set reranker_id."
        )


def _checked_share(value: object, name: str) -> float:
    if not 0 <= (share := checked_number(value, name)) <= 1:
        raise GoodMemInputError(f"{name} must be a number from 0 to 1.")
    return share


def _checked_scan(value: object, name: str) -> str:
    if value not in _SCANS:
        raise GoodMemInputError(f"{name} must be one of {', '.join(_SCANS)}.")
    return _SCANS[_SCANS.index(value)]


def _checked_fields(value: object, name: str, checks: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise GoodMemInputError(f"{name} must be a mapping, with any of {', '.join(checks)}.")
    refuse_unknown(value, checks, name)
    return {key: checks[key](item, f"{name}[{key!r}]") for key, item in value.items()}


_CHECKS: dict[str, Any] = {
    "reranker_id": optional_id,
    "fetch_k": checked_count,
    "min_score": checked_number,
    "keyword_weight": _checked_share,
    "embedder_weights": checked_weights,
    "hnsw": lambda value, name: _checked_fields(
        value, name, {"iterative_scan": _checked_scan, **_HNSW_NUMBERS}
    ),
    "llm_id": optional_id,
    "llm_options": lambda value, name: _checked_fields(value, name, _LLM_OPTIONS),
}
