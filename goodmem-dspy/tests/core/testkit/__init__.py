"""What both libraries' tests share."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parents[2]
[LIBRARY] = (path.name for path in TESTS.parent.glob("src/goodmem_*") if "." not in path.name)
UNKNOWN_ID = "00000000-0000-4000-8000-000000000000"
GOLDEN_SPACE = "11111111-2222-4333-8444-555555555555"
HELPERS = os.pathsep.join([str(TESTS), str(TESTS / "core")])


def shared(name):
    """A path under ../shared, which is not part of the project."""
    path = TESTS.parents[1].parent / "shared" / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is not beside this checkout")
    return path


def python(code, *args, env=os.environ, **options):
    """What ``code`` prints in a new process, which can import the tests' helpers."""
    command = [sys.executable, "-c", code, *map(str, args)]
    variables = {**env, "PYTHONPATH": HELPERS}
    done = subprocess.run(command, capture_output=True, text=True, env=variables, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def server_process():
    """The settings of a stand-in whose memory and sockets are not this process's."""
    command = [sys.executable, "-m", f"{LIBRARY}.testing", "--until-eof"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        yield dict(pair.split("=") for pair in run.stdout.readline().split()[1:])


def everything_in(error):
    """All the text that an exception and its chain carry."""
    if error is None:
        return ""
    chain = everything_in(error.__cause__) + everything_in(error.__context__)
    return f"{error} {error!r} {vars(error)} {chain}"


def pdf(*pages, padding=0):
    """A PDF with one line on each page, made larger by ``padding`` bytes that no page uses."""
    streams = [f"BT /F1 12 Tf 20 100 Td ({text}) Tj ET".encode() for text in pages]
    count = len(pages)
    kids = b" ".join(b"%d 0 R" % (3 + number) for number in range(count))
    page = (
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 200]/Contents %d 0 R"
        b"/Resources<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>"
    )
    bodies = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[%b]/Count %d>>" % (kids, count),
        *(page % (3 + count + number) for number in range(count)),
        *(
            b"<</Length %d>>\nstream\n%b\nendstream" % (len(s), s)
            for s in (*streams, bytes(padding))
        ),
    ]
    size = len(bodies) + 1
    data, table = b"%PDF-1.4\n", b"xref\n0 %d\n0000000000 65535 f \n" % size
    for number, body in enumerate(bodies, start=1):
        table += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    trailer = b"trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % (size, len(data))
    return data + table + trailer
