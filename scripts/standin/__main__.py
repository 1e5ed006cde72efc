"""Serves until standard input closes, after printing its settings as one line of JSON."""

import argparse
import json
import sys

from . import EMBEDDER_ID, KEY, LLM_ID, RERANKER_ID, StandIn
from .embedders import MiniLM, Words

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--latency", type=float, default=0, help="seconds for a round trip")
parser.add_argument("--indexing", type=float, default=0.01, help="seconds to index a memory")
parser.add_argument("--minilm", action="store_true", help="embed with all-MiniLM-L6-v2")
args = parser.parse_args()

with StandIn(MiniLM() if args.minilm else Words()) as server:
    server.latency, server.store.indexing, server.recording = args.latency, args.indexing, False
    settings = {
        "GOODMEM_BASE_URL": server.url,
        "GOODMEM_API_KEY": KEY,
        "GOODMEM_EMBEDDER_ID": EMBEDDER_ID,
        "GOODMEM_RERANKER_ID": RERANKER_ID,
        "GOODMEM_LLM_ID": LLM_ID,
    }
    print(json.dumps(settings), flush=True)
    sys.stdin.read()
