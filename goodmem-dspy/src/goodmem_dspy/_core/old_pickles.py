"""Lets the pickles and saved programs of release 0.5 open. They name modules that have moved."""

import sys
from types import ModuleType, SimpleNamespace
from typing import Any

from . import search
from .ingest.sync_options import SyncReport
from .inputs.scope import Scope
from .search import results
from .store import GoodMemStore, make_store
from .transport import connection, paging


class _Fields(SimpleNamespace):
    """Takes the state of a ``Scope`` or a ``Searcher``, for its holder to read."""


class _Report(SyncReport):
    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, failed={})


def register_old_names() -> None:
    def module(name: str, **classes: type) -> ModuleType:
        made = ModuleType(f"{__package__}.{name}")
        vars(made).update(classes)
        return made

    vars(search)["Searcher"] = _Fields
    moved = {"connection": connection, "listing": paging, "results": results}
    moved |= {"scope": module("scope", Scope=_Fields), "sync": module("sync", SyncReport=_Report)}
    sys.modules.update({f"{__package__}.{name}": target for name, target in moved.items()})


def store_of_old(
    shared: connection.Connection, scope: Any, indexing_timeout: float
) -> GoodMemStore:
    """The store for a scope as 0.5 pickled it."""
    return make_store(shared, Scope.from_saved(vars(scope)), indexing_timeout)
