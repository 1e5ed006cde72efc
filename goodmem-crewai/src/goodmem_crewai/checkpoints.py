"""Brings GoodMem's knowledge, memory and tools back from a CrewAI checkpoint.

Our nodes are lifted out of the checkpoint, CrewAI restores the rest, and ours are put back by
their holder's id. Nothing that the process shares is changed on the way.
"""

from collections.abc import Iterator
from typing import Any, Protocol, TypeVar

from crewai import Agent, Crew, Flow
from crewai.state.checkpoint_config import CheckpointConfig
from pydantic import TypeAdapter
from typing_extensions import Self

from . import internals
from ._core import GoodMemError, GoodMemInputError
from .connection import Connected, reconnected
from .knowledge import GoodMemKnowledge
from .memory import CREWAI_OPTIONS, GoodMemMemory
from .tools.base import GoodMemTool

# Release 0.5 saved CrewAI's default weights, which were its own.
_OLD_WEIGHTS = {"semantic_weight": 0.5, "recency_weight": 0.3, "importance_weight": 0.2}
_FLOW = "flow"

Node = dict[str, Any]


class _Restorable(Protocol):
    @classmethod
    def from_checkpoint(cls, config: CheckpointConfig) -> Self: ...


_E = TypeVar("_E", bound=_Restorable)


def restore_checkpoint(
    kind: type[_E], config: CheckpointConfig, *, connection: Connected | None = None
) -> _E:
    """``kind.from_checkpoint(config)``, for a ``Crew``, ``Agent`` or ``Flow`` that uses GoodMem.

    A checkpoint holds no key. It comes from ``connection``, which may be a store, for objects that
    were given that server's address, and otherwise from the environment.
    """
    if config.restore_from is None:
        raise GoodMemInputError("The config names no checkpoint; set its restore_from.")
    lifted: dict[str, Node] = {}
    with internals.edited_checkpoint(config, lambda state: lifted.update(_lift(state))) as edited:
        restored = kind.from_checkpoint(edited)
    holders: list[Any] = [restored]
    if isinstance(restored, Crew):
        holders += [*restored.agents, restored.manager_agent, *restored.tasks]
        holders += [task.agent for task in restored.tasks]
    for holder in {id(holder): holder for holder in holders if holder is not None}.values():
        name = _FLOW if isinstance(holder, Flow) else str(holder.id)
        _put_back(holder, lifted.get(name, {}), connection)
    if isinstance(restored, Crew) and isinstance(restored.memory, GoodMemMemory):
        restored.create_crew_memory()  # type: ignore[operator]
    return restored


def _lift(state: Node) -> dict[str, Node]:
    """Take our nodes out of the state, and return them by their holder's id."""
    entities: list[Node] = state.get("entities", [])
    # CrewAI restores the entity that the checkpoint was made for, or else the first of its kind.
    index = state.get("source_entity_index") or 0
    flows = (e for e in (*entities[index : index + 1], *entities) if e.get("entity_type") == _FLOW)
    flow = next(flows, None)
    lifted: dict[str, Node] = {}
    for holder in _objects_in([entities, state.get("event_record")]):
        ours = {
            name: holder.pop(name) for name in ("knowledge", "memory") if _is_ours(holder.get(name))
        }
        if ours:
            lifted.setdefault(_FLOW if holder is flow else str(holder.get("id")), ours)
    return lifted


def _objects_in(value: object) -> Iterator[Node]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _objects_in(item)


def _is_ours(node: object) -> bool:
    return isinstance(node, dict) and bool(
        internals.knowledge_options(node.get("embedder"))
        or internals.memory_options(node.get("storage"))
    )


def _put_back(holder: Any, nodes: Node, connection: Connected | None) -> None:
    if "knowledge" in nodes:
        options = reconnected(
            internals.knowledge_options(nodes["knowledge"]["embedder"]) or {}, connection
        )
        options["paths"] = options["paths"] or None
        holder.knowledge = GoodMemKnowledge(**options)
    elif isinstance(getattr(getattr(holder, "knowledge", None), "storage", None), dict):
        raise GoodMemError(
            "CrewAI does not save the storage of Knowledge(storage=...); use GoodMemKnowledge, or "
            "call from_checkpoint yourself and assign the knowledge again."
        )
    if "memory" in nodes:
        holder.memory = _memory(nodes["memory"], connection)
    tools = getattr(holder, "tools", None) or []
    for index, tool in enumerate(tools):
        if connection and isinstance(tool, GoodMemTool):
            tools[index] = type(tool)(**reconnected(tool.model_dump(), connection))


def _memory(node: Node, connection: Connected | None) -> GoodMemMemory:
    fields = {name: node[name] for name in CREWAI_OPTIONS if name in node}
    if isinstance(node["storage"], str) and _OLD_WEIGHTS.items() <= fields.items():
        fields = {name: value for name, value in fields.items() if name not in _OLD_WEIGHTS}
    llms: TypeAdapter[Any] = TypeAdapter(Agent.model_fields["llm"].rebuild_annotation())
    llm = llms.validate_python(node.get("llm"), context={"from_checkpoint": True})
    options = reconnected(internals.memory_options(node["storage"]) or {}, connection)
    return GoodMemMemory(llm=llm, **options, **fields)
