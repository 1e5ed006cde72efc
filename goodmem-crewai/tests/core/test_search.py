import asyncio
import json
import threading
from functools import partial

import pytest
from goodmem_core import GoodMemStore, warn_once
from goodmem_core.errors import GoodMemError, GoodMemInputError
from goodmem_core.tool_output import as_json, search_output
from goodmem_core.transport.threads import MAX_THREADS, in_thread, parallel_map

from operations import SEARCHES
from testkit import UNKNOWN_ID, shared
from testkit.server import LLM_ID, RERANKER_ID, retrieve, status

RECORDINGS = {
    "retrieve_ok": ("vector", [0.5846], False),
    "retrieve_reranked_ok": ("reranker", [0.875, 0.25], False),
    "retrieve_bad_reranker": ("vector", [0.6305, 0.1291], True),
    "retrieve_degraded_hits": ("vector", [0.5846], True),
    "retrieve_degraded_empty": (None, [], True),
    "retrieve_reranked_bad_llm": ("reranker", [0.875, 0.25], True),
}


@pytest.fixture
def searcher(server, space, store):
    for text in ("cat", "cat food", "cat toy", "a big old brown dog", "one long slippery wet eel"):
        server.add(space, text, {"year": 2026, "sizes": {"all": [1, 2.5]}})
    return lambda **options: partial(store.search, **options)


@pytest.fixture
def events(server, space, searcher):
    """What the stand-in would answer, for a test to edit and have it replayed."""
    return retrieve(server.state, {"message": "cat", "spaceKeys": [{"spaceId": space}]})


def replay(server, events, times=9):
    server.fail(b"".join(json.dumps(event).encode() + b"\n" for event in events), times)


def texts(outcome):
    return [hit.text for hit in outcome.hits]


@pytest.mark.parametrize("interface", SEARCHES)
@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_reads_as_its_readme_says(server, space, recwarn, name, interface):
    server.fail(shared(f"captures/{name}.ndjson").read_bytes())
    kind, scores, is_partial = RECORDINGS[name]
    reranker = None if name == "retrieve_ok" else RERANKER_ID
    hits, flagged = SEARCHES[interface](space, "canary", k=5, reranker_id=reranker)
    assert [hit["score"] for hit in hits] == pytest.approx(scores, abs=0.0006)
    assert all(hit["kind"] == kind for hit in hits)
    assert flagged == is_partial
    assert any("Reranker not found" in str(w.message) for w in recwarn) == (is_partial and not hits)


@pytest.mark.parametrize("interface", SEARCHES)
def test_a_reranked_search_gives_k_hits_best_first(server, space, interface):
    for length in range(30, 0, -1):
        server.add(space, "refund policy" + " padding" * length)
    hits, flagged = SEARCHES[interface](space, "refund policy", k=12, reranker_id=RERANKER_ID)
    assert [hit["text"].count("padding") for hit in hits] == list(range(1, 13))
    assert not flagged
    assert server.sent("retrieve")[0]["requestedSize"] == 48


def test_a_hit_is_joined_to_its_memory(searcher, server, space):
    [hit] = searcher()("cat", 1).hits
    assert (hit.text, hit.score, hit.raw_score, hit.space_id) == ("cat", 1, -1, space)
    assert json.dumps(hit.metadata) == '{"year": 2026, "sizes": {"all": [1, 2.5]}}'
    assert server.state.memory(hit.memory_id).text == "cat"


def test_each_query_gets_its_best_hit_first(searcher, server):
    server.latency = 0.1
    outcome = searcher()(["cat", " ", "dog", "eel", "cat"], 3)
    assert texts(outcome) == ["cat", "a big old brown dog", "one long slippery wet eel"]
    assert len(server.requests) == 3
    assert server.most_in_flight > 1


def test_blank_queries_send_nothing(searcher, server):
    assert not searcher()(["", " "], 3).hits
    assert not server.requests


@pytest.mark.parametrize(
    ("query", "k"),
    [
        ("cat", 0),
        ("cat", True),
        ("cat", 1.5),
        ("x" * 10_001, 1),
        (None, 1),
        ({"q": "cat"}, 1),
        ("\ud800", 1),
    ],
    ids=repr,
)
def test_a_bad_query_or_count_sends_nothing(searcher, server, query, k):
    with pytest.raises(GoodMemInputError):
        searcher()(query, k)
    assert not server.requests


