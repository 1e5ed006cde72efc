"""The memory as CrewAI drives it: in crews, agents, flows and their copies."""

import asyncio
import copy
import inspect

import pytest
from crewai import Flow
from crewai.events.event_bus import crewai_event_bus
from crewai.events.types.memory_events import MemoryQueryCompletedEvent, MemorySaveFailedEvent
from crewai.flow.flow import start
from crewai.memory.unified_memory import Memory

from goodmem_crewai import GoodMemMemory
from operations import recalled
from scripted import agent, crew, llm, prompt_of
from testkit import python

LEARNT = "The refund limit is $740."


@pytest.mark.parametrize("owner", ["crew", "agent"])
def test_later_tasks_and_a_new_process_recall_what_a_task_learnt(space, memory, owner):
    given = {"memory": memory}
    prompt_of(
        agent(llm=llm(answer=LEARNT), **given if owner == "agent" else {}),
        **given if owner == "crew" else {},
    )
    code = f"""
from goodmem_crewai import GoodMemMemory
from scripted import agent, prompt_of
print(prompt_of(agent(), memory=GoodMemMemory({space!r})))
"""
    assert LEARNT in python(code)


def test_a_later_task_of_the_same_crew_recalls(memory):
    worker = agent(llm=llm(answer=LEARNT))
    team = crew(worker, tasks=["Find the refund limit.", "Repeat the refund limit."], memory=memory)
    team.tasks[1].context = []
    asyncio.run(team.akickoff())
    assert [LEARNT in prompt for prompt in worker.llm.prompts] == [False, True]


@pytest.mark.parametrize("native", [False, True])
def test_crewais_own_memory_tools_work(memory, native):
    calls = [
        ("save_to_memory", {"contents": ["Order 1 ships Monday"]}),
        ("save_to_memory", {"contents": ["Order 2 ships Friday", "Order 3 ships Sunday"]}),
        ("search_memory", {"queries": ["order"]}),
    ]
    found = prompt_of(agent(llm=llm(*calls, native=native)), memory=memory).split("Found memories")[
        1
    ]
    assert all(day in found for day in ("Monday", "Friday", "Sunday"))


def test_a_flow_remembers_and_recalls(memory):
    class Remembering(Flow):
        @start()
        def work(self):
            self.remember(self.extract_memories("one fact"))
            self.remember("another fact")
            return recalled(self)

    assert Remembering(memory=memory).kickoff() == ["another fact", "one fact"]


def test_a_lone_agent_recalls(memory):
    memory.remember(LEARNT)
    worker = agent(memory=memory)
    worker.kickoff("What is the refund limit?")
    assert LEARNT in worker.llm.prompts[0]


@pytest.mark.parametrize(
    "view", [lambda m: m, lambda m: m.scope("/x"), lambda m: m.slice(["/x"]), copy.deepcopy]
)
@pytest.mark.parametrize("owner", ["crew", "agent"])
def test_copies_stay_on_goodmem(server, memory, owner, view):
    memory.remember(LEARNT, scope="/x")
    given = {"memory": view(memory)}
    worker = agent(**given if owner == "agent" else {})
    team = crew(worker, **given if owner == "crew" else {})
    server.requests.clear()
    team.copy().copy().kickoff()
    team.kickoff_for_each([{}, {}])
    assert [LEARNT in prompt for prompt in worker.llm.prompts] == [True] * 3
    assert len(server.sent("retrieve")) == 3
    assert worker.copy().memory is worker.memory


def test_an_llm_splits_a_result_into_facts(server, space):
    memory = GoodMemMemory(
        space, llm=llm(native=True, answer={"memories": ["fact one", "fact two"]})
    )
    prompt_of(agent(memory=memory).copy())
    assert server.texts(space) == ["fact one", "fact two"]
    assert asyncio.run(memory.aextract_memories("text")) == ["fact one", "fact two"]


def test_failures_that_crewai_swallows_are_logged_and_emitted(server, memory, caplog):
    events = []
    with crewai_event_bus.scoped_handlers():
        for kind in (MemorySaveFailedEvent, MemoryQueryCompletedEvent):
            crewai_event_bus.on(kind)(lambda source, event: events.append(event))
        memory.recall("fact")
        server.fail(503, 99)
        prompt_of(agent(), memory=memory)
        crewai_event_bus.flush()
    logged = [r.message for r in caplog.records if r.name == "goodmem_crewai"]
    assert [line.split(":")[0] for line in logged] == [
        "GoodMem could not recall",
        "GoodMem could not save to memory",
    ]
    assert all("HTTP 503" in line for line in logged)
    assert sorted(event.type for event in events) == [
        "memory_query_completed",
        "memory_save_failed",
    ]


def test_crewai_has_no_memory_method_that_we_have_not_considered():
    """A new one might embed, or call a part of the storage that our backend lacks."""
    inherited = {"drain_writes", "info", "list_categories", "list_records", "list_scopes"}
    public = {
        n
        for n, v in vars(Memory).items()
        if inspect.isfunction(v) and not n.startswith(("_", "model_"))
    }
    assert {n for n in public if getattr(GoodMemMemory, n) is getattr(Memory, n)} == inherited
    for name in public - inherited:
        ours, theirs = (
            inspect.signature(getattr(c, name)).parameters for c in (GoodMemMemory, Memory)
        )
        assert list(ours)[: len(theirs)] == list(theirs)
