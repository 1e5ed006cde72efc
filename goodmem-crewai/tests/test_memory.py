"""The memory's own methods: what they store, find and refuse."""

import itertools
import json
from datetime import datetime, timedelta, timezone

import pytest

from goodmem_crewai import GoodMemError, GoodMemKnowledge, GoodMemKnowledgeStorage, GoodMemMemory
from operations import recalled, tool
from scripted import agent, crew, llm
from testkit import UNKNOWN_ID
from testkit.server import RERANKER_ID

LEARNT = "The refund limit is $740."


def test_similar_facts_are_kept_and_the_same_fact_is_one_record(server, space, memory):
    first = memory.remember_many(
        ["Order 1 ships Monday", "Order 2 ships Friday", "Order 1 ships Monday"]
    )
    again = GoodMemMemory(space).remember("Order 1 ships Monday")
    assert first[0].id == first[2].id == again.id
    assert server.texts(space) == ["Order 1 ships Monday", "Order 2 ships Friday"]


def test_a_long_record_comes_back_whole_and_once(server, memory):
    server.state.space(memory._backend.space_id)["defaultChunkingConfig"] = {"recursive": {}}
    long = "A long fact. " * 300
    stored = memory.remember(long, "/a", ["y", "x"], {"n": 1}, 0.9, "me")
    memory.remember("short")
    match, _ = memory.recall("long fact")
    assert match.record == stored
    assert (stored.content, stored.scope, stored.categories) == (long, "/a", ["x", "y"])
    assert (json.dumps(stored.metadata), stored.importance, stored.source) == (
        '{"n": 1}',
        0.9,
        "me",
    )


def test_the_stored_format_is_pinned(server):
    space = server.add_space(space_id="11111111-2222-4333-8444-555555555555")
    record = GoodMemMemory(space).remember("fact", "/t/a", ["c"], {"n": 1}, 0.5, "me", True)
    [stored] = server.memories(space)
    assert stored.metadata.pop("goodmem_record") == record.id
    assert stored.metadata.pop("goodmem_created") == record.created_at.isoformat()
    assert stored.id == "9231c752-cb9b-50f8-bf7f-4457a8080ca2"
    assert stored.metadata == {
        "n": 1,
        "goodmem_kind": "crewai_memory",
        "goodmem_scope_1": "aa1d0011-6e58-59d5-a841-6271eda82e77",
        "goodmem_scope_2": "00151286-0267-54c9-a18d-890d17818d8e",
        "goodmem_category_a59c441ba81e57118091b4975f3b96cb": "yes",
        "goodmem_fields": {"scope": "/t/a", "categories": ["c"], "importance": 0.5, "source": "me"},
        "goodmem_reader": "224dbd1d-62bf-5794-9d3a-76d8c53e75e7",
        "goodmem_private": True,
    }


def test_a_scope_sees_itself_and_below(space, memory):
    for path in ("/t", "/t/a", "/t/a/deep", "/t/ab", "/t/O'Neil\\new"):
        memory.remember(f"fact {path}", scope=path)
    inside = ["fact /t/a", "fact /t/a/deep"]
    rooted = GoodMemMemory(space, root_scope="/t/a")
    assert recalled(memory, scope="/t/a") == recalled(rooted) == inside
    assert recalled(memory.scope("/t").subscope("a")) == inside
    assert recalled(memory.slice(["/t/a/deep", "/t/O'Neil\\new"])) == [
        "fact /t/O'Neil\\new",
        "fact /t/a/deep",
    ]
    outside = memory.list_records("/t/ab")[0].id
    with pytest.raises(ValueError, match="not found"):
        rooted.update(outside, "taken")
    assert rooted.forget(record_ids=[outside]) == 0
    rooted.reset_all()
    assert len(memory.list_records()) == 3


def test_a_write_stays_inside_its_view(memory):
    assert memory.scope("/t/a").remember("fact", root_scope="/t/b").scope == "/t/a/t/b"
    assert memory.slice(["/x"], read_only=False).remember("fact").scope == "/x"
    assert memory.slice(["/x", "/y"], read_only=False).remember("fact", "/y/z").scope == "/y/z"


def test_a_long_result_is_stored_in_pieces_that_fit_a_prompt(memory):
    pieces = memory.extract_memories("A long\nanswer. " * 3000)
    assert max(map(len, pieces)) <= 4000
    assert " ".join(pieces).split() == ["A", "long", "answer."] * 3000
    assert memory.extract_memories(" ") == []


def test_tenants_and_other_documents_are_kept_apart(server, space):
    server.add(space, "fact in a document", {"tenant": "a"})
    a, b = (GoodMemMemory(space, metadata_filter={"tenant": tenant}) for tenant in "ab")
    a.remember("fact of a", metadata={"tenant": "b"})
    theirs = b.remember("fact of b")
    assert (recalled(a), recalled(b)) == (["fact of a"], ["fact of b"])
    assert a.forget(record_ids=[theirs.id]) == a.forget(metadata_filter={"tenant": "b"}) == 0
    crew(agent(), memory=a).reset_memories("memory")
    assert server.texts(space) == ["fact in a document", "fact of b"]


def test_knowledge_in_the_same_space_leaves_the_memory_alone(server, space, memory):
    memory.remember("fact")
    server.add(space, "document")
    knowledge = GoodMemKnowledge(space, collection_name="c", allow_reset=True)
    assert [result["content"] for result in knowledge.query(["fact"])] == ["document"]
    knowledge.reset()
    assert server.texts(space) == ["fact"]


