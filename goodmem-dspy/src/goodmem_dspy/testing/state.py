"""The stand-in's keys, spaces and memories, and their shapes on the wire."""

import base64
import hashlib
import json
import time
import uuid
from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from . import text
from .embedders import Embedder, word_counts
from .filtering import predicate

KEY = "gm_standin_0123456789abcdef"
EMBEDDER_ID = "e0000000-0000-4000-8000-00000000000e"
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


def refuse_unknown(body: Json, known: set[str]) -> None:
    if unknown := body.keys() - known:
        raise RefusedError(400, f'Unrecognized field "{min(unknown)}"')


@dataclass(frozen=True)
class Chunk:
    """A piece of a memory, with its vector from each of the space's embedders."""

    id: str
    number: int
    piece: text.Piece
    vectors: dict[str, Any]


class Memory:
    def __init__(self, state: "State", body: Json, content: bytes) -> None:
        self.id: str = body.get("memoryId") or str(uuid.uuid4())
        self.space_id: str = body["spaceId"]
        self.content, self.content_type = content, body["contentType"]
        self.metadata = json.loads(json.dumps(body.get("metadata") or {}), parse_int=float)
        self.stamps, self.sequence = stamps(), time.monotonic()
        self.ready_at = self.sequence + state.indexing
        space = state.space(self.space_id)
        self._chunking = body.get("chunkingConfig") or space["defaultChunkingConfig"]
        self._embedders = {name: state.embedders[name] for name in state.weights(self.space_id)}
        self._verdicts: dict[object, bool] = {}
        self.pages: list[str] = []
        self.error: str | None = None
        try:
            self.pages = text.extract_pages(content, self.content_type)
        except Exception as error:
            self.error = f"Text extraction failed: {error}"
        self.text = text.PAGE_BREAK.join(self.pages)
        if state.unembeddable is not None and state.unembeddable in self.text:
            self.error = "Embedding failed: the provider refused the text"
        # A real model is slow, so it works while the memory is PENDING and not in a search.
        slow = any(embed is not word_counts for embed in self._embedders.values())
        self._job = state.worker.submit(self._embed) if slow else None

    @cached_property
    def chunks(self) -> list[Chunk]:
        return [
            Chunk(
                str(uuid.uuid4()),
                number,
                piece,
                {name: embed(piece.text) for name, embed in self._embedders.items()},
            )
            for number, piece in enumerate(text.cut(self.pages, self._chunking))
        ]

    def passes(self, test: Callable[[Json], bool]) -> bool:
        if test not in self._verdicts:
            self._verdicts[test] = test(self.metadata)
        return self._verdicts[test]

    @property
    def status(self) -> str:
        if time.monotonic() < self.ready_at or (self._job and not self._job.done()):
            return "PENDING"
        return "FAILED" if self.error else "COMPLETED"

    def json(self, content: object = False, history: object = False, new: bool = False) -> Json:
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
            job: Json = {"jobId": 1, "jobType": "DOCUMENT_PROCESSING", "lastError": self.error}
            job |= {"status": "BACKGROUND_JOB_FAILED", "attempts": 1, "maxAttempts": 1}
            shape["processingHistory"] = {"latestJob": job}
        return shape

    @cached_property
    def _sha(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    def _embed(self) -> None:
        try:
            _ = self.chunks
        except Exception as error:
            self.error = f"Embedding failed: {error!r}"


class State:
    """The data, and the switches for behaviour that is slow, broken or unknown.

    Attributes:
        keys: Each key that is accepted, with the permissions that it lacks.
        indexing: Seconds until a new memory is searchable.
        unembeddable: New memories that contain this text end ``FAILED``.
        grpc_codes: Whether an item of a batch fails with a gRPC code and not an HTTP one.
        strict_batches: Whether one invalid item makes a whole batch a 400.
        strict_casts: Whether a cast that fails on one row is an error and not NULL.
        embedded: How many times each id was accepted for embedding.
    """

    def __init__(self, embedder: Embedder | None) -> None:
        self.embedders = {EMBEDDER_ID: embedder or word_counts}
        self.worker = ThreadPoolExecutor(1)
        self.keys: dict[str, Collection[str]] = {KEY: ()}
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

    def weights(self, space_id: str) -> dict[str, float]:
        links = self.space(space_id)["spaceEmbedders"]
        return {link["embedderId"]: link["defaultRetrievalWeight"] for link in links}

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
        refuse_unknown(
            body, {"name", "spaceEmbedders", "defaultChunkingConfig", "labels", "spaceId"}
        )
        space_id = body.get("spaceId") or str(uuid.uuid4())
        links = body["spaceEmbedders"]
        if not links or any(link["embedderId"] not in self.embedders for link in links):
            raise RefusedError(400, "Embedder not found")
        if space_id in self.spaces:
            raise RefusedError(409, "A space with this ID already exists")
        self.check_name(body["name"])
        defaults = {"spaceId": space_id, "defaultRetrievalWeight": 1.0, **stamps()}
        self._by_space[space_id] = {}
        self.spaces[space_id] = {
            "spaceId": space_id,
            "name": body["name"],
            "labels": body.get("labels") or {},
            "ownerId": OWNER_ID,
            "spaceEmbedders": [defaults | link for link in links],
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
        refuse_unknown(body, _MEMORY_FIELDS)
        if len(body.get("metadata") or {}) > 50:
            raise RefusedError(400, "metadata may have at most 50 keys")

    def add(self, body: Json, upload: bytes = b"") -> Memory:
        self.validate(body)
        content = (
            upload
            or (body.get("originalContent") or "").encode()
            or base64.b64decode(body.get("originalContentB64") or "")
        )
        if not content or content.isspace():
            raise RefusedError(400, "originalContent must not be empty")
        if body.get("memoryId") in self.memories:
            raise RefusedError(409, "A memory with this ID already exists")
        memory = Memory(self, body, content)
        self.memories[memory.id] = self._by_space[memory.space_id][memory.id] = memory
        self.embedded[memory.id] += 1
        return memory

    def remove(self, memory_id: str) -> None:
        del self._by_space[self.memory(memory_id).space_id][memory_id], self.memories[memory_id]