def test_a_threshold_applies_only_to_reranker_scores(searcher):
    assert texts(searcher(reranker_id=RERANKER_ID)("cat", 5, min_score=0.4)) == ["cat"]
    warn_once.cache_clear()
    with pytest.warns(UserWarning, match="min_score is ignored"):
        assert len(searcher()("cat", 5, min_score=0.99).hits) == 5
    fallback = searcher(reranker_id=UNKNOWN_ID)("cat", 5, min_score=0.99)
    assert (len(fallback.hits), fallback.partial, fallback.reranked) == (5, True, False)


def test_a_threshold_that_removes_everything_names_the_range(searcher):
    with pytest.warns(UserWarning, match=r"from -0\.1 to 0\.45"):
        assert not searcher(reranker_id=RERANKER_ID)("cat", 5, min_score=0.6).hits


def test_an_llm_adds_an_answer_and_leaves_the_ranking(searcher, server):
    outcome = searcher(llm_id=LLM_ID)("eel", 2)
    assert outcome.abstract_reply["text"].endswith("wet eel")
    assert (outcome.hits[0].score_kind, outcome.partial) == ("vector", False)
    config = server.sent("retrieve")[0]["postProcessor"]["config"]
    assert (config["max_results"], config["chronological_resort"]) == (2, False)


def test_an_answer_that_never_came_is_flagged(searcher, server, events):
    replay(server, events)
    assert [s.code for s in searcher(llm_id=LLM_ID)("cat", 5).statuses] == ["MALFORMED_STREAM"]


def test_a_failure_after_the_hits_still_decides_their_kind(searcher, server, events):
    events[0]["resultSetBoundary"]["stageName"] = "rerank"
    replay(server, [*events, status("RERANKING_FAILED", "late")])
    assert searcher(reranker_id=RERANKER_ID)("cat", 1).hits[0].score == 1


def test_repeats_and_unknown_events_are_passed_over(searcher, server, events):
    replay(server, [*events[:3], {"newKind": {}}, events[2], *events[3:]])
    outcome = searcher()("cat", 9)
    assert (len(outcome.hits), outcome.partial) == (5, False)


def test_the_fullest_of_several_broken_streams_is_kept(searcher, server, events):
    replay(server, events[:5], times=1)
    replay(server, events[:3], times=1)
    server.fail(503, 9)
    outcome = searcher()("cat", 5)
    assert (len(outcome.hits), outcome.statuses[0].code) == (2, "MALFORMED_STREAM")


def test_a_dead_embedder_is_warned_of_and_logged(searcher, server, caplog):
    server.fail("dead_embedder", 9)
    with pytest.warns(UserWarning, match="not an empty index.*connection refused"):
        outcome = searcher()("cat", 1)
    assert [s.code for s in outcome.statuses] == ["EMBEDDER_FAILED"]
    assert [r.levelname for r in caplog.records if "EMBEDDER_FAILED" in r.message] == ["WARNING"]


def test_a_missing_space_is_an_error(space):
    with pytest.raises(GoodMemError, match="Space not found"):
        GoodMemStore([space, UNKNOWN_ID]).search("cat", 1)


def test_a_models_view_is_bounded_and_says_so(server, space, store):
    server.add(space, "猫 short")
    server.add(space, "猫 " + "long " * 50_000, {"blob": "x" * 50_000, "topic": "pets"})
    view = search_output(store.search("猫", 2), "text")
    short, long = view["results"]
    assert (short["text"], "truncated" in short) == ("猫 short", False)
    assert (long["truncated"], long["metadata"]) == (True, {"topic": "pets"})
    assert "猫" in as_json(view)
    assert len(as_json(view)) < 21_000


def test_fan_out_from_a_full_pool_does_not_deadlock():
    everyone = threading.Barrier(MAX_THREADS)

    def fan_out():
        everyone.wait(60)
        return parallel_map(lambda n: parallel_map(abs, [n, -n]), [1, 2, 3])

    async def crowd():
        return await asyncio.gather(*(in_thread(fan_out) for _ in range(MAX_THREADS)))

    assert asyncio.run(crowd()) == [[[1, 1], [2, 2], [3, 3]]] * MAX_THREADS
