"""Runs every Python block of the READMEs and docs, and every example, as written."""

import re

import pytest

from environments import ROOT
from snippets import pages, prepare, snippets
from testkit import LIBRARY, python
from testkit.server import EMBEDDER_ID, LLM_ID, RERANKER_ID


def programs():
    for page in pages():
        if blocks := [code for library, code in snippets(page) if library == LIBRARY]:
            yield pytest.param("\n".join(blocks), id=str(page.relative_to(ROOT)))
    for example in sorted((ROOT / LIBRARY.replace("_", "-")).glob("examples/*.py")):
        yield pytest.param(example.read_text(), id=example.name)


@pytest.mark.parametrize("code", list(programs()))
def test_it_runs_as_written(server, space, tmp_path, monkeypatch, code):
    ids = {"SPACE": space, "EMBEDDER": EMBEDDER_ID, "RERANKER": RERANKER_ID, "LLM": LLM_ID}
    for name, value in ids.items():
        monkeypatch.setenv(f"GOODMEM_{name}_ID", value)
    monkeypatch.setenv("DSPY_MODEL", "scripted")
    prepare(tmp_path)
    (tmp_path / "snippet.py").write_text(code, encoding="utf-8")
    runner = "import runpy, scripted; scripted.script_snippets(); runpy.run_path('snippet.py')"
    assert "Traceback" not in python(runner, cwd=tmp_path)


def test_no_example_turns_tls_checks_off():
    for path in [
        *pages(),
        *ROOT.glob("goodmem-*/examples/*.py"),
        *ROOT.glob("goodmem-*/src/**/*.py"),
    ]:
        assert not re.search(r"verify(_ssl)?\W{1,5}(False|0)", path.read_text(encoding="utf-8")), (
            path
        )


def test_the_docs_list_every_assumption_that_the_live_suite_checks():
    suite = (ROOT / "goodmem-dspy/tests/core/test_e2e.py").read_text(encoding="utf-8")
    listed = re.findall(
        r"\| `(\w+)` \|", (ROOT / "docs/assumptions.md").read_text(encoding="utf-8")
    )
    assert listed == re.findall(r"def test_assumed_(\w+)", suite)


def test_relative_links_lead_somewhere():
    for page in pages():
        for target in re.findall(r"\]\((?!http)([\w./-]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
