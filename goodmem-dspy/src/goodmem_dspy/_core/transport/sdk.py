"""The parts of the SDK client that we call. It attaches them at run time, unseen by mypy."""

from typing import Protocol

from goodmem.api.embedders import EmbeddersAPI
from goodmem.api.memories import MemoriesAPI
from goodmem.api.rerankers import RerankersAPI
from goodmem.api.spaces import SpacesAPI


class Sdk(Protocol):
    embedders: EmbeddersAPI
    memories: MemoriesAPI
    rerankers: RerankersAPI
    spaces: SpacesAPI
