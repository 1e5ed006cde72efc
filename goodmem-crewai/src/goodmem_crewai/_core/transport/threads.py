"""Worker threads for async calls and fan-out, and the way to stop the work that they do.

They are daemons, where ``ThreadPoolExecutor``'s would hold up Ctrl-C and exit for a hung request.
"""

import contextvars
import os
import queue
import threading
import time
from collections.abc import Callable, Iterable
from concurrent import futures
from contextlib import suppress
from functools import partial
from typing import Any, ParamSpec, TypeVar

from .exiting import holding_up_exit, stop_at_exit

MAX_THREADS = 64

_P = ParamSpec("_P")
_T = TypeVar("_T")
_R = TypeVar("_R")


def per_process(build: Callable[[], _T]) -> Callable[[], _T]:
    """A function that returns this process's one ``build()``.

    A forked child inherits locks and sockets but no threads, so it builds its own. It does so at
    first use, because gevent patches the locks only after the fork.
    """
    built: dict[None, _T] = {}
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=built.clear)
    return lambda: built[None] if built else built.setdefault(None, build())


def start_thread(work: Callable[[], object]) -> bool:
    """Whether it started. Python 3.12 starts none in an exit handler."""
    try:
        threading.Thread(target=work, name="goodmem", daemon=True).start()
    except RuntimeError:
        return False
    return True


class Caller:
    """Someone who waits for work. Once ``gone``, the work stops."""

    gone = False

    def context(self) -> contextvars.Context:
        """The current context, for work that is done for this caller and all above it."""
        context = contextvars.copy_context()
        context.run(callers.set, (*callers.get(), self))
        return context


callers = contextvars.ContextVar[tuple[Caller, ...]]("goodmem_callers", default=())


def pause(seconds: float = 0) -> None:
    """Sleep, but stop the work if its caller was interrupted or cancelled, or at exit."""
    until = time.monotonic() + seconds
    while not any(caller.gone for caller in callers.get()):
        stop_at_exit()
        left = until - time.monotonic()
        if left <= 0:
            return
        time.sleep(min(left, 0.1))
    raise futures.CancelledError


class Workers:
    """Up to ``limit`` threads, started as they are needed."""

    def __init__(self, limit: int) -> None:
        self._tasks: queue.SimpleQueue[tuple[futures.Future[Any], Callable[[], Any]]]
        self._tasks = queue.SimpleQueue()
        self._idle, self._unstarted = threading.Semaphore(0), threading.Semaphore(limit)

    def submit(self, task: Callable[[], _R]) -> futures.Future[_R]:
        future: futures.Future[_R] = futures.Future()
        grow = not self._idle.acquire(blocking=False) and self._unstarted.acquire(blocking=False)
        if grow and not start_thread(self._work):
            self._unstarted.release()
            run_into(future, task)
        else:
            self._tasks.put((future, task))
        return future

    def _work(self) -> None:
        while True:
            run_into(*self._tasks.get())
            self._idle.release()


def run_into(future: futures.Future[_R], task: Callable[[], _R]) -> None:
    """Give ``future`` the task's outcome, unless it was cancelled first."""
    if future.set_running_or_notify_cancel():
        try:
            with holding_up_exit():
                result = task()
            future.set_result(result)
        except BaseException as error:
            future.set_exception(error)


_workers = per_process(partial(Workers, MAX_THREADS))


async def awaited(future: futures.Future[_R]) -> _R:
    """Its result. ``asyncio.wrap_future`` would log an error if the loop closed meanwhile."""
    import asyncio  # Slow to import, and already there if this runs.

    loop, done = asyncio.get_running_loop(), asyncio.Event()

    def wake(_: object) -> None:
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(done.set)

    future.add_done_callback(wake)
    try:
        await done.wait()
    finally:
        future.cancel()
    return future.result()


async def in_thread(work: Callable[_P, _R], /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
    """Await blocking work without holding up the event loop."""
    caller = Caller()
    task = partial(caller.context().run, partial(work, *args, **kwargs))
    try:
        return await awaited(_workers().submit(task))
    finally:
        caller.gone = True


def parallel_map(work: Callable[[_T], _R], items: Iterable[_T], width: int = 16) -> list[_R]:
    """``[work(item) for item in items]``, with up to ``width`` running at once."""
    given = list(items)
    if len(given) == 1:
        return [work(given[0])]
    caller = Caller()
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
        for index, item in enumerate(given):
            task = partial(caller.context().run, work, item)
            started[_workers().submit(task)] = index, task
            if len(started) >= width:
                finish_one()
        while started:
            finish_one()
    finally:
        caller.gone = True
    return [results[index] for index in range(len(results))]
