"""Every public operation, from the library's ``operations`` table, against every fault."""

import asyncio
import inspect
import itertools
import math
from collections import Counter
from types import SimpleNamespace

import pytest
from goodmem_core.errors import GoodMemError

from operations import OPERATIONS, failure_of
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
        world.options = {"timeout": 0.4 if fault in ("hang", "429") else 30}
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