def test_private_records_stay_private(server, space, memory):
    memory.remember("fact for all", source="ann")
    memory.remember("fact of ann", source="ann", private=True)
    memory.remember("fact of nobody", private=True)
    assert recalled(memory) == recalled(memory, source="bob") == ["fact for all"]
    assert recalled(memory, source="ann") == ["fact for all", "fact of ann"]
    assert len(recalled(memory, include_private=True)) == 3
    elsewhere = [
        GoodMemKnowledgeStorage(space).search(["fact"]),
        tool("ListMemories", include_content=True).run(space_id=space),
        *(tool("GetMemory").run(memory_id=stored.id) for stored in server.memories(space)),
    ]
    assert "fact of" not in str(elsewhere)


def test_forget_takes_every_condition(memory):
    memory.remember("fact a", categories=["x"], metadata={"n": 1})
    memory.remember("fact b", categories=["y"])
    third, fourth = memory.remember_many(["fact c", "fact d"])
    now = datetime.now(timezone.utc)
    assert recalled(memory, categories=["x", "y"]) == ["fact a", "fact b"]
    assert memory.forget(record_ids=[]) == memory.forget(categories=[]) == 0
    assert memory.forget(older_than=now - timedelta(hours=1)) == 0
    assert memory.forget(categories=["y"], metadata_filter={"n": 1}) == 0
    assert memory.forget(metadata_filter={"n": 1}) == memory.forget(categories=["y"]) == 1
    assert memory.forget(record_ids=[third.id], older_than=now) == 1
    assert memory.list_records() == [fourth]


def test_one_category_given_as_text_is_not_read_as_letters(server, space, memory):
    memory.remember("fact of work", categories="work")
    memory.remember("fact of w", categories="w")
    assert recalled(memory, categories="work") == ["fact of work"]
    memory.forget(categories="work")
    assert server.texts(space) == ["fact of w"]


def test_an_update_keeps_the_records_id(server, space, memory):
    old = memory.remember("old fact", "/a")
    new = memory.scope("/a").update(old.id, "new fact", scope="/b", importance=1)
    assert (new.id, new.created_at, new.scope) == (old.id, old.created_at, "/a/b")
    assert memory.update(old.id, scope=new.scope) == new
    assert memory.remember("old fact", "/a").id != old.id
    assert memory.forget(record_ids=[old.id]) == 1
    assert server.texts(space) == ["old fact"]


@pytest.mark.parametrize("fault", [500, "drop_after"])
def test_an_update_that_fails_at_any_request_loses_nothing(server, fault):
    for position in itertools.count():
        space = server.add_space()
        memory = GoodMemMemory(space, max_retries=0)
        record = memory.remember("old fact")
        outage = server.fail(fault, 99, skip=position)
        try:
            memory.update(record.id, "new fact")
            server.lift(outage)
            break
        except GoodMemError:
            assert server.lift(outage)
        assert recalled(memory) in (["old fact"], ["new fact"])
        assert len(memory.list_records()) == 1
        memory.update(record.id, "new fact")
        assert server.texts(space) == ["new fact"]
    assert position >= 4


def test_an_update_that_cannot_be_indexed_leaves_the_old_version(server, memory):
    record, server.state.unembeddable = memory.remember("old fact"), "new"
    with pytest.raises(GoodMemError, match="FAILED"):
        memory.update(record.id, "new fact")
    assert memory.list_records() == [record]


def test_a_recall_is_one_request_and_no_llm_call_however_long_the_task(server, space):
    model = llm()
    memory = GoodMemMemory(space, llm=model, reranker_id=RERANKER_ID)
    memory.remember(LEARNT)
    server.requests.clear()
    assert recalled(memory, "😀 " * 9000 + "refund limit", depth="deep") == [LEARNT]
    assert recalled(memory, " ") == []
    assert (len(server.requests), model.prompts) == (1, [])


def test_the_outline_is_read_from_one_listing(server, memory):
    for path in ("/a", "/a/x", "/ab"):
        memory.remember(f"fact {path}", path, ["c"])
    assert (memory.list_scopes(), memory.list_categories("/a")) == (["/a", "/ab"], {"c": 2})
    assert (memory.info("/a").record_count, memory.info("/a").child_scopes) == (2, ["/a/x"])
    assert [record.scope for record in memory.list_records(limit=1, offset=1)] == ["/a/x"]
    server.requests.clear()
    assert (
        memory.tree() == "/ (3 records)\n  /a (2 records)\n    /a/x (1 records)\n  /ab (1 records)"
    )
    assert len(server.requests) == 1


def test_a_read_only_memory_changes_nothing(server, space, memory):
    record = memory.remember("fact")
    for reader in (GoodMemMemory(space, read_only=True), memory.slice(["/"])):
        assert (reader.remember("other"), reader.update(record.id, "other")) == (None, record)
        with pytest.raises(PermissionError):
            reader.reset_all()
    assert server.texts(space) == ["fact"]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda space: GoodMemMemory(UNKNOWN_ID), "No space"),
        (lambda space: GoodMemMemory(space, metadata_filter="TRUE"), "mapping"),
        (lambda space: GoodMemMemory(space, embedder={"provider": "openai"}), "embedder"),
        (lambda space: GoodMemMemory(space).remember(" "), "blank"),
        (lambda space: GoodMemMemory(space).scope(None), "blank"),
        (lambda space: GoodMemMemory(space).recall(None), "must be text"),
        (lambda space: GoodMemMemory(space).slice([]), "at least one"),
    ],
)
def test_what_cannot_work_is_refused(space, build, message):
    with pytest.raises((GoodMemError, ValueError), match=message):
        build(space)
