"""Waits for the server to index memories, with batched polls."""

import time
from collections.abc import Sequence

from goodmem.models import Memory

from . import changes
from .batches import look_up, look_up_all
from .checks import checked_seconds
from .connection import Connection
from .errors import GoodMemError, brief, not_found
from .ids import checked_ids
from .retries import Pace
from .threads import pause

FINAL = ("COMPLETED", "FAILED")

_FIRST_POLL = 0.025
_LONGEST_POLL = 2.0


class Patience:
    """Spaces out polls, and gives up once nothing has been indexed for ``timeout`` seconds."""

    def __init__(self, timeout: object) -> None:
        self._timeout = checked_seconds(timeout, "The indexing timeout")
        self._last_progress = 0.0

    def progressed(self) -> None:
        self._last_progress = time.monotonic()

    def wait(self, since: float) -> None:
        now = time.monotonic()
        left = max(since, self._last_progress) + self._timeout - now
        if left <= 0:
            raise GoodMemError(
                f"Indexing made no progress for {self._timeout:g} seconds; wait again, or check "
                "the space's embedder.",
                code="indexing_timeout",
                retryable=True,
            )
        # A share of the time spent so far keeps both the polls and the overshoot few and small.
        pause(min(max((now - since) / 5, _FIRST_POLL), _LONGEST_POLL, left))


def wait_for(connection: Connection, ids: object, timeout: object) -> dict[str, str]:
    """Each memory's final status, ``COMPLETED`` or ``FAILED``."""
    statuses = dict.fromkeys(checked_ids(ids, "ids"), "PENDING")
    patience, pace, since = Patience(timeout), Pace(), time.monotonic()
    waiting = list(statuses)
    while waiting:
        found = look_up_all(connection, waiting, pace)
        for memory_id in waiting:
            if not (memory := found.get(memory_id)):
                raise not_found("memory", memory_id)
            if memory.processing_status in FINAL:
                statuses[memory_id] = memory.processing_status
                changes.settled(memory.space_id, memory_id)
                patience.progressed()
        if waiting := [memory_id for memory_id in waiting if statuses[memory_id] not in FINAL]:
            patience.wait(since)
    return statuses


def failure_reasons(
    connection: Connection, memory_ids: Sequence[str], pace: Pace
) -> dict[str, str]:
    """The server's own account of why each of these memories ended ``FAILED``."""
    found = look_up(connection, memory_ids, pace, history=True)
    return {
        memory_id: "Indexing ended FAILED "
        f"({brief(connection.redact(_reason(found.get(memory_id))), 160)}); "
        "check the document and the space's embedder."
        for memory_id in memory_ids
    }


def _reason(memory: Memory | None) -> str:
    said: list[str | None] = []
    if memory and (history := memory.processing_history):
        said.append(history.latest_job.last_error if history.latest_job else None)
        said += [a.error_message or a.status_message for a in reversed(history.attempts or [])]
    return next(filter(None, said), "the server gave no reason")
