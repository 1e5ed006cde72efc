"""The framework-free logic of goodmem-dspy and goodmem-crewai. Adapters import only this module.

Edit it only in goodmem-dspy; ``scripts/vendor_core`` writes the copy in goodmem-crewai.
"""

from .errors import (
    FailedItem,
    GoodMemError,
    GoodMemFilterError,
    GoodMemIdError,
    GoodMemIndexingTimeoutError,
    GoodMemIngestionError,
    GoodMemInputError,
    GoodMemPermissionError,
    GoodMemUploadError,
    brief,
)
from .ingest.documents import Document, Documents, make_document, text_documents
from .ingest.files import StrPath, checked_upload_dir
from .ingest.folders import NO_NAME, Entry, Paths, as_list, file_entry
from .ingest.pipeline import Ingestion, failure_reason
from .ingest.polling import wait_for, watch
from .ingest.sync import Sync, collection_scope
from .ingest.sync_options import FileOptions, SyncOptions, SyncReport
from .ingest.text import checked_encoding
from .ingest.waits import IndexingDeadline
from .inputs.arguments import read_count, read_flag
from .inputs.checks import (
    check_flags,
    checked_count,
    checked_number,
    checked_seconds,
    checked_text,
    is_collection,
    refuse_unknown,
)
from .inputs.filters import (
    all_of,
    any_of,
    compare,
    equals,
    escape_literal,
    from_mapping,
    missing,
    not_equals,
    one_of,
)
from .inputs.ids import UUID_PATTERN, Id, Ids, checked_id, checked_ids, derived_id, optional_id
from .inputs.metadata import (
    CREATED,
    KIND,
    RECORD_ID,
    SOURCES_OWNER,
    UPDATED,
    UTC,
    checked_metadata,
    scalar,
    users_metadata,
)
from .inputs.scope import MetadataFilter, Scope
from .log import logger, warn, warn_once
from .old_pickles import register_old_names, store_of_old
from .operations import Operations, Result
from .resources.batches import delete_ids, groups, look_up
from .resources.changes import Observer, observers
from .resources.export import StoredDocument
from .resources.memories import STATUSES, delete_all, iter_memories
from .resources.setup import check_setup
from .search.fusion import fused_scores, words_of
from .search.options import AnswerOptions, SearchOptions, SearchSettings
from .search.results import RetrievalHit, RetrievalOutcome, RetrievalStatus, citation
from .search.searcher import MAX_DEFAULT_DEPTH, MAX_QUERY, Queries, Searcher, query_text
from .store import (
    DEFAULT_INDEXING_TIMEOUT,
    GoodMemStore,
    Spaces,
    as_store,
    make_store,
    refuse_beside_store,
)
from .tool_actions import ToolActions, check_tool_set, tool_description
from .tool_output import MAX_TOP_K, as_json, fair_share, listing_output
from .transport.connection import Connection, ConnectionOptions, Verify, refuse_beside_client
from .transport.paging import Listing
from .transport.retries import BulkJob
from .transport.steps import Steps, await_steps, run_steps, start_steps
from .transport.threads import in_thread, per_process

__all__ = [
    "CREATED",
    "DEFAULT_INDEXING_TIMEOUT",
    "KIND",
    "MAX_DEFAULT_DEPTH",
    "MAX_QUERY",
    "MAX_TOP_K",
    "NO_NAME",
    "RECORD_ID",
    "SOURCES_OWNER",
    "STATUSES",
    "UPDATED",
    "UTC",
    "UUID_PATTERN",
    "AnswerOptions",
    "BulkJob",
    "Connection",
    "ConnectionOptions",
    "Document",
    "Documents",
    "Entry",
    "FailedItem",
    "FileOptions",
    "GoodMemError",
    "GoodMemFilterError",
    "GoodMemIdError",
    "GoodMemIndexingTimeoutError",
    "GoodMemIngestionError",
    "GoodMemInputError",
    "GoodMemPermissionError",
    "GoodMemStore",
    "GoodMemUploadError",
    "Id",
    "Ids",
    "IndexingDeadline",
    "Ingestion",
    "Listing",
    "MetadataFilter",
    "Observer",
    "Operations",
    "Paths",
    "Queries",
    "Result",
    "RetrievalHit",
    "RetrievalOutcome",
    "RetrievalStatus",
    "Scope",
    "SearchOptions",
    "SearchSettings",
    "Searcher",
    "Spaces",
    "Steps",
    "StoredDocument",
    "StrPath",
    "Sync",
    "SyncOptions",
    "SyncReport",
    "ToolActions",
    "Verify",
    "all_of",
    "any_of",
    "as_json",
    "as_list",
    "as_store",
    "await_steps",
    "brief",
    "check_flags",
    "check_setup",
    "check_tool_set",
    "checked_count",
    "checked_encoding",
    "checked_id",
    "checked_ids",
    "checked_metadata",
    "checked_number",
    "checked_seconds",
    "checked_text",
    "checked_upload_dir",
    "citation",
    "collection_scope",
    "compare",
    "delete_all",
    "delete_ids",
    "derived_id",
    "equals",
    "escape_literal",
    "failure_reason",
    "fair_share",
    "file_entry",
    "from_mapping",
    "fused_scores",
    "groups",
    "in_thread",
    "is_collection",
    "iter_memories",
    "listing_output",
    "logger",
    "look_up",
    "make_document",
    "make_store",
    "missing",
    "not_equals",
    "observers",
    "one_of",
    "optional_id",
    "per_process",
    "query_text",
    "read_count",
    "read_flag",
    "refuse_beside_client",
    "refuse_beside_store",
    "refuse_unknown",
    "run_steps",
    "scalar",
    "start_steps",
    "store_of_old",
    "text_documents",
    "tool_description",
    "users_metadata",
    "wait_for",
    "warn",
    "warn_once",
    "watch",
    "words_of",
]

register_old_names()
