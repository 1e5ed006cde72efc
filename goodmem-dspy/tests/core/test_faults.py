"""Every public operation, from the library's ``operations`` table, against every fault."""

import asyncio
import inspect
import itertools
import math
from collections import Counter
from functools import partial
from types import SimpleNamespace

import pytest
from goodmem_core import GoodMemError, GoodMemStore, RetrievalOutcome

import operations
from testkit import everything_in, pdf
from testkit.server import KEY

# Each fault: what the stand-in does, whether it may pass, and the words that name its cause.
FAULTS = {
    "429": (429, True, "limiting requests"),
    "503": (503, True, "unavailable"),
    "dropped before": ("drop_before", True, "connection"),
    "dropped after": ("drop_after", True, "connection"),
    "cut mid-line": ("cut_mid_line", True, "connection"),
    "cut between lines": ("cut_between_lines", True, "cut short|broke off"),
    "malformed line": ("malformed", True, "cut short|broke off"),
    "hang": ("hang", True, "timed out"),
    "dead embedder": ("dead_embedder", True, "Embedding failed"),
    "unknown status": ("unknown_status", False, "newer server"),
    "307": ("redirect", False, "redirected"),
    "proxy's page": ("html", False, "web page"),
    "wrong key": (401, False, "API key"),
}
AFTER_THE_WORK = ("dropped after", "cut mid-line", "cut between lines", "malformed line")


def store(world, space=None):
    return GoodMemStore(space or world.space, **world.options)


def copy_of_a_new_fact(world):
    world.server.add(world.spare, "new fact")
    return partial(store(world, world.spare).copy_to, store(world))


def keyed(world):
    world.server.add(world.space, "old fact", {"id": 1})
    return partial(store(world).add, [{"id": 1, "text": "new fact"}], key="id")


def erase_a_tenant(world):
    world.server.state.memory(world.memory).metadata["tenant"] = "a"
    return store(world).where({"tenant": "a"}).erase


OPERATIONS = operations.OPERATIONS | {
    "store.named": ("name space", lambda w: partial(GoodMemStore.named, "new name", **w.options)),
    "store.check": ("check", lambda w: store(w).check),
    "store.search": ("search", lambda w: partial(store(w).search, "cat", keyword_weight=0.5)),
    "store.asearch": ("search", lambda w: partial(store(w).asearch, "cat")),
    "store.aadd": ("write", lambda w: partial(store(w).aadd, ["new fact"])),
    "store.add by key": ("write", keyed),
    "store.documents": ("read memory", lambda w: lambda: list(store(w).documents())),
    "store.copy_to": ("write", copy_of_a_new_fact),
    "store.erase": ("delete memory", erase_a_tenant),
    "store.erase everything": ("delete memory", lambda w: partial(store(w).erase, True)),
}


def failure_of(result):
    if isinstance(result, RetrievalOutcome):
        return result.reasons
    return operations.failure_of(result)


def copies(world, text):
    return [m.status for m in world.server.memories(world.space) if m.text == text]


def names(world):
    return [space["name"] for space in world.server.state.spaces.values()]


# Each kind of operation, and what must be true if it reported success.
EFFECTS = {
    "search": lambda w, result: "the cat sat" in repr(result),
    "write": lambda w, result: copies(w, "new fact") == ["COMPLETED"],
    "read memory": lambda w, result: w.memory in repr(result),
    "read space": lambda w, result: w.space in repr(result),
    "read models": lambda w, result: "standin-" in repr(result),
    "check": lambda w, result: w.server.requests[-1].route == "get_space",
    "delete memory": lambda w, result: not copies(w, "the cat sat"),
    "delete space": lambda w, result: "spare" not in names(w),
    "name space": lambda w, result: names(w).count("new name") == 1,
}


def applies(name, fault):
    kind = OPERATIONS[name][0]
    if fault == "unknown status":
        return kind == "search"
    return fault != "dead embedder" or kind in ("search", "write")


CASES = [(name, fault) for name in OPERATIONS for fault in FAULTS if applies(name, fault)]


@pytest.fixture
def attempt(server, tmp_path, recwarn, caplog, capsys):
    """Runs an operation under a fault, on new data, and returns what came of it."""

    def new_world():
        for space in list(server.state.spaces):
            server.state.remove_space(space)
        server.state.indexing = 0
        (tmp_path / "fact.txt").write_text("new fact")
        (tmp_path / "fact.pdf").write_bytes(pdf("new fact"))
        space, spare = server.add_space(), server.add_space("spare")
        memory = server.add(space, "the cat sat")
        return SimpleNamespace(
            server=server, space=space, spare=spare, memory=memory, folder=tmp_path
        )

    def run(name, fault, times, skip=0):
        kind, build = OPERATIONS[name]
        world = new_world()
        # A job that is under way rides out a fault for this long, and a lasting one must end.
        brief = fault in ("hang", "429") or times == math.inf
        world.options = {"timeout": 0.6 if brief else 30}
        operation = build(world)
        server.requests.clear()
        if fault == "dead embedder" and kind == "write":
            injected, server.state.unembeddable = None, ""
        else:
            injected = server.fail(FAULTS[fault][0], times, skip=skip)
        try:
            result = operation()
            result = asyncio.run(result) if inspect.iscoroutine(result) else result
            complaint = failure_of(result)
        except GoodMemError as error:
            result, complaint = None, everything_in(error)
        warned = "".join(str(w.message) for w in recwarn if "GoodMem" in str(w.message))
        assert KEY not in f"{result!r} {complaint} {warned} {caplog.text} {capsys.readouterr()}"
        assert len(copies(world, "new fact")) <= 1
        return SimpleNamespace(
            fired=server.lift(injected) if injected else "FAILED" in copies(world, "new fact"),
            done=EFFECTS[kind](world, result),
            complaint=(complaint or "") + warned,
        )

    return run


def may_pass(name, fault):
    """A write that the embedder fails is reported, and not tried again."""
    return FAULTS[fault][1] and (fault, OPERATIONS[name][0]) != ("dead embedder", "write")


@pytest.mark.parametrize(("name", "fault"), [case for case in CASES if may_pass(*case)])
def test_a_passing_fault_is_invisible(attempt, name, fault):
    outcome = attempt(name, fault, times=1)
    assert (outcome.fired, outcome.done, outcome.complaint) == (True, True, "")


@pytest.mark.parametrize("name", OPERATIONS)
def test_the_loss_of_any_one_reply_is_invisible(attempt, name):
    for position in itertools.count():
        outcome = attempt(name, "dropped after", times=1, skip=position)
        assert (outcome.done, outcome.complaint) == (True, "")
        if not outcome.fired:
            break
    assert position >= (2 if OPERATIONS[name][0] == "write" else 1)


@pytest.mark.parametrize(("name", "fault"), CASES)
def test_a_lasting_fault_is_reported_with_its_cause(server, attempt, name, fault):
    outcome = attempt(name, fault, times=math.inf)
    assert outcome.fired
    deletes = OPERATIONS[name][0].startswith("delete")
    if fault in AFTER_THE_WORK and deletes and not outcome.complaint:
        assert outcome.done
        return
    assert any(words in outcome.complaint for words in FAULTS[fault][2].split("|")), outcome
    if fault == "hang":
        assert set(Counter(server.routes()).values()) == {2}
