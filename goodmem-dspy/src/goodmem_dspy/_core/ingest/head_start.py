"""Sends a large file before its id is known, and hashes it on the way.

The id needs the hash, so the part of the request that holds the id goes last, where the SDK puts it
first. The server stores nothing of a request that is broken off before that part.
"""

import hashlib
import io
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any, cast

from goodmem.errors import raise_for_status
from pydantic_core import to_json

from ..errors import GoodMemError
from ..transport.connection import Connection
from ..transport.link import UPLOAD_BLOCK
from ..transport.sdk import Sdk
from ..transport.steps import first_done
from ..transport.threads import Caller, pause, run_into, start_thread
from .documents import Document
from .files import naming_file_errors


class HeadStart(Caller):
    """A first attempt at an upload. It stays open until it is finished or abandoned.

    Args:
        draft: The document, with any digest in place of its own.
    """

    def __init__(self, connection: Connection, space_id: str, draft: Document) -> None:
        self._space_id, self._draft = space_id, draft
        self._digest: Future[str] = Future()
        self._fields: Future[bytes] = Future()
        self._sent: Future[None] = Future()
        send = partial(self.context().run, connection.call_once, self._post)
        if not start_thread(partial(run_into, self._sent, send)):
            self.abandon()

    def digest(self) -> str | None:
        """The file's SHA-256, once it is read. None if the request ended before that."""
        if self.gone:
            return None
        first_done([self._digest, self._sent]).result()
        return self._digest.result() if self._digest.done() else None

    def finish(self, document: Document) -> bool:
        """Whether this stored it. If not, it is still to be sent, in the SDK's way."""
        if self._fields.done():
            return False
        self._fields.set_result(self._fields_of(document))
        error = self._sent.exception()
        # The server is not known to take the parts in this order.
        if isinstance(error, GoodMemError) and error.code != "invalid_request":
            raise error
        return error is None

    def abandon(self) -> None:
        self.gone = True
        self._fields.cancel()

    def _post(self, sdk: Sdk) -> None:
        draft, api, path = self._draft, sdk.memories, cast(Path, self._draft.content)
        with naming_file_errors(draft.label), _HashedFile(path, self._digest) as file:
            parts: Any = {
                "file": (path.name, file, draft.content_type),
                "request": (None, _LateFields(self._fields_of(draft), self._fields)),
            }
            raise_for_status(api._http.post("/v1/memories", files=parts, headers=api._headers))

    def _fields_of(self, document: Document) -> bytes:
        fields = {
            "memoryId": document.memory_id,
            "spaceId": self._space_id,
            "contentType": document.content_type,
            "metadata": document.metadata,
        }
        return to_json(fields)


class _HashedFile(io.FileIO):
    """It is read for as long as it is wanted, and gives its digest at its end."""

    def __init__(self, path: Path, digest: Future[str]) -> None:
        super().__init__(path)
        self._hash, self._digest = hashlib.sha256(), digest

    def read(self, size: int | None = -1) -> bytes:
        pause()
        self._hash.update(block := super().read(UPLOAD_BLOCK))
        if not block:
            self._digest.set_result(self._hash.hexdigest())
        return block


class _LateFields(io.BytesIO):
    """It has the draft's length, which is announced first, and reads as the final fields."""

    def __init__(self, draft: bytes, final: Future[bytes]) -> None:
        super().__init__(draft)
        self._final = final

    def read(self, size: int | None = -1) -> bytes:
        return self._final.result() if super().read() else b""
