"""When a failed request is sent again, and after how long."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

import tenacity

from .errors import GoodMemError
from .threads import pause

FIRST_DELAY = 0.25
_LONGEST_DELAY = 8
_LONGEST_RETRY_AFTER = 60

_R = TypeVar("_R")


class Pace:
    """Shared by the requests of one bulk job, so that a rate limit slows it and does not end it.

    They wait out a 429 together, and it costs no retry while any of them is getting through.
    """

    def __init__(self) -> None:
        self.last_success = time.monotonic()
        self.resume_at = 0.0


def retried(attempt: Callable[[], _R], max_retries: int, timeout: float, pace: Pace | None) -> _R:
    """The result of ``attempt``, which is repeated while it fails in a way that may pass."""
    errors: list[GoodMemError] = []

    def paced() -> _R:
        pause(pace.resume_at - time.monotonic() if pace else 0)
        try:
            result = attempt()
        except GoodMemError as error:
            errors.append(error)
            raise
        if pace:
            pace.last_success = time.monotonic()
        return result

    def again(error: BaseException) -> bool:
        if not isinstance(error, GoodMemError) or not error.retryable:
            return False
        codes = [seen.code for seen in errors]
        if codes.count("timeout") > 1 or (error.retry_after or 0) > _LONGEST_RETRY_AFTER:
            return False
        if pace and time.monotonic() - pace.last_success < timeout + (error.retry_after or 0):
            codes = [code for code in codes if code != "rate_limited"]
        return len(codes) <= max_retries

    def delay(_: tenacity.RetryCallState) -> float:
        error = errors[-1]
        backoff = min(FIRST_DELAY * 2.0 ** min(len(errors) - 1, 10), _LONGEST_DELAY)
        if error.retry_after:
            seconds = error.retry_after + random.uniform(0, FIRST_DELAY)
        else:
            seconds = random.uniform(backoff / 2, backoff)
        if pace and error.code == "rate_limited":
            pace.resume_at = time.monotonic() + (error.retry_after or FIRST_DELAY)
        return seconds

    retry = tenacity.retry_if_exception(again)
    return tenacity.Retrying(retry=retry, wait=delay, sleep=pause)(paced)
