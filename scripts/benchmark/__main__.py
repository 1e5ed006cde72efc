"""One package's worker: lists its cases, then runs each that standard input names."""

import importlib
import json
import logging
import sys
import traceback
import warnings

from .harness import CASES, run_once
from .world import World

library, whose = sys.argv[1:]
# The frameworks print, and standard output carries the figures.
answers, sys.stdout = sys.stdout, sys.stderr
warnings.simplefilter("ignore")
logging.disable(logging.WARNING)
world = World(whose == "published")

importlib.import_module(f"benchmark.{library}_cases")
if not world.published:
    importlib.import_module("benchmark.store_cases").register(library)
    importlib.import_module(f"benchmark.{library}_store_cases")
importlib.import_module("benchmark.strain_cases").register(library)

own = {name: c.summary() for name, c in CASES.items() if c.published or not world.published}
print(json.dumps(own), file=answers, flush=True)
for name in map(str.strip, sys.stdin):
    try:
        figure = run_once(name, world)
    except Exception as error:
        figure = None
        print(f"{name} ({whose}):", repr(error) if world.published else traceback.format_exc())
    print(json.dumps(figure), file=answers, flush=True)
