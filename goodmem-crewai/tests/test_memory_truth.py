"""Memory tells the current truth, and keeps a prompt for what matters."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pytest
from crewai.memory.types import MemoryRecord

from goodmem_crewai import GoodMemError, GoodMemMemory, GoodMemStore
from operations import recalled
from scripted import agent, crew, llm, prompt_of
from testkit import TESTS, python

MONDAY, FRIDAY = (f"The weekly delivery arrives on {day}." for day in ("Monday", "Friday"))
TASK = "Plan the coming week for the shop, and say when the weekly delivery arrives."
START = datetime(2026, 3, 1, 9, 30)


def first(memory, query="When does the weekly delivery arrive?"):
    return memory.recall(query, limit=5)[0].record.content


@pytest.mark.parametrize("apart", [timedelta(days=30), timedelta(minutes=1), None], ids=str)
def test_a_fact_that_changes_and_changes_back_is_current_each_time(server, space, memory, apart):
    for step, fact in enumerate([MONDAY, FRIDAY] * 6):
        memory.remember(fact, created_at=apart and START + step * apart)
        assert first(memory) == fact
    assert server.texts(space) == [FRIDAY, MONDAY]


def test_a_fact_remembered_again_keeps_its_id_and_an_earlier_date_does_not_age_it(memory):
    old, new = memory.remember(MONDAY, created_at=START), memory.remember(MONDAY)
    assert (new.id, new.created_at > START) == (old.id, True)
    assert memory.remember(MONDAY, created_at=START) == new == memory.list_records()[0]


def test_a_short_fact_whose_value_is_most_of_its_words_is_current_too(memory):
    memory.remember("Backups run every night.", created_at=START)
    memory.remember("Backups run twice an hour.")
    assert first(memory, "When do backups run?") == "Backups run twice an hour."


@pytest.mark.parametrize(
    ("later", "follows"),
    [(timedelta(seconds=40), True), (timedelta(days=2), False), (timedelta(0), False)],
    ids=str,
)
def test_what_was_said_right_after_the_best_match_is_recalled_with_it(memory, later, follows):
    memory.remember("Which colour shall the new van be?", created_at=START)
    memory.remember("Green, please.", created_at=START + later)
    memory.remember("Lunch is at noon in the big old hall.", created_at=START - timedelta(days=9))
    found = [match.record.content for match in memory.recall("colour of the van", limit=2)]
    assert (found[0].startswith("Which"), found[1] == "Green, please.") == (True, follows)


def test_an_update_makes_a_fact_current(memory):
    record = memory.remember("The delivery arrives on Sunday.", created_at=START)
    memory.remember(FRIDAY, created_at=START + timedelta(days=1))
    memory.update(record.id, MONDAY)
    assert first(memory) == MONDAY


@pytest.mark.parametrize("fault", [500, "drop_after"])
def test_a_fact_is_never_absent_whichever_request_of_its_renewal_fails(server, fault):
    for position in itertools.count():
        space = server.add_space()
        memory = GoodMemMemory(space, max_retries=0)
        record = memory.remember(MONDAY)
        outage = server.fail(fault, 99, skip=position)
        try:
            memory.remember(MONDAY)
            server.lift(outage)
            break
        except GoodMemError:
            assert server.lift(outage)
        assert [match.record.id for match in memory.recall("delivery")] == [record.id]
        memory.remember(MONDAY)
        assert server.texts(space) == [MONDAY]
    assert position >= 5


def test_threads_that_renew_one_fact_leave_it_there_throughout(server, space, memory):
    record = memory.remember(MONDAY)

    def renew(_):
        memory.remember(MONDAY)
        return [match.record.id for match in memory.recall("delivery")]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(renew, range(64))) == [[record.id]] * 64
    memory.remember(MONDAY)
    assert server.texts(space) == [MONDAY]


def test_the_order_that_is_asked_for_stands_before_newer_ones_like_it(memory):
    for number in range(4460, 4480):
        memory.remember(
            f"Order {number} ships next week.", created_at=START + timedelta(days=number - 4460)
        )
    assert first(memory, "When does order 4461 ship?") == "Order 4461 ships next week."


def test_age_does_not_outrank_relevance(memory):
    memory.remember("The door code is 4711.", created_at=START)
    memory.remember_many([f"The {thing} is blue." for thing in ("door", "van", "sign")])
    assert first(memory, "What is the door code?") == "The door code is 4711."


def test_weights_that_a_user_sets_act_on_all_candidates(space, memory):
    memory.remember_many([f"refund {word}" for word in "abcde"], importance=0.1)
    memory.remember("A vital rule that also mentions a refund.", importance=1)
    weighted = GoodMemMemory(space, semantic_weight=0.2, importance_weight=0.8)
    assert (first(memory, "refund")[:6], first(weighted, "refund")[:7]) == ("refund", "A vital")


@pytest.mark.parametrize(
    ("limit", "fetch_k", "candidates"),
    [(1, None, 50), (5, None, 50), (10, None, 100), (20, None, 128), (200, None, 200), (5, 90, 90)],
)
def test_a_longer_recall_chooses_among_more_records(server, space, limit, fetch_k, candidates):
    GoodMemMemory(space, fetch_k=fetch_k).recall("refund", limit=limit)
    assert server.requests[-1].body["requestedSize"] == candidates


def test_each_memory_in_the_prompt_shows_its_date(memory):
    east = timezone(timedelta(hours=2))
    memory.remember(
        "The refund limit is $740.", created_at=datetime(2026, 3, 1, 11, 30, tzinfo=east)
    )
    assert "- [2026-03-01T09:30Z] The refund limit is $740." in prompt_of(agent(), memory=memory)


def test_a_tasks_answer_is_stored_without_its_template(server, space, memory):
    prompt_of(agent(llm=llm(answer="The refund limit is $740.")), memory=memory)
    assert server.texts(space) == ["The refund limit is $740."]


def test_a_terse_answer_is_shown_with_its_task(memory):
    prompt_of(agent(llm=llm(answer="$740")), memory=memory)
    assert "$740 (the answer to: What is the refund limit?)" in memory.recall("refund")[0].format()


def test_what_a_person_tells_a_lone_agent_is_kept(memory):
    agent(memory=memory).kickoff("Our invoices are due after 45 days.")
    assert recalled(memory, "invoices") == ["Our invoices are due after 45 days.\ndone"]


@pytest.mark.parametrize("stored_by", ["this release", "the last"])
def test_repeated_runs_leave_room_for_a_new_fact(memory, stored_by):
    for run in range(6):
        answer = f"{TASK} Done in run {run}."
        if stored_by == "this release":
            crew(agent(llm=llm(answer=answer)), tasks=[TASK], memory=memory).kickoff()
        else:
            result = f"Thought: I know.\nFinal Answer: {answer}"
            memory.remember(f"Task: {TASK}\nAgent: clerk\nExpected result: Text.\nResult: {result}")
    memory.remember("The weekly delivery now arrives on Friday.")
    memory.remember_many([f"Shelf {number} is full." for number in range(3)])
    memory.close()
    shown = "\n".join(match.format() for match in memory.recall(TASK, limit=5))
    assert ("now arrives on Friday" in shown, shown.count("Done in run")) == (True, 2)
    assert ("run 5" in shown, "Expected result" in shown, "Thought" in shown) == (
        True,
        False,
        False,
    )


def results_of_runs(runs, repeats, task=TASK):
    head = f"Task: {task}\nAgent: clerk\nExpected result: Text.\nResult: "
    return [head + f"{TASK} Done in run {run}. " * repeats for run in range(runs)]


@pytest.mark.parametrize(
    ("stored_by", "runs", "repeats", "searches"),
    [
        ("this release", 6, 1, 1),
        ("this release", 6, 60, 2),
        ("this release", 400, 1, 2),
        ("the last", 6, 60, 2),
        ("the last", 200, 1, 3),
    ],
)
def test_runs_that_outnumber_the_candidates_hide_no_fact(
    server, stored_by, runs, repeats, searches
):
    store = GoodMemStore.named("chunked")
    memory, other = (GoodMemMemory(store.where({"tenant": name})) for name in "ab")
    results = results_of_runs(runs, repeats)
    if stored_by == "this release":
        results = [fact for result in results for fact in memory.extract_memories(result)]
    memory.remember_many(results)
    memory.remember_many([FRIDAY, "Shelf 1 is full.", "Shelf 2 is full."])
    memory.remember(MONDAY, private=True, source="clerk")
    other.remember(MONDAY)
    memory.close()
    found = [match.record.content for match in memory.recall(TASK, limit=5)]
    assert (FRIDAY in found, MONDAY in found) == (True, False)
    assert sum("Done in run" in text for text in found) == 2
    assert len(server.sent("retrieve")) == searches


@pytest.mark.parametrize(
    "task", ["It's') OR (1 = 1", "Read C:\\new\\", "One\r\n\ttwo \x1b[0m", "Für {name} 配送 🚚"]
)
def test_runs_of_a_task_with_any_text_hide_no_fact(server, memory, task):
    results = results_of_runs(60, 1, task)
    memory.remember_many([fact for result in results for fact in memory.extract_memories(result)])
    memory.remember(FRIDAY)
    memory.close()
    assert FRIDAY in [match.record.content for match in memory.recall(TASK, limit=5)]
    assert len(server.sent("retrieve")) == 2


@pytest.fixture
def crowded(server):
    memory = GoodMemMemory(GoodMemStore.named("chunked"))
    memory.remember_many([f"{TASK} " * 1000, FRIDAY])
    return memory


def test_one_long_record_hides_no_other(crowded):
    assert [m.record.content for m in crowded.recall(TASK, limit=2)][1:] == [FRIDAY]


def test_a_failed_search_beyond_a_long_record_is_no_miss(server, crowded):
    refusal = server.fail(403, route="retrieve", skip=1)
    with pytest.raises(GoodMemError):
        crowded.recall(TASK, limit=2)
    assert refusal.fired


def test_what_memory_adds_to_a_prompt_is_bounded_and_keeps_the_passage_that_matched(server):
    memory = GoodMemMemory(GoodMemStore.named("chunked"))
    padding = "The customer wrote again. " * 120
    memory.remember_many([f"Ticket {n}. {padding}\n\nThe code is X{n}." for n in range(6)])
    matches = memory.recall("code X3", limit=5)
    assert 3000 < len("\n".join(match.format() for match in matches)) <= 4000
    assert "The code is X3." in matches[0].format()
    assert matches[0].record.content.startswith(f"Ticket 3. {padding}")


def test_records_are_imported_once_with_their_dates_scopes_and_privacy(server, space, store):
    given = [
        MemoryRecord(content="fact for all", scope="/a/b", categories=["c"], created_at=START),
        MemoryRecord(content="fact of ann", source="ann", private=True, created_at=START),
    ]
    memory = GoodMemMemory(store.where({"tenant": "a"}))
    assert memory.import_records(given) == memory.import_records(iter(given))
    assert list(server.state.embedded.values()) == [1, 1]
    assert recalled(memory) == recalled(memory, scope="/a") == ["fact for all"]
    [private] = [m.record for m in memory.recall("fact", source="ann") if m.record.private]
    assert (private.id, private.created_at) == (given[1].id, START)


def test_crewais_own_memory_is_imported_whole(space, tmp_path):
    code = f"""
