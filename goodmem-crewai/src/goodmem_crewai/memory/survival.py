"""The workarounds that keep a ``GoodMemMemory`` on GoodMem when CrewAI copies or saves it.

CrewAI does both by dumping ``Memory``'s own fields and building a plain ``Memory`` from them.
That one would embed with OpenAI and store in LanceDB, without a word.

1. ``Agent.copy`` has no hook, so it is wrapped to hand our memory over as it is, which is what
   ``Crew.copy`` does by itself. Agents with any other memory are left alone.
2. Our options travel in the ``storage`` field, as text. Building a plain ``Memory`` from that
   text is refused, except inside ``restore_checkpoint``.
3. A process that never imports us has no such refusal. There the text is too long to be a folder
   name, and the embedder is unknown, so every use fails, quoting the remedy.
"""

import functools
import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote

from crewai.agents.agent_builder.base_agent import BaseAgent
from crewai.memory.storage.factory import resolve_memory_storage
from crewai.memory.unified_memory import Memory

from .._core.errors import GoodMemError

_REMEDY = "This memory is in GoodMem. Restore it with goodmem_crewai.restore_checkpoint."
_LONGER_THAN_A_FILE_NAME = 300


def carry(memory: Memory, options: Mapping[str, Any]) -> None:
    """Put ``options`` in the fields that a dump of ``memory`` keeps."""
    text = json.dumps(options).ljust(_LONGER_THAN_A_FILE_NAME)
    memory.storage = _REMEDY + quote(text, safe=' {}":,')
    memory.embedder = {"provider": _REMEDY}


def saved_options(memory: object) -> dict[str, Any] | None:
    """The options that a memory carries; None if it is not one of ours."""
    return in_storage_text(getattr(memory, "storage", None))


def in_storage_text(storage: object) -> dict[str, Any] | None:
    if isinstance(storage, str) and storage.startswith(_REMEDY):
        return dict(json.loads(unquote(storage.removeprefix(_REMEDY))))
    return None


def install() -> None:
    stock_copy, stock_init = BaseAgent.copy, Memory.model_post_init

    @functools.wraps(stock_copy)
    def copy(agent: BaseAgent) -> BaseAgent:
        if not saved_options(agent.memory):
            return stock_copy(agent)
        clone = stock_copy(agent.model_copy(update={"memory": None}))
        clone.memory = agent.memory
        return clone

    @functools.wraps(stock_init)
    def model_post_init(memory: Memory, context: Any, /) -> None:
        if saved_options(memory) and not isinstance(
            resolve_memory_storage(str(memory.storage)), dict
        ):
            raise GoodMemError(_REMEDY)
        stock_init(memory, context)

    BaseAgent.copy = copy  # type: ignore[method-assign, assignment]
    Memory.model_post_init = model_post_init  # type: ignore[method-assign, assignment]
