"""The one bounded thread pool, which serves both async calls and fan-out."""

import asyncio
import contextvars
import os
import threading
import time
from collections.abc import Callable, Iterable
from concurrent import futures
from functools import partial
from typing import ParamSpec, TypeVar

MAX_THREADS = 64

_P = ParamSpec("_P")
_T = TypeVar("_T")
_R = TypeVar("_R")

# One flag for each caller up the chain, set once that caller no longer wants the result.
_abandoned = contextvars.ContextVar[tuple[threading.Event, ...]]("goodmem_abandoned", default=())
_pool: futures.ThreadPoolExecutor


def _new_pool() -> None:
    global _pool
    _pool = futures.ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="goodmem")


def after_fork(renew: Callable[[], object]) -> None:
    """Run ``renew`` in each forked child, which inherits our locks and sockets but no threads."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=renew)


_new_pool()
after_fork(_new_pool)


def pause(seconds: float = 0) -> None:
    """Sleep, but stop the work if its caller was interrupted or cancelled."""
    until = time.monotonic() + seconds
    while not any(flag.is_set() for flag in _abandoned.get()):
        left = until - time.monotonic()
        if left <= 0:
            return
        time.sleep(min(left, 0.1))
    raise futures.CancelledError


async def in_thread(work: Callable[_P, _R], /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
    """Await blocking work without holding up the event loop."""
    flag = threading.Event()
    task = _task(flag, partial(work, *args, **kwargs))
    try:
        return await asyncio.get_running_loop().run_in_executor(_pool, task)
    finally:
        flag.set()


def each(work: Callable[[_T], _R], items: Iterable[_T], width: int = 16) -> list[_R]:
    """``[work(item) for item in items]``, with up to ``width`` running at once.

    ``items`` is read lazily and on the calling thread, so it may be a database cursor.
    """
    if isinstance(items, list | tuple) and len(items) == 1:
        return [work(items[0])]
    flag = threading.Event()
    results: dict[int, _R] = {}
    started: dict[futures.Future[_R], tuple[int, Callable[[], _R]]] = {}

    def finish_one() -> None:
        oldest = next(iter(started))
        # With nothing under way the pool may be full of callers like this one: do it here.
        if not any(f.running() or f.done() for f in started) and oldest.cancel():
            index, task = started.pop(oldest)
            results[index] = task()
            return
        for future in futures.wait(started, return_when=futures.FIRST_COMPLETED).done:
            results[started.pop(future)[0]] = future.result()

    try:
        for index, item in enumerate(items):
            task = _task(flag, partial(work, item))
            try:
                started[_pool.submit(task)] = index, task
            except RuntimeError:  # The interpreter is shutting down, as in an atexit handler.
                results[index] = task()
            if len(started) >= width:
                finish_one()
        while started:
            finish_one()
    finally:
        flag.set()
    return [results[index] for index in range(len(results))]


def _task(flag: threading.Event, work: Callable[[], _R]) -> Callable[[], _R]:
    context = contextvars.copy_context()
    context.run(_abandoned.set, (*_abandoned.get(), flag))
    return partial(context.run, work)
