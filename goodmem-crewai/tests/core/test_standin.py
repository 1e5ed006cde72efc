"""The stand-in as its users meet it, and the ways in which it is as unforgiving as a server."""

import asyncio
import importlib
import os

import pytest
from goodmem import Goodmem, PermissionDeniedError

from testkit import LIBRARY, pdf, python, server_process
from testkit.server import EMBEDDER_ID, KEY

StandIn = importlib.import_module(f"{LIBRARY}.testing").StandIn


@pytest.fixture
def sdk(server):
    with Goodmem(server.url, KEY) as client:
        yield client


def chunks(sdk, space, query, filter=None, **options):
    keys = [{"space_id": space, "filter": filter}]
    events = sdk.memories.retrieve(message=query, space_keys=keys, stream=False, **options)
    return [event.retrieved_item.chunk.chunk for event in events if event.retrieved_item]


def test_the_environment_points_at_it_for_the_block_alone(monkeypatch):
    monkeypatch.setenv("GOODMEM_API_KEY", "the real key")
    with StandIn() as server:
        assert os.environ["GOODMEM_BASE_URL"] == server.url
        assert os.environ["GOODMEM_API_KEY"] == server.api_key
    assert os.environ["GOODMEM_API_KEY"] == "the real key"
    assert "GOODMEM_BASE_URL" not in os.environ


def test_it_starts_inside_a_running_event_loop():
    async def notebook():
        with StandIn() as server, Goodmem(server.url, server.api_key) as sdk:
            return [model.embedder_id for model in sdk.embedders.list()]

    assert asyncio.run(notebook()) == [EMBEDDER_ID]


def test_a_fault_counts_its_firings_and_a_misspelt_one_is_refused():
    with StandIn() as server, Goodmem(server.url, server.api_key) as sdk:
        fault = server.fail(403, route="list_embedders")
        with pytest.raises(PermissionDeniedError):
            sdk.embedders.list()
        assert (len(sdk.embedders.list()), fault.fired) == (1, 1)
        with pytest.raises(ValueError, match="dead_embedder"):
            server.fail("dead-embedder")
        with pytest.raises(ValueError, match="retrieve"):
            server.fail(500, route="search")


def test_it_runs_as_a_module():
    with server_process() as settings:
        address, key = settings["GOODMEM_BASE_URL"], settings["GOODMEM_API_KEY"]
        with Goodmem(address, key) as sdk:
            assert sdk.embedders.list()[0].embedder_id == settings["GOODMEM_EMBEDDER_ID"]


def test_the_library_does_not_import_it():
    code = f"import sys, {LIBRARY}; print([m for m in sys.modules if '{LIBRARY}.testing' in m])"
    assert python(code) == "[]\n"


def test_a_filter_sees_only_the_forty_nearest_chunks_unless_hnsw_says_otherwise(server, space, sdk):
    for number in range(40):
        server.add(space, f"cat {number}")
    server.add(space, "dog", {"rare": "yes"})
    rare = "val('$.rare') = 'yes'"
    assert chunks(sdk, space, "cat", rare) == []
    for hnsw in ({"ef_search": 41}, {"iterative_scan": "ITERATIVE_SCAN_RELAXED_ORDER"}):
        assert len(chunks(sdk, space, "cat", rare, hnsw=hnsw)) == 1


def test_a_list_is_null_to_val(server, space, sdk):
    server.add(space, "cat", {"tags": ["a"]})
    assert chunks(sdk, space, "cat", "val('$.tags') IS NULL")


@pytest.mark.parametrize(
    ("kind", "status"), [("application/xml", "FAILED"), ("text/xml", "COMPLETED")]
)
def test_xml_is_read_only_as_text(server, space, sdk, kind, status):
    server.state.indexing = 0
    made = sdk.memories.create(space_id=space, original_content="<a>b</a>", content_type=kind)
    assert sdk.memories.get(id=made.memory_id).processing_status == status


def test_a_pdfs_chunks_carry_their_pages(server, sdk, tmp_path):
    server.state.indexing = 0
    space = sdk.spaces.create(name="s", space_embedders=[{"embedder_id": EMBEDDER_ID}]).space_id
    (tmp_path / "a.pdf").write_bytes(pdf("cat " * 100, "dog " * 100, "eel " * 100))
    sdk.memories.create(space_id=space, file_path=str(tmp_path / "a.pdf"))
    assert chunks(sdk, space, "eel")[0].metadata["source_page_end_index"] == 2


def test_a_key_may_lack_a_permission(server):
    server.state.keys["reader-key"] = {"LIST_RERANKER"}
    with Goodmem(server.url, "reader-key") as sdk:
        assert sdk.embedders.list()
        with pytest.raises(PermissionDeniedError):
            sdk.rerankers.list()
