"""Runs on the server that the environment names. docs/assumptions.md explains each ``assumed``."""

import os
import uuid
from types import SimpleNamespace

import pytest
from goodmem import MemoryCreationRequest
from goodmem_core import BulkJob, GoodMemStore
from goodmem_core.errors import GoodMemError, GoodMemIngestionError
from goodmem_core.ingest import files
from goodmem_core.ingest.head_start import HeadStart
from goodmem_core.inputs import filters
from goodmem_core.inputs.scope import Scope
from goodmem_core.resources import batches, memories, spaces
from goodmem_core.search.searcher import MAX_DEFAULT_DEPTH, MAX_QUERY
from goodmem_core.transport.connection import Connection
from goodmem_core.transport.replies import in_order, item_error

from operations import SEARCHES, save
from testkit import UNKNOWN_ID, pdf

REQUIRED = ("GOODMEM_BASE_URL", "GOODMEM_API_KEY", "GOODMEM_EMBEDDER_ID")
TLS = {"verify_ssl": os.getenv("GOODMEM_VERIFY_SSL", "").lower() != "false"}

pytestmark = [
    pytest.mark.e2e,
    pytest.mark.timeout(900),
    pytest.mark.skipif(not all(map(os.getenv, REQUIRED)), reason=f"set {', '.join(REQUIRED)}"),
]


def optional(variable):
    return os.getenv(variable) or pytest.skip(f"set {variable}")


@pytest.fixture(scope="module")
def home():
    connection, name = Connection(**TLS), f"e2e [{uuid.uuid4()}]?"
    space = GoodMemStore.named(name, embedder_id=os.environ["GOODMEM_EMBEDDER_ID"], **TLS).space_id
    yield connection, space, name
    spaces.delete_space(connection, Scope(), space)
    assert space not in [
        found["space_id"] for found in spaces.list_spaces(connection, Scope(), 10**6)
    ]


@pytest.fixture
def live(home):
    """The suite's one space, through a filter that only this test has."""
    connection, space, name = home
    tag = {"test": str(uuid.uuid4())}
    scope, store = Scope.of(space, tag), GoodMemStore(space, metadata_filter=tag, **TLS)

    def found(condition=None):
        listed = memories.iter_memories(connection, scope.narrowed(condition), content=True)
        return [memory.original_content.decode() for memory in listed]

    def create(*ids, metadata=tag):
        requests = [
            MemoryCreationRequest(
                memory_id=i, space_id=space, original_content="x", metadata=metadata
            )
            for i in ids
        ]
        return in_order(
            connection.call(lambda sdk: sdk.memories.batch_create(requests=requests)), len(ids)
        )

    return SimpleNamespace(
        connection=connection,
        space=space,
        name=name,
        tag=tag,
        scope=scope,
        found=found,
        create=create,
        store=store,
        add=lambda *items: store.add(list(items)),
        search=store.search,
    )


@pytest.mark.parametrize("interface", SEARCHES)
def test_what_is_saved_twice_is_found_once(live, interface):
    documents = [(text, live.tag) for text in ("The cat sleeps on the sofa.", "Invoices are due.")]
    assert save(live.space, documents, **TLS) == save(live.space, documents, **TLS)
    hits, partial = SEARCHES[interface](
        live.space, "the sleeping cat", k=5, metadata_filter=live.tag, **TLS
    )
    assert ([hit["text"] for hit in hits], partial) == ([text for text, _ in documents], False)


def test_a_collection_follows_its_folder(live, tmp_path):
    for days in (30, 14):
        (tmp_path / "returns.md").write_text(f"Returns within {days} days.")
        assert live.store.sync(tmp_path, collection="e2e").added == ["returns.md"]
    [hit] = live.search("returns", 5).hits
    assert (hit.source, hit.text) == ("returns.md", "Returns within 14 days.")


def test_an_llm_answers(live):
    live.add("The canary is called Oryx.")
    assert live.search(
        "What is the canary called?", 1, llm_id=optional("GOODMEM_LLM_ID")
    ).abstract_reply


@pytest.mark.parametrize("key", ["user-id", "first name", "größe", "2026"])
def test_assumed_quoted_keys(live, key):
    live.add(("yes", {key: "a"}), ("no", {key: "b"}))
    assert live.found({key: "a"}) == ["yes"]


