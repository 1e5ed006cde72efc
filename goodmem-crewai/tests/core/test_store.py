"""``GoodMemStore``: finding a space, adding, replacing, exporting, copying and erasing."""

import asyncio
import copy
import datetime
import itertools
import pickle
import tracemalloc
from decimal import Decimal
from types import SimpleNamespace

import numpy
import pandas
import pytest
from goodmem_core import GoodMemError, GoodMemInputError, GoodMemStore, any_of, equals

from testkit import TESTS, pdf, server_process
from testkit.server import EMBEDDER_ID, KEY, OTHER_EMBEDDER_ID


def contents(store):
    return sorted(document.content for document in store.documents())


def rows(version, count=3):
    return [{"id": number, "text": f"row {number} {version}"} for number in range(count)]


def test_a_named_space_is_made_once_with_the_only_embedder(server):
    store = GoodMemStore.named("handbook", chunk_size=1000, metadata_filter={"tenant": "a"})
    assert GoodMemStore.named("handbook").space_id == store.space_id
    [space] = server.state.spaces.values()
    chunking = space["defaultChunkingConfig"]["recursive"]
    assert (chunking["chunkSize"], chunking["chunkOverlap"]) == (1000, 125)
    store.add("text")
    assert server.memories(store.space_id)[0].metadata == {"tenant": "a"}


def test_among_several_embedders_the_error_lists_the_choices(server):
    existing = server.add_space("old")
    server.add_embedder()
    with pytest.raises(GoodMemInputError, match=f"{EMBEDDER_ID}.*{OTHER_EMBEDDER_ID}"):
        GoodMemStore.named("new")
    assert GoodMemStore.named("old").space_id == existing


@pytest.mark.parametrize(
    "other",
    [{"chunk_size": 99}, {"chunk_overlap": 0}, {"embedder_id": {EMBEDDER_ID: 2}}],
    ids=str,
)
def test_a_named_space_that_was_made_otherwise_is_refused(server, other):
    GoodMemStore.named("handbook")
    with pytest.raises(GoodMemError, match="exists with"):
        GoodMemStore.named("handbook", **other)


def test_a_hybrid_space_is_searched_by_its_weights_or_the_searchs(server):
    server.add_embedder(lambda text: [float("eel" in text or "?" in text)])
    store = GoodMemStore.named("hybrid", embedder_id={EMBEDDER_ID: 1, OTHER_EMBEDDER_ID: 0.1})
    store.add(["cat", "eel"])
    assert store.search("cat?").hits[0].text == "cat"
    assert store.search("cat?", embedder_weights={OTHER_EMBEDDER_ID: 5}).hits[0].text == "eel"


def test_it_cannot_be_changed_and_pickles_without_the_key(server, space):
    mapping = {"tenant": "a"}
    store = GoodMemStore(space, api_key=KEY, metadata_filter=mapping)
    mapping["tenant"] = "b"
    store.add("a's")
    server.add(space, "b's", mapping)
    for name in ("space_id", "metadata_filter", "_scope"):
        with pytest.raises(AttributeError, match="cannot be changed"):
            setattr(store, name, None)
    assert KEY not in f"{store!r} {pickle.dumps(store)}"
    for twin in (pickle.loads(pickle.dumps(store)), copy.deepcopy(store)):
        assert contents(twin) == ["a's"]


def test_where_only_narrows(server, space, store):
    north = store.where({"tenant": "north"})
    north.add(["north's", ("north's, in German", {"lang": "de"})])
    store.where({"tenant": "south"}).add("south's")
    assert contents(north.where({"lang": "de"})) == ["north's, in German"]
    assert contents(north.where({})) == contents(north)
    assert contents(
        north.where(any_of(*(equals("tenant", t) for t in ("north", "south"))))
    ) == contents(north)
    assert contents(north.where({"tenant": "south"})) == []
    with pytest.raises(GoodMemInputError, match="contradict"):
        north.where({"tenant": "south"}).add("text")
    with pytest.raises(GoodMemInputError, match="not None"):
        store.where(None)


def test_a_name_or_a_list_of_stores_in_place_of_ids_is_refused_with_the_remedy(store):
    for wrong in ("handbook", [store]):
        with pytest.raises(GoodMemInputError, match=r"named\(name\).*not in a list"):
            GoodMemStore(wrong)


def test_a_misspelt_option_is_refused(store):
    with pytest.raises(GoodMemInputError, match="metadata_filters is not an option"):
        GoodMemStore(store.space_id, metadata_filters={"tenant": "a"})
    with pytest.raises(GoodMemInputError, match="metadata_filter is not an option"):
        store.search("cat", metadata_filter={"tenant": "a"})


