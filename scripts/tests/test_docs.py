"""Runs every Python block of the READMEs and docs, and every example, as written."""

import importlib
import inspect
import json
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
    earlier = json.loads((ROOT / "scripts/tests/docs-0.5.json").read_text(encoding="utf-8"))
    for name, blocks in earlier[LIBRARY].items():
        yield pytest.param("\n".join(blocks), id=f"{name} of 0.5")


@pytest.mark.parametrize("code", list(programs()))
def test_it_runs_as_written(server, space, tmp_path, monkeypatch, code):
    ids = {"SPACE": space, "EMBEDDER": EMBEDDER_ID, "RERANKER": RERANKER_ID, "LLM": LLM_ID}
    for name, value in ids.items():
        monkeypatch.setenv(f"GOODMEM_{name}_ID", value)
    monkeypatch.setenv("DSPY_MODEL", "scripted")
    prepare(tmp_path)
    (tmp_path / "snippet.py").write_text(code, encoding="utf-8")
    runner = "import runpy, scripted; scripted.script_snippets(); runpy.run_path('snippet.py')"
    if "def test_" in code:
        runner = "import pytest, sys; sys.exit(pytest.main(['snippet.py']))"
    assert "Traceback" not in python(runner, cwd=tmp_path)


def test_the_readmes_first_example_needs_no_server(tmp_path):
    [(_, code), *_] = snippets(ROOT / LIBRARY.replace("_", "-") / "README.md")
    assert "supervisor" in python(code, cwd=tmp_path)


def test_a_readme_for_pypi_has_no_relative_link():
    for page in ROOT.glob("goodmem-*/README.md"):
        assert not re.findall(r"\]\((?!https://)", page.read_text(encoding="utf-8"))


def test_every_public_name_has_a_docstring():
    library = importlib.import_module(LIBRARY)
    modules = library, library.filters, importlib.import_module(f"{LIBRARY}.testing")
    public = [getattr(module, name) for module in modules for name in module.__all__]
    for kind in [item for item in public if inspect.isclass(item)]:
        ours = [base for base in kind.__mro__ if base.__module__.startswith(LIBRARY)]
        members = (pair for base in ours for pair in vars(base).items())
        public += [m for name, m in members if not name.startswith(("_", "model_post_init"))]
    documented = (inspect.isclass, inspect.isfunction, lambda item: isinstance(item, property))
    assert not [item for item in public if any(t(item) for t in documented) and not item.__doc__]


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
        text = page.read_text(encoding="utf-8")
        for target, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", text):
            path = page.parent / (target or page.name)
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
                slugs = [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]
                assert anchor in slugs, f"{page.name}: {target}#{anchor}"
