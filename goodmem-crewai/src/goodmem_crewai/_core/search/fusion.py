"""Scores the server's candidates again, by the words that they share with the query."""

import math
import operator
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain

from .results import RetrievalHit

# Scripts that put no space between words: Thai, Lao, Japanese kana, Chinese characters.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
# Vowel signs and accents that combine are part of a word, though \w leaves them out.
_SIGNS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff"
# For ASCII, splitting after this is about twice as quick as a pattern.
_BREAKS_AS_SPACES = re.sub(rb"\W", b" ", bytes(range(256)))
# These two are slow to compile, and most programs never need them.
_WORD = rf"(?:[^\W{_UNSPACED}]+|[{_SIGNS}]+)+"
_PAIR = rf"(?=([{_UNSPACED}]{{2}}))"
# Questions hold these more often than statements do, so their rarity would pass for a match.
_FUNCTION_WORDS = frozenset(
    "a an and are at be been by can could did do does for from had has have how in is it its of on "
    "or should that the this to was were what when where which who whom whose why will with "
    "would".split()
)

# BM25's constants. With the usual 0.75 for length, short remarks outrank the answer.
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.5
# A text's words count only if they weigh this share of the query's, or as much as one unique word.
_LEAST_SHARE = 0.25
# Words that start alike are often forms of one word, in any language: "painted", "paintings".
_STEM_LENGTH = 4


def words_of(text: str) -> list[str]:
    """Words in lower case. In a script without spaces, each pair of characters counts as one."""
    text = text.casefold()
    if text.isascii():
        return text.encode().translate(_BREAKS_AS_SPACES).decode().split()
    return re.findall(_WORD, text) + re.findall(_PAIR, text)


def fuse_hits(query: str, hits: Sequence[RetrievalHit], weight: float) -> list[RetrievalHit]:
    """Give the hits, which come best first, their new scores and order. Equal texts count once."""
    distinct: dict[str, RetrievalHit] = {}
    for hit in hits:
        distinct.setdefault(hit.text, hit)
    server_scores = [hit.score for hit in distinct.values()]
    scores = fused_scores(query, [words_of(text) for text in distinct], server_scores, weight)
    for hit, score in zip(distinct.values(), scores, strict=True):
        hit.score, hit.score_kind = score, "fused"
    return sorted(distinct.values(), key=lambda hit: -hit.score)


def fused_scores(
    query: str, texts: Sequence[list[str]], server_scores: Sequence[float], weight: float
) -> list[float]:
    """For each text, given as its words, a score from 0 to 1."""
    if not texts:
        return []
    wanted = set(words_of(query)) - _FUNCTION_WORDS
    stems = {_stem(word) for word in wanted}
    related = {word: stem for word in set().union(*texts) if (stem := _stem(word)) in stems}
    found = [[word for word in text if word in related] for text in texts]
    lengths = [len(text) for text in texts]
    word_scores, words_tell = _matches(wanted, found, lengths)
    found_stems = [[related[word] for word in words] for words in found]
    stem_scores, stems_tell = _matches(stems, found_stems, lengths)
    keywords = _scaled(list(map(operator.add, word_scores, stem_scores)))
    telling = map(operator.or_, words_tell, stems_tell)
    # A common word or two must do little against an answer in other words, so a weak match counts
    # for nothing and the rest are squared.
    return [
        (1 - weight) * server + (weight * keyword**2 if tells else 0)
        for server, keyword, tells in zip(_scaled(server_scores), keywords, telling, strict=True)
    ]


def _stem(word: str) -> str:
    return word[:_STEM_LENGTH] if word.isalpha() else word


def _matches(
    wanted: set[str], texts: Sequence[list[str]], lengths: Sequence[int]
) -> tuple[list[float], list[bool]]:
    """Each text's BM25 score, and whether its terms weigh enough to count."""
    counts = [{term: text.count(term) for term in wanted.intersection(text)} for text in texts]
    # The candidates are the corpus: a term that all of them hold tells none apart.
    holders = Counter(chain.from_iterable(counts))
    rarity = {term: _rarity(holders[term], len(texts)) for term in wanted}
    least = min(_LEAST_SHARE * math.fsum(rarity.values()), _rarity(1, len(texts)))
    telling = [math.fsum(rarity[term] for term in count) >= least for count in counts]
    return _bm25(counts, lengths, rarity), telling


def _rarity(holders: int, texts: int) -> float:
    return math.log(1 + (texts - holders + 0.5) / (holders + 0.5))


def _bm25(
    counts: Sequence[Mapping[str, int]], lengths: Sequence[int], rarity: Mapping[str, float]
) -> list[float]:
    average_length = sum(lengths) / len(lengths) or 1
    scores = []
    for count, length in zip(counts, lengths, strict=True):
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * length / average_length)
        scores.append(math.fsum(rarity[word] * n / (n + damping) for word, n in count.items()))
    return scores


def _scaled(scores: Sequence[float]) -> list[float]:
    low, high = min(scores), max(scores)
    return [(score - low) / (high - low) if high > low else float(high > 0) for score in scores]
