"""Thresholds and merging: the two places where scores of different kinds must not be mixed."""

from collections.abc import Sequence
from itertools import zip_longest

from ..log import warn
from .results import RetrievalHit, RetrievalOutcome, RetrievalStatus


def merge_by_rank(
    outcomes: Sequence[RetrievalOutcome], k: int, least: float | None
) -> RetrievalOutcome:
    """Up to ``k`` distinct hits, taken by rank in turn: scores of two queries do not compare.

    ``least`` is a threshold on reranker scores. Vector scores have no fixed scale, so they stay.
    """
    rankings = [
        [hit for hit in o.hits if least is None or not o.reranked or hit.raw_score >= least]
        for o in outcomes
    ]
    hits: dict[str, RetrievalHit] = {}
    for rank in zip_longest(*rankings):
        for hit in filter(None, rank):
            hits.setdefault(hit.chunk_id, hit)
    if not hits and (seen := [hit.raw_score for outcome in outcomes for hit in outcome.hits]):
        warn(
            f"The threshold {least} removed every hit: this reranker scored them from "
            f"{min(seen):.3g} to {max(seen):.3g}. Lower the threshold to suit its scale."
        )
    statuses: list[RetrievalStatus] = []
    for outcome in outcomes:
        statuses += [status for status in outcome.statuses if status not in statuses]
    return RetrievalOutcome(
        hits=list(hits.values())[:k],
        statuses=statuses,
        reranked=bool(outcomes) and all(outcome.reranked for outcome in outcomes),
        abstract_reply=outcomes[0].abstract_reply if outcomes else None,
    )
