"""MiniLM for every system, behind a cache on disk that the stand-in's process shares."""

import functools
import sqlite3
import sys
import threading
from pathlib import Path

import numpy

import minilm

# MiniLM stops reading at 256 tokens, which is about this many characters of English.
_WINDOW = 1_000

_lock = threading.Lock()
_cache = sqlite3.connect(
    Path(sys.prefix, "minilm.sqlite"), timeout=60, isolation_level=None, check_same_thread=False
)
_cache.executescript(
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
    "CREATE TABLE IF NOT EXISTS vectors (text TEXT PRIMARY KEY, vector BLOB)"
)


@functools.cache
def embed(text):
    with _lock:
        if row := _cache.execute("SELECT vector FROM vectors WHERE text = ?", [text]).fetchone():
            return numpy.frombuffer(row[0], numpy.float32)
        vector = minilm.embed(text).astype(numpy.float32)
        _cache.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", [text, vector.tobytes()])
        return vector


def embed_whole(text):
    """The mean over windows. Without it, CrewAI would find a chunk only by its first quarter."""
    starts = range(0, len(text), _WINDOW)
    windows = [text[start : start + _WINDOW] for start in starts]
    total = sum(len(window) * embed(window) for window in windows)
    return total / numpy.linalg.norm(total)
