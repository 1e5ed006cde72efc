"""Brings our threads to rest before the interpreter ends.

Python ends a daemon thread wherever it stands. If that is inside pydantic's compiled code, the
whole process aborts.
"""

import atexit
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# A thread that is blocked, as in connecting, is safe to end. So the wait ends after a round in
# which the process hardly computes.
_ROUNDS, _SECONDS_IN_A_ROUND, _IDLE_CPU_SECONDS = 10, 0.3, 0.02

_begun = False
_working: set[object] = set()


def exit_has_begun() -> bool:
    return _begun


def stop_at_exit() -> None:
    """End this thread's work if the interpreter is ending. ``SystemExit`` does so in silence."""
    if _begun and threading.current_thread() is not threading.main_thread():
        raise SystemExit


@contextmanager
def holding_up_exit() -> Iterator[None]:
    """An exit gives this work a moment to end, or to reach ``stop_at_exit``."""
    _working.add(work := object())
    try:
        stop_at_exit()
        yield
    finally:
        _working.discard(work)


class _AfterAllExitHandlers:
    """Any exit handler may still need our threads. ``atexit`` drops this once all have run."""

    def __del__(self) -> None:
        global _begun
        # It is also dropped by a program that lives on, such as a child of multiprocessing.
        if threading.main_thread().is_alive():
            return
        _begun = True
        _wait_for_work()


def _wait_for_work() -> None:
    for _ in range(_ROUNDS):
        until, cpu = time.monotonic() + _SECONDS_IN_A_ROUND, time.process_time()
        while _working and time.monotonic() < until:
            time.sleep(0.005)
        if not _working or time.process_time() - cpu < _IDLE_CPU_SECONDS:
            return


atexit.register(id, _AfterAllExitHandlers())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_working.clear)
