"""Everything that leans on CrewAI's internals, for want of a hook. Tests guard each part.

CrewAI copies and saves a memory or a knowledge by dumping its own fields, and builds a plain one
from them. That one would embed with OpenAI and store locally, without a word. So:

1. Our options travel as text in fields that a dump keeps, beside an embedder that CrewAI does not
   know. A process that never imports us fails at the first use, quoting the remedy.
2. Building a plain ``Memory`` from such a dump is refused.
3. ``Agent.copy`` hands our memory over as it is, which is what ``Crew.copy`` does by itself.
"""

import functools
import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from crewai.agents.agent_builder.base_agent import BaseAgent
from crewai.memory.unified_memory import Memory
from crewai.state import runtime
from crewai.state.checkpoint_config import CheckpointConfig
from crewai.state.provider.json_provider import JsonProvider
from crewai.state.provider.sqlite_provider import SqliteProvider
from crewai.state.provider.utils import detect_provider
from crewai.tools import BaseTool, base_tool
from pydantic import BaseModel, PrivateAttr

from ._core import GoodMemError

# Stored format: these mark our knowledge and memory in a checkpoint.
KNOWLEDGE_REMEDY = "use goodmem_crewai.restore_checkpoint"
MEMORY_REMEDY = "This memory is in GoodMem. Restore it with goodmem_crewai.restore_checkpoint."


def knowledge_embedder(options: str) -> dict[str, Any]:
    """The options are text, because CrewAI drops keys such as ``session``, at any depth."""
    return {"provider": KNOWLEDGE_REMEDY, "config": {"options": options}}


def knowledge_options(embedder: object) -> dict[str, Any] | None:
    """The options in a knowledge's ``embedder``; None if it is not one of ours."""
    if isinstance(embedder, Mapping) and embedder.get("provider") == KNOWLEDGE_REMEDY:
        return dict(json.loads(embedder["config"]["options"]))
    return None


def memory_fields(options: str) -> dict[str, Any]:
    """CrewAI opens a local store only if ``storage`` is a string, so ours is a mapping."""
    return {"storage": {"goodmem": options}, "embedder": {"provider": MEMORY_REMEDY}}


def memory_options(storage: object) -> dict[str, Any] | None:
    """The options in a memory's ``storage``; None if it is not one of ours."""
    if isinstance(storage, Mapping) and "goodmem" in storage:
        return dict(json.loads(storage["goodmem"]))
    if isinstance(storage, str) and storage.startswith(MEMORY_REMEDY):  # As release 0.5 saved it
        return dict(json.loads(unquote(storage.removeprefix(MEMORY_REMEDY))))
    return None


def keep_memory_on_goodmem() -> None:
    """Install the wrapper and the refusal. Any other memory is left alone."""
    stock_copy, stock_init = BaseAgent.copy, Memory.model_post_init

    @functools.wraps(stock_copy)
    def copy(agent: BaseAgent) -> BaseAgent:
        if memory_options(getattr(agent.memory, "storage", None)) is None:
            return stock_copy(agent)
        clone = stock_copy(agent.model_copy(update={"memory": None}))
        clone.memory = agent.memory
        return clone

    @functools.wraps(stock_init)
    def model_post_init(memory: Memory, context: Any, /) -> None:
        if memory_options(memory.storage) is not None:
            raise GoodMemError(MEMORY_REMEDY)
        stock_init(memory, context)

    BaseAgent.copy = copy  # type: ignore[method-assign, assignment]
    Memory.model_post_init = model_post_init  # type: ignore[method-assign, assignment]


def register_short_tool_names(tools: Iterable[type[BaseTool]]) -> None:
    """Let a JSON project name a tool as it is imported: ``goodmem_crewai.GoodMemSearchTool``."""
    base_tool._TOOL_TYPE_REGISTRY.update({f"goodmem_crewai.{t.__name__}": t for t in tools})


class _Edited(BaseModel):
    """A provider whose first read gives the edited text. CrewAI keeps it for later checkpoints."""

    _unread: list[str] = PrivateAttr(default_factory=list)

    def from_checkpoint(self, location: str) -> str:
        return (
            self._unread.pop()
            if self._unread
            else detect_provider(location).from_checkpoint(location)
        )


class _EditedJson(_Edited, JsonProvider):
    pass


class _EditedSqlite(_Edited, SqliteProvider):
    pass


@contextmanager
def edited_checkpoint(
    config: CheckpointConfig, edit: Callable[[dict[str, Any]], object]
) -> Iterator[CheckpointConfig]:
    """A config from which CrewAI restores the checkpoint as ``edit`` leaves it."""
    location = str(config.restore_from)
    chosen = "provider" in config.model_fields_set
    provider = config.provider if chosen else detect_provider(location)
    state = json.loads(provider.from_checkpoint(location))
    edit(state)
    if hasattr(runtime, "_restore_provider"):
        edited = _EditedSqlite() if isinstance(provider, SqliteProvider) else _EditedJson()
        edited._unread.append(json.dumps(state))
        yield config.model_copy(update={"provider": edited})
        return
    # Older releases take no provider, and read the checkpoint's id from the file's name.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, f"{provider.extract_id(location)}.json")
        copy.write_text(json.dumps(state), encoding="utf-8")
        yield config.model_copy(update={"restore_from": copy})