from crewai.memory.storage.lancedb_storage import LanceDBStorage
from crewai.memory.types import MemoryRecord
from crewai.memory.unified_memory import Memory
from goodmem_crewai import GoodMemMemory

storage = LanceDBStorage(path="old")
storage.save([MemoryRecord(content=f"fact {{n}}", embedding=[1.0, n]) for n in range(450)])
memory = GoodMemMemory({space!r})
memory.import_records(Memory(storage=storage))
print(memory.info().record_count)
"""
    assert python(code, cwd=tmp_path) == "450\n"


def test_the_last_releases_records_are_recalled_renewed_and_forgotten(server):
    space = server.load_golden(TESTS / "golden/crew-0.5.json")
    memory, count = (
        GoodMemMemory(space, metadata_filter={"tenant": "north"}),
        len(server.memories(space)),
    )
    fields = "/desk", ["hours"], {"floor": 2}, 0.9, "ann"
    [old] = [match.record for match in memory.recall("refund", scope="/desk")]
    assert (old.scope, old.categories, old.metadata, old.importance, old.source) == fields
    assert len(memory.recall("refund", scope="/desk", source="ann")) == 2
    assert memory.remember(old.content, *fields).id == old.id
    assert len(server.memories(space)) == count
    assert memory.recall("refund limit")[0].format().endswith("Z] The refund limit is $740.")
    assert memory.forget(record_ids=[old.id]) == 1
