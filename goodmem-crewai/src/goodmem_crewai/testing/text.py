"""Extracts a memory's text and cuts it into chunks."""

import bisect
import io
import itertools
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

PAGE_BREAK = "\n\n"
_SEPARATORS = ("\n\n", "\n", ". ", " ")


@dataclass(frozen=True)
class Piece:
    """A chunk's text, where it starts, and the first and last page that it touches, from 0."""

    text: str
    start: int
    pages: tuple[int, int]


def extract_pages(content: bytes, content_type: str) -> list[str]:
    """The text of each page. Anything but a PDF is one page."""
    if content_type.startswith("text/") or re.search(r"json|\+xml|rtf", content_type):
        return [content.decode()]
    if content_type == "application/pdf":
        from pypdf import PdfReader

        pages = [page.extract_text() for page in PdfReader(io.BytesIO(content)).pages]
        if not "".join(pages).strip():
            raise ValueError("no text was found")
        return pages
    if "openxmlformats" in content_type:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            parts = [archive.read(name) for name in archive.namelist() if name.endswith(".xml")]
        runs = re.findall(r"<(?:\w:)?t(?: [^>]*)?>([^<]+)<", b"".join(parts).decode())
        return [" ".join(runs)]
    raise ValueError(f"Unsupported content type: {content_type}")


def cut(pages: list[str], config: dict[str, Any]) -> Iterator[Piece]:
    text = PAGE_BREAK.join(pages) + "\n"
    page_ends = list(itertools.accumulate(len(page) + len(PAGE_BREAK) for page in pages))
    for start, end in _spans(text, config):
        piece = text[start:end]
        if piece.strip():
            first, last = end - len(piece.lstrip()), start + len(piece.rstrip()) - 1
            touched = bisect.bisect(page_ends, first), bisect.bisect(page_ends, last)
            yield Piece(piece, start, touched)


def _spans(text: str, config: dict[str, Any]) -> Iterator[tuple[int, int]]:
    """Each ends at the strongest separator that fits, and the next repeats its last words."""
    recursive = config.get("recursive") or {}
    size = len(text) if config.get("none") is not None else recursive.get("chunkSize", 512)
    overlap = recursive.get("chunkOverlap", 0)
    start = 0
    while len(text) - 1 - start > size:
        earliest = start + max(size // 4, overlap)
        ends = (text.rfind(separator, earliest, start + size) for separator in _SEPARATORS)
        end = next((found + 1 for found in ends if found >= 0), start + size)
        yield start, end
        start = text.find(" ", end - overlap, end) + 1 or end
    yield start, len(text)
