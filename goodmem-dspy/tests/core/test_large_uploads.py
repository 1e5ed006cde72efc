"""A large file is on its way while it is hashed, and is still stored once and whole."""

import asyncio
import threading
import time
from contextlib import suppress

import pytest
from goodmem import Goodmem
from goodmem_core import GoodMemStore, Operations, await_steps, run_steps
from goodmem_core.errors import GoodMemIngestionError, GoodMemInputError
from goodmem_core.ingest import files

from testkit import pdf

DATA = pdf("first", padding=1_200_000)
EDITED = pdf("other", padding=1_200_000)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_SLOW_TO_HASH", 1_000_000)
    (tmp_path / "Über.pdf").write_bytes(DATA)
    return tmp_path.resolve() / "Über.pdf"


def steps(store, path, wait=True):
    return Operations(store).write_file(path.parent, path.name, {"team": "é"}, None, wait)


def upload(store, path, wait=True):
    return run_steps(steps(store, path, wait))["memory_id"]


def stored(store):
    return [document.content for document in store.documents()]


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture
def midway(server, monkeypatch):
    """Run something once the server is receiving the file, before the request can end."""

    def arrange(action):
        may_hold = Operations._may_hold

        def late_answer(*arguments):
            monkeypatch.setattr(Operations, "_may_hold", may_hold)
            until(lambda: server.receiving)
            action()
            return may_hold(*arguments)

        monkeypatch.setattr(Operations, "_may_hold", late_answer)

    return arrange


@pytest.mark.parametrize("wait", [True, False])
def test_a_new_file_is_sent_at_once_and_read_once(server, store, path, midway, monkeypatch, wait):
    midway(lambda: monkeypatch.delattr(files.File, "read"))
    upload(store, path, wait)
    assert len(server.sent("create")) == 1
    assert stored(store) == [DATA]


def test_it_is_stored_just_as_a_small_file_is(server, store, path, monkeypatch):
    upload(tenant := store.where({"tenant": 7}), path)
    tenant.erase()
    monkeypatch.setattr(files, "_SLOW_TO_HASH", 10**9)
    upload(tenant, path)
    large, small = (request for request in server.requests if request.route == "create")
    assert large == small


def test_a_rerun_breaks_off_and_an_edit_is_stored(server, store, path):
    assert upload(store, path) == upload(store, path)
    until(lambda: not server.receiving)
    assert len(server.sent("create")) == 1
    path.write_bytes(EDITED)
    upload(store, path)
    assert sorted(stored(store)) == [DATA, EDITED]


def test_uploads_at_the_same_time_store_one_copy(store, path):
    async def many():
        return await asyncio.gather(*(await_steps(steps(store, path)) for _ in range(40)))

    assert len({result["memory_id"] for result in asyncio.run(many())}) == 1
    assert stored(store) == [DATA]


def test_a_server_that_refuses_the_order_gets_the_usual_one(server, space, path, midway):
    midway(lambda: server.fail(400, route="create"))
    upload(store := GoodMemStore(space, max_retries=0), path)
    assert stored(store) == [DATA]


@pytest.mark.parametrize("fault", [503, "drop_before", "drop_after"])
def test_a_passing_failure_is_retried(server, store, path, midway, fault):
    midway(lambda: server.fail(fault, route="create"))
    upload(store, path)
    assert stored(store) == [DATA]


@pytest.mark.parametrize(("status", "retries"), [(413, 3), (403, 3), (503, 0)])
def test_a_final_refusal_is_not_sent_again(server, space, path, midway, status, retries):
    midway(lambda: server.fail(status, route="create"))
    with pytest.raises(GoodMemIngestionError) as caught:
        upload(GoodMemStore(space, max_retries=retries), path)
    assert len(server.sent("create")) == 1
    assert server.requests[0].key not in str(caught.value)


@pytest.mark.parametrize("new", [EDITED, DATA * 2, b"%PDF"], ids=["edited", "grown", "shrunk"])
def test_a_file_that_changes_on_the_way_is_never_stored_torn(server, store, path, midway, new):
    midway(lambda: path.write_bytes(new))
    with suppress(GoodMemIngestionError):
        upload(store, path, wait=False)
    until(lambda: not server.receiving)
    memory_id = upload(store, path, wait=False)
    assert [(d.memory_id, d.content) for d in store.documents()] == [(memory_id, new)]


def test_a_file_that_changes_at_the_last_moment_is_not_kept(server, store, path):
    server.fail(lambda: path.write_bytes(EDITED), route="create")
    with pytest.raises(GoodMemIngestionError, match="changed while it was sent"):
        upload(store, path)
    assert not server.state.memories


def test_a_file_that_vanishes_leaves_no_request_open(server, store, path, midway):
    midway(path.unlink)
    with pytest.raises(GoodMemIngestionError, match="cannot be read"):
        upload(store, path)
    until(lambda: not server.receiving)
    assert not server.state.memories


def test_a_key_that_may_not_list_still_stores_it_once(server, store, path):
    server.fail(403, times=2, route="list_memories")
    assert upload(store, path) == upload(store, path)
    assert len(server.sent("create")) == 1


def test_a_cancelled_upload_stores_nothing(server, store, path, midway):
    midway((cancelled := threading.Event()).wait)

    async def cancel():
        task = asyncio.ensure_future(await_steps(steps(store, path)))
        await asyncio.to_thread(until, lambda: server.receiving)
        task.cancel()
        await asyncio.wait([task])

    try:
        asyncio.run(cancel())
    finally:
        cancelled.set()
    until(lambda: not server.receiving)
    assert not server.state.memories


def test_nothing_is_sent_where_nothing_may_be_written(server, space, path):
    with pytest.raises(GoodMemInputError):
        upload(GoodMemStore(space, filter="1 = 0"), path)
    assert not server.peers


def test_an_injected_client_sends_it_with_its_own_key(server, space, path, midway):
    midway(lambda: None)
    server.state.keys["gm_other"] = ()
    with Goodmem(base_url=server.url, api_key="gm_other") as client:
        upload(GoodMemStore(space, client=client), path)
    assert [request.key for request in server.requests if request.route == "create"] == ["gm_other"]
