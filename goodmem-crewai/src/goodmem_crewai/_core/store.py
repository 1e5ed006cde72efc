"""``GoodMemStore``: spaces, a filter and a connection, behind everything else."""

from collections.abc import Iterator, Mapping
from typing import Any

from typing_extensions import Unpack

from .errors import GoodMemInputError
from .ingest.copying import copy_memories
from .ingest.documents import Documents, text_documents
from .ingest.folders import Paths
from .ingest.pipeline import Ingestion
from .ingest.replacing import KeyedWrite
from .ingest.sync import Sync
from .ingest.sync_options import SyncOptions, SyncReport
from .inputs.checks import check_flags, checked_seconds, refuse_unknown
from .inputs.ids import Id, Ids
from .inputs.scope import MetadataFilter, Scope
from .log import warn_once
from .resources.export import StoredDocument, as_stored_document, memories_with_content
from .resources.memories import delete_all
from .resources.named_spaces import ensure_space
from .resources.setup import check_setup
from .search.options import AnswerOptions, SearchSettings
from .search.results import RetrievalOutcome
from .search.searcher import Queries, Searcher
from .transport.connection import CONNECTION_DEFAULTS, Connection, ConnectionOptions
from .transport.steps import Steps, await_steps, run_steps
from .transport.threads import in_thread

DEFAULT_INDEXING_TIMEOUT = 120


