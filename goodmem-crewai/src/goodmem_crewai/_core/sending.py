"""Sends documents' content to the server."""

from collections.abc import Sequence

from goodmem import MemoryCreationRequest

from .batches import WIDTH, delete_ids, error_of
from .connection import Connection
from .documents import Document
from .errors import GoodMemError, GoodMemUploadError
from .files import changed, reading
from .replies import in_order
from .retries import Pace
from .sdk import Sdk
from .threads import each

# Under the 1 MB that proxies commonly allow.
_MAX_BYTES = 900_000
# Refusals that say something about a document. Any other would meet the next one too.
_ABOUT_THE_ITEM = ("conflict", "invalid_input", "invalid_request", "too_large")

Answers = dict[str, GoodMemError | None]


class Sender:
    """Creates memories in one space, and learns how large a request the server takes."""

    def __init__(self, connection: Connection, space_id: str, pace: Pace) -> None:
        self._connection, self._space_id, self._pace = connection, space_id, pace
        self.max_bytes = _MAX_BYTES

    def send(self, documents: Sequence[Document], answers: Answers) -> None:
        """Fill ``answers`` with each id's refusal, or None if it was created.

        It is filled as replies arrive, so it stays true when a later request fails.
        """
        texts = [d for d in documents if isinstance(d.content, str)]
        parts = [[d] for d in documents if not isinstance(d.content, str)] + [texts] * bool(texts)
        each(lambda part: self._send(part, answers), parts, WIDTH)

    def _send(self, part: list[Document], answers: Answers) -> None:
        size = sum(document.size for document in part)
        if len(part) == 1 or size <= self.max_bytes:
            request = self._create if isinstance(part[0].content, str) else self._upload
            try:
                self._connection.call(lambda sdk: request(sdk, part, answers), self._pace)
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
                originalContent=str(document.content),
                contentType=document.content_type,
                metadata=document.metadata,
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
        if not changed(document):
            with reading(document.label):
                sdk.memories.create(
                    memory_id=document.memory_id,
                    space_id=self._space_id,
                    file_path=str(document.content),
                    content_type=document.content_type,
                    metadata=document.metadata,
                )
            if not changed(document):
                answers[document.memory_id] = None
                return
            delete_ids(self._connection, self._space_id, [document.memory_id])
        raise GoodMemUploadError(f"{document.label} changed while it was sent; send it again.")
