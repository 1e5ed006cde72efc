"""Registers cases, and measures them inside one package's environment."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from . import INDEXING, LATENCY

CASES = {}


@dataclass(frozen=True)
class Case:
    """A row of the table.

    Attributes:
        prepare: Sets up and returns ``(run, check)``; only ``run`` is measured.
        trips: The round trips that must follow one another. With ``indexes``, it sets the floor.
        indexing: The stand-in's seconds to index a memory.
        published: Whether the published package has the feature.
        unit: "s", "MB", "requests" or "descriptors".
        clock: Times ``run``. With None, ``run`` returns the figure, or a ``Figure``.
        seconds: How long the case is repeated for. With 0, it runs once.
    """

    prepare: Callable
    trips: int = 0
    indexes: bool = False
    indexing: float = INDEXING
    published: bool = True
    unit: str = "s"
    clock: Callable | None = time.perf_counter
    seconds: float = 2

    def summary(self):
        floor = self.trips * LATENCY + self.indexes * self.indexing
        return {"floor": floor, "unit": self.unit, "seconds": self.seconds}


class Figure(NamedTuple):
    """With ``capped``, the run was stopped, and the true value is higher."""

    value: float
    requests: int | None = None
    capped: bool = False


def case(name, **options):
    def register(prepare):
        CASES[name] = Case(prepare, **options)
        return prepare

    return register


def warm(run):
    run()
    return run


def run_once(name, world):
    chosen = CASES[name]
    clock = chosen.clock or time.perf_counter
    try:
        world.arrange(indexing=chosen.indexing)
        run, check = chosen.prepare(world)
        before, start = world.requests(), clock()
        result = run()
        figure = clock() - start if chosen.clock else result
        requests = world.requests() - before
        if not check(result):
            raise AssertionError(f"wrong result: {result!r:.300}")
    finally:
        world.clear()
    figure = figure if isinstance(figure, Figure) else Figure(figure)
    return figure._replace(requests=requests) if figure.requests is None else figure