def test_assumed_dots_nest(live):
    live.add(("nested", {"org": {"id": "x"}}), ("flat", {"org.id": "x"}))
    assert live.found({"org.id": "x"}) == ["nested"]


@pytest.mark.parametrize("value", ["C:\\new\\table", "\\", "a\\'b\\\\", "O'Brien"])
def test_assumed_backslashes(live, value):
    live.add(("yes", {"v": value}), ("no", {"v": value.replace("\\n", "\n") + " "}))
    assert live.found({"v": value}) == live.found(filters.one_of("v", [value, "x"])) == ["yes"]


def test_assumed_literals(live):
    live.add(("yes", {"n": -0.0000001, "on": True}), ("no", {"n": 0, "on": False}))
    assert live.found({"n": -1e-7}) == live.found({"on": True}) == ["yes"]
    assert live.found("1 = 0") == []


def test_assumed_what_counts_as_missing(live):
    values = {"null": None, "flag": False, "number": 0, "text": "", "list": [1]}
    live.add("absent", *((text, {"v": value}) for text, value in values.items()))
    assert sorted(live.found(filters.missing("v"))) == ["absent", "list", "null"]


def test_assumed_a_failing_cast_is_no_silent_miss(live):
    live.add(("number", {"mixed": 5}), ("text", {"mixed": "abc"}))
    try:
        outcome = live.store.where({"mixed": 5}).search("number", 5)
    except GoodMemError:
        return
    assert outcome.partial or [hit.text for hit in outcome.hits] == ["number"]


def test_assumed_an_iterative_scan_finds_a_small_tenant(live):
    """With fewer rows, PostgreSQL would not use the vector index at all."""
    live.store.add(f"cat number {n}" for n in range(10_000))
    live.add(*((f"tax form {n}", {"rare": True}) for n in range(10)))
    for query in ("cat", "cat number 7", "a sleeping kitten"):
        assert len(live.store.where({"rare": True}).search(query, 5).hits) == 5


def test_assumed_long_filters(live):
    live.add(("yes", {"v": "x"}))
    assert live.found(filters.one_of("v", ["x", *(uuid.uuid4() for _ in range(99))])) == ["yes"]


