"""Scores the server's candidates again, by the words that they share with the query."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from .results import RetrievalHit

# Scripts that put no space between words: Thai, Lao, Japanese kana, Chinese characters.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
# Vowel signs and accents that combine are part of a word, though \w leaves them out.
_SIGNS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff"
_ASCII_WORD = re.compile(r"\w+", re.ASCII)
_WORD = re.compile(rf"(?:[^\W{_UNSPACED}]+|[{_SIGNS}]+)+")
_PAIR = re.compile(rf"(?=([{_UNSPACED}]{{2}}))")

# BM25's constants. With the usual 0.75 for length, short remarks outrank the answer.
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.5


def words_of(text: str) -> list[str]:
    """Words in lower case. In a script without spaces, each pair of characters counts as one."""
    text = text.casefold()
    return (
        _ASCII_WORD.findall(text) if text.isascii() else _WORD.findall(text) + _PAIR.findall(text)
    )


def fuse_hits(query: str, hits: Sequence[RetrievalHit], weight: float) -> list[RetrievalHit]:
    """The hits, which come best first, in their new order. Equal texts count once."""
    distinct: dict[str, RetrievalHit] = {}
    for hit in hits:
        distinct.setdefault(hit.text, hit)
    server_scores = [hit.score for hit in distinct.values()]
    scores = fused_scores(query, [words_of(text) for text in distinct], server_scores, weight)
    ranked = sorted(zip(scores, distinct.values(), strict=True), key=lambda pair: -pair[0])
    return [replace(hit, score=score, score_kind="fused") for score, hit in ranked]


def fused_scores(
    query: str, texts: Sequence[list[str]], server_scores: Sequence[float], weight: float
) -> list[float]:
    """For each text, given as its words, a score from 0 to 1."""
    if not texts:
        return []
    keywords = _scaled(_bm25(words_of(query), texts))
    # Squared, so that a common word or two does little against an answer in other words.
    return [
        (1 - weight) * server + weight * keyword**2
        for server, keyword in zip(_scaled(server_scores), keywords, strict=True)
    ]


def _bm25(query: list[str], texts: Sequence[list[str]]) -> list[float]:
    """With the candidates as the corpus: a word that all of them hold tells none apart."""
    wanted = set(query)
    counts = [{word: text.count(word) for word in wanted.intersection(text)} for text in texts]
    average_length = sum(map(len, texts)) / len(texts) or 1
    rarity = {}
    for word in wanted:
        holders = sum(word in count for count in counts)
        rarity[word] = math.log(1 + (len(texts) - holders + 0.5) / (holders + 0.5))
    scores = []
    for text, count in zip(texts, counts, strict=True):
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * len(text) / average_length)
        scores.append(math.fsum(rarity[word] * n / (n + damping) for word, n in count.items()))
    return scores


def _scaled(scores: Sequence[float]) -> list[float]:
    low, high = min(scores), max(scores)
    return [(score - low) / (high - low) if high > low else float(high > 0) for score in scores]
