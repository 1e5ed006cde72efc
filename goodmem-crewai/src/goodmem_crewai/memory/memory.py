"""``GoodMemMemory``: CrewAI's ``Memory``, with every step that needs a vector replaced."""

import textwrap
from typing import Any, Literal, Self, Unpack, cast

from crewai import Agent, BaseLLM
from crewai.memory.types import MemoryConfig, MemoryMatch, MemoryRecord, compute_composite_score
from crewai.memory.unified_memory import Memory
from crewai.memory.utils import join_scope_paths
from pydantic import PrivateAttr, TypeAdapter

from .._core import catalog
from .._core.checks import checked_count, checked_text
from .._core.errors import GoodMemInputError
from .._core.ids import Id
from .._core.notices import logger
from .._core.search import MAX_QUERY, query_text
from .._core.threads import in_thread
from ..connection import ConnectionOptions, logged
from . import records, reporting, survival
from .backend import Backend, summary

# CrewAI puts five recalled records in a prompt, whole.
_PIECE = 4000

survival.install()


class MemoryOptions(ConnectionOptions, total=False):
    metadata_filter: dict[str, Any] | None
    reranker_id: Id | None
    indexing_timeout: float
    root_scope: str | None
    read_only: bool
    default_importance: float
    semantic_weight: float
    recency_weight: float
    importance_weight: float
    recency_half_life_days: int


_INHERITED = MemoryOptions.__annotations__.keys() & Memory.model_fields.keys()


