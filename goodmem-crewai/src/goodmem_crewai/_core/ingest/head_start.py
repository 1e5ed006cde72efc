"""Starts to send a large file while it is still being hashed.

Its id needs the hash, so the part of the request that holds the id goes last, where the SDK puts it
first. The server stores nothing of a request that is broken off before that part.
"""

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
from ..transport.threads import Caller, pause, run_into, start_thread
from .documents import Document
from .files import file_changed, naming_file_errors


class HeadStart(Caller):
    """One attempt at an upload, which must be finished or abandoned.

    Args:
        draft: The document, with any digest in place of its own.
    """

    def __init__(self, connection: Connection, space_id: str, draft: Document) -> None:
        self._space_id, self._draft = space_id, draft
        self._fields: Future[bytes] = Future()
        self._sent: Future[None] = Future()
        send = partial(self.context().run, connection.call_once, self._post)
        start_thread(partial(run_into, self._sent, send))

    def finish(self, document: Document) -> bool:
        """Whether this stored it. If not, it is still to be sent, in the SDK's way."""
        if self._fields.done() or file_changed(self._draft) or self._sent.cancel():
            self.abandon()
            return False
        self._fields.set_result(self._fields_of(document))
        try:
            self._sent.result()
        except GoodMemError as error:
            # No document promises that the parts may come in this order.
            if error.code == "invalid_request":
                return False
            raise
        return True

    def abandon(self) -> None:
        self.gone = True
        self._sent.cancel()
        self._fields.cancel()

    def _post(self, sdk: Sdk) -> None:
        draft, api, path = self._draft, sdk.memories, cast(Path, self._draft.content)
        with naming_file_errors(draft.label), _Content(path) as content:
            parts: Any = {
                "file": (path.name, content, draft.content_type),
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


class _Content(io.FileIO):
    """A file that is read only for as long as it is wanted."""

    def read(self, size: int | None = -1) -> bytes:
        pause()
        return super().read(UPLOAD_BLOCK)


class _LateFields(io.BytesIO):
    """It has the draft's length, which is announced first, and reads as the final fields."""

    def __init__(self, draft: bytes, final: Future[bytes]) -> None:
        super().__init__(draft)
        self._final = final

    def read(self, size: int | None = -1) -> bytes:
        return self._final.result() if super().read() else b""
