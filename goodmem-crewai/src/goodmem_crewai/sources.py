"""Sends CrewAI's own ``knowledge_sources=`` to GoodMem.

CrewAI has one storage factory for the process. It asks again at every kickoff, and does not say
for whom. After a second ``use_goodmem_knowledge``, the crews built before would therefore move
into the new namespace and read its documents. ``_asker`` and ``_bind_agents`` prevent that.
"""

import gc
import inspect
import threading
from dataclasses import dataclass
from typing import Any, Unpack

from crewai import Agent, Crew
from crewai.knowledge.storage import factory as slot

from ._core.checks import checked_text
from ._core.errors import GoodMemError
from ._core.ids import Id, derived_id
from ._core.scope import Scope
from .knowledge import SOURCES_OWNER, PromptStorage, restored_files
from .storage import GoodMemKnowledgeStorage, StorageOptions

_switching = threading.Lock()


class SourcesStorage(PromptStorage):
    """Holds the sources of one agent role, or of the crew."""

    namespace: str
    collection_name: str | None = None

    def _scope(self) -> Scope:
        return (
            super()
            ._scope()
            .marked({SOURCES_OWNER: derived_id(self.namespace, self.collection_name)})
        )


def use_goodmem_knowledge(
    space_id: Id,
    namespace: str,
    *,
    min_score: float | None = None,
    **options: Unpack[StorageOptions],
) -> None:
    """Send the ``knowledge_sources=`` of the agents and crews built from now on to GoodMem.

    Within ``namespace``, each agent role has a scope of its own, and so has the crew. CrewAI calls
    every crew's collection ``crew``, so give crews that must not share their own namespace.
    """
    own: Any = {"namespace": checked_text(namespace, "namespace"), "min_score": min_score}
    template = SourcesStorage(space_id=space_id, **own, **options)
    template._scope().require_mapping("knowledge_sources")
    template.check()
    with _switching:
        old = slot._factory
        if isinstance(old, _Factory) and old.template.model_dump() != template.model_dump():
            if old.thread.is_alive() and old.thread is not threading.current_thread():
                raise GoodMemError(
                    "Another thread has set the knowledge namespace, which holds for the whole "
                    "process; to serve tenants at once, give each crew a GoodMemKnowledge."
                )
            _bind_agents(old.template)
        slot.set_knowledge_storage_factory(_Factory(template, threading.current_thread()))


@dataclass(frozen=True)
class _Factory:
    template: SourcesStorage
    thread: threading.Thread

    def __call__(self, embedder: object, name: str | None) -> GoodMemKnowledgeStorage:
        asker = _asker()
        template = _bound(asker) or self.template
        if name == "crew" and isinstance(asker, Agent):
            name = "crew (an agent's role)"
        return restored_files(embedder, self.template) or template.model_copy(
            update={"collection_name": name}
        )


def _asker() -> Agent | Crew | None:
    """The agent or crew that is rebuilding its knowledge, from the call stack."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name not in ("set_knowledge", "create_crew_knowledge"):
        frame = frame.f_back
    found = frame.f_locals.get("self") if frame else None
    return found if isinstance(found, Agent | Crew) else None


def _bound(holder: Agent | Crew | None) -> SourcesStorage | None:
    """The storage that an agent or crew already belongs to."""
    used = holder.knowledge.storage if holder and holder.knowledge else None
    storages = used, getattr(holder, "knowledge_storage", None)
    return next((storage for storage in storages if isinstance(storage, SourcesStorage)), None)


def _bind_agents(template: SourcesStorage) -> None:
    """Tie waiting agents to ``template``. Unlike a crew, an agent first asks at kickoff."""
    for item in gc.get_objects():
        waiting = Agent in type(item).__mro__ and vars(item).get("knowledge_sources")
        if waiting and not _bound(item):
            # CrewAI copies this field with the agent, and never searches it.
            item.knowledge_storage = template
