"""Waits for the server to index memories. One watcher polls for all the writes of a connection."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial

from goodmem.models import Memory

from ..errors import GoodMemError, GoodMemIndexingTimeoutError, not_found
from ..inputs.checks import checked_seconds
from ..inputs.ids import checked_ids
from ..resources import changes
from ..resources.batches import MAX_ITEMS, PARALLEL_REQUESTS, check_items, groups
from ..transport.connection import Connection
from ..transport.exiting import stop_at_exit
from ..transport.replies import in_order
from ..transport.retries import BulkJob, Retries
from ..transport.steps import Steps, result_of
from ..transport.threads import Caller, per_process, start_thread

_FINAL = ("COMPLETED", "FAILED")
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.025, 2.0
# A share of the time spent so far keeps both the polls and the overshoot few and small.
_SHARE_OF_THE_WAIT = 1 / 8
# While a poll is under way, a few more memories wait up to this long for others to join them.
_GATHERING = 0.5

OnFinished = Callable[[str, Memory | None], object]


class IndexingDeadline:
    """Shared by the waits of one write. It passes once none has got on for ``timeout`` seconds."""

    def __init__(self, timeout: object) -> None:
        self.timeout = checked_seconds(timeout, "The indexing timeout")
        self.last_progress = 0.0


class _Wait:
    """At most one request's worth of memories, and when to look at them next."""

    def __init__(
        self,
        connection: Connection,
        memory_ids: Collection[str],
        deadline: IndexingDeadline,
        job: BulkJob,
        on_finished: OnFinished,
    ) -> None:
        self.connection, self.memory_ids = connection, list(memory_ids)
        self._deadline, self._job, self._on_finished = deadline, job, on_finished
        self._retries: Retries | None = None
        self._since = self.due = time.monotonic()
        self.done: Future[None] = Future()

    def take(self, memories: dict[str, Memory]) -> None:
        self._job.note_success()
        self._retries, now = None, time.monotonic()
        _report_indexed(memories.values())
        waiting = []
        for memory_id in self.memory_ids:
            memory = memories.get(memory_id)
            if memory and memory.processing_status not in _FINAL:
                waiting.append(memory_id)
                continue
            self._deadline.last_progress = now
            self._on_finished(memory_id, memory)
        self.memory_ids = waiting
        left = max(self._since, self._deadline.last_progress) + self._deadline.timeout - now
        if not waiting:
            self.end(None)
        elif left <= 0:
            self.end(self._timed_out())
        pause = max((now - self._since) * _SHARE_OF_THE_WAIT, _SHORTEST_PAUSE)
        self.due = now + min(pause, _LONGEST_PAUSE, left)

    def take_failure(self, error: GoodMemError) -> None:
        connection = self.connection
        self._retries = self._retries or Retries(
            connection.max_retries, connection.timeout, self._job
        )
        if (delay := self._retries.delay_after(error)) is None:
            self.end(error)
        else:
            self.due = time.monotonic() + delay

    @property
    def backing_off(self) -> bool:
        return self._retries is not None

    def end(self, error: BaseException | None) -> None:
        with suppress(InvalidStateError):  # Its caller has gone.
            if error:
                self.done.set_exception(error)
            else:
                self.done.set_result(None)

    def _timed_out(self) -> GoodMemError:
        error = GoodMemIndexingTimeoutError(
            f"Indexing made no progress for {self._deadline.timeout:g} seconds; wait again, or "
            "check the space's embedder.",
            created_memory_ids=self.memory_ids,
            pending_memory_ids=self.memory_ids,
        )
        error.retryable = True
        return error


def _report_indexed(memories: Iterable[Memory]) -> None:
    by_space = defaultdict(list)
    for memory in memories:
        if memory.processing_status in _FINAL:
            by_space[memory.space_id].append(memory.memory_id)
    for space_id, memory_ids in by_space.items():
        changes.indexing_ended(space_id, memory_ids)


class _Poll(Caller):
    """One request, for some waits. It is hung up on once they have all gone."""

    def __init__(self, waits: list[_Wait]) -> None:
        self.waits = waits


class _Watcher:
    """The waits of one connection, and the polls that are under way for them."""

    def __init__(self) -> None:
        self.waits: list[_Wait] = []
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

    def add(self, wait: _Wait) -> None:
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


def _poll(waits: list[_Wait]) -> None:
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
    waits = [_Wait(connection, group, deadline, job, on_finished) for group in groups(memory_ids)]
    try:
        for wait in waits:
            wait.due += _SHORTEST_PAUSE * just_sent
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
