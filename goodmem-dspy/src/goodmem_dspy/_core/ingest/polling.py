"""Waits for the server to index memories. One watcher polls for all the writes of a connection."""

import threading
import time
from collections.abc import Callable, Collection, Hashable
from concurrent.futures import Future
from functools import partial

from goodmem.models import Memory

from ..errors import GoodMemError, not_found
from ..inputs.ids import checked_ids
from ..resources.batches import MAX_ITEMS, PARALLEL_REQUESTS, check_items, groups
from ..transport.connection import Connection
from ..transport.exiting import stop_at_exit
from ..transport.replies import in_order
from ..transport.retries import BulkJob
from ..transport.steps import Steps, result_of
from ..transport.threads import Caller, per_process, start_thread
from .waits import SHORTEST_PAUSE, IndexingDeadline, OnFinished, Wait

# While a poll is under way, a few more memories wait up to this long for others to join them.
_GATHERING = 0.5


class _Poll(Caller):
    """One request, for some waits. It is hung up on once they have all gone."""

    def __init__(self, waits: list[Wait]) -> None:
        self.waits = waits


class _Watcher:
    """The waits of one connection, and the polls that are under way for them."""

    def __init__(self) -> None:
        self.waits: list[Wait] = []
        self.polls: set[_Poll] = set()

    def drop_finished(self) -> None:
        self.waits = [wait for wait in self.waits if not wait.done.done()]
        for poll in self.polls:
            poll.gone = all(wait.done.done() for wait in poll.waits)

    def next_poll(self) -> _Poll | float | None:
        """The poll to send now, or else the seconds until one is due, if that is known."""
        polled = {wait for poll in self.polls for wait in poll.waits}
        free = sorted((wait for wait in self.waits if wait not in polled), key=lambda w: w.due)
        if not free or len(self.polls) >= PARALLEL_REQUESTS:
            return None
        # It is for the most urgent wait, and takes along others that fit.
        now, waits, size = time.monotonic(), [], 0
        for wait in free:
            ready = wait.due <= now or not wait.backing_off
            if ready and size + len(wait.memory_ids) <= MAX_ITEMS:
                waits.append(wait)
                size += len(wait.memory_ids)
        gathering = self.polls and size < MAX_ITEMS // 2
        pause = free[0].due + (_GATHERING if gathering else 0) - now
        return _Poll(waits) if pause <= 0 else pause


class _Watchers:
    """A connection has a watcher, and a thread for it, for as long as it has waits."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._watchers: dict[Hashable, _Watcher] = {}

    def add(self, wait: Wait) -> None:
        identity = wait.connection.identity
        with self._changed:
            watched = identity in self._watchers
            watcher = self._watchers.setdefault(identity, _Watcher())
            watcher.waits.append(wait)
            self._changed.notify_all()
        wait.done.add_done_callback(self._notify_if_cancelled)
        if not watched:
            _start(partial(self._watch, identity, watcher))

    def _notify_if_cancelled(self, done: Future[None]) -> None:
        if done.cancelled():
            with self._changed:
                self._changed.notify_all()

    def _watch(self, identity: Hashable, watcher: _Watcher) -> None:
        while poll := self._await_poll(identity, watcher):
            stop_at_exit()
            _start(partial(self._send, watcher, poll))

    def _await_poll(self, identity: Hashable, watcher: _Watcher) -> _Poll | None:
        """None once there is nothing left to wait for."""
        with self._changed:
            while True:
                watcher.drop_finished()
                if not watcher.waits:
                    del self._watchers[identity]
                    return None
                if isinstance(poll := watcher.next_poll(), _Poll):
                    watcher.polls.add(poll)
                    return poll
                self._changed.wait(poll)

    def _send(self, watcher: _Watcher, poll: _Poll) -> None:
        try:
            poll.context().run(_poll, poll.waits)
        finally:
            with self._changed:
                watcher.polls.remove(poll)
                self._changed.notify_all()


_watchers = per_process(_Watchers)


def _start(work: Callable[[], None]) -> None:
    """Not on the shared workers, which may all be waiting for this very poll."""
    if not start_thread(work):
        work()


def _poll(waits: list[Wait]) -> None:
    connection = waits[0].connection
    ids = list(dict.fromkeys(memory_id for wait in waits for memory_id in wait.memory_ids))
    try:
        reply = connection.call_once(
            lambda sdk: in_order(sdk.memories.batch_get(memory_ids=ids), len(ids))
        )
        results, failure = dict(zip(ids, reply, strict=True)), None
    except Exception as error:
        results, failure = {}, error
    stop_at_exit()
    for wait in waits:
        try:
            if failure:
                raise failure
            # One caller's forbidden memory is no failure of the others.
            own = check_items(connection, [results[i] for i in wait.memory_ids])
            wait.take({item.memory.memory_id: item.memory for item in own if item.memory})
        except GoodMemError as error:
            wait.take_failure(error)
        except Exception as error:
            wait.end(error)


def watch(
    connection: Connection,
    memory_ids: Collection[str],
    deadline: IndexingDeadline,
    job: BulkJob,
    on_finished: OnFinished,
    *,
    just_sent: bool,
) -> Steps[None]:
    """Wait until each memory is indexed, has failed or is gone, and tell ``on_finished`` of it."""
    waits = [Wait(connection, group, deadline, job, on_finished) for group in groups(memory_ids)]
    try:
        for wait in waits:
            wait.due += SHORTEST_PAUSE * just_sent
            _watchers().add(wait)
        for wait in waits:
            yield from result_of(wait.done)
    finally:
        for wait in waits:
            wait.done.cancel()


def wait_for(connection: Connection, ids: object, timeout: object) -> Steps[dict[str, str]]:
    """Each memory's final status, ``COMPLETED`` or ``FAILED``."""
    statuses = dict.fromkeys(checked_ids(ids, "ids"), "PENDING")

    def note(memory_id: str, memory: Memory | None) -> None:
        if memory is None:
            raise not_found("memory", memory_id)
        statuses[memory_id] = str(memory.processing_status)

    deadline = IndexingDeadline(timeout)
    yield from watch(connection, list(statuses), deadline, BulkJob(), note, just_sent=False)
    return statuses
