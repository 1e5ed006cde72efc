"""Finds the Python in the docs, and prepares what it expects."""

import re
import shutil

from environments import ROOT

_FENCE = re.compile(r"^( *)(`{3,}|~{3,})(\S*).*\n((?:.*\n)*?)\1\2$", re.MULTILINE)
_NOT_PYTHON = ("bash", "json", "text", "mermaid")


def pages():
    return sorted([*ROOT.glob("*.md"), *ROOT.glob("goodmem-*/*.md"), *ROOT.glob("docs/**/*.md")])


def snippets(page):
    """``(library, code)`` for each block. One that imports no library continues the one before."""
    found, library = [], None
    for indent, _, language, code in _FENCE.findall(page.read_text(encoding="utf-8")):
        if language in _NOT_PYTHON:
            continue
        named = set(re.findall(r"\bgoodmem_(?:dspy|crewai)\b", code)) or {library}
        if indent or language != "python" or len(named) > 1 or None in named:
            raise ValueError(f"{page.name} has a block that would not be run:\n{code}")
        [library] = named
        found.append((library, code))
    return found


def prepare(folder):
    """Give ``folder`` the files that the docs speak of."""
    for name in ("handbook", "knowledge", "uploads"):
        shutil.copytree(ROOT / "docs/sample-handbook", folder / name)