def test_it_takes_a_tables_records_and_langchain_style_documents(store):
    table = pandas.DataFrame(
        {"text": ["one", "two"], "n": [1, None], "day": pandas.to_datetime(["2026-03-01", None])}
    )
    store.add(table.to_dict("records"))
    store.add(SimpleNamespace(page_content="three", metadata={"source": "a.md"}, id="x"))
    store.add(("four", {"vector": numpy.array([[1, 2.5]]), "price": Decimal("19.90")}))
    assert [(d.content, d.metadata) for d in store.documents()] == [
        ("one", {"n": 1, "day": "2026-03-01T00:00:00"}),
        ("two", {}),
        ("three", {"id": "x", "source": "a.md"}),
        ("four", {"vector": [[1, 2.5]], "price": 19.9}),
    ]
    assert contents(store.where({"price": Decimal("19.9")})) == ["four"]


@pytest.mark.parametrize(
    ("documents", "remedy"),
    [
        (pandas.DataFrame({"text": ["one"]}), r'to_dict\("records"\)'),
        ([{"id": "7", "body": "A long text."}], r"row\['body'\]"),
        ([object()], "convert each"),
        ([TESTS / "notes.md"], "store files with sync"),
        ([("text", {"third": Decimal(1) / 3})], "use a string"),
    ],
    ids=["table", "record", "object", "path", "decimal"],
)
def test_what_it_cannot_take_is_refused_with_the_line_that_converts_it(store, documents, remedy):
    with pytest.raises(GoodMemInputError, match=remedy):
        store.add(documents)


@pytest.mark.parametrize("shape", [list, iter])
def test_a_new_text_for_a_key_replaces_the_old_one(server, space, store, shape):
    store.add(rows("old", 900))
    edited = [*rows("new", 850), *rows("old", 900)[850:]]
    ids = asyncio.run(store.aadd(shape(edited), key="id"))
    assert server.texts(space) == sorted(row["text"] for row in edited)
    assert store.add(shape(edited), key="id") == ids
    assert store.where({"id": 5}).erase() == 1


def test_several_texts_for_one_key_are_replaced_together(store):
    store.add([(text, {"page": "a"}) for text in ("one", "two", "three")], key="page")
    store.add([(text, {"page": "a"}) for text in ("one", "four")], key="page")
    assert contents(store) == ["four", "one"]


def test_a_key_replaces_nothing_of_another_tenant_type_or_collection(store, tmp_path):
    (tmp_path / "a.md").write_text("file")
    store.sync(tmp_path, collection="c", metadata={"id": 1})
    store.where({"tenant": "a"}).add([("a's", {"id": 1})], key="id")
    store.add([("text", {"id": "1"}), ("flag", {"id": True})], key="id")
    store.where({"tenant": "b"}).add([("b's", {"id": 1})], key="id")
    store.add([("shared", {"id": 1})], key="id")
    assert contents(store) == ["a's", "b's", "file", "flag", "shared", "text"]


@pytest.mark.parametrize("fault", [500, "drop_after"])
def test_a_keyed_write_that_fails_at_any_request_leaves_each_key_a_text(server, fault):
    for position in itertools.count():
        store = GoodMemStore(server.add_space(), max_retries=0)
        store.add(rows("old"), key="id")
        outage = server.fail(fault, 99, skip=position)
        try:
            store.add(rows("new"), key="id")
            server.lift(outage)
            break
        except GoodMemError:
            assert server.lift(outage)
        indexed = [m for m in server.memories(store.space_id) if m.status == "COMPLETED"]
        assert {memory.metadata["id"] for memory in indexed} == {0, 1, 2}
        store.add(rows("new"), key="id")
        assert contents(store) == [row["text"] for row in rows("new")]
    assert position >= 5


def test_a_key_whose_new_text_fails_keeps_its_old_one(server, space, store):
    store.add(rows("old"), key="id")
    server.state.unembeddable = "row 1 new"
    with pytest.raises(GoodMemError, match="FAILED"):
        store.add(rows("new"), key="id")
    indexed = sorted(m.text for m in server.memories(space) if m.status == "COMPLETED")
    assert indexed == ["row 0 new", "row 1 old", "row 2 new"]


@pytest.mark.parametrize("options", [{"key": "missing"}, {"key": "id", "wait": False}])
def test_a_keyed_write_that_cannot_work_sends_nothing(server, store, options):
    with pytest.raises(GoodMemInputError):
        store.add(rows("new"), **options)
    assert not server.requests


def test_an_export_takes_a_few_requests_and_may_delete_as_it_reads(server, space, store):
    for number in range(700):
        server.add(space, f"note {number}", {"source": "mail", "n": number})
    exported = []
    for document in store.documents():
        exported.append(document)
        server.state.remove(document.memory_id)
    assert [document.content for document in exported] == [f"note {n}" for n in range(700)]
    assert len(server.requests) <= 6
    first = exported[0]
    assert (first.source, first.metadata, first.content_type) == (
        "mail",
        {"source": "mail", "n": 0},
        "text/plain",
    )
    assert first.created_at.tzinfo == datetime.timezone.utc


