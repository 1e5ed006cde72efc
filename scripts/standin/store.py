"""The stand-in's spaces and memories, and their shapes on the wire."""

import base64
import hashlib
import json
import time
import uuid
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

from . import text
from .embedders import MiniLM, Words
from .filtering import predicate

KEY = "gm_standin_0123456789abcdef"
EMBEDDER_ID = "e0000000-0000-4000-8000-00000000000e"
OTHER_EMBEDDER_ID = "e0000000-0000-4000-8000-00000000000f"
RERANKER_ID = "a0000000-0000-4000-8000-00000000000a"
LLM_ID = "b0000000-0000-4000-8000-00000000000b"
OWNER_ID = "c0000000-0000-4000-8000-00000000000c"

Json = dict[str, Any]

_MEMORY_FIELDS = {"spaceId", "contentType", "originalContent", "originalContentB64", "memoryId"}
_MEMORY_FIELDS |= {"metadata", "originalContentRef", "chunkingConfig", "extractPageImages"}


class RefusedError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def stamps() -> Json:
    now = int(time.time() * 1000)
    return {"createdAt": now, "updatedAt": now, "createdById": OWNER_ID, "updatedById": OWNER_ID}


def only(body: Json, known: set[str]) -> None:
    if unknown := body.keys() - known:
        raise RefusedError(400, f'Unrecognized field "{min(unknown)}"')


