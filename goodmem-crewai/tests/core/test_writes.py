import datetime
import io
import json
import signal
import sqlite3
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
import tqdm
from goodmem_core import Connection, Operations, make_store, run_steps, wait_for
from goodmem_core.errors import GoodMemError, GoodMemIngestionError, GoodMemInputError
from goodmem_core.ingest.documents import text_document
from goodmem_core.inputs.scope import Scope
from goodmem_core.resources import batches

from operations import save
from testkit import LIBRARY, UNKNOWN_ID, python


@pytest.fixture
def load(server, scope):
    connection = Connection(timeout=2)

    def run(items, scope=scope, timeout=120, wait=True):
        return make_store(connection, scope, timeout).add(items, wait=wait)

    return run


def many(count, padding=0):
    return [f"document {number} " + "x" * padding for number in range(count)]


def uploaded(server):
    return [item["originalContent"] for b in server.sent("batch_create") for item in b["requests"]]


def test_the_id_recipe_is_pinned():
    scope = Scope.of("11111111-2222-4333-8444-555555555555", {"tenant": "a"})
    metadata = {"z": [1.0, 2.5, None], "día": datetime.date(2026, 3, 1), "on": True}
    recipe = (
        '["11111111-2222-4333-8444-555555555555",'
        '"3c48591d8d098a4538f5e013dfcf406e948eac4d3277b10bf614e295d6068179",'
        '{"d\\u00eda":"2026-03-01","on":true,"tenant":"a","z":[1,2.5,null]}]'
    )
    expected = uuid.uuid5(uuid.UUID("6f0d3c1e-52b7-4a86-9d14-7c3e8a5b20f9"), recipe)
    assert text_document(scope, "héllo", metadata).memory_id == str(expected)


@pytest.mark.parametrize("grpc_codes", [True, False])
def test_the_same_documents_from_threads_and_a_process_are_stored_once(server, space, grpc_codes):
    server.latency, server.state.grpc_codes = 0.02, grpc_codes
    documents = ["a", "a", "b"]
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(save, space, documents) for _ in range(2)]
    code = f"from operations import save; print(*save({space!r}, {documents!r}))"
    assert runs[0].result() == runs[1].result() == python(code).split()
    assert server.texts(space) == ["a", "b"]
    assert list(server.state.embedded.values()) == [1, 1]


def test_another_space_or_tenant_gets_its_own_memory(server, space, load):
    scopes = [Scope.of(space, {"tenant": t}) for t in "ab"] + [Scope.of(server.add_space())]
    assert len({load(["same"], scope)[0] for scope in scopes}) == len(server.state.memories) == 3


def test_the_scopes_pairs_win_over_given_metadata(server, space, load):
    scope = Scope.of(space, {"tenant": "a", "org.id": 1})
    load([("x", {"tenant": "b", "org": {"id": 2, "name": "n"}}), ("y", {"org": "flat"})], scope)
    assert [memory.metadata for memory in server.memories(space)] == [
        {"tenant": "a", "org": {"id": 1, "name": "n"}},
        {"tenant": "a", "org": {"id": 1}},
    ]


def test_a_rerun_sends_no_content(server, load):
    load(many(450))
    server.requests.clear()
    load(many(450))
    assert [request.route for request in server.requests] == ["batch_get"] * 3


def test_a_write_whose_reply_is_lost_is_stored_once(server, space, load):
    server.fail("drop_after", route="batch_create")
    [memory_id] = load(["a"])
    assert server.state.embedded == {memory_id: 1}


def test_a_failed_document_is_reported_and_a_rerun_repairs_it(server, space, load):
    server.state.unembeddable = "poison"
    with pytest.raises(GoodMemIngestionError, match="the provider refused the text") as caught:
        load(["fine", "poison"])
    assert [failure.item for failure in caught.value.failures] == ["documents[1]"]
    assert [server.state.memory(i).text for i in caught.value.created_memory_ids] == ["fine"]
    server.state.unembeddable = None
    server.requests.clear()
    load(["fine", "poison"])
    assert uploaded(server) == ["poison"]
    assert [memory.status for memory in server.memories(space)] == ["COMPLETED"] * 2


