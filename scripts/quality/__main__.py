"""Measures retrieval quality on the stand-in, with all-MiniLM-L6-v2, and prints Markdown."""

import argparse
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from environments import MINILM, VENVS, environment, run, scratch_settings
from standin_process import standin_process

LIBRARIES = ("-e", "goodmem-dspy[testing]", "-e", "goodmem-crewai")
# CrewAI's own Knowledge and Memory keep their vectors in these.
STORES = ("chromadb", "lancedb")
SETS = ("chunking_evaluation", "xquad", "locomo")


def measure(scratch):
    # The frameworks read their settings when they are imported.
    from . import documents, fusion, memory
    from .datasets import Data

    data = Data(args.folder, tuning=args.tuning)
    tables = {**documents.TABLES, **fusion.TABLES, **memory.TABLES}
    chosen = [title for title in tables if args.only.lower() in title.lower()]
    if not chosen:
        parser.error(f"no table's title holds {args.only!r}; they are: {'; '.join(tables)}")
    print(f"Questions: the part that is kept for {'tuning' if args.tuning else 'reporting'}.")
    for title in chosen:
        heading, *rows = tables[title](data, scratch)
        print(f"\n### {title}\n")
        for row in heading, ["---", *["--:"] * (len(heading) - 1)], *rows:
            print("| " + " | ".join(map(str, row)) + " |", flush=True)


parser = argparse.ArgumentParser(prog="scripts/bench quality", description=__doc__)
parser.add_argument("folder", type=Path, help="the data sets, laid out as docs/quality.md says")
parser.add_argument("--only", default="", help="print the tables whose title holds this text")
parser.add_argument("--tuning", action="store_true", help="ask the questions kept for tuning")
args = parser.parse_args()
if missing := [name for name in SETS if not (args.folder / name).is_dir()]:
    parser.error(f"{args.folder} lacks {', '.join(missing)}; see docs/quality.md")

with suppress(KeyboardInterrupt):
    if Path(sys.prefix).parent == VENVS and Path(sys.prefix).name.startswith("quality"):
        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(scratch_settings(folder))
            with standin_process("dspy", "--embedder", "quality.embedder:embed") as server:
                os.environ.update(server)
                measure(Path(folder))
    else:
        run(environment("quality", *LIBRARIES, *STORES, *MINILM), "-m", "quality", *sys.argv[1:])