class GoodMemStore:
    """Some spaces of a GoodMem server, seen through a filter.

    It cannot be changed, is cheap to build, may be shared by threads, and pickles without the key.
    Pass it wherever space ids are taken, and that object reads and writes only what the store does.

    Args:
        space_ids: The space or spaces to search. Writes go to the first.
        metadata_filter: A mapping that every memory must match, and every write is stamped with.
            It may also be an expression, for a store that only reads and erases.
        filter: A further expression.
        indexing_timeout: Seconds that a write waits while nothing gets indexed.
        **connection: The ``ConnectionOptions``.
    """

    __slots__ = ("_connection", "_indexing_timeout", "_scope")

    def __init__(
        self,
        space_ids: Ids,
        *,
        metadata_filter: MetadataFilter | None = None,
        filter: str | None = None,
        indexing_timeout: float = DEFAULT_INDEXING_TIMEOUT,
        **connection: Unpack[ConnectionOptions],
    ) -> None:
        # Within the library, the parts of another store stand in for the ids and the client.
        scope = space_ids if isinstance(space_ids, Scope) else Scope.of(space_ids)
        self._scope: Scope = scope.narrowed(metadata_filter, filter)
        self._connection: Connection = connect(connection)
        self._indexing_timeout: float = checked_seconds(indexing_timeout, "indexing_timeout")

    @classmethod
    def named(
        cls,
        name: str,
        *,
        embedder_id: Id | Mapping[Any, float] | None = None,
        chunk_size: int | None = None,
        chunk_overlap: int | None = None,
        metadata_filter: MetadataFilter | None = None,
        filter: str | None = None,
        indexing_timeout: float = DEFAULT_INDEXING_TIMEOUT,
        **connection: Unpack[ConnectionOptions],
    ) -> "GoodMemStore":
        """The store on the space of this name, which is made if there is none.

        Args:
            embedder_id: An embedder's id, or a mapping of ids to weights for a hybrid space. By
                default, a new space gets the server's only embedder.
            chunk_size: The characters in a passage. The default for a new space is 512.
            chunk_overlap: The characters that neighbouring passages share; by default an eighth.
        """
        scope, shared = Scope().narrowed(metadata_filter, filter), connect(connection)
        timeout = checked_seconds(indexing_timeout, "indexing_timeout")
        space_id, _ = ensure_space(shared, name, embedder_id, chunk_size, chunk_overlap)
        return make_store(shared, scope.in_spaces(space_id), timeout)

    @property
    def space_id(self) -> str:
        """The space that writes go to."""
        return self._scope.first_space

    def check(self) -> None:
        """Raise, with the remedy, if the address, the key, a space or the filter is wrong."""
        check_setup(self._connection, self._scope)

    def where(self, mapping: MetadataFilter) -> "GoodMemStore":
        """The part of this store that matches ``mapping`` as well. It makes no request."""
        if mapping is None:
            raise GoodMemInputError('where needs a mapping, such as {"tenant": "a"}, not None.')
        return self._narrowed(mapping)

    def search(
        self, query_or_queries: Queries, k: int = 5, **options: Unpack[AnswerOptions]
    ) -> RetrievalOutcome:
        """The best ``k`` passages. Crew memory and agents' own sources are not searched."""
        settings = SearchSettings.of(options)
        warn_once(settings.idle_threshold)
        return self._searcher(settings).search(query_or_queries, k)

    async def asearch(
        self, query_or_queries: Queries, k: int = 5, **options: Unpack[AnswerOptions]
    ) -> RetrievalOutcome:
        """``search``, without blocking the event loop."""
        return await in_thread(self.search, query_or_queries, k, **options)

    def add(
        self,
        documents: Documents,
        *,
        metadata: Mapping[str, Any] | None = None,
        key: str | None = None,
        wait: bool = True,
    ) -> list[str]:
        """Store each document once, however often it is given, and return the memory ids in order.

        Args:
            documents: Texts, ``(text, metadata)`` pairs, records with a ``text`` field, or
                LangChain-style documents, in a list or an iterator.
            metadata: Stored with each of them.
            key: The metadata field that identifies a document. The texts given for a value replace
                those stored for it, once they are indexed.
            wait: Whether to return only once the documents are searchable.
        """
        return run_steps(self._add(documents, metadata, key, wait))

    async def aadd(
        self,
        documents: Documents,
        *,
        metadata: Mapping[str, Any] | None = None,
        key: str | None = None,
        wait: bool = True,
    ) -> list[str]:
        """``add``, without blocking the event loop."""
        return await await_steps(self._add(documents, metadata, key, wait))

    def sync(self, paths: Paths, *, collection: str, **options: Unpack[SyncOptions]) -> SyncReport:
        """Make ``collection`` mirror these files and folders, and touch nothing else."""
        return run_steps(self._sync(collection, options).steps(paths))

    def documents(self) -> Iterator[StoredDocument]:
        """Everything in the store with its content, crew memory included, oldest first."""
        return map(as_stored_document, memories_with_content(self._connection, self._scope))

    def copy_to(self, store: "GoodMemStore") -> int:
        """Copy everything to another store, and return how many memories it now holds of these.

        Sources, collections and crew memory work there as they do here. A rerun does only the rest.
        """
        if not isinstance(store, GoodMemStore):
            raise GoodMemInputError("copy_to takes a store, such as GoodMemStore(space_id).")
        ingestion = store._ingestion()
        return run_steps(copy_memories(self._connection, self._scope, store._scope, ingestion))

    def erase(self, everything: bool = False) -> int:
        """Delete everything in the store, crew memory included, and return how many memories went.

        A store without a filter needs ``everything=True``.
        """
        check_flags(everything=everything)
        if not (everything or self._scope.has_filter):
            raise GoodMemInputError(
                "This store has no filter, so erase would empty its spaces; narrow it with "
                "where(...), or pass everything=True."
            )
        spaces = map(self._scope.in_spaces, self._scope.space_ids)
        return sum(delete_all(self._connection, scope) for scope in spaces)

    def __setattr__(self, name: str, value: object) -> None:
        if name not in self.__slots__ or hasattr(self, name):
            raise AttributeError("A store cannot be changed; use where(...), or build another.")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        spaces, scope = list(self._scope.space_ids), self._scope
        filters = [dict(scope.pairs)] * bool(scope.pairs) + list(scope.expressions)
        return f"GoodMemStore({spaces!r})" + "".join(f".where({each!r})" for each in filters)

    def __deepcopy__(self, memo: object) -> "GoodMemStore":
        return self

    def __copy__(self) -> "GoodMemStore":
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Stored format: plain values only, so that it opens whatever becomes of our modules."""
        return {
            "connection": self._connection.saved(),
            "scope": self._scope.saved(),
            "indexing_timeout": self._indexing_timeout,
        }

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        self._connection = Connection(**state["connection"], saved=True)
        self._scope = Scope.from_saved(state["scope"])
        self._indexing_timeout = state["indexing_timeout"]

    def _with_scope(self, scope: Scope) -> "GoodMemStore":
        return make_store(self._connection, scope, self._indexing_timeout)

    def _narrowed(self, *conditions: MetadataFilter | None) -> "GoodMemStore":
        return self._with_scope(self._scope.narrowed(*conditions))

    def _in_all_spaces(self) -> "GoodMemStore":
        return self._with_scope(self._scope.in_spaces())

    def _searcher(self, settings: SearchSettings) -> Searcher:
        return Searcher(self._connection, (self._scope.documents_only,), settings)

    def _ingestion(self, wait: bool = True, ask_first: bool | None = None) -> Ingestion:
        return Ingestion(
            self._connection, self.space_id, self._indexing_timeout, wait=wait, ask_first=ask_first
        )

    def _sync(self, collection: str, options: Mapping[str, Any]) -> Sync:
        return Sync(self._connection, self._scope, collection, options, self._indexing_timeout)

    def _add(
        self, documents: object, metadata: object, key: object = None, wait: bool = True
    ) -> Steps[list[str]]:
        ingestion = self._ingestion(wait)
        if key is None:
            return (yield from ingestion.steps(text_documents(self._scope, documents, metadata)))
        if not wait:
            raise GoodMemInputError(
                "With key=, the old text goes once the new is indexed, so leave wait=True."
            )
        return (yield from KeyedWrite(ingestion, self._scope, key).steps(documents, metadata))


Spaces = Ids | GoodMemStore


def make_store(connection: Connection, scope: Scope, indexing_timeout: float) -> GoodMemStore:
    """A store from its parts. With a scope that has no spaces, it is all that the key can reach."""
    parts: dict[str, Any] = {"space_ids": scope, "client": connection}
    return GoodMemStore(**parts, indexing_timeout=indexing_timeout)


def connect(options: Mapping[str, Any]) -> Connection:
    refuse_unknown(options, CONNECTION_DEFAULTS, "a connection")
    if isinstance(shared := options.get("client"), Connection):
        return shared
    return Connection(**options)


def as_store(spaces: object, connection: Mapping[str, Any]) -> GoodMemStore:
    """The store that an adapter was given, or a new one on its space ids and connection options."""
    if not isinstance(spaces, GoodMemStore):
        return make_store(connect(connection), Scope.of(spaces), DEFAULT_INDEXING_TIMEOUT)
    refuse_beside_store(connection)
    return spaces


def refuse_beside_store(options: Mapping[str, Any]) -> None:
    for name, default in CONNECTION_DEFAULTS.items():
        if options.get(name, default) != default:
            raise GoodMemInputError(f"A store has its own connection; give {name} to the store.")
