"""Extracts a memory's text and cuts it into chunks."""

import io
import re
import zipfile
from typing import Any

_SEPARATORS = ("\n\n", "\n", ". ", " ")


def extract(content: bytes, content_type: str) -> str:
    if content_type.startswith("text/") or content_type.endswith(("json", "xml", "rtf")):
        return content.decode()
    if content_type == "application/pdf":
        from pypdf import PdfReader

        return "\n\n".join(page.extract_text() for page in PdfReader(io.BytesIO(content)).pages)
    if "openxmlformats" in content_type:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            parts = [archive.read(name) for name in archive.namelist() if name.endswith(".xml")]
        return " ".join(re.findall(r"<(?:\w:)?t(?: [^>]*)?>([^<]+)<", b"".join(parts).decode()))
    raise ValueError(f"Unsupported content type: {content_type}")


def chunks(text: str, config: dict[str, Any]) -> list[str]:
    """Each chunk ends at the strongest separator that fits. Overlap is not modelled."""
    if config.get("none") is not None:
        return [text + "\n"]
    size = (config.get("recursive") or {}).get("chunkSize", 512)
    pieces, start = [], 0
    while len(text) - start > size:
        ends = (text.rfind(s, start + size // 4, start + size) for s in _SEPARATORS)
        end = next((found + 1 for found in ends if found >= 0), start + size)
        pieces.append(text[start:end])
        start = end
    pieces.append(text[start:] + "\n")
    return [piece for piece in pieces if piece.strip()]
