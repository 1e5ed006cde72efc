"""Asks the server for the records that a recall chooses from."""

from collections import defaultdict
from collections.abc import Sequence

from .._core import (
    MAX_DEFAULT_DEPTH,
    RECORD_ID,
    Connection,
    RetrievalHit,
    Scope,
    Searcher,
    SearchSettings,
    groups,
    not_equals,
    one_of,
)
from . import records
from .ranking import Candidate, can_fill, tasks_with_their_share

_CANDIDATES_PER_PLACE, _FEWEST_CANDIDATES = 10, 50
_MOST_SEARCHES = 4


def find_indexed(
    connection: Connection, scope: Scope, settings: SearchSettings, query: str, limit: int
) -> tuple[list[Candidate], list[str]]:
    """The candidates, and what went wrong in the search.

    The server counts passages, so a long record or many runs of one task can be all that it
    returns. Only then is it asked again, for the rest.
    """
    found: list[Candidate] = []
    gaps: list[str] = []
    wanted = max(_CANDIDATES_PER_PLACE * limit, _FEWEST_CANDIDATES)
    for _ in range(_MOST_SEARCHES):
        searcher = Searcher(connection, (_beyond(scope, found, limit),), settings)
        depth = searcher.depth(limit, wanted)
        more, problems = _search(searcher, query, depth)
        found += more
        gaps += problems
        if sum(len(c.passages) for c in more) < depth or can_fill(found, limit):
            break
        wanted = MAX_DEFAULT_DEPTH
    return found, gaps


def _beyond(scope: Scope, found: Sequence[Candidate], limit: int) -> Scope:
    """Leave out what was found, and the other runs of a task that can take no more places."""
    # A filter cannot hold a control character. The runs of such a task are left out by id alone.
    named = filter(str.isprintable, tasks_with_their_share(found, limit))
    tasks = [not_equals(records.TASK, task) for task in named]
    ids = groups([candidate.record.id for candidate in found], records.IDS_PER_FILTER)
    return scope.narrowed(*tasks, *(f"NOT ({one_of(RECORD_ID, group)})" for group in ids))


def _search(searcher: Searcher, query: str, depth: int) -> tuple[list[Candidate], list[str]]:
    outcome, reply = searcher.candidates(query, depth, content=True)
    outcome.raise_if_failed()
    [scope], min_score = searcher.scopes, searcher.settings.min_score
    hits: dict[str, list[RetrievalHit]] = defaultdict(list)
    for hit in outcome.hits:
        if not outcome.reranked or min_score is None or hit.score >= min_score:
            hits[hit.memory_id].append(hit)
    memories = sorted((reply.memories[i] for i in hits), key=records.age_order, reverse=True)
    candidates = [
        Candidate(
            records.record_of(scope, memory),
            memory.metadata,
            [hit.text for hit in hits[memory.memory_id]],
            hits[memory.memory_id][0].score,
        )
        for memory in memories
    ]
    return candidates, [outcome.reasons] if outcome.partial else []
