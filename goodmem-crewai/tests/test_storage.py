import asyncio
import copy
import pickle
import uuid
from datetime import datetime, timezone

import pytest
from crewai import Knowledge
from goodmem import Goodmem

import goodmem_crewai
from goodmem_crewai import (
    GoodMemConnection,
    GoodMemFilterError,
    GoodMemKnowledgeStorage,
    wait_for_memories,
)
from operations import tool
from scripted import agent, prompt_of
from testkit import UNKNOWN_ID, everything_in
from testkit.server import KEY, RERANKER_ID


def contents(results):
    return [result["content"] for result in results]


def test_the_exports_are_pinned():
    tools = "CreateMemory CreateSpace DeleteMemory DeleteSpace GetMemory GetSpace ListEmbedders"
    tools += " ListMemories ListRerankers ListSpaces Search UpdateSpace UploadFile"
    errors = ("", "Filter", "Id", "IndexingTimeout", "Ingestion", "Input", "Permission", "Upload")
    options = (
        "Answer",
        "Connection",
        "Knowledge",
        "Memory",
        "Search",
        "Storage",
        "Sync",
        "ToolSet",
    )
    assert set(goodmem_crewai.__all__) == {
        *(f"GoodMem{name}Tool" for name in tools.split()),
        *(f"GoodMem{name}Error" for name in errors),
        *("GoodMemConnection", "GoodMemKnowledge", "GoodMemKnowledgeStorage", "GoodMemMemory"),
        *(f"{name}Options" for name in options),
        *("GoodMemStore", "StoredDocument", "RetrievalHit", "RetrievalOutcome", "RetrievalStatus"),
        *("FailedItem", "SyncReport", "filters", "make_goodmem_tools", "restore_checkpoint"),
        *("use_goodmem_knowledge", "wait_for_memories"),
    }


def test_a_stored_passage_reaches_the_prompt(space):
    storage = GoodMemKnowledgeStorage(space_id=space)
    storage.save(["The refund limit is $500.", " \n"])
    worker = agent(knowledge=Knowledge(collection_name="handbook", sources=[], storage=storage))
    with pytest.warns(UserWarning, match="ignored without a reranker") as caught:
        prompts = [prompt_of(worker), prompt_of(worker)]
    assert all("The refund limit is $500." in prompt for prompt in prompts)
    assert sum("reranker" in str(warning.message) for warning in caught) == 1


def test_a_result_has_the_documented_keys(server, space):
    memory_id = server.add(space, "cat", {"source": "a.md", "memory_id": "forged"})
    stamp = server.state.memory(memory_id).stamps["createdAt"]
    assert GoodMemKnowledgeStorage(uuid.UUID(space)).search(["cat"]) == [
        {
            "id": server.state.memory(memory_id).chunks[0].id,
            "content": "cat",
            "score": 1,
            "metadata": {
                "memory_id": memory_id,
                "space_id": space,
                "source": "a.md",
                "chunk_index": 0,
                "created_at": datetime.fromtimestamp(stamp / 1000, timezone.utc).isoformat(),
                "raw_score": -1,
                "score_kind": "vector",
                "goodmem_partial": False,
            },
        }
    ]


def test_it_searches_every_space_and_writes_to_the_first(server, space):
    second = server.add_space()
    for text in ("cat food", "cat toy", "a big dog", "a long wet eel"):
        server.add(second, text)
    storage = GoodMemKnowledgeStorage(space, space_ids=iter([second]))
    storage.save(iter(["cat"]))
    assert contents(storage.search(["cat", "dog", "eel"], 3)) == [
        "cat",
        "a big dog",
        "a long wet eel",
    ]
    assert server.texts(space) == ["cat"]


def test_a_threshold_applies_to_a_reranker_that_ran(server, space):
    for text in ("cat", "dog"):
        server.add(space, text)
    found = [
        contents(GoodMemKnowledgeStorage(space, reranker_id=reranker).search(["cat"], 5, None, 0.3))
        for reranker in (RERANKER_ID, UNKNOWN_ID)
    ]
    assert found == [["cat"], ["cat", "dog"]]


def test_a_failure_that_crewai_swallows_is_logged(server, caplog):
    storage = GoodMemKnowledgeStorage(UNKNOWN_ID, reranker_id=RERANKER_ID)
    prompt_of(agent(knowledge=Knowledge(collection_name="c", sources=[], storage=storage)))
    assert [r.levelname for r in caplog.records if "Space not found" in r.message] == ["ERROR"]


