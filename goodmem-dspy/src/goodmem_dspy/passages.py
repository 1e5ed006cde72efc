"""What the retriever returns: full records to the program, and only text to a prompt."""

from collections.abc import Iterable
from typing import Any, SupportsIndex, overload

from pydantic_core import SchemaSerializer, core_schema

from ._core import GoodMemError, RetrievalOutcome, citation, users_metadata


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
        """The list itself, where DSPy's own retrievers have theirs."""
        return self

    @property
    def texts(self) -> list[str]:
        """Each passage's text."""
        return [str(passage) for passage in self]

    @property
    def documents(self) -> list[Any]:
        """Each passage as a ``dspy.experimental.Document``, for answers with ``Citations``."""
        try:
            from dspy.experimental import Document
        except ImportError:
            raise GoodMemError(
                "This DSPy has no Document; use 3.0.4 or later, or .texts."
            ) from None
        titles = (citation(p["source"], p.get("page"), p.get("last_page")) for p in self)
        return [
            Document(data=text, title=title or None)
            for text, title in zip(self.texts, titles, strict=True)
        ]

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

    def __add__(self, other: list[GoodMemPassage]) -> "GoodMemPassages":  # type: ignore[override]
        return self.copy().__iadd__(other)

    def __radd__(self, other: list[GoodMemPassage]) -> "GoodMemPassages":
        return GoodMemPassages(other) + self

    def __iadd__(self, other: Iterable[GoodMemPassage]) -> "GoodMemPassages":  # type: ignore[override]
        self.extend(other)
        self.statuses += [s for s in getattr(other, "statuses", ()) if s not in self.statuses]
        return self

    def copy(self) -> "GoodMemPassages":
        """A shallow copy that keeps the statuses."""
        return self[:]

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
        # users_metadata makes a deep copy, much sooner than deepcopy does.
        metadata = users_metadata(hit.metadata) if shared else hit.metadata
        passage = GoodMemPassage(
            long_text=hit.text,
            score=hit.score,
            raw_score=hit.raw_score,
            score_kind=hit.score_kind,
            chunk_id=hit.chunk_id,
            memory_id=hit.memory_id,
            space_id=hit.space_id,
            source=hit.source,
            page=hit.page,
            last_page=hit.last_page,
            chunk_index=hit.chunk_index,
            created_at=hit.created_at and hit.created_at.isoformat(),
            goodmem_partial=passages.partial,
            # MLflow's retrieval judges read these two.
            page_content=hit.text,
            metadata={"doc_uri": hit.source or hit.memory_id, **metadata},
        )
        vars(passage)["prob"] = 0.5**rank
        passages.append(passage)
    return passages
