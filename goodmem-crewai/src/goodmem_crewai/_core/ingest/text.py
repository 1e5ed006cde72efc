"""Turns a text file's bytes into the text that a reader would see."""

import codecs
import re

from ..errors import GoodMemInputError, GoodMemUploadError
from ..log import logger

# Under this, chardet's guesses garbled text, except where it guessed Windows-1252.
_LEAST_CONFIDENCE = 0.15
# A data URL, also over several lines, or an image as a notebook keeps it.
_BASE64 = re.compile(
    r"data:[\w.+-]+/[\w.+-]+(?:;[\w=.-]+)*;base64,\s?[A-Za-z0-9+/]*(?:\n[A-Za-z0-9+/]{60,})*=*"
    r'|"image/\w+": "[A-Za-z0-9+/=\\]{100,}"'
)
_PRINTABLE = re.compile(r"[^\s\x00-\x1f]")


def checked_encoding(encoding: object) -> str | None:
    if encoding is None or encoding == "":
        return None
    try:
        "a".encode(str(encoding))
        return codecs.lookup(str(encoding)).name
    except (LookupError, ValueError):
        raise GoodMemInputError(f"{encoding!r} is not a text encoding that Python knows.") from None


def read_text(data: bytes, name: str, encoding: str | None, html: bool) -> str:
    """The file's content without its packaging. It is blank if the file has none."""
    text = _decode(data, name, encoding).lstrip("\ufeff")
    if text.strip() and not _PRINTABLE.search(text):
        # Such as the zeros that a crash leaves, which must not replace the stored text.
        raise GoodMemUploadError(f"{name} holds only control characters; restore the file.")
    text = text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    text = _BASE64.sub("", text)
    return _visible_text(text, name) if html and text.strip() else text


def _decode(data: bytes, name: str, given: str | None) -> str:
    encoding = given or _detect(data, name)
    try:
        text = data.decode(encoding)
    except UnicodeError:
        raise GoodMemUploadError(
            f"{name} is not valid {encoding}; if it is text, save it as UTF-8 or pass encoding=."
        ) from None
    if not (given or data.isascii() or encoding.lower().startswith("utf")):
        logger.warning("%s is not UTF-8, and was read as %s.", name, encoding)
    return text


def _detect(data: bytes, name: str) -> str:
    import chardet  # Slow to import, and most programs read no file.

    guess = chardet.detect(data, max_bytes=len(data), prefer_superset=True)
    encoding = guess["encoding"]
    # It takes ASCII with colour codes for binary data.
    if encoding is None:
        return "utf-8"
    if guess["confidence"] < _LEAST_CONFIDENCE and codecs.lookup(encoding).name != "cp1252":
        if data.isascii():
            return "utf-8"
        raise GoodMemUploadError(
            f"The encoding of {name} cannot be told; save it as UTF-8, or pass encoding=."
        )
    return encoding


def _visible_text(page: str, name: str) -> str:
    import lxml.etree
    import lxml.html
    from inscriptis.html_engine import Inscriptis

    # With its default limits, the parser drops the rest of a long or deeply nested page.
    parser = lxml.html.HTMLParser(encoding="utf-8", huge_tree=True)
    try:
        # A browser also shows what follows the closing tags.
        whole = re.sub(r"(?i)</(?:body|html)\s*>", "", page)
        text = Inscriptis(lxml.html.document_fromstring(whole.encode(), parser)).get_text()
    except lxml.etree.ParserError:  # Nothing but comments
        return ""
    except RecursionError:
        text = None
    if text is None or parser.error_log.filter_from_fatals():
        raise GoodMemUploadError(f"{name} is HTML that cannot be parsed; save it as text.")
    # A table's cells are padded to the width of the longest.
    return re.sub(r"(?<=\S) {3,}", "  ", text).strip()
