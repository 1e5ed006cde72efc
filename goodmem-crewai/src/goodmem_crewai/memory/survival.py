"""The two workarounds that keep a ``GoodMemMemory`` on GoodMem when CrewAI copies or saves it.

CrewAI does both by dumping ``Memory``'s own fields and building a plain ``Memory`` from them.
That one would embed with OpenAI and store in LanceDB, without a word.

1. ``Agent.copy`` has no hook, so it is wrapped to hand our memory over as it is, which is what
   ``Crew.copy`` does by itself. Agents with any other memory are left alone.
2. Our options travel in the ``storage`` field, as text. A plain ``Memory`` takes that for a
   folder name, and it is too long to be one: the attempt fails, quoting the remedy.
"""

import functools
import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote

from crewai.agents.agent_builder.base_agent import BaseAgent

_REMEDY = "This memory is in GoodMem. Restore it with goodmem_crewai.restore_checkpoint: "
_LONGER_THAN_A_FILE_NAME = 300


def as_storage_text(options: Mapping[str, Any]) -> str:
    return _REMEDY + quote(json.dumps(options).ljust(_LONGER_THAN_A_FILE_NAME), safe=' {}":,')


def saved_options(storage: object) -> dict[str, Any] | None:
    """The options in a ``storage`` field; None if it is not one of ours."""
    if isinstance(storage, str) and storage.startswith(_REMEDY):
        return dict(json.loads(unquote(storage.removeprefix(_REMEDY))))
    return None


@functools.cache
def keep_in_agent_copies() -> None:
    stock = BaseAgent.copy

    @functools.wraps(stock)
    def copy(agent: BaseAgent) -> BaseAgent:
        if not saved_options(getattr(agent.memory, "storage", None)):
            return stock(agent)
        clone = stock(agent.model_copy(update={"memory": None}))
        clone.memory = agent.memory
        return clone

    BaseAgent.copy = copy  # type: ignore[method-assign, assignment]
