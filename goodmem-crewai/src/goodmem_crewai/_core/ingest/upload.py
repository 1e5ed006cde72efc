"""Sends documents' content to the server."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from goodmem import MemoryCreationRequest

from ..errors import GoodMemError, GoodMemUploadError
from ..resources.batches import PARALLEL_REQUESTS, delete_ids, error_of
from ..transport.connection import Connection
from ..transport.replies import in_order
from ..transport.retries import BulkJob
from ..transport.sdk import Sdk
from ..transport.threads import parallel_map
from .documents import Document
from .files import file_changed, naming_file_errors

# Under the 1 MB that proxies commonly allow.
_MAX_BYTES = 900_000
# Refusals that say something about a document. Any other would meet the next one too.
_ABOUT_THE_ITEM = ("conflict", "invalid_input", "invalid_request", "too_large")

Answers = dict[str, GoodMemError | None]


class Uploader:
    """Creates memories in one space, and learns how large a request the server takes."""

    def __init__(self, connection: Connection, space_id: str, job: BulkJob) -> None:
        self._connection, self._space_id, self._job = connection, space_id, job
        self.max_bytes = _MAX_BYTES

    def send(self, documents: Sequence[Document], answers: Answers) -> None:
        """Fill ``answers`` with each id's refusal, or None if it was created.

        It is filled as replies arrive, so it stays true when a later request fails.
        """
        parts = [[document] for document in documents if isinstance(document.content, Path)]
        if inline := [document for document in documents if not isinstance(document.content, Path)]:
            parts.append(inline)
        parallel_map(lambda part: self._send(part, answers), parts, PARALLEL_REQUESTS)

    def _send(self, part: list[Document], answers: Answers) -> None:
        size = sum(document.size for document in part)
        if len(part) == 1 or size <= self.max_bytes:
            request = self._upload if isinstance(part[0].content, Path) else self._create
            try:
                self._connection.call(lambda sdk: request(sdk, part, answers), self._job)
                return
            except GoodMemError as error:
                if error.code not in _ABOUT_THE_ITEM:
                    raise
                if len(part) == 1:
                    answers[part[0].memory_id] = error
                    return
                if error.code == "too_large":
                    self.max_bytes = min(self.max_bytes, size * 2 // 3)
        # Halving also finds the one bad item for which a server refuses a whole batch.
        middle = len(part) // 2
        self._send(part[:middle], answers)
        self._send(part[middle:], answers)

    def _create(self, sdk: Sdk, part: list[Document], answers: Answers) -> None:
        unanswered = [document for document in part if document.memory_id not in answers]
        requests = [
            MemoryCreationRequest(
                memoryId=document.memory_id,
                spaceId=self._space_id,
                contentType=document.content_type,
                metadata=document.metadata,
                **_content_field(document.content),
            )
            for document in unanswered
        ]
        results = in_order(sdk.memories.batch_create(requests=requests), len(requests))
        general = None
        for document, result in zip(unanswered, results, strict=True):
            error = error_of(self._connection, result)
            if error and error.code not in (*_ABOUT_THE_ITEM, "server_error"):
                general = error
            else:
                answers[document.memory_id] = error
        if general:
            raise general

    def _upload(self, sdk: Sdk, part: list[Document], answers: Answers) -> None:
        [document] = part
        if not file_changed(document):
            try:
                if not (document.finish_upload and document.finish_upload(document)):
                    self._stream(sdk, document)
            except Exception:
                # A file that grows or shrinks no longer fits the length that was announced.
                if not file_changed(document):
                    raise
            if not file_changed(document):
                answers[document.memory_id] = None
                return
            delete_ids(self._connection, self._space_id, [document.memory_id])
        raise GoodMemUploadError(f"{document.label} changed while it was sent; send it again.")

    def _stream(self, sdk: Sdk, document: Document) -> None:
        with naming_file_errors(document.label):
            sdk.memories.create(
                memory_id=document.memory_id,
                space_id=self._space_id,
                file_path=str(document.content),
                content_type=document.content_type,
                metadata=document.metadata,
            )


def _content_field(content: object) -> dict[str, Any]:
    if isinstance(content, bytes):
        return {"originalContentB64": base64.b64encode(content).decode()}
    return {"originalContent": content}
