"""What the retriever returns: full records to the program, and only text to a prompt."""

import copy
from collections.abc import Iterable
from typing import Any, SupportsIndex, overload

from pydantic_core import SchemaSerializer, core_schema

from ._core.results import RetrievalOutcome


class GoodMemPassage(dict[str, Any]):
    """A hit, as a dict whose keys are also attributes. ``str()`` gives its text.

    Attributes:
        prob: A weight by rank, which DSPy 2.5 sums to merge several queries.
    """

    prob = 0.0

    # DSPy fills a list[str] field through pydantic, which would otherwise print the whole dict.
    __pydantic_serializer__ = SchemaSerializer(
        core_schema.any_schema(serialization=core_schema.to_string_ser_schema(when_used="always"))
    )

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def __str__(self) -> str:
        return str(self["long_text"])


class GoodMemPassages(list[GoodMemPassage]):
    """The passages, best first. ``str()`` gives their texts.

    Attributes:
        statuses: What went wrong in the search, each as ``{code, message, details}``.
    """

    def __init__(
        self, passages: Iterable[GoodMemPassage] = (), statuses: Iterable[dict[str, Any]] = ()
    ) -> None:
        super().__init__(passages)
        self.statuses = list(statuses)

    @property
    def passages(self) -> "GoodMemPassages":
        return self

    @property
    def texts(self) -> list[str]:
        return [str(passage) for passage in self]

    @property
    def partial(self) -> bool:
        """Whether part of the search failed. An empty, partial result is not a miss."""
        return bool(self.statuses)

    @overload
    def __getitem__(self, index: SupportsIndex) -> GoodMemPassage: ...
    @overload
    def __getitem__(self, index: slice) -> "GoodMemPassages": ...
    def __getitem__(self, index: SupportsIndex | slice) -> "GoodMemPassage | GoodMemPassages":
        if isinstance(index, slice):
            return GoodMemPassages(super().__getitem__(index), self.statuses)
        return super().__getitem__(index)

    def __str__(self) -> str:
        return "\n\n".join(self.texts)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        texts = core_schema.plain_serializer_function_ser_schema(lambda value: value.texts)
        return core_schema.is_instance_schema(cls, serialization=texts)


def passages_of(outcome: RetrievalOutcome, shared: bool) -> GoodMemPassages:
    """``shared`` says that a cache also holds the outcome, so the caller must get a copy."""
    passages = GoodMemPassages(statuses=[status.as_dict() for status in outcome.statuses])
    for rank, hit in enumerate(outcome.hits, start=1):
        passage = GoodMemPassage(
            long_text=hit.text,
            score=hit.score,
            raw_score=hit.raw_score,
            score_kind=hit.score_kind,
            chunk_id=hit.chunk_id,
            memory_id=hit.memory_id,
            space_id=hit.space_id,
            source=hit.source,
            metadata=copy.deepcopy(hit.metadata) if shared else hit.metadata,
            goodmem_partial=passages.partial,
        )
        vars(passage)["prob"] = 0.5**rank
        passages.append(passage)
    return passages
