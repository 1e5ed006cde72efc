"""Prints one line of JSON for each case: python -m benchmark LIBRARY ours|published FILTER."""

import importlib
import json
import sys
import warnings

from .harness import run_cases

library, whose, only = sys.argv[1:]
warnings.simplefilter("ignore")
importlib.import_module(f"benchmark.{library}_cases")
for row in run_cases(whose == "published", only):
    print(json.dumps(row), flush=True)
