"""Waiting costs no thread, and every call ends."""

import asyncio
import gzip
import math
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
from goodmem_core import GoodMemError, GoodMemFilterError, GoodMemStore, one_of, run_steps, wait_for
from goodmem_core.transport import connection as connection_module
from goodmem_core.transport import pool
from goodmem_core.transport.steps import MAX_WRITE_THREADS
from goodmem_core.transport.threads import MAX_THREADS

from testkit import LIBRARY, python
from testkit.server import LLM_ID

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


def until(condition):
    """The test's own time limit ends this if it never comes true."""
    while not condition():
        time.sleep(0.01)


def test_more_writes_than_threads_wait_together_and_a_search_passes_them(server, space, store):
    server.add(space, "cat")
    server.state.indexing, count = 999, 2 * (MAX_THREADS + MAX_WRITE_THREADS)

    async def crowd():
        writes = asyncio.gather(*(store.aadd(f"note {number}") for number in range(count)))
        await asyncio.to_thread(until, lambda: len(server.state.memories) > count)
        found = await store.asearch("cat")
        server.requests.clear()
        await asyncio.to_thread(until, lambda: len(server.requests) > 2)
        polled = len(server.sent("batch_get")[-1]["memoryIds"])
        assert not writes.done()
        server.finish_indexing()
        return len(found.hits), polled, len(await writes)

    assert asyncio.run(crowd()) == (1, count, count)


def test_a_poll_that_hangs_holds_up_no_other_write(server, space):
    store, hang = GoodMemStore(space, timeout=999), server.fail("hang", route="batch_get")

    async def write_past():
        stuck = asyncio.ensure_future(store.aadd("a"))
        await asyncio.to_thread(until, lambda: hang.fired)
        return len(await asyncio.wait_for(store.aadd("b"), 60)), stuck.done()

    assert asyncio.run(write_past()) == (1, False)
    # Its only caller has gone, so the poll hangs up.
    until(lambda: not server.in_flight)


@pytest.mark.parametrize("method", ["asearch", "aadd"])
def test_a_call_that_outlasts_its_event_loop_ends_in_silence(server, space, method):
    server.latency = 0.1
    code = f"""
import asyncio, sys, time
from {LIBRARY} import GoodMemStore
sys.stderr = sys.stdout
loop = asyncio.new_event_loop()
call = loop.create_task(GoodMemStore({space!r}).{method}("cat"))
loop.run_until_complete(asyncio.sleep(0))
loop.close()
loop.is_closed = lambda: False  # As if it closed just after a worker had looked.
time.sleep(2)
print("end")
"""
    assert python(code).startswith("end")


def test_a_cancelled_write_is_no_longer_polled(server, store):
    server.state.indexing = 999

    async def cancel_one():
        cancelled, kept = (asyncio.ensure_future(store.aadd(text)) for text in "ab")
        polled = lambda: [len(body["memoryIds"]) for body in server.sent("batch_get")]  # noqa: E731
        await asyncio.to_thread(until, lambda: 2 in polled())
        cancelled.cancel()
        await asyncio.to_thread(until, lambda: polled()[-1] == 1)
        server.finish_indexing()
        return await kept

    assert len(asyncio.run(cancel_one())) == 1


@pytest.mark.parametrize("method", ["asearch", "aadd"])
def test_a_cancelled_call_hangs_up_and_so_frees_its_thread(server, space, method):
    server.fail("hang")

    async def cancel():
        call = asyncio.ensure_future(getattr(GoodMemStore(space, timeout=999), method)("cat"))
        await asyncio.to_thread(until, lambda: server.in_flight)
        call.cancel()
        await asyncio.to_thread(until, lambda: not server.in_flight)

    asyncio.run(cancel())
    assert len(server.requests) == 1


@pytest.mark.parametrize("method", ["search", "add"])
def test_a_reply_that_drips_is_a_timeout(server, space, method):
    server.fail("drip", math.inf)
    with pytest.raises(GoodMemError, match="timed out"):
        getattr(GoodMemStore(space, timeout=1.5), method)("cat")
    assert len(server.requests) == 2


