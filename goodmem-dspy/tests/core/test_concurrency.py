import multiprocessing
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from goodmem_core.errors import GoodMemError
from goodmem_core.transport.steps import MAX_WRITE_THREADS
from goodmem_core.transport.threads import MAX_THREADS

from operations import tenant_operations


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_forked_children_get_only_their_own_replies(server, space):
    tenants = {name: tenant_operations(space, name) for name in "abcd"}
    for name, tenant in tenants.items():
        tenant.write(f"secret of {name}")
        assert tenant.search(["secret", "of", "warm"]) == [f"secret of {name}"]
    parents = set(server.peers)
    server.latency = 0.002

    def child(name):
        tenants[name].write(f"child of {name}")
        for _ in range(25):
            assert {text[-1] for text in tenants[name].search(["secret", "child"])} == {name}

    server.peers.clear()
    children = [
        multiprocessing.get_context("fork").Process(target=child, args=name) for name in tenants
    ]
    for process in children:
        process.start()
    for process in children:
        process.join(60)
        process.kill()
    assert [process.exitcode for process in children] == [0] * 4
    assert server.peers.isdisjoint(parents)
    assert sorted(tenants["a"].search(["secret"])) == ["child of a", "secret of a"]


@pytest.mark.timeout(1800)
@pytest.mark.filterwarnings("ignore:GoodMem reported a problem")
def test_a_soak_under_faults_loses_leaks_and_repeats_nothing(server, space, request):
    server.recording = False
    tenants = {name: tenant_operations(space, name) for name in ("a", "ab", "b", "O'Neil")}
    for name, tenant in tenants.items():
        tenant.write(f"{name} is always there")
    kinds = [429, 503, "drop_before", "drop_after", "cut_mid_line", "cut_between_lines"]
    kinds += ["malformed", "dead_embedder", "html", 500]
    for seed, kind in enumerate(kinds):
        server.fail(kind, float("inf"), chance=0.0105, dice=random.Random(seed))
    threads_before, sockets = threading.active_count(), []

    def work(seed):
        dice = random.Random(seed)
        name = dice.choice(sorted(tenants))
        tenant, kept, deleted, refused = tenants[name], {}, set(), 0
        for step in range(request.config.getoption("soak") // 32):
            roll = dice.random()
            try:
                if roll < 0.35:
                    text = f"{name} {seed} {step}"
                    kept[text] = tenant.write(text)
                elif roll < 0.45:
                    tenant.write(f"{name} shared {step % 3}")
                elif roll < 0.7 and kept:
                    text = dice.choice(sorted(kept))
                    tenant.delete(kept.pop(text))
                    deleted.add(text)
                else:
                    assert {text.split()[0] for text in tenant.search(["a b", "ab"])} == {name}
            except GoodMemError:
                refused += 1
            sockets.append(server.open_connections())
        return kept.keys(), deleted, refused

    with ThreadPoolExecutor(32) as pool:
        kept, deleted, refused = zip(*pool.map(work, range(32)), strict=True)
    stored, kept, deleted = server.texts(space), set().union(*kept), set().union(*deleted)
    assert kept
    assert kept <= set(stored)
    assert deleted.isdisjoint(stored)
    assert len(stored) == len(set(stored))
    assert set(server.state.embedded.values()) == {1}
    assert all(m.text.split()[0] == m.metadata["tenant"] for m in server.memories(space))
    threads = threading.active_count() - threads_before
    assert threads <= MAX_THREADS + MAX_WRITE_THREADS
    assert max(sockets) <= 32 + MAX_THREADS
    half = len(sockets) // 2
    print(
        f"{len(sockets)} operations, {server.count} requests, {sum(refused)} reported failures, "
        f"{len(kept)} kept, {len(deleted)} deleted, {threads} more threads, "
        f"most sockets in each half {max(sockets[:half])} and {max(sockets[half:])}"
    )