def test_a_single_write_replaces_a_failed_copy(server, store):
    server.state.unembeddable = ""
    with pytest.raises(GoodMemIngestionError, match="Could not store the text"):
        run_steps(Operations(store).write_text("a", None, True))
    server.state.unembeddable = None
    assert run_steps(Operations(store).write_text("a", None, True))["status"] == "COMPLETED"


@pytest.mark.parametrize("limit", [4_000_000, 50_000])
def test_five_thousand_documents_get_through_a_body_limit(server, space, load, limit):
    server.body_limit = limit
    load(many(5000, padding=2000))
    assert len(server.memories(space)) == 5000
    assert set(server.state.embedded.values()) == {1}


def test_one_document_over_the_body_limit_fails_alone(server, space, load):
    server.body_limit = 10_000
    with pytest.raises(GoodMemIngestionError, match=r"documents\[1\].*413"):
        load(["a", "x" * 20_000, "b"])
    assert server.texts(space) == ["a", "b"]


@pytest.mark.parametrize("strict_batches", [True, False])
def test_one_invalid_document_fails_alone(server, space, load, strict_batches):
    server.state.strict_batches = strict_batches
    with pytest.raises(GoodMemIngestionError, match="50 keys"):
        load(["a", ("b", {f"k{n}": n for n in range(51)}), "c"])
    assert server.texts(space) == ["a", "c"]


def test_a_thousand_documents_get_through_a_rate_limit(server, space):
    server.rate_limit = 6
    save(space, many(1000), max_retries=0)
    assert [memory.status for memory in server.memories(space)] == ["COMPLETED"] * 1000


def test_a_passing_failure_of_one_item_resends_only_that_item(server, load):
    results = [
        {"success": False, "requestIndex": 1, "error": {"code": 14, "message": "busy"}},
        {"success": True, "requestIndex": 0},
    ]
    server.fail(json.dumps({"results": results}).encode(), route="batch_create")
    load(["a", "b"], wait=False)
    assert uploaded(server) == ["a", "b", "b"]


def test_a_reply_that_leaves_out_items_is_no_success(server, load):
    server.fail(b'{"results": []}', 9, route="batch_create")
    with pytest.raises(GoodMemIngestionError, match="cut short"):
        load(["a"], wait=False)


def test_after_a_failure_partway_a_rerun_sends_only_the_rest(server, space, scope):
    # A batch that timed out on a busy machine would be stored, and never acknowledged.
    load = make_store(Connection(timeout=10), scope, 120).add
    outage = server.fail(503, 999, route="batch_create", skip=3)
    with pytest.raises(GoodMemIngestionError, match="600 documents are stored") as caught:
        load(many(5000))
    assert set(caught.value.created_memory_ids) == server.state.memories.keys()
    assert (caught.value.status_code, caught.value.retryable) == (503, True)
    outage.times = 0
    server.requests.clear()
    load(many(5000))
    assert (len(uploaded(server)), len(server.memories(space))) == (4400, 5000)


def test_a_missing_space_stops_the_load_early(server, load):
    with pytest.raises(GoodMemIngestionError, match="Space not found"):
        load(iter(many(20_000)), Scope.of(UNKNOWN_ID))
    assert len(uploaded(server)) <= batches.PARALLEL_REQUESTS * batches.MAX_ITEMS


def test_a_memory_that_vanishes_while_it_is_indexed_is_written_again(server, space, load):
    def vanish():
        server.state.remove(server.memories(space)[0].id)

    server.fail(vanish, route="batch_get")
    load(["a"])
    assert server.texts(space) == ["a"]
    server.state.remove(server.memories(space)[0].id)
    server.fail(vanish, 99, route="batch_get")
    with pytest.raises(GoodMemIngestionError, match="keeps vanishing"):
        load(["a"])


def test_when_only_the_wait_fails_the_error_gives_the_id(server, space, load):
    server.state.indexing = 999
    with pytest.raises(GoodMemIngestionError, match="not yet searchable") as caught:
        load(["a"], timeout=0.1)
    [memory] = server.memories(space)
    assert caught.value.pending_memory_ids == caught.value.created_memory_ids == [memory.id]
    assert memory.id in str(caught.value)
    assert load(["a"], wait=False) == [memory.id]


CYCLE = []
CYCLE.append(CYCLE)


