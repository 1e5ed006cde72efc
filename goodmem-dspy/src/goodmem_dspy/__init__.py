"""A DSPy retriever and agent tools for GoodMem."""

from .importing import collector_paused

with collector_paused():
    from . import filters
    from ._core import (
        AnswerOptions,
        ConnectionOptions,
        FailedItem,
        GoodMemError,
        GoodMemFilterError,
        GoodMemIdError,
        GoodMemIndexingTimeoutError,
        GoodMemIngestionError,
        GoodMemInputError,
        GoodMemStore,
        GoodMemUploadError,
        Listing,
        RetrievalHit,
        RetrievalOutcome,
        RetrievalStatus,
        SearchOptions,
        StoredDocument,
        SyncOptions,
        SyncReport,
    )
    from .client import GoodMemClient
    from .passages import GoodMemPassage, GoodMemPassages
    from .retriever import GoodMemRM
    from .tools import make_goodmem_tools

__version__ = "0.6.0"

__all__ = [
    "AnswerOptions",
    "ConnectionOptions",
    "FailedItem",
    "GoodMemClient",
    "GoodMemError",
    "GoodMemFilterError",
    "GoodMemIdError",
    "GoodMemIndexingTimeoutError",
    "GoodMemIngestionError",
    "GoodMemInputError",
    "GoodMemPassage",
    "GoodMemPassages",
    "GoodMemRM",
    "GoodMemStore",
    "GoodMemUploadError",
    "Listing",
    "RetrievalHit",
    "RetrievalOutcome",
    "RetrievalStatus",
    "SearchOptions",
    "StoredDocument",
    "SyncOptions",
    "SyncReport",
    "filters",
    "make_goodmem_tools",
]
