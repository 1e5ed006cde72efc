"""Serves a stand-in until Ctrl-C, after printing the settings that point at it."""

import argparse
import pkgutil
import sys
import threading
from contextlib import suppress

from .server import Server
from .state import EMBEDDER_ID, KEY, LLM_ID, RERANKER_ID

parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
parser.add_argument("--port", type=int, default=0, help="by default, any that is free")
parser.add_argument("--latency", type=float, default=0, help="seconds for a round trip")
parser.add_argument("--indexing", type=float, default=0.01, help="seconds to index a memory")
parser.add_argument("--embedder", type=pkgutil.resolve_name, help="a function, as module:name")
parser.add_argument("--until-eof", action="store_true", help="end when standard input closes")
args = parser.parse_args()

with suppress(KeyboardInterrupt), Server(args.embedder, port=args.port) as server:
    server.latency, server.state.indexing, server.recording = args.latency, args.indexing, False
    settings = {
        "GOODMEM_BASE_URL": server.url,
        "GOODMEM_API_KEY": KEY,
        "GOODMEM_EMBEDDER_ID": EMBEDDER_ID,
        "GOODMEM_RERANKER_ID": RERANKER_ID,
        "GOODMEM_LLM_ID": LLM_ID,
    }
    print("export", *(f"{name}={value}" for name, value in settings.items()), flush=True)
    if args.until_eof:
        sys.stdin.read()
    else:
        threading.Event().wait()