class Memory:
    def __init__(self, store: "Store", body: Json, content: bytes) -> None:
        self.id, self.space_id = body.get("memoryId") or str(uuid.uuid4()), body["spaceId"]
        self.content, self.content_type = content, body["contentType"]
        self.metadata = json.loads(json.dumps(body.get("metadata") or {}), parse_int=float)
        self.stamps, self.sequence = stamps(), time.monotonic()
        self.ready_at = self.sequence + store.indexing
        self._embedder, self._verdicts = store.embedder, {}
        self._chunking = (
            body.get("chunkingConfig") or store.space(self.space_id)["defaultChunkingConfig"]
        )
        self.text, self.error = "", None
        try:
            self.text = text.extract(content, self.content_type)
        except Exception as error:
            self.error = f"Text extraction failed: {error}"
        if store.unembeddable is not None and store.unembeddable in self.text:
            self.error = "Embedding failed: the provider refused the text"
        self._job = store.worker.submit(lambda: self.chunks) if store.embedder.slow else None

    @cached_property
    def chunks(self) -> list[tuple[str, str, Any]]:
        pieces = text.chunks(self.text, self._chunking)
        return [(str(uuid.uuid4()), piece, self._embedder.embed(piece)) for piece in pieces]

    def passes(self, test: Callable[[Json], bool]) -> bool:
        if test not in self._verdicts:
            self._verdicts[test] = test(self.metadata)
        return self._verdicts[test]

    @property
    def status(self) -> str:
        if time.monotonic() < self.ready_at or (self._job and not self._job.done()):
            return "PENDING"
        return "FAILED" if self.error else "COMPLETED"

    def json(self, content: bool = False, history: bool = False, new: bool = False) -> Json:
        shape = {
            "memoryId": self.id,
            "spaceId": self.space_id,
            "contentType": self.content_type,
            "processingStatus": "PENDING" if new else self.status,
            "pageImageStatus": "PENDING",
            "pageImageCount": 0,
            **self.stamps,
        }
        if not new:
            shape |= {
                "originalContentLength": len(self.content),
                "originalContentSha256": self._sha,
            }
        if self.metadata:
            shape["metadata"] = self.metadata
        if content:
            shape["originalContent"] = base64.b64encode(self.content).decode()
        if history and self.status == "FAILED":
            job = {"jobId": 1, "jobType": "DOCUMENT_PROCESSING", "status": "BACKGROUND_JOB_FAILED"}
            job |= {"attempts": 1, "maxAttempts": 1, "lastError": self.error}
            shape["processingHistory"] = {"latestJob": job}
        return shape

    @cached_property
    def _sha(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


class Store:
    """The state, and the switches for behaviour that is slow, broken or unknown.

    Attributes:
        indexing: Seconds until a new memory is searchable.
        unembeddable: New memories that contain this text end ``FAILED``.
        grpc_codes: Whether an item of a batch fails with a gRPC code and not an HTTP one.
        strict_batches: Whether one invalid item makes a whole batch a 400.
        strict_casts: Whether a cast that fails on one row is an error and not NULL.
        embedded: How many times each id was accepted for embedding.
    """

    def __init__(self, embedder: Words | MiniLM) -> None:
        self.embedder, self.worker = embedder, ThreadPoolExecutor(1)
        self.spaces: dict[str, Json] = {}
        self.memories: dict[str, Memory] = {}
        self._by_space: dict[str, dict[str, Memory]] = {}
        self.embedded: Counter[str] = Counter()
        self.indexing = 0.01
        self.unembeddable: str | None = None
        self.grpc_codes, self.strict_batches, self.strict_casts = True, False, False

    def space(self, space_id: str) -> Json:
        if space_id not in self.spaces:
            raise RefusedError(404, "Space not found")
        return self.spaces[space_id]

    def memory(self, memory_id: str) -> Memory:
        if memory_id not in self.memories:
            raise RefusedError(404, "Memory not found")
        return self.memories[memory_id]

    def select(self, space_id: str, expression: str | None, status: str | None) -> list[Memory]:
        self.space(space_id)
        matches = predicate(expression, self.strict_casts)
        memories = list(self._by_space[space_id].values())
        return [m for m in memories if m.passes(matches) and (not status or status == m.status)]

    def add_space(self, body: Json) -> Json:
        only(body, {"name", "spaceEmbedders", "defaultChunkingConfig", "labels", "spaceId"})
        space_id = body.get("spaceId") or str(uuid.uuid4())
        embedders = [item["embedderId"] for item in body["spaceEmbedders"]]
        if not embedders or not {EMBEDDER_ID, OTHER_EMBEDDER_ID}.issuperset(embedders):
            raise RefusedError(400, "Embedder not found")
        if space_id in self.spaces:
            raise RefusedError(409, "A space with this ID already exists")
        self.check_name(body["name"])
        link = {"spaceId": space_id, "defaultRetrievalWeight": 1.0, **stamps()}
        self._by_space[space_id] = {}
        self.spaces[space_id] = {
            "spaceId": space_id,
            "name": body["name"],
            "labels": body.get("labels") or {},
            "ownerId": OWNER_ID,
            "spaceEmbedders": [{"embedderId": embedder, **link} for embedder in embedders],
            "defaultChunkingConfig": body["defaultChunkingConfig"],
            **stamps(),
        }
        return self.spaces[space_id]

    def check_name(self, name: str) -> None:
        if not 0 < len(name) <= 255:
            raise RefusedError(400, "name must have 1 to 255 characters")
        if any(space["name"] == name for space in self.spaces.values()):
            raise RefusedError(409, "A space with this name already exists")

    def remove_space(self, space_id: str) -> None:
        for memory in self.select(space_id, None, None):
            self.remove(memory.id)
        del self.spaces[space_id], self._by_space[space_id]

    def validate(self, body: Json) -> None:
        only(body, _MEMORY_FIELDS)
        if len(body.get("metadata") or {}) > 50:
            raise RefusedError(400, "metadata may have at most 50 keys")

    def add(self, body: Json, upload: bytes = b"") -> Memory:
        self.validate(body)
        content = (
            upload
            or (body.get("originalContent") or "").encode()
            or base64.b64decode(body.get("originalContentB64") or "")
        )
        if not content.strip():
            raise RefusedError(400, "originalContent must not be empty")
        if body.get("memoryId") in self.memories:
            raise RefusedError(409, "A memory with this ID already exists")
        self.space(body["spaceId"])
        memory = Memory(self, body, content)
        self.memories[memory.id] = self._by_space[memory.space_id][memory.id] = memory
        self.embedded[memory.id] += 1
        return memory

    def remove(self, memory_id: str) -> None:
        del self._by_space[self.memory(memory_id).space_id][memory_id], self.memories[memory_id]
