"""How the stand-in compares texts."""

import math
import operator
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

Embedder = Callable[[str], Any]
"""A function from a text to its vector: a list, a NumPy array, or a dict of term weights."""


def word_counts(text: str) -> dict[str, float]:
    """The default embedder. Its inner product is the cosine of two texts' word counts."""
    counts = Counter(re.findall(r"\w+", text.lower()))
    length = math.hypot(*counts.values())
    return {word: count / length for word, count in counts.items()}


def inner_product(query: Any, chunk: Any) -> float:
    if isinstance(query, dict):
        return float(sum(query[term] * chunk[term] for term in query.keys() & chunk.keys()))
    if isinstance(query, list | tuple):
        return float(sum(map(operator.mul, query, chunk)))
    return float(query @ chunk)
