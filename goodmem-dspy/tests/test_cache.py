import asyncio
import time

import pytest

from goodmem_dspy import GoodMemClient, GoodMemError, GoodMemRM
from testkit import UNKNOWN_ID


@pytest.fixture
def rm(server, space):
    server.add(space, "old cat", {"tags": ["a"]})
    return GoodMemRM(space, cache_ttl=600)


def searches(server):
    return len(server.sent("retrieve"))


def at_once(*calls):
    async def crowd():
        return await asyncio.gather(*calls, return_exceptions=True)

    return asyncio.run(crowd())


def test_it_is_off_by_default_and_expires(server, space):
    for rm in (GoodMemRM(space), GoodMemRM(space, cache_ttl=0.01)):
        rm("cat")
        time.sleep(0.02)
        rm("cat")
    assert searches(server) == 4


def test_a_caller_cannot_spoil_an_entry(server, rm):
    rm("cat")[0].metadata["tags"].append("b")
    assert (rm("cat")[0].metadata["tags"], searches(server)) == (["a"], 1)


def test_equal_misses_at_once_make_one_request(server, rm):
    server.latency = 0.2
    assert [found.texts for found in at_once(*(rm.acall("cat") for _ in range(16)))] == [
        ["old cat"]
    ] * 16
    assert searches(server) == 1


def test_a_failure_is_shared_but_not_kept(server, rm):
    server.latency = 0.3
    server.fail(500)
    assert {type(error) for error in at_once(*(rm.acall("cat") for _ in range(4)))} == {
        GoodMemError
    }
    assert (rm("cat").texts, searches(server)) == (["old cat"], 2)


def test_cancelling_one_caller_spares_those_who_wait_with_it(server, rm):
    server.latency = 0.2
    server.fail(503)

    async def second():
        await asyncio.sleep(0.05)
        return await rm.acall("cat")

    assert at_once(asyncio.wait_for(rm.acall("cat"), 0.1), second())[1].texts == ["old cat"]


def test_a_partial_result_is_not_kept(server, space, rm):
    degraded = GoodMemRM(space, reranker_id=UNKNOWN_ID, cache_ttl=600)
    assert (degraded("cat").partial, degraded("cat").partial, searches(server)) == (True, True, 2)


def test_the_next_search_sees_a_write_and_a_delete(rm, space):
    client = GoodMemClient()
    rm("cat")
    [memory_id] = client.add_documents(space, ["cat"])
    assert rm("cat").texts == ["cat", "old cat"]
    client.delete_memory(memory_id)
    assert rm("cat").texts == ["old cat"]


def test_it_is_bypassed_while_a_write_may_be_indexing(server, space, rm):
    client, server.state.indexing = GoodMemClient(), 999
    [memory_id] = client.add_documents(space, ["cat"], wait=False)
    assert rm("cat").texts == ["old cat"]
    server.state.memory(memory_id).ready_at = 0
    assert rm("cat").texts == ["cat", "old cat"]
    client.wait_for_memories(memory_id)
    assert (rm("cat"), searches(server)) == (rm("cat"), 3)
