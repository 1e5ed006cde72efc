"""Runs the stand-in in a process of its own."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def standin_process(*options: str, python: str = sys.executable) -> Iterator[dict[str, str]]:
    """Yield the environment variables that point at it. It ends with the block, or with us."""
    with subprocess.Popen(
        [python, "-m", "standin", *options],
        cwd=Path(__file__).parent,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        if not (line := process.stdout.readline()):
            sys.exit("The stand-in did not start; its error is above.")
        yield json.loads(line)
