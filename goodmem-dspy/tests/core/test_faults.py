"""Every public operation, from the library's ``operations`` table, against every fault."""

import asyncio
import inspect
import math
from types import SimpleNamespace

import pytest
from goodmem_core.errors import GoodMemError

from operations import OPERATIONS, failure_of
from standin import KEY
from testkit import everything_in, pdf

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
    return [space["name"] for space in world.server.store.spaces.values()]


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
def world(server, space, tmp_path):
    server.store.indexing = 0
    (tmp_path / "fact.txt").write_text("new fact")
    (tmp_path / "fact.pdf").write_bytes(pdf("new fact"))
    memory = server.add(space, "the cat sat")
    spare = server.add_space("spare")
    return SimpleNamespace(server=server, space=space, spare=spare, memory=memory, folder=tmp_path)


@pytest.fixture
def attempt(world, recwarn, caplog, capsys):
    """Runs an operation under a fault, and returns whether it took effect and any complaint."""

    def run(name, fault, times, skip=0):
        kind, build = OPERATIONS[name]
        world.options = {"timeout": 0.4 if fault in ("hang", "429") and times else 30}
        operation = build(world)
        world.server.requests.clear()
        world.fault = world.server.fail(FAULTS[fault][0], times, skip=skip)
        if fault == "dead embedder" and times > 1:
            world.server.store.unembeddable = ""
        try:
            result = operation()
            result = asyncio.run(result) if inspect.iscoroutine(result) else result
            complaint = failure_of(result)
        except GoodMemError as error:
            result, complaint = None, everything_in(error)
        warned = "".join(str(w.message) for w in recwarn if "GoodMem" in str(w.message))
        assert KEY not in f"{result!r} {complaint} {warned} {caplog.text} {capsys.readouterr()}"
        assert len(copies(world, "new fact")) <= 1
        return EFFECTS[kind](world, result), (complaint or "") + warned

    return run


@pytest.mark.parametrize(("name", "fault"), [case for case in CASES if FAULTS[case[1]][1]])
def test_a_passing_fault_is_invisible(attempt, name, fault):
    assert attempt(name, fault, times=1) == (True, "")


@pytest.mark.parametrize("skip", [1, 2])
@pytest.mark.parametrize("name", OPERATIONS)
def test_a_reply_lost_later_on_is_invisible(attempt, name, skip):
    assert attempt(name, "dropped after", times=1, skip=skip) == (True, "")


@pytest.mark.parametrize(("name", "fault"), CASES)
def test_a_lasting_fault_is_reported_with_its_cause(world, attempt, name, fault):
    done, complaint = attempt(name, fault, times=math.inf)
    if fault in AFTER_THE_WORK and OPERATIONS[name][0].startswith("delete") and not complaint:
        assert done
        return
    assert any(words in complaint for words in FAULTS[fault][2].split("|")), complaint
    if fault == "hang":
        # Building knowledge checks its space and its filter side by side.
        assert len(world.server.requests) == (4 if name == "knowledge built" else 2)