def test_an_export_holds_only_a_little_at_a_time():
    with server_process() as settings:
        address = {"base_url": settings["GOODMEM_BASE_URL"], "api_key": settings["GOODMEM_API_KEY"]}
        store = GoodMemStore.named("large", **address)
        store.add(f"{number} " + "x" * 100_000 for number in range(700))
        tracemalloc.start()
        size = sum(len(document.content) for document in store.documents())
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < size / 3


@pytest.mark.parametrize("tenant", ["a", "b"])
def test_a_copy_keeps_its_sources_and_collections_working(server, store, tmp_path, tenant):
    (tmp_path / "a.md").write_text("old text")
    (tmp_path / "b.pdf").write_bytes(pdf("terms"))
    old = store.where({"tenant": "a"})
    old.sync(tmp_path, collection="c")
    old.add([("note", {"title": "Mine", "id": 1})], key="id")
    store.add("someone else's")
    new = GoodMemStore.named("new").where({"tenant": tenant})
    assert old.copy_to(new) == old.copy_to(new) == 3
    assert [d.created_at for d in new.documents()] == [d.created_at for d in old.documents()]
    (tmp_path / "a.md").write_text("new text")
    assert new.sync(tmp_path, collection="c").unchanged == ["b.pdf"]
    new.add([("note", {"title": "Mine", "id": 1})])
    assert server.texts(new.space_id) == ["new text", "note", "terms"]
    assert new.search("terms", 1).hits[0].source == "b.pdf"


def test_a_file_that_never_could_be_indexed_does_not_stop_a_copy(server, store, caplog):
    server.state.unembeddable = "poison"
    with pytest.raises(GoodMemError):
        store.add(["fine", ("poison", {"source": "bad.txt"})])
    assert store.copy_to(GoodMemStore.named("new")) == 1
    assert "bad.txt" in caplog.text


def test_erase_takes_all_of_one_tenant_in_every_space(server, space):
    second = server.add_space()
    for number in range(600):
        server.add(space, f"note {number}", {"tenant": 7})
    for tenant in (7, "7", "007"):
        server.add(second, repr(tenant), {"tenant": tenant})
    both = GoodMemStore([space, second])
    assert both.where({"tenant": 7}).erase() == 601
    assert server.texts(space) + server.texts(second) == ["'007'", "'7'"]
    for erase in (both.erase, both.where({}).erase, lambda: both.erase("false")):
        with pytest.raises(GoodMemInputError, match="everything"):
            erase()
    assert both.erase(everything=True) == 2


def test_what_the_last_release_stored_opens_and_the_same_writes_add_nothing(server, tmp_path):
    space = server.load_golden(TESTS / "core/golden/documents-0.5.json")
    before, north = set(server.state.memories), GoodMemStore(space).where({"tenant": "north"})
    (tmp_path / "hr").mkdir()
    (tmp_path / "faqs.md").write_bytes("Refunds take 14 days. Grüße.\r\n".encode())
    (tmp_path / "hr/leave.txt").write_text("Leave is 25 days.")
    [terms] = north.where({"source": "terms.pdf"}).documents()
    (tmp_path / "terms.pdf").write_bytes(terms.content)
    order = {"order": 7, "day": datetime.date(2026, 3, 1), "tags": ["a", 1.0]}
    north.add(["A plain note.", ("An order note.", order)])
    assert len(north.sync(tmp_path, collection="handbook").unchanged) == 3
    assert set(server.state.memories) == before
    [hit] = north.where({"source": "faqs.md"}).search("note").hits
    assert hit.text == "Refunds take 14 days. Grüße."

    moved = GoodMemStore.named("new").where({"tenant": "north"})
    assert north.copy_to(moved) == 5
    assert len(moved.sync(tmp_path, collection="handbook").unchanged) == 3
    with pytest.raises(GoodMemInputError, match="same filter"):
        north.copy_to(GoodMemStore.named("new").where({"tenant": "other"}))


def test_a_file_that_the_last_release_garbled_is_repaired_by_the_next_sync(server, tmp_path):
    store = GoodMemStore(server.load_golden(TESTS / "core/golden/documents-0.5.json"))
    text = "Возврат товара возможен в течение четырнадцати дней с момента получения заказа.\n"
    (tmp_path / "returns.txt").write_bytes(text.encode("koi8-r"))
    stored = store.where({"source": "returns.txt"})
    assert contents(stored) != [text]
    store.sync(tmp_path, collection="legacy")
    assert contents(stored) == [text]
