"""Work that waits without a thread, written once for blocking and for async callers.

Such work is a generator. It makes its requests as usual, and yields a future wherever it would
wait. It is resumed once that future is done, and closed if its caller goes away.
"""

from collections.abc import Generator, Iterable
from concurrent.futures import Future, InvalidStateError
from contextlib import closing, suppress
from functools import partial
from typing import Any, TypeVar

from .threads import Caller, Workers, awaited, per_process

MAX_WRITE_THREADS = 32

_R = TypeVar("_R")

Steps = Generator[Future[Any], None, _R]

# Writes have workers of their own, so that no search queues behind them.
_workers = per_process(partial(Workers, MAX_WRITE_THREADS))


def run_steps(steps: Steps[_R]) -> _R:
    """Do the work on this thread."""
    with closing(steps):
        try:
            while True:
                next(steps).exception()
        except StopIteration as end:
            result: _R = end.value
    return result


def start_steps(steps: Steps[_R]) -> Future[_R]:
    """Do the work on worker threads. Cancelling the future stops it."""
    result: Future[_R] = Future()
    caller = Caller()
    context = caller.context()

    def resume(_: object = None) -> None:
        _workers().submit(advance)

    def advance() -> None:
        if result.done():
            context.run(steps.close)
            return
        with suppress(InvalidStateError):  # It was cancelled during this step.
            try:
                future = context.run(next, steps)
            except StopIteration as end:
                result.set_result(end.value)
            except BaseException as error:
                result.set_exception(error)
            else:
                first_done([future, result]).add_done_callback(resume)

    result.add_done_callback(lambda _: setattr(caller, "gone", True))
    resume()
    return result


async def await_steps(steps: Steps[_R]) -> _R:
    """Do the work without holding up the event loop."""
    return await awaited(start_steps(steps))


def result_of(future: Future[_R]) -> Steps[_R]:
    """Wait for ``future``, and cancel it if the caller goes away first."""
    try:
        yield future
    finally:
        future.cancel()
    return future.result()


def first_done(futures: Iterable[Future[Any]]) -> Future[None]:
    """A future that is done as soon as any of these is."""
    first: Future[None] = Future()

    def notify(_: object) -> None:
        with suppress(InvalidStateError):
            first.set_result(None)

    for future in futures:
        future.add_done_callback(notify)
    return first
