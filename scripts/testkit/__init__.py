"""What both libraries' tests share."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = next(
    name for name in ("goodmem_dspy", "goodmem_crewai") if importlib.util.find_spec(name)
)
UNKNOWN_ID = "00000000-0000-4000-8000-000000000000"


def shared(name):
    """A path under ../shared, which is not part of the project."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is not beside this checkout")
    return path


def python(code, *args, **options):
    """What ``code`` prints in a new process, which can import the tests' helpers."""
    helpers = [str(ROOT / "scripts"), str(ROOT / LIBRARY.replace("_", "-") / "tests")]
    script = f"import sys; sys.path[:0] = {helpers!r}\n{code}"
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, args)], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def everything_in(error):
    """All the text that an exception and its chain carry."""
    if error is None:
        return ""
    chain = everything_in(error.__cause__) + everything_in(error.__context__)
    return f"{error} {error!r} {vars(error)} {chain}"


def pdf(text, padding=0):
    """A one-page PDF, made larger by ``padding`` bytes that no page uses."""
    page = f"BT /F1 12 Tf 20 100 Td ({text}) Tj ET".encode()
    bodies = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 200]/Contents 4 0 R"
        b"/Resources<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>",
        *(b"<</Length %d>>\nstream\n%b\nendstream" % (len(s), s) for s in (page, bytes(padding))),
    ]
    data, table = b"%PDF-1.4\n", b"xref\n0 6\n0000000000 65535 f \n"
    for number, body in enumerate(bodies, start=1):
        table += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    return data + table + b"trailer\n<</Size 6/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % len(data)
