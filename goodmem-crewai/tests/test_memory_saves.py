"""A crew's save returns once the server has accepted it, and nothing is lost by that."""

import asyncio

import pytest
from crewai.events.event_bus import crewai_event_bus
from crewai.events.types.memory_events import MemorySaveFailedEvent

from goodmem_crewai import GoodMemMemory
from operations import recalled
from scripted import agent, crew, llm, prompt_of
from testkit import python

LEARNT = "The refund limit is $740."


@pytest.fixture
def unindexed(server):
    """Nothing gets indexed until the test ends, or says so."""
    server.state.indexing = 999
    yield
    server.finish_indexing()


def save(memory, text=LEARNT, **options):
    return memory.remember_many([text], agent_role="clerk", **options)


def test_the_next_task_finds_what_is_not_yet_indexed(server, space, memory, unindexed):
    worker = agent(llm=llm(answer=LEARNT))
    team = crew(worker, tasks=["Find the refund limit.", "Repeat it."], memory=memory)
    team.tasks[1].context = []
    asyncio.run(team.akickoff())
    assert [LEARNT in prompt for prompt in worker.llm.prompts] == [False, True]
    assert {stored.status for stored in server.memories(space)} == {"PENDING"}


def test_any_recall_of_that_scope_finds_it_and_no_other(server, store, unindexed):
    def memory(tenant=7, **options):
        return GoodMemMemory(store.where({"tenant": tenant}), **options)

    save(memory(), scope="/a", categories=["c"])
    save(memory(), "A private refund.", scope="/a", source="ann", private=True)
    assert recalled(memory()) == recalled(memory(root_scope="/a"), categories=["c"]) == [LEARNT]
    assert len(recalled(memory(), source="ann")) == 2
    elsewhere = GoodMemMemory(server.add_space(), metadata_filter={"tenant": 7})
    others = [memory(8), memory("7"), memory(root_scope="/ab"), memory().slice(["/b"]), elsewhere]
    assert [recalled(other) for other in others] == [[]] * 5
    assert recalled(memory(), categories=["d"]) == []


@pytest.mark.parametrize("how", ["forget", "erase", "erase everything"])
def test_what_is_deleted_before_it_is_indexed_stays_deleted(server, space, store, unindexed, how):
    tenant = store.where({"tenant": "a"})
    save(memory := GoodMemMemory(tenant))
    {"forget": memory.reset, "erase": tenant.erase, "erase everything": lambda: store.erase(True)}[
        how
    ]()
    assert recalled(memory) == []
    memory.close()
    assert not server.memories(space)


def test_many_quick_saves_of_one_fact_end_as_one_record(server, space, memory):
    record = memory.remember(LEARNT)
    server.state.indexing = 999
    for _ in range(9):
        save(memory)
        assert any(stored.status == "COMPLETED" for stored in server.memories(space))
        assert [match.record.id for match in memory.recall("refund")] == [record.id]
    server.finish_indexing()
    memory.close()
    assert server.texts(space) == [LEARNT]


def test_a_save_outlives_its_process(server, space, unindexed):
    python(f"""
from goodmem_crewai import GoodMemMemory
from scripted import agent, llm, prompt_of
prompt_of(agent(llm=llm(answer={LEARNT!r})), memory=GoodMemMemory({space!r}))
""")
    server.finish_indexing()
    assert recalled(GoodMemMemory(space)) == [LEARNT]


def test_failed_indexing_is_tried_again(server, space, memory, caplog):
    server.state.indexing, server.state.unembeddable = 999, "refund"
    save(memory)
    server.state.unembeddable = None
    server.finish_indexing()
    memory.close()
    assert [stored.status for stored in server.memories(space)] == ["COMPLETED"]
    assert "sent to GoodMem again" in caplog.text


def test_indexing_that_keeps_failing_is_logged_and_reported_as_crewais_event(
    server, memory, caplog
):
    events, server.state.unembeddable = [], "refund"
    with crewai_event_bus.scoped_handlers():
        crewai_event_bus.on(MemorySaveFailedEvent)(lambda source, event: events.append(event))
        prompt_of(agent(llm=llm(answer=LEARNT)), memory=memory)
        memory.close()
        crewai_event_bus.flush()
    assert ["refused the text" in event.error for event in events] == [True]
    assert [r.levelname for r in caplog.records if "FAILED" in r.message] == [
        "WARNING",
        "WARNING",
        "ERROR",
    ]
    assert recalled(memory) == []


@pytest.mark.parametrize("method", ["remember", "remember_many"])
def test_a_direct_save_still_waits(server, space, memory, method):
    server.state.indexing = 0.2
    getattr(memory, method)(LEARNT)
    assert [stored.status for stored in server.memories(space)] == ["COMPLETED"]
