"""Crowds and faults, on a stand-in that takes as long to index as a real server."""

import asyncio
import importlib
import statistics
import time
from functools import partial

from . import INDEXING
from .harness import Figure, case
from .processes import descriptors_after, time_to_exit, time_to_interrupt, time_to_raise
from .world import texts

SLOW_INDEXING = 2
slow_case = partial(case, indexing=SLOW_INDEXING, seconds=0)


def register(library):
    calls = importlib.import_module(f"benchmark.{library}_calls")
    _register_crowd(calls, *(("asave", True) if library == "crewai" else ("aadd", False)))
    _register_hangs(f"from benchmark.{library}_calls import load, searcher")
    _register_outages(calls, published_polls=library == "crewai")


def _indexed_space(world):
    world.arrange(indexing=INDEXING)
    space = world.space(50)
    world.arrange(indexing=SLOW_INDEXING)
    return space


async def _timed(search):
    start = time.perf_counter()
    assert len(await search()) == 5
    return time.perf_counter() - start


def _register_crowd(calls, verb, published):
    crowd_case, seen = partial(slow_case, published=published, clock=None), {}

    async def crowd(world):
        search = calls.async_searcher(_indexed_space(world))
        write = calls.async_writer(space := world.space())
        alone = [await _timed(search) for _ in range(10)]
        before, beside = world.requests(), []
        writes = asyncio.gather(*(write([text]) for text in texts(200)))
        await asyncio.sleep(0)
        while not writes.done() and len(beside) < 500:
            beside.append(await _timed(search))
        await writes
        requests = world.requests() - before - len(beside)
        assert world.count(space) == 200
        return {
            "alone": Figure(statistics.median(alone), 1),
            "median": Figure(statistics.median(beside), 1),
            "slowest": Figure(max(beside), 1),
            "requests": Figure(requests, requests),
        }

    def row(key, world):
        """The rows share one run, which takes a published package over a minute."""
        if not seen:
            seen.update(asyncio.run(crowd(world)))
        return lambda: seen[key], bool

    crowd_case("An async search alone", trips=1)(partial(row, "alone"))
    crowd_case(f"A search beside 200 concurrent {verb}, median", trips=1)(partial(row, "median"))
    crowd_case(f"A search beside 200 concurrent {verb}, slowest", trips=1)(partial(row, "slowest"))
    crowd_case(f"Requests for 200 concurrent {verb}", unit="requests")(partial(row, "requests"))


def _register_hangs(imports):
    @slow_case("A reply that drips, timeout=1: until the error", clock=None)
    def _(world):
        setup = f"{imports}; search = searcher({world.space()!r}, timeout=1)"
        world.arrange(faults=[{"kind": "drip", "route": "retrieve"}])
        return partial(time_to_raise, setup, "search(['refund'])"), lambda r: world.faults_met()

    for label, time_to_end in (("Ctrl-C", time_to_interrupt), ("Exit", time_to_exit)):

        @slow_case(f"{label} while a write hangs", clock=None)
        def _(world, time_to_end=time_to_end):
            documents = "[f'text {n}' for n in range(1000)]"
            setup = f"{imports}; write = load({world.published}, {world.space()!r}, {documents})"
            world.arrange(faults=[{"kind": "hang", "route": r} for r in ("create", "batch_create")])
            return partial(time_to_end, setup, "write()", world.faults_met), bool

    @slow_case("Descriptors after 40 keys with 16 queries each", unit="descriptors", clock=None)
    def _(world):
        world.arrange(keys=(keys := [f"gm_tenant_{number}" for number in range(40)]))
        code = (
            f"{imports}\n"
            f"kept = [searcher({_indexed_space(world)!r}, api_key=key) for key in {keys}]\n"
            "assert all(search([f'refund {n}' for n in range(16)]) for search in kept)"
        )
        return descriptors_after(code), bool


def _register_outages(calls, published_polls):
    # A second after the start, a load has sent everything and only polls.
    situations = {
        "at 2 s to index": (None, False),
        "through a 5 s outage": ({"kind": 503, "skip": 7, "lasts": 5}, True),
        "through one 500 on a poll": ({"kind": 500, "times": 1, "after": 1}, published_polls),
    }
    for label, (fault, published) in situations.items():

        @slow_case(f"Load 1,000 {label}", trips=3, indexes=True, published=published)
        def _(world, fault=fault):
            load = calls.load(world.published, space := world.space(), texts(1000))
            world.arrange(faults=[fault] if fault else [])
            return load, lambda r: (world.faults_met() or not fault) and world.count(space) == 1000
