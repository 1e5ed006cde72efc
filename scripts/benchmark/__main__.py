"""One package's worker: lists its cases, then runs each that standard input names."""

import importlib
import json
import os
import sys
import warnings

import httpx

from .harness import CASES, World, run_once

library, whose = sys.argv[1:]
warnings.simplefilter("ignore")
importlib.import_module(f"benchmark.{library}_cases")
world, http = World(whose == "published"), httpx.Client(base_url=os.environ["GOODMEM_BASE_URL"])

floors = {name: floor for name, (_, floor, both) in CASES.items() if both or not world.published}
print(json.dumps(floors), flush=True)
for line in sys.stdin:
    taken = run_once(line.strip(), world, lambda: http.get("/standin/count").json())
    print(json.dumps(taken), flush=True)
