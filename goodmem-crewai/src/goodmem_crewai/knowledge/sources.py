"""Reads CrewAI's knowledge sources as the files and texts that a sync mirrors."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from crewai.knowledge.source.base_knowledge_source import BaseKnowledgeSource
from crewai.knowledge.source.csv_knowledge_source import CSVKnowledgeSource
from crewai.knowledge.source.json_knowledge_source import JSONKnowledgeSource
from crewai.knowledge.source.pdf_knowledge_source import PDFKnowledgeSource
from crewai.knowledge.source.string_knowledge_source import StringKnowledgeSource
from crewai.knowledge.source.text_file_knowledge_source import TextFileKnowledgeSource

from .._core import NO_NAME, Entry, GoodMemInputError, file_entry

# We read these files ourselves, so that an edit is seen, a PDF has pages and a CSV stays a table.
_PLAIN_FILES = (
    CSVKnowledgeSource,
    JSONKnowledgeSource,
    PDFKnowledgeSource,
    TextFileKnowledgeSource,
)


def checked_sources(sources: Any) -> list[BaseKnowledgeSource]:
    if isinstance(sources, list | tuple) and all(
        isinstance(s, BaseKnowledgeSource) for s in sources
    ):
        return list(sources)
    raise GoodMemInputError(
        "sources must be a list of CrewAI's knowledge sources; give files and folders as paths."
    )


def entries_of(source: BaseKnowledgeSource) -> Iterator[Entry]:
    paths: list[Path] = getattr(source, "safe_file_paths", [])
    content = getattr(source, "content", None)
    if type(source) in _PLAIN_FILES:
        yield from (file_entry(path, source.metadata) for path in paths)
    elif type(source) is StringKnowledgeSource:
        yield Entry(NO_NAME, source.content, source.metadata)
    elif paths and isinstance(content, dict) and all(isinstance(p, Path) for p in content):
        for path, text in content.items():
            yield file_entry(path, source.metadata)._replace(content=_as_text(text))
    else:
        named = file_entry(paths[0]) if len(paths) == 1 else Entry(NO_NAME, "")
        for chunk in _chunks_of(source):
            yield named._replace(content=chunk, metadata=source.metadata)


def _as_text(content: object) -> str:
    """A workbook comes as a mapping of its sheets."""
    if isinstance(content, dict):
        return "\n\n".join(f"{sheet}\n{text}" for sheet, text in content.items())
    return str(content)


class _Collector:
    def __init__(self) -> None:
        self.chunks: list[str] = []

    def save(self, documents: list[str]) -> None:
        self.chunks += documents


def _chunks_of(source: BaseKnowledgeSource) -> list[str]:
    """What any other source would save. A copy does it, because ``add`` piles up its chunks."""
    collector = _Collector()
    source.model_copy(update={"chunks": [], "storage": cast(Any, collector)}).add()
    return collector.chunks
