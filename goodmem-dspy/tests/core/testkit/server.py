"""The stand-in, with ways to set it up and to see what happened."""

import importlib
import json

from . import GOLDEN_SPACE, LIBRARY

_state = importlib.import_module(f"{LIBRARY}.testing.state")
_retrieval = importlib.import_module(f"{LIBRARY}.testing.retrieval")

KEY, EMBEDDER_ID = _state.KEY, _state.EMBEDDER_ID
RERANKER_ID, LLM_ID = _state.RERANKER_ID, _state.LLM_ID
OTHER_EMBEDDER_ID = "e0000000-0000-4000-8000-00000000000f"
retrieve, status = _retrieval.retrieve, _retrieval.status


class Server(importlib.import_module(f"{LIBRARY}.testing.server").Server):
    def add_embedder(self, embed=None):
        self.state.embedders[OTHER_EMBEDDER_ID] = embed or self.state.embedders[EMBEDDER_ID]

    def add_space(self, name=None, space_id=None):
        body = {
            "spaceId": space_id,
            "name": name or f"space {len(self.state.spaces)}",
            "spaceEmbedders": [{"embedderId": EMBEDDER_ID}],
            "defaultChunkingConfig": {"none": {}},
        }
        return self.state.add_space(body)["spaceId"]

    def add(self, space_id, text, metadata=None):
        """Store someone else's memory, already indexed."""
        body = {"spaceId": space_id, "contentType": "text/plain", "metadata": metadata}
        memory = self.state.add(body, text.encode())
        memory.ready_at = 0
        return memory.id

    def load_golden(self, path):
        """A space that holds what an earlier release wrote."""
        self.add_space(space_id=GOLDEN_SPACE)
        for body in json.loads(path.read_text(encoding="utf-8")):
            self.state.add(body).ready_at = 0
        return GOLDEN_SPACE

    def lift(self, fault):
        """End a fault, and say whether it fired. For tests that try each request in turn."""
        self.faults.remove(fault)
        return bool(fault.fired)

    def finish_indexing(self):
        self.state.indexing = 0
        for memory in list(self.state.memories.values()):
            memory.ready_at = 0

    def memories(self, space_id):
        return self.state.select(space_id, None, None)

    def texts(self, space_id):
        return sorted(memory.text for memory in self.memories(space_id))

    def sent(self, route):
        return [request.body for request in self.requests if request.route == route]

    def routes(self):
        return [request.route for request in self.requests]