@pytest.mark.parametrize(
    "bad",
    [
        " ",
        None,
        b"bytes",
        "\ud800",
        ("x", "not a mapping"),
        ("x", {"n": float("nan")}),
        ("x", {"n": [2**53 + 1]}),
        ("x", {"goodmem_source": "forged"}),
        ("x", {1: "key"}),
        ("x", {"n": "\0"}),
        ("x", {"n": object()}),
        ("x", {"n": CYCLE}),
    ],
    ids=lambda bad: ascii(bad).partition(" at 0x")[0],
)
def test_a_bad_document_in_a_list_is_named_before_anything_is_sent(server, load, bad):
    with pytest.raises(GoodMemInputError, match=r"documents\[1\]"):
        load(["fine", bad])
    assert not server.requests


def test_a_string_is_one_document_and_a_mapping_is_refused(server, space, load):
    load("whole")
    with pytest.raises(GoodMemInputError):
        load({"title": "text"})
    assert server.texts(space) == ["whole"]


def test_what_an_iterator_gave_before_it_failed_is_stored(server, space, load):
    def source():
        yield "a"
        raise KeyError("the caller's own")

    with pytest.raises(KeyError):
        load(source())
    assert server.texts(space) == ["a"]


def test_an_iterators_error_does_not_hide_the_servers(server, load):
    server.fail(401)
    with pytest.raises(GoodMemIngestionError, match="API key") as caught:
        load(iter(["a", " "]))
    assert "documents[1]" in str(caught.value.__cause__)


def test_an_iterator_is_read_on_the_callers_thread_and_only_as_needed(server, space, load):
    database, ahead = sqlite3.connect(":memory:"), []

    def source():
        for number in range(4000):
            ahead.append(number - len(server.state.memories))
            yield database.execute("select 'row ' || ?", [number]).fetchone()[0]

    assert len(load(source())) == 4000
    assert max(ahead) <= (batches.PARALLEL_REQUESTS + 1) * batches.MAX_ITEMS
    database.close()


def test_waiting_polls_in_batches_and_reports_each_status(server, space, load, connection):
    server.state.indexing, server.state.unembeddable = 0.2, "document 7 "
    ids = load(many(100), wait=False)
    statuses = run_steps(wait_for(connection, ids, 30))
    assert statuses == dict.fromkeys(ids, "COMPLETED") | {ids[7]: "FAILED"}
    server.requests.clear()
    run_steps(wait_for(connection, ids, 30))
    assert len(server.requests) == 1


def test_waiting_in_vain_is_an_error(server, load, connection):
    server.state.indexing = 999
    with pytest.raises(GoodMemError, match="no progress"):
        run_steps(wait_for(connection, load(["a"], wait=False), 0.1))
    with pytest.raises(GoodMemError, match=UNKNOWN_ID):
        run_steps(wait_for(connection, UNKNOWN_ID, 9))


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_drawn_only_on_a_terminal(server, load, monkeypatch, terminal):
    screen, draw = io.StringIO(), tqdm.tqdm
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(tqdm, "tqdm", lambda **kw: draw(**kw | {"delay": 0, "mininterval": 0}))
    load(many(3))
    assert "3/3" in screen.getvalue() if terminal else not screen.getvalue()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_a_load_and_a_rerun_finishes_it(server, space, load):
    server.state.indexing = 999
    code = f"""
import signal
from {LIBRARY} import GoodMemStore
signal.signal(signal.SIGINT, signal.default_int_handler)
GoodMemStore({space!r}).add(f"document {{n}} " for n in range(5000))
"""
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) as child:
        while not server.state.memories and child.poll() is None:
            time.sleep(0.01)
        child.send_signal(signal.SIGINT)
        # Left alone, it would wait 120 seconds for indexing.
        assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]
    assert 0 < len(server.memories(space)) < 5000
    server.state.indexing = 0
    for memory in server.memories(space):
        memory.ready_at = 0
    load(many(5000))
    assert list(server.state.embedded.values()) == [1] * 5000


def test_a_write_from_an_exit_handler_still_works(server, space):
    python(
        f"import atexit, operations; atexit.register(operations.save, {space!r}, ['last words'])"
    )
    assert server.texts(space) == ["last words"]
