"""Runs the stand-in in a process of its own."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def standin_process(library, *options, python=sys.executable):
    """Yield the environment variables that point at it. It ends with the block, or with us."""
    with subprocess.Popen(
        [python, "-m", f"goodmem_{library}.testing", "--until-eof", *options],
        cwd=Path(__file__).parent,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        if not (line := process.stdout.readline()):
            sys.exit("The stand-in did not start; its error is above.")
        yield dict(pair.split("=") for pair in line.split()[1:])
