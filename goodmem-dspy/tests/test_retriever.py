import asyncio
import copy
import json
import pickle
from datetime import datetime, timezone

import dspy
import pytest
from dspy.utils.callback import BaseCallback
from goodmem import Goodmem

import goodmem_dspy
from goodmem_dspy import GoodMemClient, GoodMemError, GoodMemInputError, GoodMemRM, filters
from scripted import answering, last_prompt
from testkit import UNKNOWN_ID
from testkit.server import KEY, RERANKER_ID


@pytest.fixture(autouse=True)
def animals(server, space):
    for text in ("cat", "cat food", "cat toy", "a big old brown dog", "one long slippery wet eel"):
        server.add(space, text, {"source": "pets.md", "words": len(text.split())})


def test_the_exports_are_pinned():
    errors = ("", "Filter", "Id", "IndexingTimeout", "Ingestion", "Input", "Upload")
    assert set(goodmem_dspy.__all__) == {
        *(f"GoodMem{name}Error" for name in errors),
        *(f"{name}Options" for name in ("Answer", "Connection", "Search", "Sync")),
        *("GoodMemClient", "GoodMemPassage", "GoodMemPassages", "GoodMemRM", "GoodMemStore"),
        *("RetrievalHit", "RetrievalOutcome", "RetrievalStatus", "StoredDocument", "SyncReport"),
        *("FailedItem", "Listing", "filters", "make_goodmem_tools"),
    }


def test_a_passage_is_a_dict_with_attributes(server, space):
    found = GoodMemRM(space)(query="cat", k=1)
    memory = server.memories(space)[0]
    assert found.passages is found
    assert (found.texts, found.partial, found.statuses, str(found)) == (["cat"], False, [], "cat")
    assert json.loads(json.dumps(found[0])) == {
        "long_text": "cat",
        "score": 1,
        "raw_score": -1,
        "score_kind": "vector",
        "chunk_id": memory.chunks[0].id,
        "memory_id": memory.id,
        "space_id": space,
        "source": "pets.md",
        "metadata": {"doc_uri": "pets.md", "source": "pets.md", "words": 1},
        "page_content": "cat",
        "page": None,
        "last_page": None,
        "chunk_index": 0,
        "created_at": datetime.fromtimestamp(
            memory.stamps["createdAt"] / 1000, timezone.utc
        ).isoformat(),
        "goodmem_partial": False,
    }
    found[0].long_text = "edited"
    assert pickle.loads(pickle.dumps(found)).texts == ["edited"]
    assert not hasattr(found[0], "title")


def test_it_serves_dspy_retrieve(space):
    with dspy.context(rm=GoodMemRM(space)):
        assert dspy.Retrieve(k=2)("cat food").passages == ["cat food", "cat"]
        several = dspy.Retrieve(k=3)(["cat", "dog", "eel"]).passages
    assert sorted(several) == ["a big old brown dog", "cat", "one long slippery wet eel"]


@pytest.mark.parametrize("signature", ["context -> answer", "context: list[str] -> answer"])
@pytest.mark.parametrize(
    "shape", [lambda p: p, lambda p: p[:2], lambda p: p + p, str, lambda p: f"{p[:1]}"]
)
def test_passages_reach_a_prompt_as_text(space, signature, shape):
    with dspy.context(lm=(lm := answering())):
        dspy.Predict(signature)(context=shape(GoodMemRM(space)("cat food").passages))
    assert "cat food" in last_prompt(lm)
    assert space not in last_prompt(lm)


def test_filters_are_anded(space):
    rm = GoodMemRM(
        space, k=9, metadata_filter={"source": "pets.md"}, filter=filters.compare("words", "<", 3)
    )
    assert len(rm("cat")) == 3
    assert rm("cat", metadata_filter={"words": 1}).texts == ["cat"]
    assert not rm("cat", metadata_filter={"words": 5})


def test_strict_raises_on_a_partial_result(space):
    assert GoodMemRM(space, reranker_id=UNKNOWN_ID)("cat").statuses[1]["code"] == "RERANKING_FAILED"
    with pytest.raises(GoodMemError, match="RERANKING_FAILED"):
        GoodMemRM(space, reranker_id=UNKNOWN_ID, strict=True)("cat")


def test_min_score_and_fetch_k_reach_the_search(server, space):
    assert GoodMemRM(space, reranker_id=RERANKER_ID, min_score=0.4, fetch_k=7)("cat").texts == [
        "cat"
    ]
    assert server.sent("retrieve")[0]["requestedSize"] == 7


@pytest.mark.parametrize(
    "options", [{"k": 0}, {"min_score": "high"}, {"cache_ttl": 0}, {"fetch_k": 0}]
)
def test_a_bad_option_is_refused_when_it_is_built(space, options):
    with pytest.raises(GoodMemInputError, match=next(iter(options))):
        GoodMemRM(space, **options)


def test_a_prediction_is_not_searched_by_its_field_names(space):
    with pytest.raises(GoodMemInputError, match="not Prediction"):
        GoodMemRM(space)(dspy.Prediction(query="cat"))


def test_a_call_needs_exactly_one_query(space):
    with pytest.raises(GoodMemInputError, match="one query"):
        GoodMemRM(space)()


def test_it_takes_either_kind_of_client(server, space, monkeypatch):
    monkeypatch.delenv("GOODMEM_API_KEY")
    with GoodMemClient(KEY) as ours, Goodmem(server.url, KEY) as sdk:
        survivor = GoodMemRM(space, client=ours)
        assert copy.deepcopy(GoodMemRM(space, client=sdk))("cat", 1).texts == ["cat"]
    assert survivor("cat", 1).texts == ["cat"]


def test_async_calls_overlap_and_leave_the_loop_free(server, space):
    rm, server.latency = GoodMemRM(space), 0.1

    async def crowd():
        searches = asyncio.gather(*(rm.acall("cat", k=1) for _ in range(8)))
        await asyncio.sleep(0.01)
        assert not searches.done()
        return [found.texts for found in await searches]

    for _ in range(2):
        server.most_in_flight = 0
        assert asyncio.run(crowd()) == [["cat"]] * 8
        assert server.most_in_flight > 1


def test_callbacks_fire_on_both_paths(space):
    class Recorder(BaseCallback):
        def on_module_end(self, call_id, outputs, exception):
            seen.append(outputs.texts)

    seen = []
    GoodMemRM(space, callbacks=[Recorder()])("cat", 1)
    asyncio.run(GoodMemRM(space, callbacks=[Recorder()]).acall("cat", 1))
    with dspy.context(callbacks=[Recorder()]):
        asyncio.run(GoodMemRM(space).acall("cat", 1))
    assert seen == [["cat"]] * 3
