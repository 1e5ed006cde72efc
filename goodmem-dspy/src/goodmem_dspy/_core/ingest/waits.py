"""One write's wait for indexing: when to ask again, and when to give up."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress

from goodmem.models import Memory

from ..errors import GoodMemError, GoodMemIndexingTimeoutError
from ..inputs.checks import checked_seconds
from ..resources import changes
from ..transport.connection import Connection
from ..transport.retries import BulkJob, Retries

_FINAL = ("COMPLETED", "FAILED")
SHORTEST_PAUSE, _LONGEST_PAUSE = 0.025, 2.0
# A share of the time spent so far keeps both the polls and the overshoot few and small.
_SHARE_OF_THE_WAIT = 1 / 8

OnFinished = Callable[[str, Memory | None], object]


class IndexingDeadline:
    """Shared by the waits of one write. It passes once none has got on for ``timeout`` seconds."""

    def __init__(self, timeout: object) -> None:
        self.timeout = checked_seconds(timeout, "The indexing timeout")
        self.last_progress = 0.0


class Wait:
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
        report_indexed(memories.values())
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
        pause = max((now - self._since) * _SHARE_OF_THE_WAIT, SHORTEST_PAUSE)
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


def report_indexed(memories: Iterable[Memory]) -> None:
    """Tell the observers of those whose indexing has ended."""
    by_space = defaultdict(list)
    for memory in memories:
        if memory.processing_status in _FINAL:
            by_space[memory.space_id].append(memory.memory_id)
    for space_id, memory_ids in by_space.items():
        changes.indexing_ended(space_id, memory_ids)
