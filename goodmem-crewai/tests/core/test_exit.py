"""A process ends cleanly, whatever our threads are doing."""

import subprocess
import sys

import pytest
from goodmem_core import GoodMemStore

from testkit import LIBRARY, python

# Threads take turns often, and the interpreter is slow to end: a rare crash becomes a sure one.
SLOW_TO_END = f"""
import asyncio, sys, threading, time
from {LIBRARY} import GoodMemStore
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.1)
slow = Slow()
store = GoodMemStore(sys.argv[1], max_retries=0)
store.search("warm")
sys.setswitchinterval(1e-5)
queries = [f"note {{n}}" for n in range(16)]
"""
LEFT_UNDER_WAY = {
    "cancelled searches": """
async def main():
    tasks = [asyncio.ensure_future(store.asearch(queries, k=100)) for _ in range(4)]
    await asyncio.wait(tasks, timeout=0.15)
asyncio.run(main())
""",
    "a daemon's searches": """
def search():
    while True:
        store.search(queries, k=100)
threading.Thread(target=search, daemon=True).start()
time.sleep(0.3)
""",
    "a daemon's load": """
threading.Thread(target=store.add, args=[map(str, range(10**6))], daemon=True).start()
time.sleep(0.5)
""",
}


@pytest.mark.parametrize("work", LEFT_UNDER_WAY)
def test_work_that_is_under_way_neither_crashes_the_exit_nor_prints(server, space, work):
    GoodMemStore(space).add([f"note {n}" for n in range(100)])
    command = [sys.executable, "-c", SLOW_TO_END + LEFT_UNDER_WAY[work], space]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_an_exit_handler_from_before_our_import_can_wait_for_a_daemons_write(server, space):
    server.state.indexing = 0.3
    output = python(f"""
import atexit, threading
atexit.register(lambda: (writer.join(), print(len(stored), len(store.search(["a", "b"]).hits))))
from {LIBRARY} import GoodMemStore
store, stored = GoodMemStore({space!r}), []
writer = threading.Thread(target=lambda: stored.extend(store.add(["a", "b"])), daemon=True)
writer.start()
""")
    assert output.split() == ["2", "2"]


def test_an_exit_handler_from_before_our_import_gets_no_closed_socket(server, space):
    code = f"""
import atexit
atexit.register(lambda: store.add("last"))
from {LIBRARY} import GoodMemStore
store = GoodMemStore({space!r})
store.add("first")
"""
    command = [sys.executable, "-W", "error::ResourceWarning", "-c", code]
    assert subprocess.run(command, capture_output=True, text=True).stderr == ""
    assert server.texts(space) == ["first", "last"]


def test_a_program_that_clears_its_exit_handlers_goes_on_working(server, space):
    python(f"""
import atexit
from {LIBRARY} import GoodMemStore
atexit._clear()
GoodMemStore({space!r}).add(["a", "b"])
""")
    assert sorted(server.texts(space)) == ["a", "b"]