def test_headers_that_drip_are_a_timeout(space):
    def drip(listener):
        with listener.accept()[0] as peer, suppress(OSError):
            peer.sendall(b"HTTP/1.1 200 OK\r\nx-slow: ")
            for _ in range(20_000):
                peer.sendall(b"a")
                time.sleep(0.05)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, args=[listener], daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with pytest.raises(GoodMemError, match="timed out"):
            GoodMemStore(space, base_url=url, timeout=0.3, max_retries=0).search("cat")


@pytest.mark.parametrize("packed", [False, True])
def test_a_reply_has_a_size_limit(server, store, monkeypatch, packed):
    monkeypatch.setattr(connection_module, "MAX_REPLY_BYTES", 2**20)
    body, headers = b"\n" * 2**21, {"Content-Encoding": "gzip"} if packed else {}
    server.fail(gzip.compress(body) if packed else body, headers=headers)
    with pytest.raises(GoodMemError, match="over 1 MiB"):
        store.search("cat")


def test_a_packed_reply_is_read(server, store):
    server.fail(gzip.compress(b'{"memories": []}'), headers={"Content-Encoding": "gzip"})
    assert list(store.documents()) == []


@pytest.mark.parametrize(
    ("fault", "route"), [(503, None), ("drop_before", None), (500, "batch_get")]
)
def test_a_load_rides_out_more_failures_than_it_has_retries(server, space, store, fault, route):
    outage = server.fail(fault, 60, skip=4, route=route)
    store.add(f"document {number}" for number in range(2000))
    assert (len(server.memories(space)), outage.fired > 8) == (2000, True)


def test_one_writes_forbidden_memory_does_not_fail_anothers_poll(server, space, connection):
    mine, theirs = server.add(space, "mine"), server.add(space, "theirs")
    serve = server.state.memory
    refused = sys.modules[type(server.state).__module__].RefusedError

    def memory(memory_id):
        if memory_id == theirs:
            raise refused(403, "Permission denied")
        return serve(memory_id)

    server.state.grpc_codes, server.state.memory = False, memory
    serve(mine).ready_at = math.inf
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(run_steps, wait_for(connection, mine, 60))
        until(lambda: server.requests)
        with pytest.raises(GoodMemError, match="denied"):
            run_steps(wait_for(connection, theirs, 60))
        server.finish_indexing()
        assert waiting.result() == {mine: "COMPLETED"}
    assert any(len(body["memoryIds"]) == 2 for body in server.sent("batch_get"))


def test_an_indexing_timeout_is_a_timeout_error_and_survives_pickling(server, space):
    server.state.indexing = 999
    with pytest.raises(TimeoutError) as caught:
        GoodMemStore(space, indexing_timeout=0.05).add("a")
    copied = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(copied, RuntimeError)
    assert (str(copied), copied.code) == (str(caught.value), "indexing_timeout")
    assert copied.pending_memory_ids == list(server.state.memories)


def test_an_llm_gets_longer_and_its_hits_are_not_asked_for_again(server, space):
    server.add(space, "cat")
    store, server.latency = GoodMemStore(space, timeout=0.5), 0.6
    assert store.search("cat", llm_id=LLM_ID).abstract_reply
    server.latency = 0
    server.fail("hang_before_last_line", math.inf)
    outcome = store.search("cat", llm_id=LLM_ID)
    assert (len(outcome.hits), outcome.partial, len(server.requests)) == (1, True, 2)


def test_many_keys_share_few_sockets_and_idle_ones_are_closed(server, space, monkeypatch):
    server.latency = 0.01
    for number in range(40):
        server.state.keys[f"key-{number}"] = ()
        GoodMemStore(space, api_key=f"key-{number}").search([f"{number} {n}" for n in range(16)])
    assert all(r.key == f"key-{r.body['message'].split()[0]}" for r in server.requests)
    assert len(server.peers) <= 16
    monkeypatch.setattr(pool, "KEEP_ALIVE", 0)
    until(lambda: not server.open_connections())