class GoodMemMemory(Memory):
    """Memory for a crew, an agent or a flow, with no embedder, OpenAI key or local file.

    It checks its set-up when it is built, and leaves the space's other documents alone.

    Args:
        space_id: The space that holds the records.
        llm: Splits a task's result into separate facts. Without one it is stored as it is.
        **options: ``metadata_filter`` (a mapping), ``reranker_id``, ``indexing_timeout``, the
            options of ``GoodMemConnection``, and ``Memory``'s own ``root_scope``, ``read_only``,
            ``default_importance`` and scoring weights.
    """

    _backend: Backend = PrivateAttr()

    def __init__(
        self, space_id: Id, *, llm: BaseLLM | str | None = None, **options: Unpack[MemoryOptions]
    ) -> None:
        given: dict[str, Any] = dict(options)
        inherited = {name: given.pop(name) for name in _INHERITED & given.keys()}
        backend = Backend(space_id=space_id, **given)
        catalog.check(backend.searcher())
        self._adopt(backend, llm=llm, **inherited)

    def _adopt(self, backend: Backend, **inherited: Any) -> Self:
        Memory.__init__(self, storage=cast(Any, backend), **inherited)
        self._backend = backend
        survival.carry(self, backend.model_dump(mode="json"))
        return self

    def _variant(self, backend: Backend, **changes: Any) -> Self:
        fields = {name: getattr(self, name) for name in (*_INHERITED, "llm")}
        return type(self).__new__(type(self))._adopt(backend, **fields | changes)

    @classmethod
    def _restored(cls, plain: Any, options: dict[str, Any]) -> Self:
        backend = Backend(**options)
        catalog.check(backend.searcher())
        llm = TypeAdapter(Agent.model_fields["llm"].rebuild_annotation()).validate_python(plain.llm)
        fields = {name: getattr(plain, name) for name in _INHERITED}
        return cls.__new__(cls)._adopt(backend, llm=llm, **fields)

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        return self._variant(self._backend)

    def extract_memories(self, content: str) -> list[str]:
        if self.llm is None:
            return textwrap.wrap(content, _PIECE, expand_tabs=False, replace_whitespace=False)
        with logged("extract memories"):
            return super().extract_memories(content)

    def remember(self, content: str, *args: Any, **kwargs: Any) -> MemoryRecord | None:
        """Store one fact, with the options of ``remember_many``."""
        fact = checked_text(content, "A memory's content")
        return next(iter(self.remember_many([fact], *args, **kwargs)), None)

    def remember_many(
        self,
        contents: list[str],
        scope: str | None = None,
        categories: list[str] | None = None,
        metadata: dict[str, Any] | None = None,
        importance: float | None = None,
        source: str | None = None,
        private: bool = False,
        agent_role: str | None = None,
        root_scope: str | None = None,
    ) -> list[MemoryRecord]:
        """Store facts, and return their records once they can be recalled.

        CrewAI's own saves in the background, where a failure reaches no caller.
        """
        facts = [fact for fact in records.listed(contents) if str(fact).strip()]
        if self.read_only or not facts:
            return []
        value = str(facts[0]) if len(facts) == 1 else f"{len(facts)} memories"
        with reporting.saving(self, value, metadata, agent_role):
            shared: dict[str, Any] = {
                "scope": self._placed(join_scope_paths(root_scope or self.root_scope, scope)),
                "categories": records.listed(categories),
                "metadata": metadata or {},
                "importance": self.default_importance if importance is None else importance,
                "source": source,
                "private": private,
            }
            return self._backend.save([MemoryRecord(content=fact, **shared) for fact in facts])

    def recall(
        self,
        query: str,
        scope: str | None = None,
        categories: list[str] | None = None,
        limit: int = 10,
        depth: Literal["shallow", "deep"] = "shallow",
        source: str | None = None,
        include_private: bool = False,
    ) -> list[MemoryMatch]:
        """The closest records, in one request and with no LLM call, whatever ``depth`` says."""
        query = query_text(query)
        matches: list[MemoryMatch] = []
        with reporting.recalling(self, query, checked_count(limit, "limit"), matches):
            if not query.strip():
                return matches
            found, gaps = self._backend.find(
                _shortened(query),
                limit,
                records.under(self._path(scope)),
                records.in_any(categories),
                None if include_private else records.readable_by(source),
            )
            if gaps:
                logger.warning("GoodMem's recall was partial: %s", gaps[0])
            config = MemoryConfig.model_validate(self, from_attributes=True)
            for record, similarity in found:
                score, why = compute_composite_score(record, similarity, config)
                matches.append(
                    MemoryMatch(record=record, score=score, match_reasons=why, evidence_gaps=gaps)
                )
            matches.sort(key=lambda match: match.score, reverse=True)
        return matches

    def update(
        self,
        record_id: str,
        content: str | None = None,
        scope: str | None = None,
        categories: list[str] | None = None,
        metadata: dict[str, Any] | None = None,
        importance: float | None = None,
    ) -> MemoryRecord:
        """Change a record under ``root_scope``. If this fails partway, a version of it remains."""
        scope = None if scope is None else self._placed(scope)
        given: dict[str, Any] = {"content": content, "scope": scope, "categories": categories}
        given |= {"metadata": metadata, "importance": importance}
        changes = {name: value for name, value in given.items() if value is not None}
        with logged("update a memory"):
            return self._backend.revise(
                record_id, self.root_scope, {} if self.read_only else changes
            )

    def forget(self, *args: Any, **kwargs: Any) -> int:
        """Delete the records under ``root_scope`` that match every condition given."""
        if self.read_only:
            raise PermissionError("This memory is read-only; delete through one that is not.")
        return super().forget(*args, **kwargs)

    def reset(self, scope: str | None = None) -> None:
        self.forget(scope)

    def reset_all(self) -> None:
        """Delete this memory's records. Unlike CrewAI's, it stays within ``root_scope``."""
        self.reset()

    def scope(self, path: str) -> Self:
        """This memory, limited to ``path``. CrewAI's own view would not survive a copy."""
        return self._variant(self._backend, root_scope=self._path(checked_text(path, "path")))

    subscope = scope

    def slice(
        self, scopes: list[str], categories: list[str] | None = None, read_only: bool = True
    ) -> Self:
        """This memory, limited to these scopes and categories."""
        if isinstance(scopes, str) or not scopes:
            raise GoodMemInputError("scopes must be a list of at least one scope path.")
        paths = [self._path(checked_text(path, "A scope path")) for path in scopes]
        slices = (*self._backend.slices, (paths, records.listed(categories)))
        backend = self._backend.model_copy(update={"slices": slices})
        return self._variant(backend, read_only=read_only or self.read_only)

    def tree(self, path: str | None = None, max_depth: int = 3) -> str:
        """The scopes and their sizes, from one listing where CrewAI's makes one for each scope."""
        outline = self._backend.outline(self._path(path))

        def lines(at: str, depth: int) -> list[str]:
            info = summary(at, outline)
            children = info.child_scopes[:20] if depth < max_depth else []
            below = [line for child in children for line in lines(child, depth + 1)]
            return [f"{'  ' * depth}{at} ({info.record_count} records)", *below]

        return "\n".join(lines(self._path(path), 0))

    async def aextract_memories(self, content: str) -> list[str]:
        return await in_thread(self.extract_memories, content)

    async def aremember(self, *args: Any, **kwargs: Any) -> MemoryRecord | None:
        return await in_thread(self.remember, *args, **kwargs)

    async def aremember_many(self, *args: Any, **kwargs: Any) -> list[MemoryRecord]:
        return await in_thread(self.remember_many, *args, **kwargs)

    async def arecall(self, *args: Any, **kwargs: Any) -> list[MemoryMatch]:
        return await in_thread(self.recall, *args, **kwargs)

    def _path(self, scope: str | None) -> str:
        return join_scope_paths(self.root_scope, scope)

    def _placed(self, path: str) -> str:
        """Where a record for ``path`` goes: a path outside our bounds is put under them."""
        for roots in ([self._path(None)], *(paths for paths, _ in self._backend.slices)):
            if not any(records.lies_under(path, root) for root in roots):
                path = join_scope_paths(roots[0], path)
        return path


def _shortened(query: str) -> str:
    """CrewAI recalls with a whole task description. Its start and end say the most."""
    # The server may count an emoji as two characters.
    if len(query.encode("utf-16-le", "replace")) // 2 <= MAX_QUERY:
        return query
    part = MAX_QUERY // 4 - 1
    return f"{query[:part]}\n{query[-part:]}"
