import pickle

import pytest

from goodmem_dspy import GoodMemClient, GoodMemError, GoodMemInputError, GoodMemUploadError
from testkit.server import EMBEDDER_ID, KEY, LLM_ID


@pytest.fixture
def client(server, tmp_path):
    with GoodMemClient(upload_dir=tmp_path) as made:
        yield made


def test_a_memorys_life(server, client, space):
    def create():
        return client.create_memory(
            space, text_content="Grüße", source="mail", author="A", tags={"y", "x"}
        )

    memory_id = create()["memoryId"]
    assert create() == {
        "success": True,
        "memoryId": memory_id,
        "spaceId": space,
        "status": "COMPLETED",
    }
    memory = {
        "memoryId": memory_id,
        "spaceId": space,
        "contentType": "text/plain",
        "processingStatus": "COMPLETED",
        "createdAt": server.state.memory(memory_id).stamps["createdAt"],
        "source": "mail",
        "metadata": {"source": "mail", "author": "A", "tags": ["x", "y"]},
    }
    assert client.list_memories(space) == [memory]
    assert client.get_memory(memory_id) == {"success": True, "memory": memory}
    whole = client.get_memory(memory_id, include_content=True)
    assert (whole["content"], whole["contentEncoding"]) == ("Grüße", "text")
    assert client.delete_memory(memory_id) == {"success": True, "memoryId": memory_id}
    assert client.list_memories(space) == []


def test_a_spaces_life(client):
    assert client.list_embedders()[0] == {
        "embedderId": EMBEDDER_ID,
        "displayName": "Stand-in embedder",
        "modelIdentifier": "standin-embedder",
    }
    made = client.create_space("docs", EMBEDDER_ID)
    space = made.pop("spaceId")
    assert made == {"success": True, "name": "docs", "embedderId": EMBEDDER_ID, "reused": False}
    assert client.create_space("docs", EMBEDDER_ID)["reused"]
    assert client.list_spaces() == [
        {"spaceId": space, "name": "docs", "embedderIds": [EMBEDDER_ID]}
    ]
    client.update_space(space, labels={"snake_key": "1"})
    client.update_space(space, name="manual", labels={"b": "2"})
    assert client.get_space(space)["labels"] == {"snake_key": "1", "b": "2"}
    assert client.update_space(space, labels={}, replace_labels=True)["labels"] == {}
    assert client.delete_space(space) == {"success": True, "spaceId": space}
    assert client.list_spaces() == []


def test_documents_carry_shared_and_own_metadata(client, space):
    documents = ["cat", ("dog", {"lang": "de"}), "cat"]
    ids = client.add_documents(space, iter(documents), metadata={"lang": "en"})
    assert ids[0] == ids[2] != ids[1]
    outcome = client.retrieve("dog", space, llm_id=LLM_ID, metadata_filter={"lang": "de"})
    assert [hit.memory_id for hit in outcome.hits] == [ids[1]]
    assert outcome.abstract_reply["text"].endswith("dog")


def test_an_unwaited_write_is_one_request(server, client, space):
    assert client.create_memory(space, text_content="cat", wait=False)["status"] == "PENDING"
    assert len(server.requests) == 1


def test_a_file_needs_an_upload_dir(client, space, tmp_path):
    (tmp_path / "a.txt").write_text("cat")
    with pytest.raises(GoodMemUploadError, match="upload_dir"):
        GoodMemClient().create_memory(space, file_name=tmp_path / "a.txt")
    with pytest.raises(GoodMemUploadError, match="not a folder"):
        GoodMemClient(upload_dir="")
    with pytest.raises(GoodMemInputError, match="either"):
        client.create_memory(space, text_content="cat", file_name="a.txt")
    client.create_memory(space, file_name=tmp_path / "a.txt")
    assert client.retrieve("cat", space).hits[0].source == "a.txt"


def test_sync_stamps_its_filter(client, space, tmp_path):
    (tmp_path / "a.txt").write_text("cat")
    assert client.sync(space, tmp_path, collection="c", metadata_filter={"tenant": "a"}).added == [
        "a.txt"
    ]
    assert client.list_memories(space)[0]["metadata"] == {"tenant": "a", "title": "a.txt"}


def test_a_listing_that_stops_early_says_so(server, caplog):
    for _ in range(3):
        server.add_space()
    listing = GoodMemClient(max_list_items=2).list_spaces()
    assert (len(listing), listing.truncated) == (2, True)
    assert "max_list_items" in caplog.text


def test_the_key_is_not_in_a_client(server):
    client = GoodMemClient(KEY)
    assert KEY not in f"{vars(client)} {vars(client._connection)} {pickle.dumps(client)}"


def test_what_the_published_package_offered_is_there(server, space, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    client = GoodMemClient(upload_dir="~")
    client.create_memory(space, text_content="cat", tags="a, b")
    assert (client.base_url, client.upload_dir) == (server.url, tmp_path.resolve())
    assert client.list_memories(space)[0]["metadata"] == {"tags": ["a", "b"]}


def test_a_flag_written_as_text_means_the_same_as_to_a_tool(client, space):
    client.update_space(space, labels={"a": "1"})
    updated = client.update_space(space, labels={"b": "2"}, replace_labels="false")
    assert updated["labels"] == {"a": "1", "b": "2"}
    [memory_id] = client.add_documents(space, "cat")
    assert "content" not in client.get_memory(memory_id, include_content="false")
    with pytest.raises(GoodMemInputError, match="true or false"):
        client.get_memory(memory_id, include_content="perhaps")


def test_a_store_in_place_of_a_space_brings_its_filter(server, client, store):
    north = store.where({"tenant": "north"})
    client.add_documents(store, "shared cat")
    client.create_memory(north, text_content="north's cat")
    assert [hit.text for hit in client.retrieve("cat", north).hits] == ["north's cat"]
    assert len(client.list_memories(north)) == 1
    with pytest.raises(GoodMemError, match="others share"):
        client.delete_space(north)


def test_assignment_works_or_raises(client):
    for name, value in (("api_key", "other"), ("base_url", "http://x"), ("upload_dir", "/missing")):
        with pytest.raises((AttributeError, GoodMemInputError), match=name):
            setattr(client, name, value)
