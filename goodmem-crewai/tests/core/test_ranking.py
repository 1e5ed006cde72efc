"""Keyword fusion, pages, and the options that reach the server."""

import pytest
from goodmem_core import GoodMemInputError, GoodMemStore

from operations import SEARCHES
from testkit import pdf
from testkit.server import EMBEDDER_ID, LLM_ID, RERANKER_ID


@pytest.fixture
def blurred(server, space):
    """An embedder that knows no words, and prefers short texts."""
    server.state.embedders[EMBEDDER_ID] = lambda text: [1 - len(text) / 1000]
    return lambda *texts: GoodMemStore(space).add(list(texts))


@pytest.mark.parametrize("interface", SEARCHES)
@pytest.mark.parametrize(
    ("query", "wanted", "other"),
    [
        ("order 4471", "Our order 4471 ships today", "Our order {} ships"),
        ("退货期限", "商品的退货期限是十四天。", "运费由我们承担{}。"),
        ("RÜCKGABE", "Die Rückgabe ist hier frei", "Der Versand {} ist frei"),
    ],
)
def test_fusion_lifts_the_passage_with_the_querys_words(
    server, space, blurred, interface, query, wanted, other
):
    blurred(wanted, *(other.format(number) for number in range(30)), "filler " * 50)
    assert wanted not in [hit["text"] for hit in SEARCHES[interface](space, query, k=3)[0]]
    server.requests.clear()
    hits, _ = SEARCHES[interface](space, query, k=3, keyword_weight=0.5)
    assert (hits[0]["text"], hits[0]["kind"], len(hits)) == (wanted, "fused", 3)
    assert [body["requestedSize"] for body in server.sent("retrieve")] == [100]


def test_fusion_keeps_the_raw_score_and_counts_equal_texts_once(store):
    store.add([*(("cat", {"copy": number}) for number in range(5)), "cat food", "dog"])
    hits = store.search("cat", 5, keyword_weight=0.5).hits
    assert [hit.text for hit in hits] == ["cat", "cat food", "dog"]
    assert (hits[0].raw_score, hits[0].score) == (-1, 1)


def test_with_no_word_in_common_the_servers_order_stands(store, blurred):
    blurred("a", "bb", "ccc")
    assert [hit.text for hit in store.search("x", keyword_weight=0.5).hits] == ["a", "bb", "ccc"]


def test_one_common_word_does_not_outrank_the_servers_best(store, blurred):
    blurred("Hund", *(f"dog {'x' * size}" for size in range(1, 9)), "z" * 200)
    hits = store.search("which dog barks loudly at night", keyword_weight=0.5).hits
    assert hits[0].text == "Hund"


def test_a_questions_own_small_words_are_no_match(store, blurred):
    blurred("Amara: Volvo", "Amara: Prius!", "Sofia does not", "z" * 200)
    hits = store.search("What car does Amara drive?", keyword_weight=0.5).hits
    assert hits[0].text == "Amara: Volvo"


def test_one_rare_word_counts_in_a_long_query(store, blurred):
    blurred("b", "cc", "ships 4471", "z" * 200)
    query = "Write a friendly email that tells our customer when 4471 will leave the warehouse"
    assert store.search(query, keyword_weight=0.5).hits[0].text == "ships 4471"


def test_another_form_of_a_word_counts_and_the_same_form_counts_more(store, blurred):
    blurred("b", "we painted", "my paintings", "z" * 200)
    hits = store.search("paintings", keyword_weight=0.5).hits
    assert [hit.text for hit in hits[:3]] == ["my paintings", "we painted", "b"]


def test_a_number_that_only_starts_alike_is_no_match(store, blurred):
    blurred("b", "447120", "z" * 200)
    assert store.search("447199", keyword_weight=0.5).hits[0].text == "b"


def test_a_threshold_acts_on_the_rerankers_score_under_fusion(store):
    store.add(["cat", "cat food and more words"])
    options = {"reranker_id": RERANKER_ID, "keyword_weight": 0.5, "min_score": 0.4}
    assert [hit.text for hit in store.search("cat", **options).hits] == ["cat"]


def test_a_pdfs_hit_has_its_pages_and_a_texts_has_none(server, tmp_path):
    store = GoodMemStore.named("pages", chunk_overlap=0)
    (tmp_path / "terms.pdf").write_bytes(pdf("cat " * 100, "dog " * 100, "eel " * 100))
    store.sync(tmp_path, collection="c")
    store.add(("fox", {"title": "Foxes"}))
    [eel], [fox] = store.search("eel", 1).hits, store.search("fox", 1).hits
    assert (eel.source, eel.page, eel.last_page, eel.chunk_index) == ("terms.pdf", 3, 3, 2)
    assert (fox.source, fox.page, fox.last_page) == ("Foxes", None, None)
    assert eel.created_at <= fox.created_at


def test_the_servers_own_options_reach_it(server, store):
    llm = {"prompt": "{{ q }}", "llm_temp": 0, "gen_token_budget": 50}
    store.search("cat", llm_id=LLM_ID, llm_options=llm, hnsw={"ef_search": 400})
    [body] = server.sent("retrieve")
    assert llm.items() <= body["postProcessor"]["config"].items()
    assert body["hnsw"] == {
        "efSearch": 400,
        "iterativeScan": "ITERATIVE_SCAN_RELAXED_ORDER",
        "maxScanTuples": 100_000,
    }


@pytest.mark.parametrize(
    "options",
    [
        {"keyword_weight": 2},
        {"hnsw": {"efsearch": 9}},
        {"hnsw": {"iterative_scan": "on"}},
        {"embedder_weights": {"dense": 1}},
        {"llm_options": {"prompt": "x"}},
        {"llm_options": {"temperature": 0}, "llm_id": LLM_ID},
    ],
    ids=str,
)
def test_a_bad_search_option_sends_nothing(server, store, options):
    with pytest.raises(GoodMemInputError, match=next(iter(options))):
        store.search("cat", **options)
    assert not server.requests
