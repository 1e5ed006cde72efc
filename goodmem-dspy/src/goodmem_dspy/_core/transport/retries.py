"""When a failed request is sent again, and after how long."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from ..errors import GoodMemError
from .threads import pause

FIRST_DELAY = 0.25
_LONGEST_DELAY = 8
_DELAY_IN_AN_OUTAGE = 2
_LONGEST_RETRY_AFTER = 60

_R = TypeVar("_R")


class BulkJob:
    """Shared by the requests of one long job, so that a rate limit or an outage only slows it.

    Attributes:
        under_way: Whether a request has succeeded. Until then, a dead server is reported quickly.
        failing_since: The time of the first failure since the last success.
        resume_at: When its requests may go on after a 429.
    """

    def __init__(self) -> None:
        self.under_way = False
        self.failing_since: float | None = None
        self.resume_at = 0.0

    def note_success(self) -> None:
        self.under_way, self.failing_since = True, None


class Retries:
    """Counts the failures of one request, and decides whether it is sent again."""

    def __init__(self, max_retries: int, timeout: float, job: BulkJob | None) -> None:
        self._max_retries, self._timeout, self._job = max_retries, timeout, job
        self._failures = self._timeouts = 0

    def delay_after(self, error: GoodMemError) -> float | None:
        """The seconds to wait before the next attempt; None to give up."""
        self._failures += 1
        self._timeouts += error.code == "timeout"
        if (error.retry_after or 0) > _LONGEST_RETRY_AFTER:
            return None
        backoff = min(FIRST_DELAY * 2.0 ** min(self._failures - 1, 10), _LONGEST_DELAY)
        if not (error.retryable and self._failures <= self._max_retries and self._timeouts <= 1):
            backoff = min(backoff, _DELAY_IN_AN_OUTAGE, self._seconds_to_ride_out(error))
            if backoff <= 0:
                return None
        self._note_failure(error)
        if error.retry_after:
            return error.retry_after + random.uniform(0, FIRST_DELAY)
        return random.uniform(backoff / 2, backoff)

    def _seconds_to_ride_out(self, error: GoodMemError) -> float:
        """How much longer a job goes on with no success, though its retries are used up."""
        if not self._job:
            return 0
        outage = error.retryable or (error.status_code or 0) >= 500
        if error.code != "rate_limited" and not (
            outage and self._job.under_way and self._max_retries
        ):
            return 0
        now = time.monotonic()
        return (self._job.failing_since or now) + self._timeout + (error.retry_after or 0) - now

    def _note_failure(self, error: GoodMemError) -> None:
        if job := self._job:
            job.failing_since = job.failing_since or time.monotonic()
            if error.code == "rate_limited":
                job.resume_at = time.monotonic() + (error.retry_after or FIRST_DELAY)


def retried(attempt: Callable[[], _R], max_retries: int, timeout: float, job: BulkJob | None) -> _R:
    """The result of ``attempt``, which is repeated while it fails in a way that may pass."""
    retries = Retries(max_retries, timeout, job)
    while True:
        pause(job.resume_at - time.monotonic() if job else 0)
        try:
            result = attempt()
        except GoodMemError as error:
            delay = retries.delay_after(error)
            # Also with no delay: a request that was cut off because its caller left is no failure.
            pause(delay or 0)
            if delay is None:
                raise
        else:
            if job:
                job.note_success()
            return result
