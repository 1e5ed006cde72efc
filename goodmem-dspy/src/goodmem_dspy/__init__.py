"""A DSPy retriever and agent tools for GoodMem."""

from . import filters
from ._core.errors import (
    GoodMemError,
    GoodMemFilterError,
    GoodMemIdError,
    GoodMemIngestionError,
    GoodMemInputError,
    GoodMemUploadError,
)
from ._core.results import RetrievalHit, RetrievalOutcome, RetrievalStatus
from ._core.sync import SyncReport
from .client import GoodMemClient
from .passages import GoodMemPassage, GoodMemPassages
from .retriever import GoodMemRM
from .tools import make_goodmem_tools

__version__ = "0.5.0"

__all__ = [
    "GoodMemClient",
    "GoodMemError",
    "GoodMemFilterError",
    "GoodMemIdError",
    "GoodMemIngestionError",
    "GoodMemInputError",
    "GoodMemPassage",
    "GoodMemPassages",
    "GoodMemRM",
    "GoodMemUploadError",
    "RetrievalHit",
    "RetrievalOutcome",
    "RetrievalStatus",
    "SyncReport",
    "filters",
    "make_goodmem_tools",
]