def test_a_cookie_that_one_key_got_is_not_sent_with_another(server, space, store, monkeypatch):
    server.state.keys["another-key"], cookies, send = (), [], httpx.Client.send

    def spy(client, request, **options):
        cookies.append(request.headers.get("cookie"))
        return send(client, request, **options)

    server.fail(b'{"memories": []}', headers={"Set-Cookie": "session=a; Path=/"})
    list(store.documents())
    monkeypatch.setattr(httpx.Client, "send", spy)
    GoodMemStore(space, api_key="another-key").check()
    assert cookies == [None]


def test_a_filter_too_long_for_a_url_is_our_error(store):
    with pytest.raises(GoodMemFilterError, match="too long"):
        list(store.where(one_of("n", range(30_000))).documents())


def test_a_retry_after_past_the_calendar_is_reported_at_once(server, store):
    server.fail(429, headers={"Retry-After": "Mon, 01 Jan 99999 00:00:00 GMT"})
    with pytest.raises(GoodMemError, match="limiting"):
        store.check()


def test_a_422_is_no_server_error(server, store):
    server.fail(422)
    with pytest.raises(GoodMemError) as caught:
        store.check()
    assert caught.value.code == "invalid_request"


@posix_only
def test_running_out_of_descriptors_says_so(server, space):
    code = f"""
import os, resource
from {LIBRARY} import GoodMemError, GoodMemStore
store = GoodMemStore({space!r}, max_retries=0)
resource.setrlimit(resource.RLIMIT_NOFILE, (3, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
try:
    store.check()
except GoodMemError as error:
    print(error, flush=True)
os._exit(0)
"""
    output = python(code)
    assert ("too many open files" in output, "base_url" in output) == (True, False)


@posix_only
@pytest.mark.parametrize("ending", ["Ctrl-C", "exit"])
def test_a_process_ends_while_a_write_hangs(server, space, ending):
    server.fail("hang", math.inf)
    code = f"""
import signal, sys, threading
from {LIBRARY} import GoodMemStore
signal.signal(signal.SIGINT, signal.default_int_handler)
load = lambda: GoodMemStore({space!r}, timeout=999).add(map(str, range(1000)))
load() if {ending!r} == "Ctrl-C" else threading.Thread(target=load, daemon=True).start()
sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as child:
        try:
            until(lambda: server.in_flight > 1 or child.poll() is not None)
            assert child.poll() is None
            child.send_signal(signal.SIGINT) if ending == "Ctrl-C" else child.stdin.close()
            assert child.wait(60) == (-signal.SIGINT if ending == "Ctrl-C" else 0)
        finally:
            child.kill()


@posix_only
def test_a_preloaded_gevent_worker_writes_and_searches(server, space, tmp_path):
    (tmp_path / "app.py").write_text(f"""
from {LIBRARY} import GoodMemStore

store = GoodMemStore({space!r})
store.add(f"start-up {{number}}" for number in range(300))

def app(environ, start_response):
    name = environ["PATH_INFO"].strip("/")
    store.add(f"{{name}} {{number}}" for number in range(300))
    start_response("200 OK", [])
    return [store.search([f"{{name}} 7", "start-up"]).hits[0].text.encode()]
""")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "gunicorn", "--preload", "-k", "gevent", "app:app"]
        options = {"cwd": tmp_path, "pass_fds": [listener.fileno()], "start_new_session": True}
        options["env"] = os.environ | {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with subprocess.Popen([*command, "-b", f"fd://{listener.fileno()}"], **options) as gunicorn:
            try:
                with ThreadPoolExecutor() as threads:
                    pages = threads.map(lambda name: httpx.get(f"{url}/{name}", timeout=90), "abc")
                    assert [page.text for page in pages] == ["a 7", "b 7", "c 7"]
            finally:
                os.killpg(gunicorn.pid, signal.SIGKILL)