def test_assumed_search_limits(live):
    live.add("A long text about cats. " * 100)
    outcome = live.search("cats " * (MAX_QUERY // 5), MAX_DEFAULT_DEPTH)
    assert not outcome.partial
    assert len(outcome.hits) > 1
    assert all(hit.metadata == live.tag for hit in outcome.hits)


def test_assumed_lower_vector_scores_are_better(live):
    live.add("Invoices are due in March.", "The cat sleeps.")
    assert live.search("The cat sleeps.", 2).hits[0].text == "The cat sleeps."


def test_assumed_a_reranker_returns_more_than_ten(live):
    reranker = optional("GOODMEM_RERANKER_ID")
    live.add(*(f"Invoice {n} is due." for n in range(14)), "The cat sleeps.")
    outcome = live.search("The cat sleeps.", 12, reranker_id=reranker)
    assert (len(outcome.hits), outcome.reranked, outcome.hits[0].text) == (
        12,
        True,
        "The cat sleeps.",
    )


def test_assumed_one_missing_space_is_no_silent_miss(live):
    with pytest.raises(GoodMemError) as caught:
        GoodMemStore([live.space, UNKNOWN_ID], **TLS).search("cat", 1)
    assert caught.value.code in ("not_found", "forbidden")


def test_assumed_batch_order_and_conflict_code(live):
    old, new = str(uuid.uuid4()), str(uuid.uuid4())
    live.create(old)
    first, second = live.create(new, old)
    assert (first.memory.memory_id, item_error(second).code) == (new, "conflict")


def test_assumed_batch_miss_code(live):
    [known] = live.add("x")
    assert list(batches.look_up(live.connection, [UNKNOWN_ID, known], BulkJob())) == [known]
    batches.delete_ids(live.connection, live.space, [UNKNOWN_ID, known])
    assert live.found() == []


def test_assumed_batch_size(live):
    live.add(*(f"{n} " + "word " * 820 for n in range(batches.MAX_ITEMS)))
    assert len(live.found()) == batches.MAX_ITEMS


def test_assumed_an_id_can_be_reused(live):
    [memory_id] = live.add("again")
    memories.delete_memory(live.connection, Scope(), memory_id)
    assert (live.add("again"), live.found()) == ([memory_id], ["again"])


def test_assumed_not_found_has_goodmems_body(live):
    for request in (
        lambda sdk: sdk.memories.get(id=UNKNOWN_ID),
        lambda sdk: sdk.spaces.get(id=UNKNOWN_ID),
    ):
        with pytest.raises(GoodMemError) as caught:
            live.connection.call(request)
        assert caught.value.code == "not_found"


def test_assumed_text_and_metadata_survive(live):
    metadata = {"big": 2**53, "deep": {"list": [1, 2.5, None, "é"]}, "null": None}
    live.add(("Grüße 日本語 😀", metadata))
    assert live.found() == ["Grüße 日本語 😀"]
    assert live.search("Grüße", 1).hits[0].metadata == metadata | live.tag


def test_assumed_content_types(live, tmp_path):
    samples = {".json": '{"a": "text"}', ".xml": "<a>text</a>", ".html": "<p>text</p>"}
    for suffix in files.TEXT_TYPES:
        (tmp_path / f"a{suffix}").write_text(samples.get(suffix, "text"))
    (tmp_path / "a.pdf").write_bytes(pdf("text"))
    added = live.store.sync(tmp_path, collection="types").added
    assert live.store.sync(tmp_path, collection="types").unchanged == added


def test_assumed_the_request_part_may_come_last(live, tmp_path):
    (path := tmp_path / "a.pdf").write_bytes(data := pdf("text", padding=2_000_000))
    document = files.File.read(path, "a.pdf", None).document(live.scope, {})
    broken_off, finished = (HeadStart(live.connection, live.space, document) for _ in range(2))
    assert broken_off.digest() == finished.digest()
    broken_off.abandon()
    assert finished.finish(document)
    listed = memories.iter_memories(live.connection, live.scope, content=True)
    assert [(m.memory_id, m.original_content) for m in listed] == [(document.memory_id, data)]


def test_assumed_an_unreadable_file_fails_with_a_reason(live, tmp_path):
    (tmp_path / "broken.pdf").write_bytes(b"%PDF-1.4 and nothing more")
    with pytest.raises(GoodMemIngestionError) as caught:
        live.store.sync(tmp_path, collection="broken")
    assert "no reason" not in str(caught.value)


def test_assumed_listings_sort_by_age(live):
    ids = [live.add(text)[0] for text in "abc"]
    newest = memories.iter_memories(live.connection, live.scope, page_size=2, newest_first=True)
    assert [memory.memory_id for memory in newest] == ids[::-1]


def test_assumed_a_star_matches_any_part_of_a_name(live):
    assert GoodMemStore.named(live.name, **TLS).space_id == live.space


def test_assumed_neighbours_and_pages_are_numbered(live, tmp_path):
    (tmp_path / "a.pdf").write_bytes(pdf("cat " * 100, "dog " * 100, "eel " * 100))
    live.store.sync(tmp_path, collection="pages")
    hits = sorted(live.search("eel", 20).hits, key=lambda hit: hit.chunk_index)
    assert [hit.chunk_index for hit in hits] == list(range(len(hits)))
    assert (hits[0].page, hits[-1].last_page) == (1, 3)


def test_assumed_content_travels_in_batches(live, tmp_path):
    (tmp_path / "a.pdf").write_bytes(data := pdf("text", padding=2_000_000))
    live.store.sync(tmp_path, collection="copied")
    target = GoodMemStore(live.space, metadata_filter={"test": str(uuid.uuid4())}, **TLS)
    assert live.store.copy_to(target) == 1
    assert [document.content for document in target.documents()] == [data]


def test_assumed_a_selector_deletes_what_it_matches(live):
    live.add(("a", {"tenant": "a"}), ("b", {"tenant": "b"}))
    assert batches.delete_matching(live.connection, live.scope.narrowed({"tenant": "a"})) == 1
    assert live.found() == ["b"]
    batches.delete_matching(live.connection, Scope.of(live.space))
    assert live.found() == []