def test_a_scoped_reset_removes_all_of_its_own_and_nothing_else(server, space):
    mine, theirs = (GoodMemKnowledgeStorage(space, metadata_filter={"tenant": t}) for t in "ab")
    mine.save([f"note {number}" for number in range(600)])
    theirs.save(["note 0"])
    with pytest.raises(PermissionError, match="allow_reset"):
        mine.reset()
    mine.allow_reset = True
    mine.reset()
    assert [memory.metadata for memory in server.memories(space)] == [{"tenant": "b"}]
    mine.save(["note 0"])
    assert contents(mine.search(["note"])) == ["note 0"]
    assert mine.search(["note"], metadata_filter={"tenant": "b"}) == []


def test_a_changed_filter_takes_effect(server, space):
    for tenant in "ab":
        server.add(space, tenant, {"tenant": tenant})
    storage = GoodMemKnowledgeStorage(space)
    other = storage.model_copy(update={"metadata_filter": {"tenant": "b"}})
    storage.metadata_filter = {"tenant": "a"}
    assert (contents(storage.search(["x"])), contents(other.search(["x"]))) == (["a"], ["b"])


def test_a_filter_is_the_objects_own_and_survives_a_dump(server, space):
    mapping = {"tenant": "a", "run": datetime(2026, 1, 1, tzinfo=timezone.utc)}
    storage = GoodMemKnowledgeStorage(space, metadata_filter=mapping)
    storage.save(["a's"])
    mapping["tenant"] = "b"
    loaded = GoodMemKnowledgeStorage.model_validate_json(storage.model_dump_json())
    assert contents(storage.search(["x"])) == contents(loaded.search(["x"])) == ["a's"]


def test_a_connection_cannot_be_changed_without_effect(space):
    storage = GoodMemKnowledgeStorage(space)
    with pytest.raises(ValueError, match="frozen") as caught:
        storage.api_key = KEY
    assert KEY not in everything_in(caught.value)
    with pytest.raises(ValueError, match="build a new object"):
        storage.model_copy(update={"api_key": "other"})


def test_saving_under_an_expression_is_refused(server, space):
    with pytest.raises(GoodMemFilterError, match="mapping"):
        GoodMemKnowledgeStorage(space, filter="TRUE").save(["cat"])
    assert not server.requests


def test_a_write_can_be_awaited_later(server, space):
    server.state.indexing = 0.2
    ids = GoodMemKnowledgeStorage(space, wait_for_indexing=False).save(["cat"])
    assert server.memories(space)[0].status == "PENDING"
    assert wait_for_memories(ids) == {ids[0]: "COMPLETED"}
    assert wait_for_memories(ids, connection=GoodMemConnection(api_key=KEY)) == {
        ids[0]: "COMPLETED"
    }


def test_async_searches_overlap_on_every_loop(server, space):
    server.add(space, "cat")
    storage, server.latency = GoodMemKnowledgeStorage(space), 0.1

    async def crowd():
        return await asyncio.gather(*(storage.asearch(["cat"]) for _ in range(8)))

    for _ in range(2):
        server.most_in_flight = 0
        assert [contents(found) for found in asyncio.run(crowd())] == [["cat"]] * 8
        assert server.most_in_flight > 1


@pytest.mark.parametrize("injected", [False, True])
def test_copies_work_and_hold_no_key(server, space, injected):
    server.add(space, "cat")
    own = {"client": Goodmem(server.url, KEY)} if injected else {"api_key": KEY}
    storage = GoodMemKnowledgeStorage(space, **own)
    pickled, dumped = pickle.dumps(storage), storage.model_dump()
    assert KEY not in f"{storage!r} {storage} {vars(storage)} {pickled} {dumped}"
    for clone in (copy.deepcopy(storage), pickle.loads(pickled), GoodMemKnowledgeStorage(**dumped)):
        assert contents(clone.search(["cat"])) == ["cat"]


@pytest.mark.parametrize(
    "wrong", [{"metadata_filters": {"tenant": "a"}}, {"apikey": KEY}, {"timeout": KEY}]
)
@pytest.mark.parametrize(
    "build",
    [
        lambda space, **o: GoodMemKnowledgeStorage(space, **o),
        lambda space, **o: goodmem_crewai.GoodMemKnowledge(space, collection_name="c", **o),
        lambda space, **o: goodmem_crewai.use_goodmem_knowledge(space, "n", **o),
        lambda space, **o: goodmem_crewai.GoodMemMemory(space, **o),
        lambda space, **o: goodmem_crewai.make_goodmem_tools(space, **o),
        lambda space, **o: tool("Search", space_ids=space, **o),
        lambda space, **o: tool("CreateMemory", **o),
    ],
)
def test_a_misspelt_option_is_refused_without_showing_the_key(space, build, wrong):
    with pytest.raises(goodmem_crewai.GoodMemInputError, match=next(iter(wrong))) as caught:
        build(space, api_key=KEY, **wrong)
    assert KEY not in everything_in(caught.value)
