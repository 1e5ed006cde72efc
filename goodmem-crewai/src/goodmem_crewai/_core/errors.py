"""The exceptions. All derive from ``GoodMemError``, survive pickling and hold no key."""

from collections.abc import Sequence
from typing import NamedTuple

import goodmem


class GoodMemError(goodmem.GoodMemError, RuntimeError):
    """A GoodMem operation failed.

    Attributes:
        code: The kind of failure, such as ``not_found``, ``conflict`` or ``unavailable``.
        status_code: The HTTP status, if the server answered.
        body: The text of that answer.
        retryable: Whether the same call may succeed later.
        retry_after: The seconds that the server asked us to wait, if it did.
    """

    code = "failed"

    def __init__(
        self,
        message: str,
        *,
        code: str | None = None,
        status_code: int | None = None,
        body: str | None = None,
        retryable: bool = False,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code or self.code
        self.status_code = status_code
        self.body = body
        self.retryable = retryable
        self.retry_after = retry_after


class GoodMemInputError(GoodMemError, ValueError):
    """An argument or a setting cannot be used."""

    code = "invalid_input"


class GoodMemIdError(GoodMemInputError):
    """An id is not a UUID."""


class GoodMemFilterError(GoodMemInputError):
    """A filter cannot be expressed safely."""


class GoodMemUploadError(GoodMemInputError):
    """A file cannot be stored."""


class GoodMemPermissionError(GoodMemError, PermissionError):
    """The object was not built to allow this, such as a reset without ``allow_reset``."""

    code = "forbidden"


class FailedItem(NamedTuple):
    """A document that is not searchable: its file name or position, its id, and why."""

    item: str
    memory_id: str | None
    reason: str


class GoodMemIngestionError(GoodMemError):
    """A write did not finish. Running it again does only the rest.

    Attributes:
        created_memory_ids: The documents that the server holds, failed ones aside.
        pending_memory_ids: Those among them that were not seen to finish indexing.
        failures: Each document that was tried and is not known to be searchable.
    """

    code = "ingestion_failed"

    def __init__(
        self,
        message: str,
        *,
        created_memory_ids: Sequence[str] = (),
        pending_memory_ids: Sequence[str] = (),
        failures: Sequence[FailedItem] = (),
        cause: GoodMemError | None = None,
    ) -> None:
        super().__init__(message)
        self.created_memory_ids = list(created_memory_ids)
        self.pending_memory_ids = list(pending_memory_ids)
        self.failures = list(failures)
        if cause:
            self.code, self.status_code, self.body = cause.code, cause.status_code, cause.body
            self.retryable, self.retry_after = cause.retryable, cause.retry_after


class GoodMemIndexingTimeoutError(GoodMemIngestionError, TimeoutError):
    """Nothing was indexed for ``indexing_timeout`` seconds. What was stored stays stored."""

    code = "indexing_timeout"


def not_found(kind: str, identifier: str) -> GoodMemError:
    """The one answer for a thing that does not exist and for one outside the scope."""
    return GoodMemError(
        f"No {kind} has the id {identifier}; check the id.", code="not_found", status_code=404
    )


def brief(text: str, limit: int = 200) -> str:
    """Someone else's text as one short line of a message."""
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit else line[:limit] + "…"
