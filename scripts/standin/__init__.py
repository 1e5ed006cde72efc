"""A local stand-in for a GoodMem server, for tests, the demo and the benchmark."""

from .server import StandIn
from .store import EMBEDDER_ID, KEY, LLM_ID, RERANKER_ID

__all__ = ["EMBEDDER_ID", "KEY", "LLM_ID", "RERANKER_ID", "StandIn"]
