"""Chooses and orders what a recall returns: by relevance, and by date only within one fact."""

import operator
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from itertools import pairwise, takewhile
from typing import Any

from crewai.memory.types import MemoryConfig, MemoryRecord, compute_composite_score

from .._core import fused_scores, words_of
from ..neighbours import lifted
from . import records
from .learning import split_result

# Two records are versions of one fact if they share this much of their words.
_ALIKE = 0.4
# A longer record is judged by the passages of it that the server found.
_READ_WHOLE = 1_000
# An answer as short as "Yes" means nothing without its task.
_TERSE = 3
# Records that follow each other this closely are taken for parts of one exchange.
_ONE_EXCHANGE = timedelta(minutes=10)
_NEIGHBOURS_SHARE = 1 / 3


class Candidate:
    """A record that a recall may return.

    Attributes:
        text: What a prompt shows of it. Release 0.5 stored the task's template too.
        passages: The parts of it that the server found, best first.
        relevance: The server's score, and then ours. None for a record that is not yet indexed.
    """

    def __init__(
        self,
        record: MemoryRecord,
        stored: Mapping[str, Any] | None,
        passages: Sequence[str] = (),
        relevance: float | None = None,
    ) -> None:
        self.record, self.passages, self.relevance = record, passages, relevance
        self.date = record.last_accessed
        task, self.text = split_result(record.content)
        self.task = task or (stored or {}).get(records.TASK)
        long = len(self.text) > _READ_WHOLE and passages
        self.words = words_of(" ".join(passages) if long else self.text)
        if self.task and len(self.words) <= _TERSE:
            self.text = f"{self.text} (the answer to: {self.task})"
            self.words = words_of(self.text)
        self.vocabulary = set(self.words)
        self.score, self.reasons = 0.0, list[str]()


def choose(
    query: str,
    candidates: Iterable[Candidate],
    limit: int,
    keyword_weight: float,
    config: MemoryConfig,
) -> list[Candidate]:
    distinct = _distinct(candidates)
    # What is not yet indexed has no score. It was learnt a moment ago, so it is given the best.
    best = max((c.relevance for c in distinct if c.relevance is not None), default=1.0)
    scores = [best if c.relevance is None else c.relevance for c in distinct]
    if keyword_weight:
        scores = fused_scores(query, [c.words for c in distinct], scores, keyword_weight)
        scores = lifted(scores, _neighbours(distinct))
    for candidate, score in zip(distinct, scores, strict=True):
        candidate.score, candidate.reasons = compute_composite_score(
            candidate.record, score, config
        )
    ranked = sorted(distinct, key=lambda c: (c.score, c.date), reverse=True)
    return _few_of_each_task(_newest_version_first(ranked, set(words_of(query))), limit)


def can_fill(candidates: Iterable[Candidate], limit: int) -> bool:
    """Whether they fill a recall, with no fact twice and no task beyond its share."""
    runs = Counter(candidate.task for candidate in _distinct(candidates))
    return sum(min(n, _share(limit)) if task else n for task, n in runs.items()) >= limit


def tasks_with_their_share(candidates: Iterable[Candidate], limit: int) -> list[str]:
    runs = Counter(candidate.task for candidate in _distinct(candidates))
    return [task for task, n in runs.items() if task and n >= _share(limit)]


def _share(limit: int) -> int:
    """The places that the runs of one task may take."""
    return max(2, limit // 3)


def _distinct(candidates: Iterable[Candidate]) -> list[Candidate]:
    """The newest of each record, and of each fact: agents that all learnt it hear it once."""
    chosen: list[Candidate] = []
    seen: set[str] = set()
    for candidate in sorted(candidates, key=lambda c: c.date, reverse=True):
        record = candidate.record
        names = {record.id, repr((candidate.text, sorted(record.metadata.items())))}
        if not names & seen:
            chosen.append(candidate)
        seen |= names
    return chosen


def _neighbours(newest_first: Sequence[Candidate]) -> Iterator[tuple[int, int, float]]:
    """Records with the very same date were saved in bulk, and their order says nothing."""
    dates = [candidate.date for candidate in newest_first]
    for place, (later, earlier) in enumerate(pairwise(dates)):
        if timedelta(0) < later - earlier <= _ONE_EXCHANGE:
            yield place, place + 1, _NEIGHBOURS_SHARE


def _newest_version_first(ranked: list[Candidate], asked: set[str]) -> Iterator[Candidate]:
    """Put before each record the newest one that is like it, and answers the query as well.

    Without the second test, the newest order would stand before the order that was asked for.
    """
    waiting = list(ranked)
    while waiting:
        hit = waiting[0]
        matched = hit.vocabulary & asked
        newest = hit
        for other in waiting:
            newer = other.date > newest.date
            if newer and matched <= other.vocabulary and _are_alike(other, hit):
                newest = other
        waiting.remove(hit)
        if newest is not hit:
            waiting.remove(newest)
            newest.score, newest.reasons = hit.score, [*newest.reasons, "newest version"]
            yield newest
        yield hit


def _are_alike(one: Candidate, other: Candidate) -> bool:
    shared = len(one.vocabulary & other.vocabulary)
    if shared >= _ALIKE * (len(one.vocabulary) + len(other.vocabulary) - shared):
        return True
    # In a short fact the value is most of the words: "Backups run every night", "... twice a day".
    frame = _same_start(one.words, other.words) + _same_start(one.words[::-1], other.words[::-1])
    return frame >= max(2, min(len(one.words), len(other.words)) / 2)


def _same_start(one: list[str], other: list[str]) -> int:
    return sum(takewhile(bool, map(operator.eq, one, other)))


def _few_of_each_task(ranked: Iterable[Candidate], limit: int) -> list[Candidate]:
    """Many runs of one task all resemble that task, and would take every place."""
    places, taken = _share(limit), Counter[str | None]()
    chosen: list[Candidate] = []
    spare: list[Candidate] = []
    for candidate in ranked:
        taken[candidate.task] += 1
        (spare if candidate.task and taken[candidate.task] > places else chosen).append(candidate)
        if len(chosen) == limit:
            break
    return (chosen + spare)[:limit]
