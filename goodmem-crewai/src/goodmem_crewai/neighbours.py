"""Lets a candidate gain from a good match next to it: an answer often runs on into other words."""

from collections.abc import Iterable, Sequence


def lifted(scores: Sequence[float], neighbours: Iterable[tuple[int, int, float]]) -> list[float]:
    """Each score, raised by a share of its best neighbour's. The best of all stays first.

    Args:
        scores: From 0 to 1.
        neighbours: Two places in ``scores``, and the share that each takes of the other's score.
    """
    gains = [0.0] * len(scores)
    for one, other, share in neighbours:
        gains[one] = max(gains[one], share * scores[other])
        gains[other] = max(gains[other], share * scores[one])
    best = max(scores, default=0) or 1
    return [score + gain * (1 - score / best) for score, gain in zip(scores, gains, strict=True)]
